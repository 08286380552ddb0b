"""The base of ensembles that learn row by row on their own compiled trees."""

from abc import abstractmethod
from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.parallel import in_tiles, run_tasks
from skstream_ep._utils.parameters import COUNT, N_JOBS, OPEN_FRACTION
from skstream_ep._utils.random import new_keys
from skstream_ep.base import MAX_HISTORY, parameter_names
from skstream_ep.ensemble.rows._crew import RESET_WORST, Crew, Policy
from skstream_ep.members.training import new_member
from skstream_ep.trees.incremental.engine import EngineClassifier, feed
from skstream_ep.trees.incremental.forest import SUBSET_FIXED, SUBSET_PER_TREE, Forest, new_scratch
from skstream_ep.trees.incremental.growth import add_votes, draw_subset
from skstream_ep.trees.incremental.hoeffding import HoeffdingTreeClassifier
from skstream_ep.trees.incremental.memory import live_part
from skstream_ep.trees.inspection import ForestInspection


class RowEnsemble(ForestInspection, EngineClassifier):
    """Holds members in crews, each with a forest, and runs an algorithm's kernel on them.

    Members that never affect each other have a crew each, and the crews train in parallel.

    Attributes
    ----------
    estimators_ : list of HoeffdingTreeClassifier
        Copies of the members.
    weights_ : ndarray of shape (n_members,)
        Their weights in the vote.
    drift_points_ : list of int
        The positions of the rows at which a member's error was seen to rise.
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **EngineClassifier._parameter_constraints,
        "n_estimators": [COUNT],
        "drift_delta": [OPEN_FRACTION],
        "n_jobs": N_JOBS,
    }
    n_estimators: int
    drift_delta: float
    n_jobs: int | None
    _independent = False
    _subset_rule = SUBSET_FIXED

    @staticmethod
    @abstractmethod
    def _kernel(*arguments: Any) -> int:
        """Learn rows for as long as the forest has room, and return how many.

        It takes forest, scratch, crew, X, y, weight, alarms (a flag to set for each row at which
        drift is seen), the first row's position, and then `_settings()`.
        """

    @abstractmethod
    def _settings(self) -> tuple[Any, ...]:
        """The kernel's last arguments."""

    def _policy(self) -> Policy:
        return Policy()

    def _member_subsets(self) -> np.ndarray:
        """The features of each member, or as many stand-ins where they are drawn later."""
        return self._subsets(self.n_estimators, getattr(self, "max_features", None))

    def _votes(self, members: np.ndarray) -> np.ndarray:
        """The members' weights in the vote, from their records."""
        return np.ones(len(members))

    @property
    def weights_(self) -> np.ndarray:
        self._check_fitted()
        return self._votes(self._records())

    @property
    def estimators_(self) -> list[HoeffdingTreeClassifier]:
        self._check_fitted()
        names = [name for name in parameter_names(HoeffdingTreeClassifier) if hasattr(self, name)]
        template = HoeffdingTreeClassifier(**{name: getattr(self, name) for name in names})
        trees = []
        for forest, crew in zip(self._forests, self._crews, strict=True):
            for i in range(len(crew.members)):
                tree = new_member(self, template, self._seed)
                tree._forests = [live_part(forest, slice(i, i + 1))]
                tree._n_classes, tree._widths = self._n_classes, self._widths
                trees.append(tree)
        return trees

    def _records(self) -> np.ndarray:
        # Joining bytes skips NumPy's slow matching of record fields.
        dtype = self._crews[0].members.dtype
        return np.frombuffer(b"".join([crew.members.tobytes() for crew in self._crews]), dtype)

    def _start(self) -> None:
        self.drift_points_: list[int] = []
        super()._start()

    def _new_forests(self) -> list[Forest]:
        policy, subsets = self._policy(), self._member_subsets()
        apart = self._independent and policy.response != RESET_WORST
        groups = np.split(np.arange(len(subsets)), len(subsets) if apart else 1)
        keys = new_keys(len(subsets), self._seed)
        self._crews = [policy.new_crew(keys[group]) for group in groups]
        forests = []
        for index, group in enumerate(groups):
            with_spares = np.tile(subsets[group], (policy.trees_per_member, 1))
            forest = self._new_forest(with_spares, self._subset_rule, index, len(groups))
            if self._subset_rule == SUBSET_PER_TREE:
                for subset in forest.subsets:
                    draw_subset(forest, subset)
            forests.append(forest)
        return forests

    def _learn_run(self, rows: Block) -> None:
        shared = (type(self), rows, self.n_rows_, self._settings())
        tasks = [(*own, *shared) for own in zip(self._forests, self._crews, strict=True)]
        results = run_tasks(_train_crew, tasks, self.n_jobs, self._seconds_to_learn(rows))
        self._forests, self._crews, alarms = map(list, zip(*results, strict=True))
        points = self.n_rows_ + np.flatnonzero(np.logical_or.reduce(alarms))
        if len(points):
            self.drift_points_ = [*self.drift_points_, *points.tolist()][-MAX_HISTORY:]

    def _seconds_to_learn(self, rows: Block) -> float:
        return 3 * self._seconds_to_predict(len(rows))

    def _seconds_to_predict(self, n_rows: int) -> float:
        n_members = len(self._crews) * len(self._crews[0].members)
        return (
            n_rows * n_members * (6e-8 + 1e-9 * self._forests[0].watched.shape[1] * self._n_classes)
        )

    def _proba(self, X: np.ndarray) -> np.ndarray:
        return in_tiles(self._vote, X, self.n_jobs, self._seconds_to_predict(len(X)))

    def _vote(self, X: np.ndarray) -> np.ndarray:
        votes = self._votes(self._records())
        shares = votes / votes.sum() if votes.any() else np.full(len(votes), 1 / len(votes))
        proba, scratch = np.zeros((len(X), self._n_classes)), new_scratch(self._forests[0])
        for forest, own in zip(self._forests, shares.reshape(len(self._forests), -1), strict=True):
            add_votes(forest, scratch, own, X, proba)
        return proba


def _train_crew(
    forest: Forest,
    crew: Crew,
    algorithm: type[RowEnsemble],
    rows: Block,
    position: int,
    settings: tuple[Any, ...],
) -> tuple[Forest, Crew, np.ndarray]:
    alarms = np.zeros(len(rows), dtype=bool)

    def learn_from(forest: Forest, start: int) -> int:
        rest = rows.X[start:], rows.y[start:], rows.weight[start:], alarms[start:], position + start
        return algorithm._kernel(forest, new_scratch(forest), crew, *rest, *settings)

    return feed(forest, len(rows), learn_from, len(forest.roots)), crew, alarms
