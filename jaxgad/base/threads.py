"""Host work on several cores. NumPy and SciPy release the interpreter's lock while they run."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from typing import TypeVar

MOST_THREADS = 8

Item = TypeVar("Item")
Returned = TypeVar("Returned")


def in_threads(function: Callable[[Item], Returned], items: Iterable[Item]) -> list[Returned]:
    with ThreadPoolExecutor(min(cpu_count() or 1, MOST_THREADS)) as pool:
        return list(pool.map(function, items))
