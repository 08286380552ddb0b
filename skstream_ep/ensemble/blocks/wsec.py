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
ROUNDING = 1e-9


class WSECClassifier(BlockEnsemble):
    """Window-selected ensemble: the members that hold the current concept vote.

    Each block trains one member. An older member that errs more on the newest block than a
    confidence interval around the newest member's error allows is taken to hold another concept.
    It stays in the window, and votes again when its concept returns. The votes have no weights.
    `adapt` corrects for a shift in the inputs by kernel mean matching.

    Parameters
    ----------
    estimator : classifier or pipeline, default=None
        The member to train on each block. By default `C45Classifier()`.
    n_estimators : int, default=20
        The width of the window: the oldest member leaves when there are more.
    alpha : float in (0, 1), default=0.05
        The interval has confidence 1 - alpha. Lower accepts more members.
    selection : {"wilson", "printed"} or None, default="wilson"
        "wilson" accepts errors up to the top of Wilson's interval, on the block and on each of its
        classes; a block of one class adds no member if an older one fits it. "printed" is the
        paper's rule, which assumes independent rows, also rejects members that do better, and has
        no width at zero error. None lets all members vote.
    block_size : int, default=None
        Rows in a block. By default a block is one `partial_fit` call of at least 100 rows.
    categorical_features : list of names or positions, or a mask, default=None
        Numeric columns to treat as nominal. Text, category and boolean columns always are.
    n_jobs : int, default=None
        How many folds of the newest member's cross-validation joblib trains at once.
    random_state : int or RandomState, default=None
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

    References
    ----------
    Y. Chai, C. Zhou and L. Wang, "Detecting Concept Drift and Classifying Data Streams", Journal of
    Chinese Computer Systems 32(3), 2011. The steps after its theorem are reconstructed.

    Examples
    --------
    >>> from skstream_ep import WSECClassifier
    >>> from skstream_ep.streams import ConceptSequence, Stagger
    >>> X, y = ConceptSequence([Stagger(0), Stagger(1)], length=1000).take(2500)
    >>> WSECClassifier(block_size=500).fit(X, y).weights_.tolist()  # the first concept is back
    [1.0, 1.0, 0.0, 0.0, 1.0]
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
        self._newest_block = block
        super()._learn_block(block)
        self._unadapted = self._members, self.weights_

    def _forget_categories(self, stale: StaleCodes) -> None:
        self._members, self.weights_ = self._unadapted
        super()._forget_categories(stale)
        self._newest_block = self._newest_block.without_categories(stale)

    def _weigh(self, block: Block, probas: np.ndarray) -> np.ndarray:
        if self.selection is None or not len(probas):
            return np.ones(len(probas) + 1)
        # Neighbouring rows are often alike, so folds dealt row by row flatter the newest member.
        in_runs = self.selection == "wilson"
        held_out = held_out_proba(self._new_member, block, N_FOLDS, self.n_jobs, in_runs)
        wrong = np.vstack([probas.argmax(axis=2), held_out.argmax(axis=1)]) != block.y
        if self.selection == "printed":
            errors, own, n = _error_rates(wrong, block.weight[:, None])
            margin = _quantile(self.alpha) * np.sqrt(own * (1 - own) / n)
            return np.append(abs(errors - own) <= margin, 1.0)
        classes = np.flatnonzero(np.bincount(block.y))
        by_class = block.weight[:, None] * (block.y[:, None] == classes)
        groups = np.column_stack([block.weight, by_class])
        errors, own, n = _error_rates(wrong, groups)
        # The classes share alpha, and in each both error rates are uncertain.
        z = np.full(len(n), 2**0.5 * _quantile(self.alpha / len(classes)))
        z[0] = _quantile(self.alpha)
        return np.append((errors <= _wilson_top(own, n, z) + ROUNDING).all(axis=1), 1.0)

    def _select(self, weights: np.ndarray) -> np.ndarray:
        # In a long run of one class, members that know no other would outvote those that do.
        y = self._newest_block.y
        older = np.arange(len(weights) - 1)[-self.n_estimators :]
        if self.selection == "wilson" and y.min() == y.max() and weights[older].any():
            return older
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


def _quantile(alpha: float) -> float:
    return -NormalDist().inv_cdf(alpha / 2)


def _error_rates(wrong: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, ...]:
    """The older members' errors, the newest's, and the effective rows, in each group of rows.

    `wrong` has a line for each member, and `groups` a column of row weights for each group.
    """
    shares = groups / groups.sum(axis=0)
    errors = np.minimum(wrong.astype(float) @ shares, 1)
    return errors[:-1], errors[-1], 1 / np.einsum("rg,rg->g", shares, shares)


def _wilson_top(error: np.ndarray, n: np.ndarray, z: np.ndarray) -> np.ndarray:
    margin = z * z / (2 * n)
    spread = np.sqrt(2 * margin * error * (1 - error) + margin**2)
    return (error + margin + spread) / (1 + 2 * margin)
