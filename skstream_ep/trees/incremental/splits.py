"""Finding the best split of a leaf from its statistics, and making it."""

import math

import numpy as np
from numpy import float32

from skstream_ep._utils.compiling import Index, inlined_kernel, inner_kernel
from skstream_ep._utils.maths import log2, normal_cdf
from skstream_ep.trees.incremental.forest import (
    COUNT,
    HIGH,
    LOW,
    MEAN,
    N_THRESHOLDS,
    SCATTER,
    UNSTARTED,
    Forest,
    Scratch,
)
from skstream_ep.trees.incremental.leaves import find_ranges, total
from skstream_ep.trees.nodes import LEAF

MIN_BRANCH_SHARE = 0.01  # two branches must each take this much
FAR = 30.0  # standard deviations that stand for "beyond every value seen"


@inlined_kernel
def purity_term(share: float32, gini: bool) -> float32:
    """One class's part of a branch's purity: p^2, or p log2 p."""
    return share * share if gini else share * log2(share + float32(1e-30))


@inlined_kernel
def impurity(share: float32, terms: float32, gini: bool) -> float32:
    """A branch's share of the rows times its impurity, from the sum of its purity terms."""
    return share - terms / (share + float32(1e-30)) if gini else purity_term(share, gini) - terms


@inlined_kernel
def _threshold(low: float, high: float, step: int) -> float:
    return low + (high - low) * ((step + 1) * (1 / (N_THRESHOLDS + 1)))


@inlined_kernel
def _inverse_deviation(moments: np.ndarray, i: int) -> float:
    return math.sqrt((moments[COUNT, i] + 1e-20) / (moments[SCATTER, i] + 1e-280))


@inlined_kernel
def _standard_score(moments: np.ndarray, i: int, threshold: float, scale: float) -> float32:
    score = min(max((threshold - moments[MEAN, i]) * scale, -FAR), FAR)
    score = -FAR if threshold < moments[LOW, i] else score
    return float32(FAR if threshold >= moments[HIGH, i] else score)


@inner_kernel
def _tally_thresholds(forest: Forest, scratch: Scratch, slot: int) -> int:
    """For each threshold of each varying numeric feature, the left share and both impurities."""
    low, high = scratch.values[1], scratch.values[2]
    find_ranges(forest, slot, low, high)
    gini, per_weight = forest.state[0]["gini"] != 0, 1 / forest.slots[slot]["weight"]
    scores, shares = scratch.candidates[0], scratch.candidates[1]
    left, left_terms, right_terms = (
        scratch.candidates[2],
        scratch.candidates[3],
        scratch.candidates[4],
    )
    for j in range(len(left)):
        left[j] = left_terms[j] = right_terms[j] = 0
    n_candidates = 0
    for cell in forest.cell_of[slot]:
        if cell < 0:
            continue
        moments, n_candidates = forest.moments[cell], 0
        for i in range(len(low)):
            if high[i] > low[i]:
                scale, share = _inverse_deviation(moments, i), moments[COUNT, i] * per_weight
                for step in range(N_THRESHOLDS):
                    place = np.uint64(n_candidates + step)
                    scores[place] = _standard_score(
                        moments, i, _threshold(low[i], high[i], step), scale
                    )
                    shares[place] = share
                n_candidates += N_THRESHOLDS
        for j in range(n_candidates):
            below = shares[j] * normal_cdf(scores[j])
            left[j] += below
            left_terms[j] += purity_term(below, gini)
            right_terms[j] += purity_term(shares[j] - below, gini)
    return n_candidates


@inlined_kernel
def _unsplit(forest: Forest, slot: int, i: int) -> tuple[float32, float32]:
    """The share of rows that hold the slot's i-th feature, and their impurity."""
    gini, per_weight = forest.state[0]["gini"] != 0, 1 / forest.slots[slot]["weight"]
    present = terms = float32(0)
    for cell in forest.cell_of[slot]:
        if cell >= 0:
            share = float32(forest.moments[cell, COUNT, i] * per_weight)
            present += share
            terms += purity_term(share, gini)
    return present, impurity(present, terms, gini)


@inlined_kernel
def _nominal_impurity(forest: Forest, slot: int, start: int, stop: int, present: float32) -> float:
    gini, per_weight = forest.state[0]["gini"] != 0, 1 / forest.slots[slot]["weight"]
    after, n_branches = 0.0, 0
    for place in range(start, stop):
        branch = terms = float32(0)
        for cell in forest.cell_of[slot]:
            if cell >= 0 and forest.tallies[cell, place] > 0:
                share = float32(forest.tallies[cell, place] * per_weight)
                branch += share
                terms += purity_term(share, gini)
        if branch > 0:
            after += float(impurity(branch, terms, gini))
            n_branches += bool(branch > MIN_BRANCH_SHARE * present)
    return after if n_branches >= 2 else np.inf


@inner_kernel
def best_split(forest: Forest, scratch: Scratch, slot: int) -> tuple[int, float, float, float]:
    """The best watched feature (or -1), its threshold, its gain, and the runner-up's gain."""
    n_candidates = _tally_thresholds(forest, scratch, slot)
    gini = forest.state[0]["gini"] != 0
    low, high = scratch.values[1], scratch.values[2]
    after, present = scratch.candidates[0], scratch.candidates[1]
    left, left_terms, right_terms = (
        scratch.candidates[2],
        scratch.candidates[3],
        scratch.candidates[4],
    )
    before, j = scratch.values[0], 0
    for i in range(len(low)):
        if high[i] > low[i]:
            share, before[i] = _unsplit(forest, slot, i)
            for _ in range(N_THRESHOLDS):
                present[j] = share
                j += 1
    for j in range(n_candidates):
        right = present[j] - left[j]
        both = impurity(left[j], left_terms[j], gini) + impurity(right, right_terms[j], gini)
        allowed = min(left[j], right) > float32(MIN_BRANCH_SHARE) * present[j]
        after[j] = both if allowed else float32(np.inf)

    best, best_threshold, best_gain, second_gain = -1, np.nan, 1e-5, 0.0
    j = start = 0
    for i in range(len(low)):
        width, gain, threshold = forest.widths[forest.watched[slot, i]], 0.0, np.nan
        if high[i] > low[i]:
            first = last = 0
            for step in range(1, N_THRESHOLDS):
                if after[j + step] < after[j + first]:
                    first = last = step
                elif after[j + step] == after[j + first] and step == last + 1:
                    last = step
            gain = before[i] - after[j + first]
            threshold = _threshold(low[i], high[i], (first + last) // 2)  # amid a gap
            j += N_THRESHOLDS
        elif width > 0:
            share, unsplit = _unsplit(forest, slot, i)
            gain = float(unsplit) - _nominal_impurity(forest, slot, start, start + width, share)
            start += width
        second_gain = max(second_gain, min(gain, best_gain))
        if gain > best_gain:
            best, best_threshold, best_gain = i, threshold, gain
    return best, best_threshold, best_gain, second_gain


@inner_kernel
def standing_gain(forest: Forest, at: Index) -> float:
    """The gain of an inner node's split, from its children's class counts."""
    gini, first = forest.state[0]["gini"] != 0, forest.nodes[at]["first_child"]
    counts = forest.counts[first : first + forest.nodes[at]["n_children"]]
    weight, after, terms = 1e-300, 0.0, float32(0)
    for child in range(len(counts)):
        weight += total(counts[child])
    for label in range(counts.shape[1]):
        terms += purity_term(float32(total(counts[:, label]) / weight), gini)
    for child in range(len(counts)):
        child_terms = float32(0)
        for count in counts[child]:
            child_terms += purity_term(float32(count / weight), gini)
        after += float(impurity(float32(total(counts[child]) / weight), child_terms, gini))
    return float(impurity(float32(1), terms, gini)) - after


@inner_kernel
def new_leaves(forest: Forest, count: int) -> int:
    """Take `count` nodes as empty leaves; return the first."""
    first = forest.state[0]["n_nodes"]
    forest.state[0]["n_nodes"] += count
    for at in range(first, first + count):
        forest.nodes[at]["feature"], forest.nodes[at]["slot"] = LEAF, UNSTARTED
    return first


@inner_kernel
def make_split(forest: Forest, at: Index, i: int, threshold: float, gain: float) -> bool:
    """Split a leaf on its i-th watched feature, if there is room. It keeps its slot."""
    node = forest.nodes[at]
    slot = node["slot"]
    feature, n_children, start = forest.watched[slot, i], 2, 0
    for earlier in forest.watched[slot, :i]:
        start += forest.widths[earlier]
    if np.isnan(threshold):
        for cell in forest.cell_of[slot]:
            if cell >= 0 and forest.moments[cell, COUNT, i] > 0:
                n_children = max(n_children, int(forest.moments[cell, HIGH, i]) + 2)
    if forest.state[0]["n_nodes"] + n_children + 2 * len(forest.roots) > len(forest.nodes):
        return False
    first = new_leaves(forest, n_children)
    heaviest, most = first, 0.0
    for child in range(n_children):
        weight = 0.0
        for label in range(forest.counts.shape[1]):
            cell = forest.cell_of[slot, label]
            # A trace of the parent's counts answers for a branch that no row has taken.
            count = 1e-12 * forest.counts[at, label]
            if cell >= 0 and not np.isnan(threshold):
                moments = forest.moments[cell]
                score = _standard_score(moments, i, threshold, _inverse_deviation(moments, i))
                count += moments[COUNT, i] * normal_cdf(-score if child else score)
            elif cell >= 0 and child < n_children - 1:
                count += max(forest.tallies[cell, start + child], 0.0)
            forest.counts[first + child, label] = count
            weight += count
        if weight > most:
            heaviest, most = first + child, weight
    node["feature"], node["threshold"] = feature, threshold
    node["gain"] = gain * forest.slots[slot]["weight"]
    node["first_child"], node["n_children"], node["missing_child"] = first, n_children, heaviest
    return True
