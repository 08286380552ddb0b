"""Rows in order of their scores, in bounded memory: for ROC AUC, average precision and alerts.

A row's key for a class is its score's bits followed by one bit that says whether it belongs to the
class. Non-negative floats sort as their bits do, so a plain integer sort does all the ranking.
Kernels take an empty array of weights to mean that every row weighs 1.
"""

from itertools import pairwise

import numpy as np

from skstream_ep._utils.compiling import inner_kernel, kernel

MAX_EXACT_SCORES = 2**21
# Past that limit, a kept score stands for 1/2048 as many rows as there are above it.
_RESOLUTION = 2048
_EPSILON = float(np.finfo(np.float64).eps)
UNWEIGHTED = np.empty(0)


class Ranking:
    """The keys of all rows so far: exact at first, then thinned, least among the highest."""

    def __init__(self) -> None:
        self._keys = np.zeros((0, 0), dtype=np.int64)
        self._weights: list[np.ndarray] = []
        self._n_held = self._n_thinned = 0
        self._thinned_weight = 0.0
        self._thinned: list[tuple[np.ndarray, np.ndarray]] = []

    def add(self, keys: np.ndarray, weight: np.ndarray) -> None:
        """Take in keys of shape (n_classes, n_rows)."""
        n_classes, n_rows = keys.shape
        capacity = max(MAX_EXACT_SCORES // n_classes, n_rows)
        if self._n_held and self._n_held + n_rows > capacity:
            self._thin()
        if n_classes > len(self._keys) or self._n_held + n_rows > self._keys.shape[1]:
            # To a late class, all earlier rows are negatives that scored 0, whose key is 0.
            held, self._keys = self._keys, np.zeros((n_classes, capacity), dtype=np.int64)
            self._keys[: len(held), : self._n_held] = held[:, : self._n_held]
            earlier = (np.zeros(1, dtype=np.int64), np.full(1, self._thinned_weight))
            self._thinned += [earlier] * (n_classes - len(held))
        self._keys[:, self._n_held : self._n_held + n_rows] = keys
        self._weights.append(weight)
        self._n_held += n_rows

    def of_class(self, code: int) -> tuple[np.ndarray, np.ndarray]:
        """Return a class's keys in ascending order, and their weights."""
        keys, weights = _sorted(self._keys[code, : self._n_held], np.concatenate(self._weights))
        return self._merged(code, keys, weights) if self._n_thinned else (keys, weights)

    def _thin(self) -> None:
        weights = np.concatenate(self._weights)
        for code, keys in enumerate(self._keys[:, : self._n_held]):
            self._thinned[code] = self._fewer(*self._merged(code, *_sorted(keys, weights)))
        self._thinned_weight += weights.sum() if len(weights) else self._n_held
        self._n_thinned += self._n_held
        self._n_held, self._weights = 0, []

    def _merged(
        self, code: int, keys: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        parts = zip(self._fewer(keys, weights), self._thinned[code], strict=True)
        return _sorted(*map(np.concatenate, parts))

    def _fewer(self, keys: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        unit = max(weights.sum() / 2**40, 1e-300) if len(self._weights[0]) else 1.0
        size = min(len(keys), 80 * _RESOLUTION)  # enough for 2**63 rows
        kept, kept_weights = np.empty(size, dtype=np.int64), np.empty(size)
        offset, n_kept = np.random.default_rng([self._n_thinned, len(keys)]).random(), 0
        for side in (0, 1):
            n_kept = _sample(keys, weights, side, unit, offset, kept, kept_weights, n_kept)
        return kept[:n_kept].copy(), kept_weights[:n_kept].copy()


def _sorted(keys: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if not len(weights):
        keys.sort()
        return keys, weights
    order = keys.argsort()
    return keys[order], weights[order]


def sort_blocks(keys: np.ndarray, weight: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Sort each class's keys within each block, in place; return the weights in that order."""
    if len(weight):
        block = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
        order = np.array([np.lexsort((of_class, block)) for of_class in keys])
        keys[:] = np.take_along_axis(keys, order, axis=1)
        return weight[order]
    for start, stop in pairwise(edges.tolist()):
        if stop - start > 1:
            keys[:, start:stop].sort()
    return np.empty((len(keys), 0))


def scores_of(keys: np.ndarray) -> np.ndarray:
    return (keys >> 1).view(np.float64)


def keys_of(scores: np.ndarray) -> np.ndarray:
    """The lowest key that each score can have."""
    return np.clip(scores, 0.0, 1.5).view(np.int64) << 1


@kernel
def add_errors(
    scores: np.ndarray,
    truth: np.ndarray,
    weight: np.ndarray,
    edges: np.ndarray,
    log_loss: np.ndarray,
    squared_error: np.ndarray,
) -> None:
    """Sum the errors of scores of shape (n_classes, n_rows), by block and true class."""
    for block in range(len(edges) - 1):
        for i in range(edges[block], edges[block + 1]):
            row_weight, code = weight[i] if len(weight) else 1.0, truth[i]
            squares = 0.0
            for other in range(len(scores)):
                squares += (scores[other, i] - (other == code)) ** 2
            chance = min(max(scores[code, i], _EPSILON), 1 - _EPSILON)
            log_loss[block, code] -= row_weight * np.log(chance)
            squared_error[block, code] += row_weight * squares


@kernel
def add_rank_sums(
    keys: np.ndarray,
    weights: np.ndarray,
    edges: np.ndarray,
    ordered_pairs: np.ndarray,
    precisions: np.ndarray,
) -> None:
    """Fill in two of the `Sums` from keys that are sorted within each block."""
    for block in range(len(edges) - 1):
        for code in range(len(keys)):
            start = edges[block]
            positives = negatives = positives_above = negatives_above = 0.0
            twice_disordered = precision_sum = 0.0
            for i in range(edges[block + 1] - 1, start - 1, -1):
                row_weight = weights[code, i] if weights.shape[1] else 1.0
                positive = row_weight * (keys[code, i] & 1)
                positives, negatives = positives + positive, negatives + (row_weight - positive)
                if _ends_a_tie(keys, code, i, start):
                    tied = positives - positives_above
                    twice_disordered += tied * (negatives + negatives_above)
                    precision_sum += tied * (positives / (positives + negatives + 1e-300))
                    positives_above, negatives_above = positives, negatives
            ordered_pairs[block, code] = positives * negatives - twice_disordered / 2
            precisions[block, code] = precision_sum


@kernel
def add_catches(
    keys: np.ndarray, edges: np.ndarray, budgets: np.ndarray, catches: np.ndarray
) -> None:
    """Count the positives among each block's highest rows, for each of the ascending budgets.

    `catches` has shape (n_budgets, n_blocks, n_classes), or one block for the totals.
    """
    for block in range(len(edges) - 1):
        start, stop, place = edges[block], edges[block + 1], min(block, catches.shape[1] - 1)
        for code in range(len(keys)):
            at = positives = positives_above = n_above = 0
            for i in range(stop - 1, start - 1, -1):
                positives += keys[code, i] & 1
                if _ends_a_tie(keys, code, i, start):
                    while at < len(budgets) and budgets[at] <= stop - i:
                        share = (budgets[at] - n_above) / (stop - i - n_above)
                        tied = positives - positives_above
                        catches[at, place, code] += positives_above + share * tied
                        at += 1
                    positives_above, n_above = positives, stop - i
            for beyond in range(at, len(budgets)):
                catches[beyond, place, code] += positives


@inner_kernel
def _ends_a_tie(keys: np.ndarray, code: int, i: int, start: int) -> bool:
    return i == start or keys[code, i] >> 1 != keys[code, i - 1] >> 1


@kernel
def totals_above(
    keys: np.ndarray, scores: np.ndarray, weights: np.ndarray, cuts: np.ndarray, totals: np.ndarray
) -> None:
    """For each of the descending `cuts`, sum the rows, positives and scores at or above it."""
    i, rows, positives, score_sum = len(keys) - 1, 0.0, 0.0, 0.0
    for at in range(len(cuts)):
        while i >= 0 and scores[i] >= cuts[at]:
            row_weight = weights[i] if len(weights) else 1.0
            rows, positives = rows + row_weight, positives + row_weight * (keys[i] & 1)
            score_sum += row_weight * scores[i]
            i -= 1
        totals[0, at], totals[1, at], totals[2, at] = rows, positives, score_sum


@kernel
def _sample(
    keys: np.ndarray,
    weights: np.ndarray,
    side: int,
    unit: float,
    offset: float,
    kept: np.ndarray,
    kept_weights: np.ndarray,
    n_kept: int,
) -> int:
    """Cut the negatives or the positives into ever wider cells from the top; keep a key a cell."""
    first, above, covered, width = n_kept, 0.0, 0.0, unit
    for i in range(len(keys) - 1, -1, -1):
        above += (weights[i] if len(weights) else 1.0) * ((keys[i] & 1) == side)
        before = covered
        while covered + offset * width < above:
            covered += width
            width = max(unit, covered / _RESOLUTION)
            offset = (offset + 0.6180339887) % 1.0  # spread evenly, so that errors cancel
        if covered > before:
            kept[n_kept], kept_weights[n_kept] = keys[i], covered - before
            n_kept += 1
    if n_kept > first:
        kept_weights[n_kept - 1] += above - covered
    return n_kept
