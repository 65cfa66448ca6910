"""An upper arm that swings from the shoulder under a torque Q, with theta from hanging."""

import sympy as sp

import eomgen as eg

m, r, I, g = sp.symbols("m r I g", positive=True)
theta = sp.Function("theta")(eg.t)

# The arm lies along its own x axis, which points down when theta is zero.
arm = eg.Body("arm", mass=m, com=(r, 0, 0), inertia=I)
hanging = eg.ground.at(rotation=eg.rotation("z", -sp.pi / 2))
shoulder = eg.Revolute("shoulder", hanging, arm, axis="z", coordinates=theta)

model = eg.Model(
    "upper_arm",
    gravity=(0, -g, 0),
    values={m: 2, r: 0.15, I: 0.02, g: 9.81},
    initial={theta: 0.8},
)
model.add(shoulder, eg.Actuator("Q", shoulder))
