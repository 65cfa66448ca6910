"""`inverse_kinematics`: a state that puts frames at given positions or poses."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from eomgen.analysis.reaching import Reaching, Target
from eomgen.equations.equations import Equations
from eomgen.errors import ArgumentError, SolverError
from eomgen.model import coercion
from eomgen.model.bodies import Body, Frame, frame
from eomgen.model.joints import Joint
from eomgen.model.markers import Marker
from eomgen.model.model import Model
from eomgen.model.symbols import name_of
from eomgen.numerics import arguments
from eomgen.numerics.arrays import Array, Mask
from eomgen.runtime.assembly import assembled
from eomgen.runtime.compiled import CompiledModel
from eomgen.runtime.dynamics import Dynamics, as_compiled, whole_state
from eomgen.runtime.start import starting_state

ORTHONORMAL = 1e-3  # Takes in a rotation that is typed to three digits.


def inverse_kinematics(
    dyn: Dynamics | Equations | Model,
    targets: Mapping[Any, Any],
    guess: Any = None,
    *,
    hold: Iterable[Any] = (),
    t: float = 0.0,
    tolerance: float = 1e-6,
) -> Array:
    """Find a state that puts frames at given positions or poses.

    It keeps within the model's `Limit` and `Range` parts, and meets its loops and constraints. It
    does not avoid collisions. To fit measured markers, use `biomech.inverse_kinematics`.

    Parameters
    ----------
    dyn : Dynamics, Equations or Model
    targets : mapping
        From a Frame, a Body, a Marker, or the name of one of the last two, to a position in the
        ground, or to `(position, rotation)`. The rotation is a 3x3 matrix or a SciPy `Rotation`. A
        position of None leaves that free. Leading axes are a batch.
    guess : mapping or array_like, optional
        The state to search from, by default the model's `initial`. It also gives the speeds. If it
        is one state and the targets are a batch, each solution is the guess for the next.
    hold : sequence of joints, coordinates or names, optional
        Those that keep their values from the guess. A beam's bending always does.
    t : float, default 0
        The time in s, for a model with prescribed motion.
    tolerance : float, default 1e-6
        By how much a target may be missed, in m and in rad. In a model under 1 cm, the length
        shrinks with it. A target that can be met is met to rounding.

    Returns
    -------
    ndarray
        The state y.

    Raises
    ------
    SolverError
        If a target is out of reach. It names the target and the limits in the way, and its
        `iterate` is the nearest state that was found.

    Examples
    --------
    >>> arm, upper, fore = eg.Model("arm"), eg.Body("upper"), eg.Body("fore")
    >>> elbow = eg.Revolute("elbow", upper.at(1), fore, axis="z")
    >>> arm.add(eg.Revolute("shoulder", eg.ground, upper, axis="z"), elbow)
    >>> arm.add(eg.Range("one_way", elbow, -3, 0))
    >>> y = eg.inverse_kinematics(arm, {fore.at(1): (0, 2**0.5, 0)})
    >>> np.degrees(y[:2]).round(6)
    array([135., -90.])
    """
    compiled = as_compiled(dyn)
    if not isinstance(targets, Mapping) or not targets:
        raise ArgumentError(
            f"`targets` must map frames to positions or poses, not {targets!r:.200}. Write "
            "{tool: (x, y, z)}, or {tool: (position, rotation)}."
        )
    goals = [_target(compiled, key, value) for key, value in targets.items()]
    t, tolerance = arguments.number(t, "`t`"), arguments.positive(tolerance, "`tolerance`")
    held, guess = _held(compiled, hold), _by_name(compiled, guess)
    start = starting_state(compiled, {}, {"t": t}, guess).y
    shapes = {"the guess": start.shape[:-1], "parameters": compiled.batch_shape}
    batch = arguments.common_batch(shapes | {x.name: x.batch for x in goals})
    found = np.broadcast_to(start, (*batch, len(compiled.space))).copy()
    q, previous = compiled.space.coordinates, None
    for k, index in enumerate(np.ndindex(batch)):
        if start.ndim == 1 and previous is not None:
            found[index][q] = previous
        own = [goal.member(batch, index) for goal in goals]
        search = Reaching(compiled.members(batch, k), own, t, found[index], held, tolerance)
        found[index][q] = previous = search.solve()
        if fault := search.fault(previous):
            where = f"At index {', '.join(map(str, index))}: " if batch else ""
            error = SolverError(where + fault)
            error.iterate = found[index]
            raise error
    if not compiled.layout.constraint_parts and not compiled.layout.choice:
        return found
    positions = dict(
        zip(compiled.space.coordinate_names, np.moveaxis(found[..., q], -1, 0), strict=True)
    )
    return assembled(compiled, positions, {"t": t}, guess)  # For speeds that suit the pose.


def _target(compiled: CompiledModel, key: Any, value: Any) -> Target:
    model = compiled.layout.model
    if isinstance(key, str):
        known = {x.name: x for x in (*model.bodies, *model.parts_of(Marker))}  # As model[key].
        key = known[arguments.one_of(key, known, "body or marker")]
    if not isinstance(key, Frame | Body | Marker):
        raise ArgumentError(f"A key of `targets` must be a frame, body or marker: {key!r:.200}.")
    at, name = key.frame if isinstance(key, Marker) else frame(key, "A target"), repr(str(key))
    if faults := list(compiled.layout.unknown_references("A target", [at.body])):
        raise ArgumentError(faults[0])
    position, rotation = value if _is_pair(value) else (value, None)
    if position is not None or rotation is None:
        what = f"The target position of {name}"
        is_column = np.shape(position := arguments.finite(position, what)) == (3, 1)
        position = arguments.sized(position[:, 0] if is_column else position, 3, what)
    if rotation is not None:
        rotation = _rotation(rotation, f"The target rotation of {name}")
    return Target(name, at, position, rotation)


def _is_pair(value: Any) -> bool:
    """Tell (position, rotation) from a batch of two positions."""
    if not isinstance(value, tuple | list) or len(value) != 2:
        return False
    items = coercion.entries(value[1])
    is_position = items is not None and len(items) == 3 and coercion.entries(items[0]) is None
    return isinstance(value, tuple) or not is_position


def _rotation(value: Any, what: str) -> Array:
    R = arguments.finite(value.as_matrix() if hasattr(value, "as_matrix") else value, what)
    if R.shape[-2:] != (3, 3):
        raise ArgumentError(
            f"{what} must be a 3x3 matrix or a SciPy Rotation, and has the shape {R.shape}."
        )
    if (abs(R.mT @ R - np.eye(3)) > ORTHONORMAL).any() or (np.linalg.det(R) < 0).any():
        raise ArgumentError(
            f"{what} is not a rotation: its columns must be right-handed unit vectors at right "
            "angles. Build it with rotation(), or give more digits."
        )
    left, _, right = np.linalg.svd(R)
    return np.asarray(left @ right)


def _by_name(compiled: CompiledModel, guess: Any) -> Any:
    """Return a guess as a mapping, whether it is one already, a state, or only q."""
    space = compiled.space
    guess = arguments.whole_or_named(guess, space.names, "`guess`")
    if guess is None or isinstance(guess, Mapping):
        return guess
    if (y := arguments.finite(guess, "`guess`")).shape[-1:] != (len(space.q),):
        y = whole_state(space, y, "`guess`")
    return dict(zip(space.names, np.moveaxis(y, -1, 0), strict=False))


def _held(compiled: CompiledModel, hold: Any) -> Mask:
    names = compiled.space.coordinate_names
    choices = {j.name: [q.name for q in j.coordinates] for j in compiled.layout.tree}
    choices |= {name: [name] for name in names}
    given = [hold] if isinstance(hold, str | Joint) or not np.iterable(hold) else hold
    chosen = (arguments.one_of(name_of(x), choices, "joint or coordinate") for x in given)
    bending = [q.name for beam in compiled.layout.flexible for q in beam.coordinates]
    return np.isin(names, [*bending, *(name for key in chosen for name in choices[key])])
