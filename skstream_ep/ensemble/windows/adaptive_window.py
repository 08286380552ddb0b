"""The adaptive window classifier (Chai, Zhou and Wang 2011, definition 3)."""

from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.parameters import N_JOBS
from skstream_ep.ensemble.blocks.loop import mean_squared_error
from skstream_ep.ensemble.windows.loop import WindowClassifier
from skstream_ep.members.cross_validation import stratified_folds
from skstream_ep.members.training import member_proba
from skstream_ep.trees.c45.classifier import C45Classifier


class AdaptiveWindowClassifier(WindowClassifier):
    """One model on the last u blocks, with u chosen for the least recent error.

    Half of the newest block is held out to judge each length tried: 1, 2, 4 and so on, all the
    blocks kept, and one more than last time.

    Parameters
    ----------
    estimator : classifier or pipeline, default=None
        The model to refit. By default `C45Classifier()`.
    window_blocks : int, default=8
        The number of blocks kept, and so the longest window.
    block_size : int, default=None
        Rows in a block. By default a block is one `partial_fit` call of at least 100 rows.
    categorical_features : list of names or positions, or a mask, default=None
        Numeric columns to treat as nominal. Text, category and boolean columns always are.
    n_jobs : int, default=None
        How many lengths joblib tries at once.
    random_state : int or RandomState, default=None
        Seeds the model, if it draws random numbers.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    estimator_ : classifier
        The current model.
    window_blocks_ : int
        The number of blocks that it was fitted on, u.
    drift_points_ : list of int
        The positions of the rows at which the error was seen to rise.
    n_blocks_, n_rows_ : int
        The blocks and rows learned.

    References
    ----------
    Y. Chai, C. Zhou and L. Wang, "Detecting Concept Drift and Classifying Data Streams", Journal of
    Chinese Computer Systems 32(3), 2011, definition 3.

    Examples
    --------
    >>> from skstream_ep import AdaptiveWindowClassifier
    >>> from skstream_ep.streams import Stagger
    >>> model = AdaptiveWindowClassifier(block_size=200).fit(*Stagger(0).take(1000))
    >>> model.window_blocks_
    5
    >>> model.partial_fit(*Stagger(1).take(200)).window_blocks_  # another concept
    1
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **WindowClassifier._parameter_constraints,
        "n_jobs": N_JOBS,
    }
    n_jobs: int | None

    def __init__(
        self,
        estimator: Any = None,
        *,
        window_blocks: int = 8,
        block_size: int | None = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def _default_estimator(self) -> C45Classifier:
        return C45Classifier()

    def _learn_block(self, block: Block) -> None:
        self._look_for_drift(block)
        self._blocks = (*self._blocks, block)[-self.window_blocks :]
        self.window_blocks_ = self._best_length(self._blocks)
        window = Block.join(self._blocks[-self.window_blocks_ :])
        [self._member] = self._fitted([window], self.n_blocks_)

    def _best_length(self, blocks: tuple[Block, ...]) -> int:
        *older, newest = blocks
        if not older or len(newest) < 2:
            return len(blocks)
        held = stratified_folds(newest.y, 2) == 1
        test, rest = newest.take(held), newest.take(~held)
        doublings = (2**power for power in range(len(blocks).bit_length()))
        tried = {*doublings, min(self.window_blocks_ + 1, len(blocks)), len(blocks)}
        lengths = sorted(tried, reverse=True)  # a tie goes to the longer
        windows = [Block.join([*older, rest][-length:]) for length in lengths]
        members = self._fitted(windows, self.n_blocks_, self.n_jobs)
        probas = np.array([member_proba(member, test.X, test.n_classes) for member in members])
        return lengths[mean_squared_error(probas, test).argmin()]
