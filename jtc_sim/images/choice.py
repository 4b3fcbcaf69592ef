"""What a file can leave open: which of its arrays is meant, and what that array's axes are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from jtc_sim.schema.errors import InputError

Axes = Literal["pages-first", "pages-last", "colour"]


@dataclass(frozen=True)
class Choice:
    name: str | None = None
    axes: Axes | None = None

    def __post_init__(self) -> None:
        if self.axes not in (None, *get_args(Axes)):
            raise InputError(f"axes must be one of {', '.join(get_args(Axes))}, not {self.axes!r}.")


def how_to_set(key: str, value: str) -> str:
    return (
        f"in a config as {{file: ..., {key}: {value}}}, with --set scene.{key}={value}, "
        f"with --{key} {value} on tonemap and segment, or in read_image as {key}={value!r}"
    )


class Question(InputError):
    """Settled by a field of `Choice`. `likeliest` serves where nobody can be asked."""

    key: str
    likeliest: str

    @classmethod
    def about(cls, key: str, likeliest: str, doubt: str) -> "Question":
        question = cls(f"{doubt} Say which: {how_to_set(key, likeliest)}.")
        question.key, question.likeliest = key, likeliest
        return question


def listed(items: Sequence[str], most: int = 12) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")
