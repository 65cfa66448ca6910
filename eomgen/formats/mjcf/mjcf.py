"""Robots from MJCF files."""

from collections.abc import Mapping

from eomgen.errors import FileError, LimitError, ModelError, listed, warn
from eomgen.files import PathLike, file_name
from eomgen.formats.mjcf import constraints, passive
from eomgen.formats.mjcf.actuators import Actuators
from eomgen.formats.mjcf.document import Document
from eomgen.formats.mjcf.expressions import numbers
from eomgen.formats.mjcf.geoms import contacts, visuals
from eomgen.formats.mjcf.parser import compiled
from eomgen.formats.mjcf.tendons import Tendons
from eomgen.formats.mjcf.tree import Tree
from eomgen.formats.mjcf.unread import note_unread
from eomgen.formats.parameters import Parameters, Symbolic
from eomgen.formats.xacro import expanded, is_xacro
from eomgen.formats.xml import read_bytes
from eomgen.model.model import MAX_BODIES, Model
from eomgen.numerics.arguments import check_flags


def load_mjcf(
    path: PathLike,
    actuators: bool = True,
    limits: bool = False,
    contact: bool = False,
    geometry: bool = False,
    symbolic: Symbolic = False,
    xacro_args: Mapping[str, object] | None = None,
) -> Model:
    """Read a model from a MuJoCo (MJCF) file. It needs the extra `mjcf`.

    Parameters
    ----------
    path : str or path
        One that ends in .xacro is expanded first, which needs the extra `xacro`.
    actuators : bool, default True
        Add an input for each actuator, with its gear, ranges and any activation state.
    limits : bool, default False
        Add a rigid Limit `{name}_limit` and Friction `{name}_friction` to the joints and tendons
        that have a range or frictionloss. `simulate` then needs a step `dt`.
    contact : bool, default False
        Add a rigid Contact for each pair of geoms that MuJoCo tests and eomgen can collide, and
        name the other pairs in the warning. `simulate` then needs a step `dt`.
    geometry : bool, default False
        Add a Visual for each geom that MuJoCo shows.
    symbolic : bool or "inertial", default False
        Make parameters of the masses, inertias and offsets that are not zero, such as
        `{body}_mass`, with the file's numbers in `model.values`. With "inertial", they are all ten
        inertial parameters of every body, zeros included, and no offsets.
    xacro_args : mapping, optional
        Values for a template's `<xacro:arg>`, by name.

    Returns
    -------
    Model
        With the file's names. Its state is MuJoCo's qpos, qvel and act, in that order, and starts
        at qpos0. Its inputs are MuJoCo's ctrl.

    Raises
    ------
    FileError
        If MuJoCo cannot compile the file. The message gives its reason.

    Warns
    -----
    EomgenWarning
        Of whatever may affect the dynamics and is left out.
    """
    check_flags(actuators=actuators, limits=limits, contact=contact, geometry=geometry)
    parameters, file = Parameters(symbolic), file_name(path)
    content = read_bytes(path)
    source = compiled(expanded(path, xacro_args) if is_xacro(path, xacro_args) else content, file)
    d = Document(source)
    if d.m.nbody > MAX_BODIES + 1:
        raise LimitError(f"{file!r}: a model holds at most {MAX_BODIES} bodies. Merge some.")
    try:
        model = Model(source.name, numbers(d.m.opt.gravity * d.has_flag("gravity")))
        tree = Tree(d, parameters)
        tendons = Tendons(d, tree)
        model.values, model.initial = parameters.values, tree.initial()
        model.add(*tree.parts)
        if actuators:  # Those with the file's own names choose them first.
            driven = Actuators(d, tree, tendons)
            model.add(*driven.parts)
            model.initial |= driven.initial
        model.add(*tree.markers(), *constraints.equalities(d, tree, tendons))
        model.add(*passive.joint_forces(d, tree), *passive.tendon_forces(d, tendons))
        model.add(*passive.gravity_compensation(d, tree))
        model.add(*constraints.frictions(d, tree, tendons, limits))
        if limits:
            model.add(*constraints.limits(d, tree, tendons))
        if contact:
            model.add(*contacts(d, tree))
            if solid := [x.file.name for x in source.missing if x.collides]:
                d.leave_out("contact with the missing meshes", *solid)
        if geometry:
            model.add(*visuals(d, tree))
    except ModelError as error:
        raise FileError(f"{file!r}: {' '.join(str(error).splitlines())}") from None
    note_unread(d, actuators)
    if light := [x.weighs for x in source.missing if x.weighs]:
        d.leave_out("the inertia that missing meshes give the fixed bodies", *light)
    if geometry and source.missing:
        meshes = listed(dict.fromkeys(x.file for x in source.missing))
        warn(f"{file!r}: these meshes are not there, and are not drawn: {meshes}.")
    d.omissions.report(file)
    return model
