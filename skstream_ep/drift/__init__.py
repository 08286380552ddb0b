"""Detecting change in a stream, and correcting for shifted inputs."""

from skstream_ep.drift.adwin import ADWIN
from skstream_ep.drift.ddm import DDM
from skstream_ep.drift.detector import Detector
from skstream_ep.drift.monitor import InputMonitor
from skstream_ep.drift.trigger import ErrorTrigger
from skstream_ep.shift.kmm import kernel_mean_matching

__all__ = ["ADWIN", "DDM", "Detector", "ErrorTrigger", "InputMonitor", "kernel_mean_matching"]
