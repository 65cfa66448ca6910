"""What are the eye's inertia, damping and stiffness? A saccade tells, if its torque is known."""

import warnings

import numpy as np
import sympy as sp

import eomgen as eg

I, B, K = sp.symbols("I B K", positive=True)
eye = eg.compile(eg.models.load("eye"))
guess = {I: 1e-6, B: 5e-5, K: 0.01}
t, random = np.linspace(0, 0.1, 201), np.random.default_rng(0)


def recorded(y0, inputs=None):
    """Stand in for an eye tracker, whose noise is 0.1% of the movement."""
    angle = eg.simulate(eye, (0, 0.1), y0, inputs, t_eval=t)["theta"]
    return {"theta": angle + random.normal(0, 1e-3 * np.ptp(angle), t.size)}


# A pulse of torque moves the eye, and a smaller step holds it there.
torque = {"tau": ([0, 0.002, 0.02, 0.024, 0.1], [0, 2e-3, 2e-3, 1.2e-3, 1.2e-3])}
saccade = eg.MeasuredMotion(t, recorded([0, 0], torque), torque, y0=[0, 0])
fit = eg.identify(eye, saccade, guess)
print(fit, end="\n\n")
for name, truth in eye.parameters.items():
    print(f"{name} is {abs(fit[name] / truth - 1):.2%} from its true value, {truth:g}.")
eg.plot(fit, "saccade.png")

# Let go from an angle, the eye settles alike if I, B and K are all doubled.
settling = eg.MeasuredMotion(t, recorded([0.2, 0]), y0={"theta_dot": 0}, unknown=["theta"])
with warnings.catch_warnings(action="ignore", category=eg.EomgenWarning):
    free = eg.identify(eye, settling, guess)
print(f"\nFrom free settling, {', '.join(free.inseparable[0])} are not separable. It gives only")
for ratio in (B / I, K / I):
    lower, upper = free.interval(ratio)
    print(f"    {ratio} = {free[ratio]:.5g}, between {lower:.5g} and {upper:.5g}")
print("The saccade and its fit are in saccade.png.")
