"""Growing a C4.5 tree level by level, and pruning it."""

from statistics import NormalDist

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.compiling import inner_kernel, kernel
from skstream_ep.trees.c45._splits import (
    Sample,
    Tally,
    best_feature,
    is_constant,
    n_known,
    new_tally,
    row_of,
    sorted_keys,
)
from skstream_ep.trees.nodes import LEAF, NODE, child_for, new_nodes

STANDARD_NORMAL = NormalDist()
NODES_PER_ROW = 4  # only the empty branches of many-valued columns can use up this many

# What growing and pruning keep about a node. `start` and `stop` bound its stretch of the keys.
DRAFT = np.dtype(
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
        nodes, drafts = np.empty(self._capacity, NODE), np.empty(self._capacity, DRAFT)
        tally = new_tally(self._n_classes, len(keys) - 1)
        scratch = np.empty((2, len(self._sample.y) + 1), np.int64)
        n = _grow(self._sample, keys, tally, *self._limits, nodes, drafts, scratch)
        if self._confidence is not None:
            z = STANDARD_NORMAL.inv_cdf(1 - self._confidence)
            _prune(nodes[:n], drafts, float(self._confidence), z)
        kept, least_weight = np.empty(n, NODE), 2.0
        while (n_kept := _compact(nodes, kept)) > self._max_nodes:
            least_weight *= 1.2
            nodes[:n][drafts["weight"][:n] < least_weight] = new_nodes(1)
        return kept[:n_kept].copy()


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
    tally: Tally,
    min_leaf: float,
    max_depth: int,
    nodes: np.ndarray,
    drafts: np.ndarray,
    scratch: np.ndarray,
) -> int:
    """Fill `nodes` with the unpruned tree and return their number."""
    drafts[0]["start"], drafts[0]["stop"], drafts[0]["depth"] = 0, keys.shape[1], 0
    at, n_nodes = 0, 1
    while at < n_nodes:
        node, draft = nodes[at], drafts[at]
        start, stop = draft["start"], draft["stop"]
        _make_leaf(node)
        n_present = _count_classes(sample, keys[len(keys) - 1, start:stop], tally, draft)
        room, j = len(nodes) - n_nodes, -1
        may_split = draft["weight"] >= 2 * min_leaf and draft["depth"] < max_depth and room > 1
        if may_split and n_present > 1:
            j = best_feature(sample, keys, start, stop, tally, n_present, min_leaf, room)
        for c in tally.present[:n_present]:
            tally.total[c] = 0.0
        if j >= 0:
            node["feature"], node["first_child"] = j, n_nodes
            node["gain"] = min(tally.gain[j], 1e38)  # it is kept in single precision
            line = keys[j, start:stop]
            _describe_split(sample, line, tally.last_left[j] - start, node)
            _assign_rows(sample, line, tally, node, draft, drafts, scratch[0])
            children = drafts[n_nodes : n_nodes + node["n_children"]]
            _partition(keys, start, stop, children, scratch[0], scratch[1])
            n_nodes += node["n_children"]
        at += 1
    return n_nodes


@inner_kernel
def _make_leaf(node: np.void) -> None:
    node["feature"], node["slot"], node["threshold"], node["gain"] = LEAF, -1, 0.0, 0.0
    node["first_child"] = node["n_children"] = node["missing_child"] = 0


@inner_kernel
def _count_classes(sample: Sample, line: np.ndarray, tally: Tally, draft: np.void) -> int:
    n_present = 0
    for key in line:
        c = np.uint32(sample.y[row_of(key)])
        if tally.total[c] == 0:
            tally.present[n_present] = c
            n_present += 1
        tally.total[c] += sample.weight[row_of(key)]
    weight = largest = 0.0
    for c in tally.present[:n_present]:
        weight += tally.total[c]
        largest = max(largest, tally.total[c])
    draft["weight"], draft["errors"] = weight, weight - largest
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
    tally: Tally,
    node: np.void,
    draft: np.void,
    drafts: np.ndarray,
    branch_of: np.ndarray,
) -> None:
    """Note each row's branch, choose the branch for missing values, and size the children."""
    first, n = node["first_child"], n_known(line)
    children = drafts[first : first + node["n_children"]]
    for child in children:
        child["stop"], child["weight"], child["depth"] = 0, 0.0, draft["depth"] + 1
    for key in line[:n]:
        row = row_of(key)
        branch = child_for(node, sample.X[row, node["feature"]]) - first
        branch_of[row] = branch
        children[branch]["stop"] += 1
        children[branch]["weight"] += sample.weight[row]
    missing = _branch_for_missing(sample, line, n, tally, children)
    node["missing_child"] = first + missing
    children[missing]["stop"] += len(line) - n
    for key in line[n:]:
        branch_of[row_of(key)] = missing
    position = draft["start"]
    for child in children:
        child["start"] = position
        position += child["stop"]
        child["stop"] = position


@inner_kernel
def _branch_for_missing(
    sample: Sample, line: np.ndarray, n: int, tally: Tally, children: np.ndarray
) -> int:
    """The branch whose rows most often share a class with the missing ones; else the heaviest."""
    for key in line[n:]:
        tally.total[sample.y[row_of(key)]] += sample.weight[row_of(key)]
    best, best_agreement, best_weight, start = 0, -1.0, 0.0, 0
    for branch in range(len(children)):
        weight, stop, agreement = children[branch]["weight"], start + children[branch]["stop"], 0.0
        for key in line[start : stop if n < len(line) else start]:
            agreement += sample.weight[row_of(key)] * tally.total[sample.y[row_of(key)]]
        agreement /= weight + 2  # a tiny branch agrees by chance
        if agreement > best_agreement or (agreement == best_agreement and weight > best_weight):
            best, best_agreement, best_weight = branch, agreement, weight
        start = stop
    for key in line[n:]:
        tally.total[sample.y[row_of(key)]] = 0.0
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
def _prune(nodes: np.ndarray, drafts: np.ndarray, confidence: float, z: float) -> None:
    for at in range(len(nodes) - 1, -1, -1):
        node, draft = nodes[at], drafts[at]
        draft["errors"] = _pessimistic_errors(draft["weight"], draft["errors"], confidence, z)
        if node["feature"] != LEAF:
            below = 0.0
            for child in range(node["first_child"], node["first_child"] + node["n_children"]):
                below += drafts[child]["errors"]
            if draft["errors"] <= below + 0.1:
                _make_leaf(node)
            else:
                draft["errors"] = below


@kernel
def _compact(nodes: np.ndarray, kept: np.ndarray) -> int:
    """Copy the nodes that the root reaches, and return their number."""
    kept[0] = nodes[0]
    at, n = 0, 1
    while at < n:
        node = kept[at]
        if node["feature"] != LEAF:
            for branch in range(node["n_children"]):
                kept[n + branch] = nodes[node["first_child"] + branch]
            node["missing_child"] += n - node["first_child"]
            node["first_child"] = n
            n += node["n_children"]
        at += 1
    return n
