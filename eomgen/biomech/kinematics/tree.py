"""A model's tree of joints: what a trial needs of it, its roots, and its locks."""

from collections.abc import Iterator

import sympy as sp

from eomgen.errors import ArgumentError, listed
from eomgen.formats.opensim.source import OsimSource
from eomgen.model.angles import angle_names
from eomgen.model.bodies import Body, ground
from eomgen.model.constraints import Constraint, ConstraintPart
from eomgen.model.drivers import Driver, Prescribed
from eomgen.model.joints import Joint
from eomgen.model.markers import Marker, Range
from eomgen.model.model import Model
from eomgen.model.parts import Part
from eomgen.model.symbols import t
from eomgen.model.values import nominal_numbers
from eomgen.runtime.dynamics import Dynamics


def check_model(model: object) -> None:
    if isinstance(model, Model):
        return
    cure = "Load one, as with load_osim, and check the order of the arguments"
    if "model" in dir(model):
        cure = "Pass its .model"
    elif isinstance(model, Dynamics):
        cure = "Pass the model that was compiled"
    raise ArgumentError(f"This needs a Model, not {model!r:.200}. {cure}.")


def check_tree(model: Model) -> None:
    check_model(model)
    if constraints := [
        *model.parts_of(ConstraintPart),
        *(j for j in model.joints if j.closes_loop),
    ]:
        cure = "Remove each, or replace it by a Coupling or a measured load."
        held = [x.expression for x in constraints if isinstance(x, Constraint)]
        driven = (q for part in model.parts_of(Prescribed) for q in part.values)
        if isinstance(model.source, OsimSource) and sp.Tuple(*held).has(*driven):
            cure += (
                " For a coupler, free its dependent coordinate in the file, and lock the others."
            )
        raise ArgumentError(
            f"Trials need a model that is a tree, and this one has {listed(constraints)}. {cure}"
        )


def kinematic_parts(model: Model) -> list[Part]:
    """Return what a pose depends on. A coordinate with a prescribed rate is left to be measured."""
    return [
        part
        for part in model.parts
        if isinstance(part, Marker | Range)
        or (isinstance(part, Joint) and not part.closes_loop)
        or (isinstance(part, Driver) and part.values)
    ]


def unlocked_joints(model: Model) -> list[Part]:
    """Return the joints and their drivers, less the locks, whose forces kinetics is to find."""
    return [x for x in kinematic_parts(model) if isinstance(x, Joint | Driver) and not _is_lock(x)]


def locked_values(model: Model) -> dict[str, sp.Expr]:
    """Return the value of each coordinate that is prescribed to stand still."""
    held = (part.values for part in model.parts_of(Prescribed) if _is_lock(part))
    return {q.name: value for values in held for q, value in values.items()}


def _is_lock(part: Part) -> bool:
    return isinstance(part, Prescribed) and not sp.Tuple(*part.values.values()).has(t)


def lineage(model: Model, body: Body) -> list[Body]:
    """Return a body, its parent and so on, short of the ground."""
    parents, found = {joint.child.body: joint.parent.body for joint in model.joints}, []
    while body is not ground:
        found.append(body)
        body = parents[body]
    return found


def roots(model: Model) -> Iterator[list[Joint]]:
    """Yield the joints between the ground and each root body, outward.

    That is one joint, unless a floating base is built of several, with massless links between them.
    """
    for first in (joint for joint in model.joints if joint.parent.body is ground):
        chain = [first]
        while _is_massless(model, link := chain[-1].child.body):
            onward = [joint for joint in model.joints if joint.parent.body is link]
            if len(onward) != 1:
                break
            chain += onward
        slides = {q.name for joint in chain for q in joint.coordinates} - angle_names(model)
        yield chain if slides and not _is_massless(model, link) else [first]


def _is_massless(model: Model, body: Body) -> bool:
    values = nominal_numbers(model) if body.mass.free_symbols else {}
    return bool(body.mass.subs({x: values.get(x.name, x) for x in body.mass.free_symbols}).is_zero)
