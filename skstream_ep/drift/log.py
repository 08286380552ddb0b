"""Where a model's error was seen to rise."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from skstream_ep._utils.history import append_bounded
from skstream_ep.drift.adwin import ADWIN
from skstream_ep.drift.detector import Detector

# Each block brings a new model, so the error is less steady than ADWIN's usual bound assumes.
DELTA = 1e-6


@dataclass(frozen=True, eq=False)
class DriftLog:
    """A detector and the rows of its alarms. Never changed, so a failed call leaves no trace."""

    detector: Detector = field(default_factory=lambda: ADWIN(DELTA, rises_only=True))
    points: list[int] = field(default_factory=list)

    def after(self, y: np.ndarray, predicted: np.ndarray, positions: np.ndarray) -> Self:
        """The log after the model's answers on the rows at these positions in the stream."""
        detector = self.detector.copy()
        alarms = detector.update(predicted != y)
        if not alarms.any():
            return type(self)(detector, self.points)
        detector.reset()  # the model is about to change, so these errors are no reference
        point = int(positions[alarms.argmax()])
        return replace(self, detector=detector, points=append_bounded(self.points, point))
