"""A balanced crank, a uniform rod and a piston on the x axis, with a torque M and a force F."""

import sympy as sp

import eomgen as eg

r, l, J, m_rod, m_piston = sp.symbols("r l J m_rod m_piston", positive=True)

crank = eg.Body("crank", inertia=(0, 0, J))
rod = eg.Body("rod", mass=m_rod, com=(l / 2, 0, 0), inertia=eg.inertia.rod(m_rod, l, axis="x"))
piston = eg.Body("piston", mass=m_piston)
shaft = eg.Revolute("theta", eg.ground, crank, axis="z")
bore = eg.Prismatic("x", eg.ground, piston, axis="x")

model = eg.Model(
    "slider_crank",
    values={r: 0.05, l: 0.2, J: 0.01, m_rod: 0.5, m_piston: 0.4},
    initial={"x": r + l, "theta_dot": 10},
    independent=["theta", "theta_dot"],
)
model.add(
    shaft,
    eg.Revolute("phi", crank.at(r, 0, 0), rod, axis="z", absolute=True),
    bore,
    eg.Revolute("wrist", piston, rod.at(l, 0, 0), axis="z", closes_loop=True),
    eg.Actuator("M", shaft),
    eg.Actuator("F", bore),
)
