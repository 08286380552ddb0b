"""The node arrays and the traversal that every tree shares."""

import numpy as np

from skstream_ep._utils.compiling import Index, inlined_kernel, inner_kernel, kernel

LEAF = -1

# Node 0 is the root. A node's children lie side by side, after it. A numeric split has two: up
# to the threshold, and above. A nominal split has threshold NaN and a child for each code, of
# which the last takes all higher codes too; or just two, if it parts a set of codes from the rest.
NODE = np.dtype(
    [
        ("threshold", np.float64),
        ("gain", np.float32),  # weighted fall in impurity, for feature importances
        ("feature", np.int32),  # LEAF for a leaf
        ("first_child", np.int32),
        ("n_children", np.int32),
        ("missing_child", np.int32),  # the node that takes missing values
        ("slot", np.int32),  # where a learner keeps more about the node, or -1
    ],
    align=True,
)


def new_nodes(capacity: int) -> np.ndarray:
    """An array of bare leaves."""
    nodes = np.zeros(capacity, dtype=NODE)
    nodes["feature"], nodes["slot"] = LEAF, -1
    return nodes


def children(node: np.void) -> range:
    """The places of an inner node's children."""
    return range(node["first_child"], node["first_child"] + node["n_children"])


def has_sound_links(nodes: np.ndarray, n_features: int) -> bool:
    """Whether every split names a feature and children that exist."""
    splits = nodes[nodes["feature"] != LEAF]
    first, stop = splits["first_child"], splits["first_child"] + splits["n_children"].astype(int)
    is_sound = (first >= 0) & (first + 2 <= stop) & (stop <= len(nodes))
    is_sound &= (first <= splits["missing_child"]) & (splits["missing_child"] < stop)
    return bool((is_sound & (splits["feature"] >= 0) & (splits["feature"] < n_features)).all())


def compacted(nodes: np.ndarray, roots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nodes that the roots reach, tree by tree, and their old places; `roots` is updated."""
    kept, places = np.empty_like(nodes), np.empty(len(nodes), dtype=np.int64)
    n_kept = _copy_reachable(nodes, roots, kept, places)
    return kept[:n_kept], places[:n_kept]


@kernel
def _copy_reachable(old: np.ndarray, roots: np.ndarray, new: np.ndarray, places: np.ndarray) -> int:
    n_placed = 0
    for tree in range(len(roots)):
        at = n_placed
        places[at], roots[tree] = roots[tree], at
        n_placed += 1
        while at < n_placed:
            new[at] = old[places[at]]
            node = new[at]
            if node["feature"] != LEAF:
                for i in range(node["n_children"]):
                    places[n_placed + i] = node["first_child"] + i
                node["missing_child"] += n_placed - node["first_child"]
                node["first_child"] = n_placed
                n_placed += node["n_children"]
            at += 1
    return n_placed


@kernel
def sum_subtrees(nodes: np.ndarray, amounts: np.ndarray, keeps_own: bool) -> None:
    """Make each inner node's amounts the sum of its children's, and perhaps of its own."""
    for at in range(len(nodes) - 1, -1, -1):
        first = nodes[at]["first_child"]
        if nodes[at]["feature"] != LEAF:
            for k in range(amounts.shape[1]):
                amounts[at, k] *= keeps_own
                for child in range(first, first + nodes[at]["n_children"]):
                    amounts[at, k] += amounts[child, k]


@inlined_kernel
def child_for(node: np.void, value: float, sets: np.ndarray | None = None, at: Index = 0) -> int:
    """The child of an inner node that takes this value. `sets[at]` has its categories, if any."""
    if value != value:
        return node["missing_child"]
    if node["threshold"] == node["threshold"]:
        return node["first_child"] + (value > node["threshold"])
    code = np.int64(value)
    if sets is not None and node["n_children"] == 2:
        word = sets[at, code >> 6] if code >> 6 < sets.shape[1] else 0
        return node["first_child"] + (word >> (code & 63) & 1)
    return node["first_child"] + (code if code < node["n_children"] else node["n_children"] - 1)


@inner_kernel
def route(
    nodes: np.ndarray,
    root: Index,
    X: np.ndarray,
    leaves: np.ndarray,
    busy: np.ndarray,
    sets: np.ndarray | None = None,
) -> None:
    """Fill in the leaf of every row; `busy` is working space. Both are unsigned.

    All rows descend one level at a time, so that the processor overlaps their steps and has no
    end of a path to guess. For many rows this is several times faster than one at a time.
    """
    for row in range(len(X)):
        leaves[row], busy[row] = root, row
    n_busy: Index = len(X) if nodes[root]["feature"] != LEAF else 0
    while n_busy:
        n_left = np.uint64(0)
        for i in range(n_busy):
            row = busy[i]
            at = leaves[row]
            leaves[row] = child_for(nodes[at], X[row, np.uint32(nodes[at]["feature"])], sets, at)
            busy[n_left] = row
            n_left += np.uint64(nodes[leaves[row]]["feature"] != LEAF)
        n_busy = np.int64(n_left)
