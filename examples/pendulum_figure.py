"""What acts on each bar of a double pendulum, and how soon do like starts part ways?

It writes pendulum.png: the free-body diagram, beside 12 runs that start a millionth of a radian
apart.
"""

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image

import eomgen as eg

model = eg.models.load("double_pendulum")
starts = {"shoulder": 2.0, "elbow": 2.0 + 1e-6 * np.arange(12)}
runs = eg.simulate(model, (0, 14), starts, t_eval=np.linspace(0, 14, 701))
apart = np.ptp(runs["elbow"], axis=0) > 0.1
print(f"Starts 0.000001 rad apart fan out over 0.1 rad after {runs.t[apart][0]:.1f} s.")

diagram = eg.free_body_diagram(model)
motion = eg.plot(runs, names=[["shoulder", "elbow"]])
motion.set_size_inches(4.8, diagram.get_figheight())
pictures = []
for figure in (diagram, motion):
    figure.set_dpi(130)
    figure.canvas.draw()
    pictures.append(np.array(figure.canvas.buffer_rgba()))
    plt.close(figure)
Image.fromarray(np.hstack(pictures)).convert("RGB").quantize(96).save("pendulum.png", optimize=True)
