"""Is the spike in the hip moment at a landing real, or made by the filters?

A leg under half a trunk lands on its forefoot. Its joints are springs and dampers, so the true
moments are known. They are then recovered with the same filter on motion and force, and with the
habit of filtering the force far less.
"""

import warnings

import numpy as np
import sympy as sp
from eomgen.models import planar_leg

import eomgen as eg
from eomgen import biomech as bm
from eomgen import measure

leg = planar_leg.build(mass=70, height=1.75)
femur, knee, ankle, toe = leg["thigh"], leg["knee"], leg["ankle"], leg["toe_marker"].frame
hip_angle = leg["hip"].coordinates[2]
leg.add(eg.Weld("trunk", femur, eg.Body("half_trunk", mass=24)))  # A point mass at the hip.

x, y, _ = measure.position(toe)
vx, vy, _ = measure.velocity(toe)
upward = sp.Max(0, 2e6 * sp.Max(0, -y) ** 1.5 * (1 - vy))
backward = -0.8 * upward * sp.tanh(vx / 0.5)
moments = {
    hip_angle: -150 * (hip_angle - 0.45) - 8 * hip_angle.diff(eg.t),
    knee.q: -200 * (knee.q + 0.6) - 8 * knee.u,
    ankle.q: -900 * (ankle.q - 0.1) - 10 * ankle.u,
}
landing = leg.copy()
landing.add(eg.Force("floor", toe, (backward, upward, 0)))
landing.add(*(eg.Actuator(f"{q.name}_muscles", q, moment) for q, moment in moments.items()))

dyn = eg.compile(landing)
start = dyn.state(hip_ty=1.2, hip_tx_dot=1.5, hip_angle=0.45, knee_angle=-0.6, ankle_angle=0.1)
time = np.arange(451) / 1000
outputs = {f"{q.name}_moment": moment for q, moment in moments.items()}
plate = {"fx": backward, "fy": upward, "px": x, "py": y}
truth = eg.simulate(dyn, (0, 0.45), start, t_eval=time, outputs=outputs | plate)

motion = bm.TimeSeries(time, {name: truth[name] for name in dyn.coordinate_names})
force, point = (np.column_stack([truth[f"{k}x"], truth[f"{k}y"], 0 * time]) for k in "fp")
floor = bm.ExternalLoad("floor", "foot", time, force, point)
contact = time[np.argmax(truth["fy"] > 0)]
impact = (time > contact - 0.05) & (time < contact + 0.1)
print(f"The foot lands at {contact:.2f} s, and the force peaks at {truth['fy'].max():.0f} N.\n")
print(f"{'Largest error at impact, N·m':<32}{'hip':>8}{'knee':>8}{'ankle':>8}")
for motion_cutoff, force_cutoff in [(None, None), (15, 15), (15, 100)]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", eg.EomgenWarning)  # It warns of just this mistake.
        found = bm.inverse_dynamics(leg, motion, [floor], motion_cutoff, force_cutoff=force_cutoff)
    errors = (np.abs(found.generalized_forces[k] - truth[k])[impact].max() for k in outputs)
    label = f"motion {motion_cutoff} Hz, force {force_cutoff} Hz" if motion_cutoff else "no filter"
    print(f"{label:<32}" + "".join(f"{error:8.1f}" for error in errors))
peaks = (np.abs(truth[name][impact]).max() for name in outputs)
print(f"{'Largest true moment':<32}" + "".join(f"{peak:8.1f}" for peak in peaks))
print("\nOne filter only rounds off real peaks. Two different ones invent loads at hip and knee.")
