"""An eyeball turned by a muscle torque tau against the stiffness and damping of its socket."""

import sympy as sp

import eomgen as eg

I, B, K = sp.symbols("I B K", positive=True)
theta = sp.Function("theta")(eg.t)

globe = eg.Body("globe", inertia=I)
socket = eg.Revolute("socket", eg.ground, globe, axis="z", coordinates=theta)

model = eg.Model("eye", values={I: 4e-7, B: 1e-4, K: 0.006}, initial={theta: 0.2})
model.add(socket, eg.Spring("tissue", socket, K), eg.Damper("viscosity", socket, B))
model.add(eg.Actuator("tau", socket))
