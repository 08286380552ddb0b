"""Dates and times of day."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skstream_ep.io._source import refuse, trimmed

_MONTH_NAMES = "jan feb mar apr may jun jul aug sep oct nov dec"
_MONTHS = pa.array(_MONTH_NAMES.split())
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?:(?P<zone_hour>[-+]\d\d):?(?P<zone_minute>\d\d)?)?"
)
_NAME = r"(?P<month>[a-z]{3})[a-z]{0,6}\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DAYS = {
    "ymd": r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    "dmy": rf"(?P<day>\d\d?)[-/.](?P<month>\d\d?)[-/.]{_YEAR}",
    "mdy": rf"(?P<month>\d\d?)[-/.](?P<day>\d\d?)[-/.]{_YEAR}",
    "d-name-y": rf"(?P<day>\d\d?)\.?[- /]{_NAME}[- /]{_YEAR}",
    "name-d-y": rf"{_NAME} (?P<day>\d\d?),? {_YEAR}",
}
_PATTERNS = {order: f"^{day}(?:(?:t|,? +){_CLOCK})?$" for order, day in _DAYS.items()}
_PATTERNS["clock"] = f"^{_CLOCK}$"
ORDERS = list(_PATTERNS)
NOT_A_DATE = (
    "is not a date like the others in its column. Correct it, list it in `missing`, "
    "or name the column in `categorical` or `drop`"
)
_JAVA_FIELDS = {
    "yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "H": "%H",
    "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p", "EEEE": "%A", "E": "%a", "Z": "%z",
    "X": "%z", "z": "%Z", "D": "%j", "y": "%Y",
}  # fmt: skip


@dataclass(frozen=True)
class Dates:
    """Converts a column to datetimes, in UTC where a zone is given, or a clock to seconds."""

    order: str
    missing: Collection[str] = ()

    def __call__(self, values: pa.Array) -> np.ndarray:
        if self.order == "ymd":
            with suppress(pa.ArrowInvalid):
                stamps = values.cast(pa.timestamp("us"), safe=False)
                return stamps.to_numpy(zero_copy_only=False)
        values = trimmed(values, self.missing)
        stamps = self.parse(values)
        refuse(values, np.isnan(stamps) & np.asarray(values.is_valid()), NOT_A_DATE)
        return stamps

    def parse(self, values: pa.Array) -> np.ndarray:
        """Return NaT or NaN for whatever is not a date in this order."""
        text = pc.replace_substring_regex(pc.ascii_lower(values), "[\u00a0\u202f]", " ")
        parts = pc.extract_regex(text, _PATTERNS[self.order])
        fields = dict(zip((field.name for field in parts.type), parts.flatten(), strict=True))
        seconds = _seconds(fields)
        if self.order == "clock":
            return seconds
        year, day = _figures(fields["year"]), _figures(fields["day"])
        year = np.where(year < 69, year + 2000, np.where(year < 100, year + 1900, year))
        if "name" in self.order:
            month = _figures(pc.index_in(fields["month"], _MONTHS)) + 1
        else:
            month = _figures(fields["month"])
        months = np.nan_to_num((year - 1970) * 12 + month - 1).astype(np.int64).view("M8[M]")
        days = months.astype("M8[D]") + np.nan_to_num(day - 1).astype(np.int64)
        stamps = days.astype("M8[us]") + np.rint(np.nan_to_num(seconds) * 1e6).astype(np.int64)
        is_valid = (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)
        stamps[~is_valid | np.isnan(seconds)] = np.datetime64("NaT", "us")
        return stamps


def _figures(values: pa.Array) -> np.ndarray:
    """Read a field of the pattern: 0 where it was left out, NaN where nothing matched."""
    if pa.types.is_string(values.type):
        values = pc.if_else(pc.equal(values, ""), "0", values)
    return values.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _seconds(fields: dict[str, pa.Array]) -> np.ndarray:
    hour, minute, second, zone_hour, zone_minute = (
        _figures(fields[name]) for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    is_am, is_pm = (np.asarray(pc.equal(fields["half"], h).fill_null(False)) for h in ("am", "pm"))
    is_valid = (hour <= np.where(is_am | is_pm, 12, 24)) & (minute < 60) & (second < 61)
    hour = np.where(is_am | is_pm, hour % 12 + 12 * is_pm, hour)
    minutes = (hour - zone_hour) * 60 + minute - np.copysign(zone_minute, zone_hour)
    return np.where(is_valid, minutes * 60 + second, np.nan)


@dataclass(frozen=True)
class JavaDates:
    """Converts a column by the SimpleDateFormat pattern that an ARFF header gives."""

    pattern: str | None

    def __call__(self, values: pa.Array) -> np.ndarray:
        if self.pattern is None:
            return Dates("ymd")(values)
        form = re.sub(r"'([^']*)'|([A-Za-z])\2*|%", _translate, self.pattern)
        text = values.to_numpy(zero_copy_only=False)
        stamps = pd.to_datetime(text, format=form, errors="coerce", utc=True)
        is_bad = stamps.isna() & np.asarray(values.is_valid())
        refuse(values, is_bad, f"does not fit the declared date format {self.pattern!r}")
        return stamps.tz_localize(None).to_numpy("M8[us]")


def _translate(match: re.Match[str]) -> str:
    if match[2] is None:
        return (match[0].strip("'") or "'").replace("%", "%%")
    if match[2] not in _JAVA_FIELDS:
        raise ValueError(f"the letter {match[2]!r} in the date format {match.string!r} is unknown")
    return _JAVA_FIELDS.get(match[0], _JAVA_FIELDS[match[2]])
