"""Linearisation in closed form, at a state that may hold symbols.

Only numbers reveal a rank, so the dependent entries are chosen at the nominal values.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from eomgen.analysis.linear.exact_algebra import ExactAlgebra
from eomgen.analysis.linear.jacobians import around_corner, corner_levels, jacobians
from eomgen.analysis.linear.linear_equations import LinearEquations
from eomgen.analysis.linear.minimal_coordinates import Dependence, dependent_entries, remaining
from eomgen.dynamics.derivatives import balance
from eomgen.equations.equations import Equations, derived_model
from eomgen.equations.writing import margins
from eomgen.errors import ArgumentError, LimitError, SolverError, listed, warn
from eomgen.graph.closed_form.writer import closed_forms
from eomgen.graph.derivatives import jacobian
from eomgen.graph.lowering import Lowering
from eomgen.graph.nodes import Node, Scalar, divide
from eomgen.graph.passes import Evaluation, Substitution, Transfer, variables
from eomgen.graph.probe import Probe
from eomgen.kinematics.variables import Role
from eomgen.model import coercion
from eomgen.model.layout import Layout
from eomgen.model.symbols import name_of
from eomgen.model.values import checked_by_name, nominal_values
from eomgen.numerics.arrays import Array, Mask
from eomgen.numerics.labels import by_label
from eomgen.runtime.chosen_speeds import singular
from eomgen.runtime.dynamics import Dynamics, as_compiled, compile
from eomgen.runtime.inputs import Inputs
from eomgen.runtime.start import refuse_replaced, with_quaternions


class SymbolicEquations(LinearEquations):
    """The equations as M u' = F [x, v] in the independent speeds, and the other rows in u'.

    M is inverted only for the rows that are asked for, since its inverse is what grows long.
    """

    is_symbolic, background = True, np.zeros(())

    def __init__(
        self,
        eom: Equations,
        y: Any,
        inputs: Any,
        t: Any,
        entries: tuple[sp.Expr, ...],
        labels: list[str] | None,
        kept: list[str],
    ) -> None:
        self._eom, self.outputs, self._cure = eom, labels, "Put in more numbers"
        self._arguments = eom, copy(y), copy(inputs), t, entries, labels, kept
        with self._explained():
            point = _Point(eom, y, t, kept)
            self._algebra, self._form = point.algebra, point.implicit_form(inputs, entries)
            point.warn_on_corner(entries, labels or [])
        self._cure += ", read `.second_order`, which does not invert M"
        self.states, self.reference = remaining(point.space, point.levels), point.numbers()
        self._speeds = self.split(range(len(self.states)))[1]

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel as the request, since a graph does not."""
        return SymbolicEquations, self._arguments

    @property
    def layout(self) -> Layout:
        return derived_model(self._eom).layout

    def rows(self, wanted: Sequence[int]) -> Any:
        M, F, explicit, weights, speeds = self._form
        explicit, weights = explicit[list(wanted)], weights[list(wanted)]
        with self._explained():
            return explicit + weights @ self._algebra.solve(
                M, F, weights.astype(bool).any(axis=0), speeds
            )

    def kinetics(self, speeds: Sequence[int]) -> tuple[Any, Any]:
        M, F, *_ = self._form
        kept = [self._speeds.index(i) for i in speeds]
        with self._explained():
            table = self._algebra.schur_complement(np.hstack([M, F]), kept)
        return table[:, kept], table[:, len(M) :]

    def dependence(self, rows: Sequence[int]) -> Mask:
        _, F = self.kinetics([i for i in rows if i in self._speeds])
        others = self.nonzero(self.rows([i for i in rows if i not in self._speeds]))
        return np.asarray(np.vstack([F.astype(bool), others])[:, : len(self.states)].any(axis=0))

    def nonzero(self, matrix: Any) -> Mask:
        return np.asarray(self.closed(matrix) != 0)

    def inverse(self, matrix: Any) -> Any:
        with self._explained():
            return None if self._algebra.is_singular(matrix) else self._algebra.inverse(matrix)

    def closed(self, matrix: Any) -> Any:
        with self._explained():
            return self._algebra.closed(matrix)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except LimitError as error:
            raise LimitError(
                f"The linearisation of {self._eom.name!r} is too long for a closed form. {error} "
                f"{self._cure}, or linearise the compiled model."
            ) from None
        except ZeroDivisionError:
            raise ArgumentError(
                "The equations divide by zero at this state. Choose another."
            ) from None


class _ImplicitForm(NamedTuple):
    """M u' = F [x, v], and the table is `explicit` + `weights` M⁻¹ F."""

    M: Any
    F: Any
    explicit: Any
    weights: Any
    speeds: list[Node]  # The independent ones.


class _Point:
    """The equations at one state. Matrices are NumPy arrays of nodes."""

    def __init__(self, eom: Equations, y: Any, t: Any, kept: list[str]) -> None:
        self._eom, self._d = eom, (d := derived_model(eom).derivation())
        v, layout = d.variables, d.layout
        self.space = space = layout.space
        self._symbols = {name_of(x.data): x for x in (v.t, *v.parameters)}
        self._lower = Lowering(d.graph, self._leaf)
        self.algebra = ExactAlgebra(self._lower)
        cure = "Linearise the compiled model."
        d.constraints.refuse_nonlinear("no closed form gives the dependent speeds", cure)
        if v.roles(d.forcing) & Role.SOLVED:
            d.refuse_solved_loads("A linearisation in closed form", cure)
        y, initial = (with_quaternions(space, x) for x in (y, layout.initial))
        refuse_replaced(layout, y if isinstance(y, Mapping) else ())
        given = self._named(y, v.y, "state entry")
        joint_speeds = [d.graph.variable(x) for x in layout.plain.u if x not in layout.u]
        start = dict(zip(v.y, map(int, space.neutral()), strict=True))
        start |= (stated := self._named(initial, [*v.y, *joint_speeds], "state entry") | given)
        for p in space.quaternions:  # As in `state`, the parts not given make up the length.
            parts = v.q[p.parts]
            fixed = sum(start[q] * start[q] for q in parts if q in given)
            if fixed and (free := sum(start[q] * start[q] for q in parts if q not in given)):
                scale = d.graph.apply("sqrt", divide(1 - fixed, free))
                start |= {q: start[q] * scale for q in parts if q not in given}
        start[v.t] = self._lower(coercion.scalar(t, "`t`"))
        unstated = [u.name for u in layout.speeds if v.of[u] not in stated]
        moving = [name_of(x.data) for x in (*v.u, *joint_speeds) if stated.get(x)]
        if d.constraints and unstated and (tied := {*moving} - {*layout.independent}):
            raise ArgumentError(
                f"The start has {listed(sorted(tied))}, which the constraints tie to the declared "
                f"speeds. For a closed form, give {listed(unstated)} too."
            )
        if not stated.keys().isdisjoint(joint_speeds):
            start |= self._converted(dict.fromkeys(joint_speeds, 0) | start) | stated
        self._at = Substitution(start)
        self._check_speeds()
        self.levels: list[Dependence] = []
        self._dependent: list[int] = []  # Among the speeds.
        self._rows: list[int] = []  # The constraints that fix those.
        if d.constraints:
            self._assemble(start, given, kept)
        self.algebra.assume(self._at.each(margins(d)))

    def _converted(self, start: dict[Node, Scalar]) -> dict[Any, Scalar]:
        """Return the chosen speeds at a state that has the joints'."""
        d = self._d
        assert d.layout.choice
        known = {x.data: value for x, value in start.items()}
        at = Transfer(d.graph, lambda x: known.get(x.data, d.variables.of[x.data]))
        return {d.variables.of[u]: at(value) for u, value in d.layout.choice.own.items()}

    def _check_speeds(self) -> None:
        found = self._d.joint_map.singularities
        sizes = self.algebra.closed(np.array(self._at.each(x.determinant for x in found), object))
        if (regular := sizes != 0).size and not regular.all():
            raise SolverError(singular(found, regular, "at this state"))

    def implicit_form(self, inputs: Any, entries: Sequence[sp.Expr]) -> _ImplicitForm:
        d, v, c = self._d, self._d.variables, self._d.constraints
        n, m, by, space = len(v.u), len(c), [*v.y, *v.inputs], self.space
        laws = dict.fromkeys(v.inputs, 0) | self._named(inputs, v.inputs, "input")
        self._at.known |= dict(zip(laws, self._at.each(laws.values()), strict=True))
        M, directions, reduce = self._reduction()
        unknowns = [*v.udot, *c.multipliers]
        speeds = [x for j, x in enumerate(v.u) if j not in self._dependent]
        self.algebra.check_inertia(M, speeds)
        loads = self._evaluated([[x] for x in (*d.forcing, *(-b for b in c.bias))], 1)
        base, forces = reduce(loads)
        rates = self.algebra.solve(M, forces, np.ones(len(M), bool), speeds)
        solution = self.algebra.simplified(base + directions @ rates)
        self._at.known |= dict(zip(unknowns, solution.flat, strict=True))

        values = [*d.spin_rates, *d.lower(entries, "An output"), *c.gaps, *c.speeds]
        if d.motion.solved_within:
            raise ArgumentError(
                "An output holds a derivative of an acceleration or a reaction, which has no "
                "closed form here. Linearise the compiled model."
            )
        J = self._evaluated(jacobian([*values, *balance(d)], by), len(by))
        gains = self._evaluated(jacobian(list(laws.values()), v.y), len(v.y))
        J[:, : len(v.y)] += J[:, len(v.y) :] @ gains
        y, rates = (np.array(self._at.each(x), object) for x in (v.y, d.spin_rates))
        J = space.tangent_dynamics(J, y, rates, Fraction(1, 2))

        states, size = remaining(space, self.levels), len(space.tangent_names)
        end = size + len(entries)
        T = np.eye(size + len(laws), dtype=object)[:, [*states, *range(size, size + len(laws))]]
        for k, (dependent, rows, *_) in enumerate(self.levels):
            block = J[end + k * m :][rows]
            T[dependent] = self.algebra.simplified(
                -self.algebra.inverse(block[:, dependent]) @ (block @ T)
            )
        weights = self._evaluated(jacobian(values, unknowns), n + m)
        weights = np.delete(weights, [p.parts.start for p in space.quaternions], axis=0)
        wanted = [*states, *range(size, end)]
        base, F = reduce(-J[end + 2 * m :] @ T)
        explicit = J[wanted] @ T + weights[wanted] @ base
        return _ImplicitForm(M, F, explicit, weights[wanted] @ directions, speeds)

    def numbers(self) -> Array:
        """Return y, with NaN for each entry that holds a symbol."""
        y = self._at.each(self._d.variables.y)
        return np.array([np.nan if variables([x]) else Evaluation()(x) for x in y], float)

    def warn_on_corner(self, entries: tuple[sp.Expr, ...], labels: list[str]) -> None:
        """A closed form takes the chain rule at its word, so check that at the nominal values."""
        d, v = self._d, self._d.variables
        if not (found := corner_levels(d, [*d.state_rates, *d.lower(entries)])):
            return
        dyn, numbers = self._in_numbers()
        at = Evaluation(numbers)
        if all(at.each(self._at.each(found))):
            return
        (t,), y, inputs = (np.array(at.each(self._at.each(x))) for x in ([v.t], v.y, v.inputs))
        laws = Inputs(as_compiled(dyn), inputs)
        here = jacobians(laws.compiled, t, y, laws, entries)
        _, was_mended = around_corner(here, t, y, laws, entries, labels)
        if was_mended:
            warn(
                "This state lies where the pieces of a law or a length meet, and the closed form "
                "misses a term there. Linearise the compiled model, which does not."
            )

    def _in_numbers(self) -> tuple[Dynamics, dict[Node, float]]:
        """Give each symbol its nominal value, or else an arbitrary one."""
        v, draw = self._d.variables, Probe().draw
        numbers = {x: draw() for x in (*self._symbols.values(), *v.y)}
        nominal = nominal_values(self._d.layout.model)
        unset = {p.data: numbers[p] for p in v.parameters if name_of(p.data) not in nominal}
        dyn = compile(self._eom, unset, "numpy")
        return dyn, numbers | {self._symbols[k]: float(x) for k, x in dyn.parameters.items()}

    def _reduction(self) -> tuple[Any, Any, Callable[[Any], tuple[Any, Any]]]:
        """Reduce M x + Aᵀ y = f and A x = g to Zᵀ M Z a = F, where [x, y] = base + directions a.

        Return Zᵀ M Z, the directions, and what takes columns of f and g to the base and F.
        """
        d, dependent, rows = self._d, self._dependent, self._rows
        n, m = len(d.variables.u), len(d.constraints)
        M, A = self._evaluated(d.mass_matrix, n), self._evaluated(d.constraints.matrix, n)
        particular = np.zeros((n, m), object)
        particular[np.ix_(dependent, rows)] = self.algebra.inverse(A[np.ix_(rows, dependent)])
        free = [j for j in range(n) if j not in dependent]
        Z = self.algebra.simplified((np.eye(n, dtype=object) - particular @ A)[:, free])

        def reduce(sides: Any) -> tuple[Any, Any]:
            x = particular @ sides[n:]
            excess = sides[:n] - M @ x
            return np.vstack([x, particular.T @ excess]), self.algebra.simplified(Z.T @ excess)

        return self.algebra.simplified(Z.T @ M @ Z), np.vstack([Z, -particular.T @ (M @ Z)]), reduce

    def _assemble(
        self, start: dict[Node, Scalar], given: dict[Node, Scalar], kept: list[str]
    ) -> None:
        """Choose the dependent entries, and fill in those that were not given."""
        v, c = self._d.variables, self._d.constraints
        dyn, numbers = self._in_numbers()
        # A coordinate that is just a symbol of its own stands for any value that assembles.
        free = variables(given.values()) - {*v.parameters, v.t}
        loose = {q: x for q in v.q if (x := given.get(q)) in free}
        held = {q: x for q, x in given.items() if q in v.q and q not in loose}
        t, *levels = Evaluation(numbers).each([start[v.t], *held.values()])
        y = dyn.state({q.data: x for q, x in zip(held, levels, strict=True)}, t=t)
        numbers |= {x: y[v.q.index(q)] for q, x in ({q: q for q in v.q} | loose).items()}

        self.levels = dependent_entries(
            as_compiled(dyn), t, y, kept, [name_of(x.data) for x in given]
        )
        first, self._rows = self.space.freedoms, self.levels[1].rows
        self._dependent = [i - first for i in self.levels[1].dependent]
        if self.algebra.simplified(self._evaluated([c.gaps], len(c))).any():
            start |= {v.q[i]: v.q[i] for i in self._dependent_coordinates(given)}
        dependent = [v.u[j] for j in self._dependent]
        self._at = Substitution(start | dict.fromkeys(dependent, 0))
        A = self._evaluated(c.matrix, len(v.u))[np.ix_(self._rows, self._dependent)]
        excess = self._evaluated([[c.speeds[i]] for i in self._rows], 1)
        solved = self.algebra.simplified(-self.algebra.inverse(A) @ excess)
        speeds = dict(zip(dependent, solved.flat, strict=True))
        for speed in given.keys() & speeds.keys():
            stated, needed = Evaluation(numbers).each([given[speed], speeds[speed]])
            if not np.isclose(stated, needed, rtol=1e-7, atol=1e-9):
                raise ArgumentError(
                    f"The constraints make {name_of(speed.data)!r} equal to "
                    f"{closed_forms([speeds[speed]], [])[0]}. Leave it out, or name it in "
                    "`independent=`."
                )
        self._at = Substitution(start | speeds | given)

    def _dependent_coordinates(self, given: dict[Node, Scalar]) -> list[int]:
        """Return where in q the dependent coordinates lie that were not given."""
        moved = self.space.moved_by(np.isin(range(self.space.freedoms), self.levels[0].dependent))
        return [i for i, q in enumerate(self._d.variables.q) if moved[i] and q not in given]

    def _named(self, values: Any, nodes: Sequence[Node], what: str) -> dict[Node, Scalar]:
        """Lower a mapping by name, or a sequence in order."""
        known = {name_of(x.data): x for x in nodes}
        if values is not None and not isinstance(values := by_label(values), Mapping):
            items = coercion.entries(values)
            if items is None or len(items) != len(known):
                raise ArgumentError(
                    f"Give a mapping by name, or a value for each of {listed(known)}."
                )
            values = dict(zip(known, items, strict=True))
        named = checked_by_name(values or {}, known, what)
        return {
            known[name]: self._lower(coercion.scalar(x, f"The value of {name!r}"))
            for name, x in named.items()
        }

    def _leaf(self, symbol: sp.Expr) -> Scalar:
        """A parameter is known by its name. Any other plain symbol stands for itself."""
        if not symbol.is_Symbol:
            return self._d.lower([symbol])[0]
        if symbol.name not in self._symbols:
            self._symbols[symbol.name] = self._d.graph.variable(symbol)
        return self._symbols[symbol.name]

    def _evaluated(self, rows: Sequence[Sequence[Scalar]], width: int) -> Any:
        entries = self._at.each(x for row in rows for x in row)
        return np.array(entries, object).reshape(len(rows), width)
