"""Numbers as people write them."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from skstream_ep.io._source import blank_out, buffers_of, is_text, matches, refuse, trimmed

EXACT_BELOW = 2**53  # floats hold every whole number up to here
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_GROUPING = {None: " '", ".": ", '", ",": ". '"}
_CURRENCY = "$€£¥₹"
_UNIT = (
    rf"^[-+(]?(?P<before>[{_CURRENCY}]?) ?[-+]?[\d.,' ]*\d ?"
    rf"(?P<after>[%°{_CURRENCY}\pL][\pL/]*|)\)?$"
)
_PLAINLY_A_FRACTION = re.compile(r"-?(0[.,]\d+|\d+[.,](\d\d?|\d{4,}))")


@dataclass
class NumberColumn:
    """Converts a column to floats."""

    kind: ClassVar[str] = "number"
    missing: Collection[str] = ()
    decimal: str | None = None  # None until a value shows it
    unit: Sequence[str] = ("", "")  # the text before and after each number
    expects_comma: bool = False  # semicolons hint at decimal commas, so 1.234 is not guessed at
    is_in_doubt: bool = False

    def __call__(self, values: pa.Array) -> np.ndarray:
        floats = self.plain(values)
        if floats is None:
            values = trimmed(values, self.missing)
            floats = self.plain(values)
        if floats is None:
            floats = self._written(values)
        floats = self.without_markers(floats)
        if not _is_exact(floats):
            refuse(values, np.isinf(floats), "is infinite. Correct it or list it in `missing`")
            is_rounded = rounded_identifiers(values, self.missing) & (np.abs(floats) >= EXACT_BELOW)
            refuse(values, is_rounded, "has more digits than a number can hold", is_misfit=True)
        return floats

    def plain(self, values: pa.Array) -> np.ndarray | None:
        """Convert plainly written numbers, the usual case. Return None if any is not."""
        kind = values.type
        if types.is_duration(kind) or types.is_time(kind):
            ticks = values.view(pa.int32() if kind.bit_width == 32 else pa.int64())
            return ticks.to_numpy(zero_copy_only=False) / float(_PER_SECOND[kind.unit])
        if types.is_decimal(kind):
            values = values.cast(pa.string())  # rounds as the same number in a CSV does
        elif types.is_temporal(kind):
            return None
        elif is_text(values) and (self.decimal == "," or (self.expects_comma and not self.decimal)):
            # Edited as one run of bytes, which is far quicker than value by value.
            nulls, offsets, text = buffers_of(values)
            if b"." in text or (b"," in text and not self.decimal):
                return None
            buffers = [nulls, offsets, pa.py_buffer(text.replace(b",", b"."))]
            values = pa.Array.from_buffers(kind, len(values), buffers)
        with suppress(pa.ArrowInvalid):
            if is_text(values) and len(values) > 500:
                values[:8].cast(pa.float64())  # a long cast that fails is slow
            return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        return None

    def without_markers(self, floats: np.ndarray) -> np.ndarray:
        """A number listed as missing is so however it is written: -999, -999.0."""
        markers = _numbers_among(tuple(self.missing))
        return np.where(np.isin(floats, markers), np.nan, floats) if markers else floats

    @property
    def is_unclear(self) -> bool:
        return self.is_in_doubt and not self.decimal

    def study(self, values: pa.Array) -> None:
        """Take the decimal mark from values that show it, or note that they leave it in doubt."""
        text = b"" if self.decimal else buffers_of(values)[2]
        marks = [mark for mark in ".," if mark.encode() in text]
        first = filter(None, values[:10].to_pylist()) if len(marks) == 1 else []
        if any(map(_PLAINLY_A_FRACTION.fullmatch, first)):
            self.decimal = marks[0]
        elif marks:
            bare = self.bare(values)
            point, comma = is_number(bare, "."), is_number(bare, ",")
            only_point, only_comma = (point & ~comma).sum(), (comma & ~point).sum()
            if only_point or only_comma:
                self.decimal = "." if only_point >= only_comma else ","
            self.is_in_doubt |= self.expects_comma or "," in marks

    def bare(self, values: pa.Array) -> pa.Array:
        """Remove the unit, and bring digits and minus signs to their plain form."""
        values = _typewritten(values)
        before, after = map(re.escape, self.unit)
        if before:
            values = pc.replace_substring_regex(values, rf"^([-+(]?){before} ?", r"\1")
        if after:
            values = pc.replace_substring_regex(values, rf" ?{after}(\)?)$", r"\1")
        return pc.replace_substring_regex(values, r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2")

    def _written(self, values: pa.Array) -> np.ndarray:
        if self.expects_comma:
            self.study(values)
        bare = self.bare(values)
        if not self.decimal:
            refuse(
                values,
                matches(bare, rf"^[-+]?[1-9]\d?\d?[,{'.' * self.expects_comma}]\d\d\d$"),
                "could be a fraction or a number of thousands; set `decimal` to '.' or ','",
            )
        if (bad := ~is_number(bare, self.decimal) & np.asarray(bare.is_valid())).any():
            has_comma = bad & is_number(bare, ",")
            refuse(values, has_comma, "has a comma, unlike the numbers above it; set `decimal`")
            refuse(values, bad, "is not a number like the others in its column", is_misfit=True)
        bare = pc.replace_substring_regex(bare, f"[{_GROUPING[self.decimal]}]", "")
        return pc.replace_substring(bare, ",", ".").cast(pa.float64()).to_numpy(False)


def plain_together(
    converters: Mapping[str, Any], columns: Mapping[str, pa.Array]
) -> Iterator[tuple[list[str], np.ndarray]]:
    """Convert columns of plain numbers in one call, as a wide table's many calls are slow.

    Yields names, and an array with a row for each. Columns left out need their own converters.
    """
    groups = defaultdict(list)
    for name, converter in converters.items():
        if isinstance(converter, NumberColumn) and not any(converter.unit):
            groups[converter.decimal, columns[name].type].append(name)
    for names in groups.values():
        converter, values = converters[names[0]], pa.concat_arrays([columns[n] for n in names])
        floats = converter.plain(values)
        if floats is None and is_text(values):
            floats = converter.plain(blank_out(values, converter.missing))
        if floats is not None and _is_exact(floats):
            yield names, converter.without_markers(floats).reshape(len(names), -1)


def is_number(bare: pa.Array, decimal: str | None) -> np.ndarray:
    point = re.escape(decimal or ".")
    grouped = "|".join(
        rf"[1-9]\d{{0,2}}({mark}\d{{2,3}})*{mark}\d{{3}}"
        for mark in map(re.escape, _GROUPING[decimal])
    )
    number = rf"(\d+|{grouped})({point}\d*)?|{point}\d+"
    return matches(bare, rf"^[-+]?(({number})([eE][-+]?\d+)?|(?i:inf|infinity|nan))$")


def is_any_number(bare: pa.Array) -> np.ndarray:
    return is_number(bare, ".") | is_number(bare, ",")


def starts_whole(values: pa.Array) -> bool:
    if is_text(values):
        return not any(mark in word for word in values[:3].to_pylist() if word for mark in ".,")
    return types.is_integer(values.type) or getattr(values.type, "scale", None) == 0


def rounded_identifiers(values: pa.Array, missing: Collection[str]) -> np.ndarray:
    """In a column of whole numbers, mark those whose last digits a float would change."""
    text = values.cast(pa.string())
    if (pc.max(pc.binary_length(text)).as_py() or 0) < 16:
        return np.zeros(len(text), bool)
    text = trimmed(text, missing)
    is_long = matches(text, r"^-?(9\d{15}|\d{17,})$")
    if not is_long.any() or matches(text.drop_null(), r"^-?\d+$").mean() <= 0.5:
        return np.zeros(len(text), bool)
    is_long[is_long] = [Decimal(word) != float(word) for word in text.filter(is_long).to_pylist()]
    return is_long


def common_unit(values: pa.Array) -> tuple[str, str]:
    """Return the currency sign or unit that nearly all of `values` carry, if there is one."""
    sample = _typewritten(values[:200])
    found = pc.extract_regex(sample, _UNIT).drop_null().to_pylist()
    for unit, count in Counter((f["before"], f["after"]) for f in found).most_common(1):
        if count > 0.9 * len(sample):
            return unit
    return "", ""


def _is_exact(floats: np.ndarray) -> bool:
    lowest, highest = np.fmin.reduce(floats, initial=0), np.fmax.reduce(floats, initial=0)
    return bool(max(-lowest, highest) < EXACT_BELOW)


@cache
def _numbers_among(markers: tuple[str, ...]) -> list[float]:
    return [float(m) for m in markers if re.fullmatch(r"(?ai)-?(\d+\.?\d*(e[-+]?\d+)?|inf)", m)]


def _typewritten(values: pa.Array) -> pa.Array:
    if not pc.string_is_ascii(values).false_count:
        return values
    values = pc.replace_substring(pc.utf8_normalize(values, "NFKC"), "\u2212", "-")
    return pc.replace_substring(values, "\u2019", "'")
