"""Class labels and row weights: checking them, and coding labels as integers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import column_or_1d

from skstream_ep._data.block import widened
from skstream_ep._utils.compiling import kernel

MAX_CLASSES = 1000
MIN_WEIGHT, MAX_WEIGHT = 1e-30, 1e15  # sums and squares of weights fit single precision
SMALL_LABELS = 128  # whole numbers from -1 up are looked up in a table this long, not hashed

# One row's code and weight come from these, as making an array takes longer than learning the row.
_CODES, _ONE = np.arange(MAX_CLASSES, dtype=np.int64), np.ones(1)


@dataclass(frozen=True, eq=False)
class Labels:
    """The classes met so far. Never changed: learning a new class makes a new `Labels`.

    Codes count up in order of first appearance, so a late class disturbs no learned array.
    A class that was declared but has not appeared has no code.
    """

    classes: np.ndarray  # sorted
    codes: dict[Any, int]
    positions: np.ndarray  # of each code in `classes`
    order: np.ndarray  # the code of each class; those with none get the last, which is padding

    @classmethod
    def empty(cls) -> Labels:
        return cls(np.empty(0), {}, *np.empty((2, 0), dtype=np.intp))

    def learn(
        self, y: ArrayLike, declared: ArrayLike | None = None, n_rows: int | None = None
    ) -> tuple[Labels, np.ndarray]:
        """Return the labels with any new classes added, and the code of each row."""
        y, labels = label_vector(y), self
        if n_rows is not None and n_rows != len(y):
            raise ValueError(f"X has {n_rows} rows, but y has {len(y)} labels.")
        if len(y) == 1 and (code := self.codes.get(y.item())) is not None:
            values, codes = y.tolist(), _CODES[code : code + 1]
        else:
            indices, distinct = _factorized(y)
            values = distinct.tolist()
            if not all(map(self.codes.__contains__, values)):
                labels = labels._extended(distinct.astype(y.dtype), values)
            codes = np.array([*map(labels.codes.get, values)], dtype=np.int64).take(indices)
        if declared is not None:
            labels = labels._with_declared(label_vector(declared), values)
        return labels, codes

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """Return the user's label for each code."""
        return self.classes[self.positions[codes]]

    def by_class(self, by_code: np.ndarray) -> np.ndarray:
        """Rearrange a last axis indexed by code into one entry per sorted class."""
        by_code = widened(by_code, len(self.classes))
        return by_code.take(self.order, axis=-1).astype(float, copy=False)

    def most_probable(self, by_code: np.ndarray) -> np.ndarray:
        """Return each row's likeliest label; of equals, the first in sorted order."""
        if len(by_code) == 1 and (row := by_code.tolist()[0]).count(top := max(row)) == 1:
            position = self.positions.item(row.index(top))
            return self.classes[position : position + 1].copy()
        best = np.empty(len(by_code), dtype=np.intp)
        _most_probable(np.ascontiguousarray(by_code, dtype=np.float64), self.positions, best)
        return self.classes.take(best)

    def _check_state(self) -> None:
        n_classes = len(self.classes)
        is_sound = (
            list(self.codes.values()) == list(range(len(self.positions)))
            and len(self.order) == n_classes
            and all(0 <= i < n_classes for i in [*self.positions.tolist(), *self.order.tolist()])
        )
        if not is_sound:
            raise ValueError("the class codes do not match the classes")

    def _with_declared(self, declared: np.ndarray, present: list[Any]) -> Labels:
        listed = declared.tolist()
        if listed == self.classes.tolist():
            return self
        if strays := [label for label in present if label not in listed]:
            raise ValueError(
                f"y holds the label {strays[0]!r}, which classes={listed} lacks. Add it there, or "
                "leave classes out to take new labels as they come."
            )
        return self if set(listed) <= set(self.classes.tolist()) else self._extended(declared, [])

    def _extended(self, added: np.ndarray, appeared: Sequence[Any]) -> Labels:
        added = _checked_classes(added)
        if len(self.classes):
            if _is_text(added) != _is_text(self.classes):
                raise ValueError(
                    f"Labels mix text and numbers: got {added.tolist()[0]!r} after "
                    f"{self.classes.tolist()[0]!r}."
                )
            # NumPy would join signed and unsigned whole numbers as floats.
            is_mixed = {self.classes.dtype.kind, added.dtype.kind} == {"i", "u"}
            joined = [*self.classes.tolist(), *added.tolist()]
            added = np.array(joined) if is_mixed else np.concatenate([self.classes, added])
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
        positions = np.array([position[value] for value in codes], dtype=np.intp)
        order = np.array([codes.get(value, len(classes) - 1) for value in position], dtype=np.intp)
        return Labels(classes, codes, positions, order)


def label_vector(y: Any) -> np.ndarray:
    """Return labels as a one-dimensional array, each as it was given."""
    if type(y) is np.ndarray and y.ndim == 1:
        return y
    if y is None:
        raise ValueError("Learning requires y to be passed, but the target y is None.")
    vector = np.asarray(y)
    if vector.dtype.kind == "U" and isinstance(y, list | tuple):
        mixed = np.asarray(y, dtype=object)  # NumPy would turn NaN and numbers into text
        if not all(isinstance(label, str) for label in mixed.flat):
            vector = mixed
    return vector if vector.ndim == 1 else column_or_1d(vector, warn=True)


def _factorized(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's index among the distinct labels, and those in order of first appearance."""
    if y.dtype.kind in "ib":
        indices, distinct = y.astype(np.int64), np.empty(SMALL_LABELS, dtype=np.int64)
        n_distinct = _index_small_labels(indices, distinct, np.full(SMALL_LABELS, -1))
        if n_distinct >= 0:
            return indices, distinct[:n_distinct].astype(y.dtype)
    indices, distinct = pd.factorize(y)
    if len(y) and indices.min() < 0:
        raise ValueError(f"Input y contains NaN: row {indices.argmin()} has no label.")
    return indices, distinct


@kernel
def _index_small_labels(labels: np.ndarray, distinct: np.ndarray, index_of: np.ndarray) -> int:
    """Replace labels by indices and return how many are distinct; -1 unless all fit the table."""
    n_distinct = 0
    for row in range(len(labels)):
        place = np.uint64(labels[row] + 1)
        if place >= len(index_of):
            return -1
        if index_of[place] < 0:
            index_of[place], distinct[n_distinct] = n_distinct, labels[row]
            n_distinct += 1
        labels[row] = index_of[place]
    return n_distinct


@kernel
def _most_probable(by_code: np.ndarray, positions: np.ndarray, best: np.ndarray) -> None:
    for row in range(len(by_code)):
        top, winner = by_code[row, 0], positions[0]
        for code in range(1, min(by_code.shape[1], len(positions))):
            chance = by_code[row, code]
            leads = (chance > top) | ((chance == top) & (positions[code] < winner))
            top, winner = max(top, chance), positions[code] if leads else winner
        best[row] = winner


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
    """Return one finite, non-negative weight a row, in an array that is not the caller's."""
    if sample_weight is None:
        return _ONE if n_rows == 1 else np.ones(n_rows)
    weight = np.asarray(sample_weight, dtype=np.float64).copy()
    if weight.ndim == 0:
        weight = np.full(n_rows, weight)
    if weight.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weight.shape}, expected ({n_rows},).")
    if not (np.isfinite(weight) & (weight >= 0)).all():
        raise ValueError("sample_weight must be finite and not negative.")
    if weight.max(initial=0) > MAX_WEIGHT:
        raise ValueError(
            f"sample_weight holds {weight.max():g}; the limit is {MAX_WEIGHT:g}. A weight is how "
            "many rows a row counts as, so divide the weights by their mean."
        )
    weight[weight < MIN_WEIGHT] = 0
    return weight


def interleaving(y: np.ndarray) -> np.ndarray | None:
    """An order that spreads each class evenly, if each is one run; otherwise None.

    Rows sorted by class are not in order of time, and a stream learner would forget all but the
    last class.
    """
    starts = np.flatnonzero(np.append(True, y[1:] != y[:-1]))
    if not 1 < len(starts) <= MAX_CLASSES or len(starts) != len(pd.unique(y[starts])):
        return None
    sizes = np.diff(starts, append=len(y))
    ranks = (np.arange(len(y)) - starts.repeat(sizes) + 0.5) / sizes.repeat(sizes)
    return np.argsort(ranks, kind="stable")
