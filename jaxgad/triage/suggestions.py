"""Which nodes to label next."""

from itertools import cycle, islice

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxgad.base.limits import MOST_SUGGESTIONS
from jaxgad.data.graph.randomness import stream

MOST_CANDIDATES = 20_000
# For picks in turn: how many times as promising the top node is as the last. 0 is at random.
EXPLORING_ODDS = (100, 0, 5)


def suggest(
    ranked: Int[np.ndarray, " rows"],
    traits: Float[np.ndarray, "rows traits"],
    labelled: Bool[np.ndarray, " rows"],
    count: int,
    has_hit: bool,
) -> Int[np.ndarray, " chosen"]:
    """Unlabelled rows, best first: high in the ranking, and unlike those labelled or chosen.

    Ten copies of one node teach no more than one does. Until an anomaly is known the ranking may be
    wrong, so some picks range widely and some are at random. After a hit, all stay near the top.
    """
    open_rows = candidates = ranked[~labelled[ranked]]
    at_random = iter(stream("suggestions", int(labelled.sum())).permutation(open_rows))
    if len(open_rows) > MOST_CANDIDATES:  # All of the top, and ever fewer further down.
        places = np.unique(np.geomspace(1, len(open_rows), 2 * MOST_CANDIDATES).astype(int))
        candidates = open_rows[places - 1]
    points, gaps = traits[candidates], np.full(len(candidates), 4.0 * traits.shape[1])
    chosen: dict[int, None] = {}

    def cover(row: int) -> None:
        np.minimum(gaps, np.square(points - traits[row]).sum(1), out=gaps)

    for row in ranked[labelled[ranked]][:MOST_SUGGESTIONS]:
        cover(row)
    is_free = np.ones(len(candidates), bool)
    for odds in islice(
        cycle([len(candidates)] if has_hit else EXPLORING_ODDS), min(count, len(candidates))
    ):
        if odds:
            promise = is_free / np.linspace(1, odds, len(candidates))
            row = candidates[np.argmax(promise * (np.sqrt(gaps) + 1e-3))]
        else:
            row = next(each for each in at_random if each not in chosen)
        chosen[row] = None
        is_free &= candidates != row
        cover(row)
    return np.array(list(chosen), int)
