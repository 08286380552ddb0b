"""What every expert is given, and what it must do."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep.horizon.experts.inputs import Inputs
from skstream_ep.horizon.experts.memory import Memory

TRIAL_ROWS = 2000  # after a change, in which the concept's experts train fully
FULL_SAY, MIN_EFFORT = 0.2, 0.25  # an expert with less of the pool's weight trains the less

Notes = dict[str, np.ndarray]  # that experts leave for those after them, and for their own `learn`


class Context(NamedTuple):
    """What is known of the rows besides their features."""

    has_derived: bool  # whether features are made from dates, identifiers, text or sparse rows
    has_clock: bool
    cycles: list[int]  # the features that are the hour, weekday or season of a date that grows
    seasons: list[int]  # those of them that are seasons
    premature: list[int]  # the seasons that have not yet come round again
    n_jobs: int | None


class Query(NamedTuple):
    """Rows to be predicted."""

    X: np.ndarray
    Z: np.ndarray  # their scaled inputs
    n_classes: int
    notes: Notes


class Update(NamedTuple):
    """Rows to be learned, and all else that an expert may learn from."""

    block: Block
    Z: np.ndarray  # its scaled inputs
    slots: np.ndarray  # where the window now holds it
    notes: Notes  # from when the block was predicted
    window: Memory
    window_Z: np.ndarray  # by slot
    inputs: Inputs
    is_rescaled: bool  # whether `inputs` has just been fitted again
    concept_rows: Block  # the block, or after a change all the rows since
    concept_slots: np.ndarray
    is_switched: bool  # whether the concept has just changed
    n_since_change: int
    say: dict[str, float]  # each name's recent share of the pool's weight
    class_shares: np.ndarray
    importances: np.ndarray  # of the features, in the long forest
    long_memory_worth: float | None  # the share of the loss that it saves; None makes it rest
    context: Context
    seed: int

    def effort(self, expert: Expert, n_rows: int) -> float:
        """How hard it should train, up to 1, after it has had `n_rows` to earn a say."""
        if n_rows < TRIAL_ROWS:
            return 1.0
        return min(
            max(sum(self.say.get(name, 0) for name in expert.names) / FULL_SAY, MIN_EFFORT), 1.0
        )


class Expert(ABC):
    """A model that gives an opinion under each of its `names`."""

    names: tuple[str, ...]

    @abstractmethod
    def opinions(self, query: Query) -> np.ndarray:
        """Probabilities by name, class and row."""

    @abstractmethod
    def learn(self, update: Update) -> None:
        """Learn the next rows."""

    def widen(self, width: int) -> None:  # noqa: B027
        """Make room for further features, which were missing in all the rows so far."""
