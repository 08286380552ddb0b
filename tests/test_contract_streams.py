"""Promises 2 to 5: what every classifier can learn from."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from tests.contract import (
    assert_proper_probabilities,
    every_classifier,
    having,
    learn_in_calls,
    make,
    messy_stream,
    numeric_stream,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@every_classifier
def test_classes_arrive_at_any_time_and_stay_sorted(kind):
    X, y = messy_stream(1200)
    model = make(kind)
    for start in range(0, 1200, 200):
        model.partial_fit(X[start : start + 200], y[start : start + 200])
        assert list(model.classes_) == sorted(set(y[: start + 200]))
        assert_proper_probabilities(model, X)
    assert model.score(X[:600], y[:600]) > 0.75
    # A classifier whose structure comes from its first block has no branch for a later class.
    if not model._fits_in_one_block:
        assert model.score(X[y == "base"], y[y == "base"]) > 0.75


@every_classifier
def test_declared_classes_get_columns_and_are_never_predicted_unseen(kind):
    X, y = numeric_stream(200)
    model = make(kind).partial_fit(X, 2 * y + 1, classes=[3, 0, 1, 2])
    assert list(model.classes_) == [0, 1, 2, 3]
    assert_proper_probabilities(model, X)
    assert set(model.predict(X)) == {1, 3}


@every_classifier
def test_label_type_changes_nothing(kind):
    X, y = numeric_stream(200)
    expected = make(kind).fit(X, y).predict(X)
    for labels in ([False, True], [-1.0, 4.0], ["ham", "spam"]):
        labels = np.array(labels)
        predicted = make(kind).fit(X, pd.Series(labels[y])).predict(X)
        assert predicted.tolist() == labels[expected].tolist()


@every_classifier
def test_sample_weight_is_honoured_or_absent(kind):
    X, y = numeric_stream(600)
    if not has_fit_parameter(kind(), "sample_weight"):
        with pytest.raises(TypeError, match="sample_weight"):
            kind().partial_fit(X, y, sample_weight=np.ones(600))
        return
    lying = np.random.default_rng(0).random(600) < 0.6
    model = make(kind).fit(X, y ^ lying, sample_weight=np.where(lying, 0.01, 1))
    assert model.score(X, y) > 0.8


@every_classifier
def test_extreme_weights_are_right_or_refused(kind):
    X, y = numeric_stream(600)
    if not has_fit_parameter(kind(), "sample_weight"):
        pytest.skip("it takes no weights")
    with pytest.raises(ValueError, match=r"sample_weight holds 1e\+307"):
        make(kind).fit(X, y, sample_weight=np.full(600, 1e307))
    heavy = make(kind).fit(X, y, sample_weight=np.full(600, 1e15))
    assert_proper_probabilities(heavy, X)
    assert heavy.score(X, y) > 0.9
    assert_proper_probabilities(heavy.partial_fit(X, y, sample_weight=np.full(600, 1e-29)), X)
    assert_proper_probabilities(make(kind).fit(X, y, sample_weight=np.full(600, 1e-29)), X)


@every_classifier
def test_fit_on_rows_sorted_by_class(kind):
    rng = np.random.default_rng(0)
    y = np.arange(6000) // 1500
    X = rng.normal(size=(6000, 4)) + 5 * np.eye(4)[y]
    assert make(kind).fit(X, y).score(X, y) > 0.9


@every_classifier
@pytest.mark.parametrize("n_rows", [130, 1500])
def test_cuts_of_the_calls_change_nothing(kind, n_rows):
    X, y = messy_stream(n_rows)
    whole, *others = (
        learn_in_calls(make(kind, block_size=200, grace_period=20, tie_threshold=0.5), X, y, size)
        for size in (n_rows, 37, 333)
    )
    for other in others:
        np.testing.assert_array_equal(other.predict_proba(X), whole.predict_proba(X))


@having("block_size")
def test_calls_are_blocks_and_small_ones_are_gathered(kind):
    X, y = numeric_stream(600)
    gathered = learn_in_calls(make(kind, block_size=None), X, y, 30)
    direct = learn_in_calls(make(kind, block_size=None), X, y, 120)
    assert gathered.n_blocks_ == direct.n_blocks_ == 5
    np.testing.assert_array_equal(gathered.predict_proba(X), direct.predict_proba(X))


@every_classifier
def test_fit_starts_afresh_and_learns_the_tail(kind):
    X, y = numeric_stream(1030)
    model = make(kind, block_size=500).fit(*messy_stream(200)).fit(X, y)
    assert model.n_rows_ == 1030
    assert not hasattr(model, "feature_names_in_")
    fresh = make(kind, block_size=500).fit(X, y)
    np.testing.assert_array_equal(model.predict_proba(X), fresh.predict_proba(X))


@every_classifier
def test_frames_of_any_library_and_object_arrays_agree(kind):
    X, y = messy_stream(400)
    X = X.drop(columns="shop")
    expected = make(kind).fit(X, y).predict_proba(X)
    for same in (pl.from_pandas(X), X.to_numpy(dtype=object)):
        np.testing.assert_allclose(make(kind).fit(same, y).predict_proba(same), expected)


@every_classifier
@pytest.mark.parametrize(("scale", "offset"), [(1e-150, 0), (1e-9, 0), (1, 1.7e9), (1e60, 0)])
def test_any_scale_or_offset(kind, scale, offset):
    X, y = numeric_stream(1500)
    X = X * scale + offset
    assert learn_in_calls(make(kind), X[:1000], y[:1000], 250).score(X[1000:], y[1000:]) > 0.9


@every_classifier
def test_categorical_features_makes_numbers_nominal(kind):
    rng = np.random.default_rng(0)
    codes = rng.integers(6, size=(600, 2))
    declared = make(kind, categorical_features=[0, 1]).fit(codes, codes[:, 0] % 2)
    as_text = make(kind).fit(codes.astype(str), codes[:, 0] % 2)
    np.testing.assert_array_equal(
        declared.predict_proba(codes), as_text.predict_proba(codes.astype(str))
    )
    assert declared.score(codes, codes[:, 0] % 2) > 0.9


@every_classifier
def test_an_identifier_column_does_no_harm(kind):
    X, y = numeric_stream(2000)
    frame = pd.DataFrame(X).add_prefix("x").assign(id=[f"row {i}" for i in range(2000)])
    model = learn_in_calls(make(kind), frame[:1500], y[:1500], 500)
    assert model.score(frame[1500:], y[1500:]) > 0.9


@every_classifier
def test_sparse_input_is_learned_or_refused_by_name(kind):
    X, y = numeric_stream(600)
    if get_tags(kind()).input_tags.sparse:
        assert make(kind).fit(sparse.csr_array(X), y).score(sparse.csr_array(X), y) > 0.9
        return
    with pytest.raises(ValueError, match="Sparse"):
        kind().fit(sparse.csr_array(X), y)


@every_classifier
def test_ordinary_blocks_all_learn_and_go_on(kind):
    X, y = numeric_stream(3000)
    zeros, ones = np.flatnonzero(y == 0), np.flatnonzero(y == 1)
    calls = [[ones[0]], [zeros[0]], np.arange(300), zeros[:150], [*zeros[150:300], ones[1]]]
    model = make(kind)
    for rows in [*calls, ones[:120], [5]]:
        assert_proper_probabilities(model.partial_fit(X[rows], y[rows]), X[:50])
    assert_proper_probabilities(model.partial_fit(np.full((100, 4), np.nan), y[:100]), X[:50])
    assert learn_in_calls(model, X[:2500], y[:2500], 250).score(X[2500:], y[2500:]) > 0.9


@every_classifier
def test_a_stream_that_opens_with_one_class_and_no_values(kind):
    X, y = numeric_stream(200)
    model = make(kind).partial_fit(np.full((150, 4), np.nan), ["only"] * 150)
    assert set(model.predict(X)) == {"only"}
    assert_proper_probabilities(model.partial_fit(X, np.array(["a", "z"])[y]), X)
