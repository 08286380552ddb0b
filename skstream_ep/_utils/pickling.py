"""Moved to `state`."""

from skstream_ep._utils.state import writable

__all__ = ["writable"]
