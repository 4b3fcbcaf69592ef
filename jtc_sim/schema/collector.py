"""Python's garbage collector, in the processes that are this package's own."""

import atexit
import gc


def spare_old_objects() -> None:
    """Imports leave objects that live to the end. Looking through them, again and again as they
    load and then on leaving, takes half a second. Young cycles are collected as often as ever."""
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 100)
    atexit.register(gc.freeze)
