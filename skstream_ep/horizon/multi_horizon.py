"""The default classifier."""

from typing import Any

import numpy as np

from skstream_ep._blocks import BlockClassifier
from skstream_ep._parameters import N_JOBS, StrOptions
from skstream_ep._rows import Block
from skstream_ep.base import MAX_HISTORY
from skstream_ep.horizon._concepts import Watch, brier
from skstream_ep.horizon._panel import Panel
from skstream_ep.horizon._pool import Pool

STEP_ROWS = 2000


class MultiHorizonClassifier(BlockClassifier):
    """Experts with short, middle and long memories, pooled by their test-then-train record."""

    _parameter_constraints: dict[str, list[Any]] = {
        **BlockClassifier._parameter_constraints,
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "n_jobs": N_JOBS,
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        *,
        class_weight: dict[Any, float] | str | None = None,
        block_size: int | None = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.class_weight = class_weight
        self.block_size = block_size
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _start(self) -> None:
        self._panel = Panel(self.n_features_in_, np.random.default_rng(self._seed))
        self._pools = [
            Pool(np.array([0.25, 0.05, 0.15, 0.05, 0.05, 0.1, 0.1, 0.25, 0])),
            Pool(np.array([0.05, 0.05, 0.4, 0.1, 0.05, 0.0, 0.3, 0.05, 0])),
        ]
        self._watch, self._changed = Watch(), False
        self._class_mass = np.zeros(0)
        self.drift_points_: list[int] = []

    def _learn_block(self, block: Block) -> None:
        rng = self._rng()
        n_steps = -(-len(block) // STEP_ROWS)
        for i in range(n_steps):
            start, stop = len(block) * i // n_steps, len(block) * (i + 1) // n_steps
            self._step(block.take(slice(start, stop)), self.n_rows_ + stop, rng)

    def _step(self, rows: Block, stop: int, rng: np.random.Generator) -> None:
        reached, votes, n_changed = [None, None], None, 0
        if self._panel.n_classes:
            opinions, reached, votes = self._panel.opinions(rows.X, rows.n_classes)
            pool = self._pools[self._changed]
            n_changed = self._watch.rows_since_change(brier(pool.proba(opinions), rows.y))
            pool.learn(opinions, rows.y, rows.weight)
            self._changed = n_changed > 0
            if n_changed:
                self.drift_points_ = [*self.drift_points_, stop - n_changed][-MAX_HISTORY:]
        self._panel.learn(rows, reached, votes, n_changed, self._watch.usual, rng)
        mass = rows.class_weights()
        mass[: len(self._class_mass)] += self._class_mass
        self._class_mass = mass

    def _proba(self, X: np.ndarray) -> np.ndarray:
        proba = (
            self._pools[self._changed].proba(self._panel.opinions(X, self._panel.n_classes)[0]).T
        )
        if self.class_weight == "balanced":
            proba = proba / (self._class_mass + 1)
            proba /= proba.sum(axis=1, keepdims=True)
        return proba
