import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

from skstream_ep import AdaptiveWindowClassifier, CEEPClassifier, SlidingWindowClassifier
from skstream_ep.streams import Hyperplane
from tests.ensemble.block_streams import concept_blocks, learned, score_on


def fitted_on(blocks):
    X, y = map(np.concatenate, zip(*blocks, strict=True))
    return GaussianNB().fit(X, y)


@pytest.mark.parametrize("length", [1, 3, 10])
def test_the_sliding_window_is_one_model_of_the_last_blocks(length):
    blocks = list(concept_blocks([0, 1, 2, 3, 0]))
    model = learned(SlidingWindowClassifier(GaussianNB(), window_blocks=length), blocks)
    X = blocks[0][0]
    np.testing.assert_allclose(model.predict_proba(X), fitted_on(blocks[-length:]).predict_proba(X))
    assert model.window_blocks_ == min(length, 5)
    assert isinstance(model.estimator_, GaussianNB)


def test_the_default_sliding_window_refits_ceep_and_notes_drift():
    model = learned(SlidingWindowClassifier(window_blocks=2), concept_blocks([0] * 4 + [1] * 2))
    assert isinstance(model.estimator_, CEEPClassifier)
    assert score_on(model, 1) > 0.9
    [point] = model.drift_points_
    assert 1200 <= point < 1500


def test_the_adaptive_window_shrinks_at_a_drift_and_grows_again():
    model, lengths = AdaptiveWindowClassifier(GaussianNB()), []
    blocks = list(concept_blocks([0] * 8 + [1] * 6))
    for n, (X, y) in enumerate(blocks, 1):
        lengths.append(model.partial_fit(X, y).window_blocks_)
        expected = fitted_on(blocks[n - lengths[-1] : n])
        np.testing.assert_allclose(model.predict_proba(X), expected.predict_proba(X))
    assert all(length <= since for since, length in enumerate(lengths[8:], 1))
    assert max(lengths[:8]) > 2
    assert max(lengths[8:]) > 2


def test_a_steady_stream_gets_a_long_window_up_to_the_limit():
    blocks = list(Hyperplane(magnitude=0).blocks(200, 4000))
    for limit, least in [(2, 1.4), (8, 4)]:
        model = AdaptiveWindowClassifier(window_blocks=limit)
        lengths = [model.partial_fit(X, y).window_blocks_ for X, y in blocks]
        assert max(lengths) == limit
        assert np.mean(lengths[8:]) > least


class Counted(GaussianNB):
    """Notes the rows of each fit."""

    fits = []

    def fit(self, X, y):
        self.fits.append(len(y))
        return super().fit(X, y)


@pytest.fixture
def fits():
    Counted.fits.clear()
    return Counted.fits


@pytest.mark.parametrize("n_rows", [50, 300, 700, 5000])
def test_a_window_of_rows_holds_exactly_the_last_rows(n_rows):
    blocks = list(concept_blocks([0, 1, 2, 3, 0]))
    model = learned(SlidingWindowClassifier(GaussianNB(), window_rows=n_rows), blocks)
    X, y = map(np.concatenate, zip(*blocks, strict=True))
    expected = GaussianNB().fit(X[-n_rows:], y[-n_rows:])
    np.testing.assert_allclose(model.predict_proba(X), expected.predict_proba(X))


def test_each_call_is_a_period_however_small(fits):
    [(X, y)] = concept_blocks([0], 400)
    model = SlidingWindowClassifier(Counted(), window_blocks=2, block_size="call")
    for rows in np.split(np.arange(400), [30, 50, 50, 350]):
        model.partial_fit(X[rows], y[rows])
    assert fits == [30, 50, 320, 350]


def test_a_call_is_one_refit_and_a_prediction_none(fits):
    [(X, y)] = concept_blocks([0], 5000)
    model = SlidingWindowClassifier(Counted(), window_blocks=3, block_size=200).fit(X, y)
    model.partial_fit(X[:2050], y[:2050]).partial_fit(X[:10], y[:10]).predict(X)
    assert fits == [600, 600]


@pytest.mark.parametrize("library", ["sklearn.ensemble", "lightgbm"])
def test_boosted_trees_learn_their_native_categories_as_they_turn_over(library):
    module = pytest.importorskip(library)
    if library == "lightgbm":
        incumbent = module.LGBMClassifier(n_estimators=10, min_data_per_group=5, verbose=-1)
    else:
        incumbent = module.HistGradientBoostingClassifier(max_iter=10)
    rng = np.random.default_rng(0)
    classes = rng.integers(2, size=2000)
    model = SlidingWindowClassifier(incumbent, window_blocks=1, block_size="call")
    for period in range(8):
        shops = 200 * period + rng.integers(200, size=4000)
        X = pd.DataFrame({"shop": np.char.add("s", shops.astype(str)), "noise": rng.random(4000)})
        model.partial_fit(X, classes[shops])
    assert model.score(X, classes[shops]) > 0.9
    assert model.estimator_.n_features_in_ == 2
