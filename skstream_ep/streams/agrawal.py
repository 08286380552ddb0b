"""Loan applicants (Agrawal, Imielinski and Swami 1993)."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from skstream_ep._utils.internals import Options
from skstream_ep._utils.parameters import FRACTION
from skstream_ep.streams.base import Drawn, FeatureValues, Stream

_RANGES = {
    "salary": (20_000, 150_000),
    "commission": (10_000, 75_000),
    "age": (20, 80),
    "hvalue": (50_000, 1_350_000),
    "hyears": (1, 30),
    "loan": (0, 500_000),
}


@dataclass(frozen=True)
class Agrawal(Stream):
    """Loan applicants with six numeric and three nominal features. Class 0 is the paper's group A.

    Parameters
    ----------
    concept : int from 0 to 9, default=0
        Which of the paper's ten functions labels the rows.
    perturbation : float, default=0.0
        After labelling, each numeric value moves by up to half this share of its range, either way.
    noise : float, default=0.0
        Share of labels flipped.
    random_state : int or None, default=0
        Seed of the rows.

    References
    ----------
    R. Agrawal, T. Imielinski and A. Swami, "Database Mining: A Performance Perspective", IEEE
    Transactions on Knowledge and Data Engineering 5(6), 1993.

    Examples
    --------
    >>> from skstream_ep.streams import Agrawal
    >>> X, y = Agrawal(concept=0).take(1000)
    >>> bool((y == X["age"].between(40, 59)).all())
    True
    """

    concept: int = 0
    perturbation: float = 0.0

    _constraints = {
        "concept": [Options(Integral, set(range(10)))],
        "perturbation": [FRACTION],
    }

    @property
    def columns(self) -> FeatureValues:
        return {
            **dict.fromkeys(["salary", "commission", "age"]),
            "elevel": tuple(range(5)),
            "car": tuple(range(20)),
            "zipcode": tuple(range(9)),
            **dict.fromkeys(["hvalue", "hyears", "loan"]),
        }

    def _draw_noiseless(self, positions: np.ndarray, rng: np.random.Generator) -> Drawn:
        n = len(positions)
        people = {
            name: rng.integers(len(values), size=n) if values else rng.uniform(*_RANGES[name], n)
            for name, values in self.columns.items()
        }
        people["commission"] *= people["salary"] < 75_000
        people["hvalue"] = (9 - people["zipcode"]) * rng.uniform(50_000, 150_000, n)
        people["age"], people["hyears"] = rng.integers(20, 81, n), rng.integers(1, 31, n)
        y = ~_in_group_a(self.concept, people)
        for name, (low, high) in _RANGES.items():
            moved = people[name] + self.perturbation * (high - low) * rng.uniform(-0.5, 0.5, n)
            people[name] = np.where(people[name] == 0, 0, np.clip(moved, low, high))
        return np.column_stack(list(people.values())), y


def _in_group_a(concept: int, people: dict[str, np.ndarray]) -> np.ndarray:
    salary, loan = people["salary"] / 1000, people["loan"] / 1000
    income, elevel = salary + people["commission"] / 1000, people["elevel"]
    age_band = np.digitize(people["age"], [40, 60])

    def within(values: np.ndarray, lows: list[int], highs: list[int]) -> np.ndarray:
        """Whether each value lies in the range set for its row's age band."""
        return (np.take(lows, age_band) <= values) & (values <= np.take(highs, age_band))

    usual_pay = ([50, 75, 25], [100, 125, 75])
    usual_schooling = ([0, 1, 2], [1, 3, 4])
    match concept:
        case 0:
            return age_band != 1
        case 1:
            return within(salary, *usual_pay)
        case 2:
            return within(elevel, *usual_schooling)
        case 3:
            return np.where(
                within(elevel, *usual_schooling),
                within(salary, [25, 50, 50], [75, 100, 100]),
                within(salary, *usual_pay),
            )
        case 4:
            return np.where(
                within(salary, *usual_pay),
                within(loan, [100, 200, 300], [300, 400, 500]),
                within(loan, [200, 300, 100], [400, 500, 300]),
            )
        case 5:
            return within(income, *usual_pay)
        case 6:
            return 2 * income / 3 - loan / 5 > 20
        case 7:
            return 2 * income / 3 - 5 * elevel > 20
        case 8:
            return 2 * income / 3 - 5 * elevel - loan / 5 > 10
        case _:
            equity = people["hvalue"] / 1000 * np.maximum(people["hyears"] - 20, 0) / 10
            return 2 * income / 3 - 5 * elevel + equity / 5 > 10
