"""Passing metadata such as `sample_weight` on to an inner estimator, by scikit-learn's routing."""

from inspect import signature
from typing import Any

from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping


def is_routing() -> bool:
    """Whether the user has switched metadata routing on."""
    return get_config()["enable_metadata_routing"]


def requested(estimator: Any, method: str, metadata: dict[str, Any]) -> dict[str, Any]:
    """What the estimator's method has requested of the metadata, under its own names."""
    if not metadata:
        return {}
    mapping = MethodMapping().add(caller=method, callee=method)
    router = MetadataRouter(type(estimator).__name__).add(inner=estimator, method_mapping=mapping)
    return dict(router.route_params(caller=method, params=metadata)["inner"][method])


def takes_weights(estimator: Any) -> bool:
    """Whether an estimator's `fit` names `sample_weight`, or passes any keyword on."""
    parameters = signature(estimator.fit).parameters.values()
    return any(each.name == "sample_weight" or each.kind is each.VAR_KEYWORD for each in parameters)
