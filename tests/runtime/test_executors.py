"""Work that is shared out gives what it gives at home, and Dynamics survives the journey."""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from types import ModuleType

import numpy as np
import pytest
from scipy import stats

import eomgen as eg
from eomgen.errors import ArgumentError, EomgenWarning


@pytest.fixture(scope="module")
def arm():
    return eg.compile(eg.models.load("double_pendulum"))


def sweep(arm, **options):
    """An ensemble with every kind of batch and input. One member diverges."""
    model, y0 = arm.equations.model, np.random.default_rng(0).uniform(-1, 1, (70, 4))
    y0[33, 2] = 1e200
    inputs = {"M1": -2 * model["shoulder"].u, "M12": ([0, 0.5, 1], [0, 1, 0])}
    dyn = arm.with_parameters({"m2": np.linspace(0.5, 2, 70)})
    return eg.simulate(dyn, (0, 1), y0, inputs, outputs={"E": eg.measure.energy()}, **options)


def assert_same_sweep(found, expected):
    assert found.failures == expected.failures
    assert list(found.failures) == [33]
    assert np.array_equal(found.y, expected.y, equal_nan=True)
    assert np.array_equal(found["E"], expected["E"], equal_nan=True)


def study(arm, **options):
    """Monte Carlo on a reaction, in which a few masses are negative."""
    force = eg.measure.reaction(arm.equations.model["elbow"]).force

    def swing(values, y0):
        return eg.simulate(arm.with_parameters(values), (0, 1), y0, outputs={"F": force})

    noise = {"y0": ([1, 0, 0, 0], 0.1)}
    with pytest.warns(EomgenWarning, match="of 130 members failed"):
        return eg.monte_carlo(swing, {"m2": stats.norm(1, 0.5)}, noise, members=130, **options)


def assert_same_study(found, expected):
    assert found.failures == expected.failures
    assert all(np.array_equal(found[k], expected[k], equal_nan=True) for k in expected.names)


def test_threads_give_the_same_results(arm):
    fresh = pickle.loads(pickle.dumps(arm))  # So that the threads race to build its functions.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            found = sweep(fresh, executor=pool), study(fresh, batch=4, executor=pool)
    finally:
        sys.setswitchinterval(interval)
    assert_same_sweep(found[0], sweep(arm))
    assert_same_study(found[1], study(arm, batch=4))


@pytest.mark.slow
def test_processes_give_the_same_results(arm, monkeypatch):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert_same_sweep(sweep(arm, executor=pool), sweep(arm))
        assert_same_study(study(arm, batch=4, executor=pool), study(arm, batch=4))

        laws, lock = {"m1": stats.norm(1, 0.1)}, threading.Lock()
        with pytest.raises(ArgumentError, match="cannot be sent to another process"):
            eg.monte_carlo(lambda _: lock.locked(), laws, executor=pool)
        monkeypatch.setitem(sys.modules, "only_here", module := ModuleType("only_here"))
        with pytest.raises(ArgumentError, match="No module named 'only_here'"):
            eg.monte_carlo(lambda _: len(module.__name__), laws, executor=pool)


class Unreliable:
    """A cluster's executor that kills one worker when some shares are done and others are not."""

    def __init__(self, client):
        self.client, self.executor, self.futures = client, client.get_executor(), []
        self.unfinished = None

    def submit(self, *task):
        if len(self.futures) == 8:
            self.futures[0].result()
            victim = min(self.client.run(os.getpid).values())
            self.futures += [self.executor.submit(*task)]
            os.kill(victim, signal.SIGKILL)
            self.unfinished = sum(not future.done() for future in self.futures)
        else:
            self.futures += [self.executor.submit(*task)]
        return self.futures[-1]


@pytest.mark.slow
@pytest.mark.parametrize("work", ["ensemble", "monte carlo"])
def test_a_dask_cluster_gives_the_same_results_though_a_worker_is_killed(arm, work, tmp_path):
    distributed = pytest.importorskip("distributed")
    run, check = (sweep, assert_same_sweep)
    if work == "monte carlo":
        run, check = partial(study, batch=4), assert_same_study
    expected = run(arm)
    local = {"host": "127.0.0.1", "local_directory": tmp_path, "dashboard_address": None}
    local |= {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster) as client,
    ):
        workers, executor = set(client.run(os.getpid).values()), Unreliable(client)
        found = run(arm, executor=executor)
        assert executor.unfinished
        assert len(executor.futures) > 16
        assert len(workers & set(client.run(os.getpid).values())) == 1
    check(found, expected)


ELSEWHERE = """
import pickle, sys
dyn, y = pickle.load(sys.stdin.buffer)
pickle.dump((dyn.backend, dyn.rhs(0, y, [1, 2])), sys.stdout.buffer)
"""


@pytest.mark.slow
@pytest.mark.parametrize("has_compiler", [True, False])
def test_dynamics_rebuilds_itself_in_another_process(arm, has_compiler, tmp_path):
    dyn, y = arm.with_parameters({"m2": [0.5, 3], "l1": 0.7}), [0.1, 0.2, 0.3, 0.4]
    expected = dyn.rhs(0, y, [1, 2])
    environment = os.environ | {"EOMGEN_CACHE": str(tmp_path)}
    environment |= {} if has_compiler else {"CC": "no-such-compiler"}
    command = [sys.executable, "-c", ELSEWHERE]
    done = subprocess.run(
        command, input=pickle.dumps((dyn, y)), env=environment, capture_output=True, check=True
    )
    backend, found = pickle.loads(done.stdout)
    assert backend == ("c" if has_compiler else "numpy")
    assert any(tmp_path.iterdir()) == has_compiler
    assert (b"Using NumPy" in done.stderr) != has_compiler
    np.testing.assert_allclose(found, expected, rtol=1e-13)
