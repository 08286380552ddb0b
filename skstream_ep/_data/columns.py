"""Coding the user's columns as one float matrix."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from skstream_ep._data.table import Table, as_categories, as_numbers, as_table, kind_of
from skstream_ep._utils.compiling import kernel

MAX_CATEGORIES = 1000
MAX_MAGNITUDE = 1e100  # sums of squares stay finite


@dataclass(frozen=True, eq=False)
class Columns:
    """What is known of the columns. Never changed: learning more makes a new `Columns`.

    In the matrix a missing value is NaN and a category is its code. Codes count up in order of
    first appearance. A column is numeric or nominal from its first value that is not missing.
    """

    names: list[Any] | None
    categories: dict[int, dict[Any, int]]  # the codes of each nominal column
    undecided: frozenset[int]  # columns that have held no value yet
    arity: np.ndarray  # the number of categories of each column; 0 unless nominal
    kinds: dict[int, str]  # "category", "bool" or "date", for the columns that first came as such

    @classmethod
    def start(cls, table: Table, categorical_features: Any = None) -> "Columns":
        """Columns shaped like `table` that have learned nothing yet."""
        width = table.shape[1]
        nominal = _declared_nominal(categorical_features, table.names, width)
        undecided = frozenset(range(width)).difference(nominal)
        kinds = {j: kind for j, values in table.others if (kind := kind_of(values))}
        arity = np.zeros(width, np.int64)
        return cls(table.names, {j: {} for j in nominal}, undecided, arity, kinds)

    def name(self, column: int) -> str:
        """The user's name for a column, or x0, x1, ..."""
        return f"x{column}" if self.names is None else str(self.names[column])

    def values(self, column: int) -> list[Any]:
        """The categories of a nominal column, indexed by code."""
        return list(self.categories[column])

    def threshold_text(self, column: int, threshold: float) -> str:
        """A cut of a numeric column as the user would write it: a number, or a time in UTC."""
        if self.kinds.get(column) == "date":
            return str(np.datetime64(round(threshold * 1000), "ms").astype(object))
        return repr(float(threshold)).removesuffix(".0")

    def learn(self, table: Table, copy: bool = True) -> tuple["Columns", np.ndarray]:
        """Return the columns with any new categories added, and the coded matrix.

        Without `copy` it may be the caller's array.
        """
        X, nominal = self._numbers(table, copy)
        columns = self
        for j, (indices, distinct) in nominal.items():
            known = columns.categories.get(j, {})
            if len(known) < MAX_CATEGORIES and not all(map(known.__contains__, distinct)):
                columns = columns._with_categories(j, indices, distinct)
            X[:, j] = columns._codes(j, indices, distinct)
        if columns.undecided:
            empty = frozenset(j for j in columns.undecided if np.isnan(X[:, j]).all())
            columns = replace(columns, undecided=empty)
        return columns, X

    def encode(self, table: Table) -> np.ndarray:
        """Return the coded matrix, unknown categories missing. It may be the caller's array."""
        X, nominal = self._numbers(table, copy=False)
        for j, (indices, distinct) in nominal.items():
            X[:, j] = self._codes(j, indices, distinct)
        return X

    def decode(self, X: np.ndarray) -> Any:
        """Turn a coded matrix back into the user's values, as a frame if they gave frames."""
        if not self.categories:
            return X if self.names is None else pd.DataFrame(X, columns=self.names)
        columns = dict(enumerate(X.T))
        for j, codes in self.categories.items():
            values = pd.Series([*codes, np.nan], dtype=object).to_numpy()
            columns[j] = values[np.where(X[:, j] < len(codes), X[:, j], -1).astype(np.intp)]
            if self.kinds.get(j) == "category":  # column selectors go by the type
                columns[j] = pd.Categorical(columns[j])
            elif self.kinds.get(j) == "bool" and not pd.isna(columns[j]).any():
                columns[j] = pd.Series(columns[j]).infer_objects()
        frame = pd.DataFrame(columns)
        return frame.to_numpy() if self.names is None else frame.set_axis(self.names, axis=1)

    def _numbers(
        self, table: Table, copy: bool
    ) -> tuple[np.ndarray, dict[int, tuple[np.ndarray, list[Any]]]]:
        """Fill in the numeric columns, and take the nominal ones apart for the caller to code."""
        if len(table.numbers) == 1 and not table.others:
            positions, values = table.numbers[0]
            source = values
            if not isinstance(positions, slice) and (positions[1:] < positions[:-1]).any():
                source = values[:, np.argsort(positions)]
            must_copy = copy or bool(self.categories) or not source.flags.writeable
            X = np.array(source, dtype=np.float64, order="C", copy=must_copy or None)
        else:
            X = np.zeros(table.shape)
            for positions, values in table.numbers:
                X[:, positions] = values
        nominal = {}
        for j, values in table.others:
            numbers = None if j in self.categories else as_numbers(values)
            if numbers is None:
                nominal[j] = self._taken_apart(j, values)
            else:
                X[:, j] = numbers
        for j in self.categories.keys() - nominal.keys():
            nominal[j] = self._taken_apart(j, self._exact_column(table, j))
        for j in [j for j in nominal if j not in self.categories and j not in self.undecided]:
            X[:, j] = self._parsed(j, *nominal.pop(j))
        self._check_magnitude(X)
        return X, nominal

    @staticmethod
    def _exact_column(table: Table, j: int) -> np.ndarray:
        """A column of numbers in its own type: long integer codes do not survive as floats."""
        columns = np.arange(table.shape[1])
        return next(v[:, i] for at, v in table.numbers for i in np.flatnonzero(columns[at] == j))

    def _taken_apart(self, j: int, values: Any) -> tuple[np.ndarray, list[Any]]:
        try:
            return as_categories(values)
        except TypeError:  # unhashable cells, such as lists, are categories by their text
            return as_categories(pd.Series(values).map(str, na_action="ignore").to_numpy())

    def _parsed(self, j: int, indices: np.ndarray, distinct: list[Any]) -> np.ndarray:
        """A numeric column that now comes as categories or booleans."""
        numbers = np.full(len(distinct) + 1, np.nan)
        for index in np.unique(indices[indices >= 0]):
            if not isinstance(distinct[index], int | float):
                raise ValueError(
                    f"Column {self.name(j)!r} held numbers, but now holds {distinct[index]!r}. "
                    "If it is nominal, name it in categorical_features."
                )
            numbers[index] = distinct[index]
        return numbers[indices]

    def _check_magnitude(self, X: np.ndarray) -> None:
        if _count_beyond(X.reshape(-1), MAX_MAGNITUDE):
            row, j = np.argwhere(np.abs(X) > MAX_MAGNITUDE)[0]
            raise ValueError(
                f"Input X contains infinity or a value beyond {MAX_MAGNITUDE:g}: "
                f"{X[row, j]} in row {row} of column {self.name(j)!r}."
            )

    def _codes(self, j: int, indices: np.ndarray, distinct: list[Any]) -> np.ndarray:
        known = self.categories.get(j, {})
        return np.array([*map(known.get, distinct), None], dtype=np.float64).take(indices)

    def _with_categories(self, j: int, indices: np.ndarray, distinct: list[Any]) -> "Columns":
        known = self.categories.get(j, {})
        appearing = (distinct[i] for i in pd.unique(indices).tolist() if i >= 0)
        new = [value for value in appearing if value not in known]
        room = MAX_CATEGORIES - len(known)
        if not new:
            return self
        if len(new) >= room:
            warnings.warn(
                f"Column {self.name(j)!r} has reached {MAX_CATEGORIES:,} categories; later ones "
                "are read as missing. If it is an identifier or free text, drop it.",
                stacklevel=2,
            )
        codes = known | {value: len(known) + i for i, value in enumerate(new[:room])}
        arity = self.arity.copy()
        arity[j] = len(codes)
        return replace(self, categories=self.categories | {j: codes}, arity=arity)


@kernel
def _count_beyond(values: np.ndarray, limit: float) -> int:
    count = 0
    for i in range(len(values)):
        count += abs(values[i]) > limit
    return count


def encode_together(*inputs: Any) -> tuple[Columns, list[np.ndarray]]:
    """Code several inputs with the same columns in one way."""
    tables = [as_table(X) for X in inputs]
    columns, matrices = Columns.start(tables[0]), []
    for table in tables:
        both_named = table.names is not None and columns.names is not None
        if table.shape[1] != tables[0].shape[1] or (both_named and table.names != columns.names):
            raise ValueError("The inputs must have the same columns, in the same order.")
        columns, X = columns.learn(table)
        matrices.append(X)
    return columns, matrices


def _declared_nominal(declared: Any, names: list[Any] | None, width: int) -> list[int]:
    if declared is None or (isinstance(declared, str) and declared == "from_dtype"):
        return []
    entries = np.asarray(declared, dtype=object).tolist()
    if entries and all(isinstance(entry, bool | np.bool_) for entry in entries):
        if len(entries) != width:
            raise ValueError(f"categorical_features masks {len(entries)} columns, not {width}.")
        return np.flatnonzero(entries).tolist()
    positions = []
    for entry in entries:
        if isinstance(entry, str) and names is not None and entry in names:
            positions.append(names.index(entry))
        elif isinstance(entry, int | np.integer) and 0 <= entry < width:
            positions.append(int(entry))
        else:
            raise ValueError(f"categorical_features holds {entry!r}, which is no column of X.")
    return positions
