"""The HTML report, read back with a parser."""

import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.naive_bayes import BernoulliNB, GaussianNB

from skstream_ep import C45Classifier, CEEPClassifier, precision_at, prequential
from skstream_ep.evaluation import METRICS, html_report
from skstream_ep.report.conclusion import conclusion, p_value_of_lead
from skstream_ep.report.tables import strongest
from skstream_ep.streams import SEA, ConceptSequence
from tests.evaluation.doubles import Parrot

MARKUP = "\"'><script>alert(1)</script> $x_$ &amp;"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts, self.tables = [], [], [], {}
        self._cells = None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes
        if tag == "table":
            self._rows = []
            self.tables.setdefault(dict(attributes)["class"].split()[0], []).append(self._rows)
        elif tag == "tr":
            self._rows.append([])
        elif tag in ("td", "th"):
            self._cells = self._rows[-1]
            self._cells.append("")

    def handle_endtag(self, tag):
        self._cells = None

    def handle_data(self, data):
        self.texts.append(" ".join(data.split()))
        if self._cells:
            self._cells[-1] += data


@pytest.fixture(scope="module")
def result():
    class Blocks(list):
        drift_points = [600]

    blocks = Blocks(
        (X.add_prefix(MARKUP), np.where(y, MARKUP, "=1+1"))
        for X, y in ConceptSequence([SEA(0), SEA(2)], 600).blocks(200, 1200, as_frame=True)
    )
    broken = C45Classifier(categorical_features=[MARKUP])
    with pytest.warns(RuntimeWarning, match="broken"):
        return prequential(
            {"broken": broken, MARKUP: CEEPClassifier(), "nb": GaussianNB()},
            blocks,
            metrics={MARKUP: lambda y, p: p.mean()},
        )


@pytest.fixture(scope="module")
def page(result):
    return Page(html_report(result, title=MARKUP, metric="recall"))


def test_models_are_ranked_by_the_metric(result, page):
    heading, *rows = page.tables["ranking"][0]
    recall = result.summary()["recall"]
    order = [*recall[[MARKUP, "nb"]].sort_values(ascending=False).index, "broken"]
    places = [f"1. {order[0]}", f"2. {order[1]}", "broken", "majority", "last_label"]
    assert [row[0] for row in rows] == places
    assert rows[0][heading.index("recall")] == f"{recall[order[0]]:.1%}"
    assert any(text.startswith("broken failed: ValueError") for text in page.texts)


def test_each_metric_and_curve_has_a_chart(page):
    labels = [value for name, value in page.attributes if name == "aria-label"]
    assert labels[0] == "recall over time"
    assert len(set(labels)) == len(METRICS) + 1 + 4
    assert any("where the stream's concept changes" in text for text in page.texts)


def test_confusion_matrices_and_patterns_are_the_result_s(result, page):
    best = page.tables["ranking"][0][1][0].removeprefix("1. ")
    counts = [[int(cell) for cell in row[1:]] for row in page.tables["matrix"][0][1:]]
    assert counts == result.confusion_matrix(best).to_numpy().tolist()
    shown = {row[-1] for row in page.tables["patterns"][0][1:]}
    assert shown and shown <= set(result.models[MARKUP].patterns_["pattern"])
    assert not any("separate miner" in text for text in page.texts)


def test_text_stays_text_and_nothing_is_loaded(page):
    assert not {"script", "link", "img", "iframe"} & set(page.tags)
    assert page.texts.count(MARKUP) >= 10
    assert page.tables["matrix"][0][0][1:] == [MARKUP, "=1+1"]
    links = [value for name, value in page.attributes if name.endswith(("href", "src"))]
    assert all(link.startswith("#") for link in links)


def test_the_rarest_of_many_classes_are_merged():
    y = np.tile(np.r_[np.arange(40), np.arange(16, 40)], 10)
    X = (y + np.random.default_rng(0).normal(0, 0.5, len(y)))[:, None]
    result = prequential(GaussianNB(), X, y, block_size=320)
    page = Page(html_report(result, subtitle="Forty classes", patterns={}))
    heading, *rows = page.tables["matrix"][0]
    assert heading[1:] == [*map(str, range(16, 40)), "16 others"]
    assert [sum(int(cell or 0) for cell in row[1:]) for row in rows] == [10] * 24 + [80]
    assert "Forty classes" in page.texts and "Top patterns" not in page.texts


def test_strength_weighs_support_by_growth():
    patterns = pd.DataFrame(
        {"class": list("baaa"), "support": [0.1, 0.1, 0.5, 0.4], "growth_rate": [2, np.inf, 2, 9]}
    )
    assert strongest(patterns).index.tolist() == [3, 2, 1, 0]
    assert strongest(patterns, 1).index.tolist() == [3, 0]


class Blurred(Parrot):
    """Sees the risk in the first column through the noise in another."""

    def __init__(self, noise=1, amount=1.0):
        self.noise, self.amount = noise, amount

    def predict_proba(self, X):
        X = np.asarray(X)
        risk = 1 / (1 + np.exp(-X[:, 0] - self.amount * X[:, self.noise]))
        return np.c_[1 - risk, risk]

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


def back_test(models, n_days=30, wrap=pd.DataFrame, **options):
    rng, n_rows = np.random.default_rng(0), 500 * n_days
    X = {
        "risk": rng.normal(-6, 2, n_rows),
        "a": rng.normal(size=n_rows),
        "b": rng.normal(size=n_rows),
    }
    y = (rng.logistic(size=n_rows) < X["risk"]).astype(int)
    when = pd.Timestamp("2024-03-01") + pd.to_timedelta(np.arange(n_rows) // 500, "D")
    return prequential(models, wrap(X), y, time=when, period="1D", **options)


def test_a_rare_class_is_ranked_by_average_precision_over_dates():
    result = back_test({"poor": Blurred(1, 3), "good": Blurred(1, 0)}, delay="7D")
    mined = pd.DataFrame(
        {"class": [1], "support": [0.5], "growth_rate": [3.0], "pattern": ["a > 1"]}
    )
    page = Page(html_report(result, patterns={"Mined": mined}))
    text = " ".join(filter(None, page.texts))
    poor, good = 100 * result.summary(baselines=False).average_precision
    opening = f"good is best, by {good - poor:.1f} points: {good:.1f}% average precision, against"
    assert text.index(opening) < text.index("That lead is beyond noise") < text.index("accuracy")
    assert "Labels arrived 7 days late" in text
    assert "23 days from 8 March 2024 to 30 March 2024" in text
    assert any(re.fullmatch(r"\d\d Mar", text) for text in page.texts) and "Rows" not in page.texts
    assert "From a separate miner" in text
    assert page.tables["features"][0] == [["risk", "", "100.0%"]]
    assert [row[0] for row in page.tables["features"][1]] == ["a", "risk"]


@pytest.mark.parametrize("wrap", [pl.DataFrame, pa.table, lambda X: pd.DataFrame(X).to_numpy()])
def test_shuffling_finds_the_columns_that_a_model_uses(wrap):
    shares = back_test(Blurred(2, 0.5), 3, wrap).feature_importances()
    assert shares.index.tolist() in (["risk", "b", "a"], ["x0", "x2", "x1"])
    assert shares.iloc[-1] == 0


@pytest.mark.parametrize(
    ("models", "options", "words"),
    [
        ([Blurred(1), Blurred(2)], {}, "could be noise"),
        ([Blurred(), Blurred()], {}, "are level"),
        ([Blurred(1, 0), Blurred(1, 3)], {"n_days": 4}, "days are too few"),
        ([Blurred(1, 3), Blurred(1, 0)], {"metrics": "log_loss"}, "blurred-2 is best"),
        ([Blurred(1, 0)], {"metrics": precision_at(10)}, "With 10 alerts each day"),
        ([Blurred(1, 9)], {"metrics": "accuracy"}, "does not beat a simple rule"),
        ([Blurred(1, 9), Blurred(1, 20)], {"metrics": "accuracy"}, "no model"),
    ],
)
def test_the_conclusion_claims_no_more_than_was_found(models, options, words):
    assert words in " ".join(conclusion(back_test(models, **options)))


def test_leads_that_wander_about_zero_are_seldom_called_real():
    rng = np.random.default_rng(0)
    leads = [np.convolve(rng.normal(size=104), np.ones(5), "valid") for _ in range(1000)]
    found = [p_value_of_lead(each * np.sign(each.mean())) <= 0.05 for each in leads]
    assert 0.02 < np.mean(found) < 0.09


def test_a_comparison_has_its_own_report():
    models = {"bits": BernoulliNB(), MARKUP: GaussianNB()}
    streams = {
        f"{MARKUP} {i}": lambda seed, i=i: SEA(i % 4, random_state=seed).take(400) for i in range(6)
    }
    comparison = prequential(models, streams, seeds=2)
    page = Page(html_report(comparison))
    assert page.tables["ranking"][0][1] == [f"{MARKUP} 0", *comparison.table().iloc[0]]
    assert page.tables["ranking"][1][1][:3] == [f"bits against {MARKUP}", "0", "6"]
    assert any(text.startswith(f"{MARKUP} ranks best by accuracy") for text in page.texts)
    assert "That difference is beyond noise (p = 0.031, after Holm's correction)." in page.texts
    assert "script" not in page.tags
