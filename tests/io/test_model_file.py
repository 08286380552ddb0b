import datetime as dt
import hashlib
import json
import os
import pickle
import signal
import stat
import subprocess
import sys
import time
import tracemalloc
from collections import Counter, OrderedDict, defaultdict, deque
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from imblearn.ensemble import BalancedRandomForestClassifier
from imblearn.over_sampling import SMOTE
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from skstream_ep import (
    AWEClassifier,
    HoeffdingTreeClassifier,
    SlidingWindowClassifier,
    StreamPipeline,
    ThresholdClassifier,
    load,
    save,
)
from skstream_ep.io.atomic import atomic_write
from skstream_ep.io.model_file import _migrations, _roles, read_model_file
from tests.contract import every_classifier, learn_in_calls, make, messy_stream, numeric_stream

X, y = numeric_stream(400)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.skse"


@pytest.fixture(scope="module")
def model():
    return AWEClassifier(n_estimators=2, block_size=150, random_state=0).partial_fit(X, y)


def reloaded(value, path, **options):
    save(value, path, **options)
    return load(path, **options)


def rewrite(path, change):
    """Change a file's header or JSON, and give it a true checksum."""
    header, graph, arrays = path.read_bytes()[:-32].split(b"\n", 2)
    header, graph = json.loads(header), json.loads(graph)
    change(header, graph)
    content = b"\n".join([json.dumps(header).encode(), json.dumps(graph).encode(), arrays])
    path.write_bytes(content + hashlib.sha256(content).digest())


@every_classifier
def test_every_classifier_is_stored_unfitted_and_on_every_kind_of_column(kind, path):
    frame, labels = messy_stream(500)
    twin = make(kind, n_estimators=2)
    loaded = reloaded(learn_in_calls(reloaded(twin, path), frame[:330], labels[:330], 90), path)
    learn_in_calls(twin, frame[:330], labels[:330], 90)
    for each in (loaded, twin):
        each.partial_fit(frame[330:], labels[330:])
    assert_array_equal(loaded.predict_proba(frame), twin.predict_proba(frame))


RECORD = np.dtype([("a", "i1"), ("b", "f8", (2,)), ("c", [("d", "u2")])], align=True)
PARIS = ZoneInfo("Europe/Paris")
VALUES = [
    [None, True, 1, 1.0, -0.0, 2**80, float("nan"), -float("inf"), "é\n\ud800", b"\0\xff"],
    [(), (1, (2,)), {1: 2, "1": 3, (1, 2): [4], None: 5, "node": 0}, {1, 2}, frozenset("a")],
    [deque([1], 5), OrderedDict(b=1), Counter("aab"), defaultdict(list, a=[1]), slice(2), range(3)],
    [Decimal("1.10"), UUID(int=5), dt.date(1, 2, 3), dt.time(4, 5), dt.timedelta(-1, 2, 3)],
    [
        dt.datetime(2025, 10, 26, 2, 30, fold=1, tzinfo=PARIS),
        dt.datetime(2025, 1, 1, tzinfo=dt.UTC),
    ],
    [pd.Timestamp("2025-01-01 01:02:03.123456789", tz=PARIS), pd.Timedelta(5), pd.NaT, pd.NA],
    [
        pd.Period("2025Q1"),
        pd.Interval(0, 1.5),
        np.float32(0.1),
        np.str_("a"),
        np.str_(""),
        np.True_,
    ],
    [np.uint64(2**64 - 1), np.datetime64("2025"), np.dtype("f4"), np.float64, float, np.log1p],
    [np.arange(6).reshape(2, 3).T, np.arange(9)[::2], np.empty((0, 3)), np.array(2.5)],
    [np.array(["a", "bc"]), np.array([[1, "a"], [None, (2, 3)]], object), np.ones(2, RECORD)],
]


@pytest.mark.parametrize("values", VALUES)
def test_values_come_back_as_they_were(values, path):
    for loaded, value in zip(reloaded(values, path), values, strict=True):
        assert (type(loaded), repr(loaded)) == (type(value), repr(value))
        if isinstance(value, np.ndarray):
            assert loaded.dtype.isalignedstruct == value.dtype.isalignedstruct
            assert loaded.flags.writeable and loaded.flags.aligned
            assert loaded.flags.f_contiguous >= value.flags.f_contiguous


def test_frames_matrices_and_generators_come_back_as_they_were(path):
    frame = messy_stream(50)[0].assign(
        zoned=lambda f: f.when.dt.tz_localize("UTC").dt.tz_convert(PARIS),
        objects=pd.Series(["a"] * 50, dtype=object),
        arrow=pd.array([Decimal("1.5")] * 50, pd.ArrowDtype(pa.decimal128(5, 2))),
        bins=lambda f: pd.cut(f["size"], 3),
    )[::-2]
    polars = pl.DataFrame(
        {"id": [2**62 + 1, None], "kind": pl.Series(["a", "b"], dtype=pl.Categorical)}
    )
    others = (
        polars.to_arrow(),
        sparse.eye(3, format="csr"),
        np.random.default_rng(1),
        np.random.RandomState(1),
    )
    others[3].normal()
    loaded, loaded_polars, arrow, matrix, *generators = reloaded([frame, polars, *others], path)
    pd.testing.assert_frame_equal(loaded, frame)
    assert loaded_polars.equals(polars) and arrow.equals(others[0])
    assert_array_equal(matrix.toarray(), np.eye(3))
    assert [each.normal() for each in generators] == [each.normal() for each in others[2:]]


def test_what_was_shared_stays_shared_and_extras_stay_apart(model, path):
    array, names = np.zeros(3), ["a"]
    save(model, path, {"one": [array, names], "two": (array, names), "model": model})
    file = read_model_file(path)
    assert all(map(lambda a, b: a is b, file.extras["one"], file.extras["two"], strict=True))
    assert file.extras["model"] is file.model
    assert_array_equal(load(path).predict_proba(X), model.predict_proba(X))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        SGDClassifier(loss="log_loss", random_state=0),
        KNeighborsClassifier(),
        MLPClassifier(5, max_iter=5, random_state=0),
        GradientBoostingClassifier(n_estimators=2, random_state=0),
        HistGradientBoostingClassifier(max_iter=3),
        BalancedRandomForestClassifier(2, random_state=0),
        CalibratedClassifierCV(SVC(), cv=2),
        GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9]}, cv=TimeSeriesSplit(2), scoring="f1"),
        make_pipeline(
            SimpleImputer(), FunctionTransformer(np.tanh), SelectKBest(k=2), GaussianNB()
        ),
        "lightgbm",
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_an_ensemble_of_other_libraries_estimators_goes_on(estimator, path):
    if estimator == "lightgbm":
        estimator = pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=3, verbose=-1)
    frame = pd.DataFrame(X).add_prefix("x").assign(kind=pd.Categorical(np.arange(400) % 3))
    twin = SlidingWindowClassifier(estimator, block_size=150).partial_fit(frame[:200], y[:200])
    loaded = reloaded(twin, path)
    for _ in range(2):
        assert_array_equal(loaded.predict_proba(frame), twin.predict_proba(frame))
        for each in (loaded, twin):
            each.partial_fit(frame[200:], y[200:])


@pytest.mark.parametrize("n_rows", [30, 250])
def test_a_pipeline_goes_on_with_the_rows_that_it_holds(n_rows, path):
    frame = (
        pd.DataFrame(X).add_prefix("x").assign(kind=["a", "b"] * 200, note=["so good", "bad"] * 200)
    )
    columns = ColumnTransformer(
        [
            ("hot", OneHotEncoder(), ["kind"]),
            ("text", TfidfVectorizer(), "note"),
            ("scale", StandardScaler(), make_column_selector(dtype_include=float)),
        ]
    )
    with config_context(enable_metadata_routing=True):
        last = SGDClassifier(loss="log_loss", random_state=0).set_fit_request(sample_weight=True)
    steps = [("columns", columns), ("smote", SMOTE(random_state=0)), ("clf", last)]
    twin = StreamPipeline(steps, block_size=100, update_transformers=True)
    loaded = reloaded(twin.partial_fit(frame[:n_rows], y[:n_rows], classes=[0, 1]), path)
    for each in (loaded, twin):
        each.partial_fit(frame[n_rows:], y[n_rows:])
    assert_array_equal(loaded.predict_proba(frame), twin.predict_proba(frame))


def test_our_classifiers_are_stored_inside_scikit_learns(model, path):
    for outer in [make_pipeline(StandardScaler(), clone(model)), FrozenEstimator(model)]:
        assert_array_equal(reloaded(outer.fit(X, y), path).predict_proba(X), outer.predict_proba(X))
    assert reloaded(ThresholdClassifier(metric=f1_score), path).metric is f1_score


def test_every_trusted_part_of_scikit_learn_exists():
    roles = [role for role in _roles._part_modules() if role.startswith("sklearn.")]
    absent = {role for role in roles if _roles.Roles().find(role) is None}
    assert not absent


class Doubler(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.factor_ = 2
        return self

    def transform(self, X):
        return X * self.factor_


def halve(X):
    return X / 2


def test_ones_own_code_is_stored_by_name_and_only_on_request(path):
    own = make_pipeline(Doubler(), FunctionTransformer(halve), GaussianNB()).fit(X, y)
    with pytest.raises(ValueError, match=r"model.steps holds .*Doubler.*trusted"):
        save(own, path)
    assert_array_equal(
        reloaded(own, path, trusted=[Doubler, halve]).predict_proba(X), own.predict_proba(X)
    )
    with pytest.raises(ValueError, match="holds halve, which was saved through `trusted`"):
        load(path, trusted=[Doubler])


def self_containing():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("thing", "cause"),
    [
        (FunctionTransformer(lambda X: X), "model.func holds .*<lambda>"),
        (AWEClassifier(type("Mine", (GaussianNB,), {})()), "model.estimator holds .*Mine"),
        (AWEClassifier(type("AWEClassifier", (AWEClassifier,), {})()), "model.estimator holds"),
        ([sys.stdin], "cannot hold"),
        ([os.system], "system"),
        ([StandardScaler().fit], "StandardScaler.fit"),
        (np.zeros(2, np.longdouble), "its dtype"),
        (defaultdict(lambda: 1), "defaultdict"),
        (self_containing(), "contains itself"),
    ],
)
def test_what_cannot_be_stored_is_refused_and_the_old_file_stays(thing, cause, model, path):
    save(model, path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=cause):
        save(thing, path)
    assert [each.read_bytes() for each in path.parent.iterdir()] == [before]


def test_an_unusable_model_does_not_replace_a_good_one(path, monkeypatch):
    tree = HoeffdingTreeClassifier().fit(X, y)
    monkeypatch.setattr(HoeffdingTreeClassifier, "_learn", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        tree.partial_fit(X, y)
    with pytest.raises(ValueError, match="unusable"):
        save(tree, path)


def test_a_thousand_corruptions_are_refused_by_name(model, path):
    save(model, path)
    intact, rng = path.read_bytes(), np.random.default_rng(0)
    for trial in range(1000):
        content = bytearray(intact)
        at = rng.integers([80, len(content)][trial % 7 > 0])
        match trial % 5:
            case 0:
                content[at] ^= 1 << rng.integers(8)
            case 1:
                del content[at:]
            case 2:
                del content[at : at + rng.integers(1, 100)]
            case 3:
                content.insert(at, rng.integers(256))
            case 4:
                content[at : at + 512] = rng.bytes(512) if trial % 2 else bytes(512)
        if content != intact:
            path.write_bytes(content)
            with pytest.raises(ValueError, match=r"model\.skse.* (damaged|empty)"):
                load(path)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("The pickle was opened.",)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"a,b\n1,2\n", "is not a skstream-ep"),
        (pickle.dumps(Trap()), "a pickle"),
    ],
)
def test_foreign_files_are_refused_by_name(content, cause, path):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=rf"model\.skse.*{cause}"):
        load(path)


def test_a_newer_format_is_refused_but_a_newer_release_is_not(model, path):
    save(model, path)
    rewrite(path, lambda header, _: header.update(release="9.0"))
    assert read_model_file(path).release == "9.0"
    rewrite(path, lambda header, _: header.update(format=99))
    with pytest.raises(ValueError, match=r"format 99, from a newer skstream-ep \(9.0\).*Upgrade"):
        load(path)


@pytest.mark.parametrize(
    "role",
    ["os.system", "builtins.eval", "this.s", "numpy.load", "sklearn.datasets.fetch_openml",
     "sklearn.pipeline.make_pipeline", "KernelCache", "save", "np", ".", ""],
)  # fmt: skip
def test_a_name_outside_the_trust_list_is_neither_imported_nor_called(role, model, path):
    save(model, path)
    rewrite(path, lambda _, graph: graph["nodes"][0].update(role=role))
    with pytest.raises(ValueError, match="not among the classes"):
        load(path)
    assert "this" not in sys.modules


def first_array(graph):
    return graph["arrays"][0]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda graph: first_array(graph).update(shape=[10**12]), "larger than the file"),
        (lambda graph: first_array(graph).update(shape=[-1]), "shape"),
        (lambda graph: first_array(graph).update(dtype="O"), "type object"),
        (lambda graph: first_array(graph).update(shape=[0]), "more bytes"),
        (lambda graph: graph["nodes"][0]["state"].pop("n_estimators"), "lacks n_estimators"),
        (lambda graph: graph["nodes"].pop(), "valid model"),
        (lambda graph: graph["nodes"].insert(0, {"kind": "list", "parts": [{"node": 0}]}), "valid"),
        (lambda graph: graph["nodes"].insert(0, {"kind": "exec", "parts": []}), "valid model"),
    ],
)
def test_a_true_checksum_does_not_excuse_wrong_contents(change, cause, model, path):
    save(model, path)
    rewrite(path, lambda _, graph: change(graph))
    with pytest.raises(ValueError, match=cause):
        load(path)


def test_neither_saving_nor_loading_copies_the_arrays(path):
    array = np.ones(2_000_000)
    tracemalloc.start()
    reloaded([array, array], path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * array.nbytes


def test_migrations_rename_classes_and_attributes_in_order(model, path, monkeypatch):
    def as_if_older(_, graph):
        node = graph["nodes"][0]
        graph["nodes"].append({"role": "Sizes", "state": {"n": node["state"].pop("n_estimators")}})
        node["role"], node["state"]["sizes"] = "OldAWE", {"node": len(graph["nodes"]) - 1}

    def renamed(state, old, new, change):
        return {name: v for name, v in state.items() if name != old} | {new: change(state[old])}

    save(model, path)
    rewrite(path, as_if_older)
    steps = [
        {"AWEClassifier": lambda state: renamed(state, "sizes", "size", lambda sizes: sizes["n"])},
        {"AWEClassifier": lambda state: renamed(state, "size", "n_estimators", int)},
    ]
    monkeypatch.setattr(_migrations, "STEPS", _migrations.STEPS + steps)
    monkeypatch.setitem(_migrations.FORMER_ROLES, "OldAWE", "AWEClassifier")
    monkeypatch.setitem(_migrations.FORMER_ROLES, "Sizes", None)
    for loaded in (load(path), reloaded(load(path), path)):  # a new file is not migrated again
        assert vars(loaded).keys() == model.__getstate__().keys()
        assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_a_fresh_process_loads_a_file_without_the_other_classifiers(model, path):
    save(model, path)
    script = "import sys, skstream_ep; print(skstream_ep.load(sys.argv[1]).n_blocks_, *sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script, path], text=True).split()
    assert output[0] == "2"
    assert "skstream_ep.horizon" not in output


def test_saving_while_another_thread_learns_gives_whole_models(path):
    tree, twin = (HoeffdingTreeClassifier(grace_period=20).fit(X, y) for _ in range(2))
    calls = [(X + n, y + n) for n in range(40)]
    states = {twin.predict_proba(X).tobytes()}
    states |= {twin.partial_fit(*call).predict_proba(X).tobytes() for call in calls}
    with ThreadPoolExecutor(1) as pool:
        learning = pool.submit(lambda: [time.sleep(0.002) or tree.partial_fit(*c) for c in calls])
        while not learning.done():
            assert reloaded(tree, path).predict_proba(X).tobytes() in states


def test_a_link_and_the_permissions_are_kept(model, path):
    path.write_bytes(b"old")
    path.chmod(0o640)
    (link := path.with_name("current")).symlink_to(path.name)
    save(model, link)
    assert link.is_symlink() and stat.S_IMODE(path.stat().st_mode) == 0o640
    assert load(path).n_blocks_ == 2


def test_errors_name_the_users_path(model, path):
    with pytest.raises(FileNotFoundError, match=r"absent/model\.skse"):
        save(model, path.parent / "absent" / path.name)
    with pytest.raises(IsADirectoryError):
        save(model, path.parent)
    with pytest.raises(ValueError, match="a model and then a path"):
        save(path, model)


def test_a_full_disk_leaves_the_old_file(model, path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="No space"):
        save(model, path)
    assert [each.read_bytes() for each in path.parent.iterdir()] == [b"old"]


KILLED_WRITER = """
import os, runpy, signal, sys
with runpy.run_path(sys.argv[1])["atomic_write"](sys.argv[2]) as file:
    file.write(b"half")
    file.flush()
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="no SIGKILL")
def test_a_killed_writers_draft_is_cleared_but_a_live_ones_is_not(path):
    path.write_bytes(b"old")
    source = sys.modules[atomic_write.__module__].__file__
    killed = subprocess.run([sys.executable, "-c", KILLED_WRITER, source, path])
    assert killed.returncode == -signal.SIGKILL
    assert sorted(each.read_bytes() for each in path.parent.iterdir()) == [b"half", b"old"]
    with atomic_write(path) as slow:
        slow.write(b"slow")
        slow.flush()
        with atomic_write(path) as quick:
            quick.write(b"quick")
    assert [each.read_bytes() for each in path.parent.iterdir()] == [b"slow"]
