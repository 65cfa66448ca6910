"""Static optimisation of the gait2354 walk, beside OpenSim's StaticOptimization.

Both sides start with the model loaded, and ours compiled. Both then read the trial's files, solve,
and write activations and forces. Our first call, which derives the model, is shown too.
"""

import contextlib
import os
import sys
import tempfile
import time

import numpy as np
from bench_opensim import DATA, LOADS, MODEL, MOTION, best_times, muted

import eomgen as eg
from eomgen import biomech as bm

TARGET = 30


def opensim_tool():
    """Return the tool, with the same actuator on each coordinate as ours has."""
    import opensim

    opensim.Logger.removeFileSink()
    opensim.Logger.setLevelString("error")
    model = opensim.Model(MODEL)
    for name in [coordinate.getName() for coordinate in model.getCoordinateSet()]:
        actuator, at_root = opensim.CoordinateActuator(name), name.startswith("pelvis")
        actuator.setName(f"{'residual' if at_root else 'reserve'}_{name}")
        actuator.setOptimalForce(100 if at_root else 1)
        model.addForce(actuator)
    model.finalizeConnections()
    model.printToXML("with_reserves.osim")
    tool = opensim.AnalyzeTool()
    tool.setName("their")
    tool.setModelFilename("with_reserves.osim")
    tool.setCoordinatesFileName(MOTION)
    tool.setExternalLoadsFileName(LOADS)
    tool.setLowpassCutoffFrequency(6)
    tool.setInitialTime(0.4)
    tool.setFinalTime(1.6)
    tool.setResultsDir(os.getcwd())
    analysis = opensim.StaticOptimization()
    analysis.setName("so")
    analysis.setStartTime(0.3)
    analysis.setEndTime(1.7)
    tool.updAnalysisSet().cloneAndAppend(analysis)
    tool.printToXML("setup.xml")
    return opensim.AnalyzeTool("setup.xml")


def timed(job):
    start = time.process_time()
    job()
    return time.process_time() - start


def compare():
    model = eg.load_osim(MODEL, muscles=True)

    def ours():
        motion, loads = bm.read_coordinates(MOTION, model), bm.read_external_loads(LOADS)
        found = bm.static_optimization(model, motion, loads, 6, filter="opensim")
        bm.write_mot(found.activations, "our_activation.sto")
        bm.write_mot(found.forces, "our_force.sto")

    first = timed(ours)
    slow = min(timed(opensim_tool().run) for _ in range(2))
    (fast,) = best_times(ours)
    a, b = bm.read_mot("our_activation.sto"), bm.read_mot("their_so_activation.sto")
    return (
        f"{'':20}{'OpenSim':>11}{'eomgen':>11}{'ratio':>8}{'target':>8}\n"
        f"{'static optimisation':20}{1e3 * slow:8.0f} ms{1e3 * fast:8.1f} ms{slow / fast:8.1f}"
        f"{TARGET:8}\n{'  its first call':31}{1e3 * first:8.0f} ms{slow / first:8.1f}\n"
        f"{len(a)} muscles in {len(a.t)} frames. "
        f"The activations differ by {np.abs(a.stack() - b.stack(a)).max():.4f} at most."
    )


if __name__ == "__main__":
    if not DATA.is_dir():
        print(f"Skipped: there is no {DATA}. Set EOMGEN_TEST_DATA.")
        sys.exit()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), muted():
        table = compare()
    print(table)
