"""An upper arm, forearm and hand with a torque at each joint, in relative angles from hanging."""

import sympy as sp

import eomgen as eg

m1, m2, m3, I1, I2, I3 = sp.symbols("m1:4 I1:4", positive=True)
r1, r2, r3, l1, l2, g = sp.symbols("r1:4 l1:3 g", positive=True)
q1, q2, q3 = (sp.Function(name)(eg.t) for name in ("theta1", "theta2", "theta3"))

upper = eg.Body("upper", mass=m1, com=(0, -r1, 0), inertia=I1)
fore = eg.Body("fore", mass=m2, com=(0, -r2, 0), inertia=I2)
hand = eg.Body("hand", mass=m3, com=(0, -r3, 0), inertia=I3)
shoulder = eg.Revolute("shoulder", eg.ground, upper, axis="z", coordinates=q1)
elbow = eg.Revolute("elbow", upper.at(0, -l1, 0), fore, axis="z", coordinates=q2)
wrist = eg.Revolute("wrist", fore.at(0, -l2, 0), hand, axis="z", coordinates=q3)

model = eg.Model(
    "three_segment_arm",
    gravity=(0, -g, 0),
    values={m1: 2, m2: 1.1, m3: 0.4, I1: 0.02, I2: 0.007, I3: 0.001}
    | {r1: 0.14, r2: 0.11, r3: 0.08, l1: 0.31, l2: 0.26, g: 9.81},
    initial={q1: 0.8, q2: 0.5, q3: 0.1},
)
model.add(shoulder, elbow, wrist)
model.add(eg.Actuator("Q1", shoulder), eg.Actuator("Q2", elbow), eg.Actuator("Q3", wrist))
