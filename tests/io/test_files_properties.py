"""Seeded tables give one result in all three formats, and damaged files a table or a ValueError."""

import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest

from skstream_ep import read_stream

pytestmark = pytest.mark.filterwarnings("ignore")

FORMATS = ["csv", "arff", "parquet"]
WORDS = ["web", "New York", "it's", 'say "hi"', "a,b", "é", "50%", "back\\slash", "{x}", "none"]


def random_table(rng, n_rows):
    columns = {
        "amount": rng.normal(0, 1000, n_rows).round(2),
        "count": rng.choice([0, 1, 7, -999], n_rows),
        "word": rng.choice(WORDS, n_rows).astype(object),
        "region": rng.choice(["NA", "EU", "AS"], n_rows).astype(object),
        "id": 2**62 + 2 * rng.integers(1000, size=n_rows) + 1,
        "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(10**7, size=n_rows), "s"),
    }
    table = pd.DataFrame({str(name): columns[name] for name in rng.permutation(list(columns))})
    for name in "amount", "word", "when":
        table.loc[1:, name] = table[name].mask(rng.random(n_rows) < 0.1)
    classes = [[0, 1, 2], ["3G", "4G"], ["yes", "no"]][rng.integers(3)]
    return table.assign(label=rng.choice(classes, n_rows))


def saved(table, form):
    if form == "csv":
        return table.to_csv(index=False).encode()
    if form == "parquet":
        return table.to_parquet(index=False)

    def cell(value):
        if pd.isna(value):
            return "?"
        text = str(value).replace("\\", "\\\\").replace("'", "\\'")
        return text if text.replace(".", "").lstrip("-").isalnum() else f"'{text}'"

    lines = ["@relation table"]
    for name, values in table.items():
        kind = {"f": "real", "i": "integer", "M": "date 'yyyy-MM-dd HH:mm:ss'"}.get(
            values.dtype.kind
        )
        if name in ("region", "label") and not kind:
            kind = "{" + ",".join(map(cell, values.unique())) + "}"
        lines.append(f"@attribute {name} {kind or 'string'}")
    rows = (",".join(map(cell, row)) for row in table.itertuples(index=False))
    return "\n".join([*lines, "@data", *rows, ""]).encode()


def rows_of(path, **options):
    """Column names, kinds, and rows of plain values with the label last."""
    stream, kinds, rows = read_stream(path, **options), set(), []
    for X, y in stream:
        kinds.add(tuple(dtype.kind for dtype in X.dtypes))
        frame = X.astype(object).assign(**{} if y is None else {"y": y})
        rows += frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    assert len(kinds) == 1
    return stream.features, kinds.pop(), rows


def random_options(rng):
    choices = {
        "target": "region",
        "block_size": int(rng.integers(5, 50)),
        "drop": ["amount", "ID"],
        "categorical": ["count", "label"],
        "missing": ["-999", "web", "no", "2"],
        "labelled": False,
        "keep": "word",
        "decimal": ".",
        "date_order": "dmy",
    }
    options = {name: value for name, value in choices.items() if rng.random() < 0.4}
    return options | {"allow_unlabelled": "missing" in options}


@pytest.mark.parametrize("seed", range(40))
def test_one_table_gives_one_result(tmp_path, seed):
    rng = np.random.default_rng(seed)
    table, options = random_table(rng, int(rng.integers(30, 90))), random_options(rng)
    results = []
    for form in FORMATS:
        (path := tmp_path / f"t.{form}").write_bytes(saved(table, form))
        results.append(rows_of(path, **options))
    assert results[0] == results[1] == results[2]
    names, _, rows = results[0]
    for name in {"word", "when", "amount"}.intersection(names):
        expected = table[name].mask(table[name].isin(options.get("missing", [])))
        assert [row[names.index(name)] for row in rows] == [
            None if pd.isna(v) else v for v in expected
        ]


ODD = [b"\0", b'"', b"'", b"\n", b"\r", b",", b";", b"\t", b" ", b"\xff", b"\xef\xbb\xbf", b"{",
       b"}", b"%", b"\\", b"?", b"1e999", b"-", b"9" * 400, b"@data", b"yyyy", b"z", b":",
       b"+99:99", "\u0663".encode(), "\u00b2".encode()]  # fmt: skip


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.integers(1, 4)):
        # Headers and footers are small, but hold most of the structure.
        end = len(content) + 1
        at = rng.choice(
            [rng.integers(end), rng.integers(min(end, 300)), end - 1 - rng.integers(min(end, 4000))]
        )
        size = rng.geometric(0.2)
        match rng.integers(5):
            case 0:
                content[at:at] = ODD[rng.integers(len(ODD))]
            case 1:
                del content[at : at + size]
            case 2:
                content[at : at + 1] = rng.bytes(1)
            case 3:
                content[at : at + 1] = bytes([rng.integers(128)])
            case 4:
                del content[at + 100 * size :]
    return bytes(content)


@pytest.mark.parametrize("name", ["t.csv", "t.arff", "t.parquet", "t.csv.gz"])
def test_a_damaged_file_gives_a_table_or_a_value_error(tmp_path, name, n_tries=150, seed=0):
    rng, path, n_read = np.random.default_rng(seed), tmp_path / name, 0
    content = saved(random_table(rng, 25), name.split(".")[1])
    for _ in range(n_tries):
        path.write_bytes(damaged(gzip.compress(content, mtime=0) if "gz" in name else content, rng))
        try:
            n_read += bool(rows_of(path, **random_options(rng)))
        except ValueError as error:
            assert str(error).startswith(f"Cannot read {name}: ")
    assert 0 < n_read < n_tries


@pytest.mark.parametrize("form", ["csv", "arff"])
def test_damage_in_one_row_changes_no_other(tmp_path, form, n_tries=100, seed=1):
    rng, path = np.random.default_rng(seed), tmp_path / f"t.{form}"
    lines = saved(random_table(rng, 60), form).splitlines(keepends=True)
    path.write_bytes(b"".join(lines))
    _, kinds, clean = rows_of(path)
    n_read = 0
    for _ in range(n_tries):
        row = -int(rng.integers(2, 50))
        path.write_bytes(
            b"".join([*lines[:row], damaged(lines[row][:-1], rng), b"\n", *lines[row + 1 :]])
        )
        try:
            _, new_kinds, rows = rows_of(path)
        except ValueError:
            continue
        n_read += 1
        if new_kinds != kinds:  # a code such as A1 makes a column of numbers one of codes
            (column,) = np.flatnonzero(np.array(new_kinds) != kinds)
            for cells in rows[: 60 + row] + rows[row + 1 :]:
                cells[column] = cells[column] and float(cells[column])
        assert rows[: 60 + row] == clean[:row] and rows[row + 1 :] == clean[row + 1 :]
    assert n_read


@pytest.mark.parametrize("seed", range(60))
def test_odd_cells_come_back_as_the_csv_module_wrote_them(tmp_path, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr("skstream_ep.io._text.PIECE_LENGTH", int(rng.integers(5, 300)))
    monkeypatch.setattr("skstream_ep.io._text.PIECE_PER_COLUMN", 1)
    letters, separator = list("ab1 ,;|\t\n\"'\\#§"), ",;\t|§"[seed % 5]
    chances = rng.random(len(letters)) ** 3
    rows = [
        [
            f"r{i}",
            *(
                "".join(rng.choice(letters, rng.integers(4), p=chances / chances.sum()))
                for _ in "ab"
            ),
        ]
        for i in range(rng.integers(1, 40))
    ]
    content = io.StringIO()
    quoting = csv.QUOTE_ALL if seed % 2 else csv.QUOTE_MINIMAL
    csv.writer(content, delimiter=separator, quoting=quoting).writerows([["id", "u", "v"], *rows])
    (path := tmp_path / "t.csv").write_bytes(content.getvalue().encode())
    given = {"separator": separator, "header": True} if separator == "§" or len(rows) < 9 else {}
    stream = read_stream(path, labelled=False, drop="u,v", keep="id,u,v", block_size=7, **given)
    assert [list(row.values()) for _ in stream for row in stream.kept.to_pylist()] == rows
