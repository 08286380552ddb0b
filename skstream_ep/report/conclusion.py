"""What an evaluation shows, in a few plain sentences."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from skstream_ep.evaluation.comparison import Comparison
from skstream_ep.evaluation.metrics import Metric
from skstream_ep.evaluation.result import PrequentialResult
from skstream_ep.evaluation.text_tables import figure

ALPHA = 0.05
MIN_STRETCHES, MAX_STRETCHES = 4, 10


def conclusion(result: PrequentialResult | Comparison, metric: Any = None) -> list[str]:
    """Say which model is best by `metric`, by how much, and whether that is beyond noise."""
    chosen = result.metric(metric)
    if isinstance(result, Comparison):
        return _of_comparison(result, chosen)
    scores = in_order(result.summary()[chosen.name], chosen).dropna()
    models, baselines = (scores[scores.index.isin(result.names) == side] for side in (True, False))
    if models.empty:
        return [f"No model has a value for {chosen.title}, so none can be ranked by it."]
    best, value = models.index[0], figure(models.iloc[0], chosen, "%")
    rivals = models.iloc[1:] if len(models) > 1 else baselines
    if rivals.empty:
        return [f"{best} reaches {value} {chosen.title}."]

    rival, gap = rivals.index[0], _gap(models.iloc[0] - rivals.iloc[0], chosen)
    against = f"{figure(rivals.iloc[0], chosen, '%')} for {_named(rival)}"
    if models.iloc[0] == rivals.iloc[0]:
        sentences = [f"{best} and {_named(rival)} are level, at {value} {chosen.title}."]
    elif len(models) == 1 and scores.index[0] != best:
        return [f"{best} does not beat a simple rule: {value} {chosen.title}, against {against}."]
    else:
        verb = "is best" if len(models) > 1 else "beats the simple rules"
        sentences = [f"{best} {verb}, by {gap}: {value} {chosen.title}, against {against}."]
        sentences.append(_noise(result, chosen, best, rival))
    if len(models) > 1 and len(baselines):
        rule = f"{_named(baselines.index[0])} gets {figure(baselines.iloc[0], chosen, '%')}"
        is_beaten = scores.index[0] == best and models.iloc[0] != baselines.iloc[0]
        sentences.append(f"For scale, {rule}." if is_beaten else f"But no model is of use: {rule}.")
    return sentences + _alerts(result, best)


def in_order(values: pd.Series, metric: Metric) -> pd.Series:
    """The best first, and NaN last."""
    return values.sort_values(ascending=not metric.greater_is_better, kind="stable")


def p_value_of_lead(leads: np.ndarray) -> float | None:
    """Test whether a model's leads in consecutive blocks average above 0; None if they cannot say.

    Neighbouring blocks resemble each other, so the t-test is on the means of longer stretches.
    """
    if len(leads) < MIN_STRETCHES or not leads.any():
        return None
    stretches = np.array_split(leads, min(len(leads), MAX_STRETCHES))
    means = np.array([each.mean() for each in stretches])
    if means.mean() <= 0:
        return 1.0
    error = means.std(ddof=1) / np.sqrt(len(means))
    return float(2 * stats.t.sf(means.mean() / error, len(means) - 1)) if error else 0.0


def p_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


def _noise(result: PrequentialResult, metric: Metric, best: Any, rival: Any) -> str:
    blocks, unit = result.per_block(), result.period or "block"
    if metric.name not in blocks:
        return "That comes from one run, and was not tested against noise."
    ours, theirs = (blocks.loc[blocks["model"] == n, metric.name].to_numpy() for n in (best, rival))
    leads = (ours - theirs) * (1 if metric.greater_is_better else -1)
    leads = leads[np.isfinite(leads)]
    if (p_value := p_value_of_lead(leads)) is None:
        return f"The {unit}s are too few or too small to tell whether that lead is beyond noise."
    record = f"it was ahead in {(leads > 0).sum():,} of {len(leads):,} {unit}s"
    record += f" and behind in {(leads < 0).sum():,} ({p_text(p_value)})"
    return f"That lead {'is beyond' if p_value <= ALPHA else 'could be'} noise: {record}."


def _alerts(result: PrequentialResult, best: Any) -> list[str]:
    """What the best model catches with the budget asked for, or with one alert a positive."""
    if result.pos_label is None or not result.has_rare_class:
        return []
    if (curve := result.curve("alerts", best)).empty:
        return []
    near = curve["budget"].isin([metric.budget for metric in result.metrics.values()])
    at = near.idxmax() if near.any() else (curve["alerts"] - curve["caught"].max()).abs().idxmin()
    budget, recall, precision = curve.loc[at, ["budget", "recall", "precision"]]
    return [
        f"With {budget:,.0f} alert{'s' * int(budget != 1)} each {result.period or 'block'}, {best} "
        f"catches {recall:.0%} of the rows of class {result.pos_label!r}, and {precision:.0%} of "
        "its alerts are right."
    ]


def _of_comparison(comparison: Comparison, metric: Metric) -> list[str]:
    ranks, case = comparison.ranks(metric).dropna().sort_values(kind="stable"), comparison.case
    if len(comparison.results) == 1:
        return conclusion(next(iter(comparison.results.values())), metric)
    if ranks.empty:
        return [f"No model has a value for {metric.title}, so none can be ranked by it."]
    if len(ranks) == 1:
        mean = figure(comparison.scores()[metric.name].mean(), metric, "%")
        return [f"{ranks.index[0]} averages {mean} {metric.title} over the {case}s."]
    best, second = ranks.index[:2]
    if ranks.iloc[0] == ranks.iloc[1]:
        opening = f"{best} and {second} share the best mean rank by {metric.title}"
        sentences = [f"{opening}, {ranks.iloc[0]:.2f}."]
    else:
        opening = f"{best} ranks best by {metric.title}, with a mean rank of {ranks.iloc[0]:.2f}"
        sentences = [f"{opening}, against {ranks.iloc[1]:.2f} for {second}."]
    if comparison.n_cases(metric) < 2:
        return [*sentences, f"One {case} cannot tell whether that is beyond noise."]
    # The best was picked from the same scores, so the correction covers all pairs.
    tests = comparison.wilcoxon(metric, ALPHA)
    test = tests[tests[["first", "second"]].isin([best, second]).all(axis=1)].iloc[0]
    wins, losses, lead = test["wins"], test["losses"], test["difference"]
    if test["first"] != best:
        wins, losses, lead = losses, wins, -lead
    side = "ahead of" if (lead >= 0) == metric.greater_is_better else "behind"
    verdict = "is beyond" if test["significant"] else "could be"
    return [
        *sentences,
        f"On average it is {_gap(lead, metric)} {side} {second}. It is better on {wins} of "
        f"{comparison.n_cases(metric)} {case}s and worse on {losses}.",
        f"That difference {verdict} noise ({p_text(test['p_holm'])}, after Holm's correction).",
    ]


def _gap(difference: float, metric: Metric) -> str:
    if metric.is_share and abs(difference) < 0.0005:
        return "under 0.1 points"
    return figure(abs(difference), metric, " points")


def _named(name: Any) -> str:
    rules = {
        "majority": "going by the class shares alone",
        "last_label": "repeating the last label",
    }
    return rules.get(name, str(name))
