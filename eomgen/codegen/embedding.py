"""Copying from support modules just what some printed Python needs."""

import ast
import re
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple


class Definition(NamedTuple):
    text: str
    needs: set[str]


def support(modules: Sequence[str], code: str) -> tuple[list[str], str]:
    """Return the imports and the definitions that `code` needs. A later module's names win.

    `modules` are paths within this package. What they import from eomgen must be in an earlier one.
    """
    known: dict[str, Definition] = {}
    for module in modules:
        for name, definition in _definitions(module).items():
            known.pop(name, None)
            known[name] = definition
    wanted: set[str] = set()
    waiting = set(re.findall(r"\b[A-Za-z_]\w*", code))
    while waiting := (waiting & known.keys()) - wanted:
        wanted |= waiting
        waiting = {need for name in waiting for need in known[name].needs}
    texts = [definition.text for name, definition in known.items() if name in wanted]
    imports = [text for text in texts if text.startswith(("import ", "from "))]
    rest = "".join(f"\n\n{x}\n\n\n" if "\n" in x else f"{x}\n" for x in texts if x not in imports)
    imports.sort(key=lambda text: (text.startswith("from "), text))
    return imports, re.sub(r"\n{4,}", "\n\n\n", rest).strip()


@cache
def _definitions(module: str) -> dict[str, Definition]:
    source = (files("eomgen.codegen") / f"{module}.py").read_text("utf-8")
    lines = source.splitlines()
    return dict(pair for node in ast.parse(source).body for pair in _defined(node, lines))


def _defined(node: ast.stmt, lines: list[str]) -> Iterator[tuple[str, Definition]]:
    def whole(first: int) -> Definition:
        return Definition("\n".join(lines[first - 1 : node.end_lineno]), _names(node))

    match node:
        case ast.ImportFrom(module=str(module)) if module.startswith("eomgen"):
            return
        case ast.Import() | ast.ImportFrom():
            start = f"from {node.module} " if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                text = f"{start}import {ast.unparse(alias)}"
                yield alias.asname or alias.name, Definition(text, set())
        case ast.FunctionDef() | ast.ClassDef():
            yield node.name, whole(min([node.lineno, *(x.lineno for x in node.decorator_list)]))
        case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
            for name, value in zip(map(ast.unparse, targets), values, strict=True):
                yield name, Definition(f"{name} = {ast.unparse(value)}", _names(value))
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            yield name, whole(node.lineno)


def _names(node: ast.AST) -> set[str]:
    """Return the names that a statement takes from its module."""
    found = [x for x in ast.walk(node) if isinstance(x, ast.Name)]
    local = {x.id for x in found if isinstance(x.ctx, ast.Store)}
    local |= {x.arg for x in ast.walk(node) if isinstance(x, ast.arg)}
    return {x.id for x in found} - local
