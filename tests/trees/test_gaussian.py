import numpy as np
import pytest
from scipy.stats import entropy, norm

from skstream_ep import GaussianTreeClassifier


def rows_at_first_split(model, X, y, step):
    for stop in range(step, len(y), step):
        if model.partial_fit(X[stop - step : stop], y[stop - step : stop]).n_nodes_ > 1:
            return stop
    return None


@pytest.mark.parametrize(("n_classes", "alpha"), [(2, 0.05), (2, 0.2), (4, 0.05)])
def test_a_tie_splits_when_the_bound_falls_below_the_threshold(n_classes, alpha):
    x = np.random.default_rng(0).random(100_000)
    needed = 2 * (norm.ppf(1 - alpha) * np.log2(n_classes) / 4 / 0.004) ** 2
    model = GaussianTreeClassifier(alpha=alpha)
    n_rows = rows_at_first_split(model, np.column_stack([x, x]), (x * n_classes).astype(int), 100)
    assert needed < n_rows < needed + 400


def test_a_lead_splits_when_it_passes_the_bound():
    x = np.arange(10_000) % 2
    y = x ^ (np.arange(10_000) // 2 % 20 < 9)  # 55% right
    needed = 2 * (norm.ppf(0.95) / 4 / (1 - entropy([0.45, 0.55], base=2))) ** 2
    model = GaussianTreeClassifier(grace_period=40, categorical_features=[0])
    n_rows = rows_at_first_split(model, x[:, None], y, 40)
    assert n_rows == pytest.approx(needed, rel=0.1)
