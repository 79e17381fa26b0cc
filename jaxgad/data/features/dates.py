"""Date columns as numbers of days, such that next month's look like this month's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from jaxtyping import Float

from jaxgad.base.errors import InputError, examples
from jaxgad.data.graph.columns import Columns
from jaxgad.data.graph.graph import Graph
from jaxgad.data.graph.periods import Period
from jaxgad.data.graph.times import DAY

# This quantile of some dates tells how recent they are, whatever a few mistyped ones say.
RECENT = 0.99

Days = Float[np.ndarray, " rows"]


@dataclass(frozen=True)
class DateOrigin:
    """What dates count from. A node's days never depend on rows that it is not connected to.

    Attributes:
        kind: "as of" is the time that the tables describe, rounded to `step` days. Where that is
            unknown, "recent" moves later dates back until they are as recent as the fitted ones.
            "median" is each column's own median, for models in format 1.
        fitted: for "recent", each column's `RECENT` quantile and its latest date.
    """

    kind: Literal["as of", "recent", "median"]
    step: float = 1.0
    fitted: Mapping[str, Sequence[float]] = field(default_factory=dict)

    @classmethod
    def of(cls, graph: Graph) -> "DateOrigin":
        if graph.columns.dates and graph.as_of is not None:
            period = Period.of(graph.edge_times)
            step = period.step / DAY if period and period.timed else 0
            return cls("as of", step if 0 < step < 1 else 1.0)
        fitted = {
            name: np.nanquantile(days, [RECENT, 1], method="higher").tolist()
            for name, days in _date_columns(graph.columns).items()
            if not np.isnan(days).all()
        }
        return cls("recent", fitted=fitted)

    def __call__(self, graph: Graph) -> Columns:
        """The graph's columns, with plain numbers in place of its dates."""
        if not graph.columns.dates:
            return graph.columns
        columns = replace(graph.columns, numbers=graph.columns.numbers.copy(order="K"))
        for name, days in _date_columns(columns).items():
            if graph.row_times is not None:  # Any later origin would look ahead.
                days -= graph.row_times.points / DAY * bool(graph.row_times.ticks_per_second)
            elif self.kind == "as of":
                days -= self._rounded_as_of(graph)
            elif name in self.fitted:
                days -= _days_passed(graph, days, *self.fitted[name])
            elif self.kind == "median" and not np.isnan(days).all():
                days -= np.nanmedian(days)
        return replace(columns, dates=frozenset())

    def _rounded_as_of(self, graph: Graph) -> float:
        if graph.as_of is None:
            raise InputError(
                f"The model counts the dates in {examples(sorted(graph.columns.dates))} from the "
                "day that the tables describe, and no edge has a date to tell it. Give --as-of."
            )
        return float(np.floor(graph.as_of / DAY / self.step + 0.5) * self.step)


def _days_passed(graph: Graph, days: Days, recent: float, latest: float) -> Days:
    """Since the fitted graph, as each node's connected component shows by its own newest dates."""
    if not (days > latest).any():
        return np.zeros_like(days)
    rows = np.flatnonzero(~np.isnan(days))
    rows = rows[np.lexsort((days[rows], graph.components[rows]))]
    _, starts, sizes = np.unique(graph.components[rows], return_index=True, return_counts=True)
    newest = days[rows[starts + sizes - 1]]
    theirs = days[rows[starts + np.ceil(RECENT * (sizes - 1)).astype(int)]]
    passed = np.zeros_like(days)
    passed[rows] = np.where(newest > latest, np.maximum(theirs - recent, 0), 0).repeat(sizes)
    return passed


def _date_columns(columns: Columns) -> dict[str, Days]:
    """Views of them, by name."""
    named = enumerate(columns.names or ())
    return {name: columns.numbers[:, index] for index, name in named if name in columns.dates}
