"""Write docs/api.md from the docstrings."""

import inspect
import re
from pathlib import Path

import skstream_ep
from skstream_ep import base, drift, ensemble, evaluation, streams
from skstream_ep.base import StreamClassifier

PAGE = Path(__file__).with_name("api.md")
HEADER = """# API reference

Built from the docstrings by `make docs`.

## Every classifier

They also have scikit-learn's `score`, `get_params` and `set_params`, and once fitted `classes_`,
`n_features_in_` and, for data frames, `feature_names_in_`.
"""
SHARED_METHODS = ["fit", "partial_fit", "predict", "predict_proba"]


def signature(item):
    try:
        parameters = inspect.signature(item).parameters.values()
    except ValueError:
        return ""
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare))


def as_markdown(item):
    """A numpydoc docstring, with its sections as lists."""
    text = (inspect.getdoc(item) or "").replace("``", "`")
    summary, *sections = re.split(r"\n*^(\w[\w ]*)\n-{3,}\n", text, flags=re.MULTILINE)
    parts = [summary]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title in ("Parameters", "Attributes", "Returns", "Yields", "Raises"):
            body = "\n".join(map(as_bullet, re.split(r"\n+(?=\S)", body.strip())))
        elif title == "Examples":
            body = f"```text\n{body}\n```"
        parts.append(f"**{title}**\n\n{body}")
    return "\n\n".join(parts)


def as_bullet(entry):
    head, _, meaning = entry.partition("\n")
    name, _, kind = head.partition(" : ")
    meaning = " ".join(meaning.split())
    return f"- `{name}`" + (f" ({kind})" if kind else "") + (f": {meaning}" if meaning else "")


def own_members(kind):
    """The public methods and properties that this package gives a class and documents."""
    for name in dir(kind):
        owner = next((each for each in kind.__mro__ if name in vars(each)), object)
        shared = issubclass(kind, StreamClassifier) and name in SHARED_METHODS
        if name.startswith("_") or name.endswith("_") or shared:
            continue
        if issubclass(kind, streams.Stream) and kind is not streams.Stream:
            continue
        member = getattr(kind, name)
        is_ours = owner.__module__.startswith("skstream_ep") and not name.endswith("_request")
        if is_ours and (callable(member) or isinstance(member, property)) and member.__doc__:
            yield name, member


def entry(name, item, level="###"):
    call = "" if isinstance(item, property) else f"```text\n{name}{signature(item)}\n```\n\n"
    parts = [f"{level} {name}\n\n{call}{as_markdown(item)}"]
    if inspect.isclass(item):
        parts += [entry(f"{name}.{own}", member, "####") for own, member in own_members(item)]
    return "\n\n".join(parts)


def reference():
    parts = [HEADER.strip(), *(entry(n, getattr(StreamClassifier, n)) for n in SHARED_METHODS)]
    listed = set()
    for module in (skstream_ep, evaluation, streams, drift, base, ensemble):
        parts.append(f"## {module.__name__}")
        for name in sorted(set(module.__all__) - listed, key=str.lower):
            if callable(item := getattr(module, name)):
                parts.append(entry(name, item))
        listed.update(module.__all__)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
