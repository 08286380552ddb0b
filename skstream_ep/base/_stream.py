"""The base class that keeps the promises which every classifier makes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from operator import attrgetter, is_
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state

from skstream_ep._data.block import Block, StaleCodes, without_codes
from skstream_ep._data.columns import Columns
from skstream_ep._data.labels import Labels, checked_weights, interleaving
from skstream_ep._data.shortcut import coded_quickly
from skstream_ep._data.table import Table, as_table, check_columns, empty_input, note_columns
from skstream_ep._utils.estimators import input_form
from skstream_ep._utils.guard import Change, check_usable, read_lock
from skstream_ep._utils.parameters import (
    StrOptions,
    parameter_getter,
    parameter_names,
    refuse_changes,
)
from skstream_ep._utils.state import parts_of, stamped_pickle, writable

FIT_STEP_CELLS = 2**17  # `fit` hands a row learner so many values at a time, so Ctrl-C can stop it


class StreamClassifier(ClassifierMixin, BaseEstimator, ABC):
    """Base of every classifier: it checks and codes input, and then calls three hooks.

    `_start` makes the empty model, `_learn` takes a `Block` of coded rows, and `_proba` scores
    coded rows. A hook may raise `ValueError` only if it has changed nothing in place: the model's
    attributes are then bound again as they were.

    Examples
    --------
    >>> import numpy as np
    >>> class PriorClassifier(StreamClassifier):
    ...     def _start(self):
    ...         self.counts_ = np.zeros(0)
    ...     def _learn(self, rows):
    ...         counts = rows.class_weights()
    ...         counts[: len(self.counts_)] += self.counts_
    ...         self.counts_ = counts
    ...     def _proba(self, X):
    ...         return np.tile(self.counts_ / self.counts_.sum(), (len(X), 1))
    >>> PriorClassifier().partial_fit([[0], [1], [2]], ["b", "a", "b"]).predict([[5]]).tolist()
    ['b']
    """

    _parameter_constraints: dict[str, list[Any]] = {
        "categorical_features": ["array-like", StrOptions({"from_dtype"}), None],
    }
    _adjustable: Sequence[str] = ()  # parameters, beside n_jobs, that may change in mid-stream
    _keeps_rows = True  # if not, `_learn` may be handed the caller's own array
    _takes_sparse = False
    _reads_for_itself = False  # set for a subclass that overrides `_coded` and `_block`
    _fits_in_one_block = False  # whether `fit` is a batch method, to which order means nothing

    _columns: Columns
    _labels: Labels
    _seed: int  # drawn once from random_state; all randomness derives from it
    _hidden: StaleCodes = {}  # codes that have passed to other values since they were learned
    _n_rows_seen = 0
    _checked_parameters: tuple[Any, ...] = ()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._reads_for_itself = cls._coded is not StreamClassifier._coded

    @abstractmethod
    def _start(self) -> None:
        """Set every learned attribute to its empty state."""

    @abstractmethod
    def _learn(self, rows: Block) -> None:
        """Learn the next rows of the stream."""

    @abstractmethod
    def _proba(self, X: np.ndarray) -> np.ndarray:
        """Return probabilities by class code; late classes may be left off the end.

        X may hold category codes that `_learn` has not met, and must not be written to.
        """

    def _forget_categories(self, stale: StaleCodes) -> None:
        """Make sure that nothing learned of these codes applies to the values that get them next.

        By default the learner sees them as missing from now on. One that goes on learning
        categories overrides this to erase what it knows of them.
        """
        hidden = {j: np.union1d(self._hidden.get(j, codes), codes) for j, codes in stale.items()}
        self._hidden = self._hidden | hidden

    def _check_block(self, rows: Block) -> None:
        """Raise `ValueError` if a call's rows cannot be learned, before any part of them is."""

    def _learn_all(self, rows: Block) -> None:
        """Learn all the rows that there will be for now, holding none back."""
        self._learn(rows)

    def _seconds_to_learn(self, rows: Block) -> float:
        """A rough guess, by which an ensemble decides whether joblib will pay."""
        return 1e-8 * rows.X.size

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Start afresh and learn all the rows, in order.

        Rows that are sorted by class are not in order of time, so their classes are interleaved.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_features)
            Numbers, text, categories, booleans or dates. NaN and None are missing.
        y : array of shape (n_rows,)
            Class labels.
        sample_weight : array of shape (n_rows,), default=None
            How many rows each row counts as. None counts each once.

        Returns
        -------
        self
        """
        return self._update(X, y, None, sample_weight, is_fit=True)

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn the next rows of the stream. An error in them leaves the model as it was.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_features)
            Numbers, text, categories, booleans or dates. NaN and None are missing. New categories
            may appear at any time.
        y : array of shape (n_rows,)
            Class labels. New classes may appear at any time.
        classes : array, default=None
            Classes that get a column in `predict_proba` before they appear. If given, it must
            list every label in `y`.
        sample_weight : array of shape (n_rows,), default=None
            How many rows each row counts as. None counts each once.

        Returns
        -------
        self
        """
        return self._update(X, y, classes, sample_weight, is_fit=False)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the probability of each class in `classes_`, for each row of `X`."""
        with read_lock(self):
            by_code = self._score(X)
            return self._labels.by_class(by_code)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the most probable class of each row of `X`."""
        with read_lock(self):
            by_code = self._score(X)
            return self._labels.most_probable(by_code)

    def _score(self, X: Any) -> np.ndarray:
        check_usable(self)
        if (coded := self._shortcut(X, to_learn=False)) is not None:
            return self._proba(coded)
        table = self._table(X)
        if not table.shape[0]:
            return np.empty((0, len(self._labels.codes)))
        if not self._columns.keeps_all:
            return self._proba(self._coded(table))
        columns, coded, _ = self._columns.learn(table)  # for this call, unseen values have codes
        return columns.in_use(self._proba, coded)

    def _shortcut(self, X: Any, to_learn: bool) -> np.ndarray | None:
        if self._hidden or self._columns.keeps_all or self._reads_for_itself:
            return None
        return coded_quickly(self, X, to_learn)

    def _encode(self, X: ArrayLike) -> Any:
        """Check and code rows that are not to be learned."""
        check_usable(self)
        table = self._table(X)
        if not table.shape[0]:
            raise empty_input(table)
        return self._coded(table)

    def _coded(self, table: Table) -> Any:
        """The rows as `_proba` takes them."""
        return self._visible(self._columns.encode(table))

    def _visible(self, X: np.ndarray) -> np.ndarray:
        return without_codes(X, self._hidden) if self._hidden else X

    def _table(self, X: ArrayLike) -> Table:
        """Check that X has the columns that were learned."""
        table = as_table(X, self._takes_sparse)
        check_columns(self, table, self._columns.names)
        return table

    def _update(self, X: Any, y: Any, classes: Any, sample_weight: Any, is_fit: bool) -> Self:
        with Change(self) as change:
            afresh = change.interruptible = is_fit or "_labels" not in self.__dict__
            rows = self._admit(X, y, classes, sample_weight, afresh, is_fit)
            change.in_place = not afresh
            if rows is not None and not self._columns.keeps_all:
                self._take_in(rows, is_fit)
            elif rows is not None:
                self._columns.in_use(self._take_in, rows, is_fit)
                if self._columns.is_outgrown():
                    stored = (part for part in parts_of(self.__dict__) if isinstance(part, Block))
                    self._columns = self._columns.keeping(stored)
            change.interruptible = False
        return self

    def _admit(
        self, X: Any, y: Any, classes: Any, sample_weight: Any, afresh: bool, is_fit: bool
    ) -> Block | None:
        """Check and code the rows to be learned, if any, noting new classes and categories."""
        if afresh:
            table, labels = self._reset(X), Labels.empty()
        else:
            check_usable(self)
            self._check_parameters()
            if sample_weight is None and (coded := self._shortcut(X, to_learn=True)) is not None:
                return self._admit_coded(coded, y, classes)
            is_empty = isinstance(X, list | tuple) and not X
            table = as_table(np.empty((0, 1))) if is_empty else self._table(X)
            labels = self._labels
        labels, codes = labels.learn(y, classes, table.shape[0])
        weight, picked = checked_weights(sample_weight, len(codes)), None
        if is_fit and not self._fits_in_one_block and (picked := interleaving(codes)) is not None:
            labels, codes = Labels.empty().learn(labels.decode(codes[picked]))
            table, weight = table.take(picked), weight[picked]
        if sample_weight is not None and not weight.all():
            picked = np.flatnonzero(weight)
            table, codes, weight = table.take(picked), codes[picked], weight[picked]
        self._labels, self.classes_ = labels, labels.classes
        if not len(codes):
            if afresh:
                raise ValueError("Every sample_weight is zero, so there is nothing to learn.")
            return None
        rows = self._block(table, codes, weight, is_fit)
        self._n_rows_seen += len(codes)
        if afresh:
            self._begin(self._drawn_seed())
        return rows

    def _admit_coded(self, X: np.ndarray, y: Any, classes: Any) -> Block:
        n_rows = len(X)
        labels, codes = self._labels.learn(y, classes, n_rows)
        self._labels, self.classes_ = labels, labels.classes
        self._n_rows_seen += n_rows
        weight = checked_weights(None, n_rows)
        return Block(X, codes, weight, len(labels.codes), self._columns.arity)

    def _reset(self, X: Any) -> Table:
        """Drop what the base knew, and take the columns of X as the model's."""
        for name in ("_broken_by", "_checked_parameters", "_started_with", "_n_rows_seen"):
            self.__dict__.pop(name, None)
        self._check_parameters()
        table = as_table(X, self._takes_sparse)
        note_columns(self, table)
        declared = getattr(self, "categorical_features", None)
        self._columns = Columns.start(table, declared, input_form(self) != "numbers")
        return table

    def _block(self, table: Table, y: np.ndarray, weight: np.ndarray, is_fit: bool) -> Block:
        """Code rows that are to be learned, and bring `_columns` up to date."""
        # New codes are of no use to a learner whose structure is fixed.
        relearns = type(self)._forget_categories is not StreamClassifier._forget_categories
        position = self._n_rows_seen if relearns or is_fit else None
        self._columns, X, retirements = self._columns.learn(table, self._keeps_rows, position)
        n_classes, arity = len(self._labels.codes), self._columns.arity
        return Block(X, y, weight, n_classes, arity, retirements=retirements)

    def _take_in(self, rows: Block, is_fit: bool) -> None:
        """Hand the rows to `_learn`, stopping wherever codes pass to other values."""
        if not (is_fit or rows.retirements or self._hidden):
            return self._learn(rows)
        self._check_block(rows)
        stale = {
            row: {each.column: each.codes for each in group}
            for row, group in groupby(rows.retirements, attrgetter("row"))
        }
        step = max(FIT_STEP_CELLS // rows.X.shape[1], 1000) if is_fit else len(rows)
        for start, stop in pairwise(sorted({*stale, *range(0, len(rows), step), len(rows)})):
            if start in stale:
                self._forget_categories(stale[start])
            part = rows.take(slice(start, stop))
            self._learn(replace(part, X=self._visible(part.X)))

    def _adopt(self, columns: Columns, labels: Labels) -> None:
        self._columns, self._labels, self.classes_ = columns, labels, labels.classes

    def _begin(self, seed: int) -> None:
        self._seed = seed
        self.__dict__.pop("_hidden", None)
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
        values = parameter_getter(type(self))(self)
        inner: Any = self.__dict__.get("estimator")
        if is_ours := inner is not None and isinstance(inner, StreamClassifier):
            values += parameter_getter(type(inner))(inner)
        if self._checked_parameters and all(
            map(is_, values, self._checked_parameters, strict=False)
        ):
            return
        self._validate_params()
        if is_ours:  # its copies learn past their own checks
            inner._validate_params()
        if "_started_with" not in self.__dict__:
            fixed = set(parameter_names(type(self))) - {"n_jobs", "block_size", *self._adjustable}
            self._started_with = {name: getattr(self, name) for name in sorted(fixed)}
        else:
            refuse_changes(self, self._started_with)
            if self._columns.keeps_all != (input_form(self) != "numbers"):
                raise ValueError(
                    "estimator was changed to one that takes its columns in another form. Set it "
                    "back to go on learning, or call fit to start afresh."
                )
        self._checked_parameters = values

    def __sklearn_is_fitted__(self) -> bool:
        return "_labels" in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.input_tags.sparse = self._takes_sparse
        return tags

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return stamped_pickle(self)

    def __getstate__(self) -> dict[str, Any]:
        return {name: v for name, v in self.__dict__.items() if name != "_checked_parameters"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(writable(state))
