"""Ensembles by blocks, by rows and for rare classes, and models refitted on a window."""

from skstream_ep.ensemble.blocks.loop import BlockEnsemble

__all__ = ["BlockEnsemble"]
