import pickle
from functools import partial

import numpy as np
import pytest
from imblearn.metrics import geometric_mean_score
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.linear_model import Perceptron

from skstream_ep import HoeffdingTreeClassifier, precision_at, prequential
from skstream_ep._data.block import widened
from skstream_ep.evaluation import METRICS, _ranking, _schedule, _scoreboard, f_beta
from skstream_ep.streams import RBF
from tests.evaluation.doubles import Parrot

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def reference(y, predicted, proba, classes, previous, positive, weight):
    """METRICS and F2. Only what is about a positive class that does not occur is NaN."""
    present, weighted = np.unique(y), {"sample_weight": weight}
    averaging = {"average": "macro", **weighted}
    if positive is not None:
        averaging |= {"labels": [positive], "zero_division": 0 if positive in y else np.nan}

    def ranked(score, least):
        values = [
            score(y == label, proba[:, j], **weighted)
            for j, label in enumerate(classes)
            if label in present and len(present) >= least and positive in (None, label)
        ]
        return np.mean(values) if values else np.nan

    accuracy, repeats = (np.average(y == each, weights=weight) for each in (predicted, previous))
    squares = np.square(proba - (y[:, None] == classes)).sum(axis=1)
    g_mean = geometric_mean_score(y, predicted, labels=present, **weighted)
    return [
        metrics.accuracy_score(y, predicted, **weighted),
        metrics.balanced_accuracy_score(y, predicted, **weighted),
        metrics.cohen_kappa_score(y, predicted, **weighted),
        (accuracy - repeats) / (1 - repeats) if repeats < 1 else np.nan,
        metrics.precision_score(y, predicted, **averaging),
        metrics.recall_score(y, predicted, **averaging),
        metrics.f1_score(y, predicted, **averaging),
        g_mean if len(present) > 1 else np.nan,
        ranked(metrics.roc_auc_score, 2),
        ranked(metrics.average_precision_score, 1),
        metrics.log_loss(y, proba, labels=classes, **weighted),
        np.average(squares, weights=weight)
        if len(classes) > 2
        else metrics.brier_score_loss(y, proba[:, 1], pos_label=classes[1], **weighted),
        metrics.fbeta_score(y, predicted, beta=2, **averaging),
    ]


def scored(n_rows, share=0.05, decimals=12):
    """Calibrated probabilities of two classes, and labels drawn from them."""
    rng = np.random.default_rng(0)
    risk = expit(rng.normal(np.log(share) - 2, 2, n_rows)).round(decimals)
    return np.column_stack([1 - risk, risk]), (rng.random(n_rows) < risk).astype(int)


@pytest.mark.parametrize(
    ("classes", "pos_label", "positive", "size", "n_rows", "is_weighted"),
    [
        ([0, 1], None, 1, 100, 530, False),
        ([0, 1], 0, 0, 3, 40, False),
        (["a", "b", "c", "d"], None, None, 5, 362, False),
        (["a", "b", "c"], "b", "b", 50, 330, False),
        ([0, 1], None, 1, 100, 330, True),
        ([0, 1, 2], None, None, 100, 330, True),
    ],
)
def test_metrics_equal_scikit_learns(
    monkeypatch, classes, pos_label, positive, size, n_rows, is_weighted
):
    monkeypatch.setattr(_scoreboard, "_BATCH_BLOCKS", 2)
    monkeypatch.setattr(_schedule, "_STRETCH_SCORES", 150)
    rng, classes = np.random.default_rng(0), np.array(classes)
    y, weight = rng.choice(classes, n_rows), rng.exponential(size=n_rows) ** is_weighted
    ones = np.ones(len(classes))
    votes = [rng.multinomial(10, rng.dirichlet(ones + (label == classes))) for label in y]
    proba = np.array(votes) / 10
    predicted, previous = classes[proba.argmax(axis=1)], np.roll(y, 1)

    def expected(at):
        return reference(
            y[at], predicted[at], proba[at], classes, previous[at], positive, weight[at]
        )

    options = {"pos_label": pos_label, "sample_weight": weight if is_weighted else None}
    result = prequential(Parrot(), proba, y, block_size=size, metrics=f_beta(2), **options)
    assert result.pos_label == positive
    assert_allclose(result.summary().loc["parrot", [*METRICS, "f2"]], expected(slice(size, None)))
    blocks = result.per_block(baselines=False)
    assert blocks.stop.tolist() == [*range(2 * size, n_rows, size), n_rows]
    for _, block in blocks.iloc[:: 1 + len(blocks) // 15].iterrows():
        values = block[[*METRICS, "f2"]].astype(float)
        assert_allclose(values, expected(slice(block.start, block.stop)), atol=1e-12)
    matrix = metrics.confusion_matrix(y[size:], predicted[size:], sample_weight=weight[size:])
    assert_allclose(result.confusion_matrix(), matrix)


def test_classes_that_are_never_predicted_lower_the_precision():
    y = np.tile(np.repeat(np.arange(5), [60, 37, 1, 1, 1]), 10)
    precision = prequential(Parrot(), np.eye(5)[y.clip(max=1)], y).summary().precision
    assert precision["parrot"] == pytest.approx((1 + 37 / 40) / 5)
    assert precision["majority"] == pytest.approx(0.6 / 5)


def test_precision_at_k_is_the_mean_over_the_blocks_of_their_top_rows():
    proba, y = scored(2030)
    result = prequential(
        Parrot(), proba, y, block_size=200, metrics=["precision_at_50", precision_at(7)]
    )
    for k in (7, 50):
        top = [at + np.argsort(-proba[at : at + 200, 1])[:k] for at in range(200, 2030, 200)]
        expected = [y[rows].mean() for rows in top]
        assert_allclose(result.per_block(baselines=False)[f"precision_at_{k}"], expected)
        assert result.summary().loc["parrot", f"precision_at_{k}"] == pytest.approx(
            np.mean(expected)
        )
        point = result.curve("alerts").set_index("budget").loc[k]
        assert point.caught == y[np.concatenate(top)].sum()
        assert point.alerts == len(np.concatenate(top))
        assert point.recall == pytest.approx(point.caught / y[200:].sum())


@pytest.mark.parametrize("tied", [[1, 0, 0, 0], [0, 0, 0, 1]])
def test_rows_that_tie_share_the_last_alerts_whatever_their_order(tied):
    risk, y = np.tile([0.9, 0.5, 0.5, 0.5, 0.5, 0.1], 2), np.tile([1, *tied, 0], 2)
    result = prequential(Parrot(), np.c_[1 - risk, risk], y, block_size=6, metrics=precision_at(3))
    assert result.summary().precision_at_3.tolist()[:2] == pytest.approx([(1 + 2 / 4) / 3, 2 / 6])


def test_curves_are_points_of_scikit_learns():
    proba, y = scored(6000, decimals=3)
    result = prequential(Parrot(), proba, y, block_size=1000)
    y, risk = y[1000:], proba[1000:, 1]
    false, true, thresholds = metrics.roc_curve(y, risk, drop_intermediate=False)
    roc = result.curve("roc")
    at = np.searchsorted(-thresholds, -roc.threshold, side="right") - 1
    assert len(roc) > 100
    assert_allclose(roc[["false_positive_rate", "recall"]], np.c_[false[at], true[at]])
    precision = metrics.precision_recall_curve(y, risk)[0][::-1]
    assert_allclose(result.curve("precision_recall").precision, precision[at])

    proba, y = scored(6000, share=1)
    bins = prequential(Parrot(), proba, y, block_size=1000).curve("calibration").query("bin >= 0.1")
    observed, predicted = calibration_curve(y[1000:], proba[1000:, 1], n_bins=10)
    assert_allclose(bins[["observed", "probability"]], np.c_[observed, predicted][1:])


def test_a_function_gets_the_positive_class_against_the_rest():
    proba, y = scored(1000)
    labels, functions = np.where(y, "fraud", "ok"), {"auc": metrics.roc_auc_score}
    result = prequential(Parrot(), proba[:, ::-1], labels, block_size=30, metrics=functions)
    assert result.summary().auc["parrot"] == pytest.approx(result.summary().roc_auc["parrot"])
    blocks = result.per_block(baselines=False)
    assert blocks.auc.isna().any()
    assert_allclose(blocks.auc, blocks.roc_auc)


def test_a_function_gets_every_class_if_none_is_positive():
    rng = np.random.default_rng(0)
    proba, y = rng.dirichlet(np.ones(3), 500), rng.choice(["c", "a", "b"], 500)
    top_two = partial(metrics.top_k_accuracy_score, k=2)
    result = pickle.loads(
        pickle.dumps(prequential(Parrot(), proba, y, metrics=[top_two, lambda *_: 7]))
    )
    summary = result.summary().loc["parrot"]
    assert summary["top_k_accuracy_score"] == top_two(y[50:], proba[50:])
    assert summary["lambda"] == 7


def test_a_function_that_fails_loses_no_other_score():
    with pytest.warns(RuntimeWarning, match="'bad' failed. ZeroDivisionError"):
        result = prequential(Parrot(), *scored(500), metrics={"bad": lambda *_: 1 / 0})
    assert result.summary().loc["parrot", ["bad", "roc_auc"]].isna().tolist() == [True, False]


@pytest.mark.parametrize("bad", ["acc", "f0", "precision_at_0", 3, [lambda *_: 0, lambda *_: 1]])
def test_bad_metrics_are_refused(bad):
    with pytest.raises(ValueError, match=r"Unknown metric|must be|Two metrics"):
        prequential(Parrot(), *scored(50), metrics=bad)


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
    auc, loss = prequential(model, X, y, block_size=500).summary().iloc[0][["roc_auc", "log_loss"]]
    assert np.isnan(loss)
    margins = model.partial_fit(X[:500], y[:500], classes=[0, 1]).decision_function(X[500:])
    assert auc == pytest.approx(metrics.roc_auc_score(y[500:], margins))


def test_scores_that_are_nan_give_no_auc():
    proba = np.full((100, 2), 0.5)
    proba[70] = np.nan
    assert np.isnan(prequential(Parrot(), proba, np.arange(100) % 2).summary().roc_auc.iloc[0])


@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_rare_class_is_ranked_closely_past_the_memory_limit(monkeypatch, is_weighted):
    monkeypatch.setattr(_ranking, "MAX_EXACT_SCORES", 2**16)
    proba, y = scored(400_000, share=0.003)
    weight = np.random.default_rng(1).exponential(size=len(y)) if is_weighted else np.ones(len(y))
    functions = {"mean": lambda y, risk, **_: risk.mean(), "count": lambda y, risk, **_: len(y)}
    options = {"metrics": functions, "sample_weight": weight if is_weighted else None}
    summary = prequential(Parrot(), proba, y, **options).summary().loc["parrot"]
    y, risk, weight = y[1000:], proba[1000:, 1], weight[1000:]
    for name in ("roc_auc", "average_precision"):
        exact = getattr(metrics, f"{name}_score")(y, risk, sample_weight=weight)
        assert summary[name] == pytest.approx(exact, abs=2e-4)
    assert summary["mean"] == pytest.approx(risk.mean(), rel=0.1)
    assert 2**13 < summary["count"] < 2**16


@pytest.mark.parametrize(("limit", "tolerance"), [(2**21, 1e-12), (3000, 3e-4)])
def test_a_late_class_scored_zero_until_it_came(monkeypatch, limit, tolerance):
    monkeypatch.setattr(_ranking, "MAX_EXACT_SCORES", limit)
    X, y = RBF(n_classes=3).take(60_000)
    y[:40_000] %= 2
    blocks, stream = [], zip(np.split(X, 30), np.split(y, 30), strict=True)
    result = prequential({"m": HoeffdingTreeClassifier()}, stream, on_block=blocks.append)
    proba = np.concatenate([widened(block.probabilities["m"][1], 3) for block in blocks[1:]])
    summary, is_class = result.summary().loc["m"], np.eye(3)[y[2000:]]
    assert summary.roc_auc == pytest.approx(metrics.roc_auc_score(is_class, proba), abs=tolerance)
    exact = metrics.average_precision_score(is_class, proba)
    assert summary.average_precision == pytest.approx(exact, abs=tolerance)
    assert summary.log_loss == pytest.approx(metrics.log_loss(y[2000:], proba))
    first = result.per_block(baselines=False).iloc[0]
    macro = metrics.recall_score(blocks[1].y, blocks[1].predictions["m"], average="macro")
    assert first.recall == pytest.approx(macro)


def test_the_majority_baseline_gives_the_class_shares_so_far():
    proba, y = scored(600, share=0.3)
    summary = prequential(Parrot(), proba, y, block_size=100).summary().loc["majority"]
    shares = np.repeat([y[:stop].mean() for stop in range(100, 600, 100)], 100)
    assert summary.log_loss == pytest.approx(metrics.log_loss(y[100:], shares))
    assert summary.brier_score == pytest.approx(metrics.brier_score_loss(y[100:], shares))
    assert (summary.roc_auc, summary.average_precision) == pytest.approx((0.5, y[100:].mean()))


def test_baselines_know_only_the_labels_that_the_models_got():
    y = np.array([0, 0, 1, 1, 1, 0, 1, 1, 1, 0, 0, 1])
    summary = prequential(Parrot(), np.ones((12, 2)), y, block_size=3).summary()
    assert summary.accuracy["majority"] == np.mean(y[3:] == np.repeat([0, 0, 1], 3))
    assert summary.accuracy["last_label"] == np.mean(y[3:] == np.repeat([1, 0, 1], 3))
    by_row = prequential(Parrot(), np.ones((12, 2)), y, block_size=1).summary()
    assert by_row.temporal_kappa["last_label"] == 0


@pytest.mark.filterwarnings("error")
def test_only_functions_that_take_weights_get_them():
    proba, y = scored(500, share=0.5)
    weight, functions = 1 + 5 * y, {"loss": metrics.log_loss, "mean": lambda y, risk: risk.mean()}
    found = prequential(Parrot(), proba, y, sample_weight=weight, metrics=functions).summary()
    expected = metrics.log_loss(y[50:], proba[50:], sample_weight=weight[50:]), proba[50:, 1].mean()
    assert_allclose(found.loc["parrot", ["loss", "mean"]], expected)


def test_a_loss_stays_a_loss_under_another_name():
    result = prequential(Parrot(), *scored(500), metrics={"brier": metrics.brier_score_loss})
    assert not result.metric("brier").greater_is_better


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"metrics": metrics.make_scorer(metrics.f1_score)}, "not a scorer"),
        ({"metrics": precision_at}, "function of labels and probabilities"),
        ({"metrics": {"rows": lambda y, risk: 0}}, "column 'rows'"),
        ({"pos_label": "1"}, "pos_label='1' cannot be one of labels such as 0"),
    ],
)
def test_what_could_never_be_scored_is_refused_at_once(options, cause):
    with pytest.raises(ValueError, match=cause):
        prequential(Parrot(), *scored(50), **options)


def test_the_alert_curve_has_each_budget_that_was_asked_for():
    result = prequential(Parrot(), *scored(2000, share=0.5), metrics=precision_at(25))
    point = result.curve("alerts").set_index("budget").loc[25]
    assert point.precision == pytest.approx(result.summary().precision_at_25["parrot"])


@pytest.mark.parametrize("late", [[0, 1], [0, 2], ["a", "b"]])
def test_every_class_that_may_yet_be_positive_is_ranked(monkeypatch, late):
    """The rarer class changes, or a third comes, long after the first batch was scored."""
    monkeypatch.setattr(_scoreboard, "_BATCH_BLOCKS", 2)
    X, y = RBF().take(3000)
    names = np.array(["a", "b"] if "a" in late else [0, 1])
    y = np.r_[names[y[:600] * (X[:600, 0] > 0.5)], np.array(late)[y[600:] | (X[600:, 0] > 0.3)]]
    stream, blocks = zip(np.split(X, 30), np.split(y, 30), strict=True), []
    result = prequential({"m": HoeffdingTreeClassifier()}, stream, on_block=blocks.append)
    classes = result.classes
    proba = np.concatenate([widened(b.probabilities["m"][1], len(classes)) for b in blocks[1:]])
    counted = [j for j, label in enumerate(classes) if result.pos_label in (None, label)]
    expected = [metrics.roc_auc_score(y[100:] == classes[j], proba[:, j]) for j in counted]
    assert result.summary().roc_auc["m"] == pytest.approx(np.mean(expected))
