"""95% intervals."""

import math

Z = 1.959963984540054


def wilson(rate: float, count: float) -> tuple[float, float]:
    if count == 0:
        return math.nan, math.nan
    centre = rate + Z**2 / (2 * count)
    half = Z * math.sqrt(rate * (1 - rate) / count + Z**2 / (4 * count**2))
    low, high = ((centre + side * half) / (1 + Z**2 / count) for side in (-1, 1))
    return (0.0 if rate == 0 else low), (1.0 if rate == 1 else high)


def auc_interval(auc: float, present: int, absent: int, variance: float) -> tuple[float, float]:
    """Newcombe's score interval (Stat. Med. 25, 559, method 5), which holds at an AUC of 1 too.

    It is widened if the `variance` that was measured is more than its model's.
    """
    from scipy.optimize import brentq  # slow to import

    def modelled(area: float) -> float:
        shares = (1 - area) / (2 - area) + area / (1 + area)
        return area * (1 - area) * (1 + ((present + absent) / 2 - 1) * shares) / (present * absent)

    widening = max(variance / modelled(auc), 1.0) if 0 < auc < 1 else 1.0

    def excess(area: float) -> float:
        return (area - auc) ** 2 - Z**2 * widening * modelled(area)

    low = brentq(excess, 0, min(auc, 1 - 1e-12)) if auc > 0 else 0.0
    return float(low), float(brentq(excess, max(auc, 1e-12), 1)) if auc < 1 else 1.0
