"""The classes and functions that a model file may name. Nothing else is ever imported for it.

The role of one of our classes is its name alone, so it can move to any module of the folders
below. Another library's class goes by its public path, such as "sklearn.svm.SVC".
"""

import sys
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import import_module
from itertools import takewhile
from pkgutil import walk_packages
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

import skstream_ep

OUR_FOLDERS = tuple(
    f"skstream_ep.{folder}"
    for folder in (
        *("base", "_data", "shift", "drift", "neighbours", "members", "trees", "patterns"),
        *("ensemble", "recurring", "features", "horizon", "threshold", "pipeline"),
    )
)

# Every estimator that one of these modules exports is trusted.
ESTIMATOR_MODULES = frozenset(
    [
        f"sklearn.{module}"
        for module in (
            *("calibration", "cluster", "compose", "decomposition", "discriminant_analysis"),
            *("dummy", "ensemble", "feature_extraction", "feature_extraction.text", "frozen"),
            *("feature_selection", "impute", "isotonic", "kernel_approximation", "linear_model"),
            *("mixture", "model_selection", "multiclass", "naive_bayes", "neighbors", "pipeline"),
            *("neural_network", "preprocessing", "random_projection", "svm", "tree"),
            *("cross_decomposition", "gaussian_process", "manifold", "semi_supervised"),
        )
    ]
    + [
        f"imblearn.{module}"
        for module in ("base", "combine", "ensemble", "over_sampling", "pipeline", "under_sampling")
    ]
)

# What those estimators keep inside or take as parameters, by the module that defines it.
PARTS = {
    "sklearn._loss._loss": "CyExponentialLoss CyHalfBinomialLoss CyHalfMultinomialLoss "
    "CyHalfSquaredError CyHuberLoss",
    "sklearn._loss.link": "HalfLogitLink Interval LogitLink MultinomialLogit",
    "sklearn._loss.loss": "ExponentialLoss HalfBinomialLoss HalfMultinomialLoss",
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration",
    "sklearn.compose._column_transformer": "make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.binning": "_BinMapper",
    "sklearn.ensemble._hist_gradient_boosting.predictor": "TreePredictor",
    "sklearn.feature_selection._mutual_info": "mutual_info_classif",
    "sklearn.feature_selection._univariate_selection": "chi2 f_classif",
    "sklearn.linear_model._sgd_fast": "EpsilonInsensitive Hinge ModifiedHuber "
    "SquaredEpsilonInsensitive SquaredHinge",
    "sklearn.metrics._dist_metrics": "ChebyshevDistance64 EuclideanDistance64 "
    "ManhattanDistance64 MinkowskiDistance64",
    "sklearn.metrics._scorer": "_CurveScorer _MultimetricScorer _PassthroughScorer _Scorer",
    "sklearn.model_selection._split": "KFold StratifiedKFold TimeSeriesSplit",
    "sklearn.multiclass": "_ConstantPredictor",
    "sklearn.neighbors._ball_tree": "BallTree",
    "sklearn.neighbors._kd_tree": "KDTree",
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.tree._tree": "Tree",
    "sklearn.utils._metadata_requests": "MetadataRequest MethodMetadataRequest",
    "sklearn.utils.validation": "check_array",
    "lightgbm.basic": "Booster",
    "lightgbm.sklearn": "LGBMClassifier",
}
PLAIN_TYPES = {kind.__name__: kind for kind in (bool, int, float, str, object)}  # as dtypes


class Roles:
    """Names things for a model file, and finds them again. `trusted` adds the user's own."""

    def __init__(self, trusted: Sequence[Any] = ()) -> None:
        for thing in trusted:
            if not getattr(thing, "__name__", "").isidentifier():
                raise ValueError(f"trusted takes classes and named functions; got {thing!r}.")
        self._found = {f"trusted.{thing.__name__}": thing for thing in trusted}
        if len(self._found) < len(set(trusted)):
            raise ValueError("Two of the things in trusted have the same name.")

    def role_of(self, thing: Any) -> str | None:
        """The role of a class or function, or None if a model file cannot name it."""
        name, module = getattr(thing, "__name__", ""), getattr(thing, "__module__", None)
        module = "numpy" if isinstance(thing, np.ufunc) else module or ""
        role = name if module.startswith(OUR_FOLDERS) else _public_path(module, name)
        return next((r for r in (role, f"trusted.{name}") if self.find(r) is thing), None)

    def find(self, role: str) -> Any:
        """The class or function that has this role, or None."""
        if role not in self._found:
            self._found[role] = _foreign(role) if "." in role else _ours(role)
        return self._found[role]


def our_classes(import_all: bool = True) -> Iterator[type]:
    """Every class that has a role; without `import_all`, those of the modules already loaded."""
    if import_all:
        for folder in map(import_module, OUR_FOLDERS):
            for found in walk_packages(getattr(folder, "__path__", []), f"{folder.__name__}."):
                import_module(found.name)
    for name, module in list(sys.modules.items()):
        if name.startswith(OUR_FOLDERS):
            classes = [value for value in list(vars(module).values()) if isinstance(value, type)]
            yield from (kind for kind in classes if kind.__module__ == name)


_known: dict[str, type] = {}


def _ours(role: str) -> type | None:
    # Importing every folder would slow the command's start, and a public class brings its parts.
    if role in dir(skstream_ep):
        getattr(skstream_ep, role)
    for import_all in (False, True):
        if role not in _known:
            _known.update((kind.__name__, kind) for kind in our_classes(import_all))
    return _known.get(role)


def _foreign(role: str) -> Any:
    module, _, name = role.rpartition(".")
    if role in _part_modules():
        return getattr(import_module(_part_modules()[role]), name, None)
    if module in ESTIMATOR_MODULES and not name.startswith("_"):
        kind = vars(import_module(module)).get(name)
        return kind if isinstance(kind, type) and issubclass(kind, BaseEstimator) else None
    if module == "sklearn.metrics" and name.endswith(("_score", "_loss", "_corrcoef")):
        return vars(import_module(module)).get(name)
    if module == "numpy":
        thing = vars(np).get(name)
        is_dtype = isinstance(thing, type) and issubclass(thing, np.number | np.bool_)
        return thing if is_dtype or isinstance(thing, np.ufunc) else None
    return PLAIN_TYPES.get(name) if module == "builtins" else None


@cache
def _part_modules() -> dict[str, str]:
    return {
        _public_path(module, name): module
        for module, names in PARTS.items()
        for name in names.split()
    }


def _public_path(module: str, name: str) -> str:
    return ".".join([*takewhile(lambda part: not part.startswith("_"), module.split(".")), name])
