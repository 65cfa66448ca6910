"""A spinning ball thrown at a hoop, with drag on its flight and on its spin."""

import math

import sympy as sp

import eomgen as eg

m, R, b, c, g = sp.symbols("m R b c g", positive=True)

ball = eg.Body("ball", mass=m, inertia=eg.inertia.shell(m, R))

model = eg.Model(
    "basketball",
    gravity=(0, -g, 0),
    values={m: 0.63, R: 0.12, b: 0.5, c: 0.001, g: 9.81},
    initial={
        "flight_y": 2,
        "flight_x_dot": 9.5 * math.cos(math.radians(51)),
        "flight_y_dot": 9.5 * math.sin(math.radians(51)),
        "flight_angle_dot": 42,
    },
)
model.add(
    eg.Planar("flight", eg.ground, ball, axis="z"),
    eg.Force("drag", ball.center, -b * eg.measure.velocity(ball.center)),
    eg.Torque("spin_drag", ball, -c * eg.measure.angular_velocity(ball)),
)
