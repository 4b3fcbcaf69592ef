"""Threaded maps that keep their order, and work that is done on the side."""

import contextlib
import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from typing import Generic, TypeVar

import threadpoolctl

Item = TypeVar("Item")
Output = TypeVar("Output")
Progress = Callable[[int, int], None]
"""Told the steps done and their total."""

_libraries, _limiting = functools.cache(threadpoolctl.ThreadpoolController), threading.Lock()
_HELPER = "jtc-sim helper"
# Starting threads would be a tenth of a small run, so they are kept.
_pools: dict[tuple[int, bool], ThreadPoolExecutor] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pools.clear)


def _pool(threads: int, is_long: bool = False) -> ThreadPoolExecutor:
    key = threads, is_long
    return _pools.get(key) or _pools.setdefault(key, ThreadPoolExecutor(threads, _HELPER))


def left_alone() -> bool:
    """End the helpers, if this is the only other thread that Python has. Say whether it is."""
    others = set(threading.enumerate()) - {threading.current_thread()}
    if not all(thread.name.startswith(_HELPER) for thread in others):
        return False
    while _pools:
        _pools.popitem()[1].shutdown()
    return threading.active_count() == 1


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


class Aside(Generic[Output]):
    """Work that one of `shared_map`'s helpers can begin. If none has when its result is wanted,
    this thread does. It is given a function that reads `items`, and stops at the next one once
    this is closed."""

    def __init__(
        self,
        work: Callable[[Callable[[], Iterator[Item]]], Output],
        items: Iterable[Item],
        threads: int,
    ) -> None:
        def read() -> Iterator[Item]:
            for item in items:
                if is_over.is_set():
                    raise CancelledError
                yield item

        self._is_over = is_over = threading.Event()
        self._work, self._threads = functools.partial(work, read), threads
        self._begun: Future[Output] | None = None

    def begin(self) -> None:
        if self._threads > 1 and self._begun is None:
            self._begun = _pool(self._threads - 1).submit(self._work)

    def result(self) -> Output:
        return self._work() if self._begun is None or self._begun.cancel() else self._begun.result()

    def close(self) -> None:
        self._is_over.set()


def shared_map(
    function: Callable[[Item], Output],
    items: Iterable[Item],
    threads: int,
    *,
    is_long: bool = False,
) -> list[Output]:
    """All the results at once. The caller is one of the threads, and each takes its own items.

    For steps of a millisecond, handing each one over would cost what the threads gain. Work that
    `is_long` has threads of its own, and leaves the others to any maps within it.
    """
    if threads <= 1:
        return list(map(function, items))
    waiting, taking, is_over = enumerate(items), threading.Lock(), threading.Event()
    results: dict[int, Output] = {}

    def work() -> None:
        try:
            while not is_over.is_set():
                with taking:
                    if (taken := next(waiting, None)) is None:
                        return
                results[taken[0]] = function(taken[1])
        finally:
            is_over.set()

    with one_blas_thread():
        pool = _pool(threads, is_long) if is_long else _pool(threads - 1)
        helpers = [pool.submit(work) for _ in range(threads - 1)]
        try:
            work()
        finally:
            wait(helpers := [each for each in helpers if not each.cancel()])
    for helper in helpers:
        helper.result()
    return [results[number] for number in range(len(results))]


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
