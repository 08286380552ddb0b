"""A result as one HTML page that loads nothing and runs no script."""

import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib.resources import files
from io import StringIO
from typing import Any

import numpy as np
import pandas as pd

from skstream_ep._version import __version__
from skstream_ep.evaluation.metrics import METRICS, check_metric
from skstream_ep.evaluation.result import PrequentialResult
from skstream_ep.report.tables import (
    PATTERNS_NOTE,
    TITLES,
    metrics_note,
    pattern_table,
    score_table,
    strongest,
)

_MAX_MATRIX_CLASSES = 25
_MAX_PATTERNS = 40


class _Html(str):
    """Markup. Any other string is text, and is escaped where it enters an element."""


def _element(tag: str, /, *children: Any, **attributes: Any) -> _Html:
    pairs = ((key.strip("_").replace("_", "-"), value) for key, value in attributes.items())
    opening = "".join(f' {key}="{escape(str(value))}"' for key, value in pairs if value)
    inside = "".join(c if isinstance(c, _Html) else escape(str(c)) for c in children)
    return _Html(f"<{tag}{opening}>" + ("" if tag in ("meta", "input") else f"{inside}</{tag}>"))


def html_report(
    result: PrequentialResult,
    title: str = "Stream evaluation",
    subtitle: str | None = None,
    metric: str = "accuracy",
    patterns: Mapping[str, pd.DataFrame] | None = None,
) -> str:
    """Return a self-contained page: ranking, metrics over time, confusion matrices and patterns.

    Parameters
    ----------
    result : PrequentialResult
        What `prequential` returned for one stream.
    title : str, default="Stream evaluation"
        The page's heading.
    subtitle : str or None, default=None
        The line below it. None gives the numbers of rows and classes.
    metric : str, default="accuracy"
        The metric that ranks the models and is plotted first.
    patterns : dict or None, default=None
        Tables like ``patterns_``, by heading. None takes those of the models that have them.

    Returns
    -------
    str
        HTML, to be saved as UTF-8.
    """
    if not isinstance(result, PrequentialResult):
        raise ValueError("A report shows one stream. Pass one of a Comparison's `results`.")
    check_metric(metric)
    if patterns is None:
        tables = {name: getattr(model, "patterns_", None) for name, model in result.models.items()}
        patterns = {f"{name}, at the end": t for name, t in tables.items() if t is not None}
    scores = result.summary(baselines=False)[metric]
    ranked = scores.sort_values(ascending=False, kind="stable").index
    head = _element(
        "head",
        _element("meta", charset="utf-8"),
        _element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        _element("meta", name="generator", content=f"skstream-ep {__version__}"),
        _element(
            "meta",
            http_equiv="Content-Security-Policy",
            content="default-src 'none'; style-src 'unsafe-inline'",
        ),
        _element("title", title),
        _element("style", _style()),
    )
    body = _element(
        "body",
        _element("h1", title),
        _element("p", subtitle or f"{result.n_rows:,} rows, {len(result.classes):,} classes"),
        *_ranking(result, metric, ranked),
        *_over_time(result, metric),
        *_matrices(result, ranked),
        *_patterns(patterns),
    )
    return f"<!DOCTYPE html>\n{_element('html', head, body, lang='en')}\n"


def plot_figure(result: PrequentialResult, metric: str) -> Any:
    """Draw a metric over time without pyplot, which would look for a screen."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, max(4, 0.25 * len(result.names) + 1.5)), layout="constrained")
    result.plot(metric, ax=figure.subplots())
    return figure


def _style() -> _Html:
    sheet = files("skstream_ep.evaluation").joinpath("report.css").read_text(encoding="utf-8")
    chosen = ", ".join(f"#{metric}:checked ~ .{metric}" for metric in METRICS)
    return _Html(f"{sheet}{chosen} {{ display: block; }}\n")


def _table(heading: Sequence[Any], rows: Iterable[_Html], kind: str) -> _Html:
    cells = (c if isinstance(c, _Html) else _element("th", c, scope="col") for c in heading)
    parts = _element("thead", _element("tr", *cells)), _element("tbody", *rows)
    return _element("div", _element("table", *parts, class_=kind), class_="scroll")


def _ranking(result: PrequentialResult, metric: str, ranked: Sequence[Any]) -> list[_Html]:
    summary = result.summary()
    texts = dict(zip(summary.index, score_table(result)[1:], strict=True))
    best = summary.loc[result.names].max()
    places = summary.loc[result.names, metric].rank(ascending=False, method="min").dropna()
    rows = []
    for name in [*ranked, *summary.index[len(ranked) :]]:
        is_model = name in result.names
        cells = [_element("td", int(places[name]) if name in places.index else "")]
        cells.append(_element("td", name))
        for column, text in zip([*METRICS, None], texts[name][1:], strict=True):
            is_best = is_model and column and summary.at[name, column] == best[column]
            styles = ["key"] * (column == metric) + ["best"] * bool(is_best and len(ranked) > 1)
            cells.append(_element("td", text, class_=" ".join(styles)))
        rows.append(_element("tr", *cells, class_=None if is_model else "baseline"))
    return [
        _element("h2", f"Ranking by {TITLES[metric]}"),
        _table(["", "model", *TITLES.values(), "seconds"], rows, "ranking"),
        _element("p", "Each block was predicted before it was learned. ", metrics_note(result)),
        _element(
            "p",
            "The baselines predict the commonest label so far (majority) and the last label "
            "learned (last_label).",
        ),
        *(_element("p", f"{n} failed: {why}", class_="failed") for n, why in result.errors.items()),
    ]


def _over_time(result: PrequentialResult, first: str) -> list[_Html]:
    tabs, figures = [], []
    for metric, title in TITLES.items():
        tabs.append(_element("input", type="radio", name="m", id=metric, checked=metric == first))
        tabs.append(_element("label", title, for_=metric))
        figures.append(_element("figure", _chart(result, metric), class_=f"scroll {metric}"))
    notes = []
    if result.drift_points:
        notes.append("A dotted line marks where the stream's concept changes.")
    if any(result.detected_drifts.values()):
        notes.append("A triangle marks where the model of that colour detected a drift.")
    return [
        _element("h2", "Over time"),
        _element("div", *tabs, *figures, class_="tabs"),
        _element("p", " ".join(notes) or "No drift was reported."),
    ]


def _chart(result: PrequentialResult, metric: str) -> _Html:
    """Matplotlib escapes the text in its SVG."""
    from matplotlib import rc_context

    text = StringIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": metric}):
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        plot_figure(result, metric).savefig(text, format="svg", metadata=metadata)
    _, box, drawing = re.split(r'<svg [^>]*viewBox="([^"]*)"[^>]*>', text.getvalue(), maxsplit=1)
    drawing = re.sub(r'<g id="[^"]*"', "<g", drawing).replace("</svg>", "")
    label = f"{TITLES[metric]} over the stream"
    return _element("svg", _Html(drawing), viewBox=box, role="img", aria_label=label)


def _matrices(result: PrequentialResult, ranked: Sequence[Any]) -> list[_Html]:
    matrices = [
        _element("div", _element("h3", name), _matrix(result.confusion_matrix(name)))
        for name in ranked
        if name not in result.errors
    ]
    return [
        _element("h2", "Confusion matrices"),
        _element(
            "p",
            "A row for each true class and a column for each predicted one. Blue is right and "
            "red is wrong; the shade is the share of the row.",
        ),
        _element("div", *matrices, class_="matrices"),
    ]


def _reduced(counts: pd.DataFrame) -> pd.DataFrame:
    """Merge the rarest classes, if there are too many to read."""
    if (n_merged := len(counts) - _MAX_MATRIX_CLASSES + 1) <= 1:
        return counts
    order = np.argsort(-counts.sum(axis=1).to_numpy(), kind="stable")
    order = np.concatenate([np.sort(order[:-n_merged]), order[-n_merged:]])
    starts, values = np.arange(_MAX_MATRIX_CLASSES), counts.to_numpy()[np.ix_(order, order)]
    values = np.add.reduceat(np.add.reduceat(values, starts, axis=0), starts, axis=1)
    labels = [*counts.index[order[:-n_merged]], f"{n_merged} others"]
    return pd.DataFrame(values, index=labels, columns=labels)


def _matrix(counts: pd.DataFrame) -> _Html:
    is_reduced, counts = len(counts) > _MAX_MATRIX_CLASSES, _reduced(counts)
    rows = []
    for i, (label, row) in enumerate(zip(counts.index, counts.to_numpy(), strict=True)):
        cells = []
        for j, count in enumerate(row):
            share, colour = count / max(row.sum(), 1), "31 119 180" if i == j else "214 39 40"
            if is_reduced and i == j == len(row) - 1:
                colour = "150 150 150"  # some right, some wrong
            shade = f"background: rgb({colour} / {0.55 * share:.2f})"
            looks = {"style": shade, "title": f"{share:.1%} of the row"} if count else {}
            cells.append(_element("td", f"{count:,}" if count or len(row) < 9 else "", **looks))
        rows.append(_element("tr", _element("th", label, scope="row", title=label), *cells))
    heading = [_element("th", label, scope="col", title=label) for label in counts.columns]
    kind = "matrix" if len(counts) < 9 else "matrix dense"
    return _table(["true \\ predicted", *heading], rows, kind)


def _patterns(tables: Mapping[str, pd.DataFrame]) -> list[_Html]:
    parts = [_element("h2", "Top patterns"), _element("p", PATTERNS_NOTE)] if tables else []
    for title, patterns in tables.items():
        parts.append(_element("h3", title))
        if patterns.empty:
            parts.append(_element("p", "None was found."))
            continue
        n_each = int(np.clip(_MAX_PATTERNS // patterns["class"].nunique(), 1, 8))
        heading, *rows = pattern_table(strongest(patterns, n_each).head(_MAX_PATTERNS))
        cells = (_element("tr", *(_element("td", cell) for cell in row)) for row in rows)
        parts.append(_table(heading, cells, "patterns"))
        parts.append(
            _element("p", f"{len(rows)} of {len(patterns):,}, the strongest of a class first.")
        )
    return parts
