"""What VFDTc adds (Gama, Rocha and Medas 2003): exact thresholds, and histograms at the leaves.

The paper keeps a leaf's values in a search tree for each feature. Here a leaf's rows are chained
through a ring, and sorted when a split is due, which gives the same counts.
"""

import math

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.compiling import Index, inlined_kernel, kernel
from skstream_ep.trees.incremental.forest import Forest, has_room, in_rows, opened, workspace
from skstream_ep.trees.incremental.gains import MIN_BRANCH_SHARE, impurity, purity_term
from skstream_ep.trees.incremental.growth import NO_ANSWER, drop_routes, find_leaf, learn_at_leaf
from skstream_ep.trees.incremental.lanes import LANES, full, lane, lane_numbers, store, where
from skstream_ep.trees.incremental.leaves import (
    answer_by_counts,
    bayes_class,
    find_ranges,
    read_row,
    to_probabilities,
    total,
)
from skstream_ep.trees.incremental.memory import make_room
from skstream_ep.trees.incremental.ring import RowRing, store_row
from skstream_ep.trees.incremental.splits import TRACE, attempt_split, is_due, split_if_clear

N_BINS = 10


def learn_and_store(
    forest: Forest, ring: RowRing, rows: Block, position: int, is_exact: bool
) -> Forest:
    """Teach the first tree rows that start at `position`, and keep them in the ring."""
    done, due = 0, np.empty(1, dtype=np.int64)
    while done < len(rows):
        due[0], rest = -1, (rows.X, rows.y, rows.weight, done, position, ring, is_exact, due)
        done = _learn_until_due(forest.table, workspace(), *rest)
        if due[0] >= 0:
            _attempt_exactly(forest, ring, int(due[0]), position + done)
        elif done < len(rows):
            forest = make_room(forest)
    return forest


def histogram_proba(forest: Forest, ring: RowRing, n_rows: int, X: np.ndarray) -> np.ndarray:
    """Probabilities by naive Bayes on equal bins of each leaf's range, after `n_rows` rows."""
    leaves, n_classes = np.empty(len(X), dtype=np.uint32), forest.counts.shape[1]
    _find_leaves(forest.table, workspace(), X, leaves)
    bins, proba = (
        np.empty((n_classes, forest.watched.shape[1], N_BINS + 1)),
        np.empty((len(X), n_classes)),
    )
    order = leaves.argsort()
    _answer_by_histograms(forest.table, workspace(), ring, n_rows, X, leaves, order, bins, proba)
    return proba


def _attempt_exactly(forest: Forest, ring: RowRing, at: int, n_rows: int) -> None:
    slot, places = forest.nodes[at]["slot"], np.empty(len(ring.rows), dtype=np.int64)
    places = places[: _follow_chain(ring, forest.slots[slot]["newest_row"], n_rows, places)]
    features = forest.watched[slot, : forest.state[0]["n_watched"]]
    columns = np.ascontiguousarray(ring.X.take(places, axis=0).T[features])
    sums = np.empty((2, forest.counts.shape[1]))
    rows = ring.rows.take(places)
    _split_exactly(
        forest.table, workspace(), np.uint32(at), columns, columns.argsort(axis=1), rows, sums
    )


@kernel
def _learn_until_due(
    table: np.ndarray,
    workspace: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    first: int,
    position: int,
    ring: RowRing,
    is_exact: bool,
    due: np.ndarray,
) -> int:
    """Learn and store rows until there is no room, or an exact split is due at `due[0]`."""
    forest, work = opened(table), workspace[0]
    drop_routes(forest, work)
    for row in range(first, len(y)):
        if not has_room(forest):
            return row
        amount, at = (
            in_rows(forest.state[0], weight[row]),
            find_leaf(forest, work, 0, X, row),
        )
        learn_at_leaf(forest, work, 0, at, X, row, y[row], amount, NO_ANSWER)
        place, slot = (position + row) % len(ring.rows), forest.nodes[at]["slot"]
        store_row(ring, place, X[row], y[row], amount)
        if slot >= 0:
            ring.rows[place]["previous"] = forest.slots[slot]["newest_row"]
            forest.slots[slot]["newest_row"] = position + row
        if is_due(forest, at):
            if is_exact:
                due[0] = at
                return row + 1
            attempt_split(forest, work, at)
    return len(y)


@kernel
def _follow_chain(ring: RowRing, position: int, n_rows: int, places: np.ndarray) -> int:
    """List the places of a leaf's rows, from its newest back; return how many the ring holds."""
    count = 0
    while position >= max(ring.oldest, n_rows - len(ring.rows)):
        places[count] = position % len(ring.rows)
        position, count = ring.rows[places[count]]["previous"], count + 1
    return count


@kernel
def _split_exactly(
    table: np.ndarray,
    workspace: np.ndarray,
    at: np.uint32,
    columns: np.ndarray,
    order: np.ndarray,
    rows: np.ndarray,
    sums: np.ndarray,
) -> None:
    forest, work = opened(table), workspace[0]
    node, weight = forest.nodes[at], 0.0
    slot = node["slot"]
    for j in range(len(rows)):
        weight += rows[j]["weight"]
    for i in range(len(columns)):
        if forest.widths[forest.watched[slot, i]] == 0:
            found = _best_threshold(
                columns[i], order[i], rows, 1 / weight, forest.state[0]["gini"], sums
            )
            work["gains"][i], work["thresholds"][i] = found
    if not split_if_clear(forest, work, at, weight) or np.isnan(node["threshold"]):
        return
    first, i = node["first_child"], 0
    while forest.watched[slot, i] != node["feature"]:
        i += 1
    for label in range(sums.shape[1]):  # count the children's rows, where Gaussians estimated them
        forest.counts[first, label] = forest.counts[first + 1, label] = (
            TRACE * forest.counts[at, label]
        )
    for j in range(len(rows)):
        if not np.isnan(columns[i, j]):
            forest.counts[first + (columns[i, j] > node["threshold"]), rows[j]["label"]] += rows[j][
                "weight"
            ]
    node["missing_child"] = first + (total(forest.counts[first + 1]) > total(forest.counts[first]))


@inlined_kernel
def _best_threshold(
    values: np.ndarray,
    order: np.ndarray,
    rows: np.ndarray,
    per_weight: float,
    gini: int,
    sums: np.ndarray,
) -> tuple[float, float]:
    """The greatest gain of a cut between two neighbouring values, and their midpoint."""
    below, above, n_known, terms = sums[0], sums[1], 0, 0.0
    for label in range(len(below)):
        below[label] = above[label] = 0.0
    while n_known < len(order) and not np.isnan(values[order[n_known]]):
        above[rows[order[n_known]]["label"]] += rows[order[n_known]]["weight"] * per_weight
        n_known += 1
    for label in range(len(above)):
        terms += lane(purity_term(full(above[label]), gini), 0)
    known, is_left = total(above), lane_numbers() < 1
    # Lane 0 holds the left side, and lane 1 the right.
    sides, side_terms = where(is_left, 0, known), where(is_left, 0, terms)
    unsplit, best, threshold = lane(impurity(sides, side_terms, gini), 1), 0.0, 0.0
    for j in range(n_known - 1):
        label, moved = rows[order[j]]["label"], rows[order[j]]["weight"] * per_weight
        before, change = where(is_left, below[label], above[label]), where(is_left, moved, -moved)
        side_terms += purity_term(before + change, gini) - purity_term(before, gini)
        sides, below[label], above[label] = (
            sides + change,
            below[label] + moved,
            above[label] - moved,
        )
        low, high = values[order[j]], values[order[j + 1]]
        if low < high and min(lane(sides, 0), lane(sides, 1)) > MIN_BRANCH_SHARE * known:
            after = impurity(sides, side_terms, gini)
            if unsplit - lane(after, 0) - lane(after, 1) > best:
                best = unsplit - lane(after, 0) - lane(after, 1)
                threshold = (low + high) / 2 if (low + high) / 2 < high else low
    return best, threshold


@kernel
def _find_leaves(
    table: np.ndarray, workspace: np.ndarray, X: np.ndarray, leaves: np.ndarray
) -> None:
    forest, work = opened(table), workspace[0]
    drop_routes(forest, work)
    for row in range(len(X)):
        leaves[row] = find_leaf(forest, work, 0, X, row)


@kernel
def _answer_by_histograms(
    table: np.ndarray,
    workspace: np.ndarray,
    ring: RowRing,
    n_rows: int,
    X: np.ndarray,
    leaves: np.ndarray,
    order: np.ndarray,
    bins: np.ndarray,
    proba: np.ndarray,
) -> None:
    """`order` groups the rows by leaf. The last of a feature's bins holds their sum."""
    forest, work = opened(table), workspace[0]
    low, per_bin, scores, previous = work["gains"], work["thresholds"], work["scores"], -1
    for row in order:
        at, slot = leaves[row], np.int64(forest.nodes[leaves[row]]["slot"])
        answer_by_counts(forest, work, at, 0)
        if slot >= 0:
            if at != previous:
                _fill_bins(forest, work, slot, ring, n_rows, bins)
            previous, work["is_log"][0] = at, 1
            # These leaves have no Gaussian terms, so this scores the categories alone.
            bayes_class(forest, work, slot, read_row(forest, work, slot, X, row), 0)
            for label in range(len(bins)):
                scores[label, 0] += math.log(forest.counts[at, label] + 1e-300)
                for i in range(bins.shape[1] if scores[label, 0] > -np.inf else 0):
                    place = _bin(work["values"][i], low[i], per_bin[i])
                    if place >= 0:
                        scores[label, 0] += math.log(
                            (bins[label, i, place] + 1) / (bins[label, i, N_BINS] + N_BINS)
                        )
        to_probabilities(work, len(bins), 1)
        for label in range(len(bins)):
            proba[row, label] = scores[label, 0]


@inlined_kernel
def _fill_bins(
    forest: Forest, work: np.void, slot: Index, ring: RowRing, n_rows: int, bins: np.ndarray
) -> None:
    low, per_bin = work["gains"], work["thresholds"]
    for i in range(0, bins.shape[1], LANES):
        lowest, span = find_ranges(forest, slot, i // LANES)
        store(low, (i,), lowest)
        store(per_bin, (i,), where(span > 0, N_BINS / span, 0))
    for label in range(len(bins)):
        for i in range(bins.shape[1]):
            for k in range(N_BINS + 1):
                bins[label, i, k] = 0
    position, oldest = forest.slots[slot]["newest_row"], max(ring.oldest, n_rows - len(ring.rows))
    while position >= oldest:
        values, stored = ring.X[position % len(ring.rows)], ring.rows[position % len(ring.rows)]
        for i in range(forest.state[0]["n_watched"]):
            place = _bin(values[forest.watched[slot, i]], low[i], per_bin[i])
            if place >= 0:
                bins[stored["label"], i, place] += stored["weight"]
                bins[stored["label"], i, N_BINS] += stored["weight"]
        position = stored["previous"]


@inlined_kernel
def _bin(value: float, low: float, per_bin: float) -> Index:
    """A value's bin, or -1 if it is missing or its feature has no bins."""
    if np.isnan(value) or per_bin == 0:
        return -1
    return np.int64(min(max((value - low) * per_bin, 0.0), N_BINS - 1.0))
