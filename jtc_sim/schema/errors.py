"""The errors that users are meant to read."""

import importlib
from types import ModuleType


class InputError(ValueError):
    """Bad input. The message names the file or key, the cause and the remedy."""


class MachineError(InputError):
    """What this computer lacks, so that the same input may work on another, or later."""


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise MachineError(
            f"{purpose} needs the '{extra}' extra, which is not installed. "
            f'In the jtc-sim folder, run: pip install ".[{extra}]"'
        ) from None
