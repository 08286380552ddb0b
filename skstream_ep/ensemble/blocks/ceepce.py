"""An ensemble of emerging-pattern classifiers for streams (Chen 2007)."""

from numbers import Real
from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.parallel import run_tasks
from skstream_ep._utils.parameters import FRACTION, Interval, StrOptions
from skstream_ep.base import parameter_names
from skstream_ep.ensemble.blocks._accuracy_weighted import (
    AccuracyWeightedEnsemble,
    accuracy_weights,
)
from skstream_ep.ensemble.blocks.loop import mean_squared_error
from skstream_ep.patterns._base import MINING_CONSTRAINTS, PatternModel
from skstream_ep.patterns._display import Voter
from skstream_ep.patterns._items import by_column, spans
from skstream_ep.patterns.ceep import CEEP_CONSTRAINTS, CEEPClassifier

Opinion = tuple[np.ndarray, np.ndarray]  # probabilities (classes, rows); total scores, 0 to abstain

TIE_BREAK = 1e-9  # added to each share, so that a tie goes to the class with more voters


class CEEPCEClassifier(AccuracyWeightedEnsemble, PatternModel):
    """One CEEP a block, weighted by how far it beats random guessing on the newest block.

    An old member is scored on each block first and adjusts its pattern weights to it afterwards;
    the new member is scored by cross-validation. A member that matches no pattern in a row has
    no say on it.

    Parameters
    ----------
    n_estimators : int, default=10
        The most members.
    eviction : {"worst", "oldest"}, default="worst"
        Who leaves. Under "worst", so does any member no better than random guessing.
    weighting : {"error", "age"}, default="error"
        A member's weight: MSE_r - MSE_i, or `decay` to the power of its age in blocks.
    decay : float, default=0.9
        The base of the weights by age.
    voting : {"soft", "hard"}, default="soft"
        Whether a member votes with its probabilities or, as in the thesis, for one class.
    early_exit : float, optional
        If the best member's mean squared error is at most this, it alone answers the rows on
        which it does not abstain. The thesis used 0.155 to 0.17.
    min_support, min_growth, max_length, per_class, n_folds, delta, max_rounds
        The members' thresholds and pattern weights, as in `CEEPClassifier`.
    discretizer, n_bins, one_sided, max_candidates
        The members' items and work budget, as in `CEEPClassifier`.
    block_size : int, optional
        Rows in a block. By default a block is one `partial_fit` call of at least 100 rows.
    categorical_features : list of names or positions, or a mask, optional
        Numeric columns to treat as nominal. Text, category and boolean columns always are.
    n_jobs : int, optional
        How many members joblib trains at once.
    random_state : int or RandomState, optional
        Shuffles a block before it is dealt to the folds. By default it is dealt in order.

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
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **AccuracyWeightedEnsemble._parameter_constraints,
        **MINING_CONSTRAINTS,
        **CEEP_CONSTRAINTS,
        "eviction": [StrOptions({"worst", "oldest"})],
        "weighting": [StrOptions({"error", "age"})],
        "decay": [Interval(Real, 0, 1, closed="right")],
        "voting": [StrOptions({"soft", "hard"})],
        "early_exit": [FRACTION, None],
    }
    estimator = None  # the members are always CEEPs
    eviction: str
    weighting: str
    decay: float
    voting: str
    early_exit: float | None

    def __init__(
        self,
        *,
        n_estimators: int = 10,
        eviction: str = "worst",
        weighting: str = "error",
        decay: float = 0.9,
        voting: str = "soft",
        early_exit: float | None = None,
        min_support: float | str = 0.01,
        min_growth: float | str = "auto",
        max_length: int | str | None = "auto",
        per_class: bool = True,
        n_folds: int = 10,
        delta: float = 4.0,
        max_rounds: int = 1,
        discretizer: str = "quantile",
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
    def truncated_(self) -> bool:
        return any(member.truncated_ for member in self.estimators_)

    def _default_estimator(self) -> CEEPClassifier:
        names = set(parameter_names(CEEPClassifier)) - {"block_size", "categorical_features"}
        return CEEPClassifier(**{name: getattr(self, name) for name in names})

    def _start(self) -> None:
        super()._start()
        self.errors_ = np.empty(0)

    def _learn_block(self, block: Block) -> None:
        for member in self._members:
            member._adopt(self._columns, self._labels)
        tiles = list(by_column(block.X))
        tasks = [(member, block, tiles) for member in (self._new_member(), *self._members)]
        trained = run_tasks(_learn, tasks, self.n_jobs, 2e-7 * len(block) * len(tasks))
        (candidate, self._candidate_error), *old = trained
        probas, totals = self._stacked([opinion for _, opinion in old], len(block))
        if old:
            speakers = self._speakers()
            self._watch(block, self._votes(probas[speakers], totals[speakers]).sum(axis=0).T)
        weights = self._weigh(block, probas.transpose(0, 2, 1))
        members = [*(member for member, _ in old), candidate]
        kept = self._select(weights)
        self._members, self.errors_ = [members[i] for i in kept], self.errors_[kept]
        self.weights_ = weights[kept]
        if self.weighting == "age":
            self.weights_ = self.decay ** np.array([m.n_blocks_ - 1.0 for m in self._members])

    def _weigh(self, block: Block, probas: np.ndarray) -> np.ndarray:
        self.errors_ = np.append(mean_squared_error(probas, block), self._candidate_error)
        return accuracy_weights(self.errors_, block)

    def _select(self, weights: np.ndarray) -> np.ndarray:
        if self.eviction == "oldest":
            return np.arange(len(weights))[-self.n_estimators :]
        return super()._select(weights)

    def _proba(self, X: np.ndarray) -> np.ndarray:
        proba, undecided = np.empty((len(X), self._n_classes)), np.arange(len(X))
        leader = self._leader()
        if leader is not None:  # the others need see only the rows on which it abstains
            abstains = np.empty(len(X), dtype=bool)
            for rows in spans(len(X)):
                probas, totals = self._opinions(X[rows], self._speakers()[[leader]])
                proba[rows], abstains[rows] = self._ballots(probas)[0].T, totals[0] == 0
            undecided = undecided[abstains]
        for span in spans(len(undecided)):
            asked = span if leader is None else undecided[span]
            proba[asked] = self._parts(X[asked])[0].T
        return proba

    def _parts(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        votes = self._votes(*self._opinions(X, self._speakers()))
        return votes.sum(axis=0), votes

    def _voters(self) -> list[Voter]:
        shares = self._shares()
        return [self._members[i]._voters()[0]._replace(share=shares[i]) for i in self._speakers()]

    def _speakers(self) -> np.ndarray:
        """The indices of the members that have a share of the vote."""
        return self._shares().nonzero()[0]

    def _leader(self) -> int | None:
        """Which of the speakers answers alone, if any."""
        if self.early_exit is None:
            return None
        errors = self.errors_[self._speakers()]
        return int(errors.argmin()) if errors.min() <= self.early_exit else None

    def _opinions(self, X: np.ndarray, indices: np.ndarray) -> Opinion:
        tiles, members = list(by_column(X)), [self._members[i] for i in indices]
        opinions = [m._opinion(m._scores(tiles, self._n_classes)[1], len(X)) for m in members]
        return self._stacked(opinions, len(X))

    def _stacked(self, opinions: list[Opinion], n_rows: int) -> Opinion:
        probas = np.array([proba for proba, _ in opinions]).reshape(-1, self._n_classes, n_rows)
        return probas, np.array([total for _, total in opinions])

    def _ballots(self, probas: np.ndarray) -> np.ndarray:
        if self.voting == "soft":
            return probas
        return probas.argmax(axis=1)[:, None] == np.arange(probas.shape[1])[:, None]

    def _votes(self, probas: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """What each speaker adds to the probabilities, of shape (speakers, classes, rows)."""
        speaks, leader = totals > 0, self._leader()
        if leader is not None:
            speaks[:, speaks[leader].copy()] = (np.arange(len(speaks)) == leader)[:, None]
        speaks |= ~speaks.any(axis=0)  # where all abstain, each answers with its class shares
        shares = self._shares()
        say = speaks * (shares[shares > 0, None] + TIE_BREAK)
        say *= 1 / say.sum(axis=0)
        return say[:, None] * self._ballots(probas)


def _learn(member: CEEPClassifier, block: Block, tiles: list[np.ndarray]) -> tuple[Any, Any]:
    """Return the member after the block, and its opinion on it or, if it is new, its error."""
    if member.n_blocks_:
        return member, member._learn_as_member(block, tiles)
    return member, member._learn_as_candidate(block)
