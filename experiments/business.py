"""The default model beside batch models that are refitted every period, on business tables.

A table is a Parquet file with the columns `time` and `target`, and perhaps `label_time`.
"""

import sys
from importlib import import_module
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
from pyarrow.parquet import read_schema
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, SplineTransformer
from threadpoolctl import threadpool_limits

from experiments.runner import Experiment
from skstream_ep import MultiHorizonClassifier, prequential

UNSCORED_SHARE = 0.2
PEERS = ("LightGBM", "CatBoost", "linear")
OURS = "MultiHorizon"


class Refitted(ClassifierMixin, BaseEstimator):
    """What teams do today: refit on all labelled rows, with hour and weekday made by hand.

    The boosted trees get native categories but no free text, which LightGBM cannot read and
    CatBoost is slow on. The linear model gets splines, one-hot codes, and TF-IDF of the text.
    """

    def __init__(self, library: str) -> None:
        self.library = library

    def partial_fit(self, X: pd.DataFrame, y: np.ndarray, classes: Any = None) -> Refitted:
        if not hasattr(self, "parts_"):
            words = X.select_dtypes(exclude=["number", "datetime", "datetimetz"])
            self.texts_ = [c for c in words if words[c].astype(str).str.count(" ").mean() > 4]
            self.nominal_ = [c for c in words if c not in self.texts_]
            self.parts_ = []
        self.parts_.append((self._by_hand(X), y))
        self.classes_ = np.union1d(getattr(self, "classes_", y), y)
        self.model_ = None
        return self

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        if len(self.classes_) == 1:
            return np.ones((len(X), 1))
        if self.model_ is None:
            rows, labels = zip(*self.parts_, strict=True)
            self.model_ = self._new_model().fit(self._typed(pd.concat(rows)), np.hstack(labels))
        return self.model_.predict_proba(self._typed(self._by_hand(X)))

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def _by_hand(self, X: pd.DataFrame) -> pd.DataFrame:
        X = X.fillna(dict.fromkeys(self.nominal_ + self.texts_, "?"))
        X = X if self.library == "linear" else X.drop(columns=self.texts_)
        for name in X.select_dtypes(["datetime", "datetimetz"]):
            stamp = X.pop(name).dt
            X[f"{name}_hour"], X[f"{name}_weekday"] = (
                stamp.hour + stamp.minute / 60,
                stamp.day_of_week,
            )
        return X

    def _typed(self, X: pd.DataFrame) -> pd.DataFrame:
        kind = "category" if self.library == "LightGBM" else object
        return X.astype(dict.fromkeys(self.nominal_, kind))

    def _new_model(self) -> Any:
        if self.library == "linear":
            curves = make_pipeline(SimpleImputer(), SplineTransformer(6, 2, knots="quantile"))
            columns = make_column_transformer(
                (curves, make_column_selector(dtype_include="number")),
                (OneHotEncoder(handle_unknown="ignore"), self.nominal_),
                *((TfidfVectorizer(ngram_range=(1, 2)), name) for name in self.texts_),
                sparse_threshold=1,
            )
            return make_pipeline(
                columns, LogisticRegression(C=3 if self.texts_ else 0.2, max_iter=200)
            )
        module = import_module(self.library.lower())
        if self.library == "LightGBM":
            settings = {"learning_rate": 0.05, "min_child_samples": 50, "reg_lambda": 10}
            return module.LGBMClassifier(n_estimators=150, n_jobs=1, verbose=-1, **settings)
        quiet = {"thread_count": 1, "verbose": False, "allow_writing_files": False}
        return module.CatBoostClassifier(150, 0.1, cat_features=self.nominal_ or None, **quiet)


def tables_of(experiment: Experiment, n_quick_rows: int) -> dict[str, Any]:
    """The Parquet files under --data that have a time and a target, or a generated frame."""
    if experiment.quick:
        return {"generated": generated_table(n_quick_rows)}
    paths = sorted(experiment.data.rglob("*.parquet")) if experiment.data else []
    tables = {p.stem: p for p in paths if {"time", "target"} <= set(read_schema(p).names)}
    if not tables:
        print("Skipping business: --data names no table with `time` and `target`.", file=sys.stderr)
    return tables


def generated_table(n_rows: int, seed: int = 0) -> pd.DataFrame:
    """Payments, 2,000 a day. Fraud is likelier at night, at some terminals and with some words."""
    rng = np.random.default_rng(seed)
    time = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(n_rows) * 43, unit="s")
    cards, terminals = rng.integers([[n_rows // 10 + 1], [n_rows // 50 + 1]], size=(2, n_rows))
    words = rng.zipf(1.3, (n_rows, 8)) % 5000
    amount = rng.lognormal(3, 1, n_rows).round(2)
    risk = 2.0 * (time.hour < 5) + 3 * (terminals % 20 == 0) + 2 * (words == 7).any(axis=1) - 5
    return pd.DataFrame(
        {
            "time": time,
            "card": [f"C{card}" for card in cards],
            "terminal": [f"T{terminal}" for terminal in terminals],
            "amount": amount,
            "note": [" ".join(f"w{word}" for word in row) for row in words.tolist()],
            "target": (rng.logistic(size=n_rows) < risk + amount / 200).astype(int),
        }
    )


def measure(tables: dict[str, Any], n_periods: int, table: str, learner: str, seed: int) -> dict:
    """Predict each period from the labels that had arrived. The first fifth is not scored."""
    source = tables[table]
    X = (pd.read_parquet(source) if isinstance(source, Path) else source).copy()
    y = pd.factorize(X.pop("target"), sort=True)[0]
    hours = max(1, round((X["time"].iloc[-1] - X["time"].iloc[0]) / pd.Timedelta(hours=n_periods)))
    timing = {"time": "time", "period": f"{hours}h" if hours < 24 else f"{round(hours / 24)}D"}
    timing |= {"label_time": "label_time"} if "label_time" in X else {}
    model = MultiHorizonClassifier(random_state=seed) if learner == OURS else Refitted(learner)
    if learner == OURS:  # so that no compiling is timed
        head = X[:5000].drop(columns="label_time", errors="ignore")
        MultiHorizonClassifier().fit(head, y[:5000]).predict_proba(head)
    truth, proba = [], []

    def on_block(block: Any) -> None:
        if block.start >= UNSCORED_SHARE * len(y) and learner in block.probabilities:
            classes, known = block.probabilities[learner]
            proba.append(np.zeros((len(known), y.max() + 1)))
            proba[-1][:, classes] = known
            truth.append(block.y)

    with threadpool_limits(1):
        started = process_time()
        prequential({learner: model}, X, y, on_block=on_block, progress=False, **timing)
        seconds = process_time() - started
    return {**scores(np.concatenate(truth), np.concatenate(proba)), "CPU seconds": seconds}


def scores(y: np.ndarray, proba: np.ndarray) -> dict[str, float]:
    """Of the rarer of two classes, or else means over the classes."""
    classes = np.unique(y) if proba.shape[1] > 2 else [np.bincount(y).argmin()]

    def mean(metric: Any) -> float:
        return 100 * np.mean([metric(y == k, proba[:, k]) for k in classes])

    return {
        "ROC AUC": mean(roc_auc_score),
        "average precision": mean(average_precision_score),
        "log loss": log_loss(y, proba, labels=range(proba.shape[1])),
    }
