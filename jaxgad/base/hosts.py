"""Sharing results between the processes of one job."""

import json
from itertools import count
from typing import Any

import jax

# JAX notices a dead process by its heartbeat, so this only has to outlast a slow one.
WAIT_MILLISECONDS = 24 * 86400 * 1000
PIECE_BYTES = 2**20

_rounds = count()


def gather_from_hosts(values: list[Any]) -> list[Any]:
    """Every process's JSON values, in order of process. Each must call it.

    They pass through JAX's coordinator. A collective would give up on a slow host, and needs
    equally many devices on each.
    """
    if jax.process_count() == 1:
        return values
    from jax._src.distributed import global_state  # JAX has no public name for its store.

    store: Any = global_state.client
    folder, own = f"jaxgad/{next(_rounds)}", json.dumps(values)
    starts = range(0, len(own), PIECE_BYTES)
    for piece, start in enumerate(starts):
        key = f"{folder}/{jax.process_index()}/{piece}"
        store.key_value_set(key, own[start : start + PIECE_BYTES])
    store.key_value_set(f"{folder}/{jax.process_index()}/pieces", str(len(starts)))

    def read(process: int, name: int | str) -> str:
        return store.blocking_key_value_get(f"{folder}/{process}/{name}", WAIT_MILLISECONDS)

    gathered = []
    for process in range(jax.process_count()):
        pieces = range(int(read(process, "pieces")))
        gathered += json.loads("".join(read(process, piece) for piece in pieces))
    return gathered
