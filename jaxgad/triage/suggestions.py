"""Which nodes to label next."""

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxgad.base.limits import MOST_SUGGESTIONS

MOST_CANDIDATES = 20_000
# How many times as promising the top node is as the last: for the odd picks, and for the even ones.
TOP_ODDS = (100, 5)


def suggest(
    ranked: Int[np.ndarray, " rows"],
    traits: Float[np.ndarray, "rows traits"] | None,
    labelled: Bool[np.ndarray, " rows"],
    count: int,
) -> Int[np.ndarray, " chosen"]:
    """Unlabelled rows, best first: high in the ranking, and unlike those labelled or chosen.

    Anomalies are rare and teach the most, so the top of the ranking is the place to look. But
    ten members of one ring teach no more than one does, and the ranking may be wrong. So every
    other pick ranges widely.
    """
    open_rows = ranked[~labelled[ranked]]
    if traits is None:
        return open_rows[:count]
    candidates = open_rows
    if len(open_rows) > MOST_CANDIDATES:  # All of the top, and ever fewer further down.
        places = np.unique(np.geomspace(1, len(open_rows), 2 * MOST_CANDIDATES).astype(int))
        candidates = open_rows[places - 1]
    points, promise = traits[candidates], 1 / np.linspace(1, TOP_ODDS, len(candidates)).T
    gaps = np.full(len(candidates), 4.0 * traits.shape[1])

    def cover(row: int) -> None:
        np.minimum(gaps, np.square(points - traits[row]).sum(1), out=gaps)

    for row in ranked[labelled[ranked]][:MOST_SUGGESTIONS]:
        cover(row)
    chosen = []
    for pick in range(min(count, len(candidates))):
        best = np.argmax(promise[pick % 2] * (np.sqrt(gaps) + 1e-3))
        chosen.append(candidates[best])
        promise[:, best] = -1
        cover(candidates[best])
    return np.array(chosen, int)
