"""Single calls, batches, Jacobians and simulations, against Pinocchio, MuJoCo and solve_ivp.

Name some sections to run only those.
"""

import sys

import mujoco
import numpy as np
import pinocchio
from mujoco import rollout
from robots import NAMES, Robot, agree
from scipy.integrate import solve_ivp
from timing import race, show

import eomgen as eg

STATES = 4096


def forward(robot):
    q, u, tau = robot.vectors()
    dyn, model, data, mj, state = (
        robot.dyn,
        robot.pinocchio,
        robot.pinocchio_data,
        robot.mujoco,
        robot.mujoco_data,
    )
    pq, pu, ptau = (x[robot.to_pinocchio] for x in (q, u, tau))
    mq, mu, mtau = (x[robot.to_mujoco] for x in (q, u, tau))
    qpos, qvel, applied, qacc = state.qpos, state.qvel, state.qfrc_applied, state.qacc

    def by_mujoco():
        qpos[:], qvel[:], applied[:] = mq, mu, mtau
        mujoco.mj_forward(mj, state)
        return qacc.copy()

    calls = {
        "ours": lambda: dyn.forward_dynamics(q, u, tau),
        "pinocchio": lambda: pinocchio.aba(model, data, pq, pu, ptau),
        "mujoco": by_mujoco,
    }
    agree(calls["ours"]()[robot.to_pinocchio], calls["pinocchio"]())
    agree(calls["ours"]()[robot.to_mujoco], by_mujoco(), 1e-5)  # It rounds the inertias' axes.
    times = race(calls)
    return times["ours"], min(times["pinocchio"], times["mujoco"])


def versus(ours, theirs, seconds=0.6):
    return tuple(race({"ours": ours, "theirs": theirs}, seconds).values())


def inverse(robot):
    q, u, a = robot.vectors()
    dyn, model, data = robot.dyn, robot.pinocchio, robot.pinocchio_data
    pq, pu, pa = (x[robot.to_pinocchio] for x in (q, u, a))
    agree(
        dyn.inverse_dynamics(q, u, a)[robot.to_pinocchio], pinocchio.rnea(model, data, pq, pu, pa)
    )
    return versus(
        lambda: dyn.inverse_dynamics(q, u, a), lambda: pinocchio.rnea(model, data, pq, pu, pa)
    )


def mass(robot):
    q, order = robot.vectors()[0], robot.to_pinocchio
    dyn, model, data, pq = robot.dyn, robot.pinocchio, robot.pinocchio_data, q[order]
    agree(dyn.mass_matrix(q)[np.ix_(order, order)], pinocchio.crba(model, data, pq))
    return versus(lambda: dyn.mass_matrix(q), lambda: pinocchio.crba(model, data, pq))


def batch(robot):
    given, pool = robot.vectors(STATES), pinocchio.ModelPool(robot.pinocchio, 1)
    columns = [np.asfortranarray(x[:, robot.to_pinocchio].T) for x in given]
    calls = (
        lambda: robot.dyn.forward_dynamics(*given),
        lambda: pinocchio.abaInParallel(1, pool, *columns),
    )
    agree(calls[0]()[:, robot.to_pinocchio], calls[1]().T)
    return versus(*calls, seconds=1.5)


def threads(robot):
    given, both = robot.vectors(32 * STATES), eg.compile(robot.dyn.equations, threads=2)
    return versus(
        lambda: both.forward_dynamics(*given), lambda: robot.dyn.forward_dynamics(*given), 2
    )


def jacobian(robot):
    (q, u, _), order, n = robot.vectors(), robot.to_pinocchio, robot.n
    dyn, model, data, y = robot.dyn, robot.pinocchio, robot.pinocchio_data, np.concatenate([q, u])
    pq, pu, none = q[order], u[order], np.zeros(n)
    calls = (
        lambda: dyn.jacobian(0.0, y),
        lambda: pinocchio.computeABADerivatives(model, data, pq, pu, none),
    )
    for ours, theirs in zip(np.hsplit(calls[0]()[n:], 2), calls[1]()[:2], strict=True):
        agree(ours[np.ix_(order, order)], theirs)
    return versus(*calls)


def ensemble(robot, members=64, steps=200, dt=1e-3):
    q, u, _ = robot.vectors(members)
    model, y = robot.mujoco, np.hstack([q, u])
    model.opt.integrator, model.opt.timestep = mujoco.mjtIntegrator.mjINT_RK4, dt
    start = np.hstack([np.zeros((members, 1)), q[:, robot.to_mujoco], u[:, robot.to_mujoco]])
    calls = (
        lambda: eg.simulate(robot.dyn, (0, steps * dt), y, method="rk4", dt=dt),
        lambda: rollout.rollout(model, robot.mujoco_data, start, nstep=steps),
    )
    agree(calls[0]().y[:, -1, robot.to_mujoco], calls[1]()[0][:, -1, 1 : 1 + robot.n], 1e-4)
    return versus(*calls)


def adaptive(robot, duration=2):
    """Beside the faster of SciPy's RK45 and DOP853, each only as tight as matches our error."""
    dyn, y = robot.dyn, np.concatenate(robot.vectors()[:2])
    exact = solve_ivp(dyn.rhs, (0, duration), y, "DOP853", rtol=1e-13, atol=1e-13).y[:, -1]
    calls = {
        "ours": lambda: eg.simulate(dyn, (0, duration), y, method="dopri", rtol=1e-8, atol=1e-8)
    }
    error = np.abs(calls["ours"]().y[-1] - exact).max()
    for method in ("RK45", "DOP853"):
        for tolerance in np.logspace(-5, -12, 29):

            def by_scipy(method=method, tolerance=tolerance):
                return solve_ivp(dyn.rhs, (0, duration), y, method, rtol=tolerance, atol=tolerance)

            if np.abs(by_scipy().y[:, -1] - exact).max() <= error:
                calls[method] = by_scipy
                break
    times = race(calls)
    return times.pop("ours"), min(times.values())


SECTIONS = {
    forward: ("forward_dynamics, against the faster of Pinocchio and MuJoCo", 5),
    inverse: ("inverse_dynamics, against Pinocchio", 3),
    mass: ("mass_matrix, against Pinocchio", 3),
    batch: (f"{STATES} states on one thread, against abaInParallel", 30),
    threads: (f"{32 * STATES} states on two threads, against our one", 1.7),
    jacobian: ("jacobian, against computeABADerivatives", 2),
    ensemble: ("An RK4 ensemble on one thread, against mujoco.rollout", 15),
    adaptive: ("One adaptive run, against solve_ivp on our own rhs", 10),
}

if __name__ == "__main__":
    robots = {name: Robot(name) for name in NAMES}
    for section, (title, target) in SECTIONS.items():
        if section.__name__ in sys.argv or len(sys.argv) == 1:
            names = ["ur5"] if section is adaptive else NAMES
            show(title, {name: section(robots[name]) for name in names}, target)
