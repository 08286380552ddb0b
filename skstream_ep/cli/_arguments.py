"""The command's options."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from skstream_ep._version import __version__

PROGRAM = "skstream-ep"
DEFAULT_MODEL = "multihorizon"
PATTERN_MODELS = ("ceep", "caep", "jep")
# Each is a parameter of `read_stream` and a flag.
FILE_OPTIONS = (
    "target", "drop", "categorical", "missing", "allow_unlabelled", "encoding", "separator",
    "header", "skip_lines", "decimal", "date_order",
)  # fmt: skip


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{PROGRAM}: error: {message} (see `{self.prog} --help`)\n")


def parser() -> ArgumentParser:
    top = _Parser(prog=PROGRAM, description="Classify data streams that drift.")
    top.add_argument("--version", action="version", version=f"{PROGRAM} {__version__}")
    commands = top.add_subparsers(dest="command", required=True)
    for name, summary, add_options in (
        ("evaluate", "score models on a file: predict each block, then learn it", _evaluate),
        ("patterns", "print the emerging patterns of a table", _patterns),
        ("models", "list the models, or describe one", _models),
    ):
        command = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        add_options(command)
        command.add_argument("--traceback", action="store_true", help="show where an error arose")
    return top


def _evaluate(command: ArgumentParser) -> None:
    add = command.add_argument
    add(
        "file",
        nargs="?",
        type=Path,
        metavar="FILE",
        help="CSV, TSV, ARFF or Parquet (default: a built-in drifting stream)",
    )
    add(
        "--model",
        action="extend",
        type=lambda text: text.split(","),
        metavar="NAME",
        help=f"a name from `{PROGRAM} models`; repeat to compare (default: {DEFAULT_MODEL})",
    )
    _settings(command)
    add(
        "--block-size",
        type=_at_least(1),
        metavar="N",
        help="rows in a block (default: 1000, or a tenth of a shorter file)",
    )
    add("--delay", type=_at_least(0), default=0, metavar="N", help="rows until a label arrives")
    add(
        "--labelled",
        type=float,
        default=1.0,
        metavar="SHARE",
        help="the share of labels that the models get (default: 1)",
    )
    add("--pos-label", metavar="LABEL", help="the class of precision, recall, F1 and ROC AUC")
    add("--jobs", type=_jobs, metavar="N", help="cores to use; -1 is all (default: 1)")

    add = command.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print a JSON list in place of the table")
    add("--predictions", type=Path, metavar="OUT.csv", help="save each row's predictions")
    add("--report", type=Path, metavar="OUT.html", help="save a self-contained page")
    add("--plot", type=Path, metavar="OUT.png", help="save a metric over time (PNG, SVG or PDF)")
    add(
        "--metric",
        default="accuracy",
        metavar="NAME",
        help="what the plot shows and the report ranks by (default: accuracy)",
    )
    _file_options(command)


def _patterns(command: ArgumentParser) -> None:
    add = command.add_argument
    add("file", type=Path, metavar="FILE", help="CSV, TSV, ARFF or Parquet")
    add("--model", type=str.lower, choices=PATTERN_MODELS, default="ceep", help="(default: ceep)")
    _settings(command)
    add = command.add_argument_group("output").add_argument
    add(
        "--top",
        type=_at_least(0),
        default=10,
        metavar="N",
        help="patterns printed for each class; 0 is all (default: 10)",
    )
    add("--json", action="store_true", help="print a JSON list in place of the table")
    add("--output", type=Path, metavar="OUT.csv", help="save all the patterns")
    _file_options(command)


def _models(command: ArgumentParser) -> None:
    command.add_argument("name", nargs="?", metavar="NAME", help="show this model's parameters")


def _settings(command: ArgumentParser) -> None:
    command.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="[MODEL.]NAME=VALUE",
        help="set a parameter of one model, or of all that have it; repeatable",
    )
    command.add_argument(
        "--seed", type=_at_least(0), default=0, metavar="N", help="the random seed (default: 0)"
    )


def _file_options(command: ArgumentParser) -> None:
    add = command.add_argument_group("reading the file").add_argument
    add("--target", metavar="COLUMN", help="the labels (default: the last column)")
    add("--drop", action="append", metavar="COLUMNS", help="columns to leave out")
    add("--categorical", action="append", metavar="COLUMNS", help="columns to read as categories")
    add(
        "--missing",
        action="append",
        metavar="TEXT",
        help="a value that means missing, in place of ?, NA, NULL and the like; repeatable",
    )
    add("--allow-unlabelled", action="store_const", const=True, help="accept rows with no label")
    add("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default: utf-8)")
    add(
        "--separator",
        type=lambda text: "\t" if text in ("tab", r"\t") else text,
        metavar="CHAR",
        help="a character, or 'tab' (default: found from the file)",
    )
    add("--header", action=BooleanOptionalAction, help="whether a line names the columns")
    add("--skip-lines", type=_at_least(0), metavar="N", help="lines to pass over at the top")
    add("--decimal", choices=(".", ","), metavar="MARK", help="'.' or ','")
    add("--date-order", choices=("dmy", "mdy"), help="how to read 01/02/2024")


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
