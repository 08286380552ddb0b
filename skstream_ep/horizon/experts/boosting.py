"""Gradient-boosted trees on binned rows.

A tree is complete and kept in level order. Each node has a feature, and a 64-bit mask of the bins
that go right, which serves numbers, categories and missing values alike. A tree's splits are chosen
for one class, on a sample of the rows with the largest gradients (Ibragimov and Gusev's minimal
variance sampling). Its leaves then get values for all classes from all the rows.
"""

from typing import NamedTuple

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.compiling import inlined_kernel, inner_kernel, kernel, vector_kernel

N_BINS = 64
MISSING_BIN = N_BINS - 1
EDGE_ROWS = 2048  # from which the bins' edges are taken
RIDGE = 10.0  # added to the curvature of each leaf
MAX_STEP = 3.0  # of a leaf, before the rate
MIN_CURVATURE = 1.0  # on each side of a split
CATEGORY_RIDGE = 20.0
# What a split must gain, in units of what one cut gains on noise; and more for each category.
CUT_COST, CATEGORY_COST = 3.0, 0.3
MIN_SAMPLED, SAMPLED_SHARE = 2000, 0.2  # of the rows, on which splits are chosen
FEATURE_SHARE, MIN_FEATURES, MAX_FEATURES = 0.5, 6, 48  # that one tree may use
TILE = 512  # rows that descend together
LOW_BITS = 2**32 - 1  # a histogram cell holds a gradient above these and a curvature in them
FULL_SCALE = 2.0**30


class BoostingPlan(NamedTuple):
    """How to fit."""

    n_trees: int
    depth: int
    rate: float
    merit: np.ndarray  # by feature: how often it is tried; never at 0
    caution: np.ndarray  # by feature: how many times the usual gain a split on it must bring


class BoostedTrees(NamedTuple):
    """A fitted model."""

    edges: np.ndarray  # by feature: the lower bounds of bins 1 to 62, and then infinity
    start: np.ndarray  # the logit of each class before any tree
    features: np.ndarray  # by tree and node
    masks: np.ndarray
    values: np.ndarray  # by tree, class and leaf
    gains: np.ndarray  # by feature

    def logits(self, X: np.ndarray) -> np.ndarray:
        """By class and row: after the first two thirds of the trees, and all."""
        logits = np.empty((2, len(self.start), len(X)), dtype=np.float32)
        bins, leaves = binned(X, self.edges), np.empty(len(X), dtype=np.uint8)
        trees, cut = (self.features, self.masks, self.values), 2 * len(self.masks) // 3
        logits[0] = self.start[:, None]
        _add_trees(*(array[:cut] for array in trees), bins, leaves, logits[0])
        logits[1] = logits[0]
        _add_trees(*(array[cut:] for array in trees), bins, leaves, logits[1])
        return logits


def binned(X: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The bin of each cell of the features that have edges."""
    bins = np.empty((len(X), len(edges)), dtype=np.uint8)
    _find_bins(X, edges, bins)
    return bins


def bin_edges(X: np.ndarray, is_nominal: np.ndarray) -> np.ndarray:
    """Edges at the quantiles of each feature, or between its values if they are few."""
    edges = np.full((X.shape[1], MISSING_BIN), np.inf, dtype=np.float32)
    for j, line in enumerate(np.sort(X.T)):
        line = line[: np.searchsorted(line, np.nan)]
        cuts = np.flatnonzero(line[1:] > line[:-1])
        if len(cuts) >= MISSING_BIN:
            wanted = np.linspace(0, cuts[-1], MISSING_BIN + 1)[1:-1]
            cuts = np.unique(cuts[cuts.searchsorted(wanted)])
        edges[j, : len(cuts)] = np.maximum(
            line[cuts] / 2 + line[cuts + 1] / 2, np.nextafter(line[cuts], np.inf)
        )
    edges[is_nominal, :-1] = np.arange(1, MISSING_BIN)
    return edges


def boost(block: Block, plan: BoostingPlan, rng: np.random.Generator) -> BoostedTrees:
    """Fit to float32 rows that hold every class."""
    X, y, weight, is_nominal = block.X, block.y, block.weight, block.arity > 0
    (n_rows, width), (n_trees, depth, rate, merit, caution) = X.shape, plan
    mass = np.bincount(y, weight)
    # Rare classes get their share of the edges, so that a tail which holds them is cut finely.
    chance = 1 + n_rows / len(mass) / np.bincount(y)[y]
    edges = bin_edges(X[rng.choice(n_rows, EDGE_ROWS, p=chance / chance.sum())], is_nominal)
    bins, shares = binned(X, edges), (mass / mass.sum()).astype(np.float32)
    merit = merit * np.isfinite(edges[:, 0]) + 1e-12 * (merit > 0)
    n_tried = min(
        max(int(FEATURE_SHARE * np.count_nonzero(merit > 1e-9)), MIN_FEATURES), MAX_FEATURES
    )
    n_tried = min(n_tried, np.count_nonzero(merit))
    model = BoostedTrees(
        edges,
        np.log(shares),
        np.zeros((n_trees, 2**depth - 1), dtype=np.uint32),
        np.zeros((n_trees, 2**depth - 1), dtype=np.uint64),
        np.zeros((n_trees, len(mass), 2**depth), dtype=np.float32),
        np.zeros(width),
    )
    proba = shares[:, None].repeat(n_rows, axis=1)
    truth = (y == np.arange(len(mass))[:, None]).astype(np.float32)
    weight, draws = weight.astype(np.float32), rng.random(2 * n_rows, dtype=np.float32)
    leaves, work = np.empty(n_rows, dtype=np.uint8), np.empty(n_rows, dtype=np.float32)
    rows, cells = np.empty(n_rows + 1, dtype=np.uint32), np.empty(n_rows + 1, dtype=np.int64)
    histograms = np.empty((2**depth, n_tried, N_BINS), dtype=np.int64)
    n_wanted, need = MIN_SAMPLED + SAMPLED_SHARE * n_rows, np.sqrt(shares * (1 - shares))
    for tree in range(n_trees):
        label = int(np.searchsorted(need.cumsum(), need.sum() * (tree * 0.618034 % 1)))
        luck = draws[rng.integers(n_rows) :][:n_rows]
        n, unit, noise = _sample(
            proba[label], truth[label], weight, luck, n_wanted, work, rows, cells
        )
        tried = np.argsort(rng.exponential(size=width) / (merit + 1e-300))[:n_tried]
        features, masks = model.features[tree], model.masks[tree]
        sample = _SplitSample(
            bins,
            rows[:n],
            cells[:n],
            unit,
            CUT_COST * noise * caution,
            CATEGORY_COST * noise,
            tried,
            is_nominal,
        )
        _grow(sample, _GrowthSpace.sized(histograms, n), features, masks, model.gains)
        _route(features, masks, bins, leaves)
        sums = np.zeros((len(mass), 2**depth), dtype=np.complex128)
        _sum_leaves(proba, truth, weight, leaves, sums)
        steps = np.clip(-sums.real / (sums.imag + RIDGE), -MAX_STEP, MAX_STEP)
        model.values[tree] = rate * (1 - 1 / len(mass)) * steps
        _tilt(proba, np.exp(model.values[tree]), leaves, work)
    return model


class _SplitSample(NamedTuple):
    """What one tree's splits are chosen on."""

    bins: np.ndarray  # of all the rows
    rows: np.ndarray
    cells: np.ndarray  # each sampled row's gradient and curvature, as whole numbers
    unit: float  # what 1 stands for in them
    cut_costs: np.ndarray  # by feature
    category_cost: float
    tried: np.ndarray
    is_nominal: np.ndarray


class _GrowthSpace(NamedTuple):
    histograms: np.ndarray  # by node, tried feature and bin
    bins: np.ndarray  # by sampled row and tried feature
    nodes: np.ndarray  # of each sampled row
    listed: np.ndarray  # the sampled rows in the nodes that are counted
    is_counted: np.ndarray  # by node; its sibling's histogram is found by subtraction
    places: np.ndarray  # by node: its feature's place among those tried
    order: np.ndarray  # in which a feature's bins are scanned
    keys: np.ndarray

    @classmethod
    def sized(cls, histograms: np.ndarray, n_rows: int) -> "_GrowthSpace":
        histograms.fill(0)
        return cls(
            histograms,
            np.empty((n_rows, histograms.shape[1]), dtype=np.uint8),
            np.zeros(n_rows, dtype=np.uint8),
            np.arange(n_rows + 1, dtype=np.uint32),
            *np.zeros((2, 2 * len(histograms)), dtype=np.uint8),
            np.empty(N_BINS, dtype=np.uint8),
            np.empty(N_BINS),
        )


@kernel
def _find_bins(X: np.ndarray, edges: np.ndarray, bins: np.ndarray) -> None:
    for row in range(len(X)):
        for j in range(len(edges)):
            value, below = X[row, j], np.int32(0)
            for at in range(MISSING_BIN):
                below += np.int32(edges[j, at] <= value)
            bins[row, j] = MISSING_BIN if np.isnan(value) else below


@vector_kernel
def _sample(
    proba: np.ndarray,
    truth: np.ndarray,
    weight: np.ndarray,
    luck: np.ndarray,
    n_wanted: float,
    sizes: np.ndarray,
    rows: np.ndarray,
    cells: np.ndarray,
) -> tuple[int, float, float]:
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
        mass += max(sizes[rows[i]], bar)
    squares, bend = 0.0, 1e-30
    for i in range(n):
        row = rows[i]
        scale = weight[row] * max(bar / sizes[row], 1) * (FULL_SCALE / mass)
        gradient, curvature = proba[row] - truth[row], proba[row] * (1 - proba[row])
        cells[i] = (np.int64(scale * gradient) << 32) + np.int64(scale * curvature)
        squares, bend = squares + (scale * gradient) ** 2, bend + scale * curvature
    return np.int64(n), mass / FULL_SCALE, squares / bend * (mass / FULL_SCALE)


@inlined_kernel
def _worth(cell: int, ridge: float) -> float:
    gradient = np.float64(cell >> 32)
    return gradient * gradient / (np.float64(cell & LOW_BITS) + ridge)


@inner_kernel
def _best_cut(
    histogram: np.ndarray, is_nominal: bool, sample: _SplitSample, work: _GrowthSpace
) -> tuple[float, np.uint64, bool]:
    """The gain of a feature's best cut, its mask, and whether the right side is the lighter."""
    unit = sample.unit
    ridge, least = (CATEGORY_RIDGE if is_nominal else RIDGE) / unit, MIN_CURVATURE / unit
    total = n = 0
    for code in range(N_BINS):
        total += histogram[code]
        work.order[n] = code
        n += histogram[code] != 0
    for i in range(n if is_nominal else 0):  # categories are scanned in the order of their steps
        code, at = work.order[i], i
        key = (histogram[code] >> 32) / ((histogram[code] & LOW_BITS) + ridge)
        while at and work.keys[at - 1] > key:
            work.keys[at], work.order[at] = work.keys[at - 1], work.order[at - 1]
            at -= 1
        work.keys[at], work.order[at] = key, code
    best, best_at, best_left, missing_left = 0.0, 0, 0, 0
    for side in range(1 + (histogram[MISSING_BIN] != 0 and not is_nominal)):
        left = histogram[MISSING_BIN] * side
        for i in range(n - 1 - side):
            left += histogram[work.order[i]]
            worth = _worth(left, ridge) + _worth(total - left, ridge)
            if worth > best and min(left & LOW_BITS, (total - left) & LOW_BITS) >= least:
                best, best_at, best_left, missing_left = worth, i, left, side
    one, mask = np.uint64(1), np.uint64(0)
    if is_nominal:
        for i in range(best_at + 1, n):
            mask |= one << work.order[i]
    else:
        mask = (~one << work.order[best_at]) ^ (np.uint64(missing_left) << np.uint64(MISSING_BIN))
    gain = (best - _worth(total, RIDGE / unit)) * unit
    gain -= sample.category_cost * max(n - 3, 0) * is_nominal
    return gain, mask, 2 * (best_left & LOW_BITS) > (total & LOW_BITS)


@kernel
def _grow(
    sample: _SplitSample,
    work: _GrowthSpace,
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
            nodes[i] = _child(at, masks[at], bins[i, work.places[at]])
            work.listed[n_listed] = i
            n_listed += work.is_counted[nodes[i]]


@inlined_kernel
def _child(node: np.uint8, mask: np.uint64, code: np.uint8) -> np.uint8:
    return np.uint8(np.uint64(2 * node + 1) + ((mask >> code) & np.uint64(1)))


@kernel
def _route(features: np.ndarray, masks: np.ndarray, bins: np.ndarray, leaves: np.ndarray) -> None:
    """Find each row's leaf. Rows descend side by side, so that their steps overlap."""
    for start in range(0, len(bins), TILE):
        tile, nodes, first = bins[start : start + TILE], leaves[start : start + TILE], 0
        for row in range(len(nodes)):
            nodes[row] = 0
        while first < len(masks):
            for row in range(len(nodes)):
                at = nodes[row]
                nodes[row] = _child(at, masks[at], tile[row, features[at]])
            first = 2 * first + 1
        for row in range(len(nodes)):
            nodes[row] -= first


@kernel
def _sum_leaves(
    proba: np.ndarray, truth: np.ndarray, weight: np.ndarray, leaves: np.ndarray, sums: np.ndarray
) -> None:
    """Add up each leaf's gradients as real parts, and its curvatures as imaginary ones."""
    for label in range(len(proba) == 2, len(proba)):
        chances, is_label, line = proba[label], truth[label], sums[label]
        for row in range(len(leaves)):
            chance = chances[row]
            gradient, curvature = chance - is_label[row], chance * (np.float32(1) - chance)
            line[leaves[row]] += complex(weight[row] * gradient, weight[row] * curvature)
    for leaf in range(sums.shape[1] if len(proba) == 2 else 0):
        sums[0, leaf] = complex(-sums[1, leaf].real, sums[1, leaf].imag)


@kernel
def _tilt(proba: np.ndarray, factors: np.ndarray, leaves: np.ndarray, totals: np.ndarray) -> None:
    """Multiply each row's odds by its leaf's factors."""
    for row in range(len(leaves)):
        totals[row] = 0
    for label in range(len(proba)):
        chances, line = proba[label], factors[label]
        for row in range(len(leaves)):
            chances[row] = chances[row] * line[leaves[row]] + np.float32(1e-15)
        for row in range(len(leaves)):
            totals[row] += chances[row]
    for label in range(len(proba)):
        chances = proba[label]
        for row in range(len(leaves)):
            chances[row] /= totals[row]


@kernel
def _add_trees(
    features: np.ndarray,
    masks: np.ndarray,
    values: np.ndarray,
    bins: np.ndarray,
    leaves: np.ndarray,
    logits: np.ndarray,
) -> None:
    for tree in range(len(masks)):
        _route(features[tree], masks[tree], bins, leaves)
        for label in range(len(logits)):
            sums, line = logits[label], values[tree, label]
            for row in range(len(leaves)):
                sums[row] += line[leaves[row]]
