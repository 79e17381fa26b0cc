"""The past that a model carries from one file to the next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Bool, Int

from jaxgad.data.graph.events import FOREVER, NEVER, Events, Ticks, when_known
from jaxgad.data.graph.graph import ANOMALOUS, UNKNOWN, Labels
from jaxgad.data.graph.keys import BLANK, Keys
from jaxgad.data.history.event_log import MISSING, EventLog
from jaxgad.data.history.layout import Layout
from jaxgad.data.history.segments import Columns, Indexes, Segment, index_log, value_count
from jaxgad.data.history.tallies import Index, Moments, Tally, Totals, tally
from jaxgad.data.history.verdicts import CLASSES, LabelIndexes, Verdicts

# Each segment is this many times longer than the next, so that adding one event costs little.
GROWTH, LEAST_SEGMENT = 16, 256
# Old events are dropped once they are this share of the retention overdue, not one by one.
OVERDUE = 0.25
# A few mistyped dates in the far future must not make all other events old.
MOST_STRAY = 20


@dataclass(frozen=True, eq=False)
class History:
    """Recent events in full, and running totals of all before them.

    Attributes:
        segments: the events, in order of time.
        totals, verdict_totals: of the events before `horizon`; by index, and by class of label.
    """

    layout: Layout
    segments: Sequence[Segment] = ()
    verdicts: Verdicts = Verdicts.none()
    totals: Mapping[Columns, Totals] | None = None
    verdict_totals: Sequence[Totals] = ()
    horizon: int = NEVER

    @property
    def size(self) -> int:
        return sum(each.log.size for each in self.segments)

    @property
    def start(self) -> int:
        return int(self.segments[0].log.ticks[0]) if self.segments else NEVER

    @property
    def end(self) -> int:
        return int(self.segments[-1].log.ticks[-1]) if self.segments else NEVER

    @property
    def anomalies(self) -> int:
        """Among the events that it keeps."""
        return int(np.sum(self.verdicts.labels[self.verdicts.are_last] == ANOMALOUS))

    @property
    def earliest_scorable(self) -> int:
        """An earlier event's longest window holds events that were dropped."""
        longest = max([self.layout.flow_window, *self.layout.windows])
        return NEVER if self.totals is None else self.horizon + longest

    # Looking back

    def tally(self, columns: Columns, keys: Keys, moments: Moments) -> Tally:
        sources = [each[columns] for each in (*self._older, *self.indexes)]
        return tally(sources, keys, moments, value_count(self.layout, columns))

    def tally_verdicts(self, label: int, column: int, keys: Keys, moments: Moments) -> Tally:
        """Of entities of this column's kind, by when the labels became known."""
        kinds = self.layout.kinds
        given, overturned = (
            [each for each, kind in zip(indexes, kinds, strict=False) if kind == kinds[column]]
            for indexes in self._verdict_indexes[label]
        )
        found = tally([*self.verdict_totals[label : label + 1], *given], keys, moments)
        if overturned:
            found.counts[:] -= tally(overturned, keys, moments).counts
        return found

    def last_verdict(self, before: Ticks) -> Ticks:
        """When the last label before each moment became known, or NEVER."""
        return self._verdict_times[self._verdict_times.searchsorted(before) - 1]

    def previous(self, column: int, keys: Keys, before: Ticks, since: Ticks) -> EventLog:
        """Each entity's last event in that span. One that has none gets blanks, and NEVER."""
        found = self._blanks(len(keys))
        for segment, indexes in zip(self.segments, self.indexes, strict=True):
            rows, log = indexes[column,].last_rows(keys, before), segment.log
            ticks = np.where(rows < 0, NEVER, log.ticks[rows])
            is_later = (ticks > found.ticks) | (log.ids[rows] > found.ids)
            _copy(log, rows, found, is_later & (ticks >= since))
        return found

    def events(self, ids: Keys) -> EventLog:
        """Those with these ids. One that is not kept gets blanks, and NEVER."""
        found = self._blanks(len(ids))
        for segment in self.segments:
            rows = segment.rows_of(ids)
            _copy(segment.log, rows, found, rows >= 0)
        return found

    # Rolling forward

    def with_events(self, log: EventLog) -> "History":
        """With these too, which are new. Earlier ones than the last are put in their places."""
        if not log.size:
            return self
        kept, joined, size = list(self.segments), [log], log.size
        while kept and (
            kept[-1].log.size < max(GROWTH * size, LEAST_SEGMENT)
            or kept[-1].log.ticks[-1] > log.ticks.min()
            or not self.layout.is_timed
        ):
            joined.append(kept.pop().log)
            size += joined[-1].size
        whole = EventLog.concatenated(joined[::-1]) if len(joined) > 1 else log
        order = whole.time_order()
        whole = whole if (order[1:] > order[:-1]).all() else whole.take(order)
        history = self._with_caches(
            "_verdict_indexes", "_verdict_times", segments=[*kept, Segment(whole)]
        )
        vars(history)["_indexed"] = self._indexed[: len(kept)]
        return history

    def with_verdicts(self, verdicts: Verdicts) -> "History":
        """With these too, which are of events that it holds."""
        return self._with_caches("_indexed", verdicts=self.verdicts.updated(verdicts))

    def with_labels(self, ids: Keys, labels: Labels, events: Events) -> "History":
        """With a label for each of these events, which it holds, and any that those overturned."""
        known_at = self.times_of_verdicts(
            ids, events.ticks, events.stated_known_at, events.label_delay
        )
        verdicts = Verdicts(ids, labels, known_at)
        if (stated := events.overturned_known_at) is not None:
            earlier = Verdicts(
                ids, 1 - labels, when_known(events.ticks, stated, events.label_delay)
            )
            earlier = earlier.take((stated != FOREVER) & (labels != UNKNOWN))
            verdicts = Verdicts(*map(np.concatenate, zip(earlier, verdicts, strict=True)))
        return self.with_verdicts(verdicts)

    def times_of_verdicts(self, ids: Keys, ticks: Ticks, stated: Ticks | None, delay: int) -> Ticks:
        """A label without a date corrects its event's latest one."""
        known_at, latest = when_known(ticks, stated, delay), self.verdicts.last_known_at(ids)
        is_dated = stated is not None and stated > ticks
        return np.where(is_dated, known_at, np.maximum(known_at, latest))

    def with_verdict_times(self, known_at: Ticks) -> "History":
        return replace(self, verdicts=self.verdicts._replace(known_at=known_at))

    def trimmed(self, overdue: float = 0) -> "History":
        """With the events that are past their retention turned into totals."""
        if not self.layout.is_timed or not self.segments:
            return self
        latest = np.concatenate([each.log.ticks[-MOST_STRAY:] for each in self.segments])
        horizon = int(latest[-MOST_STRAY:][0]) - self.layout.retention
        if self.start >= horizon - overdue * self.layout.retention:
            return self
        log = EventLog.concatenated([each.log for each in self.segments])
        verdict_ticks = self.events(self.verdicts.ids).ticks
        # A label that came late is still in a window, so its event stays.
        while (is_late := (verdict_ticks < horizon) & (self.verdicts.known_at >= horizon)).any():
            horizon = int(verdict_ticks[is_late].min())
        if not (count := int(log.ticks.searchsorted(horizon))):
            return self
        is_old = verdict_ticks < horizon
        old = replace(
            self, segments=[Segment(log.take(slice(count)))], verdicts=self.verdicts.take(is_old)
        )
        return replace(
            self,
            segments=[Segment(log.take(np.arange(count, log.size)))],
            verdicts=self.verdicts.take(~is_old),
            totals={columns: old._total(columns) for columns in old.indexes[0]},
            verdict_totals=[old._verdict_total(label) for label in CLASSES],
            horizon=horizon,
        )

    def _total(self, columns: Columns) -> Totals:
        sources = [each[columns] for each in (*self._older, *self.indexes)]
        return Totals.of(sources, value_count(self.layout, columns))

    def _verdict_total(self, label: int) -> Totals:
        given, overturned = self._verdict_indexes[label]
        total = Totals.of([*self.verdict_totals[label : label + 1], *given], 0)
        ever = np.full((1, len(total.keys)), FOREVER)
        total.tally.counts[:] -= tally(overturned, total.keys, ever).counts
        return total

    # What is derived from the fields, and handed on while it still holds

    @cached_property
    def _indexed(self) -> list[dict[Columns, Index]]:
        return []

    @cached_property
    def indexes(self) -> list[dict[Columns, Index]]:
        """For each segment."""
        indexed = list(self._indexed)
        for segment in self.segments[len(indexed) :]:
            indexed.append(index_log(segment.log, self.layout, [*self._older, *indexed]))
        vars(self)["_indexed"] = indexed
        return indexed

    @property
    def _older(self) -> list[Indexes]:
        return [] if self.totals is None else [self.totals]

    @cached_property
    def _verdict_indexes(self) -> list[LabelIndexes]:
        entities = self.events(self.verdicts.ids).entities
        return [self.verdicts.indexes(entities, label) for label in CLASSES]

    @cached_property
    def _verdict_times(self) -> Ticks:
        older = max(
            (each.tally.last.max(initial=NEVER) for each in self.verdict_totals), default=NEVER
        )
        return np.sort(np.append(self.verdicts.known_at, older))

    def build_indexes(self) -> None:
        """The labels' first, since they take the most room to build and the least to keep."""
        _ = self._verdict_indexes, self._verdict_times, self.indexes

    def _with_caches(self, *names: str, **changes: Any) -> "History":
        changed = replace(self, **changes)
        vars(changed).update({name: vars(self)[name] for name in names if name in vars(self)})
        return changed

    def _blanks(self, count: int) -> EventLog:
        return EventLog(
            ids=np.zeros(count, np.int64),
            ticks=np.full(count, NEVER),
            entities=np.full((len(self.layout.entities), count), BLANK),
            measures=np.full((len(self.layout.measures), count), MISSING, np.int32),
        )


def _copy(
    source: EventLog,
    rows: Int[np.ndarray, " asked"],
    target: EventLog,
    chosen: Bool[np.ndarray, " asked"],
) -> None:
    if len(places := np.flatnonzero(chosen)):
        for theirs, own in zip(source, target, strict=True):
            own[..., places] = theirs[..., rows[places]]
