"""Robust statistics after Palm (Proc. SPIE 10648, 1064807, 2018), usable alone on arrays."""

from jtc_sim.robust.medians import Estimator, location_and_scale, mad_sigma, median_of_medians
from jtc_sim.robust.segmentation import Mixture, Region, Segmentation, segment
from jtc_sim.robust.tone import robust_limits, tonemap

__all__ = [
    "Estimator",
    "Mixture",
    "Region",
    "Segmentation",
    "location_and_scale",
    "mad_sigma",
    "median_of_medians",
    "robust_limits",
    "segment",
    "tonemap",
]
