"""Small OpenSim models with muscles. Run this file to record OpenSim's answers anew."""

import json
import tempfile
from pathlib import Path

import numpy as np
from osim_files import body, coordinates, document, group, linear, tag, transform

ANSWERS = Path(__file__).with_name("muscle_answers.json")
THELEN, MILLARD = "Thelen2003Muscle", "Millard2012EquilibriumMuscle"


def point(frame, location, name):
    return tag("PathPoint", name, socket_parent_frame=frame, location=location)


def muscle(kind, name, *inner, start="0 0 0", wraps=(), via=(), **properties):
    """A muscle from the ground to the origin of the body `end`."""
    points = [point("/ground", start, "first"), *via, point("/bodyset/end", "0 0 0", "last")]
    over = [tag("PathWrap", f"over_{x}", wrap_object=x, range="-1 -1") for x in wraps]
    path = tag("GeometryPath", "path", group("PathPointSet", points), group("PathWrapSet", over))
    return tag(kind, name, path, *inner, **properties)


def file(muscles, surfaces=()):
    """The body `end` slides in x, y and z. The surfaces are on the ground."""
    axes = {
        f"translation{i + 1}": (q, " ".join("01"[k == i] for k in range(3)), linear())
        for i, q in enumerate("xyz")
    }
    sockets = {"socket_parent_frame": "/ground", "socket_child_frame": "/bodyset/end"}
    joint = tag(
        "CustomJoint", "slide", transform(**axes), **sockets, coordinates=coordinates("xyz")
    )
    return document(
        tag("Ground", "ground", group("WrapObjectSet", surfaces)),
        group("BodySet", [body("end")]),
        group("JointSet", [joint]),
        group("ForceSet", muscles),
    )


SIZES = {"max_isometric_force": 800, "pennation_angle_at_optimal": 0.3}
OTHER_THELEN = {"FmaxTendonStrain": 0.05, "FmaxMuscleStrain": 0.7, "KshapeActive": 0.5}
OTHER_THELEN |= {"KshapePassive": 4, "Af": 0.3, "Flen": 1.8, "fv_linear_extrap_threshold": 0.9}
OTHER_THELEN |= {"activation_time_constant": 0.02, "max_contraction_velocity": 8}
OTHER_MILLARD = (
    tag(
        "ActiveForceLengthCurve",
        "ActiveForceLengthCurve",
        min_norm_active_fiber_length=0.25,
        transition_norm_fiber_length=0.77,
        max_norm_active_fiber_length=1.9,
        shallow_ascending_slope=0.75,
    ),
    tag(
        "ForceVelocityCurve",
        "ForceVelocityCurve",
        concentric_slope_near_vmax=0.3,
        isometric_slope=4,
        eccentric_slope_near_vmax=0.1,
        max_eccentric_velocity_force_multiplier=1.6,
        concentric_curviness=0.5,
        eccentric_curviness=0.8,
    ),
    tag(
        "FiberForceLengthCurve",
        "FiberForceLengthCurve",
        strain_at_zero_force=0.05,
        strain_at_one_norm_force=0.8,
        stiffness_at_low_force=0.3,
        stiffness_at_one_norm_force=3,
        curviness=0.6,
    ),
    tag("TendonForceLengthCurve", "TendonForceLengthCurve", strain_at_one_norm_force=0.1),
)
RIGID = {"ignore_tendon_compliance": "true"}
FORCES = file(
    [
        muscle(THELEN, "thelen"),
        muscle(THELEN, "other_thelen", **SIZES, **OTHER_THELEN),
        muscle(MILLARD, "millard"),
        muscle(MILLARD, "other_millard", *OTHER_MILLARD, **SIZES, fiber_damping=0.05),
        muscle(MILLARD, "rigid_millard", **RIGID),
        muscle(MILLARD, "other_rigid_millard", *OTHER_MILLARD, **SIZES, **RIGID),
    ]
)

PLACE = {"translation": "0.01 -0.02 0.03", "xyz_body_rotation": "0.2 -0.1 0.15", "radius": 0.05}
SURFACES = {
    "any": tag("WrapCylinder", "any", **PLACE, quadrant="all"),
    "above": tag("WrapCylinder", "above", **PLACE, quadrant="+y"),
    "below": tag("WrapCylinder", "below", **PLACE, quadrant="-y"),
    "short": tag("WrapCylinder", "short", **PLACE, quadrant="y", length=0.04),
    "ball": tag("WrapSphere", "ball", **PLACE, quadrant="all"),
    "over_ball": tag("WrapSphere", "over_ball", **PLACE, quadrant="y"),
}
WRAPS = file(
    [muscle(THELEN, f"on_{x}", start="-0.2 -0.03 0.02", wraps=[x]) for x in SURFACES],
    SURFACES.values(),
)


def record_forces(path, rng):
    import opensim

    model = opensim.Model(str(path))
    state, rows = model.initSystem(), []
    for _ in range(24):
        row = {
            "x": rng.uniform(0.26, 0.37),
            "x_dot": rng.uniform(-1, 1) ** 3 * 1.2,
            "activation": rng.uniform(0.1, 1) ** 2,
            "excitation": rng.uniform(0.01, 1),
        }
        strain = rng.uniform(-0.005, 0.05)
        model.getCoordinateSet().get("x").setValue(state, row["x"])
        model.getCoordinateSet().get("x").setSpeedValue(state, row["x_dot"])
        for m in model.getMuscles():
            m.setActivation(state, row["activation"])
            if not m.get_ignore_tendon_compliance():
                width = 0.1 * np.sin(m.get_pennation_angle_at_optimal())
                fibers = np.hypot(row["x"] - 0.2 * (1 + strain), width)
                m.setStateVariableValue(state, "fiber_length", fibers)
        model.realizeVelocity(state)
        model.setControls(state, opensim.Vector(model.getNumControls(), row["excitation"]))
        model.realizeAcceleration(state)
        row["strain"] = strain
        for m in model.getMuscles():
            row[m.getName()] = [
                m.getTendonForce(state),
                m.getFiberLength(state),
                m.getFiberVelocity(state),
                m.getStateVariableDerivativeValue(state, "activation"),
                m.calcInextensibleTendonActiveFiberForce(state, row["activation"]),
            ]
        rows.append(row)
    return rows


def record_wraps(path, rng):
    import opensim

    model = opensim.Model(str(path))
    state, rows = model.initSystem(), []
    for _ in range(24):
        q = rng.uniform([0.17, -0.2, -0.06], [0.3, 0.2, 0.12]).tolist()
        for name, value in zip("xyz", q, strict=True):
            model.getCoordinateSet().get(name).setValue(state, value)
        model.realizePosition(state)
        rows.append({"q": q} | {m.getName(): m.getLength(state) for m in model.getMuscles()})
    return rows


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path, lines = Path(folder, "test.osim"), []
        for name, text, record in (
            ("forces", FORCES, record_forces),
            ("wraps", WRAPS, record_wraps),
        ):
            path.write_text(text)
            lines.append(f'"{name}": {json.dumps(record(path, np.random.default_rng(0)))}')
    ANSWERS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
