"""scikit-learn classifiers for data streams that drift, recur and are imbalanced."""

from importlib import import_module
from typing import Any

from skstream_ep._version import __version__ as __version__

_HOMES = {
    "MultiHorizonClassifier": "horizon.multi_horizon",
    "CEEPCEClassifier": "ensemble.ceepce",
    "EDWClassifier": "ensemble.edw",
    "IMDWEClassifier": "ensemble.imdwe",
    "WSECClassifier": "ensemble.wsec",
    "FCDClassifier": "recurring.fcd",
    "CEEPClassifier": "patterns.ceep",
    "CAEPClassifier": "patterns.caep",
    "JEPClassifier": "patterns.jep",
    "C45Classifier": "trees.c45",
    "HoeffdingTreeClassifier": "trees.hoeffding",
    "GaussianTreeClassifier": "trees.gaussian",
    "CVFDTClassifier": "trees.cvfdt",
    "AWEClassifier": "ensemble.awe",
    "AUE2Classifier": "ensemble.aue2",
    "DWMILClassifier": "ensemble.dwmil",
    "ACDWMClassifier": "ensemble.acdwm",
    "SlidingWindowClassifier": "ensemble.sliding_window",
    "AdaptiveWindowClassifier": "ensemble.adaptive_window",
    "ReProClassifier": "recurring.repro",
    "OzaBagClassifier": "ensemble.oza_bag",
    "OzaBoostClassifier": "ensemble.oza_boost",
    "LeveragingBagClassifier": "ensemble.leveraging_bag",
    "ADOBClassifier": "ensemble.adob",
    "BOLEClassifier": "ensemble.bole",
    "LimAttClassifier": "ensemble.lim_att",
    "AdaptiveRandomForestClassifier": "ensemble.adaptive_random_forest",
    "StreamingRandomPatchesClassifier": "ensemble.streaming_random_patches",
    "DWMClassifier": "ensemble.dwm",
    "prequential": "evaluation.prequential",
    "prequential_scorer": "evaluation.scorer",
    "StreamPipeline": "pipeline",
    "kernel_mean_matching": "drift.kmm",
    "read_stream": "streams.files",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(name)
    try:
        return getattr(import_module(f"skstream_ep.{_HOMES[name]}"), name)
    except ModuleNotFoundError as error:
        raise AttributeError(name) from error
