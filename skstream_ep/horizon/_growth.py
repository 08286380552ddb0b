"""Kernels that grow randomised trees on a memory's rows and keep splitting their leaves."""

from typing import NamedTuple

import numpy as np

from skstream_ep._jit import borrowing_kernel
from skstream_ep.trees._nodes import LEAF

LEAF_CLASSES = 6  # a leaf tallies only its commonest classes, so size is free of their number
MAX_DEPTH = 48
SAMPLE_ROWS = 192  # a split is chosen on at most this many of the node's rows
MAX_CANDIDATES = 64

# A leaf's rows form a chain through `links`, newest first.
TALLY = np.dtype(
    [
        ("serial", np.int64),  # of the newest row
        ("newest", np.int32),
        ("n_rows", np.int32),
        ("split_at", np.int32),  # the size at which to try a split
        ("total", np.float32),
        ("mass", np.float32, LEAF_CLASSES),
        ("label", np.int16, LEAF_CLASSES),
        ("newest_label", np.int16),
        ("n_labels", np.int8),
        ("depth", np.int8),
    ],
    align=True,
)


class Scratch(NamedTuple):
    """Working arrays of one thread."""

    rows: np.ndarray
    spare: np.ndarray
    stack: np.ndarray
    sample: np.ndarray  # rows: slot, place of its class
    place: np.ndarray  # of each class among those in the sample, or -1
    counts: np.ndarray  # rows: class, its size, its rows above the threshold

    @classmethod
    def sized(cls, n_rows: int, n_classes: int) -> "Scratch":
        return cls(
            np.empty(n_rows + 1, dtype=np.uint32),
            np.empty(n_rows + 1, dtype=np.uint32),
            np.empty((MAX_DEPTH + 2, 4), dtype=np.int64),
            np.empty((2, SAMPLE_ROWS), dtype=np.uint32),
            np.full(n_classes, -1, dtype=np.int32),
            np.empty((3, SAMPLE_ROWS), dtype=np.int32),
        )


@borrowing_kernel
def _draw(state: np.ndarray, bound: int) -> int:
    """A number below `bound`, from a linear congruential generator."""
    state[1] = state[1] * 6364136223846793005 + 1442695040888963407
    return (((state[1] >> 33) & 0x7FFFFFFF) * bound) >> 31


@borrowing_kernel
def _count(
    leaf: np.void, links: np.ndarray, slot: int, label: int, weight: float, serial: int
) -> None:
    """Add a row to a leaf; a class with no place takes over that of the lightest."""
    links[slot] = leaf["newest"]
    leaf["newest"], leaf["newest_label"], leaf["serial"] = slot, label, serial
    leaf["n_rows"] += 1
    leaf["total"] += weight
    lightest = 0
    for k in range(leaf["n_labels"]):
        if leaf["label"][k] == label:
            leaf["mass"][k] += weight
            return
        if leaf["mass"][k] < leaf["mass"][lightest]:
            lightest = k
    if leaf["n_labels"] < LEAF_CLASSES:
        lightest = leaf["n_labels"]
        leaf["n_labels"] += 1
    else:
        leaf["total"] -= leaf["mass"][lightest]
    leaf["label"][lightest], leaf["mass"][lightest] = label, weight


@borrowing_kernel
def _choose_split(
    node: np.void,
    columns: np.ndarray,
    y: np.ndarray,
    start: int,
    stop: int,
    n_tries: int,
    state: np.ndarray,
    scratch: Scratch,
) -> bool:
    """Write into `node` the best by Gini of a few cuts, each between rows of different classes.

    `missing_child` is left as 0 or 1, the side that takes missing values.
    """
    rows, _, _, sample, place, counts = scratch
    n_rows, width = stop - start, len(columns)
    size, n_present = min(n_rows, SAMPLE_ROWS), 0
    stride = n_rows / size
    offset = start + (stride - 1) * _draw(state, 1024) / 1024
    for i in range(size):
        slot = rows[int(offset + i * stride)]
        if i == size - 1 and n_present == 1 and size < n_rows:  # seek out the rare class
            for at in range(start, stop):
                if y[rows[at]] != counts[0, 0]:
                    slot = rows[at]
        if place[y[slot]] < 0:
            place[y[slot]], counts[0, n_present], counts[1, n_present] = n_present, y[slot], 0
            n_present += 1
        sample[0, i], sample[1, i] = slot, place[y[slot]]
        counts[1, sample[1, i]] += 1
    unsplit = 0.0
    for k in range(n_present):
        place[counts[0, k]] = -1
        unsplit += counts[1, k] ** 2 / size
    if n_present == 1:
        return False
    best, n_refining = -1.0, 4 if size >= 48 else 0
    for attempt in range(n_tries + n_refining):
        one, other = _draw(state, size), _draw(state, size)
        while sample[1, one] == sample[1, other]:
            other = other + 1 if other + 1 < size else 0
        refining = attempt >= n_tries and best >= 0
        feature, a, b, differ = node["feature"], 0.0, 0.0, False
        for _ in range(1 if refining else 8 + width // 2):
            feature = feature if refining else _draw(state, width)
            a, b = columns[feature, sample[0, one]], columns[feature, sample[0, other]]
            differ = a != b and not (np.isnan(a) and np.isnan(b))
            if differ:
                break
        if not differ:
            continue
        threshold, missing_above = a + (b - a) * (_draw(state, 1024) + 0.5) / 1024, _draw(state, 2)
        if np.isnan(threshold):
            threshold, missing_above = np.inf, 1
        elif threshold >= max(a, b):
            threshold = min(a, b)
        for k in range(n_present):
            counts[2, k] = 0
        for i in range(size):
            value = columns[feature, sample[0, i]]
            counts[2, sample[1, i]] += (value > threshold) | (np.isnan(value) & missing_above)
        n_above = above = below = 0
        for k in range(n_present):
            n_above += counts[2, k]
            above += counts[2, k] ** 2
            below += (counts[1, k] - counts[2, k]) ** 2
        purity = above / n_above + below / (size - n_above)
        if purity > best:
            best, node["gain"] = purity, max(purity - unsplit, 0.0) * stride
            node["feature"], node["threshold"] = feature, threshold
            node["missing_child"] = missing_above
    return best >= 0


@borrowing_kernel
def _grow(
    tree: tuple[np.ndarray, ...],
    memory: tuple[np.ndarray, ...],
    root: int,
    n_rows: int,
    min_split: int,
    n_tries: int,
    scratch: Scratch,
) -> None:
    """Replace the leaf `root` by a subtree grown on the first `n_rows` of `scratch.rows`."""
    nodes, tallies, links, state = tree  # state: the number of nodes, and the random state
    columns, y, weight, serial = memory
    rows, spare, stack = scratch.rows, scratch.spare, scratch.stack
    stack[0, 0], stack[0, 1], stack[0, 2] = root, 0, n_rows
    stack[0, 3], top = tallies[nodes[root]["slot"]]["depth"], 1
    while top:
        top -= 1
        node, start, stop, depth = nodes[stack[top, 0]], stack[top, 1], stack[top, 2], stack[top, 3]
        may_split = stop - start >= min_split and depth < MAX_DEPTH and state[0] + 2 <= len(nodes)
        if may_split and _choose_split(node, columns, y, start, stop, n_tries, state, scratch):
            feature, threshold, side = node["feature"], node["threshold"], node["missing_child"]
            middle, n_above = start, 0
            for at in range(start, stop):
                slot = rows[at]
                value = columns[feature, slot]
                is_above = (value > threshold) | (np.isnan(value) & side)
                rows[middle] = spare[n_above] = slot
                middle += 1 - is_above
                n_above += is_above
            for at in range(n_above):
                rows[middle + at] = spare[at]
            child = state[0]
            state[0] += 2
            node["first_child"], node["n_children"], node["missing_child"] = child, 2, child + side
            nodes[child]["slot"], nodes[child + 1]["slot"] = node["slot"], (child + 1) // 2
            stack[top, 0], stack[top, 2], stack[top, 3] = child, middle, depth + 1
            top += 1
            stack[top, 0], stack[top, 1], stack[top, 2] = child + 1, middle, stop
            stack[top, 3] = depth + 1
            top += 1
        else:
            node["feature"] = LEAF
            leaf = tallies[node["slot"]]
            leaf["n_rows"] = leaf["n_labels"] = leaf["total"] = 0
            leaf["newest"], leaf["depth"] = -1, depth
            for at in range(start, stop):
                slot = rows[at]
                _count(leaf, links, np.int64(slot), y[slot], weight[slot], serial[slot])
            stuck = leaf["n_labels"] > 1 and stop - start >= min_split
            leaf["split_at"] = 2 * (stop - start) if stuck else min_split


@borrowing_kernel
def advance(
    forest: tuple[np.ndarray, ...],
    memory: tuple[np.ndarray, ...],
    trees: np.ndarray,
    regrown: np.ndarray,
    window: np.ndarray,
    slots: np.ndarray,
    reached: np.ndarray,
    min_split: int,
    n_tries: int,
    scratch: Scratch,
) -> None:
    """Grow the `regrown` trees anew on `window`; add the rows in `slots` to the others' leaves.

    `reached` holds the node that each of those rows reached in each tree.
    """
    _, y, weight, serial = memory
    rows = scratch.rows
    for t in trees:
        nodes, tallies, links, state = tree = forest[0][t], forest[1][t], forest[2][t], forest[3][t]
        if regrown[t]:
            for i in range(len(window)):
                rows[i] = window[i]
            state[0], nodes[0]["slot"], tallies[0]["depth"] = 1, 0, 0
            _grow(tree, memory, np.int64(0), len(window), min_split, n_tries, scratch)
            continue
        for i, slot in enumerate(slots):
            leaf = tallies[nodes[reached[t, i]]["slot"]]
            _count(leaf, links, np.int64(slot), y[slot], weight[slot], serial[slot])
        for i in range(len(slots)):
            at = np.int64(reached[t, i])
            leaf = tallies[nodes[at]["slot"]]
            ripe = (leaf["n_labels"] > 1) & (leaf["n_rows"] >= leaf["split_at"])
            if not ripe or nodes[at]["feature"] != LEAF or state[0] + 2 > len(nodes):
                continue
            # A row younger than the one before it has overwritten the rest of the chain.
            n_rows, slot, younger = 0, leaf["newest"], leaf["serial"] + 1
            while slot >= 0 and serial[slot] < younger:
                scratch.spare[n_rows], younger = slot, serial[slot]
                slot = links[slot]
                n_rows += 1
            for j in range(n_rows):
                rows[j] = scratch.spare[n_rows - 1 - j]
            _grow(tree, memory, at, n_rows, min_split, n_tries, scratch)
