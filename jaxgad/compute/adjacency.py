"""Products with a graph's adjacency matrix, in memory linear in the nodes."""

import jax
import jax.numpy as jnp
import jraph
from jax import Array
from jaxtyping import Float, Int

# A CPU is fastest when a chunk's messages stay in its cache; an accelerator wants few, large steps.
CPU_CHUNK, ACCELERATOR_CHUNK = 512, 2**22


def sum_messages(
    values: Float[Array, "sources *width"],
    senders: Int[Array, " edges"],
    receivers: Int[Array, " edges"],
    size: int,
) -> Float[Array, " size *width"]:
    """For each receiver, the sum of its senders' values. Edges may come in any order."""
    chunk = CPU_CHUNK if jax.default_backend() == "cpu" else ACCELERATOR_CHUNK
    whole = len(senders) // chunk * chunk

    def add(total: Array, ends: tuple[Array, Array]) -> tuple[Array, None]:
        messages = jnp.asarray(values).at[ends[0]].get(mode="clip", wrap_negative_indices=False)
        return total.at[ends[1]].add(messages, wrap_negative_indices=False), None

    total = jnp.zeros((size, *values.shape[1:]), values.dtype)
    if whole:
        chunks = (senders[:whole].reshape(-1, chunk), receivers[:whole].reshape(-1, chunk))
        total, _ = jax.lax.scan(add, total, chunks)
    if whole < len(senders):
        total, _ = add(total, (senders[whole:], receivers[whole:]))
    return total


def neighbour_sum(
    graph: jraph.GraphsTuple, values: Float[Array, "nodes width"]
) -> Float[Array, "nodes width"]:
    return sum_messages(values, graph.senders, graph.receivers, len(values))


def degrees(graph: jraph.GraphsTuple) -> Float[Array, "nodes 1"]:
    # Counted in integers: float32 stops counting at 2²⁴.
    counts = jnp.zeros(len(graph.nodes), jnp.int32).at[graph.receivers].add(1)
    return counts.astype(jnp.float32)[:, None]


def smooth(
    graph: jraph.GraphsTuple, values: Float[Array, "nodes width"], self_loops: bool
) -> Float[Array, "nodes width"]:
    """One step of D^-½ A D^-½, for a graph that lists each link both ways and has no loops."""
    scale = jax.lax.rsqrt(jnp.maximum(degrees(graph) + self_loops, 1))
    scaled = values * scale
    total = neighbour_sum(graph, scaled)
    return (total + scaled if self_loops else total) * scale
