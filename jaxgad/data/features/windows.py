"""Statistics of a node's edges within a window of time. None looks past the window's end."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxgad.data.graph.columns import Columns

Vector = Float[np.ndarray, " windows"]

# Times enter as logarithms above this many slots, so that seconds and weeks both register.
SHORTEST_TIME = 1e-4


class Spans(NamedTuple):
    """For each window, where its edges start and stop in a list sorted by node and time."""

    start: Int[np.ndarray, " windows"]
    stop: Int[np.ndarray, " windows"]

    def reduce(self, operation: np.ufunc, values: np.ndarray) -> Vector:
        """NaN for an empty window. `values` has one spare entry at its end."""
        bounds = np.stack(self, axis=1).ravel()
        reduced = operation.reduceat(values[: bounds.max() + 1], bounds)[::2]
        return np.where(self.stop > self.start, reduced, np.nan)


class Direction:
    """The edges that leave each node, or those that reach it, sorted by node and time."""

    def __init__(
        self, nodes: np.ndarray, steps: np.ndarray, ranks: np.ndarray, stride: int
    ) -> None:
        self.order = np.lexsort((steps, nodes))
        self.stride = stride
        self.keys = nodes[self.order].astype(np.int64) * stride + ranks[self.order]
        self.steps = self.arrange(steps)
        same_node = np.diff(nodes[self.order], prepend=-1, append=-1) == 0
        self.series = {
            "gap": np.where(same_node, _log_time(np.diff(self.steps, prepend=0)), np.nan)
        }
        self.totals: dict[str, np.ndarray] = {}

    def arrange(self, values: np.ndarray) -> np.ndarray:
        return np.append(values[self.order], np.array(np.nan, values.dtype))

    def spans(self, nodes: np.ndarray, first: np.ndarray | int, past: np.ndarray | int) -> Spans:
        """The edges of each node whose time has a rank from `first` up to `past`."""
        base = nodes.astype(np.int64) * self.stride
        return Spans(self.keys.searchsorted(base + first), self.keys.searchsorted(base + past))


class EdgeWindows:
    """A graph's edges, indexed so that any window of any node can be summarised.

    Args:
        src, dst: the edges' ends.
        steps: their times, in slots.
        positions: what windows are cut by: `steps`, or those rounded to whole slots.
        amounts: in units small enough that their logarithm tells them apart.
        hindsight: whether a counterparty is described by all its edges, or only the earlier ones.
    """

    def __init__(
        self,
        src: Int[np.ndarray, " edges"],
        dst: Int[np.ndarray, " edges"],
        steps: Float[np.ndarray, " edges"],
        positions: Float[np.ndarray, " edges"],
        amounts: Mapping[str, Float[np.ndarray, " edges"]],
        hindsight: bool,
    ) -> None:
        self.hindsight = hindsight
        self.moments, ranks = np.unique(positions, return_inverse=True)
        stride = len(self.moments) + 1
        self.directions = {
            "out": Direction(src, steps, ranks, stride),
            "in": Direction(dst, steps, ranks, stride),
        }
        by_time = np.argsort(steps, kind="stable")
        pairs = (src.astype(np.int64) << 32 | dst)[by_time]
        is_new = np.zeros(len(src), np.float32)
        is_new[by_time[np.unique(pairs, return_index=True)[1]]] = 1
        for direction, partners in zip(self.directions.values(), (dst, src), strict=True):
            direction.totals["new partners"] = direction.arrange(is_new)
            for name, theirs in self.directions.items():
                start, stop = theirs.spans(partners, 0, stride - 1 if hindsight else ranks + 1)
                counts = np.log1p(stop - start, dtype=np.float32)
                direction.series[f"partner {name} count"] = direction.arrange(counts)
            for name, values in amounts.items():
                values = np.where(np.isfinite(values), values, np.nan)
                direction.totals[f"{name} total"] = direction.arrange(np.nan_to_num(values))
                direction.series[name] = direction.arrange(np.arcsinh(values))

    def recent(self, nodes: Int[np.ndarray, " windows"], ends: Vector) -> Columns:
        """A few statistics of the slot's length of time that ends at each of `ends`."""
        return self._summarise(nodes, self.moments.searchsorted(ends - 1, "right"), ends, False)

    def history(self, nodes: Int[np.ndarray, " windows"], ends: Vector) -> Columns:
        """Fuller statistics of all time up to each of `ends`."""
        return self._summarise(nodes, 0, ends, True)

    def _summarise(
        self, nodes: np.ndarray, first: np.ndarray | int, ends: Vector, full: bool
    ) -> Columns:
        found, extremes = {}, {}
        for side, direction in self.directions.items():
            spans = direction.spans(nodes, first, self.moments.searchsorted(ends, "right"))
            found[f"{side} count"] = np.log1p(spans.stop - spans.start)
            for name, values in direction.totals.items():
                found[f"{side} {name}"] = np.arcsinh(np.nan_to_num(spans.reduce(np.add, values)))
            for name, values in direction.series.items():
                found |= {f"{side} {name} {k}": v for k, v in _moments(spans, values, full).items()}
            if full:
                earliest, latest = (spans.reduce(op, direction.steps) for op in (np.fmin, np.fmax))
                extremes[side] = earliest, latest
                found[f"{side} span"] = _log_time(latest - earliest)
                # With hindsight this would be the date in disguise, which does not carry over.
                if not self.hindsight:
                    found[f"{side} age"] = _log_time(ends - earliest)
                    found[f"{side} silence"] = _log_time(ends - latest)
        if full:
            found["first out after first in"] = _log_time(extremes["out"][0] - extremes["in"][0])
            found["last out after last in"] = _log_time(extremes["out"][1] - extremes["in"][1])
        return Columns.named({k: v.astype(np.float32) for k, v in found.items()}, len(nodes))


def _moments(spans: Spans, values: np.ndarray, full: bool) -> dict[str, Vector]:
    # Only the stretch that the windows cover is touched, since they come a chunk at a time.
    low = spans.start.min()
    values, spans = values[low : spans.stop.max() + 1], Spans(spans.start - low, spans.stop - low)
    filled = np.nan_to_num(values).astype(np.float64)
    given = spans.reduce(np.add, np.isfinite(values).astype(np.float64))
    given[given == 0] = np.nan
    mean = spans.reduce(np.add, filled) / given
    if not full:
        return {"mean": mean}
    variance = spans.reduce(np.add, filled**2) / given - mean**2
    return {
        "mean": mean,
        "deviation": np.sqrt(np.where(variance < 1e-9, 0, variance)),
        "least": spans.reduce(np.fmin, values),
        "most": spans.reduce(np.fmax, values),
    }


def _log_time(steps: np.ndarray) -> np.ndarray:
    return np.arcsinh(steps / SHORTEST_TIME)
