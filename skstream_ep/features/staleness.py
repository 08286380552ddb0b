"""Letting rows be learned from histories as stale as those that they will be predicted from.

Labels come late, and a model may predict for weeks between two lessons. If it learned from fresh
histories alone, it would trust the last few rows of each identifier too much.
"""

import numpy as np

N_VIEWS = 3  # of the histories: as they are, as they were a while ago, and as they were long ago
VIEW_ORDER = np.array([0, 1, 2, 0, 2, 0, 1, 2, 0, 2, 1])  # in which rows take the views
MAX_AGES = np.array([0, 2**13, 2**17])  # rows, after which a view is brought up to date
AGE_SHARES = np.array([0, 1 / 32, 1 / 3])  # or after this share of the stream, if that is sooner
LAST_ROWS = 15  # whose median time is the time of a step's end
RATE_HALF_LIFE = 2**16  # rows


class Staleness:
    """When each view of the histories was taken, in rows and by the stream's clock."""

    def __init__(self) -> None:
        self.starts = np.zeros(N_VIEWS, dtype=np.int64)
        self.times = np.full(N_VIEWS, np.nan)
        self.n_rows = self.seconds = 0.0  # fading sums, whose ratio is the rate of rows

    def views(self, n_rows: int) -> np.ndarray:
        """The view that each of the next rows is to be learned from."""
        return VIEW_ORDER[(self.starts[0] + np.arange(n_rows)) % len(VIEW_ORDER)]

    def lag(self, views: np.ndarray, clock: np.ndarray | None) -> np.ndarray:
        """About how many rows lie between each row and its view; 0 where no clock tells."""
        if clock is None or self.seconds <= 0:
            return np.zeros(len(views))
        return np.fmax((clock - self.times[views]) * (self.n_rows / self.seconds), 0)

    def advance(self, n_rows: int, clock: np.ndarray | None) -> None:
        """Note that these rows have been learned."""
        known = np.empty(0) if clock is None else np.sort(clock[~np.isnan(clock)][-LAST_ROWS:])
        time = known[len(known) // 2] if len(known) else self.times[0]
        if not np.isnan(elapsed := time - self.times[0]):
            kept = 0.5 ** (n_rows / RATE_HALF_LIFE)
            self.n_rows, self.seconds = kept * self.n_rows + n_rows, kept * self.seconds + elapsed
        n_seen = self.starts[0] + n_rows
        is_due = n_seen - self.starts >= np.minimum(MAX_AGES, AGE_SHARES * n_seen)
        self.starts[is_due], self.times[is_due] = n_seen, time
