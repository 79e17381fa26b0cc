"""Whether one column's values give the label away, beyond what a good feature would by chance."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

MOST_CODES = 12
# A copy may differ in this share of each class, as an export from another day would, or in one row
# of a class of this size.
STALE_SHARE, ONE_STALE_FROM = 0.01, 25
LEAST_LABELS, MOST_CHANCE = 8, 1e-5
# A telling name lowers the bar: to this chance, or to giving away only this share of the anomalies.
TELLING_NAME = re.compile("fraud|label|anomal|outlier|illicit|launder|chargeback|target|verdict")
MOST_CHANCE_IF_NAMED, LEAST_SHARE_IF_NAMED = 0.05, 0.25

Values = Float[np.ndarray, " rows"]
Classes = Bool[np.ndarray, " rows"]


class Reading(NamedTuple):
    """One way to read a column as labels. `ways` is how many such readings the column has."""

    says_anomalous: Classes
    anomalous: Classes
    ways: int = 2

    def is_right(self, but_for_share: float) -> bool:
        wrong = self.says_anomalous != self.anomalous
        return all(
            wrong[rows].sum() <= max(but_for_share * rows.sum(), rows.sum() >= ONE_STALE_FROM)
            for rows in (self.anomalous, ~self.anomalous)
        )

    def gives_some_away(self) -> bool:
        found = self.says_anomalous[self.anomalous].mean()
        return found >= LEAST_SHARE_IF_NAMED and not self.says_anomalous[~self.anomalous].any()

    @property
    def rarer_class(self) -> int:
        return int(min(self.anomalous.sum(), (~self.anomalous).sum()))

    @property
    def chance(self) -> float:
        """That shuffled labels would match one of the readings like this: a hypergeometric term."""
        rows, anomalies = len(self.anomalous), int(self.anomalous.sum())
        said, found = int(self.says_anomalous.sum()), int(self.says_anomalous[self.anomalous].sum())
        matching = _log_choices(said, found) + _log_choices(rows - said, anomalies - found)
        return self.ways * math.exp(matching - _log_choices(rows, anomalies))


def repeats_label(
    name: str, values: Values, anomalous: Classes, rivals: int, is_text: bool = False
) -> bool:
    """`rivals` is how many columns had the chance to match."""
    is_named = bool(TELLING_NAME.search(name))
    for reading in _readings(values, anomalous, is_text, is_named):
        is_beyond_chance = (
            reading.rarer_class >= LEAST_LABELS and rivals * reading.chance < MOST_CHANCE
        )
        if reading.is_right(STALE_SHARE):
            if is_beyond_chance or (is_named and reading.chance < MOST_CHANCE_IF_NAMED):
                return True
        elif is_named and is_beyond_chance and reading.gives_some_away():
            return True
    return False


def could_repeat(values: Values, anomalous: Classes) -> bool:
    """A quick and lenient look at a sample of the rows."""
    return any(reading.is_right(10 * STALE_SHARE) for reading in _readings(values, anomalous))


def _readings(
    values: Values, anomalous: Classes, is_text: bool = False, is_named: bool = False
) -> Iterator[Reading]:
    # An empty cell may be a code of its own, or only a gap.
    given = ~np.isnan(values)
    for rows in [slice(None)] if given.all() else [slice(None), given]:
        own, classes = values[rows], anomalous[rows]
        if classes.all() or not classes.any():
            continue
        distinct, codes = np.unique(own, return_inverse=True)
        normals, anomalies = (
            np.bincount(codes[each], minlength=len(distinct)) / each.sum()
            for each in (~classes, classes)
        )
        if len(distinct) <= MOST_CODES:
            yield Reading((anomalies >= normals)[codes], classes, ways=2 ** len(distinct))
            continue
        yield Reading(codes != normals.argmax(), classes)
        # Anomalies that share a number other than 0 are more likely a pattern than a verdict.
        if is_text or not np.nan_to_num(distinct[anomalies.argmax()]):
            yield Reading(codes == anomalies.argmax(), classes)
        if is_named and not is_text:
            yield Reading(own >= own[classes].min(), classes)
            yield Reading(own <= own[classes].max(), classes)


def _log_choices(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)
