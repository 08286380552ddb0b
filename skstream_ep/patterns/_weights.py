"""The thesis's pattern weights: raising the patterns that would have put a wrong row right."""

import numpy as np

from skstream_ep._utils.compiling import kernel
from skstream_ep.patterns._bits import WORD, add_where, aligned_zeros, covered, lowest_bit
from skstream_ep.patterns._pattern_set import PatternSet, add_credits


def reweighted(
    patterns: PatternSet,
    odds: np.ndarray,
    weight: np.ndarray,
    bits: np.ndarray,
    scores: np.ndarray,
    y: np.ndarray,
    class_counts: np.ndarray,
    delta: float,
    max_rounds: int,
) -> np.ndarray:
    """Return the weights after the rounds that did not raise the error on the rows `bits`, y.

    `scores` are the rows' scores under `weight`; they are overwritten.
    """
    itemsets, credited = patterns.itemsets, patterns.credited
    by_size = (-class_counts).argsort(kind="stable")
    wrong = np.empty((len(scores), bits.shape[1]), dtype=np.int64)
    n_matched, rise = aligned_zeros(scores.shape[1]), np.empty(len(weight))
    leaders = np.empty((2, WORD), dtype=np.float32)
    n_wrong = _mark_errors(scores, y, by_size, leaders, wrong)
    for k in range(1, max_rounds + 1):
        if not n_wrong or not _rises(bits, itemsets, credited, wrong, delta / k, n_matched, rise):
            break
        add_credits(bits, itemsets, credited, odds, rise, scores.ravel())
        n_wrong, n_wrong_before = _mark_errors(scores, y, by_size, leaders, wrong), n_wrong
        if n_wrong > n_wrong_before:
            break
        weight = weight + rise
    return weight


@kernel
def _mark_errors(
    scores: np.ndarray, y: np.ndarray, by_size: np.ndarray, leaders: np.ndarray, wrong: np.ndarray
) -> int:
    """Set the bits of each class's misclassified rows, and return their number."""
    n_wrong, best, highest = 0, leaders[0], leaders[1]
    for w in range(wrong.shape[1]):
        for b in range(WORD):
            highest[b] = -1
        for c in by_size:
            wrong[c, w] = 0
            of_class = scores[c, w * WORD :]
            for b in range(WORD):
                best[b] = np.float32(c) if of_class[b] > highest[b] else best[b]
                highest[b] = max(highest[b], of_class[b])
        labels = y[w * WORD : (w + 1) * WORD]
        for b in range(len(labels)):
            is_wrong = int(best[b] != labels[b])
            wrong[np.uint64(labels[b]), w] |= is_wrong << b
            n_wrong += is_wrong
    return n_wrong


@kernel
def _rises(
    bits: np.ndarray,
    itemsets: np.ndarray,
    credited: np.ndarray,
    wrong: np.ndarray,
    step: float,
    n_matched: np.ndarray,
    rise: np.ndarray,
) -> bool:
    """Give each pattern `step` over the fewest patterns that one of its wrong rows matches."""
    for row in range(len(n_matched)):
        n_matched[row] = 0
    for i in range(len(itemsets)):
        c = credited[i, 0]
        for w in range(bits.shape[1] if c >= 0 else 0):
            add_where(n_matched, w * WORD, covered(bits, itemsets, i, w) & wrong[c, w], 1.0)
    any_rise = False
    for i in range(len(itemsets)):
        c, fewest = credited[i, 0], np.float32(np.inf)
        for w in range(bits.shape[1] if c >= 0 else 0):
            word = covered(bits, itemsets, i, w) & wrong[c, w]
            while word:
                fewest = min(fewest, n_matched[np.uint64(w * WORD + lowest_bit(word))])
                word &= word - 1
        rise[i] = step / fewest
        any_rise |= rise[i] > 0
    return any_rise
