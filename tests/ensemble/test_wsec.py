import joblib
import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import binomtest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from skstream_ep import AWEClassifier, WSECClassifier, kernel_mean_matching, prequential
from skstream_ep.shift import kmm
from tests.contract import assert_proper_probabilities, messy_stream
from tests.ensemble.block_streams import concept_blocks, learned, score_on


class Reader(ClassifierMixin, BaseEstimator):
    """Predicts by copying the column whose number its training rows hold last."""

    def fit(self, X, y):
        self.classes_, self.column_ = np.unique(y), int(X[0, -1])
        return self

    def predict(self, X):
        return X[:, self.column_].astype(int)


def with_errors(n_wrong, **parameters):
    """A model whose members err on these many of the newest block's 200 rows."""
    y = np.arange(200) % 2
    answers = [y ^ (np.arange(200) < n) for n in n_wrong]
    blocks = [(np.column_stack([*answers, np.full(200, i)]), y) for i in range(len(n_wrong))]
    return learned(WSECClassifier(Reader(), **parameters), blocks)


def parabola_blocks(swing, n_blocks=10, n_rows=300):
    rng = np.random.default_rng(0)
    for block in range(n_blocks):
        X = rng.normal([swing * (-1) ** block, 1], [1, 1.5], (n_rows, 2))
        yield X, (X[:, 1] > X[:, 0] ** 2).astype(int)


def test_the_printed_rule_is_the_papers_interval():
    # 0.1 +- 1.96 sqrt(0.1 * 0.9 / 200) spans 11.7 to 28.3 rows of 200.
    model = with_errors([11, 12, 28, 29, 20], selection="printed")
    assert model.weights_.tolist() == [0, 1, 1, 0, 1]
    assert with_errors([1, 0], selection="printed").weights_.tolist() == [0, 1]


@pytest.mark.parametrize("alpha", [0.05, 0.001])
@pytest.mark.parametrize("n_wrong", [0, 20, 90])
def test_the_default_accepts_up_to_the_top_of_wilsons_interval(n_wrong, alpha):
    top = int(200 * binomtest(n_wrong, 200).proportion_ci(1 - alpha, "wilson").high)
    assert top > n_wrong
    assert with_errors([0, top, top + 1, n_wrong], alpha=alpha).weights_.tolist() == [1, 1, 0, 1]


def test_a_member_that_misses_a_small_class_is_rejected():
    y = 1 * (np.arange(200) >= 190)
    blind, noisy = np.zeros(200), y ^ (np.arange(200) < 10)  # ten errors each
    blocks = [(np.column_stack([blind, noisy, np.full(200, i)]), y) for i in (0, 1, 1)]
    assert learned(WSECClassifier(Reader()), blocks).weights_.tolist() == [0, 1, 1]


def test_a_run_of_one_class_does_not_outvote_those_who_know_both():
    model = learned(WSECClassifier(), concept_blocks([0] * 2, noise=0))
    for X, y in concept_blocks([0] * 30, noise=0, seed=1):
        model.partial_fit(X[X[:, 0] < 0.45], y[X[:, 0] < 0.45])
    assert len(model.estimators_) == 2
    assert score_on(model, 0) > 0.95


def test_rows_that_resemble_their_neighbours_do_not_leave_the_newest_member_alone():
    rng = np.random.default_rng(0)
    y = np.arange(10_000) // 300 % 2
    X = 0.7 * y[:, None] + lfilter([0.14], [1, -0.99], rng.normal(size=(10_000, 5)), axis=0)
    model, rows = WSECClassifier(), np.split(np.arange(10_000), 20)
    voters = [model.partial_fit(X[block], y[block]).weights_.sum() for block in rows]
    assert np.mean(voters) > 1.8  # it is 1.05 with folds dealt row by row
    models = {"wsec": WSECClassifier(), "awe": AWEClassifier()}
    accuracy = prequential(models, X, y, block_size=500, adapt=False).summary().accuracy
    assert accuracy["wsec"] > accuracy["awe"] - 0.01


def test_without_selection_the_whole_window_votes():
    model = with_errors([5, 200, 100, 0], selection=None, n_estimators=3)
    assert [member.column_ for member in model.estimators_] == [1, 2, 3]
    assert model.weights_.tolist() == [1, 1, 1]


def test_the_vote_is_unweighted_and_probabilities_only_break_ties():
    model = learned(WSECClassifier(selection=None), concept_blocks([0, 1, 2, 3]))
    X = np.random.default_rng(1).random((500, 4))
    votes = sum(member.predict(X) for member in model.estimators_)
    mean = np.mean([member.predict_proba(X)[:, 1] for member in model.estimators_], axis=0)
    np.testing.assert_array_equal(model.predict(X), np.where(votes == 2, mean > 0.5, votes > 2))


def test_old_members_are_rejected_at_a_drift_and_return_with_their_concept():
    model = learned(WSECClassifier(), concept_blocks([0] * 5 + [1] * 3, 500))
    assert len(model.estimators_) == 8
    assert not model.weights_[:5].any()
    assert score_on(model, 1) > 0.97
    learned(model, concept_blocks([0], 500, seed=1))
    assert model.weights_[:5].sum() >= 4
    assert not model.weights_[5:8].any()
    assert score_on(model, 0) > 0.97


def test_adapt_retrains_only_the_newest_member_with_kmm_weights():
    *blocks, (X, y), (X_next, _) = parabola_blocks(0.5, 4)
    model = learned(WSECClassifier(LogisticRegression()), [*blocks, (X, y)])
    before = model.estimators_
    assert model.adapt(X_next) is model
    expected = LogisticRegression().fit(X, y, sample_weight=kernel_mean_matching(X, X_next))
    np.testing.assert_allclose(model.estimators_[-1].coef_, expected.coef_, rtol=0.02)
    assert model.estimators_[:-1] == before[:-1]


@pytest.mark.parametrize("swing", [0.75, 0])
def test_adapt_pays_under_shift_and_is_harmless_without(swing):
    X, y = map(np.concatenate, zip(*parabola_blocks(swing), strict=True))
    models = {"wsec": WSECClassifier(LogisticRegression())}
    plain, adapted = (
        1 - prequential(models, X, y, block_size=300, adapt=adapt).summary().accuracy["wsec"]
        for adapt in (False, True)
    )
    assert adapted < (0.8 * plain if swing else plain + 0.01)


def test_adapt_resamples_for_a_member_that_takes_no_weights():
    [(X, y), (X_next, _)] = parabola_blocks(1, 2)
    model = WSECClassifier(KNeighborsClassifier()).fit(X, y).adapt(X_next)
    assert X[:, 0].mean() > 0.8
    assert model.estimators_[-1]._fit_X[:, 0].mean() < -0.3


def test_adapt_does_not_add_up_or_change_what_is_learned():
    blocks = list(parabola_blocks(1, 5))
    X = blocks[1][0]
    plain, adapted = (learned(WSECClassifier(), blocks[:3]) for _ in range(2))
    once = adapted.adapt(X).predict_proba(X)
    assert not np.array_equal(once, plain.predict_proba(X))
    np.testing.assert_array_equal(adapted.adapt(X + 1).adapt(X).predict_proba(X), once)
    np.testing.assert_array_equal(adapted.adapt(X[:5]).predict_proba(X), plain.predict_proba(X))
    learned(adapted.adapt(X), blocks[3:]), learned(plain, blocks[3:])
    np.testing.assert_array_equal(adapted.predict_proba(X), plain.predict_proba(X))


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_adapt_takes_messy_columns_and_rows_far_from_the_block():
    X, y = messy_stream(900)
    model = WSECClassifier(block_size=200).partial_fit(X[:50], y[:50])
    assert_proper_probabilities(model.adapt(X[500:]), X)
    model.partial_fit(X[50:500], y[50:500])  # a new class and new categories are still gathered
    for target in (X[500:], X[500:].assign(size=1e9), X.iloc[[0] * 40]):
        assert_proper_probabilities(model.adapt(target), X)


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
def test_a_failed_adapt_changes_nothing(monkeypatch):
    [(X, y), (X_next, _)] = parabola_blocks(1, 2)
    with pytest.raises(NotFittedError):
        WSECClassifier().adapt(X)
    model = WSECClassifier().fit(X, y).adapt(X_next)
    before = joblib.hash(model)
    with pytest.raises(ValueError, match="features"):
        model.adapt(X[:, :1])
    monkeypatch.setitem(kmm.SOLVER_OPTIONS, "OSQP", {"max_iter": 1})
    with pytest.raises(RuntimeError, match="OSQP"):
        model.adapt(X_next)
    assert joblib.hash(model) == before
