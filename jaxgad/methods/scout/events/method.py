"""Scout on events, as a method. Looking back through a history is sorting, so it is host work."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import jraph
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxgad.base.programs import Program
from jaxgad.data.graph.graph import Graph, Labels, Scores
from jaxgad.data.graph.padding import pad_rows
from jaxgad.data.history.event_log import EventLog, logarithm_of
from jaxgad.data.history.features import EventFeatures, Matrix
from jaxgad.methods.protocol import Batch, BatchLabels, Description, Fit, Method, Task
from jaxgad.methods.scout.config import ScoutConfig
from jaxgad.methods.scout.events.learner import Learner
from jaxgad.methods.scout.events.training import EventState, fit_events
from jaxgad.triage.wording import duration

# The learner is compiled for these two sizes only.
FEW_EVENTS, MANY_EVENTS = 8, 4096
MOST_TRAITS = 8


@dataclass(frozen=True)
class EventMethod(Method):
    """The batch of `prepare` only carries the table, since features depend on the labels' times."""

    name: ClassVar[str] = "event_scout"
    reads_events: ClassVar[bool] = True

    trees_from: int = ScoutConfig.trees_from

    def prepare(self, graph: Graph, frozen: None = None) -> tuple[None, Batch]:
        return None, rows_batch(None, graph.num_rows)._replace(globals=graph)

    def fit(self, params: None, batch: Batch, labels: BatchLabels, key: Array) -> EventState:
        return self.fit_one(params, batch, labels, key)

    def fit_many(self, params: None, tasks: Sequence[Task]) -> list[Fit]:
        fits = (fit_events(t.batch.globals, t.labels, t.seed, self.trees_from) for t in tasks)
        return [Fit(state, score_events(state.learner, features)) for state, features in fits]

    def apply(self, state: Learner, batch: Batch) -> Float[Array, " events"]:
        """`batch.nodes` are the events' features."""
        return state(batch.nodes)

    def known_cases(self, state: EventState, graph: Graph) -> Labels | None:
        if graph.events is None:
            return None
        return state.history.verdicts.labels_of(EventLog.of(graph, state.history.layout).ids)

    def describe(
        self, frozen: None, state: EventState, graph: Graph, batch: Any, scores: Scores
    ) -> Description:
        layout, (normals, anomalies), notes = state.history.layout, state.counts.tolist(), []
        if layout.is_timed and anomalies:
            windows = ", ".join(duration(each, layout.in_seconds) for each in layout.windows)
            notes.append(f"Each event is compared with earlier ones, in windows of {windows}.")
        if anomalies:
            notes.append(f"Learned from {anomalies:,} anomalous and {normals:,} normal events.")
        elif anomalies := state.history.anomalies:
            notes.append(
                f"The {anomalies:,} known cases lift their entities' events. To learn from them "
                "too, fit again on a table that holds them."
            )
        return Description(
            notes, variant="scout", traits=_traits(graph, scores), ranks_the_unusual=not anomalies
        )


def rows_batch(features: Matrix | None, rows: int) -> Batch:
    """A graph without edges."""
    none, counts = np.zeros(0, np.int32), np.array([[rows], [0]], np.int32)
    return jraph.GraphsTuple(features, None, none, none, None, *counts)


def score_events(learner: Learner, features: EventFeatures) -> Scores:
    return features.in_blocks(lambda rows: score_features(learner, features.matrix(rows).values))


def score_features(learner: Learner, features: Matrix) -> Scores:
    size = FEW_EVENTS if len(features) <= FEW_EVENTS else MANY_EVENTS
    blocks = (pad_rows(features[at : at + size], size) for at in range(0, len(features), size))
    return np.concatenate([_score_block(learner, each) for each in blocks])[: len(features)]


@Program
def _score_block(learner: Learner, features: Matrix) -> Array:
    return learner(features)


def _traits(graph: Graph, scores: Scores) -> Float[np.ndarray, "rows traits"]:
    """Suggestions spread over the scores and the events' own numbers."""
    traits = np.nan_to_num(np.c_[scores, logarithm_of(graph.features[:, :MOST_TRAITS])])
    return (traits / (traits.std(axis=0) + 1e-6)).astype(np.float32)
