"""One model refitted on the last few blocks: G_K of the CEEPCE thesis."""

from typing import Any

from skstream_ep._data.block import Block
from skstream_ep.ensemble.windows.loop import WindowClassifier
from skstream_ep.patterns.ceep import CEEPClassifier


class SlidingWindowClassifier(WindowClassifier):
    """One model, fitted afresh after each block on the last `window_blocks` blocks.

    Parameters
    ----------
    estimator : classifier or pipeline, optional
        The model to refit. By default `CEEPClassifier()`.
    window_blocks : int, default=4
        The number of blocks kept, K.
    block_size : int, optional
        Rows in a block. By default a block is one `partial_fit` call of at least 100 rows.
    categorical_features : list of names or positions, or a mask, optional
        Numeric columns to treat as nominal. Text, category and boolean columns always are.
    random_state : int or RandomState, optional
        Seeds the model, if it draws random numbers.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    estimator_ : classifier
        The current model.
    window_blocks_ : int
        The number of blocks that it was fitted on.
    drift_points_ : list of int
        The positions of the rows at which the error was seen to rise.
    n_blocks_, n_rows_ : int
        The blocks and rows learned.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        window_blocks: int = 4,
        block_size: int | None = None,
        categorical_features: Any = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def _default_estimator(self) -> CEEPClassifier:
        return CEEPClassifier()

    def _window_length(self, blocks: tuple[Block, ...]) -> int:
        return len(blocks)
