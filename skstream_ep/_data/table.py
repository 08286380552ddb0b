"""Taking arrays and data frames apart into groups of columns, without copying them."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

MAX_COLUMNS = 10_000
SHORT_COLUMN = 64  # rows; Python codes so few before Arrow has set itself up
DATES = ("date", "datetime", "datetime64")  # as pandas names the content of an object column


@dataclass(slots=True)
class Table:
    """The user's X, in one form whatever library it came from."""

    shape: tuple[int, int]
    names: list[Any] | None
    numbers: list[tuple[np.ndarray | slice, np.ndarray]]  # column positions, rows by columns
    others: list[tuple[int, Any]]  # column position, values


def as_table(X: Any) -> Table:
    """Check the shape of X and group its columns."""
    if isinstance(X, pd.DataFrame):
        table = _from_pandas(X)
    elif isinstance(X, np.ndarray):
        table = _from_array(np.ma.filled(X.astype(float), np.nan) if np.ma.is_masked(X) else X)
    elif "polars" in sys.modules and isinstance(X, sys.modules["polars"].DataFrame):
        table = _from_columns(X.shape, X.columns, [c.to_numpy() for c in X.get_columns()])
    elif hasattr(X, "to_pandas") and hasattr(X, "column_names"):
        table = _from_pandas(X.to_pandas())
    elif sparse.issparse(X):
        raise ValueError("Sparse input is not supported; pass X.toarray(), a block at a time.")
    else:
        array = np.asarray(X)
        # Lists that mix text and numbers must not become all text.
        table = _from_array(np.asarray(X, dtype=object) if array.dtype.kind == "U" else array)
    n_rows, n_columns = table.shape
    if n_rows == 0 or n_columns == 0:
        raise ValueError(
            f"Found array with 0 {'feature' if n_rows else 'sample'}(s) "
            f"(shape={table.shape}) while a minimum of 1 is required."
        )
    return table


def _check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise ValueError(f"X has {n_columns:,} columns; the limit is {MAX_COLUMNS:,}.")


def _from_array(X: np.ndarray) -> Table:
    if X.ndim != 2:
        raise ValueError(
            f"Expected a 2D array, got {X.ndim}D. Reshape your data with X.reshape(1, -1) for "
            "one row, or X.reshape(-1, 1) for one feature."
        )
    _check_width(X.shape[1])
    X = np.asarray(X)
    if X.dtype.kind in "fiu":
        return Table(X.shape, None, [(slice(None), X)], [])
    return _from_columns(X.shape, None, list(X.T))


def _from_columns(shape: tuple[int, int], names: list[Any] | None, columns: list[Any]) -> Table:
    _check_width(shape[1])
    return Table(shape, names, [], list(enumerate(columns)))


def _from_pandas(X: pd.DataFrame) -> Table:
    _check_width(X.shape[1])
    table = Table(X.shape, _listed(X.columns), [], [])
    # The public ways to reach columns build a Series each, which costs more than a tree's work.
    for group in X._mgr.blocks:
        positions, values = group.mgr_locs.as_array, group.values
        if isinstance(values, np.ndarray) and values.dtype.kind in "fiu":
            table.numbers.append((positions, values.T))
        elif values.ndim == 1:
            table.others.append((int(positions[0]), values))
        else:
            table.others.extend(zip(positions.tolist(), values, strict=True))
    return table


def kind_of(values: Any) -> str | None:
    """Whether a column is of type "category", "bool" or "date"."""
    if isinstance(values, pd.Categorical):
        return "category"
    content = pd.api.types.infer_dtype(values) if values.dtype == object else values.dtype.kind
    return "bool" if content == "b" else "date" if content in ("M", *DATES) else None


def as_numbers(values: Any) -> np.ndarray | None:
    """Return a column as floats (dates as epoch seconds), or None if it holds categories."""
    if isinstance(values, pd.Categorical):
        return None
    if values.dtype == object:
        return _objects_as_numbers(np.asarray(values))
    kind = values.dtype.kind
    if kind == "c":
        raise ValueError("Complex data not supported.")
    if kind in "mM":
        times = pd.to_datetime(values, utc=True) if kind == "M" else pd.to_timedelta(values)
        elapsed = times - pd.Timestamp(0, tz="UTC").as_unit("s") if kind == "M" else times
        return np.asarray(elapsed / pd.Timedelta(seconds=1).as_unit("s"), dtype=np.float64)
    if kind not in "fiu":
        return None
    if isinstance(values, np.ndarray):
        return values
    return values.to_numpy(dtype=np.float64, na_value=np.nan)


def _objects_as_numbers(values: np.ndarray) -> np.ndarray | None:
    if isinstance(values[0], str):
        return None
    present = ~pd.isna(values)
    content = pd.api.types.infer_dtype(values[present])
    numbers = np.full(len(values), np.nan)
    if content in ("integer", "floating", "mixed-integer-float", "decimal"):
        numbers[present] = values[present].astype(np.float64)
    elif content in DATES:
        numbers[present] = as_numbers(pd.to_datetime(values[present], utc=True))
    elif present.any():
        return None
    return numbers


def as_categories(values: Any) -> tuple[np.ndarray, list[Any]]:
    """Return a column's distinct values, and each row's index among them (-1 if missing)."""
    if isinstance(values, pd.Categorical):
        codes, categories = values.codes, values.categories
        if len(categories) <= len(codes) + 20:
            return codes, _listed(categories)
        values = np.asarray(values, dtype=object)
    if isinstance(values, np.ndarray) and values.dtype == bool:
        return values.astype(np.int8), [False, True]
    if isinstance(values, pd.arrays.ArrowStringArray):  # several times faster than through pandas
        return _text_as_categories(values.__arrow_array__())
    indices, distinct = (
        pd.factorize(values) if isinstance(values, np.ndarray) else values.factorize()
    )
    return indices, distinct.tolist()


def _text_as_categories(text: Any) -> tuple[np.ndarray, list[Any]]:
    if len(text) <= SHORT_COLUMN:
        index_of: dict[str | None, int] = {None: -1}
        indices = [index_of.setdefault(value, len(index_of) - 1) for value in text.to_pylist()]
        return np.array(indices), list(index_of)[1:]
    coded = text.combine_chunks().dictionary_encode()
    filled = coded.indices.fill_null(-1) if coded.null_count else coded.indices
    return filled.to_numpy(), coded.dictionary.to_pylist()


def _listed(index: pd.Index) -> list[Any]:
    if isinstance(index._values, pd.arrays.ArrowStringArray):
        return index._values.__arrow_array__().to_pylist()
    return index.tolist()
