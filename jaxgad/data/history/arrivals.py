"""A new file against a model's history: events that it has seen, late ones, and gaps."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxgad.base.errors import InputError, examples
from jaxgad.data.graph.events import NEVER, TICKS
from jaxgad.data.graph.graph import Graph
from jaxgad.data.graph.keys import BLANK
from jaxgad.data.history.event_log import EventLog
from jaxgad.data.history.history import History

# A gap is told if it is this many times the longest among this many of the last events.
NOTABLE_GAP, SAMPLE = 3, 100_000
LEAST_TO_TELL = 30


class Arrival(NamedTuple):
    """The history with the file's events in it, and what to tell of them."""

    history: History
    notes: list[str]


def admit(history: History, log: EventLog, graph: Graph) -> Arrival:
    """`log` is the graph's. No event is counted twice."""
    if not history.segments:
        return Arrival(history.with_events(log), [])
    if (is_old := log.ticks < history.earliest_scorable).any():
        raise InputError(
            f"{is_old.sum():,} events are from before {_moment(history.earliest_scorable, history)}"
            ", further back than the model's history reaches. Leave them out, or fit again."
        )
    kept = history.events(log.ids)
    is_seen, notes = kept.ticks != NEVER, []
    if "event" not in graph.options:
        _check_no_overlap(history, log, int(is_seen.sum()))
    elif is_seen.any() and (differs := is_seen & (kept.contents() != log.contents())).any():
        raise InputError(
            f"The model has seen the event {examples(graph.nodes[differs], 1)} with another time, "
            f"entity or amount ({differs.sum():,} such ids). Give each event an id of its own."
        )
    if is_seen.any():
        notes.append(f"The model had seen {is_seen.sum():,} of the events, and counts them once.")
    new = log.take(~is_seen) if is_seen.any() else log
    _check_no_leap(history, new)
    notes += _unknown_entities(history, new)
    if late := np.count_nonzero(new.ticks < history.end):
        notes.append(f"{late:,} events came out of order, and were put in their places.")
    if new.size > 1 and _is_gap(history, start := int(new.ticks.min())):
        notes.append(
            f"The model has no event from {_moment(history.end, history)} to "
            f"{_moment(start, history)}. If a file is missing, these scores lack its events."
        )
    return Arrival(history.with_events(new), notes)


def _check_no_overlap(history: History, log: EventLog, seen: int) -> None:
    """Only a file that holds the whole history again leaves no doubt of which events are new."""
    overlaps = history.layout.is_timed and (seen or log.ticks.min() < history.end)
    if overlaps and seen < history.size:
        raise InputError(
            f"These events start at {_moment(int(log.ticks.min()), history)}, and the model's "
            f"history runs to {_moment(history.end, history)}. Without ids, some might be counted "
            "twice. Give only later events, or fit and score with --event-column."
        )


def _check_no_leap(history: History, log: EventLog) -> None:
    ticks = np.sort(log.ticks[log.ticks > history.end])
    if len(leaps := np.flatnonzero(np.diff(ticks) > history.layout.retention)):
        before, after = (_moment(int(each), history) for each in ticks[leaps[0] :][:2])
        raise InputError(
            f"The events leap from {before} to {after}, which is longer than the model's history. "
            "Mend the later time or, if it is right, score the two parts as separate files."
        )


def _unknown_entities(history: History, log: EventLog) -> Iterator[str]:
    """Where entities used to come back, and now none does."""
    for column, keys in enumerate(log.entities if log.size >= LEAST_TO_TELL else ()):
        earlier = history.segments[0].log.entities[column, -SAMPLE:]
        earlier, keys = earlier[earlier != BLANK], keys[keys != BLANK]
        older, newer = np.array_split(earlier, 2)
        expected = len(keys) * np.isin(newer, older).sum() / max(len(newer), 1)
        if expected >= LEAST_TO_TELL and not np.isin(keys, earlier).any():
            yield (
                f"No {history.layout.entities[column]} of these events is in the model's history. "
                "Check that their ids are spelled as they were, with any leading zeros."
            )


def _is_gap(history: History, start: int) -> bool:
    ticks = np.concatenate([each.log.ticks[-SAMPLE:] for each in history.segments])
    return start - history.end > NOTABLE_GAP * np.diff(ticks).max(initial=0)


def _moment(ticks: int, history: History) -> str:
    if history.layout.in_seconds:
        return str(np.datetime64(ticks // TICKS, "s")).replace("T", " ")
    return f"step {ticks / TICKS:,.15g}"
