"""Cutting and joining the user's rows, whatever holds them, without changing their type."""

import sys
from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from skstream_ep._data import labels


def n_rows_of(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def slice_rows(X: Any, start: int, stop: int) -> Any:
    if sparse.issparse(X):
        return X.tocsr()[start:stop]
    return X.iloc[start:stop] if hasattr(X, "iloc") else X[start:stop]


def take_rows(X: Any, rows: np.ndarray) -> Any:
    """Return a copy of the rows at these positions."""
    if isinstance(X, list | tuple):
        return [copy(X[i]) for i in rows]
    if sparse.issparse(X):
        return X.tocsr()[rows]
    return X.take(rows) if hasattr(X, "take") and not isinstance(X, np.ndarray) else X[rows]


def copy_rows(X: Any) -> Any:
    """Return rows that stay as they are when the producer refills its buffer."""
    if isinstance(X, np.ndarray | pd.DataFrame | pd.Series) or sparse.issparse(X):
        return X.copy()
    return take_rows(X, np.arange(n_rows_of(X)))  # Arrow and polars may borrow NumPy's memory


def join_rows(parts: Sequence[Any]) -> Any:
    first = parts[0]
    if len(parts) == 1:
        return first
    if hasattr(first, "column_names"):
        return pa.concat_tables(map(pa.table, parts), promote_options="permissive")
    if hasattr(first, "columns"):
        for part in parts:
            if list(getattr(part, "columns", ())) != list(first.columns):
                raise ValueError(
                    f"The columns changed from {list(first.columns)} to "
                    f"{list(getattr(part, 'columns', ()))}."
                )
    if isinstance(first, pd.DataFrame):
        return _join_frames(parts)
    if type(first).__module__.startswith("polars"):
        return sys.modules["polars"].concat(parts, how="vertical_relaxed")
    if isinstance(first, pd.Series):
        return pd.concat(parts, ignore_index=True)
    shapes = [getattr(part, "shape", (0,))[1:] for part in parts]
    if len(widths := list(dict.fromkeys(shape[0] for shape in shapes if shape))) > 1:
        raise ValueError(f"The rows changed from {widths[0]} columns to {widths[1]}.")
    if sparse.issparse(first):
        return sparse.vstack(parts, format="csr")
    if isinstance(first, list | tuple):
        return [row for part in parts for row in part]
    mixed = len({np.asarray(part).dtype.kind == "U" for part in parts}) > 1
    return np.concatenate(parts, dtype=object if mixed else None)  # or numbers would become text


def _join_frames(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """pandas would drop the category type where the parts' categories differ, and slowly."""
    is_nominal = [isinstance(dtype, pd.CategoricalDtype) for dtype in parts[0].dtypes]
    if not any(is_nominal):
        return pd.concat(parts, ignore_index=True)
    others = np.logical_not(is_nominal)
    joined = pd.concat([part.iloc[:, others] for part in parts], ignore_index=True)
    for j in np.flatnonzero(is_nominal).tolist():
        columns = [part.iloc[:, j].array for part in parts]
        if all(column.dtype is columns[0].dtype for column in columns):
            codes = np.concatenate([column.codes for column in columns])
            column = pd.Categorical.from_codes(codes, dtype=columns[0].dtype)
        else:
            codes, values = pd.factorize(np.concatenate([np.asarray(c, object) for c in columns]))
            column = pd.Categorical.from_codes(codes, values.tolist())
        joined.insert(j, parts[0].columns[j], column, allow_duplicates=True)
    return joined


def label_vector(X: Any, y: Any) -> np.ndarray:
    """Return `y` as an array with one label for each row of `X`."""
    is_column = len(getattr(y, "shape", ())) == 2 and y.shape[1] == 1
    vector = labels.label_vector(np.asarray(y)[:, 0] if is_column else y)
    if len(vector) != n_rows_of(X):
        raise ValueError(f"X has {n_rows_of(X)} rows, but y has shape {vector.shape}.")
    return vector
