"""The blocks of an opened file."""

import re
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any, Self

import pandas as pd
import pyarrow as pa

from skstream_ep.io._categories import CategoryColumn
from skstream_ep.io._labels import LabelColumn
from skstream_ep.io._numbers import NumberColumn, plain_together
from skstream_ep.io._source import BadValue, Chunk, in_batches, naming_file, show
from skstream_ep.io._survey import Survey

Rows = tuple[pd.DataFrame, Any]

_FEW_WORDS = 100
_REMEDY = ". Correct it, list it in `missing`, or name the column in `categorical` or `drop`"
_REMEDY_WITH_SCHEMA = ". Correct it, or list it in `missing`"


class FileStream(Iterator[Rows]):
    """The ``(X, y)`` blocks of a file, to be read once. `read_stream` makes it.

    The file is closed after the last block, by `close`, or on leaving a ``with`` block.

    Attributes
    ----------
    features : list of str
        The columns of `X`.
    target : str or None
        The column that `y` comes from. None if an unlabelled file names none.
    n_rows : int or None
        The number of rows, if the format states it.
    extra_columns : list of str
        The file's columns that the schema does not know, and that are passed over.
    absent_columns : list of str
        The schema's columns that the file lacks, and that are read as empty.
    kept : pyarrow.Table
        The `keep` columns of the last block, as written: text, or a Parquet file's own types.
    progress : float
        The share of the file that has been handed out, from 0 to 1.
    """

    def __init__(
        self,
        survey: Survey,
        block_size: int,
        keep: dict[str, int],
        extra_columns: list[str],
        absent_columns: list[str],
    ) -> None:
        self._survey = survey
        self.features = [str(column.name) for column in survey.schema.features]
        self.target, self.n_rows = survey.schema.target.name, survey.file.n_rows
        self.extra_columns, self.absent_columns = extra_columns, absent_columns
        self.kept, self.progress = _kept(survey, survey.file.sample, keep)[:0], 0.0
        self._blocks = _blocks(survey, block_size, keep)

    @property
    def schema(self) -> dict[str, Any]:
        """How the columns are read, as plain JSON for ``read_stream(later_file, schema=...)``.

        Take it after the last block: it gathers spellings, and the types of columns that began
        empty.
        """
        return self._survey.updated_schema().as_json()

    def label(self, text: str) -> Any:
        """Return the label that `text` stands for, in the type and spelling of `y`."""
        return self._survey.labels.typed(text)

    def __next__(self) -> Rows:
        if (block := next(self._blocks, None)) is None:
            self.progress = 1.0
            raise StopIteration
        X, y, self.kept, line = block
        self.progress = max(self.progress, min(line / self._survey.file.last_line, 1.0))
        return X, y

    def close(self) -> None:
        """Stop reading."""
        self._blocks.close()
        self._survey.file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _blocks(survey: Survey, block_size: int, keep: dict[str, int]) -> Generator[Any]:
    """Slice each batch while a thread reads the next. Arrow parses without the GIL."""
    file = survey.file
    file.nulls = [""] if keep else survey.nulls()
    n_rows = max(file.batch_rows // block_size, 1) * block_size
    batches = enumerate(in_batches(file.rest(), n_rows))

    def read() -> Any:
        for number, batch in batches:
            return *_convert(survey, batch, number * n_rows), batch
        return None

    with naming_file(file.path), closing(file), ThreadPoolExecutor(1) as reader:
        ahead = reader.submit(read)
        while converted := ahead.result():
            ahead, (X, y, batch) = reader.submit(read), converted
            kept = _kept(survey, batch, keep)
            for first in range(0, len(X), block_size):
                rows = slice(first, first + block_size)
                labels, line = None if y is None else y[rows], int(batch.lines[rows][-1])
                yield X.iloc[rows], labels, kept[rows] if keep else kept, line


def _convert(survey: Survey, batch: Chunk, start: int) -> Rows:
    """Return X, indexed from `start`, and y if the file is read with labels."""
    file, converters, positions = survey.file, survey.converters, survey.positions
    survey.note_values(batch)
    cells = {name: batch.column(positions[name]) for name in converters}
    groups = list(plain_together(converters, cells))
    plain = {name: row for names, floats in groups for name, row in zip(names, floats, strict=True)}
    columns = {}
    for name, values in cells.items():
        try:
            if positions[name] == len(file.names) - 1 and batch.lines[-1] == file.unfinished_line:
                _refuse_cut_value(values, converters[name])
            columns[name] = plain[name] if name in plain else converters[name](values)
        except BadValue as error:
            place = f"{file.place} {batch.lines[error.row]}, column {show(name)}"
            remedy = _REMEDY_WITH_SCHEMA if survey.columns[name].type else _REMEDY
            raise ValueError(f"{place}: {error}{remedy if error.is_misfit else ''}") from None
    y = columns.popitem()[1] if survey.is_labelled else None
    index = pd.RangeIndex(start, start + len(batch.lines))
    if groups and groups[0][0] == list(columns):  # one array is far quicker than its many columns
        floats = groups[0][1].T
        return pd.DataFrame(floats, index, list(columns), copy=not floats.flags.writeable), y
    return pd.DataFrame(columns, index), y


def _refuse_cut_value(values: pa.Array, converter: Any) -> None:
    """A file that ends without a line end may have lost the end of its last value."""
    *above, last = (cell.strip() for cell in values.fill_null("").to_pylist())
    if not last or last in getattr(converter, "missing", ()):
        return
    is_label, is_category = (isinstance(converter, c) for c in (LabelColumn, CategoryColumn))
    known = {*above, *(converter.known() if is_label or is_category else ())} - {""}
    if is_label or (is_category and len(known) <= _FEW_WORDS and not last[-1].isdigit()):
        is_cut = last not in known and any(word.startswith(last) for word in known)
    else:
        # Dates and identifiers of one shape, and amounts with a fixed number of decimals.
        is_number = isinstance(converter, NumberColumn)
        figures = re.compile(r"^[-+]?\d+|\d" if is_number else r"\w")
        shapes, shape = {figures.sub("0", cell) for cell in known}, figures.sub("0", last)
        is_cut = len(above) > (50 if is_number else 10) and len(shapes) == 1
        is_cut = is_cut and shape not in shapes and shapes.pop().startswith(shape)
    if is_cut:
        raise BadValue(
            len(above),
            f"{show(last)} looks cut short, as the file ends in the middle of a line. If it is "
            "whole, add a line end",
        )


def _kept(survey: Survey, batch: Chunk, keep: dict[str, int]) -> pa.Table:
    columns = {name: batch.cells.column(position) for name, position in keep.items()}
    if survey.is_delimited:
        columns = {name: values.fill_null("") for name, values in columns.items()}
    return pa.table(columns)
