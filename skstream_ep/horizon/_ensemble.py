"""The default model on a matrix of features: the experts, their pools and the watch for change."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep.horizon._class_shares import MIN_BURST, ClassShares
from skstream_ep.horizon._concepts import Change, LossMonitor, brier
from skstream_ep.horizon._panel import EXPERTS, Panel
from skstream_ep.horizon._pool import Pool
from skstream_ep.horizon.experts.base import Context, Notes
from skstream_ep.horizon.experts.long_memory import LongMemory

HALF_LAG = 2000.0  # rows between the last one learned and one predicted, at which the pools tie
FAR_MEMORY = 8.0  # the far pool predicts days ahead, so it must not follow the last few blocks
BURST_SHARE = 0.5  # of the long forest, where classes come in bursts
OUTLIER = 0.3  # in the near pool a row counts half if its class got this much of its usual share
# Losses, over that of a guess, that overrule none and all of a record.
MIN_SHOCK, FULL_SHOCK = 1.1, 1.5
RARE_SHARE = 0.015  # below it, a short memory holds too few rows of the other classes
STEADY_SWING = 0.15  # of the class mix, up to which the long memory runs where there is no clock
FRESH_AFTER_CHANGE = ("concept_forest", "network", "short_linear")
SAY_HALF_LIFE = 2000  # rows, of the mean weights by which experts are given time to train


class Predicted(NamedTuple):
    """Rows, and what the experts made of them."""

    rows: bytes
    opinions: np.ndarray
    notes: Notes


# The rows last predicted are often learned next. They are kept outside the model, which predicting
# must not change.
_last_predicted: WeakKeyDictionary[PooledExperts, Predicted] = WeakKeyDictionary()


class PooledExperts:
    """Two pools share the experts: a near one for the next rows, and a far one for later rows.

    A record is only ever made on the next rows, where short memories are at their best. So the
    far pool has the long memories alone.
    """

    def __init__(self, chosen: Collection[str], window: int, budget: float, seed: int) -> None:
        self.names = [name for name in EXPERTS if name in chosen]
        self.panel = Panel(window, budget, np.random.default_rng(seed))
        self.shares, self.monitor = ClassShares(), LossMonitor()
        seats = [EXPERTS[name] for name in self.names]
        self.long = np.flatnonzero([seat.far_weight for seat in seats])
        self.near = Pool(np.array([seat.near_weight for seat in seats]), OUTLIER)
        self.far = Pool(np.array([seats[at].far_weight for at in self.long]), 0.0, FAR_MEMORY)
        self.say = self.near.weight_shares()

    def proba(self, X: np.ndarray, lag: np.ndarray | None) -> np.ndarray:
        """Probabilities by class and row; `lag` is how many rows ahead each row is."""
        notes: Notes = {}
        opinions, base = self._opinions(X, notes), self.shares.base
        _last_predicted[self] = Predicted(X.tobytes(), opinions, notes)
        proba = self.panel.anticipated(X, self.near.proba(opinions, base))
        if lag is not None and len(self.long):
            proba += lag / (lag + HALF_LAG) * (self.far.proba(opinions[self.long], base) - proba)
        if share := self._burst_share():
            votes = notes["long_forest"]
            proba += share * (votes / votes.sum(axis=0) - proba)
        return proba

    def learn(self, block: Block, context: Context, rng: np.random.Generator) -> Change | None:
        """Test the experts on the rows, refit the pools, and only then let the experts learn."""
        change, last = None, _last_predicted.pop(self, None)
        has_far, notes = context.has_clock and len(self.long) > 0, Notes()
        if self.panel.n_classes:
            if last and block.n_classes == self.panel.n_classes and last.rows == block.X.tobytes():
                opinions, notes = last.opinions, last.notes
            else:
                self.shares.make_room(block.n_classes)
                opinions = self._opinions(block.X, notes)
            proba = self.near.learn(opinions, self.shares.base, block.y, block.weight)
            if has_far:
                self.far.learn(opinions[self.long], self.shares.base, block.y, block.weight)
            if change := self.monitor.update(brier(proba, block.y)):
                self._favour_the_new(change, block)
        self.shares.update(block)
        say = self.near.weight_shares()
        if has_far:
            say[self.long] = np.maximum(say[self.long], self.far.weight_shares())
        self.say = say + (self.say - say) * 0.5 ** (len(block) / SAY_HALF_LIFE)
        by_name = defaultdict(float, zip(self.names, self.say.tolist(), strict=True))
        by_name["long_forest"] += self._burst_share()
        if self.panel.long_memory.is_resting:  # it repeats the forest, so its say is the forest's
            by_name["long_forest"] += sum(by_name[name] for name in LongMemory.names)
        self.panel.learn(
            block,
            notes,
            change,
            by_name,
            self.shares.shares(),
            self._long_memory_worth(context),
            context,
            rng,
        )
        return change

    def _long_memory_worth(self, context: Context) -> float | None:
        """The share of the loss that it saves; 1 where the far pool or a rare class depends on it.

        None where the class mix swings, since a batch model is then stale when a burst begins.
        """
        if self.shares.swing > (MIN_BURST if context.has_clock else STEADY_SWING):
            return None
        places = [at for at, name in enumerate(self.names) if name in LongMemory.names]
        if not places or self.panel.long_memory.is_resting:
            return 0.0
        mass = self.shares.mass
        if context.has_clock or mass.max() > (1 - RARE_SHARE) * mass.sum():
            return 1.0
        return float(self.near.worth(places))

    def _burst_share(self) -> float:
        """A record made on one burst says little of the next, for which a long memory is safest."""
        return BURST_SHARE * self.shares.burstiness * ("long_forest" in self.names)

    def _favour_the_new(self, change: Change, block: Block) -> None:
        """If the pool has become worse than a guess, turn to the experts that start afresh."""
        labels, base = block.y[-change.n_rows :], self.shares.base
        shares = np.bincount(labels) / len(labels)
        shock = change.loss_after / ((1 - min(shares @ shares, base @ base)) / 2 + 1e-9)
        share = np.interp(shock, [MIN_SHOCK, FULL_SHOCK], [0, 1 - self.shares.burstiness])
        is_new = np.array([name in FRESH_AFTER_CHANGE for name in self.names])
        if is_new.any():
            weights = is_new * (self.near.weights + self.near.prior)
            self.near.lean(weights / min(weights.sum(), 1), float(share))

    def _opinions(self, X: np.ndarray, notes: Notes) -> np.ndarray:
        opinions = self.panel.opinions(X, self.shares.absence, notes)
        if len(self.names) < len(opinions):
            return opinions[[list(EXPERTS).index(name) for name in self.names]]
        return opinions
