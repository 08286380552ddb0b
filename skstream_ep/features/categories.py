"""Small whole numbers for the values of nominal columns."""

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
        codes, none = self.codes, dict[str, int]()
        values = zip(records.owners.tolist(), records.strings, strict=True)
        return np.array([*[codes.get(j, none).get(text, np.nan) for j, text in values], np.nan])
