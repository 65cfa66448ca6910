"""Two uniform bars with a torque at each joint, in absolute angles from hanging."""

import sympy as sp

import eomgen as eg

m1, m2, l1, l2, g = sp.symbols("m1 m2 l1 l2 g", positive=True)

upper = eg.Body("upper", mass=m1, com=(0, -l1 / 2, 0), inertia=eg.inertia.rod(m1, l1, axis="y"))
fore = eg.Body("fore", mass=m2, com=(0, -l2 / 2, 0), inertia=eg.inertia.rod(m2, l2, axis="y"))
shoulder = eg.Revolute("shoulder", eg.ground, upper, axis="z")
elbow = eg.Revolute("elbow", upper.at(0, -l1, 0), fore, axis="z", absolute=True)

model = eg.Model(
    "double_pendulum",
    gravity=(0, -g, 0),
    values={m1: 1, m2: 1, l1: 1, l2: 1, g: 9.81},
    initial={"shoulder": 1.0, "elbow": 2.0},
)
model.add(shoulder, elbow, eg.Actuator("M1", shoulder), eg.Actuator("M12", elbow))
