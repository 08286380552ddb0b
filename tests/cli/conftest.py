import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from skstream_ep.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return Outcome(status, out, re.sub(r"skstream-ep: compiling .*\n", "", err))

    return run


@pytest.fixture
def orders(tmp_path):
    """A table, saved as orders.csv, in which large orders from the web are mostly fraud."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "amount": rng.uniform(0, 100, 1200).round(2),
            "channel": rng.choice(["web", "shop", "phone"], 1200),
        }
    )
    is_fraud = (table["amount"] > 50) & (table["channel"] == "web")
    table["fraud"] = np.where(is_fraud ^ (rng.random(1200) < 0.05), "yes", "no")
    table.to_csv(tmp_path / "orders.csv", index=False)
    return table


@pytest.fixture
def folder(tmp_path):
    """Returns the files' contents by name, locks aside."""
    return lambda: {p.name: p.read_bytes() for p in tmp_path.iterdir() if p.suffix != ".lock"}
