"""A block that sticks or slides on a slope. Simulate it with a step, such as dt=1e-4."""

import sympy as sp

import eomgen as eg

m, length, height, alpha, mu, g = sp.symbols("m length height alpha mu g", nonnegative=True)
block = eg.Body("block", mass=m, inertia=eg.inertia.box(m, length, height, length))
slope = eg.ground.at(rotation=eg.rotation("z", alpha))  # Its x axis points uphill.

model = eg.Model(
    "block_on_incline",
    gravity=(0, -g, 0),
    values={m: 1, length: 0.4, height: 0.2, alpha: sp.pi / 6, mu: 0.3, g: 9.81},
    initial={"block_x_dot": 3},
)
box = eg.shapes.Box(block, length, height, length)
model.add(
    eg.Planar("block", slope, block.at(0, -height / 2, 0), axis="z"),
    eg.Contact("slope", eg.shapes.Plane(slope, normal="y"), box, friction=mu),
)
