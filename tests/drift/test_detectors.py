import math
import pickle

import numpy as np
import pytest

from skstream_ep.drift import ADWIN, DDM, ErrorTrigger

every_detector = pytest.mark.parametrize("kind", [ADWIN, DDM, ErrorTrigger])


def errors(*rates, n_rows=2000, seed=0):
    return np.random.default_rng(seed).random(len(rates) * n_rows) < np.repeat(rates, n_rows)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("offset", [0, 1e6])
def test_adwin_matches_brute_force_on_its_window(seed, offset):
    rng = np.random.default_rng(seed)
    values = offset + rng.random(6000) / 2 + np.repeat(rng.random(6) / 2, 1000)
    detector, shrank = ADWIN(), False
    for stop in range(77, 6000, 77):
        detector.update(values[stop - 77 : stop])
        window = values[stop - detector.width : stop]
        assert detector.mean - offset == pytest.approx(window.mean() - offset, abs=1e-7)
        assert detector.variance == pytest.approx(window.var(), rel=1e-6)
        shrank |= detector.width < stop
    assert shrank


def naive_ddm(values, min_rows, drift_level):
    seen, best = [], None
    for value in values:
        seen.append(value)
        rate = sum(seen) / len(seen)
        deviation = math.sqrt(rate * (1 - rate) / len(seen))
        if len(seen) >= min_rows and (best is None or rate + deviation <= sum(best)):
            best = rate, deviation
        alarm = best is not None and rate + deviation - best[0] > drift_level * best[1]
        if alarm:
            seen, best = [], None
        yield alarm


@pytest.mark.parametrize(("min_rows", "drift_level"), [(30, 3.0), (100, 2.5)])
def test_ddm_matches_a_naive_one(min_rows, drift_level):
    values = errors(0.2, 0.5, 0.1, 0.7, n_rows=500)
    expected = list(naive_ddm(values.tolist(), min_rows, drift_level))
    assert any(expected)
    assert (
        DDM(min_rows, drift_level=drift_level, min_evidence=0).update(values).tolist() == expected
    )
    assert DDM(min_rows, drift_level=drift_level).update(values).argmax() == np.argmax(expected)


@pytest.mark.parametrize("kind", [ADWIN, DDM])
@pytest.mark.parametrize("value", [0, 0.1, 0.3, 1])
def test_no_alarm_on_a_constant_stream(kind, value):
    assert not kind().update(np.full(100_000, value)).any()


@every_detector
def test_a_rise_raises_an_alarm_that_clears(kind):
    detector, seen = kind(), []
    for value in errors(0.2, 0.7, seed=3):
        assert detector.update(value) is detector.drift_detected
        seen.append(detector.drift_detected)
    alarms = np.flatnonzero(seen)
    assert 2000 < alarms[0] < 2300
    assert (np.diff(alarms) > 1).all()
    assert alarms[-1] < 3000
    assert kind().update(errors(0.2, 0.7, seed=3)).tolist() == seen


def test_adwin_raises_one_alarm_for_each_step():
    values = [0] * 1000 + [1] * 1000 + [0.3] * 1000
    detector = ADWIN()
    assert detector.update(values).nonzero()[0].tolist() == [1023, 2015]
    assert detector.mean == pytest.approx(0.3)
    assert DDM().update(values).sum() == 1  # it watches for rises only


@pytest.mark.parametrize("spread", [0, 0.05, 0.2])
def test_adwin_raises_one_alarm_for_each_of_many_noisy_steps(spread):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        lengths = rng.integers(500, 3000, 5)
        values = rng.normal(np.repeat(rng.permutation([0, 0.3, 0.6, 0.8, 1]), lengths), spread)
        alarms = ADWIN().update(values).nonzero()[0]
        assert np.searchsorted(lengths.cumsum(), alarms).tolist() == [1, 2, 3, 4]


@every_detector
@pytest.mark.parametrize("rates", [(0.1, 0.5), (0.01, 0.1), (0, 0.2)])
def test_one_rise_in_error_gives_one_alarm(kind, rates):
    counts = [kind().update(errors(*rates, seed=seed)).sum() for seed in range(40)]
    assert min(counts) == 1
    assert np.mean(counts) < 1.2


@every_detector
def test_a_copy_is_independent_and_a_reset_forgets(kind):
    values, detector = errors(0.2, 0.7), kind()
    expected = kind().update(values)
    detector.update(values[:1990])
    for each in (detector.copy(), detector):
        np.testing.assert_array_equal(each.update(values[1990:]), expected[1990:])
    detector.reset()
    np.testing.assert_array_equal(detector.update(values), expected)


def test_a_fall_is_an_alarm_only_if_asked():
    values, quiet = errors(0.6, 0.1), ADWIN(rises_only=True)
    assert ADWIN().update(values).any()
    assert not quiet.update(values).any()
    assert quiet.mean < 0.15
    assert not DDM().update(values).any()


def test_a_smaller_delta_waits_longer():
    values = errors(0.2, 0.35)
    assert ADWIN(0.1).update(values).argmax() < ADWIN(1e-9).update(values).argmax()


def test_ddm_warns_before_the_alarm_unless_the_levels_are_equal():
    for warning_level, expected in [(2.0, True), (3.0, False)]:
        detector, warned = DDM(warning_level=warning_level), False
        for value in errors(0.2, 0.7, seed=3):
            if detector.update(value):
                break
            warned = detector.warning_detected
        assert warned == expected


@every_detector
def test_bad_values_change_nothing_and_a_pickle_resumes(kind):
    values, detector = errors(0.2, 0.7), kind()
    detector.update(values[:1990])
    for bad, cause in [([0, np.nan], "NaN"), ([[0, 1]], "1D")]:
        with pytest.raises(ValueError, match=cause):
            detector.update(bad)
    resumed = pickle.loads(pickle.dumps(detector))
    np.testing.assert_array_equal(resumed.update(values[1990:]), kind().update(values)[1990:])
