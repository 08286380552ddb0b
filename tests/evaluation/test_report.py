"""The HTML report, read back with a parser."""

from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

from skstream_ep import C45Classifier, CEEPClassifier, prequential
from skstream_ep.evaluation import METRICS, html_report
from skstream_ep.report.tables import strongest
from skstream_ep.streams import SEA, ConceptSequence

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
        self.texts.append(data)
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
        return prequential({"broken": broken, MARKUP: CEEPClassifier(), "nb": GaussianNB()}, blocks)


@pytest.fixture(scope="module")
def page(result):
    return Page(html_report(result, title=MARKUP, metric="recall"))


def test_models_are_ranked_by_the_metric(result, page):
    heading, *rows = page.tables["ranking"][0]
    recall = result.summary()["recall"]
    order = [*recall[[MARKUP, "nb"]].sort_values(ascending=False).index, "broken"]
    assert [row[1] for row in rows] == [*order, "majority", "last_label"]
    assert [row[0] for row in rows] == ["1", "2", "", "", ""]
    assert rows[0][heading.index("recall")] == f"{100 * recall[order[0]]:.1f}"
    assert any(text.startswith("broken failed: ValueError") for text in page.texts)


def test_each_metric_has_a_chart_with_the_drifts(page):
    assert page.tags.count("svg") == page.texts.count("drift") == len(METRICS)
    assert page.attributes[page.attributes.index(("checked", "True")) - 1] == ("id", "recall")


def test_confusion_matrices_and_patterns_are_the_result_s(result, page):
    best = page.tables["ranking"][0][1][1]
    counts = [[int(cell) for cell in row[1:]] for row in page.tables["matrix"][0][1:]]
    assert counts == result.confusion_matrix(best).to_numpy().tolist()
    shown = {row[-1] for row in page.tables["patterns"][0][1:]}
    assert shown and shown <= set(result.models[MARKUP].patterns_["pattern"])


def test_text_stays_text_and_nothing_is_loaded(page):
    assert not {"script", "link", "img", "iframe"} & set(page.tags)
    assert page.texts.count(MARKUP) >= 2 + len(METRICS)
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
