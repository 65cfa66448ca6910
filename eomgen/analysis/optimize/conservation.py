"""Momenta that no control can change, as in a spacecraft, a diver or a falling cat.

They tie the end of a motion to its start. An end that is held in full then says some things twice,
and a solver that is given both stalls, or stops at a false optimum.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import sympy as sp

from eomgen import measure
from eomgen.analysis.optimize.given_inputs import GivenInputs
from eomgen.analysis.optimize.problem import Problem, Relation
from eomgen.codegen.program import Output, Program
from eomgen.codegen.programs import program
from eomgen.dynamics.derivation import Derivation
from eomgen.dynamics.derivatives import lower_solved
from eomgen.errors import EomgenError
from eomgen.model.bodies import ground
from eomgen.model.contact import Contact
from eomgen.model.loads import Actuator
from eomgen.model.quantities import flatten
from eomgen.model.symbols import name_of, t
from eomgen.model.whole_motion import Final, Initial
from eomgen.numerics.arrays import Array
from eomgen.runtime.assembly import Assembly
from eomgen.runtime.inputs import Inputs

CONSERVED = "The conservation of momentum"  # The title of such rows. The solver never sees them.
SAMPLES = 12
ROUNDING = 1e-10


def add_conservation(problem: Problem, given: GivenInputs) -> None:
    """Add those laws as relations, and let the conditions that they may imply be left out."""
    layout, space = problem.compiled.layout, problem.compiled.space
    is_tied = problem.held[1] or any(x.expression.has(Final) for x in problem.relations)
    if not (layout.u and is_tied) or _is_driven(problem) or layout.model.parts_of(Contact):
        return
    laws = []
    with suppress(EomgenError), np.errstate(all="ignore"):
        laws = list(_laws(problem, given))
    if laws:
        symbols = [*layout.q, *layout.u, *layout.z]
        is_linear = ~space.turning  # In the laws, which so leave them no second solution.
        is_linear[space.speeds], is_linear[space.first_order] = True, False
        for x in np.compress(is_linear, symbols):
            if (name := name_of(x)) in problem.held[1]:
                problem.released.add(name)
                held = Final(x) - problem.held[1][name]
                problem.relations.append(Relation(f"{name!r} in `end`", held, True))
        problem.relations += [Relation(CONSERVED, x, True) for x in laws]
        problem.conserves = True


def _is_driven(problem: Problem) -> bool:
    """Say whether there is a control for each speed, or for each joint on the ground."""
    layout, controls = problem.compiled.layout, problem.controls
    driven = {id(x.on) for x in layout.model.parts_of(Actuator) if x.name in controls}
    roots = {id(x) for x in layout.model.joints if x.parent.body is ground}
    return roots <= driven or (len(controls) >= len(layout.u) and not layout.z)


def _laws(problem: Problem, given: GivenInputs) -> Iterator[sp.Expr]:
    """Yield one for each component of momentum whose rate is a constant, such as the weight."""
    rates, noise, weights = _sampled(problem, given)
    duration, centre = Final(t) - Initial(t), measure.center_of_mass()
    for i, h in enumerate(_momenta()):
        kind = slice(0, 3) if i < 3 else slice(3, 6)
        rate = rates[noise[:, i].argmin(), i]
        is_constant = (np.abs(rates[:, i] - rate) <= noise[:, kind].max(axis=1)).all()
        if is_constant and weights[i] > ROUNDING * weights[kind].max():
            rate = 0 if abs(rate) <= noise[:, kind].max(axis=1).min() else float(f"{rate:.12g}")
            yield Final(h) - Initial(h) - rate * duration
            if i >= 3 and not problem.compiled.layout.changing:  # The centre's acceleration too.
                x, speed = centre[i - 3], centre[i - 3].diff(t)
                yield Final(x) - Initial(x) - duration * (Initial(speed) + Final(speed)) / 2


def _sampled(problem: Problem, given: GivenInputs) -> tuple[Array, ...]:
    """Return the rates at random states, their rounding, and how much the speeds count in each."""
    compiled, span, random = problem.compiled, problem.span, np.random.default_rng(0)
    space, duration = compiled.space, span.shortest or min(span.longest, 1)
    times = span.start + duration * random.uniform(size=SAMPLES)
    y = np.tile(space.neutral(), (SAMPLES, 1))
    for k, held in enumerate(problem.held):
        y[k :: k + 1, [space.names.index(name) for name in held]] = list(held.values())
    steps = compiled.scales * random.uniform(-1, 1, y.shape)
    steps[:, space.speeds] /= duration
    y += steps
    space.complete(y, np.zeros(len(space), bool))
    if compiled.layout.constraint_parts:
        for time, state in zip(times, y, strict=True):
            Assembly(compiled, time).solve_nearby(state, np.zeros(len(space), bool))
    values, fractions = compiled.values, random.uniform(size=SAMPLES) / 10
    own = enumerate(x for x in map(name_of, problem.unknown) if x in values)
    changed = problem.at({x: values[x] + (values[x] or 1) * fractions / (k + 1) for k, x in own})
    # In any units, the controls count at the largest size, and swamp nothing at the least.
    sizes = np.append(0, np.logspace(-6, 12, SAMPLES - 1))
    controls = {x: sizes * random.uniform(0.5, 1, SAMPLES) for x in problem.controls}
    inputs = Inputs(changed, given.with_controls(controls))(times, y)
    stops = np.zeros(len(compiled.layout.forces))  # A rigid limit is a bound, and bears no load.
    found = changed.routine(_terms, backend=compiled.aside).outputs(times, y, inputs, stops)
    parts = np.dstack([found["A"] * found["udot"][:, None], found["drift"]])
    weights = np.abs(found["A"] * steps[:, None, space.speeds]).max(axis=(0, 2))
    return parts.sum(axis=2), ROUNDING * np.abs(parts).max(axis=2), weights


def _terms(d: Derivation) -> Program:
    """The momenta change at the rate A u' + drift."""
    terms = {
        "A": measure.centroidal_map(),
        "drift": measure.drift(sp.Matrix(_momenta())),
        "udot": [u.diff(t) for u in d.layout.u],
    }
    outputs = {}
    for name, term in terms.items():
        entries, shape = flatten(term, len(d.layout.u))
        values = d.substitute_accelerations(lower_solved(d, entries, "A momentum"))
        outputs[name] = Output(values, shape)
    return program(d, "momenta", "t y inputs forces", outputs)


def _momenta() -> list[sp.Expr]:
    return [*measure.angular_momentum(), *measure.linear_momentum()]
