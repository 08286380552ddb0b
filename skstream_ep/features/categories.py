"""Small whole numbers for the values of nominal columns."""

from itertools import pairwise, repeat

import numpy as np
import pandas as pd

from skstream_ep.features.records import Records

FREE_CODES = 64  # after so many, a value must come twice in a step to get one
MAX_CODES = 1000


class CategoryCodes:
    """Codes in order of first appearance. They are never taken back: later values go without."""

    def __init__(self) -> None:
        self.codes: dict[int, dict[str, int]] = {}

    def transform(self, records: Records) -> np.ndarray:
        """The codes of the nominal columns; NaN for a value that has none."""
        return self._lookup(records)[records.cells(records.nominal)]

    def learn(self, records: Records) -> np.ndarray:
        """Give codes to new values, and return what `transform` then would."""
        lookup, cells = self._lookup(records), records.cells(records.nominal)
        new = cells[np.isnan(lookup)[cells] & (cells >= 0)]
        if len(new):
            order = pd.unique(new)
            repeats = np.bincount(new)[order] > 1
            owners = records.owners[order].tolist()
            for i, j, is_repeated in zip(order.tolist(), owners, repeats.tolist(), strict=True):
                codes = self.codes.setdefault(j, {})
                if len(codes) < (MAX_CODES if is_repeated else FREE_CODES):
                    lookup[i] = codes.setdefault(records.strings[i], len(codes))
        return lookup[cells]

    def _lookup(self, records: Records) -> np.ndarray:
        """The code of each string, and then NaN for a missing cell."""
        owners, found = records.owners, list[float]()
        edges = np.flatnonzero(np.diff(owners, prepend=-1, append=-1)).tolist()
        for start, stop in pairwise(edges):  # each run of one column's strings
            codes = self.codes.get(owners.item(start), {})
            found += map(codes.get, records.strings[start:stop], repeat(np.nan))
        return np.array([*found, np.nan])
