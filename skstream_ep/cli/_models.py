"""`skstream-ep models`, and making models from their names."""

import ast
import inspect
from argparse import Namespace
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any

import skstream_ep
from skstream_ep.cli._arguments import PROGRAM
from skstream_ep.cli._terminal import print_table, say

# Spelled out, so that listing the models imports none of them.
_FAMILIES = {
    "Start here": {"multihorizon": "short, middle and long memories, pooled (the default)"},
    "Emerging patterns": {
        "ceepce": "an accuracy-weighted ensemble of CEEP classifiers, one a block",
        "ceep": "essential emerging patterns, weighted",
        "caep": "aggregated emerging patterns",
        "jep": "jumping emerging patterns",
    },
    "Trees": {
        "c45": "a C4.5 tree, grown on the first block",
        "hoeffdingtree": "an incremental tree that splits by Hoeffding's bound",
        "gaussiantree": "an incremental tree whose cautious bound keeps it small",
        "cvfdt": "an incremental tree that forgets and regrows subtrees",
    },
    "Ensembles and windows, by blocks": {
        "edw": "small incremental trees, charged for the rows they get wrong",
        "awe": "the accuracy-weighted ensemble",
        "aue2": "the accuracy-updated ensemble",
        "wsec": "the members whose error fits the newest one's, voting equally",
        "slidingwindow": "one model, retrained on the newest rows",
        "adaptivewindow": "one model, retrained on a window whose size adapts",
    },
    "Imbalanced classes": {
        "imdwe": "members on resampled rows, weighted by class-balanced error",
        "dwmil": "dynamic weighted majority over undersampled bags",
        "acdwm": "DWMIL with blocks whose size adapts",
    },
    "Recurring concepts": {
        "fcd": "RePro, with a test of whether concepts recur enough to pay",
        "repro": "reuses past concepts, and learns their transitions",
    },
    "Ensembles, by rows": {
        "adaptiverandomforest": "random trees, each with a drift detector",
        "streamingrandompatches": "trees on random subsets of rows and columns",
        "leveragingbag": "online bagging with heavier resampling and ADWIN",
        "ozabag": "online bagging",
        "ozaboost": "online boosting",
        "adob": "adaptable diversity-based online boosting",
        "bole": "the boosting-like online learning ensemble",
        "limatt": "stacked trees, each on a few columns",
        "dwm": "dynamic weighted majority",
    },
}
_WORDS = {"true": True, "false": False, "none": None, "null": None, "inf": float("inf")}


def _short(name: str) -> str:
    return name.strip().lower().removesuffix("classifier")


_CLASSES = {_short(name): name for name in dir(skstream_ep) if name.endswith("Classifier")}


def run(arguments: Namespace) -> None:
    if arguments.name:
        model_type = _model_type(arguments.name)
        for line in [model_type.__name__, "", *(inspect.getdoc(model_type) or "").splitlines()]:
            say(line)
        return
    rows = []
    for family, models in _FAMILIES.items():
        rows += [("", ""), (f"{family}:", ""), *((f"  {name}", x) for name, x in models.items())]
    print_table(rows[1:], left=(0, 1))
    say()
    say(f"`{PROGRAM} models NAME` shows a model's parameters.")


def make_models(
    names: Iterable[str], settings: Sequence[str], seed: int, n_jobs: int | None = None
) -> dict[str, Any]:
    """Return the models by name, their parameters checked. A second "awe" is "awe-2"."""
    models: dict[str, Any] = {}
    for name in names:
        model = _model_type(name)()
        n_before = sum(type(other) is type(model) for other in models.values())
        models[f"{_short(name)}-{n_before + 1}" if n_before else _short(name)] = model
    # Several models take a core each; a single one gets them all.
    defaults = {"random_state": seed, "n_jobs": n_jobs if len(models) == 1 else None}
    for model in models.values():
        model.set_params(**{key: defaults[key] for key in defaults.keys() & model.get_params()})
    # An estimator is set before its own parameters, and a model's own setting wins.
    for setting in sorted(settings, key=lambda text: _precedence(text.partition("=")[0])):
        _apply(setting, models)
    for model in models.values():
        model._check_parameters()
    return models


def _model_type(name: str) -> Any:
    if _short(name) not in _CLASSES:
        close = get_close_matches(_short(name), _CLASSES, 1)
        hint = f"Did you mean {close[0]}? " if close else ""
        raise ValueError(f"Unknown model {name!r}. {hint}The models are {', '.join(_CLASSES)}")
    return getattr(skstream_ep, _CLASSES[_short(name)])


def _precedence(key: str) -> tuple[int, bool]:
    return key.count("__"), "." in key


def _apply(setting: str, models: dict[str, Any]) -> None:
    key, equals, text = setting.partition("=")
    if not equals:
        raise ValueError(f"--set takes NAME=VALUE or MODEL.NAME=VALUE, not {setting!r}")
    owner, _, parameter = key.strip().rpartition(".")
    owner, parameter = _short(owner), parameter.replace("-", "_")
    if owner and owner not in models:
        raise ValueError(f"--set {key}: {owner!r} is not among the models ({', '.join(models)})")
    chosen = {owner: models[owner]} if owner else models
    having = [model for model in chosen.values() if parameter in model.get_params()]
    if not having:
        known = (f"{name} has {', '.join(model.get_params())}" for name, model in chosen.items())
        raise ValueError(f"--set {key}: no such parameter; {'; '.join(known)}")
    for model in having:
        model.set_params(**{parameter: _value(parameter, text.strip())})


def _value(parameter: str, text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if parameter.split("__")[-1] == "estimator":
        return _model_type(text)()
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return text
