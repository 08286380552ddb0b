"""Noticing that the concept has changed, and recalling one that has been met before."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.history import append_bounded
from skstream_ep.horizon.experts.forest import ConceptForest
from skstream_ep.horizon.experts.memory import Memory
from skstream_ep.horizon.experts.network import Network

RECORD_ROWS = 4000  # losses kept from before the latest block
GROUP_ROWS = 16  # losses are averaged in groups, whose spread shows how far rows are correlated
MIN_GROUPS_BEFORE = 4
ALARM = 4.5  # standard errors
MIN_RISE = 0.015
MAX_ARCHIVED = 6
MAX_SPELLS = 24
SHARP = 1.5  # times the loss before it, in a change that may be foreseen
REGULARITY = 0.03  # the share by which two spells of the same length may differ
YOUNG_ROWS = 1000  # until then a new concept may still be given up for an archived one
TRIAL_ROWS = 256


def brier(proba: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Half the squared error of each row, from probabilities by class and row."""
    return 0.5 * (1 + (proba * proba).sum(axis=0)) - proba[y, np.arange(len(y))]


@dataclass(frozen=True)
class Change:
    """A rise in loss over the latest `n_rows`."""

    n_rows: int
    loss_before: float
    loss_after: float


class LossMonitor:
    """Finds the row from which the model's loss has been clearly higher than before."""

    def __init__(self) -> None:
        self.losses = np.empty(0)

    def update(self, losses: np.ndarray) -> Change | None:
        """Record a block's losses, and start afresh if they show a change."""
        record = self.losses = np.concatenate([self.losses[-RECORD_ROWS:], losses])
        n_groups = len(record) // GROUP_ROWS
        if n_groups < MIN_GROUPS_BEFORE + 2:
            return None
        groups = record[-n_groups * GROUP_ROWS :].reshape(n_groups, GROUP_ROWS).mean(axis=1)
        sums, n_before = np.cumsum(groups), np.arange(MIN_GROUPS_BEFORE, n_groups)
        before = sums[n_before - 1] / n_before
        rise = np.maximum((sums[-1] - sums[n_before - 1]) / (n_groups - n_before) - before, 0)
        between = rise**2 * n_before * (n_groups - n_before) / n_groups
        cut = between.argmax()
        if rise[cut] < MIN_RISE:
            return None
        within = (groups.var() * n_groups - between[cut]) / (n_groups - 2)
        if between[cut] <= ALARM**2 * max(within, record.var() / GROUP_ROWS):
            return None
        self.losses = np.empty(0)
        return Change(
            int(n_groups - n_before[cut]) * GROUP_ROWS, before[cut], before[cut] + rise[cut]
        )


@dataclass(eq=False)
class ConceptModels:
    """The models that are put away when a concept ends, and taken out when it returns."""

    forest: ConceptForest
    network: Network
    number: int = 0

    @property
    def memory(self) -> Memory:
        return self.forest.trees.memory

    def loss(self, rows: Block) -> float:
        """The forest's mean Brier loss on the last of these rows."""
        rows = rows.take(slice(-TRIAL_ROWS, None))
        votes = self.forest.trees.vote(self.forest.trees.reach(rows.X), rows.n_classes)[0]
        return float(np.average(brier(votes, rows.y), weights=rows.weight))


class Spell(NamedTuple):
    """A stretch of the stream under one concept."""

    concept: int
    n_rows: int
    ended_sharply: bool


class ConceptStore:
    """The present concept and a bounded archive of earlier ones."""

    def __init__(self, first: ConceptModels) -> None:
        self.present = first
        self.archive: list[ConceptModels] = []
        self.spells: list[Spell] = []
        self.n_changes = 0

    def switch(
        self, rows: Block, change: Change, n_rows: int, new_forest: Callable[[], ConceptForest]
    ) -> None:
        """Put the concept away after its `n_rows`; go on with one that suits `rows`."""
        left, self.n_changes = self.present, self.n_changes + 1
        self.spells = append_bounded(
            self.spells,
            Spell(left.number, n_rows, change.loss_after > SHARP * change.loss_before),
            limit=MAX_SPELLS,
        )
        loss = left.loss(rows)
        recalled = self._recall(rows, min(loss, (loss + change.loss_before) / 2))
        self.present = recalled or ConceptModels(
            new_forest(), deepcopy(left.network), self.n_changes
        )
        self.archive.append(left)
        if len(self.archive) > MAX_ARCHIVED:
            older = self.archive[: MAX_ARCHIVED // 2 + 1]
            self.archive.remove(min(older, key=lambda concept: len(concept.memory)))

    def reconsider(self, rows: Block) -> bool:
        """Give up a young concept if an archived one predicts `rows` better; say if it did."""
        young = self.present.memory
        if not self.archive or young.n_seen > min(YOUNG_ROWS, 3 * len(rows)):
            return False
        recalled = self._recall(rows, self.present.loss(rows))
        if recalled:
            self.present = recalled
            recalled.forest.trees.learn(young.newest(len(young), rows))
        return recalled is not None

    def expected(self, n_since: int, n_next: int) -> tuple[ConceptModels | None, float]:
        """The concept that is due within the next rows, if any, and its share of them.

        One is due only where concepts take turns like clockwork: the present one's last spell was
        as long as another, both ended sharply, and it has now lasted about that long again.
        """
        number = self.present.number
        own = [at for at, spell in enumerate(self.spells[:-1]) if spell.concept == number]
        if not own:
            return None, 0.0
        last, other = self.spells[own[-1]], self.spells[own[-2] if len(own) > 1 else -1]
        leeway = min(n_next / 2, REGULARITY * last.n_rows + 2 * GROUP_ROWS)
        is_regular = abs(last.n_rows - other.n_rows) <= leeway and last.n_rows >= 2 * n_next
        share = (n_since + n_next - last.n_rows) / n_next
        if not (is_regular and last.ended_sharply and other.ended_sharply and 0 < share < 1.5):
            return None, 0.0
        following = self.spells[own[-1] + 1].concept
        return next((each for each in self.archive if each.number == following), None), min(
            share, 1
        )

    def _recall(self, rows: Block, bar: float) -> ConceptModels | None:
        """Take the best concept out of the archive, if its loss is under `bar`."""
        losses = [concept.loss(rows) for concept in self.archive]
        return self.archive.pop(int(np.argmin(losses))) if min(losses, default=bar) < bar else None
