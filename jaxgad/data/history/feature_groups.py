"""An event's features, in groups that a reason can name."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxgad.data.graph.events import FOREVER, NEVER, TICKS, Ticks

# The logarithm of the seconds since something that never happened.
LONG_AGO = 23.0
# The surprisal of an entity whose every event is a confirmed case.
CASE_SURPRISAL = 30.0

Values = Float[np.ndarray, " events"]
Topic = Literal[
    "pace", "amount", "partners", "cases", "linked cases", "flow", "column", "category", "clock"
]


class FeatureGroup(NamedTuple):
    """Features that say one thing of the events.

    Attributes:
        entity, other: the entity column that it is of, and any other column or measure.
        facts: the plain counts and sums behind the features, with the events on the last axis.
        surprisal: how suspect that makes each event, as far as can be told without training.
    """

    topic: Topic
    features: Sequence[Values]
    entity: int = -1
    other: int | str = -1
    facts: Mapping[str, np.ndarray] = {}
    surprisal: Values | None = None


def log_count(counts: Int[np.ndarray, "*events"]) -> Float[np.ndarray, "*events"]:
    return np.log1p(counts, dtype=np.float32)


def log_age(now: Ticks, then: Ticks) -> Values:
    never = (then == NEVER) | (then == FOREVER)
    return np.where(never, LONG_AGO, np.log1p(np.abs(now - then) / TICKS))


def heavy_tailed_surprisal(deviations: Values) -> Values:
    """By Student's t with four degrees of freedom. A small amount counts half."""
    return np.log1p(np.square(deviations) / 4) * np.where(deviations > 0, 2.5, 1.25)
