"""Can a spring and dampers swing a prosthetic knee as a sound one swings?

Inverse dynamics gives the moment that the prosthesis needs in swing. A passive controller is fitted
to that moment, and then tried in forward dynamics with only the thigh's motion given.
"""

import numpy as np
import sympy as sp
from scipy.optimize import nnls

import eomgen as eg
from eomgen import biomech as bm

SWING = 0.42  # Seconds from toe-off to heel strike.
thigh = eg.Body("thigh", mass=6, com=(0, -0.18, 0), inertia=0.1)
shank = eg.Body("shank", mass=2.2, com=(0, -0.24, 0), inertia=0.06)
hip = eg.Revolute("hip", eg.ground, thigh, "z")
knee = eg.Revolute("knee", thigh.at(0, -0.42), shank, "-z")  # Flexion is positive.
leg = eg.Model("prosthesis", gravity=(0, -9.81, 0))
leg.add(hip, knee)

# The thigh swings from -10° to 25°. The knee bends from 40° to about 60°, and ends nearly straight.
s = eg.t / SWING
hip_angle = sp.rad(-10 + 100 * s - 65 * s**2 - 30 * s**2 * (1 - s))
knee_angle = sp.rad(40 + 150 * s - 300 * s**2 + 16 * s**3 + 98 * s**4 + 60 * s**2 * (1 - s) ** 2)
time = np.linspace(0, SWING, 85)
wanted = {"hip": hip_angle, "knee": knee_angle}
motion = bm.TimeSeries(time, {k: sp.lambdify(eg.t, x)(time) for k, x in wanted.items()}, "rad")

net = bm.inverse_dynamics(leg, motion)
needed = net.generalized_forces["knee_moment"]
print(f"The knee needs {needed.min():.1f} to {needed.max():.1f} N·m in swing, ", end="")
print(f"and does {np.trapezoid(net.power['knee_power'], time):.1f} J of work.")

q, u = knee.q, knee.u
terms = {
    "extension spring, N·m/rad": -q,
    "flexion damping, N·m·s/rad": -sp.Max(u, 0),
    "extension damping, N·m·s/rad": -sp.Min(u, 0),
    "more of it below 30°, N·m·s/rad²": -sp.Min(u, 0) * sp.Max(sp.rad(30) - q, 0),
}
states = np.hstack([motion.stack(), net.trial.velocity.stack()])
gains, _ = nnls(eg.compile(leg).function(list(terms.values()))(time, states), needed)
for name, gain in zip(terms, gains, strict=True):
    print(f"  {name:34}{gain:6.2f}")
controller = np.dot(gains, list(terms.values()))

leg.add(eg.Prescribed("stump", hip, hip_angle), eg.Actuator("motor", knee))
dyn = eg.compile(leg)
powered = bm.computed_torque(dyn, {knee.q: knee_angle})
target = np.degrees(motion["knee"])
print(f"\n{'Knee angle, degrees':28}{'peak':>6}{'at the end':>12}{'RMS error':>11}")
print(f"{'wanted':28}{target.max():6.1f}{target[-1]:12.1f}")
for name, law in {
    "free hinge": None,
    "passive, as fitted": {"motor": controller},
    "motor, by computed torque": powered,
}.items():
    run = eg.simulate(dyn, (0, SWING), powered.start(), law, t_eval=time, control_period=0.002)
    angle = np.degrees(run["knee"])
    error = np.sqrt(np.mean((angle - target) ** 2))
    print(f"{name:28}{angle.max():6.1f}{angle[-1]:12.1f}{error:11.1f}")
