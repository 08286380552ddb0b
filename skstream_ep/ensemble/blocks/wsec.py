"""The window-selected ensemble classifier (Chai, Zhou and Wang 2011)."""

from dataclasses import replace
from statistics import NormalDist
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skstream_ep._data.block import Block, StaleCodes
from skstream_ep._utils.parameters import OPEN_FRACTION, StrOptions
from skstream_ep.base import changes_model
from skstream_ep.ensemble.blocks.loop import BlockEnsemble
from skstream_ep.members.cross_validation import held_out_proba
from skstream_ep.members.training import fitted_member, member_proba
from skstream_ep.shift.kmm import Matching
from skstream_ep.trees.c45.classifier import C45Classifier

N_FOLDS = 3
MIN_SAMPLE = 30  # the paper's least sample for a confidence interval
NEGLIGIBLE_RATIO = 1e-3


class WSECClassifier(BlockEnsemble):
    """One member a block; those whose error fits the newest member's vote without weights.

    An older member that errs more on the newest block than a confidence interval allows is taken
    to hold another concept. It stays in the window, and votes again when its concept returns.
    `adapt` corrects for a shift in the inputs by kernel mean matching.

    Parameters
    ----------
    estimator : classifier or pipeline, optional
        The member to train on each block. By default `C45Classifier()`.
    n_estimators : int, default=20
        The width of the window: the oldest member leaves when there are more.
    alpha : float in (0, 1), default=0.05
        The interval has confidence 1 - alpha. Lower accepts more members.
    selection : {"wilson", "printed"} or None, default="wilson"
        "wilson" accepts errors up to the top of Wilson's interval. "printed" is the paper's rule,
        which also rejects members that do better, and has no width at zero error. None lets all
        members vote.
    block_size : int, optional
        Rows in a block. By default a block is one `partial_fit` call of at least 100 rows.
    categorical_features : list of names or positions, or a mask, optional
        Numeric columns to treat as nominal. Text, category and boolean columns always are.
    n_jobs : int, optional
        How many folds of the newest member's cross-validation joblib trains at once.
    random_state : int or RandomState, optional
        Seeds the members that draw random numbers.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    estimators_ : list of classifiers
        The members in the window, oldest first.
    weights_ : ndarray of shape (n_members,)
        1 for a member that votes and 0 for one that is rejected.
    drift_points_ : list of int
        The positions of the rows at which the ensemble's error was seen to rise.
    n_nodes_, n_leaves_, depth_, feature_importances_
        The members' total size, greatest depth and the voters' importances, if they are trees.
    n_blocks_, n_rows_ : int
        The blocks and rows learned.
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **BlockEnsemble._parameter_constraints,
        "alpha": [OPEN_FRACTION],
        "selection": [StrOptions({"wilson", "printed"}), None],
    }
    _adjustable = (*BlockEnsemble._adjustable, "alpha", "selection")
    alpha: float
    selection: str | None

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 20,
        alpha: float = 0.05,
        selection: str | None = "wilson",
        block_size: int | None = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    @changes_model
    def adapt(self, X_unlabelled: ArrayLike) -> Self:
        """Prepare to predict rows whose inputs may have shifted.

        The newest block is weighted towards these rows by kernel mean matching. The newest member
        is retrained with those weights, and the older ones are selected again with them. The
        effect lasts until the next `adapt` or the next block, and changes nothing learned later.
        With under 30 rows on either side, or a block of one class, the model is left unadapted.

        Parameters
        ----------
        X_unlabelled : array or data frame of shape (n_rows, n_features)
            The rows about to be predicted, or a sample of them.

        Returns
        -------
        self
        """
        self._check_parameters()
        self._columns.in_use(self._adapt, self._encode(X_unlabelled))
        return self

    def _adapt(self, target: np.ndarray) -> None:
        block = self._newest_block
        self._members, self.weights_ = self._unadapted
        if min(len(block), len(target)) >= MIN_SAMPLE and block.y.min() < block.y.max():
            ratio = Matching().weights(block.X, target, self._columns.arity)
            rows = replace(block, weight=block.weight * ratio).take(ratio > NEGLIGIBLE_RATIO)
            *older, newest = self._members
            self.weights_ = self._weigh(rows, self._test(rows)[:-1])
            self._members = [*older, fitted_member(self, self._estimator(), rows, newest._seed)]

    def _default_estimator(self) -> C45Classifier:
        return C45Classifier()

    def _start(self) -> None:
        super()._start()
        self._unadapted = self._members, self.weights_

    def _learn_block(self, block: Block) -> None:
        self._members, self.weights_ = self._unadapted
        super()._learn_block(block)
        self._newest_block, self._unadapted = block, (self._members, self.weights_)

    def _forget_categories(self, stale: StaleCodes) -> None:
        self._members, self.weights_ = self._unadapted
        super()._forget_categories(stale)
        self._newest_block = self._newest_block.without_categories(stale)

    def _weigh(self, block: Block, probas: np.ndarray) -> np.ndarray:
        if self.selection is None or not len(probas):
            return np.ones(len(probas) + 1)
        held_out = held_out_proba(self._new_member, block, N_FOLDS, self.n_jobs)
        shares = block.weight / block.weight.sum()
        errors = (probas.argmax(axis=2) != block.y) @ shares
        own_error = min((held_out.argmax(axis=1) != block.y) @ shares, 1.0)
        low, high = self._interval(own_error, n=1 / (shares @ shares))
        return np.append((low <= errors) & (errors <= high), 1.0)

    def _interval(self, error: float, n: float) -> tuple[float, float]:
        """The errors on n rows that are taken for the concept of a member with this error."""
        z = -NormalDist().inv_cdf(self.alpha / 2)
        variance = error * (1 - error) / n
        if self.selection == "printed":
            return error - z * variance**0.5, error + z * variance**0.5
        margin = z * z / (2 * n)
        return 0.0, (error + margin + (z * z * variance + margin**2) ** 0.5) / (1 + 2 * margin)

    def _select(self, weights: np.ndarray) -> np.ndarray:
        return np.arange(len(weights))[-self.n_estimators :]

    def _vote(self, X: np.ndarray) -> np.ndarray:
        """Shares of the votes. The mean probabilities are one vote more, and so only break ties."""
        voters = np.flatnonzero(self.weights_)
        votes, rows = np.zeros((len(X), self._n_classes)), np.arange(len(X))
        for voter in voters:
            proba = member_proba(self._members[voter], X, self._n_classes)
            votes += proba / len(voters)
            votes[rows, proba.argmax(axis=1)] += 1
        return votes / (len(voters) + 1)
