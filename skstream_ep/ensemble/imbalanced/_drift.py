"""Looking for drift where every class counts alike."""

from typing import Self

import numpy as np

from skstream_ep.drift.log import DriftLog
from skstream_ep.drift.trigger import ErrorTrigger
from skstream_ep.neighbours.class_memory import balanced_rows

THRESHOLD = 15.0
FEWEST_WATCHED = 5  # rows of each class in a block


class BalancedDriftLog(DriftLog):
    """Watches as many rows of each class: the plain error hardly shows a rare one's drift."""

    @classmethod
    def empty(cls) -> Self:
        return cls(ErrorTrigger(THRESHOLD))

    def after(self, y: np.ndarray, predicted: np.ndarray, positions: np.ndarray) -> Self:
        rows = balanced_rows(y, FEWEST_WATCHED)
        return super().after(y[rows], predicted[rows], positions[rows])
