"""Real data for the experiments: from a folder of Parquet files, or downloaded."""

from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.datasets import fetch_file, fetch_kddcup99, fetch_openml, get_data_home

from skstream_ep.streams import Agrawal, ConceptSequence

# OpenML's name and version. Its copies may differ from a folder's in coding and row order.
OPENML = {
    "adult": ("adult", 2),
    "australian": ("Australian", 4),
    "cleve": ("heart-c", 1),
    "covertype": ("covertype", 3),
    "diabetes": ("diabetes", 1),
    "electricity": ("electricity", 1),
    "german": ("credit-g", 1),
    "heart": ("heart-statlog", 1),
    "ionosphere": ("ionosphere", 1),
    "lymphography": ("lymph", 1),
    "mushroom": ("mushroom", 1),
    "ozone": ("ozone-level-8hr", 1),
    "pima": ("diabetes", 1),
    "sonar": ("sonar", 1),
    "vehicle": ("vehicle", 1),
}
# OpenML's bank-marketing is the older file of 45,211 rows, so the later one comes from UCI.
BANK_URL = "https://archive.ics.uci.edu/static/public/222/bank+marketing.zip"
BANK_SHA256 = "e0bf5f5de5b846e2f18e9d90606637267d46dfa260e0f17bb12e605db5efbeb4"
WEATHER_URL = (
    "https://raw.githubusercontent.com/scikit-multiflow/streaming-datasets/master/weather.csv"
)
STREAMS = "electricity weather covertype kdd99 insects outdoor usenet1 ozone bank_marketing".split()  # noqa: SIM905
REAL = {*OPENML, *STREAMS}


def load(
    name: str, folder: Path | None, n_rows: int | None = None
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the first rows of a data set, with nominal columns as categories."""
    X, y = _from_folder(name, folder) if folder else _download(name)
    X, y = X.iloc[:n_rows], y.iloc[:n_rows]
    nominal = X.select_dtypes(exclude="number").columns
    return X.astype(dict.fromkeys(nominal, "category")), np.asarray(y)


def stand_in(name: str, n_rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Return drifting rows of mixed columns, so that a quick run needs no data."""
    concepts = [Agrawal(concept, noise=0.05) for concept in (1, 2)]
    return ConceptSequence(concepts, n_rows // 2, random_state=sum(name.encode())).take(n_rows)


def label_runs(
    n_rows: int, n_classes: int, mean_run: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return five slowly wandering sensor readings of a state that holds for long runs."""
    rng = np.random.default_rng(seed)
    lengths = 1 + rng.gamma(2, mean_run / 2, 10 + 3 * n_rows // mean_run).astype(int)
    states = rng.integers(1, n_classes, len(lengths)).cumsum() % n_classes
    y = np.resize(states.repeat(lengths), n_rows)
    wander = lfilter([0.14], [1, -0.99], rng.normal(size=(n_rows, 5)), axis=0)
    return rng.normal(size=(n_classes, 5))[y] + wander + rng.normal(0, 0.3, (n_rows, 5)), y


def _from_folder(name: str, folder: Path) -> tuple[pd.DataFrame, pd.Series]:
    paths = sorted(folder.rglob(f"{name}.parquet"))
    if len(paths) != 1:
        raise FileNotFoundError(f"Expected one {name}.parquet under {folder}, found {len(paths)}.")
    X = pd.read_parquet(paths[0])
    if "target" not in X:
        raise ValueError(f"{paths[0]} has no column named 'target'.")
    return X, X.pop("target")


def _download(name: str) -> tuple[pd.DataFrame, pd.Series]:
    if name == "kdd99":  # scikit-learn's own copy is the usual 10% sample, in its original order
        X, y = fetch_kddcup99(as_frame=True, return_X_y=True)
        text = [column for column in X if isinstance(X[column].iloc[0], bytes)]
        X = X.apply(lambda c: c.str.decode("ascii") if c.name in text else c.astype(float))
        return X, y.str.decode("ascii")
    if name == "bank_marketing":
        with (
            ZipFile(_fetched(BANK_URL, "bank_marketing.zip", BANK_SHA256)) as outer,
            ZipFile(outer.open("bank-additional.zip")) as inner,
        ):
            X = pd.read_csv(inner.open("bank-additional/bank-additional-full.csv"), sep=";")
        return X, X.pop("y")
    if name == "weather":
        X = pd.read_csv(_fetched(WEATHER_URL, "weather.csv"))
        return X, X.pop("target")
    if name not in OPENML:
        raise FileNotFoundError(f"No download is known for {name}. Pass --data FOLDER.")
    openml_name, version = OPENML[name]
    return fetch_openml(openml_name, version=version, as_frame=True, return_X_y=True)


def _fetched(url: str, filename: str, sha256: str | None = None) -> Path:
    return fetch_file(url, get_data_home(), f"skstream_ep_{filename}", sha256)
