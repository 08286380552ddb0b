"""Collecting a forest's garbage, growing its arrays, and holding it to its memory limit."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skstream_ep._data.block import widened
from skstream_ep.trees.incremental.forest import (
    FEW_CATEGORIES,
    FROZEN,
    MULTIWAY,
    SLOT,
    SLOT_CLASS,
    UNSTARTED,
    Forest,
    aligned_zeros,
)
from skstream_ep.trees.nodes import LEAF, NODE, compacted, sum_subtrees

# Shares, for what is live, of the memory that the roots leave. Arrays hold twice that, so that
# collections are rare.
NODE_SHARE, LEAF_SHARE = 0.1, 0.38
MIN_GROWTH_BYTES = 1 << 16


class Layout(NamedTuple):
    """The row lengths of a forest's arrays, and the bytes that follow from them."""

    n_classes: int
    n_words: int
    n_tallies: int
    spare_nodes: int
    node_bytes: int
    slot_bytes: int
    cell_bytes: int
    spare_bytes: int  # for the next row
    least_bytes: int  # for every root to see every class, and for the next row


def layout(forest: Forest, n_classes: int, widths: np.ndarray) -> Layout:
    """The forest's layout with so many classes, and `widths` tallies for each feature."""
    state, (n_trees, n_lanes) = forest.state[0], forest.subsets.shape
    ordered = sorted(widths.tolist())
    n_tallies, widest = sum(ordered[-state["n_watched"] :]), ordered[-1]
    n_words = 0 if state["nominal_rule"] == MULTIWAY else -(-widest // 64)
    spare_nodes = 4 * n_trees + (min(widest, FEW_CATEGORIES) if n_words else widest)
    node = NODE.itemsize + 8 * (n_classes + n_words)
    slot = SLOT.itemsize + 4 * n_lanes + SLOT_CLASS.itemsize * n_classes
    cell = 8 * (8 * n_lanes + n_tallies)
    spare = spare_nodes * node + int(state["spare_slots"]) * (slot + cell)
    least = spare + n_trees * (node + slot + n_classes * cell)
    return Layout(n_classes, n_words, n_tallies, spare_nodes, node, slot, cell, spare, least)


def make_room(forest: Forest) -> Forest:
    """Return the forest within its limit, and with room for at least one more row."""
    sizes = layout(forest, forest.counts.shape[1], forest.widths)
    return _lengthened(_within_limit(forest, sizes), sizes)


def with_room_for(forest: Forest, bound_scale: np.ndarray, widths: np.ndarray) -> Forest:
    """The forest with more classes, or with `widths` tallies for each feature."""
    sizes = layout(forest, len(bound_scale) - 1, widths)
    if _n_bytes(forest, sizes) > forest.state[0]["max_bytes"]:
        forest = _within_limit(forest, sizes)
    forest.state[0]["spare_nodes"] = sizes.spare_nodes
    classes = widened(forest.classes, sizes.n_classes)
    classes["cell"][:, forest.classes.shape[1] :] = -1
    return replace(
        forest,
        bound_scale=bound_scale,
        widths=widths,
        counts=widened(forest.counts, sizes.n_classes),
        category_sets=widened(forest.category_sets, sizes.n_words),
        classes=classes,
        tallies=_spread_tallies(forest, widths, sizes.n_tallies),
    )


def live_part(forest: Forest, trees: slice = slice(None)) -> Forest:
    """A copy that holds only what these trees reach, one tree after another."""
    roots = forest.roots[trees].copy()
    nodes, places = compacted(forest.nodes, roots)
    has_slot = nodes["slot"] >= 0
    slots = nodes["slot"][has_slot]
    nodes["slot"][has_slot] = np.arange(len(slots))
    classes = forest.classes.take(slots, axis=0)
    is_seen = classes["cell"] >= 0
    cells = classes["cell"][is_seen]
    classes["cell"][is_seen] = np.arange(len(cells))
    state = forest.state.copy()
    state["n_nodes"], state["n_slots"], state["n_cells"] = len(nodes), len(slots), len(cells)
    return replace(
        forest,
        state=state,
        roots=roots,
        subsets=forest.subsets[trees].copy(),
        nodes=nodes,
        counts=forest.counts.take(places, axis=0),
        category_sets=forest.category_sets.take(places, axis=0),
        slots=forest.slots.take(slots),
        watched=forest.watched.take(slots, axis=0),
        classes=classes,
        moments=forest.moments.take(cells, axis=0),
        tallies=forest.tallies.take(cells, axis=0),
    )


def cells_and_features(forest: Forest) -> tuple[np.ndarray, np.ndarray]:
    """The cells that are taken, and the features that each watches."""
    state = forest.state[0]
    cell_of = forest.classes["cell"][: state["n_slots"]]
    slots, labels = (cell_of >= 0).nonzero()
    return cell_of[slots, labels], forest.watched[slots, : state["n_watched"]]


def _spread_tallies(forest: Forest, widths: np.ndarray, n_tallies: int) -> np.ndarray:
    """The tallies, with those of each feature moved to where the new widths put them."""
    if widths is forest.widths or (widths == forest.widths).all():
        return forest.tallies
    tallies = np.zeros((len(forest.tallies), n_tallies))
    if forest.tallies.size:
        cells, features = cells_and_features(forest)
        old, added = forest.widths[features], (widths - forest.widths)[features]
        shifts = np.repeat((added.cumsum(axis=1) - added).ravel(), old.ravel())
        rows, places = (np.arange(forest.tallies.shape[1]) < old.sum(axis=1)[:, None]).nonzero()
        tallies[cells[rows], places + shifts] = forest.tallies[cells[rows], places]
    return tallies


def _usable_bytes(forest: Forest, sizes: Layout) -> float:
    """The limit less the room for the next row, unless it is too small to hold in any case."""
    limit = forest.state[0]["max_bytes"]
    return limit - sizes.spare_bytes if limit >= sizes.least_bytes else limit


def _n_bytes(forest: Forest, sizes: Layout) -> int:
    return (
        len(forest.nodes) * sizes.node_bytes
        + len(forest.slots) * sizes.slot_bytes
        + len(forest.moments) * sizes.cell_bytes
    )


def _within_limit(forest: Forest, sizes: Layout) -> Forest:
    """The live part of the forest, pruned and frozen until it fits."""
    if not len(forest.slots) and len(forest.nodes) == len(forest.roots):
        return forest
    forest = live_part(forest)
    slots = forest.nodes["slot"][forest.roots]
    in_roots = np.count_nonzero(forest.classes["cell"][slots[slots >= 0]] >= 0) * sizes.cell_bytes
    in_roots += len(slots) * (sizes.node_bytes + sizes.slot_bytes)
    budget = max(_usable_bytes(forest, sizes) - in_roots, 0)
    max_nodes = NODE_SHARE * budget / sizes.node_bytes
    if len(forest.nodes) - len(forest.roots) > max_nodes:
        _prune(forest, int(0.8 * max_nodes))
        forest = live_part(forest)
    return live_part(forest) if _freeze(forest, sizes, LEAF_SHARE * budget) else forest


def _prune(forest: Forest, n_nodes: int) -> None:
    """Turn the subtrees that gain least into leaves, until about `n_nodes` remain."""
    nodes = forest.nodes
    gains = np.where(nodes["feature"] == LEAF, 0, nodes["gain"]).astype(np.float64)
    sum_subtrees(nodes, gains.reshape(-1, 1), True)
    sum_subtrees(nodes, forest.counts, False)
    splits = np.flatnonzero(nodes["feature"] != LEAF)
    best_first = splits[np.argsort(-gains[splits], kind="stable")]
    pruned = best_first[np.cumsum(nodes["n_children"][best_first]) > n_nodes]
    nodes["feature"][pruned], nodes["slot"][pruned] = LEAF, UNSTARTED


def _freeze(forest: Forest, sizes: Layout, budget: float) -> bool:
    """Let only roots and the leaves that err most keep statistics. Return whether any lost them."""
    slot = forest.nodes["slot"]
    np.maximum(slot, UNSTARTED, out=slot)
    is_wanting = (forest.nodes["feature"] == LEAF) | (slot >= 0)
    is_wanting[forest.roots] = False
    wanting = is_wanting.nonzero()[0]
    if len(wanting) * (sizes.slot_bytes + sizes.n_classes * sizes.cell_bytes) <= budget:
        return False
    counts = forest.counts[wanting]
    wanting = wanting[np.argsort(counts.max(axis=1) - counts.sum(axis=1), kind="stable")]
    n_cells = np.count_nonzero(forest.classes["cell"] >= 0, axis=1)
    usual = max(n_cells.sum() / max(len(n_cells), 1), 1)  # expected of a leaf without a slot, -1
    n_bytes = sizes.slot_bytes + sizes.cell_bytes * np.append(n_cells, usual)[slot[wanting]]
    frozen = wanting[n_bytes.cumsum() > budget]
    slot[frozen] = FROZEN
    return len(frozen) > 0


def _lengthened(forest: Forest, sizes: Layout) -> Forest:
    """The forest with room for a row and, as far as its limit allows, to double."""
    state = forest.state[0]
    spare, least = int(state["spare_slots"]), MIN_GROWTH_BYTES // sizes.cell_bytes
    nodes, slots, cells = (max(len(a), least) for a in (forest.nodes, forest.slots, forest.moments))
    wanted = nodes * sizes.node_bytes + slots * sizes.slot_bytes + cells * sizes.cell_bytes
    share = min(max(_usable_bytes(forest, sizes) - _n_bytes(forest, sizes), 0) / wanted, 1)
    nodes = int(share * nodes) + sizes.spare_nodes
    slots, cells = int(share * slots) + spare, int(share * cells) + spare
    moments = aligned_zeros(
        (len(forest.moments) + cells, *forest.moments.shape[1:]), np.dtype(float)
    )
    moments[: len(forest.moments)] = forest.moments
    return replace(
        forest,
        nodes=_longer(forest.nodes, nodes),
        counts=_longer(forest.counts, nodes),
        category_sets=_longer(forest.category_sets, nodes),
        slots=_longer(forest.slots, slots),
        watched=_longer(forest.watched, slots),
        classes=_longer(forest.classes, slots),
        moments=moments,
        tallies=_longer(forest.tallies, cells),
    )


def _longer(array: np.ndarray, n_more: int) -> np.ndarray:
    longer = np.zeros((len(array) + n_more, *array.shape[1:]), dtype=array.dtype)
    if len(array):
        longer[: len(array)] = array
    return longer
