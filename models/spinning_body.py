"""A rigid body that turns freely about its mass centre: Euler's equations."""

import sympy as sp

import eomgen as eg

m, I1, I2, I3 = sp.symbols("m I1:4", positive=True)

body = eg.Body("body", mass=m, inertia=(I1, I2, I3))

model = eg.Model(
    "spinning_body",
    values={m: 1, I1: 1, I2: 2, I3: 3},
    initial={"spin_wx": 1, "spin_wy": 2, "spin_wz": 3},
)
model.add(eg.Ball("spin", eg.ground, body))
