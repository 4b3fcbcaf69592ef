import gc
import subprocess
import sys

CYCLES = """
import weakref
from jtc_sim.schema.collector import spare_old_objects
spare_old_objects()
class Loop:
    def __init__(self):
        self.itself = self
alive = weakref.WeakSet()
print(max(alive.add(Loop()) or len(alive) for _ in range(200_000)))
"""


def test_young_cycles_are_still_collected():
    assert int(subprocess.check_output([sys.executable, "-c", CYCLES])) < 20_000


def test_a_workers_first_steps_come_before_its_slow_imports():
    code = "import sys, jtc_sim.studies.workers.process; print('scipy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_a_callers_collector_is_left_alone(cli):
    before = gc.get_threshold()
    assert cli("--version").status == 0
    assert gc.get_threshold() == before
