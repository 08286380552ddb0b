"""The default classifier."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from skstream_ep._data.block import Block
from skstream_ep._utils.blas import one_blas_thread
from skstream_ep._utils.parameters import N_JOBS, Interval, StrOptions
from skstream_ep.base import MAX_HISTORY, BlockClassifier
from skstream_ep.horizon._class_weights import ClassWeights, check_class_weight
from skstream_ep.horizon._concepts import LossMonitor, brier
from skstream_ep.horizon._panel import CONCEPT_SHARE, EXPERTS, Panel
from skstream_ep.horizon._plot import plot_horizons
from skstream_ep.horizon._pool import Pool

HORIZONS = ["short", "middle", "concept", "long"]
STEP_ROWS = 2000  # longer blocks are predicted and learned in steps


class MultiHorizonClassifier(BlockClassifier):
    """Experts with memories of several lengths, pooled by their test-then-train record.

    Forests, linear models and a small network each look back a different distance. Every block is
    predicted by all of them before it is learned, and their weights are refitted to that record.
    When the loss jumps, the models of the present concept are archived, to be recalled if it
    returns. This is the classifier to try first.

    Parameters
    ----------
    budget : float, default=1.0
        Scales the number of trees and the network's training, and so roughly the time and the
        memory. At most 100.
    window_size : int, default=16384
        The rows in the longest memory; at least 400. Each concept holds a quarter as many.
    class_weight : "balanced" or dict, optional
        How much each class's rows count. "balanced" weighs classes inversely to their frequency,
        which suits G-mean and balanced accuracy. A class left out of a dict counts 1. The
        probabilities are then those of the reweighted stream.
    experts : list of str, optional
        The experts that get a say, for finding what each contributes: any of "long_forest",
        "recent_leaves", "concept_forest", "concept_linear", "network", "additive", "short_linear"
        and "neighbours". By default all do.
    block_size : int, optional
        The rows in a block. By default each `partial_fit` call is one, and calls of under 100
        rows are gathered.
    categorical_features : array-like, optional
        Names, positions or a mask of numeric columns that are to be read as categories.
    n_jobs : int, optional
        Threads that share the training of a block, where it is long enough to gain from them.
    random_state : int or RandomState, optional
        Seeds the trees and the network.

    Attributes
    ----------
    classes_ : ndarray
        The classes so far, sorted.
    expert_weights_ : DataFrame
        Each expert's exponent in the pool after each of the last 10,000 steps, indexed by the
        number of rows learned.
    horizon_weights_ : DataFrame
        The same as shares of the total, summed into "short", "middle", "concept" and "long".
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the long forest's recent falls in impurity, beyond chance.
    drift_points_ : list of int
        The rows at which the loss was found to have jumped.
    n_concepts_ : int
        The concepts held: the present one and at most six in the archive.
    n_blocks_, n_rows_ : int
        The blocks and rows learned.

    Examples
    --------
    >>> from skstream_ep.streams import Hyperplane
    >>> X, y = Hyperplane().take(6000)
    >>> MultiHorizonClassifier().fit(X[:5000], y[:5000]).score(X[5000:], y[5000:]) > 0.85
    True
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **BlockClassifier._parameter_constraints,
        "budget": [Interval(Real, 0, 100, closed="right")],
        "window_size": [Interval(Integral, 400, 2**30, closed="both")],
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "experts": [list, tuple, None],
        "n_jobs": N_JOBS,
        "random_state": ["random_state"],
    }
    budget: float
    window_size: int
    class_weight: dict[Any, float] | str | None
    experts: Sequence[str] | None
    n_jobs: int | None

    def __init__(
        self,
        *,
        budget: float = 1.0,
        window_size: int = 16384,
        class_weight: dict[Any, float] | str | None = None,
        experts: Sequence[str] | None = None,
        block_size: int | None = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    @property
    def expert_weights_(self) -> pd.DataFrame:
        """Each expert's exponent in the pool, by the number of rows learned."""
        self._check_fitted()
        return pd.DataFrame(self._history, columns=["row", *self._experts]).set_index("row")

    @property
    def horizon_weights_(self) -> pd.DataFrame:
        """Each horizon's share of the weight, by the number of rows learned."""
        weights = self.expert_weights_ + 1e-12  # when no expert has any weight, they share it
        sums = weights.T.groupby(lambda name: EXPERTS[name].horizon).sum().T
        return sums.reindex(columns=HORIZONS, fill_value=0.0).div(sums.sum(axis=1), axis=0)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the recent falls in impurity; all zero before any."""
        self._check_fitted()
        return self._panel.long.trees.importances()

    @property
    def n_concepts_(self) -> int:
        """The present concept and those in the archive."""
        self._check_fitted()
        return 1 + len(self._panel.concepts.archive)

    def plot_horizons(self, ax: Any = None) -> Any:
        """Plot `horizon_weights_` over the stream, with a line at each of `drift_points_`.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        matplotlib Axes
        """
        return plot_horizons(self.horizon_weights_, self.drift_points_, ax)

    def _validate_params(self) -> None:
        super()._validate_params()
        if self.experts is not None:
            unknown = [name for name in self.experts if name not in list(EXPERTS)]
            if unknown or not self.experts:
                raise ValueError(f"experts must name some of {list(EXPERTS)}; got {self.experts}.")

    def _start(self) -> None:
        self._experts = [name for name in EXPERTS if name in (self.experts or EXPERTS)]
        self._panel = Panel(
            self.n_features_in_,
            int(self.window_size),
            float(self.budget),
            np.random.default_rng(self._seed),
        )
        first_weights = np.array([EXPERTS[name].first_weight for name in self._experts])
        self._pool = Pool(first_weights / first_weights.sum(), bool(self.class_weight))
        self._monitor, self._class_weights = LossMonitor(), ClassWeights()
        self._history: list[tuple[float, ...]] = []
        self.drift_points_: list[int] = []

    @one_blas_thread()
    def _learn_block(self, block: Block) -> None:
        check_class_weight(self.class_weight, self.classes_)
        rng = self._rng()
        longest = min(STEP_ROWS, int(CONCEPT_SHARE * self._panel.window.capacity))
        n_steps = -(-len(block) // longest)
        for i in range(n_steps):
            start, stop = len(block) * i // n_steps, len(block) * (i + 1) // n_steps
            self._step(block.take(slice(start, stop)), self.n_rows_ + stop, rng)

    def _step(self, rows: Block, stop: int, rng: np.random.Generator) -> None:
        """Test the experts on the rows, refit the pool, and only then let them learn."""
        weights = self._class_weights
        rows = replace(rows, weight=weights.on_unit_scale(rows.weight))
        leaves: dict[str, np.ndarray] = {}
        change = None
        if self._panel.n_classes:
            opinions = self._opinions(rows.X, rows.n_classes, leaves)
        weights.update(rows, self.class_weight, self._labels)
        if self._panel.n_classes:
            proba = self._pool.learn(opinions, rows.y, rows.weight * weights.of_rows(rows.y))
            change = self._monitor.update(brier(proba, rows.y))
        if change:
            self.drift_points_ = [*self.drift_points_, stop - change.n_rows][-MAX_HISTORY:]
        self._panel.learn(rows, leaves, change, weights.shares, rng, self.n_jobs)
        self._history.append((stop, *self._pool.weights.tolist()))
        del self._history[:-MAX_HISTORY]

    def _opinions(self, X: np.ndarray, n_classes: int, leaves: dict[str, np.ndarray]) -> np.ndarray:
        """The chosen experts' probabilities, tilted by the class weights."""
        opinions = self._panel.opinions(X, n_classes, leaves)
        if self.class_weight:
            opinions[:, : self._panel.n_classes] *= self._class_weights.by_class[:, None]
        if len(self._experts) < len(opinions):
            opinions = opinions[[list(EXPERTS).index(name) for name in self._experts]]
        return opinions

    @one_blas_thread()
    def _proba(self, X: np.ndarray) -> np.ndarray:
        proba = np.empty((len(X), self._panel.n_classes))
        for start in range(0, len(X), STEP_ROWS):
            rows = slice(start, start + STEP_ROWS)
            proba[rows] = self._pool.proba(self._opinions(X[rows], proba.shape[1], {})).T
        return proba
