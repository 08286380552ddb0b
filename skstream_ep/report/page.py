"""A result as one HTML page that loads nothing and runs no script."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from skstream_ep._version import __version__
from skstream_ep.evaluation.comparison import Comparison
from skstream_ep.evaluation.metrics import SECONDS, Metric
from skstream_ep.evaluation.result import PrequentialResult
from skstream_ep.evaluation.text_tables import figure, is_best
from skstream_ep.report import tables
from skstream_ep.report.charts import chart, new_figure, swatch
from skstream_ep.report.conclusion import MAX_STRETCHES, conclusion, in_order, p_text

_MAX_PATTERNS, _MAX_FEATURES = 40, 10


def html_report(
    result: PrequentialResult | Comparison,
    title: str = "Stream evaluation",
    subtitle: str | None = None,
    metric: Any = None,
    patterns: Mapping[str, pd.DataFrame] | None = None,
) -> str:
    """Return a self-contained page that opens with a conclusion and explains each statistic.

    For one stream it has the ranking, the metrics over time, the curves, the features that each
    model used, confusion matrices and patterns. For a `Comparison` it has means and standard
    deviations, ranks and tests.

    Parameters
    ----------
    result : PrequentialResult or Comparison
        What `prequential` returned.
    title : str, default="Stream evaluation"
        The page's heading.
    subtitle : str, default=None
        The line below it. None gives the numbers of rows and classes, or of streams and seeds.
    metric : str or Metric, default=None
        The metric that ranks the models. None is the first of the `metrics` given to
        `prequential`, or else one that suits the balance of classes.
    patterns : dict, default=None
        Tables like ``patterns_``, by heading, which are labelled as coming from a separate miner.
        None shows those of the scored models that have them.

    Returns
    -------
    str
        HTML, to be saved as UTF-8.

    Examples
    --------
    >>> from skstream_ep import HoeffdingTreeClassifier, prequential
    >>> from skstream_ep.evaluation import html_report
    >>> from skstream_ep.streams import SEA
    >>> result = prequential({"tree": HoeffdingTreeClassifier()}, *SEA().take(5000))
    >>> "tree beats the simple rules" in html_report(result, title="SEA")
    True
    """
    from jinja2 import Environment, PackageLoader, StrictUndefined

    if not isinstance(result, PrequentialResult | Comparison):
        raise ValueError(f"Pass what prequential returned; got a {type(result).__name__}.")
    chosen = result.metric(metric)
    if isinstance(result, Comparison):
        template, parts = "comparison.html", _comparison_parts(result, chosen)
    else:
        template, parts = "result.html", _result_parts(result, chosen) | _patterns(result, patterns)
    templates = Environment(
        loader=PackageLoader("skstream_ep.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(figure=figure, format=format, p_text=p_text)
    return templates.get_template(template).render(
        parts,
        result=result,
        title=title,
        subtitle=subtitle,
        metric=chosen,
        conclusion=conclusion(result, chosen),
        version=__version__,
    )


def plot_figure(result: PrequentialResult, metric: Any = None) -> Any:
    """Draw a metric over time on a figure of its own."""
    drawing = new_figure(10, max(4, 0.25 * len(result.names) + 1.5))
    result.plot(metric, ax=drawing.subplots())
    return drawing


def _result_parts(result: PrequentialResult, metric: Metric) -> dict[str, Any]:
    summary, blocks = result.summary(), result.per_block(baselines=False)
    of_models = in_order(summary.loc[result.names, metric.name], metric)
    ranked = [name for name in of_models.index if name in result.models]
    key = [*map(result.metric, dict.fromkeys([metric.name, *tables.key_metrics(result)]))]
    others = [each for each in [*result.metrics.values(), SECONDS] if each not in key]
    plotted = [each for each in result.metrics.values() if blocks[each.name].notna().any()]
    used = {name: result.feature_importances(name) for name in ranked}
    over_time = partial(result.plot, metric)
    return {
        "summary": summary,
        "rows": [*of_models.index, *summary.index[len(of_models) :]],
        "places": of_models.rank(method="min", ascending=not metric.greater_is_better).dropna(),
        "best": {e.name: is_best(summary.loc[result.names, e.name], e) for e in [*key, *others]},
        "key_metrics": key,
        "other_metrics": others,
        "baselines": summary[metric.name].drop(result.names).dropna().index.tolist(),
        "swatches": {name: swatch(name, result.names) for name in summary.index},
        "ranked": ranked,
        "span": _span(blocks),
        "n_blocks": blocks["start"].nunique(),
        "max_stretches": MAX_STRETCHES,
        "wide_chart": chart(over_time, f"{metric.title} over time", 10, 3.3),
        "narrow_chart": chart(over_time, f"{metric.title} over time"),
        "other_charts": [
            chart(partial(result.plot, each), f"{each.title} over time", height=2.4)
            for each in plotted
            if each.name != metric.name
        ],
        "curves": {
            kind: chart(partial(result.plot_curve, kind), kind.replace("_", " "), 4.4, 3.1)
            for kind in ("alerts", "precision_recall", "roc", "calibration")
            if any(len(result.curve(kind, name)) for name in ranked)
        },
        "features": {name: each[each >= 0.0005].head(_MAX_FEATURES) for name, each in used.items()},
        "matrices": {n: tables.readable_matrix(result.confusion_matrix(n)) for n in ranked},
    }


def _span(blocks: pd.DataFrame) -> str:
    if "time" not in blocks or blocks["time"].dtype.kind != "M":
        return ""
    first, last = (f"{time.day} {time:%B %Y}" for time in blocks["time"].iloc[[0, -1]])
    return f" on {first}" if first == last else f" from {first} to {last}"


def _patterns(
    result: PrequentialResult, given: Mapping[str, pd.DataFrame] | None
) -> dict[str, Any]:
    own = {name: m.patterns_ for name, m in result.models.items() if hasattr(m, "patterns_")}
    shown = []
    for heading, table in (own if given is None else given).items():
        rows = []
        if len(table):
            n_each = int(np.clip(_MAX_PATTERNS // table["class"].nunique(), 1, 8))
            rows = tables.pattern_table(tables.strongest(table, n_each).head(_MAX_PATTERNS))
        is_own = any(table.equals(each) for each in own.values())
        shown.append({"heading": heading, "rows": rows, "n_found": len(table), "is_own": is_own})
    return {"patterns": shown, "patterns_note": tables.PATTERNS_NOTE}


def _comparison_parts(comparison: Comparison, metric: Metric) -> dict[str, Any]:
    first = next(iter(comparison.results.values()))
    names = dict.fromkeys([metric.name, *tables.key_metrics(first), SECONDS.name])
    parts: dict[str, Any] = {
        "other_metrics": [comparison.metric(name) for name in names][1:],
        "label_note": first.label_note,
        "friedman": None,
    }
    if len(comparison.names) > 1 and comparison.n_cases(metric) > 1:

        def draw(ax: Any) -> None:
            comparison.plot(metric, ax=ax).set(title="", xlabel="Mean rank (1 is best)")

        height = 1.2 + 0.3 * len(comparison.names)
        parts |= {
            "friedman": comparison.friedman(metric),
            "tests": comparison.wilcoxon(metric).to_dict("records"),
            "wide_chart": chart(draw, "mean ranks", 10, height),
            "narrow_chart": chart(draw, "mean ranks", 4, height),
        }
    return parts
