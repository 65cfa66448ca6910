"""A crank-rocker of uniform bars, with a motor on the crank. Each angle is measured from x."""

import sympy as sp

import eomgen as eg

a, b, c, d, rho, g = sp.symbols("a b c d rho g", positive=True)  # rho is mass per length.

crank, coupler, rocker = (
    eg.Body(name, mass=rho * l, com=(l / 2, 0, 0), inertia=eg.inertia.rod(rho * l, l, axis="x"))
    for name, l in (("crank", a), ("coupler", b), ("rocker", c))
)
drive = eg.Revolute("theta", eg.ground, crank, axis="z")

model = eg.Model(
    "four_bar",
    gravity=(0, -g, 0),
    values={a: 0.1, b: 0.35, c: 0.25, d: 0.3, rho: 2, g: 9.81},
    initial={"theta": 1.0, "phi": 0.5, "psi": 1.3},
    independent=["theta", "theta_dot"],
)
model.add(
    drive,
    eg.Revolute("phi", crank.at(a, 0, 0), coupler, axis="z", absolute=True),
    eg.Revolute("psi", eg.ground.at(d, 0, 0), rocker, axis="z"),
    eg.Revolute("pin", rocker.at(c, 0, 0), coupler.at(b, 0, 0), axis="z", closes_loop=True),
    eg.Actuator("M", drive),
)
