"""The user's rows, checked but with their categories and text still as they were written."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._data.categories import canonical_category
from skstream_ep._data.columns import MAX_MAGNITUDE, Nominal

NO_COLUMNS = np.empty(0, dtype=np.int64)


def with_missing(X: np.ndarray, width: int) -> np.ndarray:
    """The rows with further columns, in which every value is missing."""
    return np.pad(X, [(0, 0), (0, width - X.shape[1])], constant_values=np.nan)


class SparseRows(NamedTuple):
    """The arrays of a CSR matrix."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, matrix: Any) -> SparseRows:
        """A checked copy of a SciPy matrix, without its zeros and missing values."""
        matrix = matrix.astype(np.float64)
        matrix.check_format(full_check=True)
        matrix.sum_duplicates()
        matrix.data[np.isnan(matrix.data)] = 0
        matrix.eliminate_zeros()
        if (beyond := np.abs(matrix.data) > MAX_MAGNITUDE).any():
            raise ValueError(
                f"Input X contains infinity or a value beyond {MAX_MAGNITUDE:g}: "
                f"{matrix.data[beyond][0]} in column {matrix.indices[beyond][0]}."
            )
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data)

    def rows(self) -> np.ndarray:
        """The row of each value."""
        return np.arange(len(self.starts) - 1).repeat(np.diff(self.starts))

    def take(self, rows: slice | np.ndarray) -> SparseRows:
        firsts = self.starts[:-1][rows]
        sizes = self.starts[1:][rows] - firsts
        starts = np.concatenate([[0], sizes.cumsum()])
        picked = (firsts - starts[:-1]).repeat(sizes) + np.arange(starts[-1])
        return SparseRows(starts, self.columns[picked], self.values[picked])

    @classmethod
    def join(cls, parts: Sequence[SparseRows]) -> SparseRows:
        starts, columns, values = zip(*parts, strict=True)
        sizes = np.concatenate([[0], *map(np.diff, starts)])
        return cls(sizes.cumsum(), np.concatenate(columns), np.concatenate(values))


@dataclass(frozen=True, slots=True)
class Records:
    """Rows in which a date is its seconds since 1970, and a nominal cell indexes `strings`."""

    X: np.ndarray  # NaN is missing
    nominal: np.ndarray = field(default_factory=NO_COLUMNS.view)  # the nominal columns
    strings: Sequence[str] = ()
    owners: np.ndarray = field(default_factory=NO_COLUMNS.view)  # the column of each string
    offsets: dict[int, np.ndarray] = field(default_factory=dict)  # from UTC, of dates with zones
    sparse: SparseRows | None = None  # in which case X has no columns

    @classmethod
    def of(cls, X: np.ndarray, nominal: Nominal, offsets: dict[int, np.ndarray]) -> Records:
        """Write the nominal columns into X."""
        if not nominal:
            return cls(X, offsets=offsets)
        indices, distinct = zip(*nominal.values(), strict=True)
        columns, sizes = np.array(list(nominal)), np.array(list(map(len, distinct)))
        cells = np.array(indices).T
        X[:, columns] = np.where(cells < 0, np.nan, cells + (sizes.cumsum() - sizes))
        strings = list(map(canonical_category, chain(*distinct)))
        return cls(X, columns, strings, columns.repeat(sizes), offsets)

    def __len__(self) -> int:
        return len(self.X)

    def cells(self, columns: int | np.ndarray) -> np.ndarray:
        """The index in `strings` of each cell of these nominal columns; -1 if it is missing."""
        return np.fmax(self.X[:, columns], -1).astype(np.intp)

    def take(self, rows: slice | np.ndarray) -> Records:
        """Some of the rows, with no more strings than they have cells."""
        sparse = self.sparse and self.sparse.take(rows)
        offsets = {j: values[rows] for j, values in self.offsets.items()}
        taken = Records(self.X[rows], self.nominal, self.strings, self.owners, offsets, sparse)
        if len(self.strings) <= len(taken) * len(self.nominal):
            return taken
        X, cells = taken.X.copy(), taken.cells(self.nominal)
        used, indices = np.unique(cells[cells >= 0], return_inverse=True)
        renumbered = np.full(cells.shape, np.nan)
        renumbered[cells >= 0] = indices
        X[:, self.nominal] = renumbered
        strings = [self.strings[i] for i in used.tolist()]
        return Records(X, self.nominal, strings, self.owners[used], offsets, sparse)

    @classmethod
    def join(cls, parts: Sequence[Records]) -> Records:
        """The rows of several parts in order, as new arrays. Equal strings are held once."""
        X, start = np.concatenate([part.X for part in parts]), 0
        index_of: dict[tuple[int, str], int] = {}
        for part in parts:
            if part.strings:
                values = zip(part.owners.tolist(), part.strings, strict=True)
                indices = [index_of.setdefault(value, len(index_of)) for value in values]
                cells = np.array([*indices, np.nan])[part.cells(part.nominal)]
                X[start : start + len(part), part.nominal] = cells
            start += len(part)
        owners = np.array([owner for owner, _ in index_of], dtype=np.int64)
        sparse = [part.sparse for part in parts if part.sparse]
        strings = [string for _, string in index_of]
        nominal = np.unique(owners) if strings else NO_COLUMNS
        offsets = {
            j: np.concatenate([part.offsets.get(j, np.zeros(len(part))) for part in parts])
            for j in {j for part in parts for j in part.offsets}
        }
        return cls(
            X, nominal, strings, owners, offsets, SparseRows.join(sparse) if sparse else None
        )


@dataclass(slots=True, eq=False)
class LabelledRecords(Block):
    """A block whose `X` is that of its records, so that it is gathered and cut with them."""

    records: Records

    @classmethod
    def of(
        cls, records: Records, y: np.ndarray, weight: np.ndarray, n_classes: int
    ) -> LabelledRecords:
        return cls(records.X, y, weight, n_classes, np.zeros(records.X.shape[1], np.int64), records)

    def take(self, rows: slice | np.ndarray) -> LabelledRecords:
        return self.of(self.records.take(rows), self.y[rows], self.weight[rows], self.n_classes)

    def with_width(self, width: int) -> LabelledRecords:
        X = with_missing(self.X, width)
        return self.of(replace(self.records, X=X), self.y, self.weight, self.n_classes)

    @staticmethod
    def join(blocks: Sequence[Any]) -> LabelledRecords:
        return LabelledRecords.of(
            Records.join([block.records for block in blocks]),
            np.concatenate([block.y for block in blocks]),
            np.concatenate([block.weight for block in blocks]),
            max(block.n_classes for block in blocks),
        )
