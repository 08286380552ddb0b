"""What `prequential` returns for one stream."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd

from skstream_ep.evaluation._importance import feature_importances
from skstream_ep.evaluation._schedule import LearnedRows
from skstream_ep.evaluation._score_sheet import ModelScores
from skstream_ep.evaluation.curves import CURVES
from skstream_ep.evaluation.metrics import BASELINES, SECONDS, SPEED, Metric, as_metric
from skstream_ep.evaluation.plots import plot_curves, plot_over_time
from skstream_ep.evaluation.text_tables import figure, is_best, latex, markdown

RARE_SHARE = 0.4  # of the share that a class would have if all were equally common


@dataclass(repr=False, eq=False)
class PrequentialResult:
    """How some models did on one stream.

    Attributes
    ----------
    names : list of str
        The models, in the order given.
    errors : dict
        Why each failed model failed.
    n_rows : int
        Rows in the stream, scored or not.
    classes : ndarray
        The labels, sorted.
    pos_label : label or None
        The class that precision, recall, F-scores, rankings and alerts are about; None if they are
        means over the classes.
    drift_points : list of int
        Rows at which the stream says that its concept changes.
    metrics : dict
        The `Metric` of each column of scores, by name.
    period : str or None
        What a block is, such as "day"; None if blocks are counted in rows.
    label_note : str
        When the models got their labels, in words; empty if they got all at once.

    Examples
    --------
    >>> from skstream_ep import HoeffdingTreeClassifier, prequential
    >>> from skstream_ep.streams import SEA
    >>> result = prequential({"tree": HoeffdingTreeClassifier()}, *SEA().take(5000))
    >>> result.summary()["rows"].to_dict()
    {'tree': 4500, 'majority': 4500, 'last_label': 4500}
    >>> result.curve("roc").columns.tolist()
    ['class', 'threshold', 'recall', 'false_positive_rate']
    """

    names: list[str]
    errors: dict[str, str]
    n_rows: int
    classes: np.ndarray
    pos_label: Any
    drift_points: list[int]
    metrics: dict[str, Metric]
    period: str | None
    label_note: str
    _: KW_ONLY
    _first_metric: str | None
    _scores: dict[str, ModelScores]
    _learned: LearnedRows
    _recent_rows: Any

    @property
    def models(self) -> dict[str, Any]:
        """The fitted copy of each model that did not fail."""
        return {name: self._scores[name].model for name in self.names if name in self._scores}

    @property
    def detected_drifts(self) -> dict[str, list[int]]:
        """Each model's ``drift_points_``, as the rows of the stream at which those labels came."""
        found = {}
        for name, model in self.models.items():
            if hasattr(model, "drift_points_"):
                points = np.subtract(model.drift_points_, self._scores[name].n_learned_before)
                found[name] = [self._learned.place(int(point)) for point in points[points >= 0]]
        return found

    @property
    def class_shares(self) -> dict[Any, float]:
        """Each class's share of the scored rows."""
        counts = self.confusion_matrix("majority").sum(axis=1)
        return (counts / counts.sum()).to_dict()

    @property
    def has_rare_class(self) -> bool:
        """Whether the positive class, or else any class, is too rare for accuracy to judge by."""
        if self.pos_label is not None:
            return self.class_shares[self.pos_label] < RARE_SHARE / 2
        present = [share for share in self.class_shares.values() if share]
        return min(present, default=1) * len(present) < RARE_SHARE

    @property
    def main_metric(self) -> str:
        """The first of the `metrics` asked for, or else one that suits the balance of classes."""
        if self._first_metric is not None:
            return self._first_metric
        is_ranked = self.summary().loc[list(self.models), "average_precision"].notna().all()
        if self.has_rare_class and self.pos_label is not None and is_ranked:
            return "average_precision"
        is_lopsided = self.has_rare_class or max(self.class_shares.values()) > 1 - RARE_SHARE / 2
        return "balanced_accuracy" if is_lopsided else "accuracy"

    def metric(self, metric: Any = None) -> Metric:
        """Return the `Metric` of a column, given by name or as in `metrics`; None is the main."""
        known = self.metrics | {"seconds": SECONDS, "rows_per_second": SPEED}
        name = self.main_metric if metric is None else metric
        name = name if isinstance(name, str) else as_metric(name).name
        if name not in known:
            raise ValueError(
                f"Unknown metric {name!r}. Choose from {', '.join(map(str, known))}, or pass it to "
                "prequential in `metrics`."
            )
        return known[name]

    def summary(self, baselines: bool = True) -> pd.DataFrame:
        """Return the metrics over all scored rows, a row for each model.

        Parameters
        ----------
        baselines : bool, default=True
            Whether to add the rows "majority" and "last_label".

        Returns
        -------
        DataFrame
            A column for each metric; ``rows`` scored; ``seconds`` inside the model, compilation
            aside; and ``rows_per_second``, which counts all rows. A failed model's row is NaN.
        """
        names, columns = self._names(baselines), [*self.metrics, "rows", "seconds", SPEED.name]
        rows = [self._scores[name].overall if name in self._scores else {} for name in names]
        return pd.DataFrame(rows, index=pd.Index(names, name="model"), columns=columns)

    def per_block(self, baselines: bool = True) -> pd.DataFrame:
        """Return the metrics of each scored block or period.

        Parameters
        ----------
        baselines : bool, default=True
            Whether to include the baselines.

        Returns
        -------
        DataFrame
            Columns ``model``; ``time``, the block's start, if the stream has times; the positions
            ``start`` and ``stop``; ``rows`` scored; the metrics; and ``seconds``.
        """
        names = [name for name in self._names(baselines) if name in self._scores]
        tables = {name: pd.DataFrame(self._scores[name].per_block) for name in names}
        table = pd.concat(tables, names=["model"]).reset_index(level=0).reset_index(drop=True)
        places = [each for each in ("model", "time", "start", "stop", "rows") if each in table]
        return table.reindex(columns=[*places, *self.metrics, "seconds"])

    def confusion_matrix(self, model: str | None = None) -> pd.DataFrame:
        """Return counts with a row for each true class and a column for each predicted one.

        Parameters
        ----------
        model : str, default=None
            A model's or a baseline's name. None is the first model.
        """
        true, predicted = (pd.Index(self.classes, name=name) for name in ("true", "predicted"))
        return pd.DataFrame(self._of(model).confusion.copy(), true, predicted)

    def curve(self, kind: str, model: str | None = None) -> pd.DataFrame:
        """Return points of a curve, for the positive class or else for each class.

        Parameters
        ----------
        kind : {"roc", "precision_recall", "calibration", "alerts"}
            The first two have up to some 400 thresholds. "calibration" has the mean probability
            and the observed share in each bin. "alerts" has what is caught if a `budget` of the
            riskiest rows of each period or block is looked at.
        model : str, default=None
            A model's name. None is the first model.

        Returns
        -------
        DataFrame
            Empty if the model gives no scores or, for "calibration", no probabilities.
        """
        if kind not in CURVES:
            raise ValueError(f"Unknown curve {kind!r}. Choose from {', '.join(CURVES)}.")
        scores = self._of(model)
        if not scores.curves or (
            kind == "calibration" and not hasattr(scores.model, "predict_proba")
        ):
            return pd.DataFrame(columns=["class", *CURVES[kind]])
        tables = {label: pd.DataFrame(each.columns(kind)) for label, each in scores.curves.items()}
        table = pd.concat(tables, keys=sorted(tables), names=["class"])
        return table.reset_index(level=0).reset_index(drop=True)

    def feature_importances(self, model: str | None = None) -> pd.Series:
        """Return how much a model relied on each column at the end, as shares, largest first.

        These are the model's own ``feature_importances_`` if it has them. Otherwise they are how
        far its answers for the last 2,000 rows move when the column is shuffled, which is left
        undone, and the result empty, for sparse rows or more than 200 columns.

        Parameters
        ----------
        model : str, default=None
            A model's name. None is the first model.
        """
        fitted = self._of(model).model
        return feature_importances(fitted, None if fitted is None else self._recent_rows)

    def plot(
        self, metric: Any = None, ax: Any = None, baselines: bool = True, window: int | None = None
    ) -> Any:
        """Plot a metric over the stream, with the true and the detected drifts.

        Parameters
        ----------
        metric : str or Metric, default=None
            A column of `per_block`. None is `main_metric`.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a figure.
        baselines : bool, default=True
            Whether to draw the baselines.
        window : int, default=None
            Blocks averaged into each point. None keeps the points to 100 or fewer.

        Returns
        -------
        matplotlib Axes
        """
        if window is not None and window < 1:
            raise ValueError(f"window must be at least 1; got {window}.")
        table, drifts = self.per_block(baselines), (self.drift_points, self.detected_drifts)
        table[SPEED.name] = (table["stop"] - table["start"]) / table["seconds"]
        return plot_over_time(table, self.names, self.metric(metric), window, *drifts, ax)

    def plot_curve(self, kind: str, ax: Any = None) -> Any:
        """Plot each model's `curve`; without a positive class, its mean over the classes.

        Parameters
        ----------
        kind : {"roc", "precision_recall", "calibration", "alerts"}
            The curve.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a figure.

        Returns
        -------
        matplotlib Axes
        """
        curves = {name: table for name in self.models if len(table := self.curve(kind, name))}
        if not curves:
            raise ValueError(f"No model has the scores or the positive rows for a {kind} curve.")
        return plot_curves(kind, curves, self.names, self.period or "block", ax)

    def table(self, metrics: Any = None) -> pd.DataFrame:
        """Return the summary as text, with shares as percentages.

        Parameters
        ----------
        metrics : list, default=None
            The columns. None is all the metrics.
        """
        summary, chosen = self.summary(), [self.metric(each) for each in metrics or self.metrics]
        return pd.DataFrame(
            {each.title: summary[each.name].apply(figure, args=(each,)) for each in chosen}
        )

    def to_markdown(self, metrics: Any = None) -> str:
        """Return `table(metrics)` as Markdown, with the best model's figures in bold."""
        return markdown(self.table(metrics), self._best(metrics))

    def to_latex(self, metrics: Any = None) -> str:
        """Return `table(metrics)` as LaTeX for booktabs, with the best model's figures in bold."""
        return latex(self.table(metrics), self._best(metrics))

    def _best(self, metrics: Any) -> pd.DataFrame:
        summary, chosen = self.summary(False), map(self.metric, metrics or self.metrics)
        best = pd.DataFrame({each.title: is_best(summary[each.name], each) for each in chosen})
        return best.reindex(self._names(baselines=True), fill_value=False)

    def _of(self, model: str | None) -> ModelScores:
        name = self.names[0] if model is None else model
        if name not in self._scores:
            raise ValueError(f"No scores for {name!r}. Choose from {list(self._scores)}.")
        return self._scores[name]

    def _names(self, baselines: bool) -> list[str]:
        return [*self.names, *BASELINES] if baselines else self.names

    def __repr__(self) -> str:
        return self.summary().to_string(float_format="{:.4f}".format)
