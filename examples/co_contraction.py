"""Does tensing both sides of the elbow load the joint, though the net moment stays the same?

A level forearm holds 2 kg. The triceps is switched on by degrees, and the biceps answers with
whatever keeps the arm still.
"""

import numpy as np

import eomgen as eg
from eomgen import measure

forearm = eg.Body("forearm", mass=1.5, com=(0.15, 0, 0), inertia=0.012)
elbow = eg.Revolute("elbow", eg.ground, forearm, "z")
trochlea = eg.WrapCylinder(eg.ground, 0.02, "z", side=(-1, -1, 0))
front = eg.Path(eg.ground.at(0.01, 0.28), forearm.at(0.045, 0))
back = eg.Path(eg.ground.at(-0.02, 0.25), forearm.at(0.03, -0.02), over=trochlea)
biceps = eg.Muscle("biceps", front, 1000, 0.12, 0.16, activation=eg.Input("biceps"))
triceps = eg.Muscle(
    "triceps", back, 1200, 0.12, 0.19, activation=eg.Input("triceps"), min_activation=0
)

arm = eg.Model("arm", gravity=(0, -9.81, 0))
arm.add(elbow, biceps, triceps, eg.Force("weight", forearm.at(0.32), (0, -2 * 9.81, 0)))
dyn = eg.compile(arm)

pulls = [measure.muscle_force(muscle) for muscle in (biceps, triceps)]
arms = [measure.moment_arm(muscle, elbow) for muscle in (biceps, triceps)]
contact = measure.reaction(elbow).force  # What the bone bears: the muscles' pull is not in it.
read = dyn.function([*pulls, np.dot(pulls, arms), contact.norm()])

print(
    f"The net force at the elbow is the weight of arm and load, {3.5 * 9.81:.1f} N, throughout.\n"
)
print("   activation         force, N     net moment   contact force")
print("triceps  biceps   triceps  biceps       N·m            N")
for antagonist in (0, 0.1, 0.25, 0.5, 1):
    # At rest, the acceleration is linear in the activation.
    weak, strong = (dyn.forward_dynamics([0], [0], inputs=[a, antagonist])[0] for a in (0.1, 1))
    agonist = 0.1 + 0.9 * weak / (weak - strong)
    flexor, extensor, moment, force = read(0, [0, 0], [agonist, antagonist])
    print(
        f"{antagonist:7.2f}{agonist:8.2f}{extensor:10.0f}{flexor:8.0f}{moment:10.2f}{force:13.0f}"
    )
