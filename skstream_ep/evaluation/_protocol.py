"""The rules of an evaluation, checked before any row is read."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from skstream_ep.evaluation._periods import Period
from skstream_ep.evaluation._times import (
    Timeline,
    as_array,
    as_duration,
    duration_text,
    is_duration,
)
from skstream_ep.evaluation.metrics import as_metrics


@dataclass
class Protocol:
    """The arguments of `prequential` that hold for every model and stream."""

    block_size: int | None = None
    time: Any = None
    period: Any = None
    time_zone: Any = None
    delay: Any = 0
    label_time: Any = None
    labelled: Any = 1.0
    drop: Any = ()
    sample_weight: Any = None
    metrics: Any = None
    classes: Any = None
    pos_label: Any = None
    adapt: bool = True
    warm_start: bool = False

    def __post_init__(self) -> None:
        size = self.block_size
        if size is not None and not (isinstance(size, Integral) and int(size) > 0):
            raise ValueError(f"block_size must be a positive integer or None; got {size!r}.")
        if size is not None and self.period is not None:
            raise ValueError("Pass block_size or period, not both: a period is one block.")
        self.period = None if self.period is None else Period(self.period)
        self.delay, self.labelled = _checked_delay(self.delay), _checked_labelled(self.labelled)
        self.has_duration = self.delay.dtype.kind == "m"
        self.has_delay = bool(self.delay.ndim or self.delay.astype(bool))
        self.gives_all_labels = bool(self.labelled.ndim == 0 and self.labelled == 1)
        if self.sample_weight is not None and not is_row_array(self.sample_weight):
            raise ValueError(f"sample_weight must be an array; got {self.sample_weight!r}.")
        self.drop = list(self.drop) if np.ndim(self.drop) else [self.drop]
        self.metrics = as_metrics(self.metrics)
        if self.time_zone is not None:
            try:
                self.time_zone = pd.Timestamp(0, tz=self.time_zone).tz
            except (KeyError, TypeError, ValueError) as error:
                raise ValueError(f"Unknown time_zone {self.time_zone!r}.") from error
        for name in ("period", "time_zone", "label_time", "delay"):
            is_given = self.has_duration if name == "delay" else getattr(self, name) is not None
            if is_given and self.time is None:
                raise ValueError(f"This {name} needs each row's time. Name its column in `time`.")

    def waits_in_time(self, timeline: Timeline) -> bool:
        """Whether delays are in time, not rows. Refuses lengths that do not suit the times."""
        if timeline.is_numeric:
            if self.has_duration or (self.period and not self.period.is_numeric):
                raise ValueError(
                    "time holds plain numbers, so period and delay must be numbers in its units. "
                    "Or convert it to dates, as pandas.to_datetime(time, unit='s') does."
                )
        elif self.period and self.period.is_numeric:
            raise ValueError('time holds dates, so period must be a length such as "1D".')
        elif self.label_time is not None and self.has_delay and not self.has_duration:
            raise ValueError('With label_time, delay must be a duration such as "7D", not rows.')
        in_units = timeline.is_numeric and self.has_delay
        return self.label_time is not None or self.has_duration or in_units

    def label_note(self, by_time: bool) -> str:
        """Say when the models got their labels, if not all of them and at once."""
        notes = []
        if self.label_time is not None or self.delay.ndim:
            notes.append("Each label arrived at its own time.")
        elif self.has_duration and self.has_delay:
            notes.append(f"Labels arrived {duration_text(self.delay)} late.")
        elif self.has_delay:
            notes.append(
                f"Labels arrived {self.delay:,.12g} {'units' if by_time else 'rows'} late."
            )
        if not self.gives_all_labels:
            notes.append(f"The models got {100 * self.labelled.mean():.3g}% of the labels.")
        return " ".join(notes)

    def row_arrays(self) -> dict[str, Any]:
        """The arguments that were given as one value for each row."""
        names = ("time", "label_time", "delay", "labelled", "sample_weight")
        values = {name: getattr(self, name) for name in names}
        return {name: each for name, each in values.items() if is_row_array(each)}

    def column_keys(self) -> dict[str, Any]:
        """The arguments that were given as a column's name or position."""
        keys = {"time": self.time, "label_time": self.label_time}
        return {name: k for name, k in keys.items() if k is not None and not is_row_array(k)}


def is_row_array(value: Any) -> bool:
    return (
        getattr(value, "ndim", 1) > 0 and hasattr(value, "__len__") and not isinstance(value, str)
    )


def _checked_delay(delay: Any) -> np.ndarray:
    if delay is None or isinstance(delay, pd.offsets.BaseOffset):
        delay = getattr(delay, "freqstr", 0)
    if is_duration(delay):
        return np.asarray(as_duration(delay, "delay").to_timedelta64())
    values = np.asarray(as_array(delay) if is_row_array(delay) else delay)
    if (
        values.ndim <= 1
        and values.dtype.kind == "m"
        and not (values < np.timedelta64(0, "s")).any()
    ):
        return values
    if values.ndim <= 1 and values.dtype.kind in "iuf" and (values >= 0).all():
        return values.astype(float)
    raise ValueError(
        'delay must be a number of rows or a duration such as "7D", or one for each row, and not '
        "negative."
    )


def _checked_labelled(labelled: Any) -> np.ndarray:
    values = np.asarray(labelled)
    is_share = values.ndim == 0 and values.dtype.kind in "iuf" and 0 < values <= 1
    if not is_share and (values.ndim != 1 or values.dtype != bool):
        raise ValueError("labelled must be a share in (0, 1], or one boolean for each row.")
    return values
