"""ROC AUC in bounded memory, by counting the positive-negative pairs that are in order.

A row's key for a class is its score's bits followed by one bit that says whether it belongs to the
class. Non-negative floats sort as their bits do, so a plain integer sort does all the ranking.
"""

import numpy as np

from skstream_ep._utils.compiling import allocating_kernel

MAX_EXACT_SCORES = 2**21
_QUANTILES = 4096  # kept for each class's positives, and for its negatives, past that limit


class Ranking:
    """The scores of all rows so far: exact at first, then summarised by their quantiles."""

    def __init__(self) -> None:
        self._keys = np.zeros((0, 0), dtype=np.int64)
        self._n_held = self._n_summarised = 0
        self._summaries: list[tuple[np.ndarray, np.ndarray]] = []
        self._rng = np.random.default_rng(0)

    def add(
        self, scores: np.ndarray, columns: np.ndarray, truth: np.ndarray, wins: np.ndarray
    ) -> bool:
        """Take in a block and write its own ordered pairs to `wins`; False if a score is NaN.

        `columns` gives each class code's column in `scores`, or -1 where the model has none.
        """
        self._make_room(len(columns), len(truth))
        start, self._n_held = self._n_held, self._n_held + len(truth)
        valid = _write_keys(scores, columns, truth, self._keys, start)
        self._keys[:, start : self._n_held].sort(axis=1)
        _block_wins(self._keys, start, self._n_held, wins)
        return valid

    def wins(self, n_classes: int) -> np.ndarray:
        """Return each class's ordered pairs over all rows; a tie counts a half."""
        self._make_room(n_classes, 0)
        if self._n_summarised:
            self._summarise()
            return np.array([_wins(keys, weights) for keys, weights in self._summaries])
        wins = np.zeros(n_classes)
        self._keys[:, : self._n_held].sort(axis=1)
        _block_wins(self._keys, 0, self._n_held, wins)
        return wins

    def _make_room(self, n_classes: int, n_rows: int) -> None:
        if n_classes == len(self._keys) and self._n_held + n_rows <= self._keys.shape[1]:
            return
        capacity = max(MAX_EXACT_SCORES // n_classes, n_rows)
        if self._n_held + n_rows > capacity:
            self._summarise()
        if (n_classes, capacity) != self._keys.shape:
            # To a late class, all earlier rows are negatives that scored 0, whose key is 0.
            keys = np.zeros((n_classes, capacity), dtype=np.int64)
            keys[: len(self._keys), : self._n_held] = self._keys[:, : self._n_held]
            self._keys = keys
            earlier = (np.zeros(1, dtype=np.int64), np.full(1, float(self._n_summarised)))
            self._summaries += [earlier] * (n_classes - len(self._summaries))

    def _summarise(self) -> None:
        held = self._keys[:, : self._n_held]
        held.sort(axis=1)
        for code, (keys, weights) in enumerate(self._summaries):
            new_keys, new_weights = self._thinned(held[code], np.ones(self._n_held))
            keys, weights = np.append(keys, new_keys), np.append(weights, new_weights)
            order = keys.argsort(kind="stable")
            self._summaries[code] = self._thinned(keys[order], weights[order])
        self._n_summarised, self._n_held = self._n_summarised + self._n_held, 0

    def _thinned(self, keys: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # A random offset keeps repeated thinning unbiased.
        kept, kept_weights = np.empty(2 * _QUANTILES + 2, np.int64), np.empty(2 * _QUANTILES + 2)
        n_kept = _thin(keys, weights, self._rng.random(), _QUANTILES, kept, kept_weights)
        return kept[:n_kept], kept_weights[:n_kept]


@allocating_kernel
def _write_keys(
    scores: np.ndarray, columns: np.ndarray, truth: np.ndarray, keys: np.ndarray, start: int
) -> bool:
    valid = True
    for code in range(len(columns)):
        for i in range(len(truth)):
            score = scores[i, columns[code]] if columns[code] >= 0 else 0.0
            valid &= score == score
            bits = np.float64(min(score, 1.5) if score > 0 else 0.0).view(np.int64)
            keys[code, start + i] = 2 * bits + (truth[i] == code)
    return valid


@allocating_kernel
def _block_wins(keys: np.ndarray, start: int, stop: int, wins: np.ndarray) -> None:
    ones = np.ones(stop - start)
    for code in range(len(keys)):
        wins[code] = _wins(keys[code, start:stop], ones)


@allocating_kernel
def _wins(keys: np.ndarray, weights: np.ndarray) -> float:
    """Among sorted keys, equal scores list their negatives first."""
    twice_wins = negatives = lower_negatives = 0.0
    for i in range(len(keys)):
        if i and keys[i] >> 1 != keys[i - 1] >> 1:
            lower_negatives = negatives
        positive = weights[i] * (keys[i] & 1)
        twice_wins += positive * (negatives + lower_negatives)
        negatives += weights[i] - positive
    return twice_wins / 2


@allocating_kernel
def _thin(
    keys: np.ndarray,
    weights: np.ndarray,
    offset: float,
    n_quantiles: int,
    kept: np.ndarray,
    kept_weights: np.ndarray,
) -> int:
    """Keep evenly spaced quantiles of the negatives and of the positives, in order."""
    stride, reached, taken = np.zeros(2), np.zeros(2), np.zeros(2)
    for i in range(len(keys)):
        stride[keys[i] & 1] += weights[i] / n_quantiles
    n_kept = 0
    for i in range(len(keys)):
        side = keys[i] & 1
        reached[side] += weights[i]
        before = taken[side]
        while taken[side] < n_quantiles and (taken[side] + offset) * stride[side] < reached[side]:
            taken[side] += 1
        if taken[side] > before:
            kept[n_kept], kept_weights[n_kept] = keys[i], (taken[side] - before) * stride[side]
            n_kept += 1
    return n_kept
