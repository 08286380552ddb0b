"""Noticing, without labels, that a stream's columns have changed."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from skstream_ep._data.buffer import BlockBuffer
from skstream_ep._data.columns import named_columns
from skstream_ep._data.table import Table, as_table, check_columns, note_columns
from skstream_ep._utils.guard import Change, changes_model, reads_model
from skstream_ep._utils.parameters import COUNT, NOT_NEGATIVE, refuse_changes
from skstream_ep._utils.state import stamped_pickle
from skstream_ep.drift.monitor._comparison import Finding, Limits, compare, is_clock, window_numbers
from skstream_ep.drift.monitor._sample import SampledRows, coded, is_sampled

SAMPLE_CELLS = 400_000
MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS = 1000, 50_000
MAX_AGE = 1000  # samples' worth of rows, after which none is kept
BATCHES_OF_HISTORY, MIN_HISTORY_ROWS = 20, 50_000
FALSE_ALARM_ODDS = 25_000  # for each column; it has some dozens of events


class InputMonitor(BaseEstimator):
    """Tells which columns of new rows have moved away from recent history. It needs no labels.

    `partial_fit` keeps a bounded sample of the stream. `report` compares a batch of rows with it,
    column by column. A column has drifted if its distribution, its missing share or its unseen
    share has changed by more than chance allows, by `min_effect` or more, and by over twice what
    is usual between stretches of the history. So weekly cycles and ever-new identifiers are not
    drift. Dates, counters and other clocks are checked for missing values only.

    Parameters
    ----------
    window_size : int, default=None
        How many of the latest rows are recent history. None takes 20 times the rows reported on,
        and at least 50,000.
    min_effect : float, default=0.3
        The smallest change of a share that counts, as Cohen's h. 0.3 is about the step from 0% to
        2%, from 10% to 21%, or from 50% to 65%.
    categorical_features : list of names or positions, or a mask, default=None
        Columns whose numbers are codes. Text, booleans and pandas categories need no mention.

    Attributes
    ----------
    n_rows_ : int
        Rows seen.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray
        Their names, if the rows came with names that are all text.

    References
    ----------
    J. Cohen, "Statistical Power Analysis for the Behavioral Sciences", 1988, for the effect size h.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from skstream_ep.drift import InputMonitor
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame({"euros": rng.lognormal(3, 1, 6000), "age": rng.normal(40, 9, 6000)})
    >>> monitor = InputMonitor().partial_fit(X[:5000])
    >>> monitor.report(X[5000:].assign(euros=100 * X.euros)).drifted.to_dict()
    {'euros': True, 'age': False}
    """

    _parameter_constraints: dict[str, list[Any]] = {
        "window_size": [COUNT, None],
        "min_effect": [NOT_NEGATIVE],
        "categorical_features": ["array-like", None],
    }

    def __init__(
        self,
        *,
        window_size: int | None = None,
        min_effect: float = 0.3,
        categorical_features: Any = None,
    ) -> None:
        self.window_size = window_size
        self.min_effect = min_effect
        self.categorical_features = categorical_features

    def fit(self, X: Any, y: Any = None) -> Self:
        """Start afresh, with the rows `X` as the history. `y` is ignored."""
        with Change(self):
            self._validate_params()
            table = as_table(X)
            self._adopt_columns(table)
            width, declared = table.shape[1], self.categorical_features
            nominal = named_columns(declared, table.names, width, "categorical_features")
            self._started_with = {"categorical_features": declared}
            self._kinds = ["category" if j in nominal else None for j in range(width)]
            self._starts = np.zeros(width, np.int64)  # the row at which each column was added
            self._sample_rows = int(
                np.clip(SAMPLE_CELLS // width, MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS)
            )
            self._history, self._n_kept, self.n_rows_ = BlockBuffer(), 0, 0
            self._learn(table)
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add the rows `X` to the history. How they are cut into calls changes no report."""
        with Change(self):
            if not self.__sklearn_is_fitted__():
                return self.fit(X)
            refuse_changes(self, self._started_with)
            self._learn(self._table(X))
        return self

    @changes_model
    def add_columns(self, X: Any) -> Self:
        """Take in new columns, which are judged once they have a history.

        Parameters
        ----------
        X : data frame or list of names
            The columns that later rows will have, in their order; or only the new ones, which
            then come last.
        """
        names, old = (
            list(X) if isinstance(X, list | tuple | pd.Index) else as_table(X).names,
            self._names,
        )
        if old is None or names is None:
            raise ValueError("Columns can be added only where they have names.")
        names = old + names if set(old).isdisjoint(names) else names
        if absent := [name for name in old if name not in names]:
            raise ValueError(f"The columns {absent} are missing; columns can only be added.")
        source = pd.Index(old).get_indexer(names)  # -1 picks what is appended below
        rows = self._history.rows()
        values = np.column_stack([rows.values, np.full(len(rows), np.nan)])[:, source]
        self._history = BlockBuffer().added(SampledRows(rows.positions, values))
        self._kinds = [[*self._kinds, None][j] for j in source]
        self._starts = np.append(self._starts, self.n_rows_)[source]
        self._adopt_columns(Table((1, len(names)), names, [], []))
        return self

    @reads_model
    def new_batch(self) -> InputBatch:
        """Return an empty batch, for rows that are too many to pass to `report` at once.

        Call its ``add(X)`` with each block, and then pass it to `report`.
        """
        return InputBatch(self)

    @reads_model
    def report(self, X: Any) -> pd.DataFrame:
        """Compare rows with recent history, without adding them to it.

        Parameters
        ----------
        X : array or data frame, or the result of `new_batch`
            The rows, with the history's columns.

        Returns
        -------
        data frame
            One line a column, indexed by its name:

            - `kind`: "number", "category" or "clock".
            - `shift`: from 0 to 1, the largest change in the share of rows that have one value,
              or that lie above one number.
            - `missing`, `usual_missing`: the share of missing values, now and in the history.
            - `unseen`, `usual_unseen`: the share of categories that the history's sample lacks,
              or of numbers outside its range, now and in earlier batches.
            - `drifted`, and in `reason` a phrase that says how.
        """
        self._validate_params()
        batch = X if isinstance(X, InputBatch) else InputBatch(self).add(X)
        if not batch.n_rows:
            raise ValueError("There are no rows to report on.")
        if batch.names != self._names or len(batch.kinds) != len(self._kinds):
            raise ValueError("The batch was begun when the monitor had other columns.")
        kept, new = self._kept(self._history.rows()), batch.sample().values
        span = self.window_size or max(BATCHES_OF_HISTORY * batch.n_rows, MIN_HISTORY_ROWS)
        span = min(span, self.n_rows_, MAX_AGE * self._sample_rows)
        is_recent = kept.positions >= self.n_rows_ - span
        recent = kept.take(is_recent & is_sampled(kept.positions, self._sample_rows / span))
        limits = Limits(self.min_effect, np.sqrt(2 * np.log(FALSE_ALARM_ODDS * len(self._kinds))))
        findings = []
        for j, start in enumerate(self._starts.tolist()):
            kind, old = batch.kinds[j] or "number", recent.values[recent.positions >= start, j]
            n_batches = (self.n_rows_ - start) / batch.n_rows
            if kind == "date" or is_clock(kept.values[:, j], kind == "number", n_batches):
                kind = "clock"
            if len(old):
                windows = window_numbers(len(old), min(span, self.n_rows_ - start), batch.n_rows)
                windows = np.append(windows, np.full(len(new), windows[-1] + 1))
                findings.append(
                    compare(kind, np.append(old, new[:, j]), windows, limits, batch.texts)
                )
            else:
                missing = np.isnan(new[:, j]).mean()
                findings.append(Finding(kind, np.nan, missing, np.nan, np.nan, np.nan, False, ""))
        names = self._names or [f"x{j}" for j in range(len(findings))]
        return pd.DataFrame(findings, pd.Index(names, name="column", tupleize_cols=False))

    def _adopt_columns(self, table: Table) -> None:
        note_columns(self, table)
        self._names = table.names

    def _table(self, X: Any) -> Table:
        table = as_table(X)
        check_columns(self, table, self._names)
        return table

    def _learn(self, table: Table) -> None:
        positions = self.n_rows_ + np.arange(table.shape[0])
        self.n_rows_ += len(positions)
        if len(positions) > self._sample_rows:
            picked = np.flatnonzero(self._is_kept(positions))
            table, positions = table.take(picked), positions[picked]
        if len(positions):
            values, self._kinds = coded(table, self._kinds)
            self._history = self._history.added(SampledRows(positions, values))
        if self._history.n_rows > self._n_kept + self._sample_rows:
            self._history = BlockBuffer().added(self._kept(self._history.rows()))
            self._n_kept = self._history.n_rows

    def _is_kept(self, positions: np.ndarray) -> np.ndarray:
        """Rows thin out with age, so that the latest rows, however many, hold a full sample."""
        share = self._sample_rows / (self.n_rows_ - positions)
        return is_sampled(positions, share) & (share >= 1 / MAX_AGE)

    def _kept(self, rows: SampledRows) -> SampledRows:
        return rows.take(self._is_kept(rows.positions))

    def __sklearn_is_fitted__(self) -> bool:
        return "_history" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return stamped_pickle(self)


class InputBatch:
    """An even sample of rows that come in blocks, for `InputMonitor.report`.

    Attributes
    ----------
    n_rows : int
        Rows added.
    """

    def __init__(self, monitor: InputMonitor) -> None:
        self.n_rows, self.names, self.kinds = 0, monitor._names, monitor._kinds
        self.texts: dict[float, str] = {}  # of the commonest categories, by hash
        self._monitor, self._buffer = monitor, BlockBuffer()

    def add(self, X: Any) -> Self:
        """Add the rows `X`, which have the monitor's columns. Returns the batch."""
        table = self._monitor._table(X)
        n_rows = self.n_rows + table.shape[0]
        positions = np.arange(self.n_rows, n_rows)
        picked = np.flatnonzero(is_sampled(positions, self._size() / max(n_rows, 1)))
        if len(picked):
            table = table if len(picked) == len(positions) else table.take(picked)
            values, self.kinds = coded(table, self.kinds, self.texts)
            self._buffer = self._buffer.added(SampledRows(positions[picked], values))
        self.n_rows = n_rows
        if self._buffer.n_rows > 2 * self._size():
            self._buffer = BlockBuffer().added(self.sample())
        return self

    def sample(self) -> SampledRows:
        rows = self._buffer.rows()
        return rows.take(is_sampled(rows.positions, self._size() / self.n_rows))

    def _size(self) -> int:
        return min(self._monitor._sample_rows, 10_000)
