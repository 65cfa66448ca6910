"""Gait cycles: cut motions, and the moments and muscle forces found from them, into strides."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

import eomgen as eg
from eomgen.cli import batch, motions, trials
from eomgen.cli.outputs import check_outputs, check_suffixes, suffix, together
from eomgen.errors import ArgumentError, FileError, listed, warn

if TYPE_CHECKING:
    from eomgen.biomech.data.cycles import GaitCycles
    from eomgen.biomech.data.events import GaitEvents
    from eomgen.biomech.data.feet import FootContact
    from eomgen.formats.opensim.external_loads import ExternalLoad
    from eomgen.formats.series import TimeSeries
    from eomgen.model.bodies import Body
    from eomgen.model.model import Model

RESULTS = {  # Each option, and where its file comes from.
    "moments": "from id -o",
    "power": "from id --power",
    "forces": "from muscles --forces",
    "activations": "from muscles -o",
    "signals": "a table of anything else, such as EMG, which is neither masked nor per kilogram",
}
UNITS = {"moment": "N*m", "force": "N", "power": "W", "activation": "1"}


def arguments(parser: argparse.ArgumentParser) -> None:
    motions.add_motion(parser)
    text = "low-pass the angles at this (default: no filter)"
    parser.add_argument("--cutoff", type=float, metavar="HZ", help=text)
    add = parser.add_argument_group("events").add_argument
    text = "motion, plates or a .c3d file (default: those of a C3D --loads, or else both others)"
    add("--events", metavar="SOURCE", help=text)
    text = "the vertical force above which a foot is on a plate (default: 20)"
    add("--threshold", type=float, metavar="N", help=text)
    add = parser.add_argument_group("what to cut, beside MOTION (.sto or .csv)").add_argument
    for name, text in RESULTS.items():
        add(f"--{name}", metavar="FILE", help=text)
    add = parser.add_argument_group("results, of all the trials together").add_argument
    add("-o", "--output", metavar="FILE", help="each side's mean and standard deviation: .csv")
    add("--each", metavar="FILE", help="every cycle, with its trial and times: .csv")
    add("--plot", metavar="FILE", help="the gait plot: .png, .pdf or .svg")
    add("--names", nargs="+", metavar="NAME", help="of --plot's panels, such as knee_angle")
    add("--muscle-plot", metavar="FILE", help="that of --forces, or else of --activations")


def run(options: argparse.Namespace) -> int:
    from eomgen.biomech.data.sides import split_side

    read = ["loads", *RESULTS, *["events"] * (options.events not in (None, "motion", "plates"))]
    found = batch.trials(options, "motion", read)
    paths = _checked_paths(options)
    check_outputs(paths, *batch.sources(found, ["motion", *read]))
    model, done = trials.load_subject(options, "kinematics"), []
    status = batch.run_each(found, lambda trial: done.append(_cycles(model, trial)))
    if not done:
        return status
    cycles = eg.biomech.pool_cycles(own for own, _ in done)
    with together(paths) as files:
        if "--plot" in files:
            eg.plot(cycles, files["--plot"], names=options.names)
        if "--muscle-plot" in files:
            stems = (split_side(name)[0] for _, muscles in done for name in muscles)
            titled = {stem.rpartition("_")[0]: stem for stem in stems}
            eg.plot(cycles, files["--muscle-plot"], names=titled)
        for option in files.keys() & {"-o", "--each"}:
            cycles.to_csv(files[option], each=option == "--each")
    _summarise(cycles, trials.total_mass(model), options)
    return status


def _checked_paths(options: argparse.Namespace) -> dict[str, str | None]:
    paths = {batch.flag(x): getattr(options, x) for x in ("output", "each", "plot", "muscle_plot")}
    for option, path in paths.items():
        if batch.NAME in (path or ""):
            raise ArgumentError(f"{option} is for all the trials together. Leave out {batch.NAME}.")
    check_suffixes(paths, [".csv"])
    if options.events not in (None, "motion", "plates") and suffix(options.events) != ".c3d":
        raise ArgumentError(f"--events is {options.events!r}. Give motion, plates or a .c3d file.")
    needs = [
        (options.muscle_plot, options.forces or options.activations, "--muscle-plot", "--forces"),
        (options.names, options.plot, "--names", "--plot"),
        (options.events == "plates", options.loads, "--events plates", "--loads"),
        (options.threshold is not None, options.loads, "--threshold", "--loads"),
        (options.zero, suffix(options.loads) == ".c3d", "--zero", "a C3D file as --loads"),
    ]
    for is_given, is_met, option, other in needs:
        if is_given and not is_met:
            raise ArgumentError(f"{option} needs {other}. Add that, or leave it out.")
    if options.loads is None and any(getattr(options, x) for x in RESULTS if x != "signals"):
        warn("Without --loads, steps that missed the plates cannot be told, and are averaged in.")
    return paths


def _cycles(model: Model, options: argparse.Namespace) -> tuple[GaitCycles, list[str]]:
    """Return a trial's cycles, and the names of its muscles' channels."""
    from eomgen.biomech.data.events import vertical_forces
    from eomgen.biomech.data.trial import unwrapped
    from eomgen.biomech.kinematics.skeleton import Skeleton, measured_columns
    from eomgen.biomech.kinematics.walking import feet_by_side

    motion = eg.biomech.read_coordinates(options.motion, model, degrees=options.degrees)
    skeleton, feet = Skeleton(model, "numpy"), feet_by_side(model, options.feet)
    angles = measured_columns(motion, list(skeleton.units), skeleton.angles)
    loads, contacts, labelled = _ground_loads(model, motion, feet, options)
    events, source = _events(model, motion, loads, contacts, labelled, options)

    kinematics = [motion.with_channels(angles, {k: skeleton.units[k] for k in angles})]
    if options.cutoff is not None:
        kinematics = [eg.biomech.lowpass(unwrapped(kinematics[0]), options.cutoff)]
    results = {x: _result(options, x) for x in RESULTS if x != "signals" and getattr(options, x)}
    kinetics = list(results.values())
    kinematics += [trials.read_signals(options.signals)] if options.signals else []
    for side, force in vertical_forces(loads).items() if loads else ():
        kinetics.append(force.with_channels({f"vertical_ground_force_{side}": force["up"]}, "N"))
    first, last = motion.between(*trials.t_span(options)).t[[0, -1]]
    kinematics, kinetics = ([x.between(first, last) for x in y] for y in (kinematics, kinetics))
    mass = trials.total_mass(model) if kinetics else None
    cycles = eg.biomech.gait_cycles(events, kinematics, kinetics, mass=mass, trial=options.name)
    print(f"Events from {source}.")
    for cycle in cycles.cycles[:12]:
        start, _, end = cycle.stride
        missed = ", off the plates" * bool(cycle.off_plate.any())
        print(f"  {cycle.side:6}{start:.3f} to {end:.3f} s{missed}")
    if more := len(cycles.cycles[12:]):
        print(f"  and {more} more")
    return cycles, list(results.get("forces") or results.get("activations") or ())


def _ground_loads(
    model: Model, motion: TimeSeries, feet: dict[str, Body], options: argparse.Namespace
) -> tuple[dict[str, list[ExternalLoad]], list[FootContact], dict[str, list[float]]]:
    """Return each side's loads, and from a C3D file its plates' contacts and its own events."""
    from eomgen.biomech.kinematics.tree import lineage

    if options.loads is None:
        return {}, [], {}
    contacts, labelled = [], {}
    if suffix(options.loads) == ".c3d":
        recording = trials.read_recording(options.loads, model, options)
        plates, labelled = motions.plates_of(recording, options), recording.events
        if options.threshold is not None:
            plates = [plate.with_threshold(options.threshold) for plate in plates]
        markers = motions.feet_markers([body.name for body in feet.values()], model, motion)
        loads = eg.biomech.ground_reactions(plates, *markers)
        contacts = eg.biomech.foot_contacts(plates, *markers)
    else:
        loads = motions.read_external(options, model)
    borne = {body.name: lineage(model, body) for body in model.bodies}
    sides = {k: [x for x in loads if foot in borne.get(x.body, ())] for k, foot in feet.items()}
    if not any(sides.values()):
        raise ArgumentError(
            f"The loads act on {listed(x.body for x in loads)}, and none on "
            f"{listed(x.name for x in feet.values())}. Name the feet with --feet."
        )
    return sides, contacts, labelled


def _events(
    model: Model,
    motion: TimeSeries,
    loads: dict[str, list[ExternalLoad]],
    contacts: list[FootContact],
    labelled: dict[str, list[float]],
    options: argparse.Namespace,
) -> tuple[GaitEvents, str]:
    """Return the events, and say where they are from."""
    bm, choice = eg.biomech, options.events
    threshold = {} if options.threshold is None else {"threshold": options.threshold}
    if from_file := suffix(choice) == ".c3d":
        labelled = bm.read_c3d(choice, units=options.units).events
    events, source = bm.events_from_labels(labelled), f"{choice or options.loads!r}"
    has_strides = any(map(events.strides, events.strikes))
    if from_file and not has_strides:
        raise FileError(
            f"{choice!r} labels no two successive strikes of a foot. Its events are "
            f"{listed(labelled) or 'none'}. Label them as 'Left Foot Strike', or drop --events."
        )
    if choice == "plates":
        events, source = bm.events_from_forces(loads, **threshold), "the plates"
    elif choice == "motion" or not has_strides:
        events, source = bm.events_from_motion(model, motion, options.feet), "the motion"
    if not loads:
        return events, source
    move = choice is None and not has_strides
    events = events.with_plates(loads, contacts, move=move, **threshold)
    return events, source + ", timed by the plates" * move


def _result(options: argparse.Namespace, option: str) -> TimeSeries:
    """Read another command's result. An STO file gives no units, but its names tell them."""
    path = getattr(options, option)
    table = trials.read_signals(path)
    if option in ("forces", "activations"):  # Both have the muscles' names.
        own = [name for name in table if not name.startswith(("reserve_", "residual_"))]
        table = table.select(own).rename({name: f"{name}_{option[:-1]}" for name in own})
    kinds = {name: name.rpartition("_")[2] for name in table}
    if not table or not set(kinds.values()) <= UNITS.keys():
        raise FileError(
            f"--{option} needs the file {RESULTS[option]}, and {path!r} has "
            f"{listed(table, most=3) or 'no such columns'}. Give that file, or use --signals."
        )
    return table.with_channels(table, {k: table.units[k] or UNITS[x] for k, x in kinds.items()})


def _summarise(cycles: GaitCycles, mass: float, options: argparse.Namespace) -> None:
    import numpy as np

    print("       cycles  on plates  stride (s)  stance (%)  steps/min")
    for side in (side for side in ("left", "right") if cycles.of(side)):
        own = cycles.of(side)
        duration = np.mean([cycle.stride.end - cycle.stride.start for cycle in own])
        clean = sum(not cycle.off_plate.any() for cycle in own) if options.loads else "-"
        print(
            f"{side:6}{len(own):7}{clean:>11}{duration:12.3f}{cycles.toe_off(side):12.1f}"
            f"{120 / duration:11.1f}"
        )
    if cycles.kinetic:
        print(f"Forces, moments and powers are per kilogram of the model's {mass:.1f} kg.")
