"""A scikit-learn pipeline that goes on learning."""

import re
import warnings
from collections.abc import Callable
from copy import deepcopy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils._param_validation import InvalidParameterError
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import has_fit_parameter

from skstream_ep._data.labels import Labels
from skstream_ep._data.slicing import n_rows_of
from skstream_ep._data.table import MAX_COLUMNS
from skstream_ep._utils.parameters import COUNT
from skstream_ep.base import FIT_BLOCK_ROWS, MIN_BLOCK_ROWS
from skstream_ep.pipeline._steps import Rows, can_update, is_active, is_sampler, prepared

# Faults of the rows themselves, which waiting for more rows would not cure.
_BAD_INPUT = re.compile(
    r"Input X contains|could not convert|X has \d+ features|feature names|not a column|"
    r"columns are missing|Expected (a )?2"
)


def _last_step_has(method: str) -> Callable[[Any], bool]:
    return lambda pipeline: bool(getattr(pipeline.steps[-1][1], method))


class StreamPipeline(Pipeline):
    """A scikit-learn `Pipeline` with `partial_fit` and `adapt`, which also takes samplers.

    What a classifier has learned holds in the transformers' output as it was then, so they are
    fitted once: on the rows of `fit`, or on the first full block given to `partial_fit`. Until
    that block is full, predictions come from a draft made of the rows so far.

    Parameters
    ----------
    steps : list of (str, estimator)
        Transformers and imbalanced-learn samplers, then a classifier. Samplers act on one
        training block at a time, and never on rows to be predicted.
    block_size : int or None, default=None
        Rows in the first block, and in each block that is resampled or updates the transformers.
        None takes the classifier's `block_size`. If it has none, each call is a block, and calls
        of under 100 rows are gathered.
    update_transformers : bool, default=False
        Whether transformers that have `partial_fit` go on learning from each block, also inside
        a `ColumnTransformer`, `FeatureUnion` or `Pipeline`.

    Attributes
    ----------
    named_steps : Bunch
        The steps, by name.
    classes_ : ndarray
        The classifier's labels.
    n_unsampled_blocks_ : int
        Blocks that a sampler let through, because their classes did not allow its work.
    """

    _parameter_constraints: dict[str, list[Any]] = {
        "steps": [list, tuple],
        "block_size": [COUNT, None],
        "update_transformers": ["boolean"],
    }
    memory, verbose, transform_input = None, False, None  # read by inherited methods

    n_unsampled_blocks_ = 0
    _held: tuple[Rows, ...] = ()  # rows of a block that is not full yet
    _n_held = _n_drafted = 0
    _classes: Any = None
    _shares: tuple[np.ndarray, np.ndarray] | None = None  # a draft's classes, and their shares
    _by_shares = False  # the draft's transformers could not be fitted yet

    def __init__(
        self,
        steps: list[tuple[str, Any]],
        *,
        block_size: int | None = None,
        update_transformers: bool = False,
    ) -> None:
        self.steps = steps
        self.block_size = block_size
        self.update_transformers = update_transformers

    def fit(self, X: Any, y: ArrayLike, **params: Any) -> Self:
        """Start afresh: fit the transformers on all the rows, and the classifier on their output.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_features)
            Whatever the first step takes.
        y : array of shape (n_rows,)
            Class labels.
        **params
            The classifier's row weights, as ``sample_weight`` or ``NAME__sample_weight``.
        """
        self._validate_steps()
        weight = params.pop(
            f"{self.steps[-1][0]}__sample_weight", params.pop("sample_weight", None)
        )
        if params:
            raise ValueError(f"StreamPipeline.fit takes only sample_weight; got {list(params)}.")
        *front, last = steps = self._blank_steps()
        size = self._size() or FIT_BLOCK_ROWS
        rows, n_unsampled = prepared(front, self._rows(X, y, weight), size, "fit")
        last.fit(_taken_by(last, rows.X), rows.y, **rows.weight_option())
        self._adopt(steps, n_unsampled, afresh=True)
        self._classes, self._held, self._n_held = None, (), 0
        return self

    @available_if(_last_step_has("partial_fit"))
    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn the next rows of the stream. An error leaves the pipeline as it was.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_features)
            Whatever the first step takes.
        y : array of shape (n_rows,)
            Class labels.
        classes : array, optional
            Passed to the classifier.
        sample_weight : array of shape (n_rows,), optional
            Passed to the classifier. A pipeline with a sampler takes none.
        """
        rows = self._rows(X, y, sample_weight)
        classes = self._classes if classes is None else np.array(classes)
        first = self._shares is not None or not self.__sklearn_is_fitted__()
        if first:
            self._validate_steps()
        n_rows = self._n_held + len(rows.y)
        size = n_rows
        if first or self.update_transformers or any(map(is_sampler, self._active_steps())):
            Labels.empty().learn(rows.y, getattr(self, "classes_", None))  # checks the labels
            size = self._size() or max(n_rows, MIN_BLOCK_ROWS)
        if n_rows < size:
            self._hold(rows, classes, first)
        else:
            self._learn(Rows.join([*self._held, rows]), size, classes, first)
        self._classes = classes
        return self

    @available_if(_last_step_has("adapt"))
    def adapt(self, X_unlabelled: Any) -> Self:
        """Transform the rows about to be predicted, and let the classifier adapt to them."""
        self._ask("adapt", X_unlabelled)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Transform the rows, and return the classifier's labels."""
        return self._ask("predict", X)

    @available_if(_last_step_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Transform the rows, and return the classifier's probabilities."""
        return self._ask("predict_proba", X)

    @available_if(_last_step_has("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Transform the rows, and return the logarithms of the classifier's probabilities."""
        return self._ask("predict_log_proba", X)

    @available_if(_last_step_has("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        """Transform the rows, and return the classifier's margins."""
        return self._ask("decision_function", X)

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy on these rows, without learning them."""
        return accuracy_score(y, self.predict(X), sample_weight=sample_weight)

    @property
    def classes_(self) -> np.ndarray:
        return self._shares[0] if self._shares else self.steps[-1][1].classes_

    def __getitem__(self, index: Any) -> Any:
        """Return a step or a slice. Without the classifier, a slice only transforms."""
        if not isinstance(index, slice):
            return super().__getitem__(index)
        steps = Pipeline(self.steps)[index].steps
        if steps and steps[-1] is self.steps[-1]:
            return type(self)(**{**self.get_params(deep=False), "steps": steps})
        return Pipeline([(name, "passthrough" if is_sampler(s) else s) for name, s in steps])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def _validate_steps(self) -> None:
        self._validate_params()
        if not self.steps or not hasattr(self.steps[-1][1], "predict"):
            raise ValueError("The last step of a StreamPipeline must be a classifier.")
        self._validate_names([name for name, _ in self.steps])
        Pipeline([pair for pair in self.steps if not is_sampler(pair[1])])._validate_steps()
        if self.update_transformers and not any(map(can_update, self._active_steps()[:-1])):
            raise ValueError("update_transformers is True, but no transformer has partial_fit.")

    def _rows(self, X: Any, y: Any, weight: Any) -> Rows:
        if weight is not None:
            for name, step in self.steps:
                unweighted = step is self.steps[-1][1] and not has_fit_parameter(
                    step, "sample_weight"
                )
                if unweighted or is_sampler(step):
                    raise ValueError(f"Step {name!r} cannot honour sample_weight.")
        return Rows.of(X, y, weight)

    def _size(self) -> int | None:
        return self.block_size or getattr(self.steps[-1][1], "block_size", None)

    def _active_steps(self) -> list[Any]:
        return [step for _, step in self.steps if is_active(step)]

    def _blank_steps(self) -> list[Any]:
        return [clone(step, safe=False) for step in self._active_steps()]

    def _adopt(self, steps: list[Any], n_unsampled: int, afresh: bool) -> None:
        """Steps are fitted as copies, so an error spoils none; this gives the originals' state."""
        for own, fitted in zip(self._active_steps(), steps, strict=True):
            own.__dict__ = fitted.__dict__
        before = 0 if afresh else self.n_unsampled_blocks_
        self._shares, self._by_shares, self._n_drafted = None, False, 0
        self.n_unsampled_blocks_ = before + n_unsampled
        if n_unsampled and not before:
            warnings.warn(
                "A block was learned without resampling: it has too few rows of some class for "
                "the sampler, or already meets its ratio. n_unsampled_blocks_ counts such blocks.",
                stacklevel=3,
            )

    def _learn(self, rows: Rows, size: int, classes: Any, first: bool) -> None:
        """Learn the full blocks among the rows, and hold the rest if steps work by blocks."""
        *front, last = self._blank_steps() if first else self._active_steps()
        n_rows, start = len(rows.y), size if first else 0
        by_blocks = self.update_transformers or any(map(is_sampler, front))
        stop = n_rows - n_rows % size if by_blocks else n_rows
        outcomes = [prepared(front, rows.cut(0, size), size, "fit")] if first else []
        if self.update_transformers:
            front = deepcopy(front)
            for at in range(start, stop, size):
                outcomes.append(prepared(front, rows.cut(at, at + size), size, "update"))
        elif start < stop:
            outcomes.append(prepared(front, rows.cut(start, stop), size, "keep"))
        held = (rows.cut(stop, n_rows).copy(),) if stop < n_rows else ()
        if held and not first:
            _check(front, last, held[0])
        _teach(last, Rows.join([part for part, _ in outcomes]), classes)
        if held and first:  # here the classifier is a copy, which could check nothing until now
            _check(front, last, held[0])
        self._held, self._n_held = held, n_rows - stop
        self._adopt([*front, last], sum(count for _, count in outcomes), afresh=first)

    def _hold(self, rows: Rows, classes: Any, first: bool) -> None:
        """Keep the rows of a block that is not full, once it is known that they can be learned."""
        held, n_held = (*self._held, rows.copy()), self._n_held + len(rows.y)
        if first and not self._draft_will_do(rows, n_held):
            held = (Rows.join(held),)
            self._draft(held[0], classes)
        elif not first:
            *front, last = self._active_steps()
            _check(front, last, rows)
        self._held, self._n_held = held, n_held

    def _draft_will_do(self, rows: Rows, n_held: int) -> bool:
        # Redrafting at every row of a long first block would take quadratic time.
        if self._by_shares or 8 * n_held >= 9 * self._n_drafted:
            return False
        *front, last = self._active_steps()
        try:
            _check(front, last, rows)
        except ValueError:  # a new draft either cures it or raises it
            return False
        return bool(np.isin(rows.y, self.classes_).all())

    def _draft(self, rows: Rows, classes: Any) -> None:
        labels, codes = Labels.empty().learn(rows.y, classes)
        *front, last = steps = self._blank_steps()
        with warnings.catch_warnings(action="ignore"):  # of constant columns, in a row or two
            try:
                output = prepared(front, rows, len(codes), "fit")[0]
            except ValueError as error:
                if not _more_rows_may_cure(error):
                    raise
                self._by_shares = True
            else:
                _teach(last, output, labels.classes)
                self._adopt(steps, 0, afresh=True)
        self._shares = (labels.classes, labels.by_class(np.bincount(codes) / len(codes)))
        self._n_drafted = len(codes)

    def _ask(self, method: str, X: Any) -> Any:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                "This StreamPipeline is not fitted yet. Call 'fit' or 'partial_fit' first."
            )
        if self._shares and self._by_shares:
            return _from_shares(*self._shares, method, X)
        *front, last = self._active_steps()
        transformed = X
        try:
            for step in front:
                transformed = transformed if is_sampler(step) else step.transform(transformed)
        except ValueError as error:  # a draft's encoder knows few of the categories
            if not (self._shares and _more_rows_may_cure(error)):
                raise
            return _from_shares(*self._shares, method, X)
        return getattr(last, method)(_taken_by(last, transformed))


def _teach(classifier: Any, rows: Rows, classes: Any) -> None:
    options = rows.weight_option() | ({} if classes is None else {"classes": classes})
    classifier.partial_fit(_taken_by(classifier, rows.X), rows.y, **options)


def _check(front: list[Any], classifier: Any, rows: Rows) -> None:
    """Refuse bad rows on arrival: once held, they would spoil every later call."""
    classifier.predict(_taken_by(classifier, prepared(front, rows, len(rows.y), "keep")[0].X))


def _taken_by(classifier: Any, X: Any) -> Any:
    """Encoders give sparse output by default, which some classifiers do not take."""
    if sparse.issparse(X) and not get_tags(classifier).input_tags.sparse:
        if X.shape[1] > MAX_COLUMNS:
            raise ValueError(
                f"The transformers give {X.shape[1]:,} sparse columns, and the classifier needs "
                f"dense ones; the limit is {MAX_COLUMNS:,}."
            )
        return X.toarray()
    return X


def _more_rows_may_cure(error: ValueError) -> bool:
    return not (isinstance(error, InvalidParameterError) or _BAD_INPUT.search(str(error)))


def _from_shares(classes: np.ndarray, shares: np.ndarray, method: str, X: Any) -> np.ndarray:
    proba = np.tile(shares, (n_rows_of(X), 1))
    if method == "predict":
        return classes[proba.argmax(axis=1)]
    if method == "predict_log_proba":
        with np.errstate(divide="ignore"):
            return np.log(proba)
    return (
        proba[:, 1] - proba[:, 0] if method == "decision_function" and len(classes) == 2 else proba
    )
