"""The stored concepts, and the history of which was active when."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from skstream_ep._data.block import Block, StaleCodes
from skstream_ep._utils.history import MAX_HISTORY
from skstream_ep.drift.trigger import evidence_of_rise

# Log-likelihood ratios. A concept's own rows pass the first 99 times in 100.
DOUBT = 3.0
DISPROOF = 6.0
MAX_STORED_VALUES = 50_000  # in the rows that one concept keeps

# When the visit's trigger fired, the classifier had `seen` rows and made that many `mistakes`.
VISIT = np.dtype([(name, np.int64) for name in ("concept", "start", "stop", "seen", "mistakes")])


@dataclass(frozen=True, eq=False)
class StoredConcept:
    """A model, the concept's newest rows, and how the model did while the concept last held."""

    number: int
    model: Any
    n_trained: int
    rows: Block
    n_tested: int = 0
    n_errors: int = 0

    @classmethod
    def learned_from(cls, rows: Block, number: int, model: Any) -> StoredConcept:
        return cls(number, model, len(rows), rows).with_rows(rows)

    def with_rows(self, rows: Block) -> StoredConcept:
        """The concept with a copy of as many of these rows, the newest, as it may keep."""
        room = max(MAX_STORED_VALUES // rows.X.shape[1], 1)
        return replace(self, rows=Block.join([rows.take(slice(-room, None))]))

    def fits(self, wrong: np.ndarray, max_evidence: float = DOUBT) -> bool:
        """Whether these errors are no more than its record leads one to expect."""
        evidence = evidence_of_rise(self.n_errors, self.n_tested, int(wrong.sum()), len(wrong))
        return evidence < max_evidence


@dataclass(frozen=True, eq=False)
class ConceptArchive:
    """Never changed, so that a visit can be taken back when more rows show it to be another."""

    concepts: dict[int, StoredConcept] = field(default_factory=dict)  # least recently active first
    visits: np.ndarray = field(default_factory=lambda: np.empty(0, VISIT))
    n_found: int = 0

    def visited(
        self, concept: StoredConcept, start: int, tally: tuple[int, int], capacity: int
    ) -> ConceptArchive:
        """Make `concept` the active one from row `start`, and keep `capacity` concepts.

        `tally` is the visit's `seen` and `mistakes`.
        """
        others = [item for item in self.concepts.items() if item[0] != concept.number]
        concepts = dict([*others, (concept.number, concept)][-capacity:])
        visits = self.visits
        if not len(visits) or visits[-1]["concept"] != concept.number:
            visit = np.array((concept.number, start, start, *tally), VISIT)
            visits = np.append(visits, visit)[-MAX_HISTORY:]
        return ConceptArchive(concepts, visits, max(self.n_found, concept.number + 1))

    def left(self, concept: StoredConcept, stop: int, wrong: np.ndarray) -> ConceptArchive:
        """End the active concept's visit at row `stop`; `wrong` marks its latest errors."""
        concept = replace(concept, n_tested=len(wrong), n_errors=int(wrong.sum()))
        visits = self.visits.copy()
        visits["stop"][-1] = stop
        return ConceptArchive({**self.concepts, concept.number: concept}, visits, self.n_found)

    def numbers(self) -> np.ndarray:
        """The stored concepts' numbers, ascending."""
        return np.array(sorted(self.concepts), dtype=np.int64)

    def transitions(self, visits: np.ndarray) -> np.ndarray:
        """How often, in `visits`, each stored concept (row) was followed by each (column)."""
        numbers = self.numbers()
        places = np.searchsorted(numbers, visits["concept"])
        is_stored = numbers.take(places, mode="clip") == visits["concept"]
        pairs = (places[:-1] * len(numbers) + places[1:])[is_stored[:-1] & is_stored[1:]]
        return np.bincount(pairs, minlength=len(numbers) ** 2).reshape(len(numbers), -1)

    def likely_successor(self, visits: np.ndarray) -> StoredConcept | None:
        """The concept that followed the last one, in `visits`, more often than all others did."""
        numbers = self.numbers()
        counts = self.transitions(visits)[numbers.searchsorted(self.visits[-1]["concept"])]
        return self.concepts[numbers[counts.argmax()]] if 2 * counts.max() > counts.sum() else None

    def ranked(self, rows: Block) -> list[tuple[StoredConcept, np.ndarray]]:
        """The concepts and their answers: fewest errors first, then the latest active."""
        pairs = [(each, answers(each.model, rows)) for each in reversed(self.concepts.values())]
        return sorted(pairs, key=lambda pair: np.count_nonzero(pair[1] != rows.y))

    def without_categories(self, stale: StaleCodes) -> ConceptArchive:
        concepts = {
            number: replace(concept, rows=concept.rows.without_categories(stale))
            for number, concept in self.concepts.items()
        }
        return replace(self, concepts=concepts)


def answers(model: Any, rows: Block) -> np.ndarray:
    """The class code that a model predicts for each row."""
    return model._proba(model._visible(rows.X)).argmax(axis=1)
