"""What a leaf remembers of its rows, and how it answers."""

import math

import numpy as np

from skstream_ep._utils.compiling import Index, inlined_kernel, inner_kernel
from skstream_ep._utils.maths import decay
from skstream_ep.trees.incremental.forest import (
    ADAPTIVE,
    CENTRE,
    COUNT,
    GROUP,
    HIGH,
    INVERSE_WIDTH,
    LANE,
    LOG_WIDTH,
    LOW,
    MAJORITY,
    MEAN,
    SCATTER,
    TALLY,
    WIDTH,
    Forest,
)
from skstream_ep.trees.incremental.lanes import (
    LANES,
    Lanes,
    full,
    lane,
    lane_numbers,
    lane_sum,
    load,
    load_some,
    log2,
    sqrt,
    store,
    take,
    where,
)

REFRESH_GROWTH = 0.05  # naive Bayes terms are worked out again when a class has changed this much
PRIOR_SCATTER = 0.02  # in squared ranges of the feature; keeps variances positive at any scale
MIN_SPAN = 1e-160  # the square of a smaller range is 0
MAX_PENALTY = 20.0  # of one feature, so that one outlying value cannot decide alone
UNIFORM_SHARE = 1e-4  # of each answer, so that no known class is called impossible
LN2 = math.log(2)


@inlined_kernel
def read_row(forest: Forest, work: np.void, slot: Index, X: np.ndarray, row: int) -> int:
    """Put in the workspace what a slot watches of a row; return how many categories it has."""
    n_watched, watched, values = forest.state[0]["n_watched"], forest.watched, work["values"]
    for i in range(0, n_watched, LANES):
        exists = lane_numbers() < n_watched - i
        if n_watched == X.shape[1]:
            store(values, (i,), load_some(X, (row, i), exists))
        else:
            store(values, (i,), where(exists, take(X, (row,), watched, (slot, i)), np.nan))
    n_categories, start = 0, 0
    for i in range(n_watched if forest.tallies.shape[1] else 0):
        width = forest.widths[np.uint32(watched[slot, i])]
        if width > 0 and values[i] < width:
            found = work["categories"][np.uint32(n_categories)]
            found[TALLY], found[WIDTH] = start + np.int64(values[i]), width
            found[GROUP], found[LANE] = i // LANES, i % LANES
            n_categories += 1
        start += width
    return n_categories


@inlined_kernel
def observe(
    forest: Forest, work: np.void, at: Index, n_categories: int, label: Index, weight: float
) -> None:
    """Add the row just read to a node's statistics; a negative weight takes it back."""
    node, state, moments = forest.nodes[at], forest.state[0], forest.moments
    slot = np.uint32(node["slot"])
    own = forest.classes[slot, label]
    if own["cell"] < 0:
        own["cell"] = state["n_cells"]
        state["n_cells"] += 1
        for group in range(moments.shape[1]):
            store(moments, (own["cell"], group, LOW), full(np.inf))
            store(moments, (own["cell"], group, HIGH), full(-np.inf))
    cell, size = np.uint64(own["cell"]), abs(weight)
    for group in range(moments.shape[1]):  # Welford's update, which holds at any offset
        values, mean = load(work["values"], (group * LANES,)), load(moments, (cell, group, MEAN))
        count = load(moments, (cell, group, COUNT)) + where(values == values, weight, 0)
        gap, remains = where(values == values, values - mean, 0), count > 1e-9 * size
        step = where(remains, gap * (weight / count), 0)
        scatter = load(moments, (cell, group, SCATTER)) + weight * gap * (gap - step)
        store(moments, (cell, group, COUNT), where(remains, count, 0))
        store(moments, (cell, group, MEAN), mean + step)
        store(moments, (cell, group, SCATTER), where(remains, max(scatter, 0), 0))
        # Adding 0 keeps these from becoming masked stores, which stall the next row's loads.
        store(moments, (cell, group, LOW), min(load(moments, (cell, group, LOW)), values) + 0)
        store(moments, (cell, group, HIGH), max(load(moments, (cell, group, HIGH)), values) + 0)
    for j in range(n_categories):
        forest.tallies[cell, work["categories"][j, TALLY]] += weight
    forest.slots[slot]["weight"] += weight
    own["weight"] += weight
    own["squared_weight"] += weight * size
    own["until_refresh"] -= size
    if own["until_refresh"] < 0 and (node["feature"] < 0) & (state["leaf_rule"] != MAJORITY):
        _refresh_bayes(forest, at)


@inlined_kernel
def find_ranges(forest: Forest, slot: Index, group: int) -> tuple[Lanes, Lanes]:
    """The lowest values and the spans of a group of features; a span is 0 unless numeric."""
    low, high = full(np.inf), full(-np.inf)
    for label in range(forest.classes.shape[1]):
        cell = forest.classes[slot, label]["cell"]
        if cell >= 0:
            low = min(low, load(forest.moments, (cell, group, LOW)))
            high = max(high, load(forest.moments, (cell, group, HIGH)))
    is_numeric = take(forest.widths, (), forest.watched, (slot, group * LANES)) == 0
    varies = is_numeric & (high - low > MIN_SPAN)
    return where(varies, low, 0), where(varies, high - low, 0)


@inner_kernel
def _refresh_bayes(forest: Forest, at: Index) -> None:
    slot, moments = np.int64(forest.nodes[at]["slot"]), forest.moments
    for group in range(moments.shape[1]):
        low, span = find_ranges(forest, slot, group)
        per_span = where(span > 0, 1 / span, 0)
        for label in range(forest.classes.shape[1]):
            own = forest.classes[slot, label]
            cell = own["cell"]
            if cell < 0:
                continue
            if group == 0:
                own["until_refresh"] = REFRESH_GROWTH * own["weight"]
                own["log_prior"] = math.log(forest.counts[at, label] + 1e-300)
            count, mean = load(moments, (cell, group, COUNT)), load(moments, (cell, group, MEAN))
            scatter = load(moments, (cell, group, SCATTER)) * per_span * per_span
            # In units of the span. With no rows it is the precision of a uniform spread.
            precision = (count + 12 * PRIOR_SCATTER) / (scatter + PRIOR_SCATTER)
            store(moments, (cell, group, CENTRE), where(count > 0, mean, low + span * 0.5))
            store(moments, (cell, group, INVERSE_WIDTH), sqrt(precision * 0.5) * per_span)
            store(
                moments, (cell, group, LOG_WIDTH), where(span > 0, log2(precision) * (-LN2 / 2), 0)
            )


@inlined_kernel
def bayes_class(forest: Forest, work: np.void, slot: Index, n_categories: int, column: int) -> int:
    """Score the row just read by naive Bayes log-probabilities; return the best class, or -1."""
    moments, found, best, best_score = forest.moments, work["categories"], -1, -np.inf
    is_alone = forest.state[0]["n_watched"] == 1
    for label in range(forest.classes.shape[1]):
        own, score = forest.classes[slot, label], -np.inf
        cell = own["cell"]
        if cell >= 0:
            penalty = full(0)
            for group in range(moments.shape[1]):
                gap = load(work["values"], (group * LANES,)) - load(moments, (cell, group, CENTRE))
                z = gap * load(moments, (cell, group, INVERSE_WIDTH))
                term = min(MAX_PENALTY, z * z) + load(moments, (cell, group, LOG_WIDTH))
                penalty += where(gap == gap, term, 0)
            score = own["log_prior"] - (lane(penalty, 0) if is_alone else lane_sum(penalty))
            ways = out_of = 1.0
            for j in range(n_categories):
                ways *= abs(forest.tallies[cell, found[j, TALLY]]) + 1  # CVFDT's may dip below 0
                out_of *= moments[cell, found[j, GROUP], found[j, LANE]] + found[j, WIDTH]
                if (out_of > 1e150) | (j + 1 == n_categories):
                    score, ways, out_of = score + math.log(ways / out_of), 1.0, 1.0
        work["scores"][label, np.uint32(column)] = score
        if score > best_score:
            best, best_score = label, score
    return best


@inlined_kernel
def largest(amounts: np.ndarray) -> int:
    """The index of the first largest amount."""
    best, best_amount = 0, amounts[0]
    for i in range(1, len(amounts)):
        if amounts[i] > best_amount:
            best, best_amount = i, amounts[i]
    return best


@inlined_kernel
def total(amounts: np.ndarray) -> float:
    result = 0.0
    for i in range(len(amounts)):
        result += amounts[i]
    return result


@inlined_kernel
def answers_by_bayes(state: np.void, record: np.void) -> bool:
    rule, has_rows = state["leaf_rule"], record["weight"] > 0
    return has_rows & (rule != MAJORITY) & ((rule != ADAPTIVE) | (record["bayes_lead"] >= 0))


@inlined_kernel
def answer_by_counts(forest: Forest, work: np.void, at: Index, column: int) -> None:
    work["is_log"][column] = 0
    for label in range(forest.counts.shape[1]):
        work["scores"][label, column] = forest.counts[at, label]


@inlined_kernel
def to_probabilities(work: np.void, n_classes: int, n_columns: int) -> None:
    """Turn the answers in the workspace, logs or counts, into probabilities."""
    scores = work["scores"]
    for i in range(0, n_columns, LANES):
        is_log, top, summed = load(work["is_log"], (i,)) > 0, full(-np.inf), full(0)
        for label in range(n_classes):
            top = max(top, load(scores, (label, i)))
        for label in range(n_classes):
            score = load(scores, (label, i))
            amount = where(is_log, decay(score - top), score + 1e-300)
            store(scores, (label, i), amount)
            summed += amount
        scale = (1 - UNIFORM_SHARE) / summed
        for label in range(n_classes):
            store(scores, (label, i), load(scores, (label, i)) * scale + UNIFORM_SHARE / n_classes)
