"""What block learners with a base estimator share: making members, and noting drift."""

from abc import abstractmethod
from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.compiling import kernel
from skstream_ep._utils.parameters import CLASSIFIER
from skstream_ep.base import MAX_HISTORY, BlockClassifier
from skstream_ep.drift.adwin import add_to_window, clear_window, new_windows
from skstream_ep.members.training import new_member

# Each block brings a new model, so the error is less steady than ADWIN's usual bound assumes.
DRIFT_DELTA = 1e-6


class MemberOwner(BlockClassifier):
    """Base of classifiers that train copies of `estimator` on blocks.

    Attributes
    ----------
    drift_points_ : list of int
        The positions of the rows at which the error was seen to rise.
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **BlockClassifier._parameter_constraints,
        "estimator": CLASSIFIER,
        "random_state": ["random_state"],
    }
    estimator: Any

    @abstractmethod
    def _default_estimator(self) -> Any:
        """The member to use when `estimator` is None."""

    def _start(self) -> None:
        self.drift_points_: list[int] = []
        self._errors = new_windows(1, DRIFT_DELTA)

    def _estimator(self) -> Any:
        return self._default_estimator() if self.estimator is None else self.estimator

    def _new_member(self, key: int = 0) -> Any:
        """An untrained member; those made for one block need different keys."""
        return new_member(self, self._estimator(), hash((self._seed, self.n_blocks_, key)) % 2**31)

    def _watch(self, block: Block, proba: np.ndarray) -> None:
        """Look for drift in what the model predicted for a block before learning it."""
        errors = self._errors.copy()  # a later failure in this call must leave no trace
        row = _first_rise(errors, proba.argmax(axis=1) != block.y)
        if row >= 0:
            self.drift_points_ = [*self.drift_points_, self.n_rows_ + row][-MAX_HISTORY:]
        self._errors = errors


@kernel
def _first_rise(windows: np.ndarray, wrong: np.ndarray) -> int:
    """The row at which ADWIN sees the error rise, or -1."""
    for row in range(len(wrong)):
        if add_to_window(windows[0], 1.0 * wrong[row]) > 0:
            clear_window(windows[0])  # so that one drift gives one point
            return row
    return -1
