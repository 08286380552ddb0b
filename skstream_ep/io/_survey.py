"""Choose each column's converter before any row is handed out."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from skstream_ep.io._categories import CategoryColumn, Spellings
from skstream_ep.io._dates import ClockColumn, DateColumn
from skstream_ep.io._guess import guess
from skstream_ep.io._labels import MAX_CLASSES, LabelColumn, are_distinct
from skstream_ep.io._numbers import NumberColumn, rounded_identifiers
from skstream_ep.io._schema import ColumnSchema, Schema
from skstream_ep.io._source import (
    BadValue,
    TableFile,
    column_of,
    in_batches,
    is_text,
    matches,
    show,
    trimmed,
)

MISSING = ("?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N")
_MISSING_AMONG_FIGURES = ("None", "none", "na", "NaT")
_TYPES = {
    NumberColumn: "number",
    ClockColumn: "number",
    DateColumn: "date",
    CategoryColumn: "category",
}


def markers(missing: list[str] | None, is_delimited: bool) -> list[str]:
    """The cells that mean "missing". Typed formats have their own null."""
    return ["", *(MISSING if missing is None and is_delimited else missing or ())]


@dataclass
class Survey:
    """Reads the first rows, and on through the file for as long as a column stays unclear."""

    file: TableFile
    schema: Schema
    positions: Mapping[Any, int | None]
    decimal: str | None
    date_order: str | None
    allow_unlabelled: bool

    def __post_init__(self) -> None:
        self.is_delimited = self.file.separator is not None
        self.is_labelled = self.schema.target.name in self.positions
        self.missing = markers(self.schema.missing, self.is_delimited)
        self.has_usual_markers = self.is_delimited and self.schema.missing is None
        self.no_figure = [*self.missing, *_MISSING_AMONG_FIGURES * self.has_usual_markers]
        columns = [*self.schema.features, *[self.schema.target] * self.is_labelled]
        self.columns = {str(column.name): column for column in columns}
        self.converters = found = self._found()
        # Columns without a value so far, whose type a later file may settle.
        self.empty = {name for name in found if self._is_empty(name, found[name])}
        for name, column in self.columns.items():
            if column is not self.schema.target:
                found[name] = converter = found[name] or self._default(column)
                if isinstance(converter, DateColumn):
                    converter.zone = converter.zone or column.zone
                    converter.settle_zone()
        self.labels = self._labels(self.schema.target)
        if self.is_labelled:
            found[str(self.schema.target.name)] = self.labels

    def nulls(self) -> list[str]:
        """The markers that mean "missing" in every column."""
        converters = [*self.converters.values(), self.labels.categories]
        has_code_na = any(isinstance(c, CategoryColumn) and c.has_code_na for c in converters)
        return [marker for marker in self.missing if marker != "NA" or not has_code_na]

    def has_values(self, cells: pa.Array) -> bool:
        return (trimmed(cells, self.no_figure) if is_text(cells) else cells).null_count < len(cells)

    def _is_empty(self, name: str, converter: Any) -> bool:
        if converter is None or self.is_delimited:
            return converter is None
        return column_of(self.file.sample, self.positions[name]).null_count == len(
            self.file.sample.lines
        )

    def _found(self) -> dict[str, Any]:
        """Each column's converter, or None if the whole file gives it no value."""
        found = {name: self._declared(name) for name in self.columns}
        unclear = [name for name in found if self.positions[name] is not None]
        later = in_batches(self.file.chunks(), self.file.batch_rows)
        for batch in chain([self.file.sample], later):
            for name in unclear:
                found[name] = self._study(name, found[name], column_of(batch, self.positions[name]))
            self._share(
                found, NumberColumn, "decimal", self.file.separator == self.schema.separator
            )
            self._share(found, DateColumn, "date_order", True)
            if not (unclear := [name for name in unclear if self._is_unclear(found[name])]):
                break
        return found

    def updated_schema(self) -> Schema:
        """The schema, with what the converters have learned of the file."""

        def updated(column: ColumnSchema) -> ColumnSchema:
            converter = self.converters.get(str(column.name))
            if converter is None or column.name in self.empty:
                return column
            if isinstance(converter, LabelColumn):
                column = _with_words(column, converter.categories)
                return replace(column, type=converter.kind, spellings=converter.known())
            if isinstance(converter, NumberColumn) and self.is_delimited:
                column = replace(column, decimal=converter.decimal, unit=list(converter.unit))
            elif isinstance(converter, DateColumn):
                order = converter.date_order or column.date_order
                column = replace(column, date_order=order, zone=converter.zone)
            elif isinstance(converter, CategoryColumn):
                column = _with_words(column, converter)
            return replace(column, type=_type_of(converter))

        features, target = list(map(updated, self.schema.features)), updated(self.schema.target)
        separator = self.file.separator or self.schema.separator
        return replace(self.schema, features=features, target=target, separator=separator)

    def _declared(self, name: str) -> Any:
        """The converter that the user, the schema or the format asks for; None if none does."""
        column, position = self.columns[name], self.positions[name]
        declared = None if position is None else self.file.declared.get(position)
        if declared is None and position in self.file.declared:
            raise ValueError(f"column {show(name)} holds lists or bytes; name it in `drop`")
        if name in self.schema.categorical or column.type in ("category", "text", "boolean"):
            return self._categories(column, declared)
        if declared is None or column.type == "integer":
            return declared
        if column.type not in (None, _type_of(declared)):
            return None if isinstance(declared, CategoryColumn) else self._default(column)
        if isinstance(declared, NumberColumn) and column.type is None:
            values = column_of(self.file.sample, position)
            has_fractions = "." in str(values[:1].to_pylist())
            floats = None if has_fractions else declared.plain(values)
            if floats is not None and rounded_identifiers(values, floats).any():
                return self._categories(column, None)
        return (
            self._categories(column, declared) if isinstance(declared, CategoryColumn) else declared
        )

    def _default(self, column: ColumnSchema) -> Any:
        if column.type == "date":
            return DateColumn(self.no_figure)
        return NumberColumn(self.no_figure, unit=column.unit)

    def _categories(self, column: ColumnSchema, declared: Any) -> CategoryColumn:
        converter = declared if isinstance(declared, CategoryColumn) else CategoryColumn()
        converter.missing, converter.has_code_na = self.missing, column.has_code_na
        if self.schema.missing is not None:
            converter.has_code_na = False
        merges = self.is_delimited or column.merges_spellings or converter.spellings is not None
        if merges and column.name not in self.schema.categorical:
            converter.spellings = Spellings(str(column.name), column.spellings)
        return converter

    def _study(self, name: str, converter: Any, values: pa.Array) -> Any:
        column = self.columns[name]
        if converter is not None and not (self.is_delimited or isinstance(converter, DateColumn)):
            return converter
        if not is_text(values) or not len(present := trimmed(values, self.no_figure).drop_null()):
            return converter
        is_target = column is self.schema.target
        if converter is None:
            converter = guess(name, present, self.no_figure, self.date_order, is_target)
            if column.type and _type_of(converter) != column.type.replace("integer", "number"):
                converter = self._default(column)
            if isinstance(converter, CategoryColumn):
                converter = self._categories(column, converter)
            elif isinstance(converter, DateColumn):
                converter.date_order = self.date_order
            elif isinstance(converter, NumberColumn):
                converter.decimal = self.decimal
                converter.expects_comma = self.file.separator == ";"
                converter.unit = column.unit if any(column.unit) else converter.unit
        if not isinstance(converter, ClockColumn):
            converter.study(present)
        return converter

    def _share(self, found: Mapping[str, Any], kind: type, habit: str, recalls: bool) -> None:
        """Give a decimal mark or date order to the columns that do not show their own."""
        converters = {name: c for name, c in found.items() if type(c) is kind}
        recalled = {name: getattr(self.columns[name], habit) for name in converters if recalls}
        shown = _agreed(getattr(c, habit) for c in converters.values())
        usual = _agreed(recalled.values())
        for name, c in converters.items():
            own = None if usual else recalled.get(name)  # the schema's columns disagree
            setattr(c, habit, getattr(c, habit) or own or shown or usual)

    def _is_unclear(self, converter: Any) -> bool:
        if isinstance(converter, NumberColumn):
            return converter.is_in_doubt and not converter.decimal
        if isinstance(converter, DateColumn):
            is_open = converter.is_in_doubt and not converter.date_order
            return is_open or converter.may_change_offset
        if isinstance(converter, CategoryColumn):
            return self.has_usual_markers and converter.has_code_na is None
        return converter is None

    def _labels(self, column: ColumnSchema) -> LabelColumn:
        converter = self.converters.get(str(column.name))
        sample = column_of(self.file.sample, self.positions.get(column.name))
        if isinstance(converter, DateColumn | ClockColumn):
            raise ValueError(f"the target {show(column.name)} holds dates; choose another `target`")
        kind = "text" if column.name in self.schema.categorical else column.type
        labels = partial(LabelColumn, learned=column.spellings, allow_missing=self.allow_unlabelled)
        if isinstance(converter, NumberColumn):
            words = pc.unique(trimmed(sample, self.no_figure)).drop_null()[:MAX_CLASSES]
            if kind or not _hold_equal_codes(words):
                return labels(CategoryColumn(self.no_figure), "integer", converter)
        if not isinstance(converter, CategoryColumn):
            converter = self._categories(column, None)
        if kind is None and converter.allowed is not None:
            if matches(converter.allowed, r"^(0|-?[1-9]\d{0,14})$").all():
                kind = "integer"
            elif not matches(converter.allowed, "(?i)^(true|false)$").all():
                kind = "text"
        result = labels(converter, kind, NumberColumn(self.no_figure))
        with suppress(BadValue):  # raised when the rows are read
            result.parse(converter.distinct(sample)[0])  # settles the kind and the spellings
        return result


def _type_of(converter: Any) -> str:
    return next(name for kind, name in _TYPES.items() if isinstance(converter, kind))


def _agreed(habits: Iterable[str | None]) -> str | None:
    shown = set(habits) - {None}
    return shown.pop() if len(shown) == 1 else None


def _with_words(column: ColumnSchema, converter: CategoryColumn) -> ColumnSchema:
    known, merges = converter.known(), converter.spellings is not None
    if not merges:
        known = Spellings("", dict.fromkeys([*column.spellings, *known][-MAX_CLASSES:])).known()
    has_code_na = "NA" in known or converter.has_code_na
    return replace(column, spellings=known, merges_spellings=merges, has_code_na=has_code_na)


def _hold_equal_codes(words: pa.Array) -> bool:
    floats, first = NumberColumn().plain(words), dict[float, str]()
    pairs = [] if floats is None else zip(floats.tolist(), words.to_pylist(), strict=True)
    return any(are_distinct(first.setdefault(number, word), word) for number, word in pairs)
