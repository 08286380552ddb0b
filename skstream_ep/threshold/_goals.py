"""The threshold that reaches a precision, or a metric's best value, on recent labelled scores."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from skstream_ep.threshold._history import ScoredRows

POSITIVES_KEPT = 200
MIN_ROWS, MAX_ROWS = 2000, 200_000  # of scores kept
MIN_LABELLED = 200  # fewer labelled scores say less than the estimator's own probabilities
MAX_CANDIDATES = 64  # thresholds at which a metric function is called


class Cut(NamedTuple):
    """Scores above `score` raise an alert, and so does a share of those equal to it."""

    score: float
    tied_share: float = 1.0

    def chances(self, scores: np.ndarray) -> np.ndarray:
        """Each score's chance of raising an alert."""
        return (scores > self.score) + self.tied_share * (scores == self.score)


class Confusion(NamedTuple):
    """The four counts, for each candidate threshold."""

    caught: np.ndarray
    false_alerts: np.ndarray
    missed: np.ndarray
    passed: np.ndarray

    def recall(self) -> np.ndarray:
        return self.caught / (self.caught + self.missed)

    def specificity(self) -> np.ndarray:
        return self.passed / (self.passed + self.false_alerts)

    def f_beta(self, beta: float) -> np.ndarray:
        weighted = (1 + beta**2) * self.caught
        return weighted / (weighted + beta**2 * self.missed + self.false_alerts)

    def kappa(self) -> np.ndarray:
        tp, fp, fn, tn = self
        return 2 * (tp * tn - fp * fn) / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))

    def matthews(self) -> np.ndarray:
        tp, fp, fn, tn = self
        return (tp * tn - fp * fn) / np.sqrt(
            np.maximum((tp + fp) * (fp + tn) * (tp + fn) * (fn + tn), 1)
        )


METRICS: dict[str, Callable[[Confusion], np.ndarray]] = {
    "f1": lambda counts: counts.f_beta(1),
    "f2": lambda counts: counts.f_beta(2),
    "f0.5": lambda counts: counts.f_beta(0.5),
    "accuracy": lambda counts: counts.caught + counts.passed,
    "balanced_accuracy": lambda counts: counts.recall() + counts.specificity(),
    "g_mean": lambda counts: counts.recall() * counts.specificity(),
    "kappa": Confusion.kappa,
    "matthews_corrcoef": Confusion.matthews,
}


def rows_for_labels(is_positive: np.ndarray) -> int:
    """How many labelled scores to keep: enough to hold a fair number of each side."""
    sides = np.flatnonzero(is_positive), np.flatnonzero(~is_positive)
    oldest = min(side[-POSITIVES_KEPT] if len(side) > POSITIVES_KEPT else 0 for side in sides)
    return int(np.clip(len(is_positive) - oldest, MIN_ROWS, MAX_ROWS))


def cut_for_labels(rows: ScoredRows, precision: float | None, metric: Any) -> Cut | None:
    """The cut for a precision, or else for a metric. None if the rows are all on one side."""
    if precision is not None:
        return cut_for_precision(rows.scores, rows.is_positive, precision)
    if rows.is_positive.all() or not rows.is_positive.any():
        return None
    return cut_for_metric(rows.scores, rows.is_positive, metric or "f1")


def cut_for_precision(scores: np.ndarray, is_positive: np.ndarray, precision: float) -> Cut:
    """The cut that catches most with enough precision, less a standard error and one row.

    Without the margin, the cut would be one at which the rows happened to be lucky.
    """
    cuts, counts = _candidates(scores, is_positive)
    n_alerts = counts.caught + counts.false_alerts
    margin = np.sqrt(n_alerts * precision * (1 - precision))
    is_enough = (counts.caught >= (n_alerts + 1) * precision + margin) | (n_alerts == 0)
    best = counts.caught[is_enough].max()  # raising no alert is always enough
    return Cut(float(cuts[np.argmax(is_enough & (counts.caught == best))]))


def cut_for_metric(scores: np.ndarray, is_positive: np.ndarray, metric: Any) -> Cut:
    """The cut at which a metric, given by name or as a function, is highest."""
    cuts, counts = _candidates(scores, is_positive)
    if isinstance(metric, str):
        return Cut(float(cuts[np.argmax(METRICS[metric](counts))]))
    # The best cut lies just below a positive row.
    useful = np.flatnonzero(np.diff(counts.caught, prepend=-1))
    cuts = cuts[np.unique(useful[np.linspace(0, len(useful) - 1, MAX_CANDIDATES).astype(int)])]
    truth = is_positive.astype(int)
    values = np.array([metric(truth, (scores >= cut).astype(int)) for cut in cuts], dtype=float)
    return Cut(float(cuts[np.argmax(np.nan_to_num(values, nan=-np.inf))]))


def _candidates(scores: np.ndarray, is_positive: np.ndarray) -> tuple[np.ndarray, Confusion]:
    """Every cut between two distinct scores, from no alerts to all, and its counts."""
    order = np.argsort(-scores)
    ordered = scores[order]
    ends = np.flatnonzero(np.diff(ordered, append=-1))
    between = (ordered[ends[:-1]] + ordered[ends[:-1] + 1]) / 2
    between = np.maximum(between, np.nextafter(ordered[ends[:-1] + 1], np.inf))
    caught = np.append(0.0, np.cumsum(is_positive[order])[ends])
    false_alerts = np.append(0, ends + 1) - caught
    counts = Confusion(caught, false_alerts, caught[-1] - caught, false_alerts[-1] - false_alerts)
    return np.concatenate([[np.inf], between, [0.0]]), counts
