"""An ensemble of emerging-pattern classifiers for streams (Chen 2007)."""

from typing import Any

import numpy as np

from skstream_ep._members import fit_members, update_members
from skstream_ep._rows import Block
from skstream_ep.base import UnweightedClassifier
from skstream_ep.ensemble._accuracy_weighted import AccuracyWeightedEnsemble, accuracy_weights
from skstream_ep.ensemble._block_loop import mean_squared_error
from skstream_ep.patterns.ceep import CEEPClassifier


class CEEPCEClassifier(AccuracyWeightedEnsemble, UnweightedClassifier):
    """One CEEP a block, weighted by how far it beats random guessing on the newest block."""

    def __init__(
        self,
        *,
        n_estimators: int = 10,
        block_size: int | None = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.block_size = block_size
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs

    def _default_estimator(self) -> CEEPClassifier:
        return CEEPClassifier(max_candidates=2000, max_length=3, max_rounds=1)

    _estimator = _default_estimator

    def _learn_block(self, block: Block) -> None:
        probas = self._member_probas(block.X)
        [self._candidate] = fit_members([self._new_member()], [block], None)
        weights = self._weigh(block, probas)
        kept = self._select(weights)
        members = [*update_members(self, self._members, block, self.n_jobs), self._candidate]
        self._members, self.weights_ = [members[i] for i in kept], weights[kept]

    def _weigh(self, block: Block, probas: np.ndarray) -> np.ndarray:
        errors = np.append(mean_squared_error(probas, block), self._candidate._choice.error)
        return accuracy_weights(errors, block)
