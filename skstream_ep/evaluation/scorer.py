"""Test-then-train scoring for scikit-learn's searches."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.metadata_routing import MetadataRequest

from skstream_ep._data.slicing import n_rows_of
from skstream_ep.evaluation._protocol import Protocol, is_row_array
from skstream_ep.evaluation._rows import column_names
from skstream_ep.evaluation.metrics import Metric, as_metric
from skstream_ep.evaluation.prequential import prequential


def prequential_scorer(
    metric: Any = "accuracy",
    *,
    block_size: int | None = None,
    time: Any = None,
    period: Any = None,
    time_zone: Any = None,
    delay: Any = 0,
    label_time: Any = None,
    labelled: float = 1.0,
    pos_label: Any = None,
    adapt: bool = True,
) -> PrequentialScorer:
    """Make a scorer that goes on through the test fold test-then-train, on a copy of the model.

    Use it as `scoring` in `GridSearchCV`, `RandomizedSearchCV` or `cross_validate`, with
    ``cv=TimeSeriesSplit(...)`` so that no model sees the future. If labels come late, give the
    splitter a `gap` of as many rows as pass meanwhile. Losses are negated, so that higher is
    always better. A `sample_weight` given to the search counts in learning and in the score.

    Parameters
    ----------
    metric : str, Metric or callable, default="accuracy"
        "accuracy", "balanced_accuracy", "kappa", "temporal_kappa", "precision", "recall", "f1",
        "g_mean", "roc_auc", "average_precision", "log_loss" or "brier_score"; ``precision_at(k)``
        or ``f_beta(beta)``; or a function of labels and probabilities.
    block_size : int, default=None
        Rows in a block, if there is no `period`. None is 1,000, or a tenth of the fold if fewer.
    time : column name or position, or Series, default=None
        When each row happened. A Series, or `X.index`, is matched to each fold by that index.
    period : str, timedelta or number, default=None
        Makes a block of each calendar period, such as "1D" or "1W".
    time_zone : str or tzinfo, default=None
        The zone whose calendar the periods follow. None is the zone of the first time.
    delay : number, str or timedelta, default=0
        How long after its row a label arrives: a number of rows, or a duration such as "7D".
    label_time : Series, or column name or position, default=None
        When each label arrived. Prefer a Series with the index of `X`. A search fits on every
        column of `X`, and a model fitted with this one is set aside for a fresh clone.
    labelled : float, default=1.0
        Share of the fold's labels that the model gets.
    pos_label : label, default=None
        The class that precision, recall, F-scores, rankings and alerts are about. By default 1 or
        "1", or else the rarer of two classes; name it if that may change from fold to fold.
    adapt : bool, default=True
        Whether to call the model's ``adapt(X)``, if it has one, before it predicts a block.

    Returns
    -------
    callable
        ``scorer(fitted_model, X, y, sample_weight=None)``, the metric over all the rows.

    Examples
    --------
    >>> from sklearn.model_selection import TimeSeriesSplit, cross_val_score
    >>> from skstream_ep import HoeffdingTreeClassifier, prequential_scorer
    >>> from skstream_ep.streams import SEA
    >>> X, y = SEA().take(6000)
    >>> scoring = prequential_scorer("roc_auc", block_size=200)
    >>> folds = TimeSeriesSplit(2)
    >>> cross_val_score(HoeffdingTreeClassifier(), X, y, cv=folds, scoring=scoring) > 0.9
    array([ True,  True])
    """
    options = {name: value for name, value in locals().items() if name != "metric"}
    if {"delay", "labelled"} & Protocol(**options).row_arrays().keys():
        raise ValueError("A scorer's delay and labelled must be single values, since folds vary.")
    return PrequentialScorer(as_metric(metric), options)


@dataclass(frozen=True, eq=False)
class PrequentialScorer:
    """What `prequential_scorer` returns."""

    metric: Metric
    options: dict[str, Any]

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        options = {name: _for_fold(value, X) for name, value in self.options.items()}
        keys = Protocol(**options).column_keys()
        options["warm_start"] = not _was_fitted_with(estimator, keys.get("label_time"), X)
        if not options["warm_start"]:
            warnings.warn(
                f"The model was fitted with label_time={keys['label_time']!r} as a feature, so the "
                "fold is scored from a fresh clone. Take that column out of X and pass it as a "
                "Series.",
                stacklevel=2,
            )
        known = getattr(estimator, "feature_names_in_", None)
        if known is not None and "time" in keys and keys["time"] not in list(known):
            options["drop"] = [keys["time"]]
        options |= {"metrics": self.metric, "sample_weight": sample_weight, "progress": False}
        score = prequential(estimator, X, y, **options).summary(False)[self.metric.name].iloc[0]
        return float(score if self.metric.greater_is_better else -score)

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="sample_weight", alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        """Searches ask this of each scorer in a dict, unless metadata routing is on."""
        return True


def _for_fold(value: Any, X: Any) -> Any:
    """Cut times that were given for the whole of X down to this fold's."""
    if isinstance(value, pd.Series | pd.Index) and isinstance(X, pd.DataFrame):
        if isinstance(value, pd.DatetimeIndex) and X.index.isin(value).all():
            return X.index
        index = getattr(value, "index", None)
        if index is not None and index.is_unique and X.index.isin(index).all():
            return value.loc[X.index]
    if is_row_array(value) and len(value) != n_rows_of(X):
        raise ValueError(
            f"A scorer cannot tell which of {len(value):,} times belong to a fold's rows. Name a "
            "column of X, or pass a Series that shares a pandas X's index, without repeats."
        )
    return value


def _was_fitted_with(estimator: Any, key: Any, X: Any) -> bool:
    if key is None:
        return False
    if column_names(X) is not None and hasattr(estimator, "feature_names_in_"):
        return key in list(estimator.feature_names_in_)
    return getattr(estimator, "n_features_in_", None) == np.shape(X)[1]
