from . import drift as drift
from . import evaluation as evaluation
from . import streams as streams
from .drift.kmm import kernel_mean_matching as kernel_mean_matching
from .ensemble.acdwm import ACDWMClassifier as ACDWMClassifier
from .ensemble.adaptive_random_forest import (
    AdaptiveRandomForestClassifier as AdaptiveRandomForestClassifier,
)
from .ensemble.adaptive_window import AdaptiveWindowClassifier as AdaptiveWindowClassifier
from .ensemble.adob import ADOBClassifier as ADOBClassifier
from .ensemble.aue2 import AUE2Classifier as AUE2Classifier
from .ensemble.awe import AWEClassifier as AWEClassifier
from .ensemble.bole import BOLEClassifier as BOLEClassifier
from .ensemble.ceepce import CEEPCEClassifier as CEEPCEClassifier
from .ensemble.dwm import DWMClassifier as DWMClassifier
from .ensemble.dwmil import DWMILClassifier as DWMILClassifier
from .ensemble.edw import EDWClassifier as EDWClassifier
from .ensemble.imdwe import IMDWEClassifier as IMDWEClassifier
from .ensemble.leveraging_bag import LeveragingBagClassifier as LeveragingBagClassifier
from .ensemble.lim_att import LimAttClassifier as LimAttClassifier
from .ensemble.oza_bag import OzaBagClassifier as OzaBagClassifier
from .ensemble.oza_boost import OzaBoostClassifier as OzaBoostClassifier
from .ensemble.sliding_window import SlidingWindowClassifier as SlidingWindowClassifier
from .ensemble.streaming_random_patches import (
    StreamingRandomPatchesClassifier as StreamingRandomPatchesClassifier,
)
from .ensemble.wsec import WSECClassifier as WSECClassifier
from .evaluation.prequential import prequential as prequential
from .evaluation.scorer import prequential_scorer as prequential_scorer
from .horizon.multi_horizon import MultiHorizonClassifier as MultiHorizonClassifier
from .patterns.caep import CAEPClassifier as CAEPClassifier
from .patterns.ceep import CEEPClassifier as CEEPClassifier
from .patterns.jep import JEPClassifier as JEPClassifier
from .pipeline import StreamPipeline as StreamPipeline
from .recurring.fcd import FCDClassifier as FCDClassifier
from .recurring.repro import ReProClassifier as ReProClassifier
from .streams.files import read_stream as read_stream
from .trees.c45 import C45Classifier as C45Classifier
from .trees.cvfdt import CVFDTClassifier as CVFDTClassifier
from .trees.gaussian import GaussianTreeClassifier as GaussianTreeClassifier
from .trees.hoeffding import HoeffdingTreeClassifier as HoeffdingTreeClassifier

__version__: str
