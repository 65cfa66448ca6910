"""Can six noisy sightings of a swinging leg tell its damping, and how it swings afterwards?

A small network stands for the knee's angle over three seconds. It is trained on sightings from the
first half alone: once by themselves, and once with the residual of the equation of motion, in which
the damping is unknown. It needs `pip install "eomgen[jax]"`.
"""

import jax
import jax.numpy as jnp
import numpy as np
import sympy as sp
from scipy.optimize import least_squares

import eomgen as eg

jax.config.update("jax_enable_x64", True)
DAMPING, DURATION, NOISE, UNITS = 0.3, 3.0, 0.01, 20

b = sp.Symbol("b")
shank = eg.Body("shank", mass=4.2, com=(0, -0.25, 0), inertia=0.11)
knee = eg.Revolute("knee", eg.ground, shank, axis="z")
leg = eg.Model("leg", gravity=(0, -9.81, 0), values={b: DAMPING})
leg.add(knee, eg.Damper("tissue", knee, b))
dyn = eg.compile(leg, backend="jax")

random = np.random.default_rng(0)
times = np.linspace(0, DURATION, 121)
truth = eg.simulate(dyn, (0, DURATION), {"knee": 1.2}, t_eval=times)["knee"]
seen = np.arange(0, 61, 12)
sightings = truth[seen] + random.normal(0, NOISE, len(seen))


def angle(unknowns, t):
    """One hidden layer. The last unknown is not the network's: it is the damping."""
    slopes, centres, weights = unknowns[:-1].reshape(3, UNITS)
    return weights @ jnp.tanh(slopes * (t - centres))


def missing_torque(unknowns, t):
    """What the knee would have to add for the network's motion to happen."""
    speed = jax.grad(angle, 1)
    motion = [[f(unknowns, t)] for f in (angle, speed, jax.grad(speed, 1))]
    return dyn.with_parameters({b: unknowns[-1]}).inverse_dynamics(*motion)[0]


def residuals(unknowns, physics):
    misfits = jax.vmap(angle, (None, 0))(unknowns, times[seen]) - sightings
    torques = jax.vmap(missing_torque, (None, 0))(unknowns, times)
    return jnp.concatenate([misfits, physics * torques])


values, slopes = jax.jit(residuals), jax.jit(jax.jacfwd(residuals))
centres = np.linspace(-0.2, DURATION + 0.2, UNITS)
start = np.concatenate([np.full(UNITS, 3.0), centres, random.normal(0, 0.1, UNITS), [0]])

print(f"{'Trained on':<26}{'error after the last sighting':>30}")
for title, physics in (("the sightings", 0.0), ("sightings and equation", 0.1)):
    found = least_squares(values, start, slopes, args=(physics,), max_nfev=200).x
    errors = (jax.vmap(angle, (None, 0))(found, times) - truth)[seen[-1] :]
    print(f"{title:<26}{np.degrees(np.abs(errors).max()):29.1f}°")
print(f"\nThe damping is found to be {found[-1]:.3f} N·m·s. It is {DAMPING:.3f}.")
