"""Comments and totals that have as many cells as a row. An id that is in use is never one."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxgad.data.readers.delimited import COMMENT, MAY_BE_TOTAL, TOTAL
from jaxgad.data.readers.table import Column, Mask, Table, matches

NO_LETTERS = r"^[\d\W]+$"

Ids = Sequence[pa.Array | pa.ChunkedArray]


def skip_among_edges(edges: Table, src: str, dst: str, listed: Ids) -> None:
    """`listed` are the node table's ids."""
    _skip_comments(edges, [src, dst], listed)
    ends = [edges.parts(name)[-1] for name in (src, dst)]
    is_total = _say(MAY_BE_TOTAL, [_first(edges), *ends], ends[0].empty | ends[1].empty)
    # A last row may also count the edges, or repeat the word, in place of a target.
    is_last = np.zeros(edges.rows, bool)
    is_last[-1:] = True
    is_last = _say(f"{TOTAL}|{NO_LETTERS}", ends[1:], _say(TOTAL, ends[:1], is_last))
    if is_last.any():
        is_total |= is_last & ~_are_in(ends[0], is_last, [end.values[:-1] for end in ends])
    edges.skip(is_total, "the totals")


def skip_among_nodes(table: Table, name: str, used: Ids) -> None:
    """For a table of nodes or labels. `used` are the ids that the graph has from elsewhere."""
    _skip_comments(table, [name], used)
    ids = table.parts(name)[-1]
    is_total = _say(MAY_BE_TOTAL, [_first(table)], ids.empty)
    if ids.is_text and (found := matches(ids.values, MAY_BE_TOTAL)).any():
        if matches(ids.values.filter(~found), " ").any():  # The ids are names.
            found = _say(TOTAL, [ids], found)
        is_total |= found & ~_are_in(ids, found, used)
    table.skip(is_total, "the totals")


def _skip_comments(table: Table, names: Sequence[str], used: Ids) -> None:
    """A # may also start an id. It does not if words follow it, or if the other ids are numbers."""
    first = _first(table)
    if table.separator is None or not first.is_text:
        return
    # These marks all sort before the digits and letters, which is quick to test.
    marked = pc.less(first.values, "0").fill_null(False).to_numpy()
    marked = _say(f"^(#|{COMMENT})", [first], marked) & ~_say(r"^#[A-Z/0]+[!?]?$", [first], marked)
    if not marked.any():
        return
    ids = [table.parts(name)[-1] for name in names]
    others = first.values.filter(~marked).drop_null()
    is_comment = _say(rf"^{COMMENT}|^#+\D\S*\s", [first], marked)
    if len(others) and matches(others, NO_LETTERS).all():
        is_comment = marked
    elif is_comment.sum() >= len(others):
        return
    known = [*used, *(each.values.filter(~marked) for each in ids)]
    is_row = np.all([_are_in(each, is_comment, known) for each in ids], axis=0)
    table.skip(is_comment & ~is_row, "the comments")


def _first(table: Table) -> Column:
    return next(iter(table.columns.values()))


def _say(pattern: str, columns: Sequence[Column], among: Mask) -> Mask:
    """Which of some rows match in any of the columns."""
    rows, found = np.flatnonzero(among), np.zeros(len(among), bool)
    for column in columns:
        if column.is_text and len(rows):
            found[rows] |= matches(column.values.take(rows), pattern)
    return found


def _are_in(column: Column, among: Mask, ids: Ids) -> Mask:
    """Which of some rows have one of the ids."""
    own = column.values.filter(among).cast(pa.large_string()).combine_chunks()
    found = np.zeros(len(among), bool)
    for each in ids:
        if each.type in (pa.string(), pa.large_string()):
            # The few are looked up in the many, as a set of the many would be large.
            shared = each.filter(pc.is_in(each, own)).unique()
            found[among] |= pc.is_in(own, shared).to_numpy(zero_copy_only=False)
    return found
