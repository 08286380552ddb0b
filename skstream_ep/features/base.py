"""What every source of features is given, and what it must do."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from skstream_ep.features.records import LabelledRecords, Records


class Feature(NamedTuple):
    """One column of output."""

    column: int  # the user's column that it is put down to
    name: str  # empty for that column itself
    label: int = -1  # the code of the class that it speaks of, if any
    arity: int = 0  # the number of its categories; 0 for a number
    blank: float = np.nan  # what to give for NaN to classifiers that may not take it


class Outlook(NamedTuple):
    """What the stream has shown so far, and how much of that each row may know."""

    shares: np.ndarray  # of the classes
    hashes: np.ndarray  # of the records' strings, and then 0 for a missing cell
    views: np.ndarray  # for each row, an index into `view_starts`
    view_starts: np.ndarray  # the number of rows that each view has seen; the first has seen all
    lag: np.ndarray  # for each row, about how many rows have come since its view's last


class Source(ABC):
    """Makes some features from the records. A row's features never depend on its own label."""

    @abstractmethod
    def features(self, n_classes: int) -> list[Feature]:
        """The columns that `transform` and `learn` return."""

    @abstractmethod
    def transform(self, records: Records, outlook: Outlook) -> np.ndarray:
        """The features of rows that are not to be learned."""

    def learn(self, rows: LabelledRecords, outlook: Outlook) -> np.ndarray:
        """Learn the rows, and return their features from before that."""
        return self.transform(rows.records, outlook)


def shown_classes(n_classes: int, limit: int) -> range:
    """The classes that get features. Of two, the second says it all."""
    return range(1, 2) if n_classes <= 2 else range(min(n_classes, limit))
