import gc
import platform
import subprocess
import sys

import pytest

CYCLES = """
import weakref
from jtc_sim.schema.process import spare_old_objects
spare_old_objects()
class Loop:
    def __init__(self):
        self.itself = self
alive = weakref.WeakSet()
print(max(alive.add(Loop()) or len(alive) for _ in range(200_000)))
"""
HEAPS = """
import ctypes, sys, threading
from jtc_sim.cli import main
sys.argv[1:] = ["--version"]
try:
    main()
except SystemExit:
    (thread := threading.Thread(target=bytearray, args=(10_000,))).start()
    thread.join()
    ctypes.CDLL(None).malloc_stats()
"""


def test_young_cycles_are_still_collected():
    assert int(subprocess.check_output([sys.executable, "-c", CYCLES])) < 20_000


def test_a_workers_first_steps_come_before_its_slow_imports():
    code = "import sys, jtc_sim.studies.workers.start; print('scipy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_a_callers_collector_is_left_alone(cli):
    before = gc.get_threshold()
    assert cli("--version").status == 0
    assert gc.get_threshold() == before


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the setting is glibc's")
def test_a_commands_threads_share_one_heap():
    ran = subprocess.run([sys.executable, "-c", HEAPS], check=True, capture_output=True, text=True)
    assert ran.stderr.count("Arena") == 1
