"""The default classifier."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skstream_ep._data.block import Block
from skstream_ep._data.table import Table, as_table
from skstream_ep._utils.blas import one_blas_thread
from skstream_ep._utils.history import MAX_HISTORY, append_bounded
from skstream_ep._utils.parameters import N_JOBS, Interval, StrOptions
from skstream_ep.base import BlockClassifier, changes_model, reads_model
from skstream_ep.features.extractor import Extractor
from skstream_ep.features.reading import (
    ColumnRoles,
    describe_column,
    read_records,
    start_reading,
    with_columns,
)
from skstream_ep.features.records import LabelledRecords, Records
from skstream_ep.horizon._class_shares import check_class_weight, class_factors
from skstream_ep.horizon._ensemble import PooledExperts
from skstream_ep.horizon._explanation import explained_labels, explanation
from skstream_ep.horizon._panel import CONCEPT_SHARE, EXPERTS
from skstream_ep.horizon._plot import plot_horizons
from skstream_ep.horizon.experts.base import Context

HORIZONS = ["short", "middle", "concept", "long"]
STEP_ROWS = 2000  # longer blocks are predicted and learned in steps


class MultiHorizonClassifier(BlockClassifier):
    """The default: experts with long and short memories, on raw tables.

    It takes numbers, categories, dates, identifiers, free text and sparse matrices as they come.
    Boosted trees, forests, linear models and small networks each look back a different distance.
    Every block is predicted by all of them before it is learned, and their weights are refitted to
    that record. When the loss jumps, the models of the present concept are archived, to be
    recalled if it returns.

    Parameters
    ----------
    budget : float, default=1.0
        Scales the number of trees and the networks' training, and so roughly the time and the
        memory. At most 100.
    window_size : int, default=16384
        The rows that the long forest holds; at least 400. Each concept holds a quarter as many,
        and the sample of the whole stream eight times as many.
    class_weight : "balanced" or dict, default=None
        Multiplies each class's probability, and so moves the decision without changing what is
        learned. "balanced" divides by the class's frequency, which suits G-mean and balanced
        accuracy. A class left out of a dict counts 1. None keeps the true probabilities.
    experts : list of str, default=None
        The experts that get a say, for finding what each contributes: any of "boosted",
        "long_additive", "long_network", "long_forest", "recent_leaves", "concept_forest",
        "network", "additive", "neighbours" and "short_linear". None means all.
    block_size : int, default=None
        The rows in a block. With None each `partial_fit` call is one, and calls of under 100
        rows are gathered.
    categorical_features : array-like, default=None
        Names, positions or a mask of the columns to read as categories or identifiers although
        they hold numbers or long phrases.
    text_features : "auto" or array-like, default="auto"
        Names, positions or a mask of the columns that hold free text. "auto" takes those whose
        values are many and average three words or more. None or an empty list takes none.
    n_jobs : int, default=None
        Threads that share the training of a block, where it is long enough to gain from them.
    random_state : int or RandomState, default=None
        Seeds the trees and the networks.

    Attributes
    ----------
    classes_ : ndarray
        The classes so far, sorted.
    expert_weights_ : DataFrame
        Each expert's exponent in the pool after each of the last 10,000 steps, indexed by the
        number of rows learned.
    horizon_weights_ : DataFrame
        The same as shares of the total, summed into "short", "middle", "concept" and "long".
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the long forest's recent falls in impurity, beyond chance. What is
        made from a column, such as an hour or a history, counts for that column.
    drift_points_ : list of int
        The rows at which the loss was found to have jumped.
    n_concepts_ : int
        The concepts held: the present one and at most six in the archive.
    n_blocks_, n_rows_ : int
        The blocks and rows learned.

    References
    ----------
    The design follows no one paper. It draws on these, among others.

    Wang, Fan, Yu and Han (2003), "Mining Concept-Drifting Data Streams Using Ensemble Classifiers".

    Yang, Wu and Zhu (2005), "Combining Proactive and Reactive Predictions for Data Streams".

    Friedman (2001), "Greedy Function Approximation: A Gradient Boosting Machine".

    Examples
    --------
    >>> from skstream_ep.streams import Hyperplane
    >>> X, y = Hyperplane().take(6000)
    >>> model = MultiHorizonClassifier(random_state=0).fit(X[:5000], y[:5000])
    >>> model.score(X[5000:], y[5000:]) > 0.85
    True
    >>> list(model.explain(X[5000:5002], top=3))
    ['row', 'feature', 'value', 'contribution', 'prediction']
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **BlockClassifier._parameter_constraints,
        "budget": [Interval(Real, 0, 100, closed="right")],
        "window_size": [Interval(Integral, 400, 2**30, closed="both")],
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "experts": [list, tuple, None],
        "text_features": ["array-like", StrOptions({"auto"}), None],
        "n_jobs": N_JOBS,
        "random_state": ["random_state"],
    }
    _adjustable = ("class_weight",)
    _takes_sparse = True

    budget: float
    window_size: int
    class_weight: dict[Any, float] | str | None
    experts: Sequence[str] | None
    categorical_features: Any
    text_features: Any
    n_jobs: int | None
    _roles: ColumnRoles
    _extractor: Extractor

    def __init__(
        self,
        *,
        budget: float = 1.0,
        window_size: int = 16384,
        class_weight: dict[Any, float] | str | None = None,
        experts: Sequence[str] | None = None,
        block_size: int | None = None,
        categorical_features: Any = None,
        text_features: Any = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    @property
    @reads_model
    def expert_weights_(self) -> pd.DataFrame:
        """Each expert's exponent in the pool, by the number of rows learned."""
        weights = pd.DataFrame(self._weights, columns=["row", *self._ensemble.names])
        return weights.astype({"row": int}).set_index("row")

    @property
    def horizon_weights_(self) -> pd.DataFrame:
        """Each horizon's share of the weight, by the number of rows learned."""
        weights = self.expert_weights_ + 1e-12  # when no expert has any weight, they share it
        sums = weights.T.groupby(lambda name: EXPERTS[name].horizon).sum().T
        return sums.reindex(columns=HORIZONS, fill_value=0.0).div(sums.sum(axis=1), axis=0)

    @property
    @reads_model
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the recent falls in impurity; all zero before any."""
        by_column = self._extractor.by_column(self._ensemble.panel.long.trees.importances())
        return by_column if self._roles.order is None else by_column[np.argsort(self._roles.order)]

    @property
    @reads_model
    def n_concepts_(self) -> int:
        """The present concept and those in the archive."""
        return 1 + len(self._ensemble.panel.concepts.archive)

    def plot_horizons(self, ax: Any = None) -> Any:
        """Plot `horizon_weights_` over the stream, with a line at each of `drift_points_`.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        matplotlib Axes
        """
        return plot_horizons(self.horizon_weights_, self.drift_points_, ax)

    @reads_model
    @one_blas_thread()
    def explain(self, X: ArrayLike, top: int | None = 3, label: Any = None) -> pd.DataFrame:
        """Return how much each column of `X` adds to each row's score, the largest first.

        The score is the log odds, log(p / (1 - p)), of the class explained. A row's contributions
        add up to its score less that class's baseline, which is the mean score of a few recently
        learned rows. They are Shapley values, sampled against those rows.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_rows, n_features)
            The rows to explain.
        top : int or None, default=3
            The most columns to list for a row. None lists all.
        label : a class, or one for each row, default=None
            The class to explain, such as the rare one. None takes each row's most probable class.

        Returns
        -------
        data frame
            One line a row and column: `row` (its position in X), `feature`, `value`,
            `contribution`, and `prediction` (the class explained). `attrs["baseline"]` maps each
            class to its baseline.
        """
        if top is not None and not (isinstance(top, Integral) and top >= 1):
            raise ValueError(f"top must be a whole number from 1 up, or None; got {top!r}.")
        table = self._table(X)
        records = self._coded(table)
        if label is None:
            label = self._labels.most_probable(self._proba(records))
        labels = explained_labels(label, len(records), self._labels, self._ensemble.panel.n_classes)
        recent = self._ensemble.panel.recent_rows(len(self._extractor.features))
        lines, baselines = explanation(
            self._pooled, self._extractor, table, records, labels, recent, self._roles.order, top
        )
        lines["prediction"] = self._labels.decode(labels[lines["row"]])
        lines.attrs["baseline"] = dict(zip(self._labels.codes, baselines.tolist(), strict=False))
        return lines

    @changes_model
    def add_columns(self, X: ArrayLike) -> Self:
        """Expect the columns of `X` from now on, and keep all that has been learned.

        The new columns count as missing in every earlier row. No row of `X` is learned.

        Parameters
        ----------
        X : array or data frame
            Has every column learned so far, and the new ones. Those of a frame are matched by
            name, in any order. In an array the new ones come last.

        Returns
        -------
        self
        """
        table = as_table(X, accept_sparse=True)
        self._columns, self._roles = with_columns(table, self._columns, self._roles)
        self.n_features_in_ = width = table.shape[1]
        if table.names is not None and all(isinstance(name, str) for name in table.names):
            self.feature_names_in_ = np.array(table.names, dtype=object)
        self._arity = self._columns.arity
        parts = tuple(part.with_width(width) for part in self._buffer.parts)
        self._buffer = replace(self._buffer, parts=parts)
        self._extractor = self._extractor.with_width(width)
        return self

    def _validate_params(self) -> None:
        super()._validate_params()
        if self.experts is not None:
            unknown = [name for name in self.experts if name not in list(EXPERTS)]
            if unknown or not self.experts:
                raise ValueError(f"experts must name some of {list(EXPERTS)}; got {self.experts}.")

    def _reset(self, X: Any) -> Table:
        table = super()._reset(X)
        reading = start_reading(table, self.categorical_features, self.text_features)
        self._columns, self._roles = reading
        return table

    def _block(self, table: Table, y: np.ndarray, weight: np.ndarray, is_fit: bool) -> Block:
        check_class_weight(self.class_weight, self.classes_)
        self._columns, records = read_records(table, self._columns, self._roles, to_learn=True)
        return LabelledRecords.of(records, y, weight, len(self._labels.codes))

    def _coded(self, table: Table) -> Records:
        return read_records(table, self._columns, self._roles, to_learn=False)[1]

    def _start(self) -> None:
        self._extractor = Extractor(self._roles).with_width(len(self._columns.arity))
        self._ensemble = PooledExperts(
            self.experts or EXPERTS, int(self.window_size), float(self.budget), self._seed
        )
        self._weights = np.empty((0, 1 + len(self._ensemble.names)))
        self.drift_points_: list[int] = []

    @one_blas_thread()
    def _learn_block(self, block: Any) -> None:
        rng, extractor, ensemble = self._rng(), self._extractor, self._ensemble
        n_steps = -(-len(block) // min(STEP_ROWS, int(CONCEPT_SHARE * self.window_size)))
        for i in range(n_steps):
            start, stop = len(block) * i // n_steps, len(block) * (i + 1) // n_steps
            rows = block if n_steps == 1 else block.take(slice(start, stop))
            rows = replace(rows, weight=ensemble.shares.on_unit_scale(rows.weight))
            rows = extractor.learn(rows, partial(describe_column, self._columns, self._roles))
            has_derived, has_clock = bool(extractor.sources), extractor.clock is not None
            context = Context(has_derived, has_clock, *extractor.cycles(), self.n_jobs)
            if change := ensemble.learn(rows, context, rng):
                point = self.n_rows_ + stop - change.n_rows
                self.drift_points_ = append_bounded(self.drift_points_, point)
            line = [[self.n_rows_ + stop, *ensemble.near.weights]]
            self._weights = np.concatenate([self._weights[1 - MAX_HISTORY :], line])

    @one_blas_thread()
    def _proba(self, X: Any) -> np.ndarray:
        proba = np.empty((len(X), self._ensemble.panel.n_classes))
        for start in range(0, len(X), STEP_ROWS):
            rows = slice(start, start + STEP_ROWS)
            records = X.take(rows) if len(X) > STEP_ROWS else X
            features, lag = self._extractor.transform(records), self._extractor.lag(records)
            proba[rows] = self._pooled(features, lag).T
        return proba

    def _pooled(self, features: np.ndarray, lag: np.ndarray | None) -> np.ndarray:
        """Probabilities by class and row."""
        proba = self._ensemble.proba(features, lag)
        if self.class_weight:
            check_class_weight(self.class_weight, self.classes_)
            shares = self._ensemble.shares.shares()
            proba *= class_factors(self.class_weight, shares, self._labels)[:, None]
            proba /= proba.sum(axis=0)
        return proba
