"""Pooling the experts' probabilities with weights fitted to their record."""

import numpy as np

from skstream_ep._utils.compiling import kernel
from skstream_ep._utils.maths import softmax

# The record's half-life is some blocks, since rows of one block tell much the same, within bounds.
HALF_LIFE_BLOCKS, MIN_HALF_LIFE, HALF_LIFE = 7, 1000, 4000
RARE = 0.2  # below this share of other classes, the record is longer and trusts all its rows
MAX_WEIGHT = 3.0  # where classes are separable, the best weights would grow without end
LEAN_HALF_LIFE = 400  # rows
LEAST_LOSS = 200.0  # a record with less is too short to show what an expert is worth
PULL = 6.0  # towards the prior weights
FLOOR, EVEN_FLOOR = 0.04, 0.001  # of the class shares and of an even guess, so no expert has a veto
EARLY_FLOOR, EARLY_ROWS = 0.8, 3000.0
FIRST_DOUBT, MIN_DOUBT, MAX_DOUBT = 0.01, 1e-3, 0.5
MIN_SHARPNESS, MAX_SHARPNESS = 0.65, 1.1


class Calibration:
    """Turns the pooled evidence into probabilities.

    The evidence is multiplied by `sharpness`, and the share `doubt` goes to the class shares. Both
    follow the log loss: one by Newton's method, the other by expectation-maximisation.
    """

    def __init__(self) -> None:
        self.sharpness, self.curvature = 1.0, 0.0
        self.doubt, self.n_rows = FIRST_DOUBT, 0.0

    def proba(self, scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Probabilities from scores, both by class and row."""
        return self._hedged(self._sharpened(scores, shares), shares)

    def learn(
        self, scores: np.ndarray, shares: np.ndarray, y: np.ndarray, weight: np.ndarray, kept: float
    ) -> np.ndarray:
        """Return `proba`, and take a step."""
        sharp, truth = self._sharpened(scores, shares), y * len(y) + np.arange(len(y))
        proba = self._hedged(sharp, shares)
        doubted = self.doubt * shares[y] / proba.take(truth)
        self.n_rows = kept * self.n_rows + weight.sum()
        self.doubt += weight @ (doubted - self.doubt) / (self.n_rows + PULL)
        self.doubt = min(max(self.doubt, MIN_DOUBT), MAX_DOUBT)
        weight = weight * (1 - doubted)
        centred = scores - (sharp * scores).sum(axis=0)
        bend = (sharp * centred**2).sum(axis=0) @ weight
        self.curvature = kept**0.25 * self.curvature + bend  # slower, to ride out sudden changes
        self.sharpness += weight @ centred.take(truth) / (self.curvature + 5 * PULL)
        self.sharpness = min(max(self.sharpness, MIN_SHARPNESS), MAX_SHARPNESS)
        return proba

    def _sharpened(self, scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
        return softmax(self.sharpness * scores + np.log(shares)[:, None], 0)

    def _hedged(self, sharp: np.ndarray, shares: np.ndarray) -> np.ndarray:
        return (1 - self.doubt) * sharp + self.doubt * shares[:, None]


class Pool:
    """The class shares, times a weighted product of what each expert makes of them.

    The weights are non-negative and minimise a fading log loss, of which past blocks are kept
    only as a quadratic: `curvature` and `target`. A row counts half if its class was given
    `outlier` times its share. The record lasts at least `memory` times the usual half-life.
    """

    def __init__(self, prior: np.ndarray, outlier: float, memory: float = 1.0) -> None:
        self.outlier, self.memory = outlier, memory
        self.prior, self.weights = prior / prior.sum(), prior / prior.sum()
        self.curvature, self.target = np.zeros((len(prior), len(prior))), np.zeros(len(prior))
        self.calibration = Calibration()
        self.leaning, self.lean_share = self.prior, 0.0
        self.loss = LEAST_LOSS

    def proba(self, opinions: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Probabilities by class and row, from probabilities by expert, class and row."""
        weights = self.weights + self.lean_share * (self.leaning - self.weights)
        return self.calibration.proba(_scores(weights, self._evidence(opinions, shares)), shares)

    def learn(
        self, opinions: np.ndarray, shares: np.ndarray, y: np.ndarray, weight: np.ndarray
    ) -> np.ndarray:
        """Refit to opinions that were given before `y` was learned; return their `proba`."""
        n_experts, _, n_rows = opinions.shape
        logs, truth = self._evidence(opinions, shares), y * n_rows + np.arange(n_rows)
        scores = _scores(self.weights, logs)
        self.lean_share *= 0.5 ** (n_rows / LEAN_HALF_LIFE)
        half_lives = max(n_rows / HALF_LIFE, min(1 / HALF_LIFE_BLOCKS, n_rows / MIN_HALF_LIFE))
        evenness = _evenness(shares)
        kept = 0.5 ** (half_lives * min(evenness, 1 / self.memory))
        proba = self.calibration.learn(scores, shares, y, weight, kept)
        product = softmax(scores + np.log(shares)[:, None], 0)
        right = product.take(truth)
        self.loss = max(kept * self.loss - weight @ np.log(proba.take(truth)), LEAST_LOSS)
        # Rows that surprise the pool are mostly noise or sudden drift, and say little of merit.
        weight = (
            weight
            * right
            / (right + evenness * self.outlier * np.minimum(shares, 1 - shares)[y] + 1e-9)
        )
        logs -= np.einsum("ekn,kn->en", logs, product)[:, None]
        centred = logs.reshape(n_experts, -1)
        ascent = centred.take(truth, axis=1) @ weight
        logs *= np.sqrt(product * weight)
        bend = centred @ centred.T
        self.curvature = kept * self.curvature + bend
        self.target = kept * self.target + bend @ self.weights + ascent
        _minimise(self.curvature, self.target, self.prior, PULL, self.weights)
        return proba

    def lean(self, weights: np.ndarray, share: float) -> None:
        """Predict with this share of other weights, which fades as the record catches up."""
        # The sharpness was fitted to the old weights, and would pull these towards the shares.
        self.leaning, self.lean_share = weights / self.calibration.sharpness, share

    def worth(self, experts: list[int]) -> float:
        """About what share the recent loss would rise by, if the others had to do without these."""
        inverse = np.linalg.inv(self.curvature + PULL * np.eye(len(self.weights)))
        weights = self.weights[experts]
        return weights @ np.linalg.solve(inverse[np.ix_(experts, experts)], weights) / 2 / self.loss

    def _evidence(self, opinions: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """The logarithm of each probability over its class's share.

        While the record of a rare class is short, small probabilities are trusted less.
        """
        youth = EARLY_ROWS / (EARLY_ROWS + self.calibration.n_rows)
        floor = FLOOR + EARLY_FLOOR * (1 - _evenness(shares)) * youth**2
        added = (floor * shares + EVEN_FLOOR / len(shares))[:, None]
        floored = opinions + added
        floored /= shares[:, None] + added
        return np.log(floored, out=floored)

    def weight_shares(self) -> np.ndarray:
        return self.weights / (self.weights.sum() or 1)


def _evenness(shares: np.ndarray) -> float:
    """1 unless all classes but one are rare."""
    return min((1 - shares.max()) / RARE, 1)


def _scores(weights: np.ndarray, logs: np.ndarray) -> np.ndarray:
    return (weights @ logs.reshape(len(logs), -1)).reshape(logs.shape[1:])


@kernel
def _minimise(
    curvature: np.ndarray, target: np.ndarray, prior: np.ndarray, pull: float, weights: np.ndarray
) -> None:
    """Coordinate descent on the quadratic plus a pull to the prior, over non-negative weights."""
    for _ in range(100):
        for i in range(len(weights)):
            slope = pull * (weights[i] - prior[i]) - target[i]
            for j in range(len(weights)):
                slope += curvature[i, j] * weights[j]
            weights[i] = min(max(weights[i] - slope / (curvature[i, i] + pull), 0.0), MAX_WEIGHT)
