"""solo12, with PD-held joints, is dropped and stands for 10 s: time per step against MuJoCo."""

import mujoco
import numpy as np
from mujoco import rollout
from robots import mujoco_spec, our_model
from timing import race, show

import eomgen as eg

DT, DURATION, HEIGHT, RADIUS, FRICTION = 1e-3, 10, 0.3, 0.016, 1.0
STIFFNESS, DAMPING = 5, 0.1
LEGS = ("FL", "FR", "HL", "HR")
STANCE = {
    f"{leg}_{joint}": angle * (1 if leg[0] == "F" else -1)
    for leg in LEGS
    for joint, angle in (("HAA", 0), ("HFE", 0.8), ("KFE", -1.6))
}


def ours():
    model, floor = our_model("solo12", floating=True), eg.shapes.Plane(eg.ground, "z")
    for name, angle in STANCE.items():
        model.add(eg.Spring(f"{name}_p", model[name], STIFFNESS, rest=angle))
        model.add(eg.Damper(f"{name}_d", model[name], DAMPING))
    for leg in LEGS:
        model.add(eg.Contact(leg, floor, eg.shapes.Sphere(model[f"{leg}_FOOT"], RADIUS), FRICTION))
    dyn = eg.compile(model, backend="c")
    y = dyn.state(STANCE, base_z=HEIGHT)
    return lambda: eg.simulate(dyn, (0, DURATION), y, dt=DT)


def theirs():
    spec = mujoco_spec("solo12")
    spec.body("base_link").add_freejoint()
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1), contype=0)
    for leg in LEGS:
        spec.body(f"{leg}_FOOT").add_geom(size=(RADIUS, 0, 0), conaffinity=0, mass=0)
    model = spec.compile()
    model.opt.timestep, model.geom_friction[:, 0] = DT, FRICTION
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_LIMIT
    data = mujoco.MjData(model)
    data.qpos[2] = HEIGHT
    for name, angle in STANCE.items():
        joint = model.joint(name)
        joint.stiffness, joint.qpos_spring, joint.damping = STIFFNESS, angle, DAMPING
        data.joint(name).qpos = angle
    start = np.concatenate([[0], data.qpos, data.qvel])
    return lambda: rollout.rollout(model, data, start, nstep=round(DURATION / DT))


if __name__ == "__main__":
    calls = {"ours": ours(), "theirs": theirs()}
    run = calls["ours"]()
    weight = 9.81 * float(sum(body.mass for body in run.dynamics.equations.model.bodies))
    print(f"The feet carry {sum(run[leg][-1, 2] for leg in LEGS):.6f} N of {weight:.6f} N.")
    heights = run["base_z"][-1], calls["theirs"]()[0][0, -1, 3]
    print("It stands {:.4f} m high, and in MuJoCo {:.4f} m.".format(*heights))
    times = [time * DT / DURATION for time in race(calls, 2).values()]
    show("A step with rigid contact, against MuJoCo", {"solo12": times}, 2)
