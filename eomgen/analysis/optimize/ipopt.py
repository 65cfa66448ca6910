"""Ipopt, as CasADi's wheel ships it, through its C interface.

CasADi itself is not imported: that would take longer than a small solve, and its classes clash with
those of the `opensim` package.
"""

import ctypes
import math
import os
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from eomgen.analysis.optimize.nonlinear_program import NonlinearProgram
from eomgen.errors import BackendError
from eomgen.numerics.arrays import Array

# Ipopt's statuses.
SOLVED, NEARLY_SOLVED, INFEASIBLE, STEP_TOO_SMALL, DIVERGING, STOPPED = range(6)
ITERATION_LIMIT, RESTORATION_FAILED, OVERDETERMINED, INVALID_NUMBER = -1, -2, -10, -13

HOPELESS = 1e11  # A regularisation of the scaled Hessian from which it does not come back.
_INT, _REAL, _BOOL, _AT = ctypes.c_int, ctypes.c_double, ctypes.c_bool, ctypes.c_void_p
_COST = ctypes.CFUNCTYPE(_BOOL, _INT, _AT, _BOOL, _AT, _AT)
_ROWS = ctypes.CFUNCTYPE(_BOOL, _INT, _AT, _BOOL, _INT, _AT, _AT)
_JACOBIAN = ctypes.CFUNCTYPE(_BOOL, _INT, _AT, _BOOL, _INT, _INT, _AT, _AT, _AT, _AT)
_HESSIAN = ctypes.CFUNCTYPE(_BOOL, _INT, _AT, _BOOL, _REAL, _INT, _AT, _BOOL, _INT, *[_AT] * 4)
_ITERATION = ctypes.CFUNCTYPE(_BOOL, _INT, _INT, *[_REAL] * 8, _INT, _AT)


class Iterate(NamedTuple):
    x: Array
    multipliers: tuple[Array, Array, Array] | None = None  # Of the rows, and of each bound.
    status: int = 0
    iterations: int = 0


@cache
def library() -> Any:
    spec = find_spec("casadi")
    folder = Path(spec.origin).parent if spec and spec.origin else None
    patterns = "libipopt.so.*", "libipopt.*dylib", "libipopt*.dll", "ipopt*.dll"
    found = [path for x in patterns for path in sorted(folder.glob(x))] if folder else []
    if not found:
        raise BackendError(
            "This needs Ipopt, from the package 'casadi'. "
            'Install it with: pip install "eomgen[optimize]"'
        )
    ipopt = _loaded(found[0])
    ipopt.CreateIpoptProblem.restype = _AT
    ipopt.CreateIpoptProblem.argtypes = [_INT, _AT, _AT, _INT, _AT, _AT, *[_INT] * 3, *[_AT] * 5]
    ipopt.IpoptSolve.argtypes = [_AT] * 8
    if hasattr(ipopt, "openblas_set_num_threads"):  # On fronts so small, threads only wait.
        ipopt.openblas_set_num_threads(1)
    return ipopt


def _loaded(path: Path) -> Any:
    """Load an Ipopt that is linked to the MUMPS which it was built for.

    A process reuses any library of the same name. Once OpenSim's Moco has solved a problem, that is
    its own MUMPS, whose structures are laid out differently. Then its Ipopt must be used too.
    """
    try:
        ipopt = ctypes.CDLL(str(path))
        if not hasattr(ipopt, "dmumps_c"):  # Windows does not show what a library is linked to.
            return ipopt
        mumps = ctypes.CDLL(str(path.with_name(path.name.replace("ipopt", "coinmumps"))))
        if _address(ipopt.dmumps_c) == _address(mumps.dmumps_c):
            return ipopt
        earlier = ctypes.CDLL(path.name, os.RTLD_NOLOAD)
        if _address(earlier.IpoptSolve) != _address(ipopt.IpoptSolve):
            return earlier
        cause = "another package has loaded a different MUMPS"
    except OSError as error:
        cause = str(error)
    raise BackendError(
        f"Ipopt could not be loaded from {path.parent}: {cause}. Optimise in a new process, before "
        "any other solver is used, or reinstall 'casadi'."
    )


def _address(function: Any) -> int | None:
    return ctypes.cast(function, _AT).value


_solving = threading.RLock()  # Its linear solver, MUMPS, keeps global state.


def solve(
    program: NonlinearProgram,
    start: Iterate,
    options: Mapping[str, str | int | float],
    report: Callable[[float], None],
) -> Iterate:
    """`report` is told each iteration's largest error."""
    ipopt, calls = library(), _Calls(program, report)
    x, n, m = start.x.copy(), len(start.x), len(program.row_lower)
    duals = [y.copy() for y in start.multipliers or (np.zeros(m), np.zeros(n), np.zeros(n))]
    limits = [
        np.array(y, float)
        for y in (program.lower, program.upper, program.row_lower, program.row_upper)
    ]
    functions = [
        kind(calls.guarded(function))
        for kind, function in (
            (_COST, calls.cost),
            (_ROWS, calls.rows),
            (_COST, calls.gradient),
            (_JACOBIAN, calls.jacobian),
            (_HESSIAN, calls.hessian),
            (_ITERATION, calls.iteration),
        )
    ]
    a, b, c, d = (y.ctypes.data for y in limits)
    sizes = len(program.jacobian_at[0]) - calls.of_cost, len(program.hessian_at[0])
    with _solving, _deferring_interrupts(calls.interrupt):
        problem = _AT(ipopt.CreateIpoptProblem(n, a, b, m, c, d, *sizes, 0, *functions[:5]))
        try:
            for name, value in options.items():
                if isinstance(value, str):
                    ipopt.AddIpoptStrOption(problem, name.encode(), value.encode())
                elif isinstance(value, int):
                    ipopt.AddIpoptIntOption(problem, name.encode(), value)
                else:
                    ipopt.AddIpoptNumOption(problem, name.encode(), _REAL(value))
            ipopt.SetIntermediateCallback(problem, functions[5])
            status = ipopt.IpoptSolve(
                problem, x.ctypes.data, None, None, *(y.ctypes.data for y in duals), None
            )
        finally:
            ipopt.FreeIpoptProblem(problem)
    if calls.error:
        raise calls.error
    return Iterate(x, (duals[0], duals[1], duals[2]), status, calls.iterations)


@contextmanager
def _deferring_interrupts(stop: Callable[[BaseException], None]) -> Iterator[None]:
    """Ctrl-C would be raised on entering a callback, where ctypes prints it and carries on."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return

    def caught(number: int, frame: Any) -> None:
        try:
            handler(number, frame)
        except BaseException as error:
            stop(error)

    signal.signal(signal.SIGINT, caught)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _view(address: int, count: int, kind: type = np.float64) -> Array:
    if not count:
        return np.zeros(0)
    return np.frombuffer(_bytes(count * np.dtype(kind).itemsize).from_address(address), kind)


@lru_cache(16)
def _bytes(count: int) -> Any:
    """ctypes would make this class anew for most calls, which takes longer than a small stencil."""
    return ctypes.c_char * count


class _Calls:
    """What Ipopt calls. The cost comes with the rows, and its gradient with their Jacobian."""

    def __init__(self, program: NonlinearProgram, report: Callable[[float], None]) -> None:
        self._program, self._report = program, report
        self.of_cost = int(np.searchsorted(program.jacobian_at[0], 1))
        self.error: BaseException | None = None
        self.iterations = 0
        self._z = np.zeros(0)
        self._found: dict[Any, Array] = {}

    def interrupt(self, error: BaseException) -> None:
        self.error = self.error or error

    def guarded(self, function: Callable[..., bool]) -> Callable[..., bool]:
        def call(*arguments: Any) -> bool:
            try:
                return function(*arguments[:-1])
            except BaseException as error:
                self.interrupt(error)
                return False

        return call

    def _at(self, n: int, x: int, is_new: bool) -> Array:
        if is_new or not len(self._z):
            self._z, self._found = self._program.expanded(_view(x, n)), {}
        return self._z

    def _once(self, function: Callable[[Array], Array], n: int, x: int, is_new: bool) -> Array:
        z = self._at(n, x, is_new)
        if function not in self._found:
            self._found[function] = function(z)
        return self._found[function]

    def cost(self, n: int, x: int, is_new: bool, out: int) -> bool:
        return _written(out, self._once(self._program.values, n, x, is_new)[:1])

    def rows(self, n: int, x: int, is_new: bool, _: int, out: int) -> bool:
        return _written(out, self._once(self._program.values, n, x, is_new)[1:])

    def gradient(self, n: int, x: int, is_new: bool, out: int) -> bool:
        gradient, own = np.zeros(n), self._program.jacobian_at[1][: self.of_cost]
        gradient[own] = self._once(self._program.jacobian, n, x, is_new)[: self.of_cost]
        return _written(out, gradient)

    def jacobian(self, n: int, x: int, is_new: bool, _: int, count: int, *out: int) -> bool:
        if out[2]:
            entries = self._once(self._program.jacobian, n, x, is_new)
            return _written(out[2], entries[self.of_cost :])
        rows, columns = (y[self.of_cost :] for y in self._program.jacobian_at)
        _view(out[0], count, np.intc)[:], _view(out[1], count, np.intc)[:] = rows - 1, columns
        return True

    def hessian(self, n: int, x: int, is_new: bool, factor: float, m: int, *rest: int) -> bool:
        multipliers, _, count, rows, columns, out = rest
        if out:
            weights = np.append(factor, _view(multipliers, m))
            return _written(out, self._program.hessian(self._at(n, x, is_new), weights))
        for address, places in zip((rows, columns), self._program.hessian_at, strict=True):
            _view(address, count, np.intc)[:] = places
        return True

    def iteration(self, _: int, count: int, __: float, *errors: float) -> bool:
        self.iterations = count
        self._report(max(errors[:3]))  # The primal and dual errors, and the barrier.
        return not self.error and errors[4] < HOPELESS


def _written(address: int, values: Array) -> bool:
    """Told of a value that is not finite, Ipopt takes a shorter step."""
    _view(address, len(values))[:] = values
    return math.isfinite(values.sum())
