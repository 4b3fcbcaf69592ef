"""A threaded map that keeps order and holds few results at a time."""

import contextlib
import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

import threadpoolctl

Item = TypeVar("Item")
Output = TypeVar("Output")
Progress = Callable[[int, int], None]
"""Told the steps done and their total."""

_libraries, _limiting = functools.cache(threadpoolctl.ThreadpoolController), threading.Lock()
_ASIDE = 4  # threads
_pool = functools.cache(ThreadPoolExecutor)  # starting threads would be a tenth of a small run
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS's own threads slow small products down, and then spin on cores that other work needs.
    Their number also changes a product's last bits.

    The limit is the whole process's, and only the thread that sets it can lift it. So a thread
    that hands work to others must hold it until they are done.
    """
    with contextlib.ExitStack() as stack:
        if _limiting.acquire(blocking=False):
            stack.callback(_limiting.release)
            stack.enter_context(_libraries().limit(limits=1, user_api="blas"))
        yield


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
    with one_blas_thread():
        try:
            for item in items:
                pending.append(_pool(threads).submit(function, item))
                if len(pending) > threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except (Exception, KeyboardInterrupt):
            wait(pending)  # else a helper could write into a folder that the caller has cleared
            raise
