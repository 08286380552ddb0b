"""What the classifiers that refit one model on recent blocks share."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from skstream_ep._data.block import Block, StaleCodes
from skstream_ep._utils.parameters import CLASSIFIER, COUNT
from skstream_ep.base import BlockClassifier, reads_model
from skstream_ep.drift.log import DriftLog
from skstream_ep.ensemble.blocks.loop import block_seed
from skstream_ep.members.training import as_shown, fit_members, member_proba, new_member


class WindowClassifier(BlockClassifier):
    """Keeps recent blocks, and one model that was fitted on some of them."""

    _parameter_constraints: dict[str, list[Any]] = {
        **BlockClassifier._parameter_constraints,
        "estimator": CLASSIFIER,
        "window_blocks": [COUNT],
        "random_state": ["random_state"],
    }
    _adjustable: Sequence[str] = ("estimator", "window_blocks")
    estimator: Any
    window_blocks: int

    @abstractmethod
    def _default_estimator(self) -> Any:
        """The model to use when `estimator` is None."""

    @property
    @reads_model
    def estimator_(self) -> Any:
        return as_shown(self._member)

    @property
    @reads_model
    def drift_points_(self) -> list[int]:
        return self._drift.points

    def _start(self) -> None:
        self._blocks: tuple[Block, ...] = ()
        self._member: Any = None
        self._drift = DriftLog()
        self.window_blocks_ = 0

    def _look_for_drift(self, block: Block) -> None:
        if self._member is not None:
            positions = self.n_rows_ + np.arange(len(block))
            self._drift = self._drift.after(block.y, self._proba(block.X).argmax(1), positions)

    def _fitted(self, windows: list[Block], index: int, n_jobs: int | None = None) -> list[Any]:
        """A new model of each window; `index` is that of the newest block."""
        estimator = self._default_estimator() if self.estimator is None else self.estimator
        seed = block_seed(self._seed, index)
        return fit_members([new_member(self, estimator, seed) for _ in windows], windows, n_jobs)

    def _proba(self, X: np.ndarray) -> np.ndarray:
        return member_proba(self._member, X, self._n_classes)

    def _forget_categories(self, stale: StaleCodes) -> None:
        self._blocks = tuple(block.without_categories(stale) for block in self._blocks)
        if self._member is not None:
            self._member._forget_categories(stale)
