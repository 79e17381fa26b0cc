"""How a user's tables name and spell things."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from jaxgad.base.errors import InputError
from jaxgad.base.settings import check_settings, setting


@dataclass(frozen=True, kw_only=True)
class Schema:
    """Which columns are which, and how to read values that could be read in two ways.

    Column names match whatever their letter case, and a space matches an underscore.
    """

    node_column: str = setting("node", "The node table's id column.")
    src_column: str = setting("src", "The column of each edge's source.")
    dst_column: str = setting("dst", "The column of each edge's target.")
    time_column: str = setting("time", "The time column of the edge or node table.")
    label_column: str = setting("label", "The label column.")
    split_column: str = setting("split", "The column that says train, val or test.")
    anomalous: tuple[str, ...] = setting((), "A label that means anomalous, in place of 1.")
    normal: tuple[str, ...] = setting((), "A label that means normal, in place of 0.")
    unknown: tuple[str, ...] = setting((), "A label that means unknown, as an empty one does.")
    ignore: tuple[str, ...] = setting((), "A column to leave out.")
    keep: tuple[str, ...] = setting((), "A column to use even though it repeats the label.")
    categorical: tuple[str, ...] = setting((), "A column of codes that look like numbers.")
    latest_rows: bool = setting(False, "Of a node table with times, keep each node's last row.")
    decimal: Literal["auto", "point", "comma"] = setting("auto", "The decimal mark in text.")
    date_order: Literal["auto", "dmy", "mdy"] = setting("auto", "How to read 01/02/2024.")
    time_unit: Literal["auto", "steps", "days", "s", "ms", "us", "ns"] = setting(
        "auto", "The unit of numeric times. auto: epoch times by their size, otherwise steps."
    )
    as_of: str | None = setting(
        None, "The day that dates count from, such as 2024-01-31. Default: that of the last edge."
    )
    encoding: str = setting("utf-8", "Of text files. Windows-1252 is read where this fails.")

    def __post_init__(self) -> None:
        check_settings(self)
        for name in ("anomalous", "normal", "unknown", "ignore", "keep", "categorical"):
            given = getattr(self, name)
            values = given if isinstance(given, list | tuple | set) else [given]
            object.__setattr__(self, name, tuple(map(str, values)))
        self.as_of_seconds()

    def as_of_seconds(self) -> float | None:
        if self.as_of is None:
            return None
        try:
            moment = datetime.fromisoformat(str(self.as_of))
        except ValueError:
            raise InputError(f"as_of is {self.as_of!r}; write it like 2024-01-31.") from None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def column_key(name: object) -> str:
    """The spelling by which columns are matched.

    >>> column_key(" Account  Age")
    'account_age'
    """
    return "_".join(str(name).casefold().split())
