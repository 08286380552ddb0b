"""Taking `sample_weight` out of the signatures, which is how scikit-learn tells who takes it."""

from typing import Any

from numpy.typing import ArrayLike


def without_sample_weight[Classifier: type](kind: Classifier) -> Classifier:
    """Class decorator for a classifier that cannot honour row weights, and so takes none."""

    def fit(self: Any, X: ArrayLike, y: ArrayLike) -> Any:
        """Start afresh and learn the rows `X` and their labels `y`, in order. Returns the model."""
        return self._update(X, y, None, None, is_fit=True)

    def partial_fit(self: Any, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Any:
        """Learn the next rows `X` of the stream, and their labels `y`. Returns the model.

        New classes and categories may appear at any time. `classes` gives classes a column in
        `predict_proba` before they appear; if given, it must list every label in `y`.
        """
        return self._update(X, y, classes, None, is_fit=False)

    for method in (fit, partial_fit):
        method.__qualname__ = f"{kind.__qualname__}.{method.__name__}"
        setattr(kind, method.__name__, method)
    return kind
