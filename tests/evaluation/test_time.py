"""Back-tests by the calendar, against loops written with pandas."""

from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.metrics import average_precision_score
from sklearn.naive_bayes import GaussianNB

from skstream_ep import HoeffdingTreeClassifier, SlidingWindowClassifier, precision_at, prequential
from skstream_ep.evaluation import _label_queue, _reader, _schedule, _scoreboard
from tests.evaluation.doubles import Parrot, Spy


def events(seed=0, n_rows=600, zone=None):
    """Numbered rows over some weeks around a clock change, with ties and empty days."""
    rng = np.random.default_rng(seed)
    minutes = np.cumsum(rng.choice([0, 30, 60, 5000], n_rows, p=[0.3, 0.4, 0.29, 0.01]))
    when = pd.Timestamp("2024-10-12 05:00", tz=zone) + pd.to_timedelta(minutes, "min")
    wait = np.where(rng.random(n_rows) < 0.1, np.nan, rng.integers(-20, 200, n_rows))
    known = when + pd.to_timedelta(wait, "h")
    X = pd.DataFrame({"row": np.arange(n_rows), "when": when, "known": known})
    return X, rng.integers(2, size=n_rows)


def in_pieces(X, y, size=37):
    return ((X[at : at + size], y[at : at + size]) for at in range(0, len(y), size))


def starts_of(times, period, **options):
    """The start of each row's period, as the evaluation sees it."""
    blocks, y = [], np.arange(len(times)) % 2
    prequential(Spy(), y[:, None], y, time=times, period=period, on_block=blocks.append, **options)
    return [block.time for block in blocks for _ in block.y]


@pytest.mark.parametrize("form", ["table", "blocks"])
@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize("period", ["1h", "1D", None])
@pytest.mark.parametrize(
    "late",
    [{}, {"delay": "2D"}, {"label_time": "known"}, {"delay": "30h", "label_time": "known"}],
    ids=str,
)
def test_a_period_is_predicted_from_exactly_the_labels_that_had_arrived(
    monkeypatch, form, zone, period, late
):
    monkeypatch.setattr(_reader, "_CHUNK_ROWS", 100)
    X, y = events(n_rows=300, zone=zone)
    stream = (X, y) if form == "table" else (in_pieces(X, y),)
    cut = {"period": period} if period else {"block_size": 25}
    spy = prequential(Spy(), *stream, time="when", **cut, **late).models["spy"]

    arrival = X.when + pd.Timedelta(late.get("delay", 0))
    if "label_time" in late:
        arrival = arrival.where(arrival > X.known, X.known)
    groups = X.groupby(pd.Grouper(key="when", freq=period) if period else X.row // 25)
    expected = []
    for start, rows in groups:
        if len(rows):
            has_arrived = arrival <= (start if period else rows.when.iloc[0])
            if labels := set(X.row[has_arrived & (X.row < rows.row.iloc[0])]):
                expected.append((rows.row.tolist(), labels))
    learned, found = [], []
    for call, rows in spy.calls_:
        if call == "learn":
            learned += rows
        elif call == "predict":
            found.append((rows, set(learned)))
    assert found == expected
    assert len(set(learned)) == len(learned)
    assert arrival[learned].is_monotonic_increasing


@pytest.mark.parametrize("ratio", [0, 4, 10**6])
def test_waiting_rows_keep_their_order_however_they_are_merged(monkeypatch, ratio):
    monkeypatch.setattr(_label_queue, "_MERGE_RATIO", ratio)
    rows = np.arange(2000)
    known = rows + np.random.default_rng(0).integers(900, size=2000)
    blocks = in_pieces(rows[:, None], rows % 2, 20)
    spy = prequential(Spy(), blocks, time=rows, period=100, label_time=known).models["spy"]
    in_order = np.argsort(known, kind="stable")
    period = np.maximum(-(-known // 100), rows // 100 + 1)[in_order]
    assert spy.rows("learn") == [in_order[period == at].tolist() for at in range(1, 21)]


class Memoriser(Parrot):
    """Knows the label of each row that it has learned, and uses any column but the first two."""

    def partial_fit(self, X, y, classes=None):
        self.seen_ = getattr(self, "seen_", {}) | dict(zip(X.row, y, strict=True))
        return super().partial_fit(X, y, classes)

    def predict_proba(self, X):
        risk = np.array([self.seen_.get(row, 0.5) for row in X.row])
        if "known" in X:
            risk = 1.0 * (X.known - X.when < pd.Timedelta("1D"))
        return np.c_[1 - risk, risk]

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


@pytest.mark.parametrize("period", [None, "1h", "1D", "1W"])
@pytest.mark.parametrize("delay", [0, 40, "0D", "90min", "7D"])
@pytest.mark.parametrize("label_time", [None, "known"])
def test_a_model_that_memorises_labels_scores_chance(period, delay, label_time):
    X, y = events(1)
    X["known"] = X.when + pd.to_timedelta(np.where(y, -3, 3), "D")  # some precede their rows
    X = X if label_time else X.drop(columns="known")
    options = {"time": "when", "period": period, "delay": delay, "label_time": label_time}
    if label_time and delay == 40:
        with pytest.raises(ValueError, match="must be a duration"):
            prequential(Memoriser(), X, y, **options)
    else:
        assert prequential(Memoriser(), X, y, **options).summary().roc_auc.iloc[0] == 0.5


@pytest.mark.parametrize("zone", [None, "Europe/Berlin", "America/Sao_Paulo", "Asia/Kolkata"])
@pytest.mark.parametrize(
    ("period", "alias"),
    [("1d", "D"), (timedelta(days=1), "D"), ("W", "W"), ("1M", "M"), ("QS", "Q"), ("1 year", "Y")],
)
def test_periods_follow_the_local_calendar(zone, period, alias):
    times = pd.date_range("2017-09-20", "2018-04-05", freq="311min", tz=zone)
    expected = times.tz_localize(None).to_period(alias).start_time
    expected = expected.tz_localize(zone, nonexistent="shift_forward")
    assert starts_of(times, period) == expected.tolist()


@pytest.mark.parametrize(
    ("day", "period", "sizes"),
    [
        ("2024-03-31", "1D", [23 * 4]),
        ("2024-10-27", "1D", [25 * 4]),
        ("2024-03-31", "6h", [20, 24, 24, 24]),
        ("2024-10-27", "6h", [28, 24, 24, 24]),
        ("2024-10-27", "1h", [4] * 25),
        ("2024-10-27", "30min", [2] * 50),
    ],
)
def test_the_day_of_a_clock_change(day, period, sizes):
    midnights = pd.date_range(day, periods=2, tz="Europe/Berlin")
    times = pd.date_range(*midnights, freq="15min").tz_convert("UTC")
    starts = pd.Series(starts_of(times, period, time_zone="Europe/Berlin")[:-1])
    assert starts.value_counts().sort_index().tolist() == sizes
    assert starts[0] == midnights[0]


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: pl.from_pandas(X),
        lambda X: pa.Table.from_pandas(X),
        lambda X: X.astype({"when": str, "known": str}),
        lambda X: X.astype({"when": str}).astype({"when": "category"}),
        lambda X: X.astype(object),
        lambda X: X.astype({"when": "timestamp[ms, tz=Asia/Tokyo][pyarrow]"}),
        lambda X: X.assign(when=X.when.dt.as_unit("s"), known=X.known.dt.tz_convert("UTC")),
        lambda X: X.set_index("when"),
    ],
    ids=["polars", "arrow", "text", "category", "objects", "arrow-backed", "mixed", "index"],
)
def test_every_form_of_time_gives_the_same_calls(convert):
    X, y = events(zone="Asia/Tokyo", n_rows=200)

    def calls(*stream):
        options = {"time": "when", "period": "1D", "label_time": "known", "drop": "when"}
        return prequential(Spy(), *stream, **options).models["spy"].calls_

    assert calls(convert(X), y) == calls(in_pieces(convert(X), y)) == calls(X, y)


def test_plain_numbers_are_times_in_their_own_units():
    X, y = np.c_[np.arange(8), [0.0, 0.1, 0.15, 0.3, 0.3, 0.4, 0.9, 0.95]], np.arange(8) % 2
    spy = prequential(Spy(), X, y, time=1, period=0.1, delay=0.25).models["spy"]
    assert spy.rows("predict") == [[3, 4], [5], [6, 7]]
    assert spy.rows("learn") == [[0], [1, 2], [3, 4, 5]]


def test_label_times_are_exact_to_the_nanosecond_and_may_lie_far_ahead():
    when = pd.date_range("2024-01-01", periods=4).to_numpy()
    wait = np.array([86_400 * 10**9, 86_400 * 10**9 + 1, "NaT", 0], dtype="m8[ns]")
    rows = np.arange(4)
    for late in [{"delay": wait}, {"label_time": when + wait}]:
        spy = prequential(Spy(), rows[:, None], rows % 2, time=when, period="1D", **late).models[
            "spy"
        ]
        calls = [(call[0], rows) for call, rows in spy.calls_ if call != "adapt"]
        assert calls == [("l", [0]), ("p", [1]), ("p", [2]), ("l", [1]), ("p", [3]), ("l", [3])]
    known = np.array(["2024-01-01", "9999-12-31", "1000-01-01", "NaT"], dtype="M8[D]")
    result = prequential(Spy(), rows[:, None], rows % 2, time=when, period="1D", label_time=known)
    assert result.models["spy"].rows("learn") == [[0], [2]]


@pytest.mark.parametrize("is_sparse", [False, True])
def test_models_get_the_rows_untouched(is_sparse):
    class Keeper(Spy):
        def _log(self, call, X):
            self.calls_.append((call, X))
            return range(X.shape[0])

    times, y = events(n_rows=100)
    X = times.assign(id=2**62 + times.row, text="ein Wört", kind=pd.Categorical(y, [1, 0, 5]))
    X = sparse.csr_array((times.row + 1, (times.row, y * 9)), (100, 2**20)) if is_sparse else X
    options = {"time": times.when, "period": "6h", "label_time": times.known, "classes": [0, 1]}
    for stream in [(X, y), (in_pieces(X, y),)]:
        for _, rows in prequential(Keeper(), *stream, **options).models["keeper"].calls_:
            if is_sparse:
                assert (rows != X[rows.sum(axis=1) - 1]).nnz == 0
            else:
                assert_frame_equal(
                    rows.set_axis(rows.row.tolist()),
                    X.loc[rows.row.tolist()],
                    check_index_type=False,
                )


@pytest.mark.parametrize("rows_a_day", [40, 300])
def test_the_incumbent_is_refitted_once_a_period_on_the_last_few(monkeypatch, rows_a_day):
    rng, day = np.random.default_rng(0), np.arange(12).repeat(rows_a_day)
    X = rng.normal(size=(len(day), 2))
    y = (X[:, 0] + rng.normal(size=len(day)) > 0).astype(int)
    risk = [
        GaussianNB().fit(X[known], y[known]).predict_proba(X[day == today])[:, 1]
        for today in range(2, 12)
        for known in [(day <= today - 2) & (day > today - 5)]
    ]
    fits, fit = [], GaussianNB.fit
    monkeypatch.setattr(GaussianNB, "fit", lambda *a, **k: fits.append(len(a[1])) or fit(*a, **k))
    model, when = SlidingWindowClassifier(GaussianNB(), window_blocks=3), day.astype("M8[D]")
    result = prequential(model, X, y, time=when, period="1D", delay="2D")
    assert fits == [rows_a_day * min(n, 3) for n in range(1, 12)]
    expected = average_precision_score(y[day >= 2], np.concatenate(risk))
    assert result.summary().average_precision.iloc[0] == pytest.approx(expected)


def test_card_fraud_equals_a_loop_written_by_hand(shared):
    X = pd.read_parquet(shared / "data/tables/card_fraud.parquet").iloc[:200_000]
    y, known, when = pd.factorize(X.pop("target"), sort=True)[0], X.pop("label_time"), X["time"]
    X, model, learned = X.select_dtypes("float"), GaussianNB(), np.zeros(len(y), dtype=bool)
    truth, risk, top = [], [], []
    for day, rows in X.groupby(when.dt.floor("D")):
        if (arrived := (known <= day) & ~learned).any():
            model.partial_fit(X[arrived], y[arrived], classes=[0, 1])
            learned |= arrived
        if learned.any():
            truth.append(y[rows.index])
            risk.append(model.predict_proba(rows)[:, 1])
            top.append(truth[-1][np.argsort(-risk[-1])[:100]].mean())
    expected = average_precision_score(np.concatenate(truth), np.concatenate(risk)), np.mean(top)
    for late in [{"delay": "7D"}, {"label_time": known}]:
        options = {"time": when, "period": "1D", "metrics": precision_at(100), **late}
        summary = prequential(GaussianNB(), X, y, **options).summary().iloc[0]
        assert (summary.average_precision, summary.precision_at_100) == pytest.approx(expected)


@pytest.mark.parametrize("size", [None, 1, 37, 74])
def test_the_first_row_out_of_order_is_named(size):
    X, y = events(n_rows=120)
    X.loc[[74, 90], "when"] = pd.Timestamp("2020-02-02")
    stream = (in_pieces(X, y, size),) if size else (X, y)
    with pytest.raises(ValueError, match=r"row 74 .*2020-02-02"):
        prequential(Spy(), *stream, time="when", period="1D", classes=[0, 1])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"time": None}, "needs each row's time"),
        ({"time": None, "period": None, "delay": "7D"}, "delay needs each row's time"),
        ({"time": "whenn"}, "does not name one column"),
        ({"time": "known"}, "time is missing|order of time"),
        ({"time": ["2024-01-01"] * 49 + [None]}, "missing.* row 49"),
        ({"time": ["01/02/2024"] * 50}, "row 0 has '01/02/2024'"),
        ({"time": ["2024-01-01"]}, "time has 1 entries"),
        ({"time": "row"}, "plain numbers"),
        ({"period": 7}, "time holds dates"),
        ({"period": "0D"}, "period must be"),
        ({"period": "fortnight"}, "period must be"),
        ({"block_size": 10}, "not both"),
        ({"delay": "7"}, "delay must be"),
        ({"delay": "1M"}, "delay must be"),
        ({"delay": "-1D"}, "delay must be"),
        ({"delay": "100000D"}, "could be scored"),
        ({"label_time": "row"}, "label_time holds numbers"),
        ({"label_time": pd.date_range("2024", periods=50, tz="UTC")}, "with a zone"),
        ({"time_zone": "Mars/Olympus"}, "Unknown time_zone"),
        ({"time_zone": "UTC"}, "needs times with a zone"),
        ({"drop": ["nothing"]}, "drop='nothing'"),
    ],
)
def test_bad_times_are_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        prequential(Spy(), *events(n_rows=50), **{"time": "when", "period": "1D", **options})


@pytest.mark.parametrize(
    ("zone", "day", "period"),
    [
        ("Pacific/Apia", "2011-12-28", "1D"),  # 30 December was skipped
        ("Pacific/Apia", "2011-12-28", "6h"),
        ("Australia/Lord_Howe", "2023-09-30", "2h"),  # 2:00 became 2:30
        ("Antarctica/Troll", "2023-03-25", "90min"),  # 1:00 became 3:00
        ("America/Sao_Paulo", "2018-11-03", "1D"),  # midnight was skipped
    ],
)
def test_a_period_begins_with_its_first_moment_however_far_the_clocks_jump(zone, day, period):
    times = pd.date_range(day, periods=400, freq="15min", tz=zone)
    expected = times.to_series().groupby(times.tz_localize(None).floor(period)).transform("first")
    assert starts_of(times, period) == expected.tolist()


def test_pandas_periods_and_offsets_are_understood():
    days, rows = pd.period_range("2024-01-01", periods=5, freq="D"), np.arange(5)
    for delay, first in [(pd.offsets.Day(2), 2), (None, 1)]:
        result = prequential(Spy(), rows[:, None], rows % 2, time=days, period="1D", delay=delay)
        assert result.per_block().time[0] == days[first].start_time


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_dates_are_kept_from_scikit_learns_classifiers_alone(convert):
    X, y = events(zone="Asia/Tokyo", n_rows=200)
    table, options = convert(X.drop(columns="known")), {"time": "when", "period": "1D"}
    result = prequential([GaussianNB(), HoeffdingTreeClassifier()], table, y, **options)
    alone = prequential(GaussianNB(), X[["row"]], y, time=X.when, period="1D")
    assert result.summary().log_loss.iloc[0] == alone.summary().log_loss.iloc[0]
    assert result.feature_importances("gaussiannb").index.tolist() == ["row"]
    assert "when" in result.models["hoeffdingtree"].feature_names_in_


@pytest.mark.parametrize("seed", range(6))
def test_how_the_work_is_batched_changes_nothing(monkeypatch, seed):
    X, y = events(seed, n_rows=300)
    rng = np.random.default_rng(seed)
    y = np.where(rng.random(300) < 0.3 * (seed % 2), np.nan, y + (X.row > 200) * (seed % 3 == 0))
    options = [
        {"period": "6h", "label_time": "known"},
        {"block_size": 7, "delay": 30},
        {"block_size": 4, "delay": "0D"},
    ][seed // 2]

    def scores(*stream):
        model, metrics = HoeffdingTreeClassifier(), [precision_at(3)]
        result = prequential(model, *stream, time="when", metrics=metrics, **options)
        return result.summary().iloc[:, :-2], result.per_block().iloc[:, :-1]

    expected = scores(X, y)
    monkeypatch.setattr(_schedule, "_STRETCH_SCORES", 40)
    monkeypatch.setattr(_scoreboard, "_BATCH_BLOCKS", 10**6 if seed % 3 == 0 else 3)
    for found in scores(X, y), scores(in_pieces(X, y, 11)):
        assert_frame_equal(found[0], expected[0])
        assert_frame_equal(found[1], expected[1])
