"""Tendons, as what a spring, a limit or an actuator can act along."""

from typing import Any

import sympy as sp

from eomgen.formats.mjcf.document import Document
from eomgen.formats.mjcf.tree import Tree
from eomgen.formats.reading import number
from eomgen.model.loads import extent
from eomgen.model.paths import Path


class Tendons:
    def __init__(self, document: Document, tree: Tree) -> None:
        self._document, self._tree = document, tree

    def line(self, i: int) -> Path | sp.Expr | None:
        """Return a tendon's Path or its length. One that wraps is noted as left out."""
        if coefficients := self.coefficients(i):
            return sp.Add(*(c * self._tree.joints[j].q for j, c in coefficients.items()))
        branches: list[tuple[float, list[Any]]] = [(1, [])]
        for kind, target, value in self._steps(i):
            if kind == "pulley":
                branches.append((value, []))
            elif kind == "site":
                branches[-1][1].append(self._tree.site(target))
            else:
                name = self._document.label("tendon", i)
                self._document.leave_out("all that acts on the wrapped tendons", name)
                return None
        paths = [(divisor, Path(*sites)) for divisor, sites in branches if sites]
        if [divisor for divisor, _ in paths] == [1]:
            return paths[0][1]
        return sp.Add(*(extent(path) / divisor for divisor, path in paths))

    def coefficients(self, i: int) -> dict[int, float]:
        """Return those of a fixed tendon, by joint. A spatial one has none."""
        found: dict[int, float] = {}
        for kind, j, value in self._steps(i):
            if kind == "joint":
                found[j] = found.get(j, 0) + value
        return found

    def sites(self, i: int) -> list[int]:
        return [target for kind, target, _ in self._steps(i) if kind == "site"]

    def _steps(self, i: int) -> list[tuple[str, int, float]]:
        d, m = self._document, self._document.m
        return [
            (d.option("mjtWrap", m.wrap_type[k]), int(m.wrap_objid[k]), number(m.wrap_prm[k]))
            for k in range(m.tendon_adr[i], m.tendon_adr[i] + m.tendon_num[i])
        ]
