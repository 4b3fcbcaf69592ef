"""From a config to a result, and the result folder."""

from jtc_sim.experiment.experiment import Experiment, correlate
from jtc_sim.experiment.preparation import Workspace
from jtc_sim.experiment.result import Result

__all__ = ["Experiment", "Result", "Workspace", "correlate"]
