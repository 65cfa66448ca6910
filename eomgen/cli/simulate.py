"""Simulate a model from its starting state. With no file to write, print a summary."""

from __future__ import annotations

import argparse
import math
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import eomgen as eg
from eomgen.cli.outputs import check_outputs, together
from eomgen.cli.source import (
    add_assignments,
    add_backend,
    add_geometry,
    add_model,
    assigned,
    load_model,
)
from eomgen.errors import ArgumentError, LimitError, did_you_mean

if TYPE_CHECKING:
    from eomgen.model.layout import Layout
    from eomgen.simulation.trajectory import Trajectory

DURATION = 5.0
INTERVALS = 500  # Between the rows of the output, unless told otherwise.
CONTACT_STEP = 1e-3
MAX_ROWS = 10_000_000


def arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    group = parser.add_argument_group("the run")
    text = f"(default: {DURATION:g})"
    group.add_argument("--duration", type=_positive, default=DURATION, metavar="SECONDS", help=text)
    add_assignments(group, "--set", "a parameter's value")
    add_assignments(group, "--initial", "an entry of the starting state, in SI units and radians")
    add_assignments(group, "--input", "a constant input; the others are zero")

    group = parser.add_argument_group("the integrator")
    add = group.add_argument
    add("--method", help="DOP853 (default), RK45, RK23, Radau, BDF, LSODA, dopri or rk4")
    text = f"a fixed step, for rk4 or for rigid contact (default there: {CONTACT_STEP:g})"
    add("--dt", type=_positive, metavar="SECONDS", help=text)
    add("--rtol", type=_positive, help="the relative tolerance (default: 1e-9)")
    add("--atol", type=_positive, help="the absolute tolerance (default: 1e-11)")
    add("--max-step", type=_positive, metavar="SECONDS", help="the longest adaptive step")
    add_backend(group)

    group = parser.add_argument_group("the output")
    add = group.add_argument
    add("--csv", metavar="FILE", help="a table of the states and inputs")
    add("--plot", metavar="FILE", help="a plot of them: .png, .pdf or .svg")
    add("--names", nargs="+", metavar="NAME", help="plot only these, a panel each")
    add("--gif", "--animation", metavar="FILE", help="an animation: .gif, .html or .mp4")
    add_geometry(group)
    text = f"the time between rows (default: every fixed step, or else duration / {INTERVALS})"
    add("--every", type=_positive, metavar="SECONDS", help=text)
    add("--energy", action="store_true", help="add the kinetic plus potential energy")


def run(options: argparse.Namespace) -> None:
    from eomgen.codegen.c.prebuild import prebuilding

    paths = {"--csv": options.csv, "--plot": options.plot, "--gif": options.gif}
    _check(options, paths)
    with prebuilding(shortcuts=True) if options.backend == "auto" else nullcontext():
        trajectory = _simulate(options)
    with together(paths) as files:
        if "--csv" in files:
            trajectory.to_csv(files["--csv"])
        if "--plot" in files:
            eg.plot(trajectory, files["--plot"], names=options.names)
        if "--gif" in files:
            eg.animate(trajectory, files["--gif"])
    if not files:
        print(_summary(trajectory))


def _simulate(options: argparse.Namespace) -> Trajectory:
    from eomgen.runtime.dynamics import as_compiled

    model = load_model(options, geometry=options.gif is not None)
    dynamics = eg.compile(model, assigned(options.set), options.backend)
    layout = as_compiled(dynamics).layout
    outputs = {"energy": eg.measure.energy()} if options.energy else {}
    if not dynamics.state_names:
        if not layout.driven:
            raise ArgumentError(
                f"{dynamics.equations.name!r} has no coordinates, so nothing moves. "
                "For its reactions, run `eomgen derive` with --format text."
            )
        outputs = {q.name: q for q in layout.driven} | outputs  # There is nothing else to show.
    _check_names(options.names or [], layout, [*dynamics.state_names, *outputs])
    dt = options.dt or (CONTACT_STEP if layout.forces else None)
    return eg.simulate(
        dynamics,
        (0, options.duration),
        assigned(options.initial),
        assigned(options.input),
        method=options.method,
        t_eval=_times(options.duration, options.every, dt),
        rtol=options.rtol,
        atol=options.atol,
        dt=dt,
        max_step=options.max_step,
        outputs=outputs,
    )


def _check(options: argparse.Namespace, paths: dict[str, str | None]) -> None:
    check_outputs(paths, options.model)
    if options.names and options.plot is None:
        raise ArgumentError("--names chooses what --plot shows. Add --plot FILE.")
    if options.plot is not None or options.gif is not None:
        from eomgen.display.figures import check_animation, check_picture

        for path, check in ((options.plot, check_picture), (options.gif, check_animation)):
            if path is not None:
                check(path)


def _check_names(names: list[str], layout: Layout, columns: list[str]) -> None:
    """Refuse before the run what its trajectory would refuse after it."""
    from eomgen.model.values import names_of

    contacts = [x for x in layout.loads if isinstance(x, eg.Contact | eg.Limit | eg.Friction)]
    known = names_of([*columns, *layout.inputs, *layout.joint_of, *layout.definitions, *contacts])
    for name in names:
        if name not in known:
            hint = did_you_mean(name, dict.fromkeys(known))
            raise ArgumentError(f"--names: {name!r} is no state, input or contact.{hint}")


def _positive(text: str) -> float:
    try:
        if 0 < (value := float(text)) < math.inf:
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")


def _times(duration: float, every: float | None, dt: float | None) -> Any:
    import numpy as np

    if duration / (every or dt or duration) > MAX_ROWS:
        raise LimitError(f"That is more than {MAX_ROWS:,} rows. Give a longer --every.")
    if every is None:
        return None if dt else np.arange(INTERVALS + 1) * duration / INTERVALS
    count = max(1, math.ceil(duration / every - 1e-9))
    return np.append(np.arange(count) / (1 / every), duration)  # 3 / 10 is 0.3; 3 * 0.1 is not.


def _summary(trajectory: Trajectory) -> str:
    from eomgen.notation.scripts import printable

    columns = {printable(name): values for name, values in trajectory.columns().items()}
    width = max(map(len, columns), default=0)
    lines = [
        f"{printable(trajectory.dynamics.equations.name)}, from 0 to {trajectory.t[-1]:g} s",
        " " * width + "".join(f"{word:>14}" for word in ("start", "end", "least", "greatest")),
    ]
    for name, x in columns.items():
        lines.append(
            f"{name:{width}}" + "".join(f"{v:14.6g}" for v in (*x[[0, -1]], min(x), max(x)))
        )
    return "\n".join([*lines, "Keep the motion with --csv, --plot or --gif."])
