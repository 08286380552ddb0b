"""The short way in, for rows whose checks and codes are all known from earlier calls."""

from collections.abc import Sequence
from operator import attrgetter, is_
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from skstream_ep._data.columns import MAX_MAGNITUDE, Columns, count_beyond
from skstream_ep._data.values import listed
from skstream_ep._utils.compiling import kernel
from skstream_ep._utils.internals import category_codes, column_groups, frame_arrays

_FLOAT = np.dtype(np.float64)
_PLAIN_ARRAYS = frozenset([np.ndarray, pd.Categorical])
_dtype_of = attrgetter("dtype")
_plans: WeakKeyDictionary[Any, FramePlan] = WeakKeyDictionary()  # by model, outside its state


def coded_quickly(model: Any, X: Any, to_learn: bool) -> np.ndarray | None:
    """Return X as the model's columns would code it, or None if X needs a closer look."""
    columns = model._columns
    if columns.undecided or columns.zones:
        return None
    if type(X) is np.ndarray:
        if columns.names or columns.categories or X.dtype is not _FLOAT:
            return None
        if X.shape[1:] != columns.arity.shape:
            return None
        X = X.copy() if (to_learn and model._keeps_rows) or not X.flags.carray else X
    elif type(X) is not pd.DataFrame or (X := _coded_frame(model, X, to_learn)) is None:
        return None
    return X if X.size and not count_beyond(X, MAX_MAGNITUDE) else None


def _coded_frame(model: Any, frame: pd.DataFrame, to_learn: bool) -> np.ndarray | None:
    columns = model._columns
    if listed(frame.columns) != columns.names:
        return None
    arrays, layout = frame_arrays(frame)
    if not _PLAIN_ARRAYS.issuperset(map(type, arrays)):
        return None
    dtypes, plan = list(map(_dtype_of, arrays)), _plans.get(model)
    if (
        plan is None
        or plan.layout != layout
        or not all(map(is_, dtypes, plan.dtypes, strict=False))
    ):
        _plans[model] = FramePlan(dtypes, layout)  # worked out only if another like it comes
        return None
    if plan.columns is not columns:
        plan = _plans[model] = plan.worked_out(frame, columns)
    if plan.lookup is None:
        return None
    X = np.empty((arrays[0].shape[-1], len(columns.arity)))
    for i, at in plan.numbers:
        X[:, at] = arrays[i].T
    if plan.nominal:
        codes = np.concatenate([*map(category_codes, map(arrays.__getitem__, plan.nominal))])
        lookup, ends, positions = plan.lookup
        if _look_up(codes.astype(np.int16), lookup, ends, positions, X) and to_learn:
            return None
    return X


class FramePlan(NamedTuple):
    """How to code, all at once, frames of numbers and pandas categories that share their types."""

    dtypes: list[Any]  # of the frame's arrays
    layout: list[Any]
    columns: Columns | None = None  # for which the rest was worked out
    numbers: Sequence[tuple[int, Any]] = ()  # each numeric array, and the columns that it holds
    nominal: Sequence[int] = ()  # the other arrays
    lookup: tuple[np.ndarray, ...] | None = None  # for `_look_up`; None if there is no short way

    def worked_out(self, frame: pd.DataFrame, columns: Columns) -> FramePlan:
        numbers, nominal, positions, lookups = [], [], [], [np.empty(0)]
        for i, (at, values) in enumerate(column_groups(frame)):
            listing = at.tolist()
            if type(values) is pd.Categorical:
                known, dtype = columns.categories.get(listing[0]), values.dtype
                if known is None or not known.is_roomy(dtype):
                    break
                nominal.append(i)
                positions.append(listing[0])
                lookups.append(known.lookup(listed(dtype.categories))[0])
            elif values.dtype.kind in "fiu" and columns.categories.keys().isdisjoint(listing):
                run = slice(listing[0], listing[-1] + 1)  # quicker to fill than listed columns
                numbers.append((i, run if listing == list(range(run.start, run.stop)) else at))
            else:
                break
        else:
            ends = np.cumsum(list(map(len, lookups)))
            lookup = np.concatenate(lookups), ends, np.array(positions, dtype=np.intp)
            return FramePlan(self.dtypes, self.layout, columns, numbers, nominal, lookup)
        return FramePlan(self.dtypes, self.layout, columns)


@kernel
def _look_up(
    codes: np.ndarray, lookup: np.ndarray, ends: np.ndarray, positions: np.ndarray, X: np.ndarray
) -> int:
    """Fill in the nominal columns, and return how many of their values have no code."""
    n_unknown, n_rows = 0, len(X)
    for k, j in enumerate(positions):
        own_codes, own_lookup = codes[k * n_rows : (k + 1) * n_rows], lookup[ends[k] : ends[k + 1]]
        for row in range(n_rows):
            X[row, j] = code = own_lookup[own_codes[row]]  # a missing value's -1 finds the last NaN
            n_unknown += np.isnan(code) & (own_codes[row] >= 0)
    return n_unknown
