"""CVFDT's kernels: counts over a sliding window at every node, and alternate subtrees."""

import math
from typing import NamedTuple

import numpy as np

from skstream_ep._utils.compiling import inner_kernel, kernel
from skstream_ep.trees.incremental.forest import UNSTARTED, Forest, Scratch, has_room
from skstream_ep.trees.incremental.growth import bound_scale, learn_row, replant, start_slot
from skstream_ep.trees.incremental.leaves import observe, read_row, tighten_ranges, total
from skstream_ep.trees.incremental.splits import best_split, standing_gain
from skstream_ep.trees.nodes import LEAF, child_for

INHERITED_ROWS = 10  # the most that a parent's estimate counts for, since it never expires
WINNING_SCORE = 2.33  # of the sign test by which an alternate wins: 1%, one-sided

ALTERNATE = np.dtype(
    [
        ("wins", np.float64),  # rows that only the alternate got right, fading at each check
        ("losses", np.float64),
        ("born", np.int64),
        ("in_use", np.int64),
    ],
    align=True,
)


class Window(NamedTuple):
    """The newest rows, in a ring, and the record of each alternate; entry 0 is unused."""

    X: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    alternates: np.ndarray
    size: int
    check_period: int


@kernel
def slide(
    arrays: tuple,
    scratch: Scratch,
    X: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    first: int,
    position: int,
    window: Window,
) -> int:
    """Learn rows and forget old ones for as long as there is room; return where it stopped."""
    forest = Forest(*arrays)
    for row in range(first, len(y)):
        if not has_room(forest):
            return row
        now = position + row
        place = now % window.size
        if now >= window.size:
            _count_everywhere(forest, scratch, window, place, now - window.size, -1)
        for feature in range(X.shape[1]):
            window.X[place, feature] = X[row, feature]
        window.y[place], window.weight[place] = y[row], weight[row]
        _count_everywhere(forest, scratch, window, place, now, 1)
    return len(y)


@inner_kernel
def _count_everywhere(
    forest: Forest, scratch: Scratch, window: Window, place: int, position: int, sign: int
) -> None:
    """Add a row to, or take it from, the tree and the alternates on its path."""
    right = _count(forest, scratch, window, 0, place, position, sign)
    at = forest.roots[0]
    while forest.nodes[at]["feature"] != LEAF:
        node = forest.nodes[at]
        tree = forest.slots[node["slot"]]["alternate"] if node["slot"] >= 0 else 0
        if tree > 0:
            rival_right = _count(forest, scratch, window, tree, place, position, sign)
            window.alternates[tree]["wins"] += window.weight[place] * (rival_right > right)
            window.alternates[tree]["losses"] += window.weight[place] * (rival_right < right)
        at = child_for(node, window.X[place, node["feature"]])


@inner_kernel
def _count(
    forest: Forest,
    scratch: Scratch,
    window: Window,
    tree: int,
    place: int,
    position: int,
    sign: int,
) -> bool:
    """Count a row at each node of its path; return whether a new row was predicted right."""
    X, label, weight = window.X, window.y[place], sign * window.weight[place]
    at = forest.roots[tree]
    while True:
        node = forest.nodes[at]
        is_leaf = node["feature"] == LEAF
        if sign > 0:
            _make_ready(forest, tree, at, label, position)
            if is_leaf:
                return learn_row(forest, scratch, tree, at, X, place, label, weight) == label
        if node["slot"] >= 0 and forest.slots[node["slot"]]["born"] <= position:
            forest.counts[at, label] = max(forest.counts[at, label] + weight, 0.0)
            forest.slots[node["slot"]]["next_attempt"] += weight
            n_categories = read_row(forest, scratch, node["slot"], X, place)
            observe(forest, scratch, np.uint32(at), n_categories, np.uint32(label), weight)
        if is_leaf:
            return False
        at = child_for(node, X[place, node["feature"]])


@inner_kernel
def _make_ready(forest: Forest, tree: int, at: int, label: int, position: int) -> None:
    """Start a node's statistics. An inner node waits if the leaves may need the last room."""
    node, state = forest.nodes[at], forest.state[0]
    room = min(len(forest.slots) - state["n_slots"], len(forest.cells) - state["n_cells"])
    if node["feature"] != LEAF and room <= len(forest.roots):
        if node["slot"] >= 0 and forest.cell_of[node["slot"], label] < 0:
            node["slot"] = UNSTARTED
    elif node["slot"] == UNSTARTED:
        start_slot(forest, tree, at)
        forest.slots[node["slot"]]["born"] = position
        shrink = min(INHERITED_ROWS / total(forest.counts[at]), 1.0)
        for k in range(forest.counts.shape[1]):
            forest.counts[at, k] *= shrink


@kernel
def check_splits(
    forest: Forest, scratch: Scratch, window: Window, queue: np.ndarray, position: int
) -> bool:
    """Start, drop and promote alternates, from the root down. Return whether one won."""
    alternates, replaced = window.alternates, False
    for tree in range(1, len(alternates)):
        alternates[tree]["in_use"] = min(alternates[tree]["in_use"], 1)
    queue[0], n_queued, n_done = forest.roots[0], 1, 0
    while n_done < n_queued:
        at = queue[n_done]
        n_done += 1
        node = forest.nodes[at]
        if node["slot"] >= 0:
            tighten_ranges(forest, node["slot"])
            forest.slots[node["slot"]]["bayes_lead"] *= math.exp(-window.check_period / window.size)
            if node["feature"] != LEAF:
                replaced |= _check_split(forest, scratch, window, at, position)
        if node["feature"] != LEAF:
            for child in range(node["first_child"], node["first_child"] + node["n_children"]):
                queue[n_queued] = child
                n_queued += 1
    for tree in range(1, len(alternates)):
        if alternates[tree]["in_use"] == 1:  # not confirmed above, so lost or beaten
            alternates[tree]["in_use"] = 0
            replant(forest, tree)
    return replaced


@inner_kernel
def _check_split(forest: Forest, scratch: Scratch, window: Window, at: int, position: int) -> bool:
    record, alternates = forest.slots[forest.nodes[at]["slot"]], window.alternates
    tree = record["alternate"]
    if tree == 0:
        while tree < len(alternates) and (tree == 0 or alternates[tree]["in_use"]):
            tree += 1
        if tree < len(alternates) and _is_outdated(forest, scratch, at):
            record["alternate"], fresh = tree, alternates[tree]
            fresh["wins"], fresh["losses"], fresh["born"], fresh["in_use"] = 0.0, 0.0, position, 2
        return False
    rival, root = alternates[tree], forest.roots[tree]
    if rival["wins"] - rival["losses"] > WINNING_SCORE * math.sqrt(rival["wins"] + rival["losses"]):
        forest.nodes[at] = forest.nodes[root]
        for label in range(forest.counts.shape[1]):
            forest.counts[at, label] = forest.counts[root, label]
        return True
    if position - rival["born"] > window.size:
        record["alternate"] = 0
    else:
        rival["wins"], rival["losses"], rival["in_use"] = rival["wins"] / 2, rival["losses"] / 2, 2
    return False


@inner_kernel
def _is_outdated(forest: Forest, scratch: Scratch, at: int) -> bool:
    """Whether another split clearly beats the standing one on the rows in the window."""
    slot, tie = forest.nodes[at]["slot"], forest.state[0]["tie_threshold"]
    weight, scale = forest.slots[slot]["weight"], bound_scale(forest, slot)
    if weight < forest.state[0]["grace_period"] or scale == 0:
        return False
    i, _, gain, _ = best_split(forest, scratch, slot)
    lead, bound = gain - standing_gain(forest, at), math.sqrt(scale / weight)
    return i >= 0 and (lead > bound or (bound < tie and lead > tie / 2))
