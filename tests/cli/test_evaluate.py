"""`skstream-ep evaluate` gives what `prequential` gives, or one clear line."""

import json
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score, log_loss

from skstream_ep import AWEClassifier, MultiHorizonClassifier, prequential, read_stream
from skstream_ep.evaluation import METRICS

AWE = ("evaluate", "orders.csv", "--model", "awe")


def scores(outcome):
    assert outcome.status == 0, outcome.err
    return (
        pd.DataFrame(json.loads(outcome.out)).set_index("model")[[*METRICS, "rows"]].astype(float)
    )


def expected(orders, model, **options):
    result = prequential(model, orders.drop(columns="fraud"), orders["fraud"], **options)
    return result.summary(baselines=False)[[*METRICS, "rows"]].astype(float)


def test_the_default_model_and_block_size(command, orders):
    pd.testing.assert_frame_equal(
        scores(command("evaluate", "orders.csv", "--json")),
        expected(orders, MultiHorizonClassifier(random_state=0)),
    )


@pytest.mark.parametrize(
    "flags, parameters, options",
    [
        ("--block-size 250", {}, {"block_size": 250}),
        ("--delay 300", {}, {"delay": 300}),
        ("--labelled 0.5", {}, {"labelled": 0.5}),
        ("--pos-label NO", {}, {"pos_label": "no"}),
        ("--set n_estimators=1", {"n_estimators": 1}, {}),
        ("--seed 7", {"random_state": 7}, {}),
    ],
)
def test_options_reach_prequential(command, orders, flags, parameters, options):
    model = AWEClassifier(**{"random_state": 0, **parameters})
    pd.testing.assert_frame_equal(
        scores(command(*AWE, "--json", *flags.split())), expected(orders, model, **options)
    )


def test_models_keep_their_order_and_jobs_change_nothing(command, orders):
    arguments = [*AWE, "--model", "C45,awe", "--set", "awe-2.n_estimators=1", "--json"]
    serial = scores(command(*arguments))
    assert serial.index.tolist() == ["awe", "c45", "awe-2"]
    with joblib.parallel_config(backend="threading"):
        pd.testing.assert_frame_equal(scores(command(*arguments, "--jobs", 2)), serial)


def test_the_table_names_the_target_and_the_baselines(command, orders):
    status, out, err = command(*AWE, "--metric", "balanced_accuracy")
    accuracy = expected(orders, AWEClassifier(random_state=0))["balanced_accuracy"].item()
    lines = out.splitlines()
    assert (status, err) == (0, "")
    assert "1,200 rows in blocks of 120, 2 features, target 'fraud'" in lines[0]
    assert lines[3].split()[:2] == ["awe", f"{100 * accuracy:.1f}"]
    assert [line.split()[0] for line in lines[4:6]] == ["majority", "last_label"]


def test_every_form_of_a_table_gives_the_same_scores(command, orders):
    orders.to_parquet("t.parquet")
    orders.to_csv("t.tsv.gz", sep="\t", index=False, header=False)
    orders.to_csv("t.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    Path("t.arff").write_text(
        "@relation t\n@attribute amount real\n@attribute channel {phone,shop,web}\n"
        "@attribute fraud {yes,no}\n@data\n" + orders.to_csv(index=False, header=False)
    )
    clean = scores(command(*AWE, "--json"))
    for name in "t.parquet", "t.tsv.gz", "t.csv", "t.arff":
        assert scores(command("evaluate", name, "--model", "awe", "--json")).equals(clean)


def test_file_options_reach_the_reader(command, orders):
    messy = orders.assign(note="é", code=0.5, day="01/02/2024")
    content = "1:2\n" + messy.to_csv(index=False, sep=":", decimal=",")
    Path("t.txt").write_bytes(content.encode("cp1252"))
    flags = (
        "--target fraud --drop note,day --drop code --categorical channel --encoding cp1252 "
        "--separator : --header --skip-lines 1 --decimal , --date-order dmy --missing x"
    )
    outcome = command("evaluate", "t.txt", "--model", "awe", "--json", *flags.split())
    assert scores(outcome).equals(scores(command(*AWE, "--json")))


def test_predictions_line_up_with_the_file_and_the_scores(command, orders):
    orders.loc[[3, 500], "fraud"] = None
    orders.to_csv("orders.csv", index=False)
    result = scores(command(*AWE, "--json", "--allow-unlabelled", "--predictions", "p.csv.gz"))
    saved = pd.read_csv("p.csv.gz", index_col="row")
    assert saved.columns.tolist() == ["label", "awe", "awe_probability"]
    assert saved["label"].fillna("").tolist() == orders["fraud"].fillna("").tolist()
    assert saved["awe"].isna().tolist() == [row < 120 for row in range(1200)]
    scored = saved.dropna()
    assert (scored["awe"] == scored["label"]).mean() == result["accuracy"].item()
    assert scored["awe_probability"].between(0.5, 1).all()


def test_identifiers_and_free_text_do_little_harm(command, orders):
    clean = scores(command(*AWE, "--json"))["accuracy"].item()
    orders.insert(0, "id", [f"order-{i}" for i in range(1200)])
    orders.insert(1, "note", [f"Called {i} times, said\n'no'" for i in range(1200)])
    orders.to_csv("orders.csv", index=False)
    outcome = command(*AWE, "--json")
    assert scores(outcome)["accuracy"].item() > clean - 0.03
    assert outcome.err == ""


def test_the_default_model_gets_identifiers_and_text(command):
    rng = np.random.default_rng(0)
    cards, words = rng.integers(1200, size=8000), rng.integers(300, size=(8000, 6))
    table = pd.DataFrame({"card": [f"{card:019}" for card in cards]})
    table["note"] = [" ".join(f"w{word}" for word in row) for row in words]
    for column, y in ("card", cards % 2), ("note", (words < 30).any(axis=1)):
        table[[column]].assign(y=y).to_csv("t.csv", index=False)
        outcome = command("evaluate", "t.csv", "--json")
        assert scores(outcome)["roc_auc"].item() > 0.9 and outcome.err == ""


@pytest.fixture
def dated(command, orders):
    """The orders over 10 days, with labels that take 2 days."""
    when = pd.date_range("2024-03-01", periods=1200, freq="12min")
    table = orders.assign(when=when, known=when + pd.Timedelta("2D"))
    table.to_csv("orders.csv", index=False)
    return table


BY_DAY = ["evaluate", "orders.csv", "--target", "fraud", "--time", "when", "--period", "1d"]


@pytest.mark.parametrize(
    "flags, columns",
    [
        ("--delay 2d --drop known", ["amount", "channel", "when"]),
        ("--label-time KNOWN", ["amount", "channel", "when"]),
        ("--label-time known --drop channel,when,known", ["amount"]),
    ],
)
def test_days_with_late_labels_equal_a_plain_loop(command, dated, flags, columns):
    days = [rows for _, rows in dated.groupby(dated["when"].dt.date)]
    model, n_learned, risks = MultiHorizonClassifier(random_state=0), 0, []
    for day in days[2:]:
        arrived = dated[dated["known"] <= day["when"].iloc[0]][n_learned:]
        model.partial_fit(arrived[columns], arrived["fraud"], classes=["no", "yes"])
        n_learned += len(arrived)
        risks.append(day.assign(risk=model.predict_proba(day[columns])[:, 1]))
    scored = pd.concat(risks)
    outcome = command(*BY_DAY, *flags.split(), "--metric", "precision_at_15", "--json")
    (found,) = json.loads(outcome.out)
    assert found["rows"] == len(scored)
    alerts = [day.nlargest(15, "risk", keep="all")["fraud"] == "yes" for day in risks]
    assert found["precision_at_15"] == pytest.approx(np.mean([a.mean() for a in alerts]), abs=0.02)
    assert found["average_precision"] == pytest.approx(
        average_precision_score(scored["fraud"] == "yes", scored["risk"])
    )


def test_the_incumbent_is_refitted_each_day_on_its_window(command, dated):
    flags = "--drop when,known,channel --model histgradientboosting --window 3"
    flags += " --set estimator__max_iter=5 --metric precision_at_15 --json"
    days, truth, risks = [rows for _, rows in dated.groupby(dated["when"].dt.date)], [], []
    for i in range(1, 10):
        past = pd.concat(days[max(i - 3, 0) : i])
        model = HistGradientBoostingClassifier(max_iter=5, l2_regularization=1.0)
        risks.append(model.fit(past[["amount"]], past["fraud"]).predict_proba(days[i][["amount"]]))
        truth.append(days[i]["fraud"])
    found = scores(command(*BY_DAY, *flags.split()))["log_loss"].item()
    assert found == pytest.approx(log_loss(pd.concat(truth), np.vstack(risks)))


def test_seeds_and_files_give_a_run_each(command, orders):
    orders[:600].to_parquet("half.parquet")
    both = ["evaluate", "orders.csv", "half.parquet", "--model", "ozabag,c45", "--seeds", 2]
    runs = pd.DataFrame(json.loads(command(*both, "--json").out))
    accuracy = runs.set_index(["stream", "seed", "model"])["accuracy"]
    alone = scores(command("evaluate", "half.parquet", "--model", "ozabag", "--seed", 1, "--json"))
    assert len(runs) == 8 and accuracy["half.parquet", 1, "ozabag"] == alone["accuracy"].item()
    seeds = 100 * accuracy.xs(("orders.csv", "ozabag"), level=("stream", "model"))
    text = command(*both, "--metric", "accuracy", "--report", "r.html").out
    assert f"{seeds.mean():.1f} ± {seeds.std():.1f}" in text and "mean rank" in text
    assert "half.parquet" in Path("r.html").read_text("utf-8")
    assert command(*both, "--table", "latex").out.startswith(r"\begin{tabular}")


def test_one_run_as_markdown(command, orders):
    assert command(*AWE, "--table", "markdown").out.splitlines()[2].startswith("| awe |")


def test_without_a_file_it_plots_a_drifting_stream(command):
    status, out, _ = command("evaluate", "--model", "awe", "--plot", "p.png", "--metric", "kappa")
    assert status == 0 and "50,000 rows" in out
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("last_rows", [[], ["1,web,no\n"] * 5000], ids=["mixed", "one class"])
def test_a_report_mines_patterns_if_no_model_has_any(command, orders, last_rows):
    with open("orders.csv", "a") as file:
        file.writelines(last_rows)
    assert command(*AWE, "--report", "r.html").status == 0
    page = Path("r.html").read_text(encoding="utf-8")
    assert f"Mined from the last {len(last_rows) or 1200:,} rows" in page
    assert ("None was found" if last_rows else "channel = web") in page


def test_a_failed_model_loses_no_other_but_fails_the_run(command, orders):
    flags = "--model c45 --set c45.categorical_features=['nope'] --json --predictions p.csv"
    status, out, err = command(*AWE, *flags.split())
    good, bad = json.loads(out)
    assert status == 1 and err.endswith("skstream-ep: error: no scores for c45\n")
    assert good["accuracy"] > 0.8 and bad["accuracy"] is None and "nope" in bad["error"]
    assert pd.read_csv("p.csv")["awe"].count() == good["rows"]


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        ("absent.csv", 1, "absent.csv: No such file"),
        ("orders.csv --target y", 1, "--target 'y' is not a column. The columns are 'amount', "),
        ("orders.csv --target amount", 1, "continuous target"),
        ("orders.csv --model awee", 1, "Did you mean awe?"),
        ("orders.csv --set depth=3", 1, "no such parameter; multihorizon has"),
        ("orders.csv --set awe.n_estimators=3", 1, "'awe' is not among the models"),
        ("orders.csv --set depth", 1, "NAME=VALUE"),
        ("orders.csv --model awe --set n_estimators=many", 1, "'n_estimators' parameter"),
        ("orders.csv --block-size 5000", 1, "smaller blocks"),
        ("orders.csv --metric speed", 1, "Unknown metric"),
        ("orders.csv --labelled 2", 1, "a share"),
        ("orders.csv --plot p.doc", 1, "must end in .png"),
        ("orders.csv --report absent/r.html", 1, "Cannot write --report absent/r.html"),
        ("orders.csv --report .", 1, "it is a folder"),
        ("orders.csv --predictions ./orders.csv", 1, "would overwrite the input"),
        ("orders.csv --predictions o --report o", 1, "would overwrite --predictions"),
        ("orders.csv --period 1d", 1, "--period needs --time"),
        ("orders.csv --delay 7d", 1, "--delay 7d needs --time"),
        ("orders.csv --time day", 1, "--time 'day' is not one of 'amount', 'channel'"),
        ("orders.csv --time amount --period 1", 1, "order"),
        ("orders.csv --time amount --period soon", 1, "soon"),
        ("orders.csv --time amount --period 1 --block-size 5", 1, "give one"),
        ("orders.csv --window 3", 1, "--window needs --model histgradientboosting"),
        ("orders.csv --seeds 2 --predictions p.csv", 1, "needs one FILE and no --seeds"),
        ("orders.csv --delay -1", 2, "at least 0"),
        ("--target fraud", 1, "--target needs a FILE"),
        ("orders.csv --block-size 0", 2, "at least 1"),
        ("orders.csv --jobs 0", 2, "number of cores"),
        ("orders.csv --what", 2, "unrecognized"),
    ],
)
def test_an_error_is_one_line(command, orders, arguments, status, message):
    outcome = command("evaluate", *arguments.split())
    assert (outcome.status, outcome.out) == (status, "")
    assert outcome.err.startswith("skstream-ep: error: ") and outcome.err.count("\n") == 1
    assert message in outcome.err
    assert [path.name for path in Path().iterdir()] == ["orders.csv"]


def test_traceback_raises(command):
    with pytest.raises(FileNotFoundError):
        command("evaluate", "absent.csv", "--traceback")


@pytest.mark.parametrize("labels, typed", [([3, 4], "4"), ([False, True], "TRUE")])
def test_pos_label_takes_the_type_of_the_labels(command, orders, labels, typed):
    orders.assign(fraud=np.take(labels, orders["fraud"] == "no")).to_csv("orders.csv", index=False)
    assert f"refer to class {labels[1]}." in command(*AWE, "--pos-label", typed).out


@pytest.mark.parametrize(
    "name, n_rows",
    [
        ("weather.nominal.arff", 14),
        ("labor.arff", 57),
        ("credit-g.arff", 1000),
        ("elecNormNew.arff", 4373),
        ("bank.csv", 4521),
        ("horse-colic.csv", 300),
        ("datatest.txt", 2665),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_a_public_file_scores_as_in_a_plain_loop(command, shared, name, n_rows):
    path, size = shared / "data" / "files" / name, n_rows // 10
    blocks = read_stream(path, block_size=size)
    model, n_right = AWEClassifier(random_state=0).partial_fit(*next(blocks)), 0
    for X, y in blocks:
        n_right += (model.predict(X) == y).sum()
        model.partial_fit(X, y)
    found = scores(command("evaluate", path, "--model", "awe", "--json")).iloc[0]
    assert found["rows"] == n_rows - size
    assert found["accuracy"] == pytest.approx(n_right / (n_rows - size))
    assert f"patterns in {n_rows:,} rows" in command("patterns", path).out
