"""Hidden places in which output is made whole, and the clearing of those that a crash left."""

import contextlib
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import filelock

_NAME = re.compile(r"(\.partial-[0-9a-f]{8})(\.\w+)?")
_NO_LOCKS = (NotImplementedError, OSError)  # a lock that is held is an OSError too
_SECONDS_TO_LOCK = 600  # far more than lie between making a lock's file and taking the lock


def is_scratch(path: Path) -> bool:
    return bool(_NAME.fullmatch(path.name))


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def clear_abandoned(folder: Path) -> None:
    """A writer holds a lock beside its scratch path, which the system frees if it dies.

    It makes that path only once it has the lock. So a new lock's file that is alone may be about
    to be taken, and to remove it would leave its writer unguarded.
    """
    for path in folder.glob(".partial-*"):
        if named := _NAME.fullmatch(path.name):
            lock = folder / f"{named[1]}.lock"
            with contextlib.suppress(*_NO_LOCKS):
                if path == lock and time.time() - lock.stat().st_mtime < _SECONDS_TO_LOCK:
                    continue
                with filelock.FileLock(lock, timeout=0):
                    if path != lock:
                        _remove(path)
                lock.unlink(missing_ok=True)


@contextlib.contextmanager
def scratch_in(folder: Path, suffix: str = "") -> Iterator[Path]:
    """A free path in `folder`. Whatever is there at the end is removed."""
    folder.mkdir(parents=True, exist_ok=True)
    clear_abandoned(folder)
    stem = f".partial-{secrets.token_hex(4)}"
    lock, path = folder / f"{stem}.lock", folder / f"{stem}{suffix}"
    with contextlib.ExitStack() as stack:
        stack.callback(lock.unlink, missing_ok=True)
        with contextlib.suppress(*_NO_LOCKS):
            stack.enter_context(filelock.FileLock(lock, timeout=10))
        stack.callback(_remove, path)
        yield path
