"""A generalised additive model: a broken line for each number, and a term for each category.

Where rows of some class are few, it finds smooth effects long before trees can. Each feature has
one penalty on its slope and one on its terms, and both are fitted to the data (MacKay's evidence
rule), so that useless features shrink away and straight lines stay straight.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtri

from skstream_ep._data.block import Block
from skstream_ep._utils.compiling import kernel, vector_kernel
from skstream_ep._utils.maths import softmax
from skstream_ep.features.checks import check, check_indices

QUANTILES = np.array([0.001, 0.02, 0.1, 0.27, 0.5, 0.73, 0.9, 0.98, 0.999])  # of the knots
KNOT_ROWS = 2048
FIRST_PENALTIES, MIN_PENALTY, MAX_PENALTY = (5.0, 15.0), 0.2, 1e4  # on slopes, and on terms
FIRST_ROUNDS, ROUNDS, ITERATIONS = 3, 2, 8  # the penalties are fitted again after each round
FREEDOM = 0.7  # of what the curvatures alone suggest, since a feature's terms overlap
PRIOR_FREEDOM = 0.05  # draws the penalties towards the first ones


class Curves(NamedTuple):
    """A fitted model. A feature's terms are one for a missing value, then its knots or codes."""

    knots: np.ndarray  # by feature, rising and then infinite; NaN for a nominal one
    starts: np.ndarray  # of each feature's terms, and the end of the last
    terms: np.ndarray  # by class and term. With two classes, the first has none.
    intercepts: np.ndarray
    penalties: np.ndarray  # by feature, on its slope and on its terms

    def logits(self, X: np.ndarray) -> np.ndarray:
        """By class and row."""
        return _logits(self.terms, self.intercepts, _places(X, self.knots, self.starts))

    def _check_state(self) -> None:
        check(self.knots.shape == (len(self.starts) - 1, len(QUANTILES)), self)
        check_indices(self.starts, self.terms.shape[1], self)


def fit_curves(
    rows: Block, last: Curves | None, caution: np.ndarray, rng: np.random.Generator
) -> Curves:
    """Fit to float32 rows of classes 0, 1, ..., starting from the `last` fit's penalties.

    A feature's penalties are `caution` times what the data ask for.
    """
    knots, heights = _knots(rows.X[rng.integers(len(rows), size=KNOT_ROWS)])
    knots[rows.arity > 0] = np.nan
    sizes = 1 + np.where(rows.arity > 0, rows.arity, len(QUANTILES))
    starts, owners = np.append(0, sizes.cumsum()), np.arange(len(sizes)).repeat(sizes)
    ramp = np.zeros(starts[-1] + 1)  # each term's value under a slope of 1; the last term is spare
    numeric = rows.arity == 0
    ramp[starts[:-1][numeric, None] + 1 + np.arange(len(QUANTILES))] = heights[numeric]
    owners, places = np.append(owners, owners[-1]), _places(rows.X, knots, starts)
    n_outputs, width = rows.n_classes - (rows.n_classes == 2), len(sizes)
    penalties = last.penalties if last else np.empty((0, 2))
    penalties = np.vstack([penalties, np.tile(FIRST_PENALTIES, (width - len(penalties), 1))])
    truth, mass = rows.y == np.arange(rows.n_classes)[:, None], rows.class_weights()
    # A line of weights holds the intercept, the slopes and the terms' own parts.
    weights, groups = (
        np.zeros((n_outputs, 1 + width + len(ramp))),
        np.r_[0 : 2 * width : 2, 2 * owners + 1],
    )
    weights[:, 0] = np.log(mass / mass[0])[-n_outputs:]

    def terms_of(weights: np.ndarray) -> np.ndarray:
        return weights[:, 1 + width :] + weights[:, 1 + owners] * ramp

    def pulled_back(by_row: np.ndarray, power: int) -> np.ndarray:
        by_row, by_term = (
            np.ascontiguousarray(by_row[-n_outputs:]),
            np.zeros((n_outputs, len(ramp))),
        )
        _spread(by_row, places, by_term)
        by_slope = np.add.reduceat(by_term * ramp**power, starts[:-1], axis=1)
        return np.hstack([by_row.sum(axis=1, keepdims=True), by_slope, by_term])

    def loss(scaled: np.ndarray, scale: np.ndarray, ridge: np.ndarray) -> tuple[float, np.ndarray]:
        weights = scaled.reshape(scale.shape) * scale
        proba = softmax(_logits(terms_of(weights), weights[:, 0], places), 0)
        total = (ridge * weights**2).sum() / 2 - np.log(
            (proba * truth).sum(axis=0) + 1e-300
        ) @ rows.weight
        return total, (
            (pulled_back((proba - truth) * rows.weight, 1) + ridge * weights) * scale
        ).ravel()

    for _ in range(ROUNDS if last else FIRST_ROUNDS):
        proba = softmax(_logits(terms_of(weights), weights[:, 0], places), 0)
        bend = pulled_back(proba * (1 - proba) * rows.weight, 2)
        ridge = np.append(1e-3, penalties.ravel()[groups])
        scale = (bend + ridge) ** -0.5
        options = {"maxiter": ITERATIONS, "maxfun": 2 * ITERATIONS}
        start = (weights / scale).ravel()
        found = minimize(loss, start, (scale, ridge), "L-BFGS-B", jac=True, options=options)
        weights = found.x.reshape(scale.shape) * scale
        freedom = np.bincount(groups, (bend * scale**2)[:, 1:].sum(axis=0))
        squares = np.bincount(groups, (weights[:, 1:] ** 2).sum(axis=0))
        wanted = (FREEDOM * freedom + PRIOR_FREEDOM) / (
            squares + PRIOR_FREEDOM / np.tile(FIRST_PENALTIES, width)
        )
        penalties = (wanted.reshape(width, 2) * caution[:, None]).clip(MIN_PENALTY, MAX_PENALTY)
    return Curves(knots, starts, terms_of(weights), weights[:, 0].copy(), penalties)


def _knots(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's distinct quantiles, and their ranks on the scale of a normal distribution."""
    knots = np.full((X.shape[1], len(QUANTILES)), np.inf, dtype=np.float32)
    heights = np.zeros(knots.shape)
    for j, line in enumerate(np.sort(X.T)):
        if n := np.searchsorted(line, np.nan):
            values = np.unique(line[(QUANTILES * n).astype(np.intp)])
            ranks = (line.searchsorted(values) + line.searchsorted(values, "right")) / (2 * n)
            knots[j, : len(values)], heights[j, : len(values)] = values, ndtri(ranks)
    return knots, heights


def _places(X: np.ndarray, knots: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """By row and feature: a term, plus the share of the way from it to the next."""
    places = np.empty((len(X), len(knots)), dtype=np.float32)
    _find_places(X, knots, starts, places)
    return places


def _logits(terms: np.ndarray, intercepts: np.ndarray, places: np.ndarray) -> np.ndarray:
    logits = np.zeros((max(len(terms), 2), len(places)))
    logits[-len(terms) :] = intercepts[:, None]
    _add_terms(np.ascontiguousarray(terms), places, logits[-len(terms) :])
    return logits


@kernel
def _find_places(X: np.ndarray, knots: np.ndarray, starts: np.ndarray, places: np.ndarray) -> None:
    for row in range(len(X)):
        for j in range(len(knots)):
            value, line, place = X[row, j], knots[j], 0.0
            if np.isnan(line[0]):
                place = 1 + value if 0 <= value < starts[j + 1] - starts[j] - 1 else 0.0
            elif not np.isnan(value):
                at = 0
                for k in range(1, len(QUANTILES) - 1):
                    at += line[k] <= value
                share = (value - line[at]) / (line[at + 1] - line[at])
                place = 1 + at + (min(share, 1.0) if share > 0 else 0.0)
            places[row, j] = starts[j] + place


@vector_kernel
def _add_terms(terms: np.ndarray, places: np.ndarray, logits: np.ndarray) -> None:
    for row in range(len(places)):
        for k in range(len(terms)):
            line, total = terms[k], 0.0
            for j in range(places.shape[1]):
                at = np.uint32(places[row, j])
                share = places[row, j] - np.float32(at)
                total += line[at] + share * (line[at + np.uint32(1)] - line[at])
            logits[k, row] += total


@kernel
def _spread(by_row: np.ndarray, places: np.ndarray, by_term: np.ndarray) -> None:
    for row in range(len(places)):
        for k in range(len(by_term)):
            line, amount = by_term[k], by_row[k, row]
            for j in range(places.shape[1]):
                at = np.uint32(places[row, j])
                part = amount * (places[row, j] - np.float32(at))
                line[at] += amount - part
                line[at + np.uint32(1)] += part
