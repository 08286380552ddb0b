"""Plots as inline SVG."""

import re
import warnings
from collections.abc import Callable
from io import StringIO
from typing import Any

from markupsafe import Markup

from skstream_ep.evaluation.plots import line_style

_STYLE = {
    "svg.fonttype": "none",
    "font.size": 9.5,
    "axes.edgecolor": "#9aa4b1",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#eceff3",
    "axes.labelcolor": "#4d5866",
    "xtick.color": "#4d5866",
    "ytick.color": "#4d5866",
}


def new_figure(width: float, height: float) -> Any:
    """A figure made without pyplot, which would look for a screen."""
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def chart(draw: Callable[[Any], Any], label: str, width: float = 4, height: float = 2.9) -> Markup:
    """Call `draw` with axes, and return the drawing without its legend.

    Matplotlib escapes the text in its SVG.
    """
    from matplotlib import style

    text, settings = StringIO(), _STYLE | {"svg.hashsalt": f"{label!r}{width}"}
    # The browser draws the text, so a letter that Matplotlib's font lacks does no harm.
    with style.context(["default", settings]), warnings.catch_warnings(action="ignore"):
        figure = new_figure(width, height)
        draw(ax := figure.subplots())
        if ax.get_legend():
            ax.get_legend().remove()
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(text, format="svg", metadata=metadata)
    _, box, drawing = re.split(r'<svg [^>]*viewBox="([^"]*)"[^>]*>', text.getvalue(), maxsplit=1)
    # Each drawing has the same ids and the same style sheet, which one page cannot repeat.
    drawing = re.sub(r'(?<=<g) id="[^"]*"|<style.*?</style>', "", drawing, flags=re.DOTALL)
    return Markup('<svg viewBox="{}" role="img" aria-label="{}">{}').format(
        box, label, Markup(drawing)
    )


def swatch(name: Any, names: list[Any]) -> str:
    """A model's line, as the value of a CSS border."""
    from matplotlib import colors, style

    line = line_style(name, names)
    with style.context("default"):
        colour = colors.to_hex(line["color"])
    stroke = {"-": "3px solid", "--": "2px dashed"}.get(line["linestyle"], "2px dotted")
    return f"{stroke} {colour}"
