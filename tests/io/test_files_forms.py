"""One table gives the same rows in every form in which it is saved."""

import bz2
import csv
import gzip
import io
import lzma

import numpy as np
import pandas as pd
import pytest

from skstream_ep import read_stream

pytestmark = pytest.mark.filterwarnings("error")

CITIES = ["Zürich", "New York", "St. John's", "Paris, TX", 'the "Hub"', "a;b"]


def orders(n_rows=120):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "day": pd.date_range("2024-01-03", periods=n_rows, freq="D").as_unit("us"),
            "amount": rng.normal(900, 1500, n_rows).round(2),
            "items": rng.integers(0, 5, n_rows).astype(float),
            "home town": rng.choice(CITIES, n_rows).astype(object),
            "fraud": rng.choice(["yes", "no"], n_rows).astype(object),
        }
    )
    table.loc[[5, 17], "amount"] = table.loc[[9], "home town"] = np.nan
    return table


def rows_of(path, **options):
    blocks = list(read_stream(path, **options))
    X = pd.concat([X.astype(dict.fromkeys(X.select_dtypes("category"), object)) for X, _ in blocks])
    return X.assign(fraud=np.concatenate([y for _, y in blocks]))


def assert_same(read, table):
    assert read.dtypes.iloc[:3].tolist() == table.dtypes.iloc[:3].tolist()
    pd.testing.assert_frame_equal(
        read.set_axis(table.columns, axis=1).astype(object), table.astype(object), check_exact=True
    )


def text(table, **options):
    return table.to_csv(**{"index": False, "lineterminator": "\n", **options})


def inserted(content, position, line):
    lines = content.splitlines(keepends=True)
    return "".join([*lines[:position], line, *lines[position:]])


def amounts(table, form):
    return table.assign(amount=table["amount"].map(form, na_action="ignore"))


def german(value):
    return f"{value:,.2f} €".translate(str.maketrans(",.", ".,"))


FORMS = {
    "plain": text,
    "semicolons": lambda t: text(t, sep=";"),
    "tabs": lambda t: text(t, sep="\t"),
    "bars": lambda t: text(t, sep="|"),
    "spaces": lambda t: text(t, sep=" ", na_rep="?"),
    "decimal commas": lambda t: text(t, sep=";", decimal=","),
    "quoted decimal commas": lambda t: text(t, decimal=","),
    "thousands": lambda t: text(amounts(t, "{:,.2f}".format)),
    "euros": lambda t: text(amounts(t, german), sep=";"),
    "accounting": lambda t: text(amounts(t, lambda v: f"(${-v})" if v < 0 else f"${v}")),
    "exponents": lambda t: text(amounts(t, "{:.6E}".format)),
    "bom": lambda t: "\ufeff" + text(t),
    "bom and quotes": lambda t: "\ufeff" + text(t, quoting=csv.QUOTE_ALL),
    "bom, no header": lambda t: "\ufeff" + text(t, header=False),
    "crlf": lambda t: text(t, lineterminator="\r\n"),
    "cr": lambda t: text(t, lineterminator="\r"),
    "no last newline": lambda t: text(t).rstrip(),
    "title": lambda t: "Orders, by day\n\n" + text(t),
    "title as wide as the table": lambda t: "Orders, by day, town, and item, 2024\n\n" + text(t),
    "padded title": lambda t: "Orders;;;;\n;;;;\n" + text(t, sep=";"),
    "comments": lambda t: "# exported 2024-05-01\n# by: shop\n" + text(t),
    "group names": lambda t: "When,,What,,Who\n" + text(t),
    "sep line": lambda t: "sep=;\n" + text(t, sep=";"),
    "no header": lambda t: text(t, header=False),
    "numbered header": lambda t: text(t, header=[0, 1, 2, 3, "fraud"]),
    "question marks": lambda t: text(t, na_rep="?"),
    "NA": lambda t: text(t, na_rep="NA"),
    "empty rows": lambda t: inserted(inserted(text(t), 30, "\n"), 60, ",,,,\n") + "\n \n",
    "trailing separator": lambda t: text(t).replace("\n", ",\n"),
    "spaces after separators": lambda t: text(t, sep="|").replace("|", "| "),
    "day first": lambda t: text(t, date_format="%d/%m/%Y"),
    "month first": lambda t: text(t, date_format="%m/%d/%y"),
    "dotted dates": lambda t: text(t, date_format="%d.%m.%Y %H:%M"),
    "month names": lambda t: text(t, date_format="%B %d, %Y"),
    "twelve hours": lambda t: text(t, date_format="%d-%b-%Y %I:%M %p"),
}


@pytest.mark.parametrize("form", FORMS)
def test_delimited_forms(tmp_path, form):
    path = tmp_path / "orders.csv"
    path.write_bytes(FORMS[form](orders()).encode())
    assert_same(rows_of(path), orders())


@pytest.mark.parametrize("suffix, module", [(".gz", gzip), (".BZ2", bz2), (".xz", lzma)])
def test_compressed(tmp_path, suffix, module):
    path = tmp_path / f"orders.csv{suffix}"
    path.write_bytes(module.compress(text(orders()).encode()))
    assert_same(rows_of(path), orders())


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_asked_for(tmp_path, encoding):
    path = tmp_path / "orders.csv"
    path.write_bytes(text(orders()).encode(encoding))
    with pytest.raises(ValueError, match="`encoding`"):
        rows_of(path)
    assert_same(rows_of(path, encoding=encoding), orders())


@pytest.mark.parametrize("label", ["", False], ids=["pandas", "R"])
def test_a_row_index_is_left_out(tmp_path, label):
    path = tmp_path / "orders.csv"
    path.write_text(text(orders(), index=True, index_label=label), encoding="utf-8")
    with pytest.warns(UserWarning, match="row index"):
        assert_same(rows_of(path), orders())


@pytest.mark.parametrize("title", ["Orders\n", "Orders,,,,\n,,,,\n"])
def test_a_title_without_a_header(tmp_path, title):
    path = tmp_path / "orders.csv"
    path.write_text(title + text(orders(), header=False), encoding="utf-8")
    with pytest.warns(UserWarning, match="'Orders' was taken for a title"):
        assert_same(rows_of(path), orders())


@pytest.mark.parametrize("name", ["t.parquet", "T.PQ", "t.parquet.gzip"])
def test_parquet(tmp_path, name):
    table = orders().astype({"items": "int8", "home town": "category"})
    table.set_axis(np.arange(120) ** 2).to_parquet(tmp_path / name, row_group_size=50)
    assert_same(rows_of(tmp_path / name), orders())
    assert read_stream(tmp_path / name).n_rows == 120


def arff(table, row):
    def quoted(word):
        return "'" + word.replace("'", r"\'").replace('"', r"\"") + "'"

    lines = [
        "% Orders, as Weka's converters save them",
        "@RELATION 'orders: -C 1'",
        "@attribute day date 'dd/MM/yyyy HH:mm'",
        "@ATTRIBUTE\tamount\tREAL % in euros",
        "@attribute items numeric",
        f"@attribute 'home town' {{{', '.join(map(quoted, CITIES))}}}",
        "@attribute fraud{no,yes}",
        "",
        "@data",
    ]
    for day, amount, items, town, fraud in table.itertuples(index=False):
        amount, town = "?" if pd.isna(amount) else amount, "?" if pd.isna(town) else quoted(town)
        lines.append(row([f"'{day:%d/%m/%Y %H:%M}'", str(amount), f"{items:g}", town, fraud]))
    return "\n".join(lines)


ARFF_ROWS = {
    "weka": ",".join,
    "moa": lambda cells: ",".join(cells) + ",",
    "spaced": ", ".join,
    "tabs": "\t".join,
    "comments": lambda cells: ",".join(cells) + " % it's a row\n%\n",
    "sparse": lambda cells: (
        "{" + ", ".join(f"{i} {c}" for i, c in enumerate(cells) if c not in ("0", "no")) + "}"
    ),
}


@pytest.mark.parametrize("style", ARFF_ROWS)
def test_arff(tmp_path, style):
    path = tmp_path / "orders.arff.gz"
    path.write_bytes(gzip.compress(arff(orders(), ARFF_ROWS[style]).encode()))
    read = rows_of(path)
    assert read.columns.tolist() == orders().columns.tolist()
    assert_same(read, orders())


@pytest.mark.parametrize("end", ["", ","])
@pytest.mark.parametrize("quote", ["", "'"])
def test_arff_without_irregular_rows(tmp_path, end, quote):
    rows = "".join(f"{i / 4},{quote}{'ab'[i % 2]}{quote},{i % 3}{end}\n" for i in range(50))
    path = tmp_path / "t.arff"
    path.write_text(
        "@relation t\n@attribute x real\n@attribute w {a,b}\n@attribute c {0,1,2}\n@data\n" + rows
    )
    ((X, y),) = read_stream(path)
    assert X["x"].tolist() == [i / 4 for i in range(50)]
    assert X["w"].tolist() == ["a", "b"] * 25
    assert y.tolist() == [i % 3 for i in range(50)]


@pytest.mark.parametrize("top", ["", "colour,size,class\n", "Looks,,Kind\ncolour,size,class\n"])
def test_a_table_of_words_only(tmp_path, top):
    path = tmp_path / "t.csv"
    path.write_text(top + "red,big,a\nblue,small,b\nred,small,a\n" * 5)
    ((X, y),) = read_stream(path)
    assert X.columns.tolist() == (["colour", "size"] if top else ["column1", "column2"])
    assert y.tolist() == ["a", "b", "a"] * 5


@pytest.mark.parametrize("seed", range(20))
def test_random_text_reads_back_however_the_file_is_cut(tmp_path, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr("skstream_ep.io._text.PIECE_LENGTH", int(rng.integers(20, 900)))
    monkeypatch.setattr("skstream_ep.io._text.PIECE_PER_COLUMN", 1)
    letters = list("ab ,;\t\n\"'é\\#")
    chances = np.r_[1, 1, rng.random(len(letters) - 2) ** 4]
    words = [
        "x" + "".join(rng.choice(letters, rng.integers(5), p=chances / chances.sum())) + "x"
        for _ in range(300)
    ]
    numbers, labels = rng.normal(size=300).tolist(), rng.integers(3, size=300).tolist()
    content = io.StringIO()
    writer = csv.writer(content, delimiter=",;\t"[seed % 3], lineterminator="\n")
    writer.writerows([("n", "w", "c"), *zip(numbers, words, labels, strict=True)])
    path = tmp_path / "t.csv"
    path.write_bytes(content.getvalue().encode())
    read = rows_of(path, block_size=int(rng.integers(20, 400)))
    assert (read["n"].tolist(), read["w"].tolist()) == (numbers, words)
    assert read["fraud"].tolist() == labels


@pytest.mark.parametrize(
    "name, shape",
    [
        ("weather.nominal.arff", (14, 5)),
        ("labor.arff", (57, 17)),
        ("credit-g.arff", (1000, 21)),
        ("elecNormNew.arff", (4373, 9)),
        ("bank.csv", (4521, 17)),
        ("horse-colic.csv", (300, 28)),
        ("datatest.txt", (2665, 8)),
    ],
)
def test_public_files(shared, name, shape):
    assert rows_of(shared / "data" / "files" / name).shape == shape
