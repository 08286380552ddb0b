"""An ensemble of emerging-pattern classifiers for streams (Chen 2007)."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skstream_ep._data.block import Block, StaleCodes
from skstream_ep._utils.parameters import FRACTION, Interval, StrOptions, parameter_names
from skstream_ep.base import reads_model, without_sample_weight
from skstream_ep.ensemble.blocks.awe import accuracy_weights, best_above_zero
from skstream_ep.ensemble.blocks.loop import BlockEnsemble, heaviest, mean_squared_error
from skstream_ep.neighbours.class_memory import MinorityMemory
from skstream_ep.patterns.ceep import CEEPClassifier
from skstream_ep.patterns.explanation import explanation, pattern_table
from skstream_ep.patterns.members import adjust_members, opinions, train_candidate, voters

TIE_BREAK = 1e-9  # added to each share, so that a tie goes to the class with more voters
RECALLED_CLASSES = 10  # a block that lacks more classes gets fewer rows of each
MEMBER_PARAMETERS = sorted(
    set(parameter_names(CEEPClassifier)) - {"block_size", "categorical_features"}
)


@without_sample_weight
class CEEPCEClassifier(BlockEnsemble):
    """An ensemble of emerging-pattern classifiers (CEEP), one a block, for drifting streams.

    On each block the old members are scored, and then adjust their pattern weights. A new member
    is mined, and scored by cross-validation. Members vote by how far they beat random guessing,
    and one that matches no pattern in a row has no say on it.

    Parameters
    ----------
    n_estimators : int, default=10
        The most members.
    eviction : {"when_full", "worst", "oldest"}, default="when_full"
        Who leaves. "when_full" drops the member of highest error when there is no room. "worst"
        also drops all who are no better than random guessing, as the thesis does.
    weighting : {"error", "age"}, default="error"
        A member's weight: the mean squared error of random guessing less its own, or `decay` to
        the power of its age in blocks.
    decay : float, default=0.9
        The base of the weights by age.
    voting : {"soft", "hard"}, default="soft"
        Whether a member votes with its probabilities or, as in the thesis, for one class.
    early_exit : float, default=None
        If the best member's mean squared error is at most this, it alone answers the rows on
        which it does not abstain. The thesis used 0.155 to 0.17. None always takes a vote.
    class_memory : int, default=50
        How many rows of each class to remember. Members learn them with a block that lacks the
        class, up to ten classes' worth in all. The thesis has none.
    min_support : float or "auto", default=0.02
        The least share of a class's rows that a pattern of that class covers. "auto" chooses by
        cross-validation. When `min_growth` is "all" it is 0.01, and ten rows for each item after
        the first, or a quarter of the class if that is less.
    min_growth : float, "auto" or "all", default="all"
        The least growth rate, above 1: support in the class over support in the rest. "auto"
        chooses by cross-validation. "all" pools the patterns of 1.5, 2.2, 3.5, 7, 20 and infinity.
    max_length : int, "auto" or None, default="auto"
        The most items in a pattern. "auto" is the greatest length, at least 2, for which
        `max_candidates` covers every itemset. None sets no limit.
    per_class : bool, default=True
        Whether "auto" may choose another growth rate for each class.
    n_folds : int, default=3
        Folds of the cross-validation that scores a new member and chooses its thresholds.
    weight_rule : {"logistic", "thesis", "auto"}, default="logistic"
        "logistic" takes a member's scores as logits, and moves its pattern weights down the log
        loss. "thesis" only raises the patterns of misclassified rows. "auto" is "logistic" when
        `min_growth` is "all".
    delta : float, default=3
        The size of the first round's change in pattern weights.
    max_rounds : int, default=2
        The most rounds of weighting on a block; the logistic rule takes one on each block after
        the first. 0 leaves the weights as they start.
    discretizer : {"hybrid", "mdlp", "quantile", "snapped"}, default="snapped"
        Where numeric columns are cut. "hybrid" takes MDLP's best few cuts, and quantiles in the
        columns that MDLP leaves whole. "snapped" takes quantiles, and moves the nearest two
        onto MDLP's best cuts.
    n_bins : int, default=6
        Bins of a column that is cut at quantiles.
    one_sided : bool, default=False
        Whether a numeric item is one side of a cut, rather than the bin between two.
    max_candidates : int or "auto", default=2000
        A member's work budget: the most itemsets of two or more items to count. "auto" is
        1,000,000 when both thresholds are numbers, and otherwise 20,000.
    block_size : int, default=None
        Rows in a block. None makes a block of each `partial_fit` call of at least 100 rows.
    categorical_features : list of names or positions, or a mask, default=None
        Numeric columns to treat as nominal. Text, category and boolean columns always are.
    n_jobs : int, default=None
        How many members joblib adjusts at once. None is 1, unless joblib is configured otherwise.
    random_state : int or RandomState, default=None
        Shuffles a block before it is dealt to the folds. None deals it in order.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    estimators_ : list of CEEPClassifier
        The members, oldest first.
    weights_, errors_ : ndarray of shape (n_members,)
        Their weights in the vote, and their mean squared errors on the newest block.
    patterns_ : data frame
        The members' patterns, with columns `pattern`, `class`, `support`, `growth_rate` and
        `weight`. The weight is summed over the members, each times its share of the vote.
    truncated_ : bool
        Whether the work budget left some member's candidates uncounted.
    drift_points_ : list of int
        The positions of the rows at which the ensemble's error was seen to rise.
    n_blocks_, n_rows_ : int
        The blocks and rows learned.

    References
    ----------
    Chen Chongchao, "Research on Data Stream Classification Algorithms Based on Emerging
    Patterns" (in Chinese), master's thesis, Zhengzhou University, 2007.

    Examples
    --------
    >>> from skstream_ep import CEEPCEClassifier
    >>> from skstream_ep.streams import ConceptSequence, Stagger
    >>> model = CEEPCEClassifier()
    >>> for X, y in ConceptSequence([Stagger(1), Stagger(2)], 2000).blocks(500, 4000):
    ...     model = model.partial_fit(X, y)
    >>> model.score(X, y), len(model.drift_points_)
    (1.0, 1)
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **BlockEnsemble._parameter_constraints,
        **CEEPClassifier._parameter_constraints,
        "eviction": [StrOptions({"when_full", "worst", "oldest"})],
        "weighting": [StrOptions({"error", "age"})],
        "decay": [Interval(Real, 0, 1, closed="right")],
        "voting": [StrOptions({"soft", "hard"})],
        "early_exit": [FRACTION, None],
        "class_memory": [Interval(Integral, 0, None, closed="left")],
    }
    _adjustable = tuple(
        sorted(_parameter_constraints.keys() - {"categorical_features", "random_state"})
    )
    eviction: str
    weighting: str
    decay: float
    voting: str
    early_exit: float | None
    class_memory: int
    delta: float
    max_rounds: int

    def __init__(
        self,
        *,
        n_estimators: int = 10,
        eviction: str = "when_full",
        weighting: str = "error",
        decay: float = 0.9,
        voting: str = "soft",
        early_exit: float | None = None,
        class_memory: int = 50,
        min_support: float | str = 0.02,
        min_growth: float | str = "all",
        max_length: int | str | None = "auto",
        per_class: bool = True,
        n_folds: int = 3,
        weight_rule: str = "logistic",
        delta: float = 3.0,
        max_rounds: int = 2,
        discretizer: str = "snapped",
        n_bins: int = 6,
        one_sided: bool = False,
        max_candidates: int | str = 2000,
        block_size: int | None = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    @property
    @reads_model
    def truncated_(self) -> bool:
        return any(member.truncated_ for member in self._members)

    @property
    @reads_model
    def patterns_(self) -> pd.DataFrame:
        return pattern_table(voters(self._members, self._shares()), self._columns, self._labels)

    @reads_model
    def explain(self, X: ArrayLike, max_patterns: int | None = 10) -> pd.DataFrame:
        """Return the patterns behind each row's prediction, the weightiest first.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_features)
            The rows to explain.
        max_patterns : int or None, default=10
            The most patterns to list for a row. None lists all.

        Returns
        -------
        data frame
            One line a row and pattern: `row` (its position in X), `prediction`, the columns of
            `patterns_`, and `contribution`, the pattern's part of the predicted class's
            probability. A row that no pattern decides has one line, with the pattern missing.
        """
        speakers, rows = voters(self._members, self._shares()), self._encode(X)
        return explanation(speakers, self._votes, rows, max_patterns, self._columns, self._labels)

    def _default_estimator(self) -> CEEPClassifier:
        return CEEPClassifier(**{name: getattr(self, name) for name in MEMBER_PARAMETERS})

    def _start(self) -> None:
        super()._start()
        self.errors_ = np.empty(0)
        self._candidate: Any = None  # trained by `_weigh`, which needs its error
        self._memory = MinorityMemory.empty(self.n_features_in_)

    def _learn_block(self, block: Block) -> None:
        super()._learn_block(block)
        memory = self._memory.remember(block, self.n_rows_, self.class_memory)
        self._memory, self._candidate = memory.without_lapsed(block, self.n_rows_), None
        if self.weighting == "age":
            self.weights_ = self.decay ** np.array([m.n_blocks_ - 1.0 for m in self._members])

    def _test(self, block: Block) -> np.ndarray:
        for member in self._members:
            member._adopt(self._columns, self._labels)
            member.delta, member.max_rounds = self.delta, self.max_rounds
        rows = self._completed(block)
        self._members, probas = adjust_members(self._members, rows, len(block), self.n_jobs)
        return probas.transpose(0, 2, 1)

    def _weigh(self, block: Block, probas: np.ndarray) -> np.ndarray:
        self._candidate = super()._new_member()
        errors = mean_squared_error(probas, block)
        error = train_candidate(self._candidate, self._completed(block), errors)
        self.errors_ = np.append(errors, error)
        return accuracy_weights(self.errors_, block)

    def _select(self, weights: np.ndarray) -> np.ndarray:
        if self.eviction == "worst":
            kept = best_above_zero(weights, self.n_estimators)
        elif self.eviction == "oldest":
            kept = np.arange(len(weights))[-self.n_estimators :]
        else:
            kept = heaviest(-self.errors_, self.n_estimators)
        self.errors_ = self.errors_[kept]
        return kept

    def _new_member(self) -> Any:
        return self._candidate

    def _train(self, members: list[Any], candidate: Any | None, block: Block) -> list[Any]:
        return members if candidate is None else [*members, candidate]

    def _completed(self, block: Block) -> Block:
        """The remembered rows of the classes that a block lacks, and then the block."""
        is_absent = block.class_weights() == 0
        if not is_absent.any():
            return block
        n_rows = max(2, RECALLED_CLASSES * self.class_memory // np.count_nonzero(is_absent))
        return Block.join([self._memory.recall(n_rows * is_absent), block])

    def _forget_categories(self, stale: StaleCodes) -> None:
        super()._forget_categories(stale)
        self._memory = self._memory.without_categories(stale)

    def _vote(self, X: np.ndarray) -> np.ndarray:
        leader = self._leader()
        if leader is None:
            return self._votes(X).sum(axis=0).T
        # The others need see only the rows on which the leader abstains.
        probas, totals = opinions([self._speakers()[leader]], X, self._n_classes)
        proba, abstains = self._ballots(probas)[0].T.astype(np.float64), totals[0] == 0
        if abstains.any():
            proba[abstains] = self._votes(X[abstains]).sum(axis=0).T
        return proba

    def _votes(self, X: np.ndarray) -> np.ndarray:
        """What each speaker adds to the probabilities, of shape (speakers, classes, rows)."""
        probas, totals = opinions(self._speakers(), X, self._n_classes)
        speaks, leader, shares = totals > 0, self._leader(), self._shares()
        if leader is not None:
            speaks[:, speaks[leader].copy()] = (np.arange(len(speaks)) == leader)[:, None]
        speaks |= ~speaks.any(axis=0)  # where all abstain, all answer without their patterns
        say = speaks * (shares[shares > 0, None] + TIE_BREAK)
        say *= 1 / say.sum(axis=0)
        return say[:, None] * self._ballots(probas)

    def _speakers(self) -> list[CEEPClassifier]:
        """The members that have a share of the vote."""
        return [self._members[i] for i in self._shares().nonzero()[0]]

    def _leader(self) -> int | None:
        """Which of the speakers answers alone, if any."""
        if self.early_exit is None:
            return None
        errors = self.errors_[self._shares() > 0]
        return int(errors.argmin()) if errors.min() <= self.early_exit else None

    def _ballots(self, probas: np.ndarray) -> np.ndarray:
        if self.voting == "soft":
            return probas
        return probas.argmax(axis=1)[:, None] == np.arange(probas.shape[1])[:, None]
