"""Which of a node's columns stand out, against its neighbours or against ordinary nodes."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxgad.data.features.categories import fit_levels
from jaxgad.data.graph.columns import to_dense
from jaxgad.data.graph.graph import Graph
from jaxgad.data.graph.hashes import hash_features
from jaxgad.data.graph.times import DAY
from jaxgad.triage.reason import Reason
from jaxgad.triage.surroundings import Suspicion, Undo
from jaxgad.triage.wording import figure, listing

MOST_COLUMNS, MOST_NEIGHBOURS, SINGLE_TRIALS = 2000, 100, 2
# In standard deviations.
NOTABLE, FARTHEST, NUDGE = 2.5, 30.0, 1e-3

Rows = Int[np.ndarray, " chosen"]


class Oddity(NamedTuple):
    """One column of one row: how far out it is, what it is compared with, and how to mend it."""

    deviation: float
    name: str
    value: Any
    usual: Any
    among: str
    undo: Undo

    def __str__(self) -> str:
        return f"{self.name} is {figure(self.value)}, against {figure(self.usual)} {self.among}"


class ColumnCauses:
    """The spread of each column among the `ordinary` rows, to hold the `top` ones against.

    All are of one `kind`, and a row is compared with no other.
    """

    def __init__(self, graph: Graph, top: Rows, ordinary: Rows, kind: str | None = None) -> None:
        self.is_peer, self.usually = (
            graph.is_kind(kind),
            "usually" if kind is None else f"for the usual {kind}",
        )
        self.graph, self.chosen = graph, _telling_columns(graph, top)
        self.column_medians: dict[int, float] = {}
        sample, self.hashes = self._values(ordinary), hash_features(graph.features)
        self.medians = _medians(sample)
        centred = np.nan_to_num(sample - self.medians)
        self.spreads = np.maximum(_root_mean_square(centred), 1e-9 * (1 + np.abs(self.medians)))
        links = [(row, each[0]) for row in ordinary if len(each := self._neighbours(row, 1))]
        ends = np.reshape(links, (-1, 2)).astype(int).T
        gaps = np.nan_to_num(self._values(ends[0]) - self._values(ends[1]))
        near = _root_mean_square(gaps) / 2**0.5 if links else self.spreads
        self.near_spreads = near.clip(0.2 * self.spreads, self.spreads)
        # The distances of ordinary nodes from a neighbour or, with no links, from the median.
        self.usual_distances = self._distance(gaps if links else centred)
        self.shares = {
            name: np.bincount(column.codes[self.is_peer] + 1, minlength=len(column.levels) + 1)[1:]
            / (self.is_peer.sum() + 1)
            for name, column in graph.columns.categories.items()
            if fit_levels(column)
        }

    def distances(self, row: int, others: Rows) -> Float[np.ndarray, " chosen"]:
        """How unlike the row each of the others is, in the units of `usual_distances`."""
        return self._distance(np.nan_to_num(self._values(others) - self._values(np.array([row]))))

    def widest_gap(self, row: int, other: int) -> tuple[str, Any, Any]:
        """The column in which two rows differ most, and their values there."""
        gaps = np.nan_to_num(np.diff(self._values(np.array([row, other])), axis=0)[0])
        column = int(self.chosen[np.abs(gaps / self.near_spreads).argmax()])
        own, theirs = self._column(column, np.array([row, other])).tolist()
        return self._name(column), self._shown(column, own), self._shown(column, theirs)

    def suspicions(self, row: int) -> Iterator[Suspicion]:
        neighbours = self._neighbours(row, MOST_NEIGHBOURS)
        own, theirs = self._values(np.array([row]))[0], self._values(neighbours)
        odd = sorted(
            [*self._odd_numbers(row, own, theirs), *self._odd_categories(row)],
            key=lambda oddity: -oddity.deviation,
        )
        singles = [each for each in odd[:SINGLE_TRIALS] if each.deviation > NOTABLE]
        for trial, each in enumerate(singles):
            reason = Reason(
                kind="column",
                text=str(each),
                columns=(each.name,),
                value=each.value,
                usual=each.usual,
            )
            yield Suspicion(f"column {trial}", reason, each.undo)

        yield from self._twins(row, own)

        # All the other columns at once. The oddest is left as it is, to keep its credit.
        counts = np.isfinite(theirs).sum(0)
        usual = np.where(counts, np.nansum(theirs, axis=0) / counts.clip(1), self.medians)
        spared = np.isin(self.chosen, list(singles[0].undo.numbers) if singles else [])
        gaps = np.where(spared, 0, np.nan_to_num(own - usual))
        rest = odd[bool(singles) :]
        if len(rest) > 1 and self._distance(gaps) > 0.8 * np.median(self.usual_distances):
            names = [each.name for each in rest[:3]]
            others = "its neighbours" if len(neighbours) else "other nodes"
            text = f"unlike {others} in many columns, most in {listing(names)} ({rest[0]})"
            numbers = dict(zip(self.chosen[gaps != 0].tolist(), usual[gaps != 0], strict=True))
            categories = {k: v for each in rest for k, v in each.undo.categories.items()}
            reason = Reason(kind="columns", text=text, columns=tuple(names))
            yield Suspicion("columns", reason, Undo(numbers, categories))

    def _twins(self, row: int, own: np.ndarray) -> Iterator[Suspicion]:
        twins = np.setdiff1d(np.flatnonzero((self.hashes == self.hashes[row]) & self.is_peer), row)
        for column in self.graph.columns.categories.values():
            twins = twins[column.codes[twins] == column.codes[row]]
        if len(twins) and len(own) > 1 and np.isfinite(own).all() and self.graph.row_nodes is None:
            ids, place = self.graph.nodes[twins].tolist(), int(np.abs(own).argmax())
            text = f"the very same features as {listing(ids)}"
            reason = Reason(kind="twins", text=text, value=len(ids), counterparties=tuple(ids[:50]))
            apart = own[place] + NUDGE * (self.spreads[place] + abs(own[place])) * (
                1 + row % 97 / 97
            )
            yield Suspicion("twins", reason, Undo({int(self.chosen[place]): apart}))

    def _odd_numbers(self, row: int, own: np.ndarray, theirs: np.ndarray) -> Iterator[Oddity]:
        near = _medians(theirs, fallback=np.nan)
        from_near = np.nan_to_num(np.abs(own - near) / self.near_spreads)
        from_all = np.nan_to_num(np.abs(own - self.medians) / self.spreads)
        deviations = np.maximum(from_near, from_all)
        for place in np.argsort(-deviations, kind="stable")[: SINGLE_TRIALS + 2]:
            if not deviations[place]:
                return
            local, column = from_near[place] >= 0.8 * from_all[place], int(self.chosen[place])
            usual = self._median(column, self._neighbours(row) if local else None)
            if usual == own[place]:
                continue
            # The very value of another node would make this one its twin.
            nudge = NUDGE * self.spreads[place] * np.tanh(deviations[place] / 9)
            yield Oddity(
                deviation=deviations[place],
                name=self._name(column),
                value=self._shown(column, self._column(column, np.array([row]))[0]),
                usual=self._shown(column, usual),
                among="among its neighbours" if local else self.usually,
                undo=Undo({column: usual + nudge}),
            )

    def _odd_categories(self, row: int) -> Iterator[Oddity]:
        neighbours = self._neighbours(row)
        for name, shares in self.shares.items():
            codes, levels = self.graph.columns.categories[name]
            theirs = codes[neighbours][codes[neighbours] >= 0]
            # The neighbours' shares, with the overall ones counting as one more neighbour.
            local = (np.bincount(theirs, minlength=len(shares)) + shares) / (len(theirs) + 1)
            if codes[row] >= 0 and codes[row] != (usual := int(local.argmax())):
                deviation = np.sqrt(-2 * np.log(max(local[codes[row]] / local.max(), 1e-5)))
                among = "among its neighbours" if usual in theirs else self.usually
                undo = Undo(categories={name: usual})
                yield Oddity(
                    deviation, name, str(levels[codes[row]]), str(levels[usual]), among, undo
                )

    def _neighbours(self, row: int, most: int | None = None) -> Rows:
        """Where rows have times, a neighbour has no one row to compare with."""
        if self.graph.row_nodes is not None:
            return np.zeros(0, int)
        links = self.graph.neighbours
        found = links.indices[links.indptr[row] : links.indptr[row + 1]]
        found = found[self.is_peer[found]]
        return found[:: len(found) // most + 1] if most and len(found) > most else found

    def _values(self, rows: Rows) -> Float[np.ndarray, "chosen columns"]:
        values = to_dense(self.graph.features[rows][:, self.chosen]).astype(np.float64)
        return np.where(np.isfinite(values), values, np.nan).clip(-1e100, 1e100)

    def _column(self, column: int, rows: Rows | None = None) -> Float[np.ndarray, " chosen"]:
        if rows is None:
            return to_dense(self.graph.features[:, column : column + 1])[:, 0]
        if isinstance(self.graph.features, np.ndarray):
            return self.graph.features[rows, column]
        return to_dense(self.graph.features[rows][:, [column]])[:, 0]

    def _median(self, column: int, rows: Rows | None = None) -> float:
        """Samples suffice to find an odd column, but a reason tells the true median."""
        if rows is None and column in self.column_medians:
            return self.column_medians[column]
        values = self._column(column)[self.is_peer] if rows is None else self._column(column, rows)
        median = float(np.median(values[np.isfinite(values)]))
        return self.column_medians.setdefault(column, median) if rows is None else median

    def _name(self, column: int) -> str:
        return self.graph.columns.names[column] if self.graph.columns.names else f"column {column}"

    def _shown(self, column: int, value: float) -> Any:
        is_date = self._name(column) in self.graph.columns.dates
        return np.datetime64(round(value * DAY), "s") if is_date else float(value)

    def _distance(self, gaps: np.ndarray) -> Any:
        return _root_mean_square((gaps / self.near_spreads).clip(-FARTHEST, FARTHEST).T)


def _telling_columns(graph: Graph, top: Rows) -> Int[np.ndarray, " columns"]:
    """All numeric columns or, of very many, those that the top rows use most."""
    if graph.features.shape[1] <= MOST_COLUMNS:
        return np.arange(graph.features.shape[1])
    use = np.asarray((graph.features[top] != 0).sum(0))
    return np.sort(np.argsort(-use, kind="stable")[:MOST_COLUMNS])


def _medians(values: np.ndarray, fallback: float = 0.0) -> np.ndarray:
    """Of the values that are there. The lower, where there are two."""
    counts = np.isfinite(values).sum(0)
    ordered = np.r_[np.sort(values, axis=0), np.zeros((1, values.shape[1]))]
    return np.where(counts, ordered[(counts - 1) // 2, np.arange(len(counts))], fallback)


def _root_mean_square(values: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(values).sum(0) / max(len(values), 1))
