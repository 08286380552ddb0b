"""Pooling the experts' log-probabilities with weights fitted to their record."""

import numpy as np

from skstream_ep._jit import borrowing_kernel

HALF_LIFE = 4000
PULL = 10.0
MAXB = 0.15


def softmax(scores: np.ndarray) -> np.ndarray:
    """Probabilities from logits by class and row."""
    odds = np.exp(scores - scores.max(axis=-2, keepdims=True))
    return odds / odds.sum(axis=-2, keepdims=True)


class Pool:
    """Non-negative weights that minimise the fading log loss of the pooled prediction.

    Past blocks are kept only as a quadratic: `curvature` and `target`.
    """

    def __init__(self, prior: np.ndarray) -> None:
        self.prior, self.weights = prior, prior.copy()
        self.curvature, self.target = np.zeros((len(prior), len(prior))), np.zeros(len(prior))

    def proba(self, opinions: np.ndarray) -> np.ndarray:
        """Probabilities by class and row, from log-probabilities by expert, class and row."""
        return softmax(
            (self.weights @ opinions.reshape(len(opinions), -1)).reshape(opinions.shape[1:])
        )

    def learn(self, opinions: np.ndarray, y: np.ndarray, weight: np.ndarray) -> None:
        """Refit to opinions that were given before `y` was learned."""
        n_experts, _, n_rows = opinions.shape
        kept = 0.5 ** max(n_rows / HALF_LIFE, min(MAXB, n_rows / 1000))
        past, past_target = kept * self.curvature, kept * self.target
        margins = opinions - opinions[:, y, np.arange(n_rows)][:, None]
        flat = margins.reshape(n_experts, -1)
        for _ in range(3):
            proba = self.proba(margins)
            expected = np.einsum("ekn,kn->en", margins, proba)
            slope = expected @ weight
            # The squared slope bounds the step where confident predictions were wrong.
            bend = (flat * (proba * weight).ravel()) @ flat.T - 0.8 * (
                expected * weight
            ) @ expected.T
            self.curvature, self.target = past + bend, past_target + bend @ self.weights - slope
            weights = self.weights.copy()
            _minimise(self.curvature, self.target, self.prior, PULL, weights)
            moved, self.weights = np.abs(weights - self.weights).sum(), weights
            if moved < 0.15:
                break


@borrowing_kernel
def _minimise(curvature, target, prior, pull, weights):
    """Coordinate descent on the quadratic plus a pull to the prior, over non-negative weights."""
    for _ in range(100):
        for i in range(len(weights)):
            slope = pull * (weights[i] - prior[i]) - target[i]
            for j in range(len(weights)):
                slope += curvature[i, j] * weights[j]
            weights[i] = max(weights[i] - slope / (curvature[i, i] + pull), 0.0)
