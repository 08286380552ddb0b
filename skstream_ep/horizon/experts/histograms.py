"""Choosing a boosted tree's splits, from histograms of sampled gradients."""

from typing import NamedTuple

import numpy as np

from skstream_ep._utils.compiling import Index, inlined_kernel, inner_kernel, kernel, vector_kernel

N_BINS = 64
MISSING_BIN = N_BINS - 1
RIDGE = 10.0  # added to the curvature of each leaf
MIN_CURVATURE = 1.0  # on each side of a split
CATEGORY_RIDGE = 20.0
LOW_BITS = 2**32 - 1  # a histogram cell holds a gradient above these and a curvature in them
FULL_SCALE = 2.0**30
PLACE_BITS = 2 * N_BINS - 1


class SplitSample(NamedTuple):
    """What one tree's splits are chosen on."""

    bins: np.ndarray  # of all the rows
    rows: np.ndarray
    cells: np.ndarray  # each sampled row's gradient and curvature, as whole numbers
    unit: float  # what 1 stands for in them
    cut_costs: np.ndarray  # by feature
    category_cost: float
    tried: np.ndarray
    is_nominal: np.ndarray


class SplitSpace(NamedTuple):
    """Working arrays for one tree."""

    histograms: np.ndarray  # by node, tried feature and bin
    bins: np.ndarray  # by sampled row and tried feature
    nodes: np.ndarray  # of each sampled row
    listed: np.ndarray  # the sampled rows in the nodes that are counted
    is_counted: np.ndarray  # by node; its sibling's histogram is found by subtraction
    places: np.ndarray  # by node: its feature's place among those tried
    order: np.ndarray  # in which a feature's categories are scanned
    keys: np.ndarray
    lefts: np.ndarray  # the sum on the left of each cut

    @classmethod
    def sized(cls, histograms: np.ndarray, n_rows: int) -> SplitSpace:
        histograms.fill(0)
        return cls(
            histograms,
            np.empty((n_rows, histograms.shape[1]), dtype=np.uint8),
            np.zeros(n_rows, dtype=np.uint8),
            np.arange(n_rows + 1, dtype=np.uint32),
            np.zeros(2 * len(histograms), dtype=np.uint8),
            np.zeros(2 * len(histograms), dtype=np.uint8),
            np.empty(N_BINS, dtype=np.uint8),
            np.empty(N_BINS),
            np.empty(2 * N_BINS, dtype=np.int64),
        )


@vector_kernel
def draw_rows(
    proba: np.ndarray,
    truth: np.ndarray,
    weight: np.ndarray,
    luck: np.ndarray,
    n_wanted: float,
    sizes: np.ndarray,
    rows: np.ndarray,
    cells: np.ndarray,
) -> tuple[np.int64, float, float]:
    """Draw rows by the size of their gradients.

    Return how many, the unit of their cells, and the mean gain of one cut on noise.
    """
    total = np.float32(0)
    for row in range(len(proba)):
        curvature = proba[row] * (np.float32(1) - proba[row])
        sizes[row] = weight[row] * (abs(proba[row] - truth[row]) + curvature)
        total += sizes[row]
    bar, n, mass = np.float32(total / n_wanted), np.uint64(0), 1e-30
    for row in range(len(proba)):
        rows[n] = row
        n += np.uint64(sizes[row] > bar * luck[row])
    for i in range(n):
        mass += np.float64(max(sizes[rows[i]], bar))
    squares, bend = 0.0, 1e-30
    for i in range(n):
        row = rows[i]
        scale = weight[row] * max(bar / sizes[row], 1) * (FULL_SCALE / mass)
        gradient, curvature = proba[row] - truth[row], proba[row] * (1 - proba[row])
        cells[i] = (np.int64(scale * gradient) << 32) + np.int64(scale * curvature)
        squares, bend = squares + (scale * gradient) ** 2, bend + scale * curvature
    return np.int64(n), mass / FULL_SCALE, squares / bend * (mass / FULL_SCALE)


@inlined_kernel
def _worth(gradient: Index, curvature: Index, ridge: np.float32) -> np.float32:
    return np.float32(gradient) * np.float32(gradient) / (np.float32(curvature) + ridge)


@inlined_kernel
def _order_categories(histogram: np.ndarray, ridge: np.float32, work: SplitSpace) -> int:
    """List the categories that are present in the order of their steps; return how many."""
    n = 0
    for code in range(N_BINS):
        work.order[n] = code
        n += histogram[code] != 0
    for i in range(n):
        code, at = work.order[i], i
        key = (histogram[code] >> 32) / ((histogram[code] & LOW_BITS) + ridge)
        while at and work.keys[at - 1] > key:
            work.keys[at], work.order[at] = work.keys[at - 1], work.order[at - 1]
            at -= 1
        work.keys[at], work.order[at] = key, code
    return n


@inlined_kernel
def _best_place(lefts: np.ndarray, n: int, total: int, ridge: np.float32, least: int) -> np.int32:
    """Of the first n sums in `lefts`, the best left side: its worth's bits, ending in its place.

    Positive floats are ordered as their bits are, so one maximum finds both, without a branch.
    """
    best, gradient, curvature = np.int32(0), np.int32(total >> 32), np.int32(total)
    for i in range(n):
        left, bend = np.int32(lefts[i] >> 32), np.int32(lefts[i])
        right, rest = np.int32(gradient - left), np.int32(curvature - bend)
        worth = np.float32(_worth(left, bend, ridge) + _worth(right, rest, ridge))
        bits = np.int32((worth.view(np.int32) | PLACE_BITS) - i)
        best = max(best, bits if min(bend, rest) >= np.int32(least) else np.int32(0))
    return best


@inner_kernel
def _best_cut(
    histogram: np.ndarray, is_nominal: bool, sample: SplitSample, work: SplitSpace
) -> tuple[float, np.uint64, bool]:
    """The gain of a feature's best cut, its mask, and whether the right side is the lighter."""
    unit, lefts, total = sample.unit, work.lefts, 0
    ridge = np.float32((CATEGORY_RIDGE if is_nominal else RIDGE) / unit)
    if is_nominal:
        n = _order_categories(histogram, ridge, work)
        for i in range(n):
            lefts[i] = total = total + histogram[work.order[i]]
    else:
        n = N_BINS
        for i in range(N_BINS):
            lefts[i] = total = total + histogram[i]
        if histogram[MISSING_BIN]:  # then each cut again, with the missing values on the left
            n = 2 * N_BINS
            for i in range(N_BINS):
                lefts[N_BINS + i] = lefts[min(i, MISSING_BIN - 1)] + histogram[MISSING_BIN]
    best = _best_place(lefts, n, total, ridge, int(min(MIN_CURVATURE / unit, FULL_SCALE)) + 1)
    if not best:
        return 0.0, np.uint64(0), True
    at, one, mask = ~best & PLACE_BITS, np.uint64(1), np.uint64(0)
    if is_nominal:
        for i in range(at + 1, n):
            mask |= one << work.order[i]
    else:
        mask = (~one << np.uint64(at % N_BINS)) ^ np.uint64(at // N_BINS) << np.uint64(MISSING_BIN)
    unsplit = _worth(total >> 32, total & LOW_BITS, np.float32(RIDGE / unit))
    gain = np.float64(np.int32(best).view(np.float32) - unsplit) * unit
    gain -= sample.category_cost * max(n - 3, 0) * is_nominal
    return gain, mask, 2 * (lefts[at] & LOW_BITS) > (total & LOW_BITS)


@kernel
def choose_splits(
    sample: SplitSample,
    work: SplitSpace,
    features: np.ndarray,
    masks: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Choose a tree's splits, a level at a time."""
    histograms, bins, nodes, n_tried = work.histograms, work.bins, work.nodes, len(sample.tried)
    for i in range(len(nodes)):
        line = sample.bins[sample.rows[i]]
        for j in range(n_tried):
            bins[i, j] = line[np.uint64(sample.tried[j])]
    first, n_listed = 0, np.uint64(len(nodes))
    while True:
        for at in range(n_listed):
            i = work.listed[at]
            histogram, line, cell = histograms[nodes[i]], bins[i], sample.cells[i]
            for j in range(n_tried):
                histogram[j, line[j]] += cell
        for node in range(first, 2 * first + 1):
            best, is_right_lighter = 0.0, True
            if node and not work.is_counted[node]:
                parent, sibling = histograms[(node - 1) // 2], histograms[node - 1 + node % 2 * 2]
                for j in range(n_tried):
                    for code in range(N_BINS):
                        histograms[node, j, code] = parent[j, code] - sibling[j, code]
            for j in range(n_tried if node == 0 or masks[(node - 1) // 2] else 0):
                feature = sample.tried[j]
                gain, mask, is_lighter = _best_cut(
                    histograms[node, j], sample.is_nominal[feature], sample, work
                )
                gain -= sample.cut_costs[feature]
                if gain > best:
                    best, is_right_lighter = gain, is_lighter
                    features[node], masks[node], work.places[node] = feature, mask, j
            gains[features[node]] += best
            work.is_counted[2 * node + 1 + is_right_lighter] = 1
        first, n_listed = 2 * first + 1, np.uint64(0)
        if first == len(masks):
            return
        for i in range(len(nodes)):
            at = nodes[i]
            nodes[i] = child(at, masks[at], bins[i, work.places[at]])
            work.listed[n_listed] = i
            n_listed += work.is_counted[nodes[i]]


@inlined_kernel
def child(node: np.uint8, mask: np.uint64, code: np.uint8) -> np.uint8:
    return np.uint8(np.uint64(2 * node + 1) + ((mask >> code) & np.uint64(1)))
