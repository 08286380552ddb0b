import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import SGDClassifier
from sklearn.naive_bayes import BernoulliNB, GaussianNB

from skstream_ep import prequential
from skstream_ep.streams import LED, RBF, SEA, Hyperplane
from tests.evaluation.doubles import Spy

MODELS = {"sgd": SGDClassifier(), "nb": GaussianNB(), "twin": GaussianNB(), "bits": BernoulliNB()}
STREAMS = {
    "sea": lambda seed: SEA(noise=0.1, random_state=seed).blocks(200, 600),
    "plane": Hyperplane().take(600),
    "rbf": RBF().blocks(200, 600),
    "led": list(LED().blocks(200, 600)),
}


@pytest.fixture(scope="module")
def comparison():
    return prequential(MODELS, STREAMS, seeds=2, block_size=200)


def test_a_seed_reaches_the_model_and_the_stream(comparison):
    alone = prequential(SGDClassifier(random_state=1), STREAMS["sea"](1)).summary()
    together = comparison.results["sea", 1].summary()
    assert together.roc_auc["sgd"] == alone.roc_auc["sgd"]
    assert together.index.tolist() == [*MODELS, "majority", "last_label"]


def test_ranks_and_the_friedman_test_equal_scipys(comparison):
    means = comparison.scores().kappa.to_numpy().reshape(4, 2, 4).mean(axis=1)
    summary = comparison.summary("kappa")
    assert summary[list(STREAMS)].to_numpy() == pytest.approx(means.T)
    assert summary.mean_rank.tolist() == stats.rankdata(-means, axis=1).mean(axis=0).tolist()
    test = comparison.friedman("kappa")
    assert test[:2] == pytest.approx(tuple(stats.friedmanchisquare(*means.T)))
    # Nemenyi's tabulated values for four models, at 5% and 10%.
    for alpha, value in [(0.05, 2.569), (0.1, 2.291)]:
        difference = comparison.friedman(alpha=alpha).critical_difference
        assert difference == pytest.approx(value * np.sqrt(4 * 5 / (6 * 4)), abs=1e-3)


def test_a_lone_stream_is_ranked_seed_by_seed():
    comparison = prequential([GaussianNB(), BernoulliNB()], STREAMS["sea"], seeds=5)
    assert comparison.ranks().tolist() == [1, 2]
    assert comparison.friedman().statistic == 5


def test_the_plot_lists_the_models_from_the_best(comparison):
    ax = comparison.plot()
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert names == comparison.ranks().sort_values().index.tolist()
    plt.close(ax.figure)


def test_a_failed_model_or_stream_loses_no_other():
    X, y = STREAMS["plane"]
    streams = {"once": iter([(X, y)]), "broken": lambda seed: 1 / 0, "sea": STREAMS["sea"]}
    models = {"bad": Spy(fail_at=X[300, 0]), "nb": GaussianNB()}
    with pytest.warns(RuntimeWarning, match="failed"):
        comparison = prequential(models, streams, block_size=200)
    assert comparison.scores().accuracy.isna().tolist() == [True, False, True, True, False, False]
    assert "ZeroDivisionError" in comparison.errors["broken", None, "nb"]
    assert list(comparison.results["once", None].errors) == ["bad"]
    assert comparison.ranks().tolist() == [2, 1]


def test_a_stream_that_reads_once_cannot_serve_two_seeds():
    with pytest.raises(ValueError, match="only once"):
        prequential(GaussianNB(), iter(STREAMS["rbf"]), seeds=2)
