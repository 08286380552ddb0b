"""The loop of the classifiers that refit one model on recent blocks."""

from abc import abstractmethod
from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.parameters import COUNT
from skstream_ep.members.owner import MemberOwner
from skstream_ep.members.training import as_shown, fit_members


class WindowClassifier(MemberOwner):
    """Keeps the last `window_blocks` blocks, and refits on as many as `_window_length` says."""

    _parameter_constraints: dict[str, list[Any]] = {
        **MemberOwner._parameter_constraints,
        "window_blocks": [COUNT],
    }
    window_blocks: int

    @abstractmethod
    def _window_length(self, blocks: tuple[Block, ...]) -> int:
        """How many of these blocks, counted from the newest and last, to fit on."""

    @property
    def estimator_(self) -> Any:
        self._check_fitted()
        return as_shown(self._member)

    def _start(self) -> None:
        super()._start()
        self._blocks: tuple[Block, ...] = ()
        self._member: Any = None
        self.window_blocks_ = 0

    def _learn_block(self, block: Block) -> None:
        if self._member is not None:
            self._watch(block, self._member._proba(block.X))
        self._blocks = (*self._blocks, block)[-self.window_blocks :]
        self.window_blocks_ = self._window_length(self._blocks)
        window = Block.join(self._blocks[-self.window_blocks_ :])
        [self._member] = fit_members([self._new_member()], [window], None)

    def _proba(self, X: np.ndarray) -> np.ndarray:
        return self._member._proba(X)
