"""Compiled programs: shared by every set of parameter values, and bound to one."""

from __future__ import annotations

import gc
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from eomgen.codegen.backend import FILLED, ZERO_IF_OMITTED, Backend, Binding, Executable
from eomgen.codegen.numpy.backend import NUMPY
from eomgen.codegen.program import Program, hoisted, numeric, unsplit
from eomgen.dynamics.derivation import Derivation
from eomgen.equations.equations import Equations, derived_model
from eomgen.errors import ArgumentError
from eomgen.model.beams import cross_sections
from eomgen.model.bodies import Frame
from eomgen.model.symbols import name_of
from eomgen.numerics.arguments import common_batch, is_labelled, ordered, sized
from eomgen.numerics.arrays import Array
from eomgen.runtime.parameters import sizes_program

Build = Callable[[Derivation], Program]

IN_A_LOOP = 50  # Calls on one state, past which a shortcut repays its making.
KEPT = 256  # Programs. Past this, the oldest is dropped, and built again if it is wanted.


class Loaded(NamedTuple):
    constants: Executable  # From the parameters.
    rest: Executable  # It takes those constants.
    sections: list[Frame]  # Those that it refers to, which some values may put off their beams.


class ProgramCache:
    """The programs of one model, each built on first use."""

    def __init__(self, equations: Equations, backend: Backend) -> None:
        self.equations = equations
        self.backend = backend
        self.derived = derived_model(equations)
        self.input_names = list(map(name_of, self.derived.layout.inputs))
        self.parameter_names = list(map(name_of, self.derived.layout.parameters))
        self._facts: dict[Hashable, Any] = {}
        self._loaded: dict[Hashable, Loaded] = {}

    @cached_property
    def sizes(self) -> tuple[list[str], Executable]:
        owners, program = sizes_program(self.derived.layout)
        return owners, NUMPY.load(program)

    def fact(self, key: Hashable, find: Callable[[], Any]) -> Any:
        """Return something that holds for any values of the parameters, found once."""
        if (found := self._facts.get(key, self)) is self:
            remember(self._facts, key, found := find())
        return found

    def load(self, key: Hashable, build: Build, backend: Backend, is_definite: bool) -> Loaded:
        if (found := self._loaded.get(key := (key, backend, is_definite))) is None:
            d = self.derived.derivation().for_speed()
            d.is_definite = is_definite
            with without_collection():
                first, rest = (unsplit if backend.traces else hoisted)(numeric(build(d)))
            constants = (backend if backend.traces else NUMPY).load(first)
            found = Loaded(constants, backend.load(rest), cross_sections(d.geometry.frames))
            remember(self._loaded, key, found)
        return found


@contextmanager
def without_collection() -> Iterator[None]:
    """A graph makes no garbage as it grows, and looking for some takes a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def remember(store: dict[Hashable, Any], key: Hashable, value: Any) -> None:
    store[key] = value
    if len(store) > KEPT:
        store.pop(next(iter(store)), None)


class Routine:
    """A program with its parameters' values. Call it with the program's arguments, in order.

    Leading axes are a batch. An argument left out, or None, is zero if it is `tau` or `inputs` or
    if the results do not depend on it.
    """

    def __init__(self, loaded: Loaded, backend: Backend, values: Array, threads: int) -> None:
        first, self.executable, _ = loaded
        self.program = self.executable.program
        self.constants = first([values], values.shape[:-1], 1)
        self._backend = backend
        self._threads = threads
        self._optional = ZERO_IF_OMITTED | (set(self.program.arguments) - self.program.used)
        self._armed: set[Hashable] = set()
        self._singles = 0

    def __call__(self, *arguments: Any) -> Array:
        shapes = self.program.shapes
        given = [*arguments, *[None] * (len(shapes) - len(arguments))]
        arrays = [self._array(name, value) for name, value in zip(shapes, given, strict=True)]
        arrays.append(self.constants)
        batch: tuple[int, ...] = ()
        if any(array.ndim > 1 for array in arrays):
            names = [*shapes, "parameters"]
            batch = common_batch({k: a.shape[:-1] for k, a in zip(names, arrays, strict=True)})
        result = self.executable(arrays, batch, self._threads).reshape(batch + self.program.shape)
        return result if result.ndim else result[()]

    def outputs(self, *arguments: Any) -> dict[str, Array]:
        """Return each of the program's outputs by name, in its own shape."""
        found = (self.quick if self._singles > IN_A_LOOP else self)(*arguments)
        self._singles += np.shape(found) == self.program.shape
        return self.program.unpack(found, self._backend.arrays)

    @cached_property
    def quick(self) -> Callable[..., Array]:
        """The same call, for loops: it costs far less on one state, and is built at once."""

        def call(*arguments: Any) -> Array:
            result = self(*arguments)
            self.arm(shortcut)  # Anew, if that call has had the program compiled.
            return result

        shortcut = self._backend.shortcut(call)
        self.arm(shortcut)
        return shortcut

    def arm(self, shortcut: Any, count: int = 1, checked: bool = False, needs: str = "") -> None:
        """Let a shortcut, whose function takes the program's arguments, skip that function."""
        key = id(shortcut), self.executable.variant(count)
        if self.constants.ndim == 1 and key not in self._armed:
            self._armed.add(key)
            binding = Binding(self.constants, self._optional - {needs}, checked, self._threads)
            self.executable.arm(shortcut, count, binding)

    def _array(self, name: str, value: Any) -> Array:
        shape = self.program.shapes[name]
        size = shape[0] if shape else 1
        if value is None:
            if name not in self._optional:
                raise ArgumentError(f"The result depends on `{name}`. Pass it, as {name}=...")
            return np.zeros(size)
        if type(value) is np.ndarray and value.dtype == float:
            array = value
        elif type(value) is float:
            array = np.array(value)
        elif shape and (is_labelled(value) or hasattr(value, "_fields")):
            what = f"`{name}`"
            array = self._backend.as_array(ordered(value, self._labels[name], what), what)
        else:
            array = self._backend.as_array(value, f"`{name}`")
        if not shape:
            return array[..., None]
        if array.shape[-1:] == shape:
            return array
        if name in FILLED and not array.ndim:
            return array + np.zeros(size)
        return sized(array, size, f"`{name}`", self._labels[name])

    @cached_property
    def _labels(self) -> dict[str, list[str]]:
        """The names of each argument's entries. A generalised force has its speed's."""
        labels = {
            name: [name_of(node.data) for node in nodes if node.data is not None]
            for name, nodes in self.program.vectors.items()
        }
        return labels | {"tau": labels.get("u", [])}
