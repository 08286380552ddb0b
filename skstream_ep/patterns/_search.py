"""Choosing CEEP's thresholds by their cross-validated votes."""

from typing import NamedTuple

import numpy as np

from skstream_ep._utils.compiling import inlined_kernel, kernel, vector_kernel
from skstream_ep.patterns._bits import WORD
from skstream_ep.patterns._miner import Mined

MAX_SWEEPS = 4
FEW_CLASSES = 10  # a sweep's cost is quadratic in the classes, so more get one step each
# A row counts as m / (|m| + SOFTNESS) for its margin m: accuracy, but steadier on few rows.
SOFTNESS = 0.04
TIE_BREAK = 1e-6  # the class shares' part in a score; a matched pattern gives far more


class Choice(NamedTuple):
    """Thresholds as positions in the mined grid, and the mean squared error that they give."""

    support: int
    growth: np.ndarray  # of each target
    error: float


def climb(mined: Mined, per_class: bool) -> Choice:
    """Take the best thresholds common to all classes, then improve one at a time."""
    credited = mined.problem.credited
    prior = (np.bincount(mined.y) * (TIE_BREAK / len(mined.y))).astype(np.float32)
    # The target whose patterns credit a class in each role; without complements, only its own.
    own = np.arange(len(prior))
    against = own + len(own) if len(credited) > len(own) else own[::-1]
    best, trial = np.zeros((2, len(credited) + 1), dtype=np.int64)
    max_steps = MAX_SWEEPS * len(best) if len(own) <= FEW_CLASSES else len(own)
    error = _climb(
        mined.held_out,
        mined.y.astype(np.float32),
        prior,
        np.ascontiguousarray(against),
        max_steps if per_class else 0,
        best,
        trial,
        np.empty((3, WORD), dtype=np.float32),
    )
    return Choice(int(best[-1]), best[:-1], error)


@kernel
def _climb(
    held_out: np.ndarray,
    y: np.ndarray,
    prior: np.ndarray,
    against: np.ndarray,
    max_steps: int,
    best: np.ndarray,
    trial: np.ndarray,
    scratch: np.ndarray,
) -> float:
    """Write each target's growth index, then the support index, to `best`; return their error."""
    _, n_classes, _, n_supports, n_growths, _ = held_out.shape
    n_targets, highest, error = len(best) - 1, -np.inf, 0.0
    # A complement's jumping patterns add nothing to a score, so that is tried as a start too.
    for start in range(n_supports * n_growths * (2 if n_targets > n_classes else 1)):
        trial[n_targets] = start // n_growths % n_supports
        for target in range(n_targets):
            is_silent = target >= n_classes and start >= n_supports * n_growths
            trial[target] = n_growths - 1 if is_silent else start % n_growths
        merit, its_error = _judge(held_out, y, prior, against, trial, scratch)
        if merit > highest:
            highest, error = merit, its_error
            _copy(trial, best)
    n_settled = 0
    for step in range(max_steps):
        axis = step % len(best)
        _copy(best, trial)
        present, n_settled = best[axis], n_settled + 1
        for value in range(n_supports if axis == n_targets else n_growths):
            if value != present:
                trial[axis] = value
                merit, its_error = _judge(held_out, y, prior, against, trial, scratch)
                if merit > highest:
                    highest, error, best[axis], n_settled = merit, its_error, value, 1
        if n_settled == len(best):
            break
    return error


@inlined_kernel
def _copy(source: np.ndarray, destination: np.ndarray) -> None:
    for i in range(len(source)):
        destination[i] = source[i]


@vector_kernel
def _judge(
    held_out: np.ndarray,
    y: np.ndarray,
    prior: np.ndarray,
    against: np.ndarray,
    trial: np.ndarray,
    scratch: np.ndarray,
) -> tuple[float, float]:
    """The soft accuracy and the mean squared error of the held-out votes under some thresholds."""
    own, rival, total = scratch[0], scratch[1], scratch[2]
    zero, one, support = np.float32(0), np.float32(1), trial[len(trial) - 1]
    merit = error = 0.0
    for w in range(len(held_out)):
        labels = y[w * WORD : (w + 1) * WORD]
        for b in range(WORD):
            own[b] = rival[b] = total[b] = 0
        for c in range(len(prior)):
            for_it = held_out[w, c, 0, support, trial[c]]
            against_it = held_out[w, c, 1, support, trial[against[c]]]
            label, tie_break = np.float32(c), prior[c]
            for b in range(len(labels)):
                score = for_it[b] + against_it[b] + tie_break
                own[b] += score if labels[b] == label else zero
                rival[b] = max(rival[b], zero if labels[b] == label else score)
                total[b] += score
        word_merit = word_error = zero
        for b in range(len(labels)):
            lead = own[b] - rival[b]
            soft = lead / (abs(lead) + np.float32(SOFTNESS) * total[b])
            # A row that matches nothing is plainly right or wrong, however close the shares are.
            plain = one if lead > zero else -one
            word_merit += soft if total[b] > np.float32(2 * TIE_BREAK) else plain
            missed = one - own[b] / total[b]
            word_error += missed * missed
        merit += float(word_merit)
        error += float(word_error)
    return merit / len(y), error / len(y)
