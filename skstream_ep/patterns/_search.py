"""Choosing CEEP's thresholds by their cross-validated votes."""

from typing import NamedTuple

import numpy as np

from skstream_ep._jit import vector_kernel
from skstream_ep.patterns._bits import WORD
from skstream_ep.patterns._miner import Mined

SUPPORTS = np.array([0.01, 0.03, 0.08])
GROWTHS = np.array([1.3, 1.6, 2, 2.5, 3.2, 4.2, 6, 9, 14, 25, 50, np.inf])
MAX_SWEEPS = 4
# A row counts as m / (|m| + SOFTNESS) for its margin m: accuracy, but steadier on few rows.
SOFTNESS = 0.1


class Choice(NamedTuple):
    """Thresholds as positions in the mined grid, and the mean squared error that they give."""

    support: int
    growth: np.ndarray  # of each target
    error: float


def climb(mined: Mined, per_class: bool) -> Choice:
    """Take the best thresholds common to all classes, then improve one at a time."""
    _, n_classes, _, n_supports, n_growths, _ = mined.held_out.shape
    credited = mined.problem.credited
    source = np.full((n_classes, 2), -1)  # the target whose patterns credit a class in each role
    for role in range(2):
        source[credited[credited[:, role] >= 0, role], role] = np.flatnonzero(
            credited[:, role] >= 0
        )
    prior = (np.bincount(mined.y) * (1e-6 / len(mined.y))).astype(np.float32)
    scratch = np.empty((3, WORD), dtype=np.float32)

    def judge(support: int, growth: np.ndarray) -> tuple[float, Choice]:
        merit, error = _judge(mined.held_out, mined.y, prior, source, support, growth, scratch)
        return merit, Choice(support, growth, error)

    def best(trials: list[tuple[float, Choice]]) -> tuple[float, Choice]:
        return max(trials, key=lambda trial: trial[0])

    common = np.repeat(np.arange(n_growths), len(credited)).reshape(n_growths, -1)
    merit, choice = best([judge(s, growth) for s in range(n_supports) for growth in common])
    for _ in range(MAX_SWEEPS if per_class else 0):
        merit_before = merit
        for target in range(len(credited)):
            growths = np.tile(choice.growth, (n_growths, 1))
            growths[:, target] = np.arange(n_growths)
            merit, choice = best([(merit, choice), *(judge(choice.support, g) for g in growths)])
        merit, choice = best([judge(s, choice.growth) for s in range(n_supports)])
        if merit <= merit_before:
            break
    return choice


@vector_kernel
def _judge(
    held_out: np.ndarray,
    y: np.ndarray,
    prior: np.ndarray,
    source: np.ndarray,
    support: int,
    growth: np.ndarray,
    scratch: np.ndarray,
) -> tuple[float, float]:
    """The soft accuracy and the mean squared error of the held-out votes under some thresholds."""
    own, rival, total = scratch[0], scratch[1], scratch[2]
    merit = error = 0.0
    for w in range(len(held_out)):
        labels = y[w * WORD : (w + 1) * WORD]
        for b in range(WORD):
            own[b] = rival[b] = total[b] = 0
        for c in range(len(source)):
            for_it = held_out[w, c, 0, support, growth[source[c, 0]]]
            against_it = held_out[w, c, 1, support, growth[source[c, 1]]]
            for b in range(len(labels)):
                score = for_it[b] + against_it[b] + prior[c]
                is_own = np.float32(labels[b] == c)
                own[b] += score * is_own
                rival[b] = max(rival[b], score - score * is_own)
                total[b] += score
        for b in range(len(labels)):
            lead = own[b] - rival[b]
            merit += lead / (abs(lead) + np.float32(SOFTNESS) * total[b])
            error += (np.float32(1) - own[b] / total[b]) ** 2
    return merit / len(y), error / len(y)
