"""A uniform pole hinged on a cart that a force F pushes, with theta from upright."""

import sympy as sp

import eomgen as eg

M, m, l, g = sp.symbols("M m l g", positive=True)
x, theta = sp.Function("x")(eg.t), sp.Function("theta")(eg.t)

cart = eg.Body("cart", mass=M)
pole = eg.Body("pole", mass=m, com=(0, l / 2, 0), inertia=eg.inertia.rod(m, l, axis="y"))
track = eg.Prismatic("track", eg.ground, cart, axis="x", coordinates=x)
hinge = eg.Revolute("hinge", cart, pole, axis="z", coordinates=theta)

model = eg.Model(
    "cart_pole", gravity=(0, -g, 0), values={M: 1, m: 0.1, l: 1, g: 9.81}, initial={theta: 0.1}
)
model.add(track, hinge, eg.Actuator("F", track))
