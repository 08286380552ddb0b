"""Comparing one column of a batch with its history.

The history is cut into windows of about the batch's size, and the batch is the last window. Each
window is compared with all those before it, by the shares of a few events: being missing, being
unseen, having a given value, and lying above a cut. The batch has drifted if a share has changed
by more than chance allows, and by well over what the earlier windows show to be usual.

Changes are measured by Cohen's h, the difference of 2 arcsin(sqrt(share)). Its sampling error does
not depend on the share, so a rare event counts as well as a common one.
"""

from typing import Any, NamedTuple

import numpy as np

MIN_WINDOWS, MAX_WINDOWS = 8, 64
CUTS = np.array([0.005, 0.01, 0.02, *np.arange(0.05, 1, 0.05), 0.98, 0.99, 0.995])
MIN_VALUE_SHARE = 0.01  # of a window's rows; rarer values have no event of their own
USUAL_QUANTILE = 0.9  # of the windows' changes, so that one bad day is not taken as usual
BEYOND_USUAL = 2.0
TYPICAL_ERRORS = 2.0  # standard errors that chance alone adds to a window's largest change
CLOCK_CORRELATION = 0.95


class Limits(NamedTuple):
    """What a change must exceed."""

    effect: float  # Cohen's h
    errors: float  # standard errors


class Finding(NamedTuple):
    """One line of the report."""

    kind: str
    shift: float
    missing: float
    usual_missing: float
    unseen: float
    usual_unseen: float
    drifted: bool
    reason: str


def window_numbers(n_sampled: int, span: int, batch_rows: int) -> np.ndarray:
    """The window of each sampled row of a history that spans so many rows."""
    n_windows = min(n_sampled, int(np.clip(span // batch_rows, MIN_WINDOWS, MAX_WINDOWS)))
    return np.arange(n_sampled) * n_windows // max(n_sampled, 1)


def is_clock(values: np.ndarray, is_number: bool, n_batches: float) -> bool:
    """Whether a column tells the time: a counter, or a day or month that steps on now and then."""
    values = values[~np.isnan(values)]
    _, ranks, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(counts) < 3:
        return False
    steps = np.diff(ranks)
    n_steps, n_by_chance = np.count_nonzero(steps), len(values) - (counts**2).sum() / len(values)
    if n_steps <= min(2 * n_batches, n_by_chance / 10):
        return not is_number or bool(np.count_nonzero(steps > 0) >= 0.75 * n_steps)
    order = np.cumsum(counts)[ranks]
    return is_number and abs(np.corrcoef(order, np.arange(len(order)))[0, 1]) > CLOCK_CORRELATION


def compare(
    kind: str, values: np.ndarray, windows: np.ndarray, limits: Limits, names: dict[float, str]
) -> Finding:
    """Compare the last window of a column with the others."""
    n_windows, is_missing = windows[-1] + 1, np.isnan(values)
    sizes = np.bincount(windows)
    missing = _Change(np.bincount(windows, is_missing)[:, None], sizes, limits)
    values, windows = values[~is_missing], windows[~is_missing]
    sizes = np.bincount(windows, minlength=n_windows)
    # However much its missing share varies, a column that goes blank has changed.
    is_blanked = (
        missing.is_significant and not sizes[-1] and (sizes[:-1] > 0).mean() >= USUAL_QUANTILE
    )
    reasons = []
    if missing.is_drift or is_blanked:
        reasons.append(f"{missing.now:.0%} missing, usually {missing.before:.0%}")
    shift = unseen = usual_unseen = np.nan
    if kind != "clock" and sizes[-1] and sizes[:-1].any():
        distinct, codes = np.unique(values, return_inverse=True)
        counts, wording = _events(kind, distinct, codes, windows, sizes, names)
        change = _Change(counts, sizes, limits)
        shift = change.largest_difference
        unseen, usual_unseen, has_risen = _unseen(kind, codes, windows, sizes, limits)
        if change.is_drift:
            reasons.append(f"{change.now:.0%} {wording[change.event]}, usually {change.before:.0%}")
        if has_risen and not (change.is_drift and kind == "number"):
            new = "outside the range so far" if kind == "number" else "unseen"
            reasons.append(f"{unseen:.0%} {new}, usually {usual_unseen:.0%}")
    figures = shift, missing.now, missing.before, unseen, usual_unseen
    return Finding(kind, *map(float, figures), bool(reasons), "; ".join(reasons))  # type: ignore


class _Change:
    """The event that has changed most in the last window, given counts by window and event."""

    def __init__(self, counts: np.ndarray, sizes: np.ndarray, limits: Limits) -> None:
        counts, sizes = counts[sizes > 0], sizes[sizes > 0, None]
        earlier, n_earlier = np.cumsum(counts, axis=0)[:-1], np.cumsum(sizes, axis=0)[:-1]
        effects = abs(_angle(counts[1:], sizes[1:]) - _angle(earlier, n_earlier))
        errors = np.sqrt(1 / sizes[1:] + 1 / n_earlier)[:, 0]
        now, before = counts[-1] / sizes[-1], earlier[-1] / n_earlier[-1]
        self.event = int(effects[-1].argmax())
        self.now, self.before = now[self.event], before[self.event]
        self.largest_difference = abs(now - before).max()
        self.is_significant = effects[-1, self.event] > limits.errors * errors[-1]
        self.is_drift = _stands_out(effects.max(axis=1), errors, limits)


def _angle(count: Any, size: Any) -> np.ndarray:
    """With Anscombe's correction, which keeps the error steady for small counts."""
    return 2 * np.arcsin(np.sqrt((count + 3 / 8) / (size + 3 / 4)))


def _stands_out(effects: np.ndarray, errors: np.ndarray, limits: Limits) -> bool:
    real = np.sqrt(np.maximum(effects[:-1] ** 2 - (TYPICAL_ERRORS * errors[:-1]) ** 2, 0))
    usual = np.sort(real)[int(USUAL_QUANTILE * (len(real) - 1))] if len(real) else 0.0
    allowed = max(limits.effect, limits.errors * errors[-1])
    return bool(effects[-1] > np.hypot(allowed, BEYOND_USUAL * usual))


def _events(
    kind: str,
    distinct: np.ndarray,
    codes: np.ndarray,
    windows: np.ndarray,
    sizes: np.ndarray,
    names: dict[float, str],
) -> tuple[np.ndarray, list[str]]:
    """How often each event happens in each window, and how the report words it."""

    def by_window(bins: np.ndarray, n_bins: int) -> np.ndarray:
        cells = np.bincount(windows * n_bins + bins[codes], minlength=len(sizes) * n_bins)
        return cells.reshape(-1, n_bins)

    is_common = np.bincount(codes, 1 / sizes[windows]) >= MIN_VALUE_SHARE
    is_common &= np.bincount(codes) > 1
    common = distinct[is_common].tolist()
    counts = by_window(np.cumsum(is_common) * is_common, len(common) + 1)
    if kind == "category":
        named = [f"are {names[v][:40]!r}" if v in names else "have one value" for v in common]
        counts[:, 0] = 0  # the rare values together are no event, or turnover would be drift
        return counts, ["", *named]
    earlier = np.sort(codes[: -sizes[-1]])
    cuts = np.unique(earlier[(CUTS * len(earlier)).astype(int)])
    above = by_window(np.searchsorted(cuts, np.arange(len(distinct))), len(cuts) + 1)
    above = np.cumsum(above[:, :0:-1], axis=1)[:, ::-1]
    wording = [f"above {v:.6g}" for v in distinct[cuts]] + [f"are {v:.6g}" for v in common]
    return np.hstack([above, counts[:, 1:]]), wording


def _unseen(
    kind: str, codes: np.ndarray, windows: np.ndarray, sizes: np.ndarray, limits: Limits
) -> tuple[float, float, bool]:
    """The batch's share of values that no earlier window has, the usual one, and if it rose."""
    first = np.full(codes.max() + 1, len(sizes))
    np.minimum.at(first, codes, windows)
    if kind == "number":  # a number is seen once the range holds it
        first = np.maximum(np.minimum.accumulate(first), np.minimum.accumulate(first[::-1])[::-1])
    counts = np.bincount(windows, first[codes] == windows, len(sizes))[sizes > 0]
    sizes = sizes[sizes > 0]
    late = slice(len(sizes) // 2, None)  # early windows have little before them
    counts, sizes = counts[late], sizes[late]
    if len(sizes) < 2:
        return counts[-1] / sizes[-1], np.nan, False
    usual = float(np.median(counts[:-1] / sizes[:-1]))
    n_earlier = sizes[:-1].sum()
    rises = np.maximum(_angle(counts, sizes) - _angle(usual * n_earlier, n_earlier), 0)
    return (
        counts[-1] / sizes[-1],
        usual,
        _stands_out(rises, np.sqrt(1 / sizes + 1 / n_earlier), limits),
    )
