"""A uniform bar on a massless round foot that rolls without slipping (Ruina and Pratap)."""

import sympy as sp

import eomgen as eg

m, L, R, g = sp.symbols("m L R g", positive=True)
theta = sp.Function("theta")(eg.t)

# The body's origin is the centre of the foot.
dummy = eg.Body("dummy", mass=m, com=(0, L / 2 - R, 0), inertia=eg.inertia.rod(m, L, axis="y"))
foot = eg.Custom(
    "foot", eg.ground, dummy, theta, position=(-R * theta, R, 0), rotation=eg.rotation("z", theta)
)

model = eg.Model(
    "standing_dummy",
    gravity=(0, -g, 0),
    values={m: 70, L: 1.8, R: 1.2, g: 9.81},  # It stands if R > L / 2.
    initial={theta: 0.2},
)
model.add(foot)
