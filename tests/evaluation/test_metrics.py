import numpy as np
import pytest
from imblearn.metrics import geometric_mean_score
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.linear_model import Perceptron
from sklearn.naive_bayes import GaussianNB

from skstream_ep import prequential
from skstream_ep.evaluation import METRICS, _ranking
from skstream_ep.streams import RBF
from tests.evaluation.doubles import Parrot

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def reference(y, predicted, proba, classes, previous, positive):
    present = np.unique(y)
    averaging = {"average": "macro", "zero_division": np.nan}
    if positive is not None:
        averaging["labels"] = [positive]
    aucs = [
        metrics.roc_auc_score(y == label, proba[:, j])
        for j, label in enumerate(classes)
        if label in present and len(present) > 1 and positive in (None, label)
    ]
    accuracy, repeats = np.mean(y == predicted), np.mean(y == previous)
    return [
        metrics.accuracy_score(y, predicted),
        metrics.balanced_accuracy_score(y, predicted),
        metrics.cohen_kappa_score(y, predicted),
        (accuracy - repeats) / (1 - repeats) if repeats < 1 else np.nan,
        metrics.precision_score(y, predicted, **averaging),
        metrics.recall_score(y, predicted, **averaging),
        metrics.f1_score(y, predicted, **averaging),
        geometric_mean_score(y, predicted, labels=present) if len(present) > 1 else np.nan,
        np.mean(aucs) if aucs else np.nan,
    ]


@pytest.mark.parametrize(
    ("classes", "pos_label", "positive", "size", "n_rows"),
    [
        ([0, 1], None, 1, 100, 530),
        ([0, 1], 0, 0, 3, 40),
        (["a", "b", "c", "d"], None, None, 5, 362),
        (["a", "b", "c"], "b", "b", 50, 330),
    ],
)
def test_metrics_equal_scikit_learns(classes, pos_label, positive, size, n_rows):
    rng, classes = np.random.default_rng(0), np.array(classes)
    y = rng.choice(classes, n_rows)
    proba = (rng.dirichlet(np.ones(len(classes)), n_rows) + 0.2 * (y[:, None] == classes)).round(1)
    predicted, previous = classes[proba.argmax(axis=1)], np.roll(y, 1)

    def expected(rows):
        return reference(y[rows], predicted[rows], proba[rows], classes, previous[rows], positive)

    result = prequential(Parrot(), proba, y, block_size=size, pos_label=pos_label)
    assert result.pos_label == positive
    assert_allclose(result.summary().loc["parrot", list(METRICS)], expected(slice(size, None)))
    blocks = result.per_block(baselines=False)
    assert blocks.stop.tolist() == [*range(2 * size, n_rows, size), n_rows]
    for _, block in blocks.iloc[:: 1 + len(blocks) // 25].iterrows():
        values = block[list(METRICS)].astype(float)
        assert_allclose(values, expected(slice(block.start, block.stop)), atol=1e-12)
    assert_array_equal(
        result.confusion_matrix(), metrics.confusion_matrix(y[size:], predicted[size:])
    )


def test_the_positive_class_is_the_rarer_unless_one_is_1():
    proba, rare = np.full((100, 2), 0.5), np.arange(100) % 10 == 0
    assert prequential(Parrot(), proba, np.where(rare, "fraud", "ok")).pos_label == "fraud"
    assert prequential(Parrot(), proba, np.where(rare, 0, 1)).pos_label == 1
    assert prequential(Parrot(), proba, np.where(rare, "0", "1")).pos_label == "1"
    assert prequential(Parrot(), proba, rare).pos_label is True
    with pytest.warns(UserWarning, match="No scored row has pos_label=7"):
        prequential(Parrot(), proba, rare.astype(int), pos_label=7)


def test_margins_stand_in_for_probabilities():
    X, y = RBF().take(1000)
    model = Perceptron(shuffle=False)
    auc = prequential(model, X, y, block_size=500).summary().roc_auc.iloc[0]
    margins = model.partial_fit(X[:500], y[:500], classes=[0, 1]).decision_function(X[500:])
    assert auc == pytest.approx(metrics.roc_auc_score(y[500:], margins))


def test_scores_that_are_nan_give_no_auc():
    proba = np.full((100, 2), 0.5)
    proba[70] = np.nan
    assert np.isnan(prequential(Parrot(), proba, np.arange(100) % 2).summary().roc_auc.iloc[0])


@pytest.mark.parametrize(("limit", "tolerance"), [(2**21, 1e-12), (3000, 3e-4)])
def test_auc_with_a_late_class_and_past_the_memory_limit(monkeypatch, limit, tolerance):
    monkeypatch.setattr(_ranking, "MAX_EXACT_SCORES", limit)
    X, y = RBF(n_classes=3).take(60_000)
    y[:20_000] %= 2
    proba = GaussianNB().fit(X, y).predict_proba(X).round(3)
    proba[:20_500, 2] = 0
    ranking, wins = _ranking.Ranking(), np.zeros(3)
    for start in range(0, len(y), 500):
        columns = np.array([0, 1] if start < 20_000 else [0, 1, 2 if start > 20_000 else -1])
        ranking.add(proba[start : start + 500], columns, y[start : start + 500], wins)
    sizes = np.bincount(y)
    expected = [metrics.roc_auc_score(y == code, proba[:, code]) for code in range(3)]
    assert_allclose(ranking.wins(3) / (sizes * (len(y) - sizes)), expected, atol=tolerance)
    assert ranking._keys.size <= limit


def test_baselines_know_only_the_labels_that_the_models_got():
    y = np.array([0, 0, 1, 1, 1, 0, 1, 1, 1, 0, 0, 1])
    summary = prequential(Parrot(), np.ones((12, 2)), y, block_size=3).summary()
    assert summary.accuracy["majority"] == np.mean(y[3:] == np.repeat([0, 0, 1], 3))
    assert summary.accuracy["last_label"] == np.mean(y[3:] == np.repeat([1, 0, 1], 3))
    by_row = prequential(Parrot(), np.ones((12, 2)), y, block_size=1).summary()
    assert by_row.temporal_kappa["last_label"] == 0
