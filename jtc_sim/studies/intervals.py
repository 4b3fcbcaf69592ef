"""95% intervals."""

import math

Z = 1.959963984540054


def wilson(rate: float, count: int) -> tuple[float, float]:
    if count == 0:
        return math.nan, math.nan
    centre = rate + Z**2 / (2 * count)
    half = Z * math.sqrt(rate * (1 - rate) / count + Z**2 / (4 * count**2))
    low, high = ((centre + side * half) / (1 + Z**2 / count) for side in (-1, 1))
    return (0.0 if rate == 0 else low), (1.0 if rate == 1 else high)
