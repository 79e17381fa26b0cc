"""Methods side by side, on one metric and one budget."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxgad.evaluation.formats import Sheet

ByMethod = Float[np.ndarray, " methods"]


@dataclass(frozen=True, eq=False)
class Comparison:
    """NaN stands where there is no figure.

    Attributes:
        means, deviations: over seeds; the deviation is the sample's.
        overall, ranks: means over the graphs on which every method ran. Ties share a rank.
        t_tests, wilcoxon_tests: two-sided p-values of each method against the best ranked. The
            pairs are those graphs' means or, if there is one graph, its seeds.
    """

    budget: str
    graphs: list[str]
    methods: list[str]
    means: Float[np.ndarray, "graphs methods"]
    deviations: Float[np.ndarray, "graphs methods"]
    overall: ByMethod
    ranks: ByMethod
    t_tests: ByMethod
    wilcoxon_tests: ByMethod

    def sheet(self, metric: str) -> Sheet:
        rows = [
            [graph, *map(_figure, means, deviations)]
            for graph, means, deviations in zip(
                self.graphs, self.means, self.deviations, strict=True
            )
        ]
        complete = _complete(self.means).sum()
        mean = "Mean" if complete == len(rows) else f"Mean of the {complete} complete rows"
        footer = [(mean, 100 * self.overall, ".1f")]
        if len(self.methods) > 1:
            footer.append(("Average rank", self.ranks, ".2f"))
            footer.append(("p against the best, t-test", self.t_tests, ".2g"))
            footer.append(("p against the best, Wilcoxon", self.wilcoxon_tests, ".2g"))
        rows += [
            [title, *("" if np.isnan(value) else format(value, style) for value in values)]
            for title, values, style in footer
            if np.isfinite(values).any()
        ]
        return Sheet(f"{metric}, {self.budget}", ["Graph", *self.methods], rows, len(self.graphs))


def compare(rows: Sequence[Mapping[str, Any]], metric: str) -> Comparison:
    """The comparison of the cells of one budget."""
    graphs, methods = (list(dict.fromkeys(row[key] for row in rows)) for key in ("graph", "method"))
    found: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)
    for row in rows:
        if not row["error"]:
            found[row["graph"], row["method"]][row["seed"]] = row[metric]
    moments = [[_moments(list(found[g, m].values())) for m in methods] for g in graphs]
    means, deviations = np.moveaxis(np.array(moments), 2, 0)

    ran, whole = np.isfinite(means).any(0), _complete(means)
    pairs, (overall, ranks, *tests) = means[whole], np.full((4, len(methods)), np.nan)
    if len(pairs):
        ahead = pairs[:, None, :] - pairs[:, :, None]
        overall, ranks = pairs.mean(0), ((ahead > 0) + (ahead == 0) / 2).sum(2).mean(0) + 0.5
        ranks[~ran] = np.nan
    if len(pairs) == 1:
        runs = [found[graphs[whole.argmax()], method] for method in methods]
        seeds = sorted(set.intersection(*(set(run) for run in runs if run)))
        pairs = np.array([[run.get(seed, np.nan) for run in runs] for seed in seeds])
    if len(pairs) > 1:
        gaps = pairs - pairs[:, np.nanargmin(ranks), None]
        tests = list(np.transpose([_paired_tests(column) for column in gaps.T]))
    return Comparison(rows[0]["budget"], graphs, methods, means, deviations, overall, ranks, *tests)


def _complete(means: Float[np.ndarray, "graphs methods"]) -> np.ndarray:
    """The graphs on which every method ran, but for those that ran on none."""
    ran = np.isfinite(means)
    return ran[:, ran.any(0)].all(1) & ran.any()


def _moments(values: Sequence[float]) -> tuple[float, float]:
    mean = float(np.mean(values)) if values else np.nan
    return mean, float(np.std(values, ddof=1)) if len(values) > 1 else np.nan


def _paired_tests(gaps: Float[np.ndarray, " pairs"]) -> tuple[float, float]:
    # Equal gaps, as two methods without randomness give on one graph, are one observation.
    if not np.ptp(gaps) > 1e-12:
        return np.nan, np.nan
    from scipy.stats import ttest_1samp, wilcoxon

    with warnings.catch_warnings(action="ignore"):
        return ttest_1samp(gaps, 0).pvalue, wilcoxon(gaps).pvalue


def _figure(mean: float, deviation: float) -> str:
    if np.isnan(mean):
        return "failed"
    return f"{100 * mean:.1f}" + ("" if np.isnan(deviation) else f" ± {100 * deviation:.1f}")
