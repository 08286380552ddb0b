"""Refusing bad steps, settings and rows before anything has changed."""

from typing import Any, NamedTuple

import numpy as np

from skstream_ep._data.labels import Labels
from skstream_ep._data.training_rows import TrainingRows
from skstream_ep._utils.estimators import nested_estimators
from skstream_ep._utils.parameters import refuse_changes
from skstream_ep.base import StreamClassifier
from skstream_ep.pipeline._metadata import for_transform
from skstream_ep.pipeline._steps import (
    Passage,
    Steps,
    active,
    as_taken_by,
    check_values,
    is_sampler,
)

ADJUSTABLE = ("n_jobs", "verbose")  # parameters of a transformer that do not shape its output


class StepSettings(NamedTuple):
    """A transformer, and the parameters that it and those inside it were fitted with."""

    name: str
    step: Any
    parameters: list[tuple[Any, dict[str, Any]]]


def check_steps(pipeline: Any) -> None:
    """Refuse steps that cannot make a pipeline."""
    pipeline._validate_params()
    if not pipeline.steps or not hasattr(pipeline.steps[-1][1], "predict"):
        raise ValueError("The last step of a StreamPipeline must be a classifier.")
    names = [name for name, _ in pipeline.steps]
    for name, step in pipeline.steps:
        if names.count(name) > 1 or "__" in name or name in pipeline.get_params(deep=False):
            raise ValueError(f"The step name {name!r} is not unique, holds __ or is a parameter's.")
        if isinstance(step, type):
            raise TypeError(f"Step {name!r} is a class; call it to make an estimator.")
    sampler = None
    for name, step in pipeline.steps[:-1]:
        if is_sampler(step):
            sampler = name
        elif not (step is None or step == "passthrough" or hasattr(step, "transform")):
            raise TypeError(f"Step {name!r} is not a transformer, a sampler or 'passthrough'.")
        elif sampler and Passage(fits=False).learns(step):
            raise ValueError(
                f"Put the sampler {sampler!r} after {name!r}, which learns from the labels of "
                "earlier rows: a repeated row would see its own."
            )
    updated = [Passage(False, True).learns(step) for _, step in active(pipeline.steps[:-1])]
    if pipeline.update_transformers and not any(updated):
        raise ValueError("update_transformers is True, but no transformer has partial_fit.")


def unchanged_settings(steps: Steps, before: list[StepSettings] | None) -> list[StepSettings]:
    """The transformers' settings. Raises if they are not those of `before`."""
    front = [(name, step) for name, step in active(steps[:-1]) if not is_sampler(step)]
    if before is None:
        return [StepSettings(name, step, _parameters(step)) for name, step in front]
    if changed := {(n, id(s)) for n, s in front} ^ {(each.name, id(each.step)) for each in before}:
        raise ValueError(
            f"Step {min(changed)[0]!r} was changed, but the classifier has learned from its old "
            "output. Set it back to go on learning, or call fit to start afresh."
        )
    for settings in before:
        for part, parameters in settings.parameters:
            refuse_changes(part, parameters)
    return before


def check_labels(pipeline: Any, y: np.ndarray, declared: Any) -> np.ndarray:
    """Return all the classes so far, unless the classifier would refuse these labels."""
    classifier, before = pipeline.steps[-1][1], getattr(pipeline, "classes_", None)
    labels = Labels.empty() if before is None else Labels.empty().learn(before)[0]
    classes = labels.learn(y, declared)[0].classes
    is_closed = type(classifier).__module__.startswith("sklearn.")
    if is_closed and len(classes) > len(getattr(classifier, "classes_", classes)):
        raise ValueError(
            f"{type(classifier).__name__} takes no classes but those of its first call, and "
            f"{np.setdiff1d(classes, labels.classes).tolist()} are new."
        )
    return classes


def check_rows(steps: Steps, rows: TrainingRows, will_wait: bool = True) -> None:
    """Refuse bad rows on arrival, before they are held or any transformer learns them."""
    *front, (_, classifier) = steps
    is_ours, X = isinstance(classifier, StreamClassifier), rows.X
    if is_ours:
        classifier.partial_fit([], [])  # checks its parameters
        if not will_wait and len(front) == 1 and hasattr(front[0][1], "partial_fit_transform"):
            return  # that step checks the rows before it learns them
    for _, step in front:
        if is_sampler(step):
            check_values(X, step)
        else:
            X = step.transform(X, **for_transform(step, rows.metadata))
    (classifier._encode if is_ours else classifier.predict)(as_taken_by(classifier, X))


def _parameters(step: Any) -> list[tuple[Any, dict[str, Any]]]:
    parts = [part for part in nested_estimators(step) if hasattr(part, "get_params")]
    return [
        (part, {n: v for n, v in part.get_params(deep=False).items() if n not in ADJUSTABLE})
        for part in parts
        if not hasattr(part, "partial_fit_transform")  # it sees to its own
    ]
