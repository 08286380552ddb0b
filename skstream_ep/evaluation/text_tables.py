"""Tables of scores as text, Markdown and LaTeX."""

import re
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from skstream_ep.evaluation.metrics import Metric

# An underscore between two letters is plain text already.
_MARKDOWN_SIGNS = r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])"
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # after a row's end they would be its options
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)


def figure(value: float, metric: Metric, unit: str = "") -> str:
    """A metric's value as people read it: a share as a percentage, followed by `unit`."""
    if np.isnan(value):
        return "-"
    if metric.is_share:
        return f"{100 * value:z,.1f}{unit}"
    return f"{value:z,.{0 if abs(value) >= 1000 else 2 if abs(value) >= 10 else 4}f}"


def is_best(values: pd.Series, metric: Metric) -> pd.Series:
    best = values.max() if metric.greater_is_better else values.min()
    return (values == best) & (len(values) > 1)


def markdown(texts: pd.DataFrame, bold: pd.DataFrame) -> str:
    def escaped(text: str) -> str:
        return re.sub(_MARKDOWN_SIGNS, r"\\\g<0>", escape(text, quote=False))

    heading, *rows = _cells(texts, bold, escaped, "**{}**")
    rule = ["---", *["---:"] * texts.shape[1]]
    return "".join(f"| {' | '.join(row)} |\n" for row in [heading, rule, *rows])


def latex(texts: pd.DataFrame, bold: pd.DataFrame) -> str:
    cells = _cells(texts, bold, lambda text: text.translate(_LATEX), r"\textbf{{{}}}")
    heading, *rows = (" & ".join(row) + r" \\" for row in cells)
    opening = rf"\begin{{tabular}}{{l{'r' * texts.shape[1]}}}"
    lines = [opening, r"\toprule", heading, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def _cells(texts: pd.DataFrame, bold: pd.DataFrame, escaped: Any, strong: str) -> list[list[str]]:
    def cell(text: Any, is_bold: bool = False) -> str:
        return (strong if is_bold else "{}").format(escaped(" ".join(str(text).split())))

    rows = zip(texts.index, texts.to_numpy(), bold.to_numpy(), strict=True)
    body = [[cell(name), *map(cell, row, marks, strict=False)] for name, row, marks in rows]
    return [[cell(texts.index.name), *map(cell, texts.columns)], *body]
