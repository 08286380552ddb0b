"""`skstream-ep patterns`."""

import warnings
from argparse import Namespace

import pyarrow as pa

from skstream_ep.cli._input import open_file, with_progress
from skstream_ep.cli._models import make_models
from skstream_ep.cli._output import CsvWriter, output_files
from skstream_ep.cli._samples import RandomRows
from skstream_ep.cli._terminal import print_json, print_lines, print_table
from skstream_ep.report.tables import PATTERNS_NOTE, pattern_table, strongest

# CEEP's own thresholds are tuned to classify, and may leave a class with no pattern to read.
_CEEP_SETTINGS = ["min_support=0.05", "min_growth=2", "max_length=3", "max_candidates=500000"]


def run(arguments: Namespace) -> None:
    name, path = (arguments.model or "ceep").lower(), arguments.file
    settings = [*(_CEEP_SETTINGS if name == "ceep" else []), *arguments.set]
    (model,) = make_models([name], settings, arguments.seed).values()
    if not hasattr(type(model), "patterns_"):
        raise ValueError(f"--model {name} has no patterns; ceep, caep and jep have")
    with output_files({"output": arguments.output}, [path]) as drafts:
        with open_file(path, arguments, block_size=5000) as stream:
            sample = RandomRows(len(stream.features), arguments.seed)
            for X, y in with_progress(stream, path):
                sample.add(X, y)
        X, y = sample.rows()
        if (y == y[0]).all():
            raise ValueError(
                f"Every row has the class {str(y[0])!r} in {stream.target!r}; patterns tell two "
                "or more classes apart"
            )
        patterns = strongest(model.fit(X, y).patterns_)
        if getattr(model, "truncated_", False):
            warnings.warn(
                "The search gave up its weakest candidates; --set max_candidates=N raises its "
                f"budget from {model.max_candidates:,}",
                stacklevel=1,
            )
        if "output" in drafts:
            table = pa.Table.from_pandas(patterns.astype({"class": str}), preserve_index=False)
            CsvWriter(drafts["output"]).write_table(table)

    shown = strongest(patterns, arguments.top or None)
    if arguments.json:
        return print_json(shown.to_dict("records"))
    share = "" if len(y) == sample.n_seen else f" drawn at random from {sample.n_seen:,}"
    print_lines(
        f"{path.name}: {len(shown):,} of {len(patterns):,} patterns in {len(y):,} rows{share}, "
        f"target {stream.target!r}",
        "",
    )
    if patterns.empty:
        return print_lines("None was found. Try a lower --set min_support, such as 0.01.")
    print_table(pattern_table(shown), left=(0, 3))
    print_lines("", PATTERNS_NOTE)
