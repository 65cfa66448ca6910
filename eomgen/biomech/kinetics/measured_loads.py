"""Measured loads as parts of a model."""

from collections.abc import Iterable

import numpy as np
import sympy as sp

from eomgen import measure
from eomgen.biomech.kinematics.tree import check_model
from eomgen.errors import ArgumentError, did_you_mean
from eomgen.formats.opensim.external_loads import ExternalLoad, as_loads
from eomgen.graph.tabulation import polyline
from eomgen.model.beams import Beam
from eomgen.model.bodies import Body, ground
from eomgen.model.coercion import VectorLike
from eomgen.model.loads import Force, Load, Torque
from eomgen.model.model import Model
from eomgen.model.symbols import t
from eomgen.numerics.arrays import Array


def apply_loads(model: Model, loads: Iterable[ExternalLoad]) -> Model:
    """Add measured loads to a model, for forward simulation.

    Parameters
    ----------
    model : Model
        It is not changed.
    loads : ExternalLoad or iterable of ExternalLoad
        With no gaps. They are interpolated linearly in time, and hold their values past the ends.

    Returns
    -------
    Model
        A copy with the parts `{name}_force` and `{name}_torque` for each load not on the ground.

    Examples
    --------
    >>> model = eg.Model("standing", gravity=(0, -9.81, 0))
    >>> model.add(eg.Prismatic("height", eg.ground, eg.Body("box", mass=10), "y"))
    >>> floor = bm.ExternalLoad("floor", "box", [0, 1], force=(0, 118.1, 0), point=(0, 0, 0))
    >>> eg.simulate(bm.apply_loads(model, [floor]), (0, 1))["height"][-1:].round(4)
    array([1.])
    """
    check_model(model)
    loads, loaded = as_loads(loads), model.copy()
    for load, bodies in zip(loads, load_bodies(model, loads), strict=True):
        if np.isnan(load.series.stack()).any():
            raise ArgumentError(f"Load {load.name!r} has gaps. Fill them, or cut them off.")
        vectors = dict(load.series)
        if load.axes == load.point_frame:  # A centre of pressure jumps, and the moment does not.
            vectors |= {"point": 0 * load.point, "torque": load.moment}
        tables = (_polylines(f"{load.name}_{key}", load.t, x) for key, x in vectors.items())
        loaded.add(*load_parts(load.name, bodies, *tables))
    return loaded


def _polylines(name: str, time: Array, vectors: Array) -> list[sp.Expr]:
    return [
        polyline(f"{name}_{axis}", time, x).of(t) if np.ptp(x) else sp.Float(x[0])
        for axis, x in zip("xyz", vectors.T, strict=True)
    ]


def load_bodies(model: Model, loads: Iterable[ExternalLoad]) -> tuple[tuple[Body, ...], ...]:
    """Return for each load the body that it acts on, and those of its force and its point."""
    bodies = {body.name: body for body in (*model.bodies, ground)}
    found = []
    for load in loads:
        names = load.body, load.axes, load.point_frame
        for name in (name for name in names if name not in bodies):
            raise ArgumentError(
                f"Load {load.name!r} refers to {name!r}, which is not a body of the model."
                + did_you_mean(name, bodies)
            )
        if isinstance(on := bodies[load.body], Beam) and on.coordinates:
            raise ArgumentError(
                f"Load {load.name!r} acts on {on.title}, and does not say on which cross-section. "
                f"Weld a Body to {on.name}.at(s), and name that."
            )
        found.append(tuple(bodies[name] for name in names))
    return tuple(found)


def load_parts(
    name: str, bodies: tuple[Body, ...], force: VectorLike, point: VectorLike, torque: VectorLike
) -> list[Load]:
    """Return what applies one load, given its `load_bodies`. The ground needs nothing."""
    on, axes, origin = bodies
    if on is ground:
        return []
    at = measure.position(origin) + measure.orientation(origin) * sp.Matrix(point)
    return [Force(f"{name}_force", on, force, axes, at), Torque(f"{name}_torque", on, torque, axes)]
