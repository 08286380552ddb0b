"""Dates, times of day and their zones."""

import zoneinfo
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skstream_ep.io._source import matches, refuse, trimmed

Times = tuple[np.ndarray, np.ndarray]  # as written, or NaT; and seconds ahead of UTC, or NaN

_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?P<zone>(?:z|utc|gmt)?(?:[-+][\d:]{1,5})?)"
)
_DAY = r"\d+[-/.]\d+[-/.]\d+|\d+\.?[- /][a-z]{3,9}\.?[- /]\d+|[a-z]{3,9}\.? \d+,? \d+"
# pandas' formats for a day whose parts are set off by spaces.
_FORMATS = ["%Y %m %d", "%d %b %Y", "%d %b %y", "%b %d %Y", "%b %d %y"]
_ORDERED_FORMATS = {None: [], "dmy": ["%d %m %Y", "%d %m %y"], "mdy": ["%m %d %Y", "%m %d %y"]}
_ZONE_HOURS = {
    "z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2,
    "eet": 2, "eest": 3, "msk": 3, "hkt": 8, "sgt": 8, "awst": 8, "jst": 9, "kst": 9,
    "acst": 9.5, "acdt": 10.5, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13, "brt": -3,
    "ast": -4, "adt": -3, "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6,
    "pst": -8, "pdt": -7, "akst": -9, "akdt": -8, "hst": -10,
}  # fmt: skip
# Many zones share their rules; these name the commonest ones.
_USUAL_ZONES = (
    "Europe/Berlin Europe/London Europe/Athens America/New_York America/Chicago America/Denver "
    "America/Los_Angeles Australia/Sydney"
)


@dataclass
class DateColumn:
    """Converts a column to datetimes."""

    kind: ClassVar[str] = "date"
    missing: Collection[str] = ()
    date_order: str | None = None  # of 01/02/2024; None until a value shows it
    likely_order: str | None = None  # serves if no value ever does
    zone: str | None = None
    is_in_doubt: bool = False
    may_change_offset: bool = False
    offsets: list[pd.Series] = field(default_factory=list)  # seconds ahead of UTC, by instant

    def __call__(self, values: pa.Array) -> Any:
        if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
            written, offsets = self._typed(values)
        else:
            written, offsets = self.parse(values := trimmed(values, self.missing))
            if (bad := np.isnat(written) & np.asarray(values.is_valid())).any():
                self.explain(values, bad)
        instants = written - duration(np.nan_to_num(offsets))
        if self.zone is None:
            return instants
        stamps = pd.DatetimeIndex(instants, tz="UTC").tz_convert(self.zone).array.copy()
        if (is_local := np.isnan(offsets) & ~np.isnat(written)).any():
            local = pd.DatetimeIndex(written[is_local])
            is_summer = np.ones(len(local), bool)  # for the hour that comes twice
            stamps[is_local] = local.tz_localize(stamps.tz, is_summer, "shift_forward")
        return stamps

    def parse(self, values: pa.Array) -> Times:
        return read_iso(values) or read_dates(values, self.date_order or self.likely_order)

    def explain(self, values: pa.Array, bad: np.ndarray) -> None:
        if not (self.date_order or self.likely_order):
            doubt = "could have the day or the month first; set `date_order` to dmy or mdy"
            refuse(values, bad & are_dates(values), doubt)
        refuse(values, bad, "is not a date like the others in its column", is_misfit=True)

    @property
    def is_unclear(self) -> bool:
        return (self.is_in_doubt and not self.date_order) or self.may_change_offset

    def study(self, values: pa.Array) -> None:
        """Take the order of day and month from values that show it, and gather the offsets."""
        if not self.date_order and matches(values, r"^\d\d?[-/.]\d").any():
            readings = {order: read_dates(values, order)[0] for order in ("dmy", "mdy")}
            n_dmy, n_mdy = ((~np.isnat(times)).sum() for times in readings.values())
            self.date_order = None if n_dmy == n_mdy else "dmy" if n_dmy > n_mdy else "mdy"
            self.likely_order = self.likely_order or _likely_order(values, readings)
            self.is_in_doubt = True
        self.gather_offsets(values)

    def gather_offsets(self, values: pa.Array) -> None:
        written, offsets = self.parse(values)
        if np.isnan(offsets).all():
            return
        seen = pd.Series(offsets, written - duration(offsets)).sort_index()
        seen = seen[seen.index.notna()]
        # The first and last instant of each offset in a day pin down when the clocks change.
        keys = pd.Index(seen.index.to_numpy("M8[D]") + duration(seen.to_numpy()))
        self.offsets.append(seen[~keys.duplicated() | ~keys.duplicated("last")])
        self.may_change_offset |= not matches(values[:100], "(?i)(z|utc)$").all()

    def settle_zone(self, known: str | None) -> None:
        """Choose a zone in which every time reads as it was written; failing that, UTC."""
        self.zone = self.zone or known
        if not self.offsets:
            return
        seen, self.offsets = pd.concat(self.offsets), []
        instants, written = seen.index.tz_localize("UTC"), seen.index + duration(seen.to_numpy())
        for zone in _zones(self.zone, seen.unique()):
            self.zone = zone
            if (instants.tz_convert(zone).tz_localize(None) == written).all():
                break

    def _typed(self, values: pa.Array) -> Times:
        exactly = pc.CastOptions(pa.timestamp("us"), allow_time_truncate=True)
        stamps = values.cast(options=exactly).to_numpy(zero_copy_only=False)
        if listed := [marker for marker in self.missing if marker[:1].isdigit()]:
            markers = self.parse(pa.array(listed))[0]
            stamps = np.where(np.isin(stamps, markers), np.datetime64("NaT", "us"), stamps)
        return stamps, np.full(len(stamps), 0 if getattr(values.type, "tz", None) else np.nan)


@dataclass
class ClockColumn:
    """Converts times of day to seconds since midnight."""

    kind: ClassVar[str] = "number"
    is_unclear: ClassVar[bool] = False
    missing: Collection[str] = ()

    def __call__(self, values: pa.Array) -> np.ndarray:
        seconds = self.parse(values := trimmed(values, self.missing))
        bad = np.isnan(seconds) & np.asarray(values.is_valid())
        refuse(values, bad, "is not a time like the others in its column", is_misfit=True)
        return seconds

    def parse(self, values: pa.Array) -> np.ndarray:
        seconds, offsets = read_clock(extract(values, f"^{_CLOCK}$"))
        return seconds - np.nan_to_num(offsets)


def read_iso(values: pa.Array) -> Times | None:
    """Read ISO 8601, the usual case, six times as fast as pandas. None if any value is not."""
    for zone in None, "UTC":
        with suppress(pa.ArrowInvalid):
            values[:8].cast(pa.timestamp("us", zone))  # a long cast that fails is slow
            instants = values.cast(pa.timestamp("us", zone)).to_numpy(zero_copy_only=False)
            if zone is None:
                return instants, np.full(len(instants), np.nan)
            ends = pc.ascii_ltrim(pc.utf8_slice_codeunits(values, -6), "0123456789:. T")
            offsets = _offsets(ends)
            return instants + duration(offsets), offsets
    return None


def read_dates(values: pa.Array, order: str | None) -> Times:
    fields = extract(values, rf"^(?P<day>{_DAY})(?:(?:t|,? +){_CLOCK})?$")
    coded = fields["day"].dictionary_encode()
    text = pc.replace_substring_regex(coded.dictionary, r"([a-z]{3})[a-z]*", r"\1")
    text = pc.replace_substring_regex(text, "[-/., ]+", " ")
    days = np.full(len(text) + 1, np.datetime64("NaT", "us"))
    for form in _ORDERED_FORMATS[order] + _FORMATS:
        if len(unread := np.flatnonzero(np.isnat(days[:-1]))):
            days[unread] = to_days(text.take(unread), form)
    seconds, offsets = read_clock(fields)
    return days[coded.indices.fill_null(-1).to_numpy()] + duration(seconds), offsets


def are_dates(values: pa.Array) -> np.ndarray:
    """Which values are dates, with either the day or the month first."""
    is_date = ~np.isnat(read_dates(values, "dmy")[0])
    return is_date if is_date.all() else is_date | ~np.isnat(read_dates(values, "mdy")[0])


def extract(values: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """The pattern's groups in lower case: "" where one is left out, null where nothing matches."""
    text = pc.ascii_lower(values)
    if pc.string_is_ascii(text).false_count:
        text = pc.replace_substring_regex(text, "[\u00a0\u202f]", " ")
    parts = pc.extract_regex(text, pattern)
    return dict(zip((group.name for group in parts.type), parts.flatten(), strict=True))


def read_clock(fields: Mapping[str, pa.Array]) -> tuple[np.ndarray, np.ndarray]:
    """Return seconds since midnight, and the offsets. pandas is three times as slow at this."""
    hour, minute, second = (figures(fields[name]) for name in ("hour", "minute", "second"))
    is_am, is_pm = (_equals(fields["half"], half) for half in ("am", "pm"))
    offsets = _offsets(fields["zone"])
    is_valid = (hour <= np.where(is_am | is_pm, 12, 24)) & (minute < 60) & (second < 61)
    is_valid &= _equals(fields["zone"], "") | ~np.isnan(offsets)
    hour = np.where(is_am | is_pm, hour % 12 + 12 * is_pm, hour)
    return np.where(is_valid, (hour * 60 + minute) * 60 + second, np.nan), offsets


def figures(values: pa.Array) -> np.ndarray:
    """Read a group of digits: 0 where it was left out, NaN where nothing matched."""
    return pc.if_else(_equals(values, ""), "0", values).cast(pa.float64()).to_numpy(False)


def duration(seconds: np.ndarray) -> np.ndarray:
    return np.rint(seconds * 1e6).astype("m8[us]")


def to_days(text: pa.Array, form: str) -> np.ndarray:
    return pd.to_datetime(text.to_numpy(False), format=form, errors="coerce").to_numpy("M8[us]")


def _equals(values: pa.Array, text: str) -> np.ndarray:
    return np.asarray(pc.equal(values, text).fill_null(False))


def _offsets(zones: pa.Array) -> np.ndarray:
    def seconds(zone: str) -> float:
        if zone.isalpha() or not zone:
            return 3600 * _ZONE_HOURS.get(zone.lower(), np.nan)
        time = pd.to_datetime(
            f"2000-01-01T00:00{zone.lstrip('gmtucz')}", "coerce", format="ISO8601"
        )
        return np.nan if pd.isna(time) else time.utcoffset().total_seconds()

    coded = zones.fill_null("").dictionary_encode()
    return np.array([seconds(zone) for zone in coded.dictionary.to_pylist()])[coded.indices]


def _likely_order(values: pa.Array, readings: Mapping[str, np.ndarray]) -> str | None:
    """Points follow the day. Times that run on through midnight do not jump by a month."""
    if matches(values, r"^\d\d?\.\d\d?\.\d{4}").all():
        return "dmy"
    gaps = {order: np.diff(np.sort(times)) for order, times in readings.items()}
    unbroken = [order for order in gaps if not (gaps[order] > np.timedelta64(12, "h")).any()]
    return unbroken[0] if len(unbroken) == 1 else None


def _zones(known: str | None, offsets: np.ndarray) -> Iterator[str]:
    if known:
        yield known
    if len(offsets) == 1 and offsets[0]:
        hours, minutes = divmod(abs(int(offsets[0])) // 60, 60)
        yield f"{'-' if offsets[0] < 0 else '+'}{hours:02}:{minutes:02}"
    elif len(offsets) == 2:
        yield from _USUAL_ZONES.split()
        yield from sorted(zone for zone in zoneinfo.available_timezones() if "/" in zone)
    yield "UTC"
