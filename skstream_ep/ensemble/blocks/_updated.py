"""Block ensembles whose members all go on learning, as AUE2 and EDW do."""

from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.parameters import POSITIVE, HasMethods
from skstream_ep.ensemble.blocks.loop import BlockEnsemble, random_guess_error
from skstream_ep.members.training import update_members
from skstream_ep.trees.incremental.engine import EngineClassifier
from skstream_ep.trees.inspection import ForestInspection


class UpdatedEnsemble(ForestInspection, BlockEnsemble):
    """The candidate always enters, in place of the weakest; then all members learn the block."""

    _parameter_constraints: dict[str, list[Any]] = {
        **BlockEnsemble._parameter_constraints,
        "estimator": [HasMethods(["partial_fit", "predict"]), None],
        "max_memory_mb": [POSITIVE],
    }
    max_memory_mb: float

    def _new_member(self, key: int = 0) -> Any:
        member = super()._new_member(key)
        if isinstance(member, EngineClassifier):
            member._limit_memory(self.max_memory_mb / self.n_estimators)
        return member

    def _select(self, weights: np.ndarray) -> np.ndarray:
        return super()._select(np.append(weights[:-1], np.inf))

    def _train(self, members: list[Any], candidate: Any | None, block: Block) -> list[Any]:
        return update_members(self, [*members, candidate], block, self.n_jobs)


def reference_error(block: Block) -> float:
    """MSE_r, but no less than one odd row would make it, so that weights stay finite."""
    return max(random_guess_error(block), 1 / (len(block) + 8))
