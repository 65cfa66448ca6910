"""What a still picture is of: a model in numbers, and one state of it."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from eomgen.equations.equations import Equations, derive, derived_model
from eomgen.equations.stages import equations_with_bodies
from eomgen.errors import ArgumentError, SolverError
from eomgen.model import shapes
from eomgen.model.bodies import Body
from eomgen.model.joint_types import Weld
from eomgen.model.layout import Layout
from eomgen.model.model import Model
from eomgen.model.parts import Part, mentions
from eomgen.model.rewrite import Rewriter
from eomgen.model.symbols import name_of
from eomgen.model.visuals import Visual
from eomgen.numerics.arguments import finite, sized, whole_or_named
from eomgen.numerics.arrays import Array
from eomgen.runtime.dynamics import Dynamics, compile

TRIES = 8  # Sets of made-up values, to find one with which the loops close.


class _Stilled(Rewriter):
    """Makes each undefined motion a parameter of the same name, which can be given a value."""

    def __init__(self, undefined: list[sp.Expr]) -> None:
        super().__init__()
        self.parameters = {x: sp.Symbol(x.name, real=True) for x in undefined}

    def symbol(self, old: sp.Expr) -> sp.Expr:
        return self.parameters.get(old, old)


def in_numbers(stage: Model | Equations | Dynamics) -> Dynamics:
    """Compile to NumPy. A parameter with no value gets one that gives a plausible picture."""
    if isinstance(stage, Dynamics):
        return compile(equations_with_bodies(stage.equations), stage.parameters, "numpy")
    equations = equations_with_bodies(stage)
    stilled = _Stilled(derived_model(equations).layout.undefined)
    if stilled.parameters:
        equations = derive(stilled.model(equations.model))
    valued = set(map(name_of, equations.model.values))
    typical = _typical_values(equations.model) | dict.fromkeys(stilled.parameters.values(), 0.5)
    missing = {x: typical.get(x, 1) for x in equations.parameters if name_of(x) not in valued}
    random = np.random.default_rng(0)
    for attempt in range(TRIES if missing else 0):
        factors = np.exp(random.normal(0, 0.6 * bool(attempt), len(missing)))
        values = {x: value * k for (x, value), k in zip(missing.items(), factors, strict=True)}
        dynamics = compile(equations, values, "numpy")
        with suppress(SolverError):
            if not dynamics.batch_shape:
                dynamics.state()
            return dynamics
    return compile(equations, missing, "numpy")


def _typical_values(model: Model) -> dict[sp.Expr, float]:
    """Return values for the parameters that look wrong as 1. The later of two roles wins."""
    frames = [x for joint in model.joints for x in (joint.parent, joint.child)]
    solids = [getattr(part, x, None) for part in model.parts for x in "ab"]
    solids += [x.shape for x in model.parts_of(Visual)]
    ellipsoids = [x for x in solids if isinstance(x, shapes.Ellipsoid)]
    gyration = [x / b.mass for b in model.bodies if b.mass for x in b.inertia if x.has(sp.Pow)]
    roles = [
        (0.1, [body.inertia for body in model.bodies]),
        (1, gyration),
        (1, [body.mass for body in model.bodies]),
        (0.5, [body.com for body in model.bodies]),
        (1, [x.position for x in frames]),
        (0.4, [x.rotation for x in frames]),
        (0.3, [getattr(x, "radius", sp.S.Zero) for x in solids]),
        (1, [x.radius for x in solids if x and shapes.is_hollow(x)]),
        (0.08, [x.tube for x in solids if isinstance(x, shapes.Torus)]),
        *((value, [x.sizes[i] for x in ellipsoids]) for i, value in enumerate((0.6, 0.4, 0.3))),
    ]
    return {x: value for value, held in roles for e in held for x in e.free_symbols}


def one_state(dynamics: Dynamics, y: Mapping[Any, Any] | ArrayLike | None) -> Array:
    """Check a user's `y`. None is the model's start."""
    y = whole_or_named(y, dynamics.state_names, "`y`")
    if y is None or isinstance(y, Mapping):
        y = dynamics.state(y)
    state = sized(finite(y, "`y`"), len(dynamics.state_names), "`y`", dynamics.state_names)
    if state.ndim > 1 or dynamics.batch_shape:
        raise ArgumentError("A diagram shows one state, with one set of values. Pick one member.")
    return state


def massless_tips(layout: Layout, kept: Iterable[Body] = ()) -> set[Body]:
    """Return the massless tips that are only welded on, such as a robot's tool frame."""
    welds = {joint for joint in layout.tree if isinstance(joint, Weld)}
    parts = [part for part in layout.model.parts_of(Part) if part not in welds]
    parts = [part for part in parts if not isinstance(part, Visual)]
    busy = {x for part in parts for x in mentions(part) if isinstance(x, Body)} | {*kept}
    for body, joint in ((joint.child.body, joint) for joint in reversed(layout.tree)):
        if body in busy or body.mass != 0 or any(body.inertia):
            busy |= {body, joint.parent.body}
    return layout.parent_joint.keys() - busy
