"""A simulator of the optical joint transform correlator.

Names are imported on first use, so that `jtc-sim --help` starts quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

from jtc_sim.schema.version import VERSION

__version__ = VERSION

if TYPE_CHECKING:
    from jtc_sim import robust as robust
    from jtc_sim.experiment import Experiment as Experiment
    from jtc_sim.experiment import Result as Result
    from jtc_sim.experiment import Workspace as Workspace
    from jtc_sim.experiment import correlate as correlate
    from jtc_sim.images.reading import read_image as read_image
    from jtc_sim.images.thermal import thermal_scene as thermal_scene
    from jtc_sim.optics import Field as Field
    from jtc_sim.optics import FourierLens as FourierLens
    from jtc_sim.optics import Grid as Grid
    from jtc_sim.optics import JointPowerSpectrumAccumulator as JointPowerSpectrumAccumulator
    from jtc_sim.optics import JointTransformCorrelator as JointTransformCorrelator
    from jtc_sim.optics import Source as Source
    from jtc_sim.optics import SpatialLightModulator as SpatialLightModulator
    from jtc_sim.optics import SquareLawDetector as SquareLawDetector
    from jtc_sim.schema.errors import InputError as InputError
    from jtc_sim.studies.budget import budget as budget
    from jtc_sim.studies.design import design as design
    from jtc_sim.studies.export import export as export
    from jtc_sim.studies.replay import replay as replay
    from jtc_sim.studies.sweep import sweep as sweep

_HOMES = {
    "Experiment": "experiment",
    "Result": "experiment",
    "Workspace": "experiment",
    "correlate": "experiment",
    "read_image": "images.reading",
    "thermal_scene": "images.thermal",
    "Field": "optics",
    "FourierLens": "optics",
    "Grid": "optics",
    "JointPowerSpectrumAccumulator": "optics",
    "JointTransformCorrelator": "optics",
    "Source": "optics",
    "SpatialLightModulator": "optics",
    "SquareLawDetector": "optics",
    "InputError": "schema.errors",
    "budget": "studies.budget",
    "design": "studies.design",
    "export": "studies.export",
    "replay": "studies.replay",
    "sweep": "studies.sweep",
}
__all__ = [*_HOMES, "robust"]


def __getattr__(name: str) -> Any:
    if name == "robust":
        return importlib.import_module("jtc_sim.robust")
    if name not in _HOMES:
        raise AttributeError(f"module 'jtc_sim' has no attribute '{name}'")
    return getattr(importlib.import_module(f"jtc_sim.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
