"""Which of a file's columns are features, the target, kept or left out."""

import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable
from numbers import Integral

from skstream_ep.io._guess import is_row_index
from skstream_ep.io._schema import ColumnSchema, Schema
from skstream_ep.io._source import TableFile, show

ColumnKey = str | int


class ColumnNames:
    """A file's column names, made distinct, and the ways in which users may give them."""

    def __init__(self, written: list[str], target: ColumnKey | None) -> None:
        self.positions: dict[str, int] = {}
        self._by_folded = defaultdict(list)
        for position, name in enumerate(written):
            name = unicodedata.normalize("NFC", name) or f"column{position + 1}"
            if name in self.positions and name == target:
                raise ValueError(f"two columns are called {show(name)}, so the target is unclear")
            while name in self.positions:
                warnings.warn(
                    f"A second column {show(name)} is renamed by its position", stacklevel=4
                )
                name = f"{name}.{position + 1}"
            self.positions[name] = position
            self._by_folded[name.strip().casefold()].append(name)
        self.names = list(self.positions)

    def get(self, key: ColumnKey | None) -> str | None:
        if not isinstance(key, str):
            is_position = isinstance(key, Integral) and -len(self.names) <= key < len(self.names)
            return self.names[key] if key is not None and is_position else None
        if (name := unicodedata.normalize("NFC", key)) in self.positions:
            return name
        alike = self._by_folded[name.strip().casefold()] + self._by_folded[f"column{name}"]
        return alike[0] if len(alike) == 1 else None

    def find(self, key: ColumnKey, option: str) -> str:
        if (name := self.get(key)) is None:
            raise ValueError(
                f"`{option}` {key!r} is not a column. The columns are {_listed(self.names)}"
            )
        return name

    def find_all(
        self, keys: Iterable[ColumnKey], option: str, known: Collection[str] = ()
    ) -> list[str]:
        """Text that is no column's name may list several, with commas. `known` may be absent."""
        parts = [
            part
            for key in keys
            for part in (key.split(",") if isinstance(key, str) and not self.get(key) else [key])
        ]
        return list(dict.fromkeys(self.find(part, option) for part in parts if part not in known))


class Selection:
    """Finds the schema's columns in a file, and adds to the schema what it does not know yet."""

    def __init__(self, names: ColumnNames, schema: Schema, drop: list[ColumnKey]) -> None:
        self.names, self.schema = names, schema
        self.unclaimed = dict(names.positions)
        self.positions: dict[str | None, int | None] = {}  # by the schema's name; None if absent
        known = [column.name for column in schema.features if column.name is not None]
        for name in sorted(known, key=lambda name: name not in names.positions):  # exact ones first
            self.positions[name] = self.unclaimed.pop(names.get(name) or "", None)
        for name in names.find_all(drop, "drop", schema.dropped):
            if name not in self.unclaimed:
                raise ValueError(f"`drop` names {show(name)}, which the schema has as a feature")
            schema.dropped = list(dict.fromkeys([*schema.dropped, name]))
        for name in schema.dropped:
            self.unclaimed.pop(names.get(name) or "", None)

    def claim_target(self, key: ColumnKey | None, is_needed: bool) -> None:
        target = self.schema.target
        name = self.names.get(target.name if key is None else key)
        if key is not None and target.name is not None:
            if name != self.names.get(target.name) or (name is None and key != target.name):
                raise ValueError(f"the schema's target is {show(target.name)}, not {key!r}")
        elif key is None and target.name is None and is_needed:
            name = next(reversed(self.unclaimed), None)
            is_last = name == self.names.names[-1] or len(self.unclaimed) == 1
            if name is None or (self.positions and not is_last):
                raise ValueError("cannot tell which column holds the labels; set `target`")
        if name is None:
            if is_needed:
                self.names.find(key if key is not None else target.name or "", "target")
            return
        if name not in self.unclaimed:
            raise ValueError(f"the target {show(name)} is also named in `drop`, or is a feature")
        target.name, position = target.name or name, self.unclaimed.pop(name)
        if is_needed:
            self.positions[target.name] = position

    def leave_out_index(self, file: TableFile, categorical: list[str]) -> None:
        """pandas and R write a row index as a first column without a name."""
        first, (written, *others) = self.names.names[0], file.names
        if written or not all(others) or first in categorical or first not in self.unclaimed:
            return
        has_others = len(self.unclaimed) > 1 or self.schema.features
        if has_others and (not len(file.sample.lines) or is_row_index(file.sample.column(0))):
            del self.unclaimed[first]
            if file.separator and not self.schema.features:
                warnings.warn(
                    "The unnamed first column is taken for a row index and left out", stacklevel=3
                )

    def claim_features(self, add_columns: bool, kept: Collection[str]) -> None:
        features = self.schema.features
        if not features:
            features += map(ColumnSchema, self.unclaimed)
        elif features[0].name is None:
            if len(features) != len(self.unclaimed):
                raise ValueError(
                    f"it has {len(self.unclaimed)} feature columns, and the model, which knows no "
                    f"names, expects {len(features)}; name the others in `drop` or `target`"
                )
            for column, name in zip(features, self.unclaimed, strict=True):
                column.name = name
        else:
            self.unclaimed = {name: i for name, i in self.unclaimed.items() if name not in kept}
            if not add_columns:
                return
            features += map(ColumnSchema, self.unclaimed)
        self.positions |= self.unclaimed.items()
        self.unclaimed = {}
        if not features and len(self.names.names) == 1:
            raise ValueError(
                "it has one column only; a table needs features and a target. If it has more, "
                "set `separator`"
            )
        if not features:
            raise ValueError("no column is left beside the target")

    def absent(self, is_allowed: bool) -> list[str]:
        absent = [str(name) for name, position in self.positions.items() if position is None]
        if absent and not is_allowed:
            raise ValueError(
                f"it lacks the column{'s' * (len(absent) > 1)} {_listed(absent)}. To read an "
                "absent column as empty, set `allow_absent`"
            )
        return absent

    def declare_categorical(self, names: list[str]) -> None:
        wanted = {self.names.positions[name] for name in names}
        for column in [*self.schema.features, self.schema.target]:
            if column.name and self.positions.get(column.name) in wanted:
                if column.type not in (None, "category", "text"):
                    raise ValueError(
                        f"the schema has {show(column.name)} as {column.type}, which `categorical` "
                        "cannot change; start a new schema or model with it"
                    )
                self.schema.categorical = sorted({*self.schema.categorical, column.name})


def _listed(names: list[str]) -> str:
    shown = [show(name) for name in names]
    if len(shown) > 100:
        shown[80:-20] = [f"... {len(shown) - 100:,} more ..."]
    return ", ".join(shown)
