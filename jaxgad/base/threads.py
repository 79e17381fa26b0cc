"""Host work on several cores. NumPy and SciPy release the interpreter's lock while they run."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count

MOST_THREADS, LEAST_ROWS = 8, 20_000


def in_threads[Item, Returned](
    function: Callable[[Item], Returned], items: Iterable[Item], rows: int | None = None
) -> list[Returned]:
    """`rows` is the size of the work, if known. Starting threads takes longer than small work."""
    if rows is not None and rows < LEAST_ROWS:
        return list(map(function, items))
    with ThreadPoolExecutor(min(cpu_count() or 1, MOST_THREADS)) as pool:
        return list(pool.map(function, items))
