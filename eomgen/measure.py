"""Quantities of the motion, for use in loads, constraints, events and outputs.

Each function returns a SymPy scalar or matrix that the engine resolves. Motion is always seen from
the ground: `axes` only says in which frame the components are written, and `relative_to` subtracts
that frame's own quantity.
"""

import math
import re
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import sympy as sp

from eomgen.errors import ModelError
from eomgen.graph.payload import Payload
from eomgen.model import coercion
from eomgen.model.beams import Beam
from eomgen.model.bodies import MEAN, Body, Frame, FrameLike, ground
from eomgen.model.bodies import frame as _frame
from eomgen.model.coercion import ScalarLike, VectorLike
from eomgen.model.constraints import ConstraintPart
from eomgen.model.contact import Contact
from eomgen.model.curves.base import bounded
from eomgen.model.joints import Joint
from eomgen.model.loads import Load, extent, line
from eomgen.model.muscles import Muscle
from eomgen.model.paths import Path
from eomgen.model.quantities import Jacobian, Quantity
from eomgen.model.whole_motion import Final, Initial, Integral, WholeMotion

__all__ = [
    "acceleration",
    "angular_acceleration",
    "angular_momentum",
    "angular_velocity",
    "bending_moment",
    "center_of_mass",
    "centroidal_map",
    "distance",
    "drift",
    "energy",
    "euler_angles",
    "fiber_length",
    "fiber_velocity",
    "final",
    "inertia",
    "initial",
    "integral",
    "jacobian",
    "kinetic_energy",
    "length",
    "linear_momentum",
    "metabolic_rate",
    "moment_arm",
    "muscle_force",
    "orientation",
    "position",
    "potential_energy",
    "power",
    "reaction",
    "resultant",
    "velocity",
]

_GIMBAL_LOCK = 1e-14  # In rad. Any nearer, and only rounding tells the outer angles apart.

Bodies = Body | Iterable[Body] | None
PointLike = FrameLike | VectorLike  # A frame, or a position in the ground.


class Wrench(NamedTuple):
    """A force, and a moment about a point that the function which returns it states.

    Attributes
    ----------
    force : sympy.Matrix, shape (3, 1)
        In N.
    moment : sympy.Matrix, shape (3, 1)
        In N m.
    """

    force: sp.ImmutableMatrix
    moment: sp.ImmutableMatrix


def position(
    frame: FrameLike, axes: FrameLike = ground, relative_to: FrameLike = ground
) -> sp.ImmutableMatrix:
    """The position of a frame's origin.

    Parameters
    ----------
    frame : Frame or Body
        A body stands for the frame at its origin. Its mass centre is `body.center`.
    axes : Frame or Body, default ground
        The frame in whose axes the components are written.
    relative_to : Frame or Body, default ground
        The vector starts at this frame's origin.

    Returns
    -------
    sympy.Matrix, shape (3, 1)
        In m.

    Examples
    --------
    >>> model = eg.models.load("bar_pendulum")  # A uniform bar, at theta from hanging.
    >>> eom, bar = eg.derive(model), model["bar"]
    >>> eom.closed_form(measure.position(bar.center)).T
    Matrix([[l*sin(theta(t))/2, -l*cos(theta(t))/2, 0]])
    """
    return _of_frame("position", frame, axes, relative_to).matrix()


def velocity(
    frame: FrameLike, axes: FrameLike = ground, relative_to: FrameLike = ground
) -> sp.ImmutableMatrix:
    """The velocity of a frame's origin, seen from the ground.

    Parameters
    ----------
    frame : Frame or Body
        A body stands for the frame at its origin. Its mass centre is `body.center`.
    axes : Frame or Body, default ground
        The frame in whose axes the components are written.
    relative_to : Frame or Body, default ground
        A frame whose own value, also seen from the ground, is subtracted.

    Returns
    -------
    sympy.Matrix, shape (3, 1)
        In m/s.

    Examples
    --------
    >>> model = eg.models.load("bar_pendulum")  # A uniform bar, at theta from hanging.
    >>> eom, bar = eg.derive(model), model["bar"]
    >>> eom.closed_form(measure.velocity(bar.center, axes=bar)).T
    Matrix([[l*Derivative(theta(t), t)/2, 0, 0]])
    """
    return _of_frame("velocity", frame, axes, relative_to).matrix()


def acceleration(
    frame: FrameLike, axes: FrameLike = ground, relative_to: FrameLike = ground
) -> sp.ImmutableMatrix:
    """The acceleration of a frame's origin, seen from the ground.

    Parameters
    ----------
    frame : Frame or Body
        A body stands for the frame at its origin. Its mass centre is `body.center`.
    axes : Frame or Body, default ground
        The frame in whose axes the components are written.
    relative_to : Frame or Body, default ground
        A frame whose own value, also seen from the ground, is subtracted.

    Returns
    -------
    sympy.Matrix, shape (3, 1)
        In m/s². It is zero at rest, unlike an accelerometer's reading.
    """
    return _of_frame("acceleration", frame, axes, relative_to).matrix()


def angular_velocity(
    frame: FrameLike, axes: FrameLike = ground, relative_to: FrameLike = ground
) -> sp.ImmutableMatrix:
    """The angular velocity of a frame.

    Parameters
    ----------
    frame : Frame or Body
        A body stands for the frame at its origin. Its mass centre is `body.center`.
    axes : Frame or Body, default ground
        The frame in whose axes the components are written.
    relative_to : Frame or Body, default ground
        A frame whose own value, also seen from the ground, is subtracted.

    Returns
    -------
    sympy.Matrix, shape (3, 1)
        In rad/s.
    """
    return _of_frame("angular_velocity", frame, axes, relative_to).matrix()


def angular_acceleration(
    frame: FrameLike, axes: FrameLike = ground, relative_to: FrameLike = ground
) -> sp.ImmutableMatrix:
    """The angular acceleration of a frame, seen from the ground.

    Parameters
    ----------
    frame : Frame or Body
        A body stands for the frame at its origin. Its mass centre is `body.center`.
    axes : Frame or Body, default ground
        The frame in whose axes the components are written.
    relative_to : Frame or Body, default ground
        A frame whose own value, also seen from the ground, is subtracted.

    Returns
    -------
    sympy.Matrix, shape (3, 1)
        In rad/s².
    """
    return _of_frame("angular_acceleration", frame, axes, relative_to).matrix()


def orientation(
    frame: FrameLike, axes: FrameLike = ground, relative_to: FrameLike = ground
) -> sp.ImmutableMatrix:
    """The rotation matrix of a frame.

    Parameters
    ----------
    frame : Frame or Body
    axes, relative_to : Frame or Body, default ground
        The reference frame. Here the two mean the same, so give only one.

    Returns
    -------
    sympy.Matrix, shape (3, 3)
        Its columns are the frame's axes, written in those of the reference frame.
    """
    frame, axes, other = _of_frame("orientation", frame, axes, relative_to).args
    references = {axes, other} - {ground.origin}
    if len(references) > 1:
        raise ModelError("For orientation(), `axes` and `relative_to` mean the same. Give one.")
    return Quantity("orientation", (frame, *(references or [ground.origin]))).matrix(3, 3)


def euler_angles(frame: FrameLike, axes: str = "zyx") -> sp.ImmutableMatrix:
    """The body-fixed (intrinsic) angles of a frame's attitude in the ground.

    `rotation(axes, *angles)` is the frame's `orientation`. SciPy's `Rotation.as_euler` gives the
    same angles for `axes` in capitals.

    Parameters
    ----------
    frame : Frame or Body
    axes : str, default "zyx"
        Three of x, y and z, with no two neighbours alike. The default gives yaw, pitch and roll.

    Returns
    -------
    sympy.Matrix, shape (3, 1)
        In rad. The first and last are within ±π, and jump there. The second is within ±π/2, or
        from 0 to π if the first and last axes are alike. At those ends (gimbal lock) the last angle
        is zero, and the angles have no derivative.

    Examples
    --------
    >>> model, top = eg.Model("top"), eg.Body("top", inertia=1)
    >>> model.add(eg.Gimbal("turn", eg.ground, top, axes="zxz"))
    >>> dyn = eg.compile(model, backend="numpy")
    >>> dyn.function(measure.euler_angles(top))(0, dyn.state(turn_1=0.5, turn_2=0.25)).round(6) + 0
    array([0.5 , 0.  , 0.25])
    """
    if not isinstance(axes, str) or not re.fullmatch(r"([xyz])(?!\1)([xyz])(?!\2)[xyz]", axes):
        raise ModelError(
            'The `axes` of euler_angles() must be three small letters such as "zyx" or "zxz", with '
            f"no two neighbours alike, not {axes!r:.200}. The turns are always body-fixed."
        )
    R = orientation(_frame(frame, "The `frame` of euler_angles()"))
    i, j, k = map("xyz".index, axes)
    other, hand = 3 - i - j, 1 if (j - i) % 3 == 1 else -1
    atan2 = partial(sp.atan2, evaluate=False)

    # The last angle's sine and cosine, times a length that vanishes at gimbal lock.
    sine, cosine = (R[i, j], hand * R[i, other]) if k == i else (-hand * R[i, j], R[i, i])
    length = sp.sqrt(sine**2 + cosine**2)
    middle = atan2(length, R[i, i]) if k == i else atan2(hand * R[i, k], length)

    # The first angle is read once the last turn is undone. Near lock rounding spoils each, but this
    # way their errors cancel in the attitude.
    def first(middle_axis: sp.ImmutableMatrix) -> sp.Expr:
        return atan2(hand * middle_axis[other], middle_axis[j])

    across = R * coercion.EYE[:, j].cross(coercion.EYE[:, k])
    free = first(cosine * R[:, j] + sine * across), atan2(sine, cosine)
    is_locked = sp.Lt(sine**2 + cosine**2, _GIMBAL_LOCK**2, evaluate=False)
    a, c = (
        sp.Piecewise((locked, is_locked), (angle, True))
        for locked, angle in zip((first(R[:, j]), 0), free, strict=True)
    )
    return sp.ImmutableMatrix([a, middle, c])


def jacobian(
    frame: FrameLike,
    axes: FrameLike = ground,
    relative_to: FrameLike = ground,
    *,
    speeds: Iterable[sp.Expr] | None = None,
) -> Any:
    """The geometric Jacobian of a frame: (angular velocity, velocity) differentiated by the speeds.

    Parameters
    ----------
    frame : Frame or Body
        A body stands for the frame at its origin. Its mass centre is `body.center`.
    axes : Frame or Body, default ground
        The frame in whose axes the components are written.
    relative_to : Frame or Body, default ground
        A frame whose own value, also seen from the ground, is subtracted.
    speeds : sequence of Expr, optional
        The speeds that make the columns. By default, all the model's.

    Returns
    -------
    sympy.MatrixExpr, shape (6, speeds)
        Three angular rows, then three linear rows for the frame's origin. Without `speeds` its
        width is unknown until a model resolves it. With them it is a plain matrix.

    Examples
    --------
    >>> model = eg.models.load("bar_pendulum")  # A uniform bar, at theta from hanging.
    >>> eom, bar = eg.derive(model), model["bar"]
    >>> eom.closed_form(measure.jacobian(bar.center, axes=bar)).T
    Matrix([[0, 0, 1, l/2, 0, 0]])
    """
    if speeds is None:
        return Jacobian(Payload(_of_frame("jacobian", frame, axes, relative_to)))
    twist = [*angular_velocity(frame, axes, relative_to), *velocity(frame, axes, relative_to)]
    columns = list(speeds) if isinstance(speeds, Iterable | sp.MatrixBase) else [speeds]
    if not all(isinstance(x, sp.Expr) and x.free_symbols for x in columns):
        raise ModelError(f"`speeds` must be symbols, such as joint.u, not {speeds!r:.200}.")
    return sp.ImmutableMatrix(6, len(columns), lambda i, j: twist[i].diff(columns[j]))


def centroidal_map(of: Bodies = None, *, axes: FrameLike = ground) -> Any:
    """The centroidal momentum matrix: the momenta of some bodies, differentiated by the speeds.

    Parameters
    ----------
    of : Body or sequence of Body, optional
        By default, the whole model.
    axes : Frame or Body, default ground
        The frame in whose axes the components are written.

    Returns
    -------
    sympy.MatrixExpr, shape (6, speeds)
        Three rows of angular momentum about their mass centre, then three of linear momentum.

    Examples
    --------
    >>> eg.derive(eg.models.load("bar_pendulum")).closed_form(measure.centroidal_map())[2]
    l**2*m/12
    """
    return Jacobian(Payload(Quantity("centroidal_map", (_bodies(of), _axes(axes)))))


def drift(expression: Any) -> Any:
    """The rate of an expression when no speed changes: its rate at u' = 0.

    Of a velocity J u, it is the term J' u that a task-space controller needs.

    Parameters
    ----------
    expression : Expr, Matrix or list of Expr
        In positions, speeds and measures of those.

    Returns
    -------
    Expr or sympy.Matrix
        In the same shape, with a list as a column.

    Examples
    --------
    >>> model = eg.models.load("bar_pendulum")
    >>> inward = measure.drift(measure.velocity(model["bar"].center))
    >>> eg.derive(model).closed_form(inward[1])
    l*cos(theta(t))*Derivative(theta(t), t)**2/2
    """
    if isinstance(expression, sp.MatrixExpr) and not isinstance(expression, sp.MatrixBase):
        raise ModelError(f"{expression} has no size yet. Take the drift of the velocity itself.")
    if isinstance(expression, sp.MatrixBase):
        return sp.ImmutableMatrix(expression).applyfunc(drift)
    if isinstance(expression, list | tuple):
        return sp.ImmutableMatrix([drift(x) for x in expression])
    return Quantity("drift", (coercion.scalar(expression, "The expression of drift()"),)).matrix(1)[
        0
    ]


def distance(a: FrameLike, b: FrameLike) -> sp.Expr:
    """The distance between the origins of two frames.

    Parameters
    ----------
    a, b : Frame or Body

    Returns
    -------
    Expr
        In m.
    """
    return Quantity("distance", tuple(_frame(f, "Each end of distance()") for f in (a, b))).scalar()


def length(path: Path | Muscle) -> sp.Expr:
    """The length of a path, with any wrapping.

    Parameters
    ----------
    path : Path or Muscle
        For a muscle, this is the length of the whole muscle-tendon unit.

    Returns
    -------
    Expr
        In m.
    """
    if not isinstance(path, Path | Muscle):
        raise ModelError(f"length() needs a Path or a Muscle, not {path!r}.")
    return extent(path.on if isinstance(path, Muscle) else path)


def moment_arm(path: Path | Muscle, about: Joint | sp.Expr) -> sp.Expr:
    """The moment arm of a path, -dL/dq: the generalised force of a unit tension.

    Couplings are followed. The model's other coordinates are held still, even those that a closed
    loop or a Constraint ties to this one.

    Parameters
    ----------
    path : Path or Muscle
    about : joint, coordinate or speed
        A one-axis joint, one of a joint's `.coordinates`, or one of its `.speeds`, as for a Ball.

    Returns
    -------
    Expr
        In m about an angle, and a pure number along a translation. It is positive where tension
        tends to increase the coordinate.

    Examples
    --------
    >>> model, lever = eg.Model("lever"), eg.Body("lever", inertia=1)
    >>> model.add(eg.Revolute("hinge", eg.ground, lever, axis="z"))
    >>> cable = eg.Path(eg.ground.at(0.05, 1), lever.at(0.05))  # At right angles to the lever.
    >>> dyn = eg.compile(model, backend="numpy")
    >>> print(dyn.function(measure.moment_arm(cable, model["hinge"]))(0, dyn.state()).round(6))
    0.05
    """
    on = about if isinstance(about, sp.Derivative) else line(about, "The `about` of moment_arm()")
    if isinstance(on, Path):
        raise ModelError("moment_arm() takes the path first, and then a joint or a coordinate.")
    symbol = on.coordinates[0] if isinstance(on, Joint) else on
    return Quantity("moment_arm", (length(path), symbol)).scalar()


def muscle_force(muscle: Muscle) -> sp.Expr:
    """The tension in a muscle's tendon.

    Parameters
    ----------
    muscle : Muscle

    Returns
    -------
    Expr
        In N, and never negative.
    """
    return _of_muscle("muscle_force", muscle)


def fiber_length(muscle: Muscle) -> sp.Expr:
    """The length of a muscle's fibres.

    Parameters
    ----------
    muscle : Muscle

    Returns
    -------
    Expr
        In m, along the fibres.
    """
    return _of_muscle("fiber_length", muscle)


def fiber_velocity(muscle: Muscle) -> sp.Expr:
    """The rate of change of a muscle's fibre length.

    Parameters
    ----------
    muscle : Muscle

    Returns
    -------
    Expr
        In m/s: positive while the fibres lengthen.
    """
    return _of_muscle("fiber_velocity", muscle)


def metabolic_rate(muscle: Muscle, aerobic: ScalarLike = 1.5) -> sp.Expr:
    """The rate at which a muscle uses energy: its heat, and the work of its active fibres.

    This is the model of Umberger 2010 (J. R. Soc. Interface 7:1329) as changed by Uchida, Hicks,
    Dembia and Delp 2016 (PLoS ONE 11:e0150378), which is that of OpenSim's probe.

    Parameters
    ----------
    muscle : Muscle
        Its `slow_twitch` and `specific_tension` count.
    aerobic : float or Expr, default 1.5
        The factor on heat: 1.5 for steady exercise, and 1 for a brief effort.

    Returns
    -------
    Expr
        In W, and never negative. It leaves out the body's basal rate, of about 1.2 W/kg.
    """
    factor = bounded(aerobic, "The `aerobic` of metabolic_rate()", 0, math.inf)
    return _of_muscle("metabolic_rate", muscle, factor)


def power(part: Load | Joint) -> sp.Expr:
    """The rate at which a load does work, or a joint's reaction does on its relative motion.

    Parameters
    ----------
    part : load or joint
        A joint's power includes that of the actuators, springs and dampers on it.

    Returns
    -------
    Expr
        In W: positive while it adds energy to the bodies.
    """
    if not isinstance(part, Load | Joint):
        raise ModelError(f"power() needs a load or a joint, not {part!r}.")
    return Quantity("power", (part,)).scalar()


def center_of_mass(of: Bodies = None, *, axes: FrameLike = ground) -> sp.ImmutableMatrix:
    """The position of the mass centre of some bodies, from the ground's origin.

    Parameters
    ----------
    of : Body or sequence of Body, optional
        By default, all the model's bodies.
    axes : Frame or Body, default ground
        The frame in whose axes the components are written.

    Returns
    -------
    sympy.Matrix, shape (3, 1)
        In m.
    """
    return Quantity("center_of_mass", (_bodies(of), _axes(axes))).matrix()


def linear_momentum(of: Bodies = None, *, axes: FrameLike = ground) -> sp.ImmutableMatrix:
    """The linear momentum of some bodies.

    Parameters
    ----------
    of : Body or sequence of Body, optional
        By default, all the model's bodies.
    axes : Frame or Body, default ground
        The frame in whose axes the components are written.

    Returns
    -------
    sympy.Matrix, shape (3, 1)
        In kg m/s.
    """
    return Quantity("linear_momentum", (_bodies(of), _axes(axes))).matrix()


def angular_momentum(
    of: Bodies = None, *, about: PointLike = None, axes: FrameLike = ground
) -> sp.ImmutableMatrix:
    """The angular momentum of some bodies about a point.

    Velocities are those seen from the ground, even where the point moves.

    Parameters
    ----------
    of : Body or sequence of Body, optional
        By default, all the model's bodies.
    about : Frame, Body or 3-vector, optional
        A frame's origin, or a position in ground coordinates. By default, the bodies' mass centre.
    axes : Frame or Body, default ground
        The frame in whose axes the components are written.

    Returns
    -------
    sympy.Matrix, shape (3, 1)
        In kg m²/s.

    Examples
    --------
    >>> model = eg.models.load("bar_pendulum")  # A uniform bar, at theta from hanging.
    >>> eom, bar = eg.derive(model), model["bar"]
    >>> eom.closed_form(measure.angular_momentum(about=eg.ground)[2])
    l**2*m*Derivative(theta(t), t)/3
    """
    return Quantity("angular_momentum", (_bodies(of), _point(about), _axes(axes))).matrix()


def inertia(
    of: Bodies = None, *, about: PointLike = None, axes: FrameLike = ground
) -> sp.ImmutableMatrix:
    """The inertia tensor of some bodies about a point, in their current pose.

    Parameters
    ----------
    of : Body or sequence of Body, optional
        By default, all the model's bodies.
    about : Frame, Body or 3-vector, optional
        A frame's origin, or a position in ground coordinates. By default, the bodies' mass centre.
    axes : Frame or Body, default ground
        The frame in whose axes the components are written.

    Returns
    -------
    sympy.Matrix, shape (3, 3)
        In kg m². Its off-diagonal entries are minus the integrals of xy, xz and yz.
    """
    return Quantity("inertia", (_bodies(of), _point(about), _axes(axes))).matrix(3, 3)


def kinetic_energy(of: Bodies = None) -> sp.Expr:
    """The kinetic energy of some bodies, with that of their joints' armatures.

    Parameters
    ----------
    of : Body or sequence of Body, optional
        By default, all the model's bodies.

    Returns
    -------
    Expr
        In J.
    """
    return Quantity("kinetic_energy", (_bodies(of),)).scalar()


def potential_energy(of: Bodies = None) -> sp.Expr:
    """The potential energy. That of gravity is zero at the ground's origin.

    Parameters
    ----------
    of : Body or sequence of Body, optional
        By default, the whole model. Only then does the energy stored in springs, potentials and
        compliant contacts and limits count. A beam's strain energy counts with the beam.

    Returns
    -------
    Expr
        In J.
    """
    return Quantity("potential_energy", (_bodies(of),)).scalar()


def energy(of: Bodies = None) -> sp.Expr:
    """The total mechanical energy: `kinetic_energy` plus `potential_energy`.

    Parameters
    ----------
    of : Body or sequence of Body, optional
        By default, the whole model. Only then does the energy stored in springs, potentials and
        compliant contacts and limits count. A beam's strain energy counts with the beam.

    Returns
    -------
    Expr
        In J.

    Examples
    --------
    >>> model = eg.models.load("bar_pendulum")  # A uniform bar, at theta from hanging.
    >>> eom, bar = eg.derive(model), model["bar"]
    >>> eom.closed_form(measure.energy()).expand()
    -g*l*m*cos(theta(t))/2 + l**2*m*Derivative(theta(t), t)**2/6
    """
    bodies = _bodies(of)
    return kinetic_energy(bodies) + potential_energy(bodies)


def reaction(part: Joint | ConstraintPart | Contact | Frame, axes: FrameLike = ground) -> Wrench:
    """The force and moment that a joint, a constraint, a contact or a cross-section carries.

    It depends on the accelerations. A load may hold it, as friction does, and a constraint may not.

    Parameters
    ----------
    part : joint, Rolling, Constraint, Contact or Frame
        For a joint: all that the parent exerts on the child, about the child's joint frame. That
        includes the actuators, springs, dampers and limits on the joint, but not those on a Path.

        For Rolling: on the wheel, at the contact point. For a Contact: on `b`, about the centre of
        pressure.

        For a Constraint: on the last of the model's bodies that it acts on, about the frame that it
        names there, or else about that body's joint.

        For `beam.at(s)`: what the beam before s exerts on the rest, about that frame. Loads and
        joints at s itself belong to the rest.
    axes : Frame or Body, default ground
        The frame in whose axes the components are written.

    Returns
    -------
    Wrench
        Its `.force`, in N, and `.moment`, in N m.

    Examples
    --------
    >>> beam = eg.models.load("cantilever")  # A uniform bar, welded to a wall.
    >>> eom, wall = eg.derive(beam), measure.reaction(beam["wall"])
    >>> eom.closed_form(wall.force).T, eom.closed_form(wall.moment).T
    (Matrix([[0, g*m, 0]]), Matrix([[0, 0, g*l*m/2]]))
    """
    is_cut = isinstance(part, Frame) and isinstance(part.body, Beam) and part.section is not MEAN
    if not (is_cut or isinstance(part, Joint | ConstraintPart | Contact)):
        hint = " Use its .effort." if hasattr(part, "effort") else ""
        raise ModelError(
            f"reaction() needs a joint, constraint or contact, or beam.at(s), not {part!r}.{hint}"
        )
    return _wrench(Quantity("reaction", (part, _axes(axes))))


def bending_moment(beam: Beam, distance: ScalarLike) -> sp.ImmutableMatrix:
    """The moment that the part of a beam beyond a cross-section exerts on the part before it.

    It comes from the balance of that part, so it is accurate with few modes, and it depends on the
    accelerations. `reaction(beam.at(distance))` also has the shear and axial forces.

    Parameters
    ----------
    beam : Beam
    distance : float or Expr
        Of the cross-section from the root, in m.

    Returns
    -------
    sympy.Matrix, shape (3, 1)
        In the cross-section's axes, in N m: the torque, and then -EI w'' and EI v'', where v and w
        are the deflections along y and z.

    Examples
    --------
    >>> m, L, g = sp.symbols("m L g", positive=True)
    >>> shelf, model = eg.Beam("shelf", L, m), eg.Model("shelf", gravity=(0, -g, 0))
    >>> model.add(eg.Weld("wall", eg.ground, shelf))
    >>> eg.derive(model).closed_form(measure.bending_moment(shelf, L / 2)[2])
    -L*g*m/8
    """
    if not isinstance(beam, Beam):
        raise ModelError(f"bending_moment() needs a Beam, not {beam!r}.")
    cut = beam.at(distance)
    return -reaction(cut, cut).moment


def resultant(
    loads: Load | Iterable[Load], *, about: PointLike = ground, axes: FrameLike = ground
) -> Wrench:
    """The single force and moment that are equivalent to some loads.

    Gravity is left out, and so is whatever the loads exert on the ground.

    Parameters
    ----------
    loads : load or sequence of loads
        Such as `Force` and `Torque`. Efforts along a joint or a path are refused.
    about : Frame, Body or 3-vector, default ground
        The point for the moment: a frame's origin, or a position in ground coordinates.
    axes : Frame or Body, default ground
        The frame in whose axes the components are written.

    Returns
    -------
    Wrench
        Its `.force`, in N, and `.moment`, in N m.
    """
    given = tuple(loads) if isinstance(loads, Iterable) else (loads,)
    if not all(isinstance(load, Load) for load in given):
        raise ModelError(f"resultant() needs loads, such as Force and Torque, not {loads!r}.")
    point = _point(ground if about is None else about)
    return _wrench(Quantity("resultant", (given, point, _axes(axes))))


def initial(expression: Any) -> Any:
    """The value of an expression at the start of a motion, for `optimize`.

    Parameters
    ----------
    expression : Expr, or a matrix or list of them
        It may hold states, inputs, parameters, measures and `eomgen.t`.

    Returns
    -------
    Expr or Matrix
        For a cost or a constraint.
    """
    return _of_whole_motion(Initial, expression)


def final(expression: Any) -> Any:
    """The value of an expression at the end of a motion, for `optimize`.

    Parameters
    ----------
    expression : Expr, or a matrix or list of them
        It may hold states, inputs, parameters, measures and `eomgen.t`.

    Returns
    -------
    Expr or Matrix
        For a cost or a constraint. `final(eomgen.t)` is the time at which the motion ends.
    """
    return _of_whole_motion(Final, expression)


def integral(expression: Any) -> Any:
    """The integral of an expression over the time of a motion, for `optimize`.

    Parameters
    ----------
    expression : Expr, or a matrix or list of them
        It may hold states, inputs, parameters, measures and `eomgen.t`.

    Returns
    -------
    Expr or Matrix
        For a cost or a constraint.
    """
    return _of_whole_motion(Integral, expression)


def _of_whole_motion(kind: type[WholeMotion], expression: Any) -> Any:
    if isinstance(expression, sp.MatrixBase | list | tuple):
        each = partial(_of_whole_motion, kind)
        if isinstance(expression, sp.MatrixBase):
            return sp.ImmutableMatrix(expression).applyfunc(each)
        return sp.ImmutableMatrix(list(map(each, expression)))
    return kind(coercion.scalar(expression, f"The expression of {kind.__name__.lower()}()"))


def _of_muscle(kind: str, muscle: Muscle, *more: sp.Expr) -> sp.Expr:
    if not isinstance(muscle, Muscle):
        raise ModelError(f"{kind}() needs a Muscle, not {muscle!r}.")
    return Quantity(kind, (muscle, *more)).scalar()


def _wrench(quantity: Quantity) -> Wrench:
    return Wrench(force=quantity.matrix(start=3), moment=quantity.matrix())


def _of_frame(kind: str, frame: FrameLike, axes: FrameLike, relative_to: FrameLike) -> Quantity:
    frames = {"frame": frame, "axes": axes, "relative_to": relative_to}
    return Quantity(kind, tuple(_frame(f, f"The `{k}` of {kind}()") for k, f in frames.items()))


def _axes(axes: FrameLike) -> Frame:
    return _frame(axes, "`axes`")


def _point(about: PointLike) -> Frame | sp.ImmutableMatrix | None:
    if isinstance(about, Frame | Body):
        return _frame(about, "`about`")
    return None if about is None else coercion.vector(about, "`about`, if it is not a frame,")


def _bodies(of: Bodies) -> tuple[Body, ...] | None:
    if of is None:
        return None
    bodies = tuple(of) if isinstance(of, Iterable) else (of,)
    if not bodies or not all(isinstance(body, Body) for body in bodies):
        raise ModelError(f"`of` must be a body or a list of bodies, not {of!r}.")
    return tuple(dict.fromkeys(bodies))
