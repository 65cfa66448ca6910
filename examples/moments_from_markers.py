"""How well can joint moments be recovered from noisy markers, and at which cutoff?

A leg kicks under known moments. Its markers are recorded at 200 Hz with 1 mm of noise, and then
treated as a laboratory's would be.
"""

import numpy as np
import sympy as sp
from eomgen.models import planar_leg

import eomgen as eg
from eomgen import biomech as bm

leg = planar_leg.build(mass=70, height=1.75, fixed_hip=True)
hip, knee, ankle = leg.joints
moments = {
    hip: 20 * sp.sin(7 * eg.t) - 2 * hip.u,
    knee: 6 * sp.sin(11 * eg.t) - 15 * (knee.q + 0.7) - knee.u,
    ankle: -10 * ankle.q - 0.3 * ankle.u,
}
kicking = leg.copy()
kicking.add(*(eg.Actuator(f"{joint.name}_muscles", joint, m) for joint, m in moments.items()))
time = np.arange(601) / 200
outputs = {f"{joint.q.name}_moment": moment for joint, moment in moments.items()}
truth = eg.simulate(kicking, (0, 3), t_eval=time, outputs=outputs)

angles = bm.TimeSeries(time, {joint.q.name: truth[joint.q.name] for joint in moments})
exact = bm.marker_positions(leg, angles)
rng = np.random.default_rng(0)
markers = exact.with_channels({k: x + rng.normal(0, 0.001, x.shape) for k, x in exact.items()})

fit = bm.inverse_kinematics(leg, markers)
suggested = bm.residual_analysis(fit.motion).cutoff
print(f"Markers fit to {1000 * fit.summary['marker_error_RMS'].mean():.1f} mm RMS.")
print(f"Residual analysis suggests a cutoff of {suggested:.1f} Hz.\n")
print(f"{'RMS error, N·m':<16}{'hip':>8}{'knee':>8}{'ankle':>8}")
inner = (time >= 0.25) & (time <= 2.75)  # Clear of the filter's end effects.
for cutoff in (1.5, suggested, 20, None):
    found = bm.inverse_dynamics(leg, fit.motion, cutoff=cutoff).generalized_forces
    errors = (np.sqrt(np.mean((found[name] - truth[name])[inner] ** 2)) for name in outputs)
    label = f"{cutoff:.1f} Hz" if cutoff else "no filter"
    print(f"{label:<16}" + "".join(f"{error:8.2f}" for error in errors))
print(f"{'RMS moment':<16}" + "".join(f"{np.sqrt(np.mean(truth[k] ** 2)):8.2f}" for k in outputs))
