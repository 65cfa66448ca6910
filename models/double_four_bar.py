"""Two parallelograms of unit bars, which lie flat, and so are singular, twice in each turn.

The benchmark of González, Dopico, Lugrís and Cuadrado (2006). Each crank's angle is clockwise from
upright. Simulate it with method="rk4".
"""

import eomgen as eg

model = eg.Model(
    "double_four_bar",
    gravity=(0, -9.81, 0),
    initial={"a0_dot": 1},
    independent=["a0", "a0_dot"],
)
cranks = [
    eg.Body(f"crank{i}", mass=1, com=(0, 0.5, 0), inertia=eg.inertia.rod(1, 1, axis="y"))
    for i in range(3)
]
tips = [crank.at(0, 1, 0) for crank in cranks]
for i, crank in enumerate(cranks):
    model.add(eg.Revolute(f"a{i}", eg.ground.at(i, 0, 0), crank, axis="-z"))
for i in range(2):
    bar = eg.Body(f"coupler{i}", mass=1, com=(0.5, 0, 0), inertia=eg.inertia.rod(1, 1, axis="x"))
    model.add(
        eg.Revolute(f"b{i}", tips[i], bar, axis="z", absolute=True),
        eg.Revolute(f"pin{i}", bar.at(1, 0, 0), tips[i + 1], axis="z", closes_loop=True),
    )
