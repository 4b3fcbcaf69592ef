"""The limit on BLAS's threads, whose number changes a product's last bits."""

import threading
import time
from concurrent.futures import CancelledError

import pytest
import threadpoolctl

from jtc_sim.schema.threads import Aside, one_blas_thread, ordered_map, shared_map


def blas_threads():
    return [i["num_threads"] for i in threadpoolctl.threadpool_info() if i["user_api"] == "blas"]


def test_a_helper_that_finishes_first_does_not_lift_the_limit_on_the_others():
    entered, joined, left = (threading.Event() for _ in range(3))

    def work(is_first):
        if is_first:
            with one_blas_thread():
                entered.set()
                assert joined.wait(30)
            return left.set()
        assert entered.wait(30)
        with one_blas_thread():
            joined.set()
            assert left.wait(30)
            return blas_threads()

    before = blas_threads()
    with one_blas_thread():
        limited = blas_threads()
    assert 1 in limited
    assert list(ordered_map(work, [True, False], 2))[1] == limited
    assert blas_threads() == before


def test_a_map_that_fails_has_no_helper_still_at_work():
    started, done = threading.Event(), []

    def work(fails):
        if fails:
            started.wait(30)
            raise ValueError
        started.set()
        time.sleep(0.1)
        done.append(True)

    with pytest.raises(ValueError):
        list(ordered_map(work, [True, False], 2))
    assert done == [True]


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_a_shared_map_takes_each_item_once_and_keeps_their_order(threads):
    def slowly(count):
        for item in range(count):
            time.sleep(0)  # a generator fails if two threads enter it at once
            yield item

    for count in (0, 1, 300):
        assert shared_map(lambda n: n * n, slowly(count), threads) == [n * n for n in range(count)]


@pytest.mark.parametrize("caller_fails", [True, False])
def test_a_shared_map_that_fails_takes_no_more_and_leaves_no_helper_at_work(caller_fails):
    caller, both, done = threading.get_ident(), threading.Barrier(2), []

    def work(item):
        if item < 2:
            both.wait(30)
        if (threading.get_ident() == caller) == caller_fails:
            raise ValueError
        time.sleep(0.05)
        done.append(item)

    with pytest.raises(ValueError):
        shared_map(work, range(1000), 2)
    assert 0 < len(done) < 1000


def test_nothing_waits_for_helpers_that_are_busy_elsewhere():
    def outer(item):
        aside = Aside(lambda read: sum(read()), [item], 2)
        aside.begin()
        return sum(shared_map(abs, range(4), 2)) + aside.result()

    assert list(ordered_map(outer, range(6), 2)) == list(range(6, 12))


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("begun", [0, 1, 2])
def test_work_on_the_side_is_done_once(threads, begun):
    done = []
    aside = Aside(lambda read: done.extend(read()) or "result", [1, 2], threads)
    for _ in range(begun):
        aside.begin()
    assert (aside.result(), done) == ("result", [1, 2])


def test_work_on_the_side_stops_when_it_is_closed():
    begun, closed, seen = threading.Event(), threading.Event(), []

    def work(read):
        for item in read():
            seen.append(item)
            begun.set()
            assert closed.wait(30)

    aside = Aside(work, range(5), 2)
    aside.begin()
    assert begun.wait(30)
    aside.close()
    closed.set()
    with pytest.raises(CancelledError):
        aside.result()
    assert seen == [0]
