"""A threaded map that keeps order and holds few results at a time."""

import contextlib
import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import threadpoolctl

Item = TypeVar("Item")
Output = TypeVar("Output")
Progress = Callable[[int, int], None]
"""Told the steps done and their total."""

_ASIDE = 4  # threads
_pool = functools.cache(ThreadPoolExecutor)  # starting threads would be a tenth of a small run
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


class _OneBlasThread(contextlib.ContextDecorator):
    """Small matrix products only lose by threads, whose rounding might depend on their count,
    and which then spin on the cores that other work needs.

    The limit is the whole process's, so it is lifted when the last thread leaves.
    """

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._libraries = functools.cache(threadpoolctl.ThreadpoolController)
        self._limit: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = self._libraries().limit(limits=1, user_api="blas")
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


one_blas_thread = _OneBlasThread()


def meanwhile(work: Callable[[], Output], threads: int) -> Callable[[], Output]:
    """Start some work on a thread of its own, if several are allowed. The result waits for it."""
    return work if threads <= 1 else _pool(_ASIDE, "aside").submit(work).result


def ordered_map(
    function: Callable[[Item], Output], items: Iterable[Item], threads: int
) -> Iterator[Output]:
    """Like `map`. Unlike `Executor.map` it does not read `items` to the end in advance.

    `function` must not itself map on several threads, since calls share them.
    """
    if threads <= 1:
        yield from map(function, items)
        return
    pending: deque[Future[Output]] = deque()
    for item in items:
        pending.append(_pool(threads).submit(function, item))
        if len(pending) > threads:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
