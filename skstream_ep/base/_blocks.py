"""The base class that turns calls into blocks."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from skstream_ep._data.block import Block, settled
from skstream_ep._data.buffer import BlockBuffer, copied, fit_edges
from skstream_ep._utils.parameters import (
    COUNT,
)
from skstream_ep.base._stream import StreamClassifier


class BlockClassifier(StreamClassifier):
    """Base of classifiers that learn a block at a time, through `_learn_block`.

    It cuts and gathers calls into blocks of `block_size`. Until the first is full, the model is a
    draft made from the rows so far, so that it can predict; `_start` then discards the draft.

    Attributes
    ----------
    n_blocks_ : int
        Blocks learned. During `_learn_block` it is the index of the block at hand.
    n_rows_ : int
        Rows in those blocks. During `_learn_block` it is the position of the block's first row.

    Examples
    --------
    >>> import numpy as np
    >>> class LastBlockClassifier(BlockClassifier):
    ...     def __init__(self, block_size=2):
    ...         self.block_size = block_size
    ...     def _start(self):
    ...         self.shares_ = np.ones(1)
    ...     def _learn_block(self, block):
    ...         self.shares_ = block.class_weights() / block.weight.sum()
    ...     def _proba(self, X):
    ...         return np.tile(self.shares_, (len(X), 1))
    >>> LastBlockClassifier().partial_fit(np.zeros((5, 1)), [0, 1, 1, 1, 0]).shares_
    array([0., 1.])
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **StreamClassifier._parameter_constraints,
        "block_size": [COUNT, None],
    }
    block_size: Any

    @abstractmethod
    def _learn_block(self, block: Block) -> None:
        """Learn one block, of any length from one row."""

    def _learn_blocks(self, rows: Block, edges: Sequence[int]) -> None:
        """Learn the blocks between these edges. An override need not count them."""
        for start, stop in pairwise(edges):
            block = rows if stop - start == len(rows) else copied(rows, start, stop)
            if self._hidden:
                block = block.without_categories(self._hidden)
            self._learn_block(self._as_known_by_then(block))
            self.n_blocks_ += 1
            self.n_rows_ += len(block)

    def _rng(self, *keys: int) -> np.random.Generator:
        """Random numbers for the block at hand; other `keys` give independent ones."""
        return np.random.default_rng([self._seed, self.n_blocks_, *keys])

    def _begin(self, seed: int) -> None:
        self._buffer = BlockBuffer()
        self.n_blocks_ = self.n_rows_ = self._draft_rows = self._n_classes = 0
        self._arity = np.zeros(len(self._columns.arity), dtype=np.int64)
        super()._begin(seed)

    def _take_in(self, rows: Block, is_fit: bool) -> None:
        if is_fit:
            self._learn_all(rows)
        else:
            self._learn(rows)

    def _learn_all(self, rows: Block) -> None:
        is_whole = self._fits_in_one_block or self.block_size == "call"
        edges = [0, len(rows)] if is_whole else fit_edges(len(rows), self.block_size)
        self._learn_retiring(rows, edges, rows.retirements)

    def _learn(self, rows: Block) -> None:
        n_held = self._buffer.n_rows
        size = n_held + len(rows) if self.block_size == "call" else self.block_size
        retirements = [each._replace(row=n_held + each.row) for each in rows.retirements]
        full, edges, buffer = self._buffer.cut(rows, size)
        if full is not None:
            self._learn_retiring(full, edges, retirements)
        if late := [each for each in retirements if each.row >= edges[-1]]:
            buffer = BlockBuffer().added(self._retire(buffer.rows(), edges[-1], late))
        self._buffer = buffer
        if (self._draft_rows or not self.n_blocks_) and buffer.draft_size() != self._draft_rows:
            self._learn_retiring(buffer.rows(), [0, buffer.draft_size()], ())
            self._buffer, self._draft_rows = buffer, buffer.draft_size()

    def _learn_retiring(self, rows: Block, edges: Sequence[int], retirements: Any) -> None:
        """Learn full blocks, in place of any draft, stopping before each that retires codes."""
        if self._draft_rows:
            self._begin(self._seed)
        if not retirements:
            return self._learn_between(rows, edges)
        bounds = np.searchsorted([each.row for each in retirements], edges)
        for (start, stop), (first, last) in zip(pairwise(edges), pairwise(bounds), strict=True):
            block = copied(rows, start, stop)
            if first < last:
                block = self._retire(block, start, retirements[first:last])
            self._learn_between(block, [0, len(block)])

    def _learn_between(self, rows: Block, edges: Sequence[int]) -> None:
        n_blocks, n_rows = self.n_blocks_, self.n_rows_
        self._learn_blocks(rows, edges)
        self.n_blocks_, self.n_rows_ = n_blocks + len(edges) - 1, n_rows + edges[-1]

    def _retire(self, rows: Block, start: int, retirements: Any) -> Block:
        rows, stale = settled(rows, [each._replace(row=each.row - start) for each in retirements])
        if self.n_blocks_:
            self._forget_categories(stale)
        return rows

    def _as_known_by_then(self, block: Block) -> Block:
        """Hide the classes and categories that arrive later in the same call."""
        if block.n_classes > self._n_classes:
            self._n_classes = max(self._n_classes, int(block.y.max()) + 1)
        if (block.arity > self._arity).any():
            codes_used = np.fmax.reduce(block.X, axis=0, initial=-1) + 1
            used = np.where(block.arity > 0, codes_used, 0).astype(np.int64)
            self._arity = np.maximum(self._arity, used)
        return replace(block, n_classes=self._n_classes, arity=self._arity, retirements=())
