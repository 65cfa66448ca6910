"""Inverse kinematics and dynamics of the gait2354 walk, beside OpenSim's tools.

Both sides start with the model loaded, and ours compiled. Both then read the trial's files, solve,
and write their result. The data folder is EOMGEN_TEST_DATA, by default ../shared.
"""

import contextlib
import os
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

import eomgen as eg
from eomgen import biomech as bm

SHARED = Path(os.environ.get("EOMGEN_TEST_DATA", Path(__file__).parents[2] / "shared")).resolve()
DATA = SHARED / "biomech/opensim/gait2354"
MODEL, MARKERS, SETUP, MOTION, LOADS = (
    str(DATA / f"subject01_{name}")
    for name in ("simbody.osim", "walk1.trc", "Setup_IK.xml", "walk1_ik.mot", "walk1_grf.xml")
)


def best_times(*jobs, rounds=5):
    """Run the jobs in turn, and return each one's least processor time after a first run."""
    times = np.empty((1 + rounds, len(jobs)))
    for i, j in np.ndindex(times.shape):
        start = time.process_time()
        jobs[j]()
        times[i, j] = time.process_time() - start
    return times[1:].min(axis=0)


def peak_memory(job):
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@contextlib.contextmanager
def muted():
    """Discard what OpenSim's tools print past their logger."""
    kept = os.dup(1)
    with open(os.devnull, "w") as sink:
        os.dup2(sink.fileno(), 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)


def beside_opensim(model):
    import opensim

    opensim.Logger.removeFileSink()
    opensim.Logger.setLevelString("error")
    theirs, setup = opensim.Model(MODEL), bm.read_ik_setup(SETUP)
    theirs.initSystem()
    ik_tool = opensim.InverseKinematicsTool(SETUP, False)
    ik_tool.setModel(theirs)
    ik_tool.setMarkerDataFileName(MARKERS)
    ik_tool.setOutputMotionFileName(os.path.abspath("their_ik.mot"))
    ik_tool.setResultsDir(os.getcwd())

    def their_id():
        tool = opensim.InverseDynamicsTool()
        tool.setModel(theirs)
        tool.setCoordinatesFileName(MOTION)
        tool.setExternalLoadsFileName(LOADS)
        tool.setExcludedForces(opensim.ArrayStr("Muscles", 1))
        tool.setLowpassCutoffFrequency(6)
        tool.setStartTime(0.4)
        tool.setEndTime(1.6)
        tool.setResultsDir(os.getcwd())
        tool.setOutputGenForceFileName("their_id.sto")
        tool.run()

    def our_ik():
        fit = bm.inverse_kinematics(model, bm.read_trc(MARKERS), setup)
        bm.write_mot(fit.motion, "our_ik.mot", degrees=True)

    def our_id():
        motion, loads = bm.read_coordinates(MOTION, model), bm.read_external_loads(LOADS)
        result = bm.inverse_dynamics(model, motion, loads, 6, filter="opensim")
        bm.write_mot(result.generalized_forces, "our_id.sto")

    lines = [f"{'':20}{'OpenSim':>11}{'eomgen':>11}{'ratio':>8}{'target':>8}  largest difference"]
    for title, jobs, target, file, scale, unit in [
        ("inverse kinematics", (ik_tool.run, our_ik), 20, "ik.mot", 180 / np.pi, "°"),
        ("inverse dynamics", (their_id, our_id), 10, "id.sto", 1, " N or N·m"),
    ]:
        slow, fast = best_times(*jobs)
        a, b = (bm.read_mot(f"{side}_{file}") for side in ("their", "our"))
        difference = scale * np.abs(a.stack() - b.stack(a)).max()
        lines.append(
            f"{title:20}{1000 * slow:8.0f} ms{1000 * fast:8.1f} ms{slow / fast:8.1f}{target:8}"
            f"  {difference:.2g}{unit}"
        )
    return "\n".join(lines)


def repeated(series, times):
    """Play a record forwards and backwards in turn, so that it has no jumps."""
    count = len(series.t)
    rows = np.pad(np.arange(count), (0, (times - 1) * count), mode="reflect")
    clock = series.t[0] + np.arange(len(rows)) / series.rate
    return bm.TimeSeries(clock, {name: x[rows] for name, x in series.items()}, series.units)


def ten_times_as_long(model):
    setup = bm.read_ik_setup(SETUP)
    markers = bm.read_trc(MARKERS).between(*setup.t_span)
    motion, loads = bm.read_coordinates(MOTION, model), bm.read_external_loads(LOADS)

    def ik(times):
        long = repeated(markers, times)
        return lambda: bm.inverse_kinematics(model, long, setup, t_span=(0, np.inf))

    def dynamics(times):
        long = repeated(motion, times)
        pushes = [load.with_series(repeated(load.series, times)) for load in loads]
        return lambda: bm.inverse_dynamics(model, long, pushes, 6).generalized_forces

    print(f"\n{'Ten times as long':20}{'walks':>11}{'time':>8}{'memory':>8}{'limit':>8}")
    for title, make in (("inverse kinematics", ik), ("inverse dynamics", dynamics)):
        for times in (1, 10):
            jobs = make(times), make(10 * times)
            short, long = best_times(*jobs, rounds=3)
            small, large = map(peak_memory, jobs)
            walks = f"{times} to {10 * times}"
            print(f"{title:20}{walks:>11}{long / short:8.1f}{large / small:8.1f}{12:8}")


if __name__ == "__main__":
    if not DATA.is_dir():
        print(f"Skipped: there is no {DATA}. Set EOMGEN_TEST_DATA.")
        sys.exit()
    gait = eg.load_osim(MODEL)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), muted():
        table = beside_opensim(gait)
    print(table)
    ten_times_as_long(gait)
