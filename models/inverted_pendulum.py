"""A uniform bar pinned at its foot, with theta from upright."""

import sympy as sp

import eomgen as eg

m, l, g = sp.symbols("m l g", positive=True)
theta = sp.Function("theta")(eg.t)

bar = eg.Body("bar", mass=m, com=(0, l / 2, 0), inertia=eg.inertia.rod(m, l, axis="y"))

model = eg.Model(
    "inverted_pendulum", gravity=(0, -g, 0), values={m: 1, l: 1, g: 9.81}, initial={theta: 0.1}
)
model.add(eg.Revolute("pin", eg.ground, bar, axis="z", coordinates=theta))
