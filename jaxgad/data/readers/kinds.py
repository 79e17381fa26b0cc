"""Kinds of node: from a column, an option, or the names of the columns of an edge's ends."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from jaxgad.base.errors import InputError, examples
from jaxgad.base.limits import LIMITS
from jaxgad.data.graph.columns import Categories
from jaxgad.data.readers.feature_columns import read_categories
from jaxgad.data.readers.ids import Numbering
from jaxgad.data.readers.schema import Schema, name_words
from jaxgad.data.readers.table import Column, Table

# What is left of a column's name without these says what its ids stand for.
FILLERS = frozenset(
    "id ids no nr num number key name code idx index hash uuid src dst source target from to orig "
    "origin dest destination start end head tail left right in out first second node vertex "
    "a b i j u v x y von nach".split()
)
# These are parts that any node can play, so a column named for one holds the other column's kind.
PARTS = frozenset(
    "payer payee sender receiver recipient beneficiary originator debtor creditor debit credit "
    "buyer seller lender borrower caller callee called calling follower followee followed friend "
    "contact counterparty other peer partner neighbour neighbor parent child citing cited rater "
    "ratee trustor trustee referrer referee referred inviter invitee input output linked employee "
    "manager winner loser home away subject object coauthor reference".split()
)
# Those parts are seldom played by these, so a buyer and a product may well be two kinds.
THINGS = frozenset(
    "merchant shop store terminal atm device product item order hashtag review movie claim policy "
    "loan session".split()
)
ENTITIES = THINGS | frozenset(
    "customer client user account vendor supplier card ip email phone address page site domain url "
    "post reviewer business company firm person author paper patient provider transaction".split()
)
OTHER = "other"


def entity_of(name: str) -> str:
    """
    >>> [entity_of(name) for name in ("customerID", "from_account", "txId2", "src")]
    ['customer', 'account', 'tx', '']
    """
    words = map(_stem, name_words(name))
    return " ".join(word for word in words if word not in FILLERS and not word.isdigit())


def _stem(word: str) -> str:
    """The known word in one such as srcip, userid or items."""
    stem = re.sub("^(from|to|src|dst|source|target)|id$|s$", "", word)
    return stem if stem in FILLERS | PARTS | ENTITIES else word


def assign_kinds(
    numbering: Numbering, ids: Sequence[Column | None], nodes: Table, edges: Table, schema: Schema
) -> tuple[Numbering, Categories | None]:
    """Each node's kind, with an id that several kinds use made into several nodes.

    `ids` are the node table's column and those of the two ends, as in `numbering`.
    """
    stated = _stated_kinds(numbering, ids, nodes, edges, schema)
    if all(each is None for each in stated):
        return numbering, None
    levels = sorted({OTHER, *(level for each in stated if each for level in each.levels)})
    kind_of, is_shared = np.full(len(numbering.ids), -1), np.zeros(len(numbering.ids), bool)
    codes: dict[int, np.ndarray] = {}
    for index, (kinds, positions) in enumerate(zip(stated, numbering.positions, strict=True)):
        if kinds is not None:
            codes[index] = kinds.recoded(levels, empty=levels.index(OTHER))
            kind_of[positions] = codes[index]
    for index, own in codes.items():
        is_shared[numbering.positions[index][kind_of[numbering.positions[index]] != own]] = True
    for index, (column, positions) in enumerate(zip(ids, numbering.positions, strict=True)):
        if index not in codes:
            if column is not None and is_shared[positions].any():
                raise column.error(
                    is_shared[positions], f"is an id of several kinds. {_ADVICE[index > 0]}"
                )
            # A node whose kind is not given has that of its column's others, if they agree.
            found = np.flatnonzero(np.bincount(kind_of[positions] + 1, minlength=1)[1:])
            usual = found[0] if len(found) == 1 else levels.index(OTHER)
            kind_of[positions[kind_of[positions] < 0]] = usual
            codes[index] = kind_of[positions]
    if is_shared.any():
        numbering, kind_of = _split_ids(numbering, [codes[i] for i in range(3)], len(levels))
    used, kind_of = np.unique(kind_of, return_inverse=True)
    return numbering, Categories(kind_of.astype(np.int32), np.array(levels, object)[used])


_ADVICE = (
    "Give the node table a 'kind' column, or name its one kind with --node-kind.",
    "Name the kinds with --src-kind and --dst-kind, or in columns 'src_kind' and 'dst_kind'.",
)


def _stated_kinds(
    numbering: Numbering, ids: Sequence[Column | None], nodes: Table, edges: Table, schema: Schema
) -> list[Categories | None]:
    """For each of the id columns, the kind in each of its rows, if anything tells it."""
    listed, src, dst = ids
    assert src is not None and dst is not None
    stated = [_node_kinds(nodes, schema), *_end_kinds(edges, src, dst)]
    names = [schema.node_kind, schema.src_kind, schema.dst_kind]
    if not any([*names[1:], *stated[1:]]):
        names[1:] = _kinds_by_name(numbering, src, dst, listed is not None, stated[0])
    if listed is not None and entity_of(listed.name) in names[1:]:
        names[0] = names[0] or entity_of(listed.name)
    for index, (name, rows) in enumerate(zip(names, numbering.positions, strict=True)):
        if name and stated[index] is None:
            levels = np.array([name.casefold()], object)
            stated[index] = Categories(np.zeros(len(rows), np.int8), levels)
    return stated


def _node_kinds(nodes: Table, schema: Schema) -> Categories | None:
    """The column stays in the table, since a node's kind is a feature too."""
    if (column := nodes.get(schema.kind_column)) is None or column.empty.all():
        return None
    kinds = read_categories(column)
    if len(kinds.levels) <= LIMITS["kinds"]:
        return kinds
    nodes.notes.append(
        f"Column {column.name!r} has over {LIMITS['kinds']} values, so it is only a feature."
    )
    return None


def _end_kinds(edges: Table, src: Column, dst: Column) -> list[Categories | None]:
    stems = [re.sub(r"(?i)[ _]?id$", "", end.name) for end in (src, dst)]
    # Types may instead describe the edge, or say "business" of a node that its other rows do not.
    types = [None if entity_of(stem) else edges.get(f"{stem}_type") for stem in stems]
    if not all(each and PARTS.isdisjoint(pc.utf8_lower(each.top).to_pylist()) for each in types):
        types = [None, None]
    found: list[Categories | None] = []
    for side, stem, typed, end in zip(("src", "dst"), stems, types, (src, dst), strict=True):
        column = edges.get(f"{side}_kind") or edges.get(f"{stem}_kind") or typed
        if column and len((kinds := read_categories(column)).levels) <= LIMITS["kinds"]:
            edges.pop(column.name, f"kind of {end.name}")
            found.append(kinds)
        else:
            found.append(None)
    return found


def _kinds_by_name(
    numbering: Numbering, src: Column, dst: Column, has_node_table: bool, listed: Categories | None
) -> list[str | None]:
    """Customers and merchants are two kinds. Payers and payees are one."""
    entities = [entity_of(end.name.replace(",", "+").rpartition("+")[2]) for end in (src, dst)]
    words = [set(entity.split()) for entity in entities]
    has_thing = any(THINGS & each and not PARTS & each for each in words)
    if not all(words) or words[0] & words[1] or (PARTS & (words[0] | words[1]) and not has_thing):
        return [None, None]
    are_known = all(ENTITIES & each for each in words)
    if listed is None and are_known:
        return list(entities)
    levels = {} if listed is None else {level.removesuffix("s"): level for level in listed.levels}
    if levels.keys() & entities:
        return [levels.get(entity, entity) for entity in entities]
    is_source = np.zeros(len(numbering.ids), bool)
    is_source[numbering.positions[1]] = True
    shared = numbering.positions[2][is_source[numbering.positions[2]]]
    if len(shared) and (are_known or not has_node_table):
        raise InputError(
            f"In {src.table}, {examples(numbering.ids[shared], 1)} is both in {src.name!r} and in "
            f"{dst.name!r}. If those are different things, give --src-kind {entities[0]!r} "
            f"--dst-kind {entities[1]!r}. If they are the same, give both options one name."
        )
    return [None, None]


def _split_ids(
    numbering: Numbering, codes: Sequence[np.ndarray], kinds: int
) -> tuple[Numbering, np.ndarray]:
    """A node for each (id, kind), those of the node table first; and each node's kind."""
    keys = [
        positions.astype(np.int64) * kinds + own
        for positions, own in zip(numbering.positions, codes, strict=True)
    ]
    listed = keys[0][np.sort(np.unique(keys[0], return_index=True)[1])]
    is_unlisted = np.zeros(len(numbering.ids) * kinds, bool)
    is_unlisted[keys[1]] = is_unlisted[keys[2]] = True
    is_unlisted[listed] = False
    order = np.r_[listed, np.flatnonzero(is_unlisted)]
    numbers = np.empty(len(is_unlisted), np.int32)
    numbers[order] = np.arange(len(order))
    return Numbering(numbering.ids[order // kinds], [numbers[each] for each in keys]), order % kinds
