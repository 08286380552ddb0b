"""The user's rows, with what the evaluation knows about each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skstream_ep._data.slicing import join_rows, slice_rows, take_rows
from skstream_ep.evaluation._times import as_array


@dataclass(slots=True)
class StreamRows:
    """Some rows of the stream."""

    X: Any  # None where the stream is one table, which is cut only when a model needs the rows
    y: np.ndarray
    truth: np.ndarray  # class codes; -1 where the label is missing
    position: np.ndarray  # in the stream
    arrival: np.ndarray  # of the label, as a time or a position; the largest value is never
    time: np.ndarray | None
    weight: np.ndarray | None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def is_in_order(self) -> bool:
        return not np.count_nonzero(self.position[1:] < self.position[:-1])

    def take(self, rows: Any) -> StreamRows:
        """The rows picked by a slice or by indices."""
        X, is_slice = self.X, isinstance(rows, slice)
        if is_slice and rows.stop - rows.start == len(self.y):
            return self
        if X is not None:
            X = slice_rows(X, rows.start, rows.stop) if is_slice else take_rows(X, rows)
        return StreamRows(
            X,
            self.y[rows],
            self.truth[rows],
            self.position[rows],
            self.arrival[rows],
            None if self.time is None else self.time[rows],
            None if self.weight is None else self.weight[rows],
        )

    @staticmethod
    def join(parts: Sequence[StreamRows]) -> StreamRows:
        if len(parts) == 1:
            return parts[0]

        def joined(name: str, join: Any = np.concatenate) -> Any:
            values = [getattr(part, name) for part in parts]
            return None if values[0] is None else join(values)

        numbers = map(joined, ["truth", "position", "arrival", "time", "weight"])
        return StreamRows(joined("X", join_rows), joined("y", join_rows), *numbers)


def column_names(X: Any) -> list[Any] | None:
    names = getattr(X, "column_names", None) if not isinstance(X, pd.DataFrame) else None
    names = names or getattr(X, "columns", None)
    return None if names is None else list(names)


def column_of(X: Any, key: Any, argument: str) -> Any:
    """Return a column by name, or by position if X has no names. A pandas index counts as one."""
    names = column_names(X)
    if names is None:
        X = np.asarray(X, dtype=object) if isinstance(X, list | tuple) else X
        if isinstance(key, int | np.integer) and -X.shape[-1] <= key < X.shape[-1]:
            return X[:, key] if isinstance(X, np.ndarray) else X[:, [key]].toarray().ravel()
    elif names.count(key) == 1:
        return X[key]
    elif isinstance(X, pd.DataFrame) and key in X.index.names:
        return X.index.get_level_values(key)
    raise ValueError(
        f"{argument}={key!r} does not name one column of X"
        + (f", whose columns are {names[:30]}." if names else ". Pass a position or an array.")
    )


def without_dates(X: Any, key: Any) -> Any:
    """Leave out the column of times, unless it holds plain numbers."""
    has_dates = key in (column_names(X) or ()) and as_array(X[key]).dtype.kind not in "iuf"
    return without_columns(X, [key]) if has_dates else X


def without_columns(X: Any, keys: list[Any]) -> Any:
    names = column_names(X)
    if names is None:
        X = np.asarray(X, dtype=object) if isinstance(X, list | tuple) else X
        return X[:, np.delete(np.arange(X.shape[1]), keys)]
    kept = [name for name in names if name not in keys]
    return X.loc[:, ~X.columns.isin(keys)] if isinstance(X, pd.DataFrame) else X.select(kept)
