"""Gathering calls into blocks, and cutting long ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

MIN_BLOCK_ROWS = 100
FIT_BLOCK_ROWS = 1000


@dataclass(frozen=True, slots=True)
class BlockBuffer:
    """The rows of a block that is not full yet. Never changed: adding rows makes a new buffer.

    Rows may be of any class with `len`, `take(slice)` and a `join(parts)` that copies.
    """

    parts: tuple[Any, ...] = ()
    n_rows: int = 0

    def rows(self) -> Any:
        """A copy of all the rows held."""
        return type(self.parts[0]).join(self.parts)

    def added(self, rows: Any) -> BlockBuffer:
        """The buffer with these rows, which it does not copy, at its end."""
        parts = (*self.parts, rows)
        # Merging like a binary counter keeps few pieces and copies each row few times.
        while len(parts) > 1 and len(parts[-1]) >= len(parts[-2]):
            parts = (*parts[:-2], type(rows).join(parts[-2:]))
        return BlockBuffer(parts, self.n_rows + len(rows))

    def edges(self, n_new: int, block_size: int | None) -> range:
        """The edges of the full blocks among the rows held and `n_new` more.

        Without a `block_size`, they are one block once there are enough of them.
        """
        n_rows = self.n_rows + n_new
        return range(0, n_rows + 1, block_size or max(n_rows, MIN_BLOCK_ROWS))

    def cut(self, rows: Any, block_size: int | None) -> tuple[Any, range, BlockBuffer]:
        """Return all the rows, the edges of their full blocks, and a buffer of what is left over.

        The rows are None if no block is full.
        """
        edges = self.edges(len(rows), block_size)
        if len(edges) < 2:
            return None, edges, self.added(rows)
        rows = type(rows).join([*self.parts, rows]) if self.parts else rows
        if edges[-1] == len(rows):
            return rows, edges, BlockBuffer()
        return rows, edges, BlockBuffer().added(copied(rows, edges[-1], len(rows)))

    def draft_size(self) -> int:
        """How many of the rows a draft model should be made from.

        It grows in steps of a sixteenth to an eighth, or redrafting would take quadratic time.
        """
        if self.n_rows <= MIN_BLOCK_ROWS:
            return self.n_rows
        step = 1 << (self.n_rows.bit_length() - 4)
        return max(self.n_rows - self.n_rows % step, MIN_BLOCK_ROWS)


def copied(rows: Any, start: int, stop: int) -> Any:
    """Some of the rows as a copy, so that keeping them keeps no more."""
    return type(rows).join([rows.take(slice(start, stop))])


def fit_edges(n_rows: int, block_size: int | None) -> Sequence[int]:
    """The edges of blocks that cover all the rows. A very short tail joins the last block."""
    if block_size is None:
        n_blocks = max(1, round(n_rows / FIT_BLOCK_ROWS))
        return [n_rows * i // n_blocks for i in range(n_blocks + 1)]
    return [*range(0, max(1, n_rows + 1 - min(block_size, MIN_BLOCK_ROWS)), block_size), n_rows]
