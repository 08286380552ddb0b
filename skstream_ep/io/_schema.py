"""A schema: how a table's columns were read, kept so that later files are read alike."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

_FORMAT = 1


@dataclass
class ColumnSchema:
    name: str | None  # None if a model knows its columns by position
    type: str | None = None  # a feature's: number, date or category; None while it has been empty
    decimal: str | None = None
    unit: list[str] = field(default_factory=lambda: ["", ""])
    date_order: str | None = None
    zone: str | None = None
    spellings: list[str] = field(default_factory=list)
    merges_spellings: bool = False
    has_code_na: bool | None = None


@dataclass
class Schema:
    features: list[ColumnSchema] = field(default_factory=list)
    target: ColumnSchema = field(default_factory=lambda: ColumnSchema(None))
    dropped: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    missing: list[str] | None = None
    separator: str | None = None  # of the file that showed the decimal marks

    def as_json(self) -> dict[str, Any]:
        return {"format": _FORMAT, **asdict(self)}

    @classmethod
    def of(cls, given: Any) -> Schema:
        """Take what `as_json` returned, or a fitted model."""
        if not isinstance(given, Mapping):
            return _expected_by(given)
        try:
            fields = dict(given)
            if fields.pop("format") != _FORMAT:
                raise ValueError("`schema` comes from a newer release; upgrade skstream-ep")
            fields["features"] = [ColumnSchema(**column) for column in fields["features"]]
            fields["target"] = ColumnSchema(**fields["target"])
            return cls(**fields)
        except (KeyError, TypeError) as error:
            raise ValueError(f"`schema` is not the `schema` of a stream ({error!r})") from None


def _expected_by(model: Any) -> Schema:
    if not hasattr(model, "n_features_in_"):
        raise ValueError("`schema` must be the `schema` of a stream, or a fitted model")
    columns = _learned_columns(model)
    names = getattr(model, "feature_names_in_", [None] * model.n_features_in_)
    features = [ColumnSchema(name) for name in names]
    for j, feature in enumerate(features if columns is not None else ()):
        feature.type, feature.zone = columns.kind(j), columns.zones.get(j)
        if feature.type == "category":
            _add_spellings(feature, columns.values(j))
    classes = np.asarray(getattr(model, "classes_", []))
    kinds = {"b": "boolean", "U": "text", "O": "text"}
    target = ColumnSchema(None, kinds.get(classes.dtype.kind, "integer") if len(classes) else None)
    _add_spellings(target, (classes.astype(int) if target.type == "integer" else classes).tolist())
    return Schema(features, target)


def _add_spellings(column: ColumnSchema, values: list[Any]) -> None:
    column.spellings = [str(value) for value in values if value is not None]
    column.merges_spellings = any(isinstance(value, bool | np.bool_) for value in values)
    column.has_code_na = "NA" in column.spellings or None


def _learned_columns(model: Any) -> Any:
    """What the first of our estimators inside a threshold, search or pipeline knows of X."""
    while model is not None and not hasattr(model, "_columns"):
        inner = [getattr(model, name, None) for name in ("estimator_", "best_estimator_")]
        inner += [step for _, step in getattr(model, "steps", [])]
        model = next((each for each in inner if each is not None), None)
    columns = getattr(model, "_columns", None)
    return columns if hasattr(columns, "kind") else None
