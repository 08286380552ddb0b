"""The experts, and what each of them learns from."""

from functools import partial
from operator import call
from typing import NamedTuple

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.parallel import run_tasks
from skstream_ep.horizon._additive import Additive
from skstream_ep.horizon._concepts import Change, Concept, Concepts
from skstream_ep.horizon._forest import Forest
from skstream_ep.horizon._inputs import Inputs
from skstream_ep.horizon._linear import Discriminant, telling_inputs
from skstream_ep.horizon._memory import Memory
from skstream_ep.horizon._neighbours import Neighbours
from skstream_ep.horizon._network import BATCH_ROWS, Network
from skstream_ep.horizon._pool import softmax


class Expert(NamedTuple):
    """How far back an expert looks, and its weight before it has a record."""

    horizon: str
    first_weight: float


EXPERTS = {
    "long_forest": Expert("long", 0.2),
    "recent_leaves": Expert("middle", 0.16),
    "concept_forest": Expert("concept", 0.16),
    "concept_linear": Expert("concept", 0.12),
    "network": Expert("concept", 0.18),
    "additive": Expert("middle", 0.04),
    "short_linear": Expert("short", 0.08),
    "neighbours": Expert("short", 0.06),
}

# Each forest's trees, and the rows regrown for each new row, at a budget of 1.
LONG_TREES, LONG_RENEWAL = 16, 4
CONCEPT_TREES, CONCEPT_RENEWAL = 10, 3
CONCEPT_SHARE = 1 / 4  # of the window, held by each concept

SHORT_HALF_LIFE, CONCEPT_HALF_LIFE = 500, 3000
REPLAYS = 5  # rows that the network replays for each new row, at a budget of 1
YOUTH_ROWS = 2000  # it replays more until it has seen about this many
CONCEPT_REPLAYS = 0.6  # the share of them drawn from since the last change
RESCALE_ROWS = 8192  # the scales are refitted as the rows double, and at least this often
SCALE_SAMPLE = 512

Reached = tuple[np.ndarray | None, np.ndarray | None]  # leaves in the long and concept forests


class Panel:
    """Gives each expert's probabilities, in the order of `EXPERTS`, and trains them all."""

    def __init__(self, width: int, window: int, budget: float, rng: np.random.Generator) -> None:
        self.width, self.budget = width, budget
        self.memory = Memory(window, width, keeps_rare=True)
        self.long = self._forest(self.memory, LONG_TREES, LONG_RENEWAL, rng)
        self.concepts = Concepts(Concept(self._concept_forest(rng), Network()))
        self.inputs, self.additive = Inputs(width), Additive(width)
        self.neighbours = Neighbours(width)
        self.n_classes = self.rescale_at = self.changed_at = 0

    def opinions(self, X: np.ndarray, n_classes: int) -> tuple[np.ndarray, Reached]:
        """Probabilities by expert, class and row, and the leaves that `learn` can reuse."""
        concept = self.concepts.present
        reached = self.long.reach(X), concept.forest.reach(X)
        proba = np.zeros((len(EXPERTS), n_classes, len(X)))
        proba[:2] = self.long.vote(reached[0], n_classes)
        proba[2] = concept.forest.vote(reached[1], n_classes)[1]
        Z = self.inputs.transform(X)
        exact = Z.astype(np.float64)  # or a row's result would depend on the rows beside it
        scores = [
            self.concept_linear.scores(exact),
            concept.network.scores(exact),
            self.additive.scores(X, Z),
            self.short_linear.scores(exact),
        ]
        proba[3:7, : self.n_classes] = softmax(np.array(scores))
        proba[7, : self.n_classes] = self.neighbours.proba(X)
        return proba, reached

    def learn(
        self,
        block: Block,
        reached: Reached,
        change: Change | None,
        class_shares: np.ndarray,
        rng: np.random.Generator,
        n_jobs: int | None,
    ) -> None:
        """Learn at most a concept's share of the window in rows."""
        self.n_classes = block.n_classes
        slots = self.memory.add(block)
        concept_rows, switched = self._follow_concept(block, change, rng)
        concept = self.concepts.present
        concept_leaves = None if switched else reached[1]
        concept_slots = concept.forest.memory.add(concept_rows)
        run_tasks(
            call,
            [
                (self.long.take_in, block, slots, reached[0]),
                (self._learn_scaled, block, slots, switched, rng),
                (concept.forest.take_in, concept_rows, concept_slots, concept_leaves),
                (self.neighbours.learn, block, self.long.importances(), class_shares),
            ],
            n_jobs,
            len(block) * (8e-6 * self.budget + 2e-7 * self.width),
            on_threads=True,  # the jobs change large arrays in place
        )

    def _follow_concept(
        self, block: Block, change: Change | None, rng: np.random.Generator
    ) -> tuple[Block, bool]:
        """Return the rows for the present concept to learn, and whether it is another one."""
        if change is None:
            return block, self.concepts.reconsider(block)
        self.changed_at = self.memory.n_seen - change.n_rows
        room = self.concepts.present.forest.memory.capacity
        rows = self.memory.newest(min(change.n_rows, room), block)
        self.concepts.switch(rows, change, partial(self._concept_forest, rng))
        return rows, True

    def _learn_scaled(
        self, block: Block, slots: np.ndarray, switched: bool, rng: np.random.Generator
    ) -> None:
        """Train the experts that read scaled inputs. `Z` holds those of the memory's rows."""
        memory, concept = self.memory, self.concepts.present
        rescaled = memory.n_seen >= self.rescale_at
        if rescaled:
            self._rescale(block, rng)
            Z = self.Z[slots]
        else:
            Z = self.Z[slots] = self.inputs.transform(block.X)
            self.short_linear.learn(Z, block)
        if rescaled or switched:
            rows = concept.forest.memory.newest(memory.capacity, block)
            self.concept_linear = Discriminant(CONCEPT_HALF_LIFE, self.short_linear.used)
            self.concept_linear.learn(self.inputs.transform(rows.X), rows)
        else:
            self.concept_linear.learn(Z, block)
        self.additive.learn(block, Z)
        batches = self._replayed_slots(len(block), rng)
        concept.network.fit_to(Z.shape[1], block.n_classes, rng)
        concept.network.learn(self.Z, memory.y, memory.weight, batches)

    def _rescale(self, block: Block, rng: np.random.Generator) -> None:
        memory = self.memory
        self.rescale_at = memory.n_seen + min(memory.n_seen, RESCALE_ROWS)
        sample = rng.choice(memory.order[-RESCALE_ROWS:], SCALE_SAMPLE)
        self.inputs.refit(memory.columns[:, sample], block.arity)
        rows = memory.newest(len(memory), block)
        Z = self.inputs.transform(rows.X)
        n_slots = min(self.rescale_at, memory.capacity)  # all that can fill before the next time
        self.Z = np.zeros((n_slots, Z.shape[1]), dtype=np.float32)
        self.Z[memory.order] = Z
        self.short_linear = Discriminant(SHORT_HALF_LIFE, telling_inputs(Z, rows.y))
        self.short_linear.learn(Z, rows)

    def _replayed_slots(self, n_new: int, rng: np.random.Generator) -> np.ndarray:
        """Batches of remembered rows, drawn the more often the newer they are."""
        memory = self.memory
        youth = 1 + YOUTH_ROWS / (memory.n_seen + YOUTH_ROWS / 4)
        n_batches = max(int(self.budget * REPLAYS * youth * n_new / BATCH_ROWS), 1)
        spans = np.full(BATCH_ROWS, len(memory))
        n_since = min(memory.n_seen - self.changed_at, len(memory))
        spans[: int(CONCEPT_REPLAYS * BATCH_ROWS)] = n_since
        draws = rng.random((n_batches, BATCH_ROWS))
        # The newest rows are drawn evenly, so that no handful of them is learned by heart.
        even = np.minimum(spans, n_new)
        ages = draws * (even + (spans - even) * draws * draws)
        return memory.order[len(memory) - 1 - ages.astype(np.intp)]

    def _concept_forest(self, rng: np.random.Generator) -> Forest:
        memory = Memory(int(CONCEPT_SHARE * self.memory.capacity), self.width)
        return self._forest(memory, CONCEPT_TREES, CONCEPT_RENEWAL, rng)

    def _forest(
        self, memory: Memory, n_trees: int, renewal: float, rng: np.random.Generator
    ) -> Forest:
        return Forest(memory, max(round(self.budget * n_trees), 1), self.budget * renewal, rng)
