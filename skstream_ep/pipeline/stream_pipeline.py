"""A scikit-learn pipeline that goes on learning."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.metaestimators import available_if

from skstream_ep._data.buffer import FIT_BLOCK_ROWS, BlockBuffer, copied
from skstream_ep._data.labels import Labels, interleaving
from skstream_ep._data.training_rows import TrainingRows
from skstream_ep._utils.guard import Change, changes_model, check_usable, reads_model
from skstream_ep._utils.parameters import COUNT
from skstream_ep.pipeline import _checks
from skstream_ep.pipeline._draft import PipelineDraft
from skstream_ep.pipeline._metadata import checked_metadata, options, router_of
from skstream_ep.pipeline._steps import Passage, active, as_taken_by, is_sampler, transformed


def _classifier_has(method: str) -> Callable[[Any], bool]:
    return lambda pipeline: bool(getattr(pipeline.steps[-1][1], method))


class StreamPipeline(Pipeline):
    """A scikit-learn `Pipeline` with `partial_fit` and `adapt`, which also takes samplers.

    What a classifier has learned holds for the transformers' output as it was then. So they are
    fitted once: on the rows of `fit`, or on the first full block given to `partial_fit`. Until
    that block is full, predictions come from a draft made of the rows so far. A transformer that
    has `partial_fit_transform`, such as `StreamFeatures`, always goes on learning.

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

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.preprocessing import StandardScaler
    >>> from skstream_ep import StreamPipeline
    >>> from skstream_ep.streams import SEA
    >>> pipeline = StreamPipeline([("scale", StandardScaler()), ("clf", GaussianNB())])
    >>> for X, y in SEA(random_state=0).blocks(500, 2000):
    ...     pipeline = pipeline.partial_fit(X, y, classes=[0, 1])
    >>> int(pipeline["scale"].n_samples_seen_), int(pipeline["clf"].class_count_.sum())
    (500, 2000)
    """

    _parameter_constraints: dict[str, list[Any]] = {
        "steps": [list, tuple],
        "block_size": [COUNT, None],
        "update_transformers": ["boolean"],
    }
    memory, verbose, transform_input = None, False, None  # read by inherited methods

    # These defaults let a pipeline go on from steps that were fitted elsewhere.
    n_unsampled_blocks_ = 0
    _buffer = BlockBuffer()
    _draft: PipelineDraft | None = None
    _declared: np.ndarray | None = None  # classes that the classifier has yet to be told
    _checked: tuple[Any, ...] = ()  # validating costs more than learning, so it is done on change
    _fitted_with: list[_checks.StepSettings] | None = None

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
            Keywords for the steps' `fit`, as ``STEP__KEYWORD``; ``sample_weight`` alone is the
            classifier's. With metadata routing, each step gets what it has requested.
        """
        _checks.check_steps(self)
        rows, size = self._rows("fit", X, y, params), self._size() or FIT_BLOCK_ROWS
        with Change(self) as change, self._starting_afresh(change):
            *front, (name, classifier) = active(self.steps)
            if any(is_sampler(step) or Passage(fits=False).learns(step) for _, step in front):
                order = interleaving(Labels.empty().learn(rows.y)[1])  # if sorted by class
                rows = rows if order is None else rows.take(order)
            edges = [*range(0, max(1, len(rows) - size + 1), size), len(rows)]
            rows, refusals = Passage(fits=True).through(front, rows, edges)
            keywords = options(name, classifier, "fit", rows.metadata)
            classifier.fit(as_taken_by(classifier, rows.X), rows.y, **keywords)
            self._buffer, self._declared, self.n_unsampled_blocks_ = BlockBuffer(), None, 0
            self._count_unsampled(refusals)
        return self

    @available_if(_classifier_has("partial_fit"))
    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: Any = None,
        sample_weight: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Learn the next rows of the stream. Bad rows leave the pipeline as it was.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_features)
            Whatever the first step takes.
        y : array of shape (n_rows,)
            Class labels.
        classes : array, default=None
            Passed to the classifier.
        sample_weight : array of shape (n_rows,), default=None
            Passed to the classifier. A pipeline with a sampler takes none.
        **params
            Keywords for the steps, as ``STEP__KEYWORD``. With metadata routing, each step gets
            what it has requested of these and of `sample_weight`.
        """
        with Change(self) as change:
            has_started = hasattr(self.steps[-1][1], "classes_")
            if has_started:
                check_usable(self)
                self._fitted_with = _checks.unchanged_settings(self.steps, self._fitted_with)
            if not has_started or self._checked != (self.block_size, self.update_transformers):
                _checks.check_steps(self)
                self._checked = self.block_size, self.update_transformers
            rows = self._rows("partial_fit", X, y, params | {"sample_weight": sample_weight})
            if not len(rows):
                return self
            steps, edges = active(self.steps), self._edges(len(rows), has_started)
            learns = any(Passage(False, self.update_transformers).learns(s) for _, s in steps[:-1])
            holds = edges[-1] < self._buffer.n_rows + len(rows)
            if learns or holds or self._buffer.n_rows or not has_started:
                known = _checks.check_labels(self, rows.y, classes)
                classes = None if classes is None and self._declared is None else known
                if has_started and (learns or holds):
                    _checks.check_rows(steps, rows, holds)
            if len(edges) < 2:
                self._hold(rows, known, has_started)
            elif has_started:
                change.in_place = learns
                self._teach(rows, edges, classes, is_first=False)
            else:
                with self._starting_afresh(change):
                    self._teach(rows, edges, classes, is_first=True)
            self._declared = classes if self._buffer.n_rows else None
        return self

    @available_if(_classifier_has("adapt"))
    @changes_model
    def adapt(self, X_unlabelled: Any) -> Self:
        """Transform the rows about to be predicted, and let the classifier adapt to them."""
        classifier, X = self._prepare(X_unlabelled, {})
        if hasattr(classifier, "adapt"):  # a draft's class shares do not
            classifier.adapt(X)
        return self

    def predict(self, X: Any, **params: Any) -> np.ndarray:
        """Transform the rows, and return the classifier's labels."""
        return self._ask("predict", X, params)

    @available_if(_classifier_has("predict_proba"))
    def predict_proba(self, X: Any, **params: Any) -> np.ndarray:
        """Transform the rows, and return the classifier's probabilities."""
        return self._ask("predict_proba", X, params)

    @available_if(_classifier_has("predict_log_proba"))
    def predict_log_proba(self, X: Any, **params: Any) -> np.ndarray:
        """Transform the rows, and return the logarithms of the classifier's probabilities."""
        return self._ask("predict_log_proba", X, params)

    @available_if(_classifier_has("decision_function"))
    def decision_function(self, X: Any, **params: Any) -> np.ndarray:
        """Transform the rows, and return the classifier's margins."""
        return self._ask("decision_function", X, params)

    def score(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> float:
        """Return the accuracy on these rows, without learning them."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return self._ask("score", X, params | weights, y)

    @property
    def classes_(self) -> np.ndarray:
        """The labels, in the order of `predict_proba`'s columns."""
        return self._draft.classes if self._draft else self.steps[-1][1].classes_

    def get_metadata_routing(self) -> MetadataRouter:
        """Return which of the steps' methods each of the pipeline's passes metadata to."""
        return router_of(self)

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

    @contextmanager
    def _starting_afresh(self, change: Change) -> Iterator[None]:
        """The steps are fitted in place, as in any `Pipeline`. After an error, copies stand in."""
        copies = deepcopy({"steps": self.steps, "_fitted_with": self._fitted_with})
        change.before = (change.before or {}) | copies
        change.interruptible = True
        yield
        change.interruptible = False
        self._draft, self._fitted_with = None, _checks.unchanged_settings(self.steps, None)
        self.__dict__.pop("_broken_by", None)

    def _rows(self, method: str, X: Any, y: Any, params: dict[str, Any]) -> TrainingRows:
        rows = TrainingRows.of(X, y, checked_metadata(self, method, params))
        if not len(rows) and (method == "fit" or not self.__sklearn_is_fitted__()):
            raise ValueError("Found array with 0 sample(s) while a minimum of 1 is required.")
        for name, step in self.steps:
            if rows.by_row and is_sampler(step):
                raise ValueError(f"Step {name!r} cannot honour {next(iter(rows.by_row))}.")
        return rows

    def _size(self) -> int | None:
        size = self.block_size or getattr(self.steps[-1][1], "block_size", None)
        return None if isinstance(size, str) else size

    def _edges(self, n_new: int, has_started: bool) -> list[int]:
        """The edges of the blocks to learn now, among the rows held and the new ones."""
        edges, n_rows = list(self._buffer.edges(n_new, self._size())), self._buffer.n_rows + n_new
        if self.update_transformers or any(is_sampler(step) for _, step in self.steps):
            return edges
        if has_started:
            return [0, n_rows]
        return edges if len(edges) < 2 else sorted({0, edges[1], n_rows})

    def _hold(self, rows: TrainingRows, classes: np.ndarray, has_started: bool) -> None:
        before, draft = self._buffer, self._draft
        self._buffer = before.added(copied(rows, 0, len(rows)))
        if not has_started:
            is_due = self._buffer.draft_size() != before.draft_size()
            if draft is None or is_due or not draft.takes(rows, classes):
                self._draft = PipelineDraft.of(active(self.steps), self._buffer.rows(), classes)
                if draft and draft.steps and not self._draft.steps:
                    _checks.check_rows(draft.steps, rows)  # so it was not for want of rows

    def _teach(self, rows: TrainingRows, edges: list[int], classes: Any, is_first: bool) -> None:
        """Learn the rows up to the last edge, and hold the rest."""
        *front, (name, classifier) = steps = active(self.steps)
        if self._buffer.n_rows:
            rows = TrainingRows.join([*self._buffer.parts, rows])
        blocks = []
        for start, stop in pairwise(edges):
            passage = Passage(is_first and not start, self.update_transformers, classes)
            block, refusals = passage.through(front, rows.take(slice(start, stop)))
            blocks.append(block)
            self._count_unsampled(refusals)
        ready = blocks[0] if len(blocks) == 1 else TrainingRows.join(blocks)
        keywords = options(name, classifier, "partial_fit", ready.metadata)
        keywords |= {} if classes is None else {"classes": classes}
        classifier.partial_fit(as_taken_by(classifier, ready.X), ready.y, **keywords)
        self._buffer = BlockBuffer()
        if edges[-1] < len(rows):
            self._buffer = self._buffer.added(copied(rows, edges[-1], len(rows)))
            if is_first:  # until now there was nothing to check them against
                _checks.check_rows(steps, self._buffer.parts[0])

    def _count_unsampled(self, refusals: list[str]) -> None:
        if refusals and not self.n_unsampled_blocks_:
            warnings.warn(
                "A block was learned without resampling; n_unsampled_blocks_ counts such blocks. "
                f"The sampler said: {refusals[0]}",
                stacklevel=4,
            )
        self.n_unsampled_blocks_ += len(refusals)

    def _prepare(self, X: Any, metadata: dict[str, Any]) -> tuple[Any, Any]:
        *front, (_, classifier) = steps = active(self.steps)
        if self._draft:
            return self._draft.prepare(steps, X, metadata)
        return classifier, transformed(front, classifier, X, metadata)

    @reads_model
    def _ask(self, method: str, X: Any, params: dict[str, Any], *y: Any) -> Any:
        metadata = checked_metadata(self, method, params)
        classifier, X = self._prepare(X, metadata)
        keywords = options(*self.steps[-1], method, metadata)
        return getattr(classifier, method)(X, *y, **keywords)
