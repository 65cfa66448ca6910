"""Small OpenSim models, written for the tests. Run this file to record OpenSim's answers anew."""

import json
import tempfile
from pathlib import Path

import numpy as np

ANSWERS = Path(__file__).with_name("osim_answers.json")


def tag(kind, name=None, /, *inner, **properties):
    inner += tuple(f"<{key}>{value}</{key}>" for key, value in properties.items())
    named = "" if name is None else f' name="{name}"'
    return f"<{kind}{named}>\n" + "\n".join(inner) + f"\n</{kind}>"


def group(kind, members):
    return tag(kind, kind.lower(), objects="\n".join(members))


def document(*inner, version=40000, **properties):
    model = tag("Model", "test", *inner, **properties)
    return f'<OpenSimDocument Version="{version}">\n{model}\n</OpenSimDocument>\n'


def body(name, *inner, **properties):
    usual = {"mass": 2, "mass_center": "0.03 -0.2 0.05", "inertia": "0.3 0.2 0.25 0.01 -0.02 0.03"}
    return tag("Body", name, *inner, **usual | properties)


def offset(name, parent, translation, orientation):
    properties = {"socket_parent": parent, "translation": translation, "orientation": orientation}
    return tag("PhysicalOffsetFrame", name, **properties)


def coordinates(names):
    return "\n".join(c if "<" in c else tag("Coordinate", c) for c in names)


def joint(kind, name, parent, child, names=(), *inner):
    """A version 4 joint between two shifted and turned frames."""
    parent, child = (x if x[0] == "/" else f"/bodyset/{x}" for x in (parent, child))
    frames = offset("above", parent, "0.1 -0.3 0.2", "0.3 -0.5 0.7")
    frames += offset("below", child, "-0.05 0.1 0.02", "-0.4 0.2 0.9")
    sockets = {"socket_parent_frame": "above", "socket_child_frame": "below"}
    return tag(kind, name, *inner, **sockets, coordinates=coordinates(names), frames=frames)


def transform(old=False, **axes):
    """Each axis is (coordinate, direction, function). The others stay at zero."""
    elements = []
    for move in ("rotation", "translation"):
        for i, usual in enumerate(["1 0 0", "0 1 0", "0 0 1"], 1):
            name, axis, f = axes.get(f"{move}{i}", ("", usual, tag("Constant", value=0)))
            f = f"<function>{f}</function>" if old else f.replace(">", ' name="function">', 1)
            elements.append(tag("TransformAxis", f"{move}{i}", f, coordinates=name, axis=axis))
    return tag("SpatialTransform", None, *elements)


def linear(coefficients="1 0"):
    return tag("LinearFunction", coefficients=coefficients)


def curve(kind, count=7, **properties):
    x = np.linspace(-0.5, 0.45, count) + 0.03 * np.sin(5 * np.arange(count))
    text = {"x": x, "y": 0.2 * np.sin(3 * x + 1)}
    return tag(kind, **properties, **{k: " ".join(f"{a:.4f}" for a in v) for k, v in text.items()})


def gcv(half_order):
    zeros, ones = (" ".join(digit * 9) for digit in "01")
    settings = {"half_order": half_order, "error_variance": 0}
    return curve("GCVSpline", 9, **settings, weights=ones, coefficients=zeros)


def coupler(name, leaders, follower, function, **properties):
    return tag(
        "CoordinateCouplerConstraint",
        name,
        coupled_coordinates_function=function,
        independent_coordinate_names=leaders,
        dependent_coordinate_name=follower,
        **properties,
    )


def new_file(joints, *inner, bodies=None, **properties):
    bodies = bodies or [body(f"b{i}") for i in range(len(joints))]
    sets = group("BodySet", bodies), group("JointSet", joints)
    return document(*inner, tag("Ground", "ground"), *sets, **properties)


def chain(kinds, *inner, reverse=False, **properties):
    """Bodies in series, by joints given as (class, coordinates, anything more)."""
    ends = ["/ground", *(f"b{i}" for i in range(len(kinds)))]
    joints = [
        joint(kind, f"j{i}", *ends[i : i + 2][:: -1 if reverse and i else 1], *rest)
        for i, (kind, *rest) in enumerate(kinds)
    ]
    return new_file(joints, *inner, **properties)


def old_body(name, kind, parent, names, *inner, **properties):
    joint = tag(
        kind,
        f"to_{name}",
        *inner,
        tag("CoordinateSet", objects=coordinates(names)),
        parent_body=parent,
        location_in_parent="0.123456789 -0.3 0.2",
        orientation_in_parent="0.312345678 -0.5 0.7",
        location="-0.05 0.1 0.02",
        orientation="-0.4 0.2 0.9",
        **properties,
    )
    moments = {"xx": 0.312345678, "yy": 0.2, "zz": 0.25, "xy": 0.01, "xz": -0.02, "yz": 0.03}
    inertia = {f"inertia_{pair}": value for pair, value in moments.items()}
    return tag("Body", name, mass=2, mass_center="0.03 -0.2 0.05", **inertia, Joint=joint)


SIX = ["rx", "ry", "rz", "tx", "ty", "tz"]
KNEE = {
    "rotation1": ("bend", "0.6 0 0.8", linear()),
    "rotation2": ("bend", "0.1 2 0", curve("SimmSpline")),
    "rotation3": ("", "0 0 1", tag("Constant", value=0.2)),
    "translation1": ("slip", "1 0.5 0", linear("-2 0.1")),
    "translation2": ("bend", "0 1 0", tag("PolynomialFunction", coefficients="0.3 -0.2 0.1 0.05")),
    "translation3": (
        "bend",
        "0 0 1",
        tag("MultiplierFunction", function=curve("SimmSpline", 5), scale=1.3),
    ),
}
EVERY_JOINT = [
    ("PinJoint", ["j0"]),
    ("SliderJoint", ["slide"]),
    ("WeldJoint", []),
    ("UniversalJoint", ["u1", "u2"]),
    ("BallJoint", ["b1", "b2", "b3"]),
    ("GimbalJoint", ["g1", "g2", "g3"]),
    ("PlanarJoint", ["p1", "p2", "p3"]),
    ("FreeJoint", SIX),
    ("CustomJoint", ["bend", "slip"], transform(**KNEE)),
]
CURVES = [
    *(curve("SimmSpline", count) for count in (2, 3, 4)),
    curve("NaturalCubicSpline"),
    curve("PiecewiseLinearFunction"),
    *(gcv(half_order) for half_order in (1, 2, 3, 4)),
    tag("Sine", amplitude=0.2, omega=3, phase=0.4, offset=0.1),
]


def curved(i, function):
    axes = {"rotation1": (f"q{i}", "1 0 0", linear()), "translation2": (f"q{i}", "0 1 0", function)}
    return "CustomJoint", [f"q{i}"], transform(**axes)


def pins(*names):
    return [("PinJoint", [name]) for name in names]


FILES = {
    "joints": chain(EVERY_JOINT, gravity="1 -9 2"),
    "reversed": chain(EVERY_JOINT, reverse=True),
    "functions": chain([curved(i, function) for i, function in enumerate(CURVES)]),
    "driven": chain(
        [
            *pins("lead", "geared", "cammed", "loose"),
            *pins(tag("Coordinate", "driven", prescribed="true", prescribed_function=CURVES[-1])),
            (
                "UniversalJoint",
                [tag("Coordinate", "held", default_value=0.3, locked="true"), "free"],
            ),
        ],
        group(
            "ConstraintSet",
            [
                coupler("j1", "lead", "geared", linear("-1.5 0.1"), scale_factor=0.8),
                coupler("cam", "geared", "cammed", curve("SimmSpline")),
                coupler("off", "lead", "loose", linear(), isEnforced="false"),
            ],
        ),
    ),
    "frames": new_file(
        [
            tag(
                "PinJoint",
                "same",
                socket_parent_frame="../../ground",
                socket_child_frame="/bodyset/same",
                coordinates=coordinates(["same"]),
            ),
            joint("PinJoint", "hinge", "/bodyset/same/inner", "other", ["angle"]),
        ],
        tag("defaults", None, body("default", mass=5), tag("Marker", "default", location="1 2 3")),
        group(
            "MarkerSet",
            [
                tag("Marker", "same", socket_parent_frame="/jointset/hinge/below"),
                tag("Marker", "tip", socket_parent_frame="/bodyset/other", location="0.1 0 0.2"),
            ],
        ),
        bodies=[
            body(
                "same",
                components=offset("outer", "..", "0.1 0.2 0.3", "0.5 0 -0.2")
                + offset("inner", "../outer", "0 -0.4 0", "0 1 0"),
            ),
            tag("Body", "other", mass_center="0 0.1 0"),
        ],
    ),
    "old": document(
        group(
            "BodySet",
            [
                tag("Body", "ground", mass=0, Joint=""),
                old_body("a", "FreeJoint", "ground", SIX),
                old_body("b", "PinJoint", "a", ["pin"], reverse="true"),
                old_body("c", "SliderJoint", "b", ["slide"]),
                old_body("d", "BallJoint", "c", ["b1", "b2", "b3"]),
                old_body("e", "WeldJoint", "d", []),
                old_body(
                    "f",
                    "CustomJoint",
                    "a",
                    ["bend", "slip"],
                    transform(True, **KNEE),
                    reverse="true",
                ),
                old_body("g", "UniversalJoint", "f", ["u1", "u2"]),
            ],
        ),
        group("ConstraintSet", [coupler("tie", "pin", "slide", linear("0.2 0"))]),
        group("MarkerSet", [tag("Marker", "tip", body="g", location="0.1 0 0.2")]),
        version=30000,
    ),
}


def record(path, rng):
    """Return OpenSim's motion of a model, under gravity, in two states."""
    import opensim

    states = []
    for reach in (0.3, 1.0):  # Within the splines' knots, then mostly past them.
        model = opensim.Model(str(path))  # Anew, or it remembers the last state's positions.
        state, names = model.initSystem(), list(model.getCoordinateSet())
        state.setTime(0.3)
        for c in names:
            if not c.getLocked(state):
                c.setValue(state, rng.choice([-1, 1]) * rng.uniform(0.5, 1) * reach, False)
                c.setSpeedValue(state, rng.uniform(-2, 2))
        manager = opensim.Manager(model)  # Starting it meets the constraints, speeds included.
        manager.setIntegratorAccuracy(1e-12)
        manager.initialize(state)
        state = opensim.State(manager.getState())
        model.realizeAcceleration(state)
        q = state.getQ().to_numpy().tolist()
        index = {c.getName(): q.index(c.getValue(state)) for c in names}
        rates = [x.to_numpy() for x in (state.getQ(), state.getQDot(), state.getQDotDot())]
        points = [(b, b.getPositionInGround(state)) for b in model.getBodySet()]
        markers = [(m, m.getLocationInGround(state)) for m in model.getMarkerSet()]
        states.append(
            {
                "motion": {name: [x[i] for x in rates] for name, i in index.items()},
                "energy": model.calcKineticEnergy(state),
                "bodies": {x.getName(): p.to_numpy().tolist() for x, p in points},
                "markers": {x.getName(): p.to_numpy().tolist() for x, p in markers},
            }
        )
    angles = [c.getName() for c in names if c.getMotionType() == opensim.Coordinate.Rotational]
    return {"opensim": opensim.GetVersion(), "angles": angles, "states": states}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path, lines = Path(folder, "test.osim"), []
        for name, text in FILES.items():
            path.write_text(text)
            lines.append(f'"{name}": {json.dumps(record(path, np.random.default_rng(0)))}')
    ANSWERS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
