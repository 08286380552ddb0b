"""Gradient-boosted trees on binned rows.

A tree is complete and kept in level order. Each node has a feature, and a 64-bit mask of the bins
that go right, which serves numbers, categories and missing values alike. A tree's splits are chosen
for one class, on a sample of the rows with the largest gradients (Ibragimov and Gusev's minimal
variance sampling). Its leaves then get values for all classes from all the rows.
"""

from typing import NamedTuple

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.compiling import kernel
from skstream_ep.features.checks import check, check_indices
from skstream_ep.horizon.experts.histograms import (
    MISSING_BIN,
    N_BINS,
    RIDGE,
    SplitSample,
    SplitSpace,
    child,
    choose_splits,
    draw_rows,
)

EDGE_ROWS = 2048  # from which the bins' edges are taken
MAX_STEP = 3.0  # of a leaf, before the rate
# What a split must gain, in units of what one cut gains on noise; and more for each category.
CUT_COST, CATEGORY_COST = 2.0, 0.3
MIN_SAMPLED, SAMPLED_SHARE = 2000, 0.12  # of the rows, on which splits are chosen
FEATURE_SHARE, MIN_FEATURES, MAX_FEATURES = 0.5, 6, 40  # that one tree may use
TILE = 512  # rows that descend together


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
        cut, logits[0] = 2 * len(self.masks) // 3, self.start[:, None]
        for stage, at in enumerate([slice(cut), slice(cut, None)]):
            logits[stage] = logits[0]
            _add_trees(
                self.features[at], self.masks[at], self.values[at], bins, leaves, logits[stage]
            )
        return logits

    def _check_state(self) -> None:
        n_trees, n_nodes = self.masks.shape
        check(self.values.shape == (n_trees, len(self.start), n_nodes + 1), self)
        check(self.features.shape == self.masks.shape and n_nodes & (n_nodes + 1) == 0, self)
        check(self.edges.shape[1] == MISSING_BIN, self)
        check_indices(self.features, len(self.edges), self)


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
    n_tried = min(n_tried, int(np.count_nonzero(merit)))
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
        n, unit, noise = draw_rows(
            proba[label], truth[label], weight, luck, n_wanted, work, rows, cells
        )
        tried = np.argsort(rng.exponential(size=width) / (merit + 1e-300))[:n_tried]
        features, masks = model.features[tree], model.masks[tree]
        sample = SplitSample(
            bins,
            rows[:n],
            cells[:n],
            unit,
            CUT_COST * noise * caution,
            CATEGORY_COST * noise,
            tried,
            is_nominal,
        )
        choose_splits(sample, SplitSpace.sized(histograms, int(n)), features, masks, model.gains)
        _route(features, masks, bins, leaves)
        sums = np.zeros((len(mass), 2**depth), dtype=np.complex128)
        _sum_leaves(proba, truth, weight, leaves, sums)
        steps = np.clip(-sums.real / (sums.imag + RIDGE), -MAX_STEP, MAX_STEP)
        model.values[tree] = rate * (1 - 1 / len(mass)) * steps
        _tilt(proba, np.exp(model.values[tree]), leaves, work)
    return model


@kernel
def _find_bins(X: np.ndarray, edges: np.ndarray, bins: np.ndarray) -> None:
    for row in range(len(X)):
        for j in range(len(edges)):
            value, below = X[row, j], np.int32(0)
            for at in range(MISSING_BIN):
                below += np.int32(edges[j, at] <= value)
            bins[row, j] = MISSING_BIN if np.isnan(value) else below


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
                nodes[row] = child(at, masks[at], tile[row, features[at]])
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
