"""Exact sensitivities of a motion: its variational equations, integrated like any others.

With y' = f(y, p), a change s of the state obeys s' = f_y s + f_p dp. The state [y, s, dp] carries
one direction, and an ensemble carries them all, so the code does not grow with their number.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from eomgen.codegen import programs
from eomgen.codegen.backend import Backend
from eomgen.codegen.numpy.backend import NUMPY
from eomgen.codegen.program import Output, Program
from eomgen.codegen.programs import program
from eomgen.dynamics.derivation import Derivation
from eomgen.dynamics.derivatives import lower_solved
from eomgen.graph.derivatives import Tangent, jacobian
from eomgen.graph.nodes import Node, Scalar
from eomgen.graph.passes import Substitution
from eomgen.model.symbols import name_of
from eomgen.numerics.arrays import Array
from eomgen.runtime.compiled import CompiledModel
from eomgen.runtime.inputs import Inputs
from eomgen.runtime.parameters import evaluated
from eomgen.runtime.routine import Build, Routine


class Variational(CompiledModel):
    """Its state is [y, s, dp], where dp is the change of the `moving` parameters."""

    def __init__(self, inputs: Inputs, moving: Sequence[str]) -> None:
        self._plain = plain = inputs.compiled
        super().__init__(plain.cache, plain.given, plain.asked_threads)
        self._laws, self._moving = inputs, tuple(moving)
        changes = [f"change of {name}" for name in (*plain.state_names, *moving)]
        self.state_names = [*plain.state_names, *changes]

    @property
    def plain(self) -> CompiledModel:
        return self._plain

    def laws(self) -> Inputs:
        """Return the inputs, less the feedback, which is differentiated with the equations."""
        n = len(self._plain.state_names)
        laws = self._laws.member(self, self._laws.constant).without_feedback()
        laws.functions = {i: lambda t, y, f=f: f(t, y[:n]) for i, f in laws.functions.items()}
        return laws

    def sensitivities(self, entries: tuple[sp.Expr, ...]) -> Routine:
        """Return the directional derivatives of expressions, as a function of (t, y, inputs)."""

        def build(d: Derivation) -> Program:
            solved = d.substitute_accelerations(lower_solved(d, entries, "An output"))
            values = with_feedback(d, self._laws, solved)
            y, change = self._direction(d)
            return program(d, "changes", "t y inputs", change.each(values), y=y)

        return super().routine(build, self._key(entries))

    def routine(
        self, build: Build, key: Hashable = None, backend: Backend | None = None
    ) -> Routine:
        varied: dict[Build, Build] = {
            programs.rhs: self._rhs,
            programs.jacobian: self._jacobian,
            programs.projection: self._projection,
            programs.impulse: self._impulse,
        }
        return super().routine(varied[build], self._key(build), backend)

    def run(
        self, routine: Routine, arguments: tuple[Any, ...], shortcut: Any, solves: bool = False
    ) -> Array:
        return super().run(routine, arguments, shortcut)  # Only the plain state can be diagnosed.

    def check_inertia(self) -> None:
        self._plain.check_inertia()

    def _key(self, what: Hashable) -> Hashable:
        return "variational", what, self._moving, *self._laws.feedback.items()

    def _direction(self, d: Derivation) -> tuple[list[Node], Tangent]:
        by = [*d.variables.y, *parameter_nodes(d, self._moving)]
        changes = d.graph.variables(len(by))
        return [*d.variables.y, *changes], Tangent(dict(zip(by, changes, strict=True)))

    def _rhs(self, d: Derivation) -> Program:
        rates = with_feedback(d, self._laws, d.substitute_accelerations(d.state_rates))
        y, change = self._direction(d)
        results = [*rates, *change.each(rates), *[0] * len(self._moving)]
        return program(d, "variational", "t y inputs", results, y=y)

    def _jacobian(self, d: Derivation) -> Program:
        rhs = self._rhs(d)
        y = rhs.vectors["y"]
        return replace(rhs, outputs={"jacobian": Output.matrix(jacobian(rhs.results, y), len(y))})

    def _impulse(self, d: Derivation) -> Program:
        plain, (y, change) = programs.impulse(d), self._direction(d)
        whole = [*plain.results, *change.each(plain.results), *y[2 * len(plain.results) :]]
        return program(d, "impulse", "t y before", whole, y=y, before=plain.arguments["before"])

    def _projection(self, d: Derivation) -> Program:
        plain = programs.projection(d).outputs
        moved, (y, change) = plain["y"].entries, self._direction(d)
        whole = Output.vector([*moved, *change.each(moved), *y[2 * len(moved) :]])
        return program(d, "projection", "t y", {**plain, "y": whole}, y=y)


def parameter_nodes(d: Derivation, names: Sequence[str]) -> list[Node]:
    nodes = {name_of(node.data): node for node in d.variables.parameters}
    return [nodes[name] for name in names]


def with_feedback(d: Derivation, inputs: Inputs, values: Sequence[Scalar]) -> list[Scalar]:
    """Put each input that is given as an expression into `values`."""
    laws = inputs.lowered(d)
    return Substitution({d.variables.inputs[i]: laws[i] for i in inputs.feedback}).each(values)


def value_derivatives(
    value: Any, compiled: CompiledModel, seeds: Mapping[str, Array], count: int
) -> Array:
    """Return the derivatives of an expression in the parameters, along the tangents `seeds`.

    Any other parameter whose value is an expression follows them.
    """
    total = np.zeros(count)
    for symbol in value.free_symbols if isinstance(value, sp.Expr) else ():
        name, real = name_of(symbol), sp.Symbol(name_of(symbol), real=True)
        partial = evaluated(value.subs(symbol, real).diff(real), compiled.values, f"{value}")
        total += partial * (
            seeds[name]
            if name in seeds
            else value_derivatives(compiled.given[name], compiled, seeds, count)
        )
    return total


def kept_on_constraints(
    compiled: CompiledModel, t: float, y: Array, changes: Array, moving: Sequence[str], held: Any
) -> Array:
    """Return changes of [y, p], one a column, with the entries not `held` following the rest."""

    def build(d: Derivation) -> Program:
        c, lengths = d.constraints, d.layout.space.squared_norms(d.variables.q)
        by = [*d.variables.y, *parameter_nodes(d, moving)]
        levels = {"positions": [*c.gaps, *lengths], "speeds": c.speeds}
        outputs = {name: Output.sparse(jacobian(x, by), len(by)) for name, x in levels.items()}
        return program(d, "constraints", "t y", outputs)

    found = compiled.routine(build, ("constraints by parameters", *moving), NUMPY).outputs(t, y)
    space, changes = compiled.space, changes.copy()
    for level, names in (("positions", space.coordinate_names), ("speeds", space.speed_names)):
        A = found[level]
        free = [compiled.state_names.index(name) for name in names if name not in held]
        changes[free] -= np.linalg.pinv(A[:, free], 1e-10) @ A @ changes
    return changes
