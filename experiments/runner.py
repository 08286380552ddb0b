"""What the experiments share: arguments, parallel and resumable cells, data and tables."""

import argparse
import json
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from hashlib import sha256
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from tqdm import tqdm

import skstream_ep
from experiments import data

RESULTS = Path(__file__).parent / "results"


class Experiment:
    """One script's settings, read from its command line.

    A script with options of its own adds them to a `parser` and finds them in `args`.
    One that compares times sets `resumes=False`, so that all its figures come from one run.
    """

    def __init__(
        self,
        name: str,
        description: str | None = None,
        seeds: int = 3,
        argv: Sequence[str] | None = None,
        parser: argparse.ArgumentParser | None = None,
        jobs: int = -1,
        resumes: bool = True,
    ) -> None:
        parser = parser or argparse.ArgumentParser()
        parser.prog, parser.description = f"python -m experiments.{name}", description
        parser.add_argument("--quick", action="store_true", help="a tiny run that needs no data")
        parser.add_argument("--data", type=Path, help="folder of Parquet files (default: fetch)")
        parser.add_argument("--jobs", type=int, help=f"cells run at once (default: {jobs})")
        parser.add_argument("--seeds", type=int, help=f"number of seeds (default: {seeds})")
        parser.add_argument("--out", type=Path, default=RESULTS, help="folder for the results")
        saved = parser.add_mutually_exclusive_group()
        saved.add_argument("--fresh", action="store_true", help="use no saved cell")
        saved.add_argument(
            "--reuse", action="store_true", help="use saved cells of any run or code"
        )
        self.args = args = parser.parse_args(argv)
        if args.data and not args.data.is_dir():
            parser.error(f"--data: {args.data} is not a folder")
        if args.seeds is not None and args.seeds < 1:
            parser.error("--seeds must be at least 1")
        self.quick: bool = args.quick
        self.data: Path | None = args.data
        self.jobs: int = args.jobs or (1 if self.quick else jobs)
        self.seeds = range(args.seeds or (1 if self.quick else seeds))
        self.out: Path = args.out / (f"{name}-quick" if self.quick else name)
        self.out.mkdir(parents=True, exist_ok=True)
        self._resumes = resumes and not (args.quick or args.fresh)
        self._code = _code_digest()

    def load(self, name: str, n_rows: int | None = None) -> tuple[pd.DataFrame, np.ndarray]:
        """Return a real data set, or under --quick a small synthetic stand-in."""
        if self.quick:
            return data.stand_in(name, min(n_rows or 600, 3000))
        return data.load(name, self.data, n_rows)

    def run(self, part: str, cell: Callable[..., Any], **grid: Iterable[Any]) -> pd.DataFrame:
        """Call `cell` on each combination of `grid` and each seed, and return all its rows.

        A cell returns a dict or a list of dicts, which is saved as soon as it is ready. A later
        run of the same code skips the saved cells. A cell that fails stops no other, and its error
        is raised at the end.
        """
        grid = {**grid, "seed": grid.get("seed", self.seeds)}
        cells = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
        paths = [self._path(part, arguments) for arguments in cells]
        jobs = [
            delayed(_run_cell)(cell, arguments, path, self._code)
            for arguments, path in zip(cells, paths, strict=True)
            if not self._is_saved(path)
        ]
        if len(jobs) < len(cells):
            print(f"{part}: using {len(cells) - len(jobs)} saved cells", file=sys.stderr)
        outcomes = Parallel(n_jobs=self.jobs, return_as="generator_unordered")(jobs)
        errors = [e for e in tqdm(outcomes, part, len(jobs), leave=False, disable=None) if e]
        if errors:
            raise ExceptionGroup(f"{len(errors)} of {len(cells)} cells of {part} failed", errors)
        return pd.DataFrame(
            {**arguments, **row}
            for arguments, path in zip(cells, paths, strict=True)
            for row in json.loads(path.read_bytes())["rows"]
        )

    def table(
        self,
        title: str,
        frame: pd.DataFrame,
        index: Any = None,
        columns: Any = None,
        values: Any = None,
        percent: bool = False,
        digits: int = 2,
    ) -> pd.DataFrame:
        """Print and save a Markdown table, and return it.

        With `index`, it holds the means of `values` for each `index` and `columns`.
        """
        if index is not None:
            frame = frame.pivot_table(values, index, columns, sort=False)
        if percent:
            frame = frame.apply(lambda c: 100 * c if c.dtype.kind == "f" else c)
        text = f"### {title}\n\n{markdown(frame, digits)}\n"
        if self.quick:
            text = _naming_stand_ins(text)
        print(text, flush=True)
        name = re.sub(r"\W+", "-", title.lower()).strip("-")[:80]
        (self.out / f"{name}.md").write_text(text, encoding="utf-8")
        return frame

    def _is_saved(self, path: Path) -> bool:
        if self.args.reuse or not path.exists():
            return path.exists()
        return self._resumes and json.loads(path.read_bytes())["code"] == self._code

    def _path(self, part: str, arguments: dict[str, Any]) -> Path:
        source = self.data and str(self.data.resolve())
        key = json.dumps([source, arguments], sort_keys=True, default=_plain)
        return self.out / part / f"{sha256(key.encode()).hexdigest()[:20]}.json"


def markdown(frame: pd.DataFrame, digits: int = 2) -> str:
    """Return a frame as a Markdown table, with its index unless that only counts the rows."""

    def text(value: Any) -> str:
        if isinstance(value, tuple):
            return " ".join(map(str, value)).strip()
        if isinstance(value, float):
            return "" if np.isnan(value) else f"{value:,.{digits}f}"
        return str(value).replace("|", r"\|")

    labelled = any(frame.index.names) or frame.index.dtype.kind != "i"
    names = [name or "" for name in frame.index.names] if labelled else []
    lines = [[*names, *map(text, frame.columns)], ["---"] * (len(names) + frame.shape[1])]
    for key, *row in frame.itertuples():
        keys = key if isinstance(frame.index, pd.MultiIndex) else [key]
        lines.append([*map(str, keys[: len(names)]), *map(text, row)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _naming_stand_ins(text: str) -> str:
    """Reword a quick run's table, whose data is all generated."""
    text = re.sub(rf"\b({'|'.join(sorted(data.REAL))})\b", r"stand-in for \1", text)
    text = re.sub(r"\b(real|UCI)\b", "stand-in", text)
    return text.replace("\n", " (quick run on generated data)\n", 1)


def _code_digest() -> str:
    sources = [
        *Path(skstream_ep.__file__).parent.rglob("*.py"),
        *Path(__file__).parent.glob("*.py"),
    ]
    return sha256(b"".join(path.read_bytes() for path in sorted(sources))).hexdigest()


def _run_cell(
    cell: Callable[..., Any], arguments: dict[str, Any], path: Path, code: str
) -> Exception | None:
    try:
        rows = cell(**arguments)
        rows = [rows] if isinstance(rows, dict) else rows
        text = json.dumps({"code": code, "rows": rows}, default=_plain)
    except Exception as error:
        error.add_note(f"In the cell {arguments}")
        return error
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".part")
    unfinished.write_text(text, encoding="utf-8")
    unfinished.replace(path)
    return None


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"A cell's arguments and results must be plain values; got {value!r}.")
