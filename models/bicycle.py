"""The Whipple bicycle, with the values of Meijaard, Papadopoulos, Ruina and Schwab (2007).

x is forward and z is down; (x, y, z) is the rear hub. Upright at a speed v, rear_dot is -v / rR.
"""

import sympy as sp

import eomgen as eg

GEOMETRY = {"w": 1.02, "c": 0.08, "tilt": sp.pi / 10, "rR": 0.3, "rF": 0.35, "g": 9.81}
CENTRES = {"xB": 0.3, "zB": -0.9, "xH": 0.9, "zH": -0.7}  # From the rear contact point.
INERTIAS = {
    "R": {"m": 2, "Ixx": 0.0603, "Iyy": 0.12},
    "B": {"m": 85, "Ixx": 9.2, "Iyy": 11, "Izz": 2.8, "Ixz": 2.4},
    "H": {"m": 4, "Ixx": 0.05892, "Iyy": 0.06, "Izz": 0.00708, "Ixz": -0.00756},
    "F": {"m": 3, "Ixx": 0.1405, "Iyy": 0.28},
}
w, c, tilt, rR, rF, g, xB, zB, xH, zH = sp.symbols([*GEOMETRY, *CENTRES], real=True)
q = [sp.Function(name)(eg.t) for name in ("x", "y", "z", "yaw", "lean", "pitch")]


def body(name: str, letter: str, com: tuple[sp.Expr, ...] = (0, 0, 0)) -> eg.Body:
    p = {key: sp.Symbol(key + letter, real=True) for key in INERTIAS[letter]}
    xz, zz = p.get("Ixz", 0), p.get("Izz", p["Ixx"])
    return eg.Body(name, p["m"], com, [[p["Ixx"], 0, xz], [0, p["Iyy"], 0], [xz, 0, zz]])


# The frame's origin is the rear hub, and the fork's is where the steer axis meets the ground.
frame, fork = body("frame", "B", (xB, 0, zB + rR)), body("fork", "H", (xH - w - c, 0, zH))
rear_wheel, front_wheel = body("rear_wheel", "R"), body("front_wheel", "F")
head = eg.rotation("y", tilt)
steer = eg.Revolute("steer", frame.at(w + c, 0, rR, head), fork.at(0, 0, 0, head), axis="z")

values = {key + letter: x for letter, row in INERTIAS.items() for key, x in row.items()}
free = ["x", "y", "yaw", "lean", "steer", "rear", "front", "lean_dot", "steer_dot", "rear_dot"]
model = eg.Model("bicycle", (0, 0, g), GEOMETRY | CENTRES | values, {"z": -rR}, independent=free)
model.add(
    eg.Custom("pose", eg.ground, frame, q, q[:3], eg.rotation("zxy", *q[3:])),
    steer,
    eg.Revolute("rear", frame, rear_wheel, axis="y"),
    eg.Revolute("front", fork.at(-c, 0, -rF), front_wheel, axis="y"),
    eg.Rolling("rear_contact", rear_wheel, rR, normal="-z", axis="y"),
    eg.Rolling("front_contact", front_wheel, rF, normal="-z", axis="y"),
    eg.Actuator("lean_torque", q[4]),
    eg.Actuator("steer_torque", steer),
)
