"""Choose each column's converter before any row is handed out."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from skstream_ep.io._categories import CategoryColumn, Spellings
from skstream_ep.io._dates import ClockColumn, DateColumn
from skstream_ep.io._guess import guess
from skstream_ep.io._labels import MAX_CLASSES, LabelColumn
from skstream_ep.io._numbers import NumberColumn, rounded_identifiers, starts_whole
from skstream_ep.io._schema import ColumnSchema, Schema
from skstream_ep.io._source import (
    BadValue,
    Chunk,
    TableFile,
    is_text,
    matches,
    show,
    trimmed,
)

MISSING = ("?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N")
_MISSING_AMONG_FIGURES = ("None", "none", "na", "NaT")


def markers(missing: list[str] | None, is_delimited: bool) -> list[str]:
    """The cells that mean "missing". Typed formats have their own null."""
    return ["", *(MISSING if missing is None and is_delimited else missing or ())]


@dataclass
class Survey:
    """Reads the first rows, and on through the file for as long as a column stays unclear."""

    file: TableFile
    schema: Schema
    positions: Mapping[Any, Any]  # None for a column that the file lacks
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
        self.converters = {name: self._declared(name) for name in self.columns}
        self._study_file()
        self._find_long_identifiers()
        # Columns without a value so far, whose type a later file may settle.
        self.empty = {n for n, c in self.converters.items() if c is None or not self.is_delimited}
        self.note_values(self.file.sample)
        self.labels = self._labels(self.schema.target)
        for name, column in self.columns.items():
            converter = self.converters[name] or self._default(column)
            if isinstance(converter, DateColumn):
                converter.settle_zone(column.zone)
            self.converters[name] = self.labels if column is self.schema.target else converter

    def nulls(self) -> list[str]:
        """The markers that mean "missing" in every column."""
        converters = [*self.converters.values(), self.labels.categories]
        has_code_na = any(isinstance(c, CategoryColumn) and c.has_code_na for c in converters)
        return [marker for marker in self.missing if marker != "NA" or not has_code_na]

    def note_values(self, batch: Chunk) -> None:
        """Typed formats declare a type even for an empty column. It counts once a value comes."""
        if not self.is_delimited:
            n_nulls = {name: batch.column(self.positions[name]).null_count for name in self.empty}
            self.empty = {name for name in n_nulls if n_nulls[name] == len(batch.lines)}

    def updated_schema(self) -> Schema:
        """The schema, with what the converters have learned of the file."""
        return replace(
            self.schema,
            features=[self._updated(column) for column in self.schema.features],
            target=self._updated(self.schema.target),
            separator=self.file.separator or self.schema.separator,
        )

    def _updated(self, column: ColumnSchema) -> ColumnSchema:
        if column.name not in self.converters or column.name in self.empty:
            return replace(column, date_order=self.date_order or column.date_order)
        converter = self.converters[column.name]
        column = replace(column, type=converter.kind)
        match converter:
            case LabelColumn():
                return replace(
                    _with_words(column, converter.categories), spellings=converter.known()
                )
            case CategoryColumn():
                return _with_words(column, converter)
            case NumberColumn() if self.is_delimited:
                return replace(column, decimal=converter.decimal, unit=list(converter.unit))
            case DateColumn():
                order = converter.date_order or column.date_order or converter.likely_order
                return replace(column, date_order=order, zone=converter.zone)
        return column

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
        if isinstance(declared, CategoryColumn):  # text is studied if the schema has another type
            return None if column.type else self._categories(column, declared)
        return declared if column.type in (None, declared.kind) else self._default(column)

    def _default(self, column: ColumnSchema) -> Any:
        if column.type == "date":
            return DateColumn(self.no_figure)
        return NumberColumn(self.no_figure, unit=column.unit)

    def _categories(self, column: ColumnSchema, declared: Any = None) -> CategoryColumn:
        converter = declared if isinstance(declared, CategoryColumn) else CategoryColumn()
        converter.missing = self.missing
        converter.has_code_na = column.has_code_na if self.schema.missing is None else False
        merges = self.is_delimited or column.merges_spellings or converter.spellings is not None
        if merges and column.name not in self.schema.categorical:
            converter.spellings = Spellings(str(column.name), column.spellings)
        return converter

    def _study_file(self) -> None:
        unclear = [
            name
            for name, converter in self.converters.items()
            if self.is_delimited or converter is None or isinstance(converter, DateColumn)
            if self.positions[name] is not None
            if is_text(self.file.sample.column(self.positions[name]))
        ]
        for batch in self.file.sample_and_all():
            for name in unclear:
                self._study(name, batch)
            self._share(NumberColumn, "decimal", self.file.separator == self.schema.separator)
            self._share(DateColumn, "date_order", True)
            if not (unclear := [name for name in unclear if self._is_unclear(name)]):
                break

    def _is_unclear(self, name: str) -> bool:
        if isinstance(converter := self.converters[name], CategoryColumn):
            return self.has_usual_markers and converter.has_code_na is None
        return converter is None or converter.is_unclear

    def _study(self, name: str, batch: Chunk) -> None:
        cells = trimmed(batch.column(self.positions[name]), self.no_figure)
        if cells.null_count == len(cells):
            return
        column, converter = self.columns[name], self.converters[name]
        if converter is None:
            is_target = column is self.schema.target
            converter = guess(name, cells, batch.lines, self.no_figure, self.date_order, is_target)
            if column.type and converter.kind != column.type.replace("integer", "number"):
                converter = self._default(column)
            match converter:
                case CategoryColumn():
                    self._categories(column, converter)
                case DateColumn():
                    converter.date_order = self.date_order
                case NumberColumn():
                    converter.decimal = self.decimal
                    converter.expects_comma = self.file.separator == ";"
                    converter.unit = column.unit if any(column.unit) else converter.unit
            self.converters[name] = converter
        if not isinstance(converter, ClockColumn):
            converter.study(cells.drop_null())

    def _share(self, kind: type, habit: str, recalls: bool) -> None:
        """Give a decimal mark or date order to the columns that do not show their own."""
        converters = {name: c for name, c in self.converters.items() if type(c) is kind}
        recalled = {name: getattr(self.columns[name], habit) for name in converters if recalls}
        shown = _agreed(getattr(c, habit) for c in converters.values())
        usual = _agreed(recalled.values())
        for name, c in converters.items():
            own = None if usual else recalled.get(name)  # the schema's columns disagree
            setattr(c, habit, getattr(c, habit) or own or shown or usual)

    def _find_long_identifiers(self) -> None:
        """Whole numbers that a float would round are categories, wherever they start."""
        sample = self.file.sample
        whole = {
            name: self.positions[name]
            for name, converter in self.converters.items()
            if isinstance(converter, NumberColumn) and not self.columns[name].type
            if starts_whole(sample.column(self.positions[name]))
        }
        for batch in self.file.sample_and_all():
            for name, position in list(whole.items()):
                if rounded_identifiers(batch.column(position), self.missing).any():
                    self.converters[name] = self._categories(self.columns[name])
                    del whole[name]
            if not whole:
                break
            if batch is sample and not self.file.may_hold_long_numbers(whole.values()):
                break

    def _labels(self, column: ColumnSchema) -> LabelColumn:
        converter = self.converters.get(str(column.name))
        if isinstance(converter, DateColumn | ClockColumn):
            raise ValueError(f"the target {show(column.name)} holds dates; choose another `target`")
        if isinstance(converter, NumberColumn):
            words = CategoryColumn(self.no_figure)
            return LabelColumn(words, "integer", converter, column.spellings, self.allow_unlabelled)
        words = self._categories(column) if converter is None else converter
        kind = "text" if column.name in self.schema.categorical else column.type
        if kind is None and words.allowed is not None:
            if matches(words.allowed, r"^(0|-?[1-9]\d{0,14})$").all():
                kind = "integer"
            elif not matches(words.allowed, "(?i)^(true|false)$").all():
                kind = "text"
        numbers = NumberColumn(self.no_figure)
        labels = LabelColumn(words, kind, numbers, column.spellings, self.allow_unlabelled)
        sample = self.file.sample.column(self.positions.get(column.name))
        with suppress(BadValue):  # raised when the rows are read
            labels.parse(words.distinct(sample)[0])  # settles the kind and the spellings
        return labels


def _agreed(habits: Iterable[str | None]) -> str | None:
    shown = set(habits) - {None}
    return shown.pop() if len(shown) == 1 else None


def _with_words(column: ColumnSchema, converter: CategoryColumn) -> ColumnSchema:
    known, merges = converter.known(), converter.spellings is not None
    if not merges:
        known = Spellings("", dict.fromkeys([*column.spellings, *known][-MAX_CLASSES:])).known()
    has_code_na = "NA" in known or converter.has_code_na
    return replace(column, spellings=known, merges_spellings=merges, has_code_na=has_code_na)
