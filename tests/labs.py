"""States of the lab, without a page."""

from jtc_sim import InputError
from jtc_sim.experiment import Workspace
from jtc_sim.lab.lessons import LESSONS, Lesson
from jtc_sim.lab.snapshot import Snapshot
from jtc_sim.lab.state import State

BY_NAME = {lesson.name: lesson for lesson in LESSONS}


def state(lesson, **settings):
    """Of a lesson's number, or of a config's keys."""
    chosen = Lesson("yours", "", "", "", lesson) if type(lesson) is dict else LESSONS[lesson - 1]
    asked = {name.replace("_", "-"): str(value) for name, value in settings.items()}
    return State.of(chosen, {}, {}).changed(asked)


def shown(state):
    try:
        return Snapshot.run(state, Workspace(), lambda done, total: None)
    except InputError as error:
        return Snapshot.blocked(state, Workspace(), error)
