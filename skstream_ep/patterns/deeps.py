"""Decision-making by emerging patterns, one row at a time (Li, Dong and Ramamohanarao 2000)."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skstream_ep._data.block import Block, StaleCodes
from skstream_ep._data.buffer import copied
from skstream_ep._utils.parameters import COUNT, OPEN_FRACTION, StrOptions
from skstream_ep.base import BlockClassifier, reads_model, without_sample_weight
from skstream_ep.patterns._base import as_shares
from skstream_ep.patterns._display import Catalogue, Voter
from skstream_ep.patterns._items import spans
from skstream_ep.patterns._jumps import CaseBase
from skstream_ep.patterns._pattern_set import PatternSet, for_own_class
from skstream_ep.patterns.explanation import (
    ExplanationLines,
    check_max_patterns,
    explanation_table,
    predicted_codes,
)

RADII = (0.12, 0.2, 0.06, 0.3, 0.03, 0.015)  # the paper's first, so that it wins a tie
TRIAL_ROWS = 300  # stored rows on which radii are tried, or whose patterns are listed


@without_sample_weight
class DeEPsClassifier(BlockClassifier):
    """Decision-making by emerging patterns, found for each row when it is predicted.

    A row's items are its categories and the neighbourhoods of its numbers. A stored row supports
    its class if the items that it shares with the row occur together in no other class. A class's
    score is the share of its stored rows that support it. Learning only stores rows.

    Parameters
    ----------
    radius : float or "auto", default="auto"
        How near two numbers must be to count as one item, as a share of their column's range. The
        paper uses 0.12. "auto" chooses by leaving out stored rows one at a time.
    window_size : int, default=5000
        How many of the newest rows are stored. The time to predict a row grows with it.
    block_size : int, default=None
        Rows in a block. None makes a block of each `partial_fit` call of at least 100 rows.
    categorical_features : list of names or positions, or a mask, default=None
        Numeric columns to treat as nominal. Text, category and boolean columns always are.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    patterns_ : data frame
        The widest pattern that each of up to 300 stored rows has for its own class, with columns
        `pattern`, `class`, `support`, `growth_rate`, which is infinite, and `weight`, which is 1.
    radius_ : float
        The radius in use.
    n_blocks_, n_rows_ : int
        The blocks and rows learned.

    References
    ----------
    J. Li, G. Dong and K. Ramamohanarao, "Instance-Based Classification by Emerging Patterns",
    PKDD, 2000.

    Examples
    --------
    >>> from skstream_ep import DeEPsClassifier
    >>> from skstream_ep.streams import Stagger
    >>> X, y = Stagger(1).take(500)
    >>> model = DeEPsClassifier().fit(X, y)
    >>> model.score(X, y)
    1.0
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **BlockClassifier._parameter_constraints,
        "radius": [OPEN_FRACTION, StrOptions({"auto"})],
        "window_size": [COUNT],
    }
    _adjustable = ("radius", "window_size")
    radius: float | str
    window_size: int
    _stored: CaseBase

    def __init__(
        self,
        *,
        radius: float | str = "auto",
        window_size: int = 5000,
        block_size: int | None = None,
        categorical_features: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    @property
    @reads_model
    def patterns_(self) -> pd.DataFrame:
        rows, found = self._stored.rows, []
        for i in self._trial_rows():
            patterns, _ = self._stored.patterns(rows.X[i], self.radius_, rows.y[i], left_out=i)
            found.append(patterns.take(np.argsort(-patterns.hits[:, 0], kind="stable")[:1]))
        table = _catalogue(found).table(self._columns, self._labels)
        return table.drop_duplicates(["pattern", "class"], ignore_index=True)

    @reads_model
    def explain(self, X: ArrayLike, max_patterns: int | None = 10) -> pd.DataFrame:
        """Return the jumping patterns behind each row's prediction, the weightiest first.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_features)
            The rows to explain.
        max_patterns : int or None, default=10
            The most patterns to list for a row. None lists all.

        Returns
        -------
        data frame
            One line a row and pattern: `row` (its position in X), `prediction`, the columns of
            `patterns_`, and `contribution`, the pattern's part of the predicted class's
            probability. A row that no pattern decides has one line, with the pattern missing.
        """
        check_max_patterns(max_patterns)
        rows = self._encode(X)
        proba, found, amounts = self._proba(rows), [], []
        predicted = predicted_codes(proba, self._labels)
        for x, c, its_proba in zip(rows, predicted, proba, strict=True):
            patterns, n_first = self._stored.patterns(x, self.radius_, c, left_out=-1)
            shown = np.argsort(-n_first, kind="stable")[:max_patterns]
            found.append(patterns.take(shown))
            amounts.append(
                its_proba[c] * n_first[shown] / n_first.sum() if len(shown) else [np.nan]
            )
        catalogue, amount = _catalogue(found), np.concatenate(amounts)
        row, line = (
            np.repeat(np.arange(len(rows)), list(map(len, amounts))),
            np.full(len(amount), -1),
        )
        line[~np.isnan(amount)] = catalogue.line
        lines = ExplanationLines(row, predicted[row], line, amount)
        return explanation_table(catalogue, lines, self._columns, self._labels)

    def _start(self) -> None:
        self._tried_at = 0  # the stream's length when the radii were last tried

    def _learn_block(self, block: Block) -> None:
        rows = Block.join([self._stored.rows, block]) if self.n_blocks_ else block
        self._stored = CaseBase.of(copied(rows, max(0, len(rows) - self.window_size), len(rows)))
        n_rows = self.n_rows_ + len(block)
        if not isinstance(self.radius, str):
            self.radius_, self._tried_at = float(self.radius), 0
        elif n_rows >= min(2 * self._tried_at, self._tried_at + 5 * self.window_size):
            self.radius_, self._tried_at = self._best_radius(), n_rows

    def _best_radius(self) -> float:
        rows, trial = self._stored.rows, self._trial_rows()
        radii = RADII if self._stored.ranges.any() else RADII[:1]
        predicted = [self._shares(rows.X[trial], radius, trial).argmax(axis=1) for radius in radii]
        return radii[np.count_nonzero(predicted == rows.y[trial], axis=1).argmax()]

    def _trial_rows(self) -> np.ndarray:
        n_rows = len(self._stored.rows)
        return np.random.default_rng(0).choice(n_rows, min(n_rows, TRIAL_ROWS), replace=False)

    def _forget_categories(self, stale: StaleCodes) -> None:
        self._stored = CaseBase.of(self._stored.rows.without_categories(stale))

    def _proba(self, X: np.ndarray) -> np.ndarray:
        tiles = (X[rows] for rows in spans(len(X), 256))  # short, so that Ctrl-C is heard
        return np.vstack(
            [self._shares(tile, self.radius_, np.full(len(tile), -1)) for tile in tiles]
        )

    def _shares(self, X: np.ndarray, radius: float, left_out: np.ndarray) -> np.ndarray:
        sizes = self._stored.rows.class_weights()
        scores = self._stored.supporters(X, radius, left_out) / sizes.clip(1)
        return as_shares(scores.T.astype(np.float32, order="C"), sizes, len(X)).proba.T


def _catalogue(found: list[PatternSet]) -> Catalogue:
    patterns = PatternSet.join(found).without_unused_items()
    ones = np.ones(len(patterns.hits))
    return Catalogue([Voter(patterns, for_own_class(ones), ones)])
