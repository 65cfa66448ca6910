"""What loads does the neck carry when a car is struck from behind?

The chest is pushed forward by a half-sine pulse that adds 10 km/h in 0.1 s. Neck and head are
two links with passive joints, whose figures are illustrative. The loads at the base of the skull
are simulated, and then recovered from the motion of the head alone, as in a sled test.
"""

import numpy as np
import sympy as sp

import eomgen as eg
from eomgen import biomech as bm
from eomgen import measure

SPEED, PULSE = 10 / 3.6, 0.1
t = eg.t
during = SPEED / 2 * (t - PULSE / sp.pi * sp.sin(sp.pi * t / PULSE))
travel = sp.Piecewise((during, t < PULSE), (SPEED * (t - PULSE / 2), True))

# x is forward and y up, so extension is positive.
chest = eg.Body("chest")
neck = eg.Body("neck", mass=1.2, com=(0, 0.06, 0), inertia=0.002)
head = eg.Body("head", mass=4.5, com=(0, 0.055, 0), inertia=0.022)
seat = eg.Prismatic("seat", eg.ground, chest, "x")
lower = eg.Revolute("lower_neck", chest, neck, "z")
upper = eg.Revolute("upper_neck", neck.at(0, 0.12, 0), head, "z")
occupant = eg.Model("whiplash", gravity=(0, -9.81, 0))
occupant.add(seat, lower, upper, eg.Prescribed("impact", seat, travel))
for joint, stiffness, damping in ((lower, 45, 1.5), (upper, 30, 0.6)):
    occupant.add(eg.Spring(f"{joint.name}_stiffness", joint, stiffness))
    occupant.add(eg.Damper(f"{joint.name}_damping", joint, damping))

skull, (x, y, _) = measure.reaction(upper, axes=head), measure.position(head)
loads = {"shear, N": skull.force[0], "axial, N": skull.force[1], "moment, N·m": skull.moment[2]}
filmed = {"skull_x": x, "skull_y": y, "skull_angle": lower.q + upper.q}
time = np.arange(301) / 1000
truth = eg.simulate(occupant, (0, 0.3), t_eval=time, outputs=loads | filmed)

alone = eg.Model("head", gravity=occupant.gravity)
alone.add(eg.Planar("skull", eg.ground, head, "z"))
film = bm.TimeSeries(time, {name: truth[name] for name in filmed})
found = bm.inverse_dynamics(alone, film, cutoff=100).reactions(axes="child")
recovered = *found["skull_force"].T[:2], found["skull_moment"][:, 2]

print(f"The chest peaks at {SPEED * np.pi / (2 * PULSE) / 9.81:.1f} g.")
print(f"The head extends by {np.degrees(truth['skull_angle'].max()):.0f}°.\n")
print(f"{'Peak load on the head':<24}{'at, ms':>8}{'simulated':>12}{'from film':>12}")
for name, values in zip(loads, recovered, strict=True):
    i = np.argmax(np.abs(truth[name]))
    print(f"{name:<24}{1000 * time[i]:8.0f}{truth[name][i]:12.1f}{values[i]:12.1f}")
