"""Finding named columns among those of a table."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from jaxgad.base.errors import InputError, examples
from jaxgad.data.readers.schema import column_key

GEPHI_COLUMNS = {"source", "target", "type", "id", "label"}


class MissingColumnsError(InputError):
    """A table lacks a column that it must have."""


def distinct_names(names: Sequence[str]) -> list[str]:
    """Repeated names get numbers, as in pandas.

    >>> distinct_names(["Account", "Bank", "account"])
    ['Account', 'Bank', 'account.1']
    """
    seen, distinct = Counter[str](), []
    for name in names:
        earlier = seen[column_key(name)]
        distinct.append(f"{name}.{earlier}" if earlier and name else name)
        seen[column_key(name)] += 1
    return distinct


def key_parts(name: str, keys: Collection[str]) -> list[str]:
    """The column of this name or, for a name such as bank+account, its several columns."""
    return (
        [key]
        if (key := column_key(name)) in keys
        else list(map(column_key, re.split("[+,]", name)))
    )


def absent_columns(required: Sequence[str], names: Sequence[str]) -> list[str]:
    keys = set(map(column_key, distinct_names(names)))
    return [name for name in required if not keys.issuperset(key_parts(name, keys))]


def missing_columns(table: str, required: Sequence[str], found: Sequence[str]) -> InputError:
    advice = (
        "Name the column with --src-column, --dst-column, --node-column, --label-column or "
        "--time-column (in Python, a Schema), and those of an event table with --entity. If that "
        "line is no header but an edge, give one, such as --header src,dst,amount."
    )
    if GEPHI_COLUMNS.issubset(map(column_key, found)):
        advice = (
            "It is an export from Gephi, whose Label is a name. Give --src-column source "
            "--dst-column target --ignore label, and for its node table --node-column id."
        )
    return MissingColumnsError(
        f"{table} has no column {examples(absent_columns(required, found))}; its header seems to "
        f"be {examples(distinct_names(found), 12)}. {advice}"
    )
