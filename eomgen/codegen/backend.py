"""What a back end is: it turns a program into something that takes and returns arrays."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from eomgen.codegen.program import Program
from eomgen.numerics.arguments import finite, numbers
from eomgen.numerics.arrays import Array

ZERO_IF_OMITTED = {"tau", "inputs"}
FILLED = {"udot"}  # The arguments for which one number may stand for every entry.


class Binding(NamedTuple):
    """What a shortcut needs besides the program."""

    constants: Array
    optional: set[str]  # The arguments that are zero if left out.
    checked: bool  # Whether results that are not finite must go the long way.
    threads: int


class Executable:
    """A loaded program. Its arguments are the program's, as vectors, and then its parameters."""

    def __init__(self, program: Program) -> None:
        self.program = program

    def __call__(self, arguments: Sequence[Array], batch: tuple[int, ...], threads: int) -> Array:
        """Return the flat results. Each argument's leading axes broadcast to `batch`."""
        raise NotImplementedError

    def expect_batches(self) -> None:
        """Prepare for many calls on small batches, which together repay what one would not."""

    def variant(self, count: int) -> Hashable:
        """Tell apart the builds that serve different numbers of states, or follow one another."""
        return None

    def arm(self, shortcut: Any, count: int, binding: Binding) -> None:
        """Let a shortcut run this program directly, on so many states."""


class Backend:
    name: str
    traces = False  # Whether arrays may be tracers, whose values cannot be looked at.
    arrays: Any = np

    def load(self, program: Program) -> Executable:
        raise NotImplementedError

    @property
    def asked_as(self) -> str:
        """The name that gives this back end again."""
        return self.name

    def without_waiting(self) -> Backend:
        """Return the back end like this that compiles only what repays it."""
        return self

    def is_traced(self, value: Any) -> bool:
        """Say whether a value is a tracer."""
        return False

    def keeps(self, value: Any) -> bool:
        """Say whether a value holds arrays of the back end's own, which NumPy must not convert."""
        return False

    def array(self, value: Any) -> Array:
        return np.asarray(value, float)

    def as_array(self, value: Any, what: str) -> Array:
        """Return a user's numbers as floats. The back end's own arrays stay its own."""
        return self.array(value) if self.keeps(value) else numbers(value, what)

    def as_finite(self, value: Any, what: str) -> Array:
        """Return finite floats. Tracers pass unseen."""
        return self.as_array(value, what) if self.is_traced(value) else finite(value, what)

    def shortcut(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Return what calls `function`, and may later be armed to do the same more quickly."""
        return function


def flat_rows(argument: Array, batch: tuple[int, ...]) -> Array:
    """Return a row for each member of a batch, or the one row that they all share."""
    size = argument.shape[-1]
    if math.prod(argument.shape[:-1]) == 1:
        return argument.reshape(size)
    if argument.shape[:-1] != batch:
        argument = np.broadcast_to(argument, (*batch, size))
    return argument.reshape(math.prod(batch), size)


def processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
