"""Numbers as people write them: `633 nm`, `8µm`, `93%`, `1000:1`, or bare SI."""

import functools
import math
import re
from dataclasses import dataclass
from numbers import Real
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, GetCoreSchemaHandler, WithJsonSchema
from pydantic_core import CoreSchema, core_schema

from jtc_sim.schema import limits

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
# The unit is one word, so that pint never evaluates an expression.
_NUMBER_AND_UNIT = re.compile(rf"({_NUMBER})\s*([^\W\d_]{{0,24}}|°|%|:\s*1)")
_PREFIXES = (("M", 1e6), ("k", 1e3), ("", 1.0), ("m", 1e-3), ("µ", 1e-6), ("n", 1e-9), ("p", 1e-12))


# pint's own list takes a quarter of a second to load, and would read `mil` as an angle.
_UNITS = """
pico- = 1e-12 = p-
nano- = 1e-9 = n-
micro- = 1e-6 = µ- = μ- = u-
milli- = 1e-3 = m-
centi- = 1e-2 = c-
kilo- = 1e3 = k-
mega- = 1e6 = M-
meter = [length] = m = metre
micron = 1e-6 * meter
inch = 0.0254 * meter = in = inches
second = [time] = s = sec
minute = 60 * second = min
hertz = 1 / second = Hz = fps
watt = [power] = W
radian = [angle] = rad
degree = 0.017453292519943295 * radian = deg
arcminute = degree / 60 = arcmin
arcsecond = degree / 3600 = arcsec
"""


def split_number(value: object) -> tuple[float, str]:
    """A finite number and the unit written after it, if any."""
    if isinstance(value, str):
        value = value.replace("\N{MINUS SIGN}", "-")  # as figures and papers print it
    if isinstance(value, Real) and not isinstance(value, bool):
        number, unit = (float(value) if abs(value) < 1e300 else math.inf), ""  # type: ignore[operator]
    elif isinstance(value, str) and (match := _NUMBER_AND_UNIT.fullmatch(value.strip()[:200])):
        number, unit = float(match[1]), match[2]
    elif isinstance(value, str) and re.search(r"\d,\d", value):
        raise ValueError(
            f"'{value}' has a comma. Write a decimal point, and no thousands separator"
        )
    elif value is None:
        raise ValueError("has no value. Give one, or remove the key")
    else:
        raise ValueError(f"{str(value)[:60]!r} is not a number")
    if not math.isfinite(number):
        raise ValueError(f"{str(value)[:60]} is not a finite number")
    return number, unit


@functools.cache
def _registry() -> Any:
    import pint  # slow to import, and bare numbers do not need it

    return pint.UnitRegistry(_UNITS.splitlines())


@functools.lru_cache(maxsize=256)
def _factor(unit: str, si_unit: str) -> float | None:
    import pint

    try:
        one = _registry().Quantity(1.0, {"°": "degree", "in": "inch"}.get(unit, unit))
        return float(one.to(si_unit).magnitude)
    except (pint.PintError, ValueError, AssertionError):
        return None


def in_si(value: object, si_unit: str) -> float:
    """With no check of its range. With no `si_unit` it is a plain number."""
    number, unit = split_number(value)
    if not (unit and si_unit):
        return _plain(value)
    if (factor := _factor(unit, si_unit)) is None:
        raise ValueError(f"'{unit}' is not a unit of this quantity")
    return number * factor


def prefix_for(value: float, unit: str) -> tuple[str, float]:
    """The prefixed unit that suits an SI value, and its size."""
    if unit == "rad":
        return "°", math.pi / 180
    if unit and value:
        for prefix, size in _PREFIXES:
            if abs(value) >= size * (1 - 1e-9) and (size <= 1 or unit == "Hz"):
                return prefix + unit, size
    return unit, 1.0


def with_unit(value: float, unit: str, digits: int = 4) -> str:
    name, size = prefix_for(value, unit)
    rounded = float(f"{value / size:.{digits}g}")
    return f"{rounded:.{max(digits, 6)}g} {name}".replace(" °", "°").strip()


@dataclass(frozen=True)
class Quantity:
    """Marks a float as an SI value in `unit`, plausible between `low` and `high`."""

    unit: str
    low: float
    high: float
    usual: str

    @property
    def usual_size(self) -> float:
        return _factor(self.usual, self.unit) or 1.0

    def parse(self, value: object) -> float:
        number, unit = split_number(value)
        factor = _factor(unit, self.unit) if unit else 1.0
        if factor is None:
            raise ValueError(
                f"'{unit}' is not a unit of this quantity. Write, say, '{number:g} {self.usual}'"
            )
        # Rounding makes `633 nm` and 633e-9 the same float.
        si = float(f"{number * factor:.15g}") if unit else number
        if not self.low <= si <= self.high:
            span = f"{with_unit(self.low, self.unit)} to {with_unit(self.high, self.unit)}"
            hint = (
                ""
                if unit or not number
                else f". A bare number is in {self.unit}: is it '{number:g} {self.usual}'?"
            )
            raise ValueError(f"{number:g} {unit or self.unit} is implausible ({span}){hint}")
        return si

    def __get_pydantic_core_schema__(self, _: Any, __: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_before_validator_function(self.parse, core_schema.float_schema())

    def __get_pydantic_json_schema__(self, *_: Any) -> dict[str, Any]:
        return {"type": ["number", "string"], "unit": self.unit}


def _plain(value: object) -> float:
    number, suffix = split_number(value)
    if suffix == "%":
        return float(f"{number / 100:.15g}")
    if suffix and not suffix.startswith(":"):
        raise ValueError(f"this is a plain number; leave out '{suffix}'")
    return number


def _whole(value: object) -> int:
    if isinstance(value, int) and not isinstance(value, bool) and abs(value) < 2**64:
        return value
    number = _plain(value)
    if not number.is_integer() or abs(number) > 2**53:
        raise ValueError(f"{number:g} is not a usable whole number")
    return int(number)


def _within_limit(shape: tuple[int, int]) -> tuple[int, int]:
    if shape[0] * shape[1] > limits.IMAGE_PIXELS:
        raise ValueError(f"is past the limit of {limits.IMAGE_PIXELS // 10**6} megapixels")
    return shape


def twice(value: object) -> object:
    return value if isinstance(value, list | tuple) else (value, value)


def span_of(kind: Any) -> BeforeValidator:
    """Metadata for [low, high], which also takes one value for both."""
    return BeforeValidator(twice, json_schema_input_type=kind | tuple[kind, kind])


def whole_if_so(number: float) -> float:
    """An int if it can be, so that it is printed and stored as one."""
    return int(number) if float(number).is_integer() and abs(number) < 2**53 else number


Number = Annotated[float, BeforeValidator(_plain), WithJsonSchema({"type": ["number", "string"]})]
Positive = Annotated[Number, Field(gt=0, le=1e30)]
NonNegative = Annotated[Number, Field(ge=0, le=1e30)]
Fraction = Annotated[Number, Field(ge=0, le=1)]
Whole = Annotated[int, BeforeValidator(_whole)]
Coordinate = Annotated[
    int | float, BeforeValidator(lambda value: whole_if_so(_plain(value))), Field(ge=-1e9, le=1e9)
]
Index = Annotated[Whole, Field(ge=0)]
PixelCount = Annotated[Whole, Field(ge=1, le=100_000)]
PixelShape = Annotated[tuple[PixelCount, PixelCount], AfterValidator(_within_limit)]

Wavelength = Annotated[float, Quantity("m", 1e-7, 1e-3, "nm")]
Linewidth = Annotated[float, Quantity("m", 0, 1e-7, "nm")]
Power = Annotated[float, Quantity("W", 1e-18, 20, "mW")]
FocalLength = Annotated[float, Quantity("m", 1e-3, 9.99, "mm")]
Diameter = Annotated[float, Quantity("m", 1e-5, 0.5, "mm")]
Displacement = Annotated[float, Quantity("m", -0.099, 0.099, "mm")]
Angle = Annotated[float, Quantity("rad", -0.45, 0.45, "deg")]
Direction = Annotated[float, Quantity("rad", -3.15, 3.15, "deg")]
Turn = Annotated[float, Quantity("rad", -6.29, 6.29, "deg")]
Incidence = Annotated[float, Quantity("rad", 0, 1.05, "deg")]
Tilt = Annotated[float, Quantity("rad", 0.01, 0.45, "deg")]
Duration = Annotated[float, Quantity("s", 1e-12, 3600, "ms")]
Rate = Annotated[float, Quantity("Hz", 1e-3, 1e9, "Hz")]
_OnePitch = Annotated[float, Quantity("m", 1e-7, 2e-3, "um")]
Pitch = Annotated[
    tuple[_OnePitch, _OnePitch],
    BeforeValidator(twice, json_schema_input_type=_OnePitch | tuple[_OnePitch, _OnePitch]),
]
_Bounded = Annotated[Number, Field(ge=-1e30, le=1e30)]
Span = Annotated[tuple[_Bounded, _Bounded], span_of(Number)]
Share = Annotated[Number, Field(ge=1e-6, le=1)]
Bits = Annotated[Whole, Field(ge=1, le=16)]
