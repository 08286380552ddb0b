import numpy as np
import pytest
from scipy.stats import chi2_contingency

from skstream_ep.drift.trigger import evidence_of_rise, find_trigger

SIZES = [4, 6, 9, 13, 19, 28, 42, 63, 94, 141, 211, 316, 474, 711]


def naive_trigger(wrong, threshold):
    totals = np.cumsum([0, *wrong])

    def evidence(start, stop):
        return evidence_of_rise(totals[start], start, totals[stop] - totals[start], stop - start)

    for stop in np.flatnonzero(wrong) + 1:
        if any(evidence(stop - size, stop) > threshold for size in SIZES if stop - size >= 16):
            return max(range(16, stop - 3), key=lambda start: evidence(start, stop)), stop
    return 0, 0


def test_evidence_is_half_the_g_statistic():
    table = [[10, 190], [9, 21]]
    g = chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
    assert evidence_of_rise(10, 200, 9, 30) == pytest.approx(g / 2)
    assert evidence_of_rise(9, 30, 10, 200) == 0


@pytest.mark.parametrize("seed", range(30))
def test_the_scan_equals_a_naive_one(seed):
    rng = np.random.default_rng(seed)
    wrong = rng.random(1000) < np.repeat(np.sort(rng.random(2) ** 2), [600, 400])
    assert find_trigger(wrong, 0, 10) == naive_trigger(wrong, 10)
