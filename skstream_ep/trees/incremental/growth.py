"""Growing a tree row by row, and asking it."""

import numpy as np

from skstream_ep._utils.compiling import Index, inlined_kernel, inner_kernel, kernel
from skstream_ep._utils.random import uniform
from skstream_ep.trees.incremental.forest import (
    ADAPTIVE,
    BATCH_ROWS,
    SUBSET_PER_LEAF,
    SUBSET_PER_TREE,
    UNSTARTED,
    Forest,
    Scratch,
    has_room,
)
from skstream_ep.trees.incremental.leaves import (
    answers_by_bayes,
    bayes_class,
    largest,
    leaf_proba,
    observe,
    read_row,
    total,
)
from skstream_ep.trees.incremental.splits import best_split, make_split, new_leaves
from skstream_ep.trees.nodes import leaf_for, route

MAX_WAIT = 0.25  # a leaf far from splitting waits until it has grown by this share


@kernel
def draw_subset(forest: Forest, subset: np.ndarray) -> None:
    """Fill `subset` with distinct random features, ascending."""
    state, n_features, n_drawn = forest.state[0], len(forest.widths), 0
    for feature in range(n_features):
        state["n_draws"] += 1
        if uniform(state["key"], state["n_draws"]) * (n_features - feature) < len(subset) - n_drawn:
            subset[n_drawn] = feature
            n_drawn += 1


@inner_kernel
def replant(forest: Forest, tree: int) -> None:
    """Replace a tree by one empty leaf."""
    forest.roots[tree] = new_leaves(forest, 1)
    if forest.state[0]["subset_rule"] == SUBSET_PER_TREE:
        draw_subset(forest, forest.subsets[tree])


@inner_kernel
def promote(forest: Forest, spare: int, tree: int) -> None:
    """Put a spare tree in the place of another, and leave the spare empty."""
    forest.roots[tree] = forest.roots[spare]
    for i in range(forest.subsets.shape[1]):
        forest.subsets[tree, i] = forest.subsets[spare, i]
    replant(forest, spare)


@inner_kernel
def start_slot(forest: Forest, tree: int, at: Index) -> None:
    state = forest.state[0]
    slot = forest.nodes[at]["slot"] = state["n_slots"]
    state["n_slots"] += 1
    forest.slots[slot]["next_attempt"] = state["grace_period"]
    for label in range(forest.cell_of.shape[1]):
        forest.cell_of[slot, label] = -1
    if state["subset_rule"] == SUBSET_PER_LEAF:
        draw_subset(forest, forest.watched[slot])
    else:
        for i in range(forest.watched.shape[1]):
            forest.watched[slot, i] = forest.subsets[tree, i]


@inlined_kernel
def bound_scale(forest: Forest, slot: int) -> float:
    """The slot's weight times its squared split bound; 0 if it has seen one class."""
    n_present = 0
    for cell in forest.cell_of[slot]:
        n_present += cell >= 0
    return forest.bound_scale[n_present]


@inner_kernel
def attempt_split(forest: Forest, scratch: Scratch, at: Index) -> None:
    """Split if the best feature leads by more than the bound, or the bound is below a tie."""
    state, slot = forest.state[0], forest.nodes[at]["slot"]
    record, scale = forest.slots[slot], bound_scale(forest, slot)
    weight, wait = record["weight"], 0.0
    if scale > 0:
        i, threshold, gain, second_gain = best_split(forest, scratch, slot)
        enough = scale / max(gain - second_gain, state["tie_threshold"]) ** 2
        enough -= total(forest.counts[at]) - weight  # as in MOA and river, inherited rows count
        if i >= 0 and weight > enough and make_split(forest, at, i, threshold, gain):
            if not state["counts_at_splits"]:
                forest.nodes[at]["slot"] = UNSTARTED
            return
        wait = MAX_WAIT * weight if i < 0 else min(enough - weight, MAX_WAIT * weight)
    record["next_attempt"] = weight + max(wait, state["grace_period"])


@inlined_kernel
def learn_at_leaf(
    forest: Forest,
    scratch: Scratch,
    tree: int,
    at: Index,
    X: np.ndarray,
    row: int,
    label: int,
    weight: float,
) -> int:
    """Return what a leaf predicts for a row, then learn the row with a weight that may be 0."""
    own = np.uint32(label)
    if forest.nodes[at]["slot"] == UNSTARTED and weight > 0:
        start_slot(forest, tree, at)
    slot, predicted = forest.nodes[at]["slot"], largest(forest.counts[at])
    forest.counts[at, own] += weight
    if slot < 0:
        return predicted
    record, by_bayes = forest.slots[slot], answers_by_bayes(forest, slot)
    n_categories = read_row(forest, scratch, slot, X, row)
    if by_bayes or (weight > 0 and forest.state[0]["leaf_rule"] == ADAPTIVE):
        bayes = bayes_class(forest, scratch, slot, n_categories)
        if bayes >= 0:
            record["bayes_lead"] += weight * ((bayes == label) - (predicted == label))
            predicted = bayes if by_bayes else predicted
    if weight > 0:
        observe(forest, scratch, at, n_categories, own, weight)
    return predicted


@inlined_kernel
def learn_row(
    forest: Forest,
    scratch: Scratch,
    tree: int,
    start: Index,
    X: np.ndarray,
    row: int,
    label: int,
    weight: float,
) -> int:
    """Learn a row at its leaf, from any node on its path; return what was predicted for it."""
    at = np.uint32(leaf_for(forest.nodes, start, X, row))
    predicted = learn_at_leaf(forest, scratch, tree, at, X, row, label, weight)
    slot = forest.nodes[at]["slot"]
    if (
        weight > 0
        and slot >= 0
        and forest.slots[slot]["weight"] >= forest.slots[slot]["next_attempt"]
    ):
        attempt_split(forest, scratch, at)
    return predicted


@kernel
def learn_rows(
    arrays: tuple,
    scratch: Scratch,
    X: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    start_row: int,
) -> int:
    """Teach the first tree rows for as long as there is room; return where it stopped."""
    forest, leaves = Forest(*arrays), scratch.routes[0]
    for first in range(start_row, len(y), BATCH_ROWS):
        batch = X[first : first + BATCH_ROWS]
        route(forest.nodes, forest.roots[0], batch, leaves, scratch.routes[1])
        for i in range(len(batch)):
            if not has_room(forest):
                return first + i
            # The leaf may have split since the batch was routed.
            start, row = np.int64(leaves[i]), first + i
            learn_row(forest, scratch, 0, start, batch, i, y[row], weight[row])
    return len(y)


@kernel
def add_votes(
    arrays: tuple,
    scratch: Scratch,
    votes: np.ndarray,
    offset: int,
    n_trees: int,
    X: np.ndarray,
    summed: np.ndarray,
) -> None:
    """Add each tree's probabilities, times its share of the votes, to `summed`."""
    forest, leaves, all_votes = Forest(*arrays), scratch.routes[0], total(votes)
    for tree in range(n_trees):
        share = votes[offset + tree] / all_votes if all_votes > 0 else 1 / len(votes)
        for first in range(0, len(X) if share > 0 else 0, BATCH_ROWS):
            batch, sums = X[first : first + BATCH_ROWS], summed[first : first + BATCH_ROWS]
            route(forest.nodes, forest.roots[tree], batch, leaves, scratch.routes[1])
            for i in range(len(batch)):
                leaf_proba(forest, scratch, leaves[i], batch, i)
                for label in range(sums.shape[1]):
                    sums[i, label] += share * scratch.scores[label]
