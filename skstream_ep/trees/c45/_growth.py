"""Growing a C4.5 tree level by level, and pruning it."""

from statistics import NormalDist

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.compiling import inner_kernel, kernel
from skstream_ep.trees.c45._splits import (
    Sample,
    SplitSearch,
    best_feature,
    is_constant,
    n_known,
    new_search,
    row_of,
    sorted_keys,
)
from skstream_ep.trees.nodes import LEAF, NODE, child_for, compacted, new_nodes

STANDARD_NORMAL = NormalDist()
NODES_PER_ROW = 4  # only the empty branches of many-valued columns can use up this many

# What growing and pruning keep about a node. `start` and `stop` bound its stretch of the keys.
GROWING_NODE = np.dtype(
    [
        ("weight", np.float64),
        ("errors", np.float64),
        ("start", np.int64),
        ("stop", np.int64),
        ("depth", np.int64),
    ]
)


class Grower:
    """Grows trees on the rows of a block, or on parts of them, sorting only once."""

    def __init__(
        self,
        rows: Block,
        min_leaf: float,
        max_depth: int,
        confidence: float | None,
        max_nodes: float,
    ) -> None:
        total = rows.weight.sum()
        is_whole = total <= 16 * len(rows) and (rows.weight == np.rint(rows.weight)).all()
        counts = np.arange(total + 1 if is_whole else 0.0)
        xlogx = counts * np.log(np.maximum(counts, 1))
        self._sample = Sample(rows.X, rows.y, rows.weight, rows.arity, xlogx)
        self._keys = sorted_keys(rows.X)
        self._n_classes = rows.n_classes
        self._limits = float(min_leaf), int(max_depth)
        self._confidence, self._max_nodes = confidence, max_nodes
        self._capacity = NODES_PER_ROW * (len(rows) + int(rows.arity.sum()))

    def tree(self, chosen: np.ndarray | None = None) -> np.ndarray:
        """The nodes of a tree on the rows of a mask or, as the last call, on all rows."""
        keys = self._keys
        if chosen is not None:
            keys = np.empty((len(keys), np.count_nonzero(chosen)), np.int64)
            _choose(self._keys, chosen, keys)
        nodes, growing = np.empty(self._capacity, NODE), np.empty(self._capacity, GROWING_NODE)
        search = new_search(self._n_classes, len(keys) - 1)
        spare = np.empty((2, len(self._sample.y) + 1), np.int64)
        n = _grow(self._sample, keys, search, *self._limits, nodes, growing, spare)
        if self._confidence is not None:
            z = STANDARD_NORMAL.inv_cdf(1 - self._confidence)
            _prune(nodes[:n], growing, float(self._confidence), z)
        root, least_weight = np.zeros(1, dtype=np.int64), 2.0
        while len(kept := compacted(nodes[:n], root)[0]) > self._max_nodes:
            least_weight *= 1.2
            nodes[:n][growing["weight"][:n] < least_weight] = new_nodes(1)
        return kept.copy()


@kernel
def _choose(keys: np.ndarray, chosen: np.ndarray, out: np.ndarray) -> None:
    for j in range(len(keys)):
        source, target, i, n = keys[j], out[j], 0, 0
        while n < len(target):
            key = source[np.uint32(i)]
            target[np.uint32(n)] = key
            n += chosen[row_of(key)]
            i += 1


@kernel
def _grow(
    sample: Sample,
    keys: np.ndarray,
    search: SplitSearch,
    min_leaf: float,
    max_depth: int,
    nodes: np.ndarray,
    growing: np.ndarray,
    spare: np.ndarray,
) -> int:
    """Fill `nodes` with the unpruned tree and return their number."""
    growing[0]["start"], growing[0]["stop"], growing[0]["depth"] = 0, keys.shape[1], 0
    at, n_nodes = 0, 1
    while at < n_nodes:
        node, own = nodes[at], growing[at]
        start, stop = own["start"], own["stop"]
        _make_leaf(node)
        n_present = _count_classes(sample, keys[len(keys) - 1, start:stop], search, own)
        room, j = len(nodes) - n_nodes, -1
        may_split = own["weight"] >= 2 * min_leaf and own["depth"] < max_depth and room > 1
        if may_split and n_present > 1:
            j = best_feature(sample, keys, start, stop, search, n_present, min_leaf, room)
        for c in search.present[:n_present]:
            search.total[c] = 0.0
        if j >= 0:
            node["feature"], node["first_child"] = j, n_nodes
            node["gain"] = min(search.gain[j], 1e38)  # it is kept in single precision
            line = keys[j, start:stop]
            _describe_split(sample, line, search.last_left[j] - start, node)
            _assign_rows(sample, line, search, node, own, growing, spare[0])
            children = growing[n_nodes : n_nodes + node["n_children"]]
            _partition(keys, start, stop, children, spare[0], spare[1])
            n_nodes += node["n_children"]
        at += 1
    return n_nodes


@inner_kernel
def _make_leaf(node: np.void) -> None:
    node["feature"], node["slot"], node["threshold"], node["gain"] = LEAF, -1, 0.0, 0.0
    node["first_child"] = node["n_children"] = node["missing_child"] = 0


@inner_kernel
def _count_classes(sample: Sample, line: np.ndarray, search: SplitSearch, own: np.void) -> int:
    n_present = 0
    for key in line:
        c = np.uint32(sample.y[row_of(key)])
        if search.total[c] == 0:
            search.present[n_present] = c
            n_present += 1
        search.total[c] += sample.weight[row_of(key)]
    weight = largest = 0.0
    for c in search.present[:n_present]:
        weight += search.total[c]
        largest = max(largest, search.total[c])
    own["weight"], own["errors"] = weight, weight - largest
    return n_present


@inner_kernel
def _describe_split(sample: Sample, line: np.ndarray, last_left: int, node: np.void) -> None:
    j = node["feature"]
    if sample.arity[j]:  # one branch more, empty, for the categories still to come
        highest = sample.X[row_of(line[n_known(line) - 1]), j]
        node["threshold"], node["n_children"] = np.nan, int(highest) + 2
    else:
        low, high = sample.X[row_of(line[last_left]), j], sample.X[row_of(line[last_left + 1]), j]
        middle = (low + high) / 2
        node["threshold"], node["n_children"] = middle if middle < high else low, 2


@inner_kernel
def _assign_rows(
    sample: Sample,
    line: np.ndarray,
    search: SplitSearch,
    node: np.void,
    own: np.void,
    growing: np.ndarray,
    branch_of: np.ndarray,
) -> None:
    """Note each row's branch, choose the branch for missing values, and size the children."""
    first, n = node["first_child"], n_known(line)
    children = growing[first : first + node["n_children"]]
    for child in children:
        child["stop"], child["weight"], child["depth"] = 0, 0.0, own["depth"] + 1
    for key in line[:n]:
        row = row_of(key)
        branch = child_for(node, sample.X[row, node["feature"]]) - first
        branch_of[row] = branch
        children[branch]["stop"] += 1
        children[branch]["weight"] += sample.weight[row]
    missing = _branch_for_missing(sample, line, n, search, children)
    node["missing_child"] = first + missing
    children[missing]["stop"] += len(line) - n
    for key in line[n:]:
        branch_of[row_of(key)] = missing
    position = own["start"]
    for child in children:
        child["start"] = position
        position += child["stop"]
        child["stop"] = position


@inner_kernel
def _branch_for_missing(
    sample: Sample, line: np.ndarray, n: int, search: SplitSearch, children: np.ndarray
) -> int:
    """The branch whose rows most often share a class with the missing ones; else the heaviest."""
    for key in line[n:]:
        search.total[sample.y[row_of(key)]] += sample.weight[row_of(key)]
    best, best_agreement, best_weight, start = 0, -1.0, 0.0, 0
    for branch in range(len(children)):
        weight, stop, agreement = children[branch]["weight"], start + children[branch]["stop"], 0.0
        for key in line[start : stop if n < len(line) else start]:
            agreement += sample.weight[row_of(key)] * search.total[sample.y[row_of(key)]]
        agreement /= weight + 2  # a tiny branch agrees by chance
        if agreement > best_agreement or (agreement == best_agreement and weight > best_weight):
            best, best_agreement, best_weight = branch, agreement, weight
        start = stop
    for key in line[n:]:
        search.total[sample.y[row_of(key)]] = 0.0
    return best


@inner_kernel
def _partition(
    keys: np.ndarray,
    start: int,
    stop: int,
    children: np.ndarray,
    branch_of: np.ndarray,
    spare: np.ndarray,
) -> None:
    """Group every line's keys by branch, keeping their order."""
    for j in range(len(keys)):
        line = keys[j, start:stop]
        if is_constant(line):  # it stays constant below, whichever rows its keys name
            continue
        n_first = 0
        if len(children) == 2:
            n_second = 0
            for i in range(len(line)):  # writes both ways, to avoid an unpredictable jump
                key = line[i]
                line[np.uint32(n_first)] = spare[np.uint32(n_second)] = key
                branch = branch_of[row_of(key)]
                n_first += 1 - branch
                n_second += branch
        else:
            for child in children:
                child["stop"] = child["start"]
            for key in line:
                child = children[np.uint32(branch_of[row_of(key)])]
                spare[np.uint32(child["stop"] - start)] = key
                child["stop"] += 1
        rest = line[n_first:]
        for i in range(len(rest)):
            rest[i] = spare[i]


@inner_kernel
def _pessimistic_errors(n: float, errors: float, confidence: float, z: float) -> float:
    """The upper confidence limit of the errors of a leaf, as C4.5 approximates it."""
    if n == 0:
        return 0.0
    counted = max(errors, 1.0)
    limit = n
    if counted + 0.5 < n:
        rate = (counted + 0.5) / n
        spread = z * np.sqrt(rate * (1 - rate) / n + z * z / (4 * n * n))
        limit = n * (rate + z * z / (2 * n) + spread) / (1 + z * z / n)
    if errors >= 1:
        return limit
    return (1 - errors) * n * -np.expm1(np.log(confidence) / n) + errors * limit


@kernel
def _prune(nodes: np.ndarray, growing: np.ndarray, confidence: float, z: float) -> None:
    for at in range(len(nodes) - 1, -1, -1):
        node, own = nodes[at], growing[at]
        own["errors"] = _pessimistic_errors(own["weight"], own["errors"], confidence, z)
        if node["feature"] != LEAF:
            below = 0.0
            for child in range(node["first_child"], node["first_child"] + node["n_children"]):
                below += growing[child]["errors"]
            if own["errors"] <= below + 0.1:
                _make_leaf(node)
            else:
                own["errors"] = below
