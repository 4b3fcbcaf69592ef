from . import robust as robust
from .experiment import Experiment as Experiment
from .experiment import Result as Result
from .experiment import Workspace as Workspace
from .experiment import correlate as correlate
from .images.reading import read_image as read_image
from .images.thermal import thermal_scene as thermal_scene
from .optics import Field as Field
from .optics import FourierLens as FourierLens
from .optics import Grid as Grid
from .optics import JointPowerSpectrumAccumulator as JointPowerSpectrumAccumulator
from .optics import JointTransformCorrelator as JointTransformCorrelator
from .optics import Source as Source
from .optics import SpatialLightModulator as SpatialLightModulator
from .optics import SquareLawDetector as SquareLawDetector
from .schema.errors import InputError as InputError
from .studies.building.budget import budget as budget
from .studies.building.characterise import characterise as characterise
from .studies.building.design import design as design
from .studies.building.drive import drive as drive
from .studies.building.export import export as export
from .studies.building.fit import fit as fit
from .studies.building.replay import replay as replay
from .studies.recognition.study import recognise as recognise
from .studies.sweep import sweep as sweep

__version__: str
