"""Where to cut numeric columns: into equal shares, or by Fayyad and Irani's MDLP."""

import math
from heapq import heappop, heappush

import numpy as np
from scipy.special import xlogy

from skstream_ep._utils.compiling import kernel

MAX_MDLP_CUTS = 63  # a column
HYBRID_CUTS = 3  # or one a class; on many rows, MDLP's own bins get too narrow to combine


def find_cuts(
    X: np.ndarray, y: np.ndarray, discretizer: str, n_bins: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the column and the value of each cut, ascending in both."""
    if discretizer == "quantile":
        return quantile_cuts(X, n_bins)
    if discretizer == "mdlp":
        return mdlp_cuts(X, y, MAX_MDLP_CUTS)
    column, cuts = mdlp_cuts(X, y, max(HYBRID_CUTS, n_bins - 1, len(np.unique(y))))
    uncut = np.setdiff1d(np.arange(X.shape[1]), column)
    position, more = quantile_cuts(X[:, uncut], n_bins)
    column, cuts = np.append(column, uncut[position]), np.append(cuts, more)
    order = np.argsort(column, kind="stable")
    return column[order], cuts[order]


def quantile_cuts(X: np.ndarray, n_bins: int) -> tuple[np.ndarray, np.ndarray]:
    """The cuts that give each of a column's bins an equal share of the rows."""
    ordered = np.array(X.T, order="C")
    ordered.sort(axis=1)
    edges = np.zeros((len(ordered), min(n_bins, len(X)) - 1), dtype=np.int64)
    _even_edges(ordered, edges)
    column, slot = np.nonzero(edges)
    edge = edges[column, slot]
    return column, round_between(ordered[column, edge - 1], ordered[column, edge])


def mdlp_cuts(X: np.ndarray, y: np.ndarray, max_cuts: int) -> tuple[np.ndarray, np.ndarray]:
    """The cuts that pay for their description length; in a column, the most informative first."""
    counts = np.arange(len(y) + 1)
    n_log_n = xlogy(counts, counts) / math.log(2)
    scratch = np.empty((2, y.max() + 1), dtype=np.int64)
    cuts = []
    for j, values in enumerate(X.T):
        order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
        values, labels = values[order], y[order]
        edges: list[int] = []
        offers: list[tuple[float, int, int, int]] = []
        spans = [(0, len(order))]
        while len(edges) < max_cuts:
            for start, stop in spans:
                edge, gain = _mdlp_edge(values[start:stop], labels[start:stop], n_log_n, scratch)
                if edge:
                    heappush(offers, (-gain, start, start + edge, stop))
            if not offers:
                break
            _, start, edge, stop = heappop(offers)
            edges.append(edge)
            spans = [(start, edge), (edge, stop)]
        cuts += [(j, values[edge - 1], values[edge]) for edge in sorted(edges)]
    column, below, above = np.array(cuts).reshape(-1, 3).T
    return column.astype(np.int64), round_between(below, above)


def round_between(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """A short decimal in [below, above), near the middle, so that patterns print exactly."""
    gap = above - below
    exponent = np.floor(np.log10(gap / 2, where=gap > 1e-300, out=np.full(gap.shape, -300.0)))
    up, down = 10.0 ** np.maximum(-exponent, 0), 10.0 ** np.maximum(exponent, 0)
    cut = np.round((below + gap / 2) * up / down) * down / up + 0.0  # + 0.0 clears a minus zero
    return np.where((below <= cut) & (cut < above), cut, below)


@kernel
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


@kernel
def _mdlp_edge(
    values: np.ndarray, y: np.ndarray, n_log_n: np.ndarray, counts: np.ndarray
) -> tuple[int, float]:
    """The size of the best cut's lower side, or 0 if MDLP refuses it; and its gain in bits."""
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
        return 0, 0.0
    cost += math.log2(n - 1) + k * math.log2(3.0) + math.log2(1 - 2 * 3.0**-k)
    return best if whole - least > cost else 0, whole - least
