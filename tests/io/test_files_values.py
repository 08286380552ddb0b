"""The reader changes no data: labels, codes, identifiers, text, dates and zones."""

import datetime
import decimal
import gzip
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from skstream_ep import read_stream

pytestmark = pytest.mark.filterwarnings("error")

LONG = [1234567890123456789, 1234567890123456790]


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", **options):
        path = tmp_path / name
        if name.endswith(".gz"):
            path.write_bytes(gzip.compress(content.encode()))
        elif isinstance(content, str):
            path.write_text(content, encoding="utf-8")
        elif isinstance(content, pa.Table):
            pq.write_table(content, path := path.with_suffix(".parquet"))
        elif name.endswith("csv"):
            content.to_csv(path)
        else:
            content.to_parquet(path)
        X, y = zip(*read_stream(path, **options), strict=True)
        return pd.concat(X), np.concatenate(y)

    return read


def feature(values, separator=";"):
    return f"x{separator}c\n" + "".join(f"{v}{separator}{i % 2}\n" for i, v in enumerate(values))


def labels(values):
    return "x,c\n" + "".join(f"{i}.5,{value}\n" for i, value in enumerate(values))


@pytest.mark.parametrize("index", ["store", ["store", "n"], "n"])
def test_a_named_index_comes_first_as_in_the_csv(read, index):
    frame = pd.DataFrame(
        {"x": [0.5, 1.5, 2.5], "store": list("aba"), "n": [2, 4, 6], "c": [0, 1, 0]}
    )
    frame = frame.set_index(index)
    if index == "n":
        frame.index = pd.RangeIndex(2, 8, 2, name="n")  # stored as its bounds alone
    X, y = read(frame, "t.parquet")
    pd.testing.assert_frame_equal(X, read(frame)[0])
    assert X.columns[0] == frame.index.names[0] and y.tolist() == [0, 1, 0]


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
@pytest.mark.parametrize("values", [[0.25, 0.5] * 10, [3, 1, 1, 3] * 5, np.linspace(0.1, 1, 20)])
def test_an_unnamed_first_column_of_measurements_is_kept(read, name, values):
    X, _ = read(pd.DataFrame({"x": 1.5, "c": [0, 1] * 10}, index=values), name)
    assert X["column1"].tolist() == list(values)


@pytest.mark.parametrize("index", [[*range(10)] * 3, np.arange(30)[::-1] * 7])
def test_a_joined_or_shuffled_index_is_left_out(read, index):
    with pytest.warns(UserWarning, match="row index"):
        assert list(read(pd.DataFrame({"x": 1.5, "c": [0, 1] * 15}, index=index))[0]) == ["x"]


@pytest.mark.parametrize(
    "classes",
    ["3G 4G 5G", "10% 20%", "$5 $9", "5kg 9kg", "1 01", "007 7", "1e3 1000",
     "NA EU AS", "1.2.10 1.15.10", " ".join(map(str, LONG))],
)  # fmt: skip
def test_labels_stay_as_written(read, classes):
    assert read(labels(classes.split() * 30))[1].tolist() == classes.split() * 30


@pytest.mark.parametrize(
    "first, late", [("101 102", "foo"), ("true false", "maybe"), ("1 2", "01"), ("1 2", "3G")]
)
def test_a_late_label_of_another_kind_asks_for_text(read, first, late):
    written = [*first.split() * 3000, late]
    with pytest.raises(ValueError, match=r"line 6002, column 'c'.*as text.*`categorical`"):
        read(labels(written))
    assert read(labels(written), categorical="c")[1].tolist() == written


@pytest.mark.parametrize(
    "written", [["CO", "Co", "NO", "No"] * 3, ["CO", "NO"] * 15_000 + ["CO", "Co"] * 200]
)
def test_common_spellings_stay_apart(read, written):
    with pytest.warns(UserWarning, match="'Co' and 'CO' are both common"):
        assert read(labels(written))[1].tolist() == written


def test_a_stray_takes_the_usual_spelling_even_if_it_comes_first(read):
    with pytest.warns(UserWarning, match="'YES' is read as 'yes'"):
        assert set(read(labels(["YES", *["yes", "no"] * 30]))[1]) == {"yes", "no"}


@pytest.mark.parametrize(
    "usual, other, n_others",
    [
        ("<=50K", "<=50K.", 50),
        ("it's", "it\u2019s", 50),
        ("Tier 1", "TIER 1", 1),
        ("class1", "Class1", 1),
    ],
)
def test_spellings_that_cannot_differ_in_meaning(read, usual, other, n_others):
    with pytest.warns(UserWarning, match="is read as"):
        assert set(read(labels([usual] * 60 + [other] * n_others))[1]) == {usual}


def test_truths_have_one_spelling(read):
    assert set(read(feature(["True", "False"] * 30 + ["TRUE", "false"] * 20))[0]["x"]) == {
        "True",
        "False",
    }


def test_a_stray_merges_however_many_values_came_before(read):
    words = ["".join(chr(97 + int(digit)) for digit in f"{i:05}") for i in range(45_000)]
    with pytest.warns(UserWarning, match="'YES' is read as 'yes'"):
        x = read(feature(["yes"] * 500 + words + ["YES"]))[0]["x"]
    assert x.tolist() == ["yes"] * 500 + words + ["yes"]


@pytest.mark.parametrize(
    "codes",
    ["3G 4G 5G", "1.2.10 1.15.10", "10.12.11 10.15.10", "NA EU AS", "NA EMEA APAC", "007 07 7",
     "01067 10115", "ab12 AB12 Ab12", "A1 7 8", " ".join(map(str, LONG)),
     "12345678901234567890123 5", "9:00-10:00 10:00-11:00"],
)  # fmt: skip
def test_codes_stay_as_written(read, codes):
    assert read(feature(codes.split() * 30))[0]["x"].tolist() == codes.split() * 30


@pytest.mark.parametrize(
    "written, expected",
    [
        ("01 02 12", [1, 2, 12]),
        ("0005 0530 2359", [5, 530, 2359]),
        ("00000 00000 00150", [0, 0, 150]),
        ("5kg 12kg", [5, 12]),
        ("1e20 9007199254740992", [1e20, 2**53]),
        ("13.01.24 01.02.24", pd.to_datetime(["2024-01-13", "2024-02-01"]).tolist()),
    ],
)
def test_what_only_resembles_a_code(read, written, expected):
    assert read(feature(written.split() * 30))[0]["x"].tolist() == expected * 30


@pytest.mark.parametrize("others", ["north south", "YES NO", "N NE SSW NNE"])
def test_na_is_missing_among_other_words(read, others):
    x = read(feature(["NA", *others.split()] * 9))[0]["x"]
    assert x.isna().sum() == 9


def test_na_can_be_a_code_in_one_column_and_missing_in_another(read):
    X, _ = read("region,x,c\n" + "NA,NA,0\n" * 6000 + "EU,2.5,1\n" * 200_000 + "NA,NA,0\n")
    assert X["region"].value_counts()["NA"] == X["x"].isna().sum() == 6001


@pytest.mark.parametrize("kind", [pa.int64(), pa.uint64(), pa.decimal128(20, 0)])
def test_long_identifiers_stay_apart_in_parquet(read, kind):
    ids = pa.array([*map(decimal.Decimal, LONG), None]).cast(kind)
    x = read(pa.table({"x": ids, "c": [0, 1, 0]}))[0]["x"]
    assert x[:2].tolist() == list(map(str, LONG)) and pd.isna(x[2])


def test_long_identifiers_in_arff_and_late_in_a_file(read):
    top = "@relation t\n@attribute x numeric\n@attribute c {0,1}\n@data\n"
    x = read(top + feature(LONG, ",")[4:], "t.arff")[0]["x"]
    assert x.tolist() == list(map(str, LONG))
    with pytest.raises(ValueError, match=r"line 6002.*more digits.*`categorical`"):
        read(feature([5] * 6000 + LONG), "t.csv.gz")


@pytest.mark.parametrize("form", ["csv", "quoted", "arff", "parquet"])
@pytest.mark.parametrize("late", [LONG, [2**53, 2**53 + 1], [-LONG[0], -LONG[1]]])
def test_long_identifiers_stay_apart_wherever_they_start(read, form, late):
    ids = [*range(30_000), *late, *range(30_000)]
    if form == "parquet":
        X, _ = read(pa.table({"n": [1] * len(ids), "x": ids, "c": [0] * len(ids)}))
        assert X["n"].dtype == float
    elif form == "arff":
        top = "@relation t\n@attribute x numeric\n@attribute c {0,1}\n@data\n"
        X, _ = read(top + feature(ids, ",")[4:], "t.arff")
    else:
        X, _ = read(feature(f'"{i}"' if form == "quoted" else i for i in ids))
    assert X["x"].tolist() == list(map(str, ids))


def test_long_numbers_that_are_no_identifiers(read):
    columns = {"x": [1] * 6000 + [2**63 - 1], "wait": pa.array([LONG[0]] * 6001, pa.duration("ns"))}
    X, _ = read(pa.table(columns | {"c": [0] * 6001}), missing=str(2**63 - 1))
    assert X["x"].sum() == 6000 and X["wait"][0] == LONG[0] / 1e9
    assert read(feature([1] * 6000 + [2**60]))[0]["x"].iloc[-1] == 2**60


@pytest.mark.skipif(not hasattr(pa, "uuid"), reason="needs a newer pyarrow")
def test_uuids_are_identifiers(read):
    key = uuid.UUID(int=LONG[0])
    x = read(pa.table({"x": pa.array([key.bytes, None], pa.uuid()), "c": [0, 1]}))[0]["x"]
    assert x[0] == str(key) and pd.isna(x[1])


def test_free_text_is_unharmed(read):
    rng = np.random.default_rng(0)
    words = np.array(["Thanks", "thanks.", "THANKS", "très", "好", "12", "a,b", '"so"', "x\ny"])
    notes = [" ".join(rng.choice(words, rng.integers(1, 7))) for _ in range(3000)]
    frame = pd.DataFrame({"note": notes, "c": 0})
    frame = frame[~frame["note"].isin(words[:3])]  # alone, each is a spelling of one word
    x = read(frame.to_csv(index=False))[0]["note"]
    assert x.tolist() == frame["note"].tolist()


def test_late_marks_in_a_semicolon_file(read):
    whole = list(range(50)) * 120
    for late in "6.999", "6,999":
        with pytest.raises(ValueError, match=rf"line 6002.*'{late}' could be.*`decimal`"):
            read(feature([*whole, late]))
    assert read(feature([*whole, "6.999"]), decimal=",")[0]["x"].iloc[-1] == 6999
    assert read(feature([*whole, "6.999", "0,5"]))[0]["x"].tolist()[-2:] == [6999, 0.5]
    assert read(feature([*whole, "6.999", "0.5"]))[0]["x"].tolist()[-2:] == [6.999, 0.5]


@pytest.mark.parametrize(
    "content, options",
    [
        (labels(["ok", "fraud"] * 9) + "7.5,fra", {}),
        (labels(["fraud"] + ["ok"] * 30_000) + "7.5,f", {}),
        (labels([10, 25] * 9) + "7.5,2", {}),
        (labels(["web", "shop"] * 9) + "7.5,sho", {"target": "x", "categorical": "x"}),
        (labels(f"2024-01-{d}" for d in range(10, 28)) + "7.5,2024-01-2", {"labelled": False}),
        (labels(["2024-01-15"] * 20) + "7.5,2024-01-1", {"labelled": False}),
        (labels(f"{i}.25" for i in range(60)) + "7.5,10", {"labelled": False}),
    ],
    ids=["label", "rare label", "number", "category", "date", "one day", "amount"],
)
def test_a_last_line_cut_short_is_refused(read, content, options):
    with pytest.raises(ValueError, match=f"line {len(content.splitlines())}.*cut short"):
        read(content, **options)


def test_a_whole_last_line_needs_no_line_end(read):
    assert read(labels(["ok", "fraud"]) + "7.5,fraud")[1][-1] == "fraud"
    assert read(labels(["ok", "fraud"]) + "7.5,new")[1][-1] == "new"
    for above, last in ("100.25", "-7.50"), ("100", "7"), ("1/31/2024", "2/1/2024"):
        assert len(read("c,x\n" + f"a,{above}\n" * 60 + f"a,{last}", target="c")[1]) == 61


@pytest.mark.parametrize(
    "written, first",
    [
        (["01.02.2024", "01.02.2024"], "2024-02-01"),
        (["01.02.2024"] * 6000 + ["01.13.2024"], "2024-01-02"),
        (["01/02/2024 22:00", "02/02/2024 03:00"], "2024-02-01 22:00"),
        (["01/02/2024 22:00+01:00", "01/03/2024 03:00+01:00"], "2024-01-02 22:00+01:00"),
    ],
)
def test_points_or_a_midnight_show_the_order_of_day_and_month(read, written, first):
    assert read(feature(written))[0]["x"][0] == pd.Timestamp(first)


@pytest.mark.parametrize("second", ["01/02/2024 23:00", "02/02/2024 22:00"])
def test_times_that_fit_either_order_are_refused(read, second):
    with pytest.raises(ValueError, match="`date_order`"):
        read(feature(["01/02/2024 22:00", second]))


def test_spark_timestamps_beyond_nanoseconds(tmp_path):
    days = [datetime.datetime(9999, 12, 31), datetime.datetime(1, 1, 2)]
    table = pa.table({"x": days, "c": [0, 1]})
    pq.write_table(table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True)
    ((X, _),) = read_stream(tmp_path / "t.parquet")
    assert X["x"].to_numpy().tolist() == days


@pytest.mark.parametrize(
    "kind", [pa.string_view(), pa.large_string(), pa.dictionary(pa.int8(), pa.string())]
)
def test_missing_in_every_kind_of_parquet_text(read, kind):
    table = pa.table({"x": pa.array(["a", "-", None], kind), "c": [0, 1, 0]})
    assert read(table, missing="-")[0]["x"].isna().tolist() == [False, True, True]


# The instants are those of java.text.SimpleDateFormat.
JAVA = [
    ("dd/MM/yy", "01/02/68", "1968-02-01"),
    ("dd/MM/yy", "01/02/24", "2024-02-01"),
    ("dd/MM/yy", "01/02/1999", "1999-02-01"),
    ("yyyy-MM-dd HH:mm:ss.S", "2024-02-01 10:00:00.5", "2024-02-01 10:00:00.005"),
    ("yyyy-MM-dd HH:mm:ss.SSS", "2024-02-01 10:00:00.50", "2024-02-01 10:00:00.050"),
    ("yyyy-MM-dd kk:mm", "2024-02-01 24:30", "2024-02-01 00:30"),
    ("yyyy-MM-dd KK:mm a", "2024-02-01 00:30 PM", "2024-02-01 12:30"),
    ("yyyy-MM-dd hh:mm a", "2024-02-01 12:30 PM", "2024-02-01 12:30"),
    ("yyyy-MM-dd hh:mm", "2024-02-01 12:30", "2024-02-01 00:30"),
    ("yyyy-MM-dd HH:mm z", "2024-07-01 10:00 PST", "2024-07-01 18:00Z"),
    ("yyyy-MM-dd HH:mm z", "2024-07-01 10:00 CEST", "2024-07-01 08:00Z"),
    ("yyyy-MM-dd HH:mm z", "2024-07-01 10:00 GMT+05:30", "2024-07-01 04:30Z"),
    ("yyyy-MM-dd'T'HH:mmXXX", "2024-02-01T10:00Z", "2024-02-01 10:00Z"),
    ("yyyy-MM-dd'T'HH:mmZ", "2024-02-01T10:00-0330", "2024-02-01 13:30Z"),
    ("yyyyMMddHHmm", "202402011005", "2024-02-01 10:05"),
    ("EEE, d MMM yyyy", "Thu, 1 Feb 2024", "2024-02-01"),
    ("MMMM d, ''yy", "September 1, '24", "2024-09-01"),
    ("yyyy.DDD", "2024.060", "2024-02-29"),
    ("HH:mm", "10:05", "1970-01-01 10:05"),
    ("yyyy", "1987", "1987-01-01"),
    ("yyyy-MM-dd h 'o''clock' a", "2024-02-01 3 o'clock PM", "2024-02-01 15:00"),
]


def arff_dates(pattern, written):
    top = f'@relation t\n@attribute x date "{pattern}"\n@attribute c {{a}}\n@data\n'
    return f'{top}"{written}",a\n?,a\n'


@pytest.mark.parametrize("pattern, written, expected", JAVA)
def test_arff_dates_are_read_as_java_reads_them(read, pattern, written, expected):
    x = read(arff_dates(pattern, written), "t.arff")[0]["x"]
    assert x[0] == pd.Timestamp(expected) and pd.isna(x[1])


def test_two_digit_years_reach_twenty_years_ahead(read):
    for years in 19, -79:
        year = datetime.date.today().year + years
        assert read(arff_dates("yy", f"{year % 100:02}"), "t.arff")[0]["x"][0].year == year


@pytest.mark.parametrize("written", ["2024-02-30 10 UTC", "2024-02-01 10 XYZ", "2024-02-01 77 UTC"])
def test_arff_dates_that_do_not_fit(read, written):
    with pytest.raises(ValueError, match=r"line 5.*does not fit"):
        read(arff_dates("yyyy-MM-dd HH z", written), "t.arff")


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata", "America/St_Johns", "Europe/London"])
def test_times_keep_their_zone(read, name, zone):
    times = pd.date_range("2024-01-01", periods=9000, freq="20min", tz=zone).as_unit("us")
    x = read(pd.DataFrame({"c": 0}, index=times.rename("x")), name)[0]["x"]
    assert (x == times).all() and (x.dt.tz_localize(None) == times.tz_localize(None)).all()


def test_offsets_that_no_one_zone_has_become_utc(read):
    x = read(feature(["2024-01-01 10:00+01:00", "2024-01-01 10:00-05:00"]))[0]["x"]
    assert x.dt.hour.tolist() == [9, 15] and str(x.dt.tz) == "UTC"


def test_zones_beside_other_forms_of_date(read):
    x = read(feature(["31.01.2024 9:00 PM +0530", "", "31.01.2024 24:00 +05:30"]))[0]["x"]
    assert x.dropna().tolist() == [
        pd.Timestamp("2024-01-31 21:00+05:30"),
        pd.Timestamp("2024-02-01 00:00+05:30"),
    ]


def test_a_time_without_an_offset_among_others_is_local(read):
    x = read(feature(["2024-01-01 10:00+01:00", "2024-01-01 11:00"]))[0]["x"]
    assert (x[1] - x[0]).total_seconds() == 3600


def test_commas_in_long_notes_are_no_separator(read):
    X, _ = read("x;note;c\n" + '1;"a, b\nb, c\nd, e\nf";0\n' * 20)
    assert X["note"].tolist() == ["a, b\nb, c\nd, e\nf"] * 20


def test_an_impossible_offset_is_refused(read):
    with pytest.raises(ValueError, match=r"line 11.*not a date"):
        read(feature(["2024-01-01 10:00+01:00"] * 9 + ["2024-01-01 10:00+99:00"]))


def test_single_quotes_as_weka_exports_them(read):
    X, _ = read("town,x,c\n" + "'New York, NY',1.5,a\nRome,2.5,b\n" * 9)
    assert X["town"].tolist() == ["New York, NY", "Rome"] * 9
    names = ["'t Zand", "Rome", "St. John's", "'s-Hertogenbosch"] * 9
    assert read(feature(names, ","))[0]["x"].tolist() == names
