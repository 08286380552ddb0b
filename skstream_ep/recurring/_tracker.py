"""The loop that RePro and FCD share: follow the errors, and review the model as a run grows.

A run is the rows since the last change of concept.
"""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.parameters import COUNT, POSITIVE
from skstream_ep.base import MAX_HISTORY, UnweightedClassifier
from skstream_ep.drift.trigger import SPAN, find_trigger
from skstream_ep.members.cross_validation import held_out_proba
from skstream_ep.members.owner import MemberOwner
from skstream_ep.members.training import fit_members, new_member
from skstream_ep.recurring._archive import answers

N_FOLDS = 3
MIN_REVIEW_GAP = 8


class RunTracker(UnweightedClassifier, MemberOwner):
    """Splits the stream into runs at triggers, row by row whatever the blocks."""

    _parameter_constraints: dict[str, list[Any]] = {
        **MemberOwner._parameter_constraints,
        "trigger_threshold": [POSITIVE],
        "stable_size": [COUNT],
        "max_train_size": [COUNT],
    }
    trigger_threshold: float
    stable_size: int
    max_train_size: int

    @abstractmethod
    def _review(self, rows: Block) -> None:
        """Choose the model, through `_use`, from the newest rows of the run."""

    @abstractmethod
    def _end_run(self, stop: int, wrong: np.ndarray) -> None:
        """Note that the run ended at row `stop`, with these as its last errors."""

    def _start(self) -> None:
        super()._start()
        self._model: Any = None
        self._run: tuple[Block, ...] = ()  # its newest rows, in pieces
        self._wrong = np.empty(0, dtype=bool)  # whether each of its newest rows was misclassified
        self._run_start = self._position = self._reviewed_at = self._n_mistakes = self.n_fits_ = 0
        self._next_review = 1

    def _learn_all(self, rows: Block) -> None:
        super()._learn_all(rows)
        if self._reviewed_at < self._position:
            self._review_run()

    def _learn_between(self, rows: Block, edges: range | list[int]) -> None:
        # Blocks change nothing here, so all those of a call are taken in one go.
        super()._learn_between(rows, [edges[0], edges[-1]])
        self.n_blocks_ += len(edges) - 2

    def _learn_block(self, block: Block) -> None:
        first = self._position
        while self._position < first + len(block):
            stop = min(self._next_review, self._position + SPAN)
            self._follow(block.take(slice(self._position - first, stop - first)))

    def _proba(self, X: np.ndarray) -> np.ndarray:
        return self._model._proba(X)

    def _follow(self, rows: Block) -> None:
        """Test rows and add them to the run, stopping short at a trigger."""
        n_known, start, stop = len(self._wrong), 0, 0
        if self._model is not None:
            wrong = np.concatenate([self._wrong, answers(self._model, rows) != rows.y])
            start, stop = find_trigger(wrong, n_known, self.trigger_threshold)
            if stop:
                wrong, rows = wrong[:stop], rows.take(slice(stop - n_known))
            self._n_mistakes += int(np.count_nonzero(wrong[n_known:]))
            self._wrong = wrong[-SPAN:]
        self._run = (*self._run, Block.join([rows]))
        self._position += len(rows)
        if stop:
            self.drift_points_ = [*self.drift_points_, self._position - 1][-MAX_HISTORY:]
            self._run_start = self._position - (stop - start)
            self._end_run(self._run_start, self._wrong[: start - stop])
            self._wrong = self._wrong[:0]
        if stop or self._position == self._next_review:
            self._review_run()

    def _review_run(self) -> None:
        length = self._position - self._run_start
        kept = min(length, max(self.max_train_size, SPAN))  # a trigger may reach back this far
        run = Block.join([Block.join(self._run).take(slice(-kept, None))])
        self._run, self._reviewed_at = (run,), self._position
        self._review(_as_far_as_met(run.take(slice(-self.max_train_size, None))))
        if length < self.stable_size:
            gap = min(max(length // 2, MIN_REVIEW_GAP), self.stable_size - length)
        else:
            gap = length
        self._next_review = self._position + min(gap, self.max_train_size)

    def _use(self, model: Any, wrong: np.ndarray | None = None) -> None:
        """Predict with `model`. `wrong` marks its errors on the run, unless it has learned it."""
        if wrong is None:  # those of its predecessors stand in, but not the first and worst
            wrong = self._wrong[-max((self._position - self._run_start) // 2, 1) :]
        self._model, self._wrong = model, wrong[-SPAN:]

    def _new_member(self, key: int = 0) -> Any:
        return new_member(self, self._estimator(), hash((self._seed, self._position)) % 2**31)

    def _trained(self, rows: Block) -> Any:
        self.n_fits_ += 1
        return fit_members([self._new_member()], [rows], None)[0]

    def _held_out_errors(self, rows: Block) -> int:
        """How many of the rows a new model would misclassify, by cross-validation."""
        if rows.y.min() == rows.y.max():
            return 0
        self.n_fits_ += N_FOLDS
        proba = held_out_proba(self._new_member, rows, N_FOLDS, None)
        return int(np.count_nonzero(proba.argmax(axis=1) != rows.y))


def _as_far_as_met(rows: Block) -> Block:
    """Hide the classes and categories that come later in the call, which its length decides."""
    codes_used = np.fmax.reduce(rows.X, axis=0, initial=-1) + 1
    arity = np.where(rows.arity > 0, codes_used, 0).astype(np.int64)
    return replace(rows, n_classes=int(rows.y.max()) + 1, arity=arity)
