"""What each later format changes, so that every release opens the files of all earlier ones.

To rename a class, enter its old name in `FORMER_ROLES`. To change stored attributes, append one
step to `STEPS`, which raises the format number. A step that has been released never changes.
"""

from collections.abc import Callable
from typing import Any

State = dict[str, Any]

# The role that earlier files use -> the role now. For a class that is gone give None: its objects
# then reach their owner's step as plain dicts.
FORMER_ROLES: dict[str, str | None] = {}

# STEPS[0] leads from format 1 to format 2, and so on. A step maps a role, as it is named now, to a
# function from the old attributes to the new. An object's parts are migrated before it is.
STEPS: list[dict[str, Callable[[State], State]]] = []


def current_format() -> int:
    """The format that this release writes."""
    return len(STEPS) + 1


def migrated(role: str, state: State, format_number: int) -> State:
    """An object's attributes, from a file of that format, as this release expects them."""
    for step in STEPS[format_number - 1 :]:
        if role in step:
            state = step[role](state)
    return state
