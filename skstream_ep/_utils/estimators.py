"""Telling what form of input another library's estimator takes."""

from typing import Any, Literal

from sklearn.base import BaseEstimator
from sklearn.utils import InputTags, get_tags

InputForm = Literal["values", "categories", "numbers"]


def nested_estimators(estimator: Any) -> list[Any]:
    """The estimator and all those inside it."""
    parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
    return [estimator, *(part for part in parameters.values() if isinstance(part, BaseEstimator))]


def input_form(estimator: Any) -> InputForm:
    """Whether it wants the user's own values, numbers and pandas categories, or numbers alone."""
    if hasattr(estimator, "_learn"):  # one of ours passes coded rows on to its own estimator
        inner = getattr(estimator, "estimator", None)
        return "numbers" if inner is None else input_form(inner)
    if _splits_on_categories(estimator):
        return "categories"
    return "values" if any(map(_reads_columns, nested_estimators(estimator))) else "numbers"


def takes_missing_values(estimator: Any) -> bool:
    parts = nested_estimators(estimator)
    if any(type(part).__name__.endswith("Imputer") for part in parts):
        return True
    return all(_input_tags(part).allow_nan for part in parts if not hasattr(part, "steps"))


def _splits_on_categories(estimator: Any) -> bool:
    """Histogram boosting, LightGBM, and XGBoost when asked."""
    declared = getattr(estimator, "categorical_features", None)
    return (
        (hasattr(estimator, "max_bins") and declared is not None)
        or any(kind.__module__.startswith("lightgbm.") for kind in type(estimator).__mro__)
        or getattr(estimator, "enable_categorical", False) is True
    )


def _reads_columns(part: Any) -> bool:
    """Whether an estimator picks columns by name or position, or encodes categories itself."""
    # Imported here, as they would add a quarter of a second to the command's start.
    from sklearn.compose import ColumnTransformer
    from sklearn.preprocessing import FunctionTransformer

    if isinstance(part, ColumnTransformer | FunctionTransformer):
        return True
    if not isinstance(getattr(part, "categorical_features", None), str | None):
        return True
    if hasattr(part, "steps") or not hasattr(part, "transform"):
        return False
    return _input_tags(part).categorical or hasattr(part, "partial_fit_transform")


def _input_tags(part: Any) -> InputTags:
    return get_tags(part).input_tags if hasattr(part, "__sklearn_tags__") else InputTags()
