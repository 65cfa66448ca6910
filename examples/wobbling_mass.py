"""How wrong is the knee force if the shank's soft tissue is taken as rigid?

A runner's heel strikes the ground at 1 m/s. Part of the shank's mass slides on the bone, held by
a spring and a damper. The bone's motion and the ground force are measured without error, and
inverse dynamics takes the shank as one rigid body.
"""

import numpy as np
import sympy as sp

import eomgen as eg
from eomgen import biomech as bm

BONE, TISSUE, GRAVITY = 1.5, 2.8, (0, -9.81, 0)  # kg, of the shank and foot.
k, c = sp.symbols("k c", positive=True)
bone = eg.Body("shank", BONE)
heel = eg.Prismatic("heel", eg.ground, bone, "y")
wobble = eg.Prismatic("wobble", bone, eg.Body("tissue", TISSUE), "y")
knee = eg.Prismatic("knee", bone, eg.Body("rest_of_body", 65), "y")
ground_force = sp.Max(0, 1e6 * sp.Max(0, -heel.q) ** 1.5 * (1 - 0.5 * heel.u))
knee_force = -20e3 * knee.q - 300 * knee.u

runner = eg.Model("runner", GRAVITY, initial={"heel": 0.05})
runner.add(heel, wobble, knee, eg.Actuator("floor", heel, ground_force))
runner.add(
    eg.Actuator("leg", knee, knee_force), eg.Spring("k", wobble, k), eg.Damper("c", wobble, c)
)
dyn = eg.compile(runner, {k: 1, c: 1})

rigid = eg.Model("rigid", GRAVITY)
rigid.add(eg.Prismatic("heel", eg.ground, eg.Body("shank", BONE + TISSUE), "y"))

time = np.arange(1101) / 5000
outputs = {"ground": ground_force, "compression": knee_force}
print(f"{'Tissue':<10}{'travel, mm':>12}{'peak knee force, N':>20}{'largest error, N':>18}")
for hertz in (10, 20, 40, 200):
    omega = 2 * np.pi * hertz
    tuned = dyn.with_parameters({k: TISSUE * omega**2, c: 2 * 0.3 * TISSUE * omega})
    truth = eg.simulate(tuned, (0, time[-1]), t_eval=time, outputs=outputs)
    floor = bm.ExternalLoad("floor", "shank", time, np.outer(truth["ground"], [0, 1, 0]), (0, 0, 0))
    motion = bm.TimeSeries(time, {"heel": truth["heel"]})
    # The one force that the rigid shank still needs is the knee's, which presses down on it.
    found = -bm.inverse_dynamics(rigid, motion, [floor]).generalized_forces["heel_force"]
    travel, error = np.abs(truth["wobble"]).max(), np.abs(found - truth["compression"]).max()
    print(f"{hertz:>3} Hz    {1000 * travel:12.1f}{truth['compression'].max():20.0f}{error:18.0f}")
