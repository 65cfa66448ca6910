"""Loads that depend on the accelerations or on reactions, such as added mass and μN friction.

The reactions that they hold are first written in u' and the multipliers. The equations of motion
then have those on both sides, and are solved for the few that the loads hold.
"""

from collections.abc import Sequence
from contextlib import suppress

from eomgen.dynamics.solver import RightSide, Solution, Solver
from eomgen.errors import LimitError
from eomgen.graph.dependence import follows, is_affine
from eomgen.graph.derivatives import jacobian
from eomgen.graph.fixed_point import Iterated, fixed_point
from eomgen.graph.linear import ExactSolver, solve_by_rotations
from eomgen.graph.nodes import Node, Scalar, dot
from eomgen.graph.passes import EqualSubstitution, Substitution, variables

MAX_UNKNOWNS = 40
ROUNDS = 3  # Of reactions that depend on loads that depend on reactions, before iteration is used.


def explicit(unknowns: Sequence[Node], values: Sequence[Scalar]) -> list[Scalar]:
    """Solve `unknowns` = `values`, in a form that can be printed wherever there is one."""
    found = exact(unknowns, values)
    return iterated(unknowns, values) if found is None else found


def exact(unknowns: Sequence[Node], values: Sequence[Scalar]) -> list[Scalar] | None:
    """Return such a form, or None."""
    zero, found = EqualSubstitution(dict.fromkeys(unknowns, 0)), list(values)
    for _ in range(ROUNDS):  # Friction seldom changes the normal force that sets it.
        if not any(follows(found, unknowns)):
            return zero.each(found)
        found = EqualSubstitution(dict(zip(unknowns, found, strict=True))).each(values)
    if is_affine(values, unknowns):
        A = jacobian([x - value for x, value in zip(unknowns, values, strict=True)], unknowns)
        with suppress(ZeroDivisionError, LimitError):
            return ExactSolver(unknowns[0].graph, A)(zero.each(values))
    return None


def iterated(unknowns: Sequence[Node], values: Sequence[Scalar]) -> list[Scalar]:
    start = Substitution(dict.fromkeys(unknowns, 0)).each(values)
    return fixed_point(unknowns, values, start).or_nan()


class FeedbackSolver(Solver):
    """Solves M u' + Aᵀ λ = f(u', λ), given a solver for a fixed f.

    As a `Solver` it has the derivative of those equations, and so leaves u' and λ in its results.
    """

    def __init__(
        self, solver: Solver, unknowns: Sequence[Node], f: Sequence[Scalar], reactions: Iterated
    ) -> None:
        self._solver, self._unknowns, self._f, self._reactions = solver, unknowns, f, reactions
        self._loaded = [i for i, x in enumerate(f) if not variables([x]).isdisjoint(unknowns)]
        used = variables(f)
        self._held = [j for j, x in enumerate(unknowns) if x in used]
        if len(self._held) > MAX_UNKNOWNS:
            raise LimitError(
                f"Loads may depend on at most {MAX_UNKNOWNS} accelerations and constraint forces, "
                f"and these depend on {len(self._held)}. Write some in positions and speeds."
            )

    def solution(self, bias: RightSide, bare: Sequence[Scalar]) -> Solution:
        """Return u' and λ with `bias` added, or NaN. `bare` is f without the loads in question."""
        f = [
            a + (0 if i in self._loaded else b)
            for i, (a, b) in enumerate(zip(bias.f, self._f, strict=True))
        ]
        (base,), responses = self._solved([RightSide(f, bias.g)])

        def under(forces: Sequence[Scalar]) -> list[Scalar]:
            loads = [forces[i] for i in self._loaded]
            return [x + dot(row, loads) for x, row in zip(base, responses, strict=True)]

        # Reactions that need iteration join this one, and are not found anew in each of its steps.
        r, whole = self._reactions, under(Substitution(self._reactions.standing_for).each(self._f))
        used = variables(whole)
        held = [j for j in self._held if self._unknowns[j] in used]

        def implied(values: Sequence[Scalar]) -> list[Scalar]:
            at = Substitution(dict(zip(self._unknowns, values, strict=True)))
            return [*(values[j] for j in held), *at.each(r.T)]

        x, T = [*(self._unknowns[j] for j in held), *r.x], implied(whole)
        start = Substitution(dict.fromkeys(r.x, 0)).each(implied(under(bare)))
        found = dict(zip(x, fixed_point(x, T, start).or_nan(), strict=True))
        at = Substitution(found)
        return self._split(
            [found.get(u) or at(y) for u, y in zip(self._unknowns, whole, strict=True)]
        )

    def solve(self, *sides: RightSide) -> list[Solution]:
        plain, responses = self._solved(sides)
        x, loads = [self._unknowns[j] for j in self._held], [self._f[i] for i in self._loaded]
        gains = list(zip(*self._reactions.jacobian(loads, x), strict=True))
        G = [[dot(row, column) for column in gains] for row in responses]
        A = [[(k == m) - g for m, g in enumerate(G[j])] for k, j in enumerate(self._held)]
        held, _ = solve_by_rotations(x[0].graph, A, [[y[j] for j in self._held] for y in plain])
        return [
            self._split([a + dot(row, change) for a, row in zip(y, G, strict=True)])
            for y, change in zip(plain, held, strict=True)
        ]

    def _solved(
        self, sides: Sequence[RightSide]
    ) -> tuple[list[list[Scalar]], list[Sequence[Scalar]]]:
        """Return the unknowns of each side, and each one's response to a unit of each load."""
        units = (RightSide([int(i == j) for j in range(len(self._f))]) for i in self._loaded)
        found = [[*x, *multipliers] for x, multipliers in self._solver.solve(*sides, *units)]
        return found[: len(sides)], list(zip(*found[len(sides) :], strict=True))

    def _split(self, unknowns: list[Scalar]) -> Solution:
        return Solution(unknowns[: len(self._f)], unknowns[len(self._f) :])
