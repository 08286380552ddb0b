"""A classifier whose decision threshold goes on meeting a goal as the stream moves."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import partial
from inspect import signature
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if

from skstream_ep._data.slicing import n_rows_of, take_rows
from skstream_ep._data.training_rows import TrainingRows
from skstream_ep._utils.guard import Change, changes_model, check_usable, reads_model
from skstream_ep._utils.parameters import (
    COUNT,
    OPEN_FRACTION,
    HasMethods,
    StrOptions,
    refuse_changes,
)
from skstream_ep._utils.routing import is_routing
from skstream_ep._utils.state import stamped_pickle
from skstream_ep.threshold._alert_rate import AlertBudget, Anchors
from skstream_ep.threshold._goals import METRICS, MIN_LABELLED, Cut, cut_for_labels, rows_for_labels
from skstream_ep.threshold._history import ClassCounts, ScoreLog, row_draws
from skstream_ep.threshold._rehearsal import rehearsal

GOALS = ("alert_rate", "min_precision", "metric")


def _estimator_has(method: str) -> Callable[[Any], bool]:
    return lambda model: hasattr(vars(model).get("estimator_", model._template()), method)


class ThresholdClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Holds an alert rate, a precision or a metric's best value while it learns.

    A row's score is the estimator's probability of the alert classes. A row whose score reaches
    the threshold gets the likeliest alert class, and any other row the likeliest other class.
    `partial_fit` scores its rows before the estimator learns them, and moves the threshold to
    meet the goal on the latest such scores. `predict_proba` is the estimator's own.

    Give at most one of `alert_rate`, `min_precision` and `metric`; with none, the metric is F1.
    The goal may be changed in mid-stream, and holds from the next `partial_fit` or `adapt`.

    Parameters
    ----------
    estimator : classifier, default=None
        Any classifier with `partial_fit` and `predict_proba`. None is
        ``MultiHorizonClassifier(random_state=0)``.
    alert_rate : float between 0 and 1, default=None
        The share of rows that raise an alert. Alerts that ran over or under it are made good on
        later rows. To hold it on every block, and when labels come late, pass the rows to `adapt`
        before predicting them. Rows whose scores tie at the threshold are picked by a hash of
        their values.
    min_precision : float between 0 and 1, default=None
        The least share of alerts that must be right. While no threshold reaches it, there are no
        alerts.
    metric : str or callable, default=None
        What to maximise, for the alert classes against the rest: "f1", "f2", "f0.5", "accuracy",
        "balanced_accuracy", "g_mean", "kappa", "matthews_corrcoef", or a function of two arrays
        of 0 and 1, ``metric(y_true, y_pred)``.
    pos_label : label or list of labels, default=None
        The alert classes. None means 1 or True for labels 0 and 1, -1 and 1, or False and True.
        For other labels it means every class but the commonest, or but the first in sorted order
        while no other is half as common again.
    window_size : int, default=None
        The most scores that the threshold rests on. None keeps enough for 100 alerts, or for 200
        positive rows, between 2,000 and 200,000.

    Attributes
    ----------
    estimator_ : classifier
        The fitted copy of `estimator`.
    threshold_ : float or None
        The score from which a row raises an alert. While it is None, for want of scores,
        `predict` gives the most probable class. A precision or a metric needs 200 scores.
    alert_classes_ : ndarray
        The classes that count as alerts.
    classes_ : ndarray
        The labels, in the order of `predict_proba`'s columns.

    Examples
    --------
    >>> from skstream_ep import HoeffdingTreeClassifier, ThresholdClassifier
    >>> from skstream_ep.streams import SEA
    >>> X, y = SEA(random_state=0).take(30_000)
    >>> model = ThresholdClassifier(HoeffdingTreeClassifier(), alert_rate=0.1)
    >>> model = model.fit(X[:20_000], y[:20_000])
    >>> print(f"{model.predict(X[20_000:]).mean():.1f}")
    0.1
    """

    _parameter_constraints: dict[str, list[Any]] = {
        "estimator": [HasMethods(["partial_fit", "predict_proba"]), None],
        "alert_rate": [OPEN_FRACTION, None],
        "min_precision": [OPEN_FRACTION, None],
        "metric": [StrOptions(set(METRICS)), callable, None],
        "pos_label": "no_validation",  # type: ignore[dict-item]
        "window_size": [COUNT, None],
    }

    _goal: tuple[Any, ...]  # the parameters that the threshold was set by
    _log: ScoreLog  # recent labelled scores
    _budget: AlertBudget | None  # for an alert rate
    _cut: Cut | None

    def __init__(
        self,
        estimator: Any = None,
        *,
        alert_rate: float | None = None,
        min_precision: float | None = None,
        metric: str | Callable[[np.ndarray, np.ndarray], float] | None = None,
        pos_label: Any = None,
        window_size: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.alert_rate = alert_rate
        self.min_precision = min_precision
        self.metric = metric
        self.pos_label = pos_label
        self.window_size = window_size

    @classmethod
    def wrapping(cls, fitted: Any, **parameters: Any) -> Self:
        """Return a threshold around a classifier that has already learned, which it does not copy.

        The `parameters` are the constructor's. The next `partial_fit` sets the threshold.
        """
        model = cls(clone(fitted), **parameters)
        model._start(fitted)
        model._count(model._counts.learn(fitted.classes_[:0], fitted.classes_)[0], False)
        return model

    def fit(self, X: Any, y: ArrayLike, **params: Any) -> Self:
        """Start afresh: fit the estimator on the rows `X` and their labels `y`.

        The first threshold comes from a second copy, which learns the first half of the rows and
        then scores the rest before it learns them. `params`, such as `sample_weight`, go to the
        estimator; the goal counts each row once.
        """
        return self._learn_first("fit", X, y, self._routed("fit", params))

    def partial_fit(self, X: Any, y: ArrayLike, classes: Any = None, **params: Any) -> Self:
        """Score the next rows `X`, learn them with their labels `y`, and move the threshold.

        The first call sets the threshold as `fit` does. `classes` and `params`, such as
        `sample_weight`, go to the estimator; the goal counts each row once.
        """
        params = self._routed("partial_fit", params) | (
            {} if classes is None else {"classes": classes}
        )
        with Change(self):
            if not self.__sklearn_is_fitted__():
                return self._learn_first("partial_fit", X, y, params)
            check_usable(self)
            self._check_parameters()
            if len(rows := TrainingRows.of(X, y, {})):
                counts, positions = self._counts.learn(rows.y, classes)
                self._count(counts, is_complete=classes is not None)
                self._before_learning(self.estimator_, X, positions)
                self.estimator_.partial_fit(X, y, **params)
                self._after_learning(self.estimator_, rows)
        return self

    @changes_model
    def adapt(self, X_unlabelled: Any) -> Self:
        """Take in rows that are about to be predicted, and pass them on if the estimator adapts.

        An alert rate then rests on these rows' scores, in place of those of rows whose labels
        come late.
        """
        self._check_parameters()
        if hasattr(self.estimator_, "adapt"):
            self.estimator_.adapt(X_unlabelled)
        if self._budget is not None and n_rows_of(X_unlabelled):
            proba = self.estimator_.predict_proba(X_unlabelled)
            if not self._counts.counts.any():  # no label has come since `wrapping`
                self._count(self._counts.with_usual(proba.sum(axis=0)), is_complete=False)
            if (scores := self._scores_of(proba, self.classes_)) is not None:
                self._follow(self._budget.with_unlabelled(scores))
        return self

    @available_if(_estimator_has("add_columns"))
    @changes_model
    def add_columns(self, X: Any) -> Self:
        """Let the estimator take in the new columns of `X`, and keep what it has learned."""
        self.estimator_.add_columns(X)
        if self._budget is not None:
            self._budget = replace(self._budget, anchors=Anchors())  # they lack the new columns
        return self

    @reads_model
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the estimator's probability of each class in `classes_`, for each row of `X`."""
        return self.estimator_.predict_proba(X)

    @reads_model
    def predict(self, X: Any) -> np.ndarray:
        """Return an alert class for each row of `X` that reaches the threshold, or else another."""
        return self.decide(X, self.estimator_.predict_proba(X))

    @reads_model
    def alert_score(self, proba: np.ndarray) -> np.ndarray:
        """Return each row's score, given `proba`, the result of `predict_proba`."""
        return proba[:, self._is_alert(self.classes_)].sum(axis=1, dtype=float)

    @reads_model
    def decide(self, X: Any, proba: np.ndarray) -> np.ndarray:
        """Return `predict(X)` without scoring again, given `proba` from `predict_proba(X)`."""
        scores, is_alert = self._scores_of(proba, self.classes_), self._is_alert(self.classes_)
        if self._cut is None or scores is None:
            return self.classes_[proba.argmax(axis=1)]
        chances = self._cut.chances(scores)
        alerts = chances == 1
        if len(tied := np.flatnonzero(chances % 1)):
            draws = row_draws(take_rows(indexable(X)[0], tied), int(self._counts.counts.sum()))
            alerts[tied] = draws < chances[tied]
        return self.classes_[np.where(alerts[:, None] == is_alert, proba, -1).argmax(axis=1)]

    @available_if(_estimator_has("explain"))
    @reads_model
    def explain(self, X: Any, *arguments: Any, **options: Any) -> pd.DataFrame:
        """Return the estimator's `explain(X, ...)`, for the classes that `predict` gives.

        An estimator that can explain only its own choice keeps that in `prediction`. The column
        `decision` always holds this classifier's.
        """
        labels, explain = self.predict(X), self.estimator_.explain
        if "label" in signature(explain).parameters and len(arguments) < 2:
            options = {"label": labels} | options
        return (table := explain(X, *arguments, **options)).assign(decision=labels[table["row"]])

    @property
    def threshold_(self) -> float | None:
        """The score from which a row raises an alert, or None for want of scores."""
        return None if self._cut is None else self._cut.score

    @property
    def classes_(self) -> np.ndarray:
        """The labels, in the order of `predict_proba`'s columns."""
        return self.estimator_.classes_

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the estimator expects."""
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the columns that the estimator expects, if it was given names."""
        return self.estimator_.feature_names_in_

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Those of the estimator, ``estimator__NAME``, reach `estimator_` too."""
        super().set_params(**params)
        if self.__sklearn_is_fitted__() and self.estimator is self._started_with["estimator"]:
            inner = {name.partition("__")[2]: v for name, v in params.items() if "__" in name}
            self.estimator_.set_params(**clone(inner, safe=False))
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        """Return which of the estimator's methods get the metadata of `fit` and `partial_fit`."""
        mapping = MethodMapping().add(caller="fit", callee="fit")
        mapping.add(caller="partial_fit", callee="partial_fit")
        router = MetadataRouter(type(self).__name__).add_self_request(self)
        return router.add(estimator=self._template(), method_mapping=mapping)

    def _template(self) -> Any:
        if self.estimator is not None:
            return self.estimator
        from skstream_ep.horizon.multi_horizon import MultiHorizonClassifier

        return MultiHorizonClassifier(random_state=0)

    def _routed(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        params = {name: value for name, value in params.items() if value is not None}
        if params and is_routing():
            return dict(process_routing(self, method, **params)["estimator"][method])
        return params

    def _start(self, estimator: Any) -> None:
        self.__dict__.pop("_broken_by", None)
        self.estimator_, self._counts, self._goal = estimator, ClassCounts(), ()
        self._started_with = {"estimator": self.estimator, "pos_label": deepcopy(self.pos_label)}
        self._log = ScoreLog()
        self._check_parameters()

    def _check_parameters(self) -> None:
        refuse_changes(self, self._started_with)
        goal = self.alert_rate, self.min_precision, self.metric, self.window_size
        if goal != self._goal:
            self._validate_params()
            if len(given := [name for name in GOALS if getattr(self, name) is not None]) > 1:
                raise ValueError(f"Give one goal, not {' and '.join(given)}; set the rest to None.")
            self._goal = goal
            self._start_from(self._log.unreviewed())

    def _start_from(self, log: ScoreLog) -> None:
        """Set the threshold from these labelled scores alone."""
        self._log = log
        self._cut = self._budget = None
        self._review()
        if self.alert_rate is not None:
            self._follow(AlertBudget(self.alert_rate, self.window_size, log).reviewed())

    def _learn_first(self, method: str, X: Any, y: Any, params: dict[str, Any]) -> Self:
        with Change(self) as change:
            change.interruptible = True
            self._validate_params()
            self._start(clone(self._template()))
            getattr(self.estimator_, method)(X, y, **params)
            metadata = {name: value for name, value in params.items() if name != "classes"}
            rows = TrainingRows.of(indexable(X)[0], y, metadata)
            counts, positions = self._counts.learn(rows.y, self.classes_)
            self._count(counts, is_complete=method == "fit" or "classes" in params)
            for scout, learned, coming in rehearsal(self._template(), method, rows, self.classes_):
                self._after_learning(scout, learned)
                self._before_learning(scout, take_rows(rows.X, coming), positions[coming])
            if self._budget is not None:  # the rehearsal raised no real alerts
                self._budget = replace(self._budget, correction=0.0, cut=None)
            self._after_learning(self.estimator_, rows)
            change.interruptible = False
        return self

    def _count(self, counts: ClassCounts, is_complete: bool) -> None:
        if self.pos_label is None and counts.usual != self._counts.usual:
            self._start_from(ScoreLog())
        self._counts = counts
        self.alert_classes_ = counts.alert_classes(self.pos_label, is_complete)

    def _is_alert(self, classes: np.ndarray) -> np.ndarray:
        alerts = set(self.alert_classes_.tolist())
        return np.array([label in alerts for label in classes.tolist()])

    def _scores_of(self, proba: np.ndarray, classes: np.ndarray) -> np.ndarray | None:
        """None while the estimator knows only alert classes, or none of them."""
        alerts = proba[:, self._is_alert(classes)]
        return alerts.sum(axis=1, dtype=float) if 0 < alerts.shape[1] < len(classes) else None

    def _score(self, estimator: Any, X: Any) -> np.ndarray | None:
        return self._scores_of(estimator.predict_proba(X), estimator.classes_)

    def _before_learning(self, estimator: Any, X: Any, positions: np.ndarray) -> None:
        """Note the rows' scores. `positions` are their labels' among the classes."""
        if (scores := self._score(estimator, X)) is not None:
            is_positive = self._is_alert(self._counts.labels.classes)[positions]
            self._log = self._log.added(scores, is_positive)
            self._review()  # a metric function may fail, so the estimator has yet to learn
            if self._budget is not None:
                self._budget = self._budget.with_labelled(scores)

    def _after_learning(self, estimator: Any, rows: TrainingRows) -> None:
        if self._budget is not None:
            self._follow(self._budget.after_learning(rows, partial(self._score, estimator)))

    def _follow(self, budget: AlertBudget) -> None:
        self._budget, self._cut = budget, budget.cut

    def _review(self) -> None:
        """Drop old labelled scores and meet a precision or a metric, if enough new have come."""
        if self._log.is_due():
            rows = self._log.rows()
            n_rows = self.window_size or rows_for_labels(rows.is_positive)
            self._log = ScoreLog.of_latest(rows, n_rows)
            if self.alert_rate is None and len(rows) >= min(n_rows, MIN_LABELLED):
                self._cut = (
                    cut_for_labels(self._log.old, self.min_precision, self.metric) or self._cut
                )

    def __sklearn_is_fitted__(self) -> bool:
        return "estimator_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), self._template()
        if hasattr(inner, "__sklearn_tags__"):
            tags.input_tags = deepcopy(get_tags(inner).input_tags)
        tags.classifier_tags.poor_score = self.alert_rate is not None
        return tags

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return stamped_pickle(self)
