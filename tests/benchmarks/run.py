"""python tests/benchmarks/run.py [NAME ...], after pip install ".[benchmark]"."""

import os
import platform
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent))  # for the tests' helpers

import accuracy
import optics_speed
import recognition_rates
import release_speed
import study_speed
import table_speed

if __name__ == "__main__":
    known = {
        b.__name__: b
        for module in (
            optics_speed,
            release_speed,
            study_speed,
            table_speed,
            accuracy,
            recognition_rates,
        )
        for b in module.BENCHMARKS
    }
    if unknown := set(sys.argv[1:]) - known.keys():
        sys.exit(f"Unknown: {', '.join(unknown)}. Choose from: {', '.join(known)}")
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for name in sys.argv[1:] or known:
        print(f"\n{name}: {known[name].__doc__}", flush=True)
        known[name]()
