"""Test-then-train scoring for scikit-learn's searches."""

from dataclasses import dataclass
from typing import Any

from skstream_ep.evaluation._schedule import checked_delay, checked_labelled
from skstream_ep.evaluation.metrics import check_metric
from skstream_ep.evaluation.prequential import check_block_size, prequential


def prequential_scorer(
    metric: str = "accuracy",
    *,
    block_size: int | None = None,
    delay: float = 0,
    labelled: float = 1.0,
    pos_label: Any = None,
    adapt: bool = True,
) -> "PrequentialScorer":
    """Make a scorer that goes on through the test fold test-then-train, on a copy of the model.

    Use it as `scoring` in `GridSearchCV`, `RandomizedSearchCV` or `cross_validate`, with
    ``cv=TimeSeriesSplit(...)`` so that no model sees the future.

    Parameters
    ----------
    metric : str, default="accuracy"
        "accuracy", "balanced_accuracy", "kappa", "temporal_kappa", "precision", "recall", "f1",
        "g_mean" or "roc_auc".
    block_size : int or None, default=None
        Rows in a block. None is 1,000, or a tenth of the fold if that is fewer.
    delay : number, default=0
        Rows that pass before a row's label arrives.
    labelled : float, default=1.0
        Share of the fold's labels that the model gets.
    pos_label : label, optional
        As in `prequential`. Name it if the rarer class may change from fold to fold.
    adapt : bool, default=True
        Whether to call the model's ``adapt(X)``, if it has one, before it predicts a block.

    Returns
    -------
    callable
        ``scorer(fitted_model, X, y)``, which returns the metric over all the rows.
    """
    check_metric(metric)
    check_block_size(block_size)
    if checked_delay(delay).ndim or checked_labelled(labelled).ndim:
        raise ValueError("A scorer's delay and labelled must be single numbers, since folds vary.")
    options = {"delay": delay, "labelled": labelled, "pos_label": pos_label, "adapt": adapt}
    return PrequentialScorer(metric, {"block_size": block_size, **options})


@dataclass(frozen=True, eq=False)
class PrequentialScorer:
    """What `prequential_scorer` returns."""

    metric: str
    options: dict[str, Any]

    def __call__(self, estimator: Any, X: Any, y: Any) -> float:
        result = prequential(estimator, X, y, warm_start=True, progress=False, **self.options)
        return float(result.summary(baselines=False)[self.metric].iloc[0])
