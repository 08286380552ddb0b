"""RePro: reactive and proactive prediction from a history of concepts (Yang, Wu and Zhu 2005)."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from skstream_ep._data.block import Block, StaleCodes
from skstream_ep._utils.history import append_bounded
from skstream_ep._utils.parameters import CLASSIFIER, COUNT, FRACTION, POSITIVE
from skstream_ep.base import BlockClassifier, reads_model, without_sample_weight
from skstream_ep.drift.trigger import SPAN, find_trigger
from skstream_ep.members.cross_validation import held_out_proba
from skstream_ep.members.training import as_shown, fit_members, member_proba, new_member
from skstream_ep.recurring._archive import DISPROOF, ConceptArchive, StoredConcept, answers
from skstream_ep.recurring._plot import plot_concepts
from skstream_ep.recurring._run import ConceptRun
from skstream_ep.trees.c45.classifier import C45Classifier

N_FOLDS = 3
MIN_REVIEW_GAP = 8
GROWTH_TO_REFIT = 1.2


@without_sample_weight
class ReProClassifier(BlockClassifier):
    """Stores a model for each concept, and learns which concept follows which.

    When the error rises, it takes the likely successor if that fits the newest rows; failing
    that, the best stored concept or a temporary model. After `stable_size` rows it decides
    whether the concept is a stored one or new.

    Parameters
    ----------
    estimator : classifier or pipeline, default=None
        The model of a concept. By default `C45Classifier()`.
    trigger_threshold : float, default=18.0
        The log-likelihood ratio at which a window's error counts as a rise. Lower reacts sooner;
        each unit less makes false alarms about 2.7 times as frequent.
    stable_size : int, default=200
        Rows after a change from which a concept is learned. Shorter ones are not stored.
    equivalence_threshold : float in [0, 1], default=0.85
        Two models are one concept above this mean of +1 for agreeing on a row and -1 otherwise.
    max_concepts : int, default=30
        The most concepts stored. The one longest out of use gives way.
    max_train_size : int, default=5000
        The most rows that a model learns from, and the most between two refits.
    block_size : int or None, default=25
        Rows gathered before they are learned. Changes are located to the row in any case.
        None makes a block one `partial_fit` call of at least 100 rows.
    categorical_features : list of names or positions, or a mask, default=None
        Numeric columns to treat as nominal. Text, category and boolean columns always are.
    random_state : int or RandomState, default=None
        Seeds the models that draw random numbers.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    n_concepts_, n_concepts_found_ : int
        The concepts stored, and those ever found. They are numbered from 0 as they are found.
    concepts_ : ndarray of shape (n_concepts_,)
        The numbers of those stored, ascending.
    estimators_ : list of classifiers
        Their models.
    estimator_ : classifier
        The model that predicts at present.
    current_concept_ : int or None
        The active concept; None for the `stable_size` rows after a change.
    concept_history_ : list of int
        The concepts in order of activity, the last 10,000 at most.
    concept_spans_ : ndarray of shape (len(concept_history_), 2)
        The row at which each started, and the row before which it stopped.
    transition_matrix_ : ndarray of shape (n_concepts_, n_concepts_)
        How often each of `concepts_` (row) was followed by each (column).
    drift_points_ : list of int
        The positions of the rows at which the trigger fired.
    n_fits_ : int
        Models trained so far, those of cross-validation included.
    n_blocks_, n_rows_ : int
        The blocks and rows learned.

    References
    ----------
    Y. Yang, X. Wu and X. Zhu, "Combining Proactive and Reactive Predictions for Data Streams", KDD,
    2005. The trigger, the test of fit and the defaults are reconstructed.

    Examples
    --------
    >>> from skstream_ep import ReProClassifier
    >>> from skstream_ep.streams import ConceptSequence, Stagger
    >>> stream = ConceptSequence([Stagger(0), Stagger(1)], length=1000)
    >>> ReProClassifier().fit(*stream.take(4000)).concept_history_
    [0, 1, 0, 1]
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **BlockClassifier._parameter_constraints,
        "estimator": CLASSIFIER,
        "trigger_threshold": [POSITIVE],
        "stable_size": [COUNT],
        "equivalence_threshold": [FRACTION],
        "max_concepts": [COUNT],
        "max_train_size": [COUNT],
        "random_state": ["random_state"],
    }
    _adjustable: Sequence[str] = (
        "estimator",
        "trigger_threshold",
        "stable_size",
        "equivalence_threshold",
        "max_concepts",
        "max_train_size",
    )
    estimator: Any
    trigger_threshold: float
    stable_size: int
    max_train_size: int
    equivalence_threshold: float
    max_concepts: int

    def __init__(
        self,
        estimator: Any = None,
        *,
        trigger_threshold: float = 18.0,
        stable_size: int = 200,
        equivalence_threshold: float = 0.85,
        max_concepts: int = 30,
        max_train_size: int = 5000,
        block_size: int | None = 25,
        categorical_features: Any = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    @property
    @reads_model
    def concepts_(self) -> np.ndarray:
        return self._archive.numbers()

    @property
    @reads_model
    def n_concepts_(self) -> int:
        return len(self.concepts_)

    @property
    @reads_model
    def n_concepts_found_(self) -> int:
        return self._archive.n_found

    @property
    @reads_model
    def estimators_(self) -> list[Any]:
        return [as_shown(self._archive.concepts[number].model) for number in self.concepts_]

    @property
    @reads_model
    def estimator_(self) -> Any:
        return as_shown(self._model)

    @property
    @reads_model
    def current_concept_(self) -> int | None:
        return None if self._concept is None else self._concept.number

    @property
    @reads_model
    def concept_history_(self) -> list[int]:
        return self._archive.visits["concept"].tolist()

    @property
    @reads_model
    def concept_spans_(self) -> np.ndarray:
        spans = np.column_stack([self._archive.visits["start"], self._archive.visits["stop"]])
        if self._concept is not None:
            spans[-1, 1] = self._run.stop
        return spans

    @property
    @reads_model
    def transition_matrix_(self) -> np.ndarray:
        return self._archive.transitions(self._counted_visits())

    @reads_model
    def plot_concepts(self, ax: Any = None) -> Any:
        """Draw which concept was active when, and the triggers.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. By default in a new figure.

        Returns
        -------
        matplotlib Axes
        """
        return plot_concepts(self.concept_history_, self.concept_spans_, self.drift_points_, ax)

    def _consults_history(self) -> bool:
        """Whether stored concepts are tried right after a trigger."""
        return True

    def _counted_visits(self) -> np.ndarray:
        """The part of the history from which successors are predicted."""
        return self._archive.visits

    def _capacity(self) -> int:
        return self.max_concepts

    def _start(self) -> None:
        self._model: Any = None
        self._concept: StoredConcept | None = None
        self._run = ConceptRun()
        self._archive = self._earlier = ConceptArchive()  # with and without the run at hand
        self._tally = (0, 0)  # the rows and mistakes when the run's trigger fired
        self._reviewed_at, self._next_review = 0, 1
        self._n_mistakes = self.n_fits_ = 0
        self.drift_points_: list[int] = []

    def _learn_all(self, rows: Block) -> None:
        super()._learn_all(rows)
        if self._reviewed_at < self._run.stop:
            self._review()

    def _learn_blocks(self, rows: Block, edges: Sequence[int]) -> None:
        self._learn_block(rows.take(slice(edges[0], edges[-1])))  # their borders change nothing

    def _learn_block(self, block: Block) -> None:
        first = self._run.stop
        while self._run.stop < first + len(block):
            stop = min(self._next_review, self._run.stop + SPAN)
            self._follow(block.take(slice(self._run.stop - first, stop - first)))

    def _proba(self, X: np.ndarray) -> np.ndarray:
        return member_proba(self._model, X, len(self._labels.codes))

    def _forget_categories(self, stale: StaleCodes) -> None:
        stored = [*self._archive.concepts.values(), *self._earlier.concepts.values()]
        for model in {self._model, *(concept.model for concept in stored)} - {None}:
            model._forget_categories(stale)
        self._run = self._run.without_categories(stale)
        self._archive = self._archive.without_categories(stale)
        self._earlier = self._earlier.without_categories(stale)
        if self._concept is not None:
            self._concept = self._archive.concepts[self._concept.number]

    def _follow(self, rows: Block) -> None:
        """Test rows and add them to the run, stopping short at a trigger."""
        wrong, n_known, start, stop = self._run.wrong, len(self._run.wrong), 0, 0
        if self._model is not None:
            wrong = np.concatenate([wrong, answers(self._model, rows) != rows.y])
            start, stop = find_trigger(wrong, n_known, self.trigger_threshold)
            if stop:
                wrong, rows = wrong[:stop], rows.take(slice(stop - n_known))
            self._n_mistakes += int(np.count_nonzero(wrong[n_known:]))
        self._run = self._run.extended(rows, wrong)
        if stop:
            self._change_concept(n_rows_ago=stop - start)
        if stop or self._run.stop == self._next_review:
            self._review()

    def _change_concept(self, n_rows_ago: int) -> None:
        ended, self._run = self._run, self._run.restarted(n_rows_ago)
        self.drift_points_ = append_bounded(self.drift_points_, ended.stop - 1)
        if self._concept is not None:
            record = ended.wrong[:-n_rows_ago]
            self._archive = self._archive.left(self._concept, self._run.start, record)
        self._earlier, self._concept = self._archive, None
        self._tally = (ended.stop, self._n_mistakes)

    def _review(self) -> None:
        """Choose the model from the run so far. This is done again each time the run doubles."""
        run = self._run.trimmed(self.max_train_size)
        rows, is_stable = run.newest(self.max_train_size), len(run) >= self.stable_size
        if is_stable or not self._earlier.concepts:
            concept, wrong = self._identified(rows)
            self._archive = self._earlier.visited(concept, run.start, self._tally, self._capacity())
            self._concept, self._model = concept, concept.model
        else:
            self._model, wrong = self._stopgap(rows)
        gap = len(run)
        if not is_stable:
            gap = min(max(len(run) // 2, MIN_REVIEW_GAP), self.stable_size - len(run))
        self._run = run.under_model(wrong)
        self._reviewed_at, self._next_review = run.stop, run.stop + min(gap, self.max_train_size)

    def _stopgap(self, rows: Block) -> tuple[Any, np.ndarray | None]:
        """A model for the time being, and its errors on the rows unless it learned them."""
        if not self._consults_history():
            return self._trained(rows), None
        successor = self._archive.likely_successor(self._counted_visits())
        if successor is not None:  # the proactive mode
            wrong = answers(successor.model, rows) != rows.y
            if successor.fits(wrong):
                return successor.model, wrong
        best, predicted = self._earlier.ranked(rows)[0]  # the reactive mode
        wrong = predicted != rows.y
        if best.fits(wrong) or wrong.sum() <= self._held_out_errors(rows):
            return best.model, wrong
        return self._trained(rows), None

    def _identified(self, rows: Block) -> tuple[StoredConcept, np.ndarray | None]:
        """The run's concept with its best model, and the stored model's errors if it returned."""
        stable = cache(partial(self._trained, rows))
        if self._concept is not None and len(self._run) > 2 * self.max_train_size:
            return StoredConcept.learned_from(rows, self._concept.number, stable()), None
        stable_answers = cache(lambda: answers(stable(), rows))
        for rank, (concept, predicted) in enumerate(self._earlier.ranked(rows)):
            wrong = predicted != rows.y
            # A model from few, noisy rows can differ from the stored one by its own faults alone.
            is_same = rank == 0 and concept.fits(wrong)
            if is_same and (self._concept is None or concept.number != self._concept.number):
                is_same = int(wrong.sum()) <= self._held_out_errors(rows)
            if not is_same and concept.fits(wrong, DISPROOF):
                agreement = 2 * float(np.mean(predicted == stable_answers())) - 1
                is_same = agreement > self.equivalence_threshold
            if is_same:
                return self._extended(concept, rows), wrong
        return StoredConcept.learned_from(rows, self._earlier.n_found, stable()), None

    def _extended(self, concept: StoredConcept, rows: Block) -> StoredConcept:
        """Add the run's rows to a concept's, and refit it if they are enough to matter."""
        pooled = Block.join([concept.rows, rows]).take(slice(-self.max_train_size, None))
        if len(pooled) >= GROWTH_TO_REFIT * concept.n_trained or len(rows) >= concept.n_trained:
            return StoredConcept.learned_from(pooled, concept.number, self._trained(pooled))
        return concept.with_rows(pooled)

    def _new_member(self) -> Any:
        estimator = C45Classifier() if self.estimator is None else self.estimator
        return new_member(self, estimator, hash((self._seed, self._run.stop)) % 2**31)

    def _trained(self, rows: Block) -> Any:
        self.n_fits_ += 1
        return fit_members([self._new_member()], [rows], None)[0]

    def _held_out_errors(self, rows: Block) -> int:
        """How many of the rows a new model would misclassify, by cross-validation."""
        if rows.y.min() == rows.y.max():
            return 0
        self.n_fits_ += N_FOLDS
        proba = held_out_proba(self._new_member, rows, N_FOLDS, None)
        return int(np.count_nonzero(proba.argmax(axis=1) != rows.y))
