"""CVFDT's kernels: counts over a sliding window at every node, and alternate subtrees."""

import math

import numpy as np

from skstream_ep._utils.compiling import Index, inlined_kernel, inner_kernel, kernel
from skstream_ep.trees.incremental.forest import (
    COUNT,
    HIGH,
    LOW,
    MEAN,
    SCATTER,
    UNSTARTED,
    Forest,
    has_room,
    in_rows,
    opened,
)
from skstream_ep.trees.incremental.gains import impurity, purity_term, score_thresholds
from skstream_ep.trees.incremental.growth import learn_at_leaf, replant, start_slot
from skstream_ep.trees.incremental.lanes import full, lane, load, sqrt, store, where
from skstream_ep.trees.incremental.leaves import observe, read_row, total
from skstream_ep.trees.incremental.ring import RowRing, store_row
from skstream_ep.trees.incremental.splits import attempt_split, best_feature, bound_scale, is_due
from skstream_ep.trees.nodes import LEAF, child_for

INHERITED_ROWS = 10  # the most that a parent's estimate counts for, since it never expires
WINNING_SCORE = 2.33  # of the sign test by which an alternate wins: 1%, one-sided
UNCOUNT, RECOUNT, LEARN = range(3)  # what is done with a row of the window
FREE, UNCONFIRMED, GROWING = range(3)  # an alternate is unconfirmed only during a check

ALTERNATE = np.dtype(
    [
        ("wins", np.float64),  # rows that only the alternate got right, fading at each check
        ("losses", np.float64),
        ("born", np.int64),
        ("status", np.int64),
    ],
    align=True,
)


@kernel
def slide(
    table: np.ndarray,
    workspace: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    first: int,
    position: int,
    window: RowRing,
    alternates: np.ndarray,
) -> int:
    """Learn rows and forget old ones for as long as there is room; return where it stopped."""
    forest, work = opened(table), workspace[0]
    length = len(window.rows)
    for row in range(first, len(y)):
        if not has_room(forest):
            return row
        now = position + row
        if now >= length:
            _count_everywhere(forest, work, window, alternates, now - length, UNCOUNT)
        store_row(window, now % length, X[row], y[row], in_rows(forest.state[0], weight[row]))
        _count_everywhere(forest, work, window, alternates, now, LEARN)
    return len(y)


@kernel
def count_again(
    table: np.ndarray,
    workspace: np.ndarray,
    window: RowRing,
    alternates: np.ndarray,
    positions: np.ndarray,
    action: int,
) -> None:
    """Take the rows at these positions out of the counts, or put them back."""
    forest, work = opened(table), workspace[0]
    for position in positions:
        _count_everywhere(forest, work, window, alternates, position, action)


@inner_kernel
def _count_everywhere(
    forest: Forest,
    work: np.void,
    window: RowRing,
    alternates: np.ndarray,
    position: int,
    action: int,
) -> None:
    """Count a row in the tree, and in the alternates on its path."""
    place = position % len(window.rows)
    tree, at, is_right = 0, forest.roots[0], False
    while tree >= 0:
        was_right = _count(forest, work, window, tree, position, action)
        if tree == 0:
            is_right = was_right
        alternates[tree]["wins"] += window.rows[place]["weight"] * (was_right > is_right)
        alternates[tree]["losses"] += window.rows[place]["weight"] * (was_right < is_right)
        tree = -1
        while tree < 0 and forest.nodes[at]["feature"] != LEAF:
            node = forest.nodes[at]
            if node["slot"] >= 0 and forest.slots[node["slot"]]["alternate"] > 0:
                tree = forest.slots[node["slot"]]["alternate"]
            at = child_for(
                node, window.X[place, node["feature"]], forest.category_sets, np.uint32(at)
            )


@inlined_kernel
def _count(
    forest: Forest, work: np.void, window: RowRing, tree: int, position: int, action: int
) -> bool:
    """Count a row at each node of its path; return whether a new row was predicted right."""
    X, place, at = window.X, position % len(window.rows), np.uint32(forest.roots[tree])
    label, weight = window.rows[place]["label"], window.rows[place]["weight"]
    weight = -weight if action == UNCOUNT else weight
    while True:
        node = forest.nodes[at]
        is_leaf = node["feature"] == LEAF
        if action == LEARN:
            _make_ready(forest, tree, at, label, position)
            if is_leaf:
                predicted = learn_at_leaf(forest, work, tree, at, X, place, label, weight, 0)
                if is_due(forest, at):
                    attempt_split(forest, work, at)
                return predicted == label
        slot = np.int64(node["slot"])
        has_seen = slot >= 0 and forest.slots[slot]["born"] <= position
        if has_seen and (action == LEARN or forest.classes[slot, label]["cell"] >= 0):
            forest.counts[at, label] = max(forest.counts[at, label] + weight, 0.0)
            forest.slots[slot]["next_attempt"] += weight
            observe(
                forest, work, at, read_row(forest, work, slot, X, place), np.uint32(label), weight
            )
        if is_leaf:
            return False
        at = np.uint32(child_for(node, X[place, node["feature"]], forest.category_sets, at))


@inlined_kernel
def _make_ready(forest: Forest, tree: int, at: np.uint32, label: int, position: int) -> None:
    """Start a node's statistics. An inner node waits if the leaves may need the last room."""
    node, state = forest.nodes[at], forest.state[0]
    room = min(len(forest.slots) - state["n_slots"], len(forest.moments) - state["n_cells"])
    if node["feature"] != LEAF and room <= len(forest.roots):
        if node["slot"] >= 0 and forest.classes[node["slot"], label]["cell"] < 0:
            node["slot"] = UNSTARTED
    elif node["slot"] == UNSTARTED:
        start_slot(forest, tree, at)
        forest.slots[node["slot"]]["born"] = position
        shrink = min(INHERITED_ROWS / total(forest.counts[at]), 1.0)
        for k in range(forest.counts.shape[1]):
            forest.counts[at, k] *= shrink


@kernel
def check_splits(
    table: np.ndarray,
    workspace: np.ndarray,
    alternates: np.ndarray,
    queue: np.ndarray,
    position: int,
    window_size: int,
    check_period: int,
) -> bool:
    """Start, drop and promote alternates, from the root down. Return whether one won."""
    forest, work = opened(table), workspace[0]
    for tree in range(1, len(alternates)):
        alternates[tree]["status"] = UNCONFIRMED if alternates[tree]["status"] else FREE
    queue[0], n_queued, n_done, has_won = forest.roots[0], 1, 0, False
    while n_done < n_queued:
        at = queue[n_done]
        n_done += 1
        node = forest.nodes[at]
        if node["slot"] >= 0:
            _tighten_ranges(forest, node["slot"])
            forest.slots[node["slot"]]["bayes_lead"] *= math.exp(-check_period / window_size)
            if node["feature"] != LEAF:
                has_won |= _check_split(forest, work, alternates, at, position, window_size)
        if node["feature"] != LEAF:
            for child in range(node["first_child"], node["first_child"] + node["n_children"]):
                queue[n_queued] = child
                n_queued += 1
    for tree in range(1, len(alternates)):
        if alternates[tree]["status"] == UNCONFIRMED:  # it has won, expired or lost its node
            alternates[tree]["status"] = FREE
            replant(forest, work, tree)
    return has_won


@inlined_kernel
def _tighten_ranges(forest: Forest, slot: Index) -> None:
    """Pull ranges in towards their means, since taking a row back cannot shrink them."""
    moments = forest.moments
    for label in range(forest.classes.shape[1]):
        cell = forest.classes[slot, label]["cell"]
        for group in range(moments.shape[1] if cell >= 0 else 0):
            count, mean = load(moments, (cell, group, COUNT)), load(moments, (cell, group, MEAN))
            reach = where(
                count > 0, 6 * sqrt(load(moments, (cell, group, SCATTER)) / count), -np.inf
            )
            store(moments, (cell, group, LOW), max(load(moments, (cell, group, LOW)), mean - reach))
            store(
                moments, (cell, group, HIGH), min(load(moments, (cell, group, HIGH)), mean + reach)
            )


@inlined_kernel
def _check_split(
    forest: Forest, work: np.void, alternates: np.ndarray, at: int, position: int, window_size: int
) -> bool:
    record = forest.slots[forest.nodes[at]["slot"]]
    tree = record["alternate"]
    if tree == 0:
        while tree < len(alternates) and (tree == 0 or alternates[tree]["status"] != FREE):
            tree += 1
        if tree < len(alternates) and _is_outdated(forest, work, at):
            record["alternate"], fresh = tree, alternates[tree]
            fresh["wins"], fresh["losses"], fresh["born"], fresh["status"] = 0, 0, position, GROWING
        return False
    rival, root = alternates[tree], forest.roots[tree]
    if rival["wins"] - rival["losses"] > WINNING_SCORE * math.sqrt(rival["wins"] + rival["losses"]):
        forest.nodes[at] = forest.nodes[root]
        for label in range(forest.counts.shape[1]):
            forest.counts[at, label] = forest.counts[root, label]
        for word in range(forest.category_sets.shape[1]):
            forest.category_sets[at, word] = forest.category_sets[root, word]
        return True
    if position - rival["born"] > window_size:
        record["alternate"] = 0
    else:
        rival["wins"], rival["losses"] = rival["wins"] / 2, rival["losses"] / 2
        rival["status"] = GROWING
    return False


@inlined_kernel
def _is_outdated(forest: Forest, work: np.void, at: int) -> bool:
    """Whether another split clearly beats the standing one on the rows in the window."""
    slot, tie = np.int64(forest.nodes[at]["slot"]), forest.state[0]["tie_threshold"]
    weight, scale = forest.slots[slot]["weight"], bound_scale(forest, slot)
    if weight < forest.state[0]["grace_period"] or scale == 0:
        return False
    score_thresholds(forest, work, slot)
    i, _, gain, _ = best_feature(forest, work, slot)
    lead, bound = gain - _standing_gain(forest, at), math.sqrt(scale / weight)
    return i >= 0 and (lead > bound or (bound < tie and lead > tie / 2))


@inlined_kernel
def _standing_gain(forest: Forest, at: int) -> float:
    """The gain of an inner node's split, from its children's class counts."""
    gini, first, counts = forest.state[0]["gini"], forest.nodes[at]["first_child"], forest.counts
    stop, weight, after, terms = first + forest.nodes[at]["n_children"], 1e-300, full(0), full(0)
    for child in range(first, stop):
        weight += total(counts[child])
    for label in range(counts.shape[1]):
        in_class = 0.0
        for child in range(first, stop):
            in_class += counts[child, label]
        terms += purity_term(full(in_class / weight), gini)
    for child in range(first, stop):
        child_terms = full(0)
        for label in range(counts.shape[1]):
            child_terms += purity_term(full(counts[child, label] / weight), gini)
        after += impurity(full(total(counts[child]) / weight), child_terms, gini)
    return lane(impurity(full(1), terms, gini) - after, 0)
