"""Running imbalanced-learn's samplers on coded rows, which hold NaN and category codes.

Every function returns the sampled rows and, for each, the index of the row that it came from.
"""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.metrics import pairwise_distances_argmin

from skstream_ep._data.block import Block
from skstream_ep._data.columns import Columns, named_columns
from skstream_ep._data.labels import Labels
from skstream_ep._utils.internals import InvalidParameterError, resample_unchecked
from skstream_ep.neighbours.parzen import Scaling

SMOTE_NEIGHBOURS = 5

Sampled = tuple[Block, np.ndarray]


class UnfitForSampler(Exception):
    """The user's sampler declined these rows, as SMOTE does five rows of a class."""


def smote(rows: Block, targets: dict[int, int], state: np.random.RandomState) -> Sampled:
    """Bring each class of `targets` up to that many rows, from as few as one."""
    from imblearn.over_sampling import SMOTE

    short = np.flatnonzero(np.isin(rows.y, list(targets)))
    n_features, scaling = rows.X.shape[1], Scaling.of(rows)
    points = _points(scaling, rows.X[short], rows.arity)
    # Neighbours are found on the scaled columns; the values beside them are interpolated too.
    table = np.column_stack([points, _filled(rows.X[short], scaling)])
    sampler, counts = (
        SMOTE(k_neighbors=_Neighbours(n_features), random_state=state),
        np.bincount(rows.y),
    )
    extra = {c: target - counts[c] for c, target in targets.items()}
    table, y = resample_unchecked(sampler, extra, table, rows.y[short])
    table, y = table[len(short) :], y[len(short) :]
    parents = short[_nearest_of_class(table[:, :n_features], y, points, rows.y[short])]
    synthetic = _like(rows.take(parents), table[:, n_features:])
    return Block.join([rows, synthetic]), np.concatenate([np.arange(len(rows)), parents])


def under_sample(rows: Block, targets: dict[int, int], state: np.random.RandomState) -> Sampled:
    """Keep that many rows, at random, of each class of `targets`."""
    from imblearn.under_sampling import RandomUnderSampler

    sampler = RandomUnderSampler(random_state=state)
    resample_unchecked(sampler, targets, rows.y[:, None], rows.y)
    return rows.take(sampler.sample_indices_), sampler.sample_indices_


def sets_own_sizes(sampler: Any) -> bool:
    """Whether the sampler itself decides how many rows of each class it returns."""
    from imblearn.over_sampling.base import BaseOverSampler
    from imblearn.under_sampling.base import BaseUnderSampler

    is_sized = isinstance(sampler, BaseOverSampler | BaseUnderSampler)
    return not (is_sized and sampler.sampling_strategy == "auto")


def sample_with(
    sampler: Any, rows: Block, targets: dict[int, int], columns: Columns, labels: Labels, seed: int
) -> Sampled:
    """Run the user's sampler on the user's numbers, with NaN at the median."""
    sampler, scaling = clone(sampler, safe=False), Scaling.of(rows)
    parameters = sampler.get_params() if hasattr(sampler, "get_params") else {}
    settings: dict[str, Any] = {name: seed for name in parameters if name.endswith("random_state")}
    present = np.unique(rows.y)
    # Some samplers need labels that count from 0; the user's are given where they may be named.
    strategy = parameters.get("sampling_strategy")
    is_naming = _runs_users_code(sampler) or not isinstance(strategy, str | Real)
    names = labels.decode(present) if is_naming else np.arange(len(present))
    codes = dict(zip(names.tolist(), present.tolist(), strict=True))
    if not sets_own_sizes(sampler):
        settings["sampling_strategy"] = {n: targets[c] for n, c in codes.items() if c in targets}
    if "categorical_features" in parameters:
        settings["categorical_features"] = _nominal(sampler.categorical_features, columns, rows)
    if settings:
        sampler.set_params(**settings)
    try:
        X, y = sampler.fit_resample(_filled(rows.X, scaling), names[present.searchsorted(rows.y)])
    except (ValueError, RuntimeError) as error:
        if isinstance(error, InvalidParameterError) or _runs_users_code(sampler):
            raise ValueError(f"The sampler {sampler!r} failed: {error}") from error
        raise UnfitForSampler(str(error)) from error
    except Exception as error:
        raise ValueError(f"The sampler {sampler!r} failed: {error!r}") from error
    X = np.ascontiguousarray(X, dtype=np.float64)
    y = np.array([codes[label] for label in np.asarray(y).tolist()], dtype=np.int64)
    if not len(y):
        raise UnfitForSampler("It returned no rows.")
    parents = _parents(X, y, rows, scaling)
    return _like(rows.take(parents), X), parents


class _Neighbours(BaseEstimator):
    """SMOTE's neighbour search on the first `n_features` columns, for any number of rows."""

    def __init__(self, n_features: int) -> None:
        self.n_features = n_features

    def fit(self, X: np.ndarray) -> _Neighbours:
        return self

    def kneighbors(self, X: np.ndarray, return_distance: bool = False) -> np.ndarray:
        if len(X) == 1:
            return np.zeros((1, 2), dtype=np.intp)  # its own neighbour, so it is copied
        points = X[:, : self.n_features]
        distances = _distances(points, points)
        np.fill_diagonal(distances, -np.inf)
        return distances.argsort(axis=1, kind="stable")[:, : SMOTE_NEIGHBOURS + 1]

    kneighbors_graph = None  # imbalanced-learn looks for the name only


def _runs_users_code(sampler: Any) -> bool:
    return not type(sampler).__module__.startswith("imblearn.") or hasattr(sampler, "func")


def _nominal(declared: Any, columns: Columns, rows: Block) -> list[int]:
    """SMOTENC's nominal columns as positions, since it is handed an array."""
    positions = set(np.flatnonzero(rows.arity).tolist())
    if not isinstance(declared, str):
        width = len(rows.arity)
        positions.update(named_columns(declared, columns.names, width, "categorical_features"))
    return sorted(positions)


def _filled(X: np.ndarray, scaling: Scaling) -> np.ndarray:
    return np.where(np.isnan(X), scaling.centre, X)


def _points(scaling: Scaling, X: np.ndarray, arity: np.ndarray) -> np.ndarray:
    """Rows in a space fit for distances: a category's code spans about as much as a number."""
    points = scaling.lines(X, np.arange(X.shape[1])).T
    return points / np.maximum(arity / 2, 1)


def _distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Squared distances, less a constant for each of `points`."""
    return np.einsum("rj,rj->r", others, others) - 2 * points @ others.T


def _nearest_of_class(
    points: np.ndarray, y: np.ndarray, others: np.ndarray, other_y: np.ndarray
) -> np.ndarray:
    nearest = np.empty(len(y), dtype=np.intp)
    for c in np.unique(y):
        rows, kin = np.flatnonzero(y == c), np.flatnonzero(other_y == c)
        if len(rows) * len(kin) < 100_000:
            nearest[rows] = kin[_distances(points[rows], others[kin]).argmin(axis=1)]
        else:  # works in pieces, but takes a millisecond to start
            nearest[rows] = kin[pairwise_distances_argmin(points[rows], others[kin])]
    return nearest


def _parents(X: np.ndarray, y: np.ndarray, rows: Block, scaling: Scaling) -> np.ndarray:
    """The row that each sampled row equals or, failing that, the nearest of its class."""

    def keys(values: np.ndarray, codes: np.ndarray) -> list[bytes]:
        table = np.column_stack([values, codes])
        return table.view(f"V{table.strides[0]}").ravel().tolist()

    filled = _filled(rows.X, scaling)
    positions = dict(zip(keys(filled, rows.y), range(len(rows)), strict=True))
    parents = np.array([positions.get(key, -1) for key in keys(X, y)])
    new = np.flatnonzero(parents < 0)
    if len(new):
        points, others = _points(scaling, X[new], rows.arity), _points(scaling, filled, rows.arity)
        parents[new] = _nearest_of_class(points, y[new], others, rows.y)
    return parents


def _like(parents: Block, X: np.ndarray) -> Block:
    """Sampled numbers, with the categories and the missing values of their parents."""
    inherited = (parents.arity > 0) | np.isnan(parents.X) | np.isnan(X)
    return replace(parents, X=np.where(inherited, parents.X, X))
