"""How hard do a subject's muscles pull in a leg swing, and how sure can we be?

A generic leg is scaled to a tall subject's markers, and fitted to the swing. Monte Carlo then
carries marker noise, and what we do not know of the muscles, to bands on their forces.
"""

import numpy as np
import sympy as sp
from eomgen.models import planar_leg
from scipy import stats

import eomgen as eg
from eomgen import biomech as bm

generic = planar_leg.build(mass=70, height=1.75, fixed_hip=True)
generic.initial.clear()
femur, tibia, _ = generic.bodies
generic.add(eg.Prescribed("brace", generic["ankle"], 0))
pelvis, patella = eg.ground, eg.WrapCylinder(tibia, 0.04, "z", side=(1, 0.3, 0))
uncertain = {}
for name, points, force, fibers, tendon in (  # Round figures, of the size of an adult's.
    ("iliopsoas", [pelvis.at(0.03, 0.15), pelvis.at(0.04), femur.at(0.01, -0.08)], 2200, 0.1, 0.13),
    ("gluteus", [pelvis.at(-0.08, 0.08), femur.at(-0.03, -0.1)], 2000, 0.15, 0.06),
    ("hamstrings", [pelvis.at(-0.06, -0.04), tibia.at(-0.03, -0.05)], 2500, 0.11, 0.33),
    ("vasti", [femur.at(0.03, -0.2), tibia.at(0.04, -0.08)], 5000, 0.1, 0.24),
):
    strength, slack = sp.symbols(f"{name}_strength {name}_slack")
    path = eg.Path(*points, over=[patella] if name == "vasti" else [])
    generic.add(eg.Muscle(name, path, force * strength, fibers, tendon * slack))
    generic.values |= {strength: 1, slack: 1}
    uncertain |= {strength: stats.lognorm(0.2), slack: stats.norm(1, 0.02)}

# What the laboratory records: a subject of 1.90 m, at 100 Hz, with 1 mm of noise.
truth = planar_leg.build(mass=85, height=1.9, fixed_hip=True)
time = np.arange(151) / 100
angles = {"hip_angle": 0.2 + 0.45 * np.sin(6 * time), "knee_angle": -0.6 - 0.45 * np.cos(6 * time)}
exact = bm.marker_positions(truth, bm.TimeSeries(time, angles | {"ankle_angle": 0 * time}))
rng = np.random.default_rng(0)
markers = exact.with_channels({k: x + rng.normal(0, 0.001, x.shape) for k, x in exact.items()})

leg_mass = 0.161 * 85  # Dempster's share of the whole.
scaling = bm.scale_model(generic, markers, leg_mass)
subject = scaling.model
print(f"The thigh is scaled by {scaling.factors['thigh'][0]:.3f}; the truth is {1.9 / 1.75:.3f}.")


def forces(values, markers):
    model = subject.copy()
    model.values |= values
    motion = bm.inverse_kinematics(model, markers).motion
    found = bm.static_optimization(model, motion, cutoff=4, t_span=(0.25, 1.25))
    contact = np.linalg.norm(found.contact()["knee_contact_force"], axis=1)
    return found.forces.with_channels({**found.forces, "knee contact": contact}, "N")


bands = eg.monte_carlo(forces, uncertain, {"markers": (markers, 0.001)}, members=100)
print(f"\n{'Peak force, N':16}{'median':>8}{'95% band':>16}")
for name in bands.names:
    low, middle, high = np.quantile(bands[name].max(axis=1), [0.025, 0.5, 0.975])
    print(f"{name:16}{middle:8.0f}{low:8.0f} to {high:4.0f}")
eg.plot(bands, "muscle_forces.png")
print("\nThe bands through time are in muscle_forces.png.")
