"""A file's numbers as parameters, as the readers' `symbolic` asks."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

import sympy as sp

from eomgen.errors import ArgumentError
from eomgen.formats.reading import symmetric
from eomgen.numerics.arguments import check_flags
from eomgen.spatial.vectors import Matrix

Symbolic = bool | Literal["inertial"]

PAIRS = "xx", "xy", "xz", "yy", "yz", "zz"


class Parameters:
    """Gives each number back as it is, or as a symbol whose value it notes in `values`."""

    def __init__(self, symbolic: Symbolic) -> None:
        self._all_inertial = isinstance(symbolic, str)
        if not self._all_inertial:
            check_flags(symbolic=symbolic)
        elif symbolic != "inertial":
            raise ArgumentError(f'`symbolic` must be True or False, or "inertial": {symbolic!r}.')
        self._nonzero = bool(symbolic) and not self._all_inertial
        self.values: dict[Any, Any] = {}

    def mass(self, body: str, value: float) -> sp.Expr:
        return self._named(f"{body}_mass", value, self._all_inertial)

    def com(self, body: str, position: Iterable[float]) -> list[sp.Expr]:
        return self._vector(f"{body}_com", position, self._all_inertial)

    def inertia(self, body: str, upper: Mapping[str, float]) -> Matrix:
        """Return the tensor, given those of its `PAIRS` that are not zero."""
        return symmetric(
            {k: self._named(f"{body}_i{k}", upper.get(k, 0), self._all_inertial) for k in PAIRS}
        )

    def scalar(self, name: str, value: float) -> sp.Expr:
        return self._named(name, value, False)

    def vector(self, stem: str, values: Iterable[float]) -> list[sp.Expr]:
        return self._vector(stem, values, False)

    def _vector(self, stem: str, values: Iterable[float], always: bool) -> list[sp.Expr]:
        return [self._named(f"{stem}_{a}", x, always) for a, x in zip("xyz", values, strict=True)]

    def _named(self, name: str, value: float, always: bool) -> sp.Expr:
        if not always and not (self._nonzero and value):
            return value
        while self.values.setdefault(name, value) != value:
            name += "_"
        return sp.Symbol(name, real=True)
