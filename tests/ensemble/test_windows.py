import numpy as np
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
