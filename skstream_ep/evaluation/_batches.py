"""The labels and the predictions of many blocks, and the sums that are counted from them."""

from typing import Any, NamedTuple

import numpy as np

from skstream_ep._utils.compiling import kernel
from skstream_ep.evaluation._ranking import weight_of
from skstream_ep.evaluation.metrics import Sums

EPSILON = float(np.finfo(np.float64).eps)


class LabelledBatch(NamedTuple):
    """The labelled rows of some consecutive blocks."""

    truth: np.ndarray
    weight: np.ndarray  # empty if every row weighs 1
    edges: np.ndarray  # where each block starts, and the last one stops
    actual: np.ndarray  # the two `Sums` that are the same for every model
    repeats: np.ndarray


class ModelBatch(NamedTuple):
    """What a model said about those rows."""

    predicted: np.ndarray  # class codes; empty if they are those of the highest scores
    scores: np.ndarray
    codes: np.ndarray  # the class of each column of scores

    def take(self, rows: Any) -> ModelBatch:
        predicted = self.predicted[rows] if len(self.predicted) else self.predicted
        return ModelBatch(predicted, self.scores[rows], self.codes)

    def of(self, code: int) -> np.ndarray:
        """A class's scores, which are 0 if the model does not know it."""
        columns = np.flatnonzero(self.codes == code)
        return self.scores[:, columns[0]] if len(columns) else np.zeros(len(self.scores))


@kernel
def count_labels(rows: LabelledBatch, previous: int) -> int:
    """Fill in the rows' two sums, and return the last label."""
    for block in range(len(rows.edges) - 1):
        for i in range(rows.edges[block], rows.edges[block + 1]):
            weight, code = weight_of(rows.weight, i), rows.truth[i]
            rows.actual[block, code] += weight
            rows.repeats[block, code] += weight * (code == previous)
            previous = code
    return previous


@kernel
def count_outcomes(
    rows: LabelledBatch, said: ModelBatch, sums: Sums, confusion: np.ndarray
) -> None:
    for block in range(len(rows.edges) - 1):
        for i in range(rows.edges[block], rows.edges[block + 1]):
            weight, code = weight_of(rows.weight, i), rows.truth[i]
            top, highest, chance, squares = -np.inf, 0, 0.0, 0.0
            for column, other in enumerate(said.codes):
                score, is_own = said.scores[i, column], other == code
                top, highest = max(top, score), column if score > top else highest
                chance += score * is_own
                squares += score * score * (not is_own)
            predicted = said.predicted[i] if len(said.predicted) else said.codes[highest]
            sums.predicted[block, predicted] += weight
            sums.hits[block, code] += weight * (code == predicted)
            confusion[code, predicted] += weight
            sums.log_loss[block, code] -= weight * np.log(min(max(chance, EPSILON), 1 - EPSILON))
            sums.squared_error[block, code] += weight * (squares + (1 - chance) ** 2)
