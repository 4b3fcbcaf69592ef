"""A threaded map that keeps order and holds few results at a time."""

import contextlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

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


@contextlib.contextmanager
def mapper(threads: int) -> Iterator[Callable[[Callable[[Any], Any], Iterable[Any]], list[Any]]]:
    """A function like `list(map(…))`, on one pool of threads for many calls."""
    with ThreadPoolExecutor(threads) as pool:
        yield lambda function, items: list((pool.map if threads > 1 else map)(function, items))
