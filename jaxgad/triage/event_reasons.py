"""Reasons for events: each group of features is made ordinary in turn, and the score must fall."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from jaxtyping import Float, Int

from jaxgad.data.history.feature_groups import FeatureGroup
from jaxgad.data.history.features import FeatureMatrix
from jaxgad.triage.event_wording import EventWording
from jaxgad.triage.fitted import EventDetector
from jaxgad.triage.reason import Reason
from jaxgad.triage.result import Result

NO_CAUSE = Reason(kind="none", text="no single cause: several small things add up")


def event_causes(
    result: Result,
    rows: Int[np.ndarray, " explained"],
    ordinary: Int[np.ndarray, " ordinary"],
    least_effect: float,
) -> Iterator[list[Reason]]:
    """For each row, every cause that its score confirms."""
    detector: EventDetector = result.detector
    features = detector.features(result.graph)
    matrix, usual = features.matrix(rows), features.matrix(ordinary)
    before = detector.score_features(matrix.values)
    medians = np.ma.median(np.ma.masked_invalid(usual.values), axis=0).filled(0)
    falls = [
        before - detector.score_features(_undone(matrix, place, medians, theirs))
        for place, theirs in enumerate(usual.groups)
    ]
    wording = EventWording(features, rows, ordinary)
    for event, own in enumerate(np.transpose(falls).tolist()):
        told = [
            (wording.reason(group, event), fall)
            for group, fall in zip(matrix.groups, own, strict=True)
            if fall > least_effect
        ]
        yield [replace(reason, effect=fall) for reason, fall in told if reason]


def _undone(
    matrix: FeatureMatrix, place: int, medians: Float[np.ndarray, " features"], usual: FeatureGroup
) -> Float[np.ndarray, "explained features"]:
    values, columns = matrix.values.copy(), slice(*matrix.bounds[place : place + 2])
    values[:, columns] = medians[columns]
    if (surprisal := matrix.groups[place].surprisal) is not None and usual.surprisal is not None:
        values[:, 0] = np.maximum(values[:, 0] - surprisal + np.median(usual.surprisal), 0)
    return values
