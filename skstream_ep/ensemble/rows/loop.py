"""The base of ensembles that learn row by row on their own compiled trees."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.history import append_bounded
from skstream_ep._utils.parallel import in_tiles, run_tasks
from skstream_ep._utils.parameters import COUNT, N_JOBS, OPEN_FRACTION, POSITIVE, parameter_names
from skstream_ep._utils.random import new_keys
from skstream_ep.base import reads_model
from skstream_ep.ensemble.rows._members import MEMBER
from skstream_ep.members.training import new_member
from skstream_ep.trees.incremental.engine import EngineClassifier, feed
from skstream_ep.trees.incremental.forest import workspace
from skstream_ep.trees.incremental.growth import add_votes
from skstream_ep.trees.incremental.hoeffding import HoeffdingTreeClassifier
from skstream_ep.trees.incremental.memory import live_part
from skstream_ep.trees.inspection import ensemble_properties


class RowEnsemble(EngineClassifier):
    """Holds the members' forests, records and votes, and runs an algorithm's kernel on them.

    Members that affect each other share one forest. The others have a forest each, and train in
    parallel. A kernel takes the forest's table, a workspace, X, y, weight, the row to start at,
    the position of row 0 in the stream, a flag to set for each row at which it sees drift, and
    then its own arguments. It returns the row at which the forest ran out of room, or len(y).
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **EngineClassifier._parameter_constraints,
        "n_estimators": [COUNT],
        "poisson_rate": [POSITIVE],
        "drift_delta": [OPEN_FRACTION],
        "warning_delta": [OPEN_FRACTION],
        "n_jobs": N_JOBS,
    }
    _adjustable = (*EngineClassifier._adjustable, "poisson_rate")
    n_estimators: int
    poisson_rate: float
    drift_delta: float
    n_jobs: int | None
    n_nodes_, n_leaves_, depth_, feature_importances_ = ensemble_properties()

    @abstractmethod
    def _train(self, rows: Block, alarms: np.ndarray) -> None:
        """Run the kernel, by `_run_together` or `_run_apart`, and bring `_votes` up to date."""

    @property
    @reads_model
    def weights_(self) -> np.ndarray:
        """The members' weights in the vote."""
        return self._votes[self._places_in_use()]

    @property
    @reads_model
    def estimators_(self) -> list[Any]:
        """Copies of the members."""
        template, members = self._member_template(), []
        for place in self._places_in_use():
            index, tree = divmod(place, len(self._votes) // len(self._forests))
            member = new_member(self, template, self._seed)
            member._forests = [live_part(self._forests[index], slice(tree, tree + 1))]
            member._n_classes, member._widths = self._n_classes, self._widths
            member.n_rows_ = self.n_rows_
            members.append(member)
        return members

    def _places_in_use(self) -> np.ndarray:
        return np.arange(len(self._votes))

    def _member_template(self) -> EngineClassifier:
        names = [name for name in parameter_names(HoeffdingTreeClassifier) if hasattr(self, name)]
        return HoeffdingTreeClassifier(**{name: getattr(self, name) for name in names})

    def _start_members(self, n_members: int) -> None:
        self.drift_points_: list[int] = []
        self._members, self._votes = np.zeros(n_members, dtype=MEMBER), np.ones(n_members)
        self._members["key"] = new_keys(n_members, self._seed)

    def _learn_run(self, rows: Block) -> None:
        alarms = np.zeros(len(rows), dtype=bool)
        self._train(rows, alarms)
        points = alarms.nonzero()[0]
        if len(points):
            points += self.n_rows_
            self.drift_points_ = append_bounded(self.drift_points_, *points.tolist())

    def _run_together(self, kernel: Callable[..., int], rows: Block, *arguments: Any) -> None:
        self._forests = [feed(kernel, self._forests[0], rows, self.n_rows_, *arguments)]

    def _run_apart(self, kernel: Callable[..., int], rows: Block, *arguments: Any) -> None:
        """Run the kernel on each member's forest, with the member's index as its last argument."""
        position, seconds = self.n_rows_, self._seconds_to_learn(rows)
        tasks = [(kernel, f, rows, position, *arguments, i) for i, f in enumerate(self._forests)]
        self._forests = run_tasks(feed, tasks, self.n_jobs, seconds, on_threads=True)

    def _seconds_to_learn(self, rows: Block) -> float:
        return 3 * self._seconds_to_predict(len(rows))

    def _seconds_to_predict(self, n_rows: int) -> float:
        n_watched = self._forests[0].watched.shape[1]
        return n_rows * len(self._votes) * (2e-8 + 2e-10 * n_watched * self._n_classes)

    def _proba(self, X: np.ndarray) -> np.ndarray:
        return in_tiles(self._vote, X, self.n_jobs, self._seconds_to_predict(len(X)))

    def _vote(self, X: np.ndarray) -> np.ndarray:
        proba, work = np.zeros((len(X), self._n_classes)), workspace()
        votes, n_each = self._votes, len(self._votes) // len(self._forests)
        for index, forest in enumerate(self._forests):
            add_votes(forest.table, work, votes, index * n_each, n_each, 1.0, X, proba)
        return proba

    def _add_proba(self, X: np.ndarray, share: float, summed: np.ndarray) -> None:
        summed[:, : self._n_classes] += share * self._vote(X)
