"""`skstream-ep learn` gives the model of one unbroken Python run, and never loses a file."""

import gzip
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from skstream_ep import (
    AWEClassifier,
    MultiHorizonClassifier,
    StreamPipeline,
    ThresholdClassifier,
    load,
    read_stream,
    save,
)
from skstream_ep.cli import main
from skstream_ep.io.model_file import read_model_file

M = ("--model-file", "m.skse")
AWE = (*M, "--model", "awe")


@pytest.fixture
def days(orders, tmp_path):
    """The orders as four files of 300 rows."""
    for day in range(4):
        orders[300 * day : 300 * day + 300].to_csv(tmp_path / f"{day}.csv", index=False)
    return [f"{day}.csv" for day in range(4)]


def in_python(model, paths, **options):
    for path in paths:
        for X, y in read_stream(path, **options):
            model.partial_fit(X, y)
    return model


def assert_same(model, other, orders):
    X = orders.drop(columns="fraud")
    np.testing.assert_array_equal(model.predict_proba(X), other.predict_proba(X))


def test_a_run_a_day_equals_one_python_run(command, orders, days):
    assert "Made m.skse" in command("learn", days[0], *M, "--block-size", 130).out
    for day in days[1:]:
        assert "Updated m.skse" in command("learn", day, *M).out
    twin = in_python(MultiHorizonClassifier(random_state=0), days, block_size=130)
    assert_same(load("m.skse"), twin, orders)


def test_later_files_are_read_as_the_first_was(command, orders, days):
    orders["shop"] = np.where(orders["channel"] == "web", "7", "A1")
    first = orders[:300].assign(id=range(300))[["fraud", "amount", "id", "shop"]]
    first.to_csv("first.csv", index=False)
    second = orders[orders["shop"] == "7"].assign(id=0)[["id", "shop", "amount", "fraud"]]
    second.to_csv("second.csv", index=False, sep=";", decimal=",")
    assert command("learn", "first.csv", *AWE, "--target", "fraud", "--drop", "id").status == 0
    assert command("learn", "second.csv", *M)[::2] == (0, "")
    twin = AWEClassifier(random_state=0)
    for rows in first, second:
        twin.partial_fit(rows[["amount", "shop"]], rows["fraud"])
    assert_same(load("m.skse"), twin, orders.drop(columns="channel"))


def test_a_script_may_repeat_its_flags(command, days):
    flags = [*AWE, "--target", "fraud", "--seed", 3, "--set", "estimator=ceep", "--drop", "channel"]
    flags += ["--set", "estimator__max_length=2", "--alert-rate", 0.1, "--pos-label", "yes"]
    for day in days[:2]:
        assert command("learn", day, *flags)[::2] == (0, "")
    assert load("m.skse").estimator_.n_rows_ == 600


def test_a_file_is_learned_once_under_any_name(command, days):
    Path("copy.csv.gz").write_bytes(gzip.compress(Path(days[0]).read_bytes()))
    assert command("learn", days[0], days[0], *AWE).out.count("skipped") == 1
    before = Path("m.skse").read_bytes()
    status, out, _ = command("learn", "copy.csv.gz", *M)
    assert status == 0 and "already learned as 0.csv" in out
    assert Path("m.skse").read_bytes() == before
    command("learn", days[0], *M, "--again")
    assert load("m.skse").n_rows_ == 600


def test_of_a_grown_file_only_the_new_rows_are_learned(command, orders, days):
    for n_rows in 300, 600, 900:
        orders[:n_rows].to_csv("log.csv", index=False)
        out = command("learn", "log.csv", *AWE).out
    assert "learned 300 rows" in out and "skipped the first 600" in out
    assert_same(load("m.skse"), in_python(AWEClassifier(random_state=0), days[:3]), orders)


def test_a_file_that_is_still_being_written_is_refused(command, days, monkeypatch):
    def grow(*_):
        with open(days[0], "a") as file:
            file.write("1,web,no\n")

    monkeypatch.setattr("skstream_ep.cli._learn._learn_rows", grow)
    assert "changed while it was read" in command("learn", days[0], *AWE).err
    assert not Path("m.skse").exists()


def test_unlabelled_rows_are_left_out_on_request(command, orders):
    labels = (orders["fraud"] == "yes").astype("Int64").mask(orders.index % 4 == 0)
    orders.assign(fraud=labels).to_csv("orders.csv", index=False)
    assert "--allow-unlabelled" in command("learn", "orders.csv", *AWE).err
    assert "left out 300" in command("learn", "orders.csv", *AWE, "--allow-unlabelled").out
    assert (load("m.skse").n_rows_, load("m.skse").classes_.tolist()) == (900, [0, 1])


def test_a_day_without_rows_changes_nothing(command, orders, days):
    orders[:0].to_csv("quiet.csv", index=False)
    command("learn", days[0], *AWE)
    status, out, _ = command("learn", "quiet.csv", *M)
    assert status == 0 and "unchanged" in out


def test_extra_and_absent_columns(command, orders, days):
    command("learn", days[0], *AWE)
    orders.assign(age=1).to_csv("wide.csv", index=False)
    orders.drop(columns="amount").to_csv("narrow.csv", index=False)
    status, _, err = command("learn", "wide.csv", *M)
    assert status == 0 and "passing over 'age'" in err
    status, _, err = command("learn", "narrow.csv", *M)
    assert status == 1 and "'amount'" in err and "--allow-absent" in err
    status, _, err = command("learn", "narrow.csv", *M, "--allow-absent")
    assert status == 0 and "as empty 'amount'" in err
    assert (
        "cannot take in 'age'" in command("learn", "wide.csv", *M, "--add-columns", "--again").err
    )


@pytest.mark.parametrize("goal", [[], ["--alert-rate", 0.2]], ids=["plain", "threshold"])
def test_the_default_model_takes_in_a_new_column(command, orders, days, goal):
    command("learn", *days[:2], *M, *goal)
    orders.insert(0, "tip", np.where(orders["fraud"] == "yes", "odd", "fine"))
    orders[600:].to_csv("wide.csv", index=False)
    assert "taking in 'tip'" in command("learn", "wide.csv", *M, "--add-columns").err
    assert load("m.skse").feature_names_in_.tolist() == ["amount", "channel", "tip"]
    assert command("predict", "wide.csv", *M)[::2] == (0, "")
    assert "'tip'" in command("predict", days[0], *M).err


def test_a_threshold_is_added_and_its_goal_changed(command, orders, days):
    command("learn", days[0], *AWE)
    assert "alerts from a score of" in command("learn", days[1], *M, "--min-precision", 0.5).out
    command("learn", days[2], *M, "--alert-rate", 0.3)
    command("learn", days[3], *M)
    twin = in_python(AWEClassifier(random_state=0), days[:1])
    twin = in_python(ThresholdClassifier.wrapping(twin, min_precision=0.5), days[1:2])
    in_python(twin.set_params(min_precision=None, alert_rate=0.3), days[2:])
    assert load("m.skse").threshold_ == twin.threshold_
    assert_same(load("m.skse"), twin, orders)


@pytest.mark.parametrize("n_learned", [0, 1], ids=["unfitted", "fitted"])
def test_a_file_from_python_goes_on_and_keeps_its_extras(command, orders, days, n_learned):
    save(in_python(AWEClassifier(random_state=5), days[:n_learned]), "m.skse", {"owner": "risk"})
    assert command("learn", *days[n_learned:], *M, "--target", "fraud")[::2] == (0, "")
    assert_same(load("m.skse"), in_python(AWEClassifier(random_state=5), days), orders)
    assert read_model_file("m.skse").extras["owner"] == "risk"


def test_a_setting_inside_a_pipeline_keeps_what_it_has_learned(command, days):
    save(in_python(StreamPipeline([("awe", AWEClassifier())]), days[:1]), "m.skse")
    assert command("learn", days[1], *M, "--set", "awe__n_estimators=3")[::2] == (0, "")
    assert (load("m.skse")[-1].n_estimators, load("m.skse")[-1].n_rows_) == (3, 600)


def test_runs_at_once_lose_nothing(command, days):
    with ThreadPoolExecutor(5) as pool:
        statuses = pool.map(lambda day: main(["learn", day, *AWE]), [*days, days[0]])
    assert list(statuses) == [0] * 5
    assert load("m.skse").n_rows_ == 1200


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        ("1.csv absent.csv", 1, "absent.csv: No such file"),
        ("1.csv bad.csv", 1, "line 3"),
        ("1.csv .", 1, "folder"),
        ("1.csv --model c45", 1, "the model file holds awe"),
        ("1.csv --target channel", 1, "target"),
        ("1.csv --seed 9", 1, "random_state"),
        ("1.csv --alert-rate 2", 1, "alert_rate"),
        ("1.csv --metric speed", 1, "metric"),
        ("1.csv --pos-label yes", 1, "--pos-label needs"),
        ("1.csv --alert-rate 0.1 --metric f1", 2, "not allowed with"),
        ("1.csv --model-file 2.csv", 1, "2.csv"),
        ("1.csv --model-file absent/m.skse", 1, "there is no folder"),
        ("1.csv --model-file .", 1, "it is a folder"),
        ("1.csv --model-file new.skse --model lightgbm", 1, "batch model"),
    ],
)
def test_a_failed_run_changes_no_file(command, days, folder, arguments, status, message):
    command("learn", days[0], *AWE)
    Path("bad.csv").write_text("amount,channel,fraud\n1,web,no\nmuch,web,no\n")
    before = folder()
    outcome = command("learn", *M, *arguments.split())
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (status, "", 1)
    assert message in outcome.err and folder() == before


@pytest.mark.parametrize("moment", ["skstream_ep.cli._learn._learn_rows", "os.fsync"])
def test_an_interrupted_run_changes_no_file(command, days, folder, monkeypatch, moment):
    command("learn", days[0], *AWE)
    before = folder()
    monkeypatch.setattr(moment, lambda *_: signal.raise_signal(signal.SIGTERM))
    assert command("learn", days[1], *M).status == 143
    assert folder() == before
