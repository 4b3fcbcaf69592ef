"""Settings of a whole process, for those that are this package's own: commands and workers."""

import atexit
import ctypes
import gc
import platform

_ARENA_MAX = -8  # see mallopt(3)


def spare_old_objects() -> None:
    """Imports leave objects that live to the end. Looking through them, again and again as they
    load and then on leaving, takes half a second. Young cycles are collected as often as ever."""
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 100)
    atexit.register(gc.freeze)


def share_one_heap() -> None:
    """glibc gives each thread small heaps of its own, and returns them to the system as they
    empty. Fetching them again is a twentieth of the time of many runs on a large camera."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_ARENA_MAX, 1)
