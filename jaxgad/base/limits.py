"""Sizes past which input is refused, before memory is spent on it."""

from pathlib import Path

from jaxgad.base.errors import InputError

LIMITS = {
    "nodes": 200_000_000,
    "edges": 1_000_000_000,  # Both directions must fit JAX's 32-bit indices.
    "feature columns": 5_000_000,
    "table columns": 50_000,
    "categories": 20_000_000,
    "kinds": 64,
    "entity columns": 32,
    "slots": 4096,
    "rows for one node": 8192,
    "encoded columns": 20_000,
    "encoded values": 2**31 - 1,
}
MOST_SUGGESTIONS, MOST_EXPLAINED = 2000, 10_000
UNPACKED_ALLOWANCE = 2**30
UNPACKED_RATIO = 200


def check_limit(what: str, count: int, source: object) -> None:
    if count > LIMITS[what]:
        raise InputError(f"{source} has {count:,} {what}; the limit is {LIMITS[what]:,}.")


def unpacked_limit(path: Path) -> int:
    """The most bytes that a file of this size may stand for."""
    return UNPACKED_ALLOWANCE + UNPACKED_RATIO * path.stat().st_size


def check_unpacked(size: int, path: Path) -> None:
    if size > unpacked_limit(path):
        raise InputError(
            f"{path} holds {path.stat().st_size:,} bytes but unpacks to {size:,} or more; the "
            f"limit is 1 GiB plus {UNPACKED_RATIO} times a file's size. If the file is sound, "
            "save it without compression."
        )
