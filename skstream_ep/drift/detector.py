"""The interface of every change test."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skstream_ep._utils.state import writable


class Detector(ABC):
    """Base of the change tests: `update` takes values, and says which raised an alarm.

    Attributes
    ----------
    drift_detected : bool
        Whether the latest value raised an alarm.
    """

    _state: np.ndarray  # all that it has learned
    drift_detected = False

    @abstractmethod
    def _advance(self, values: np.ndarray) -> np.ndarray:
        """Take checked values in order; return whether each raised an alarm."""

    @abstractmethod
    def reset(self) -> None:
        """Forget every value taken."""

    def copy(self) -> Self:
        """Return a detector that goes on from the same point, independently."""
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__, _state=self._state.view(np.uint8).copy())
        twin._state = twin._state.view(self._state.dtype)  # NumPy copies records field by field
        return twin

    def update(self, values: ArrayLike) -> Any:
        """Take one value, or an array of them in order.

        Returns
        -------
        bool or ndarray of bool
            Whether each value raised an alarm, in the shape given.
        """
        array = np.array(values, dtype=np.float64)
        if array.ndim > 1:
            raise ValueError(f"Expected one value or a 1D array, got shape {array.shape}.")
        if not np.isfinite(array).all():
            raise ValueError("The values contain NaN or infinity.")
        alarms = self._advance(array.reshape(-1))
        if len(alarms):
            self.drift_detected = bool(alarms[-1])
        return alarms if array.ndim else self.drift_detected

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(writable(state))
