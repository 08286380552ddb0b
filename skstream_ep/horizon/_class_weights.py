"""How common each class is, and how much it is to count."""

from numbers import Real
from typing import Any

import numpy as np

from skstream_ep._data.block import Block, widened
from skstream_ep._data.labels import Labels

HALF_LIFE = 50_000  # rows
MAX_ROW_WEIGHT = 100.0  # so that the first row of a new class cannot rewrite the pool's record
MIN_WEIGHT = 1e-12  # of the mean weight; sums of weights must not vanish in single precision


class ClassWeights:
    """Fading class `shares`, and weights `by_class` under which the average row counts 1."""

    def __init__(self) -> None:
        self.mass = np.zeros(0)
        self.n_rows = self.mean_weight = 0.0

    def on_unit_scale(self, weight: np.ndarray) -> np.ndarray:
        """Record a block's sample weights, and return them over their fading mean."""
        self.n_rows = 0.5 ** (len(weight) / HALF_LIFE) * self.n_rows + len(weight)
        self.mean_weight += (weight.mean() - self.mean_weight) * len(weight) / self.n_rows
        return np.maximum(weight / self.mean_weight, MIN_WEIGHT)

    def update(self, block: Block, class_weight: Any, labels: Labels) -> None:
        """Count the rows, and work out the weights that `class_weight` asks for."""
        kept = 0.5 ** (len(block) / HALF_LIFE)
        self.mass = kept * widened(self.mass, block.n_classes) + block.class_weights()
        self.shares = (self.mass + 1) / (self.mass + 1).sum()
        if class_weight == "balanced":
            weights = 1 / self.shares
        elif class_weight:
            classes = list(labels.codes)[: block.n_classes]
            weights = np.array([class_weight.get(label, 1) for label in classes], dtype=float)
        else:
            weights = np.ones(block.n_classes)
        self.by_class = weights / (weights @ self.shares or 1)

    def of_rows(self, y: np.ndarray) -> np.ndarray:
        """How much each row counts in the pool's record."""
        return np.minimum(self.by_class, MAX_ROW_WEIGHT)[y]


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
