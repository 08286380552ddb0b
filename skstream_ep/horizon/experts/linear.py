"""Linear discriminant analysis on fading sums."""

import numpy as np
from scipy.linalg.blas import dsyrk
from scipy.linalg.lapack import dpotrf, dpotrs

from skstream_ep._data.block import Block, widened
from skstream_ep._utils.maths import softmax
from skstream_ep.horizon.experts.base import Expert, Query, Update

HALF_LIFE = 500  # rows
MAX_INPUTS = 320  # the work grows with the cube of their number
HALF_LIVES = 6  # rows older than this many are not worth reading
SHRINK = 0.1  # rows of unit variance added to the covariance, for each input
RIDGE = 1e-3  # and for each row


class Linear(Expert):
    """A discriminant of the last few hundred rows."""

    names = ("short_linear",)

    def opinions(self, query: Query) -> np.ndarray:
        Z = query.Z.astype(np.float64)  # or a row's result would depend on the rows beside it
        return softmax(self.discriminant.scores(Z), 0)[None]

    def learn(self, update: Update) -> None:
        Z, rows = update.Z, update.block
        if update.is_rescaled:
            rows = update.window.newest(int(HALF_LIVES * HALF_LIFE), rows)
            Z = update.window_Z[update.window.order[-len(rows) :]]
            self.discriminant = Discriminant(HALF_LIFE, telling_inputs(Z, rows.y))
        self.discriminant.learn(Z, rows)


class Discriminant:
    """Class means and one shared covariance, in which a row's weight halves every `half_life`."""

    def __init__(self, half_life: float, used: np.ndarray) -> None:
        self.half_life, self.used = half_life, used
        self.products = np.zeros((len(used), len(used)), order="F")  # the upper triangle
        self.waiting: list[tuple[int, np.ndarray]] = []  # rows that are not in it yet
        self.n_seen = self.factored_at = self.factor_at = 0
        self.sums, self.mass = np.zeros((len(used), 0)), np.zeros(0)

    def scores(self, Z: np.ndarray) -> np.ndarray:
        """Logits by class and row."""
        return self.slopes.T @ Z.T + self.intercepts[:, None]

    def learn(self, Z: np.ndarray, block: Block) -> None:
        """Add a block's rows, given their scaled inputs."""
        kept, n_classes = 0.5 ** (len(block) / self.half_life), block.n_classes
        recent = slice(-int(HALF_LIVES * self.half_life), None)
        Z, y, weight = Z[recent], block.y[recent], block.weight[recent]
        weight = weight * np.exp2(np.arange(1 - len(y), 1) / self.half_life)
        root = np.sqrt(weight)
        rooted = (Z if len(self.used) == Z.shape[1] else Z[:, self.used]) * root[:, None]
        members = np.zeros((len(y), n_classes))
        members[np.arange(len(y)), y] = root
        self.sums = kept * widened(self.sums, n_classes) + rooted.T @ members
        self.mass = kept * widened(self.mass, n_classes) + np.bincount(y, weight, n_classes)
        self.n_seen += len(block)
        self.waiting.append((self.n_seen, rooted))
        if self.n_seen >= self.factor_at:
            self._factorise()
        self._solve(Z.shape[1])

    def _kept(self, since: int) -> float:
        return 0.5 ** ((self.n_seen - since) / self.half_life)

    def _factorise(self) -> None:
        """This costs the cube of the width, so wide data has it done less often than each block."""
        width, total = len(self.used), self.mass.sum()
        rooted = np.concatenate([rows * self._kept(since) ** 0.5 for since, rows in self.waiting])
        kept = self._kept(self.factored_at)
        self.products = dsyrk(1.0, rooted.T, kept, self.products, overwrite_c=True)
        self.waiting, self.factored_at = [], self.n_seen
        self.factor_at = self.n_seen + min(self.n_seen, 2 * width)
        scatter = dsyrk(-1.0, self.sums / np.sqrt(self.mass + 1e-12), 1.0, self.products)
        scatter[np.diag_indices(width)] += 1 + SHRINK * width + RIDGE * total
        scatter /= total + width
        self.factor = dpotrf(scatter, overwrite_a=True, clean=False)[0]

    def _solve(self, n_inputs: int) -> None:
        centre = self.sums.sum(axis=1, keepdims=True) / (self.mass.sum() + 1e-12)
        means = (self.sums - centre * self.mass) / (self.mass + 0.5)  # shrunk if rows are few
        slopes = dpotrs(self.factor, means)[0]
        self.intercepts = np.log(self.mass + 0.01) - ((centre + means / 2) * slopes).sum(axis=0)
        self.slopes = np.zeros((n_inputs, len(self.mass)))
        self.slopes[self.used] = slopes


def telling_inputs(Z: np.ndarray, y: np.ndarray) -> np.ndarray:
    """All the inputs if they are few, or else those whose class means differ most."""
    if Z.shape[1] <= MAX_INPUTS:
        return np.arange(Z.shape[1])
    members = (y == np.unique(y)[:, None]).astype(np.float32)
    centred = Z - Z.mean(axis=0)
    between = ((members @ centred) ** 2 / members.sum(axis=1, keepdims=True)).sum(axis=0)
    share = between / (np.einsum("ij,ij->j", centred, centred) + 1)
    return np.sort(np.argsort(-share, kind="stable")[:MAX_INPUTS])
