"""`skstream-ep models`, and making models from their names."""

import ast
import inspect
import shutil
import textwrap
from argparse import Namespace
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any

import skstream_ep
from skstream_ep.cli._arguments import DEFAULT_MODEL, PROGRAM
from skstream_ep.cli._catalogue import classifiers, short_name
from skstream_ep.cli._terminal import print_lines

_NAME_WIDTH = 26
_WORDS = {"true": True, "false": False, "none": None, "null": None, "inf": float("inf")}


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
    print_lines(f"`{PROGRAM} models NAME` shows a model's parameters.")


def make_models(
    names: Iterable[str], settings: Sequence[str], seed: int, n_jobs: int | None = None
) -> dict[str, Any]:
    """Return the models by name, their parameters checked. A second "awe" is "awe-2"."""
    models: dict[str, Any] = {}
    for name in names:
        model = _model_type(name)()
        n_before = sum(type(other) is type(model) for other in models.values())
        models[f"{short_name(name)}-{n_before + 1}" if n_before else short_name(name)] = model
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
    if short_name(name) not in classifiers():
        close = get_close_matches(short_name(name), classifiers(), 1)
        hint = f"Did you mean {close[0]}? " if close else ""
        raise ValueError(f"Unknown model {name!r}. {hint}The models are {', '.join(classifiers())}")
    return getattr(skstream_ep, classifiers()[short_name(name)].class_name)


def _precedence(key: str) -> tuple[int, bool]:
    return key.count("__"), "." in key


def _apply(setting: str, models: dict[str, Any]) -> None:
    key, equals, text = setting.partition("=")
    if not equals:
        raise ValueError(f"--set takes NAME=VALUE or MODEL.NAME=VALUE, not {setting!r}")
    owner, _, parameter = key.strip().rpartition(".")
    owner, parameter = short_name(owner), parameter.replace("-", "_")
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
