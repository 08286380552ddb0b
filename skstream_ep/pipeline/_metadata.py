"""Which step gets which keyword, with scikit-learn's metadata routing and without."""

from typing import Any

from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from skstream_ep._utils.routing import is_routing, requested, takes_weights

ANSWERS = ("predict", "predict_proba", "predict_log_proba", "decision_function", "score")


def checked_metadata(pipeline: Any, method: str, params: dict[str, Any]) -> dict[str, Any]:
    """Refuse keywords that no step takes. Without routing, name each as `STEP__KEYWORD`."""
    params = {key: value for key, value in params.items() if value is not None}
    if not params:
        return params
    if is_routing():
        process_routing(pipeline, method, **params)
        return params
    last, classifier = pipeline.steps[-1]
    is_learning, weights = method in ("fit", "partial_fit"), f"{last}__sample_weight"
    named = {
        key if is_learning and key != "sample_weight" else f"{last}__{key}": value
        for key, value in params.items()
    }
    for key in named:
        if "__" not in key or key.partition("__")[0] not in pipeline.named_steps:
            raise ValueError(
                f"StreamPipeline.{method} takes only sample_weight and keywords of the form "
                f"STEP__KEYWORD, unless metadata routing is on; got {key!r}."
            )
    if is_learning and weights in named and not takes_weights(classifier):
        raise ValueError(f"Step {last!r} cannot honour sample_weight.")
    return named


def options(name: str, step: Any, method: str, metadata: dict[str, Any]) -> dict[str, Any]:
    """The keywords for one step's method."""
    if metadata and is_routing():
        return requested(step, method, metadata)
    prefix = f"{name}__"
    return {k.removeprefix(prefix): v for k, v in metadata.items() if k.startswith(prefix)}


def for_transform(step: Any, metadata: dict[str, Any]) -> dict[str, Any]:
    """The keywords for a step's `transform`, which only routing gives any."""
    return requested(step, "transform", metadata) if metadata and is_routing() else {}


def router_of(pipeline: Any) -> MetadataRouter:
    """What each of the pipeline's methods calls on each step."""
    router = MetadataRouter(type(pipeline).__name__)
    *front, (last, classifier) = pipeline.steps
    for name, step in front:
        if hasattr(step, "transform"):
            mapping = MethodMapping().add(caller="fit", callee="fit")
            mapping.add(caller="partial_fit", callee="fit")  # on the first block
            if pipeline.update_transformers and hasattr(step, "partial_fit"):
                mapping.add(caller="partial_fit", callee="partial_fit")
            for caller in ("fit", "partial_fit", *ANSWERS):
                mapping.add(caller=caller, callee="transform")
            router.add(method_mapping=mapping, **{name: step})
    mapping = MethodMapping()
    for method in ("fit", "partial_fit", *ANSWERS):
        mapping.add(caller=method, callee=method)
    return router.add(method_mapping=mapping, **{last: classifier})
