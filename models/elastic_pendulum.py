"""A body that slides on a spring along a massless swinging guide, under a torque Q."""

import sympy as sp

import eomgen as eg

m, I, k, r0, g = sp.symbols("m I k r0 g", positive=True)
theta, r = sp.Function("theta")(eg.t), sp.Function("r")(eg.t)

# The guide lies along its own x axis, which points down when theta is zero.
guide, bob = eg.Body("guide"), eg.Body("bob", mass=m, inertia=I)
hanging = eg.ground.at(rotation=eg.rotation("z", -sp.pi / 2))
pin = eg.Revolute("pin", hanging, guide, axis="z", coordinates=theta)
slide = eg.Prismatic("slide", guide, bob, axis="x", coordinates=r)

model = eg.Model(
    "elastic_pendulum",
    gravity=(0, -g, 0),
    values={m: 2, I: 0.02, k: 200, r0: 0.3, g: 9.81},
    initial={theta: 0.5, r: 0.45},
)
model.add(pin, slide, eg.Spring("spring", slide, k, rest=r0), eg.Actuator("Q", pin))
