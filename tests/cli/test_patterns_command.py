"""`skstream-ep patterns`, and the samples that patterns are mined from."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest

from skstream_ep import CEEPClassifier, JEPClassifier
from skstream_ep.cli._samples import NewestRows, RandomRows


@pytest.mark.parametrize(
    "name, model",
    [("ceep", partial(CEEPClassifier, min_support=0.05, min_growth=2)), ("jep", JEPClassifier)],
)
def test_the_patterns_are_the_model_s(command, orders, name, model):
    flags = ["--model", name, "--set", "max_length=2", "--top", 0, "--output", "p.csv", "--json"]
    printed = json.loads(command("patterns", "orders.csv", *flags).out)
    mined = model(max_length=2).fit(orders.drop(columns="fraud"), orders["fraud"]).patterns_
    for table in printed, pd.read_csv("p.csv").to_dict("records"):
        supports = {(row["pattern"], row["class"]): row["support"] for row in table}
        assert supports == pytest.approx(mined.set_index(["pattern", "class"])["support"].to_dict())


def test_the_strongest_of_each_class_are_printed(command, orders):
    lines = command("patterns", "orders.csv", "--top", 1).out.splitlines()
    assert lines[0].startswith("orders.csv: 2 of ")
    assert [line.split()[0] for line in lines[2:5]] == ["class", "no", "yes"]
    assert lines[4].endswith("channel = web")


def test_a_long_file_is_sampled_throughout(command, orders, monkeypatch):
    monkeypatch.setattr("skstream_ep.cli._samples.MAX_SAMPLE_ROWS", 400)
    orders.sort_values("fraud").to_csv("orders.csv", index=False)
    out = command("patterns", "orders.csv").out
    assert "in 400 rows drawn at random from 1,200" in out and "\nyes " in out


def test_one_class_is_refused(command, orders):
    orders.assign(fraud="no").to_csv("orders.csv", index=False)
    status, _, err = command("patterns", "orders.csv")
    assert status == 1 and "Every row has the class 'no'" in err


def test_a_cut_search_is_told(command, orders):
    err = command("patterns", "orders.csv", "--set", "max_candidates=1").err
    assert "gave up its weakest candidates" in err


def numbered_blocks():
    for start in range(0, 20_000, 700):
        rows = np.arange(start, min(start + 700, 20_000))
        yield pd.DataFrame({"row": rows}), np.where(rows % 10, rows % 2, None)


def test_the_random_sample_is_uniform_ordered_and_labelled(monkeypatch):
    monkeypatch.setattr("skstream_ep.cli._samples.MAX_SAMPLE_ROWS", 2000)
    sample = RandomRows(1, seed=0)
    for block in numbered_blocks():
        sample.add(*block)
    X, y = sample.rows()
    assert (len(y), sample.n_seen, y.dtype.kind) == (2000, 18_000, "i")
    assert X["row"].is_monotonic_increasing and (X["row"] % 2 == y).all()
    assert np.bincount(X["row"] // 5000) == pytest.approx(500, abs=70)


def test_the_newest_rows_are_the_last_labelled_ones():
    newest = NewestRows(1)
    for block in numbered_blocks():
        newest.add(*block)
    assert newest.rows()[0]["row"].tolist() == [i for i in range(20_000) if i % 10][-5000:]
