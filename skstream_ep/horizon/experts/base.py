"""What every expert is given, and what it must do."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep.horizon.experts.inputs import Inputs
from skstream_ep.horizon.experts.memory import Memory


class Query(NamedTuple):
    """Rows to be predicted."""

    X: np.ndarray
    Z: np.ndarray  # their scaled inputs
    n_classes: int


class Update(NamedTuple):
    """Rows to be learned, and all else that an expert may learn from."""

    block: Block
    Z: np.ndarray  # its scaled inputs
    slots: np.ndarray  # where the window now holds it
    leaves: dict[str, np.ndarray]  # those that each forest found when it predicted the block
    window: Memory
    window_Z: np.ndarray  # by slot
    inputs: Inputs
    telling: np.ndarray  # the inputs worth a linear model's time
    is_rescaled: bool  # whether `inputs` has just been fitted again
    concept: Memory
    concept_rows: Block  # the block, or after a change all the rows since
    concept_slots: np.ndarray
    is_switched: bool  # whether the concept has just changed
    n_since_change: int
    class_shares: np.ndarray
    importances: np.ndarray
    rng: np.random.Generator


class Expert(ABC):
    """A model that gives an opinion under each of its `names`."""

    names: tuple[str, ...]

    @abstractmethod
    def opinions(self, query: Query, leaves: dict[str, np.ndarray]) -> np.ndarray:
        """Probabilities by name, class and row. A forest notes the rows' leaves in `leaves`."""

    @abstractmethod
    def learn(self, update: Update) -> None:
        """Learn the next rows."""
