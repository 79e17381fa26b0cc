"""64-bit keys, by which a saved model knows an event or an entity again without holding its id."""

import re
from functools import cache
from hashlib import blake2b

import numpy as np
from jaxtyping import Int, Shaped

from jaxgad.data.graph.events import EntityColumn

BLANK = 0
WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,18}")

Keys = Int[np.ndarray, "*events"]


def id_keys(ids: Shaped[np.ndarray, " ids"]) -> Keys:
    """The same in every file and process.

    >>> bool(id_keys(np.array([7])) == id_keys(np.array(["7"], object)))
    True
    """
    if ids.dtype.kind not in "iu":
        ids = np.fromiter(map(_number, ids.tolist()), np.int64, len(ids))
    return mixed(ids.astype(np.int64, copy=False), 1)


def entity_keys(column: EntityColumn) -> Keys:
    """Equal ids of different kinds have different keys."""
    return np.append(mixed(id_keys(column.ids), _kind_key(column.kind)), BLANK)[column.codes]


def pair_keys(first: Keys, second: Keys) -> Keys:
    return np.where((first == BLANK) | (second == BLANK), BLANK, mixed(first, second))


def mixed(first: Keys, second: Keys | int) -> Keys:
    """SplitMix64's finaliser. For any one `second`, distinct values stay distinct."""
    bits = (first * np.int64(0x2545F4914F6CDD1D) + second).view(np.uint64)
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)]:
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return (bits ^ bits >> np.uint64(31)).view(np.int64)


def positions_in(known: Keys, keys: Keys) -> Int[np.ndarray, "*events"]:
    """Each key's position among the sorted `known`, or -1."""
    if not len(known):
        return np.full(keys.shape, -1)
    places = known.searchsorted(keys)
    return np.where(known.take(places, mode="clip") == keys, places, -1)


def _number(text: str) -> int:
    if WHOLE_NUMBER.fullmatch(text) and abs(number := int(text)) < 2**63:
        return number
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "little", signed=True)


_kind_key = cache(_number)
