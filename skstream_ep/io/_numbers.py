"""Numbers as people write them."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skstream_ep.io._source import refuse, trimmed

_GROUPING = {None: " '", ".": ", '", ",": ". '"}
_CURRENCY = "$€£¥₹"
_UNIT = (
    rf"^[-+(]?(?P<before>[{_CURRENCY}]?) ?[-+]?[\d.,' ]*\d ?"
    rf"(?P<after>[%°{_CURRENCY}\pL][\pL/]*|)\)?$"
)
NOT_A_NUMBER = (
    "is not a number like the others in its column. Correct it, list it in `missing`, "
    "or name the column in `categorical` or `drop`"
)


@dataclass(frozen=True)
class Numbers:
    """Converts a column to floats.

    With `decimal=None` the file has not shown its habit, so a comma is not guessed at.
    `unit` holds the text that stands before and after each number.
    """

    decimal: str | None = None
    unit: tuple[str, str] = ("", "")
    missing: Collection[str] = ()

    def __call__(self, values: pa.Array) -> np.ndarray:
        numbers = self.cast(values)
        if numbers is None:
            values = trimmed(values, self.missing)
            numbers = self.cast(values)
        if numbers is None:
            bare = self.bare(values)
            bad = pc.invert(self.matches(bare))
            if self.decimal != "," and pc.any(bad).as_py():
                is_other = pc.and_(bad, Numbers(",").matches(bare))
                refuse(values, is_other, "has a comma, unlike the numbers above it; set `decimal`")
            refuse(values, bad, NOT_A_NUMBER)
            bare = pc.replace_substring_regex(bare, f"[{_GROUPING[self.decimal]}]", "")
            numbers = pc.replace_substring(bare, ",", ".").cast(pa.float64())
        floats = numbers.to_numpy(zero_copy_only=False)
        if (is_infinite := np.isinf(floats)).any():
            refuse(values, is_infinite, "is infinite. Correct it or list it in `missing`")
        return floats

    def cast(self, values: pa.Array) -> pa.Array | None:
        """Convert plainly written numbers, the usual case. Return None if any is not."""
        if self.decimal == "," and pa.types.is_string(values.type):
            # Edited as one run of bytes, which is far quicker than value by value.
            nulls, offsets, data = pa.concat_arrays([values]).buffers()
            if b"." in (text := data.to_pybytes()):
                return None
            buffers = [nulls, offsets, pa.py_buffer(text.replace(b",", b"."))]
            values = pa.Array.from_buffers(values.type, len(values), buffers)
        with suppress(pa.ArrowInvalid):
            # A failing cast formats a message for every bad value, so try a few first.
            values[:8].cast(pa.float64(), safe=False)
            return values.cast(pa.float64(), safe=False)
        return None

    def bare(self, values: pa.Array) -> pa.Array:
        """Remove the unit, and bring digits and minus signs to their plain form."""
        values = _plain(values)
        before, after = map(re.escape, self.unit)
        if before:
            values = pc.replace_substring_regex(values, rf"^([-+(]?){before} ?", r"\1")
        if after:
            values = pc.replace_substring_regex(values, rf" ?{after}(\)?)$", r"\1")
        return pc.replace_substring_regex(values, r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2")

    def matches(self, bare: pa.Array) -> pa.Array:
        point = re.escape(self.decimal or ".")
        grouped = "|".join(
            rf"[1-9]\d{{0,2}}({re.escape(mark)}\d{{2,3}})*{re.escape(mark)}\d{{3}}"
            for mark in _GROUPING[self.decimal]
        )
        number = rf"(\d+|{grouped})({point}\d*)?|{point}\d+"
        return pc.match_substring_regex(
            bare, rf"(?i)^[-+]?(({number})(e[-+]?\d+)?|inf|infinity|nan)$"
        )


def cast_together(converters: Mapping[int, Any], batch: list[pa.Array]) -> dict[int, np.ndarray]:
    """Convert columns of plain, finite numbers in one call, as a wide table's many calls are slow.

    The columns that are left out need their own converters.
    """
    groups = defaultdict(list)
    for position, converter in converters.items():
        if isinstance(converter, Numbers) and converter.unit == ("", ""):
            groups[converter.decimal, batch[position].type].append(position)
    columns: dict[int, np.ndarray] = {}
    for (decimal, _), positions in groups.items():
        numbers = Numbers(decimal).cast(pa.concat_arrays([batch[p] for p in positions]))
        if numbers is not None:
            floats = numbers.to_numpy(zero_copy_only=False).reshape(len(positions), -1)
            if not np.isinf(floats).any():
                columns.update(zip(positions, floats, strict=True))
    return columns


def are_numbers(values: pa.Array) -> pa.Array:
    return pc.or_(Numbers(".").matches(values), Numbers(",").matches(values))


def _plain(values: pa.Array) -> pa.Array:
    if pc.all(pc.string_is_ascii(values)).as_py():
        return values
    values = pc.replace_substring(pc.utf8_normalize(values, "NFKC"), "\u2212", "-")
    return pc.replace_substring(values, "\u2019", "'")


def common_unit(values: pa.Array) -> tuple[str, str]:
    """Return the currency sign or unit that nearly all of `values` carry, if there is one."""
    sample = _plain(values[:200])
    found = pc.extract_regex(sample, _UNIT).drop_null().to_pylist()
    for unit, count in Counter((f["before"], f["after"]) for f in found).most_common(1):
        if count > 0.9 * len(sample):
            return unit
    return "", ""
