"""Kernels that grow randomised trees on a memory's rows and keep splitting their leaves."""

from typing import NamedTuple

import numpy as np

from skstream_ep._utils.compiling import inlined_kernel, inner_kernel, kernel
from skstream_ep._utils.random import uniform
from skstream_ep.trees.nodes import LEAF

LEAF_CLASSES = 4  # a leaf tallies only its commonest classes, so size is free of their number
MAX_DEPTH = 48
SAMPLE_ROWS = 128  # a split is chosen on at most this many of the node's rows
REFINEMENTS = 4
REFINE_ROWS = 48  # from this size, further thresholds are tried on the best feature
CHANCE_GAIN = 5.0  # what the best of a few cuts gains on noise, in units of the node's impurity

# A leaf's rows form a chain through `links`, newest first. One tally fills one cache line.
LEAF_TALLY = np.dtype(
    [
        ("serial", np.int64),  # of the newest row
        ("newest", np.int32),
        ("n_rows", np.int32),
        ("split_at", np.int32),  # the size at which to try a split
        ("mass", np.float32, LEAF_CLASSES),
        ("fresh", np.float32, LEAF_CLASSES),  # the mass, faded up to the newest row
        ("label", np.int16, LEAF_CLASSES),
        ("n_labels", np.int8),
        ("depth", np.int8),
    ],
    align=True,
)


# A node that has yet to be grown, on a span of `Workspace.rows`.
PENDING = np.dtype([(name, np.int64) for name in ("node", "start", "stop", "depth")])
TREE_STATE = np.dtype([("n_nodes", np.int64), ("n_draws", np.int64)])


class MemoryArrays(NamedTuple):
    """A memory's arrays, by slot."""

    columns: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    serial: np.ndarray


class TreeArrays(NamedTuple):
    """A forest's arrays, by tree."""

    nodes: np.ndarray
    tallies: np.ndarray
    links: np.ndarray
    states: np.ndarray


class GrowthRules(NamedTuple):
    """How the trees of one forest grow."""

    min_dissent: int  # rows outside its commonest class that a node needs in order to split
    n_tries: int
    large_tries: int
    fade_rows: float
    candidates: np.ndarray  # the features to draw from, the useful ones repeated
    gains: np.ndarray  # by feature, added to at each split


class Workspace(NamedTuple):
    """Working arrays of one thread."""

    rows: np.ndarray
    spare: np.ndarray
    stack: np.ndarray
    sample_slots: np.ndarray
    sample_places: np.ndarray
    place: np.ndarray  # of each class among those in the sample, or -1
    labels: np.ndarray  # by place, as are the next two
    sizes: np.ndarray
    above: np.ndarray  # rows above the threshold

    @classmethod
    def sized(cls, n_rows: int, n_classes: int) -> Workspace:
        return cls(
            np.empty(n_rows + 1, dtype=np.uint32),
            np.empty(n_rows + 1, dtype=np.uint32),
            np.empty(MAX_DEPTH + 2, dtype=PENDING),
            np.empty(SAMPLE_ROWS, dtype=np.uint32),
            np.empty(SAMPLE_ROWS, dtype=np.uint32),
            np.full(n_classes, -1, dtype=np.int32),
            *np.empty((3, SAMPLE_ROWS), dtype=np.int32),
        )


@inlined_kernel
def _draw(state: np.void) -> float:
    state["n_draws"] += 1
    return uniform(0, state["n_draws"])


@inlined_kernel
def fading(age: int, fade_rows: float) -> np.float32:
    """The share of its weight that a row keeps after `age` more rows."""
    kept = np.float32(fade_rows) / np.float32(fade_rows + age)
    return kept * kept


@inlined_kernel
def _count(
    leaf: np.void, links: np.ndarray, slot: int, stored: MemoryArrays, fade_rows: float
) -> None:
    """Add a row to a leaf; a class with no place takes over that of the lightest."""
    label, weight, serial = stored.y[slot], stored.weight[slot], stored.serial[slot]
    kept = fading(serial - leaf["serial"], fade_rows)
    is_chained = leaf["n_rows"] > 0 and stored.serial[leaf["newest"]] == leaf["serial"]
    links[slot] = leaf["newest"] if is_chained else -1  # its slot may have gone to another row
    leaf["newest"], leaf["serial"] = slot, serial
    leaf["n_rows"] += 1
    at = LEAF_CLASSES
    for k in range(LEAF_CLASSES):
        # The small term keeps faded classes clear of slow subnormal numbers.
        leaf["fresh"][k] = leaf["fresh"][k] * kept + np.float32(1e-20)
        at = k if leaf["label"][k] == label else at
    if at == LEAF_CLASSES:
        at = 0
        for k in range(1, LEAF_CLASSES):
            at = k if leaf["mass"][k] < leaf["mass"][at] else at
        leaf["n_labels"] += leaf["label"][at] < 0
        leaf["label"][at], leaf["mass"][at], leaf["fresh"][at] = label, 0, 0
    leaf["mass"][at] += weight
    leaf["fresh"][at] += weight


@inlined_kernel
def _take_sample(y: np.ndarray, start: int, stop: int, state: np.void, work: Workspace) -> int:
    """Fill the sample from evenly spaced rows; return how many classes they hold."""
    rows, place = work.rows, work.place
    size, n_present = min(stop - start, SAMPLE_ROWS), 0
    stride = (stop - start) / size
    offset = start + (stride - 1) * _draw(state)
    for i in range(size):
        slot = rows[np.uint32(min(offset + i * stride, stop - 1))]
        if i == size - 1 and n_present == 1 and stride > 1:  # seek out the rare class
            for at in range(start, stop):
                if y[rows[at]] != work.labels[0]:
                    slot = rows[at]
        label = np.uint32(y[slot])
        if place[label] < 0:
            place[label], work.labels[n_present], work.sizes[n_present] = n_present, label, 0
            n_present += 1
        work.sample_slots[i], work.sample_places[i] = slot, place[label]
        work.sizes[work.sample_places[i]] += 1
    for k in range(n_present):
        place[work.labels[k]] = -1
    return n_present


@inlined_kernel
def _purity(
    column: np.ndarray,
    threshold: float,
    missing_above: bool,
    size: int,
    n_present: int,
    work: Workspace,
) -> float:
    """The sample's size less its Gini impurity after a cut that leaves rows on both sides."""
    n_above = n_second = 0
    if n_present == 2:  # sums in registers do not wait on memory
        for i in range(size):
            value = column[work.sample_slots[i]]
            is_above = (value > threshold) | (np.isnan(value) & missing_above)
            n_above += is_above
            n_second += is_above * np.int64(work.sample_places[i])
        work.above[0], work.above[1] = n_above - n_second, n_second
    else:
        for k in range(n_present):
            work.above[k] = 0
        for i in range(size):
            value = column[work.sample_slots[i]]
            is_above = (value > threshold) | (np.isnan(value) & missing_above)
            n_above += is_above
            work.above[work.sample_places[i]] += is_above
    above = below = 0
    for k in range(n_present):
        rest = work.sizes[k] - work.above[k]
        above += work.above[k] * work.above[k]
        below += rest * rest
    return above / n_above + below / (size - n_above)


@inlined_kernel
def _choose_split(
    node: np.void,
    stored: MemoryArrays,
    start: int,
    stop: int,
    state: np.void,
    rules: GrowthRules,
    work: Workspace,
) -> int:
    """Write into `node` the best by Gini of a few cuts, each between rows of different classes.

    Return 0 if it did, and otherwise how many more rows the node should wait for.
    `missing_child` is left as 0 or 1, the side that takes missing values.
    """
    columns = stored.columns
    size = min(stop - start, SAMPLE_ROWS)
    n_present = _take_sample(stored.y, start, stop, state, work)
    unsplit, commonest = 0.0, 0
    for k in range(n_present):
        unsplit += work.sizes[k] * work.sizes[k] / size
        commonest = max(commonest, work.sizes[k])
    lacking = rules.min_dissent - (size - commonest)
    if n_present == 1 or (lacking > 0 and size < REFINE_ROWS):
        return max(lacking, 1) + size // 4 * (n_present > 1)
    best, n_tries = -1.0, min(rules.n_tries, 1 + size // 2)
    n_tries *= rules.large_tries if size >= REFINE_ROWS else 1
    for attempt in range(n_tries + REFINEMENTS * (size >= REFINE_ROWS)):
        one, other = np.uint32(_draw(state) * size), np.uint32(_draw(state) * size)
        while work.sample_places[one] == work.sample_places[other]:
            other = np.uint32(other + 1 if other + 1 < size else 0)
        refining = attempt >= n_tries and best >= 0
        feature, a, b, differ = node["feature"], 0.0, 0.0, False
        for _ in range(1 if refining else 8 + len(columns) // 2):
            if not refining:
                feature = rules.candidates[np.uint32(_draw(state) * len(rules.candidates))]
            a, b = (
                columns[feature, work.sample_slots[one]],
                columns[feature, work.sample_slots[other]],
            )
            differ = (a != b) & ~(np.isnan(a) & np.isnan(b))
            if differ:
                break
        if not differ:
            continue
        share = _draw(state)
        threshold, missing_above = a + (b - a) * share, int(share * 2**20) & 1 == 1
        if np.isnan(threshold):
            threshold, missing_above = np.inf, True
        elif not min(a, b) <= threshold < max(a, b):
            threshold = min(a, b)
        purity = _purity(columns[feature], threshold, missing_above, size, n_present, work)
        if purity > best:
            best, node["feature"], node["threshold"] = purity, feature, threshold
            node["missing_child"] = missing_above
            if best == size:  # both sides are pure
                break
    if best < 0:
        return stop - start
    gain = best - unsplit - CHANCE_GAIN * (1 - unsplit / size)
    rules.gains[node["feature"]] += max(gain, 0.0) * (stop - start) / size
    return 0


@inlined_kernel
def _partition(
    node: np.void, columns: np.ndarray, start: int, stop: int, work: Workspace
) -> np.int64:
    """Move the rows above the node's cut to the end, keeping their order; return the first."""
    column, threshold = columns[node["feature"]], node["threshold"]
    missing_above = node["missing_child"] == 1
    rows, spare = work.rows, work.spare
    middle, n_above = np.uint64(start), np.uint64(0)
    for at in range(start, stop):
        slot = rows[np.uint64(at)]
        value = column[slot]
        is_above = (value > threshold) | (np.isnan(value) & missing_above)
        rows[middle] = spare[n_above] = slot
        middle += np.uint64(not is_above)
        n_above += np.uint64(is_above)
    for at in range(n_above):
        rows[middle + at] = spare[at]
    return np.int64(middle)


@inner_kernel
def _grow(
    forest: TreeArrays,
    tree: int,
    stored: MemoryArrays,
    root: np.int64,
    n_rows: int,
    rules: GrowthRules,
    work: Workspace,
) -> None:
    """Replace the leaf `root` by a subtree grown on the first `n_rows` of `work.rows`."""
    nodes, tallies = forest.nodes[tree], forest.tallies[tree]
    links, state = forest.links[tree], forest.states[tree]
    first, top = work.stack[0], 1
    first["node"], first["start"], first["stop"] = root, 0, n_rows
    first["depth"] = tallies[nodes[root]["slot"]]["depth"]
    while top:
        top -= 1
        pending = work.stack[top]
        node, depth = nodes[pending["node"]], pending["depth"]
        start, stop = pending["start"], pending["stop"]
        wait = stop - start
        if stop - start <= rules.min_dissent:
            wait = 1
        elif depth < MAX_DEPTH and state["n_nodes"] + 2 <= len(nodes):
            wait = _choose_split(node, stored, start, stop, state, rules, work)
        if wait:
            node["feature"] = LEAF
            leaf = tallies[node["slot"]]
            leaf["n_rows"] = leaf["n_labels"] = leaf["serial"] = 0
            leaf["depth"], leaf["split_at"] = depth, stop - start + wait
            for k in range(LEAF_CLASSES):
                leaf["label"][k], leaf["mass"][k], leaf["fresh"][k] = -1, 0, 0
            for at in range(start, stop):
                _count(leaf, links, work.rows[at], stored, rules.fade_rows)
            continue
        middle, child = _partition(node, stored.columns, start, stop, work), state["n_nodes"]
        state["n_nodes"] += 2
        node["first_child"], node["n_children"] = child, 2
        node["missing_child"] += child
        nodes[child]["slot"], nodes[child + 1]["slot"] = node["slot"], (child + 1) // 2
        above = work.stack[top + 1]
        pending["node"], pending["stop"], pending["depth"] = child, middle, depth + 1
        above["node"], above["start"], above["stop"] = child + 1, middle, stop
        above["depth"] = depth + 1
        top += 2


@kernel
def advance(
    forest: TreeArrays,
    stored: MemoryArrays,
    regrown: np.ndarray,
    window: np.ndarray,
    slots: np.ndarray,
    reached: np.ndarray,
    rules: GrowthRules,
    work: Workspace,
) -> None:
    """Grow the `regrown` trees anew on `window`; add the rows in `slots` to the others' leaves.

    `reached` holds the node that each of those rows reached in each tree.
    """
    serial, rows = stored.serial, work.rows
    for t in range(len(regrown)):
        nodes, tallies = forest.nodes[t], forest.tallies[t]
        links, state = forest.links[t], forest.states[t]
        if regrown[t]:
            for i in range(len(window)):
                rows[i] = window[i]
            state["n_nodes"], nodes[0]["slot"], tallies[0]["depth"] = 1, 0, 0
            _grow(forest, t, stored, np.int64(0), len(window), rules, work)
            continue
        for i, slot in enumerate(slots):
            _count(tallies[nodes[reached[t, i]]["slot"]], links, slot, stored, rules.fade_rows)
        for i in range(len(slots)):
            at = np.int64(reached[t, i])
            leaf = tallies[nodes[at]["slot"]]
            ripe = (leaf["n_labels"] > 1) & (leaf["n_rows"] >= leaf["split_at"])
            if not ripe or nodes[at]["feature"] != LEAF or state["n_nodes"] + 2 > len(nodes):
                continue
            # A row younger than the one before it has overwritten the rest of the chain.
            n_rows, link, younger = 0, leaf["newest"], leaf["serial"] + 1
            while link >= 0 and serial[link] < younger:
                work.spare[n_rows], younger = link, serial[link]
                link = links[link]
                n_rows += 1
            for j in range(n_rows):
                rows[j] = work.spare[n_rows - 1 - j]
            _grow(forest, t, stored, at, n_rows, rules, work)
