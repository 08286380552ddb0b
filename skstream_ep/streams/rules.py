"""Concepts given by a short rule. They drift when composed with `ConceptSequence`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from numbers import Integral

import numpy as np

from skstream_ep._utils.internals import Options
from skstream_ep.streams.base import Drawn, FeatureValues, Stream, numeric_columns

Rule = Sequence[Mapping[str, Sequence[str]]]

_SEA_THRESHOLDS = (8.0, 9.0, 7.0, 9.5)
_STAGGER_RULES: tuple[Rule, ...] = (
    [{"size": ["small"], "colour": ["red"]}],
    [{"colour": ["green"]}, {"shape": ["circle"]}],
    [{"size": ["medium", "large"]}],
)


@dataclass(frozen=True)
class SEA(Stream):
    """Three features in [0, 10]; positive when ``x0 + x1 <= threshold``.

    Parameters
    ----------
    concept : {0, 1, 2, 3}, default=0
        Picks the threshold: 8, 9, 7 or 9.5.
    noise : float, default=0.0
        Share of labels flipped. The original has 0.1.
    random_state : int or None, default=0
        Seed of the rows.

    References
    ----------
    W. N. Street and Y. Kim, "A Streaming Ensemble Algorithm (SEA) for Large-Scale Classification",
    KDD 2001.

    Examples
    --------
    >>> from skstream_ep.streams import SEA
    >>> X, y = SEA(concept=1).take(1000)
    >>> bool((y == (X[:, 0] + X[:, 1] <= 9)).all())
    True
    """

    concept: int = 0

    _constraints = {"concept": [Options(Integral, {0, 1, 2, 3})]}

    @property
    def columns(self) -> FeatureValues:
        return numeric_columns(3)

    def _draw_noiseless(self, positions: np.ndarray, rng: np.random.Generator) -> Drawn:
        X = rng.uniform(0, 10, (len(positions), 3))
        return X, X[:, 0] + X[:, 1] <= _SEA_THRESHOLDS[self.concept]


@dataclass(frozen=True)
class Stagger(Stream):
    """Objects with a size, a colour and a shape.

    Parameters
    ----------
    concept : {0, 1, 2}, default=0
        What is positive: small and red; green or a circle; medium or large.
    noise : float, default=0.0
        Share of labels flipped.
    random_state : int or None, default=0
        Seed of the rows.

    References
    ----------
    J. C. Schlimmer and R. H. Granger, "Incremental Learning from Noisy Data", Machine Learning
    1(3), 1986.

    Examples
    --------
    >>> from skstream_ep.streams import Stagger
    >>> X, y = Stagger(concept=0).take(1000)
    >>> X.loc[y == 1, ["size", "colour"]].drop_duplicates().to_numpy().tolist()
    [['small', 'red']]
    """

    concept: int = 0

    _constraints = {"concept": [Options(Integral, {0, 1, 2})]}

    @property
    def columns(self) -> FeatureValues:
        return {
            "size": ("small", "medium", "large"),
            "colour": ("red", "green", "blue"),
            "shape": ("circle", "square", "triangle"),
        }

    def _draw_noiseless(self, positions: np.ndarray, rng: np.random.Generator) -> Drawn:
        codes = rng.integers(3, size=(len(positions), 3))
        return codes, _holds(_STAGGER_RULES[self.concept], codes, self.columns)


@dataclass(frozen=True)
class Rules(Stream):
    """The FCD paper's form of STAGGER: features ``x0`` to ``x4``, each "a", "b" or "c".

    Parameters
    ----------
    rule : list of dict or None, default=None
        A row is positive when it matches any dict, which gives the allowed values of some
        features: ``[{"x0": "a", "x1": "bc"}, {"x4": "c"}]``. None draws a rule from the seed, of
        two or three dicts on two features each, which covers 35% to 65% of the rows.
    noise : float, default=0.0
        Share of labels flipped.
    random_state : int or None, default=0
        Seed of the rows, and of the rule if none is given.

    References
    ----------
    J. C. Schlimmer and R. H. Granger, "Incremental Learning from Noisy Data", Machine Learning
    1(3), 1986.

    Examples
    --------
    >>> from skstream_ep.streams import Rules
    >>> X, y = Rules([{"x0": "a", "x1": "bc"}]).take(1000)
    >>> bool((y == ((X["x0"] == "a") & (X["x1"] != "a"))).all())
    True
    """

    rule: Rule | None = None

    _constraints = {"rule": [list, tuple, None]}

    def __post_init__(self) -> None:
        super().__post_init__()
        for term in self.rule or ():
            if not isinstance(term, Mapping) or not all(
                name in self.columns and set(values) <= set("abc") for name, values in term.items()
            ):
                raise ValueError(f"rule must map 'x0' to 'x4' to values in 'abc'; got {term!r}.")

    @property
    def columns(self) -> FeatureValues:
        return dict.fromkeys(numeric_columns(5), ("a", "b", "c"))

    @cached_property
    def terms(self) -> Rule:
        """The rule in force: the one given, or the one drawn."""
        if self.rule is not None:
            return self.rule
        rng, every_row = self._concept_rng(), np.array(list(product(range(3), repeat=5)))
        while True:
            rule = [
                {
                    f"x{j}": ("a", "b", "c", "ab", "ac", "bc")[rng.integers(6)]
                    for j in np.sort(rng.permutation(5)[:2])
                }
                for _ in range(rng.integers(2, 4))
            ]
            if 0.35 <= _holds(rule, every_row, self.columns).mean() <= 0.65:
                return rule

    def _draw_noiseless(self, positions: np.ndarray, rng: np.random.Generator) -> Drawn:
        codes = rng.integers(3, size=(len(positions), 5))
        return codes, _holds(self.terms, codes, self.columns)


def _holds(rule: Rule, codes: np.ndarray, columns: FeatureValues) -> np.ndarray:
    positive = np.zeros(len(codes), dtype=bool)
    for term in rule:
        matched = np.ones(len(codes), dtype=bool)
        for j, (name, values) in enumerate(columns.items()):
            if name in term:
                matched &= np.array([value in term[name] for value in values or ()])[codes[:, j]]
        positive |= matched
    return positive
