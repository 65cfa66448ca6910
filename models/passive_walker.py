"""The simplest passive walker (Garcia et al. 1998). The event `heel_strike` makes it walk."""

from typing import Any

import numpy as np
import sympy as sp

import eomgen as eg

beta, gamma = sp.symbols("beta gamma", positive=True)  # The mass of a foot, and the slope.
hip = eg.Body("hip", mass=1)
stance, swing = eg.Body("stance", mass=beta), eg.Body("swing", mass=beta)  # Each from its foot.
theta = eg.Revolute("theta", eg.ground, stance, axis="z")
phi = eg.Revolute("phi", hip, swing.at(0, 1, 0), axis="-z")

# Lengths are in legs, and time in sqrt(leg / g). x runs down the slope.
model = eg.Model(
    "passive_walker",
    gravity=(sp.sin(gamma), -sp.cos(gamma), 0),
    values={beta: 1e-8, gamma: 0.009},
    initial={"theta": 0.2003109, "phi": 0.4006218, "theta_dot": -0.1998325, "phi_dot": -0.015823},
)
model.add(theta, eg.Weld("pelvis", stance.at(0, 1, 0), hip), phi)


def heel_strike(dyn: eg.Dynamics) -> eg.Event:
    """The swing foot lands and sticks, the other lifts, and the legs swap roles."""
    lifted = model.copy()
    lifted.remove("theta")
    lifted.add(eg.Planar("foot", eg.ground, stance, axis="z"))
    land = eg.impact(eg.compile(lifted, dyn.parameters, dyn.backend), eg.measure.velocity(swing))

    def reset(t: float, y: Any) -> Any:
        a, b, a_dot, b_dot = y
        *_, b_dot, _, _, a_dot = land(t, [b, 0, 0, a, b_dot, 0, 0, a_dot])
        return np.array([a - b, -b, a_dot - b_dot, -b_dot])

    # The foot's brief dip into the ground near mid-stance does not count.
    return eg.Event("heel strike", sp.Min(phi.q - 2 * theta.q, -0.1 - theta.q), 1, reset=reset)
