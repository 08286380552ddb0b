"""Where to cut numeric columns: into equal shares, or by Fayyad and Irani's MDLP."""

import math
from collections import deque

import numpy as np
from scipy.special import xlogy

from skstream_ep._jit import borrowing_kernel

MAX_QUANTILE_ROWS = 20_000
MAX_MDLP_CUTS = 63  # a column; the coarsest come first


def find_cuts(
    X: np.ndarray, y: np.ndarray, discretizer: str, n_bins: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the column and the value of each cut, ascending in both."""
    if discretizer == "quantile":
        return quantile_cuts(X, n_bins)
    column, cuts = mdlp_cuts(X, y)
    if discretizer == "hybrid":
        uncut = np.setdiff1d(np.arange(X.shape[1]), column)
        position, more = quantile_cuts(X[:, uncut], n_bins)
        column, cuts = np.append(column, uncut[position]), np.append(cuts, more)
    order = np.argsort(column, kind="stable")
    return column[order], cuts[order]


def quantile_cuts(X: np.ndarray, n_bins: int) -> tuple[np.ndarray, np.ndarray]:
    """The cuts that give each of a column's bins an equal share of the rows."""
    if len(X) > MAX_QUANTILE_ROWS:
        X = X[np.random.default_rng(0).integers(len(X), size=MAX_QUANTILE_ROWS)]
    ordered = np.array(X.T, order="C")
    ordered.sort(axis=1)
    edges = np.zeros((len(ordered), min(n_bins, len(X)) - 1), dtype=np.int64)
    _even_edges(ordered, edges)
    column, slot = np.nonzero(edges)
    edge = edges[column, slot]
    return column, _round_between(ordered[column, edge - 1], ordered[column, edge])


def mdlp_cuts(X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cuts that pay for their description length."""
    counts = np.arange(len(y) + 1)
    n_log_n = xlogy(counts, counts) / math.log(2)
    scratch = np.empty((2, y.max() + 1), dtype=np.int64)
    cuts = []
    for j, values in enumerate(X.T):
        order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
        values, labels = values[order], y[order]
        edges: list[int] = []
        spans = deque([(0, len(order))])
        while spans and len(edges) < MAX_MDLP_CUTS:
            start, stop = spans.popleft()
            if edge := _mdlp_edge(values[start:stop], labels[start:stop], n_log_n, scratch):
                edges.append(start + edge)
                spans += [(start, start + edge), (start + edge, stop)]
        cuts += [(j, values[edge - 1], values[edge]) for edge in sorted(edges)]
    column, below, above = np.array(cuts).reshape(-1, 3).T
    return column.astype(np.int64), _round_between(below, above)


def _round_between(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """A short decimal in [below, above), near the middle, so that patterns print exactly."""
    gap = above - below
    exponent = np.floor(np.log10(gap / 2, where=gap > 1e-300, out=np.full(len(gap), -300.0)))
    up, down = 10.0 ** np.maximum(-exponent, 0), 10.0 ** np.maximum(exponent, 0)
    cut = np.round((below + gap / 2) * up / down) * down / up + 0.0  # + 0.0 clears a minus zero
    return np.where((below <= cut) & (cut < above), cut, below)


@borrowing_kernel
def _even_edges(ordered: np.ndarray, edges: np.ndarray) -> None:
    """Write where each bin after the first starts; unused slots stay 0. Ties are never parted."""
    n_cuts = edges.shape[1]
    for j in range(len(ordered)):
        values = ordered[j]
        n, n_steps = len(values), 0
        while n and math.isnan(values[n - 1]):
            n -= 1
        for i in range(1, n):
            n_steps += values[i - 1] < values[i]
        start = 0
        for slot in range(n_cuts):
            share = 1 if n_steps <= n_cuts else max(1, (n - start) // (n_cuts + 1 - slot))
            left = right = start + share
            if right >= n:
                break
            while right < n and values[right - 1] == values[right]:
                right += 1
            while left > start and values[left - 1] == values[left]:
                left -= 1
            left_is_nearer = right == n or 2 * (start + share) < left + right
            start = left if left > start and left_is_nearer else right
            if start == n:
                break
            edges[j, slot] = start


@borrowing_kernel
def _mdlp_edge(values: np.ndarray, y: np.ndarray, n_log_n: np.ndarray, counts: np.ndarray) -> int:
    """The size of the lower side of the best cut, or 0 if MDLP refuses it."""
    n, left, right = len(y), counts[0], counts[1]
    for c in range(len(left)):
        left[c] = right[c] = 0
    for label in y:
        right[label] += 1
    sum_left, sum_right, k_left, k = 0.0, 0.0, 0, 0
    for count in right:
        sum_right += n_log_n[count]
        k += count > 0
    whole, k_right = n_log_n[n] - sum_right, k  # entropies here are in bits for all the rows
    best, least, cost = 0, whole, 0.0
    for edge in range(1, n):
        c = y[edge - 1]
        sum_left += n_log_n[left[c] + 1] - n_log_n[left[c]]
        sum_right += n_log_n[right[c] - 1] - n_log_n[right[c]]
        left[c] += 1
        right[c] -= 1
        k_left += left[c] == 1
        k_right -= right[c] == 0
        lower, upper = n_log_n[edge] - sum_left, n_log_n[n - edge] - sum_right
        if values[edge - 1] < values[edge] and lower + upper < least - 1e-9:
            best, least = edge, lower + upper
            cost = k_left * lower / edge + k_right * upper / (n - edge) - k * whole / n
    if k < 2 or not best:
        return 0
    cost += math.log2(n - 1) + k * math.log2(3.0) + math.log2(1 - 2 * 3.0**-k)
    return best if whole - least > cost else 0
