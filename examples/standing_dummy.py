"""How round must a dummy's foot be for it to stand, and how fast does it then rock?"""

import sympy as sp

import eomgen as eg

model = eg.models.load("standing_dummy")
eom = eg.derive(model)
print(eom)

(theta,), (speed,) = eom.q, eom.u
acceleration = (eom.forcing[0] / eom.mass_matrix[0]).subs(speed, 0)
squared_frequency = sp.factor(-acceleration.diff(theta).subs(theta, 0))
print(f"\nNear upright, the squared frequency is {squared_frequency}.")

(R,) = (symbol for symbol in eom.parameters if symbol.name == "R")
(least,) = sp.solve(squared_frequency, R)
period = 2 * sp.pi / sp.sqrt(squared_frequency.subs(model.values))
print(
    f"It stands if R > {least}. With R = {model.values[R]} m it rocks every {float(period):.2f} s."
)
