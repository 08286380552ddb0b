"""Training rows in the form that the user gave them, with the metadata that goes with them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from skstream_ep._data.labels import checked_weights
from skstream_ep._data.slicing import join_rows, label_vector, n_rows_of, slice_rows, take_rows


@dataclass(frozen=True)
class TrainingRows:
    """Rows of any type, for estimators that pass them on to others."""

    X: Any
    y: np.ndarray
    by_row: dict[str, Any] = field(default_factory=dict)  # metadata with a value for each row
    by_call: dict[str, Any] = field(default_factory=dict)  # any other

    @classmethod
    def of(cls, X: Any, y: Any, metadata: dict[str, Any]) -> TrainingRows:
        rows = cls(X, label_vector(X, y))
        for name, value in metadata.items():
            if _is_weight(name):
                rows.by_row[name] = checked_weights(value, len(rows))
            else:
                is_array = isinstance(value, list) or bool(getattr(value, "shape", None))
                is_by_row = is_array and n_rows_of(value) == len(rows)
                (rows.by_row if is_by_row else rows.by_call)[name] = value
        return rows

    def __len__(self) -> int:
        return len(self.y)

    @property
    def metadata(self) -> dict[str, Any]:
        return self.by_call | self.by_row

    def take(self, rows: slice | np.ndarray) -> TrainingRows:
        """A slice of the rows, or a copy of those at some positions."""
        if isinstance(rows, slice) and rows.stop - rows.start == len(self):
            return self

        def pick(values: Any) -> Any:
            if isinstance(rows, slice):
                return slice_rows(values, rows.start, rows.stop)
            return take_rows(values, rows)

        by_row = {name: pick(values) for name, values in self.by_row.items()}
        return TrainingRows(pick(self.X), self.y[rows], by_row, self.by_call)

    @staticmethod
    def join(parts: Sequence[TrainingRows]) -> TrainingRows:
        """The rows of all the parts, as a copy."""
        if len(parts) == 1:
            return parts[0].take(np.arange(len(parts[0])))
        names = {name for part in parts for name in part.by_row}
        by_row = {name: join_rows([part._by_row(name) for part in parts]) for name in names}
        X, y = join_rows([part.X for part in parts]), join_rows([part.y for part in parts])
        return TrainingRows(X, y, by_row, parts[-1].by_call)

    def _by_row(self, name: str) -> Any:
        if name not in self.by_row and not _is_weight(name):
            raise ValueError(f"{name} was given with only some of the calls that make one block.")
        return self.by_row[name] if name in self.by_row else np.ones(len(self))


def _is_weight(name: str) -> bool:
    return name.rpartition("__")[2] == "sample_weight"
