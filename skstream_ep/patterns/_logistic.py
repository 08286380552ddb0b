"""Pattern weights by gradient descent on the log loss, where the scores are logits."""

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.compiling import inner_kernel, kernel
from skstream_ep._utils.maths import decay
from skstream_ep.patterns._bits import WORD, add_where, aligned_zeros, covered, popcount, sum_where
from skstream_ep.patterns._pattern_set import PatternSet

FIRST_PRIOR = 0.3  # the first intercepts, as a share of the log class counts
STEP_A_DELTA = 5.0
INTERCEPT_STEP = 0.025 / WORD  # a row, as a share of the patterns' step
SMOOTHING_ROWS = 2.0  # shrinks the step of a pattern that covers few rows of a word
ROUND_WORDS = 128  # when there are several rounds, each takes the next so many words


def first_logits(
    patterns: PatternSet, credits: np.ndarray, weight: np.ndarray, block: Block
) -> tuple[float, np.ndarray]:
    """The factor on the weights that makes the mean score 1 a class, and the intercepts."""
    mean_score = (credits[:, 0] * weight) @ patterns.hits.sum(axis=1) / len(block)
    return block.n_classes / max(mean_score, 1.0), FIRST_PRIOR * np.log(block.class_weights() + 0.5)


def descend(
    patterns: PatternSet,
    credits: np.ndarray,
    weight: np.ndarray,
    intercept: np.ndarray,
    bits: np.ndarray,
    block: Block,
    delta: float,
    n_rounds: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights and intercepts after a step for every 64 rows.

    Each row asks every pattern of class c that it matches to move by (1[y = c] - p_c) over the
    rows' mean number of matches. A pattern takes the mean request, times `delta` / round.
    """
    weight, intercept = weight.copy(), intercept.copy()
    if n_late := block.n_classes - len(intercept):
        intercept = np.append(intercept, np.full(n_late, intercept.min()))
    span = bits.shape[1] if n_rounds == 1 else min(bits.shape[1], ROUND_WORDS)
    table = aligned_zeros((len(intercept) + 1) * WORD).reshape(-1, WORD)
    scratch = table, np.empty((2, len(weight)), dtype=np.int64)
    model = (patterns.itemsets, patterns.credited, credits, weight, intercept)
    # With more classes, fewer of a row's matches speak for its own.
    step = STEP_A_DELTA * delta * np.sqrt(max(1, len(intercept) / 2))
    for k in range(n_rounds):
        _descend(*model, bits, block.y, k * span, span, step / (k + 1), *scratch)
    return weight, intercept


def softmax_of(
    scores: np.ndarray, intercept: np.ndarray, n_rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """The probabilities (classes, rows) and each row's total score. Later classes get none."""
    proba, total = np.zeros((len(scores), n_rows)), np.empty(n_rows)
    _softmax(scores, intercept, proba, total)
    return proba, total


@kernel
def _softmax(
    scores: np.ndarray, intercept: np.ndarray, proba: np.ndarray, total: np.ndarray
) -> None:
    for c in range(len(intercept)):
        for row in range(len(total)):
            proba[c, row] = scores[c, row] + intercept[c]
    _exponentiate(proba[: len(intercept)], total)
    for c in range(len(intercept)):
        for row in range(len(total)):
            total[row] = scores[c, row] + (total[row] if c else 0.0)


@inner_kernel
def _exponentiate(logits: np.ndarray, spare: np.ndarray) -> None:
    """Turn logits of shape (classes, rows) into probabilities."""
    for row in range(len(spare)):
        spare[row] = -np.inf
    for c in range(len(logits)):
        for row in range(len(spare)):
            spare[row] = max(spare[row], logits[c, row])
    for c in range(len(logits)):
        for row in range(len(spare)):
            logits[c, row] = decay(logits[c, row] - spare[row])
    for c in range(len(logits)):
        for row in range(len(spare)):
            spare[row] = logits[c, row] + (spare[row] if c else 0.0)
    for c in range(len(logits)):
        for row in range(len(spare)):
            logits[c, row] /= spare[row]


@kernel
def _descend(
    itemsets: np.ndarray,
    credited: np.ndarray,
    credits: np.ndarray,
    weight: np.ndarray,
    intercept: np.ndarray,
    bits: np.ndarray,
    y: np.ndarray,
    first: int,
    n_words: int,
    step: float,
    table: np.ndarray,
    matched: np.ndarray,
) -> None:
    """`table` has 64 cells for each class and 64 to spare; `matched` two cells for each pattern."""
    n_classes, patterns, words = len(intercept), matched[0], matched[1]
    for place in range(first, first + n_words):
        w = place % bits.shape[1]
        labels, n_matched, n_matches = y[w * WORD : (w + 1) * WORD], 0, 0
        for i in range(len(weight)):  # list the patterns that these rows match, without a branch
            word = covered(bits, itemsets, i, w)
            patterns[np.uint64(n_matched)], words[np.uint64(n_matched)] = i, word
            n_matched += word != 0
        for c in range(n_classes):
            for b in range(WORD):
                table[c, b] = intercept[c]
        for k in range(n_matched):
            at = np.uint64(patterns[k])
            add_where(table, credited[at, 0] * WORD, words[k], weight[at] * credits[at, 0])
            n_matches += popcount(words[k])
        _exponentiate(table[:n_classes], table[n_classes])
        for c in range(n_classes):
            for b in range(len(labels)):
                table[c, b] = np.float32(labels[b] == c) - table[c, b]
            missed = sum_where(table, c * WORD, -1 if len(labels) == WORD else ~(-1 << len(labels)))
            intercept[c] += step * INTERCEPT_STEP * missed
        rate = step / (n_matches / len(labels) + 1)
        for k in range(n_matched):
            at = np.uint64(patterns[k])
            asked = sum_where(table, credited[at, 0] * WORD, words[k])
            weight[at] = max(0.0, weight[at] + rate * asked / (popcount(words[k]) + SMOOTHING_ROWS))
