"""The metrics, computed for many blocks at once from a few sums for each class."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from inspect import signature
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

BASELINES = ("majority", "last_label")
_OTHER_COLUMNS = ("model", "stream", "seed", "time", "start", "stop", "rows", "seconds")


class Sums(NamedTuple):
    """What the metrics are made of. Each has a row for each block and a column for each class."""

    actual: np.ndarray
    predicted: np.ndarray
    hits: np.ndarray
    repeats: np.ndarray  # rows that have the label of the row before
    ordered_pairs: np.ndarray  # a row of the class outscores another row; a tie counts a half
    precisions: np.ndarray  # the precision at the score of each row of the class
    log_loss: np.ndarray
    squared_error: np.ndarray


class Outcomes(NamedTuple):
    """The sums, with what else a metric needs to know."""

    sums: Sums
    alert_precision: dict[int, np.ndarray]  # by alert budget, shaped like the sums
    positive: int | None  # a class code, or None for the mean over the classes
    n_classes: int

    @property
    def n_rows(self) -> np.ndarray:
        return self.sums.actual.sum(axis=1)

    def averaged(self, by_class: np.ndarray) -> np.ndarray:
        return _mean_of_defined(by_class) if self.positive is None else by_class[:, self.positive]


@dataclass(frozen=True)
class Metric:
    """A column of a result's summary.

    Attributes
    ----------
    name, title : str
        The column's name, and its wording in a report.
    meaning : str
        A sentence that explains it.
    greater_is_better : bool
        False for a loss.
    is_share : bool
        Whether reports show it as a percentage.
    """

    name: str
    title: str = field(repr=False)
    meaning: str = field(repr=False)
    formula: Callable[[Outcomes], np.ndarray] | None = field(repr=False, compare=False)
    greater_is_better: bool = field(default=True, repr=False)
    is_share: bool = field(default=True, repr=False)
    budget: int | None = field(default=None, repr=False)
    function: Callable[..., float] | None = field(default=None, repr=False)  # the user's own


def precision_at(k: int) -> Metric:
    """Make the metric "precision_at_K": how many of each period's `k` riskiest rows are positive.

    Its overall value is the mean over the periods, or over the blocks if there are no periods. A
    period of fewer than `k` rows counts them all. Rows that tie for the last places share them.

    Parameters
    ----------
    k : int
        The alerts that can be looked at in a period.

    Examples
    --------
    >>> from skstream_ep import HoeffdingTreeClassifier, precision_at, prequential
    >>> from skstream_ep.streams import SEA
    >>> result = prequential(HoeffdingTreeClassifier(), *SEA().take(5000), metrics=precision_at(20))
    >>> print(result.summary()["precision_at_20"].round(1).iloc[0])
    1.0
    """
    if not isinstance(k, Integral) or not 0 < int(k) < 2**62:
        raise ValueError(f"k must be a positive integer; got {k!r}.")
    meaning = f"Of the {k:,} rows scored highest in a period or block, the share that is positive."
    formula = partial(_alert_precision, int(k))
    return Metric(f"precision_at_{k}", f"precision at {k:,}", meaning, formula, budget=int(k))


def f_beta(beta: float) -> Metric:
    """Make the F-score that counts recall `beta` times as much as precision, such as "f2".

    Parameters
    ----------
    beta : float
        Above 1 favours recall, and below 1 favours precision.

    Examples
    --------
    >>> from skstream_ep.evaluation import f_beta
    >>> f_beta(0.5)
    Metric(name='f0.5')
    """
    if not isinstance(beta, Real) or not 0 < float(beta) < 1e100:
        raise ValueError(f"beta must be a positive number; got {beta!r}.")
    balance = "equally" if beta == 1 else f"with recall counted {beta:g} times as much"
    meaning = f"Precision and recall combined, {balance}."
    return Metric(f"f{beta:g}", f"F{beta:g}", meaning, partial(_f_score, 1 / (1 + beta**-2)))


def as_metric(metric: Any) -> Metric:
    """Return the metric that a name or a function stands for."""
    if isinstance(metric, Metric):
        return metric
    if callable(metric):
        return _from_function(_name_of(metric), metric)
    if isinstance(metric, str):
        metric = metric.removeprefix("neg_") if metric.endswith(("loss", "brier_score")) else metric
        if metric in STANDARD:
            return STANDARD[metric]
        if match := re.fullmatch(r"precision_at_(\d+)|f(\d+\.?\d*)", metric):
            return precision_at(int(match[1])) if match[1] else f_beta(float(match[2]))
    raise ValueError(
        f"Unknown metric {metric!r}. Choose from {', '.join(METRICS)}, or a name such as "
        "precision_at_100 or f2."
    )


def as_metrics(metrics: Any) -> dict[str, Metric]:
    """Return by name the metrics of a list or a dict, or a single one."""
    if isinstance(metrics, Mapping):
        if taken := [name for name in metrics if name in (*_OTHER_COLUMNS, SPEED.name)]:
            raise ValueError(f"Results have a column {taken[0]!r}. Give the metric another name.")
        return {
            name: _from_function(name, each)
            if callable(each)
            else replace(as_metric(each), name=name)
            for name, each in metrics.items()
        }
    found: dict[str, Metric] = {}
    is_single = isinstance(metrics, str) or not np.iterable(metrics)
    for metric in map(as_metric, () if metrics is None else [metrics] if is_single else metrics):
        if found.setdefault(metric.name, metric) != metric:
            raise ValueError(f"Two metrics are named {metric.name!r}. Name them in a dict.")
    return found


def takes_weights(function: Callable[..., Any]) -> bool:
    parameters = signature(function).parameters.values()
    return any(each.name == "sample_weight" or each.kind is each.VAR_KEYWORD for each in parameters)


def _name_of(function: Any) -> str:
    name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    return name.strip("<>")


def _from_function(name: str, function: Callable[..., float]) -> Metric:
    try:
        with suppress(ValueError):  # a built-in function may have no signature
            signature(function).bind("labels", "probabilities")
    except TypeError as error:
        raise ValueError(
            f"Metric {name!r} must be a function of labels and probabilities, such as "
            f"roc_auc_score or what precision_at(100) returns, and not a scorer: {error}."
        ) from error
    is_loss = any(str(n).endswith(("loss", "error", "cost")) for n in (name, _name_of(function)))
    meaning = f"Your own function. {'Lower' if is_loss else 'Higher'} is better."
    title = str(name).replace("_", " ")
    return Metric(name, title, meaning, None, not is_loss, is_share=False, function=function)


STANDARD: dict[str, Metric] = {}


def _standard(title: str, meaning: str, is_loss: bool = False) -> Callable[[Any], Any]:
    """Enter a formula in `STANDARD` under its own name."""

    def enter(formula: Any) -> Any:
        name = formula.__name__.lstrip("_")
        STANDARD[name] = Metric(name, title, meaning, formula, not is_loss, not is_loss)
        return formula

    return enter


@_standard("accuracy", "The share of all rows predicted right.")
def _accuracy(of: Outcomes) -> np.ndarray:
    return ratio(of.sums.hits.sum(axis=1), of.n_rows)


@_standard("balanced accuracy", "The share of each class predicted right, averaged over classes.")
def _balanced_accuracy(of: Outcomes) -> np.ndarray:
    return _mean_of_defined(ratio(of.sums.hits, of.sums.actual))


@_standard("kappa", "Accuracy beyond guessing, where 0 is chance and 100% is perfect.")
def _kappa(of: Outcomes) -> np.ndarray:
    by_chance = ratio((of.sums.actual * of.sums.predicted).sum(axis=1), of.n_rows)
    return ratio(of.sums.hits.sum(axis=1) - by_chance, of.n_rows - by_chance)


@_standard("temporal kappa", "Accuracy beyond repeating the previous label; 0 is no better.")
def _temporal_kappa(of: Outcomes) -> np.ndarray:
    repeats = of.sums.repeats.sum(axis=1)
    return ratio(of.sums.hits.sum(axis=1) - repeats, of.n_rows - repeats)


@_standard("precision", "Of the rows predicted to be positive, the share that is.")
def _precision(of: Outcomes) -> np.ndarray:
    return _f_score(0, of)


@_standard("recall", "Of the positive rows, the share predicted to be positive.")
def _recall(of: Outcomes) -> np.ndarray:
    return _f_score(1, of)


def _f_score(recall_share: float, of: Outcomes) -> np.ndarray:
    actual, predicted = of.sums.actual, of.sums.predicted
    scores = ratio(of.sums.hits, recall_share * actual + (1 - recall_share) * predicted)
    # As in scikit-learn, a class that occurs or is predicted scores 0 where the ratio is undefined.
    is_counted = (actual + predicted if of.positive is None else actual) > 0
    return of.averaged(np.where(is_counted & np.isnan(scores), 0, scores))


STANDARD["f1"] = f_beta(1)


@_standard("G-mean", "The geometric mean of the classes' recalls; 0 if any class is never found.")
def _g_mean(of: Outcomes) -> np.ndarray:
    with np.errstate(divide="ignore"):
        g_mean = np.exp(_mean_of_defined(np.log(ratio(of.sums.hits, of.sums.actual))))
    return np.where((of.sums.actual > 0).sum(axis=1) > 1, g_mean, np.nan)


@_standard("ROC AUC", "How often a positive row is scored above a negative one. Chance is 50%.")
def _roc_auc(of: Outcomes) -> np.ndarray:
    actual = of.sums.actual
    return of.averaged(ratio(of.sums.ordered_pairs, actual * (of.n_rows[:, None] - actual)))


@_standard(
    "average precision",
    "The share of alerts that are right, averaged from catching the first positive row to "
    "catching the last. Chance is the positives' share of all rows.",
)
def _average_precision(of: Outcomes) -> np.ndarray:
    return of.averaged(ratio(of.sums.precisions, of.sums.actual))


@_standard(
    "log loss",
    "How wrong the probabilities are, with confident mistakes counting most. Lower is better.",
    is_loss=True,
)
def _log_loss(of: Outcomes) -> np.ndarray:
    return ratio(of.sums.log_loss.sum(axis=1), of.n_rows)


@_standard("Brier score", "The probabilities' mean squared error. Lower is better.", is_loss=True)
def _brier_score(of: Outcomes) -> np.ndarray:
    return ratio(of.sums.squared_error.sum(axis=1), of.n_rows * (1 if of.n_classes > 2 else 2))


def _alert_precision(budget: int, of: Outcomes) -> np.ndarray:
    return of.averaged(of.alert_precision[budget])


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Divide, giving NaN where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.nan)


def _mean_of_defined(values: np.ndarray) -> np.ndarray:
    return ratio(np.nansum(values, axis=1), (~np.isnan(values)).sum(axis=1))


METRICS = tuple(STANDARD)
SECONDS = Metric(
    "seconds", "seconds", "The time spent inside the model.", None, False, is_share=False
)
SPEED = Metric(
    "rows_per_second", "rows a second", "All rows over the model's time.", None, is_share=False
)
