"""Rows in order of their scores, in bounded memory: for ROC AUC, average precision and alerts.

A row's key for a class is its score's bits followed by one bit that says whether it belongs to the
class. Non-negative floats sort as their bits do, so a plain integer sort does all the ranking.
Kernels take an empty array of weights to mean that every row weighs 1.
"""

from itertools import pairwise

import numpy as np

from skstream_ep._utils.compiling import inlined_kernel, kernel

MAX_EXACT_SCORES = 2**21
# Past that limit, a kept score stands for 1/2048 as many rows as there are above it.
_RESOLUTION = 2048
UNWEIGHTED = np.empty(0)


Rows = tuple[np.ndarray, np.ndarray]  # keys and weights


class Ranking:
    """One class's keys of all rows so far: exact at first, then thinned, least among the highest.

    To a late class, all `earlier` rows are negatives that scored 0, whose key is 0.
    """

    def __init__(self, earlier: float) -> None:
        self._held: list[Rows] = []
        self._n_held = self._n_thinned = 0
        self._past = [(np.zeros(1, dtype=np.int64), np.full(1, earlier))] if earlier else []

    def add(self, keys: np.ndarray, weights: np.ndarray, n_classes: int) -> None:
        if self._held and (self._n_held + len(keys)) * n_classes > MAX_EXACT_SCORES:
            self._n_thinned += self._n_held
            self._past, self._held, self._n_held = [self._fewer(*self.in_order())], [], 0
        self._held.append((keys, weights))
        self._n_held += len(keys)

    def in_order(self) -> Rows:
        """Return the keys in ascending order, and their weights."""
        keys, weights = _sorted(self._held)
        if self._n_thinned:
            keys, weights = self._fewer(keys, weights)
        elif not self._past:
            return keys, weights
        return _sorted([(keys, weights if len(weights) else np.ones(len(keys))), *self._past])

    def _fewer(self, keys: np.ndarray, weights: np.ndarray) -> Rows:
        unit = max(weights.sum() / 2**40, 1e-300) if len(self._held[0][1]) else 1.0
        size = min(len(keys), 80 * _RESOLUTION)  # enough for 2**63 rows
        kept = np.empty(size, dtype=np.int64), np.empty(size)
        offset, n_kept = np.random.default_rng([self._n_thinned, len(keys)]).random(), 0
        for side in (0, 1):
            n_kept = _sample((keys, weights), side, unit, offset, kept, n_kept)
        return kept[0][:n_kept].copy(), kept[1][:n_kept].copy()


def _sorted(parts: list[Rows]) -> Rows:
    keys, weights = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    if not len(weights):
        keys.sort()
        return keys, weights
    order = keys.argsort()
    return keys[order], weights[order]


def sorted_keys(
    scores: np.ndarray, is_positive: np.ndarray, weights: np.ndarray, edges: np.ndarray
) -> Rows:
    """Return the rows' keys and weights, in ascending order within each block."""
    keys = np.clip(scores, 0.0, 1.5).view(np.int64)
    keys <<= 1
    keys |= is_positive
    if len(weights):
        order = np.lexsort((keys, np.arange(len(edges) - 1).repeat(np.diff(edges))))
        return keys[order], weights[order]
    for start, stop in pairwise(edges.tolist()):
        keys[start:stop].sort()
    return keys, weights


def scores_of(keys: np.ndarray) -> np.ndarray:
    return (keys >> 1).view(np.float64)


@inlined_kernel
def weight_of(weights: np.ndarray, i: int) -> float:
    return weights[i] if len(weights) else 1.0


def rank_blocks(
    keys: np.ndarray, weights: np.ndarray, edges: np.ndarray, budgets: np.ndarray
) -> np.ndarray:
    """Walk down each block's sorted keys. Return a column for each block.

    Its rows are `Sums.ordered_pairs`, `Sums.precisions`, and then the positives among the highest
    rows for each of the ascending budgets. Rows that tie for the last places share them.
    """
    found = np.empty((2 + len(budgets), len(edges) - 1))
    _rank_blocks((keys, weights), edges, budgets, found)
    return found


@kernel
def _rank_blocks(rows: Rows, edges: np.ndarray, budgets: np.ndarray, found: np.ndarray) -> None:
    keys, weights = rows
    for block in range(len(edges) - 1):
        start, stop = edges[block], edges[block + 1]
        positives = negatives = positives_above = negatives_above = 0.0
        twice_disordered = precision_sum = 0.0
        at = n_caught = n_caught_above = n_above = 0  # budgets count rows, whatever their weights
        for i in range(stop - 1, start - 1, -1):
            weight, is_positive = weight_of(weights, i), keys[i] & 1
            positives += weight * is_positive
            negatives += weight * (1 - is_positive)
            n_caught += is_positive
            if i > start and keys[i] >> 1 == keys[i - 1] >> 1:
                continue
            tied = positives - positives_above
            twice_disordered += tied * (negatives + negatives_above)
            precision_sum += tied * (positives / (positives + negatives + 1e-300))
            while at < len(budgets) and (budgets[at] <= stop - i or i == start):
                share = min((budgets[at] - n_above) / (stop - i - n_above), 1)
                found[2 + at, block] = n_caught_above + share * (n_caught - n_caught_above)
                at += 1
            positives_above, negatives_above = positives, negatives
            n_caught_above, n_above = n_caught, stop - i
        found[0, block] = positives * negatives - twice_disordered / 2
        found[1, block] = precision_sum


@kernel
def _sample(rows: Rows, side: int, unit: float, offset: float, out: Rows, n_kept: int) -> int:
    """Cut the negatives or the positives into ever wider cells from the top; keep a key a cell."""
    (keys, weights), (kept, kept_weights) = rows, out
    first, above, covered, width = n_kept, 0.0, 0.0, unit
    for i in range(len(keys) - 1, -1, -1):
        above += weight_of(weights, i) * ((keys[i] & 1) == side)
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
