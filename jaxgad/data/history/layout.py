"""What a model fixes about an event table: its entities, its amounts and its windows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from jaxtyping import Float, Int

from jaxgad.base.errors import InputError, examples
from jaxgad.data.graph.events import TICKS, EntityColumn, Ticks
from jaxgad.data.graph.graph import Graph
from jaxgad.data.graph.times import DAY, HOUR

WINDOW_SHARES = (1 / 1000, 1 / 30, 1 / 4)
ROUND_WINDOWS = (1, 10, 60, 600, HOUR, 6 * HOUR, *(DAY * n for n in (1, 3, 7, 14, 30, 90, 365)))
ROUND_STEPS = tuple(factor * 10.0**power for power in range(-4, 13) for factor in (1, 2, 5))
FLOW_SECONDS, FLOW_EVENTS = 7 * DAY, 100_000
MOST_AMOUNTS, LEAST_TO_TELL = 3, 20


@dataclass(frozen=True, eq=False)
class Layout:
    """
    Attributes:
        entities, kinds: the entity columns, and the kind of each.
        amounts: the columns whose habits are followed. So is the ratio of the first two.
        windows: in ticks, shortest first. A table without times has none.
        in_seconds: whether the times are real ones, and not steps.
        span: the ticks that the windows were chosen for.
        flow_window: how far back money is followed, where two columns share a kind.
        retention: for how many ticks an event is kept.
    """

    entities: Sequence[str]
    kinds: Sequence[str]
    amounts: Sequence[str]
    windows: Sequence[int]
    in_seconds: bool
    span: int
    flow_window: int
    retention: int

    @classmethod
    def of(cls, graph: Graph, rows: Int[np.ndarray, " chosen"]) -> "Layout":
        """All that shapes a score comes from these rows, which are in order of time."""
        events = graph.events
        assert events is not None
        names, ticks = graph.columns.names or (), events.ticks
        amounts = [
            name
            for name in events.amounts
            if name in names and varies_freely(column_values(graph, name)[rows], ticks[rows])
        ]
        in_seconds = bool(events.times and events.times.ticks_per_second)
        # A stray date, such as 1970 for a blank, would otherwise stretch every window.
        span = int(ticks[rows[-1]] - ticks[rows[len(rows) // 1000]]) or DAY * TICKS
        windows = _windows(span, in_seconds) if events.times else []
        kinds = [each.kind for each in events.entities]
        flow_window = _flow_window(ticks[rows], in_seconds) if len(set(kinds)) < len(kinds) else 0
        longest_delay = (events.known_at - ticks).max()
        return cls(
            entities=[each.name for each in events.entities],
            kinds=kinds,
            amounts=amounts[:MOST_AMOUNTS],
            windows=windows,
            in_seconds=in_seconds,
            span=span,
            flow_window=flow_window,
            retention=int(np.ptp(ticks) + longest_delay + max([flow_window, *windows])),
        )

    @property
    def is_timed(self) -> bool:
        return bool(self.windows)

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(len(self.entities)), 2))

    @cached_property
    def measures(self) -> list[tuple[str, ...]]:
        """Each amount alone, and the two of the ratio."""
        ratios = [tuple(self.amounts[:2])] * (len(self.amounts) > 1)
        return [*((name,) for name in self.amounts), *ratios]

    def others(self, column: int) -> list[int]:
        return [other for other in range(len(self.entities)) if other != column]

    def entity_columns(self, graph: Graph) -> list[EntityColumn]:
        """The graph's, in the fitted order."""
        found = {(e.name, e.kind): e for e in (graph.events.entities if graph.events else ())}
        wanted = list(zip(self.entities, self.kinds, strict=True))
        if graph.events is None or not found.keys() >= set(wanted):
            raise InputError(
                f"The model scores events with the entities {examples(map(':'.join, wanted), 12)}. "
                "Read the table with those as --entity, and without --target."
            )
        times = graph.events.times
        if self.is_timed and (times is None or bool(times.ticks_per_second) != self.in_seconds):
            kind = "dates" if self.in_seconds else "steps"
            raise InputError(f"The model needs events with {kind} in their --time-column.")
        return [found[each] for each in wanted]


def _windows(span: int, in_seconds: bool) -> list[int]:
    lengths = np.array(ROUND_WINDOWS if in_seconds else ROUND_STEPS) * float(TICKS)
    gaps = np.abs(np.log(lengths / (span * np.array(WINDOW_SHARES))[:, None]))
    return [round(each) for each in lengths[gaps.argmin(axis=1)]]


def _flow_window(ticks: Ticks, in_seconds: bool) -> int:
    """Not from the span: this shapes scores without labels, which later events must not change."""
    return FLOW_SECONDS * TICKS if in_seconds else int(np.ptp(ticks[:FLOW_EVENTS]))


def varies_freely(values: Float[np.ndarray, " events"], ticks: Ticks) -> bool:
    """False for a column that is constant or that only repeats the time. Both are in time order."""
    if len(values) < LEAST_TO_TELL:
        return True
    is_given = np.isfinite(values)
    values, ticks = values[is_given], ticks[is_given]
    if not len(values) or values.min() == values.max():
        return False
    starts = np.flatnonzero(np.diff(ticks, prepend=ticks[0] - 1))
    if len(starts) < 2:
        return True
    lowest, highest = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
    return bool((lowest[1:] < highest[:-1]).any())


def lacking_column(name: str) -> InputError:
    remedy = " Give the table of those entities again, with --nodes." * ("." in name)
    return InputError(f"The model needs the column {name!r}; the table lacks it.{remedy}")


def column_values(graph: Graph, name: str) -> Float[np.ndarray, " rows"]:
    """A fitted numeric column, even where this file's few values made it look like codes."""
    columns = graph.columns
    if name in (names := columns.names or ()):
        return columns.numbers[:, names.index(name)]
    if name not in columns.categories:
        raise lacking_column(name)
    codes, levels = columns.categories[name]
    try:
        return np.append(levels.astype(float), np.nan)[codes]
    except ValueError:
        raise InputError(
            f"The model was fitted to numbers in column {name!r}, but here it holds text: "
            f"{examples(levels, 3)}."
        ) from None
