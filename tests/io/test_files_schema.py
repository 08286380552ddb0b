"""Reading later files by an earlier schema or as a model expects, unlabelled, and as written."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from skstream_ep import HoeffdingTreeClassifier, read_stream

MONDAY = "id,amount,code,day,fraud\n1,1.5,A1,13/01/2024,yes\n2,2.5,77,13/01/2024,no\n"


@pytest.fixture
def opened(tmp_path):
    def opened(content, name="t.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_stream(tmp_path / name, **options)

    return opened


def finished(stream):
    """The rows as plain values, and the schema after a trip through JSON."""
    rows = []
    for X, y in stream:
        frame = X.assign(**{} if y is None else {"y": y}).astype(object)
        rows += frame.where(frame.notna(), None).to_numpy().tolist()
    return rows, json.loads(json.dumps(stream.schema, allow_nan=False))


@pytest.fixture
def schema(opened):
    return finished(opened(MONDAY, drop="id"))[1]


@pytest.mark.filterwarnings("ignore:.*is read as")
@pytest.mark.parametrize("separator, decimal", [(",", "."), (";", ",")])
def test_fifty_daily_files_give_the_whole_table(opened, separator, decimal):
    rng, n = np.random.default_rng(0), 50 * 24
    day = np.arange(n) // 24
    hours = pd.date_range("2024-02-20", periods=n, freq="h", tz="Europe/Berlin")
    table = pd.DataFrame(
        {
            "time": hours.strftime("%d/%m/%Y %H:%M"),  # ambiguous from 1 to 12 March
            "zoned": hours,  # the clocks change on 31 March
            "code": np.where(
                day % 3 == 1, rng.integers(99, size=n), rng.choice(["A1", "7", "007"], n)
            ),
            "late word": np.where(day < 5, None, rng.choice(["web", "shop"], n)),
            "late date": np.where(day % 7 < 2, None, hours.strftime("%d/%m/%Y")),
            "amount": np.where(day == 9, np.nan, np.where(day % 2, 1.234, rng.random(n).round(2))),
            "region": np.where(day == 20, "NA", rng.choice(["NA", "EU"], n)),
            "card": 2**62 + rng.integers(50, size=n),
            "fraud": np.where(np.arange(n) == 24 * 30, "YES", rng.choice(["yes", "no"], n)),
        }
    )

    def text(part):
        return part.to_csv(index=False, sep=separator, decimal=decimal)

    whole, _ = finished(opened(text(table)))
    daily, schema = [], None
    for number, part in table.groupby(day):
        shuffled = part[rng.permutation(table.columns)] if number else part
        rows, schema = finished(opened(text(shuffled), schema=schema))
        daily += rows
    assert daily == whole
    assert [row[1].hour for row in daily] == [row[1].hour for row in whole] == hours.hour.tolist()
    assert [row[2] for row in daily] == table["code"].tolist()


def test_columns_are_matched_by_name(opened, schema):
    stream = opened("Day;new;CODE;fraud;amount\n02/03/2024;x;007;no;0,5\n", schema=schema)
    assert (stream.features, stream.target) == (["amount", "code", "day"], "fraud")
    assert (stream.extra_columns, stream.absent_columns) == (["new"], [])
    assert finished(stream)[0] == [[0.5, "007", pd.Timestamp("2024-03-02"), "no"]]


def test_an_absent_column_is_refused_or_read_as_empty(opened, schema):
    with pytest.raises(ValueError, match=r"lacks the columns 'code', 'day'.*`allow_absent`"):
        opened("amount,fraud\n1,no\n", schema=schema)
    stream = opened("amount,fraud\n1,no\n", schema=schema, allow_absent=True)
    ((X, _),) = stream
    assert stream.absent_columns == ["code", "day"] and X[["code", "day"]].isna().all(axis=None)
    assert [dtype.kind for dtype in X.dtypes] == ["f", "O", "M"]
    assert stream.schema == schema


def test_new_columns_are_taken_in_on_request(opened, schema):
    content = "ref,new,amount,code,day,fraud\nr,web,1,7,,no\n"
    rows, grown = finished(opened(content, schema=schema, add_columns=True, keep="ref"))
    assert rows == [[1, "7", None, "web", "no"]]
    assert opened(content, schema=grown).features == ["amount", "code", "day", "new"]
    assert opened(content, schema=schema).features == ["amount", "code", "day"]


@pytest.mark.parametrize(
    "content", [MONDAY, MONDAY.replace("yes", ""), "amount,code,day\n1.5,A1,\n"]
)
def test_labels_are_not_needed(opened, schema, content):
    stream = opened(content, schema=schema, labelled=False)
    ((X, y),) = stream
    assert (list(X), y, stream.extra_columns) == (["amount", "code", "day"], None, [])


def test_an_unlabelled_file_without_a_schema(opened):
    stream = opened("x\n1.5\n2.5\n", labelled=False)
    assert stream.target is None and finished(stream)[0] == [[1.5], [2.5]]


def test_a_quiet_night_has_no_blocks(opened, schema):
    header = MONDAY.partition("\n")[0]
    stream = opened(header, schema=schema, keep="id")
    assert stream.kept.column_names == ["id"] and finished(stream) == ([], schema)
    empty = pd.DataFrame(columns=header.split(",")).to_parquet()
    assert finished(opened(empty, "t.parquet", schema=schema)) == ([], schema)


def test_one_row_without_a_header(opened):
    _, schema = finished(opened("1,2,a\n3,4,b\n"))
    assert finished(opened("5,6,a\n", schema=schema))[0] == [[5, 6, "a"]]


def test_an_order_of_dates_shown_by_a_midnight_is_remembered(opened):
    _, schema = finished(opened("t,c\n01/02/2024 22:00,a\n02/02/2024 03:00,a\n"))
    assert finished(opened("t,c\n03/02/2024 12:00,a\n", schema=schema))[0][0][0].month == 2


def test_an_order_of_dates_is_remembered_for_a_column_that_is_still_empty(opened):
    _, schema = finished(opened("x,t,c\n1,,a\n", date_order="dmy"))
    assert finished(opened("x,t,c\n1,03/02/2024,a\n", schema=schema))[0][0][1].month == 2


def test_progress_ends_at_one_above_empty_lines(opened):
    stream = opened("x,c\n1,a\n\n\n")
    assert len(list(stream)) == stream.progress == 1


def test_an_export_that_changes_its_spelling(opened, schema):
    with pytest.warns(UserWarning, match="is read as"):
        rows, _ = finished(
            opened("amount,code,day,fraud\n" + "1,7,,YES\n2,7,,NO\n" * 50, schema=schema)
        )
    assert [row[-1] for row in rows] == ["yes", "no"] * 50


@pytest.mark.parametrize("first", ["csv", "parquet"])
def test_one_schema_serves_every_format(opened, first):
    frame = pd.DataFrame(
        {
            "code": ["7", "A1"],
            "flag": [True, False],
            "day": pd.to_datetime(["2024-01-02"] * 2),
            "c": [1, 0],
        }
    )
    files = {"csv": frame.to_csv(index=False), "parquet": frame.to_parquet()}
    expected, schema = finished(opened(files[first], f"t.{first}"))
    files["pq"] = frame.astype({"day": str, "c": str}).to_parquet()
    for suffix, content in files.items():
        assert finished(opened(content, f"t.{suffix}", schema=schema))[0] == expected


def test_missing_and_categorical_are_remembered(opened):
    _, schema = finished(opened("x,zip,c\n1,10115,1\n", missing="-9", categorical="zip,c"))
    assert finished(opened("x,zip,c\n-9,20095,2\n", schema=schema))[0] == [[None, "20095", "2"]]


@pytest.mark.parametrize(
    "content, options, message",
    [
        (MONDAY.replace("1.5", "much").replace("2.5", "more"), {}, "line 2.*'amount'.*`missing`$"),
        (MONDAY.replace("13/01/2024", "45304"), {}, "line 2, column 'day'.*not a date"),
        (MONDAY.replace("fraud", "label"), {}, "`target` 'fraud' is not a column"),
        (MONDAY + "3,3.5,77,,ye", {}, "line 4.*cut short"),
        (MONDAY, {"target": "code"}, "target is 'fraud', not 'code'"),
        (MONDAY, {"drop": "code"}, "has as a feature"),
        (MONDAY, {"categorical": "amount"}, "cannot change"),
        (MONDAY, {"schema": {"a": 1}}, "not the `schema` of a stream"),
        (MONDAY, {"schema": {"format": 2}}, "newer release"),
        (MONDAY, {"schema": LogisticRegression()}, "fitted model"),
    ],
)
def test_refused(opened, schema, content, options, message):
    with pytest.raises(ValueError, match=message):
        list(opened(content, **{"schema": schema, **options}))


def test_a_file_is_read_as_a_model_expects(opened):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"code": rng.choice(["1", "2", "A"], 900), "flag": rng.random(900) < 0.5})
    y = np.where((X["code"] == "1") ^ X["flag"], "1", "0")
    model = HoeffdingTreeClassifier(grace_period=20).fit(X, y)
    later = X.assign(y=y)[X["code"] != "A"]
    content = later[["y", "flag", "code"]].to_csv(index=False).lower()
    ((read, labels),) = opened(content, schema=model)
    np.testing.assert_array_equal(model.predict_proba(read), model.predict_proba(later[list(X)]))
    assert labels.tolist() == later["y"].tolist()


def test_a_model_without_names_takes_columns_in_order(opened):
    model = LogisticRegression().fit([[0, 1], [1, 0]], [0, 1])
    assert finished(opened("a,b,c\n1,2,0\n", schema=model))[0] == [[1, 2, 0]]
    with pytest.raises(ValueError, match=r"3 feature columns.*expects 2"):
        opened("a,b,c\n1,2,0\n", schema=model, labelled=False)


def test_kept_columns_are_exactly_as_written(opened):
    cells = ["007", "1.50", " a ", "NA", "", "=1+1", "YES"]
    content = "id,x,c\n" + "".join(f"{cell},1.50,+1\n" for cell in cells)
    stream = opened(content, drop="id", keep=["id", "x", "c"], block_size=3)
    kept = [row for _ in stream for row in stream.kept.to_pylist()]
    assert kept == [{"id": cell, "x": "1.50", "c": "+1"} for cell in cells]


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.parquet"])
def test_progress_follows_the_rows(opened, name):
    frame = pd.DataFrame({"x": np.random.default_rng(0).random(150_000), "c": 1})
    content = frame.to_parquet() if "parquet" in name else frame.to_csv(index=False).encode()
    stream = opened(gzip.compress(content, 1) if "gz" in name else content, name)
    progress = [stream.progress, *(stream.progress for _ in stream)]
    assert progress == sorted(progress) and progress[-1] == 1
    np.testing.assert_allclose(progress, np.linspace(0, 1, 151), atol=0.1)


@pytest.mark.parametrize(
    "written, typed, label",
    [("0 1", "1.0", 1), ("yes no", "YES", "yes"), ("TRUE FALSE", "true", True), ("1 a", "1", "1")],
)
def test_a_typed_label(opened, written, typed, label):
    stream = opened("x,c\n" + "".join(f"0.5,{each}\n" for each in written.split() * 9))
    assert stream.label(typed) == label and type(stream.label(typed)) is type(label)
    if not isinstance(label, str):
        with pytest.raises(ValueError, match="'what' is not a label"):
            stream.label("what")
