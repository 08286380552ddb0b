"""Fitted attributes that gain entries as the stream goes on."""

MAX_HISTORY = 10_000


def append_bounded[Entry](
    history: list[Entry], *entries: Entry, limit: int = MAX_HISTORY
) -> list[Entry]:
    """Return a new list that ends with `entries`, less the oldest past `limit`."""
    return [*history, *entries][-limit:]
