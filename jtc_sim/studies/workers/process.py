"""What holds for a local worker however it was started. This module loads quickly."""

import os
import signal
import threading
import time

from jtc_sim.schema.collector import spare_old_objects

KILLED = (
    "A worker was killed, most often for lack of memory. Finished trials are kept; "
    "resume with fewer --workers."
)


def start_worker(parent: int) -> None:
    """It leaves Ctrl-C to its parent, and exits if the parent is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    spare_old_objects()
    if os.name == "posix":  # elsewhere an orphan keeps its parent's id, and ends when idle
        threading.Thread(target=watch, daemon=True).start()
