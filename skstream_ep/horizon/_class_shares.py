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
    """The fading weight of each class, and what follows from it.

    `base` is what the pool expects of a row before any expert speaks. Where classes come in bursts
    any may be next, so it is more even than the shares. `absence` is near 1 for a class that has
    not come lately, and `burstiness` for a stream whose blocks each hold quite other classes.
    """

    def __init__(self) -> None:
        self.mass, self.recent = np.zeros(0), np.zeros(0)
        self.n_rows = self.mean_weight = self.burstiness = 0.0
        self.swing, self.n_blocks = 0.0, 0  # how far a block's shares usually lie from the stream's

    def on_unit_scale(self, weight: np.ndarray) -> np.ndarray:
        """Record a block's sample weights, and return them over their fading mean."""
        self.n_rows = 0.5 ** (len(weight) / HALF_LIFE) * self.n_rows + len(weight)
        self.mean_weight += (weight.mean() - self.mean_weight) * len(weight) / self.n_rows
        return np.maximum(weight / self.mean_weight, MIN_WEIGHT)

    def update(self, block: Block) -> None:
        """Count the rows."""
        counts, ages = block.class_weights(), np.arange(len(block))[::-1]
        self.mass = 0.5 ** (len(block) / HALF_LIFE) * widened(self.mass, len(counts)) + counts
        self.recent = 0.5 ** (len(block) / RECENT_HALF_LIFE) * widened(self.recent, len(counts))
        self.recent += np.bincount(block.y, np.exp2(ages / -RECENT_HALF_LIFE), len(counts))
        if len(block) >= MIN_ROWS:
            distance = float(np.abs(counts / counts.sum() - self.shares()).sum()) / 2
            self.n_blocks = min(self.n_blocks + 1, SWING_BLOCKS)
            self.swing += (distance - self.swing) / self.n_blocks
            self.burstiness = min(max((self.swing - MIN_BURST) / (FULL_BURST - MIN_BURST), 0), 1)
        self.make_room(len(counts))

    def make_room(self, n_classes: int) -> None:
        """Work out `base` and `absence` for so many classes."""
        self.mass, self.recent = widened(self.mass, n_classes), widened(self.recent, n_classes)
        shares = self.shares(BASE_ROWS)
        self.base = shares + min(self.swing / EVEN_SWING, 1) ** 2 * (1 / n_classes - shares)
        self.absence = 1 / (1 + self.recent)

    def shares(self, prior_rows: float = 1.0) -> np.ndarray:
        """The share of each class, smoothed so that none is 0."""
        mass = self.mass + prior_rows
        return mass / mass.sum()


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
