"""The metrics, computed from four counts a class for many blocks at once."""

import numpy as np

METRICS = (
    "accuracy",
    "balanced_accuracy",
    "kappa",
    "temporal_kappa",
    "precision",
    "recall",
    "f1",
    "g_mean",
    "roc_auc",
)

# The middle axis of `counts`. WINS are the positive-negative pairs that the scores put in order.
HITS, ACTUAL, PREDICTED, WINS = range(4)


def check_metric(metric: str, others: tuple[str, ...] = ()) -> None:
    if metric not in METRICS + others:
        raise ValueError(f"Unknown metric {metric!r}. Choose from {', '.join(METRICS + others)}.")


def from_counts(counts: np.ndarray, repeats: np.ndarray, positive: int | None) -> np.ndarray:
    """Return a column for each of `METRICS`, NaN where it is undefined.

    `counts` has shape (n_blocks, 4, n_classes). `repeats` counts each block's rows that have the
    label of the row before. `positive` is a class code, or None for the mean over classes.
    """
    hits, actual, predicted, wins = counts.transpose(1, 0, 2)
    n_rows, right = actual.sum(axis=1), hits.sum(axis=1)

    def averaged(per_class: np.ndarray) -> np.ndarray:
        return _mean_of_defined(per_class) if positive is None else per_class[:, positive]

    recall = _ratio(hits, actual)
    by_chance = _ratio((actual * predicted).sum(axis=1), n_rows)
    with np.errstate(divide="ignore"):
        g_mean = np.exp(_mean_of_defined(np.log(recall)))
    return np.column_stack(
        [
            _ratio(right, n_rows),
            _mean_of_defined(recall),
            _ratio(right - by_chance, n_rows - by_chance),
            _ratio(right - repeats, n_rows - repeats),
            averaged(_ratio(hits, predicted)),
            averaged(recall),
            averaged(_ratio(2 * hits, actual + predicted)),
            np.where((actual > 0).sum(axis=1) > 1, g_mean, np.nan),
            averaged(_ratio(wins, actual * (n_rows[:, None] - actual))),
        ]
    )


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.full(top.shape, np.nan), where=bottom > 0)


def _mean_of_defined(values: np.ndarray) -> np.ndarray:
    return _ratio(np.nansum(values, axis=1), (~np.isnan(values)).sum(axis=1))
