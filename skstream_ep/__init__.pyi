from . import base as base
from . import drift as drift
from . import ensemble as ensemble
from . import evaluation as evaluation
from . import streams as streams
from .ensemble.blocks.aue2 import AUE2Classifier as AUE2Classifier
from .ensemble.blocks.awe import AWEClassifier as AWEClassifier
from .ensemble.blocks.ceepce import CEEPCEClassifier as CEEPCEClassifier
from .ensemble.blocks.edw import EDWClassifier as EDWClassifier
from .ensemble.blocks.wsec import WSECClassifier as WSECClassifier
from .ensemble.imbalanced.acdwm import ACDWMClassifier as ACDWMClassifier
from .ensemble.imbalanced.dwmil import DWMILClassifier as DWMILClassifier
from .ensemble.imbalanced.imdwe import IMDWEClassifier as IMDWEClassifier
from .ensemble.rows.adaptive_random_forest import (
    AdaptiveRandomForestClassifier as AdaptiveRandomForestClassifier,
)
from .ensemble.rows.adob import ADOBClassifier as ADOBClassifier
from .ensemble.rows.bole import BOLEClassifier as BOLEClassifier
from .ensemble.rows.ddwm import DDWMClassifier as DDWMClassifier
from .ensemble.rows.dwm import DWMClassifier as DWMClassifier
from .ensemble.rows.leveraging_bag import LeveragingBagClassifier as LeveragingBagClassifier
from .ensemble.rows.lim_att import LimAttClassifier as LimAttClassifier
from .ensemble.rows.oza_bag import OzaBagClassifier as OzaBagClassifier
from .ensemble.rows.oza_boost import OzaBoostClassifier as OzaBoostClassifier
from .ensemble.rows.streaming_random_patches import (
    StreamingRandomPatchesClassifier as StreamingRandomPatchesClassifier,
)
from .ensemble.windows.adaptive_window import AdaptiveWindowClassifier as AdaptiveWindowClassifier
from .ensemble.windows.sliding_window import SlidingWindowClassifier as SlidingWindowClassifier
from .evaluation.metrics import precision_at as precision_at
from .evaluation.prequential import prequential as prequential
from .evaluation.scorer import prequential_scorer as prequential_scorer
from .features.transformer import StreamFeatures as StreamFeatures
from .horizon.multi_horizon import MultiHorizonClassifier as MultiHorizonClassifier
from .io.files import read_stream as read_stream
from .io.model_file import load as load
from .io.model_file import save as save
from .patterns.bcep import BCEPClassifier as BCEPClassifier
from .patterns.caep import CAEPClassifier as CAEPClassifier
from .patterns.cba import CBAClassifier as CBAClassifier
from .patterns.ceep import CEEPClassifier as CEEPClassifier
from .patterns.cmar import CMARClassifier as CMARClassifier
from .patterns.cpar import CPARClassifier as CPARClassifier
from .patterns.deeps import DeEPsClassifier as DeEPsClassifier
from .patterns.jep import JEPClassifier as JEPClassifier
from .pipeline.stream_pipeline import StreamPipeline as StreamPipeline
from .recurring.fcd import FCDClassifier as FCDClassifier
from .recurring.repro import ReProClassifier as ReProClassifier
from .shift.kmm import kernel_mean_matching as kernel_mean_matching
from .threshold.classifier import ThresholdClassifier as ThresholdClassifier
from .trees.c45.classifier import C45Classifier as C45Classifier
from .trees.incremental.cvfdt import CVFDTClassifier as CVFDTClassifier
from .trees.incremental.gaussian import GaussianTreeClassifier as GaussianTreeClassifier
from .trees.incremental.hoeffding import HoeffdingTreeClassifier as HoeffdingTreeClassifier

__version__: str
