"""A visitor's changes, as the session's thread takes them."""

import queue
import threading

import pytest
from labs import state

from jtc_sim.lab.session import Session


def setting(name, value):
    return lambda now: now.changed({name: value})


@pytest.fixture
def session():
    told = queue.Queue()
    session = Session(state(2), lambda *shown: told.put(shown), lambda done, total: None)

    def settled():
        """The last snapshot, and any refusal before it."""
        refusal = None
        while True:
            now, refused = told.get(timeout=60)
            refusal = refused or refusal
            if session.is_current(now) and now.step == session.wanted_step:
                return now, refusal

    yield session, settled
    session.close()


def all_at_once(session, *work):
    """While the session's thread is busy, so that it finds them waiting together."""
    busy, free = threading.Event(), threading.Event()
    session.download("yaml", lambda files: (busy.set(), free.wait(60)))
    busy.wait(60)
    for method, argument in work:
        method(argument)
    free.set()


@pytest.mark.parametrize("is_open", [False, True])
@pytest.mark.parametrize(
    "impossible", [("second-slm", "dlp6500"), ("separation", "0,5"), ("noise", "7")]
)
def test_an_impossible_change_undoes_no_other(session, impossible, is_open):
    session, settled = session
    if is_open:
        session.open(state(2))
        settled()
    edits = ("second-slm", "pluto-2"), ("noise", "0.1"), impossible, ("method", "linear")
    opening = [] if is_open else [(session.open, state(2))]
    all_at_once(session, *opening, *((session.change, setting(*edit)) for edit in edits))
    now, refusal = settled()
    assert now.state.settings == {"second-slm": "pluto-2", "noise": "0.1", "method": "linear"}
    assert refusal
    assert now.result


def test_a_state_that_cannot_be_run_takes_changes_until_it_can(session):
    session, settled = session
    session.open(state(2, second_slm="dlp6500", separation="0,5"))
    assert [rule.passed for rule in settled()[0].rules].count(False) >= 2
    session.change(setting("separation", "auto"))
    now, refusal = settled()
    assert (refusal, now.result, now.state.value("separation")) == (None, None, "auto")
    session.change(setting("spectrum-filter", "binarise"))
    assert settled()[0].result


def test_opening_a_lesson_drops_the_changes_before_it(session):
    session, settled = session
    work = (session.change, setting("noise", "0.5")), (session.open, state(1))
    all_at_once(session, *work, (session.change, setting("method", "linear")))
    assert settled()[0].state.address == "lesson=1&method=linear"


def test_a_step_that_is_asked_for_during_a_run_is_of_that_run(session):
    session, settled = session
    all_at_once(session, (session.open, state(4)), (session.step_to, 5))
    now = settled()[0]
    assert (now.step, now.step_count) == (5, 7)
    all_at_once(session, (session.change, setting("method", "linear")), (session.step_to, 5))
    assert settled()[0].step == 0


def test_the_peak_grows_slice_by_slice(session):
    session, settled = session
    session.open(state(4))
    whole, peaks = settled()[0].light.scores[146, 26], []
    for step in (1, 2, 7, 3):
        session.step_to(step)
        peaks.append(settled()[0].light.scores[146, 26])
    assert peaks[0] < peaks[1] < peaks[3] < peaks[2] == pytest.approx(whole)
