"""The product with a sparse, weighted adjacency matrix. Every sum over edges goes through it.

It is a JAX primitive, because the fast kernel would otherwise be lost under `vmap`, `grad` and
`export`. `vmap` folds its axis into the columns, and the gradient is a product with the transpose.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jaxtyping import Float, Int

from jaxgad.nn.numerics import AnyArray, namespace

# A CPU is fastest when a chunk's messages stay in its cache; an accelerator wants few, large steps.
CPU_CHUNK, ACCELERATOR_CHUNK = 512, 2**22
# On fewer edges the CPU's CSR kernel gains less than its import costs. It is fast only on whole
# vectors of columns, which for a single column repays itself only in a dense graph.
LEAST_CSR_EDGES, CSR_COLUMN_STEP, DENSE_DEGREE = 2**17 + 1, 8, 32


def adjacency_product(
    values: Float[AnyArray, "sources width"],
    weights: Float[AnyArray, " edges"],
    senders: Int[AnyArray, " edges"],
    receivers: Int[AnyArray, " edges"],
    size: int,
    *,
    is_sorted: bool = False,
    is_symmetric: bool = False,
) -> Float[AnyArray, "{size} width"]:
    """For each of `size` receivers, the weighted sum of its senders' values.

    It needs no array of edges × width, and is differentiable in the values and the weights.

    Args:
        is_sorted: promises that `receivers` never decrease, which speeds up a CPU.
        is_symmetric: promises that each edge has a reverse of equal weight, which does the same
            for the gradient.
    """
    if namespace(values, weights, senders, receivers) is np:
        return _host_matrix(weights, senders, receivers, (size, len(values)), is_sorted) @ values
    exact = jnp.result_type(values, jnp.float32)  # Half precision cannot hold a long sum.
    arrays = jnp.asarray(values, exact), jnp.asarray(weights, exact), senders, receivers
    total = _product.bind(*arrays, size=size, is_sorted=is_sorted, is_symmetric=is_symmetric)
    return total.astype(jnp.result_type(values))


def _host_matrix(
    weights: Any, senders: Any, receivers: Any, shape: tuple[int, int], is_sorted: bool
) -> sp.csr_array:
    weights = np.ascontiguousarray(weights)
    if not is_sorted:
        return sp.csr_array((weights, (receivers, senders)), shape=shape)
    starts = receivers.searchsorted(np.arange(shape[0] + 1, dtype=receivers.dtype))
    return sp.csr_array((weights, senders, starts.astype(senders.dtype)), shape=shape)


def _gather_and_scatter(
    values: Array,
    weights: Array,
    senders: Array,
    receivers: Array,
    *,
    size: int,
    chunk: int,
    **_: bool,
) -> Array:
    def add(total: Array, edges: tuple[Array, ...]) -> tuple[Array, None]:
        weights, senders, receivers = edges
        messages = weights[:, None] * values.at[senders].get(
            mode="clip", wrap_negative_indices=False
        )
        # All padding edges name one node. Dropped, they do not queue up for it on a GPU.
        receivers = jnp.where(weights == 0, size, receivers)
        return total.at[receivers].add(messages, mode="drop", wrap_negative_indices=False), None

    edges, whole = (weights, senders, receivers), len(senders) // chunk * chunk
    total = jnp.zeros((size, values.shape[1]), values.dtype)
    if whole:
        total, _ = jax.lax.scan(add, total, tuple(a[:whole].reshape(-1, chunk) for a in edges))
    if whole < len(senders):
        total, _ = add(total, tuple(array[whole:] for array in edges))
    return total


def _csr_product(
    values: Array, weights: Array, senders: Array, receivers: Array, *, size: int, **_: bool
) -> Array:
    from jax.experimental.sparse import BCSR

    starts = jnp.searchsorted(receivers, jnp.arange(size + 1)).astype(senders.dtype)
    matrix, width = BCSR((weights, senders, starts), shape=(size, len(values))), values.shape[1]
    return (matrix @ jnp.pad(values, ((0, 0), (0, -width % CSR_COLUMN_STEP))))[:, :width]


def _lower_for_cpu(context: Any, *arrays: Any, **settings: Any) -> Any:
    (_, width), (edges,) = (each.shape for each in context.avals_in[:2])
    least_width = 1 if edges >= DENSE_DEGREE * settings["size"] else 2
    is_worth_it = edges >= LEAST_CSR_EDGES and width >= least_width
    # An exported program may not call that kernel, since a later jaxlib need not have it.
    use_csr = settings["is_sorted"] and is_worth_it and not context.is_forward_compat()
    function = _csr_product if use_csr else partial(_gather_and_scatter, chunk=CPU_CHUNK)
    return mlir.lower_fun(function, multiple_results=False)(context, *arrays, **settings)


def _transpose(
    cotangent: Any, values: Any, weights: Any, senders: Any, receivers: Any, **settings: Any
) -> list[Any]:
    cotangent = ad.instantiate_zeros(cotangent)
    if ad.is_undefined_primal(weights):
        return [None, (cotangent[receivers] * jnp.asarray(values)[senders]).sum(1), None, None]
    if not settings["is_symmetric"]:
        senders, receivers = receivers, senders
        settings |= {"size": values.aval.shape[0], "is_sorted": False}
    return [_product.bind(cotangent, weights, senders, receivers, **settings), None, None, None]


def _batch(arrays: Any, axes: Any, *, size: int, **promises: bool) -> tuple[Array, int]:
    if all(axis is None for axis in axes[1:]):
        values = jnp.moveaxis(arrays[0], axes[0], 1)
        sources, count, width = values.shape
        folded = values.reshape(sources, count * width)
        total = _product.bind(folded, *arrays[1:], size=size, **promises)
        return total.reshape(size, count, width), 1
    # Different matrices become the blocks on the diagonal of one.
    count = next(a.shape[axis] for a, axis in zip(arrays, axes, strict=True) if axis is not None)
    values, weights, senders, receivers = map(
        partial(batching.bdim_at_front, size=count), arrays, axes
    )
    _, sources, width = values.shape
    blocks = jnp.arange(count, dtype=senders.dtype)[:, None]
    total = _product.bind(
        values.reshape(count * sources, width),
        weights.ravel(),
        (senders + blocks * sources).ravel(),
        (receivers + blocks * size).ravel(),
        size=count * size,
        **promises,
    )
    return total.reshape(count, size, width), 0


_product = Primitive("adjacency_product")
_product.def_impl(jax.jit(_product.bind, static_argnames=("size", "is_sorted", "is_symmetric")))
_product.def_abstract_eval(
    lambda values, *_, size, **__: values.update(shape=(size, values.shape[1]), weak_type=False)
)
ad.defjvp(
    _product,
    lambda tangent, _, *edges, **settings: _product.bind(tangent, *edges, **settings),
    lambda tangent, values, _, *ends, **settings: _product.bind(
        values, tangent, *ends, **settings | {"is_symmetric": False}
    ),
    None,
    None,
)
ad.primitive_transposes[_product] = _transpose
batching.primitive_batchers[_product] = _batch
mlir.register_lowering(
    _product,
    mlir.lower_fun(partial(_gather_and_scatter, chunk=ACCELERATOR_CHUNK), multiple_results=False),
)
mlir.register_lowering(_product, _lower_for_cpu, platform="cpu")
