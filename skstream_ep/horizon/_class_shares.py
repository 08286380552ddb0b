"""How common each class is, and how much it is to count."""

from numbers import Real
from typing import Any

import numpy as np

from skstream_ep._data.block import Block, widened
from skstream_ep._data.labels import Labels

HALF_LIFE = 50_000  # rows
RECENT_HALF_LIFE = 500
BASE_ROWS = 30.0  # added to each class, or the pool would make much of a faint vote for a tiny one
MIN_ROWS, SWING_BLOCKS = 30, 50  # the swing is a mean over the last blocks that are long enough
EVEN_SWING, MIN_BURST, FULL_BURST = 0.25, 0.35, 0.55
MIN_WEIGHT = 1e-12  # of the mean weight; sums of weights must not vanish in single precision


class ClassShares:
    """The fading weight of each class, and of the average row."""

    def __init__(self) -> None:
        self.mass, self.recent = np.zeros(0), np.zeros(0)
        self.n_rows = self.mean_weight = 0.0
        self.swing, self.n_blocks = 0.0, 0  # how far a block's shares usually lie from the stream's

    def on_unit_scale(self, weight: np.ndarray) -> np.ndarray:
        """Record a block's sample weights, and return them over their fading mean."""
        self.n_rows = 0.5 ** (len(weight) / HALF_LIFE) * self.n_rows + len(weight)
        self.mean_weight += (weight.mean() - self.mean_weight) * len(weight) / self.n_rows
        return np.maximum(weight / self.mean_weight, MIN_WEIGHT)

    def update(self, block: Block) -> None:
        """Count the rows."""
        counts, kept = block.class_weights(), 0.5 ** (len(block) / HALF_LIFE)
        self.mass = kept * widened(self.mass, block.n_classes) + counts
        faded = np.exp2(np.arange(1 - len(block), 1) / RECENT_HALF_LIFE)
        self.recent = 0.5 ** (len(block) / RECENT_HALF_LIFE) * widened(self.recent, len(counts))
        self.recent += np.bincount(block.y, faded, len(counts))
        if len(block) >= MIN_ROWS:
            distance = np.abs(counts / counts.sum() - self.shares()).sum() / 2
            self.n_blocks = min(self.n_blocks + 1, SWING_BLOCKS)
            self.swing += (distance - self.swing) / self.n_blocks

    def shares(self, n_classes: int = 0, prior_rows: float = 1.0) -> np.ndarray:
        """The share of each class, smoothed so that none is 0."""
        mass = widened(self.mass, n_classes or len(self.mass)) + prior_rows
        return mass / mass.sum()

    def base(self, n_classes: int = 0) -> np.ndarray:
        """What the pool expects of a row before any expert speaks.

        Where classes come in bursts, any may be next, so it is more even than the shares.
        """
        shares = self.shares(n_classes, BASE_ROWS)
        return shares + min(self.swing / EVEN_SWING, 1) ** 2 * (1 / len(shares) - shares)

    def burstiness(self) -> float:
        """0 unless blocks hold quite other classes than the stream does, and at most 1."""
        return min(max((self.swing - MIN_BURST) / (FULL_BURST - MIN_BURST), 0.0), 1.0)

    def familiarity(self, n_classes: int) -> np.ndarray:
        """Near 1 for a class that has come lately, and near 0 for one that has not."""
        recent = widened(self.recent, n_classes)
        return recent / (recent + 1)


def class_factors(class_weight: Any, shares: np.ndarray, labels: Labels) -> np.ndarray:
    """What `class_weight` multiplies each class's probability by."""
    if class_weight == "balanced":
        return 1 / shares
    weights = [class_weight.get(label, 1) for label in list(labels.codes)[: len(shares)]]
    return np.array(weights, dtype=float) / (max(weights) or 1) + 1e-100


def check_class_weight(class_weight: Any, classes: np.ndarray) -> None:
    """Refuse a dict that cannot be meant. An unknown class is no error: it may yet arrive."""
    if not isinstance(class_weight, dict):
        return
    for label, weight in class_weight.items():
        if not (isinstance(weight, Real) and 0 <= float(weight) < np.inf):
            raise ValueError(
                f"class_weight must be finite and not negative; got {weight!r} for {label!r}."
            )
        if isinstance(label, str) != isinstance(classes[0], str):
            raise ValueError(
                f"class_weight names the class {label!r}, but the labels are like "
                f"{classes.tolist()[0]!r}."
            )
