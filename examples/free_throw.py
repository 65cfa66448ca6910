"""Does a basketball thrown at 9.5 m/s and 51 degrees, with drag, come down through the hoop?"""

import eomgen as eg

RIM_HEIGHT, RIM_DISTANCE, RIM_RADIUS = 3.05, 4.225, 0.225  # From the free-throw line, in metres.

model = eg.models.load("basketball")
height = eg.measure.position(model["ball"])[1]
at_rim = eg.Event("rim", height - RIM_HEIGHT, direction=-1)
flight = eg.simulate(model, (0, 3), events=[at_rim], rtol=1e-10, atol=1e-10)

x, spin = flight["flight_x"][-1], flight["flight_angle_dot"][-1]
print(f"It comes down through {RIM_HEIGHT} m after {flight.t[-1]:.4f} s, {x:.4f} m away.")
print(f"Its spin has fallen from 42 to {spin:.2f} rad/s.")
room = RIM_RADIUS - 0.12
verdict = "inside" if abs(x - RIM_DISTANCE) < room else "outside"
print(
    f"Its centre is {x - RIM_DISTANCE:+.3f} m from the hoop's: {verdict} the {room:.3f} m to spare."
)
