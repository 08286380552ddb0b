"""How common each class is, and how much it is to count."""

from numbers import Real
from typing import Any

import numpy as np

from skstream_ep._data.block import Block, widened
from skstream_ep._data.labels import Labels

HALF_LIFE = 50_000  # rows
MIN_ROWS, SWING_BLOCKS, FULL_SWING = 30, 50, 0.25
MIN_WEIGHT = 1e-12  # of the mean weight; sums of weights must not vanish in single precision


class ClassShares:
    """The fading weight of each class, and of the average row."""

    def __init__(self) -> None:
        self.mass = np.zeros(0)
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
        if len(block) >= MIN_ROWS:
            distance = np.abs(counts / counts.sum() - self.shares()).sum() / 2
            self.n_blocks = min(self.n_blocks + 1, SWING_BLOCKS)
            self.swing += (distance - self.swing) / self.n_blocks

    def shares(self, n_classes: int = 0) -> np.ndarray:
        """The share of each class, smoothed so that none is 0."""
        mass = widened(self.mass, n_classes or len(self.mass)) + 1
        return mass / mass.sum()

    def base(self, n_classes: int = 0) -> np.ndarray:
        """What to expect of the next row. Where classes come in bursts, any may be next."""
        shares, evenness = self.shares(n_classes), min(self.swing / FULL_SWING, 1) ** 2
        return shares + evenness * (1 / len(shares) - shares)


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
