"""Writing files that are either whole or absent, and CSV that is safe in a spreadsheet."""

import gzip
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
from pyarrow import csv as arrow_csv

from skstream_ep.cli._signals import check_signals

_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]")
_HARMLESS = re.compile(r"[-+](\d+(\.\d+)?)?")


@contextmanager
def output_files(
    paths: Mapping[str, Path | None], source: Path | None
) -> Iterator[dict[str, IO[bytes]]]:
    """Give a draft for each option that names a path, and put them in place if all goes well.

    A draft has no name on disk, so not even a killed process leaves one behind.
    """
    chosen = {option: path for option, path in paths.items() if path is not None}
    taken = {"the input": source} if source else {}
    with ExitStack() as stack:
        drafts = {}
        for option, path in chosen.items():
            for other, other_path in taken.items():
                if _is_same(path, other_path):
                    raise ValueError(f"--{option} {path} would overwrite {other}")
            taken[f"--{option}"] = path
            with _naming(option, path):
                drafts[option] = stack.enter_context(_draft(path))
        yield drafts
        check_signals()
        for option, path in chosen.items():
            with _naming(option, path):
                _publish(drafts[option], path)


@contextmanager
def _naming(option: str, path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ValueError(f"Cannot write --{option} {path}: {error.strerror or error}") from error


def _is_same(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.is_file() and one.samefile(other)
    return one.resolve() == other.resolve()


def _is_device(path: Path) -> bool:
    """Pipes and the like are written through, never replaced."""
    is_descriptor = str(path).startswith(("/dev/std", "/dev/fd/"))
    return is_descriptor or (path.exists() and not path.is_file())


def _draft(path: Path) -> IO[bytes]:
    if path.is_dir():
        raise OSError("it is a folder")
    if path.exists() and not os.access(path, os.W_OK):
        raise OSError("it is read-only")
    return tempfile.TemporaryFile(dir=None if _is_device(path) else path.resolve().parent)


def _publish(draft: IO[bytes], path: Path) -> None:
    draft.seek(0)
    if _is_device(path):
        with path.open("ab") as device:
            shutil.copyfileobj(draft, device)
        return
    final = path.resolve()
    copy = final.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with copy.open("xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(final, copy)
            if path.suffix.lower() == ".gz":
                with gzip.GzipFile(path.name, "wb", 6, file) as packed:
                    shutil.copyfileobj(draft, packed)
            else:
                shutil.copyfileobj(draft, file)
            file.flush()
            os.fsync(file.fileno())
        copy.replace(final)
    finally:
        copy.unlink(missing_ok=True)


def write_csv(columns: Mapping[str, Any], file: IO[bytes], header: bool = True) -> None:
    """Append rows. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    arrays = [pa.array(values, from_pandas=True) for values in columns.values()]
    table = pa.table([_as_text(array) for array in arrays], names=list(columns))
    arrow_csv.write_csv(table, file, arrow_csv.WriteOptions(include_header=header))


def _as_text(values: pa.Array) -> pa.Array:
    if not (pa.types.is_string(values.type) or pa.types.is_large_string(values.type)):
        return values
    coded = values.dictionary_encode()
    words = [
        f"'{word}" if _FORMULA.match(word) and not _HARMLESS.fullmatch(word) else word
        for word in coded.dictionary.to_pylist()
    ]
    return pa.array(words, pa.string()).take(coded.indices)
