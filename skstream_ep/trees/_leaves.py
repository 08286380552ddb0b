"""What a leaf remembers of its rows, and how it answers."""

import math

import numpy as np

from skstream_ep._jit import Index, inlined_kernel, inner_kernel, vector_kernel
from skstream_ep.trees._approximations import decay, log2
from skstream_ep.trees._forest import (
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
def gather_watched(forest: Forest, slot: int, X: np.ndarray, row: int, values: np.ndarray) -> None:
    """Copy the row's values of the features that a slot watches."""
    if len(values) == X.shape[1]:
        for i in range(len(values)):
            values[i] = X[row, i]
    else:
        for i in range(len(values)):
            values[i] = X[row, np.uint32(forest.watched[slot, i])]


@inlined_kernel
def _tally_place(forest: Forest, slot: int, i: int, value: float) -> tuple[int, int]:
    """Where a category is tallied, or -1; and how many places its feature has."""
    feature = np.uint32(forest.watched[slot, i])
    start = forest.offsets[feature]
    width = forest.offsets[feature + np.uint32(1)] - start
    return (start + int(value) if width > 0 and value < width else -1), width


@inlined_kernel
def observe(
    forest: Forest, scratch: Scratch, at: Index, values: np.ndarray, label: Index, weight: float
) -> None:
    """Add a row to the statistics of a node with a slot; a negative weight takes it back."""
    slot = forest.nodes[at]["slot"]
    cell = forest.cell_of[slot, label]
    if cell < 0:
        cell = forest.cell_of[slot, label] = forest.state[0]["n_cells"]
        forest.state[0]["n_cells"] += 1
        for i in range(len(values)):
            forest.moments[cell, LOW, i], forest.moments[cell, HIGH, i] = np.inf, -np.inf
    _update_moments(forest.moments[cell], values, weight)
    if forest.tallies.shape[1]:
        for i in range(len(values)):
            place, _ = _tally_place(forest, slot, i, values[i])
            if place >= 0:
                forest.tallies[cell, place] += weight
    forest.slots[slot]["weight"] += weight
    record = forest.cells[cell]
    record["weight"] += weight
    record["until_refresh"] -= abs(weight)
    is_leaf = forest.nodes[at]["feature"] < 0
    if record["until_refresh"] < 0 and is_leaf and forest.state[0]["leaf_rule"] != MAJORITY:
        _refresh_bayes(forest, scratch, at)


@inlined_kernel
def observe_row(
    forest: Forest, scratch: Scratch, at: Index, X: np.ndarray, row: int, label: int, weight: float
) -> None:
    """`observe` a row of X."""
    gather_watched(forest, forest.nodes[at]["slot"], X, row, scratch.values[0])
    observe(forest, scratch, at, scratch.values[0], label, weight)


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
        if forest.offsets[feature + 1] > forest.offsets[feature] or high[i] - low[i] < 1e-120:
            low[i] = high[i] = 0.0


@inner_kernel
def tighten_ranges(forest: Forest, slot: int) -> None:
    """Pull numeric ranges in towards their means, since taking a row back cannot shrink them."""
    for cell in forest.cell_of[slot]:
        for i in range(forest.watched.shape[1] if cell >= 0 else 0):
            moments, feature = forest.moments[cell], forest.watched[slot, i]
            if forest.offsets[feature + 1] == forest.offsets[feature]:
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
def bayes_class(forest: Forest, scores: np.ndarray, slot: int, values: np.ndarray) -> int:
    """Fill `scores` with naive Bayes log-probabilities; return the best class, or -1."""
    best, best_score = -1, -np.inf
    for label in range(len(scores)):
        cell, score = forest.cell_of[slot, label], -np.inf
        if cell >= 0:
            moments = forest.moments[cell]
            score = forest.cells[cell]["log_prior"] - _gaussian_penalty(moments, values)
            if forest.tallies.shape[1]:
                chance = 1.0
                for i in range(len(values)):
                    place, width = _tally_place(forest, slot, i, values[i])
                    if place >= 0:
                        chance *= (forest.tallies[cell, place] + 1) / (moments[COUNT, i] + width)
                        if chance < 1e-200:
                            score, chance = score + math.log(chance), 1.0
                score += math.log(chance)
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
        gather_watched(forest, slot, X, row, scratch.values[0])
        bayes = bayes_class(forest, scratch.scores, slot, scratch.values[0])
    to_proba(forest, at, scratch.scores, bayes)
