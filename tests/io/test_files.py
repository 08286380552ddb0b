"""The options of `read_stream`, its column types, and what it refuses."""

import datetime
import decimal
import gzip
import threading

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from skstream_ep import read_stream

pytestmark = pytest.mark.filterwarnings("error")

ARFF = "@relation t\n@attribute x numeric\n@attribute c {a,b}\n@data\n1,a\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        X, y = zip(*read_stream(path, **options), strict=True)
        return pd.concat(X), np.concatenate(y)

    return read


def table(n_rows):
    return "x,w,c\n" + "".join(f"{i}.5,{'uv'[i % 2]},{i % 3}\n" for i in range(n_rows))


def column(values):
    return "x;c\n" + "".join(f"{value};{i % 2}\n" for i, value in enumerate(values))


@pytest.mark.parametrize("size", [1, 7, 100, 1000])
def test_blocks_have_the_size_asked_for(tmp_path, monkeypatch, size):
    monkeypatch.setattr("skstream_ep.io._source.MAX_BATCH_ROWS", 30)
    (tmp_path / "t.csv").write_text(table(250))
    blocks = list(read_stream(tmp_path / "t.csv", block_size=size))
    assert [len(y) for _, y in blocks] == [min(size, 250 - i) for i in range(0, 250, size)]
    X = pd.concat(X for X, _ in blocks)
    assert X.index.tolist() == (X["x"] - 0.5).tolist() == list(range(250))


def test_the_file_is_read_only_as_needed_and_can_be_left(tmp_path):
    (tmp_path / "t.csv").write_text(table(300_000) + "short\n")
    before = threading.active_count()
    with read_stream(tmp_path / "t.csv") as blocks:
        assert (blocks.features, blocks.target, blocks.n_rows) == (["x", "w"], "c", None)
        assert len(next(blocks)[1]) == 1000
    assert list(blocks) == [] and threading.active_count() == before


@pytest.mark.parametrize("target", ["w", "W", 1, -2])
def test_target(read, target):
    X, y = read(table(4), target=target)
    assert X.columns.tolist() == ["x", "c"] and y.tolist() == ["u", "v", "u", "v"]


@pytest.mark.parametrize("target", ["column2", "2", 1])
def test_target_without_a_header(read, target):
    assert read("1.5,7,3\n2.5,8,4\n", target=target)[1].tolist() == [7, 8]


@pytest.mark.parametrize("drop", [["a", "b,b"], [0, 1], ["a,a", "b,b"]])
def test_drop(read, drop):
    assert read('a,"b,b",x,c\n1,2,3,4\n5,6,7,8\n', drop=drop)[0].columns.tolist() == ["x"]


def test_categorical_keeps_the_text(read):
    X, y = read("zip,w,c\n01067,no,0.5\n1067,No,1.5\n", categorical=["zip", "w", "c"])
    assert X.to_dict("list") == {"zip": ["01067", "1067"], "w": ["no", "No"]}
    assert y.tolist() == ["0.5", "1.5"]


def test_missing_replaces_the_usual_markers(read):
    X, y = read("x,c\n-999,NA\n2,EU\n,EU\n", missing="-999")
    assert X["x"].isna().tolist() == [True, False, True] and y.tolist() == ["NA", "EU", "EU"]


def test_none_is_missing_among_numbers_but_a_value_among_words(read):
    X, _ = read("x,w,c\nNone,None,0\n2.5,Some,1\n")
    assert X["x"].isna().tolist() == [True, False] and X["w"].tolist() == ["None", "Some"]


def test_addresses_are_not_thousands(read):
    addresses = ["192.168.100.200", "10.0.0.1"]
    assert read(column(addresses))[0]["x"].tolist() == addresses
    assert read(column(["1.234.567.890"]))[0]["x"].tolist() == [1234567890]


def test_a_first_row_that_is_like_later_ones_is_no_header(read):
    assert len(read("none,a\n" + "<5,b\n>=5,a\n<5,a\nnone,b\n" * 9)[1]) == 37


def test_arff_gaps_beside_quotes(read):
    X, _ = read(ARFF + "2,'b'\n ? ,a\n", name="t.arff")
    assert X["x"].isna().tolist() == [False, False, True]


def test_allow_unlabelled(read):
    assert read("x,c\n1,0\n2,\n3,1\n", allow_unlabelled=True)[1].tolist() == [0, None, 1]


def test_layout_options(read):
    assert read("x:c\n1:a\n2:b\n", separator=":")[0]["x"].tolist() == [1, 2]
    assert read("1,2\n3,4\n5,6\n", header=True)[0]["1"].tolist() == [3, 5]
    assert read("a,b\nc,d\n", header=False)[1].tolist() == ["b", "d"]
    assert read("7,7\nx,c\n1,2\n", skip_lines=1)[0]["x"].tolist() == [1]


def test_ambiguous_values_are_settled_by_options_or_by_later_rows(read):
    assert read(column(["1,234"]), decimal=",")[0]["x"][0] == 1.234
    assert read(column(["1,234"]), decimal=".")[0]["x"][0] == 1234
    assert read(column(["1,234"] * 6000 + ["0,5"]))[0]["x"][0] == 1.234
    assert read(column(["01/02/2024"]), date_order="dmy")[0]["x"][0].month == 2
    assert read(column(["01/02/2024"]), date_order="mdy")[0]["x"][0].month == 1
    assert read(column(["01/02/2024"] * 6000 + ["13/02/2024"]))[0]["x"][0].month == 2


def test_a_column_that_starts_empty_takes_the_type_of_its_first_values(read):
    x = read(column([""] * 6000 + ["word"]))[0]["x"]
    assert x.dtype == "category" and x.iloc[-1] == "word"


def test_codes_with_words_are_categories_and_clocks_are_seconds(read):
    assert read(column(["2", "4", "more"] * 9))[0]["x"].dtype == "category"
    assert read(column(["00:30", "1:00:05 PM"]))[0]["x"].tolist() == [1800, 46805]


def test_identifiers_of_both_kinds_are_categories(read):
    tickets = [f"A/{i}" if i % 4 == 2 else i for i in range(400)]
    with pytest.warns(UserWarning, match="'x' mixes numbers and text, such as 'A/2' in line 4"):
        assert read(column(tickets))[0]["x"].tolist() == list(map(str, tickets))


@pytest.mark.parametrize("other", ["YES", "Yes", "yes.", "\uff59\uff45\uff53"])
def test_spellings_of_a_word_are_one_value(read, other):
    with pytest.warns(UserWarning, match="is read as 'yes'"):
        assert read(f"x,c\n1,yes\n2,no\n3,{other}\n")[1].tolist() == ["yes", "no", "yes"]


def test_codes_keep_their_case(read):
    codes = ["AA", "Aa", "aa", "a", "A", "xKq", "xkQ"]
    assert read(column(codes))[0]["x"].tolist() == codes


def test_an_identifier_is_not_remembered(tmp_path, monkeypatch):
    monkeypatch.setattr("skstream_ep.io._source.MAX_BATCH_ROWS", 1000)
    (tmp_path / "t.csv").write_text(column(f"id{i}" for i in range(20_000)))
    for X, _ in read_stream(tmp_path / "t.csv"):
        assert len(X["x"].cat.categories) <= 3000
        assert X["x"].iloc[-1] == f"id{X.index[-1]}"


@pytest.mark.parametrize(
    "labels, expected",
    [("0 1.0", [0, 1]), ("TRUE FALSE", [True, False]), ("+1 -1", [1, -1]), ("a b", ["a", "b"])],
)
def test_label_types(read, labels, expected):
    y = read("x,c\n" + "".join(f"1,{label}\n" for label in labels.split()))[1].tolist()
    assert y == expected and type(y[0]) is type(expected[0])


@pytest.mark.parametrize("names", ["=1+1,1st", "10%,5 km", "2023,2024,kind,size"])
def test_names_that_begin_like_numbers(read, names):
    rows = "1e-5,2,a,b\n3.5,-4,b,a\n" if "kind" in names else "1e-5,2\n3.5,-4\n"
    assert read(f"{names}\n{rows * 20}")[0].columns.tolist() == names.split(",")[:-1]


def test_repeated_names_are_told_apart(read):
    with pytest.warns(UserWarning, match="second column 'x'"):
        assert read("x,x,c\n1,2,3\n")[0].columns.tolist() == ["x", "x.2"]


@pytest.mark.parametrize("name", ["t*.csv", "t[12].csv", "file:t1.csv", "t?.parquet"])
def test_a_name_is_never_a_pattern_or_an_address(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    for each, label in (name, 1), ("t1.csv", 2), ("t1.parquet", 2):
        frame = pd.DataFrame({"x": [0.5], "c": [label]})
        with open(each, "wb") as file:
            (frame.to_csv if each.endswith("csv") else frame.to_parquet)(file, index=False)
    assert [y.tolist() for _, y in read_stream(name)] == [[1]]


def test_parquet_types(tmp_path):
    columns = {
        "decimal": [decimal.Decimal("1.10"), None],
        "date": [datetime.date(2024, 2, 1), None],
        "zoned": pd.to_datetime(["2024-02-01T02:00+02:00", None]),
        "duration": [datetime.timedelta(minutes=1), None],
        "time": [datetime.time(0, 1), None],
        "truth": [True, None],
        "list": [[1], []],
        "c": ["a", "b"],
    }
    pq.write_table(pa.table(columns), path := tmp_path / "t.parquet")
    with pytest.raises(ValueError, match="'list' holds lists"):
        read_stream(path)
    ((X, _),) = read_stream(path, drop="list")
    day = pd.Timestamp("2024-02-01")
    assert X.iloc[0].tolist() == [1.1, day, columns["zoned"][0], 60, 60, "true"]
    assert X.iloc[1].isna().all()


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_bad_values_are_placed(tmp_path, suffix):
    frame = pd.DataFrame({"x": [1.0, 2, 3], "c": ["a", None, "b"]})
    getattr(frame, f"to_{suffix}")(path := tmp_path / f"t.{suffix}", index=False)
    place = "row 2" if suffix == "parquet" else "line 3"
    with pytest.raises(ValueError, match=f"{place}, column 'c': the label is missing"):
        list(read_stream(path))


DEEP = {
    "oops,u,1": "column 'x': 'oops' is not a number",
    "inf,u,1": "column 'x': 'inf' is infinite",
    '"1,5",u,1': "column 'x': '1,5' has a comma",
    "1,u": "should have 3 cells, but has 2",
    "1,u,1,1": "should have 3 cells, but has 4",
    "1,u,": "column 'c': the label is missing",
    "1,u,?": "column 'c': the label is missing",
    "1,u,0.5": "column 'c': '0.5' makes this a continuous target",
    '1,"u,1': "quote",
    "x,w,c": "repeats the header",
}


@pytest.mark.parametrize("line", DEEP)
def test_a_fault_deep_in_the_file_names_its_line(read, monkeypatch, line):
    monkeypatch.setattr("skstream_ep.io._text.PIECE_LENGTH", 20_000)
    above = table(3000) + '\n1,"two\nlines",0\n' + "1,u,0\n" * 20_000
    with pytest.raises(ValueError, match=f"^Cannot read t.csv: line 23005.*{DEEP[line]}"):
        read(f"{above}{line}\n1,u,0\n")


REFUSED = [
    ("", {}, "it is empty"),
    ("x,c\n", {}, "no rows"),
    ("x\n1\n2\n", {}, "one column only"),
    ("0,1,2\n5,3,1\n", {}, "whether line 1 names the columns"),
    (table(5), {"target": "y"}, "`target` 'y' is not a column. The columns are 'x', 'w', 'c'"),
    (table(5), {"drop": "y"}, "`drop` 'y' is not a column"),
    (table(5), {"drop": "c", "target": "c"}, "also named in `drop`"),
    (table(5), {"drop": "x,w"}, "no column is left"),
    (table(5), {"target": "x"}, "column 'x': '0.5' makes this a continuous target"),
    (table(5) + "Total,,7\n", {}, "line 7 is a row of totals"),
    (column(range(100)), {"target": "x"}, "column 'x'.*continuous target or an identifier"),
    (column(f"id{i}" for i in range(1001)), {"target": "x"}, "'x'.*more than 1,000 different"),
    (column(["2024-01-01"]), {"target": "x"}, "'x' holds dates"),
    (column(["1,234"]), {}, "line 2, column 'x': '1,234' could be.*`decimal`"),
    (column(["01/02/2024"]), {}, "line 2, column 'x'.*`date_order`"),
    (column(["2024-01-01"] * 9 + ["2024-02-30"]), {}, "line 11, column 'x'.*not a date"),
    (column([*range(900), *(f"w{i}" for i in range(99))]), {}, "line 902, column 'x': 'w0'"),
    (column(["absent"] * 6000 + list(range(99))), {}, "line 6002, column 'x': '0' is a number"),
    ("a," * 10_001 + "c\n", {}, "10,002 columns; the limit is 10,000"),
    (table(5), {"name": "t.xlsx"}, "save the table as CSV"),
    (table(5), {"name": "t.parquet"}, "not a readable Parquet file"),
    (gzip.compress(table(999).encode())[:-30], {"name": "t.csv.gz"}, "damaged or cut short"),
    (ARFF + "2,z\n", {"name": "t.arff"}, "line 6, column 'c': 'z' is not among"),
    (ARFF + "w,a\n", {"name": "t.arff"}, "line 6, column 'x': 'w' is not a number"),
    (ARFF + "2\n", {"name": "t.arff"}, "line 6 has 1 values where 2"),
    (ARFF + "2,?\n", {"name": "t.arff"}, "line 6, column 'c': the label is missing"),
    (ARFF + "2,'a\n", {"name": "t.arff"}, "line 6 opens a quote"),
    (ARFF + "{5 1}\n", {"name": "t.arff"}, "line 6: no attribute has the index '5'"),
    (ARFF + "2,a,{3}\n", {"name": "t.arff"}, "line 6 gives its row a weight"),
    (ARFF.replace("numeric", "relational"), {"name": "t.arff"}, "line 2.*'relational'"),
    (ARFF.partition("@data")[0], {"name": "t.arff"}, "no @data line"),
    ("% notes\n\n" + ARFF, {}, "must end in .arff"),
    (table(5), {"block_size": 0}, "`block_size`"),
    (table(5), {"encoding": "nope"}, "`encoding` 'nope'"),
    (table(5), {"separator": "::"}, "`separator`"),
    (table(5), {"decimal": ";"}, "`decimal`"),
]


@pytest.mark.parametrize("content, options, message", REFUSED, ids=[r[2] for r in REFUSED])
def test_refused(read, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, **options)


def test_no_file(tmp_path):
    with pytest.raises(FileNotFoundError):
        read_stream(tmp_path / "absent.csv")
    with pytest.raises(ValueError, match="folder"):
        read_stream(tmp_path)


@pytest.mark.parametrize("cell, value", [("", np.nan), ("1.234,5", 1234.5)])
def test_columns_converted_together_keep_their_own_values(read, monkeypatch, cell, value):
    monkeypatch.setattr("skstream_ep.io._source.MAX_BATCH_ROWS", 7)
    content = "a;b;c\n" + "".join(f"{i},5;{cell};0\n" for i in range(30))
    X, _ = read(content, decimal=",", block_size=7)
    np.testing.assert_array_equal(X, [[i + 0.5, value] for i in range(30)])
    assert read(content, decimal=",", drop="a")[0]["b"].equals(X["b"])
