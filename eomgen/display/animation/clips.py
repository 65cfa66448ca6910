"""A simulated or measured motion, and what goes with it, at the times of an animation's frames."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from scipy.interpolate import CubicHermiteSpline

from eomgen import measure
from eomgen.biomech.kinematics.skeleton import measured_columns
from eomgen.display.scene.placement import placed, position_entries
from eomgen.display.scene.scene import Scene
from eomgen.errors import ArgumentError, EomgenWarning, did_you_mean, listed, warn
from eomgen.formats.opensim.external_loads import ExternalLoad
from eomgen.formats.series import TimeSeries, in_si
from eomgen.model.angles import angle_names
from eomgen.model.bodies import ground
from eomgen.model.contact import Contact
from eomgen.model.loads import Force
from eomgen.model.muscles import Muscle
from eomgen.model.rolling import NoSlip
from eomgen.model.symbols import name_of
from eomgen.numerics.arguments import whole_number
from eomgen.numerics.arrays import Array
from eomgen.runtime.dynamics import Dynamics, as_compiled, compile
from eomgen.simulation.trajectory import Trajectory


class Overlay(NamedTuple):
    """What is shown besides the model. NaN is not drawn."""

    markers: Array  # (frame, marker, 3)
    forces: Array  # (frame, force, 2, 3): where each acts, and its vector.
    activations: Mapping[str, Array]

    @classmethod
    def empty(cls, count: int) -> Overlay:
        return cls(np.zeros((count, 0, 3)), np.zeros((count, 0, 2, 3)), {})

    def with_forces(self, more: Iterable[tuple[Array, Array]]) -> Overlay:
        added = (np.stack(pair, axis=1)[:, None] for pair in more)
        return self._replace(forces=np.concatenate([self.forces, *added], axis=1))


# A simulated motion


class Run:
    """One member of a trajectory. Its `dynamics` has that member's values."""

    def __init__(self, trajectory: Trajectory, member: int | None) -> None:
        batch = trajectory.y.shape[:-2]
        if member is None and not batch:
            member = 0
        member = whole_number(member, "`member`, the run to draw,", 0, math.prod(batch) - 1)
        if failure := trajectory.failures.get(member):
            raise ArgumentError(f"Member {member} did not finish. Choose another. {failure}")
        values = Dynamics(as_compiled(trajectory.dynamics).members(batch, member)).parameters
        self._trajectory, self._index = trajectory, np.unravel_index(member, batch)
        self.dynamics = compile(trajectory.dynamics.equations, values, "numpy")

    def states(self, times: Array) -> Array:
        """Return states at `times`. The coordinates are on cubics that also match their rates."""
        t, y = self._trajectory.t, self._trajectory.y[self._index]
        q, states = position_entries(as_compiled(self.dynamics).layout), _linear(t, y, times)
        if len(t) > 1 and q:
            order = np.argsort(t, kind="stable")
            rates = self._trajectory[[x.diff() for x in q.values()]][self._index]
            cubics = CubicHermiteSpline(_apart(t[order]), y[order][:, [*q]], rates[order])
            states[:, [*q]] = cubics(times)
        return states

    def overlay(self, times: Array, y: Array) -> Overlay:
        """Return the muscles' activations, and the forces of loads, contacts and rolling."""
        model = self.dynamics.equations.model
        muscles, forces = model.parts_of(Muscle), [*self._forces()]
        levels = [x.activation_state if x.activation is None else x.activation for x in muscles]
        found = self._along(levels, times).T
        overlay = Overlay.empty(len(times))._replace(
            activations={x.name: level for x, level in zip(muscles, found, strict=True)}
        )
        if not forces:
            return overlay
        both = self._along([x for point, force, _ in forces for x in (*point, *force)], times)
        both = both.reshape(len(times), -1, 2, 3)
        if fixed := [k for k, (_, _, is_fixed) in enumerate(forces) if is_fixed]:
            points = self.dynamics.function([x for k in fixed for x in forces[k][0]])(times, y)
            both[:, fixed, 0] = points.reshape(len(times), -1, 3)  # They keep up with the bodies.
        return overlay._replace(forces=both)

    def _forces(self) -> Iterator[tuple[sp.Matrix, sp.Matrix, bool]]:
        """Yield points and vectors, and whether the point depends on the coordinates alone."""
        for part in self.dynamics.equations.model.parts:
            if isinstance(part, Force):
                point = measure.position(part.on) if part.point is None else part.point
                yield point, measure.orientation(part.axes) * part.vector, part.point is None
            elif isinstance(part, Contact | NoSlip):
                sign = -1 if part.b.frame.body is ground else 1
                if isinstance(part, NoSlip):
                    yield part.touch.point, sign * measure.reaction(part).force, True
                else:
                    for k, touch in enumerate(part.touches):
                        yield touch.point, sign * part.force_at(k), True

    def _along(self, expressions: list[sp.Expr], times: Array) -> Array:
        if not expressions:
            return np.zeros((len(times), 0))
        with warnings.catch_warnings():  # A picture may show any reactions that are not unique.
            warnings.simplefilter("ignore", EomgenWarning)
            values = self._trajectory[expressions][self._index]
        return _linear(self._trajectory.t, values, times)


def _apart(t: Array) -> Array:
    """A reset repeats a time."""
    return np.asarray(t + np.arange(len(t)) * 4 * np.spacing(np.abs(t).max()))


def _linear(t: Array, values: Array, times: Array) -> Array:
    order = np.argsort(t, kind="stable")
    place = np.interp(times, _apart(t[order]), np.arange(len(t))).round(9)
    # At a sample's own time both are that sample, so that a gap beside it does not spread.
    before, after = (values[order[x(place).astype(int)]] for x in (np.floor, np.ceil))
    return np.asarray(before + (after - before) * (place % 1).reshape(-1, *[1] * (values.ndim - 1)))


# A measured motion


def measured_states(dynamics: Dynamics, motion: TimeSeries | None) -> tuple[Array, Array]:
    """Return the times at which a motion has every coordinate, and the states there."""
    layout, start = as_compiled(dynamics).layout, dynamics.state()
    if start.ndim > 1:
        raise ArgumentError("The model has arrays as values. Give it one set of values to draw.")
    if motion is None:
        return np.zeros(1), start[None]
    names = {name_of(x): i for i, x in position_entries(layout).items()}
    found = measured_columns(motion, [*names], angle_names(layout.model)) if names else {}
    if absent := [x for x in names if x not in found]:
        warn(f"The motion lacks {listed(absent)}, which stay at their starting values.")
    y = np.tile(start, (len(motion.t), 1))
    for name in map(name_of, layout.z):  # A mass may depend on one.
        if name in motion and name not in names:
            y[:, dynamics.state_names.index(name)] = motion[name]
    for name, column in found.items():
        y[:, names[name]] = column
    whole = np.isfinite(y).all(axis=1)
    if not whole.any():
        raise ArgumentError("Every row of the motion has a gap. Fill them with fill_gaps().")
    if not whole.all():
        warn(f"The motion has gaps in {(~whole).sum()} of {len(y)} rows. They are bridged.")
    y, q = y[whole], layout.space.coordinates
    y[:, q] = layout.space.unflipped(y[:, q])
    return motion.t[whole], y


def between_rows(dynamics: Dynamics, t: Array, y: Array, times: Array) -> Array:
    states = _linear(t, y, times)
    for quaternion in as_compiled(dynamics).layout.space.quaternions:
        parts = states[:, quaternion.parts]
        parts /= np.linalg.norm(parts, axis=1, keepdims=True).clip(1e-300)
    return states


def marker_tracks(markers: TimeSeries, times: Array) -> Array:
    markers = in_si(markers, "`markers`")
    if not (names := [name for name, x in markers.items() if x.shape[1:] == (3,)]):
        raise ArgumentError("`markers` has no channel of points. Read a file with read_trc().")
    return _within("`markers`", markers.t, np.stack([markers[x] for x in names], 1), times)


def load_arrow(scene: Scene, load: ExternalLoad, times: Array, poses: Array) -> tuple[Array, Array]:
    """Return a measured load's point and force, in the ground."""
    known = {body.name: poses[:, scene.index[body]] for body in scene.bodies}
    for name in (load.axes, load.point_frame):
        if name not in known:
            hint = did_you_mean(name, known)
            raise ArgumentError(f"Load {load.name!r} is given in {name!r}, which is no body.{hint}")
    point, force = (
        _within(f"Load {load.name!r}", load.t, x, times) if len(load.t) > 1 else x
        for x in (load.point, load.force)
    )
    turned = (known[load.axes][..., :3] @ force[..., None])[..., 0]
    return placed(known[load.point_frame], point), turned


def activation_levels(
    scene: Scene, series: TimeSeries, times: Array, suffixes: tuple[str, ...]
) -> dict[str, Array]:
    """Return each muscle's column: its name with one of some suffixes, or its path in OpenSim."""
    columns: dict[str, Any] = {x.removeprefix("/forceset/"): series[x] for x in series}
    found = {}
    for muscle in scene.model.parts_of(Muscle):
        if name := next((x for end in suffixes if (x := muscle.name + end) in columns), None):
            found[muscle.name] = _within("`activations`", series.t, columns[name], times)
    return found


def _within(what: str, t: Array, values: Array, times: Array) -> Array:
    """Interpolate, with NaN beyond the times that were measured."""
    slack = np.ptp(t) / len(t)
    inside = (t[0] - slack <= times) & (times <= t[-1] + slack)
    if not inside.any():
        warn(f"{what} is not drawn: its times, {t[0]:g} to {t[-1]:g} s, are not the motion's.")
    found = _linear(t, values, times)
    found[~inside] = np.nan
    return found
