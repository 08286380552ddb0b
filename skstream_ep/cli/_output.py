"""Writing files that are either whole or absent, and CSV that is safe in a spreadsheet."""

import gzip
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from os import W_OK, access
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from skstream_ep.cli._signals import check_signals
from skstream_ep.io.atomic import atomic_write

_FORMULA = "^([\\s\\pZ]*[=+\\-@\uff1d\uff0b\uff0d\uff20]|[\\t\\r\\n])"
_SIGNED_NUMBER = r"^ *[-+][\d.,' ]*(\d[eE][-+]?\d+|%)?$"  # or a telephone number


@contextmanager
def output_files(
    paths: Mapping[str, Path | None], inputs: Sequence[Path]
) -> Iterator[dict[str, IO[bytes]]]:
    """Open a draft for each option that names a path, and put them in place if all goes well."""
    taken = {f"the input {path}": path for path in inputs}
    with ExitStack() as stack:
        drafts = {}
        for option, path in paths.items():
            if path is None:
                continue
            for other, other_path in taken.items():
                if _is_same(path, other_path):
                    raise ValueError(f"--{option} {path} would overwrite {other}")
            taken[f"--{option}"] = path
            try:
                draft = stack.enter_context(_draft(path))
            except OSError as error:
                reason = error.strerror or error
                raise ValueError(f"Cannot write --{option} {path}: {reason}") from error
            if path.suffix.lower() == ".gz":
                draft = stack.enter_context(gzip.GzipFile(path.name, "wb", 6, draft))
            drafts[option] = draft
        yield drafts
        check_signals()


def _is_same(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.is_file() and one.samefile(other)
    return one.resolve() == other.resolve()


def _draft(path: Path) -> Any:
    if path.is_dir():
        raise OSError("it is a folder")
    if path.exists() and not access(path, W_OK):
        raise OSError("it is read-only")
    is_descriptor = str(path).startswith(("/dev/std", "/dev/fd/"))
    if is_descriptor or (path.exists() and not path.is_file()):
        return path.open("ab")  # a pipe or device is written through, never replaced
    return atomic_write(path)


class CsvWriter:
    """Appends tables. Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def __init__(self, file: IO[bytes], separator: str = ",", verbatim: bool = False) -> None:
        self.n_formulas = 0
        self._file, self._separator, self._verbatim = file, separator, verbatim
        self._has_header = False

    def write_table(self, table: pa.Table) -> None:
        columns, names = list(map(as_text_or_numbers, table.columns)), table.column_names
        if not self._verbatim:
            columns = [self._inert(c) if pa.types.is_string(c.type) else c for c in columns]
            names = names if self._has_header else self._inert(pa.array(names)).to_pylist()
        options = arrow_csv.WriteOptions(
            include_header=not self._has_header, delimiter=self._separator
        )
        text = pa.BufferOutputStream()  # so that Python raises the file's errors, not Arrow
        arrow_csv.write_csv(pa.table(columns, names), text, options)
        self._file.write(text.getvalue())
        self._has_header = True

    def _inert(self, text: Any) -> Any:
        is_formula = pc.match_substring_regex(text, _FORMULA)
        if not pc.any(is_formula).as_py():
            return text
        is_formula = pc.and_not(is_formula, pc.match_substring_regex(text, _SIGNED_NUMBER))
        self.n_formulas += pc.sum(is_formula).as_py()
        return pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)


def as_text_or_numbers(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Bring every kind of Arrow text to one type, so that none escapes notice."""
    kind = column.type
    if pa.types.is_primitive(kind) or pa.types.is_decimal(kind):
        return column
    try:
        return column.cast(pa.string())
    except pa.ArrowException as error:
        raise ValueError(f"CSV cannot hold a column of {kind}; write a .parquet file") from error
