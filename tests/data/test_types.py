"""Every pandas, polars and Arrow type is read as what it holds."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from skstream_ep import HoeffdingTreeClassifier
from skstream_ep._data.columns import Columns
from skstream_ep._data.table import as_table

NAN = np.nan
DAY = 86_400
WHOLE, FRACTIONS = [3, None, 1], [2.5, None, 0.25]
PRICES = [Decimal("19.99"), None, Decimal("0.10")]
STAMPS = [dt.datetime(1970, 1, 3), None, dt.datetime(1970, 1, 2, 0, 0, 1)]
ZONED = [stamp and stamp.replace(tzinfo=dt.UTC) for stamp in STAMPS]
DAYS = [dt.date(1970, 1, 3), None, dt.date(9999, 12, 31)]
SPANS = [dt.timedelta(minutes=2), None, dt.timedelta(seconds=1)]
CLOCK = [dt.time(0, 2), None, dt.time(0, 0, 1)]
WORDS, CODES = ["b", None, "a"], [0, NAN, 1]

ARROW = [
    *[(WHOLE, kind(), [3, NAN, 1]) for kind in (pa.int8, pa.int64, pa.uint16, pa.uint64)],
    *[(FRACTIONS, kind(), [2.5, NAN, 0.25]) for kind in (pa.float32, pa.float64)],
    (PRICES, pa.decimal128(9, 2), [19.99, NAN, 0.1]),
    (PRICES, pa.decimal256(40, 2), [19.99, NAN, 0.1]),
    (WHOLE, pa.decimal128(20, 0), [3, NAN, 1]),
    *[(STAMPS, pa.timestamp(unit), [2 * DAY, NAN, DAY + 1]) for unit in ("s", "ms", "us", "ns")],
    (ZONED, pa.timestamp("us", "Asia/Tokyo"), [2 * DAY, NAN, DAY + 1]),
    *[(DAYS, kind(), [2 * DAY, NAN, 2_932_896 * DAY]) for kind in (pa.date32, pa.date64)],
    *[(SPANS, pa.duration(unit), [120, NAN, 1]) for unit in ("s", "ms", "us", "ns")],
    (CLOCK, pa.time32("s"), [120, NAN, 1]),
    (CLOCK, pa.time64("us"), [120, NAN, 1]),
    *[(WORDS, kind(), CODES) for kind in (pa.string, pa.large_string, pa.string_view)],
    (WORDS, pa.dictionary(pa.int8(), pa.string()), CODES),
    ([b"b", None, b"a"], pa.binary(), CODES),
    ([True, None, False], pa.bool_(), CODES),
    ([[1], None, [1, 2]], pa.list_(pa.int64()), CODES),
    ([{"a": 1}, None, {"a": 2}], pa.struct([("a", pa.int64())]), CODES),
    ([None] * 3, pa.null(), [NAN] * 3),
]
CONTAINERS = {
    "table": lambda column: pa.table({"c": column}),
    "batch": lambda column: pa.record_batch({"c": column}),
    "chunks": lambda column: pa.table({"c": pa.chunked_array([column[:1], column[1:]])}),
    "pandas": lambda column: pd.DataFrame({"c": pd.arrays.ArrowExtensionArray(column)}),
    "polars": lambda column: pl.from_arrow(pa.table({"c": column})),
}


def coded(X, declared=None):
    table = as_table(X)
    columns, learned, _ = Columns.start(table, declared).learn(table)
    np.testing.assert_array_equal(columns.encode(as_table(X)), learned)
    return learned[:, 0]


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(("values", "kind", "expected"), ARROW, ids=[str(k) for _, k, _ in ARROW])
def test_arrow_types(values, kind, expected, container):
    if container == "polars" and pa.types.is_decimal256(kind):
        pytest.skip("polars has no such type")
    np.testing.assert_array_equal(coded(CONTAINERS[container](pa.array(values, kind))), expected)


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        (WHOLE, "Int8", [3, NAN, 1]),
        (WHOLE, "UInt64", [3, NAN, 1]),
        (WHOLE, object, [3, NAN, 1]),
        (FRACTIONS, "Float32", [2.5, NAN, 0.25]),
        (FRACTIONS, "float16", [2.5, NAN, 0.25]),
        (FRACTIONS, "Sparse[float]", [2.5, NAN, 0.25]),
        (PRICES, object, [19.99, NAN, 0.1]),
        (STAMPS, "datetime64[s]", [2 * DAY, NAN, DAY + 1]),
        (STAMPS, "period[s]", [2 * DAY, NAN, DAY + 1]),
        (STAMPS, object, [2 * DAY, NAN, DAY + 1]),
        (ZONED, "datetime64[ns, America/Lima]", [2 * DAY, NAN, DAY + 1]),
        (DAYS, object, [2 * DAY, NAN, 2_932_896 * DAY]),
        (SPANS, "timedelta64[ns]", [120, NAN, 1]),
        (SPANS, object, [120, NAN, 1]),
        (CLOCK, object, [120, NAN, 1]),
        *[(WORDS, dtype, CODES) for dtype in (object, "string[python]", "string[pyarrow]")],
        (WORDS, "category", CODES),
        ([True, None, False], "boolean", CODES),
        ([pd.Interval(0, 1), None, pd.Interval(1, 2)], "interval", CODES),
    ],
    ids=str,
)
def test_pandas_types(values, dtype, expected):
    frame = pd.DataFrame({"c": pd.Series(values, dtype=dtype)})
    np.testing.assert_array_equal(coded(frame), expected)


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(["a", "b"]), pl.Object], ids=str)
def test_polars_own_types(dtype):
    np.testing.assert_array_equal(coded(pl.Series("c", WORDS, dtype=dtype).to_frame()), CODES)


LONG = [1234567890123456789, None, 1234567890123456790]


@pytest.mark.parametrize(
    "X",
    [
        *[hold(pa.array(LONG)) for hold in CONTAINERS.values()],
        *[hold(pa.array(LONG, pa.decimal128(19, 0))) for hold in CONTAINERS.values()],
        pd.DataFrame({"c": pd.array(LONG, dtype="Int64"), "d": 0.5}),
        [[code or NAN, 0.5] for code in LONG],
    ],
)
def test_long_identifiers_beside_a_gap_stay_apart(X):
    np.testing.assert_array_equal(coded(X, declared=[0]), CODES)


def learned_from(values, **parameters):
    X = pd.DataFrame({"c": values})
    return HoeffdingTreeClassifier(**parameters).fit(X, np.arange(len(X)) % 2)


def codes_of(model, values):
    return model._encode(pd.DataFrame({"c": values}))[:, 0]


def test_a_chunk_of_digits_alone_follows_one_with_a_letter():
    model = learned_from(["A1", "7", "012"])
    np.testing.assert_array_equal(codes_of(model, [12, 7, 8]), [2, 1, NAN])
    np.testing.assert_array_equal(codes_of(model, [7.0, NAN]), [1, NAN])


def test_different_texts_stay_apart():
    texts = ["07", "7", "1.1", "1.10", "+7", "True", "true"]
    model = learned_from(texts)
    np.testing.assert_array_equal(codes_of(model, texts), np.arange(7))
    np.testing.assert_array_equal(codes_of(model, [7]), [1])


def test_booleans_and_numbers_may_come_as_text():
    np.testing.assert_array_equal(codes_of(learned_from([True, False]), ["False", "TRUE"]), [1, 0])
    np.testing.assert_array_equal(
        codes_of(learned_from([0.5, 2]), ["7", None, "-.5", "1e-3"]), [7, NAN, -0.5, 0.001]
    )


def test_a_numeric_column_that_turns_into_dates_is_refused():
    with pytest.raises(ValueError, match="'c' held numbers, but now holds dates"):
        codes_of(learned_from([0.5, 2]), STAMPS)


@pytest.mark.parametrize("names", [[0, 1], [10, 20], [("a", 1), ("a", 2)]])
def test_reordered_columns_are_refused_whatever_their_names(names):
    X = pd.DataFrame(np.eye(2), columns=pd.Index(names))
    model = HoeffdingTreeClassifier().fit(X, [0, 1])
    with pytest.raises(ValueError, match="The columns were"):
        model.predict(X[X.columns[::-1]])
