"""Side-by-side timing."""

import statistics
import subprocess
import sys
import time


def interleaved(contenders, rounds=9):
    """Median seconds of each function, run in turn so that all meet the same machine."""
    times = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, function in contenders.items():
            start = time.perf_counter()
            function()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(seconds[1:]) for name, seconds in times.items()}


def show(times, ours):
    for name, seconds in times.items():
        print(f"  {name:<52}{1e3 * seconds:9.1f} ms {seconds / times[ours]:8.2f}×")


def in_new_process(code):
    """The seconds and peak megabytes of a fresh interpreter. Needs Linux."""
    # getrusage would report this process's peak, which a child inherits.
    usage = "; print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", code + usage], check=True, capture_output=True, text=True
    )
    return time.perf_counter() - start, int(done.stdout.split()[-1]) * 1024 / 1e6
