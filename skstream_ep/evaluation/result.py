"""What `prequential` returns for one stream."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from skstream_ep.evaluation._scoreboard import BASELINES
from skstream_ep.evaluation._tally import Record
from skstream_ep.evaluation.metrics import METRICS, check_metric
from skstream_ep.evaluation.plots import plot_over_time

SUMMARY_COLUMNS = [*METRICS, "rows", "seconds", "rows_per_second"]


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
        The class that precision, recall, F1 and ROC AUC are about; None if they are means over
        the classes.
    drift_points : list of int
        Rows at which the stream says that its concept changes.
    """

    names: list[str]
    errors: dict[str, str]
    n_rows: int
    classes: np.ndarray
    pos_label: Any
    drift_points: list[int]
    _records: dict[str, Record] = field(kw_only=True)

    @property
    def models(self) -> dict[str, Any]:
        """The fitted copy of each model that did not fail."""
        return {name: self._records[name].model for name in self.names if name in self._records}

    @property
    def detected_drifts(self) -> dict[str, list[int]]:
        """The ``drift_points_`` of each model that has them: positions among the rows learned."""
        return {
            name: list(model.drift_points_)
            for name, model in self.models.items()
            if hasattr(model, "drift_points_")
        }

    def summary(self, baselines: bool = True) -> pd.DataFrame:
        """Return the metrics over all scored rows, a row for each model.

        Parameters
        ----------
        baselines : bool, default=True
            Whether to add the rows "majority" and "last_label".

        Returns
        -------
        DataFrame
            The metrics as fractions; ``rows`` scored; ``seconds`` inside the model, compilation
            aside; and ``rows_per_second``, which counts all rows. A failed model's row is NaN.
        """
        names = self._names(baselines)
        rows = [self._records[name].overall if name in self._records else {} for name in names]
        return pd.DataFrame(rows, index=pd.Index(names, name="model"), columns=SUMMARY_COLUMNS)

    def per_block(self, baselines: bool = True) -> pd.DataFrame:
        """Return the metrics of each scored block.

        Parameters
        ----------
        baselines : bool, default=True
            Whether to include the baselines.

        Returns
        -------
        DataFrame
            Columns ``model``, ``start``, ``stop``, ``rows``, the metrics and ``seconds``.
        """
        names = [name for name in self._names(baselines) if name in self._records]
        tables = {name: self._records[name].per_block for name in names}
        return pd.concat(tables, names=["model"]).reset_index(level=0).reset_index(drop=True)

    def confusion_matrix(self, model: str | None = None) -> pd.DataFrame:
        """Return counts with a row for each true class and a column for each predicted one.

        Parameters
        ----------
        model : str or None, default=None
            A model's or a baseline's name. None is the first model.
        """
        name = self.names[0] if model is None else model
        if name not in self._records:
            raise ValueError(f"No scores for {name!r}. Choose from {list(self._records)}.")
        return self._records[name].confusion.copy()

    def plot(
        self,
        metric: str = "accuracy",
        ax: Any = None,
        baselines: bool = True,
        window: int | None = None,
    ) -> Any:
        """Plot a metric over the stream, with the true and the detected drifts.

        Parameters
        ----------
        metric : str, default="accuracy"
            A metric's name, or "seconds".
        ax : matplotlib Axes or None, default=None
            Where to draw. None makes a figure.
        baselines : bool, default=True
            Whether to draw the baselines.
        window : int or None, default=None
            Blocks averaged into each point. None keeps the points to 100 or fewer.

        Returns
        -------
        matplotlib Axes
        """
        check_metric(metric, ("seconds",))
        if window is not None and window < 1:
            raise ValueError(f"window must be at least 1; got {window}.")
        table = self.per_block(baselines)
        return plot_over_time(table, metric, window, self.drift_points, self.detected_drifts, ax)

    def _names(self, baselines: bool) -> list[str]:
        return [*self.names, *BASELINES] if baselines else self.names

    def __repr__(self) -> str:
        return self.summary().to_string(float_format="{:.4f}".format)
