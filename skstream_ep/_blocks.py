"""Cutting and gathering calls into blocks, for the learners that work by blocks."""

from abc import abstractmethod
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from skstream_ep._parameters import COUNT
from skstream_ep._rows import Block
from skstream_ep.base import StreamClassifier

MIN_BLOCK_ROWS = 100
FIT_BLOCK_ROWS = 1000


class BlockClassifier(StreamClassifier):
    """Base of classifiers that learn a block at a time, through `_learn_block`.

    Until the first block is full, the model is a draft made from the rows gathered so far, so
    that it can predict; `_start` is called again to discard the draft.

    Attributes
    ----------
    n_blocks_ : int
        Blocks learned. During `_learn_block` it is the index of the block at hand.
    n_rows_ : int
        Rows in those blocks. During `_learn_block` it is the position of the block's first row.
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **StreamClassifier._parameter_constraints,
        "block_size": [COUNT, None],
    }
    block_size: int | None

    @abstractmethod
    def _learn_block(self, block: Block) -> None:
        """Learn one block, of any length from one row."""

    def _rng(self, *keys: int) -> np.random.Generator:
        """Random numbers for the block at hand; other `keys` give independent ones."""
        return np.random.default_rng([self._seed, self.n_blocks_, *keys])

    def _begin(self, seed: int) -> None:
        self._gathered: tuple[Block, ...] = ()
        self._n_gathered = 0
        self._forget()
        super()._begin(seed)

    def _forget(self) -> None:
        self.n_blocks_ = self.n_rows_ = self._draft_rows = self._n_classes = 0
        self._arity = np.zeros(self.n_features_in_, dtype=np.int64)

    def _learn(self, rows: Block) -> None:
        n_rows = self._n_gathered + len(rows)
        size = self.block_size or max(n_rows, MIN_BLOCK_ROWS)
        if n_rows < size:
            self._gather(rows)
        else:
            rows = Block.join([*self._gathered, rows]) if self._gathered else rows
            self._gathered, self._n_gathered = (), 0
            self._learn_between(rows, range(0, n_rows + 1, size))
            if n_rows % size:
                self._gather(Block.join([rows.take(slice(n_rows - n_rows % size, None))]))
        if self._draft_rows or not self.n_blocks_:
            self._draft()

    def _learn_all(self, rows: Block) -> None:
        n_rows, size = len(rows), self.block_size
        if size is None:
            n_blocks = max(1, round(n_rows / FIT_BLOCK_ROWS))
            edges = [n_rows * i // n_blocks for i in range(n_blocks)]
        else:  # a tail too short to stand alone joins the last block
            edges = list(range(0, max(1, n_rows + 1 - min(size, MIN_BLOCK_ROWS)), size))
        self._learn_between(rows, [*edges, n_rows])

    def _gather(self, rows: Block) -> None:
        gathered = (*self._gathered, rows)
        # Merging like a binary counter keeps few pieces and copies each row few times.
        while len(gathered) > 1 and len(gathered[-1]) >= len(gathered[-2]):
            gathered = (*gathered[:-2], Block.join(gathered[-2:]))
        self._gathered, self._n_gathered = gathered, self._n_gathered + len(rows)

    def _draft(self) -> None:
        # Redrafting at every row of a long first block would take quadratic time.
        n_rows = self._n_gathered
        if n_rows > MIN_BLOCK_ROWS:
            n_rows -= n_rows % (1 << (n_rows.bit_length() - 4))
            n_rows = max(n_rows, MIN_BLOCK_ROWS)
        if n_rows != self._draft_rows:
            self._learn_between(Block.join(self._gathered), [0, n_rows])
            self._draft_rows = n_rows

    def _learn_between(self, rows: Block, edges: range | list[int]) -> None:
        if self._draft_rows:
            self._forget()
            self._start()
        for start, stop in pairwise(edges):
            block = rows
            if stop - start < len(rows):  # a copy, so that keeping a block keeps no more
                block = Block.join([rows.take(slice(start, stop))])
            self._learn_block(self._as_known_by_then(block))
            self.n_blocks_ += 1
            self.n_rows_ += len(block)

    def _as_known_by_then(self, block: Block) -> Block:
        """Hide the classes and categories that arrive later in the same call."""
        if block.n_classes > self._n_classes:
            self._n_classes = max(self._n_classes, int(block.y.max()) + 1)
        if (block.arity > self._arity).any():
            codes_used = np.fmax.reduce(block.X, axis=0, initial=-1) + 1
            used = np.where(block.arity > 0, codes_used, 0).astype(np.int64)
            self._arity = np.maximum(self._arity, used)
        return replace(block, n_classes=self._n_classes, arity=self._arity)


class StructureFirstClassifier(BlockClassifier):
    """Base of learners whose structure comes from all of `fit`, or else the first block.

    Later blocks, those with `n_blocks_ > 0`, only update counts or weights.
    """

    def _learn_all(self, rows: Block) -> None:
        self._learn_between(rows, [0, len(rows)])
