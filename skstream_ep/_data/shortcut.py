"""The short way in, for rows whose checks and codes are all known from earlier calls."""

from operator import attrgetter, is_
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from skstream_ep._data.columns import MAX_MAGNITUDE, Columns, count_beyond
from skstream_ep._data.values import listed
from skstream_ep._utils.compiling import kernel
from skstream_ep._utils.internals import category_codes, column_groups, frame_arrays

_FLOAT = np.dtype(np.float64)
_dtype_of = attrgetter("dtype")
_plans: WeakKeyDictionary[Columns, "FramePlan"] = WeakKeyDictionary()


def coded_quickly(X: Any, columns: Columns, copy: bool) -> np.ndarray | None:
    """Return the matrix that `columns` would make of X, or None if X needs a closer look."""
    if columns.undecided or columns.zones:
        return None
    if type(X) is np.ndarray:
        if columns.names or columns.categories or X.dtype is not _FLOAT:
            return None
        if X.shape[1:] != columns.arity.shape:
            return None
        X = X.copy() if copy or not X.flags.carray else X
    elif type(X) is not pd.DataFrame or (X := _coded_frame(X, columns)) is None:
        return None
    return X if X.size and not count_beyond(X, MAX_MAGNITUDE) else None


def _coded_frame(frame: pd.DataFrame, columns: Columns) -> np.ndarray | None:
    if listed(frame.columns) != columns.names:
        return None
    arrays, layout = frame_arrays(frame)
    dtypes, plan = list(map(_dtype_of, arrays)), _plans.get(columns)
    if plan is None or plan.layout != layout or not all(map(is_, dtypes, plan.dtypes)):
        _plans[columns] = FramePlan(dtypes, layout)  # worked out only if another like it comes
        return None
    if plan.is_usable is None:
        plan.is_usable = plan.work_out(frame, columns)
    return plan.coded(arrays) if plan.is_usable else None


class FramePlan:
    """How to code, all at once, frames of numbers and pandas categories that share their types."""

    def __init__(self, dtypes: list[Any], layout: bytes) -> None:
        self.dtypes, self.layout = dtypes, layout
        self.is_usable: bool | None = None

    def work_out(self, frame: pd.DataFrame, columns: Columns) -> bool:
        """Note where each array goes and what its codes mean; say whether that is all there is."""
        self.numbers, self.nominal, positions, lookups = [], [], [], [np.empty(0)]
        for i, (at, values) in enumerate(column_groups(frame)):
            known = [columns.categories[j] for j in at.tolist() if j in columns.categories]
            if not known and isinstance(values, np.ndarray) and values.dtype.kind in "fiu":
                self.numbers.append((i, at))
            elif known and isinstance(values, pd.Categorical) and known[0].is_roomy(values.dtype):
                self.nominal.append(i)
                positions.append(at.item())
                lookups.append(known[0].lookup(listed(values.dtype.categories))[0])
            else:
                return False
        self.width, self.positions = frame.shape[1], np.array(positions, dtype=np.intp)
        self.lookup, self.ends = np.concatenate(lookups), np.cumsum(list(map(len, lookups)))
        return True

    def coded(self, arrays: list[Any]) -> np.ndarray | None:
        """The coded matrix, or None if the rows hold a category that has no code."""
        X = np.empty((arrays[0].shape[-1], self.width))
        for i, at in self.numbers:
            X[:, at] = arrays[i].T
        if not self.nominal:
            return X
        codes = np.concatenate([*map(category_codes, map(arrays.__getitem__, self.nominal))])
        is_known = _look_up(codes.astype(np.int16), self.lookup, self.ends, self.positions, X)
        return X if is_known else None


@kernel
def _look_up(
    codes: np.ndarray, lookup: np.ndarray, ends: np.ndarray, positions: np.ndarray, X: np.ndarray
) -> bool:
    n_unknown, n_rows = 0, len(X)
    for k, j in enumerate(positions):
        own_codes, own_lookup = codes[k * n_rows : (k + 1) * n_rows], lookup[ends[k] : ends[k + 1]]
        for row in range(n_rows):
            X[row, j] = code = own_lookup[own_codes[row]]  # a missing value's -1 finds the last NaN
            n_unknown += np.isnan(code) & (own_codes[row] >= 0)
    return n_unknown == 0
