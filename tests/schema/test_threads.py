"""The limit on BLAS's threads, whose number changes a product's last bits."""

import threading
import time

import pytest
import threadpoolctl

from jtc_sim.schema.threads import one_blas_thread, ordered_map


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
