"""Growing a tree row by row, and asking it."""

import numpy as np

from skstream_ep._utils.compiling import Index, inlined_kernel, inner_kernel, kernel
from skstream_ep._utils.random import uniform
from skstream_ep.trees.incremental.forest import (
    ADAPTIVE,
    BATCH_ROWS,
    MAX_ROUTED,
    SUBSET_PER_LEAF,
    UNSTARTED,
    Forest,
    has_room,
    in_rows,
    opened,
)
from skstream_ep.trees.incremental.leaves import (
    answer_by_counts,
    answers_by_bayes,
    bayes_class,
    largest,
    observe,
    read_row,
    to_probabilities,
    total,
)
from skstream_ep.trees.incremental.splits import attempt_split, is_due, new_leaves
from skstream_ep.trees.nodes import LEAF, child_for, route

NO_ANSWER = BATCH_ROWS  # the column of scores that nobody reads
CLEAR_LEAD = 30.0  # in rows; past it a sample of the rows keeps an adaptive leaf's score


@inlined_kernel
def drop_routes(forest: Forest, work: np.void) -> None:
    """Every kernel that finds leaves starts with this, since the routes are of earlier rows."""
    for tree in range(len(forest.roots)):
        work["routed_until"][tree % MAX_ROUTED] = 0


@inner_kernel
def _draw_subset(state: np.void, n_features: int, subset: np.ndarray) -> None:
    """Fill `subset` with distinct random features, ascending."""
    n_drawn = 0
    for feature in range(n_features):
        state["n_draws"] += 1
        luck = uniform(state["key"], state["n_draws"])
        if luck * (n_features - feature) < state["n_watched"] - n_drawn:
            subset[n_drawn] = feature
            n_drawn += 1


@kernel
def draw_patch(state: np.ndarray, n_features: int, subset: np.ndarray) -> None:
    _draw_subset(state[0], n_features, subset)


@inner_kernel
def replant(forest: Forest, work: np.void, tree: int) -> None:
    """Replace a tree by one empty leaf."""
    forest.roots[tree] = new_leaves(forest, 1)
    work["routed_until"][tree % MAX_ROUTED] = 0


@inlined_kernel
def promote(forest: Forest, work: np.void, spare: int, tree: int) -> None:
    """Put a spare tree in the place of another. The spare must then be replanted."""
    forest.roots[tree] = forest.roots[spare]
    work["routed_until"][tree % MAX_ROUTED] = 0


@inner_kernel
def start_slot(forest: Forest, tree: int, at: Index) -> None:
    state = forest.state[0]
    slot = forest.nodes[at]["slot"] = state["n_slots"]
    state["n_slots"] += 1
    forest.slots[slot]["next_attempt"], forest.slots[slot]["newest_row"] = state["grace_period"], -1
    for label in range(forest.classes.shape[1]):
        forest.classes[slot, label]["cell"] = -1
    for i in range(forest.watched.shape[1]):
        forest.watched[slot, i] = forest.subsets[tree, i]
    if state["subset_rule"] == SUBSET_PER_LEAF:
        _draw_subset(state, len(forest.widths), forest.watched[slot])


@inlined_kernel
def learn_at_leaf(
    forest: Forest,
    work: np.void,
    tree: int,
    at: Index,
    X: np.ndarray,
    row: int,
    label: int,
    weight: float,
    column: int,
) -> int:
    """Return what a leaf predicts for a row, then learn the row with a weight that may be 0.

    Naive Bayes, if it gave the answer, leaves its scores in `column` of the workspace. With
    NO_ANSWER there, the result means nothing and the leaf may spare itself predicting.
    """
    state, node, own = forest.state[0], forest.nodes[at], np.uint32(label)
    if node["slot"] == UNSTARTED and weight > 0:
        start_slot(forest, tree, at)
    slot, predicted = np.int64(node["slot"]), largest(forest.counts[at])
    forest.counts[at, own] += weight
    if slot < 0:
        return predicted
    record, n_categories = forest.slots[slot], read_row(forest, work, slot, X, row)
    by_bayes = answers_by_bayes(state, record)
    stake = weight if state["leaf_rule"] == ADAPTIVE else 0.0  # in the contest of the two rules
    if column == NO_ANSWER:
        by_bayes = False
        if abs(record["bayes_lead"]) > CLEAR_LEAD:
            stake *= 4 * (np.int64(record["weight"]) & 48 == 0)  # 16 rows in each 64
    if by_bayes | ((stake > 0) & (record["weight"] > 0)):
        bayes = bayes_class(forest, work, slot, n_categories, column if by_bayes else NO_ANSWER)
        record["bayes_lead"] += stake * ((bayes == label) - (predicted == label))
        if by_bayes:
            predicted, work["is_log"][column] = bayes, 1
    if weight > 0:
        observe(forest, work, at, n_categories, own, weight)
    return predicted


@inlined_kernel
def find_leaf(forest: Forest, work: np.void, tree: int, X: np.ndarray, row: int) -> Index:
    """A row's leaf. Rows must come in order, since they are routed a batch ahead."""
    nodes, sets, at = forest.nodes, forest.category_sets, np.uint32(forest.roots[tree])
    if 0 <= tree < MAX_ROUTED:
        place = row & (BATCH_ROWS - 1)
        if row >= work["routed_until"][tree]:
            stop = work["routed_until"][tree] = row - place + BATCH_ROWS
            route(nodes, at, X[row:stop], work["leaves"][tree][place:], work["busy"], sets)
        at = work["leaves"][tree, place]
    while nodes[at]["feature"] != LEAF:  # it may have split since
        at = np.uint32(child_for(nodes[at], X[row, nodes[at]["feature"]], sets, at))
    return at


@inlined_kernel
def learn_row(
    forest: Forest,
    work: np.void,
    tree: int,
    X: np.ndarray,
    row: int,
    label: int,
    weight: float,
    column: int = 0,
) -> int:
    """`learn_at_leaf` for the row's leaf, which then splits if it should."""
    at = find_leaf(forest, work, tree, X, row)
    predicted = learn_at_leaf(forest, work, tree, at, X, row, label, weight, column)
    if is_due(forest, at):
        attempt_split(forest, work, at)
    return predicted


@kernel
def learn_rows(
    table: np.ndarray,
    workspace: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    first: int,
) -> int:
    """Teach the first tree rows for as long as there is room; return where it stopped."""
    forest, work = opened(table), workspace[0]
    drop_routes(forest, work)
    for row in range(first, len(y)):
        if not has_room(forest):
            return row
        amount = in_rows(forest.state[0], weight[row])
        learn_row(forest, work, 0, X, row, y[row], amount, NO_ANSWER)
    return len(y)


@inlined_kernel
def answer_batch(forest: Forest, work: np.void, tree: int, X: np.ndarray) -> None:
    """Put a tree's probabilities for up to BATCH_ROWS rows in the workspace's scores."""
    leaves, root = work["leaves"][0], np.uint32(forest.roots[tree])
    route(forest.nodes, root, X, leaves, work["busy"], forest.category_sets)
    for row in range(len(X)):
        slot = np.int64(forest.nodes[leaves[row]]["slot"])
        if slot >= 0 and answers_by_bayes(forest.state[0], forest.slots[slot]):
            bayes_class(forest, work, slot, read_row(forest, work, slot, X, row), row)
            work["is_log"][row] = 1
        else:
            answer_by_counts(forest, work, leaves[row], row)
    to_probabilities(work, forest.counts.shape[1], len(X))


@kernel
def add_votes(
    table: np.ndarray,
    workspace: np.ndarray,
    votes: np.ndarray,
    offset: int,
    n_trees: int,
    scale: float,
    X: np.ndarray,
    summed: np.ndarray,
) -> None:
    """Add to `summed` the first trees' probabilities, times `scale` and their shares of the votes.

    Their own votes start at `offset`. If no tree has a vote, all count alike.
    """
    forest, work = opened(table), workspace[0]
    all_votes = total(votes)
    for tree in range(n_trees):
        share = scale * (votes[offset + tree] / all_votes if all_votes > 0 else 1 / len(votes))
        for first in range(0, len(X) if share > 0 else 0, BATCH_ROWS):
            batch = X[first : first + BATCH_ROWS]
            answer_batch(forest, work, tree, batch)
            for label in range(forest.counts.shape[1]):
                for i in range(len(batch)):
                    summed[np.uint64(first + i), label] += share * work["scores"][label, i]
