"""The package's classifiers by their names in the command, found without importing any."""

import ast
from functools import cache
from pathlib import Path
from typing import NamedTuple

PACKAGE = Path(__file__).parents[1]


class Export(NamedTuple):
    class_name: str
    source: Path

    def summary(self) -> str:
        classes = (node for node in _parse(self.source).body if isinstance(node, ast.ClassDef))
        return _first_line(next(node for node in classes if node.name == self.class_name))

    def family(self) -> str:
        return _first_line(_parse(self.source.with_name("__init__.py")))


def short_name(name: str) -> str:
    return name.strip().lower().removesuffix("classifier")


@cache
def classifiers() -> dict[str, Export]:
    return {
        short_name(alias.name): Export(alias.name, PACKAGE / f"{node.module.replace('.', '/')}.py")
        for node in _parse(PACKAGE / "__init__.pyi").body
        if isinstance(node, ast.ImportFrom) and node.module
        for alias in node.names
        if alias.name.endswith("Classifier")
    }


def _parse(path: Path) -> ast.Module:
    return ast.parse(path.read_bytes())


def _first_line(node: ast.Module | ast.ClassDef) -> str:
    return (ast.get_docstring(node) or "").partition("\n")[0].replace("`", "")
