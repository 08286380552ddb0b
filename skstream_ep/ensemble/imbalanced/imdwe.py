"""The weighted ensemble for imbalanced streams of Ouyang, Luo, Hu and Wu (2010).

The paper's steps are lost; these are reconstructed from its prose.
"""

import warnings
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from skstream_ep._data.block import Block, StaleCodes, widened
from skstream_ep._utils.parameters import COUNT, HasMethods, Interval
from skstream_ep.base import reads_model, without_sample_weight
from skstream_ep.ensemble.blocks.awe import best_above_zero
from skstream_ep.ensemble.blocks.loop import BlockEnsemble, true_class_proba
from skstream_ep.ensemble.imbalanced import _resampling
from skstream_ep.ensemble.imbalanced._blend import KernelTreeBlend
from skstream_ep.ensemble.imbalanced._drift import BalancedDriftLog
from skstream_ep.neighbours.class_memory import (
    MinorityMemory,
    balanced_rows,
    class_balanced,
    evenly_spaced,
    newest_of_each_class,
    smaller_class_size,
)

PRIOR_ROWS = 3  # a class's earlier error counts as this many rows beside the block's
SCORED_ROWS = 200  # of a common class; more would not steady the weights
MIN_WEIGHT = 1e-6
FEWEST_CLASS_ROWS = 10
MAX_CARRIED_SHARE = 0.5  # of a common class's training rows that come from earlier blocks
MAX_CARRIED_ROWS = 200
REFUSALS_BEFORE_WARNING = 10
FRESH, EARLIER, SYNTHETIC = range(3)  # where a training row comes from

SAMPLER = [HasMethods(["fit_resample"]), None]


@without_sample_weight
class IMDWEClassifier(BlockEnsemble):
    """Weighted ensemble for imbalanced data streams, with over- and under-sampling.

    Each block trains one member. A rare class is topped up with its remembered rows and, if still
    short, with synthetic ones; common classes are under-sampled. Which classes are rare is decided
    anew on each block. Members are weighted by their class-balanced error. Probabilities are those
    of equally common classes, so `predict` favours G-mean over accuracy.

    Parameters
    ----------
    estimator : classifier or pipeline, default=None
        The member to train on each block. By default a blend of a C4.5 tree and a Parzen window
        that learns which features matter.
    n_estimators : int, default=4
        The most members.
    min_class_rows : int, default=40
        Rows that each class is brought up to. With more than four classes it falls so that they
        fit in a block, but not under 10.
    sampling_ratio : float in (0, 1], default=0.4
        Minority rows for each majority row after sampling. Row weights even out the rest.
    memory_size : int, default=40
        The most rows remembered of each class. With 0, all added rows are synthetic.
    over_sampler : imbalanced-learn sampler, default=None
        By default `SMOTE`. One whose `sampling_strategy` is "auto" is given the sizes above; any
        other keeps its own. The default stands in on a block that a sampler declines, such as one
        with fewer minority rows than neighbours.
    under_sampler : imbalanced-learn sampler, default=None
        By default `RandomUnderSampler`. It is sized and stood in for in the same way.
    block_size : int, default=None
        Rows in a block. By default a block is one `partial_fit` call of at least 100 rows.
    categorical_features : list of names or positions, or a mask, default=None
        Numeric columns to treat as nominal. Text, category and boolean columns always are.
    n_jobs : int, default=None
        How many members joblib asks at once.
    random_state : int or RandomState, default=None
        Seeds the samplers and the members.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    estimators_ : list of classifiers
        The members, oldest first.
    weights_ : ndarray of shape (n_members,)
        Their weights in the vote.
    class_mix_ : DataFrame
        For each class, its rows in the last block (`block`) and in the newest member's training
        set (`trained`), the sum of `fresh`, `remembered` and `synthetic`.
    n_sampler_refusals_ : int
        How often `over_sampler` or `under_sampler` declined a block.
    feature_importances_ : ndarray of shape (n_features,)
        The members' weighted importances, if they have any.
    drift_points_ : list of int
        The positions of the rows at which the class-balanced error was seen to rise.
    n_blocks_, n_rows_ : int
        The blocks and rows learned.

    References
    ----------
    Z. Ouyang, J. Luo, D. Hu and Q. Wu, "An Ensemble Classifier Framework for Mining Imbalanced Data
    Streams", Acta Electronica Sinica 38(1), 2010. The steps are reconstructed from its prose.

    Examples
    --------
    >>> from skstream_ep import IMDWEClassifier
    >>> from skstream_ep.streams import SEA, Imbalanced
    >>> model = IMDWEClassifier(random_state=0).fit(*Imbalanced(SEA(), [98, 2]).take(5000))
    >>> model.class_mix_["trained"].tolist()
    [100, 40]
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **BlockEnsemble._parameter_constraints,
        "min_class_rows": [COUNT],
        "sampling_ratio": [Interval(Real, 1e-9, 1, closed="both")],
        "memory_size": [Interval(Integral, 0, None, closed="left")],
        "over_sampler": SAMPLER,
        "under_sampler": SAMPLER,
    }
    _adjustable = (
        *BlockEnsemble._adjustable,
        "min_class_rows",
        "sampling_ratio",
        "memory_size",
        "over_sampler",
        "under_sampler",
    )
    _seconds_per_vote = 2e-7
    min_class_rows: int
    sampling_ratio: float
    memory_size: int

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 4,
        min_class_rows: int = 40,
        sampling_ratio: float = 0.4,
        memory_size: int = 40,
        over_sampler: Any = None,
        under_sampler: Any = None,
        block_size: int | None = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    @property
    @reads_model
    def class_mix_(self) -> pd.DataFrame:
        mix = pd.DataFrame(
            self._labels.by_class(self._mix).T.astype(int),
            index=pd.Index(self.classes_, name="class"),
            columns=["block", "fresh", "remembered", "synthetic"],
        )
        return mix.assign(trained=mix["fresh"] + mix["remembered"] + mix["synthetic"])

    def _default_estimator(self) -> KernelTreeBlend:
        return KernelTreeBlend()

    def _start(self) -> None:
        super()._start()
        self._memory = MinorityMemory.empty(self.n_features_in_)
        self._drift = BalancedDriftLog.empty()
        self._last_real = self._memory.rows  # the newest member's rows, less the synthetic
        self._class_errors = np.empty((0, 0))  # each member's squared error on each class
        self._mix = np.empty((4, 0))
        self.n_sampler_refusals_ = 0

    def _learn_block(self, block: Block) -> None:
        self._memory = self._memory.without_lapsed(block, self.n_rows_)
        super()._learn_block(block)
        self._memory = self._memory.remember(block, self.n_rows_, self.memory_size)

    def _tested_rows(self, block: Block) -> np.ndarray:
        return balanced_rows(block.y, SCORED_ROWS)

    def _weigh(self, block: Block, probas: np.ndarray) -> np.ndarray:
        """MSE_r - MSE_i with every class counting alike; the candidate equals the best."""
        is_class = block.y[:, None] == np.arange(block.n_classes)
        counts = np.bincount(block.y, minlength=block.n_classes)
        errors = 1 - widened(1 - self._class_errors, block.n_classes)  # 1 on a class never met
        sums = (1 - true_class_proba(probas, block)) ** 2 @ is_class
        errors = (PRIOR_ROWS * errors + sums) / (PRIOR_ROWS + counts)
        live = self._live_classes(counts)
        guessing = (1 - 1 / np.count_nonzero(live)) ** 2
        weights = np.maximum(guessing - errors[:, live].mean(axis=1), 0)
        candidate = np.full(block.n_classes, guessing)
        if weights.any():
            candidate = np.minimum(errors[weights.argmax()], guessing)
        self._class_errors = np.vstack([errors, candidate])
        return np.append(weights, weights.max(initial=MIN_WEIGHT))

    def _select(self, weights: np.ndarray) -> np.ndarray:
        kept = best_above_zero(weights, self.n_estimators)
        self._class_errors = self._class_errors[kept]
        return kept

    def _train(self, members: list[Any], candidate: Any, block: Block) -> list[Any]:
        rows, origins = self._training_set(block)
        real = rows.take(origins != SYNTHETIC)
        self._last_real = real.take(evenly_spaced(real.y, MAX_CARRIED_ROWS))
        by_origin = np.bincount(origins * block.n_classes + rows.y, minlength=3 * block.n_classes)
        self._mix = np.vstack([block.class_weights(), by_origin.reshape(3, -1)])
        if not isinstance(candidate, KernelTreeBlend):
            return super()._train(members, candidate, class_balanced(rows))
        if self._members and isinstance(self._members[-1], KernelTreeBlend):
            candidate._succeed(self._members[-1], rows.take(origins == FRESH))
        candidate._learn(class_balanced(rows), real)
        return [*members, candidate]

    def _forget_categories(self, stale: StaleCodes) -> None:
        super()._forget_categories(stale)
        self._memory = self._memory.without_categories(stale)
        self._last_real = self._last_real.without_categories(stale)

    def _live_classes(self, counts: np.ndarray) -> np.ndarray:
        return counts + np.bincount(self._memory.rows.y, minlength=len(counts)) > 0

    def _training_set(self, block: Block) -> tuple[Block, np.ndarray]:
        """The resampled rows, and where each comes from."""
        counts, rng = np.bincount(block.y, minlength=block.n_classes), self._rng()
        live = self._live_classes(counts)
        room = max(len(block), 4 * self.min_class_rows) // int(np.count_nonzero(live))
        least = min(self.min_class_rows, max(room, FEWEST_CLASS_ROWS))
        most = round(max(least, smaller_class_size(counts[live])) / self.sampling_ratio)

        recalled = self._memory.recall(np.maximum(least - counts, 0))
        rows = Block.join([recalled, block])
        origins = np.repeat([EARLIER, FRESH], [len(recalled), len(block)])
        carried = self._carried(counts, len(recalled), least, most, rng)
        state = np.random.RandomState(rng.bit_generator)

        counts = np.bincount(rows.y, minlength=block.n_classes)
        targets = {c: least for c, count in enumerate(counts.tolist()) if 0 < count < least}
        rows, origins = self._sample("over_sampler", rows, origins, targets, state)

        counts = np.bincount(rows.y, minlength=block.n_classes)
        limits = most - np.bincount(carried.y, minlength=block.n_classes)
        targets = {c: int(limits[c]) for c in np.flatnonzero(counts > limits).tolist()}
        rows, origins = self._sample("under_sampler", rows, origins, targets, state)
        return Block.join([carried, rows]), np.append(np.full(len(carried), EARLIER), origins)

    def _carried(
        self, counts: np.ndarray, n_recalled: int, least: int, most: int, rng: np.random.Generator
    ) -> Block:
        """Earlier rows of the common classes, about as old as the recalled rows of the rare.

        Without them a member would tell the classes apart by whatever drifts with time.
        """
        share = n_recalled / max(n_recalled + counts[counts < least].sum(), 1)
        wanted = (counts >= least) * int(MAX_CARRIED_SHARE * share * most)
        order = rng.permutation(len(self._last_real))
        return self._last_real.take(order[newest_of_each_class(self._last_real.y[order], wanted)])

    def _sample(
        self,
        name: str,
        rows: Block,
        origins: np.ndarray,
        targets: dict[int, int],
        state: np.random.RandomState,
    ) -> tuple[Block, np.ndarray]:
        sampler, sampled = getattr(self, name), None
        is_wanted = sampler is not None and (targets or _resampling.sets_own_sizes(sampler))
        if is_wanted and rows.y.min() < rows.y.max():
            try:
                sampled = _resampling.sample_with(
                    sampler, rows, targets, self._columns, self._labels, state.randint(2**31 - 1)
                )
            except _resampling.UnfitForSampler as refusal:
                self.n_sampler_refusals_ += 1
                if self.n_sampler_refusals_ == REFUSALS_BEFORE_WARNING:
                    warnings.warn(
                        f"{name} keeps declining blocks, so the default stands in: {refusal}",
                        stacklevel=2,
                    )
        if sampled is None:
            if not targets:
                return rows, origins
            default = _resampling.smote if name == "over_sampler" else _resampling.under_sample
            sampled = default(rows, targets, state)
        rows, parents = sampled
        first = np.unique(parents, return_index=True)[1]
        inherited = np.full(len(rows), SYNTHETIC)
        inherited[first] = origins[parents[first]]
        return rows, inherited
