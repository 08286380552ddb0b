import multiprocessing
import threading

import joblib
import pytest

from skstream_ep._utils.parallel import run_tasks

LONG = 1.0  # seconds, which is enough to be shared


def n_other_threads(n_jobs, seconds, n_expected, **options):
    together = threading.Barrier(max(n_expected, 1), timeout=30)

    def thread():
        together.wait()
        return threading.get_ident()

    used = run_tasks(thread, [()] * 2, n_jobs, seconds, **options)
    return len(set(used) - {threading.get_ident()})


@pytest.mark.parametrize(("n_jobs", "seconds", "n"), [(2, LONG, 2), (2, 0, 0), (None, LONG, 0)])
def test_only_long_work_is_shared_and_only_on_request(n_jobs, seconds, n):
    assert n_other_threads(n_jobs, seconds, n) == n


def test_work_on_threads_ignores_a_process_backend():
    with joblib.parallel_config(backend="loky"):
        assert n_other_threads(2, LONG, 2, on_threads=True) == 2


def test_joblibs_configuration_stands_in_for_n_jobs():
    with joblib.parallel_config(backend="threading", n_jobs=2):
        assert n_other_threads(None, LONG, 2) == 2


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_daemon_process_may_use_threads():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(n_other_threads, (2, LONG, 2)) == 2
