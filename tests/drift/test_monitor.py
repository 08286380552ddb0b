import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal
from scipy.stats import ks_2samp
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

from skstream_ep.drift import InputMonitor


def events(n_days, rows=1000, seed=0):
    """A stationary table, with every kind of column that must not be taken for drift."""
    rng, n = np.random.default_rng(seed), n_days * rows
    row = np.arange(n)
    when = pd.Timestamp("2025-01-01") + pd.to_timedelta(row * (86_400 / rows), unit="s")
    return pd.DataFrame(
        {
            "amount": rng.lognormal(3, 1, n).round(2),
            "refund": rng.lognormal(3, 1, n) * (rng.random(n) < 0.1),
            "age": np.where(rng.random(n) < 0.2, np.nan, rng.integers(18, 90, n)),
            "channel": rng.choice(["web", "shop", "phone"], n, p=[0.6, 0.3, 0.1]),
            "city": rng.zipf(1.5, n).astype(str),
            "member": rng.random(n) < 0.3,
            "when": when,
            "day": np.datetime_as_string(when.to_numpy(), "D"),
            "seconds": when.as_unit("s").astype("int64") + rng.integers(600, size=n),
            "day_number": row // rows,
            "hour": when.hour,
            "order": np.char.add("o", row.astype(str)),
            "session": np.char.add("s", (row // 100 + rng.integers(50, size=n)).astype(str)),
            "constant": 7,
            "empty": np.nan,
        }
    )


TABLE = events(21)
HISTORY, TODAY = TABLE[:-1000], TABLE[-1000:]
MONITOR = InputMonitor().fit(HISTORY)


def flagged(report):
    return report.index[report.drifted].tolist()


@parametrize_with_checks([InputMonitor()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("column", "change", "reason"),
    [
        ("amount", lambda v: v * 100, "above"),
        ("amount", lambda v: v / 100, "above"),
        ("amount", lambda v: v * 1.6, "above"),
        ("refund", lambda v: v * 100, "above"),
        ("amount", lambda v: v.astype(str) + " EUR", "100% "),
        ("age", lambda v: v.fillna(0), "0% missing, usually 20%"),
        ("amount", lambda v: np.nan, "100% missing, usually 0%"),
        ("channel", lambda v: None, "100% missing, usually 0%"),
        ("when", lambda v: pd.NaT, "100% missing"),
        ("order", lambda v: v.where(v.index % 10 > 0), "10% missing"),
        ("channel", lambda v: v.mask(v.index % 2 == 0, "app"), "50% are 'app', usually 0%"),
        ("channel", lambda v: v.replace({"web": "phone", "phone": "web"}), "are '"),
        ("city", lambda v: "X" + v, "100% unseen"),
        ("order", lambda v: v.mask(v.index % 5 == 0, "none"), "20% are 'none'"),
        ("member", lambda v: ~v, "are '"),
        ("constant", lambda v: 8, "100%"),
        ("empty", lambda v: 1.0, "0% missing, usually 100%"),
    ],
)
def test_a_change_is_flagged_in_its_column_alone(column, change, reason):
    report = MONITOR.report(TODAY.assign(**{column: change(TODAY[column])}))
    assert flagged(report) == [column]
    assert reason in report.reason[column]


@pytest.mark.parametrize(("rows", "n_days"), [(30, 150), (1000, 105)])
def test_stationary_days_raise_no_flags(rows, n_days):
    table = events(n_days, rows, seed=1)
    monitor, flags = InputMonitor().fit(table[: 4 * rows]), []
    for start in range(4 * rows, len(table), rows):
        flags += flagged(monitor.report(table[start : start + rows]))
        monitor.partial_fit(table[start : start + rows])
    assert flags == []


def test_the_figures_are_those_of_a_direct_count():
    today = TODAY.assign(amount=TODAY.amount * 2)
    report = MONITOR.report(today)
    assert report["shift"]["amount"] == pytest.approx(
        ks_2samp(today.amount, HISTORY.amount)[0], abs=0.01
    )
    shares = today.channel.value_counts(normalize=True) - HISTORY.channel.value_counts(
        normalize=True
    )
    assert report["shift"]["channel"] == pytest.approx(shares.abs().max())
    assert report.missing.tolist() == today.isna().mean().tolist()
    assert report.usual_missing.tolist() == HISTORY.isna().mean().tolist()
    for name in ["channel", "city", "order", "session"]:
        assert report.unseen[name] == (~today[name].isin(HISTORY[name])).mean()
    assert (
        report.unseen["amount"]
        == (~today.amount.between(*HISTORY.amount.agg(["min", "max"]))).mean()
    )
    assert report.index[report.kind == "clock"].tolist() == ["when", "day", "seconds", "day_number"]


def test_a_weekly_cycle_is_usual_but_one_bad_day_is_not():
    rng = np.random.default_rng(0)

    def day(number, scale=1):
        return pd.DataFrame({"amount": scale * rng.lognormal(3 + (number % 7 > 4), 1, 1000)})

    monitor = InputMonitor().fit(pd.concat([day(n, 100 if n == 20 else 1) for n in range(28)]))
    assert [flagged(monitor.report(day(n))) for n in range(7)] == [[]] * 7
    assert flagged(monitor.report(day(0, 100))) == ["amount"]


def test_a_lasting_change_becomes_the_history():
    monitor, cents = InputMonitor().fit(HISTORY[["amount"]]), events(8, seed=2)[["amount"]] * 100
    flags = []
    for start in range(0, 8000, 1000):
        flags.append(bool(flagged(monitor.report(cents[start : start + 1000]))))
        monitor.partial_fit(cents[start : start + 1000])
    assert flags[:2] == [True, True]
    assert flags[-2:] == [False, False]
    assert monitor.set_params(window_size=8000).report(cents)["shift"]["amount"] == 0


def test_neither_calls_nor_blocks_nor_pickling_change_the_report():
    table = events(70, seed=3)
    whole, cut = InputMonitor().fit(table[:45_000]), InputMonitor()
    for rows in np.split(np.arange(45_000), [1, 2, 700, 700, 9000, 43_000]):
        cut = pickle.loads(pickle.dumps(cut.partial_fit(table.iloc[rows])))
    batch = cut.new_batch()
    for start in range(45_000, 70_000, 900):
        batch.add(table[start : start + 900])
    assert_frame_equal(cut.report(batch), whole.report(table[45_000:]))


def test_memory_levels_off():
    rng, monitor, sizes = np.random.default_rng(0), InputMonitor(), []
    X = rng.normal(size=(5000, 400))
    for _ in range(3):
        monitor.partial_fit(X)
        monitor.n_rows_ += 2_000_000  # as if so many had passed
        sizes.append(len(pickle.dumps(monitor.partial_fit(X))))
    assert max(sizes) < 1.05 * sizes[0] < 12e6
    narrow = InputMonitor().fit(np.zeros((4_000_000, 1)))
    assert len(pickle.dumps(narrow)) < 5e6


@pytest.mark.parametrize(
    "convert",
    [pl.from_pandas, pa.Table.from_pandas, lambda t: t.convert_dtypes(dtype_backend="pyarrow"),
     lambda t: t.astype({"channel": "category", "age": "Int64", "city": "float64"}),
     lambda t: t.astype(object), lambda t: t.assign(amount=t.amount.astype(str))],
)  # fmt: skip
def test_the_type_of_frame_and_the_spelling_of_numbers_do_not_matter(convert):
    today = TODAY[TODAY.city.str.len() < 10]
    assert_frame_equal(MONITOR.report(convert(today)), MONITOR.report(today))


def test_declared_codes_are_categories_and_arrays_get_names():
    codes = np.random.default_rng(0).integers(5, size=(3000, 2)) * 10
    report = (
        InputMonitor(categorical_features=[1]).fit(codes).report(np.where(codes == 20, 21, codes))
    )
    assert report.kind.to_dict() == {"x0": "number", "x1": "category"}
    assert report.unseen.tolist() == [0, (codes[:, 1] == 20).mean()]
    assert flagged(report) == ["x0", "x1"]


@pytest.mark.parametrize("columns", [["age"], TABLE[["age", "amount"]]])
def test_a_new_column_is_judged_by_its_own_history(columns):
    monitor = InputMonitor().fit(HISTORY[["amount"]][:15_000]).add_columns(columns)
    names = monitor.feature_names_in_
    assert flagged(monitor.report(TODAY[names])) == []
    assert flagged(monitor.partial_fit(HISTORY[names][15_000:]).report(TODAY[names])) == []
    assert flagged(monitor.report(TODAY[names] * 100)) == list(names)
    with pytest.raises(ValueError, match=r"\['age'\] are missing"):
        monitor.add_columns(["amount", "city"])


def test_bad_input_is_named_and_changes_nothing():
    with pytest.raises(NotFittedError):
        InputMonitor().report(TODAY)
    monitor = pickle.loads(pickle.dumps(MONITOR))
    with pytest.raises(ValueError, match="amount"):
        monitor.partial_fit(TODAY.drop(columns="amount"))
    with pytest.raises(ValueError, match="no rows"):
        monitor.report(TODAY[:0])
    with pytest.raises(ValueError, match="categorical_features was changed"):
        monitor.set_params(categorical_features=["age"]).partial_fit(TODAY)
    assert_frame_equal(monitor.report(TODAY), MONITOR.report(TODAY))


@pytest.mark.parametrize("n_rows", [1, 2, 9])
def test_a_few_rows_are_no_evidence(n_rows):
    assert flagged(InputMonitor().fit(HISTORY[:n_rows]).report(HISTORY[n_rows:][:n_rows])) == []
    assert flagged(MONITOR.report(TODAY[:n_rows])) == []


def test_card_fraud_days_are_quiet_until_the_amounts_come_in_cents(shared):
    table = pd.read_parquet(shared / "data/tables/card_fraud.parquet").iloc[:150_000, :4]
    first, *days, last = [day for _, day in table.groupby(table.time.dt.date)]
    monitor = InputMonitor().fit(first)
    for day in days:
        assert flagged(monitor.report(day)) == []
        monitor.partial_fit(day)
    assert flagged(monitor.report(last.assign(amount=last.amount * 100)[:1000])) == ["amount"]
