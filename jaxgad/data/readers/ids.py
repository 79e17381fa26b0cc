"""Node ids, kept exactly as they were typed."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Int, Shaped

from jaxgad.base.errors import reading
from jaxgad.data.readers.table import Column


def exact_ids(column: Column) -> pa.ChunkedArray:
    """The column as integers or text."""
    if (empty := column.empty).any():
        raise column.error(empty, "is no id. Fill it in, or remove the row.")
    values = column.values
    if pa.types.is_floating(values.type):
        # pandas turns integers into floats as soon as a row is empty.
        floats = values.to_numpy()
        inexact = np.abs(floats) >= 2.0 ** (np.finfo(floats.dtype).nmant + 1)
        if (bad := inexact | (np.floor(floats) != floats)).any():
            raise column.error(bad, "is a float, and may be a rounded id. Store ids as text.")
        return values.cast(pa.int64())
    if pa.types.is_integer(values.type) and (pc.max(values).as_py() or 0) < 2**63:
        return values.cast(pa.int64())
    with reading(f"Column {column.name!r} of {column.table}", "a column of text or integer ids"):
        return values.cast(pa.large_string())


def number_ids(
    listed: Column | None, ends: Sequence[Column]
) -> tuple[Shaped[np.ndarray, " nodes"], list[Int[np.ndarray, " rows"]]]:
    """The distinct ids, and for `listed` and then each of `ends`, positions among them.

    Listed ids keep their order. The others follow, sorted, so that edge order does not matter.
    """
    columns = [pa.chunked_array([], pa.int64()) if listed is None else exact_ids(listed)]
    columns += map(exact_ids, ends)
    integers = all(column.type == pa.int64() or not len(column) for column in columns)
    kind = pa.int64() if integers else pa.large_string()
    chunks = [chunk for column in columns for chunk in column.cast(kind).chunks]
    encoded = pa.chunked_array(chunks, kind).dictionary_encode().combine_chunks()
    positions = encoded.indices.to_numpy()
    known = positions[: len(columns[0])].max(initial=-1) + 1
    order = np.r_[
        :known, known + pc.sort_indices(encoded.dictionary[known:]).to_numpy().astype(int)
    ]
    renumbered = np.empty(len(order), np.int32)
    renumbered[order] = np.arange(len(order))
    ids = encoded.dictionary.take(order).to_numpy(zero_copy_only=False)
    return ids, np.split(renumbered[positions], np.cumsum([len(c) for c in columns[:-1]]))
