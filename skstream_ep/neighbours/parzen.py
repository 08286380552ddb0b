"""A Parzen-window classifier, and learning which features belong in its distance.

A few dozen rows are too few for a tree to outline a class, but enough to centre kernels on once
the irrelevant features are out of the distance. Relevance changes more slowly than the classes
move, so it is learned a step at a time over many blocks.
"""

from dataclasses import dataclass

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._data.scaling import centre_and_spread
from skstream_ep._utils.compiling import kernel, vector_kernel
from skstream_ep.neighbours.class_memory import evenly_spaced

MAX_CENTRES = 256  # shared among the classes; bounds the time to predict a row
MIN_CLASS_CENTRES = 16
TILE = 256  # rows predicted together, so that they stay in the cache
STEP = 0.08
PENALTY = 0.7  # standard errors of evidence that a feature needs to keep its relevance
MAX_RELEVANCE = 10.0
MIN_RELEVANCE = 0.25  # less than this hardly changes a distance
SMOOTHING = 0.02  # bounds the loss of a mislabelled row

_ONE, _SIXTEENTH, _FAR = np.float32(1), np.float32(1 / 16), np.float32(1000)


@dataclass(frozen=True, eq=False)
class Scaling:
    """Puts columns on one footing, whatever their units and outliers."""

    centre: np.ndarray
    spread: np.ndarray  # 0 marks a nominal column

    @classmethod
    def of(cls, rows: Block) -> Scaling:
        centre, spread = centre_and_spread(rows.X)
        return cls(centre, np.where(rows.arity > 0, 0.0, spread))

    def lines(self, X: np.ndarray, features: np.ndarray) -> np.ndarray:
        """One line of scaled values for each of these features."""
        lines = np.empty((len(features), len(X)), np.float32)
        _scale(X, features, self.centre, self.spread, lines)
        return lines

    def caps(self) -> np.ndarray:
        """The most that each squared difference counts: all unequal categories are as far."""
        return np.where(self.spread > 0, _FAR, np.float32(2))


class Parzen:
    """Votes by the training rows near a row, in a distance weighted by `relevance`."""

    def __init__(self, rows: Block, relevance: np.ndarray) -> None:
        self._features = np.flatnonzero(relevance >= min(MIN_RELEVANCE, relevance.max() / 4))
        self._stretch = np.square(relevance[self._features], dtype=np.float32)
        totals = rows.class_weights()
        rows = _thinned(rows)
        self._scaling = Scaling.of(rows)
        self._caps = self._scaling.caps()[self._features]
        self._centres = self._scaling.lines(rows.X, self._features)
        self._y, self._n_classes = rows.y, rows.n_classes
        self._mass = (totals[rows.y] / np.bincount(rows.y)[rows.y]).astype(np.float32)

    def proba(self, X: np.ndarray) -> np.ndarray:
        """Each class's share of the votes, for each row."""
        proba = np.empty((len(X), self._n_classes))
        work = np.empty((len(self._features) + self._n_classes + 1, min(len(X), TILE)), np.float32)
        model = self._centres, self._stretch, self._caps, self._y, self._mass
        _vote(X, self._features, self._scaling.centre, self._scaling.spread, *model, work, proba)
        return proba


def refined_relevance(relevance: np.ndarray, rows: Block, n_steps: int) -> np.ndarray:
    """Climb the class-balanced leave-one-out likelihood of `rows`.

    Each feature moves by its gradient over that gradient's standard error, so one that helps
    only by chance stays near zero.
    """
    rows = _thinned(rows)
    counts = np.bincount(rows.y)
    scaling = Scaling.of(rows)
    lines, caps = scaling.lines(rows.X, np.arange(len(relevance))), scaling.caps()
    mass = (1 / counts[rows.y]).astype(np.float32)
    pull, slopes = np.empty((len(rows), len(rows)), np.float32), np.empty_like(lines)
    for _ in range(n_steps):
        stretch = np.square(relevance, dtype=np.float32)
        _pulls(lines, stretch, caps, rows.y, mass, pull, np.empty((2, len(rows)), np.float32))
        _slopes(lines, caps, pull, slopes)
        error = np.sqrt(np.einsum("jr,jr->j", slopes, slopes, dtype=float)) + 1e-3
        evidence = np.clip(slopes.sum(axis=1) / error - PENALTY, -3, 3)
        relevance = np.clip(relevance + STEP * (1 + relevance) / 2 * evidence, 0, MAX_RELEVANCE)
    return relevance


def _thinned(rows: Block) -> Block:
    if len(rows) <= MAX_CENTRES:
        return rows
    room = max(MAX_CENTRES // int(np.count_nonzero(np.bincount(rows.y))), MIN_CLASS_CENTRES)
    return rows.take(evenly_spaced(rows.y, room))


@kernel
def _scale(
    X: np.ndarray, features: np.ndarray, centre: np.ndarray, spread: np.ndarray, lines: np.ndarray
) -> None:
    """Fill the start of each line. Missing is the median, or a category of its own."""
    for k in range(len(features)):
        j, line = features[k], lines[k]
        if spread[j] == 0:
            for row in range(len(X)):
                line[row] = -2.0 if np.isnan(X[row, j]) else 2 * X[row, j]
            continue
        middle, factor = centre[j], 1 / spread[j]
        for row in range(len(X)):
            z = (X[row, j] - middle) * factor
            line[row] = 0.0 if np.isnan(z) else min(max(z, -4.0), 4.0)


@vector_kernel
def _closeness(
    lines: np.ndarray, centre: np.ndarray, stretch: np.ndarray, caps: np.ndarray, out: np.ndarray
) -> None:
    """Set `out` to 1 / (1 + d/16), for each row's squared distance d from one centre."""
    for row in range(len(out)):
        out[row] = 0
    for k in range(len(stretch)):
        line, value, factor, cap = lines[k], centre[k], stretch[k], caps[k]
        if factor > 0:
            for row in range(len(out)):
                gap = line[row] - value
                out[row] += factor * min(gap * gap, cap)
    for row in range(len(out)):
        out[row] = _ONE / (_ONE + _SIXTEENTH * min(out[row], _FAR))


@vector_kernel
def _kernel(closeness: np.float32) -> np.float32:
    """The 16th power: nearly exp(-d), but cheaper, and it does not vanish far from all rows."""
    square = closeness * closeness
    fourth = square * square
    eighth = fourth * fourth
    return eighth * eighth


@vector_kernel
def _vote(
    X: np.ndarray,
    features: np.ndarray,
    centre: np.ndarray,
    spread: np.ndarray,
    centres: np.ndarray,
    stretch: np.ndarray,
    caps: np.ndarray,
    y: np.ndarray,
    mass: np.ndarray,
    work: np.ndarray,
    proba: np.ndarray,
) -> None:
    lines, votes = work[: len(features)], work[len(features) : len(work) - 1]
    for start in range(0, len(X), TILE):
        n = min(TILE, len(X) - start)
        near = work[len(work) - 1, :n]
        _scale(X[start : start + n], features, centre, spread, lines)
        for c in range(len(votes)):
            for row in range(n):
                votes[c, row] = 0
        for i in range(len(y)):
            _closeness(lines, centres[:, i], stretch, caps, near)
            vote, weight = votes[y[i]], mass[i]
            for row in range(n):
                vote[row] += weight * _kernel(near[row])
        for row in range(n):
            total = 0.0
            for c in range(len(votes)):
                total += votes[c, row]
            for c in range(len(votes)):
                proba[start + row, c] = votes[c, row] / total


@vector_kernel
def _pulls(
    lines: np.ndarray,
    stretch: np.ndarray,
    caps: np.ndarray,
    y: np.ndarray,
    mass: np.ndarray,
    pull: np.ndarray,
    work: np.ndarray,
) -> None:
    """pull[i, r]: how row r's log-likelihood changes with its distance from row i."""
    own, total = work[0], work[1]
    for row in range(len(y)):
        own[row] = total[row] = 0
    for i in range(len(y)):
        near, weight, label = pull[i], mass[i], y[i]
        _closeness(lines, lines[:, i], stretch, caps, near)
        near[i] = 0
        for row in range(len(y)):
            vote = weight * _kernel(near[row])
            total[row] += vote
            own[row] += vote * np.float32(y[row] == label)
    for row in range(len(y)):
        share = own[row] / total[row]
        own[row], total[row] = share, mass[row] / (total[row] * (share + SMOOTHING))
    for i in range(len(y)):
        near, weight, label = pull[i], mass[i], y[i]
        for row in range(len(y)):
            surplus = own[row] - np.float32(y[row] == label)
            near[row] *= weight * _kernel(near[row]) * total[row] * surplus


@vector_kernel
def _slopes(lines: np.ndarray, caps: np.ndarray, pull: np.ndarray, slopes: np.ndarray) -> None:
    """slopes[j, r]: the gradient of row r's log-likelihood by feature j's squared relevance."""
    for j in range(len(lines)):
        line, slope, cap = lines[j], slopes[j], caps[j]
        for row in range(len(line)):
            slope[row] = 0
        for i in range(len(line)):
            value, pulled = line[i], pull[i]
            for row in range(len(line)):
                gap = line[row] - value
                slope[row] += pulled[row] * min(gap * gap, cap)
