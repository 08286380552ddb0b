"""One model refitted on the last few blocks: G_K of the CEEPCE thesis."""

from collections.abc import Sequence
from typing import Any

from skstream_ep._data.block import Block
from skstream_ep._utils.parameters import COUNT, StrOptions
from skstream_ep.ensemble.windows.loop import WindowClassifier
from skstream_ep.patterns.ceep import CEEPClassifier


class SlidingWindowClassifier(WindowClassifier):
    """One batch model, fitted afresh on the latest blocks or rows.

    This is how a batch learner such as LightGBM is usually kept up to date, and the baseline G_K of
    the CEEPCE thesis. The model is fitted once in each call that completes a block, however many
    blocks the call holds.

    Parameters
    ----------
    estimator : classifier or pipeline, default=None
        The model to refit. By default `CEEPClassifier()`.
    window_blocks : int, default=4
        The number of blocks kept, K.
    window_rows : int, default=None
        The number of rows kept. If given, it takes the place of `window_blocks`.
    block_size : int or "call", default=None
        Rows in a block. By default a block is one `partial_fit` call of at least 100 rows. With
        "call" it is one call of any size, so that a call a day makes `window_blocks` count days.
    categorical_features : list of names or positions, or a mask, default=None
        Numeric columns to treat as nominal. Text, category and boolean columns always are.
    random_state : int or RandomState, default=None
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
        The positions of the rows at which the error was seen to rise. A call's rows are judged by
        the model from before the call, so `fit` finds none.
    n_blocks_, n_rows_ : int
        The blocks and rows learned.

    References
    ----------
    C. Chen, master's thesis on classifying data streams by emerging patterns (in Chinese),
    Zhengzhou University, 2007.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skstream_ep import SlidingWindowClassifier
    >>> from skstream_ep.streams import SEA
    >>> model = SlidingWindowClassifier(GaussianNB(), window_rows=2500).fit(*SEA().take(9000))
    >>> int(model.estimator_.class_count_.sum())
    2500
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **WindowClassifier._parameter_constraints,
        "window_rows": [COUNT, None],
        "block_size": [COUNT, StrOptions({"call"}), None],
    }
    _adjustable = (*WindowClassifier._adjustable, "window_rows")
    window_rows: int | None

    def __init__(
        self,
        estimator: Any = None,
        *,
        window_blocks: int = 4,
        window_rows: int | None = None,
        block_size: int | str | None = None,
        categorical_features: Any = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def _default_estimator(self) -> CEEPClassifier:
        return CEEPClassifier()

    def _learn_blocks(self, rows: Block, edges: Sequence[int]) -> None:
        newest = self.n_blocks_ + len(edges) - 2
        super()._learn_blocks(rows, edges)
        self.window_blocks_ = len(self._blocks)
        [self._member] = self._fitted([Block.join(self._blocks)], newest)

    def _learn_block(self, block: Block) -> None:
        self._look_for_drift(block)
        blocks = (*self._blocks, block)
        if self.window_rows is None:
            self._blocks = blocks[-self.window_blocks :]
        else:
            self._blocks = _last_rows(blocks, self.window_rows)


def _last_rows(blocks: tuple[Block, ...], n_rows: int) -> tuple[Block, ...]:
    excess = sum(map(len, blocks)) - n_rows
    while excess >= len(blocks[0]):
        excess, blocks = excess - len(blocks[0]), blocks[1:]
    if excess <= 0:
        return blocks
    return (Block.join([blocks[0].take(slice(excess, None))]), *blocks[1:])  # a copy frees the rest
