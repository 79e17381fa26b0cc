"""Why a node scores high, as data."""

from dataclasses import dataclass
from typing import Any, Literal

Kind = Literal[
    "case",
    "column",
    "columns",
    "twins",
    "ring",
    "burst",
    "repeats",
    "loops",
    "amounts",
    "category",
    "counterparties",
    "flow",
    "hour",
    "none",
]


@dataclass(frozen=True, kw_only=True)
class Reason:
    """One cause of a high score, in the terms of the user's own tables.

    Attributes:
        text: all of it as a sentence.
        effect: how far the score fell when the cause was undone. NaN for the kind "none".
        columns: the node or edge columns concerned, by name or else by position.
        value, usual: the node's figure, and the median that it is compared with.
        counterparties: the ids at the other end of the edges concerned, or an event's entity.
        cases: the ids of the confirmed cases concerned.
        period: the start and end of the time slot concerned.
    """

    kind: Kind
    text: str
    effect: float = float("nan")
    columns: tuple[str, ...] = ()
    value: Any = None
    usual: Any = None
    counterparties: tuple[int | str, ...] = ()
    cases: tuple[int | str, ...] = ()
    period: tuple[Any, Any] | None = None

    def __str__(self) -> str:
        return self.text
