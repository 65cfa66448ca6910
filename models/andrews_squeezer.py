"""Andrews' squeezing mechanism: seven bodies in three loops, with a motor and a spring.

The data are those of Hairer and Wanner, Solving Ordinary Differential Equations II, section VII.7.
"""

import eomgen as eg

LINKS = {  # The angle: parent, hinge in the parent, mass, inertia and mass centre.
    "beta": (0, (0, 0), 0.04325, 2.194e-6, (0.00092, 0)),
    "Theta": (1, (0.007, 0), 0.00365, 4.41e-7, (-0.0115, 0)),
    "gamma": (0, (-0.03635, 0.03273), 0.02373, 5.255e-6, (0.01043, -0.01874)),
    "Phi": (5, (0.04, 0), 0.00706, 5.667e-7, (0, -0.00579)),
    "delta": (0, (-0.06934, -0.00227), 0.0705, 1.169e-5, (0.02308, 0.00916)),
    "Omega": (7, (0, -0.04), 0.00706, 5.667e-7, (0.00579, 0)),
    "epsilon": (0, (-0.06934, -0.00227), 0.05498, 1.912e-5, (-0.00449, -0.01228)),
}
PINS = {3: (0, -0.035), 4: (0, -0.02), 6: (0.02, 0)}  # Where these bodies meet the second.

model = eg.Model(
    "andrews_squeezer",
    initial=dict(zip(LINKS, (-0.06171389001427645, 0, 0.46, 0.22, 0.49, -0.22, 1.23), strict=True)),
    independent=["beta", "beta_dot"],
)
bodies = [eg.ground] + [
    eg.Body(f"body{i}", mass=mass, com=(*com, 0), inertia=inertia)
    for i, (_, _, mass, inertia, com) in enumerate(LINKS.values(), 1)
]
for body, (angle, (parent, hinge, *_)) in zip(bodies[1:], LINKS.items(), strict=True):
    model.add(eg.Revolute(angle, bodies[parent].at(*hinge, 0), body, axis="z"))
for i, pin in PINS.items():
    ends = bodies[2].at(-0.028, 0, 0), bodies[i].at(*pin, 0)
    model.add(eg.Revolute(f"pin{i}", *ends, axis="z", closes_loop=True))

coil = eg.Path(eg.ground.at(0.014, 0.072, 0), bodies[3].at(0.02, -0.018, 0))
model.add(eg.Spring("spring", coil, 4530, rest=0.07785), eg.Actuator("motor", model["beta"], 0.033))
