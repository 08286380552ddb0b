"""What a date says: its place in the day, the week and the year, and its gaps from other dates."""

import numpy as np

from skstream_ep.features.base import Feature, Outlook, Source
from skstream_ep.features.records import LabelledRecords, Records

HOUR, DAY, YEAR = 3600, 86_400, 31_556_952  # seconds
CYCLE_PLACES, SEASON_PLACES = slice(1, 5), slice(3, 5)  # among a date's features
THURSDAY = 3  # the first day of 1970
GROWTH_HALF_LIFE = 8  # steps
MIN_GROWTH = 0.6  # the share of steps that are later than those before, in a column that grows


class Calendar(Source):
    """The features of one date column. The date itself is withheld if it only grows."""

    def __init__(self, column: int, others: dict[int, str]) -> None:
        self.column, self.others = column, others
        self.first_mark = self.latest = np.nan  # the first and the last step's median
        self.late_mark = self.growth = self.n_steps = 0.0

    @property
    def grows(self) -> bool:
        return self.growth >= MIN_GROWTH

    @property
    def is_young(self) -> bool:
        """Whether no season has come round again, so that a season only stands for the date."""
        return bool(self.latest - self.first_mark < YEAR)

    def features(self, n_classes: int) -> list[Feature]:
        names = [
            "hour",
            "season_sin",
            "season_cos",
            *map("days_after_{}".format, self.others.values()),
        ]
        date, weekday = Feature(self.column, ""), Feature(self.column, "weekday", arity=7)
        return [date, weekday, *(Feature(self.column, name) for name in names)]

    def transform(self, records: Records, outlook: Outlook) -> np.ndarray:
        seconds = records.X[:, self.column]
        days, within = np.divmod(seconds + records.offsets.get(self.column, 0), DAY)
        angle = 2 * np.pi * DAY / YEAR * days
        gaps = [(seconds - records.X[:, other]) / DAY for other in self.others]
        date = seconds * np.nan if self.grows else seconds
        parts = [date, (days + THURSDAY) % 7, within / HOUR, np.sin(angle), np.cos(angle), *gaps]
        return np.array(parts).T

    def learn(self, rows: LabelledRecords, outlook: Outlook) -> np.ndarray:
        seconds = rows.records.X[:, self.column]
        seconds = seconds[~np.isnan(seconds)]
        if len(seconds) and not self.n_steps:
            self.late_mark = _quantile(seconds[: len(seconds) // 2 + 1], 0.75)
            seconds = seconds[len(seconds) // 2 :]
        if len(seconds):
            self.n_steps += 1
            self.latest = _quantile(seconds, 0.5)
            self.first_mark = np.fmin(self.first_mark, self.latest)
            is_later = self.latest >= self.late_mark
            self.growth += (is_later - self.growth) / min(self.n_steps, GROWTH_HALF_LIFE)
            # The mark trails far behind, so that dates which grow slowly or loosely are caught too.
            self.late_mark += (_quantile(seconds, 0.75) - self.late_mark) / (self.n_steps + 1)
        return self.transform(rows.records, outlook)


def _quantile(values: np.ndarray, share: float) -> float:
    at = int(share * len(values))
    return float(np.partition(values, at)[at])
