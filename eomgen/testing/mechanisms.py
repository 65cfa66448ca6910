"""Strategies for whole models, and for their states."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from eomgen import measure
from eomgen.equations.equations import derive, derived_model
from eomgen.errors import import_extra
from eomgen.graph.nodes import Node
from eomgen.graph.passes import Evaluation, Substitution
from eomgen.model.beams import Beam
from eomgen.model.bodies import Frame, ground
from eomgen.model.drivers import Coupling, Prescribed, Rate
from eomgen.model.joint_types import (
    Ball,
    Free,
    Gimbal,
    Revolute,
)
from eomgen.model.joints import Joint, OneAxisJoint
from eomgen.model.layout import Layout
from eomgen.model.loads import Load
from eomgen.model.model import Model
from eomgen.model.symbols import Input, State, name_of, t
from eomgen.spatial.rotations import from_quaternion
from eomgen.testing.parts import (
    AXIAL,
    CLOSING,
    bodies,
    frames,
    joints,
    loads,
    nonzero,
    plain_coordinates,
    positive,
    signed,
    vectors,
)

if TYPE_CHECKING:
    import hypothesis
    from hypothesis import strategies as st
else:
    hypothesis = import_extra("hypothesis", "testing")
    st = import_extra("hypothesis.strategies", "testing")

JointMaker = Callable[[str, Frame, Frame], "st.SearchStrategy[Joint]"]
LoadMaker = Callable[[str, Model], "st.SearchStrategy[Load]"]


@st.composite
def trees(
    draw: st.DrawFn,
    max_bodies: int = 4,
    max_loads: int = 3,
    *,
    joints: JointMaker = joints,
    loads: LoadMaker = loads,
    driven: bool = True,
) -> Model:
    """Generate unconstrained models under gravity, whose mass matrices are positive definite.

    Some have absolute angles, an input and a first-order state.

    Parameters
    ----------
    max_bodies : int, default 4
        The most bodies in a model. Each has at least one.
    max_loads : int, default 3
        The most loads in a model.
    joints : callable, optional
        `joints(name, parent, child)` returns the strategy for a joint. By default it is
        `eomgen.testing.joints`.
    loads : callable, optional
        `loads(name, model)` returns the strategy for a load. By default it is
        `eomgen.testing.loads`.
    driven : bool, default True
        Whether some models have couplings and prescribed motion.

    Returns
    -------
    SearchStrategy of Model

    Examples
    --------
    >>> from hypothesis import given, settings
    >>> from eomgen.testing import trees
    >>> @settings(max_examples=3, deadline=None, database=None)
    ... @given(trees(max_bodies=2))
    ... def test_mass_matrix_is_positive_definite(model):
    ...     dyn = eg.compile(model, backend="numpy")
    ...     q = dyn.state()[: len(dyn.coordinate_names)]
    ...     assert (np.linalg.eigvalsh(dyn.mass_matrix(q, t=0)) > 0).all()
    >>> test_mass_matrix_is_positive_definite()
    """
    model = Model("tree", gravity=[10 * g for g in draw(vectors)])
    # Absolute angles need parallel axes, which chance alone would seldom give.
    planar = {ground} if draw(st.booleans()) else set()
    for i in range(draw(st.sampled_from(range(1, max_bodies + 1)))):
        parent, body = (
            draw(st.sampled_from([*model.bodies[::-1], ground])),
            draw(bodies(f"body{i}")),
        )
        joint = draw(joints(f"joint{i}", draw(frames(parent)), draw(frames(body))))
        if parent in planar and type(joint) in AXIAL:
            joint = _about_z(draw, joint)
            planar.add(body)
        model.add(joint)
    if driven:
        _drive(draw, model)
    if draw(st.booleans()):
        control, state = Input("control"), State("lag")
        speed = measure.velocity(model.bodies[-1].center)[0]
        model.add(control, Rate(state, draw(positive) * (control - state) + draw(signed) * speed))
    for i in range(draw(st.integers(0, max_loads))):
        model.add(draw(loads(f"load{i}", model)))
    return model


@st.composite
def closed_loops(
    draw: st.DrawFn,
    trees: st.SearchStrategy[Model] | None = None,
    closing: JointMaker | None = None,
) -> Model:
    """Generate models with one closed loop, whose `initial` state meets its constraints at t = 0.

    Each is a tree with one more body, "coupler", and the joint "closing" that closes the loop.

    Parameters
    ----------
    trees : SearchStrategy of Model, optional
        By default, trees of up to three bodies and two loads.
    closing : callable, optional
        `closing(name, parent, child)` returns the strategy for that joint. By default it is any
        built-in joint but Free and Custom.

    Returns
    -------
    SearchStrategy of Model
    """
    model = draw(_small_trees if trees is None else trees).copy()
    holder = draw(st.sampled_from(model.bodies))
    other = draw(st.sampled_from([b for b in (ground, *model.bodies) if b is not holder]))
    link = draw(bodies("coupler"))
    model.add(
        draw(joints("carrier", draw(frames(holder)), draw(frames(link)), (Ball, Gimbal, Free)))
    )

    d = derived_model(derive(model)).derivation()
    v, end = d.variables, draw(frames(link))
    at = dict.fromkeys([v.t, *v.z], 0) | dict(
        zip(v.q, map(int, d.layout.space.neutral()), strict=False)
    )
    seat = draw(frames(other)) if isinstance(other, Beam) else other.origin
    pose = (d.motion.pose(seat).inverse() * d.motion.pose(end)).map(Substitution(at))
    pose = pose.map(lambda x: Evaluation()(x) if type(x) is Node else x)  # Exact where it can be.
    x, y, z = pose.position
    a, b = draw(st.permutations([seat.at(x, y, z, [list(row) for row in pose.rotation]), end]))
    # The joint is drawn before it is told to close a loop, so it needs a child fit for a tree.
    if b.body is ground or b.section is not None:
        a, b = b, a
    joint = draw(closing("closing", a, b) if closing else joints("closing", a, b, CLOSING))
    changes: dict[str, Any] = {"armature": 0} if isinstance(joint, OneAxisJoint) else {}
    model.add(replace(joint, closes_loop=True, **changes))

    model.initial = {name_of(x.data): value for x, value in at.items() if x is not v.t}
    model.initial |= _allowed_speeds(model, [float(draw(signed)) for _ in v.u])
    return model


@st.composite
def states(draw: st.DrawFn, model: Model) -> NDArray[np.float64]:
    """Generate states of a model, with entries within ±1 and unit quaternions.

    Parameters
    ----------
    model : Model
        Its constraints, if any, are ignored.

    Returns
    -------
    SearchStrategy of ndarray
        Vectors y = [q, u, z].
    """
    space = Layout(model).space
    y = np.array([draw(st.integers(-1000, 1000)) / 1000 for _ in space.names], dtype=float)
    for p in space.quaternions:
        quaternion = y[p.parts] if y[p.parts].any() else np.eye(4)[0]
        y[p.parts] = quaternion / np.linalg.norm(quaternion)
    return y


_small_trees = trees(3, 2)


def _about_z(draw: st.DrawFn, joint: Joint) -> Joint:
    """Turn a joint and its frames so that its child turns only about the parent's z."""
    changes: dict[str, Any] = {"axis": draw(st.sampled_from(["z", "-z"]))}
    for side in ("parent", "child"):
        frame, turn = getattr(joint, side), draw(st.sampled_from([0, 2, -3]))
        rotation = from_quaternion(sp.S.One, 0, 0, sp.Integer(turn))
        changes[side] = frame.body.at(*frame.position, rotation=[list(row) for row in rotation])
    if isinstance(joint, Revolute):
        changes["absolute"] = draw(st.integers(0, 2)) < 2
    return replace(joint, **changes)


def _drive(draw: st.DrawFn, model: Model) -> None:
    """Make up to two coordinates follow time, or others that come later in a random order."""
    order: list[sp.Expr] = list(draw(st.permutations(plain_coordinates(model))))
    for i in range(min(draw(st.sampled_from([0, 0, 1, 2])), len(order))):
        q, shake = order[i], draw(signed) * sp.sin(2 * t)
        if i + 1 < len(order) and draw(st.booleans()):
            a, b = (draw(st.sampled_from(order[i + 1 :])) for _ in "ab")
            law = draw(nonzero) * a + draw(signed) * sp.sin(b) / 4 + shake / 4
            model.add(Coupling(f"coupling{i}", q, law))
        else:
            model.add(Prescribed(f"motion{i}", q, shake))


def _allowed_speeds(model: Model, wanted: Sequence[float]) -> dict[str, float]:
    """Return the nearest speeds that the constraints allow; rest, if those are redundant."""
    d = derived_model(derive(model)).derivation()
    v, constraints = d.variables, d.constraints
    at = Evaluation({x: model.initial.get(name_of(x.data), 0.0) for x in (v.t, *v.q, *v.u, *v.z)})
    A = np.reshape([at.each(row) for row in constraints.matrix], (len(constraints), len(v.u)))
    b, u = np.array(at.each(constraints.speeds)), np.zeros(len(v.u))
    if np.linalg.matrix_rank(A, 1e-3) == len(A):
        u = wanted - np.linalg.pinv(A) @ (A @ wanted + b)
    else:
        hypothesis.assume(np.abs([*b, *at.each(constraints.bias)]).max() < 1e-12)
    return {name_of(x.data): float(value) for x, value in zip(v.u, u, strict=True)}
