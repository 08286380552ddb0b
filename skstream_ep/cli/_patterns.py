"""`skstream-ep patterns`."""

import json
import warnings
from argparse import Namespace

import numpy as np

from skstream_ep.cli._input import open_file
from skstream_ep.cli._models import make_models
from skstream_ep.cli._output import output_files, write_csv
from skstream_ep.cli._samples import RandomRows
from skstream_ep.cli._signals import check_signals
from skstream_ep.cli._terminal import print_lines, print_table
from skstream_ep.report.tables import PATTERNS_NOTE, pattern_table, strongest

# CEEP's own thresholds are tuned to classify, and may leave a class with no pattern to read.
_FOR_READING = {
    "ceep": ["min_support=0.05", "min_growth=2", "max_length=3", "max_candidates=500000"]
}


def run(arguments: Namespace) -> None:
    settings = [*_FOR_READING.get(arguments.model, []), *arguments.set]
    (model,) = make_models([arguments.model], settings, arguments.seed).values()
    with output_files({"output": arguments.output}, arguments.file) as drafts:
        with open_file(arguments, block_size=5000) as blocks:
            sample = RandomRows(len(blocks.features), arguments.seed)
            for X, y in blocks:
                check_signals()
                sample.add(X, y)
        X, y = sample.rows()
        if (y == y[0]).all():
            raise ValueError(
                f"Every row has the class {str(y[0])!r} in {blocks.target!r}; patterns tell two "
                "or more classes apart"
            )
        patterns = strongest(model.fit(X, y).patterns_)
        if model.truncated_:
            warnings.warn(
                "The search gave up its weakest candidates; --set max_candidates=N raises its "
                f"budget from {model.max_candidates:,}",
                stacklevel=1,
            )
        if "output" in drafts:
            columns = dict(patterns.astype({"class": str}).items())
            write_csv(columns, drafts["output"])

    shown = strongest(patterns, arguments.top or None)
    if arguments.json:
        shown = shown.astype(object).where(shown != np.inf, None)
        print(json.dumps(shown.to_dict("records"), indent=2))
        return
    share = "" if len(y) == sample.n_seen else f" drawn at random from {sample.n_seen:,}"
    print_lines(
        f"{arguments.file.name}: {len(shown):,} of {len(patterns):,} patterns in {len(y):,} "
        f"rows{share}, target {blocks.target!r}"
    )
    print_lines("")
    if len(patterns):
        print_table(pattern_table(shown), left=(0, 3))
        print_lines("")
        print_lines(PATTERNS_NOTE)
    else:
        print_lines("None was found. Try a lower --set min_support, such as 0.01.")
