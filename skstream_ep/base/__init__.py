"""The base classes, for people who add an algorithm."""

from skstream_ep._data.block import Block
from skstream_ep._utils.guard import changes_model, reads_model
from skstream_ep.base._blocks import BlockClassifier
from skstream_ep.base._stream import StreamClassifier
from skstream_ep.base._unweighted import without_sample_weight

__all__ = [
    "Block",
    "BlockClassifier",
    "StreamClassifier",
    "changes_model",
    "reads_model",
    "without_sample_weight",
]
