"""RePro: reactive and proactive prediction from a history of concepts (Yang, Wu and Zhu 2005)."""

from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.parameters import COUNT, FRACTION
from skstream_ep.members.training import as_shown
from skstream_ep.recurring._archive import DISPROOF, Archive, Concept, answers
from skstream_ep.recurring._plot import plot_concepts
from skstream_ep.recurring._tracker import RunTracker
from skstream_ep.trees.c45.classifier import C45Classifier

MAX_STORED_VALUES = 50_000  # in the rows that one concept keeps
GROWTH_TO_REFIT = 1.2


class ReProClassifier(RunTracker):
    """Stores a model for each concept, and learns which concept tends to follow which.

    When the error rises, it takes the likely successor if that fits the newest rows; failing
    that, the best stored concept or a temporary model. After `stable_size` rows it decides
    whether the concept is a stored one or new.

    Parameters
    ----------
    estimator : classifier or pipeline, optional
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
    categorical_features : list of names or positions, or a mask, optional
        Numeric columns to treat as nominal. Text, category and boolean columns always are.
    random_state : int or RandomState, optional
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
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **RunTracker._parameter_constraints,
        "equivalence_threshold": [FRACTION],
        "max_concepts": [COUNT],
    }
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
    def concepts_(self) -> np.ndarray:
        self._check_fitted()
        return self._archive.numbers()

    @property
    def n_concepts_(self) -> int:
        return len(self.concepts_)

    @property
    def n_concepts_found_(self) -> int:
        self._check_fitted()
        return self._archive.n_found

    @property
    def estimators_(self) -> list[Any]:
        return [as_shown(self._archive.concepts[number].model) for number in self.concepts_]

    @property
    def estimator_(self) -> Any:
        self._check_fitted()
        return as_shown(self._model)

    @property
    def current_concept_(self) -> int | None:
        self._check_fitted()
        return None if self._concept is None else self._concept.number

    @property
    def concept_history_(self) -> list[int]:
        self._check_fitted()
        return self._archive.visits["concept"].tolist()

    @property
    def concept_spans_(self) -> np.ndarray:
        self._check_fitted()
        spans = np.column_stack([self._archive.visits["start"], self._archive.visits["stop"]])
        if self._concept is not None:
            spans[-1, 1] = self._position
        return spans

    @property
    def transition_matrix_(self) -> np.ndarray:
        self._check_fitted()
        return self._archive.transitions(self._counted_visits())

    def plot_concepts(self, ax: Any = None) -> Any:
        """Draw which concept was active when, and the triggers.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default in a new figure.

        Returns
        -------
        matplotlib Axes
        """
        return plot_concepts(self.concept_history_, self.concept_spans_, self.drift_points_, ax)

    def _default_estimator(self) -> C45Classifier:
        return C45Classifier()

    def _consults_history(self) -> bool:
        """Whether stored concepts are tried right after a trigger."""
        return True

    def _counted_visits(self) -> np.ndarray:
        """The part of the history from which successors are predicted."""
        return self._archive.visits

    def _capacity(self) -> int:
        return self.max_concepts

    def _start(self) -> None:
        super()._start()
        self._archive = self._earlier = Archive()  # with and without the run at hand
        self._concept: Concept | None = None
        self._tally = (0, 0)

    def _end_run(self, stop: int, wrong: np.ndarray) -> None:
        if self._concept is not None:
            self._archive = self._archive.left(self._concept, stop, wrong)
        self._earlier, self._concept = self._archive, None
        self._tally = (self._position, self._n_mistakes)

    def _review(self, rows: Block) -> None:
        length = self._position - self._run_start
        if length < self.stable_size and self._earlier.concepts:
            self._use(*self._stopgap(rows))
            return
        if self._concept is not None and length > 2 * self.max_train_size:
            concept, wrong = _concept(self._concept.number, self._trained(rows), rows), None
        else:
            concept, wrong = self._identified(rows)
        self._archive = self._earlier.visited(
            concept, self._run_start, self._tally, self._capacity()
        )
        self._concept = concept
        self._use(concept.model, wrong)

    def _stopgap(self, rows: Block) -> tuple[Any, np.ndarray | None]:
        """The model to predict with until there are enough rows to tell the concept."""
        if not self._consults_history():
            return self._trained(rows), None
        successor = self._likely_successor()
        if successor is not None:
            wrong = answers(successor.model, rows) != rows.y
            if successor.fits(wrong):
                return successor.model, wrong
        best, predicted = self._ranked(rows)[0]
        wrong = predicted != rows.y
        if best.fits(wrong) or wrong.sum() <= self._held_out_errors(rows):
            return best.model, wrong
        return self._trained(rows), None

    def _likely_successor(self) -> Concept | None:
        """The concept that followed the last one more often than all others together."""
        numbers = self.concepts_
        counts = self.transition_matrix_[numbers.searchsorted(self._archive.visits[-1]["concept"])]
        is_clear = 2 * counts.max() > counts.sum()
        return self._archive.concepts[numbers[counts.argmax()]] if is_clear else None

    def _ranked(self, rows: Block) -> list[tuple[Concept, np.ndarray]]:
        """The stored concepts and their answers: fewest errors first, then the latest active."""
        concepts = reversed(self._earlier.concepts.values())
        pairs = [(concept, answers(concept.model, rows)) for concept in concepts]
        return sorted(pairs, key=lambda pair: np.count_nonzero(pair[1] != rows.y))

    def _identified(self, rows: Block) -> tuple[Concept, np.ndarray | None]:
        """The run's concept with its best model, and the stored model's errors if it is a return.

        This is asked again each time the run doubles, which mends an early misjudgement.
        """
        stable = cache(partial(self._trained, rows))
        stable_answers = cache(lambda: answers(stable(), rows))
        for rank, (concept, predicted) in enumerate(self._ranked(rows)):
            wrong = predicted != rows.y
            # A model from few, noisy rows can differ from the stored one by its own faults alone.
            is_same = rank == 0 and concept.fits(wrong)
            if is_same and concept.number != self.current_concept_:
                is_same = int(wrong.sum()) <= self._held_out_errors(rows)
            if not is_same and concept.fits(wrong, DISPROOF):
                agreement = 2 * float(np.mean(predicted == stable_answers())) - 1
                is_same = agreement > self.equivalence_threshold
            if is_same:
                return self._extended(concept, rows), wrong
        return _concept(self._earlier.n_found, stable(), rows), None

    def _extended(self, concept: Concept, rows: Block) -> Concept:
        """Add the run's rows to a concept's, and refit it if they are enough to matter."""
        pooled = Block.join([concept.rows, rows]).take(slice(-self.max_train_size, None))
        if len(pooled) >= GROWTH_TO_REFIT * concept.n_trained or len(rows) >= concept.n_trained:
            return _concept(concept.number, self._trained(pooled), pooled)
        return replace(concept, rows=_stored(pooled))


def _concept(number: int, model: Any, rows: Block) -> Concept:
    return Concept(number, model, len(rows), _stored(rows))


def _stored(rows: Block) -> Block:
    return Block.join([rows.take(slice(-max(MAX_STORED_VALUES // rows.X.shape[1], 1), None))])
