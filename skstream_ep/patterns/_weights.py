"""CEEP's pattern weights: raising the patterns that would have put a wrong row right."""

import numpy as np

from skstream_ep._jit import borrowing_kernel
from skstream_ep.patterns._bits import WORD, add_where, intersect, lowest_bit
from skstream_ep.patterns._pattern_set import PatternSet


def reweighted(
    patterns: PatternSet,
    bits: np.ndarray,
    y: np.ndarray,
    scores: np.ndarray,
    by_size: np.ndarray,
    delta: float,
    max_rounds: int,
) -> PatternSet:
    """Return the patterns after the rounds that did not raise the error on the rows `bits`, y.

    `scores` are the rows' present scores; `by_size` lists the classes, largest first.
    """
    n_classes, n_words = len(scores), bits.shape[1]
    wrong, cover = np.empty((n_classes, n_words), np.int64), np.empty(n_words, np.int64)
    n_wrong, odds = _mark_errors(scores, y, by_size, wrong), patterns.odds
    for k in range(1, max_rounds + 1):
        fewest = np.full(len(odds), np.inf)
        n_matched = np.zeros(n_words * WORD, dtype=np.float32)
        _fewest_matches(bits, patterns.itemsets, patterns.credited, wrong, cover, n_matched, fewest)
        rise = delta / k / fewest
        if not rise.any():
            break
        scores = scores + patterns.scores_of_bits(bits, odds * rise[:, None], n_classes)
        n_wrong, n_wrong_before = _mark_errors(scores, y, by_size, wrong), n_wrong
        if n_wrong > n_wrong_before:
            break
        patterns = patterns._replace(weight=patterns.weight + rise)
    return patterns


@borrowing_kernel
def _mark_errors(scores: np.ndarray, y: np.ndarray, by_size: np.ndarray, wrong: np.ndarray) -> int:
    """Set the bits of each class's misclassified rows, and return their number."""
    n_wrong = 0
    for c in range(len(wrong)):
        for w in range(wrong.shape[1]):
            wrong[c, w] = 0
    for row in range(len(y)):
        best, highest = 0, -1.0
        for c in by_size:
            best = c if scores[c, row] > highest else best
            highest = max(highest, scores[c, row])
        wrong[y[row], row >> 6] |= np.int64(best != y[row]) << (row & 63)
        n_wrong += best != y[row]
    return n_wrong


@borrowing_kernel
def _fewest_matches(
    bits: np.ndarray,
    itemsets: np.ndarray,
    credited: np.ndarray,
    wrong: np.ndarray,
    cover: np.ndarray,
    n_matched: np.ndarray,
    fewest: np.ndarray,
) -> None:
    """For each pattern, the fewest patterns of its class that any of its wrong rows matches."""
    for is_counted in (False, True):
        for i in range(len(itemsets)):
            c = credited[i, 0]
            if c < 0:
                continue
            intersect(bits, itemsets, i, cover)
            least = np.inf
            for w in range(len(cover)):
                word = cover[w] & wrong[c, w]
                if not is_counted:
                    add_where(n_matched, w * WORD, word, 1.0)
                while is_counted and word:
                    least = min(least, n_matched[w * WORD + lowest_bit(word)])
                    word &= word - 1
            fewest[i] = least
