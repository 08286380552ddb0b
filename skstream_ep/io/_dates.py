"""Dates, times of day and their zones."""

import zoneinfo
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skstream_ep.io._source import blank_out, matches, refuse, trimmed

OFFSET = r"(?P<zone_hour>[-+](?:[01]?\d|2[0-3])):?(?P<zone_minute>[0-5]\d)?"
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    rf" ?(?P<utc>z|utc|gmt)?(?:{OFFSET})?"
)
_DAY = r"\d+[-/.]\d+[-/.]\d+|\d+\.?[- /][a-z]{3,9}\.?[- /]\d+|[a-z]{3,9}\.? \d+,? \d+"
_DATE = rf"^(?P<day>{_DAY})(?:(?:t|,? +){_CLOCK})?$"
# pandas' formats for a day whose parts are set off by spaces.
_FORMATS = {
    None: ["%Y %m %d", "%d %b %Y", "%d %b %y", "%b %d %Y", "%b %d %y"],
    "dmy": ["%d %m %Y", "%d %m %y"],
    "mdy": ["%m %d %Y", "%m %d %y"],
}
# Many zones share their rules; these name the commonest ones.
_USUAL_ZONES = (
    "Europe/Berlin Europe/London Europe/Athens America/New_York America/Chicago America/Denver "
    "America/Los_Angeles Australia/Sydney"
)


@dataclass
class DateColumn:
    """Converts a column to datetimes."""

    missing: Collection[str] = ()
    date_order: str | None = None  # of 01/02/2024; None until a value shows it
    zone: str | None = None
    is_in_doubt: bool = False
    may_change_offset: bool = False
    offsets: list[pd.Series] = field(default_factory=list)  # seconds ahead of UTC, by instant

    def __call__(self, values: pa.Array) -> Any:
        is_typed = pa.types.is_timestamp(values.type) or pa.types.is_date(values.type)
        clock_times, offsets = self._typed(values) if is_typed else self._read(values)
        instants = clock_times - duration(np.nan_to_num(offsets))
        if self.zone is None:
            return instants
        stamps = pd.DatetimeIndex(instants, tz="UTC").tz_convert(self.zone).array.copy()
        if (is_local := np.isnan(offsets) & ~np.isnat(clock_times)).any():
            local = pd.DatetimeIndex(clock_times[is_local])
            is_summer = np.ones(len(local), bool)  # for the hour that comes twice
            stamps[is_local] = local.tz_localize(stamps.tz, is_summer, "shift_forward")
        return stamps

    def parse(self, values: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """Return the times as written, NaT for what is no date, and offsets, NaN for none."""
        fields = extract(values, _DATE)
        seconds, offsets = read_clock(fields)
        return _days(fields["day"], self.date_order) + duration(seconds), offsets

    def fits(self, values: pa.Array) -> np.ndarray:
        """Which values are dates, with either the day or the month first."""
        fields = extract(values, _DATE)
        is_no_day = np.isnat(_days(fields["day"], "dmy")) & np.isnat(_days(fields["day"], "mdy"))
        return ~(is_no_day | np.isnan(read_clock(fields)[0]))

    def study(self, values: pa.Array) -> None:
        """Take the order of day and month from values that show it, and gather the offsets."""
        found = self.quickly(values)
        if self.date_order is None and found is None:
            days = extract(values, _DATE)["day"]
            n_plain, n_dmy, n_mdy = ((~np.isnat(_days(days, order))).sum() for order in _FORMATS)
            self.date_order = None if n_dmy == n_mdy else "dmy" if n_dmy > n_mdy else "mdy"
            self.is_in_doubt |= bool(n_dmy > n_plain)
        self.gather_offsets(values, *(found or self.parse(values)))

    def gather_offsets(self, values: pa.Array, times: np.ndarray, offsets: np.ndarray) -> None:
        if np.isnan(offsets).all():
            return
        seen = pd.Series(offsets, times - duration(offsets)).dropna().sort_index()
        seen = seen[seen.index.notna()]
        # The first and last instant of each offset in a day pin down when the clocks change.
        day_and_offset = seen.index.to_numpy("M8[D]").astype(np.int64) + seen.to_numpy() / 1e6
        keys = pd.Index(day_and_offset)
        self.offsets.append(seen[~keys.duplicated() | ~keys.duplicated("last")])
        self.may_change_offset |= not matches(values[:100], "(?i)(z|utc)$").all()

    def settle_zone(self) -> None:
        """Choose a zone in which every time reads as it was written; failing that, UTC."""
        if not self.offsets:
            return
        seen, self.offsets = pd.concat(self.offsets), []
        instants, written = seen.index.tz_localize("UTC"), seen.index + duration(seen.to_numpy())

        def keeps_times(zone: str) -> bool:
            return bool((instants.tz_convert(zone).tz_localize(None) == written).all())

        self.zone = next(filter(keeps_times, _zones(self.zone, seen.unique())), "UTC")

    def _read(self, values: pa.Array) -> tuple[np.ndarray, Any]:
        if found := self.quickly(values.cast(pa.string())):
            return found
        values = trimmed(values, self.missing)
        clock_times, offsets = self.quickly(values) or self.parse(values)
        if (bad := np.isnat(clock_times) & np.asarray(values.is_valid())).any():
            self.explain(values, bad)
        return clock_times, offsets

    def quickly(self, values: pa.Array) -> tuple[np.ndarray, Any] | None:
        """Read ISO 8601, the usual case. Return None if any value is not, or is a marker."""
        if any(marker[:1].isdigit() for marker in self.missing):
            values = blank_out(values, self.missing)
        stamps = _plain_iso(values)
        return _zoned_iso(values) if stamps is None else (stamps, np.full(len(stamps), np.nan))

    def explain(self, values: pa.Array, bad: np.ndarray) -> None:
        if self.date_order is None:
            doubt = "could have the day or the month first; set `date_order` to dmy or mdy"
            refuse(values, bad & self.fits(values), doubt)
        refuse(values, bad, "is not a date like the others in its column", is_misfit=True)

    def _typed(self, values: pa.Array) -> tuple[np.ndarray, Any]:
        exactly = pc.CastOptions(pa.timestamp("us"), allow_time_truncate=True)
        stamps = values.cast(options=exactly).to_numpy(zero_copy_only=False)
        if listed := [marker for marker in self.missing if marker[:1].isdigit()]:
            markers = self.parse(pa.array(listed))[0]
            stamps = np.where(np.isin(stamps, markers), np.datetime64("NaT", "us"), stamps)
        return stamps, np.full(len(stamps), 0 if getattr(values.type, "tz", None) else np.nan)


@dataclass
class ClockColumn:
    """Converts times of day to seconds since midnight."""

    missing: Collection[str] = ()

    def __call__(self, values: pa.Array) -> np.ndarray:
        values = trimmed(values, self.missing)
        seconds = self.parse(values)
        bad = np.isnan(seconds) & np.asarray(values.is_valid())
        refuse(values, bad, "is not a time like the others in its column", is_misfit=True)
        return seconds

    def parse(self, values: pa.Array) -> np.ndarray:
        seconds, offsets = read_clock(extract(values, f"^{_CLOCK}$"))
        return seconds - np.nan_to_num(offsets)


def extract(values: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """The pattern's groups in lower case: "" where one is left out, null where nothing matches."""
    text = pc.ascii_lower(values)
    if pc.string_is_ascii(text).false_count:
        text = pc.replace_substring_regex(text, "[\u00a0\u202f]", " ")
    parts = pc.extract_regex(text, pattern)
    return dict(zip((group.name for group in parts.type), parts.flatten(), strict=True))


def read_clock(fields: Mapping[str, pa.Array]) -> tuple[np.ndarray, np.ndarray]:
    """Return seconds since midnight, and the offset from UTC in seconds, NaN if none is given.

    pandas reads neither 24:00, nor a leap second, nor a column with several offsets.
    """
    hour, minute, second = (figures(fields[name]) for name in ("hour", "minute", "second"))
    is_am, is_pm = (_equals(fields["half"], half) for half in ("am", "pm"))
    is_valid = (hour <= np.where(is_am | is_pm, 12, 24)) & (minute < 60) & (second < 61)
    hour = np.where(is_am | is_pm, hour % 12 + 12 * is_pm, hour)
    return np.where(is_valid, (hour * 60 + minute) * 60 + second, np.nan), _offsets(fields)


def figures(values: pa.Array) -> np.ndarray:
    """Read a group of digits: 0 where it was left out, NaN where nothing matched."""
    return pc.if_else(_equals(values, ""), "0", values).cast(pa.float64()).to_numpy(False)


def duration(seconds: np.ndarray) -> np.ndarray:
    return np.rint(seconds * 1e6).astype("m8[us]")


def to_days(text: Any, form: str) -> np.ndarray:
    return pd.to_datetime(text, format=form, errors="coerce").to_numpy("M8[us]", copy=True)


def _equals(values: pa.Array, text: str) -> np.ndarray:
    return np.asarray(pc.equal(values, text).fill_null(False))


def _offsets(fields: Mapping[str, pa.Array]) -> np.ndarray:
    hours, minutes = figures(fields["zone_hour"]), figures(fields["zone_minute"])
    is_absent = _equals(fields["zone_hour"], "") & _equals(fields["utc"], "")
    return np.where(is_absent, np.nan, hours * 3600 + np.copysign(minutes, hours) * 60)


def _days(days: pa.Array, order: str | None) -> np.ndarray:
    coded = days.dictionary_encode()
    text = pc.replace_substring_regex(coded.dictionary, r"([a-z]{3})[a-z]*", r"\1")
    text = pc.replace_substring_regex(text, "[-/., ]+", " ").to_numpy(zero_copy_only=False)
    stamps = np.full(len(text) + 1, np.datetime64("NaT", "us"))
    for form in dict.fromkeys(_FORMATS[order] + _FORMATS[None]):
        if len(unread := np.flatnonzero(np.isnat(stamps[:-1]))):
            stamps[unread] = to_days(text[unread], form)
    return stamps[coded.indices.fill_null(-1).to_numpy()]


def _plain_iso(values: pa.Array, zone: str | None = None) -> np.ndarray | None:
    with suppress(pa.ArrowInvalid):
        values[:8].cast(pa.timestamp("us", zone))  # a cast that fails is slow
        return values.cast(pa.timestamp("us", zone)).to_numpy(zero_copy_only=False)
    return None


def _zoned_iso(values: pa.Array) -> tuple[np.ndarray, np.ndarray] | None:
    if (instants := _plain_iso(values, "UTC")) is None:
        return None
    ends = pc.ascii_ltrim(pc.utf8_slice_codeunits(values, -6), "0123456789:.").dictionary_encode()
    offsets = _offsets(extract(ends.dictionary, rf"(?:(?P<utc>z)|{OFFSET})$"))
    offsets = np.append(offsets, np.nan)[ends.indices.fill_null(-1).to_numpy()]
    return instants + duration(offsets), offsets


def _zones(known: str | None, offsets: np.ndarray) -> Iterator[str]:
    if known:
        yield known
    if len(offsets) == 1:
        hours, minutes = divmod(abs(int(offsets[0])) // 60, 60)
        yield f"{'-' if offsets[0] < 0 else '+'}{hours:02}:{minutes:02}" if offsets[0] else "UTC"
    elif len(offsets) == 2:
        yield from _USUAL_ZONES.split()
        yield from sorted(zone for zone in zoneinfo.available_timezones() if "/" in zone)
