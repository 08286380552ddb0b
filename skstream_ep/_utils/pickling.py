"""Making a loaded model ready to go on learning."""

from typing import Any

import numpy as np


def writable(value: Any) -> Any:
    """Replace the read-only and memory-mapped arrays inside `value` by plain copies."""
    if isinstance(value, np.ndarray):
        return value if type(value) is np.ndarray and value.flags.writeable else np.array(value)
    if isinstance(value, list):
        value[:] = map(writable, value)
    elif isinstance(value, dict):
        value.update({key: writable(item) for key, item in value.items()})
    elif isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(writable, value))
    elif type(value).__module__.startswith("skstream_ep.") and not hasattr(value, "get_params"):
        for name in [*getattr(value, "__dict__", ()), *getattr(value, "__slots__", ())]:
            object.__setattr__(value, name, writable(getattr(value, name)))
    return value
