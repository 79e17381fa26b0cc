"""Node ids, kept as they were typed unless a program has plainly respelled them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Int, Shaped

from jaxgad.base.errors import reading
from jaxgad.base.threads import in_threads
from jaxgad.data.readers.schema import Schema
from jaxgad.data.readers.table import Column, Table, composed, matches

# A / starts the next part of an id of several columns.
DAMAGED = r"(^|/)\d(([.,]\d+)?[eE]\+\d+|[.,]\d+[eE]\d\d)$|^#(N/A|REF!|VALUE!|NAME\?)$"
WHOLE, POINT_ZERO = r"(^|/)-?\d+([.,]0+)?$", r"((?:^|/)-?\d+)(?:[.,]00?|\.0+)$"
LEADING_ZEROS = r"(^|/)0+(\d+)($|/)"
# A spreadsheet keeps 15 digits and writes zeros for the rest. Chance ends few ids that way.
ROUNDED, FEWEST_ROUNDED = r"^\d{14}[1-9]0+$", 4
NO_ID = r"(?i)^[(<]?(null|none|nan|\\n)[)>]?$|^<NA>$"


class Numbering(NamedTuple):
    """The distinct ids, and for each row of each id column its position among them."""

    ids: Shaped[np.ndarray, " nodes"]
    positions: list[Int[np.ndarray, " rows"]]


def pop_ids(table: Table, **names: str) -> list[Column]:
    """For each role, the column of that name. Two ids may have a part in common."""
    parts = {role: table.parts(name) for role, name in names.items()}
    for role, own in parts.items():
        for part in own:
            table.pop(part.name, role)
    return [joined_ids(parts[role], name) for role, name in names.items()]


def joined_ids(parts: Sequence[Column], name: str) -> Column:
    """An id of several columns is their cells with / between them."""
    if len(parts) == 1:
        return parts[0]
    texts = [exact_ids(part).cast(pa.string()) for part in parts]
    escaped = (pc.replace_substring_regex(text, r"[/\\]", r"\\\0") for text in texts)
    return replace(parts[-1], name=name, values=pc.binary_join_element_wise(*escaped, "/"))


def lacking(column: Column, schema: Schema) -> Bool[np.ndarray, " rows"]:
    """The empty cells, and those that say so."""
    if not column.is_text or schema.ids == "as-typed":
        return column.empty
    return column.empty | matches(column.values, f"{NO_ID}|^$")


def exact_ids(column: Column) -> pa.ChunkedArray:
    """The column as integers or text."""
    if (empty := column.empty).any():
        raise column.error(
            empty, "is no id. Fill it in, or skip all such rows with --skip-incomplete."
        )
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
        return values if column.is_text else values.cast(pa.large_string())


def number_ids(listed: Column | None, ends: Sequence[Column], schema: Schema) -> Numbering:
    """The positions are those of `listed`, and then of each of `ends`.

    Listed ids keep their order. The others follow, sorted, so that edge order does not matter.
    """
    columns = [listed or replace(ends[0], values=pa.chunked_array([], pa.int64())), *ends]
    values = list(map(exact_ids, columns))
    if not (are_numbers := all(each.type == pa.int64() or not len(each) for each in values)):
        values = [
            each if each.type == pa.string() else each.cast(pa.large_string()) for each in values
        ]
    known = _Lookup.of(values[0].cast(pa.int64() if are_numbers else pa.large_string()))
    rows = max(map(len, values))
    lookups = [known, *in_threads(lambda each: _Lookup.of(each, known.others), values[1:], rows)]
    distinct = [each.others.cast(known.others.type) for each in lookups]
    if not are_numbers:
        distinct = _respelled(distinct, schema)
        if schema.ids == "auto":
            _check_spellings(columns, distinct, lookups)
    if not any(map(len, distinct[1:])) and distinct[0].equals(known.others):  # All are listed.
        ids = known.others.to_numpy(zero_copy_only=False)
        return Numbering(ids, [each.positions for each in lookups])
    # An accent may be stored in two ways. The first spelling stands for both.
    spelled = pa.concat_arrays(distinct)
    merged = (spelled if are_numbers else composed(spelled)).dictionary_encode()
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(merged.indices.to_numpy()), prepend=-1))
    places = np.split(merged.indices.to_numpy(), np.cumsum([len(each) for each in distinct[:-1]]))
    count = places[0].max(initial=-1) + 1
    order = np.r_[:count, count + pc.sort_indices(merged.dictionary[count:]).to_numpy().astype(int)]
    renumbered = np.empty(len(order), np.int32)
    renumbered[order] = np.arange(len(order))

    def positions(index: int) -> np.ndarray:
        numbers = renumbered[np.r_[places[0], places[index]]]
        return numbers.take(lookups[index].positions)

    ids = spelled.take(firsts[order]).to_numpy(zero_copy_only=False)
    return Numbering(ids, in_threads(positions, range(len(columns)), rows))


class _Lookup(NamedTuple):
    """Each row's position among some known ids, which are followed by the column's `others`."""

    others: pa.Array
    positions: Int[np.ndarray, " rows"]
    known: int

    @classmethod
    def of(cls, values: pa.ChunkedArray, known: pa.Array | None = None) -> "_Lookup":
        if known is None or not len(known):
            encoded = values.dictionary_encode().combine_chunks()
            return cls(encoded.dictionary, encoded.indices.to_numpy(), 0)
        found = pc.index_in(values, known)
        others = cls.of(values.filter(found.is_null()))
        positions = np.require(found.fill_null(-1).to_numpy(), requirements="W")
        positions[positions < 0] = len(known) + others.positions
        return cls(others.others, positions, len(known))

    def rows_of(self, chosen: Bool[np.ndarray, " others"]) -> Bool[np.ndarray, " rows"]:
        return np.r_[np.zeros(self.known, bool), chosen][self.positions]


def without_point_zero(ids: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(ids, POINT_ZERO, r"\1")


def without_leading_zeros(ids: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(ids, LEADING_ZEROS, r"\1\2\3")


def find_ids(ids: pa.ChunkedArray, nodes: pa.Array, schema: Schema) -> Int[np.ndarray, " rows"]:
    """-1 for an id that is not among the nodes."""
    if not (pa.types.is_integer(ids.type) and pa.types.is_integer(nodes.type)):
        ids, nodes = ids.cast(pa.large_string()), nodes.cast(pa.large_string())
    # A score file guards ids such as =1+1 with an apostrophe, and labels are often made from one.
    respellings = [
        lambda texts: pc.replace_substring_regex(texts, r"^'([=+\-@])", r"\1"),
        without_point_zero,
        composed,
        *[without_leading_zeros] * (schema.ids == "numbers"),
    ]
    found, spelled = pc.index_in(ids, nodes), ids.combine_chunks()
    for respell in respellings:
        if found.null_count and spelled.type == pa.large_string():
            spelled, nodes = respell(spelled), respell(nodes)
            found = pc.coalesce(found, pc.index_in(spelled, nodes))
    return found.fill_null(-1).to_numpy()


def _respelled(columns: list[pa.Array], schema: Schema) -> list[pa.Array]:
    """2.0 is 2, if a column of whole numbers has passed through floats and another has not."""
    if schema.ids == "numbers":
        return [without_leading_zeros(without_point_zero(ids)) for ids in columns]
    whole = [matches(ids[:100], WHOLE).all() and matches(ids, WHOLE).all() for ids in columns]
    if schema.ids == "as-typed" or all(matches(ids[:100], POINT_ZERO).all() for ids in columns):
        return columns
    return [
        without_point_zero(ids) if is_whole else ids
        for ids, is_whole in zip(columns, whole, strict=True)
    ]


def _check_spellings(
    columns: Sequence[Column], distinct: Sequence[pa.Array], lookups: Sequence[_Lookup]
) -> None:
    """Refuse ids that are missing, rounded, or robbed of their zeros in one column."""
    for column, ids, lookup in zip(columns, distinct, lookups, strict=True):
        if (absent := _are_absent(ids, column)).any():
            raise column.error(
                lookup.rows_of(absent),
                "is no id. Skip all such rows with --skip-incomplete or, if it is one, give "
                "--ids as-typed.",
            )
        if (damaged := matches(ids, DAMAGED) | _are_rounded(ids)).any():
            raise column.error(
                lookup.rows_of(damaged),
                "is an id that a spreadsheet has rounded or lost, so different nodes would merge. "
                "Export the ids again, as text. If they are right, give --ids as-typed.",
            )
    padded = [ids.filter(matches(ids, LEADING_ZEROS)) for ids in distinct]
    for whole, cut in permutations(range(len(columns)), 2):
        if len(padded[whole]) and not len(padded[cut]):
            is_cut = pc.is_in(distinct[cut], without_leading_zeros(padded[whole]))
            if pc.any(is_cut).as_py():  # A column that has both 007 and 7 means two nodes.
                beside = exact_ids(columns[whole]).unique().cast(pa.large_string())
                is_cut = pc.and_not(is_cut, pc.is_in(distinct[cut], beside))
            if pc.any(is_cut).as_py():
                raise columns[cut].error(
                    lookups[cut].rows_of(is_cut.to_numpy(zero_copy_only=False)),
                    f"may have lost the leading zeros that it has in {columns[whole].name!r}. If "
                    "007 and 7 are one node, give --ids numbers, and if two, --ids as-typed.",
                )


def _are_absent(ids: pa.Array, column: Column) -> Bool[np.ndarray, " ids"]:
    """An empty text, or a word such as NULL in a column of numbers."""
    found = matches(ids, f"{NO_ID}|^$")
    if not found.any():
        return found
    are_numbers = matches(column.top, WHOLE)
    is_numeric = are_numbers.any() and (are_numbers | matches(column.top, NO_ID)).all()
    return found if is_numeric else matches(ids, "^$")


def _are_rounded(ids: pa.Array) -> Bool[np.ndarray, " ids"]:
    long = pc.greater(pc.binary_length(ids), 15).to_numpy(zero_copy_only=False)
    candidates = ids.filter(long)[:1000]
    is_rounded = matches(candidates, r"^\d{15}0+$").all()
    return long & (is_rounded and matches(candidates, ROUNDED).sum() >= FEWEST_ROUNDED)
