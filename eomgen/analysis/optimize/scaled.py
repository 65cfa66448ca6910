"""A collocation with its scales set at one guess: checked there, solved, and judged."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from eomgen.analysis.optimize import ipopt, scaling
from eomgen.analysis.optimize.collocation import ANYWHERE, Collocation
from eomgen.analysis.optimize.conservation import CONSERVED
from eomgen.analysis.optimize.nonlinear_program import NonlinearProgram
from eomgen.analysis.optimize.redundancy import implied_rows
from eomgen.errors import ArgumentError
from eomgen.numerics.arrays import Array
from eomgen.progress import Progress

HELD = 1e-4  # Of its size, by which a condition may be missed that the solver does not see.
_GO_ON = {
    "max_iter": 200,
    "warm_start_init_point": "yes",
    **{f"warm_start_{x}": 1e-9 for x in ("bound_push", "bound_frac", "mult_bound_push")},
    **{f"warm_start_slack_bound_{x}": 1e-9 for x in ("push", "frac")},
}


class Outcome(NamedTuple):
    z: Array
    status: int
    iterations: int
    scaled: "Scaled"
    degeneracy: float  # The largest multiplier, over the size of the cost's gradient.

    @property
    def is_solved(self) -> bool:
        return self.status in (ipopt.SOLVED, ipopt.NEARLY_SOLVED)


class Scaled:
    """`guess` is within the bounds, and `sizes` are the variables'."""

    def __init__(self, mesh: Collocation, z: Array) -> None:
        self._mesh, lower, upper = mesh, mesh.lower, mesh.upper
        self.guess = z = np.clip(z, lower, upper)
        mesh.track(z)
        self.sizes = sizes = scaling.variable_sizes(mesh, np.nan_to_num(z, posinf=0, neginf=0))
        margin = 1e-3 * np.minimum(sizes, upper - lower)  # The solver starts no nearer a bound.
        inside = np.clip(z, lower + margin, upper - margin)
        self.is_on_bounds = bool((inside != z).any())
        self._check_finite(inside)
        near = scaling.nudged(mesh, z, sizes, 1e-3)
        self._units = units = scaling.row_sizes(mesh.jacobian(near), sizes)
        units[0] = scaling.cost_size(mesh, z, sizes)
        self._implied = implied_rows(mesh, z, sizes, units)
        self._check_held(near)
        self._program = NonlinearProgram(mesh, z, sizes, units, self._implied)

    def solve(self, z: Array, options: Mapping[str, Any]) -> Outcome:
        program, mesh = self._program, self._mesh
        found = self._solve(ipopt.Iterate(program.reduced(z)), options)
        iterations = found.iterations

        # The tolerance is on a cost of about 1 at each point. If it came out far less, go on.
        if found.status == ipopt.SOLVED and (size := self._cost_size(found)) < 0.1:
            factor = {"obj_scaling_factor": 1 / max(size, 1e-4)}
            better = self._solve(found, {**options, **_GO_ON, **factor})
            iterations += better.iterations
            found = better if better.status == ipopt.SOLVED else found
        z = np.clip(program.expanded(found.x), mesh.lower, mesh.upper)
        largest = np.abs(found.multipliers[0]).max(initial=0) if found.multipliers else 0
        return Outcome(z, found.status, iterations, self, largest / max(self._gradient_norm(z), 1))

    def _cost_size(self, found: ipopt.Iterate) -> float:
        program = self._program
        z = program.expanded(found.x)
        return float(
            min(abs(program.values(z)[0]), self._gradient_norm(z)) / len(self._mesh.places)
        )

    def _gradient_norm(self, z: Array) -> float:
        return float(np.abs(self._program.jacobian(z)[self._program.jacobian_at[0] == 0]).sum())

    def _solve(self, start: ipopt.Iterate, options: Mapping[str, Any]) -> ipopt.Iterate:
        """The progress shown is the digits by which the error has fallen from 100."""
        name, digits = self._mesh.problem.compiled.equations.name, 0.0
        with Progress(f"Optimising {name}", max(2 - math.log10(options["tol"]), 1)) as progress:

            def report(error: float) -> None:
                nonlocal digits
                gained = max(0, 2 - math.log10(error + 1e-300) - digits)
                digits += gained
                progress.advance(gained)

            return ipopt.solve(self._program, start, options, report)

    def excesses(self, z: Array) -> Array:
        """Return by how much each row is missed, as a fraction of its size."""
        mesh = self._mesh
        values = np.nan_to_num(mesh.values(z) / self._units, nan=np.inf)
        values[0] = values[mesh.rows.title == CONSERVED] = 0
        return np.asarray(np.where(mesh.rows.is_equation, np.abs(values), np.maximum(values, 0)))

    def describe(self, row: int, z: Array) -> str:
        """Say which constraint a row is, by how much it is missed, and when."""
        mesh = self._mesh
        value = mesh.values(z)[row]
        return f"{mesh.rows.title[row]} is missed by {abs(value):.3g}{self._when(row, z)}"

    def _when(self, row: int, z: Array) -> str:
        point = self._mesh.rows.point[row]
        return "" if point == ANYWHERE else f" at t = {self._mesh.times(z)[point]:.6g}"

    def _check_finite(self, z: Array) -> None:
        mesh = self._mesh
        terms = mesh.terms(z)
        np.add.at(terms, mesh.derivative_places[0], 0 * mesh.derivatives(z))
        if (bad := np.flatnonzero(~np.isfinite(mesh.combination @ terms))).size:
            row = min(bad, key=lambda i: (mesh.rows.point[i] == ANYWHERE, mesh.rows.point[i]))
            raise ArgumentError(
                f"{mesh.rows.title[row]}, or its derivative, is NaN or infinite at the guess"
                f"{self._when(int(row), z)}. Give a `guess` or `bounds` where it is defined."
            )

    def _check_held(self, near: Array) -> None:
        """An implied row that is the same at two points depends only on what is held."""
        if len(self._implied):
            here, there = (self.excesses(z)[self._implied] for z in (self.guess, near))
            if (missed := self._implied[(here == there) & (here > HELD)]).size:
                raise ArgumentError(
                    f"{self.describe(missed[0], self.guess)}, by the values that are held. Give a "
                    "`start` and an `end` that meet it, or hold fewer entries."
                )
