"""Class labels and row weights: checking them, and coding labels as integers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import column_or_1d

MAX_CLASSES = 1000


@dataclass(frozen=True, eq=False)
class Labels:
    """The classes met so far. Never changed: learning a new class makes a new `Labels`.

    Codes count up in order of first appearance, so a late class disturbs no learned array.
    A class that was declared but has not appeared has no code.
    """

    classes: np.ndarray  # sorted
    codes: dict[Any, int]
    positions: np.ndarray  # of each code in `classes`

    @classmethod
    def empty(cls) -> "Labels":
        return cls(np.empty(0), {}, np.empty(0, dtype=np.intp))

    def learn(self, y: ArrayLike, declared: ArrayLike | None = None) -> tuple["Labels", np.ndarray]:
        """Return the labels with any new classes added, and the code of each row."""
        y = _as_vector(y)
        local_codes, distinct = pd.factorize(y)
        if len(y) and local_codes.min() < 0:
            raise ValueError(f"Input y contains NaN: row {local_codes.argmin()} has no label.")
        values = distinct.tolist()
        labels = self
        if any(value not in self.codes for value in values):
            labels = labels._extended(distinct.astype(y.dtype), values)
        if declared is not None:
            declared = _as_vector(declared)
            if not set(labels.classes.tolist()).issuperset(declared.tolist()):
                labels = labels._extended(declared, [])
        lookup = np.array([labels.codes[value] for value in values], dtype=np.int64)
        return labels, lookup[local_codes]

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """Return the user's label for each code."""
        return self.classes[self.positions[codes]]

    def by_class(self, by_code: np.ndarray) -> np.ndarray:
        """Rearrange a last axis indexed by code into one entry per sorted class."""
        result = np.zeros((*by_code.shape[:-1], len(self.classes)))
        result[..., self.positions[: by_code.shape[-1]]] = by_code
        return result

    def _extended(self, added: np.ndarray, appeared: Sequence[Any]) -> "Labels":
        added = _checked_classes(added)
        if len(self.classes):
            if _is_text(added) != _is_text(self.classes):
                raise ValueError(
                    f"Labels mix text and numbers: got {added.tolist()[0]!r} after "
                    f"{self.classes.tolist()[0]!r}."
                )
            added = np.concatenate([self.classes, added])
        classes = np.unique(added)
        if len(classes) > MAX_CLASSES:
            raise ValueError(
                f"The target has more than {MAX_CLASSES:,} classes; is it continuous, "
                "or an identifier?"
            )
        codes = dict(self.codes)
        for value in appeared:
            codes.setdefault(value, len(codes))
        position = {value: i for i, value in enumerate(classes.tolist())}
        return Labels(classes, codes, np.array([position[v] for v in codes], dtype=np.intp))


def _as_vector(y: Any) -> np.ndarray:
    if y is None:
        raise ValueError("Learning requires y to be passed, but the target y is None.")
    vector = np.asarray(y)
    if vector.dtype.kind == "U" and isinstance(y, list | tuple):
        mixed = np.asarray(y, dtype=object)  # NumPy would turn NaN and numbers into text
        if not all(isinstance(label, str) for label in mixed.flat):
            vector = mixed
    return vector if vector.ndim == 1 else column_or_1d(vector, warn=True)


def _is_text(classes: np.ndarray) -> bool:
    return classes.dtype.kind in "OUS"


def _checked_classes(classes: np.ndarray) -> np.ndarray:
    if classes.dtype == object:
        is_text = [isinstance(label, str) for label in classes]
        if all(is_text):
            return classes
        if any(is_text):
            raise ValueError(f"Labels mix text and other values: {classes[:5].tolist()}.")
        classes = np.array(classes.tolist())
    if classes.dtype.kind not in "biufUS" or classes.ndim != 1:
        raise ValueError(f"Unknown label type: {classes.dtype}. Labels are text or whole numbers.")
    if classes.dtype.kind == "f":
        if not np.isfinite(classes).all():
            raise ValueError("Input y contains NaN or infinity.")
        fractional = classes[classes != np.round(classes)]
        if len(fractional):
            raise ValueError(
                f"Unknown label type: the target is continuous (it holds {fractional[0]}), "
                "and a classifier needs classes."
            )
    return classes


def checked_weights(sample_weight: ArrayLike | None, n_rows: int) -> np.ndarray:
    """Return one finite, non-negative weight a row, as a new array."""
    if sample_weight is None:
        return np.ones(n_rows)
    weight = np.asarray(sample_weight, dtype=np.float64).copy()
    if weight.ndim == 0:
        weight = np.full(n_rows, weight)
    if weight.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weight.shape}, expected ({n_rows},).")
    if not (np.isfinite(weight) & (weight >= 0)).all():
        raise ValueError("sample_weight must be finite and not negative.")
    return weight
