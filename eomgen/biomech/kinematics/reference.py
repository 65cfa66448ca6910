"""A motion to follow, as a smooth function of time, and the accelerations that return to it."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from eomgen.biomech.data.signals import interpolant
from eomgen.biomech.kinematics.skeleton import match_names, measured_columns
from eomgen.errors import ArgumentError, did_you_mean, listed, warn
from eomgen.formats.series import TimeSeries
from eomgen.model import coercion
from eomgen.model.angles import angle_names
from eomgen.model.quantities import Measure
from eomgen.model.symbols import name_of, t
from eomgen.numerics.arguments import positive
from eomgen.numerics.arrays import Array
from eomgen.runtime.dynamics import Dynamics, as_compiled

MotionLike = TimeSeries | Mapping[Any, Any]


class Reference:
    """The coordinates that `motion` names. `q` and `u` say where they and their speeds are in y."""

    def __init__(self, dyn: Dynamics, motion: MotionLike, frequency: float) -> None:
        self._dyn, self.frequency = dyn, positive(frequency, "`frequency`")
        self._layout = as_compiled(dyn).layout
        self._space = space = self._layout.space
        if not isinstance(motion, Mapping):
            raise ArgumentError(
                f"The motion is a TimeSeries, or maps coordinates to expressions in t: {motion!r}."
            )
        self.span = (-math.inf, math.inf)
        if isinstance(motion, TimeSeries):
            names = self._from_samples(motion)
        else:
            names = self._from_expressions(motion)
        if not names:
            raise ArgumentError(
                f"The motion has none of the model's coordinates, {listed(dyn.coordinate_names)}."
            )
        self.q = np.array([dyn.coordinate_names.index(name) for name in names])
        for parts in (space.names[p.parts] for p in space.quaternions):
            if 0 < len({*parts} & {*names}) < 4:
                raise ArgumentError(f"The motion has only part of {listed(parts)}. Give all four.")
        moved = space.moved_by(np.eye(space.freedoms, dtype=bool))
        self._freedoms = np.flatnonzero(moved[:, self.q].any(axis=1))
        self.u = space.speeds.start + space.tangent_speeds(self._freedoms)

    def _from_samples(self, motion: TimeSeries) -> list[str]:
        layout, names = self._layout, self._dyn.coordinate_names
        # SymPy's equations have no joints to tell an angle by.
        found = measured_columns(motion, names, angle_names(layout.model) if layout.tree else names)
        if driven := match_names(map(name_of, layout.integrated), motion):
            warn(f"The rate of {listed(driven)} is prescribed, so its motion is not followed.")
        values = np.column_stack(list(found.values()))
        if len(values) < 3 or not np.isfinite(values).all():
            raise ArgumentError(
                "The motion needs one number for each coordinate, at three times or more, and no "
                "gaps. Use fill_gaps() first."
            )
        columns = [names.index(name) for name in found]
        whole = np.zeros((len(values), len(names)))
        whole[:, columns] = values
        values = self._space.unflipped(whole)[:, columns]
        spline = interpolant(motion.t, values, 5)
        self.span = float(motion.t[0]), float(motion.t[-1])
        self._at: Any = lambda time: np.array([spline(time, nu=n) for n in range(3)])
        return list(found)

    def _from_expressions(self, motion: Mapping[Any, Any]) -> list[str]:
        dyn, given = self._dyn, {name_of(key): value for key, value in motion.items()}
        for name in (name for name in given if name not in dyn.coordinate_names):
            hint = did_you_mean(name, dyn.coordinate_names)
            raise ArgumentError(f"The motion names {name!r}, which is not a coordinate.{hint}")
        names = [name for name in dyn.coordinate_names if name in given]
        paths = [coercion.scalar(given[name], f"The motion of {name!r}") for name in names]
        if sp.Tuple(*paths).atoms(AppliedUndef, Measure):
            raise ArgumentError("The motion may hold only t and the model's parameters.")
        function = dyn.function([[x.diff(t, n) for x in paths] for n in range(3)])
        anywhere = np.zeros(len(dyn.state_names))
        self._at = lambda time: function(time, anywhere)
        return names

    def __call__(self, time: float) -> tuple[Array, Array, Array]:
        """Return the coordinates, their speeds and those speeds' rates."""
        space = self._space
        whole = np.zeros((3, len(space.q)))
        whole[0] = space.neutral()[space.coordinates]
        whole[:, self.q] = self._at(min(max(time, self.span[0]), self.span[1]))
        u, udot = space.tangent_rates(*whole)
        q = np.array(space.normalized(list(whole[0]), np.sqrt))
        return q[self.q], u[self._freedoms], udot[self._freedoms]

    def desired_acceleration(self, time: float, y: Array, ahead: float = 0) -> Array:
        """Return the u' with which an error decays, critically damped, looking `ahead`."""
        first, last = self.span
        if not first - 1e-9 <= time <= last + 1e-9:
            raise ArgumentError(
                f"The motion runs from {first:g} to {last:g} s, and is asked for at {time:g} s. "
                "Simulate within that span."
            )
        q, u, udot = self(time)
        actual = y[self._space.coordinates]
        target = actual.copy()
        target[self.q] = q
        error = self._space.difference(target, actual)[self._freedoms]
        w, feedforward = self.frequency, self(time + ahead)[2] if ahead else udot
        desired: Array = feedforward + 2 * w * (u - y[self.u]) + w * w * error
        return desired

    def state(self, time: float) -> Array:
        """Return the state on the motion. What it does not name starts as the model says."""
        q, u, _ = self(time)
        names = [self._dyn.state_names[i] for i in (*self.q, *self.u)]
        return self._dyn.state(dict(zip(names, [*q, *u], strict=True)), t=time)
