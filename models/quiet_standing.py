"""A person who sways about the ankles, with theta from upright and an ankle torque T."""

import sympy as sp

import eomgen as eg

m, h, g = sp.symbols("m h g", positive=True)
theta = sp.Function("theta")(eg.t)

body = eg.Body("body", mass=m, com=(0, h, 0), inertia=eg.inertia.rod(m, 2 * h, axis="y"))
ankle = eg.Revolute("ankle", eg.ground, body, axis="z", coordinates=theta)

model = eg.Model(
    "quiet_standing", gravity=(0, -g, 0), values={m: 70, h: 0.9, g: 9.81}, initial={theta: 0.02}
)
model.add(ankle, eg.Actuator("T", ankle))
