"""A run: the rows since the last change of concept."""

from dataclasses import dataclass, field, replace

import numpy as np

from skstream_ep._data.block import Block, StaleCodes
from skstream_ep.drift.trigger import SPAN


@dataclass(frozen=True, eq=False)
class ConceptRun:
    """Rows `start` to `stop` of the stream, of which the newest are kept. Never changed."""

    start: int = 0
    stop: int = 0
    pieces: tuple[Block, ...] = ()
    wrong: np.ndarray = field(default_factory=lambda: np.empty(0, bool))  # the latest errors

    def __len__(self) -> int:
        return self.stop - self.start

    def extended(self, rows: Block, wrong: np.ndarray) -> ConceptRun:
        """The run with more rows; `wrong` marks the errors up to the last of them."""
        pieces = (*self.pieces, Block.join([rows]))
        return ConceptRun(self.start, self.stop + len(rows), pieces, wrong[-SPAN:])

    def restarted(self, n_rows: int) -> ConceptRun:
        """A new run that began with the last `n_rows` rows of this one."""
        return ConceptRun(self.stop - n_rows, self.stop, self.pieces)

    def trimmed(self, n_rows: int) -> ConceptRun:
        """The run in one piece of `n_rows` rows, or as many as a trigger may reach back."""
        kept = Block.join(self.pieces).take(slice(-min(len(self), max(n_rows, SPAN)), None))
        return replace(self, pieces=(Block.join([kept]),))

    def newest(self, n_rows: int) -> Block:
        """The last rows of a trimmed run, without the classes and categories that come later."""
        rows = self.pieces[0].take(slice(-n_rows, None))
        codes_used = np.fmax.reduce(rows.X, axis=0, initial=-1) + 1
        arity = np.where(rows.arity > 0, codes_used, 0).astype(np.int64)
        return replace(rows, n_classes=int(rows.y.max()) + 1, arity=arity)

    def under_model(self, wrong: np.ndarray | None) -> ConceptRun:
        """The run as predicted by another model, with these errors unless it learned the rows."""
        if wrong is None:  # the earlier models' errors stand in, but not the first and worst
            wrong = self.wrong[-max(len(self) // 2, 1) :]
        return replace(self, wrong=wrong[-SPAN:])

    def without_categories(self, stale: StaleCodes) -> ConceptRun:
        return replace(self, pieces=tuple(rows.without_categories(stale) for rows in self.pieces))
