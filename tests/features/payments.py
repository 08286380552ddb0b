"""A generated table of payments, in which each kind of column holds one planted rule."""

import numpy as np
import pandas as pd

WORDS = np.array(
    [
        "order",
        "coffee",
        "rent",
        "thanks",
        "invoice",
        "lunch",
        "ticket",
        "monthly",
        "gift",
        "repair",
        "books",
        "taxi",
        "shoes",
        "fee",
    ]
)


def payments_and_causes(n_rows, seed=0):
    """Return the table, and for each rule's column the rows that the rule makes fraud."""
    rng = np.random.default_rng(seed)
    card, terminal = rng.integers(200, size=n_rows), rng.integers(300, size=n_rows)
    when = pd.date_range("2026-01-05", periods=n_rows, freq="11min")
    is_large, is_urgent = rng.random((2, n_rows)) < 0.03
    words = rng.choice(WORDS, (n_rows, 5)).astype(object)
    words[is_urgent, 2] = "urgent"
    usual = np.exp(np.random.default_rng(1).uniform(0, 5, 200))[card]
    X = pd.DataFrame(
        {
            "when": when,
            "card": [f"C{each}" for each in card],
            "terminal": [f"T{each}" for each in terminal],
            "amount": usual * rng.uniform(0.7, 1.3, n_rows) * np.where(is_large, 6, 1),
            "channel": rng.choice(["shop", "web", "phone"], n_rows),
            "noise": rng.normal(size=n_rows),
            "note": [" ".join(line) for line in words],
        }
    )
    causes = {
        "when": when.hour == 3,
        "terminal": terminal < 9,
        "amount": is_large,
        "note": is_urgent,
    }
    return X, pd.DataFrame(causes)


def payments(n_rows, seed=0):
    X, causes = payments_and_causes(n_rows, seed)
    return X, causes.any(axis=1).to_numpy().astype(int)
