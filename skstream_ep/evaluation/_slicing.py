"""Cutting and joining the user's rows, whatever holds them, without changing their type."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse


def n_rows_of(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def slice_rows(X: Any, start: int, stop: int) -> Any:
    return X.iloc[start:stop] if hasattr(X, "iloc") else X[start:stop]


def take_rows(X: Any, rows: np.ndarray) -> Any:
    """Return a copy of the rows at these positions."""
    if isinstance(X, list | tuple):
        return [np.copy(X[i]) if isinstance(X[i], np.ndarray) else list(X[i]) for i in rows]
    if sparse.issparse(X):
        return X.tocsr()[rows]
    return X.take(rows) if hasattr(X, "take") and not isinstance(X, np.ndarray) else X[rows]


def join_rows(parts: Sequence[Any]) -> Any:
    first = parts[0]
    if len(parts) == 1:
        return first
    if hasattr(first, "columns"):
        for part in parts:
            if list(getattr(part, "columns", ())) != list(first.columns):
                raise ValueError(
                    f"The columns changed from {list(first.columns)} to "
                    f"{list(getattr(part, 'columns', ()))}."
                )
    if isinstance(first, pd.DataFrame):
        joined = pd.concat(parts, ignore_index=True)
        # pandas drops the category type where the parts' categories differ.
        nominal = [name for name, dtype in first.dtypes.items() if dtype == "category"]
        return joined.astype(dict.fromkeys(nominal, "category")) if nominal else joined
    if type(first).__module__.startswith("polars"):
        return sys.modules["polars"].concat(parts, how="vertical_relaxed")
    if sparse.issparse(first):
        return sparse.vstack(parts, format="csr")
    if isinstance(first, list | tuple):
        return [row for part in parts for row in part]
    return np.concatenate(parts)


def label_vector(X: Any, y: Any) -> np.ndarray:
    """Return `y` as an array with one label for each row of `X`."""
    vector = np.asarray(y)
    if vector.dtype.kind == "U" and isinstance(y, list | tuple):
        vector = np.asarray(y, dtype=object)  # NumPy would turn NaN into text
    if vector.shape[1:] == (1,):
        vector = vector[:, 0]
    if vector.shape != (n_rows_of(X),):
        raise ValueError(f"X has {n_rows_of(X)} rows, but y has shape {vector.shape}.")
    return vector
