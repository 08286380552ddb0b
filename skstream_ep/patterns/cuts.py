"""Where to cut numeric columns: into equal shares, or by Fayyad and Irani's MDLP."""

import math

import numpy as np

from skstream_ep._utils.compiling import inner_kernel, kernel

MAX_MDLP_CUTS = 63  # a column
HYBRID_CUTS = 3  # or one a class; on many rows, MDLP's own bins get too narrow to combine
SNAPPED_CUTS = 2


def find_cuts(
    X: np.ndarray, y: np.ndarray, discretizer: str, n_bins: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the column and the value of each cut, ascending in both.

    Until the end a cut is an *edge*: how many of its column's values lie below it, or 0 for none.
    """
    columns = np.ascontiguousarray(X.T)
    ordered = np.sort(columns, axis=1)
    edges = np.zeros((len(ordered), n_bins - 1), dtype=np.int64)
    _even_edges(ordered, edges)
    if discretizer == "snapped":
        j = np.flatnonzero(edges[:, -1])  # a column with a slot to spare has few values to part
        _snap(j, _best_edges(columns[j], ordered[j], y, min(SNAPPED_CUTS, n_bins - 1)), edges)
    elif discretizer == "mdlp":
        edges = _best_edges(columns, ordered, y, MAX_MDLP_CUTS)
    elif discretizer == "hybrid":
        n_classes = int(np.count_nonzero(np.bincount(y)))
        best = _best_edges(columns, ordered, y, max(HYBRID_CUTS, n_bins - 1, n_classes))
        edges = np.hstack([best, edges * ~best.any(axis=1, keepdims=True)])
    edges.sort(axis=1)
    column, slot = np.nonzero(edges)
    edge = edges[column, slot]
    return column, round_between(ordered[column, edge - 1], ordered[column, edge])


def _best_edges(columns: np.ndarray, ordered: np.ndarray, y: np.ndarray, most: int) -> np.ndarray:
    """Each column's edges that pay for their description length, the most informative first."""
    counts, edges = np.arange(len(y) + 1.0), np.zeros((len(ordered), most), dtype=np.int64)
    n_log_n = counts * np.log2(np.maximum(counts, 1))
    scratch = np.empty((2, y.max() + 1), dtype=np.int64), np.empty((most + 1, 4))
    _mdlp_edges(ordered, y.take(columns.argsort(axis=1)), n_log_n, *scratch, edges)
    return edges


def round_between(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """A short decimal in [below, above), near the middle, so that patterns print exactly."""
    gap = above - below
    exponent = np.floor(np.log10(gap / 2, where=gap > 1e-300, out=np.zeros(gap.shape)))
    up, down = 10.0 ** np.maximum(-exponent, 0), 10.0 ** np.maximum(exponent, 0)
    cut = np.round((below + gap / 2) * up / down) * down / up + 0.0  # + 0.0 clears a minus zero
    return np.where((below <= cut) & (cut < above), cut, below)


@kernel
def _even_edges(ordered: np.ndarray, edges: np.ndarray) -> None:
    """Write where each bin after the first starts; unused slots stay 0. Ties are never parted."""
    n_cuts = min(edges.shape[1], ordered.shape[1] - 1)
    for j in range(len(ordered)):
        values = ordered[j]
        n, n_steps = _n_present(values), 0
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
def _snap(columns: np.ndarray, best: np.ndarray, edges: np.ndarray) -> None:
    """Move the nearest of these columns' edges onto each of the best, the very best last."""
    for i, j in enumerate(columns):
        for k in range(best.shape[1] - 1, -1, -1):
            nearest = 0
            for slot in range(edges.shape[1]):
                if abs(edges[j, slot] - best[i, k]) < abs(edges[j, nearest] - best[i, k]):
                    nearest = slot
            if best[i, k]:
                edges[j, nearest] = best[i, k]


@inner_kernel
def _n_present(ordered: np.ndarray) -> int:
    n = len(ordered)
    while n and math.isnan(ordered[n - 1]):
        n -= 1
    return n


@kernel
def _mdlp_edges(
    ordered: np.ndarray,
    labels: np.ndarray,
    n_log_n: np.ndarray,
    counts: np.ndarray,
    bins: np.ndarray,
    edges: np.ndarray,
) -> None:
    """`bins` is room for each bin's start and stop, and the best edge in it with its gain."""
    starts, stops, offers, gains = bins[:, 0], bins[:, 1], bins[:, 2], bins[:, 3]
    for j in range(len(ordered)):
        starts[0], stops[0], parted = 0, _n_present(ordered[j]), 0
        for n in range(edges.shape[1]):
            for new in range(parted, n + 1, max(1, n - parted)):  # the two halves of the last cut
                rows = slice(int(starts[new]), int(stops[new]))
                edge, gain = _mdlp_edge(ordered[j, rows], labels[j, rows], n_log_n, counts)
                offers[new], gains[new] = starts[new] + edge, gain if edge else 0.0
            for other in range(n + 1):
                lead = gains[other] - gains[parted]
                if lead > 0 or (lead == 0 and starts[other] < starts[parted]):
                    parted = other
            if not gains[parted]:
                break
            edges[j, n] = offers[parted]
            starts[n + 1], stops[n + 1], stops[parted] = (
                offers[parted],
                stops[parted],
                offers[parted],
            )


@inner_kernel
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
