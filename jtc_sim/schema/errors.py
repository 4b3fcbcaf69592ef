"""The one error that users are meant to read."""

import importlib
from types import ModuleType


class InputError(ValueError):
    """Bad input. The message names the file or key, the cause and the remedy."""


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(
            f"{purpose} needs the '{extra}' extra, which is not installed. "
            f'In the jtc-sim folder, run: pip install ".[{extra}]"'
        ) from None
