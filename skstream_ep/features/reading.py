"""From a checked table to records, for the default model and the transformer alike."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skstream_ep._data.categories import Categories
from skstream_ep._data.columns import Columns, named_columns
from skstream_ep._data.table import Table, as_table
from skstream_ep.features.records import Records, SparseRows


class ColumnRoles(NamedTuple):
    """What the user has said of the columns, and the order in which records hold them."""

    n_sparse: int  # the width of a sparse matrix; 0 for other input
    text: list[int] | None  # None if text is to be found
    categorical: list[int]
    order: list[int] | None  # the position in X of each column, once columns have been added


class ColumnInfo(NamedTuple):
    name: str
    kind: str | None


def describe_column(columns: Columns, roles: ColumnRoles, column: int) -> ColumnInfo:
    """The name and kind of one of the records' columns."""
    position = column if roles.order is None else roles.order[column]
    return ColumnInfo(columns.name(position), columns.kind(position))


def start_reading(
    table: Table, categorical_features: Any, text_features: Any
) -> tuple[Columns, ColumnRoles]:
    """Return columns like the table's that have learned nothing yet, and their roles."""
    names, width = table.names, table.shape[1]
    text = named_columns(text_features, names, width, "text_features")
    categorical = named_columns(categorical_features, names, width, "categorical_features")
    if table.sparse is not None:
        if text or categorical:
            raise ValueError(
                "The columns of a sparse matrix are numbers, so categorical_features and "
                "text_features cannot name any."
            )
        return Columns.start(Table((0, 0), None, [], [])), ColumnRoles(width, [], [], None)
    roles = ColumnRoles(0, None if isinstance(text_features, str) else text, categorical, None)
    return Columns.start(table, categorical + text), roles


def read_records(
    table: Table, columns: Columns, roles: ColumnRoles, to_learn: bool
) -> tuple[Columns, Records]:
    """Check the table's values. Rows `to_learn` are copied, and settle the kinds of columns."""
    if roles.n_sparse:
        matrix = table.sparse
        if matrix is None:
            X, nominal = Columns.start(table).read(table, copy=False)
            if nominal:
                raise ValueError("X was a sparse matrix of numbers, but now holds categories.")
            matrix = sparse.csr_array(X)
        return columns, Records(np.empty((table.shape[0], 0)), sparse=SparseRows.of(matrix))
    if table.sparse is not None:
        table = as_table(table.sparse.toarray())
    X, nominal = columns.read(table, copy=to_learn)
    if to_learn and columns.undecided:
        columns = columns.decided(table, X, nominal)
    offsets = {j: each for j in columns.zones if (each := _offsets(table.column(j))) is not None}
    if roles.order is not None:
        X, place = X.take(roles.order, axis=1), np.argsort(roles.order).tolist()
        nominal = {place[j]: values for j, values in nominal.items()}
        offsets = {place[j]: values for j, values in offsets.items()}
    return columns, Records.of(X, nominal, offsets)


def _offsets(dates: Any) -> np.ndarray | None:
    """The seconds by which each date's own zone is ahead of UTC, if they have zones."""
    if dates.dtype == object:
        spans = [date.utcoffset() if getattr(date, "tzinfo", None) else None for date in dates]
        return np.array([span.total_seconds() if span else 0.0 for span in spans])
    if getattr(dates, "tz", None) is None:
        return None
    ahead = np.asarray(dates.tz_localize(None)) - np.asarray(dates.tz_convert(None))
    return ahead / np.timedelta64(1, "s")


def with_columns(table: Table, columns: Columns, roles: ColumnRoles) -> tuple[Columns, ColumnRoles]:
    """Return the columns and roles for a table that has all the old columns, and new ones."""
    n_old, width = len(columns.arity), table.shape[1]
    if roles.n_sparse or table.sparse is not None:
        raise ValueError("Columns cannot be added to a sparse matrix. Make it wide from the start.")
    if (columns.names is None) != (table.names is None):
        had = "had no names" if columns.names is None else "had names"
        raise ValueError(f"The columns that were learned {had}, and so must those of X.")
    names, old_names = table.names or list(range(width)), columns.names or list(range(n_old))
    if names[:n_old] == old_names:
        moved = list(range(n_old))
    elif lacking := [name for name in old_names if name not in names]:
        raise ValueError(f"X lacks the columns {lacking}. It must have all the old ones.")
    elif len(set(names)) < width:
        raise ValueError("X has two columns of one name, so the old ones cannot be found in it.")
    else:
        moved = [names.index(name) for name in old_names]
    new = sorted(set(range(width)).difference(moved))
    grown = replace(
        Columns.start(table),
        categories={moved[j]: Categories() for j in columns.categories},
        undecided=frozenset([*(moved[j] for j in columns.undecided), *new]),
        kinds={moved[j]: kind for j, kind in columns.kinds.items()},
        zones={moved[j]: zone for j, zone in columns.zones.items()},
    )
    return grown, roles._replace(order=[*(moved[j] for j in roles.order or range(n_old)), *new])
