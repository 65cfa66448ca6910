"""A horizontal bar welded to a wall: statics, with no coordinates."""

import sympy as sp

import eomgen as eg

m, l, g = sp.symbols("m l g", positive=True)

bar = eg.Body("bar", mass=m, com=(l / 2, 0, 0), inertia=eg.inertia.rod(m, l, axis="x"))

model = eg.Model("cantilever", gravity=(0, -g, 0), values={m: 2, l: 1.5, g: 9.81})
model.add(eg.Weld("wall", eg.ground, bar))
