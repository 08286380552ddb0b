"""Making and training the members of a model, on rows that the model has already coded."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from skstream_ep._data.block import Block, widened
from skstream_ep._utils.parallel import run_tasks
from skstream_ep._utils.parameters import parameter_names
from skstream_ep.base import StreamClassifier
from skstream_ep.members.adapter import EstimatorAdapter, resampled


def new_member(owner: StreamClassifier, estimator: Any, seed: int) -> Any:
    """An untrained copy of `estimator` that shares the owner's columns and labels.

    It is a full estimator: once trained it can be inspected, and predicts on the user's data.
    """
    if isinstance(estimator, StreamClassifier):
        if _declares_columns(estimator) and not _declares_columns(owner):
            raise ValueError(
                f"Set categorical_features on the {type(owner).__name__}, which reads the columns "
                "for all its members, rather than on its estimator."
            )
        member = type(estimator)(
            **{name: getattr(estimator, name) for name in parameter_names(type(estimator))}
        )
    else:
        member = EstimatorAdapter(estimator)
    member.n_features_in_ = owner.n_features_in_
    if hasattr(owner, "feature_names_in_"):
        member.feature_names_in_ = owner.feature_names_in_
    member._adopt(owner._columns, owner._labels)
    member._begin(seed)
    return member


def fitted_member(owner: StreamClassifier, estimator: Any, rows: Block, seed: int) -> Any:
    """A new member fitted on `rows`."""
    return _fit(new_member(owner, estimator, seed), rows)


def fit_members(members: Sequence[Any], rows: Sequence[Block], n_jobs: int | None) -> list[Any]:
    """Fit each new member on its own rows, through joblib."""
    tasks = list(zip(members, rows, strict=True))
    return run_tasks(_fit, tasks, n_jobs, sum(m._seconds_to_learn(r) for m, r in tasks))


def update_members(
    owner: StreamClassifier, members: Sequence[Any], rows: Block, n_jobs: int | None
) -> list[Any]:
    """Let every member go on learning from `rows`, through joblib."""
    # A shallow copy shields the old member from a failure of the user's estimator.
    members = [m if getattr(m, "estimator", None) is None else _shallow_copy(m) for m in members]
    for member in members:
        member._adopt(owner._columns, owner._labels)
    seconds = sum(member._seconds_to_learn(rows) for member in members)
    return run_tasks(_update, [(member, rows) for member in members], n_jobs, seconds)


def member_proba(member: Any, X: np.ndarray, n_classes: int) -> np.ndarray:
    """A member's probabilities, with zeros for the classes that it never met."""
    return widened(member._proba(member._visible(X)), n_classes)


def as_shown(member: Any) -> Any:
    """A member as `estimators_` lists it: the user's own fitted estimator, where there is one."""
    if isinstance(member, EstimatorAdapter) and member.estimator_ is not None:
        return member.estimator_
    return member


def _declares_columns(model: StreamClassifier) -> bool:
    return not isinstance(getattr(model, "categorical_features", None), str | None)


def _fit(member: Any, rows: Block) -> Any:
    member._columns.in_use(member._learn_all, _as_taken_by(member, rows))
    return member


def _update(member: Any, rows: Block) -> Any:
    rows = _as_taken_by(member, rows)
    if member._hidden:
        rows = rows.without_categories(member._hidden)
    member._columns.in_use(member._learn, rows)
    return member


def _as_taken_by(member: Any, rows: Block) -> Block:
    kind: Any = type(member)
    return rows if _takes_weights(kind) or (rows.weight == 1).all() else resampled(rows)


@cache
def _takes_weights(kind: Any) -> bool:
    return has_fit_parameter(kind, "sample_weight")


def _shallow_copy(member: Any) -> Any:
    # `copy.copy` would go through every array, to see that it is writable.
    copy = object.__new__(type(member))
    copy.__dict__.update(member.__dict__)
    return copy
