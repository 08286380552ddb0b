"""What `prequential` returns for several streams or seeds."""

from dataclasses import dataclass
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from skstream_ep.evaluation.metrics import Metric
from skstream_ep.evaluation.plots import plot_critical_difference
from skstream_ep.evaluation.result import PrequentialResult
from skstream_ep.evaluation.text_tables import figure, is_best, latex, markdown


class FriedmanTest(NamedTuple):
    """Whether models differ by more than chance.

    Attributes
    ----------
    statistic : float
        Friedman's chi-square, corrected for ties.
    p_value : float
        Its probability if all models were equally good.
    critical_difference : float
        The least gap between two mean ranks that Nemenyi's test finds significant.
    """

    statistic: float
    p_value: float
    critical_difference: float


@dataclass(repr=False, eq=False)
class Comparison:
    """How some models did on several streams, or with several seeds.

    Attributes
    ----------
    names, streams, seeds : list
        The models, streams and seeds, in the order given.
    results : dict
        A `PrequentialResult` for each ``(stream, seed)`` on which any model ran to the end.
    errors : dict
        Why each failed ``(stream, seed, model)`` failed.

    References
    ----------
    J. Demsar, "Statistical comparisons of classifiers over multiple data sets", Journal of Machine
    Learning Research 7, 2006.

    Examples
    --------
    >>> from sklearn.naive_bayes import BernoulliNB, GaussianNB
    >>> from skstream_ep import prequential
    >>> from skstream_ep.streams import SEA
    >>> models = {"gaussian": GaussianNB(), "bernoulli": BernoulliNB()}
    >>> comparison = prequential(models, lambda seed: SEA(random_state=seed).take(500), seeds=6)
    >>> comparison.wilcoxon()[["first", "second", "wins", "losses", "p_holm"]]
          first     second  wins  losses   p_holm
    0  gaussian  bernoulli     6       0  0.03125
    """

    names: list[str]
    streams: list[Any]
    seeds: list[int | None]
    results: dict[tuple[Any, int | None], PrequentialResult]
    errors: dict[tuple[Any, int | None, str], str]

    def scores(self) -> pd.DataFrame:
        """Return a row for each stream, seed and model, with all metrics; NaN where it failed."""
        failed = self._any_result.summary(baselines=False) * np.nan
        runs = list(product(self.streams, self.seeds))
        tables = [
            self.results[run].summary(False) if run in self.results else failed for run in runs
        ]
        keys = pd.DataFrame([run for run in runs for _ in self.names], columns=["stream", "seed"])
        return keys.join(pd.concat(tables).reset_index())

    def summary(self, metric: Any = "accuracy") -> pd.DataFrame:
        """Return each model's mean over the seeds on each stream, and its mean rank.

        Parameters
        ----------
        metric : str or Metric, default="accuracy"
            A column of `scores`.
        """
        return pd.concat([self._over_runs(metric, "stream").T, self.ranks(metric)], axis=1)

    def std(self, metric: Any = "accuracy") -> pd.DataFrame:
        """Return each model's sample standard deviation over the seeds on each stream.

        Parameters
        ----------
        metric : str or Metric, default="accuracy"
            A column of `scores`.
        """
        return self._over_runs(metric, "stream", "std").T

    def table(self, metric: Any = "accuracy") -> pd.DataFrame:
        """Return "mean ± standard deviation" as text, a row for each stream, then the mean ranks.

        Parameters
        ----------
        metric : str or Metric, default="accuracy"
            A column of `scores`. Shares are shown as percentages.
        """
        chosen, spread = self.metric(metric), self.std(metric).T
        texts = self._over_runs(metric, "stream").map(figure, metric=chosen)
        texts += (" ± " + spread.map(figure, metric=chosen)).where(spread.notna(), "")
        ranks = self.ranks(metric).map("{:.2f}".format).rename("mean rank")
        return pd.concat([texts, ranks.to_frame().T]).rename_axis(index="stream", columns=None)

    def is_best(self, metric: Any = "accuracy") -> pd.DataFrame:
        """Return where each row of `table(metric)` has its best figure."""
        best = self._over_runs(metric, "stream").apply(is_best, axis=1, metric=self.metric(metric))
        ranks = self.ranks(metric)
        return pd.concat([best, (ranks == ranks.min()).rename("mean rank").to_frame().T])

    def to_markdown(self, metric: Any = "accuracy") -> str:
        """Return `table(metric)` as Markdown, with each row's best figure in bold."""
        return markdown(self.table(metric), self.is_best(metric))

    def to_latex(self, metric: Any = "accuracy") -> str:
        """Return `table(metric)` as LaTeX for booktabs, with each row's best figure in bold."""
        return latex(self.table(metric), self.is_best(metric))

    def ranks(self, metric: Any = "accuracy") -> pd.Series:
        """Return each model's mean rank; 1 is best, and a model with no score comes last.

        Models are ranked on each stream by their mean over the seeds, since runs on one stream
        are not independent evidence about others. A lone stream is ranked seed by seed.

        Parameters
        ----------
        metric : str or Metric, default="accuracy"
            A column of `scores`.
        """
        return self._rank_table(metric).mean().rename("mean_rank")

    def friedman(self, metric: Any = "accuracy", alpha: float = 0.05) -> FriedmanTest:
        """Test whether the ranks differ by more than chance.

        Parameters
        ----------
        metric : str or Metric, default="accuracy"
            A column of `scores`.
        alpha : float, default=0.05
            Significance level of the critical difference.
        """
        ranks = self._rank_table(metric).to_numpy()
        n_cases, n_models = ranks.shape
        if n_cases < 2 or n_models < 2:
            raise ValueError("The Friedman test needs two models, and two streams or seeds.")
        _check_alpha(alpha)
        centred = ranks - (n_models + 1) / 2
        spread = np.square(centred).sum()
        statistic = (n_models - 1) * np.square(centred.sum(axis=0)).sum() / (spread or 1)
        quantile = stats.studentized_range.ppf(1 - alpha, n_models, np.inf)
        return FriedmanTest(
            float(statistic),
            float(stats.chi2.sf(statistic, n_models - 1)),
            float(quantile * np.sqrt(n_models * (n_models + 1) / (12 * n_cases))),
        )

    def wilcoxon(
        self, metric: Any = "accuracy", alpha: float = 0.05, control: str | None = None
    ) -> pd.DataFrame:
        """Test pairs of models by Wilcoxon's signed ranks, two-sided, with Holm's correction.

        Scores are paired by stream, as means over the seeds; those of a lone stream, by seed.

        Parameters
        ----------
        metric : str or Metric, default="accuracy"
            A column of `scores`.
        alpha : float, default=0.05
            Significance level of the whole family of tests.
        control : str, default=None
            The model to test against each other one. None tests all pairs.

        Returns
        -------
        DataFrame
            A row for each pair, ``first`` and ``second``: the first's ``wins``, ``losses`` and
            mean ``difference``; ``p_value``; the corrected ``p_holm``; and ``significant``.
        """
        table, sign = self._cases(metric), 1 if self.metric(metric).greater_is_better else -1
        if min(table.shape) < 2:
            raise ValueError("Wilcoxon's test needs two models, and two streams or seeds.")
        if control is not None and control not in self.names:
            raise ValueError(f"control must be one of {self.names}; got {control!r}.")
        _check_alpha(alpha)
        pairs = list(combinations(self.names, 2))
        if control is not None:
            pairs = [(control, name) for name in self.names if name != control]
        rows = []
        for first, second in pairs:
            gaps = (table[first] - table[second]).dropna()
            wins, losses = int((sign * gaps > 0).sum()), int((sign * gaps < 0).sum())
            p_value = stats.wilcoxon(gaps).pvalue if wins + losses > 1 else 1.0
            rows.append((first, second, wins, losses, gaps.mean(), p_value))
        columns = ["first", "second", "wins", "losses", "difference", "p_value"]
        tests = pd.DataFrame(rows, columns=columns)
        ascending = tests["p_value"].sort_values()
        tests["p_holm"] = (ascending * np.arange(len(tests), 0, -1)).cummax().clip(upper=1)
        return tests.assign(significant=tests["p_holm"] <= alpha)

    def plot(self, metric: Any = "accuracy", alpha: float = 0.05, ax: Any = None) -> Any:
        """Plot the mean ranks and the critical difference.

        Parameters
        ----------
        metric : str or Metric, default="accuracy"
            A column of `scores`.
        alpha : float, default=0.05
            Significance level of the critical difference.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a figure.

        Returns
        -------
        matplotlib Axes
        """
        test = self.friedman(metric, alpha)
        title = f"Ranks by {self.metric(metric).title} (Friedman p = {test.p_value:.2g})"
        return plot_critical_difference(self.ranks(metric), test.critical_difference, title, ax)

    def metric(self, metric: Any = None) -> Metric:
        """Return the `Metric` of a column of `scores`; None is one that suits all the streams."""
        if metric is None:
            suitable = {result.main_metric for result in self.results.values()}
            metric = suitable.pop() if len(suitable) == 1 else "balanced_accuracy"
        return self._any_result.metric(metric)

    @property
    def case(self) -> str:
        """What ranks and tests count as one observation: "stream", or "seed" for a lone stream."""
        return "seed" if len(self.streams) == 1 and len(self.seeds) > 1 else "stream"

    def n_cases(self, metric: Any = "accuracy") -> int:
        """Return the number of those observations in which any model has a score."""
        return len(self._cases(metric))

    @property
    def _any_result(self) -> PrequentialResult:
        return next(iter(self.results.values()))

    def _over_runs(self, metric: Any, case: str, statistic: str = "mean") -> pd.DataFrame:
        runs = self.scores().groupby([case, "model"], sort=False)[self.metric(metric).name]
        cases = self.streams if case == "stream" else self.seeds
        return runs.agg(statistic).unstack().reindex(index=cases, columns=self.names)

    def _cases(self, metric: Any) -> pd.DataFrame:
        return self._over_runs(metric, self.case).dropna(how="all")

    def _rank_table(self, metric: Any) -> pd.DataFrame:
        is_loss = not self.metric(metric).greater_is_better
        return self._cases(metric).rank(axis=1, ascending=is_loss, na_option="bottom")

    def __repr__(self) -> str:
        return self.summary().to_string(float_format="{:.4f}".format)


def _check_alpha(alpha: float) -> None:
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1; got {alpha}.")
