"""Cutting text into terms, and learning from terms."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import roc_auc_score

from skstream_ep import StreamFeatures
from skstream_ep.features import extractor
from skstream_ep.features.text import hashed, is_free_text, terms

ALPHABETS = {
    "latin": ("abcdefghiklmnoprstu", " "),
    "cyrillic": ("".join(map(chr, range(0x430, 0x450))), " "),
    "hindi": ("".join(map(chr, [*range(0x915, 0x928), *range(0x93E, 0x943)])), " "),
    "thai": ("".join(map(chr, range(0xE01, 0xE2F))), ""),
    "chinese": ("".join(map(chr, range(0x4E00, 0x5000))), ""),
}


def notes(script, n_rows, n_classes=2):
    """Random words, of which one tells the class."""
    rng, (letters, space) = np.random.default_rng(0), ALPHABETS[script]
    size = 2 if script == "chinese" else 5
    words = np.array(["".join(rng.choice(list(letters), size)) for _ in range(400)])
    y = rng.integers(n_classes, size=n_rows)
    picked = rng.integers(5 * n_classes, 400, (n_rows, 8))
    picked[np.arange(n_rows), rng.integers(8, size=n_rows)] = 5 * y + rng.integers(5, size=n_rows)
    return pd.DataFrame({"note": [space.join(line) for line in words[picked]]}), y


def naive_terms(text):
    words = re.findall("[a-z0-9]+", text.lower())
    found = {("word", word) for word in words} | set(zip(["", *words], words, strict=False))
    for chunk in text.lower().split():
        padded = f" {chunk} "
        found |= {padded[i : i + n] for n in (3, 4, 5) for i in range(len(padded) - n + 1)}
    return found


def test_texts_share_as_many_hashes_as_they_share_terms():
    texts = ["The bag, the BAG is lost!", "lost  bag\tat gate 7", "a", "", "?!"]
    starts, found = terms(texts)
    ours = [set(part.tolist()) for part in np.split(found, starts[1:-1])]
    naive = list(map(naive_terms, texts))
    assert [[len(a & b) for a in ours] for b in ours] == [
        [len(a & b) for a in naive] for b in naive
    ]


def test_hashes_are_fixed_and_take_any_string():
    strings = ["", "a", "a\0", "\0a", "\ud800", "😀" * 1000]
    assert len(set(hashed(strings).tolist()) - {0}) == len(strings)
    assert hashed(["C596"]).tolist() == [9702293365818609601]  # model files hold these


def test_composed_and_wide_letters_are_the_plain_ones():
    one, other = terms(["caf\u00e9 OK"])[1], terms(["cafe\u0301 \uff4f\uff4b"])[1]
    np.testing.assert_array_equal(one, other)


@pytest.mark.parametrize(
    "values",
    [["New York", "Rio de Janeiro", "Oslo"], ["9f1c2a7e-0b3d-4c55-a1f0"], ["北京", "上海市"]],
)
def test_names_and_codes_are_not_text(values):
    assert not is_free_text(values)


@pytest.mark.parametrize("script", ALPHABETS)
def test_text_in_any_script_is_found_and_learned(script):
    X, y = notes(script, 1200)
    features = StreamFeatures().fit(X[:800], y[:800]).transform(X[800:])
    assert roc_auc_score(y[800:], features["note__score_1"]) > 0.97
    assert roc_auc_score(y[800:], features["note__bayes_score_1"]) > 0.97


def test_text_features_overrides_the_guess():
    X, y = notes("latin", 200)
    X["sku"] = X["note"].str.replace(" ", "")

    def texts(**parameters):
        names = StreamFeatures(**parameters).fit(X, y).get_feature_names_out()
        return [name.split("__")[0] for name in names if "__score" in name]

    assert texts() == ["note"]
    assert texts(text_features=["sku"]) == ["sku"]
    assert texts(text_features=None) == texts(categorical_features=["note"]) == []
    with pytest.raises(ValueError, match="text_features holds 'memo'"):
        texts(text_features=["memo"])


def test_late_classes_fold_the_table_and_keep_what_was_learned(monkeypatch):
    monkeypatch.setattr(extractor, "TERM_CELLS", 2**19)
    X, y = notes("latin", 1500)
    features = StreamFeatures().fit(X[:1000], y[:1000]).partial_fit(X[:6], np.arange(6))
    assert features._extractor.sources[-1].lines.size <= 2**19
    assert roc_auc_score(y[1000:], features.transform(X[1000:])["note__score_1"]) > 0.95


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_sparse_columns_count_by_their_sign_at_any_scale(scale):
    rng = np.random.default_rng(0)
    columns = rng.choice(2**20, 300)[rng.integers(300, size=(3000, 6))]
    values, effects = rng.normal(size=columns.shape), rng.normal(size=2**20)
    y = (values * effects[columns]).sum(axis=1) > 0
    X = sparse.csr_array(
        (scale * values.ravel(), columns.ravel(), np.arange(3001) * 6), (3000, 2**20)
    )
    features = StreamFeatures().fit(X[:2500], y[:2500])
    score = list(features.get_feature_names_out()).index("sparse__score_True")
    assert roc_auc_score(y[2500:], features.transform(X[2500:])[:, score]) > 0.88
