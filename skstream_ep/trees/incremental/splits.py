"""Deciding whether a leaf splits, and splitting it."""

import numpy as np

from skstream_ep._utils.compiling import Index, inlined_kernel, inner_kernel
from skstream_ep.trees.incremental.forest import COUNT, UNSTARTED, Forest
from skstream_ep.trees.incremental.gains import (
    gaussians,
    score_categories,
    score_thresholds,
    share_below,
)
from skstream_ep.trees.incremental.lanes import LANES, full, lane
from skstream_ep.trees.incremental.leaves import total
from skstream_ep.trees.nodes import LEAF

MIN_GAIN = 1e-5
NOISE_GAIN = 5.0  # times classes over rows; a feature of noise rarely gains more
MAX_WAIT = 0.25  # a leaf far from splitting waits until it has grown by this share
TRACE = 1e-12  # of a parent's counts, which answers for a branch that no row has taken


@inlined_kernel
def bound_scale(forest: Forest, slot: Index) -> float:
    """The slot's weight times its squared split bound; 0 if it has seen one class."""
    n_present = 0
    for label in range(forest.classes.shape[1]):
        n_present += forest.classes[slot, label]["cell"] >= 0
    return forest.bound_scale[n_present]


@inner_kernel
def best_feature(forest: Forest, work: np.void, slot: Index) -> tuple[int, int, float, float]:
    """The best watched feature or -1, its first tally, its gain, and the runner-up's gain.

    The gains of the numeric features must be in the workspace.
    """
    best, best_start, best_gain, second_gain, start = -1, 0, MIN_GAIN, 0.0, 0
    for i in range(forest.state[0]["n_watched"]):
        width, gain = forest.widths[forest.watched[slot, i]], work["gains"][i]
        if width > 0:
            gain = score_categories(forest, work, slot, start, width)
        if gain > best_gain:
            best, best_start, best_gain, second_gain = i, start, gain, best_gain * (best >= 0)
        elif gain > second_gain:
            second_gain = gain
        start += width
    return best, best_start, best_gain, second_gain


@inlined_kernel
def is_due(forest: Forest, at: Index) -> bool:
    """Whether a leaf has learned enough since it last tried to split."""
    slot = forest.nodes[at]["slot"]
    return slot >= 0 and forest.slots[slot]["weight"] >= forest.slots[slot]["next_attempt"]


@inlined_kernel
def _may_be_noise(forest: Forest, slot: Index, gain: float, scale: float) -> bool:
    """Whether noise could gain as much, in the two cases where the bound does not guard enough.

    A lone feature has no rival to lead. And beside a column of over 64 categories, repeated rows
    would pass the bound and part the rows before any category had enough of them.
    """
    state, weight, squares = forest.state[0], forest.slots[slot]["weight"], 0.0
    for label in range(forest.classes.shape[1]):
        squares += forest.classes[slot, label]["squared_weight"]
    n_rows, tie = weight * weight / squares, state["tie_threshold"]
    is_early = (forest.category_sets.shape[1] > 1) & (n_rows * tie * tie < scale)
    is_slight = gain * n_rows < NOISE_GAIN * forest.counts.shape[1]
    return is_slight & (is_early | (state["n_watched"] == 1))


@inner_kernel
def split_if_clear(forest: Forest, work: np.void, at: Index, evidence: float) -> bool:
    """Split if the best feature leads by more than the bound, or the bound is below a tie.

    The numeric gains in the workspace rest on rows that weigh `evidence`.
    """
    state, slot = forest.state[0], np.int64(forest.nodes[at]["slot"])
    record, scale = forest.slots[slot], bound_scale(forest, slot)
    weight, wait = record["weight"], 0.0
    if scale > 0:
        i, start, gain, second_gain = best_feature(forest, work, slot)
        if _may_be_noise(forest, slot, gain, scale):
            i = -1
        bound = max(gain - second_gain, state["tie_threshold"])  # at which it would split
        lacking = scale / (bound * bound) - evidence
        lacking -= (total(forest.counts[at]) - weight) * state["counts_inherited"]
        if i >= 0 and lacking < 0 and _split(forest, work, at, i, start):
            forest.nodes[at]["gain"] = gain * weight
            return True
        wait = lacking if i >= 0 and lacking < MAX_WAIT * weight else MAX_WAIT * weight
    record["next_attempt"] = weight + max(wait, state["grace_period"])
    return False


@inlined_kernel
def attempt_split(forest: Forest, work: np.void, at: Index) -> None:
    slot = np.int64(forest.nodes[at]["slot"])
    score_thresholds(forest, work, slot)
    split_if_clear(forest, work, at, forest.slots[slot]["weight"])


@inlined_kernel
def new_leaves(forest: Forest, count: int) -> int:
    """Take `count` nodes as empty leaves; return the first."""
    first = forest.state[0]["n_nodes"]
    forest.state[0]["n_nodes"] += count
    for at in range(first, first + count):
        forest.nodes[at]["feature"], forest.nodes[at]["slot"] = LEAF, UNSTARTED
    return first


@inlined_kernel
def _split(forest: Forest, work: np.void, at: Index, i: int, start: int) -> bool:
    """Split a leaf on its i-th watched feature, if there is room."""
    state, node, counts, branches = (
        forest.state[0],
        forest.nodes[at],
        forest.counts,
        work["branches"],
    )
    slot = np.int64(node["slot"])
    feature = forest.watched[slot, i]
    width, threshold, n_children = forest.widths[feature], work["thresholds"][i], 2
    if width > 0:
        score_categories(forest, work, slot, start, width)
        threshold, n_children = np.nan, work["n_branches"]
    if state["n_nodes"] + n_children + 2 * len(forest.roots) > len(forest.nodes):
        return False
    first = new_leaves(forest, n_children)
    for word in range(forest.category_sets.shape[1]):
        forest.category_sets[at, word] = 0
    for code in range(width * (n_children == 2)):
        forest.category_sets[at, code >> 6] |= branches[code] << (code & 63)
    for label in range(counts.shape[1]):
        for child in range(first, first + n_children):
            counts[child, label] = TRACE * counts[at, label]
        cell = forest.classes[slot, label]["cell"]
        if cell >= 0 and width == 0:
            spread = gaussians(forest.moments, cell, i // LANES)
            below = lane(share_below(spread, full(threshold)), i % LANES)
            known = forest.moments[cell, i // LANES, COUNT + i % LANES]
            counts[first, label] += known * below
            counts[first + 1, label] += known * (1 - below)
        for code in range(width * (cell >= 0)):
            if forest.tallies[cell, start + code] > 0 and branches[code] < n_children:
                counts[first + branches[code], label] += forest.tallies[cell, start + code]
    node["missing_child"] = first
    for child in range(first + 1, first + n_children):
        if total(counts[child]) > total(counts[node["missing_child"]]):
            node["missing_child"] = child
    node["feature"], node["threshold"] = feature, threshold
    node["first_child"], node["n_children"] = first, n_children
    if not state["counts_at_splits"]:
        node["slot"] = UNSTARTED
    return True
