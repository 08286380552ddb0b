"""Test-then-train evaluation of one model, or of many on many streams."""

from skstream_ep.evaluation._single_pass import PredictedBlock
from skstream_ep.evaluation.comparison import Comparison, FriedmanTest
from skstream_ep.evaluation.metrics import METRICS, Metric, f_beta, precision_at
from skstream_ep.evaluation.prequential import prequential
from skstream_ep.evaluation.result import PrequentialResult
from skstream_ep.evaluation.scorer import prequential_scorer
from skstream_ep.report.page import html_report

__all__ = [
    "METRICS",
    "Comparison",
    "FriedmanTest",
    "Metric",
    "PredictedBlock",
    "PrequentialResult",
    "f_beta",
    "html_report",
    "precision_at",
    "prequential",
    "prequential_scorer",
]
