"""Seeded, endless generators whose drifts are known. `read_stream` is public here, too."""

from skstream_ep.io.files import FileStream, read_stream
from skstream_ep.streams.agrawal import Agrawal
from skstream_ep.streams.base import Blocks, Stream
from skstream_ep.streams.compose import ConceptSequence, Imbalanced
from skstream_ep.streams.moving import RBF, Hyperplane
from skstream_ep.streams.rules import SEA, Rules, Stagger
from skstream_ep.streams.signals import LED, Waveform

__all__ = [
    "LED",
    "RBF",
    "SEA",
    "Agrawal",
    "Blocks",
    "ConceptSequence",
    "FileStream",
    "Hyperplane",
    "Imbalanced",
    "Rules",
    "Stagger",
    "Stream",
    "Waveform",
    "read_stream",
]
