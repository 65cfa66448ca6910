"""A model prepared for measured trials: named columns, and functions of all frames at once."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp

from eomgen import measure
from eomgen.biomech.kinematics.tree import check_tree, kinematic_parts, locked_values, roots
from eomgen.codegen.backend import Backend
from eomgen.codegen.numpy.backend import NUMPY
from eomgen.codegen.program import Output
from eomgen.codegen.programs import program
from eomgen.dynamics.derivation import Derivation
from eomgen.equations.equations import derive
from eomgen.errors import ArgumentError, listed, warn
from eomgen.formats.series import TimeSeries, in_si
from eomgen.graph.derivatives import jacobian
from eomgen.graph.nodes import Scalar
from eomgen.model.angles import angle_names
from eomgen.model.bodies import Frame, ground
from eomgen.model.drivers import Prescribed
from eomgen.model.joints import Joint
from eomgen.model.layout import with_beams
from eomgen.model.markers import Marker, Range
from eomgen.model.model import Model
from eomgen.model.parts import mentions
from eomgen.model.printing import Definition
from eomgen.model.symbols import State, name_of
from eomgen.model.values import evaluate, followed, nominal_values, resolve
from eomgen.numerics.arrays import Array, Mask
from eomgen.runtime.backends import backend_named
from eomgen.runtime.compiled import CompiledModel
from eomgen.runtime.parameters import gathered
from eomgen.runtime.routine import ProgramCache, Routine
from eomgen.runtime.start import with_quaternions


class Skeleton:
    """Some of a model's `parts`, by default those that kinematics needs, with its values now.

    `names` lists q, and `units` every coordinate, driven or free. The `plain` entries of q, all
    but quaternions, have the `plain_speeds` as their rates. `is_angular` marks the angular speeds.
    """

    def __init__(self, model: Model, backend: str, parts: Iterable[Any] | None = None) -> None:
        check_tree(model)
        for body in (x for x in model.bodies if x.varies):
            if sp.Tuple(body.mass, body.com, body.inertia).atoms(State):
                raise ArgumentError(
                    f"The mass of {body.title} depends on a State, which no trial has. Write it "
                    "as a function of t."
                )
        parts = kinematic_parts(model) if parts is None else parts
        self.model = model = model.copy()
        cache, self.angles = _derived(
            model.name, model.gravity, tuple(parts), backend_named(backend)
        )
        layout = cache.derived.layout
        self.space = space = layout.space
        self._compiled = CompiledModel(cache, gathered(layout, nominal_values(model), None), None)
        if self._compiled.batch_shape:
            raise ArgumentError(f"Model {model.name!r} has arrays as values. Give one subject's.")
        self.names, self.input_count = space.coordinate_names, len(layout.inputs)
        self.locked = locked_values(model)

        self._speeds = space.tangent_speeds()
        self.plain, self.plain_speeds = space.plain, self._speeds[space.plain_tangents]
        self.speed_names = [name_of(u.expr if u.is_Derivative else u) for u in layout.u]
        self.is_angular = np.ones(len(layout.u), dtype=bool)
        self.is_angular[self.plain_speeds] = [self.names[i] in self.angles for i in self.plain]
        self.at_root = self.speeds_of(joint for root in roots(model) for joint in root)

        self._every = [q for part in with_beams(model.joints) for q in part.coordinates]
        self.units = {q.name: "rad" if q.name in self.angles else "m" for q in self._every}
        self.units |= {name: "1" for p in space.quaternions for name in self.names[p.parts]}
        self.lower, self.upper = np.outer([-np.inf, np.inf], np.ones(len(layout.q)))
        for limit in (r for r in model.parts_of(Range) if r.on.name in self.names):
            i = self.names.index(limit.on.name)
            self.lower[i] = max(self.lower[i], limit.lower)
            self.upper[i] = min(self.upper[i], limit.upper)
        self.is_bounded = np.isfinite([self.lower, self.upper]).any()

    @cached_property
    def start(self) -> Array:
        """The model's initial q."""
        q = self.space.neutral()[self.space.coordinates]
        for key, value in with_quaternions(self.space, self.model.initial).items():
            if name_of(key) in self.names:
                q[self.names.index(name_of(key))] = nominal_value(self.model, value)
        return np.asarray(self.advance(q[None], np.zeros((1, len(self.is_angular))))[0])

    def with_values(self, values: Mapping[Any, Any]) -> Skeleton:
        other = copy.copy(self)
        vars(other).update(_compiled=self._compiled.with_values(values))
        return other

    def routine(
        self,
        key: Hashable,
        arguments: str,
        build: Callable[[Derivation], Any],
        backend: Backend | None = None,
    ) -> Routine:
        """Return what `build` yields as a function of arrays, compiled once for `key`."""
        return self._compiled.routine(
            lambda d: program(d, "trial", arguments, build(d)), key, backend
        )

    def locator(
        self, markers: Sequence[Marker], sizes: Sequence[sp.Symbol] = ()
    ) -> Callable[[Array, Array], Array]:
        """Return f(q, t): each marker component, then its derivatives by speeds and `sizes`.

        They stay in one array so that a single product gives a fit's cost, gradient and Hessian.
        """

        def build(d: Derivation) -> list[Scalar]:
            points = [x for marker in markers for x in d.motion.pose(marker.frame).position]
            rates = [x for marker in markers for x in d.motion.twist(marker.frame).linear]
            by_size = jacobian(points, (d.variables.of.get(s) or d.graph.variable() for s in sizes))
            rows = zip(points, jacobian(rates, d.variables.u), by_size, strict=True)
            return [x for point, first, second in rows for x in (point, *first, *second)]

        routine = cache(lambda: self.routine(("locator", *markers, *sizes), "q t", build))

        def locate(q: Array, time: Array) -> Array:
            return routine()(q, time).reshape(len(q), 3 * len(markers), -1)

        return locate

    def orienter(self, frames: Sequence[Frame]) -> Callable[[Array, Array], dict[str, Array]]:
        """Return f(q, t): each frame's "rotation", and the "jacobian" of its angular velocity."""

        def build(d: Derivation) -> dict[str, Output]:
            rows = [row for frame in frames for row in d.motion.pose(frame).rotation]
            rates = [x for frame in frames for x in d.motion.twist(frame).angular]
            by_speed = [x for row in jacobian(rates, d.variables.u) for x in row]
            return {
                "rotation": Output([x for row in rows for x in row], (len(frames), 3, 3)),
                "jacobian": Output(by_speed, (len(frames), 3, len(self.is_angular))),
            }

        return self.routine(("orienter", *frames), "q t", build).outputs

    # These three run once a trial, so compiling them would cost more than it saves.

    def positions(self, markers: Sequence[Marker], q: Array, time: Array) -> Array:
        """Return an array of shape (frame, marker, 3)."""

        def build(d: Derivation) -> Output:
            return Output.matrix([list(d.motion.pose(m.frame).position) for m in markers], 3)

        return self.routine(("positions", *markers), "q t", build, NUMPY)(q, time)

    def poses(self, frames: Sequence[Frame], q: Array, time: Array) -> dict[str, Array]:
        """Return "rotation", of shape (time, frame, 3, 3), and "origin", of (time, frame, 3)."""

        def build(d: Derivation) -> dict[str, Output]:
            poses = [d.motion.pose(frame) for frame in frames]
            rotations = [x for pose in poses for row in pose.rotation for x in row]
            return {
                "rotation": Output(rotations, (len(frames), 3, 3)),
                "origin": Output.matrix([list(pose.position) for pose in poses], 3),
            }

        return self.routine(("poses", *frames), "q t", build, NUMPY).outputs(q, time)

    def columns(self, q: Array, time: Array) -> dict[str, Array]:
        """Return every coordinate by name, the locked and coupled ones too."""
        every = self._every
        run = self.routine("columns", "q t", lambda d: [d.variables.of[x] for x in every], NUMPY)
        return dict(zip(self.units, run(q, time).T, strict=True))

    def coordinates(self, motion: TimeSeries) -> TimeSeries:
        """Return the columns of q, in order, from those of a measured motion."""
        found = measured_columns(motion, self.names, self.angles)
        if absent := [x for x in self.names if x not in found and x not in self.locked]:
            warn(f"The motion lacks {listed(absent)}, which stay at their starting values.")

        q = np.tile(self.start, (len(motion.t), 1))
        for i, name in enumerate(self.names):
            if name in found:
                q[:, i] = found[name]
            if name in self.locked:
                q[:, i] = nominal_value(self.model, self.locked[name])
        self._warn_of_overruled(motion, q)
        q = self.space.unflipped(q)
        return motion.with_channels(dict(zip(self.names, q.T, strict=True)), self.units)

    def _warn_of_overruled(self, motion: TimeSeries, q: Array) -> None:
        prescribed = [x.name for part in self.model.parts_of(Prescribed) for x in part.values]
        if not match_names(prescribed, map(coordinate_name, motion)):
            return
        used = dict(zip(self.names, q.T, strict=True))
        used = used if used.keys() >= {*prescribed} else self.columns(q, motion.t)
        for name, column in measured_columns(motion, prescribed, self.angles).items():
            if (np.abs(column - used[name]) > 1e-3).any():
                how = f"prescribes {name!r}"
                how = f"locks {name!r} at {used[name][0]:g}" if name in self.locked else how
                warn(f"The model {how}, so its column is not used.")

    def advance(self, q: Array, step: Array) -> Array:
        """Move each row of q by `step` along its speeds, within the ranges."""
        moved = self.space.advance(q, step[:, self._speeds])
        return np.asarray(np.clip(moved, self.lower, self.upper))

    def nearest_equivalent(self, q: Array, near: Array) -> Array:
        """Of the values of q that give the same pose, return those nearest `near`."""
        q, angles = q.copy(), self.plain[self.is_angular[self.plain_speeds]]
        for joint in self.model.joints:
            own = [x.name for x in joint.coordinates]
            three = [i for i in angles if self.names[i] in own]
            if len(three) == 3 and np.cos((q - near)[three[1]]) < 0:  # Cardan's other solution.
                q[three] = np.pi + q[three] * [1, -1, 1]
        q[angles] -= 2 * np.pi * np.round((q - near)[angles] / (2 * np.pi))
        return np.asarray(self.space.unflipped(np.array([near, q]))[1])

    def speeds(self, q: Array, rate: Array, second: Array) -> tuple[Array, Array]:
        """Return u and u' from q and its two derivatives."""
        u, udot = np.empty((2, len(q), len(self.is_angular)))
        u[:, self._speeds], udot[:, self._speeds] = self.space.tangent_rates(q, rate, second)
        return u, udot

    def speeds_of(self, joints: Iterable[Joint]) -> Mask:
        """Mark the speeds of some joints."""
        names = {name_of(u) for joint in joints for u in joint.speeds}
        return np.array([name in names for name in self.space.speed_names])

    def coordinates_moved_by(self, marked: Mask) -> Mask:
        """Mark the coordinates that the marked speeds move. Speeds run along the last axis."""
        return self.space.moved_by(marked[..., self._speeds])


@lru_cache(maxsize=8)  # Parts are immutable, so the same ones have the same equations.
def _derived(
    name: str, gravity: sp.ImmutableMatrix, parts: tuple[Any, ...], backend: Backend
) -> tuple[ProgramCache, set[str]]:
    model = Model(name, gravity)
    model.add(*parts)
    held = (
        x for part in (*parts, *model.bodies) for x in mentions(part) if isinstance(x, sp.Basic)
    )
    used = {definition for x in held for definition in x.atoms(Definition)}
    model.add(*(x for x in sorted(used, key=name_of) if x.name not in model))
    equations = derive(model)
    if not len(equations.u):
        raise ArgumentError(f"Model {name!r} has no free coordinate. Add a joint, or unlock one.")
    return ProgramCache(equations, backend), angle_names(model)


def joint_wrenches(axes: str, d: Derivation) -> list[Scalar]:
    """Return each joint's force and moment, in "ground", "child" or "parent" axes."""
    joints = d.layout.model.joints
    bodies = (ground if axes == "ground" else getattr(joint, axes).body for joint in joints)
    return d.lower(x for w in map(measure.reaction, joints, bodies) for x in (*w.force, *w.moment))


def nominal_value(model: Model, value: Any) -> float:
    """Evaluate an expression in the model's nominal values."""
    if getattr(value, "is_Number", False):  # Printing it, for a message, would take far longer.
        return float(value)
    known = resolve(nominal_values(model)) if followed(value) else {}
    return float(evaluate(value, known, f"The value {value}"))


def measured_columns(
    motion: TimeSeries, names: Sequence[str], angles: Collection[str]
) -> dict[str, Array]:
    """Return in SI units the columns that a motion has for some of the coordinates `names`."""
    motion = in_si(motion, "The motion")
    bare = {coordinate_name(name): name for name in motion}
    found = {name: bare[other] for name, other in match_names(names, bare).items()}
    if not found:
        raise ArgumentError(
            f"No column matches. The model's coordinates are {listed(names)}, and the "
            f"motion has {listed(motion) or 'none'}. Rename those of one."
        )
    units = {name: motion.units[column] for name, column in found.items()}
    for name, column in found.items():
        converted = units[name] == "rad"
        if motion[column].ndim > 1 or (converted and name not in angles):
            raise ArgumentError(
                f"{column!r} was read as {'an angle' if converted else 'a vector'}, and in the "
                "model it is none. Read the file with read_coordinates(path, model)."
            )
        if name in angles and not units[name] and "rad" in units.values():
            warn(f"{column!r} may be in degrees. Read it with read_coordinates(path, model).")
    return {name: motion[column] for name, column in found.items()}


def coordinate_name(column: str) -> str:
    """Shorten an OpenSim state's path, "/jointset/knee/angle/value", to the coordinate's name."""
    return re.sub(r"^/.*/([^/]+)/value$", r"\1", column)


def match_names(wanted: Iterable[str], offered: Iterable[str]) -> dict[str, str]:
    """Pair names that are equal or, failing that, differ only in letter case."""
    wanted = dict.fromkeys(wanted)
    spellings: dict[str, list[str]] = {}
    for name in offered:
        spellings.setdefault(name.casefold(), []).append(name)
    pairs = {}
    for name in wanted:
        alike = spellings.get(name.casefold(), [])
        alike = [name] if name in alike else [other for other in alike if other not in wanted]
        if alike[1:]:
            raise ArgumentError(f"{name!r} could be {listed(alike)}. Rename or remove one.")
        if alike:
            pairs[name] = alike[0]
    return pairs
