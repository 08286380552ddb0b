"""Coding the user's columns as one float matrix."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from skstream_ep._data.block import Block, Retirement
from skstream_ep._data.categories import MAX_CATEGORIES, Categories, spelled_number
from skstream_ep._data.table import Table, as_table, empty_input
from skstream_ep._data.values import Kind, as_categories, as_numbers, kind_of, zone_name
from skstream_ep._utils.compiling import kernel

MIN_MAGNITUDE, MAX_MAGNITUDE = 1e-151, 1e100  # squares and their sums neither vanish nor overflow
FEW_VALUES = 10  # so few tiny ones may be the tail of an ordinary column

Nominal = dict[int, tuple[np.ndarray, list[Any]]]  # by column, what `as_categories` returns

# Set while a model runs members that read the user's own values: what the codes stand for now.
COLUMNS_IN_USE: ContextVar[Columns] = ContextVar("columns_in_use")


@dataclass(frozen=True, eq=False)
class Columns:
    """What is known of the columns. Never changed: learning more makes a new `Columns`.

    In the matrix a missing value is NaN and a category is its code. A column is numeric or nominal
    from its first value that is not missing.
    """

    names: list[Any] | None
    categories: dict[int, Categories]  # of each nominal column
    undecided: frozenset[int]  # columns that have held no value yet
    arity: np.ndarray  # the number of codes of each column; 0 unless nominal
    kinds: dict[int, Kind]  # as each column first came, where that was not as floats
    zones: dict[int, str | None]  # of each date column
    keeps_all: bool  # every value gets a code, for members that read the user's own values

    @classmethod
    def start(
        cls, table: Table, categorical_features: Any = None, keeps_all: bool = False
    ) -> Columns:
        """Columns shaped like `table` that have learned nothing yet."""
        width = table.shape[1]
        nominal = named_columns(categorical_features, table.names, width, "categorical_features")
        categories = {j: Categories(np.inf if keeps_all else MAX_CATEGORIES) for j in nominal}
        arity = np.zeros(width, np.int64)
        return cls(table.names, categories, frozenset(range(width)), arity, {}, {}, keeps_all)

    def name(self, column: int) -> str:
        """The user's name for a column, or x0, x1, ..."""
        return f"x{column}" if self.names is None else str(self.names[column])

    def kind(self, column: int) -> str | None:
        """Whether a column is read as a "category", a "date" or a "number"; None until known."""
        if column in self.categories:
            return "category"
        if column in self.undecided:
            return None
        return "date" if column in self.zones else "number"

    def values(self, column: int) -> list[Any]:
        """The categories of a nominal column, indexed by code. A free code has None."""
        return self.categories[column].values

    def threshold_text(self, column: int, threshold: float) -> str:
        """A cut of a numeric column as the user would write it: a number, or a time in UTC."""
        if column in self.zones:
            return str(np.datetime64(round(threshold * 1000), "ms").astype(object))
        return repr(float(threshold)).removesuffix(".0")

    def learn(
        self, table: Table, copy: bool = True, position: int | None = None
    ) -> tuple[Columns, np.ndarray, list[Retirement]]:
        """Return the columns with any new categories, the coded matrix, and the codes retired.

        Without `copy` the matrix may be the caller's array. Stale values give up their codes only
        if the rows' `position` in the stream is given.
        """
        X, nominal = self.read(table, copy)
        columns = self.decided(table, X, nominal) if self.undecided else self
        changed, retirements = {}, []
        for j, (indices, distinct) in nominal.items():
            if (known := columns.categories.get(j)) is None:
                X[:, j] = np.nan
                continue
            learned, X[:, j], freed = known.learn(indices, distinct, position)
            if learned is not known:
                changed[j] = learned
                retirements += [Retirement(row, j, codes) for row, codes in freed]
        if not changed:
            return columns, X, retirements
        return columns._with(changed), X, sorted(retirements, key=lambda each: each[:2])

    def encode(self, table: Table) -> np.ndarray:
        """Return the coded matrix, unknown categories missing. It may be the caller's array."""
        X, nominal = self.read(table, copy=False)
        for j, (indices, distinct) in nominal.items():
            known = self.categories.get(j)
            X[:, j] = np.nan if known is None else known.lookup(distinct)[0].take(indices)
        return X

    def decode(self, X: np.ndarray) -> Any:
        """Turn a coded matrix back into the user's values, as a frame if they gave frames."""
        if self.names is None and not self.categories:
            return X.copy()
        frame = pd.DataFrame({j: self._decoded(j, column) for j, column in enumerate(X.T)})
        return frame.to_numpy() if self.names is None else frame.set_axis(self.names, axis=1)

    def in_use(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call a function in which members decode their rows by these columns."""
        context = copy_context()
        context.run(COLUMNS_IN_USE.set, self)
        return context.run(function, *arguments)

    def is_outgrown(self) -> bool:
        """Whether it is time to drop the categories that no stored row holds."""
        return any(categories.is_outgrown() for categories in self.categories.values())

    def keeping(self, blocks: Iterable[Block]) -> Columns:
        """The columns less the categories that none of these rows holds."""
        held = [np.empty((0, len(self.arity))), *(block.X for block in blocks)]
        return self._with(
            {
                j: categories.keeping(np.concatenate([X[:, j] for X in held]))
                for j, categories in self.categories.items()
                if categories.is_outgrown()
            }
        )

    def _check_state(self) -> None:
        for j, known in self.categories.items():
            codes = [*known.codes.values(), *known.free]
            if not 0 <= min(codes, default=0) <= max(codes, default=0) < max(self.arity[j], 1):
                raise ValueError(f"the codes of column {self.name(j)!r} are out of range")

    def _with(self, changed: dict[int, Categories]) -> Columns:
        arity = self.arity.copy()
        arity[list(changed)] = list(map(len, changed.values()))
        return replace(self, categories=self.categories | changed, arity=arity)

    def read(self, table: Table, copy: bool) -> tuple[np.ndarray, Nominal]:
        """Fill in the numeric columns, and take the nominal ones apart for the caller to code."""
        nominal: Nominal = {}
        if len(table.numbers) == 1 and not table.others:
            positions, X = table.numbers[0]
            if not isinstance(positions, slice) and (order := positions.tolist()) != sorted(order):
                X = X[:, np.argsort(positions)]
            must_copy = copy or self.categories or not X.flags.writeable
            X = np.array(X, dtype=np.float64, order="C", copy=True if must_copy else None)
        else:
            X = np.zeros(table.shape)
            for positions, values in table.numbers:
                X[:, positions] = values
            for j, values in table.others:
                if j in self.categories or (numbers := self._numbers(j, values)) is None:
                    nominal[j] = as_categories(values)
                else:
                    X[:, j] = numbers
        if len(nominal) < len(self.categories) or (nominal and self.undecided):
            for j in self.categories.keys() - nominal.keys():
                nominal[j], X[:, j] = as_categories(table.column(j)), 0
        for j in self.zones:
            if kind_of(table.column(j)) in ("number", "integer") and not np.isnan(X[:, j]).all():
                raise ValueError(f"Column {self.name(j)!r} held dates, but now holds numbers.")
        if count_beyond(X, MAX_MAGNITUDE):
            row, j = np.argwhere(np.abs(X) > MAX_MAGNITUDE)[0]
            raise ValueError(
                f"Input X contains infinity or a value beyond {MAX_MAGNITUDE:g}: "
                f"{X[row, j]} in row {row} of column {self.name(j)!r}."
            )
        return X, nominal

    def _numbers(self, j: int, values: Any) -> np.ndarray | None:
        """A column not known to be nominal as floats, or None if it has yet to be decided."""
        kind = kind_of(values)
        numbers = as_numbers(values, kind)
        if j in self.undecided:
            return numbers
        if numbers is None:
            return self._parsed(j, *as_categories(values))
        if kind == "date" and j not in self.zones and not np.isnan(numbers).all():
            raise ValueError(f"Column {self.name(j)!r} held numbers, but now holds dates.")
        return numbers

    def _parsed(self, j: int, indices: np.ndarray, distinct: list[Any]) -> np.ndarray:
        """A numeric column that now comes as text, categories or booleans."""
        numbers, is_date = np.full(len(distinct) + 1, np.nan), j in self.zones
        for index in np.unique(indices[indices >= 0]):
            value = distinct[index]
            number = spelled_number(value) if isinstance(value, str) and not is_date else value
            cell = np.array([number], dtype=object)
            read = None if number is None else as_numbers(cell * 1 if number in (0, 1) else cell)
            if read is None:
                raise ValueError(
                    f"Column {self.name(j)!r} held {'dates' if is_date else 'numbers'}, but now "
                    f"holds {value!r}. If it is nominal, name it in categorical_features."
                )
            numbers[index] = read[0]
        return numbers[indices]

    def decided(self, table: Table, X: np.ndarray, nominal: Nominal) -> Columns:
        """The columns with the kinds of those that hold their first value in these rows."""
        waiting = sorted(self.undecided)
        has_value = ~np.isnan(X[:, waiting]).all(axis=0)
        decided = {
            j
            for j, has_number in zip(waiting, has_value, strict=True)
            if ((nominal[j][0] >= 0).any() if j in nominal else has_number)
        }
        if not decided:
            return self
        sizes = np.abs(X[:, waiting])
        is_tiny = (sizes > 0).sum(axis=0) >= FEW_VALUES
        for at in np.flatnonzero(is_tiny & ~(sizes >= MIN_MAGNITUDE).any(axis=0)):
            raise ValueError(
                f"Every value of column {self.name(waiting[at])!r} is under {MIN_MAGNITUDE:g} in "
                "size, too small to compute with. Scale it up."
            )
        kinds, zones, categories = dict(self.kinds), dict(self.zones), dict(self.categories)
        for j, values in table.others:
            if j in decided:
                kinds[j] = kind_of(values)
                if kinds[j] == "date" and j not in nominal:
                    zones[j] = zone_name(values)
        for positions, values in table.numbers:
            if values.dtype.kind != "f":
                whole = decided.intersection(np.arange(X.shape[1])[positions].tolist())
                kinds |= dict.fromkeys(whole, "integer")
        for j in decided.intersection(nominal).difference(categories):
            categories[j] = Categories(np.inf if self.keeps_all else MAX_CATEGORIES)
        undecided = self.undecided - decided
        return replace(self, categories=categories, undecided=undecided, kinds=kinds, zones=zones)

    def _decoded(self, j: int, column: np.ndarray) -> Any:
        kind = self.kinds.get(j)
        if j in self.categories:
            known = self.values(j)
            indices, codes = pd.factorize(np.where(column < len(known), column, np.nan))
            values = [np.nan if (v := known[int(code)]) is None else v for code in codes]
            cells = pd.Series([*values, np.nan], dtype=object).to_numpy()[indices]
            if kind == "category":  # column selectors go by the type
                return pd.Categorical(cells)
            return cells if kind == "text" else pd.Series(cells).infer_objects()
        if kind in ("date", "duration") and self.names is not None:
            with np.errstate(invalid="ignore"):  # NaN becomes NaT
                spans = np.round(column * 1e6).astype("m8[us]")
            if kind == "duration":
                return spans
            dates = pd.Series(np.datetime64(0, "us") + spans)
            zone = self.zones[j]
            return dates.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else dates
        is_whole = kind == "integer" and (column % 1 == 0).all() and (abs(column) < 2**63).all()
        return column.astype(np.int64) if is_whole else column


@kernel
def count_beyond(X: np.ndarray, limit: float) -> int:
    """How many values are larger in size than `limit`."""
    count = 0
    for value in X.flat:
        count += abs(value) > limit
    return count


def encode_together(*inputs: Any) -> tuple[Columns, list[np.ndarray]]:
    """Code several inputs with the same columns in one way."""
    tables = [as_table(X) for X in inputs]
    columns, matrices = Columns.start(tables[0]), []
    for table in tables:
        if not table.shape[0]:
            raise empty_input(table)
        both_named = table.names is not None and columns.names is not None
        if table.shape[1] != tables[0].shape[1] or (both_named and table.names != columns.names):
            raise ValueError("The inputs must have the same columns, in the same order.")
        columns, X, _ = columns.learn(table)
        matrices.append(X)
    return columns, matrices


def named_columns(declared: Any, names: list[Any] | None, width: int, parameter: str) -> list[int]:
    """The positions that a `parameter` gives as names, as positions or as a mask."""
    if declared is None or isinstance(declared, str):
        return []
    entries = np.asarray(declared, dtype=object).tolist()
    if entries and all(isinstance(entry, bool | np.bool_) for entry in entries):
        if len(entries) != width:
            raise ValueError(f"{parameter} masks {len(entries)} columns, not {width}.")
        return np.flatnonzero(entries).tolist()
    positions = []
    for entry in entries:
        if isinstance(entry, str) and names is not None and entry in names:
            positions.append(names.index(entry))
        elif isinstance(entry, int | np.integer) and 0 <= entry < width:
            positions.append(int(entry))
        else:
            raise ValueError(f"{parameter} holds {entry!r}, which is no column of X.")
    return positions
