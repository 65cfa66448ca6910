"""A ball dropped on a rigid floor. Simulate it with a step, such as dt=1e-4."""

import sympy as sp

import eomgen as eg

m, r, e, mu, g = sp.symbols("m r e mu g", nonnegative=True)
ball = eg.Body("ball", mass=m, inertia=eg.inertia.sphere(m, r))

model = eg.Model(
    "bouncing_ball",
    gravity=(0, -g, 0),
    values={m: 1, r: 0.1, e: 0.8, mu: 0.3, g: 9.81},
    initial={"ball_y": 1 + r},
)
floor = eg.shapes.Plane(eg.ground, normal="y")
model.add(
    eg.Planar("ball", eg.ground, ball, axis="z"),
    eg.Contact("floor", floor, eg.shapes.Sphere(ball, r), friction=mu, restitution=e),
)
