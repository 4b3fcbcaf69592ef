"""A threaded map that keeps order and holds few results at a time."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Output = TypeVar("Output")
Progress = Callable[[int, int], None]
"""Told the steps done and their total."""


def ordered_map(
    function: Callable[[Item], Output], items: Iterable[Item], threads: int
) -> Iterator[Output]:
    """Like `map`. Unlike `Executor.map` it does not read `items` to the end in advance."""
    if threads <= 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Output]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
