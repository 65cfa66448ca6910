"""How hard does the elbow of a swinging double pendulum pull? Writes the derivation out, too."""

import numpy as np

import eomgen as eg

model = eg.models.load("double_pendulum")
eom = eg.derive(model)
force = eg.measure.reaction(model["elbow"]).force
print("The upward force of the upper bar on the lower one is")
print("   ", eom.closed_form(force[1]))

times = np.linspace(0, 3, 3001)
swing = eg.simulate(eom, (0, 3), t_eval=times, outputs={"Fx": force[0], "Fy": force[1]})
size = np.hypot(swing["Fx"], swing["Fy"])
print(f"In the first 3 s it peaks at {size.max():.1f} N, after {times[size.argmax()]:.2f} s.")
print("At rest it would carry the lower bar's weight, 9.81 N.")

eg.report(eom, "double_pendulum.html")
print("Every body's balance is in double_pendulum.html.")
