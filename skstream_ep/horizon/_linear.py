"""Linear discriminant analysis on fading sums."""

import numpy as np
from scipy.linalg.lapack import dposv

from skstream_ep._rows import widened

SHRINK = 1.0


class Discriminant:
    """Class means and one shared covariance, in which a row's weight halves every `half_life`."""

    def __init__(self, half_life: float) -> None:
        self.half_life = half_life
        self.products, self.sums, self.mass = np.zeros((0, 0)), np.zeros((0, 0)), np.zeros(0)

    def scores(self, Z: np.ndarray) -> np.ndarray:
        """Logits by class and row."""
        return self.slopes.T @ Z.T[: len(self.slopes)] + self.intercepts[:, None]

    def learn(self, Z: np.ndarray, y: np.ndarray, weight: np.ndarray, n_classes: int) -> None:
        """Add rows, oldest first."""
        n_rows, width = Z.shape
        if self.sums.shape != (width, n_classes):
            self.products = widened(widened(self.products, width).T, width)
            self.sums = widened(widened(self.sums.T, width).T, n_classes)
            self.mass = widened(self.mass, n_classes)
        weight = weight * np.exp2(np.maximum(np.arange(1 - n_rows, 1) / self.half_life, -60))
        kept = 0.5 ** (n_rows / self.half_life)
        root = np.sqrt(weight)
        rooted = Z * root[:, None]
        members = np.zeros((n_rows, n_classes))
        members[np.arange(n_rows), y] = root
        self.products = kept * self.products + rooted.T @ rooted
        self.sums = kept * self.sums + rooted.T @ members
        self.mass = kept * self.mass + np.bincount(y, weight, n_classes)
        self._solve()

    def _solve(self) -> None:
        width, total = len(self.sums), self.mass.sum()
        centre = self.sums.sum(axis=1, keepdims=True) / total
        scatter = self.products - (self.sums / (self.mass + 1e-12)) @ self.sums.T
        scatter.flat[:: width + 1] += SHRINK * (0.25 * width + 1) + 1e-3 * total
        means = (self.sums - centre * self.mass) / (self.mass + 0.5)
        self.slopes = dposv(scatter, means, overwrite_a=True)[1] * (total + width)
        self.intercepts = np.log(self.mass + 0.01) - ((centre + means / 2) * self.slopes).sum(
            axis=0
        )
