"""What the readers of models share: numbers, names, and warnings of what is amiss or left out."""

from collections import defaultdict
from collections.abc import Container, Mapping
from typing import Any

import numpy as np

from eomgen.errors import listed, warn
from eomgen.spatial.vectors import Matrix


def number(value: Any) -> float:
    """Return a Python number. A whole one is an int, which stays exact."""
    x = float(value)
    return int(x) if x.is_integer() and abs(x) < 1e6 else x


def parse_numbers(text: str) -> tuple[float, ...]:
    """Return the numbers between spaces, or none if any word is not one."""
    try:
        return tuple(map(number, text.split()))
    except ValueError:
        return ()


def unused_name(name: str, taken: Container[str], suffix: str = "_") -> str:
    while name in taken:
        name += suffix
    return name


def symmetric(upper: Mapping[str, Any]) -> Matrix:
    """Return a tensor, given those of its entries "xx", "xy" and so on that are not zero."""
    return Matrix.of(upper.get(min(a + b, b + a), 0) for a in "xyz" for b in "xyz")


def principal_moments(upper: Mapping[str, float]) -> list[float]:
    """Return them in rising order."""
    return list(np.linalg.eigvalsh(np.reshape(symmetric(upper).entries, (3, 3))))


def is_impossible(upper: Mapping[str, float]) -> bool:
    small, middle, large = principal_moments(upper)
    return large - middle - small > 1e-4 * large  # A rounded plate or rod lies on the boundary.


def warn_impossible(where: str, bodies: str) -> None:
    warn(
        f"{where}: no real body has the inertia of {bodies}: one principal moment exceeds the sum "
        "of the other two. It is used as written; check the file."
    )


class Omissions:
    """Gathers what may affect the dynamics and is not read, for one warning."""

    def __init__(self) -> None:
        self._owners: dict[str, dict[str, None]] = defaultdict(dict)

    def add(self, what: str, *owners: str) -> None:
        """`what` is a phrase that the names of its `owners` complete."""
        self._owners[what] |= dict.fromkeys(owners)

    def report(self, file: str) -> None:
        if found := [f"{what} {listed(of)}".rstrip() for what, of in self._owners.items()]:
            warn(f"{file!r}: this may affect the dynamics, and is left out: {'; '.join(found)}.")
