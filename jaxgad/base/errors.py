"""The one exception that bad input raises."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice


class InputError(ValueError):
    """The input cannot be used as it is. The message gives the value and the remedy."""


def examples(values: Iterable[object], most: int = 5) -> str:
    """A few values, quoted for a message.

    >>> examples("abc", most=2)
    "'a', 'b', ..."
    """
    shown = [repr(str(value)[:60]) for value in islice(values, most + 1)]
    return ", ".join(shown[:most] + ["..."] * (len(shown) > most))


@contextmanager
def reading(name: object, expected: str) -> Iterator[None]:
    """Name the file in whatever a parser raises: on damaged bytes, that may be anything."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = str(error).strip().split("\n")[0][:200] or type(error).__name__
        raise InputError(f"{name} is damaged, or is not {expected}: {cause}") from error
