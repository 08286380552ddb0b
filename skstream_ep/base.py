"""What every classifier promises, written once."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import pairwise
from operator import is_
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import validate_data

from skstream_ep._data.block import Block
from skstream_ep._data.columns import Columns
from skstream_ep._data.labels import Labels, checked_weights
from skstream_ep._data.table import Table, as_table
from skstream_ep._utils.parameters import COUNT, StrOptions
from skstream_ep._utils.pickling import writable
from skstream_ep._version import __version__

MAX_HISTORY = 10_000  # entries kept in a fitted attribute that grows with the stream


class StreamClassifier(ClassifierMixin, BaseEstimator, ABC):
    """Base of every classifier: checks and codes input, then calls three hooks.

    `_start` makes the empty model, `_learn` takes coded rows and `_proba` scores them. If a hook
    raises, the model's attributes are bound again as they were, so a hook that can fail (one that
    runs the user's estimator) must rebind attributes rather than change them in place.
    """

    _parameter_constraints: dict[str, list[Any]] = {
        "categorical_features": ["array-like", StrOptions({"from_dtype"}), None],
    }
    _keeps_rows = True  # if not, `_learn` may be handed the caller's own array
    _columns: Columns
    _labels: Labels
    _seed: int  # drawn once from random_state; all randomness derives from it

    @abstractmethod
    def _start(self) -> None:
        """Set every learned attribute to its empty state."""

    @abstractmethod
    def _learn(self, rows: Block) -> None:
        """Learn the rows of one `partial_fit` call."""

    @abstractmethod
    def _proba(self, X: np.ndarray) -> np.ndarray:
        """Return probabilities by class code; late classes may be left off the end.

        X may hold category codes that `_learn` has not met, and must not be written to.
        """

    def _learn_all(self, rows: Block) -> None:
        """Learn the rows of `fit`, holding none back."""
        self._learn(rows)

    def _seconds_to_learn(self, rows: Block) -> float:
        """A rough guess, by which an ensemble decides whether joblib will pay."""
        return 1e-8 * rows.X.size

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Start afresh and learn all the rows, in order.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_features)
            Numbers, text, categories, booleans or dates; NaN and None are missing.
        y : array of shape (n_rows,)
            Class labels.
        sample_weight : array of shape (n_rows,), optional
            How many rows each row counts as.
        """
        with self._all_or_nothing():
            self._learn_all(self._admit(X, y, None, sample_weight, afresh=True))
        return self

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn the next rows of the stream.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_features)
            As in `fit`. New categories may appear at any time.
        y : array of shape (n_rows,)
            Class labels. New classes may appear at any time.
        classes : array, optional
            Classes that get a column in `predict_proba` before they appear.
        sample_weight : array of shape (n_rows,), optional
            How many rows each row counts as.
        """
        with self._all_or_nothing():
            rows = self._admit(X, y, classes, sample_weight, not self.__sklearn_is_fitted__())
            if len(rows):
                self._learn(rows)
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the probability of each class in `classes_`, for each row."""
        by_code = self._proba(self._encode(X))
        return self._labels.by_class(by_code)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the most probable class of each row."""
        by_code = self._proba(self._encode(X))
        return self._labels.most_probable(by_code)

    def _encode(self, X: ArrayLike) -> np.ndarray:
        """Check and code rows that are not to be learned."""
        self._check_fitted()
        return self._columns.encode(self._checked_table(X))

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call 'fit' or 'partial_fit' first."
            )

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        before = self.__dict__.copy()
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _admit(self, X: Any, y: Any, classes: Any, sample_weight: Any, afresh: bool) -> Block:
        """Check and code rows to be learned, noting new classes and categories."""
        self._check_parameters()
        if afresh:
            table = as_table(X)
            validate_data(self, _named_like(table), skip_check_array=True)
            columns = Columns.start(table, getattr(self, "categorical_features", None))
            labels = Labels.empty()
        else:
            table, columns, labels = self._checked_table(X), self._columns, self._labels
        columns, X = columns.learn(table, copy=self._keeps_rows)
        labels, y = labels.learn(y, classes)
        if len(y) != len(X):
            raise ValueError(f"X has {len(X)} rows, but y has {len(y)} labels.")
        rows = Block(X, y, checked_weights(sample_weight, len(y)), len(labels.codes), columns.arity)
        if sample_weight is not None and not rows.weight.all():
            rows = rows.take(rows.weight > 0)
        self._adopt(columns, labels)
        if afresh:
            if not len(rows):
                raise ValueError("Every sample_weight is zero, so there is nothing to learn.")
            self._begin(self._drawn_seed())
        return rows

    def _adopt(self, columns: Columns, labels: Labels) -> None:
        self._columns, self._labels, self.classes_ = columns, labels, labels.classes

    def _begin(self, seed: int) -> None:
        self._seed = seed
        self._start()

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` unchanged, as scikit-learn requires."""
        for name in parameter_names(type(self)):
            setattr(self, name, arguments[name])

    def _drawn_seed(self) -> int:
        if not hasattr(self, "random_state"):
            return 0
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _check_parameters(self) -> None:
        # Validating costs as much as learning hundreds of rows, so it is done on change only.
        values = [getattr(self, name) for name in parameter_names(type(self))]
        checked = getattr(self, "_checked_parameters", None)
        if checked is None or not all(map(is_, values, checked)):
            self._validate_params()
            for value in values:
                if isinstance(value, StreamClassifier):  # its copies learn past their own checks
                    value._validate_params()
            self._checked_parameters = values

    def _checked_table(self, X: ArrayLike) -> Table:
        table = as_table(X)
        if table.names != self._columns.names or table.shape[1] != self.n_features_in_:
            validate_data(self, _named_like(table), reset=False, skip_check_array=True)
        return table

    def __sklearn_is_fitted__(self) -> bool:
        return "_labels" in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = {**self.__dict__, "_release": __version__}
        state.pop("_checked_parameters", None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        release = state.pop("_release", "unknown")
        if release != __version__:
            warnings.warn(
                f"This {type(self).__name__} was pickled by skstream-ep {release} and is being "
                f"loaded by {__version__}. Pickles hold for one release only: it may fail or "
                "give wrong results.",
                stacklevel=2,
            )
        self.__dict__.update(writable(state))


class UnweightedClassifier(StreamClassifier):
    """Base of classifiers that cannot honour row weights, and so take none."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:  # type: ignore[override]
        """Start afresh and learn all the rows, in order."""
        return super().fit(X, y)

    def partial_fit(  # type: ignore[override]
        self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None
    ) -> Self:
        """Learn the next rows of the stream. New classes and categories may appear at any time."""
        return super().partial_fit(X, y, classes)


@cache
def parameter_names(estimator_type: Any) -> list[str]:
    """The constructor's parameters, looked up once a class."""
    return estimator_type._get_param_names()


def _named_like(table: Table) -> Any:
    """One blank row with the table's width and names, for scikit-learn's own checks."""
    row = np.zeros((1, table.shape[1]))
    return row if table.names is None else pd.DataFrame(row, columns=table.names)


MIN_BLOCK_ROWS = 100
FIT_BLOCK_ROWS = 1000


class BlockClassifier(StreamClassifier):
    """Base of classifiers that learn a block at a time, through `_learn_block`.

    Until the first block is full, the model is a draft made from the rows gathered so far, so
    that it can predict; `_start` is called again to discard the draft.

    Attributes
    ----------
    n_blocks_ : int
        Blocks learned. During `_learn_block` it is the index of the block at hand.
    n_rows_ : int
        Rows in those blocks. During `_learn_block` it is the position of the block's first row.
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **StreamClassifier._parameter_constraints,
        "block_size": [COUNT, None],
    }
    block_size: int | None

    @abstractmethod
    def _learn_block(self, block: Block) -> None:
        """Learn one block, of any length from one row."""

    def _rng(self, *keys: int) -> np.random.Generator:
        """Random numbers for the block at hand; other `keys` give independent ones."""
        return np.random.default_rng([self._seed, self.n_blocks_, *keys])

    def _begin(self, seed: int) -> None:
        self._gathered: tuple[Block, ...] = ()
        self._n_gathered = 0
        self._forget()
        super()._begin(seed)

    def _forget(self) -> None:
        self.n_blocks_ = self.n_rows_ = self._draft_rows = self._n_classes = 0
        self._arity = np.zeros(self.n_features_in_, dtype=np.int64)

    def _learn(self, rows: Block) -> None:
        n_rows = self._n_gathered + len(rows)
        size = self.block_size or max(n_rows, MIN_BLOCK_ROWS)
        if n_rows < size:
            self._gather(rows)
        else:
            rows = Block.join([*self._gathered, rows]) if self._gathered else rows
            self._gathered, self._n_gathered = (), 0
            self._learn_between(rows, range(0, n_rows + 1, size))
            if n_rows % size:
                self._gather(Block.join([rows.take(slice(n_rows - n_rows % size, None))]))
        if self._draft_rows or not self.n_blocks_:
            self._draft()

    def _learn_all(self, rows: Block) -> None:
        n_rows, size = len(rows), self.block_size
        if size is None:
            n_blocks = max(1, round(n_rows / FIT_BLOCK_ROWS))
            edges = [n_rows * i // n_blocks for i in range(n_blocks)]
        else:  # a tail too short to stand alone joins the last block
            edges = list(range(0, max(1, n_rows + 1 - min(size, MIN_BLOCK_ROWS)), size))
        self._learn_between(rows, [*edges, n_rows])

    def _gather(self, rows: Block) -> None:
        gathered = (*self._gathered, rows)
        # Merging like a binary counter keeps few pieces and copies each row few times.
        while len(gathered) > 1 and len(gathered[-1]) >= len(gathered[-2]):
            gathered = (*gathered[:-2], Block.join(gathered[-2:]))
        self._gathered, self._n_gathered = gathered, self._n_gathered + len(rows)

    def _draft(self) -> None:
        # Redrafting at every row of a long first block would take quadratic time.
        n_rows = self._n_gathered
        if n_rows > MIN_BLOCK_ROWS:
            n_rows -= n_rows % (1 << (n_rows.bit_length() - 4))
            n_rows = max(n_rows, MIN_BLOCK_ROWS)
        if n_rows != self._draft_rows:
            self._learn_between(Block.join(self._gathered), [0, n_rows])
            self._draft_rows = n_rows

    def _learn_between(self, rows: Block, edges: range | list[int]) -> None:
        if self._draft_rows:
            self._forget()
            self._start()
        for start, stop in pairwise(edges):
            block = rows
            if stop - start < len(rows):  # a copy, so that keeping a block keeps no more
                block = Block.join([rows.take(slice(start, stop))])
            self._learn_block(self._as_known_by_then(block))
            self.n_blocks_ += 1
            self.n_rows_ += len(block)

    def _as_known_by_then(self, block: Block) -> Block:
        """Hide the classes and categories that arrive later in the same call."""
        if block.n_classes > self._n_classes:
            self._n_classes = max(self._n_classes, int(block.y.max()) + 1)
        if (block.arity > self._arity).any():
            codes_used = np.fmax.reduce(block.X, axis=0, initial=-1) + 1
            used = np.where(block.arity > 0, codes_used, 0).astype(np.int64)
            self._arity = np.maximum(self._arity, used)
        return replace(block, n_classes=self._n_classes, arity=self._arity)


class StructureFirstClassifier(BlockClassifier):
    """Base of learners whose structure comes from all of `fit`, or else the first block.

    Later blocks, those with `n_blocks_ > 0`, only update counts or weights.
    """

    def _learn_all(self, rows: Block) -> None:
        self._learn_between(rows, [0, len(rows)])
