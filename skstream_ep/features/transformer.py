"""The default model's features, for any other classifier."""

from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from skstream_ep._data.buffer import FIT_BLOCK_ROWS
from skstream_ep._data.columns import Columns
from skstream_ep._data.labels import Labels
from skstream_ep._data.table import Table, as_table, check_columns, note_columns
from skstream_ep._utils.guard import Change, check_usable, reads_model
from skstream_ep._utils.parameters import StrOptions, refuse_changes
from skstream_ep._utils.state import stamped_pickle, writable
from skstream_ep.features.base import Feature
from skstream_ep.features.extractor import FEW_VALUES, Extractor
from skstream_ep.features.reading import ColumnRoles, describe_column, read_records, start_reading
from skstream_ep.features.records import LabelledRecords, with_missing
from skstream_ep.features.regression import SPARSE

ROWS_A_VALUE = 8  # a short first call shows that a column has few values only if each has so many


class StreamFeatures(TransformerMixin, BaseEstimator):
    """Turn dates, identifiers, free text and sparse rows into numbers, learning as they come.

    A date becomes its hour, weekday and season, and its gaps from other dates. An identifier
    becomes its history: its classes, how often and how lately it came, and how the row's numbers
    compare with its usual ones. Text and sparse rows become the scores of online linear models.
    Numbers, and categories with up to 12 values, pass through.

    The rows that `fit_transform` and `partial_fit_transform` learn get features made from earlier
    rows alone. So never train a classifier on `transform` of rows already learned: those features
    hold the rows' own labels. `Pipeline` and `StreamPipeline` both do the right thing.

    The first call fixes the output columns, so give it a few hundred rows and every class.

    Parameters
    ----------
    categorical_features : array-like, default=None
        Names, positions or a mask of the columns to read as categories or identifiers although
        they hold numbers or long phrases.
    text_features : "auto" or array-like, default="auto"
        Names, positions or a mask of the columns that hold free text. "auto" takes those whose
        values are many and average three words or more. None or an empty list takes none.

    Attributes
    ----------
    classes_ : ndarray
        The classes so far, sorted.
    n_features_in_ : int
        The number of input columns.
    feature_names_in_ : ndarray
        Their names, if they have any.

    References
    ----------
    Prokhorenkova, Gusev, Vorobev, Dorogush and Gulin (2018), "CatBoost: Unbiased Boosting with
    Categorical Features".

    Wang and Manning (2012), "Baselines and Bigrams: Simple, Good Sentiment and Topic
    Classification".

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"when": pd.date_range("2026-01-05", periods=200, freq="h")})
    >>> features = StreamFeatures().partial_fit_transform(X, X["when"].dt.hour < 6)
    >>> features.loc[30, ["when__weekday", "when__hour"]].tolist()
    [1.0, 6.0]
    """

    _parameter_constraints: dict[str, list[Any]] = {
        "categorical_features": ["array-like", StrOptions({"from_dtype"}), None],
        "text_features": ["array-like", StrOptions({"auto"}), None],
    }

    _columns: Columns
    _roles: ColumnRoles
    _labels: Labels
    _extractor: Extractor
    _started_with: dict[str, Any]

    def __init__(self, *, categorical_features: Any = None, text_features: Any = "auto") -> None:
        self.categorical_features, self.text_features = categorical_features, text_features

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Start afresh and learn the rows `X` and their labels `y`, in order."""
        self._learn(X, y, None, afresh=True)
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Learn the next rows. In the first call, `classes` gives features to classes to come."""
        self._learn(X, y, classes, afresh=False)
        return self

    def fit_transform(
        self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None, afresh: bool = True
    ) -> Any:
        """Learn the rows, and return features that are each made from earlier rows alone.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_rows, n_features)
            The rows, in order of time.
        y : array of shape (n_rows,)
            Class labels.
        classes : array, default=None
            Classes that get features although `y` lacks them.
        afresh : bool, default=True
            Whether to forget all that was learned before.

        Returns
        -------
        data frame if X has column names, otherwise array
        """
        return self._output(X, *self._learn(X, y, classes, afresh))

    def partial_fit_transform(
        self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None
    ) -> Any:
        """Learn the next rows, and return features that are each made from earlier rows alone."""
        return self.fit_transform(X, y, classes, afresh=False)  # which follows `set_output`

    @reads_model
    def transform(self, X: ArrayLike) -> Any:
        """Return the features of rows that have not been learned."""
        table = self._table(X)
        records = read_records(table, self._columns, self._roles, to_learn=False)[1]
        parts = [self._extractor.transform(records.take(rows)) for rows in _steps(len(records))]
        return self._output(X, table, parts)

    @reads_model
    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the output's names: a column's own, or "column__feature" for one made from it."""
        known = getattr(self, "feature_names_in_", None)
        names = known if input_features is None else np.asarray(input_features, dtype=object)
        if names is not None and known is not None and not np.array_equal(names, known):
            raise ValueError("input_features is not equal to feature_names_in_.")
        if names is not None and len(names) != self.n_features_in_:
            raise ValueError(f"input_features should have length equal to {self.n_features_in_}.")
        features = [self._extractor.features[place] for place in self._shown]
        return np.array([self._name(feature, names) for feature in features], dtype=object)

    def _name(self, feature: Feature, names: np.ndarray | None) -> str:
        j, classes = feature.column, list(self._labels.codes)
        column = "sparse" if j == SPARSE else self._columns.name(j) if names is None else names[j]
        label = f"_{classes[feature.label]}" if 0 <= feature.label < self._n_first_classes else ""
        return f"{column}__{feature.name}{label}" if feature.name else str(column)

    def _table(self, X: ArrayLike) -> Table:
        table = as_table(X, accept_sparse=True)
        check_columns(self, table, self._columns.names)
        return table

    def _learn(self, X: Any, y: Any, classes: Any, afresh: bool) -> tuple[Table, list[np.ndarray]]:
        with Change(self) as change:
            afresh = change.interruptible = afresh or not self.__sklearn_is_fitted__()
            if afresh:
                table = self._start(X, y, classes)
            else:
                check_usable(self)
                refuse_changes(self, self._started_with)
                table = self._table(X)
            self._labels, codes = self._labels.learn(y, classes)
            if len(codes) != table.shape[0]:
                raise ValueError(f"X has {table.shape[0]} rows, but y has {len(codes)} labels.")
            self._columns, records = read_records(table, self._columns, self._roles, to_learn=True)
            rows = LabelledRecords.of(records, codes, np.ones(len(codes)), len(self._labels.codes))
            self.classes_, change.in_place = self._labels.classes, not afresh
            describe = partial(describe_column, self._columns, self._roles)
            parts = [self._extractor.learn(rows.take(at), describe).X for at in _steps(len(rows))]
            if afresh:
                self._shown, self._passed = self._extractor.freeze()
            change.interruptible = False
        return table, parts

    def _start(self, X: Any, y: Any, classes: Any) -> Table:
        self.__dict__.pop("_broken_by", None)
        self._validate_params()
        table = as_table(X, accept_sparse=True)
        note_columns(self, table)
        self._started_with = self.get_params()
        self._columns, self._roles = start_reading(table, **self._started_with)
        self._labels = Labels.empty().learn(Labels.empty().learn(y, classes)[0].classes)[0]
        self._n_first_classes = len(self._labels.codes)
        few = min(FEW_VALUES, table.shape[0] // ROWS_A_VALUE)
        self._extractor = Extractor(self._roles, few).with_width(len(self._columns.arity))
        return table

    def _output(self, X: Any, table: Table, parts: list[np.ndarray]) -> Any:
        features = self._extractor.features
        wide = [with_missing(part, len(features)) for part in parts]
        values = np.concatenate([np.empty((0, len(features))), *wide])[:, self._shown]
        values = np.where(np.isnan(values), [features[at].blank for at in self._shown], values)
        passed = [j for j in self._passed if j in self._columns.categories]
        if table.names is None and not passed:
            return values
        index = X.index if isinstance(X, pd.DataFrame) else None
        frame = pd.DataFrame(values, index, self.get_feature_names_out())
        for j in passed:
            frame.isetitem(self._shown.index(j), pd.Categorical(table.column(j)))
        return frame if table.names is not None else frame.to_numpy()

    def __sklearn_is_fitted__(self) -> bool:
        return "_shown" in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        tags.target_tags.required = True
        return tags

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return stamped_pickle(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(writable(state))


def _steps(n_rows: int) -> list[slice]:
    return [slice(start, start + FIT_BLOCK_ROWS) for start in range(0, n_rows, FIT_BLOCK_ROWS)]
