"""The experts, and what each of them learns from."""

from functools import partial
from operator import call
from typing import NamedTuple

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.parallel import run_tasks
from skstream_ep.features.records import with_missing
from skstream_ep.horizon._concepts import Change, ConceptModels, ConceptStore
from skstream_ep.horizon.experts.additive import Additive
from skstream_ep.horizon.experts.base import Context, Expert, Notes, Query, Update
from skstream_ep.horizon.experts.forest import ConceptForest, LongForest
from skstream_ep.horizon.experts.inputs import SCALE_SAMPLE, Inputs
from skstream_ep.horizon.experts.linear import Linear
from skstream_ep.horizon.experts.long_memory import LongMemory
from skstream_ep.horizon.experts.memory import Memory
from skstream_ep.horizon.experts.neighbours import Neighbours
from skstream_ep.horizon.experts.network import Network


class Seat(NamedTuple):
    """How far back an expert looks, and its weight in each pool before it has a record."""

    horizon: str
    near_weight: float
    far_weight: float = 0.0


EXPERTS = {
    "boosted": Seat("long", 0.1, 0.4),
    "long_additive": Seat("long", 0.1, 0.35),
    "long_network": Seat("long", 0.04, 0.1),
    "long_forest": Seat("long", 0.06, 0.15),
    "recent_leaves": Seat("middle", 0.14),
    "neighbours": Seat("short", 0.03),
    "concept_forest": Seat("concept", 0.18),
    "network": Seat("concept", 0.2),
    "additive": Seat("middle", 0.06),
    "short_linear": Seat("short", 0.12),
}
PLACES = {name: place for place, name in enumerate(EXPERTS)}
FORGETFUL = slice(PLACES["concept_forest"], None)  # those that lose sight of an absent class
MIN_ABSENCE = 0.02

CONCEPT_SHARE = 1 / 4  # of the window, held by each concept
RESCALE_ROWS = 8192  # the scales are refitted as the rows double, and at least this often


class Panel:
    """Gives each expert's probabilities, in the order of `EXPERTS`, and trains them all."""

    def __init__(self, window: int, budget: float, rng: np.random.Generator) -> None:
        self.width, self.budget = 0, budget
        self.long = LongForest(Memory(window, 0, keeps_rare=True), budget, rng)
        self.concepts = ConceptStore(ConceptModels(self._concept_forest(rng), Network(budget)))
        self.others = [Linear(), Additive(0), Neighbours()]
        self.long_memory = LongMemory(window, budget)
        self.inputs = Inputs()
        self.n_classes = self.rescale_at = self.changed_at = self.step_rows = 0

    @property
    def experts(self) -> list[Expert]:
        concept = self.concepts.present
        return [self.long, concept.network, concept.forest, *self.others, self.long_memory]

    @property
    def window(self) -> Memory:
        return self.long.trees.memory

    def opinions(self, X: np.ndarray, absence: np.ndarray, notes: Notes) -> np.ndarray:
        """Probabilities by expert, class and row. `notes` gets what `learn` can reuse."""
        if X.shape[1] > self.width:
            X = X[:, : self.width].copy()
        query = Query(X, self.inputs.transform(X), len(absence), notes)
        proba = np.zeros((len(EXPERTS), len(absence), len(X)))
        for expert in self.experts:
            opinions, first = expert.opinions(query), PLACES[expert.names[0]]
            proba[first : first + len(opinions), : opinions.shape[1]] = opinions
        if absence.max() > MIN_ABSENCE:  # the forest knows best a class that has not come lately
            known = notes["long_forest"] * absence[:, None]
            proba[FORGETFUL] *= np.maximum(1 - known.sum(axis=0), 0)
            proba[FORGETFUL] += known
        return proba

    def learn(
        self,
        block: Block,
        notes: Notes,
        change: Change | None,
        say: dict[str, float],
        class_shares: np.ndarray,
        long_memory_worth: float | None,
        context: Context,
        rng: np.random.Generator,
    ) -> None:
        """Learn at most a concept's share of the window in rows."""
        self.n_classes, self.step_rows = block.n_classes, len(block)
        if block.X.shape[1] > self.width:
            self.width, self.rescale_at = block.X.shape[1], 0
            for expert in [*self.experts, *(concept.forest for concept in self.concepts.archive)]:
                expert.widen(self.width)
        # Histories and dates move with time, so old rare rows would stand apart from the window.
        self.window.keeps_rare = self.long_memory.is_resting or not context.has_derived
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
            notes=notes,
            window=self.window,
            window_Z=self.Z,
            inputs=self.inputs,
            is_rescaled=is_rescaled,
            concept_rows=concept_rows,
            concept_slots=concept.add(concept_rows),
            is_switched=is_switched,
            n_since_change=self.window.n_seen - self.changed_at,
            say=say,
            class_shares=class_shares,
            importances=self.long.trees.importances(),
            long_memory_worth=long_memory_worth,
            context=context,
            seed=int(rng.integers(2**62)),
        )
        tasks = [(expert.learn, update) for expert in self.experts]
        seconds = len(block) * (8e-6 * self.budget + 2e-7 * self.width)
        # The experts change arrays in place, so they need shared memory.
        run_tasks(call, tasks, context.n_jobs, seconds, on_threads=True)

    def anticipated(self, X: np.ndarray, proba: np.ndarray) -> np.ndarray:
        """Blend in the opinion of a concept that is due to return."""
        concept, share = self.concepts.expected(
            self.window.n_seen - self.changed_at, self.step_rows
        )
        if concept is None:
            return proba
        trees = concept.forest.trees
        votes = trees.vote(trees.reach(X), len(proba))[0]
        return proba + share * (votes / votes.sum(axis=0) - proba)

    def recent_rows(self, width: int) -> np.ndarray:
        """The features of the window's rows."""
        return with_missing(self.window.columns.T[self.window.order[-RESCALE_ROWS:]], width)

    def _follow_concept(
        self, block: Block, change: Change | None, rng: np.random.Generator
    ) -> tuple[Block, bool]:
        """Return the rows for the present concept to learn, and whether it is another one."""
        if change is None:
            return block, self.concepts.reconsider(block)
        n_rows = self.window.n_seen - change.n_rows - self.changed_at
        self.changed_at += n_rows
        rows = self.window.newest(min(change.n_rows, self.concepts.present.memory.capacity), block)
        self.concepts.switch(rows, change, n_rows, partial(self._concept_forest, rng))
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

    def _concept_forest(self, rng: np.random.Generator) -> ConceptForest:
        memory = Memory(int(CONCEPT_SHARE * self.window.capacity), self.width)
        return ConceptForest(memory, self.budget, rng)
