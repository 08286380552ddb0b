"""Collecting a forest's garbage, growing its arrays, and holding it to its memory limit."""

import math

import numpy as np

from skstream_ep.trees.incremental.forest import FROZEN, UNSTARTED, Forest
from skstream_ep.trees.nodes import LEAF, compacted, sum_subtrees

# Shares of the limit for what is live. Arrays hold twice that, so that collections are rare.
NODE_SHARE, LEAF_SHARE = 0.1, 0.38
MIN_GROWTH_BYTES = 1 << 16


def make_room(forest: Forest) -> Forest:
    """Return the forest within its limit, and with room for at least one more row."""
    forest = live_part(forest)
    state = forest.state[0]
    node_bytes = _row_bytes(forest.nodes, forest.counts)
    slot_bytes = _row_bytes(forest.slots, forest.watched, forest.cell_of)
    cell_bytes = _row_bytes(forest.cells, forest.moments, forest.tallies)
    max_nodes = NODE_SHARE * state["max_bytes"] / node_bytes
    if len(forest.nodes) > max_nodes:
        _prune(forest, int(0.8 * max_nodes))
        forest = live_part(forest)
    leaf_bytes = slot_bytes + cell_bytes * max(len(forest.cells) / max(len(forest.slots), 1), 1)
    if _freeze(forest, LEAF_SHARE * state["max_bytes"] / leaf_bytes):
        forest = live_part(forest)

    state = forest.state[0]
    slots_per_row = state["spare_slots"]
    growth = min(MIN_GROWTH_BYTES, state["max_bytes"] / 4)
    more_nodes = max(len(forest.nodes), int(growth / leaf_bytes)) + state["spare_nodes"] + 2
    more_slots = max(len(forest.slots), int(growth / leaf_bytes)) + slots_per_row + 2
    more_cells = max(len(forest.cells), int(growth / cell_bytes)) + slots_per_row + 2
    extra = {
        **dict.fromkeys(("nodes", "counts"), more_nodes),
        **dict.fromkeys(("slots", "watched", "cell_of"), more_slots),
        **dict.fromkeys(("cells", "moments", "tallies"), more_cells),
    }
    return forest._replace(**{k: _longer(getattr(forest, k), n) for k, n in extra.items()})


def live_part(forest: Forest, trees: slice = slice(None)) -> Forest:
    """A copy that holds only what these trees reach, one tree after another."""
    roots = forest.roots[trees].copy()
    nodes, places = compacted(forest.nodes, roots)
    has_slot = nodes["slot"] >= 0
    slots = nodes["slot"][has_slot]
    nodes["slot"][has_slot] = np.arange(len(slots))
    cell_of = forest.cell_of[slots]
    cells = cell_of[cell_of >= 0]
    cell_of[cell_of >= 0] = np.arange(len(cells))
    state = forest.state.copy()
    state["n_nodes"], state["n_slots"], state["n_cells"] = len(nodes), len(slots), len(cells)
    return forest._replace(
        state=state,
        roots=roots,
        subsets=forest.subsets[trees].copy(),
        nodes=nodes,
        counts=forest.counts[places],
        slots=forest.slots[slots],
        watched=forest.watched[slots],
        cell_of=cell_of,
        cells=forest.cells[cells],
        moments=forest.moments[cells],
        tallies=forest.tallies[cells],
    )


def _prune(forest: Forest, n_nodes: int) -> None:
    """Turn the subtrees that gain least into leaves, until about `n_nodes` remain."""
    nodes = forest.nodes
    gains = np.where(nodes["feature"] == LEAF, 0, nodes["gain"]).astype(np.float64)
    sum_subtrees(nodes, gains[:, None], True)
    sum_subtrees(nodes, forest.counts, False)
    splits = np.flatnonzero(nodes["feature"] != LEAF)
    best_first = splits[np.argsort(-gains[splits], kind="stable")]
    pruned = best_first[np.cumsum(nodes["n_children"][best_first]) > n_nodes]
    nodes["feature"][pruned], nodes["slot"][pruned] = LEAF, UNSTARTED


def _freeze(forest: Forest, n_growing: float) -> bool:
    """Let only the leaves that err most keep statistics. Return whether any lost theirs."""
    slot = forest.nodes["slot"]
    wanting = np.flatnonzero((forest.nodes["feature"] == LEAF) | (slot >= 0))
    slot[wanting] = np.maximum(slot[wanting], UNSTARTED)
    if len(wanting) <= n_growing:
        return False
    counts = forest.counts[wanting]
    errors = counts.sum(axis=1) - counts.max(axis=1)
    errors[np.isin(wanting, forest.roots)] = np.inf  # a tree that cannot start is no use at all
    n_growing = max(int(n_growing), len(forest.roots))
    slot[wanting[np.argsort(-errors, kind="stable")[n_growing:]]] = FROZEN
    return True


def _row_bytes(*arrays: np.ndarray) -> int:
    return sum(array.itemsize * math.prod(array.shape[1:]) for array in arrays)


def _longer(array: np.ndarray, n_more: int) -> np.ndarray:
    longer = np.zeros((len(array) + n_more, *array.shape[1:]), dtype=array.dtype)
    longer[: len(array)] = array
    return longer
