"""The bench: scalar, paraxial, coherent light, in SI units and (row, col) order."""

from jtc_sim.optics.accumulator import JointPowerSpectrumAccumulator
from jtc_sim.optics.backend import Compute
from jtc_sim.optics.bench import Bench
from jtc_sim.optics.correlator import JointTransformCorrelator
from jtc_sim.optics.detector import SquareLawDetector
from jtc_sim.optics.field import Field, Grid
from jtc_sim.optics.layout import Layout
from jtc_sim.optics.lens import FourierLens
from jtc_sim.optics.slm import SpatialLightModulator
from jtc_sim.optics.source import Source

__all__ = [
    "Bench",
    "Compute",
    "Field",
    "FourierLens",
    "Grid",
    "JointPowerSpectrumAccumulator",
    "JointTransformCorrelator",
    "Layout",
    "Source",
    "SpatialLightModulator",
    "SquareLawDetector",
]
