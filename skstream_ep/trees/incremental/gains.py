"""The gain of each feature's best split, from a leaf's statistics.

Gains are falls in impurity, times the share of the leaf's rows that hold the feature.
"""

import numpy as np

from skstream_ep._utils.compiling import Index, inlined_kernel, inner_kernel
from skstream_ep.trees.incremental.forest import (
    AUTO,
    COUNT,
    FEW_CATEGORIES,
    HIGH,
    LOW,
    MEAN,
    MULTIWAY,
    N_THRESHOLDS,
    SCATTER,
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
    log2,
    sqrt,
    store,
    where,
)
from skstream_ep.trees.incremental.leaves import find_ranges

MIN_BRANCH_SHARE = 0.01  # two branches must each take this much
LEFT, LEFT_TERMS, RIGHT_TERMS = range(3)  # what is summed for each threshold
ROWS_PER_BRANCH, CLEAR_GAIN = 100, 0.01  # from which AUTO gives each category a branch
SET_SPACING = 1.5  # in standard errors, between the candidate sets of categories


@inlined_kernel
def purity_term(share: Lanes, gini: int) -> Lanes:
    """One class's part of a branch's purity: p^2, or p log2 p."""
    return share * share if gini else share * log2(max(share, 1e-30))


@inlined_kernel
def impurity(share: Lanes, terms: Lanes, gini: int) -> Lanes:
    """A branch's share of the rows times its impurity, from the sum of its purity terms."""
    return share - terms / (share + 1e-30) if gini else purity_term(share, gini) - terms


@inlined_kernel
def gaussians(moments: np.ndarray, cell: int, group: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The means, inverse deviations, lows and highs of a group of a cell's features."""
    scale = sqrt(load(moments, (cell, group, COUNT)) / load(moments, (cell, group, SCATTER)))
    low, high = load(moments, (cell, group, LOW)), load(moments, (cell, group, HIGH))
    return load(moments, (cell, group, MEAN)), scale, low, high


@inlined_kernel
def share_below(spread: tuple[Lanes, Lanes, Lanes, Lanes], threshold: Lanes) -> Lanes:
    """The share of `gaussians` up to thresholds, within 3e-4 (Abramowitz and Stegun 26.2.18)."""
    mean, scale, low, high = spread
    z = (threshold - mean) * scale
    a = min(30, max(z, 0 - z))
    root = 1 + a * (0.196854 + a * (0.115194 + a * (0.000344 + a * 0.019527)))
    beyond = 0.5 / ((root * root) * (root * root))
    return where(threshold >= high, 1, where(threshold < low, 0, where(z < 0, beyond, 1 - beyond)))


@inner_kernel
def score_thresholds(forest: Forest, work: np.void, slot: Index) -> None:
    """Put each watched feature's best gain and threshold in the workspace; 0 unless numeric."""
    gini, per_weight = forest.state[0]["gini"], 1 / forest.slots[slot]["weight"]
    moments, sides = forest.moments, work["sides"]
    for group in range(moments.shape[1]):
        low, span = find_ranges(forest, slot, group)
        spacing, known, terms = span * (1 / (N_THRESHOLDS + 1)), full(0), full(0)
        n_steps = N_THRESHOLDS if lane_sum(span) > 0 else 0
        for step in range(n_steps):
            for side in range(3):
                store(sides, (step, side, 0), full(0))
        for label in range(forest.classes.shape[1]):
            cell = forest.classes[slot, label]["cell"]
            if cell < 0:
                continue
            share, spread = (
                load(moments, (cell, group, COUNT)) * per_weight,
                gaussians(moments, cell, group),
            )
            known, terms = known + share, terms + purity_term(share, gini)
            for step in range(n_steps):
                left = share * share_below(spread, low + spacing * (step + 1))
                left_terms = load(sides, (step, LEFT_TERMS, 0)) + purity_term(left, gini)
                right_terms = load(sides, (step, RIGHT_TERMS, 0)) + purity_term(share - left, gini)
                store(sides, (step, LEFT, 0), load(sides, (step, LEFT, 0)) + left)
                store(sides, (step, LEFT_TERMS, 0), left_terms)
                store(sides, (step, RIGHT_TERMS, 0), right_terms)
        unsplit, best, first, last = impurity(known, terms, gini), full(0), full(0), full(0)
        for step in range(n_steps):
            left = load(sides, (step, LEFT, 0))
            gain = unsplit - impurity(left, load(sides, (step, LEFT_TERMS, 0)), gini)
            gain -= impurity(known - left, load(sides, (step, RIGHT_TERMS, 0)), gini)
            gain = where(min(left, known - left) > MIN_BRANCH_SHARE * known, gain, 0)
            first = where(gain > best, step, first)
            last = where(gain > best, step, where((gain == best) & (last == step - 1), step, last))
            best = max(best, gain)
        store(work["gains"], (group * LANES,), where(span > 0, best, 0))
        store(
            work["thresholds"], (group * LANES,), low + spacing * ((first + last) * 0.5 + 1)
        )  # amid a gap


@inner_kernel
def score_categories(forest: Forest, work: np.void, slot: Index, start: int, width: int) -> float:
    """The gain of the nominal feature whose tallies begin at `start`.

    Each category's weight and branch, and the number of branches, are left in the workspace.
    """
    state, tallies, sizes = forest.state[0], forest.tallies, work["sizes"]
    gini, per_weight, known = state["gini"], 1 / forest.slots[slot]["weight"], 0.0
    for code in range(width):
        sizes[code] = 0.0
    n_classes, terms, squares = forest.classes.shape[1], full(0), 0.0
    for label in range(n_classes):
        cell, in_class = forest.classes[slot, label]["cell"], 0.0
        if cell >= 0:
            for code in range(width):
                sizes[code] += tallies[cell, start + code]
                in_class += tallies[cell, start + code]
            squares += forest.classes[slot, label]["squared_weight"]
            known, terms = known + in_class, terms + purity_term(full(in_class * per_weight), gini)
    unsplit = lane(impurity(full(known * per_weight), terms, gini), 0)
    if unsplit <= 0:
        return 0.0
    n_seen = 0
    for code in range(width):
        n_seen += sizes[code] > 0
    if state["nominal_rule"] != MULTIWAY:
        gain, work["n_branches"] = _best_set(forest, work, slot, start, width, known, unsplit), 2
        # A branch each gets there in fewer steps, but only if it leaves the children enough rows.
        is_ample = known >= ROWS_PER_BRANCH * n_seen * squares * per_weight
        is_few = (state["nominal_rule"] == AUTO) & (n_seen > 2) & (width <= FEW_CATEGORIES)
        if not (is_few & is_ample & (gain > CLEAR_GAIN)):
            return gain
    gain, n_large = unsplit, 0
    for code in range(width):
        work["branches"][code] = code
        if sizes[code] > 0:
            work["n_branches"] = code + 2  # the last takes the categories that are still to come
            terms = full(0)
            for label in range(n_classes):
                cell = forest.classes[slot, label]["cell"]
                if cell >= 0:
                    terms += purity_term(full(tallies[cell, start + code] * per_weight), gini)
            gain -= lane(impurity(full(sizes[code] * per_weight), terms, gini), 0)
            n_large += sizes[code] > MIN_BRANCH_SHARE * known
    return gain if n_large >= 2 else 0.0


@inlined_kernel
def _best_set(
    forest: Forest, work: np.void, slot: Index, start: int, width: int, known: float, unsplit: float
) -> float:
    """Part the categories by how much of one class they hold, and return the gain.

    That class is the one whose share differs most between categories. Each lane tries the set of
    categories in which it is rarer, or commoner, than usual by so many standard errors. A set that
    is fitted to the rows would gain by chance, so each row is counted on the side that its
    category would take without it.
    """
    tallies, sizes, gini = forest.tallies, work["sizes"], forest.state[0]["gini"]
    branches, pivot, usual, most, least_unit = work["branches"], 0, 0.0, -1.0, np.inf
    for label in range(forest.classes.shape[1]):
        cell, share, unevenness = forest.classes[slot, label]["cell"], 0.0, 0.0
        if cell >= 0:
            for code in range(width):
                share += tallies[cell, start + code]
            share /= known
            for code in range(width):
                unevenness += abs(tallies[cell, start + code] - share * sizes[code])
            if unevenness > most:
                pivot, usual, most = cell, share, unevenness
    sign, per_weight = where(lane_numbers() < 4, -1, 1), 1 / forest.slots[slot]["weight"]
    bar = (sign * (lane_numbers() - 3.5) - 0.5) * SET_SPACING
    bar, noise = bar * bar * (usual * (1 - usual)), 1e-9 * known
    inside, inside_terms, outside_terms, excess = full(0), full(0), full(0), full(0)
    for label in range(forest.classes.shape[1]):
        own, within, in_class = forest.classes[slot, label], full(0), 0.0
        cell = own["cell"]
        if cell < 0 or own["weight"] <= noise:
            continue
        unit = own["squared_weight"] / own["weight"]  # the weight of a typical row
        lean, least_unit = (cell == pivot) - usual, min(least_unit, unit)
        for code in range(width):
            count = tallies[cell, start + code]
            if count > 0:
                gap = sign * (tallies[pivot, start + code] - usual * sizes[code] - unit * lean)
                is_in = (gap > noise) & (gap * gap > bar * (unit * (sizes[code] - unit)))
                within, in_class = within + where(is_in, count, 0), in_class + count
        inside, excess = inside + within * per_weight, excess + within * lean
        inside_terms += purity_term(within * per_weight, gini)
        outside_terms += purity_term((in_class - within) * per_weight, gini)
    outside = known * per_weight - inside
    gains = unsplit - impurity(inside, inside_terms, gini) - impurity(outside, outside_terms, gini)
    is_fair = min(inside, outside) > MIN_BRANCH_SHARE * known * per_weight
    gains, best = where(is_fair & (sign * excess > 0), gains, 0), 0
    for k in range(1, LANES):
        best = k if lane(gains, k) > lane(gains, best) else best
    in_set = 0.0
    for code in range(width):
        gap = lane(sign, best) * (tallies[pivot, start + code] - usual * sizes[code])
        branches[code] = (gap > noise) & (gap * gap > lane(bar, best) * least_unit * sizes[code])
        in_set += branches[code] * sizes[code]
    for code in range(width if in_set > known / 2 else 0):  # unseen codes take the larger branch
        branches[code] = (sizes[code] > noise) & (branches[code] == 0)
    return lane(gains, best)
