"""Growing CPAR's rules greedily by FOIL's gain, on rows whose weights fade as rules cover them."""

import numpy as np

from skstream_ep._utils.compiling import kernel
from skstream_ep.patterns._bits import WORD, aligned_zeros, popcount, sum_where, unpacked

STOP_WEIGHT = 0.05  # of a class's first total weight
SIMILARITY = 0.99  # an item whose gain is this near the best starts a rule of its own
MAX_BRANCHES = 16  # rules grown from one start; tied items would otherwise multiply without end


def grow_rules(
    bits: np.ndarray,
    positive: np.ndarray,
    everyone: np.ndarray,
    min_gain: float,
    decay: float,
    max_length: int,
    max_steps: int,
) -> tuple[list[tuple[int, ...]], int]:
    """Return the distinct rules for the `positive` rows, and the steps used.

    `bits` has the rows of each item. A step weighs every item as the next of one rule.
    """
    negative, weight = everyone & ~positive, aligned_zeros(len(positive) * WORD)
    weight[:] = unpacked(positive, len(weight))
    gains, enough = np.empty(len(bits)), STOP_WEIGHT * weight.sum()
    rules: dict[tuple[int, ...], None] = {}
    n_steps = 0
    while weight.sum() > enough and n_steps < max_steps:
        growing: list[tuple[tuple[int, ...], np.ndarray]] = [((), everyone)]
        room, has_grown = MAX_BRANCHES - 1, False
        while growing:
            rule, cover = growing.pop()
            best = 0.0
            if len(rule) < max_length:
                best = _weigh_items(bits, cover, weight, positive, negative, gains)
                n_steps += 1
            if best >= min_gain:
                close = np.flatnonzero(gains >= SIMILARITY * best)
                close = close[np.argsort(-gains[close], kind="stable")[: room + 1]]
                room -= len(close) - 1
                growing += [((*rule, item), cover & bits[item]) for item in close[::-1].tolist()]
            elif rule:
                rules[tuple(sorted(rule))], has_grown = None, True
                np.multiply(weight, decay, out=weight, where=unpacked(cover, len(weight)))
        if not has_grown:
            break
    return list(rules), n_steps


@kernel
def _weigh_items(
    bits: np.ndarray,
    cover: np.ndarray,
    weight: np.ndarray,
    positive: np.ndarray,
    negative: np.ndarray,
    gains: np.ndarray,
) -> float:
    """Write FOIL's gain of adding each item to the rule that covers these rows; return the best."""
    all_p = all_n = best = 0.0
    for w in range(len(cover)):
        all_p += sum_where(weight, w * WORD, cover[w])
        all_n += popcount(cover[w] & negative[w])
    for i in range(len(bits)):
        p, n = 0.0, 0
        for w in range(len(cover)):
            n += popcount(cover[w] & bits[i, w] & negative[w])
        for w in range(len(cover)):
            if cover[w] & positive[w]:
                p += sum_where(weight, w * WORD, cover[w] & bits[i, w])
        gains[i] = p * (np.log(p / (p + n)) - np.log(all_p / (all_p + all_n))) if p else 0.0
        best = max(best, gains[i])
    return best
