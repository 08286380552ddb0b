"""Taking arrays and data frames of any library apart into columns, without copying them."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import validate_data

from skstream_ep._data.values import from_arrow, listed, plain
from skstream_ep._utils.internals import column_groups

MAX_COLUMNS = 10_000
MAX_SPARSE_COLUMNS = 2**20
ALL = slice(None)


@dataclass(slots=True)
class Table:
    """The user's X, in one form whatever library it came from."""

    shape: tuple[int, int]
    names: list[Any] | None
    numbers: list[tuple[np.ndarray | slice, np.ndarray]]  # column positions, rows by columns
    others: list[tuple[int, Any]]  # column position, a NumPy or pandas array
    sparse: Any = None  # a CSR matrix, in place of the two lists

    def take(self, rows: slice | np.ndarray) -> Table:
        """The rows picked by a slice or by indices."""
        n_rows = len(range(self.shape[0])[rows]) if isinstance(rows, slice) else len(rows)
        return Table(
            (n_rows, self.shape[1]),
            self.names,
            [(positions, values[rows]) for positions, values in self.numbers],
            [(j, values[rows]) for j, values in self.others],
            None if self.sparse is None else self.sparse[rows],
        )

    def column(self, j: int) -> Any:
        """One column in its own type: long whole numbers do not survive as floats."""
        for positions, values in self.numbers:
            if isinstance(positions, slice):
                return values[:, j]
            for i in np.flatnonzero(positions == j):
                return values[:, i]
        return next(values for position, values in self.others if position == j)


def as_table(X: Any, accept_sparse: bool = False) -> Table:
    """Check the shape of X and group its columns. It may have no rows."""
    polars = sys.modules.get("polars")
    if isinstance(X, np.ndarray):
        table = _from_array(X)
    elif isinstance(X, pd.DataFrame):
        table = _from_pandas(X)
    elif polars and isinstance(X, polars.DataFrame):
        table = _from_columns(X.shape, X.columns, map(_from_polars, X.iter_columns()))
    elif hasattr(X, "to_pandas") and hasattr(X, "column_names"):
        metadata = X.schema.pandas_metadata or {}
        index = [name for name in metadata.get("index_columns", ()) if name in X.column_names]
        X = X.drop_columns(index)  # a pandas index is no feature
        table = _from_columns(
            (X.num_rows, X.num_columns), X.column_names, map(from_arrow, X.columns)
        )
    elif sparse.issparse(X):
        table = _from_sparse(X, accept_sparse)
    else:
        array = np.asarray(X)
        # NumPy would turn numbers beside text into text, and long whole numbers into floats.
        is_lossy = array.dtype.kind == "U" or (
            array.dtype.kind == "f" and (abs(array) > 2**53).any()
        )
        table = _from_array(np.asarray(X, dtype=object) if is_lossy else array)
    if not table.shape[1]:
        raise empty_input(table)
    return table


def empty_input(table: Table) -> ValueError:
    """The error for input without rows or columns, in scikit-learn's words."""
    return ValueError(
        f"Found array with 0 {'feature' if table.shape[0] else 'sample'}(s) "
        f"(shape={table.shape}) while a minimum of 1 is required."
    )


def note_columns(estimator: Any, table: Table) -> None:
    """Set `n_features_in_` and `feature_names_in_` from an estimator's first rows."""
    if not table.shape[0]:
        raise empty_input(table)
    validate_data(estimator, _named_like(table), skip_check_array=True)


def check_columns(estimator: Any, table: Table, names: list[Any] | None) -> None:
    """Refuse a table whose columns are not those that the estimator learned."""
    if table.names != names or table.shape[1] != estimator.n_features_in_:
        validate_data(estimator, _named_like(table), reset=False, skip_check_array=True)
        if None not in (names, table.names):  # scikit-learn compares only names that are text
            raise ValueError(f"The columns were {names}, but are now {table.names}.")


def _named_like(table: Table) -> Any:
    """One blank row with the table's width and names, for scikit-learn's own checks."""
    row = np.zeros((1, table.shape[1]))
    return row if table.names is None else pd.DataFrame(row, columns=table.names)


def _check_width(n_columns: int, limit: int = MAX_COLUMNS) -> None:
    if n_columns > limit:
        raise ValueError(f"X has {n_columns:,} columns; the limit is {limit:,}.")


def _check_dimensions(X: Any) -> None:
    if X.ndim != 2:
        raise ValueError(
            f"Expected a 2D array, got {X.ndim}D. Reshape your data with X.reshape(1, -1) for "
            "one row, or X.reshape(-1, 1) for one feature."
        )


def _from_array(X: np.ndarray) -> Table:
    _check_dimensions(X)
    _check_width(X.shape[1])
    if type(X) is not np.ndarray:
        if np.ma.is_masked(X):
            X = np.ma.filled(X.astype(float if X.dtype.kind == "f" else object), np.nan)
        X = np.asarray(X)
    if X.dtype.kind in "fiu":
        return Table(X.shape, None, [(ALL, X)], [])
    return _from_columns(X.shape, None, map(plain, X.T))


def _from_sparse(X: Any, accept_sparse: bool) -> Table:
    if not accept_sparse:
        raise ValueError(
            "Sparse input is not supported by this classifier. Use MultiHorizonClassifier, or "
            "pass X.toarray() a block at a time."
        )
    _check_dimensions(X)
    _check_width(X.shape[1], MAX_SPARSE_COLUMNS)
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    return Table(X.shape, None, [], [], sparse.csr_array(X))


def _from_columns(shape: tuple[int, int], names: list[Any] | None, columns: Any) -> Table:
    _check_width(shape[1])
    return Table(shape, names, [], list(enumerate(columns)))


def _from_polars(column: Any) -> Any:
    # Arrow has no such types.
    if column.dtype.is_object() or str(column.dtype) in ("Int128", "UInt128"):
        return np.fromiter(column.to_list(), dtype=object, count=len(column))
    return from_arrow(column.to_arrow())


def _from_pandas(X: pd.DataFrame) -> Table:
    names = listed(X.columns)
    _check_width(len(names))
    table = Table((len(X), len(names)), names, [], [])
    for positions, values in column_groups(X):
        if type(values) is pd.Categorical:
            table.others.append((positions.item(), values))
        elif isinstance(values, np.ndarray) and values.dtype.kind in "fiu":
            table.numbers.append((positions, values.T))
        elif values.ndim == 1:
            table.others.append((positions.item(), plain(values)))
        else:
            table.others.extend(zip(positions.tolist(), map(plain, values), strict=True))
    return table
