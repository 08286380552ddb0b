"""The loop that every block ensemble runs: weigh, select, train, vote."""

from abc import abstractmethod
from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.parallel import in_tiles, run_tasks
from skstream_ep._utils.parameters import COUNT, N_JOBS
from skstream_ep.members.owner import MemberOwner
from skstream_ep.members.training import as_shown, fit_members, member_proba


class BlockEnsemble(MemberOwner):
    """Base of ensembles that gain one candidate member a block.

    An algorithm names its default member and `_weigh`, and overrides `_select`, `_train` or
    `_vote` where its paper differs.

    Attributes
    ----------
    estimators_ : list of classifiers
        The members, oldest first.
    weights_ : ndarray of shape (n_members,)
        Their weights in the vote.
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **MemberOwner._parameter_constraints,
        "n_estimators": [COUNT],
        "n_jobs": N_JOBS,
    }
    n_estimators: int
    n_jobs: int | None
    _seconds_per_vote = 1e-7  # a rough guess at one member's time for one row

    @abstractmethod
    def _weigh(self, block: Block, probas: np.ndarray) -> np.ndarray:
        """Return the weights of the members and, last, of the candidate.

        `probas` (members, rows, classes) is what the members predict before learning the block.
        """

    def _select(self, weights: np.ndarray) -> np.ndarray:
        """Return the indices of those who stay, ascending. Ties go to the younger."""
        return np.sort(np.argsort(weights, kind="stable")[-self.n_estimators :])

    def _train(self, members: list[Any], candidate: Any | None, block: Block) -> list[Any]:
        """Return the staying members and the candidate, if it enters, after this block."""
        if candidate is None:
            return members
        return [*members, *fit_members([candidate], [block], self.n_jobs)]

    @property
    def estimators_(self) -> list[Any]:
        self._check_fitted()
        return [as_shown(member) for member in self._members]

    def _start(self) -> None:
        super()._start()
        self._members: list[Any] = []
        self.weights_ = np.empty(0)

    def _learn_block(self, block: Block) -> None:
        probas = self._member_probas(block.X)
        if self._members:
            self._watch(block, np.einsum("m,mrc->rc", self._shares(), probas))
        weights = self._weigh(block, probas)
        kept = self._select(weights)
        old = [self._members[i] for i in kept if i < len(self._members)]
        candidate = self._new_member() if len(old) < len(kept) else None
        self._members, self.weights_ = self._train(old, candidate, block), weights[kept]

    def _proba(self, X: np.ndarray) -> np.ndarray:
        return in_tiles(self._vote, X, self.n_jobs, self._seconds_to_predict(len(X)))

    def _seconds_to_predict(self, n_rows: int) -> float:
        return n_rows * len(self._members) * self._seconds_per_vote

    def _vote(self, X: np.ndarray) -> np.ndarray:
        total = np.zeros((len(X), self._n_classes))
        for member, share in zip(self._members, self._shares(), strict=True):
            if share > 0:
                total += share * member_proba(member, X, self._n_classes)
        return total

    def _shares(self) -> np.ndarray:
        """Each member's share of the vote."""
        weights = self.weights_ if self.weights_.any() else np.ones(len(self._members))
        return weights / weights.sum()

    def _member_probas(self, X: np.ndarray) -> np.ndarray:
        probas = np.empty((len(self._members), len(X), self._n_classes))

        def fill(proba: np.ndarray, member: Any) -> None:
            proba[:] = member_proba(member, X, self._n_classes)

        tasks = list(zip(probas, self._members, strict=True))
        run_tasks(fill, tasks, self.n_jobs, self._seconds_to_predict(len(X)), on_threads=True)
        return probas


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
