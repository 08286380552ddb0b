"""The member of DWMIL and ACDWM: a bag of models, each on a balanced bootstrap sample."""

from dataclasses import replace
from typing import Any

import numpy as np

from skstream_ep._data.block import Block, widened
from skstream_ep.base import StreamClassifier, reads_model
from skstream_ep.members.training import as_shown, fit_members, new_member
from skstream_ep.neighbours.class_memory import smaller_class_size
from skstream_ep.trees.c45.classifier import C45Classifier
from skstream_ep.trees.inspection import ensemble_properties

FEWEST_DRAWS = 10  # of each class; a tree on fewer cannot split


class UnderBag(StreamClassifier):
    """The mean of `bag_size` copies of `estimator`, which each see all classes equally often."""

    n_nodes_, n_leaves_, depth_, feature_importances_ = ensemble_properties()

    def __init__(
        self, estimator: Any, bag_size: int, categorical_features: Any, n_jobs: int | None
    ) -> None:
        self.estimator = estimator
        self.bag_size = bag_size
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs

    @property
    @reads_model
    def estimators_(self) -> list[Any]:
        return [as_shown(model) for model in self._models]

    @property
    @reads_model
    def weights_(self) -> np.ndarray:
        return np.ones(len(self._models))

    def _start(self) -> None:
        self._models: list[Any] = []

    def _learn(self, rows: Block) -> None:
        rng = np.random.default_rng(self._seed)
        counts = np.bincount(rows.y)
        n_draws = max(smaller_class_size(counts[counts > 0]), FEWEST_DRAWS)
        size = self.bag_size if np.count_nonzero(counts) > 1 else 1
        samples = [
            self._sample(rows, picks) for picks in balanced_draws(rows.y, n_draws, size, rng)
        ]
        seeds = rng.integers(2**31, size=size).tolist()
        models = [new_member(self, self.estimator, seed) for seed in seeds]
        self._models, self._n_classes = fit_members(models, samples, self.n_jobs), rows.n_classes

    def _sample(self, rows: Block, picks: np.ndarray) -> Block:
        if not isinstance(self.estimator, C45Classifier):
            return rows.take(picks)
        repeats = np.bincount(picks)  # as weights they give the same tree, a third sooner
        distinct = np.flatnonzero(repeats)
        return replace(rows.take(distinct), weight=repeats[distinct].astype(float))

    def _proba(self, X: np.ndarray) -> np.ndarray:
        total = np.zeros((len(X), self._n_classes))
        for model in self._models:
            total += widened(model._proba(X), self._n_classes)  # the bag hides stale codes
        return total / len(self._models)


def balanced_draws(
    y: np.ndarray, n_draws: int, n_samples: int, rng: np.random.Generator
) -> np.ndarray:
    """Lines of row indices, each with `n_draws` rows of every class, drawn with replacement."""
    counts = np.bincount(y)
    starts, counts = (np.cumsum(counts) - counts)[counts > 0], counts[counts > 0]
    ranks = rng.random((n_samples, n_draws, len(counts))) * counts
    return np.argsort(y, kind="stable")[starts + ranks.astype(np.intp)].reshape(n_samples, -1)
