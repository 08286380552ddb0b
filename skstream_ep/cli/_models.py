"""`skstream-ep models`, and making models from their names."""

import ast
import inspect
import shutil
import textwrap
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import skstream_ep
from skstream_ep.cli._arguments import DEFAULT_MODEL, PROGRAM
from skstream_ep.cli._catalogue import classifiers, short_name
from skstream_ep.cli._terminal import print_lines

# What teams refit today. Without some L2 penalty, boosting diverges on a rare class.
BATCH_MODELS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "histgradientboosting": (
        "sklearn.ensemble",
        "HistGradientBoostingClassifier",
        {"l2_regularization": 1.0, "early_stopping": False},
    ),
    "lightgbm": ("lightgbm", "LGBMClassifier", {"reg_lambda": 1.0, "n_jobs": 1, "verbose": -1}),
}
_NAME_WIDTH = 26
_WORDS = {"true": True, "false": False, "none": None, "null": None, "inf": float("inf")}


class Setting(NamedTuple):
    model: str  # empty for all
    parameter: str
    value: str


def run(arguments: Namespace) -> None:
    if arguments.name:
        model_type = _model_type(arguments.name)
        print_lines(model_type.__name__, "", *(inspect.getdoc(model_type) or "").splitlines())
        return
    families: dict[str, list[str]] = {}
    for name in sorted(classifiers(), key=lambda name: name != DEFAULT_MODEL):
        export = classifiers()[name]
        entry = textwrap.wrap(
            export.summary(),
            max(shutil.get_terminal_size((100, 0)).columns, 60),
            initial_indent=f"  {name} ".ljust(_NAME_WIDTH),
            subsequent_indent=" " * _NAME_WIDTH,
        )
        families.setdefault(export.family(), []).extend(entry)
    for family, lines in families.items():
        print_lines(family, *lines, "")
    print_lines(f"`evaluate` also takes batch models to refit: {', '.join(BATCH_MODELS)}.")
    print_lines(f"`{PROGRAM} models NAME` shows a model's parameters.")


def make_models(
    names: Iterable[str],
    settings: Sequence[str],
    seed: int,
    n_jobs: int | None = None,
    window: int | None = None,
) -> dict[str, Any]:
    """Return the models by name, their parameters checked. A second "awe" is "awe-2".

    With a `window`, a batch model may be named: it is refitted on that many blocks.
    """
    models: dict[str, Any] = {}
    n_named: Counter[str] = Counter()
    for name in map(short_name, names):
        n_named[name] += 1
        model = (
            skstream_ep.SlidingWindowClassifier(
                _estimator(name), window_blocks=window, block_size="call"
            )
            if window and name in BATCH_MODELS
            else _model_type(name)()
        )
        models[f"{name}-{n_named[name]}" if n_named[name] > 1 else name] = model
    # Several models take a core each; a single one gets them all.
    _configure(models, settings, random_state=seed, n_jobs=n_jobs if len(models) == 1 else None)
    for model in models.values():
        model._validate_params()
    return models


def change_model(
    model: Any, name: str | None, settings: Sequence[str], seed: int | None, n_jobs: int | None
) -> None:
    """Set on a model that has learned whatever differs, so that a script may repeat its flags."""
    from sklearn.base import clone

    own_name, wanted = short_name(type(model).__name__), clone(model)
    if name and _model_type(name) is not type(model):
        raise ValueError(f"--model {name}: the model file holds {own_name}; name a new file")
    _configure({own_name: wanted}, settings, random_state=seed, n_jobs=n_jobs)
    values = wanted.get_params()
    for key in sorted(["random_state", "n_jobs", *(_parse(text).parameter for text in settings)]):
        if repr(values.get(key)) != repr(model.get_params().get(key)):
            model.set_params(**{key: values[key]})


def _configure(models: dict[str, Any], settings: Sequence[str], **common: Any) -> None:
    for model in models.values():
        known = common.keys() & model.get_params()
        model.set_params(**{key: common[key] for key in known if common[key] is not None})
    # An estimator is set before its own parameters, and a model's own setting wins.
    for setting in sorted(map(_parse, settings), key=lambda s: (s.parameter.count("__"), s.model)):
        _apply(setting, models)


def _estimator(name: str) -> Any:
    if short_name(name) not in BATCH_MODELS:
        return _model_type(name)()
    module, class_name, parameters = BATCH_MODELS[short_name(name)]
    if not find_spec(module):
        raise ValueError(f"The model {name} needs `pip install {module}`")
    return getattr(import_module(module), class_name)(**parameters)


def _model_type(name: str) -> Any:
    if short_name(name) in BATCH_MODELS:
        raise ValueError(
            f"{name} is a batch model, for `evaluate`; elsewhere use --model slidingwindow "
            f"--set estimator={name}"
        )
    if short_name(name) not in classifiers():
        close = get_close_matches(short_name(name), [*classifiers(), *BATCH_MODELS], 1)
        hint = f"Did you mean {close[0]}? " if close else ""
        raise ValueError(f"Unknown model {name!r}. {hint}The models are {', '.join(classifiers())}")
    return getattr(skstream_ep, classifiers()[short_name(name)].class_name)


def _parse(text: str) -> Setting:
    key, equals, value = text.partition("=")
    if not equals:
        raise ValueError(f"--set takes NAME=VALUE or MODEL.NAME=VALUE, not {text!r}")
    model, _, parameter = key.strip().rpartition(".")
    return Setting(short_name(model), parameter.replace("-", "_"), value.strip())


def _apply(setting: Setting, models: dict[str, Any]) -> None:
    owner, parameter, value = setting
    if owner and owner not in models:
        raise ValueError(f"--set: {owner!r} is not among the models ({', '.join(models)})")
    chosen = {owner: models[owner]} if owner else models
    having = [model for model in chosen.values() if parameter in model.get_params()]
    if not having:
        known = (f"{name} has {', '.join(model.get_params())}" for name, model in chosen.items())
        raise ValueError(f"--set {parameter}: no such parameter; {'; '.join(known)}")
    for model in having:
        model.set_params(**{parameter: _value(parameter, value)})


def _value(parameter: str, text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if parameter.split("__")[-1] == "estimator":
        return _estimator(text)
    try:
        return ast.literal_eval(text)
    except ValueError, SyntaxError, TypeError:
        return text
