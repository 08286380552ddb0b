"""Identifiers' histories, against a naive reference."""

import numpy as np
import pandas as pd
import pytest

from skstream_ep import StreamFeatures
from skstream_ep.features import extractor, history
from skstream_ep.features.base import Outlook
from skstream_ep.features.history import COUNT_HALF_LIFE, KEPT, PRIOR_ROWS, History
from skstream_ep.features.records import LabelledRecords, Records
from skstream_ep.features.text import hashed

SHARES = np.array([0.5, 0.3, 0.2])


def records_of(ids, amounts):
    indices, distinct = pd.factorize(ids)
    return Records.of(np.c_[amounts, amounts], {0: (indices, distinct.tolist())}, {})


def outlook_of(records, views, starts, lag=0.0):
    hashes = np.append(hashed(records.strings), np.uint64(0))
    return Outlook(SHARES, hashes, views, np.array(starts), np.full(len(records), lag))


def naive_features(ids, y, value, n_known):
    rows = np.flatnonzero(ids[:n_known] == value)
    if not len(rows):
        return [0, np.nan, *[0] * 9]
    faded = 0.5 ** ((n_known - np.arange(n_known)) / COUNT_HALF_LIFE)
    features = [np.log1p(1e5 * faded[rows].sum() / faded.sum()), np.log(n_known - rows[-1])]
    for label, share in enumerate(SHARES):
        for kept, prior in zip(KEPT, PRIOR_ROWS, strict=True):
            weight = kept ** np.arange(len(rows))[::-1]
            rate = (weight @ (y[rows] == label) + prior * share) / (weight.sum() + prior)
            features.append(np.log(rate / (1 - rate) * (1 - share) / share))
    return features


def test_each_view_holds_exactly_the_rows_before_it_was_taken():
    rng = np.random.default_rng(0)
    ids, y = rng.zipf(1.3, 1200) % 300, rng.choice(3, 1200, p=SHARES)
    source = History(0, {})
    for start in range(0, 1200, 100):
        records = records_of(ids[start : start + 100], np.zeros(100))
        starts, views = [start, start // 200 * 200, start // 500 * 500], rng.integers(3, size=100)
        while source.is_crowded(100):
            source.double()
        rows = LabelledRecords.of(records, y[start : start + 100], np.ones(100), 3)
        found = source.learn(rows, outlook_of(records, views, starts))
        expected = [naive_features(ids, y, ids[start + i], starts[v]) for i, v in enumerate(views)]
        np.testing.assert_allclose(found, expected, atol=1e-3)


def test_a_number_is_compared_with_its_values_mean_and_lag_fades_short_histories():
    source, views = History(0, {1: "id"}), np.zeros(4, dtype=np.int64)
    records = records_of(np.array([7, 7, 7, 8]), np.array([10.0, 20, 30, 1e50]) * 1e40)
    rows = LabelledRecords.of(records, np.ones(4, dtype=np.int64), np.ones(4), 3)
    source.learn(rows.take(slice(3)), outlook_of(records, views, [0, 0, 0]))
    query = records_of(np.array([7, 8]), np.array([60e40, 1.0]))
    fresh, stale = (source.transform(query, outlook_of(query, views, [3] * 3, n)) for n in (0, 1e4))
    assert fresh[0, 2] == pytest.approx(2, rel=0.01)  # three times the usual
    assert np.isnan(fresh[1, 2])
    last, long = 6, 8  # of class 1
    assert stale[0, last] < 0.01 * fresh[0, last]
    assert stale[0, long] == pytest.approx(fresh[0, long], rel=0.01)


def test_a_full_table_keeps_the_frequent_and_the_recent(monkeypatch):
    monkeypatch.setattr(extractor, "HISTORY_BYTES", 2**18)
    monkeypatch.setattr(extractor, "LARGE_HISTORY", 2**16)
    rng = np.random.default_rng(0)
    ids = np.arange(1000, 41_000)
    ids[:20_000:10] = rng.integers(100, size=2000)  # frequent, but silent for the second half
    features = StreamFeatures(categorical_features=[0]).fit(ids[:, None], ids % 2)
    assert features._extractor.of_type(history.History)[0].n_bytes <= 2**18

    def share_known(values):
        return np.mean(features.transform(values[:, None])[:, 0] > 0)

    assert share_known(np.arange(100)) > 0.95
    assert share_known(ids[-300:]) == 1
    assert share_known(ids[20_000:30_000]) == 0
    # Each of the last values took over another's slot, and has its own one row's history alone.
    lifts = features.transform(ids[-300:, None])[:, 2:5]
    expected = np.log((1 + PRIOR_ROWS / 2) / (PRIOR_ROWS / 2)) * (2 * (ids[-300:, None] % 2) - 1)
    np.testing.assert_allclose(lifts, expected, atol=0.05)  # the shares are not quite even


def test_with_many_classes_a_value_has_a_usual_one():
    rng = np.random.default_rng(0)
    shops = rng.integers(200, size=5000)
    X = pd.DataFrame({"shop": shops.astype(str)})
    y = np.where(rng.random(5000) < 0.9, shops % 30, rng.integers(30, size=5000))
    usual = StreamFeatures().fit(X, y).transform(X)["shop__usual_class"]
    assert np.mean(usual == shops % 30) > 0.98
