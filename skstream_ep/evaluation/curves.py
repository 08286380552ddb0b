"""ROC, precision-recall, calibration and alert curves, from a few hundred points a class."""

from typing import NamedTuple

import numpy as np

from skstream_ep.evaluation._ranking import scores_of
from skstream_ep.evaluation.metrics import ratio

# The names of each curve's x and y.
CURVES = {
    "roc": ("false_positive_rate", "recall"),
    "precision_recall": ("recall", "precision"),
    "calibration": ("probability", "observed"),
    "alerts": ("budget", "recall"),
}
BUDGETS = np.unique(np.outer(10 ** np.arange(10), [1, 1.5, 2, 3, 5, 7]).astype(np.int64))
# The bins narrow towards 0, where the probabilities of a rare class lie.
_BINS = np.r_[np.arange(9, 0, -1) / 10, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001, 0]
_N_POINTS = 200


class ClassCurves(NamedTuple):
    """One class against the rest. All but the last three are totals at or above each threshold."""

    threshold: np.ndarray  # descending to 0
    rows: np.ndarray
    positives: np.ndarray
    score_sum: np.ndarray
    budget: np.ndarray
    alerts: np.ndarray  # for each budget, over all blocks
    caught: np.ndarray

    @classmethod
    def of(cls, keys: np.ndarray, weights: np.ndarray, *alerts: np.ndarray) -> ClassCurves:
        """Make the curves from ascending keys; `alerts` are the last three fields."""
        ranks = np.r_[np.geomspace(1, len(keys), _N_POINTS), np.linspace(1, len(keys), _N_POINTS)]
        scores = scores_of(keys)
        cuts = np.union1d(scores[-ranks.round().astype(int)], _BINS)
        starts, of_cut = np.unique(scores.searchsorted(cuts), return_inverse=True)
        columns = np.broadcast_to(1, keys.shape), keys & 1, scores
        totals = np.zeros((3, len(starts) + 1))
        starts = starts[starts < len(keys)]
        for total, each in zip(totals, columns, strict=True):
            parts = np.add.reduceat(each * weights if len(weights) else each, starts)
            total[: len(starts)] = parts[::-1].cumsum()[::-1]
        return cls(cuts[::-1], *totals[:, of_cut[::-1]], *alerts)

    def columns(self, kind: str) -> dict[str, np.ndarray]:
        """Return one of `CURVES` as named columns."""
        if kind == "alerts":
            useful = np.diff(self.alerts, prepend=0) > 0
            return {
                "budget": self.budget[useful],
                "alerts": self.alerts[useful],
                "caught": self.caught[useful],
                "precision": (self.caught / self.alerts)[useful],
                "recall": ratio(self.caught, self.caught[-1])[useful],
            }
        if kind == "calibration":
            totals = np.array([self.rows, self.positives, self.score_sum])
            by_bin = np.diff(totals[:, np.isin(self.threshold, _BINS)], prepend=0)[:, ::-1]
            rows, positives, score_sum = by_bin[:, by_bin[0] > 0]
            return {
                "bin": _BINS[::-1][by_bin[0] > 0],
                "probability": score_sum / rows,
                "observed": positives / rows,
                "rows": rows,
            }
        distinct = np.diff(self.rows, prepend=0) > 0
        rows, positives = self.rows[distinct], self.positives[distinct]
        columns = {"threshold": self.threshold[distinct], "recall": ratio(positives, positives[-1])}
        if kind == "precision_recall":
            return columns | {"precision": positives / rows}
        return columns | {"false_positive_rate": ratio(rows - positives, (rows - positives)[-1])}
