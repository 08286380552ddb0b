"""Erasing what a forest knows of categories whose codes pass to new values."""

import numpy as np

from skstream_ep._data.block import StaleCodes
from skstream_ep.trees.incremental.forest import COUNT, UNSTARTED, Forest
from skstream_ep.trees.incremental.lanes import LANES
from skstream_ep.trees.incremental.memory import cells_and_features, live_part, make_room
from skstream_ep.trees.incremental.splits import NOISE_GAIN, TRACE
from skstream_ep.trees.nodes import LEAF, children, sum_subtrees


def without_categories(forest: Forest, stale: StaleCodes) -> Forest:
    """A copy of the forest in which these codes are as if never seen."""
    forest = live_part(forest)
    _prune_noise(forest, list(stale))
    cells, features = cells_and_features(forest)
    widths = forest.widths[features]
    starts = widths.cumsum(axis=1) - widths
    for column, all_codes in stale.items():
        codes = all_codes[all_codes < forest.widths[column]]
        which, lanes = (features == column).nonzero()
        places = cells[which, None], starts[which, lanes, None] + codes
        known = cells[which], lanes // LANES, COUNT + lanes % LANES
        forest.moments[known] = np.maximum(forest.moments[known] - forest.tallies[places].sum(1), 0)
        forest.tallies[places] = 0
        splits = np.flatnonzero(forest.nodes["feature"] == column)
        is_binary = forest.nodes["n_children"][splits] == 2
        _clear_branches(forest, splits[~is_binary], codes)
        is_binary &= forest.nodes["feature"][splits] == column  # unless just cleared
        if is_binary.any():
            _shrink_sets(forest, splits[is_binary], codes)
    return make_room(forest)


def _prune_noise(forest: Forest, columns: list[int]) -> None:
    """Make a leaf of each subtree in which these columns tell and the others' splits are noise.

    Such splits would outlive the categories and pile up, until no leaf could learn a new one.
    """
    nodes, classes = forest.nodes, forest.classes
    is_own = np.isin(nodes["feature"], columns)
    is_other = ~is_own & (nodes["feature"] != LEAF)
    row_weight = classes["squared_weight"].sum() / max(classes["weight"].sum(), 1e-300)
    noise = NOISE_GAIN * forest.counts.shape[1] * row_weight
    excess = np.column_stack(
        [is_own * (nodes["gain"] - noise), is_other * (nodes["gain"] - noise / 2)]
    )
    excess = excess.astype(np.float64)
    sum_subtrees(nodes, excess, True)
    pruned = is_other & (excess[:, 0] > 0) & (excess[:, 1] < 0)
    nodes["feature"][pruned], nodes["slot"][pruned] = LEAF, UNSTARTED


def _shrink_sets(forest: Forest, splits: np.ndarray, codes: np.ndarray) -> None:
    """Send the codes the way of unseen ones, and remove the splits that then part nothing."""
    bits = np.zeros(forest.category_sets.shape[1], dtype=np.int64)
    np.bitwise_or.at(bits, codes >> 6, 1 << (codes & 63))
    forest.category_sets[splits] &= ~bits
    for at in splits[~forest.category_sets[splits].any(axis=1)][::-1]:
        child = forest.nodes[at]["first_child"]
        for array in (forest.nodes, forest.counts, forest.category_sets):
            array[at] = array[child]


def _clear_branches(forest: Forest, splits: np.ndarray, codes: np.ndarray) -> None:
    """Make each code's own branch an empty leaf."""
    nodes, counts = forest.nodes, forest.counts
    for at in splits:
        branches = np.array(children(nodes[at]))
        cleared = branches[codes[codes < len(branches) - 1]]
        nodes["feature"][cleared], nodes["slot"][cleared] = LEAF, UNSTARTED
        counts[cleared] = TRACE * counts[at]
        if nodes[at]["missing_child"] in cleared:
            nodes[at]["missing_child"] = branches[counts[branches].sum(axis=1).argmax()]
