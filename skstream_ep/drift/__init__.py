"""Detecting change in a stream."""

from skstream_ep.drift.adwin import ADWIN
from skstream_ep.drift.ddm import DDM

__all__ = ["ADWIN", "DDM"]
