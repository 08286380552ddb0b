"""The experts, and what each of them learns from."""

from functools import partial
from operator import call
from typing import NamedTuple

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.parallel import run_tasks
from skstream_ep.horizon._concepts import Change, ConceptArchive, ConceptModels
from skstream_ep.horizon.experts.additive import Additive
from skstream_ep.horizon.experts.base import Expert, Query, Update
from skstream_ep.horizon.experts.forest import ConceptForest, LongForest
from skstream_ep.horizon.experts.inputs import Inputs
from skstream_ep.horizon.experts.linear import Linear, telling_inputs
from skstream_ep.horizon.experts.memory import Memory
from skstream_ep.horizon.experts.neighbours import Neighbours
from skstream_ep.horizon.experts.network import Network


class Seat(NamedTuple):
    """How far back an expert looks, and its weight before it has a record."""

    horizon: str
    first_weight: float


EXPERTS = {
    "long_forest": Seat("long", 0.2),
    "recent_leaves": Seat("middle", 0.16),
    "concept_forest": Seat("concept", 0.16),
    "concept_linear": Seat("concept", 0.12),
    "network": Seat("concept", 0.18),
    "additive": Seat("middle", 0.04),
    "short_linear": Seat("short", 0.08),
    "neighbours": Seat("short", 0.06),
}

CONCEPT_SHARE = 1 / 4  # of the window, held by each concept
RESCALE_ROWS = 8192  # the scales are refitted as the rows double, and at least this often
SCALE_SAMPLE = 512


class Panel:
    """Gives each expert's probabilities, in the order of `EXPERTS`, and trains them all."""

    def __init__(self, width: int, window: int, budget: float, rng: np.random.Generator) -> None:
        self.width, self.budget = width, budget
        self.long = LongForest(Memory(window, width, keeps_rare=True), budget, rng)
        self.concepts = ConceptArchive(ConceptModels(self._concept_forest(rng), Network(budget)))
        self.others = [Linear(), Additive(width), Neighbours(width)]
        self.inputs = Inputs(width)
        self.n_classes = self.rescale_at = self.changed_at = 0

    @property
    def experts(self) -> list[Expert]:
        concept = self.concepts.present
        return [self.long, concept.network, concept.forest, *self.others]

    @property
    def window(self) -> Memory:
        return self.long.trees.memory

    def opinions(self, X: np.ndarray, n_classes: int, leaves: dict[str, np.ndarray]) -> np.ndarray:
        """Probabilities by expert, class and row. `leaves` gets what `learn` can reuse."""
        query, names = Query(X, self.inputs.transform(X), n_classes), list(EXPERTS)
        proba = np.zeros((len(names), n_classes, len(X)))
        for expert in self.experts:
            for name, opinion in zip(expert.names, expert.opinions(query, leaves), strict=True):
                proba[names.index(name), : len(opinion)] = opinion
        return proba

    def learn(
        self,
        block: Block,
        leaves: dict[str, np.ndarray],
        change: Change | None,
        class_shares: np.ndarray,
        rng: np.random.Generator,
        n_jobs: int | None,
    ) -> None:
        """Learn at most a concept's share of the window in rows."""
        self.n_classes = block.n_classes
        slots = self.window.add(block)
        concept_rows, is_switched = self._follow_concept(block, change, rng)
        concept = self.concepts.present.memory
        if is_rescaled := self.window.n_seen >= self.rescale_at:
            self._rescale(block, rng)
        else:
            self.Z[slots] = self.inputs.transform(block.X)
        update = Update(
            block=block,
            Z=self.Z[slots],
            slots=slots,
            leaves=leaves,
            window=self.window,
            window_Z=self.Z,
            inputs=self.inputs,
            telling=self.telling,
            is_rescaled=is_rescaled,
            concept=concept,
            concept_rows=concept_rows,
            concept_slots=concept.add(concept_rows),
            is_switched=is_switched,
            n_since_change=self.window.n_seen - self.changed_at,
            class_shares=class_shares,
            importances=self.long.trees.importances(),
            rng=rng,
        )
        tasks = [(expert.learn, update) for expert in self.experts]
        seconds = len(block) * (8e-6 * self.budget + 2e-7 * self.width)
        run_tasks(call, tasks, n_jobs, seconds, on_threads=True)  # they change arrays in place

    def _follow_concept(
        self, block: Block, change: Change | None, rng: np.random.Generator
    ) -> tuple[Block, bool]:
        """Return the rows for the present concept to learn, and whether it is another one."""
        if change is None:
            return block, self.concepts.reconsider(block)
        self.changed_at = self.window.n_seen - change.n_rows
        rows = self.window.newest(min(change.n_rows, self.concepts.present.memory.capacity), block)
        self.concepts.switch(rows, change, partial(self._concept_forest, rng))
        return rows, True

    def _rescale(self, block: Block, rng: np.random.Generator) -> None:
        """Fit the scales again. `Z` holds the scaled inputs of the window's rows, by slot."""
        window = self.window
        self.rescale_at = window.n_seen + min(window.n_seen, RESCALE_ROWS)
        sample = rng.choice(window.order[-RESCALE_ROWS:], SCALE_SAMPLE)
        self.inputs.refit(window.columns[:, sample], block.arity)
        rows = window.newest(len(window), block)
        Z = self.inputs.transform(rows.X)
        n_slots = min(self.rescale_at, window.capacity)  # all that can fill before the next time
        self.Z = np.zeros((n_slots, Z.shape[1]), dtype=np.float32)
        self.Z[window.order] = Z
        self.telling = telling_inputs(Z, rows.y)

    def _concept_forest(self, rng: np.random.Generator) -> ConceptForest:
        memory = Memory(int(CONCEPT_SHARE * self.window.capacity), self.width)
        return ConceptForest(memory, self.budget, rng)
