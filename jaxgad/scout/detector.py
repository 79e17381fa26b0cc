"""Scout as a detector."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from jaxtyping import Float

from jaxgad.detector import Labels, Memo, Scorer, Scoring
from jaxgad.graph.graph import ANOMALOUS, NORMAL, UNKNOWN, Graph
from jaxgad.pretrained import Losses, Params, Pretrained
from jaxgad.scout.config import SCORING_SETTINGS, ScoutConfig
from jaxgad.scout.preparation import Profiling, fit_profiling
from jaxgad.scout.survey import Lesson, Survey

UNUSUAL = (
    "No anomaly is labelled, so a high score means unusual, not fraudulent: in some graphs the "
    "fraud looks ordinary. A few confirmed cases in --labels mend that."
)


@dataclass(frozen=True, eq=False, repr=False)
class Scout(Pretrained):
    """One detector for any number of labels, normal or anomalous. Its scores are log-odds.

    `Scout.pretrained()` has the shipped weights. `fit` freezes the column encoding, the quantiles
    of the profile, the summary of the graph and whatever the labels taught.
    """

    name: ClassVar[str] = "scout"
    scoring_settings: ClassVar[tuple[str, ...]] = SCORING_SETTINGS
    config: ScoutConfig = field(default_factory=ScoutConfig)
    profiling: Profiling | None = None
    context: Float[np.ndarray, "2 width"] | None = None
    lesson: Lesson | None = None

    def _pretrain(
        self, graphs: Sequence[tuple[Graph, Labels]], seeds: Sequence[int]
    ) -> list[tuple[Params, Losses]]:
        from jaxgad.scout.episodes import library
        from jaxgad.scout.training import train  # Scoring need not import Optax.

        pool = library(self.config, graphs)
        return [train(self.config, pool, seed) for seed in seeds]

    def _prepare(self, graph: Graph, memo: Memo) -> Scorer:
        profiled = memo.once("profile", lambda: fit_profiling(graph))
        survey = Survey.of(self.config, self._weights(), *profiled)
        return lambda draws, seeds: [survey.scores(each) for each in survey.learn(draws, seeds)]

    def _fit(self, graph: Graph, labels: Labels | None, seed: int) -> tuple[Self, Scoring]:
        survey = Survey.of(self.config, self._weights(), *fit_profiling(graph))
        labels = np.full(graph.num_rows, UNKNOWN, np.int8) if labels is None else labels
        [lesson] = survey.learn([labels], [seed])
        fitted = replace(self, profiling=survey.profiling, context=survey.context, lesson=lesson)
        normals, anomalies = (np.count_nonzero(labels == label) for label in (NORMAL, ANOMALOUS))
        trees = ", with boosted trees" * bool(lesson and lesson.forest)
        learned = f"Learned from {anomalies:,} anomalous and {normals:,} normal nodes{trees}."
        return fitted, fitted._scoring(survey, [learned] if lesson else [])

    def _score(self, graph: Graph) -> Scoring:
        assert self.profiling is not None and self.context is not None
        frozen = self.lesson.standardiser if self.lesson else None
        profiled = self.profiling(graph)
        survey = Survey(
            self.config, self._weights(), self.profiling, self.context, profiled, frozen
        )
        return self._scoring(survey, [])

    def _scoring(self, survey: Survey, notes: list[str]) -> Scoring:
        blind = not (self.lesson and self.lesson.anomalies)
        notes = survey.profiling.encoding.describe(survey.graph) + notes + [UNUSUAL] * blind
        return Scoring(survey.scores(self.lesson), "scout", tuple(notes), traits=survey.ranks)

    @classmethod
    def _from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(
            ScoutConfig(**state["config"]),
            state["params"],
            state["losses"],
            state["profiling"] and Profiling.from_state(state["profiling"]),
            state["context"],
            state["lesson"] and Lesson.from_state(state["lesson"]),
        )

    def __repr__(self) -> str:
        return f"Scout(width {self.config.width}, {self._stage})"
