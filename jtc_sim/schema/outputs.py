"""Writing output so that a failure leaves nothing half made and harms nothing older."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

from jtc_sim.schema.errors import InputError

_WRITTEN = ".written"
_SCRATCH = ".partial-"


def require_free(path: Path, *, force: bool, marker: str | None = None) -> None:
    """Refuse to write over a file, or over a folder that holds anything.

    `force` allows it, but for a folder only if `marker` shows that it is our own output.
    """
    if marker is None:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give a file name.")
        taken = path.exists()
    else:
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file. Give the name of a folder.")
        taken = path.exists() and any(not p.name.startswith(_SCRATCH) for p in path.iterdir())
        if taken and not (path / marker).exists():
            raise InputError(f"{path} holds other files. Give a new or empty folder.")
    if taken and not force:
        raise InputError(
            f"{path} exists already. Choose another name, or add --force (in Python, force=True)."
        )


def _scratch_name(suffix: str = "") -> str:
    return f"{_SCRATCH}{secrets.token_hex(4)}{suffix}"


@contextlib.contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror or error}).") from None


@contextlib.contextmanager
def new_file(path: Path, *, force: bool = False) -> Iterator[Path]:
    """Yield a scratch path, and move it to `path` once it is whole."""
    with _explained(path):
        require_free(path, force=force)
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = path.with_name(_scratch_name(path.suffix))
        try:
            yield scratch
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


def _files_under(folder: Path) -> list[str]:
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


def _swap_in(scratch: Path, path: Path, marker: str) -> None:
    """Replace an earlier output's files one by one, marker last, and undo it all on any failure."""
    names = sorted(_files_under(scratch), key=lambda name: name == marker)
    earlier = (
        (path / _WRITTEN).read_text("utf-8").splitlines() if (path / _WRITTEN).exists() else []
    )
    outgoing = set(_files_under(path)).intersection([*names, *earlier])
    old = scratch / _scratch_name()
    moves = [
        (path / name, old / name) for name in sorted(outgoing, key=lambda name: name != marker)
    ]
    moves += [(scratch / name, path / name) for name in names]
    done = 0
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            done += 1
            source.rename(target)
    except BaseException:
        for source, target in reversed(moves[:done]):
            if not source.exists():
                target.rename(source)
        raise


@contextlib.contextmanager
def new_folder(path: Path, marker: str, *, force: bool = False) -> Iterator[Path]:
    """Yield a scratch folder whose contents appear in `path` once they are whole.

    `marker` is the file that identifies this kind of folder. The folder lists what was written,
    so that `force` removes exactly that and leaves whatever the user has added.
    """
    path = Path(os.path.abspath(path))  # noqa: PTH100 - `resolve` would follow a link
    with _explained(path):
        require_free(path, force=force, marker=marker)
        existed = path.exists()
        scratch = (path if existed else path.parent) / _scratch_name()
        scratch.mkdir(parents=True)
        try:
            yield scratch
            (scratch / _WRITTEN).write_text("\n".join(_files_under(scratch)) + "\n", "utf-8")
            if existed:
                _swap_in(scratch, path, marker)
            else:
                scratch.rename(path)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
