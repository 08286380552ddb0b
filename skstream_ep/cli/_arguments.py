"""The command's options and help."""

from argparse import (
    ArgumentParser,
    ArgumentTypeError,
    BooleanOptionalAction,
    RawDescriptionHelpFormatter,
)
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from skstream_ep._version import __version__

PROGRAM = "skstream-ep"
DEFAULT_MODEL = "multihorizon"
DRIFT_STATUS = 3
# Each is a parameter of `read_stream` and a flag.
FILE_OPTIONS = (
    "target", "drop", "categorical", "missing", "allow_unlabelled", "encoding", "separator",
    "header", "skip_lines", "decimal", "date_order",
)  # fmt: skip
_FORMATS = "CSV, TSV, ARFF or Parquet"
_OVERVIEW = f"""from back-test to nightly job:
  {PROGRAM} evaluate history.csv --target fraud --time when --period 1d --delay 7d
  {PROGRAM} learn monday.csv --target fraud --drop id --model-file fraud.skse
  {PROGRAM} predict today.csv --model-file fraud.skse --keep id --output scores.csv
  {PROGRAM} drift today.csv --model-file fraud.skse

exit status: 0 success, 1 error, 2 wrong arguments, {DRIFT_STATUS} drift found, 130 interrupted"""


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{PROGRAM}: error: {message} (see `{self.prog} --help`)\n")


def parser() -> ArgumentParser:
    top = _Parser(
        prog=PROGRAM,
        description="Classify data streams that drift.",
        epilog=_OVERVIEW,
        formatter_class=RawDescriptionHelpFormatter,
    )
    top.add_argument("--version", action="version", version=f"{PROGRAM} {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND", prog=PROGRAM)
    for name, usage, add_options in (
        ("evaluate", "[FILE ...]", _evaluate),
        ("learn", "FILE ... --model-file MODEL", _learn),
        ("predict", "FILE --model-file MODEL", _predict),
        ("drift", "FILE --model-file MODEL", _drift),
        ("patterns", "FILE", _patterns),
        ("models", "[NAME]", _models),
    ):
        summary, _, details = (add_options.__doc__ or "").partition("\n")
        command = commands.add_parser(
            name, help=summary, usage=f"%(prog)s {usage} [options]", description=summary + details
        )
        add_options(command)
        command.add_argument("--traceback", action="store_true", help="show where an error arose")
    return top


def _evaluate(command: ArgumentParser) -> None:
    """Back-test models: predict each block or period, then learn it."""
    add = _group(command, "models")
    command.add_argument(
        "files",
        nargs="*",
        type=Path,
        metavar="FILE",
        help=f"{_FORMATS} (default: generated rows)",
    )
    _comma_list(
        add,
        "--model",
        f"from `{PROGRAM} models`, or a batch model to refit every period: histgradientboosting "
        f"or lightgbm; repeat to compare (default: {DEFAULT_MODEL})",
    )
    add(
        "--window",
        "N",
        "the periods or blocks that a batch model is refitted on (default: 30)",
        type=_at_least(1),
    )
    _model_options(add)
    add("--seeds", "N", "run N seeds, and give means and deviations", type=_at_least(1))
    add("--jobs", "N", "cores to use; -1 is all (default: 1)", type=_jobs)

    add = _group(command, "time and labels")
    add("--time", "COLUMN", "when each row happened; the rows must be in this order")
    add("--period", "SPAN", "what is predicted at once, such as 1h, 1d, 1W or 1M", type=_span)
    add("--time-zone", "ZONE", "whose midnight starts a day, such as Europe/Berlin")
    add(
        "--delay",
        "SPAN",
        "until a label arrives: rows, or with --time a duration such as 7d (default: 0)",
        type=_span,
        default=0,
    )
    add("--label-time", "COLUMN", "when each label arrived; it is never a feature")
    add(
        "--block-size",
        "N",
        "rows predicted at once without --period (default: 1000, or a tenth of a shorter file)",
        type=_at_least(1),
    )
    add("--labelled", "SHARE", "the share of labels given (default: 1)", type=float, default=1.0)

    add = _group(command, "output")
    _comma_list(
        add,
        "--metric",
        "such as average_precision, precision_at_100, log_loss or f2; repeatable; the first ranks "
        "the models and is plotted (default: one that suits the class balance)",
    )
    add("--pos-label", "LABEL", "the class to be found (default: 1, or the rarer of two)")
    add("--table", None, "the table's form", choices=("text", "markdown", "latex"), default="text")
    _switch(add, "--json", "print a JSON list in place of the table")
    add("--predictions", "OUT.csv", "save each row's predictions", type=Path)
    add("--report", "OUT.html", "save a self-contained page", type=Path)
    add("--plot", "OUT.png", "save the first metric over time (PNG, SVG or PDF)", type=Path)
    _file_options(command, labelled=True)


def _learn(command: ArgumentParser) -> None:
    """Make or update a model file.
    It remembers how to read later files, and skips rows of files that it has learned. A run that
    fails leaves it as it was.
    """
    command.add_argument("files", nargs="+", type=Path, metavar="FILE", help="oldest first")
    add = _model_file_options(command)
    _switch(add, "--add-columns", "take in columns that the model has not learned")
    _switch(add, "--again", "learn a file even if it has been learned")
    add("--model", "NAME", f"from `{PROGRAM} models` (default: {DEFAULT_MODEL})")
    _model_options(add, seed=None)
    add("--block-size", "N", "rows a call (default: as before, or 1000)", type=_at_least(1))
    add("--jobs", "N", "cores to use; -1 is all (default: as before, or 1)", type=_jobs)

    alerts = command.add_argument_group("alerts", "Hold a threshold to one goal from now on.")
    add = partial(_option, alerts.add_mutually_exclusive_group())
    add("--alert-rate", "SHARE", "alert on this share of the rows, such as 0.01", type=float)
    add("--min-precision", "SHARE", "keep at least this share of the alerts right", type=float)
    add("--metric", "NAME", "get the best value of a metric, such as f1")
    _option(alerts, "--pos-label", "LABEL", "the class to alert on (default: 1, or the rarer ones)")
    _file_options(command, labelled=True)


def _predict(command: ArgumentParser) -> None:
    """Score a file, which needs no labels.
    Each row gets the --keep columns, the prediction and each class's probability.
    """
    command.add_argument("file", type=Path, metavar="FILE", help=_FORMATS)
    add = _model_file_options(command)
    _switch(add, "--adapt", "let the file's own rows move the alert rate's threshold, for this run")
    add = _group(command, "output")
    add("--output", "OUT", "a .csv, .csv.gz or .parquet file (default: print)", type=Path)
    add("--keep", "COLUMNS", "columns to copy as they are written", action="append", default=[])
    add("--explain", "N", "add each row's N weightiest reasons", type=_at_least(1))
    add("--top", "N", "only the N riskiest rows, the riskiest first", type=_at_least(1))
    add("--pos-label", "LABEL", "the risky class (default: as in `learn`)")
    _switch(
        add,
        "--verbatim",
        "in CSV, put no apostrophe before text such as =1+1, which a spreadsheet would run",
    )
    _file_options(command, labelled=False)


def _drift(command: ArgumentParser) -> None:
    """Compare a file's columns with those recently learned.
    It needs no labels. The exit status is 3 if a column has drifted.
    """
    command.add_argument("file", type=Path, metavar="FILE", help=_FORMATS)
    _model_file_options(command)
    _switch(_group(command, "output"), "--json", "print a JSON list in place of the table")
    _file_options(command, labelled=False)


def _patterns(command: ArgumentParser) -> None:
    """Print the conditions that set each class of a table apart."""
    command.add_argument("file", type=Path, metavar="FILE", help=_FORMATS)
    add = _group(command, "model")
    add("--model", "NAME", "ceep, caep, jep or another with patterns (default: ceep)")
    _model_options(add)
    add = _group(command, "output")
    add("--top", "N", "patterns a class; 0 is all (default: 10)", type=_at_least(0), default=10)
    _switch(add, "--json", "print a JSON list in place of the table")
    add("--output", "OUT.csv", "save all the patterns", type=Path)
    _file_options(command, labelled=True)


def _models(command: ArgumentParser) -> None:
    """List the models, or describe one."""
    command.add_argument("name", nargs="?", metavar="NAME", help="show this model's parameters")


def _model_options(add: Callable[..., None], seed: int | None = 0) -> None:
    add(
        "--set",
        "[MODEL.]NAME=VALUE",
        "set a parameter of one model, or of all that have it; repeatable",
        action="append",
        default=[],
    )
    add("--seed", "N", "the random seed (default: 0)", type=_at_least(0), default=seed)


def _model_file_options(command: ArgumentParser) -> Callable[..., None]:
    add = _group(command, "model")
    add("--model-file", "MODEL", "such as fraud.skse", type=Path, required=True)
    _switch(add, "--allow-absent", "read a column that the file lacks as empty")
    return add


def _file_options(command: ArgumentParser, labelled: bool) -> None:
    add = _group(command, "reading the file")
    add("--drop", "COLUMNS", "columns to leave out", action="append")
    default = "(default: the last column)" if labelled else "to pass over, if the file has them"
    add("--target", "COLUMN", f"the labels {default}")
    if labelled:
        add("--categorical", "COLUMNS", "numbers to read as codes or identifiers", action="append")
        _switch(add, "--allow-unlabelled", "accept rows with no label", default=None)
    add("--missing", "TEXT", "what means missing, in place of ?, NA and the like", action="append")
    add("--encoding", "NAME", "such as cp1252 or utf-16 (default: utf-8)")
    add(
        "--separator",
        "CHAR",
        "a character, or 'tab' (default: found from the file)",
        type=lambda text: "\t" if text in ("tab", r"\t") else text,
    )
    add("--header", None, "whether a line names the columns", action=BooleanOptionalAction)
    add("--skip-lines", "N", "lines to pass over at the top", type=_at_least(0))
    add("--decimal", "MARK", "'.' or ','", choices=(".", ","))
    add("--date-order", None, "how to read 01/02/2024", choices=("dmy", "mdy"))


def _group(command: ArgumentParser, title: str) -> Callable[..., None]:
    return partial(_option, command.add_argument_group(title))


def _option(group: Any, flag: str, metavar: str | None, help: str, **options: Any) -> None:
    group.add_argument(flag, help=help, **options, **({"metavar": metavar} if metavar else {}))


def _switch(add: Callable[..., None], flag: str, help: str, default: bool | None = False) -> None:
    add(flag, None, help, action="store_true", default=default)


def _comma_list(add: Callable[..., None], flag: str, help: str) -> None:
    add(flag, "NAME", help, action="extend", type=lambda text: text.split(","))


def _at_least(least: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if int(text) < least:
            raise ArgumentTypeError(f"must be at least {least}, not {text}")
        return int(text)

    return integer


def _jobs(text: str) -> int:
    if not text.removeprefix("-").isdecimal() or not int(text):
        raise ArgumentTypeError(f"must be a number of cores, or -1 for all, not {text!r}")
    return int(text)


def _span(text: str) -> float | str:
    """A number, or else a duration, which `prequential` reads."""
    try:
        number = float(text)
    except ValueError:
        return text
    if not 0 <= number < float("inf"):
        raise ArgumentTypeError(f"must be at least 0, not {text}")
    return int(number) if number.is_integer() else number
