"""Classifiers that show what the evaluation does to them."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin


class Parrot(ClassifierMixin, BaseEstimator):
    """Gives X back as its probabilities."""

    def partial_fit(self, X, y, classes=None):
        if classes is not None:
            self.classes_ = np.asarray(classes)
        return self

    def predict_proba(self, X):
        return np.asarray(X)

    def predict(self, X):
        return self.classes_[np.argmax(X, axis=1)]


class Spy(ClassifierMixin, BaseEstimator):
    """Logs each call with the first column of its rows, and fails where it is told to."""

    def __init__(self, fail_at=None):
        self.fail_at = fail_at

    def fit(self, X, y):
        return self.partial_fit(X, y, np.unique(y))

    def partial_fit(self, X, y, classes=None):
        if classes is not None:
            self.classes_, self.calls_ = np.asarray(classes), []
        if self.fail_at in self._log("learn", X):
            raise ArithmeticError("told to fail")
        return self

    def adapt(self, X):
        self._log("adapt", X)
        return self

    def predict(self, X):
        return self.classes_[np.zeros(len(self._log("predict", X)), dtype=int)]

    def rows(self, call):
        return [rows for name, rows in self.calls_ if name == call]

    def _log(self, call, X):
        self.calls_.append((call, np.asarray(X)[:, 0].tolist()))
        return self.calls_[-1][1]
