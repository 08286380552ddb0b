"""The blocks of an opened file."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any, Self

import pandas as pd
import pyarrow as pa

from skstream_ep.io._conversion import convert
from skstream_ep.io._source import Chunk, in_batches, naming_file
from skstream_ep.io._survey import Survey

Rows = tuple[pd.DataFrame, Any]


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
        X, y, self.kept, self.progress = next(self._blocks)
        return X, y

    def close(self) -> None:
        """Stop reading."""
        self._blocks.close()
        self._survey.file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _blocks(survey: Survey, block_size: int, keep: dict[str, int]) -> Generator[Any, None, None]:
    """Slice each batch while a thread reads the next. Arrow parses without the GIL."""
    file = survey.file
    file.nulls = [""] if keep else survey.nulls()
    n_rows = max(file.batch_rows // block_size, 1) * block_size
    batches = enumerate(in_batches(file.rest(), n_rows))

    def read() -> Any:
        for number, batch in batches:
            X, y = convert(survey, batch, number * n_rows)
            return X, y, _kept(survey, batch, keep), batch.share
        return None

    done = 0.0
    with naming_file(file.path), closing(file), ThreadPoolExecutor(1) as reader:
        ahead = reader.submit(read)
        while batch := ahead.result():
            ahead, (X, y, kept, share) = reader.submit(read), batch
            for first in range(0, len(X), block_size):
                rows = slice(first, min(first + block_size, len(X)))
                progress = share - (share - done) * (1 - rows.stop / len(X))
                yield (
                    X.iloc[rows],
                    y if y is None else y[rows],
                    kept[rows] if keep else kept,
                    progress,
                )
            done = share


def _kept(survey: Survey, batch: Chunk, keep: dict[str, int]) -> pa.Table:
    columns = {name: batch.cells.column(position) for name, position in keep.items()}
    if survey.is_delimited:
        columns = {name: values.fill_null("") for name, values in columns.items()}
    return pa.table(columns)
