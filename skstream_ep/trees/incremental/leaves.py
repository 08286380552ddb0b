"""What a leaf remembers of its rows, and how it answers."""

import math

import numpy as np

from skstream_ep._utils.compiling import Index, inlined_kernel, inner_kernel, vector_kernel
from skstream_ep._utils.maths import decay, log2
from skstream_ep.trees.incremental.forest import (
    ADAPTIVE,
    CENTRE,
    COUNT,
    HIGH,
    LOG_WIDTH,
    LOW,
    MAJORITY,
    MEAN,
    PRECISION,
    SCATTER,
    Forest,
    Scratch,
)

REFRESH_GROWTH = 0.05  # naive Bayes terms are worked out again when a class has changed this much
PRIOR_SCATTER = 0.02  # in squared ranges of the feature; keeps variances positive at any scale
MAX_PENALTY = 20.0  # of one feature, so that one outlying value cannot decide alone
UNIFORM_SHARE = 1e-4  # of each answer, so that no known class is called impossible


@inlined_kernel
def read_row(forest: Forest, scratch: Scratch, slot: int, X: np.ndarray, row: int) -> int:
    """Put in the scratch space what a slot watches of a row; return how many categories it has."""
    values, categories = scratch.values[0], scratch.categories
    if len(values) == X.shape[1]:
        for i in range(len(values)):
            values[i] = X[row, i]
    else:
        for i in range(len(values)):
            values[i] = X[row, np.uint32(forest.watched[slot, i])]
    n_categories = start = 0
    for i in range(len(values) if forest.tallies.shape[1] else 0):
        width = forest.widths[np.uint32(forest.watched[slot, i])]
        if width > 0 and values[i] < width:
            found = categories[n_categories]
            found[0], found[1], found[2] = start + int(values[i]), i, width
            n_categories += 1
        start += width
    return n_categories


@inlined_kernel
def observe(
    forest: Forest, scratch: Scratch, at: Index, n_categories: int, label: Index, weight: float
) -> None:
    """Add the row just read to a node's statistics; a negative weight takes it back."""
    values = scratch.values[0]
    slot = forest.nodes[at]["slot"]
    cell = forest.cell_of[slot, label]
    if cell < 0:
        cell = forest.cell_of[slot, label] = forest.state[0]["n_cells"]
        forest.state[0]["n_cells"] += 1
        for i in range(len(values)):
            forest.moments[cell, LOW, i], forest.moments[cell, HIGH, i] = np.inf, -np.inf
    _update_moments(forest.moments[cell], values, weight)
    for j in range(n_categories):
        forest.tallies[cell, scratch.categories[j, 0]] += weight
    forest.slots[slot]["weight"] += weight
    record = forest.cells[cell]
    record["weight"] += weight
    record["until_refresh"] -= abs(weight)
    is_leaf = forest.nodes[at]["feature"] < 0
    if record["until_refresh"] < 0 and is_leaf and forest.state[0]["leaf_rule"] != MAJORITY:
        _refresh_bayes(forest, scratch, at)


@inlined_kernel
def _update_moments(moments: np.ndarray, values: np.ndarray, weight: float) -> None:
    # Welford's update, which holds at any offset. Multiplying by truth values compiles to plain
    # SIMD, where choosing by them makes masked stores that are slower than no SIMD at all.
    n_extremes = 0
    for i in range(len(values)):
        value, mean = values[i], moments[MEAN, i]
        is_known = not np.isnan(value)
        count = moments[COUNT, i] + weight * is_known
        remains = np.float64(count > 1e-9 * abs(weight))
        gap = (value if is_known else mean) - mean
        step = gap * (weight * remains / (count * remains + (1 - remains)))
        scatter = moments[SCATTER, i] + weight * gap * (gap - step)
        moments[COUNT, i], moments[MEAN, i] = count * remains, mean + step
        moments[SCATTER, i] = max(scatter * remains, 0.0)
        n_extremes += (value < moments[LOW, i]) | (value > moments[HIGH, i])
    for i in range(len(values) if n_extremes else 0):
        moments[LOW, i] = min(moments[LOW, i], values[i])
        moments[HIGH, i] = max(moments[HIGH, i], values[i])


@inner_kernel
def find_ranges(forest: Forest, slot: int, low: np.ndarray, high: np.ndarray) -> None:
    """Fill in the lowest and highest value of each watched feature; both 0 for a nominal one."""
    for i in range(len(low)):
        low[i], high[i] = np.inf, -np.inf
    for cell in forest.cell_of[slot]:
        if cell >= 0:
            moments = forest.moments[cell]
            for i in range(len(low)):
                low[i], high[i] = min(low[i], moments[LOW, i]), max(high[i], moments[HIGH, i])
    for i in range(len(low)):
        feature = forest.watched[slot, i]
        # A range whose square underflows counts as none.
        if forest.widths[feature] > 0 or high[i] - low[i] < 1e-120:
            low[i] = high[i] = 0.0


@inner_kernel
def tighten_ranges(forest: Forest, slot: int) -> None:
    """Pull numeric ranges in towards their means, since taking a row back cannot shrink them."""
    for cell in forest.cell_of[slot]:
        for i in range(forest.watched.shape[1] if cell >= 0 else 0):
            moments, feature = forest.moments[cell], forest.watched[slot, i]
            if forest.widths[feature] == 0:
                count = moments[COUNT, i]
                reach = 6 * math.sqrt(moments[SCATTER, i] / count) if count > 0 else -np.inf
                moments[LOW, i] = max(moments[LOW, i], moments[MEAN, i] - reach)
                moments[HIGH, i] = min(moments[HIGH, i], moments[MEAN, i] + reach)


@inner_kernel
def _refresh_bayes(forest: Forest, scratch: Scratch, at: Index) -> None:
    slot = forest.nodes[at]["slot"]
    low, high = scratch.values[1], scratch.values[2]
    find_ranges(forest, slot, low, high)
    for label in range(forest.counts.shape[1]):
        cell = forest.cell_of[slot, label]
        if cell < 0:
            continue
        record, moments = forest.cells[cell], forest.moments[cell]
        record["until_refresh"] = REFRESH_GROWTH * record["weight"]
        record["log_prior"] = math.log(max(forest.counts[at, label], 1e-300))
        for i in range(len(low)):
            squared_range, count = (high[i] - low[i]) ** 2, moments[COUNT, i]
            varies = squared_range > 0
            # With no rows this is the variance of a uniform spread over the range.
            variance = (moments[SCATTER, i] + PRIOR_SCATTER * squared_range) / (
                count + 12 * PRIOR_SCATTER
            )
            relative = np.float32(variance / squared_range)
            moments[CENTRE, i] = moments[MEAN, i] if count > 0 else (low[i] + high[i]) / 2
            moments[PRECISION, i] = 0.5 / variance if varies else 0.0
            moments[LOG_WIDTH, i] = 0.5 * math.log(2) * log2(relative) if varies else 0.0


@vector_kernel
def _gaussian_penalty(moments: np.ndarray, values: np.ndarray) -> float:
    penalty = 0.0
    for i in range(len(values)):
        gap = values[i] - moments[CENTRE, i]
        term = min(gap * gap * moments[PRECISION, i], MAX_PENALTY) + moments[LOG_WIDTH, i]
        penalty += 0.0 if np.isnan(gap) else term
    return penalty


@inlined_kernel
def bayes_class(forest: Forest, scratch: Scratch, slot: int, n_categories: int) -> int:
    """Score the row just read by naive Bayes log-probabilities; return the best class, or -1."""
    values, scores, categories = scratch.values[0], scratch.scores, scratch.categories
    best, best_score = -1, -np.inf
    for label in range(len(scores)):
        cell, score = forest.cell_of[slot, label], -np.inf
        if cell >= 0:
            moments = forest.moments[cell]
            score = forest.cells[cell]["log_prior"] - _gaussian_penalty(moments, values)
            tallies, counts, ways, out_of = forest.tallies[cell], moments[COUNT], 1.0, 1.0
            for j in range(n_categories):
                ways *= tallies[categories[j, 0]] + 1
                out_of *= counts[categories[j, 1]] + categories[j, 2]
                if out_of > 1e150:
                    score, ways, out_of = score + math.log(ways / out_of), 1.0, 1.0
            if n_categories:
                score += math.log(ways / out_of)
        scores[label] = score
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
    for amount in amounts:
        result += amount
    return result


@inlined_kernel
def answers_by_bayes(forest: Forest, slot: int) -> bool:
    rule = forest.state[0]["leaf_rule"]
    if slot < 0 or rule == MAJORITY:
        return False
    return rule != ADAPTIVE or forest.slots[slot]["bayes_lead"] >= 0


@inlined_kernel
def to_proba(forest: Forest, at: Index, scores: np.ndarray, bayes: int) -> None:
    """Turn `bayes_class`'s scores into probabilities; if `bayes` is -1, use the class counts."""
    if bayes >= 0:
        top = scores[bayes]
        for label in range(len(scores)):
            scores[label] = decay(scores[label] - top)
    else:
        for label in range(len(scores)):
            scores[label] = forest.counts[at, label] + 1e-300
    scale, floor = (1 - UNIFORM_SHARE) / total(scores), UNIFORM_SHARE / len(scores)
    for label in range(len(scores)):
        scores[label] = scores[label] * scale + floor


@inlined_kernel
def leaf_proba(forest: Forest, scratch: Scratch, at: Index, X: np.ndarray, row: int) -> None:
    """Put a leaf's probabilities for a row in the scratch scores."""
    slot, bayes = forest.nodes[at]["slot"], -1
    if answers_by_bayes(forest, slot):
        bayes = bayes_class(forest, scratch, slot, read_row(forest, scratch, slot, X, row))
    to_proba(forest, at, scratch.scores, bayes)
