"""The experts, and what each of them learns from."""

import numpy as np

from skstream_ep._rows import Block, widened
from skstream_ep.horizon import _network
from skstream_ep.horizon._concepts import Concepts, brier
from skstream_ep.horizon._forest import Forest
from skstream_ep.horizon._inputs import Inputs
from skstream_ep.horizon._linear import Discriminant
from skstream_ep.horizon._memory import Memory
from skstream_ep.horizon._network import Network
from skstream_ep.horizon._pool import softmax

EXPERTS = [
    "long",
    "latest",
    "concept",
    "short",
    "lin_short",
    "lin_long",
    "lin_concept",
    "net",
    "prior",
]
LONG_ROWS, LONG_TREES, LONG_RENEWAL = 16384, 20, 6
SHORT_TREES = 8
REPLAY = 4
FLOOR = 0.02
LS, LL = 300, 3000
POWER = 3


class Panel:
    def __init__(self, width: int, rng: np.random.Generator) -> None:
        self.long = Forest(Memory(LONG_ROWS, width), LONG_TREES, LONG_RENEWAL, rng)
        self.concepts = Concepts(width, rng)
        self.inputs = Inputs(width)
        self.network = Network(width, rng)
        self.Z = np.zeros((0, width), dtype=np.float32)
        self.rescale_at = 0
        self.n_classes = 0

    def opinions(self, X: np.ndarray, n_classes: int):
        reached = [forest.reach(X) for forest in (self.long, self.concepts.present, self.short)]
        proba = np.zeros((len(EXPERTS), n_classes, len(X)))
        proba[:2] = self.long.vote(reached[0], n_classes)
        proba[2] = self.concepts.present.vote(reached[1], n_classes)[0]
        proba[3] = self.short.vote(reached[2], n_classes)[0]
        Z = self.inputs.transform(X).astype(np.float64)
        for i, expert in enumerate([*self.linear, self.network], 4):
            scores = expert.scores(Z)
            proba[i, : len(scores)] = softmax(scores)
        proba[-1] = widened(self.prior, n_classes)[:, None]
        self.last = proba
        return np.log(proba + FLOOR / n_classes), reached, proba[2]

    def learn(self, block, reached, concept_votes, n_changed, usual, rng):
        memory, n_rows = self.long.memory, len(block)
        concept = self.concepts.present
        recent = block.take(slice(-n_changed, None))
        if n_changed:
            self.concepts.switch(recent, usual, rng)
        elif reached[1] is not None:
            self.concepts.reconsider(block, brier(concept_votes, block.y)[-256:].mean())
        switched = self.concepts.present is not concept
        self.concepts.present.learn(recent, None if switched else reached[1])
        self.long.learn(block, reached[0])
        order = memory.in_order()
        self.short = Forest(Memory(2048, block.X.shape[1], 0), SHORT_TREES, 0, rng)
        self.short.learn(memory.rows(order[-max(n_rows // 2, 50) :], block.arity))
        self.inputs.note(block.X, block.arity)
        rescaled = memory.n_seen >= self.rescale_at
        if rescaled:
            self.rescale_at = memory.n_seen + min(memory.n_seen, 8192)
            self.inputs.rescale(memory.columns[:, rng.choice(order[-8192:], 512)])
            rows = memory.rows(order, block.arity)
            self.linear = [Discriminant(LS), Discriminant(LL), None]
            slots = order
        else:
            rows, slots = block, order[-n_rows:]
        Z = self.inputs.transform(rows.X)
        if self.Z.shape != (len(memory.y), Z.shape[1]):
            self.Z = np.pad(
                self.Z, [(0, len(memory.y) - len(self.Z)), (0, Z.shape[1] - self.Z.shape[1])]
            )
        self.Z[slots] = Z
        for linear in self.linear[:2]:
            linear.learn(Z, rows.y, rows.weight, block.n_classes)
        if rescaled or switched:
            kept = self.concepts.present.memory
            rows = kept.rows(kept.in_order(), block.arity)
            Z = self.inputs.transform(rows.X)
            self.linear[2] = Discriminant(LL)
        self.linear[2].learn(Z, rows.y, rows.weight, block.n_classes)
        n_steps = max(int(REPLAY * n_rows / _network.BATCH * (1 + 2000 / (memory.n_seen + 500))), 1)
        ages = (len(order) * rng.random((n_steps, _network.BATCH)) ** POWER).astype(np.intp)
        self.network.learn(self.Z, memory.y, memory.weight, order[-1 - ages], block.n_classes)
        tail = order[-max(n_rows // 8, 1) :]
        self.prior = np.bincount(memory.y[tail], memory.weight[tail]) / memory.weight[tail].sum()
        self.n_classes = block.n_classes
