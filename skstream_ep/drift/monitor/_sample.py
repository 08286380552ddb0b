"""Bounded samples of a stream's rows, with every value as one number."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from zlib import crc32

import numpy as np
import pandas as pd

from skstream_ep._data.categories import canonical_category
from skstream_ep._data.table import Table
from skstream_ep._data.values import as_categories, as_numbers, kind_of

N_NAMED = 10  # of a block's commonest values, whose text is kept for the report
MAX_NAMED = 100_000

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")


@dataclass(frozen=True, slots=True)
class SampledRows:
    """Some rows of a stream. NaN is missing, a category is its hash, and any date is 0."""

    positions: np.ndarray
    values: np.ndarray

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, rows: slice | np.ndarray) -> SampledRows:
        return SampledRows(self.positions[rows], self.values[rows])

    @staticmethod
    def join(parts: Sequence[SampledRows]) -> SampledRows:
        positions = np.concatenate([part.positions for part in parts])
        return SampledRows(positions, np.concatenate([part.values for part in parts]))

    def _check_state(self) -> None:
        if self.values.ndim != 2 or self.positions.shape != self.values.shape[:1]:
            raise ValueError("A sample's positions and values do not match.")


def is_sampled(positions: np.ndarray, share: float | np.ndarray) -> np.ndarray:
    """Pick an evenly spread share of the positions. A smaller share picks some of the same ones."""
    return positions.astype(np.uint64) * _GOLDEN * 2.0**-64 <= share


def coded(
    table: Table, kinds: list[str | None], names: dict[float, str] | None = None
) -> tuple[np.ndarray, list[str | None]]:
    """Return the rows' values, and the kinds with those of columns that had none yet.

    `names` gains the text of the commonest categories, by hash.
    """
    values, kinds = np.empty(table.shape), kinds.copy()
    for positions, numbers in table.numbers:
        values[:, positions] = numbers
    others = dict(table.others)
    for j, kind in enumerate(kinds):
        if kind == "number" and j not in others:
            continue
        column = others[j] if j in others else table.column(j)
        if kind is None:
            kind = kinds[j] = _kind(column)
        if kind == "category":
            values[:, j] = _hashes(column, names)
        elif kind == "number":
            values[:, j] = _numbers(column)
        else:
            values[:, j] = np.where(pd.isna(column), np.nan, 0)
    return values, kinds


def _kind(column: np.ndarray) -> str | None:
    present = np.flatnonzero(~pd.isna(column))
    if not len(present):
        return None
    kind, first = kind_of(column), column[present[0]]
    if kind == "date" or (isinstance(first, str) and _ISO_DATE.fullmatch(first)):
        return "date"
    return "number" if kind in ("number", "integer", "duration") else "category"


def _hashes(column: np.ndarray, names: dict[float, str] | None) -> np.ndarray:
    indices, distinct = as_categories(column)
    texts = list(map(canonical_category, distinct))
    hashes = np.array([*(crc32(text.encode(errors="surrogatepass")) for text in texts), np.nan])
    if names is not None and len(names) < MAX_NAMED:
        counts = np.bincount(indices[indices >= 0], minlength=len(texts))
        names.update((hashes[i], texts[i]) for i in np.argsort(-counts)[:N_NAMED])
    return hashes.take(indices)


def _numbers(column: np.ndarray) -> np.ndarray:
    """Text that spells no number counts as infinity, which is outside any range."""
    numbers = as_numbers(column)
    if numbers is not None:
        return numbers
    indices, distinct = as_categories(column)
    parsed = pd.to_numeric(pd.Series(distinct, dtype=object), errors="coerce")
    return np.append(parsed.to_numpy(float, na_value=np.inf), np.nan).take(indices)
