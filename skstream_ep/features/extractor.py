"""Deciding what each column is good for, and putting all the features side by side."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from skstream_ep._data.block import Block, widened
from skstream_ep.features.base import Feature, Outlook, Source
from skstream_ep.features.categories import CategoryCodes
from skstream_ep.features.history import History
from skstream_ep.features.reading import ColumnInfo, ColumnRoles
from skstream_ep.features.records import LabelledRecords, Records
from skstream_ep.features.regression import SPARSE, PickedColumns, TermModel
from skstream_ep.features.staleness import Staleness
from skstream_ep.features.text import N_TERMS, TEXT_SAMPLE, hashed, is_free_text
from skstream_ep.features.times import CYCLE_PLACES, SEASON_PLACES, Calendar

FEW_VALUES = 12  # a column with more gets a history
MAX_HISTORIES, MAX_TEXTS = 64, 16
HISTORY_BYTES = 64 * 2**20  # for all of them
LARGE_HISTORY = 2**20  # bytes; those above it share the room evenly
TERM_CELLS = 2**23  # of the first text column; each later one has half as many, to a limit
MAX_USUAL, MAX_ALL_USUAL = 6, 24  # numbers compared with their usual ones, by one column and all
MAX_GAPS = 4  # earlier date columns from which a date's gap is taken
REVIEW_ROWS = 8192  # columns are looked at as the rows double, and at least this often
SHARES_HALF_LIFE = 100_000  # rows
MIN_STEP = 25  # rows
MAX_WEIGHT = 100.0

Describe = Callable[[int], ColumnInfo]


class Extractor:
    """Turns records into a matrix of features, and learns from them as it goes.

    A dense column keeps one feature for itself. The features that are made from it come after all
    those that there were before, so that a learner only ever sees its rows grow wider.
    """

    def __init__(self, roles: ColumnRoles, few_values: int = FEW_VALUES) -> None:
        self.few_values, self.is_frozen = few_values, False
        self.n_sparse, self.text, self.categorical = roles.n_sparse, roles.text, roles.categorical
        self.features: list[Feature] = []
        self.own = np.empty(0, dtype=np.intp)  # the place among them of each dense column
        self.arity = np.empty(0, dtype=np.int64)
        self.sources: list[Source] = []
        self.places: list[np.ndarray] = []  # of each source's features
        self.codes, self.staleness = CategoryCodes(), Staleness()
        self.waiting: set[int] = set()  # columns that have held no value
        self.clock: int | None = None  # the first date column that only grows
        self.class_mass = np.zeros(0)
        self.n_seen = self.review_at = 0

    def of_type(self, kind: type) -> list:
        """The sources of one class."""
        return [source for source in self.sources if isinstance(source, kind)]

    def transform(self, records: Records) -> np.ndarray:
        """The features of rows that are not to be learned. It may be `records.X` itself."""
        X = self._plain_features(
            records, self.codes.transform(records) if records.strings else None
        )
        if self.sources:
            outlook = self._outlook(records, np.zeros(len(records), dtype=np.int64))
            for source, places in zip(self.sources, self.places, strict=True):
                X[:, places] = source.transform(records, outlook)
        return X

    def learn(self, rows: LabelledRecords, describe: Describe) -> Block:
        """Learn the rows, and return their features, each made from earlier rows alone."""
        records, n_classes = rows.records, len(self.class_mass)
        codes = self.codes.learn(records) if records.strings else None
        self.class_mass = widened(self.class_mass, rows.n_classes)
        if self._review(records, describe) or n_classes < rows.n_classes:
            self._lay_out()
        if codes is not None:
            self.arity = self.arity.copy()
            sizes = [len(self.codes.codes.get(j, ())) for j in records.nominal.tolist()]
            self.arity[self.own[records.nominal]] = sizes
        X = self._plain_features(records, codes)
        if not self.sources:
            self._count(rows)
            return Block(X, rows.y, rows.weight, rows.n_classes, self.arity)
        capped = replace(rows, weight=np.minimum(rows.weight, MAX_WEIGHT))
        # At first the steps are short, or the first block's rows would have no history at all.
        edges = [0]
        while edges[-1] < len(rows):
            edges.append(min(edges[-1] + max(MIN_STEP, (self.n_seen + edges[-1]) // 2), len(rows)))
        for start, stop in pairwise(edges):
            step = capped.take(slice(start, stop)) if len(edges) > 2 else capped
            self._step(step, X[start:stop])
        return Block(X, rows.y, rows.weight, rows.n_classes, self.arity)

    def with_width(self, n_columns: int) -> Extractor:
        """Return a successor with a place for each of so many dense columns."""
        wider, new = copy(self), range(len(self.own), n_columns)
        wider.own = np.append(self.own, len(self.features) + np.arange(len(new)))
        wider.features = self.features + [Feature(j, "") for j in new]
        wider.arity = widened(self.arity, len(wider.features))
        wider.waiting = self.waiting.union(new)
        return wider

    def freeze(self) -> tuple[list[int], list[int]]:
        """Start no more sources. Return the features worth showing, and the plain columns."""
        self.is_frozen = True
        gone = {j for j, codes in self.codes.codes.items() if len(codes) > FEW_VALUES}
        gone |= {model.column for model in self.of_type(TermModel)}
        gone |= {calendar.column for calendar in self.of_type(Calendar) if calendar.grows}
        plain = [j for j in range(len(self.own)) if j not in gone]
        return [*self.own[plain].tolist(), *range(len(self.own), len(self.features))], plain

    def cycles(self) -> tuple[list[int], list[int], list[int]]:
        """Of dates that grow: all cyclic features, the seasons, and those in their first year."""
        cycles, seasons, premature = [], [], []
        for source, places in zip(self.sources, self.places, strict=True):
            if isinstance(source, Calendar) and source.grows:
                cycles += places[CYCLE_PLACES].tolist()
                seasons += places[SEASON_PLACES].tolist()
                premature += places[SEASON_PLACES].tolist() * source.is_young
        return cycles, seasons, premature

    def lag(self, records: Records) -> np.ndarray | None:
        """About how many rows lie between the last one learned and each of these, if dates tell."""
        if self.clock is None:
            return None
        return self.staleness.lag(np.zeros(len(records), dtype=np.int64), self._times(records))

    def by_column(self, amounts: np.ndarray) -> np.ndarray:
        """Add up amounts that belong to the first features, by the user's column."""
        owners = np.array([feature.column for feature in self.features[: len(amounts)]])
        is_own = owners != SPARSE
        sums = np.bincount(owners[is_own], amounts[is_own], self.n_sparse or len(self.own))
        if self.n_sparse:
            return sums + amounts[~is_own].sum() * self.of_type(TermModel)[0].importances(len(sums))
        return sums

    def _step(self, rows: LabelledRecords, X: np.ndarray) -> None:
        self._make_room(len(rows))
        outlook = self._outlook(rows.records, self.staleness.views(len(rows)))
        for source, places in zip(self.sources, self.places, strict=True):
            X[:, places] = source.learn(rows, outlook)
        self.clock = next((each.column for each in self.of_type(Calendar) if each.grows), None)
        self.staleness.advance(len(rows), self._times(rows.records))
        self._count(rows)

    def _count(self, rows: LabelledRecords) -> None:
        self.n_seen += len(rows)
        kept = 0.5 ** (len(rows) / SHARES_HALF_LIFE)
        self.class_mass = kept * self.class_mass + np.bincount(rows.y, rows.weight, rows.n_classes)

    def _plain_features(self, records: Records, codes: np.ndarray | None) -> np.ndarray:
        """The matrix with each dense column in its own place, and room for the rest."""
        if not len(records.nominal) and not self.sources:
            return records.X
        X = np.full((len(records), len(self.features)), np.nan)
        X[:, self.own] = records.X
        if codes is not None:
            X[:, self.own[records.nominal]] = codes
        return X

    def _times(self, records: Records) -> np.ndarray | None:
        return None if self.clock is None else records.X[:, self.clock]

    def _outlook(self, records: Records, views: np.ndarray) -> Outlook:
        has_keys = records.strings and self.of_type(History)
        hashes = np.append(
            hashed(records.strings) if has_keys else np.empty(0, np.uint64), np.uint64(0)
        )
        mass = self.class_mass + 0.5
        shares = mass / (mass.sum() + 0.5 * (len(mass) == 1))
        lag = self.staleness.lag(views, self._times(records))
        return Outlook(shares, hashes, views, self.staleness.starts, lag)

    def _make_room(self, n_rows: int) -> None:
        histories = self.of_type(History)
        for history in histories:
            while history.is_crowded(n_rows):
                sizes = np.array([each.n_bytes for each in histories])
                share = HISTORY_BYTES / max(int((sizes > LARGE_HISTORY).sum()), 1)
                is_full = (
                    2 * history.n_bytes > share or sizes.sum() + history.n_bytes > HISTORY_BYTES
                )
                if is_full and 2 * history.n_bytes > LARGE_HISTORY:
                    break
                history.double()

    def _review(self, records: Records, describe: Describe) -> bool:
        """Start the sources that these rows call for, and say whether the features change."""
        if self.is_frozen:
            return False
        n_sources = len(self.sources)
        if records.sparse and not self.sources:
            self.sources += [PickedColumns(records.sparse, self.n_sparse)]
            self.sources += [TermModel(SPARSE, self.n_sparse, TERM_CELLS)]
        for j in sorted(self.waiting):
            if not np.isnan(records.X[:, j]).all():
                self.waiting.remove(j)
                if describe(j).kind == "date":
                    earlier = [calendar.column for calendar in self.of_type(Calendar)][:MAX_GAPS]
                    others = {other: describe(other).name for other in earlier}
                    self.sources.append(Calendar(j, others))
        if self.codes.codes:
            self._review_nominal(records, describe)
        return len(self.sources) > n_sources

    def _review_nominal(self, records: Records, describe: Describe) -> None:
        if is_due := self.n_seen >= self.review_at:
            self.review_at = self.n_seen + min(self.n_seen, REVIEW_ROWS)
        kept = {history.column for history in self.of_type(History)}
        read = {model.column for model in self.of_type(TermModel)}
        for j, codes in self.codes.codes.items():
            is_new = len(codes) > self.few_values and j not in kept and len(kept) < MAX_HISTORIES
            if is_new:
                kept.add(j)
                self.sources.append(History(j, self._usual_numbers(records, describe, j)))
            may_be_text = (is_new or is_due) and len(codes) > 3 and len(read) < MAX_TEXTS
            if j not in read and (
                j in (self.text or ()) or (may_be_text and self._is_text(records, j))
            ):
                self.sources.append(TermModel(j, N_TERMS, TERM_CELLS >> min(len(read), 4)))
                read.add(j)

    def _is_text(self, records: Records, j: int) -> bool:
        if self.text is not None or j in self.categorical:
            return False
        cells = records.cells(j)
        distinct = pd.unique(cells[cells >= 0])
        is_varied = len(distinct) > min(FEW_VALUES, max(3, len(cells) / 2))
        return is_varied and is_free_text([records.strings[i] for i in distinct[:TEXT_SAMPLE]])

    def _usual_numbers(self, records: Records, describe: Describe, j: int) -> dict[int, str]:
        """The numeric columns that a new history is to follow: those with most values and skew."""
        room = MAX_ALL_USUAL - sum(len(history.numbers) for history in self.of_type(History))
        merits = {}
        for k in range(records.X.shape[1]):
            if k not in self.waiting and describe(k).kind == "number":
                values = np.unique(records.X[:, k])
                sizes = np.sort(np.abs(values[~np.isnan(values)]))
                if len(sizes) > max(min(FEW_VALUES, len(records) // 3), 2):
                    merits[k] = np.log(len(sizes)) * sizes.mean() / sizes[len(sizes) // 2]
        best = sorted(merits, key=lambda k: -merits[k])[: min(MAX_USUAL, room)]
        return dict.fromkeys(sorted(best), describe(j).name)

    def _lay_out(self) -> None:
        """Give a place to each feature that has none."""
        place_of = {feature[:3]: place for place, feature in enumerate(self.features)}
        self.places = []
        for source in self.sources:
            features = source.features(len(self.class_mass))
            for feature in features:
                place = place_of.setdefault(feature[:3], len(place_of))
                self.features[place : place + 1] = [feature]
            self.places.append(np.array([place_of[each[:3]] for each in features], dtype=np.intp))
        known = widened(self.arity, len(self.features))
        self.arity = np.maximum(known, [feature.arity for feature in self.features])
