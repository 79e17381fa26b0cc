"""Which nodes to label next."""

import numpy as np
from jaxtyping import Bool, Float, Int

CANDIDATE_SHARE, LEAST_CANDIDATES, MOST_CANDIDATES = 0.25, 200, 5000
MOST_SUGGESTIONS = 2000


def suggest(
    ranked: Int[np.ndarray, " rows"],
    traits: Float[np.ndarray, "rows traits"] | None,
    labelled: Bool[np.ndarray, " rows"],
    count: int,
) -> Int[np.ndarray, " chosen"]:
    """Unlabelled rows, best first: high in the ranking, and unlike those labelled or chosen.

    Anomalies are rare and teach the most, so the top of the ranking is the place to look. But
    ten members of one ring teach no more than one does.
    """
    open_rows = ranked[~labelled[ranked]]
    if traits is None:
        return open_rows[:count]
    size = int(np.clip(CANDIDATE_SHARE * len(ranked), LEAST_CANDIDATES, MOST_CANDIDATES))
    candidates = open_rows[: max(size, 2 * count)]
    points, promise = traits[candidates], 1 / (1 + 4 * np.arange(len(candidates)) / size)
    gaps = np.full(len(candidates), 4.0 * traits.shape[1])

    def cover(row: int) -> None:
        np.minimum(gaps, np.square(points - traits[row]).sum(1), out=gaps)

    for row in ranked[labelled[ranked]][:MOST_SUGGESTIONS]:
        cover(row)
    chosen = []
    for _ in range(min(count, len(candidates))):
        best = np.argmax(promise * (np.sqrt(gaps) + 1e-3))
        chosen.append(candidates[best])
        promise[best] = -1
        cover(candidates[best])
    return np.array(chosen, int)
