"""The default model on a matrix of features: the experts, their pools and the watch for change."""

from collections.abc import Collection
from weakref import WeakKeyDictionary

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep.horizon._class_shares import ClassShares
from skstream_ep.horizon._concepts import Change, LossMonitor, brier
from skstream_ep.horizon._panel import EXPERTS, Panel
from skstream_ep.horizon._pool import Pool

MIN_LOSS, FULL_LOSS, NEW_PRIOR, RESTART, BURST_SHARE = 1.1, 1.5, 1.0, 1.0, 0.5
HALF_LAG = 2000.0  # rows between the last one learned and one predicted, at which the pools tie
SHORTER = [
    list(EXPERTS).index(name) for name in ("concept_forest", "network", "additive", "short_linear")
]

Notes = dict[str, np.ndarray]

# The rows last predicted are often learned next. Their opinions are kept outside the model, which
# predicting must not change.
_last_opinions: WeakKeyDictionary["PooledExperts", tuple[bytes, np.ndarray, Notes]]
_last_opinions = WeakKeyDictionary()


class PooledExperts:
    """Two pools share the experts: one for the next rows, and one for rows far ahead.

    A record is only ever made on the next rows, where short memories are at their best. So the
    second pool has the long memories alone.
    """

    def __init__(self, chosen: Collection[str], window: int, budget: float, seed: int) -> None:
        self.names = [name for name in EXPERTS if name in chosen]
        self.panel = Panel(window, budget, np.random.default_rng(seed))
        self.shares, self.monitor = ClassShares(), LossMonitor()
        prior = np.array([EXPERTS[name].first_weight for name in self.names])
        self.long = np.flatnonzero([EXPERTS[name].horizon == "long" for name in self.names])
        self.near, self.far = Pool(prior), Pool(prior[self.long])

    def proba(self, X: np.ndarray, lag: np.ndarray | None) -> np.ndarray:
        """Probabilities by class and row; `lag` is how many rows ahead each row is."""
        notes: Notes = {}
        opinions, base = self._opinions(X, self.panel.n_classes, notes), self.shares.base()
        _last_opinions[self] = X.tobytes(), opinions, notes
        proba = self.near.proba(opinions, base)
        far = BURST_SHARE * self.shares.burstiness()
        if (far or lag is not None) and len(self.long):
            share = far if lag is None else np.maximum(lag / (lag + HALF_LAG), far)
            proba += share * (self.far.proba(opinions[self.long], base) - proba)
        return self.panel.anticipated(X, proba)

    def learn(
        self,
        block: Block,
        has_clock: bool,
        premature: list[int],
        rng: np.random.Generator,
        n_jobs: int | None,
    ) -> Change | None:
        """Test the experts on the rows, refit the pools, and only then let the experts learn."""
        change, has_far = None, has_clock and len(self.long) > 0
        rows, opinions, notes = _last_opinions.pop(self, (b"", np.empty((0, 0)), {}))
        if self.panel.n_classes:
            if opinions.shape[1] != block.n_classes or rows != block.X.tobytes():
                opinions = self._opinions(block.X, block.n_classes, notes := {})
            base = self.shares.base(block.n_classes)
            proba = self.near.learn(opinions, base, block.y, block.weight)
            if has_far:
                self.far.learn(opinions[self.long], base, block.y, block.weight)
            change = self.monitor.update(brier(proba, block.y))
            if change:
                self._favour_the_new(change, block)
        self.shares.update(block)
        say = self.near.weight_shares()
        if has_far:
            say[self.long] = np.maximum(say[self.long], self.far.weight_shares())
        weight_shares = dict(zip(self.names, say.tolist(), strict=True))
        self.panel.learn(block, notes, change, weight_shares, premature, rng, n_jobs)
        return change

    def _favour_the_new(self, change: Change, block: Block) -> None:
        """If the pool has become worse than chance, the rule has changed: start its record anew."""
        shares = np.bincount(block.y[-change.n_rows :]) / min(change.n_rows, len(block))
        base = self.shares.base(block.n_classes)
        chance = (1 - min(shares @ shares, base @ base)) / 2
        share = np.clip(
            (change.loss_after / (chance + 1e-9) - MIN_LOSS) / (FULL_LOSS - MIN_LOSS), 0, 1
        )
        share *= 1 - self.shares.burstiness()
        horizons = np.array([EXPERTS[name].horizon for name in self.names])
        is_new = (horizons == "concept") | (horizons == "short")
        if is_new.any():
            weights = is_new * (self.near.weights + NEW_PRIOR * self.near.prior)
            self.near.restart(weights * max(1 / weights.sum(), 1), RESTART * share)

    def _opinions(self, X: np.ndarray, n_classes: int, notes: Notes) -> np.ndarray:
        opinions = self.panel.opinions(X, n_classes, notes)
        # Shorter memories know nothing of a class that has not come lately, so the forest's word stands.
        if (familiarity := self.shares.familiarity(n_classes)).min() < 0.99:
            unknown = notes["long_forest"] * (1 - familiarity)[:, None]
            opinions[SHORTER] = opinions[SHORTER] * (1 - unknown.sum(axis=0)).clip(0) + unknown
        if len(self.names) < len(opinions):
            return opinions[[list(EXPERTS).index(name) for name in self.names]]
        return opinions
