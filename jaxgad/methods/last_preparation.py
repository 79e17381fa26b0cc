"""The last graph's preparation, kept for as long as that graph lives."""

from collections.abc import Callable, Hashable
from typing import Any
from weakref import WeakKeyDictionary

import jax
import numpy as np

from jaxgad.data.graph.graph import Graph

_kept: WeakKeyDictionary[Graph, tuple[Hashable, Any]] = WeakKeyDictionary()


def last_preparation[Prepared](
    graph: Graph, key: Hashable, prepare: Callable[[], Prepared]
) -> Prepared:
    """`prepare()`, unless the last call had this graph and key, on these devices."""
    key = key, _checksum(graph), jax.sharding.get_mesh(), jax.config.jax_default_device  # type: ignore[attr-defined]
    kept_key, prepared = _kept.get(graph, (None, None))
    if kept_key != key:
        _kept.clear()
        prepared = prepare()
        _kept[graph] = key, prepared
    return prepared


def _checksum(graph: Graph) -> bytes:
    """A graph may share its arrays with the caller, who may have edited them since."""
    matrices = [graph.features, *([] if graph.amounts is None else [graph.amounts.numbers])]
    with np.errstate(all="ignore"):
        sums = [each.sum(0) for each in matrices]
        # A missing value would hide every edit in its column.
        sums += [
            np.nansum(each, 0)
            for each, total in zip(matrices, sums, strict=True)
            if isinstance(each, np.ndarray) and np.isnan(total).any()
        ]
    return np.concatenate([*sums, [graph.src.sum(), graph.dst.sum()]], dtype=float).tobytes()
