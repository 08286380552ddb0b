"""The ensemble with dynamic weighting (Wang Le, Han Meng et al. 2022).

The paper's formulas are lost; these are reconstructed from its prose.
"""

from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.compiling import kernel
from skstream_ep._utils.parameters import FRACTION, StrOptions
from skstream_ep.ensemble.blocks.aue2 import (
    AUE2Classifier,
    check_memory,
    least_error,
    reference_error,
    train_all,
)
from skstream_ep.ensemble.blocks.loop import BlockEnsemble, heaviest
from skstream_ep.trees.incremental.gaussian import GaussianTreeClassifier


class EDWClassifier(BlockEnsemble):
    """Ensemble with dynamic weighting: small incremental trees of different ages.

    On each block a new tree replaces the one of least weight, and then all learn the block. A tree
    weighs theta times its accuracy weight plus 1 - theta times its performance weight::

        accuracy    = 1 / (MSE_r + ISE)
        performance = MSE_r / MSE * age / (age + 1)

    MSE is its mean squared error on the block, MSE_r that of random guessing, and its age is in
    blocks. ISE charges only wrong answers: it is the mean of max(0, 1 - 2 p(y|x))^2, with 0 for the
    rows predicted right. The new tree has ISE = 0 and the best member's MSE_r / MSE.

    Parameters
    ----------
    estimator : classifier with `partial_fit`, default=None
        The member. By default `GaussianTreeClassifier()`.
    theta : float, default=0.5
        The accuracy weight's share of the weight.
    eviction : {"weight", "error"}, default="weight"
        Who makes way for the new member: the one of least weight, as in the paper, or the one that
        misclassified most of the block.
    n_estimators : int, default=10
        The most members.
    block_size : int, default=None
        Rows in a block; the paper has 500. By default a block is one `partial_fit` call of at
        least 100 rows.
    max_memory_mb : float, default=32
        The memory limit in MiB, shared equally by members that are this package's trees.
    categorical_features : list of names or positions, or a mask, default=None
        Numeric columns to treat as nominal. Text, category and boolean columns always are.
    n_jobs : int, default=None
        How many members joblib trains or asks at once.
    random_state : int or RandomState, default=None
        Seeds the members that draw random numbers.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    estimators_ : list of classifiers
        The members, oldest first.
    weights_ : ndarray of shape (n_members,)
        Their weights in the vote.
    drift_points_ : list of int
        The positions of the rows at which the ensemble's error was seen to rise.
    n_nodes_, n_leaves_, depth_, feature_importances_
        The members' total size, greatest depth and weighted importances, if they are trees.
    n_blocks_, n_rows_ : int
        The blocks and rows learned.

    References
    ----------
    L. Wang, M. Han, X. Li, N. Zhang and H. Cheng, "Ensemble Classification Algorithm Based on
    Dynamic Weighting Function", Journal of Computer Applications 42(4), 2022. The formulas are
    reconstructed from its prose.

    Examples
    --------
    >>> from skstream_ep import EDWClassifier
    >>> from skstream_ep.streams import SEA
    >>> model = EDWClassifier().fit(*SEA().take(20_000))
    >>> len(model.estimators_), model.score(*SEA(random_state=1).take(1000)) > 0.9
    (10, True)
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **AUE2Classifier._parameter_constraints,
        "theta": [FRACTION],
        "eviction": [StrOptions({"error", "weight"})],
    }
    _adjustable = (*AUE2Classifier._adjustable, "theta", "eviction")
    theta: float
    eviction: str

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 10,
        theta: float = 0.5,
        eviction: str = "weight",
        block_size: int | None = None,
        max_memory_mb: float = 32,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def _default_estimator(self) -> GaussianTreeClassifier:
        return GaussianTreeClassifier()

    def _start(self) -> None:
        super()._start()
        self._ages = self._mistakes = np.empty(0)

    def _learn(self, rows: Block) -> None:
        check_memory(self, rows)
        super()._learn(rows)

    def _weigh(self, block: Block, probas: np.ndarray) -> np.ndarray:
        mse, ise, self._mistakes = errors = np.zeros((3, len(probas) + 1))  # the new tree's are 0
        _add_errors(probas, block.y, block.weight, mse, ise, self._mistakes)
        errors /= block.weight.sum()
        guessing = reference_error(block)
        skill = guessing / (mse + least_error(block))
        skill[-1] = skill[:-1].max(initial=1)
        skill[:-1] *= self._ages / (self._ages + 1)
        return self.theta / (guessing + ise) + (1 - self.theta) * skill

    def _select(self, weights: np.ndarray) -> np.ndarray:
        merits = weights.copy()
        if self.eviction == "error":
            merits[np.lexsort((weights, -self._mistakes))] = np.arange(len(weights))
        merits[-1] = np.inf
        kept = heaviest(merits, self.n_estimators)
        self._ages = np.append(self._ages, 0)[kept] + 1
        return kept

    def _train(self, members: list[Any], candidate: Any, block: Block) -> list[Any]:
        return train_all(self, [*members, candidate], block)


@kernel
def _add_errors(
    probas: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    mse: np.ndarray,
    ise: np.ndarray,
    mistakes: np.ndarray,
) -> None:
    """Sum each member's errors over the rows. A tie goes to the first class, as in `predict`."""
    for member in range(len(probas)):
        squares = charges = misses = 0.0
        for row in range(len(y)):
            proba, is_wrong = probas[member, row, y[row]], False
            for label in range(probas.shape[2]):
                other = probas[member, row, label]
                is_wrong |= (other > proba) | ((other == proba) & (label < y[row]))
            squares += weight[row] * (1 - proba) * (1 - proba)
            shortfall = max(1 - 2 * proba, 0.0)
            charges += weight[row] * is_wrong * shortfall * shortfall
            misses += weight[row] * is_wrong
        mse[member], ise[member], mistakes[member] = squares, charges, misses
