"""`skstream-ep predict`."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from skstream_ep.cli._arguments import PROGRAM
from skstream_ep.cli._input import with_progress
from skstream_ep.cli._model_file import read_classifier
from skstream_ep.cli._output import CsvWriter, as_text_or_numbers, output_files
from skstream_ep.cli._scores import ScoredRows, Scorer, riskiest
from skstream_ep.cli._terminal import counted, print_message, print_table

Write = Callable[[pa.Table], None]
_OTHER_FORMATS = (
    ".xls",
    ".xlsx",
    ".ods",
    ".json",
    ".jsonl",
    ".arff",
    ".zip",
    ".bz2",
    ".xz",
    ".zst",
)


def run(arguments: Namespace) -> None:
    path, output = arguments.file, arguments.output
    if output and output.suffix.lower() in _OTHER_FORMATS:
        raise ValueError(f"--output {output}: the name must end in .csv, .tsv, .gz or .parquet")
    with output_files({"output": output}, [path, arguments.model_file]) as drafts:
        saved = read_classifier(arguments.model_file)
        if not saved.is_fitted:
            raise ValueError(f"{arguments.model_file} has learned nothing; run `{PROGRAM} learn`")
        with (
            saved.open_unlabelled(path, arguments, keep=arguments.keep) as stream,
            _writer(output, drafts.get("output"), arguments.verbatim) as write,
        ):
            scorer = Scorer(saved, stream, arguments)
            is_printing = not (output or arguments.top)
            blocks: Iterable[ScoredRows]
            blocks = (scorer.score(X) for X, _ in with_progress(stream, path, not is_printing))
            if arguments.top:
                blocks = riskiest(blocks, scorer.risk, arguments.top)
            _write_all(map(scorer.table, blocks), write, in_background=bool(output))
            if not scorer.n_rows:
                write(scorer.empty_table())
        reasons = scorer.drift_reasons()
    if reasons:
        moved = "; ".join(f"{name!r}: {reason}" for name, reason in reasons.items())
        print_message(f"warning: the inputs have moved ({moved}). `{PROGRAM} drift` says how far")


def _write_all(tables: Iterable[pa.Table], write: Write, in_background: bool) -> None:
    """A file is written while the next block is scored. A pipe is not, since it may block."""
    with ThreadPoolExecutor(1) as writer:
        writing = writer.submit(lambda: None)
        for table in tables:
            writing.result()
            if in_background:
                writing = writer.submit(write, table)
            else:
                write(table)
        writing.result()


@contextmanager
def _writer(path: Path | None, file: IO[bytes] | None, verbatim: bool) -> Iterator[Write]:
    """Give a function that appends a table, in the form that suits where it goes."""
    name = path.name.lower().removesuffix(".gz") if path else ""
    file = file or sys.stdout.buffer
    if name.endswith((".parquet", ".pq", ".parq", ".parquet.gzip")):
        parquet = _ParquetWriter(file)
        try:
            yield parquet.write_table
        finally:
            parquet.close()
    elif file.isatty():
        yield _show
    else:
        csv = CsvWriter(file, "\t" if name.endswith(".tsv") else ",", verbatim)
        yield csv.write_table
        if csv.n_formulas:
            print_message(
                f"warning: {counted(csv.n_formulas, 'cell')} got a leading apostrophe, so that a "
                "spreadsheet runs no formula. --verbatim and Parquet leave such text unchanged"
            )


class _ParquetWriter:
    """Takes the columns' types from the first table."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._writer: Any = None

    def write_table(self, table: pa.Table) -> None:
        from pyarrow.parquet import ParquetWriter

        self._writer = self._writer or ParquetWriter(self._file, table.schema)
        self._writer.write_table(table)

    def close(self) -> None:
        if self._writer:
            self._writer.close()


def _show(table: pa.Table) -> None:
    def cell(value: Any, name: str) -> str:
        is_score = isinstance(value, float) and name.startswith(("probability_", "contribution_"))
        return "" if value is None else f"{value:.4f}" if is_score else str(value)

    columns = [
        [name, *(cell(value, name) for value in as_text_or_numbers(column).to_pylist())]
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]
    words = [j for j, kind in enumerate(table.schema.types) if not pa.types.is_floating(kind)]
    print_table(list(zip(*columns, strict=True)), left=words)
