"""`skstream-ep predict` and `drift` give what the loaded model and its monitor give."""

import csv
import io
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from sklearn.linear_model import SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler

from skstream_ep import AWEClassifier, StreamPipeline, ThresholdClassifier, load, save
from skstream_ep.drift import InputMonitor

M = ("--model-file", "m.skse")
PREDICT = ("predict", "new.csv", *M)
CELLS = ["007", "1.50", " a ", "NA", "", "1234567890123456789", 'x,"y"\nz', "-5", "+44 20 79", "é"]
FORMULAS = ["=1+1", "@SUM(A1)", "-2+3"]


@pytest.fixture
def new(command, orders, monkeypatch):
    """Unlabelled rows, saved as new.csv and scored in several blocks, and a model file."""
    monkeypatch.setattr("skstream_ep.cli._model_file._SCORED_ROWS", 250)
    assert command("learn", "orders.csv", *M, "--model", "awe", "--block-size", 300).status == 0
    orders.drop(columns="fraud").to_csv("new.csv", index=False)
    return orders.drop(columns="fraud")


def table(outcome):
    assert outcome.status == 0, outcome.err
    return pd.read_csv(io.BytesIO(outcome.out.encode()), engine="pyarrow")  # exact on floats


def relearn(command, *flags):
    Path("m.skse").unlink()
    assert command("learn", "orders.csv", *M, "--block-size", 300, *flags).status == 0
    return load("m.skse")


def test_every_form_of_output_holds_the_model_s_scores(command, new):
    model, before = load("m.skse"), Path("m.skse").read_bytes()
    expected = pd.DataFrame(model.predict_proba(new), columns=["probability_no", "probability_yes"])
    expected.insert(0, "prediction", model.predict(new))
    pd.testing.assert_frame_equal(table(command(*PREDICT)), expected, check_exact=True)
    readers = {"s.csv.gz": pd.read_csv, "s.tsv": pd.read_table, "s.parquet": pd.read_parquet}
    for name, read in readers.items():
        assert command(*PREDICT, "--output", name) == (0, "", "")
        pd.testing.assert_frame_equal(read(name), expected)
    assert Path("m.skse").read_bytes() == before


def test_columns_are_matched_by_name_in_any_format(command, orders, new):
    orders.assign(age=3)[["fraud", "channel", "age", "amount"]].to_parquet("t.parquet")
    outcome = command("predict", "t.parquet", *M)
    assert outcome.out == command(*PREDICT).out and "passing over 'age'" in outcome.err
    assert command("predict", "t.parquet", *M, "--drop", "age").err == ""


def test_an_absent_column_is_read_as_empty_on_request(command, new):
    new[["amount"]].to_csv("new.csv", index=False)
    assert "--allow-absent" in command(*PREDICT).err
    expected = load("m.skse").predict_proba(new.assign(channel=None))[:, 1]
    assert table(command(*PREDICT, "--allow-absent"))["probability_yes"].tolist() == list(expected)


def test_kept_cells_stay_as_written_but_run_no_formula(command, new):
    def kept(*flags):
        outcome = command(*PREDICT, "--keep", "=id", *flags)
        return [row[0] for row in csv.reader(io.StringIO(outcome.out, newline=""))], outcome.err

    new[:13].assign(**{"=id": CELLS + FORMULAS}).to_csv("new.csv", index=False)
    cells, err = kept()
    assert cells == ["'=id", *CELLS, *(f"'{formula}" for formula in FORMULAS)]
    assert "4 cells got a leading apostrophe" in err
    assert kept("--verbatim") == (["=id", *CELLS, *FORMULAS], "")
    kept("--output", "s.parquet")
    assert pd.read_parquet("s.parquet")["=id"].fillna("").tolist() == CELLS + FORMULAS


@pytest.mark.parametrize("kind", [pa.large_string(), pa.dictionary(pa.int32(), pa.string())])
def test_no_type_of_parquet_text_hides_a_formula(command, new, kind):
    rows = pa.Table.from_pandas(new[:3]).append_column("note", pa.array(FORMULAS, kind))
    parquet.write_table(rows.append_column("id", pa.array([2**62 + 1, None, 3])), "t.parquet")
    out = command("predict", "t.parquet", *M, "--keep", "note,id").out
    assert out.splitlines()[1].startswith(f'"\'=1+1",{2**62 + 1},')


def test_a_terminal_gets_a_table_without_control_characters(command, new, monkeypatch):
    class Terminal(io.BytesIO):
        def isatty(self):
            return True

    new[:2].assign(id=["\x1b[2J", "=1"]).to_csv("new.csv", index=False)
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(screen := Terminal(), "utf-8"))
    assert command(*PREDICT, "--keep", "id").status == 0
    lines = [line.split() for line in screen.getvalue().decode().splitlines()]
    assert [line[0] for line in lines] == ["id", r"\x1b[2J", "=1"]


def test_a_terminal_gets_a_progress_bar(command, new, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "new.csv:   0%|" in command(*PREDICT, "--output", "s.csv").err


@pytest.mark.parametrize("n_rows", [1, 70, 400, 5000])
@pytest.mark.parametrize("label", [None, "no"])
def test_top_is_the_head_of_a_stable_sort(command, new, n_rows, label):
    every = table(command(*PREDICT)).rename_axis("row").reset_index()
    expected = every.sort_values(f"probability_{label or 'yes'}", ascending=False, kind="stable")
    found = table(command(*PREDICT, "--top", n_rows, *(["--pos-label", label] if label else [])))
    assert found.to_numpy().tolist() == expected[:n_rows].to_numpy().tolist()


def test_the_threshold_decides_the_prediction(command, new):
    model = relearn(command, "--model", "hoeffdingtree", "--alert-rate", 0.4)
    found = table(command(*PREDICT))
    assert found["prediction"].tolist() == model.predict(new).tolist()
    assert (found["prediction"] == "yes").sum() > (found["probability_yes"] > 0.5).sum()


def test_adapt_holds_the_alert_rate_on_a_riskier_day(command, new):
    relearn(command, "--model", "hoeffdingtree", "--alert-rate", 0.1)
    pd.concat([new[new["amount"] > 60]] * 10).assign(channel="web").to_csv("new.csv", index=False)
    rates = [
        (table(command(*PREDICT, *f))["prediction"] == "yes").mean() for f in ([], ["--adapt"])
    ]
    assert rates[0] > 0.4 and rates[1] == pytest.approx(0.1, abs=0.04)


def test_reasons_are_the_model_s(command, new):
    model = relearn(command)
    found = table(command(*PREDICT, "--explain", 3))
    reasons = model.explain(new, top=2)
    for place in 0, 1:
        expected = reasons.groupby("row").nth(place)
        assert found[f"reason_{place + 1}"].tolist() == expected["feature"].tolist()
        np.testing.assert_allclose(found[f"contribution_{place + 1}"], expected["contribution"])
    assert found["reason_3"].isna().all()
    on_channel = found["reason_1"] == "channel"
    assert on_channel.any() and (found["value_1"] == new["channel"])[on_channel].all()


def test_a_pattern_model_gives_patterns_as_reasons(command, new):
    model = relearn(command, "--model", "ceepce")
    found = table(command(*PREDICT, "--explain", 1, "--top", 5))
    assert (
        found["reason_1"].tolist() == model.explain(new.iloc[found["row"]], 1)["pattern"].tolist()
    )


@pytest.mark.parametrize("flags", ["", "--keep amount", "--top 3 --explain 1"])
def test_a_day_without_rows_gives_the_usual_columns(command, new, flags):
    relearn(command, "--alert-rate", 0.1)
    usual = command(*PREDICT, *flags.split()).out.partition("\n")[0]
    new[:0].to_csv("new.csv", index=False)
    assert command(*PREDICT, *flags.split()) == (0, usual + "\n", "")
    assert command("drift", "new.csv", *M).status == 0


@pytest.mark.parametrize("named", [True, False], ids=["frame", "array"])
def test_a_model_from_python_is_used(command, orders, new, named):
    X = new if named else new[["amount"]].to_numpy()
    model = AWEClassifier().fit(X, orders["fraud"])
    save(model, "m.skse")
    pd.DataFrame(X).rename(columns={0: "amount"}).to_csv("new.csv", index=False)
    outcome = command(*PREDICT)
    assert table(outcome)["prediction"].tolist() == model.predict(X).tolist() and not outcome.err
    assert "--top needs --pos-label" in command(*PREDICT, "--top", 1).err
    assert "no history" in command("drift", "new.csv", *M).err


@pytest.mark.parametrize(
    "last",
    [SGDClassifier(random_state=0), ThresholdClassifier(GaussianNB(), alert_rate=0.5)],
    ids=["no probabilities", "threshold"],
)
def test_a_pipeline_predicts_by_its_own_rule(command, orders, new, last):
    model = StreamPipeline([("scale", StandardScaler()), ("last", last)])
    save(model.fit(new[["amount"]], orders["fraud"]), "m.skse")
    found = table(command(*PREDICT, "--drop", "channel"))
    assert found["prediction"].tolist() == model.predict(new[["amount"]]).tolist()
    assert ("probability_yes" in found) == hasattr(model, "predict_proba")


def test_drift_is_told_in_the_right_column_alone(command, new):
    status, out, _ = command("drift", "new.csv", *M)
    assert status == 0 and out.startswith("new.csv: 1,200 rows, no drift")
    new.assign(amount=100 * new["amount"]).to_csv("new.csv", index=False)
    status, out, _ = command("drift", "new.csv", *M, "--json")
    assert status == 3
    assert {row["column"]: row["drifted"] for row in json.loads(out)} == {
        "amount": True,
        "channel": False,
    }
    status, _, err = command(*PREDICT)
    assert status == 0 and "have moved ('amount'" in err and "channel" not in err


def test_drift_takes_a_monitor_saved_alone(command, new):
    save(InputMonitor().partial_fit(new), "m.skse")
    new.assign(channel=None).to_csv("new.csv", index=False)
    status, out, _ = command("drift", "new.csv", *M)
    assert status == 3 and "drift in 'channel'\n" in out
    assert "not a classifier" in command(*PREDICT).err


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("new.csv --model-file absent.skse", "absent.skse: No such file"),
        ("new.csv --model-file orders.csv", "orders.csv"),
        ("new.csv --model-file cut.skse", "cut.skse"),
        ("new.csv --output m.skse", "would overwrite the input m.skse"),
        ("new.csv --output s.xlsx", "must end in"),
        ("new.csv --keep id", "--keep 'id' is not a column"),
        ("new.csv --explain 1", "AWEClassifier gives no reasons"),
        ("new.csv --top 1 --pos-label maybe", "'maybe'"),
        ("bad.csv --keep prediction", "their own column 'prediction'"),
        ("worse.csv --output s.parquet", "line 30002"),
        ("worse.csv", "line 30002"),
    ],
)
def test_an_error_is_one_line_and_keeps_the_old_scores(command, new, folder, arguments, message):
    Path("s.csv").write_text("old")
    Path("cut.skse").write_bytes(Path("m.skse").read_bytes()[:-40])
    new.assign(prediction=1).to_csv("bad.csv", index=False)
    Path("worse.csv").write_text("amount,channel\n" + "1,web\n" * 30_000 + "much,web\n")
    before = folder()
    status, out, err = command("predict", *M, "--output", "s.csv", *arguments.split())
    assert (status, out, err.count("\n")) == (1, "", 1) and message in err
    assert folder() == before
