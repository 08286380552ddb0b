"""The manual's code runs, its links lead somewhere, and the API reference is current."""

import inspect
import re
from pathlib import Path

import pytest
from matplotlib import pyplot

from docs import build_api
from tests.contract import every_classifier

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def code_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", list(filter(code_blocks, PAGES)), ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for block in code_blocks(page):
        exec(compile(block, page.name, "exec"), names)
    pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_api_reference_is_current():
    assert build_api.PAGE.read_text("utf-8") == build_api.reference(), "run `make docs`"


@every_classifier
def test_the_docstring_stands_alone(kind):
    text = inspect.getdoc(kind)
    for name in kind().get_params():
        assert re.search(rf"^{name} : .*(\n +.*)?default", text, re.MULTILINE), name
    assert "As in `" not in text
    assert "\nReferences\n---" in text
    assert "\nExamples\n---" in text


@every_classifier
def test_inheritance_is_shallow(kind):
    assert sum(each.__module__.startswith("skstream_ep") for each in kind.__mro__) <= 4
