"""What each value of an identifier has done before, in bounded memory."""

from typing import NamedTuple

import numpy as np

from skstream_ep._data.block import widened
from skstream_ep._utils.compiling import Index, inlined_kernel, kernel
from skstream_ep.features.base import Feature, Outlook, Source, shown_classes
from skstream_ep.features.checks import check
from skstream_ep.features.records import LabelledRecords, Records
from skstream_ep.features.staleness import N_VIEWS

# Half-lives count a value's own rows, so they suit a daily customer and a busy shop alike.
HALF_LIVES = {"last": 1.0, "recent": 12.0, "long": 500.0}
KEPT = 0.5 ** (1 / np.array(list(HALF_LIVES.values())))
PRIOR_ROWS = np.array([1.0, 4.0, 12.0])  # of the class shares, added to each history
PERSISTENCE = np.array([8.0, 100.0, 1e9])  # a lift is halved after so many missed rows
COUNT_HALF_LIFE = 2.0**16  # rows of the stream
USUAL_ROWS = 50.0  # a value's usual numbers are means of about its last so many
MAX_CLASSES = 8  # that get a history of their own
MAX_LEAD = 8  # in the majority vote, so that another class can soon take over
BUCKET = 16  # slots in which a value may be kept
FIRST_SLOTS = 256
AGE_MASK = 2**32 - 1  # positions in the stream are kept modulo this


class HistoryTable(NamedTuple):
    """A hash table with a slot for each value. A full bucket drops its rarest and stalest."""

    keys: np.ndarray  # hashes; 0 marks a free slot
    last: np.ndarray  # by slot and view: the position of the value's last row
    counts: np.ndarray  # by slot and view: its rows, faded up to that one
    # By slot, view and half-life: the rows' weight, then for each class but the first its weight
    # beyond what the class shares foretold.
    sums: np.ndarray
    means: np.ndarray  # by slot and number
    sizes: np.ndarray  # by slot and number: the mean magnitude
    leader: np.ndarray  # by slot: the class that leads a majority vote
    lead: np.ndarray


class History(Source):
    """For each value of a column: its classes, how often and lately it came, and its numbers."""

    def __init__(self, column: int, numbers: dict[int, str]) -> None:
        self.column, self.numbers, self.n_used = column, numbers, 0
        self.table = HistoryTable(
            np.zeros(FIRST_SLOTS, np.uint64),
            np.zeros((FIRST_SLOTS, N_VIEWS), np.uint32),
            np.zeros((FIRST_SLOTS, N_VIEWS), np.float32),
            np.zeros((FIRST_SLOTS, N_VIEWS, len(KEPT), 2), np.float32),
            *np.zeros((2, FIRST_SLOTS, len(numbers)), np.float32),
            *np.zeros((2, FIRST_SLOTS), np.int16),
        )
        self.units = np.zeros(len(numbers))  # by which numbers are divided to fit single precision

    @property
    def n_bytes(self) -> int:
        return sum(array.nbytes for array in self.table)

    def features(self, n_classes: int) -> list[Feature]:
        j = self.column
        features = [Feature(j, "frequency"), Feature(j, "rows_since_seen", blank=np.log(AGE_MASK))]
        features += [
            Feature(k, f"over_usual_for_{name}", blank=0) for k, name in self.numbers.items()
        ]
        for label in shown_classes(n_classes, MAX_CLASSES):
            features += [Feature(j, f"{name}_lift", label) for name in HALF_LIVES]
        if n_classes > MAX_CLASSES:
            features += [
                Feature(j, "usual_class", arity=n_classes, blank=-1),
                Feature(j, "usual_class_lead", blank=0),
            ]
        return features

    def transform(self, records: Records, outlook: Outlook) -> np.ndarray:
        n_classes = len(outlook.shares)
        labels = shown_classes(n_classes, MAX_CLASSES)
        width = 2 + len(self.numbers) + len(labels) * len(KEPT)
        out = np.empty((len(records), width + 2))
        keys = outlook.hashes[records.cells(self.column)]
        _read(self.table, keys, self._scaled(records), outlook, labels.start, labels.stop, out)
        return out if n_classes > MAX_CLASSES else out[:, :width]

    def learn(self, rows: LabelledRecords, outlook: Outlook) -> np.ndarray:
        n_sums = max(min(len(outlook.shares), MAX_CLASSES + 1), 2)
        self.table = self.table._replace(sums=widened(self.table.sums, n_sums))
        features = self.transform(rows.records, outlook)
        if not self.units.all():
            sizes = np.fmax.reduce(np.abs(rows.records.X[:, list(self.numbers)]), initial=0)
            self.units = np.where(self.units > 0, self.units, sizes)
        keys, numbers = outlook.hashes[rows.records.cells(self.column)], self._scaled(rows.records)
        self.n_used += _write(self.table, keys, numbers, outlook, rows.y, rows.weight)
        return features

    def is_crowded(self, n_new: int) -> bool:
        """Whether so many more values might overfill some bucket."""
        return 2 * (self.n_used + n_new) > len(self.table.keys)

    def double(self) -> None:
        """Split each bucket in two, by one more bit of the keys."""
        n_slots = len(self.table.keys)
        slots = np.arange(n_slots) + (self.table.keys & np.uint64(n_slots)).astype(np.intp)
        arrays = [np.zeros((2 * n_slots, *old.shape[1:]), old.dtype) for old in self.table]
        for array, old in zip(arrays, self.table, strict=True):
            array[slots] = old
        self.table = HistoryTable(*arrays)

    def _check_state(self) -> None:
        table, n_slots = self.table, len(self.table.keys)
        check(n_slots >= BUCKET and n_slots & (n_slots - 1) == 0, self)
        check(all(len(array) == n_slots for array in table), self)
        check(table.sums.shape[1:3] == (N_VIEWS, len(KEPT)), self)
        check(table.means.shape[1] == table.sizes.shape[1] == len(self.numbers), self)

    def _scaled(self, records: Records) -> np.ndarray:
        numbers = records.X.take(list(self.numbers), axis=1)
        return (numbers / np.where(self.units > 0, self.units, 1)).clip(-1e30, 1e30)


@inlined_kernel
def _bucket(table: HistoryTable, key: np.uint64) -> np.int64:
    return np.int64(key & np.uint64(len(table.keys) - BUCKET))


@inlined_kernel
def _find(table: HistoryTable, key: np.uint64) -> int:
    """The slot of a key, or -1."""
    first, found = _bucket(table, key), -1
    for slot in range(first, first + BUCKET):
        found = slot if table.keys[slot] == key else found
    return found if key else -1


@inlined_kernel
def _age(table: HistoryTable, slot: int, view: Index, now: int) -> np.int64:
    return (now - np.int64(table.last[slot, view])) & AGE_MASK


@kernel
def _read(
    table: HistoryTable,
    keys: np.ndarray,
    numbers: np.ndarray,
    outlook: Outlook,
    first_label: int,
    stop_label: int,
    out: np.ndarray,
) -> None:
    """Fill `out` in the order of `History.features`."""
    now, n_numbers = outlook.view_starts[0], numbers.shape[1]
    for row in range(len(keys)):
        slot, view, line = _find(table, keys[row]), outlook.views[row], out[row]
        seen_until = outlook.view_starts[view]
        if slot >= 0 and _age(table, slot, np.int64(0), now) > now - seen_until:
            view = 0  # nothing has changed since that view was taken
        is_known = slot >= 0 and table.counts[slot, view] > 0
        for at in range(len(line)):
            line[at] = np.nan if 0 < at < 2 + n_numbers or at >= len(line) - 2 else 0.0
        if not is_known:
            continue
        age = _age(table, slot, view, seen_until)
        all_rows = COUNT_HALF_LIFE / np.log(2) * (1 - np.exp2(-seen_until / COUNT_HALF_LIFE))
        frequency = table.counts[slot, view] * np.exp2(-age / COUNT_HALF_LIFE) / all_rows
        line[0], line[1], at = np.log1p(1e5 * frequency), np.log(age), 2 + n_numbers
        for k in range(n_numbers):
            if table.sizes[slot, k] > 0:
                line[2 + k] = (numbers[row, k] - table.means[slot, k]) / table.sizes[slot, k]
        for label in range(first_label, stop_label):
            share = outlook.shares[label] if label < len(outlook.shares) else 0.5
            for life in range(len(KEPT)):
                sums, surplus = table.sums[slot, view, life], 0.0
                for k in range(1, len(sums)):
                    surplus += sums[k] * ((k == label) - (label == 0))
                excess = surplus / (sums[0] + PRIOR_ROWS[life])
                odds = max(1 + excess / share, 0.01) / max(1 - excess / (1 - share), 0.01)
                line[at] = np.log(odds) / (1 + outlook.lag[row] * frequency / PERSISTENCE[life])
                at += 1
        line[at], line[at + 1] = table.leader[slot], table.lead[slot]


@inlined_kernel
def _claim(table: HistoryTable, key: np.uint64, now: int) -> int:
    """Empty the slot of least worth in the key's bucket, and return it."""
    first, least, found = _bucket(table, key), np.inf, 0
    for slot in range(first, first + BUCKET):
        worth = table.counts[slot, 0] / (len(table.keys) + _age(table, slot, np.int64(0), now))
        if worth < least:
            least, found = worth, slot
    for view in range(N_VIEWS):
        table.counts[found, view], table.last[found, view] = 0, now
    for life in range(len(KEPT)):
        for k in range(table.sums.shape[3]):
            table.sums[found, 0, life, k] = 0
    for k in range(table.means.shape[1]):
        table.means[found, k] = table.sizes[found, k] = 0
    table.lead[found] = 0
    return found


@kernel
def _write(
    table: HistoryTable,
    keys: np.ndarray,
    numbers: np.ndarray,
    outlook: Outlook,
    y: np.ndarray,
    weight: np.ndarray,
) -> int:
    """Add the rows to their values' histories, and return how many free slots they took."""
    n_taken, n_sums = 0, min(table.sums.shape[3], len(outlook.shares))
    for row in range(len(keys)):
        if not keys[row]:
            continue
        slot, now = _find(table, keys[row]), outlook.view_starts[0] + row
        if slot < 0:
            slot = _claim(table, keys[row], now)
            n_taken += table.keys[slot] == 0
            table.keys[slot] = keys[row]
        age, sums = _age(table, slot, np.int64(0), now), table.sums[slot]
        for view in range(1, N_VIEWS):
            if age > now - outlook.view_starts[view]:  # the first change since the view was taken
                table.last[slot, view] = table.last[slot, 0]
                table.counts[slot, view] = table.counts[slot, 0]
                for life in range(len(KEPT)):
                    for k in range(sums.shape[2]):
                        sums[view, life, k] = sums[0, life, k]
        table.last[slot, 0] = now
        table.counts[slot, 0] = table.counts[slot, 0] * np.exp2(-age / COUNT_HALF_LIFE) + 1
        for life in range(len(KEPT)):
            sums[0, life, 0] = KEPT[life] * sums[0, life, 0] + weight[row]
            for k in range(1, n_sums):
                surplus = weight[row] * ((y[row] == k) - outlook.shares[k])
                sums[0, life, k] = KEPT[life] * sums[0, life, k] + surplus
        step = weight[row] / min(sums[0, len(KEPT) - 1, 0], USUAL_ROWS + weight[row])
        for k in range(numbers.shape[1]):
            value = numbers[row, k]
            if not np.isnan(value):
                share = step if table.sizes[slot, k] > 0 else 1.0
                table.means[slot, k] += share * (value - table.means[slot, k])
                table.sizes[slot, k] += share * (abs(value) - table.sizes[slot, k])
        if table.lead[slot] == 0:
            table.leader[slot] = y[row]
        vote = 2 * (table.leader[slot] == y[row]) - 1
        table.lead[slot] = min(table.lead[slot] + vote, MAX_LEAD)
    return n_taken
