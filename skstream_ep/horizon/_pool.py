"""Pooling the experts' probabilities with weights fitted to their record."""

import numpy as np

from skstream_ep._utils.compiling import kernel

# The record's half-life is some blocks, since rows of one block tell much the same, within bounds.
HALF_LIFE_BLOCKS, MIN_HALF_LIFE, HALF_LIFE = 7, 1000, 4000
PULL = 6.0  # towards the prior weights
FLOOR = 0.1  # of an even guess, added to each opinion so that no expert has a veto
REWEIGHTED_CAUTION = 5.0  # scales those two, as a record under class weights rests on few rows
OUTLIER = 0.3  # a row counts half if its class was given this much of an even guess
FIRST_DOUBT, MIN_DOUBT, MAX_DOUBT = 0.01, 1e-3, 0.5
MIN_SHARPNESS, MAX_SHARPNESS = 0.65, 1.1


def softmax(scores: np.ndarray) -> np.ndarray:
    """Probabilities from logits by class and row."""
    odds = np.exp(scores - scores.max(axis=-2, keepdims=True))
    return odds / odds.sum(axis=-2, keepdims=True)


class Calibration:
    """Turns scores into probabilities, without changing which class is first.

    The scores are multiplied by `sharpness`, and the share `doubt` goes to an even guess. Both
    follow the log loss: one by Newton's method, the other by expectation-maximisation.
    """

    def __init__(self) -> None:
        self.sharpness, self.curvature = 1.0, 0.0
        self.doubt, self.n_rows = FIRST_DOUBT, 0.0

    def proba(self, scores: np.ndarray) -> np.ndarray:
        """Probabilities from scores, both by class and row."""
        return self._hedged(softmax(self.sharpness * scores))

    def learn(
        self, scores: np.ndarray, truth: np.ndarray, weight: np.ndarray, kept: float
    ) -> np.ndarray:
        """Return `proba` and take a step; `truth` holds the flat index of each row's class."""
        sharp = softmax(self.sharpness * scores)
        proba = self._hedged(sharp)
        doubted = self.doubt / len(scores) / proba.take(truth)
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

    def _hedged(self, sharp: np.ndarray) -> np.ndarray:
        return (1 - self.doubt) * sharp + self.doubt / len(sharp)


class Pool:
    """A weighted product of the experts' probabilities.

    The weights are non-negative and minimise a fading log loss, of which past blocks are kept
    only as a quadratic: `curvature` and `target`.
    """

    def __init__(self, prior: np.ndarray, is_reweighted: bool) -> None:
        self.prior, self.weights = prior, prior.copy()
        caution = REWEIGHTED_CAUTION if is_reweighted else 1.0
        self.pull, self.floor = caution * PULL, caution * FLOOR
        self.curvature, self.target = np.zeros((len(prior), len(prior))), np.zeros(len(prior))
        self.calibration = Calibration()

    def proba(self, opinions: np.ndarray) -> np.ndarray:
        """Probabilities by class and row, from probabilities by expert, class and row."""
        return self.calibration.proba(self._scores(self._logarithms(opinions)))

    def learn(self, opinions: np.ndarray, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Refit to opinions that were given before `y` was learned; return their `proba`."""
        n_experts, n_classes, n_rows = opinions.shape
        logs, truth = self._logarithms(opinions), y * n_rows + np.arange(n_rows)
        scores = self._scores(logs)
        kept = 0.5 ** max(n_rows / HALF_LIFE, min(1 / HALF_LIFE_BLOCKS, n_rows / MIN_HALF_LIFE))
        proba = self.calibration.learn(scores, truth, weight, kept)
        product = softmax(scores)
        right = product.take(truth)
        # Rows that surprise the pool are mostly noise or sudden drift, and say little of merit.
        weight = weight * right / (right + OUTLIER / n_classes)
        logs -= np.einsum("ekn,kn->en", logs, product)[:, None]
        centred = logs.reshape(n_experts, -1)
        ascent = centred.take(truth, axis=1) @ weight
        logs *= np.sqrt(product * weight)
        bend = centred @ centred.T
        self.curvature = kept * self.curvature + bend
        self.target = kept * self.target + bend @ self.weights + ascent
        _minimise(self.curvature, self.target, self.prior, self.pull, self.weights)
        return proba

    def _logarithms(self, opinions: np.ndarray) -> np.ndarray:
        floored = opinions + self.floor / opinions.shape[1]
        return np.log(floored, out=floored)

    def _scores(self, logs: np.ndarray) -> np.ndarray:
        return (self.weights @ logs.reshape(len(logs), -1)).reshape(logs.shape[1:])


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
            weights[i] = max(weights[i] - slope / (curvature[i, i] + pull), 0.0)
