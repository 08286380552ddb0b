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


def test_a_lower_loss_ranks_first(comparison):
    losses = comparison.summary("brier_score").drop(index="sgd")
    assert losses.loc["nb", "sea"] < losses.loc["bits", "sea"]
    assert (
        losses.mean_rank["nb"] < losses.mean_rank["bits"] < comparison.ranks("brier_score")["sgd"]
    )


def test_wilcoxon_tests_equal_scipys_and_are_corrected_by_holms_rule():
    comparison = prequential(MODELS, STREAMS["sea"], seeds=9)
    scores = comparison.scores().pivot(index="seed", columns="model", values="accuracy")
    tests = comparison.wilcoxon().set_index(["first", "second"])
    assert tests.loc["nb", "twin"].p_value == 1
    for first, second in tests.index.drop([("nb", "twin")]):
        expected = stats.wilcoxon(scores[first], scores[second]).pvalue
        assert tests.p_value[first, second] == pytest.approx(expected)
    ascending = sorted(tests.p_value)
    holm = [min(1, max((6 - j) * ascending[j] for j in range(i + 1))) for i in range(6)]
    assert sorted(tests.p_holm) == pytest.approx(holm)
    assert tests.loc["nb", "bits"][["wins", "losses", "significant"]].tolist() == [9, 0, True]
    assert comparison.wilcoxon(control="bits").second.tolist() == ["sgd", "nb", "twin"]


def test_tables_give_the_mean_and_deviation_over_the_seeds(comparison):
    runs = 100 * comparison.scores().query("stream == 'sea' and model == 'nb'").accuracy.to_numpy()
    assert 100 * comparison.std().loc["nb", "sea"] == pytest.approx(runs.std(ddof=1))
    cell = f"{runs.mean():.1f} ± {runs.std(ddof=1):.1f}"
    assert comparison.to_markdown().splitlines()[2].split(" | ")[2] == f"**{cell}**"
    row = comparison.to_latex().splitlines()[4]
    assert row.split(" & ")[2] == r"\textbf{" + cell.replace("±", r"$\pm$") + "}"


def test_names_stay_text_in_markdown_and_latex():
    name = "[_a_b|<i>\n50% \\x&"
    result = prequential({name: GaussianNB()}, *STREAMS["plane"])
    assert r"| \[\_a_b\|&lt;i&gt; 50% \\x&amp; |" in result.to_markdown(["accuracy"])
    expected = r"{[}\_a\_b\textbar{}\textless{}i\textgreater{} 50\% \textbackslash{}x\& &"
    assert expected in result.to_latex()
