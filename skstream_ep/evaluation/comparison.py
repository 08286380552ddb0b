"""What `prequential` returns for several streams or seeds."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from skstream_ep.evaluation.metrics import check_metric
from skstream_ep.evaluation.plots import plot_critical_difference
from skstream_ep.evaluation.result import SUMMARY_COLUMNS, PrequentialResult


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
    """

    names: list[str]
    streams: list[Any]
    seeds: list[int | None]
    results: dict[tuple[Any, int | None], PrequentialResult]
    errors: dict[tuple[Any, int | None, str], str]

    def scores(self) -> pd.DataFrame:
        """Return a row for each stream, seed and model, with all metrics; NaN where it failed."""
        failed = pd.DataFrame(np.nan, pd.Index(self.names, name="model"), SUMMARY_COLUMNS)
        tables = []
        for stream in self.streams:
            for seed in self.seeds:
                result = self.results.get((stream, seed))
                table = (result.summary(baselines=False) if result else failed).reset_index()
                table.insert(0, "seed", seed)
                table.insert(0, "stream", [stream] * len(table))
                tables.append(table)
        return pd.concat(tables, ignore_index=True)

    def summary(self, metric: str = "accuracy") -> pd.DataFrame:
        """Return each model's mean over the seeds on each stream, and its mean rank.

        Parameters
        ----------
        metric : str, default="accuracy"
            A metric's name, or "rows_per_second".
        """
        table = self._means(metric, "stream").T
        return pd.concat([table, self.ranks(metric)], axis=1)

    def ranks(self, metric: str = "accuracy") -> pd.Series:
        """Return each model's mean rank; 1 is best, and a model with no score comes last.

        Models are ranked on each stream by their mean over the seeds, since runs on one stream
        are not independent evidence about others. A lone stream is ranked seed by seed.

        Parameters
        ----------
        metric : str, default="accuracy"
            A metric's name, or "rows_per_second".
        """
        return self._rank_table(metric).mean().rename("mean_rank")

    def friedman(self, metric: str = "accuracy", alpha: float = 0.05) -> FriedmanTest:
        """Test whether the ranks differ by more than chance.

        Parameters
        ----------
        metric : str, default="accuracy"
            A metric's name, or "rows_per_second".
        alpha : float, default=0.05
            Significance level of the critical difference.
        """
        ranks = self._rank_table(metric).to_numpy()
        n_cases, n_models = ranks.shape
        if n_cases < 2 or n_models < 2:
            raise ValueError("The Friedman test needs two models, and two streams or seeds.")
        if not 0 < alpha < 1:
            raise ValueError(f"alpha must lie between 0 and 1; got {alpha}.")
        centred = ranks - (n_models + 1) / 2
        spread = np.square(centred).sum()
        statistic = (n_models - 1) * np.square(centred.sum(axis=0)).sum() / (spread or 1)
        quantile = stats.studentized_range.ppf(1 - alpha, n_models, np.inf)
        return FriedmanTest(
            float(statistic),
            float(stats.chi2.sf(statistic, n_models - 1)),
            float(quantile * np.sqrt(n_models * (n_models + 1) / (12 * n_cases))),
        )

    def plot(self, metric: str = "accuracy", alpha: float = 0.05, ax: Any = None) -> Any:
        """Plot the mean ranks and the critical difference.

        Parameters
        ----------
        metric : str, default="accuracy"
            A metric's name, or "rows_per_second".
        alpha : float, default=0.05
            Significance level of the critical difference.
        ax : matplotlib Axes or None, default=None
            Where to draw. None makes a figure.

        Returns
        -------
        matplotlib Axes
        """
        test = self.friedman(metric, alpha)
        title = f"Ranks by {metric.replace('_', ' ')} (Friedman p = {test.p_value:.2g})"
        return plot_critical_difference(self.ranks(metric), test.critical_difference, title, ax)

    def _means(self, metric: str, case: str) -> pd.DataFrame:
        check_metric(metric, ("rows_per_second",))
        means = self.scores().groupby([case, "model"], sort=False)[metric].mean().unstack()
        cases = self.streams if case == "stream" else self.seeds
        return means.reindex(index=cases, columns=self.names)

    def _rank_table(self, metric: str) -> pd.DataFrame:
        by_seed = len(self.streams) == 1 and len(self.seeds) > 1
        table = self._means(metric, "seed" if by_seed else "stream").dropna(how="all")
        return table.rank(axis=1, ascending=False, na_option="bottom")

    def __repr__(self) -> str:
        return self.summary().to_string(float_format="{:.4f}".format)
