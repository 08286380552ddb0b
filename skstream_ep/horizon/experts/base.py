"""What every expert is given, and what it must do."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep.horizon.experts.inputs import Inputs
from skstream_ep.horizon.experts.memory import Memory

TRIAL_ROWS = 2000  # after a change, in which every expert trains fully
FULL_SHARE = 0.25
MIN_EFFORT, MAX_EFFORT = 0.3, 1.0


class Query(NamedTuple):
    """Rows to be predicted."""

    X: np.ndarray
    Z: np.ndarray  # their scaled inputs
    n_classes: int
    notes: dict[str, np.ndarray]  # that experts leave for those after them, and for `learn`


class Update(NamedTuple):
    """Rows to be learned, and all else that an expert may learn from."""

    block: Block
    Z: np.ndarray  # its scaled inputs
    slots: np.ndarray  # where the window now holds it
    notes: dict[str, np.ndarray]  # from when the block was predicted
    window: Memory
    window_Z: np.ndarray  # by slot
    inputs: Inputs
    is_rescaled: bool  # whether `inputs` has just been fitted again
    concept_rows: Block  # the block, or after a change all the rows since
    concept_slots: np.ndarray
    is_switched: bool  # whether the concept has just changed
    n_since_change: int
    weight_shares: dict[str, float]  # in the pool, by name
    premature: list[int]  # features that would mislead a long memory
    is_table: bool
    seed: int

    def weight_share(self, expert: "Expert") -> float:
        """How much of the pool's weight the expert has."""
        return sum(self.weight_shares.get(name, 0) for name in expert.names)

    def effort(self, expert: "Expert") -> float:
        """How hard it should train: less if it has long had little weight."""
        if self.n_since_change < TRIAL_ROWS:
            return 1.0
        return min(max(self.weight_share(expert) / FULL_SHARE, MIN_EFFORT), MAX_EFFORT)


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
