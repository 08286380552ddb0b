"""The loop that every block ensemble runs: test, weigh, select, train."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from skstream_ep._data.block import Block, StaleCodes
from skstream_ep._utils.parallel import in_tiles, run_tasks
from skstream_ep._utils.parameters import CLASSIFIER, COUNT, N_JOBS
from skstream_ep.base import BlockClassifier, reads_model
from skstream_ep.drift.log import DriftLog
from skstream_ep.ensemble.blocks import _answers
from skstream_ep.members.training import as_shown, fit_members, member_proba, new_member
from skstream_ep.trees.inspection import ensemble_properties


class BlockEnsemble(BlockClassifier):
    """Base of ensembles that gain one candidate member a block.

    A subclass has the parameters `n_estimators`, `block_size`, `n_jobs` and usually `estimator`.
    It writes `_default_estimator` and `_weigh`, and overrides `_test`, `_select`, `_train` or
    `_vote` where its algorithm differs.

    Attributes
    ----------
    estimators_ : list of classifiers
        The members, oldest first.
    weights_ : ndarray of shape (n_members,)
        Their weights in the vote.
    drift_points_ : list of int
        The positions of the rows at which the ensemble's error was seen to rise.
    n_nodes_, n_leaves_, depth_, feature_importances_
        The members' total size, greatest depth and weighted importances, if they have them.

    Examples
    --------
    >>> import numpy as np
    >>> from skstream_ep import C45Classifier
    >>> from skstream_ep.ensemble import BlockEnsemble
    >>> from skstream_ep.streams import SEA
    >>> class Fading(BlockEnsemble):
    ...     def __init__(self, estimator=None, *, n_estimators=3, block_size=None, n_jobs=None):
    ...         self._keep_parameters(locals())
    ...     def _default_estimator(self):
    ...         return C45Classifier()
    ...     def _weigh(self, block, probas):
    ...         return np.append(self.weights_ / 2, 1.0)
    >>> Fading().fit(*SEA().take(5000)).weights_.tolist()
    [0.25, 0.5, 1.0]
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **BlockClassifier._parameter_constraints,
        "estimator": CLASSIFIER,
        "n_estimators": [COUNT],
        "n_jobs": N_JOBS,
        "random_state": ["random_state"],
    }
    _adjustable: Sequence[str] = ("estimator", "n_estimators")
    _seconds_per_vote = 1e-7  # a rough guess at one member's time for one row
    n_estimators: int
    n_jobs: int | None
    n_nodes_, n_leaves_, depth_, feature_importances_ = ensemble_properties()

    @abstractmethod
    def _default_estimator(self) -> Any:
        """The member to use when `estimator` is None."""

    @abstractmethod
    def _weigh(self, block: Block, probas: np.ndarray) -> np.ndarray:
        """Return the weights of the members and, last, of the candidate.

        `probas` (members, rows, classes) is what the members predict before learning the block.
        """

    def _tested_rows(self, block: Block) -> slice | np.ndarray:
        """The rows of a block that `_test` and `_weigh` are given."""
        return slice(None)

    def _test(self, block: Block) -> np.ndarray:
        """Return the members' probabilities for rows that they have not learned."""
        probas = _answers.take(self, self._members, block)
        return self._member_probas(block.X) if probas is None else probas

    def _combine(self, probas: np.ndarray) -> np.ndarray:
        """The ensemble's answer from its members', as the search for drift sees it."""
        return np.einsum("m,mrc->rc", self._shares(), probas)

    def _select(self, weights: np.ndarray) -> np.ndarray:
        """Return the indices of those who stay, ascending."""
        return heaviest(weights, self.n_estimators)

    def _train(self, members: list[Any], candidate: Any | None, block: Block) -> list[Any]:
        """Return the staying members and the candidate, if it enters, after this block."""
        if candidate is None:
            return members
        return [*members, *fit_members([candidate], [block], self.n_jobs)]

    def _vote(self, X: np.ndarray) -> np.ndarray:
        """Return the ensemble's probabilities for at most a few thousand rows."""
        # Where members read the user's own values, equal codes need not mean equal rows.
        n_answers = len(self._members) * self._n_classes
        if _answers.are_worth_keeping(X, n_answers) and not self._columns.keeps_all:
            probas = self._member_probas(X)
            _answers.keep(self, self._members, X, probas)
            return np.einsum("m,mrc->rc", self._shares(), probas)
        total = np.zeros((len(X), self._n_classes))
        for member, share in zip(self._members, self._shares().tolist(), strict=True):
            if share > 0:
                _add_proba(member, X, share, total)
        return total

    @property
    @reads_model
    def estimators_(self) -> list[Any]:
        return [as_shown(member) for member in self._members]

    @property
    @reads_model
    def drift_points_(self) -> list[int]:
        return self._drift.points

    def _start(self) -> None:
        self._members: list[Any] = []
        self.weights_ = np.empty(0)
        self._drift = DriftLog()

    def _learn_block(self, block: Block) -> None:
        self._advance(block, self.n_rows_)

    def _advance(self, block: Block, start: int) -> None:
        """Run the loop once, on rows that begin at position `start` in the stream."""
        rows = self._tested_rows(block)
        tested = block.take(rows)
        probas = self._test(tested)
        if self._members:
            positions = np.arange(start, start + len(block))[rows]
            self._drift = self._drift.after(tested.y, self._combine(probas).argmax(1), positions)
        weights = self._weigh(tested, probas)
        kept = self._select(weights)
        old = [self._members[i] for i in kept if i < len(self._members)]
        candidate = self._new_member() if len(old) < len(kept) else None
        self._members, self.weights_ = self._train(old, candidate, block), weights[kept]

    def _proba(self, X: np.ndarray) -> np.ndarray:
        return in_tiles(self._vote, X, self.n_jobs, self._seconds_to_predict(len(X)))

    def _forget_categories(self, stale: StaleCodes) -> None:
        for member in self._members:
            member._forget_categories(stale)
        self._members = [*self._members]  # their kept answers no longer hold

    def _estimator(self) -> Any:
        estimator = getattr(self, "estimator", None)
        return self._default_estimator() if estimator is None else estimator

    def _new_member(self) -> Any:
        return new_member(self, self._estimator(), block_seed(self._seed, self.n_blocks_))

    def _shares(self) -> np.ndarray:
        """Each member's share of the vote."""
        weights = self.weights_ if self.weights_.any() else np.ones(len(self._members))
        return weights / weights.sum()

    def _seconds_to_predict(self, n_rows: int) -> float:
        return n_rows * len(self._members) * self._seconds_per_vote

    def _member_probas(self, X: np.ndarray) -> np.ndarray:
        probas = np.zeros((len(self._members), len(X), self._n_classes))
        tasks = [(m, X, 1.0, proba) for m, proba in zip(self._members, probas, strict=True)]
        seconds = self._seconds_to_predict(len(X))
        run_tasks(_add_proba, tasks, self.n_jobs, seconds, on_threads=True)
        return probas


def _add_proba(member: Any, X: np.ndarray, share: float, total: np.ndarray) -> None:
    if hasattr(member, "_add_proba"):  # it needs no array of its own
        member._add_proba(member._visible(X), share, total)
    else:
        total += share * member_proba(member, X, total.shape[1])


def block_seed(seed: int, index: int) -> int:
    """The seed of the member that is made for a model's block of this index."""
    return hash((seed, index, 0)) % 2**31


def heaviest(weights: np.ndarray, n: int, least: float = -np.inf) -> np.ndarray:
    """The indices, ascending, of the n largest weights from `least` up. Ties go to the later."""
    kept = np.sort(weights.argsort(kind="stable")[-n:])
    return kept[~(weights[kept] < least)]


def true_class_proba(probas: np.ndarray, block: Block) -> np.ndarray:
    """p(y|x) for each row, from probabilities whose last two axes are rows and classes."""
    n_rows, n_classes = probas.shape[-2:]
    flat = probas.reshape(*probas.shape[:-2], n_rows * n_classes)  # one index is faster than two
    return flat.take(np.arange(n_rows) * n_classes + block.y, axis=-1)


def mean_squared_error(probas: np.ndarray, block: Block) -> np.ndarray:
    """MSE_i: the weighted mean of (1 - p(y|x))^2."""
    gaps = true_class_proba(probas, block)
    gaps -= 1
    return np.square(gaps, out=gaps) @ block.weight / block.weight.sum()


def random_guess_error(block: Block) -> float:
    """MSE_r: the error of answering with the block's class shares."""
    shares = block.class_weights() / block.weight.sum()
    return float(shares @ (1 - shares) ** 2)
