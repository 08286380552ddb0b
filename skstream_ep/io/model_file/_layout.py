"""The bytes of a model file: a header line, a line of JSON, the arrays and a checksum.

The header line and the checksum are the same in every format, so that any release can tell a
newer file from a damaged one.
"""

import hashlib
import json
import math
import os
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from skstream_ep._version import __version__
from skstream_ep.io.model_file._migrations import current_format

SIGNATURE = b'{"file": "skstream-ep model"'
MAX_HEADER_BYTES = 4096
CHECKSUM_BYTES = 32  # SHA-256 of all that comes before
CHUNK_BYTES = 1 << 20


class Contents(NamedTuple):
    """What a model file holds, before any object is built."""

    format: int
    release: str
    graph: dict[str, Any]
    arrays: list[np.ndarray]


class Refusal(ValueError):
    """Why a file cannot be loaded, worded to follow the file's name."""


def write(file: BinaryIO, graph: dict[str, Any], arrays: list[np.ndarray]) -> None:
    """Write a model file of the current format."""
    checksum = hashlib.sha256()
    for piece in _pieces(graph, arrays):
        checksum.update(piece)
        file.write(piece)
    file.write(checksum.digest())


def read(file: BinaryIO) -> Contents:
    """Check a model file from end to end, and only then take it apart."""
    first_line = file.readline(MAX_HEADER_BYTES)
    if not first_line.startswith(SIGNATURE):
        raise Refusal(_not_a_model_file(first_line))
    end = file.seek(0, os.SEEK_END) - CHECKSUM_BYTES
    intact = _checksum(file, end) == file.read()
    try:
        header = json.loads(first_line)
        format_number, release = header["format"], str(header["release"])
    except ValueError, KeyError, RecursionError:
        raise Refusal("is damaged: its header cannot be read.") from None
    if type(format_number) is int and format_number > current_format():
        raise Refusal(
            f"has format {format_number}, from a newer skstream-ep ({release}); this release "
            f"({__version__}) reads formats up to {current_format()}. Upgrade skstream-ep."
            + ("" if intact else " The file may also be damaged.")
        )
    if not intact:
        raise Refusal("is damaged: it was cut short or changed, and its checksum does not match.")
    if type(format_number) is not int or format_number < 1:
        raise Refusal(f"is damaged: {format_number!r} is not a format number.")
    file.seek(len(first_line))
    graph = json.loads(file.readline())
    arrays = [_read_array(file, end, **entry) for entry in graph.pop("arrays")]
    if file.tell() != end:
        raise Refusal("is damaged: it holds more bytes than its arrays need.")
    return Contents(format_number, release, graph, arrays)


def describe_dtype(dtype: np.dtype) -> Any:
    """A dtype in JSON's terms. Unlike NumPy's own description it keeps a record's alignment."""
    if dtype.subdtype:
        return [describe_dtype(dtype.subdtype[0]), list(dtype.shape)]
    if dtype.fields is None:
        return dtype.str
    fields = [dtype.fields[name] for name in dtype.names or ()]
    return {
        "names": list(dtype.names or ()),
        "formats": [describe_dtype(field[0]) for field in fields],
        "offsets": [field[1] for field in fields],
        "itemsize": dtype.itemsize,
        "aligned": dtype.isalignedstruct,
    }


def described_dtype(description: Any) -> np.dtype:
    """The dtype that `describe_dtype` described."""
    if isinstance(description, list):
        return np.dtype((described_dtype(description[0]), tuple(description[1])))
    if isinstance(description, dict):
        description = description | {"formats": list(map(described_dtype, description["formats"]))}
    return np.dtype(description)


def _pieces(graph: dict[str, Any], arrays: list[np.ndarray]) -> Iterator[Any]:
    header = {"file": "skstream-ep model", "format": current_format(), "release": __version__}
    entries = [
        {"dtype": describe_dtype(array.dtype), "shape": array.shape, "order": _order(array)}
        for array in arrays
    ]
    yield json.dumps(header).encode() + b"\n"
    yield json.dumps(graph | {"arrays": entries}, allow_nan=False, separators=(",", ":")).encode()
    yield b"\n"
    for array in arrays:
        if array.nbytes:
            yield _bytes_of(array, _order(array))


def _order(array: np.ndarray) -> str:
    return "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"


def _bytes_of(array: np.ndarray, order: Any) -> Any:
    """A view where the array is contiguous in that order, and otherwise a copy."""
    return array.ravel(order).view(np.uint8).data


def _read_array(file: Any, end: int, dtype: Any, shape: list[int], order: Any) -> np.ndarray:
    dtype = described_dtype(dtype)
    if dtype.hasobject or not dtype.itemsize or not all(type(n) is int and n >= 0 for n in shape):
        raise Refusal(f"is damaged: it describes an array of shape {shape} and type {dtype}.")
    if math.prod(shape) * dtype.itemsize > end - file.tell():
        raise Refusal("is damaged: it describes an array that is larger than the file.")
    array = np.empty(shape, dtype, order)
    if array.nbytes and file.readinto(_bytes_of(array, order)) != array.nbytes:
        raise Refusal("was cut short while it was being read.")
    return array if dtype.isnative else array.astype(dtype.newbyteorder("="))


def _checksum(file: BinaryIO, end: int) -> bytes:
    checksum = hashlib.sha256()
    file.seek(0)
    for start in range(0, end, CHUNK_BYTES):
        checksum.update(file.read(min(CHUNK_BYTES, end - start)))
    return checksum.digest()


def _not_a_model_file(start: bytes) -> str:
    if not start:
        return "is empty, not a skstream-ep model file."
    if start[:1] == b"\x80":
        return (
            "is not a skstream-ep model file: it looks like a pickle, which could run code. If you "
            "trust it, open it with pickle or joblib under the release that wrote it."
        )
    return "is not a skstream-ep model file, or its first bytes are damaged."
