"""What a model predicts for one trial, and the exact derivatives of that."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp

from eomgen.analysis.identify.measurements import Measured, MeasuredForces, MeasuredMotion
from eomgen.analysis.identify.sensitivity import (
    Variational,
    kept_on_constraints,
    parameter_nodes,
    value_derivatives,
    with_feedback,
)
from eomgen.codegen.program import Output, Program
from eomgen.codegen.programs import program
from eomgen.dynamics.constraints.reduction import kane_form
from eomgen.dynamics.derivation import Derivation
from eomgen.errors import ArgumentError, ModelError, SolverError, did_you_mean, listed
from eomgen.graph.derivatives import jacobian
from eomgen.graph.nodes import Scalar
from eomgen.kinematics.variables import Role
from eomgen.model.quantities import flatten
from eomgen.model.symbols import name_of
from eomgen.model.values import checked_by_name, independent_entries
from eomgen.numerics.arguments import finite, sized, whole_or_named
from eomgen.numerics.arrays import Array
from eomgen.numerics.labels import matched
from eomgen.runtime.assembly import assembled
from eomgen.runtime.compiled import CompiledModel
from eomgen.runtime.dynamics import Dynamics
from eomgen.runtime.inputs import Inputs, inputs_at_parts
from eomgen.runtime.projection import project
from eomgen.runtime.start import with_quaternions
from eomgen.simulation.ensemble import Ensemble
from eomgen.simulation.options import checked_options
from eomgen.simulation.simulate import simulate


class Prediction:
    """The entries of a trial's channels, side by side, at each sample.

    `starts` has a first guess for each unknown of the trial's own.
    """

    def __init__(self, compiled: CompiledModel, trial: Measured, known: Mapping[str, Any]) -> None:
        self.starts: dict[str, float] = {}
        for name in known.keys() & trial.outputs.keys():
            raise ArgumentError(f"The output {name!r} has the name of a state. Rename it.")
        known, entries = {**known, **trial.outputs}, []
        for name, channel in trial.channels.items():
            if name not in known and name in compiled.input_names:
                raise ArgumentError(
                    f"{name!r} is an input. Give it in `inputs` or, in MeasuredForces, under the "
                    "name of the coordinate that it drives."
                )
            if name not in known:
                raise ArgumentError(
                    f"The model has no {name!r} to compare with. Define it in `outputs`."
                    + did_you_mean(name, known)
                )
            found, shape = flatten(known[name], len(compiled.space.speed_names))
            if channel.values.shape[1:] not in (shape, *[(1,)] * (not shape)):
                raise ArgumentError(
                    f"Each sample of {name!r} has the shape {channel.values.shape[1:]}, and the "
                    f"model gives {shape}. Put the times along the first axis."
                )
            entries += found
        self.entries = tuple(entries)

    def values(self, compiled: CompiledModel, starts: Array) -> tuple[Array, Mapping[int, str]]:
        """Return (member, sample, entry) for a batch of `starts`, and why any member failed."""
        raise NotImplementedError

    def sensitivities(
        self, compiled: CompiledModel, starts: Array, seeds: Mapping[str, Array], dy0: Array
    ) -> Array:
        """Return (sample, entry, direction), given tangents of the parameters and `starts`."""
        raise NotImplementedError


class MotionPrediction(Prediction):
    def __init__(
        self, compiled: CompiledModel, trial: MeasuredMotion, options: dict[str, Any]
    ) -> None:
        layout, names = compiled.layout, compiled.state_names
        if layout.forces:
            raise ModelError(
                "A motion with rigid contact, limits or dry friction has no derivative to fit by. "
                "Give each of them a stiffness to make it smooth."
            )
        known = {name_of(x): x for x in (*layout.joint_of, *layout.speeds, *layout.z)}
        super().__init__(compiled, trial, known)
        self._trial, self._span = trial, trial.t[[0, -1]]
        self._options = {"method": None, "rtol": None, "atol": None, "dt": None} | options
        self._held, self._guess = {}, {}
        y0 = whole_or_named(trial.y0, names, "`y0`")
        if y0 is None or isinstance(y0, Mapping):
            y0 = with_quaternions(compiled.space, y0 or {})
            self._held = checked_by_name(y0, names, "state entry")
        else:
            y0 = sized(finite(y0, "`y0`"), len(names), "`y0`", names)
            self._guess = dict(zip(names, y0.T, strict=True))
        unknown = _every_unknown(compiled) if trial.unknown is None else trial.unknown
        checked_by_name(dict.fromkeys(unknown), names, "state entry")
        for name, channel in trial.channels.items():
            wanted = name in names if trial.unknown is None else name in unknown
            if wanted and name not in self._held and channel.scale.any():
                self._guess.setdefault(name, channel.values[channel.scale > 0][0])
        y = self.start(compiled, np.zeros(0))
        laws = Inputs(compiled, trial.inputs)
        if y.ndim > 1 or laws.batch_shape:
            raise ArgumentError(
                "A trial has one starting state and one set of inputs. Give a sampled input as a "
                "table, {name: (times, values)}, and each trial a MeasuredMotion of its own."
            )
        self.starts = {name: y[names.index(name)] for name in unknown}

    def start(self, compiled: CompiledModel, starts: Array) -> Array:
        held = self._held | dict(zip(self.starts, starts.T, strict=True))
        return assembled(compiled, held, {"t": self._span[0]}, self._guess)

    def values(self, compiled: CompiledModel, starts: Array) -> tuple[Array, Mapping[int, str]]:
        y0 = np.broadcast_to(self.start(compiled, starts), (len(starts), len(compiled.state_names)))
        trial = self._trial
        motion = simulate(
            Dynamics(compiled), self._span, y0, trial.inputs, t_eval=trial.t, **self._options
        )
        return motion[list(self.entries)], motion.failures

    def sensitivities(
        self, compiled: CompiledModel, starts: Array, seeds: Mapping[str, Array], dy0: Array
    ) -> Array:
        t, n = self._trial.t, len(compiled.state_names)
        system = Variational(Inputs(compiled, self._trial.inputs), list(seeds))
        rows = self._initial_rows(compiled, starts, seeds, dy0)
        if compiled.layout.needs_projection:
            rows = project(system, t[0], rows)
        laws = system.laws()
        options = checked_options(system, len(rows), self._span, None, t_eval=t, **self._options)
        runs = Ensemble(laws, options, (len(rows),)).run(rows)
        for failure in filter(None, runs.failures):
            raise SolverError(f"The sensitivities cannot be integrated. {failure}")
        if laws.functions:
            self._check_open_loop(compiled, runs.y[0, :, :n])
        changes = system.sensitivities(self.entries)(t, runs.y, laws(t, runs.y[0]))
        return np.moveaxis(changes, 0, -1)

    def _initial_rows(
        self, compiled: CompiledModel, starts: Array, seeds: Mapping[str, Array], dy0: Array
    ) -> Array:
        """Return [y, s, dp] at the start, for each direction."""
        layout, count, y = compiled.layout, dy0.shape[1], self.start(compiled, starts)
        given = {name_of(k): x for k, x in layout.initial.items()} | self._guess | self._held
        if replaced := (given.keys() - compiled.state_names) & {*layout.plain.space.names}:
            raise ArgumentError(
                f"A Speed has taken the place of {listed(sorted(replaced))}, and a fit needs the "
                "start in the state's own entries. Give those, in the trial and in `initial`."
            )
        s = {
            name: value_derivatives(given.get(name), compiled, seeds, count)
            for name in compiled.state_names
        }
        s |= dict(zip(self.starts, dy0, strict=True))
        changes = np.array([*s.values(), *seeds.values()])
        if compiled.layout.needs_projection:
            held = {*self._held, *self.starts, *compiled.layout.independent}
            changes = kept_on_constraints(compiled, self._span[0], y, changes, list(seeds), held)
        return np.hstack([np.tile(y, (count, 1)), changes.T])

    def _check_open_loop(self, compiled: CompiledModel, y: Array) -> None:
        laws = Inputs(compiled, self._trial.inputs).without_feedback()
        some = slice(None, None, -(-len(y) // 20))
        if laws.gains(self._trial.t[some], y[some]).any():
            raise ArgumentError(
                "An input's Python function follows the state, and has no exact derivative. Write "
                "it as an expression, as in inputs={'tau': -10 * joint.q}."
            )


class ForcePrediction(Prediction):
    def __init__(self, compiled: CompiledModel, trial: MeasuredForces) -> None:
        layout, d = compiled.layout, compiled.derived.shared
        if layout.constraint_parts and not layout.independent:
            raise ModelError(
                "Under constraints only the forces on independent speeds are known. Name those, as "
                "in Model(independent=...)."
            )
        self._speeds = {sp.Dummy(): i for i in _independent_forces(d)}
        known = {name_of(layout.u[i]): tau for tau, i in self._speeds.items()}
        rates = zip(layout.space.coordinate_names, map(name_of, layout.space.qdot), strict=True)
        known |= {name: known[rate] for name, rate in rates if rate in known}
        joints = known.keys() - {x.name for x in layout.speeds.values()}
        if layout.choice and (named := sorted(joints & {*trial.channels})):
            raise ArgumentError(
                f"With a Speed in the model, the generalised force of {listed(named)} may not be "
                "that joint's own. Remove the Speed, or name a reaction in `outputs`."
            )
        super().__init__(compiled, trial, known)
        self._trial, self._motion = trial, dict(trial.motion)
        for key, labels in trial.labels.items():
            places = matched(labels, layout.space.part_names[key], f"`{key}`")
            self._motion[key] = trial.motion[key][:, places]
        if d.variables.roles(self._lowered(d)) & (Role.MULTIPLIER | Role.CONTACT):
            raise ModelError(
                "What was measured depends on a force of a constraint or of rigid contact, which "
                "the motion does not fix. Replace that part with its measured load, as an Input."
            )

    def values(self, compiled: CompiledModel, starts: Array) -> tuple[Array, Mapping[int, str]]:
        return np.moveaxis(self._run(compiled, ())["values"], 1, 0), {}

    def sensitivities(
        self, compiled: CompiledModel, starts: Array, seeds: Mapping[str, Array], dy0: Array
    ) -> Array:
        directions = np.reshape(list(seeds.values()), (len(seeds), dy0.shape[1]))
        return np.asarray(self._run(compiled, tuple(seeds))["jacobian"][:, 0] @ directions)

    def _run(self, compiled: CompiledModel, moving: Sequence[str]) -> dict[str, Array]:
        """Return the values and their Jacobian by some parameters, for each sample and member."""
        trial, laws = self._trial, Inputs(compiled, self._trial.inputs)

        def build(d: Derivation) -> Program:
            values = with_feedback(d, laws, self._lowered(d))
            J = Output.sparse(jacobian(values, parameter_nodes(d, moving)), len(moving))
            return program(d, "forces", "q u udot t z inputs", {"values": values, "jacobian": J})

        named = tuple(self._speeds.get(x, x) for x in self.entries)
        key = "forces", repr(named), named, *moving, *laws.feedback.items()
        routine = compiled.routine(build, key)
        q, u, udot, z = (self._motion.get(name) for name in ("q", "u", "udot", "z"))
        inputs = inputs_at_parts(compiled, laws.without_feedback(), trial.t, q, u, z)
        inputs = np.broadcast_to(inputs, (len(trial.motion["q"]), inputs.shape[-1]))
        return routine.outputs(
            *(x if x is None else x[:, None] for x in (q, u, udot, trial.t, z, inputs))
        )

    def _lowered(self, d: Derivation) -> list[Scalar]:
        tau = _independent_forces(d)
        return [
            tau[self._speeds[x]] if x in self._speeds else d.lower([x])[0] for x in self.entries
        ]


def _independent_forces(d: Derivation) -> dict[int, Scalar]:
    """Return the force on each independent speed that produces u', with none on the others."""
    if not d.constraints:
        return dict(enumerate(d.residual))
    found = kane_form(d.constraints, d.mass_matrix, d.forcing)
    ratios = jacobian(list(found.dependent.values()), d.variables.u)
    pairs = list(zip(found.dependent, ratios, strict=True))
    return {
        i: d.residual[i] + sum(row[i] * d.residual[j] for j, row in pairs)
        for i in found.independent
    }


def _every_unknown(compiled: CompiledModel) -> list[str]:
    """Return the state's free entries. A quaternion's first part follows from the others."""
    layout, names = compiled.layout, compiled.state_names
    if not layout.constraint_parts:
        first_parts = [p.parts.start for p in layout.space.quaternions]
        return [name for i, name in enumerate(names) if i not in first_parts]
    if not layout.independent:
        raise ArgumentError(
            f"Under constraints not all of {listed(names)} are free. Name those that are, in "
            "`unknown` or in Model(independent=...)."
        )
    return [*independent_entries(layout), *map(name_of, layout.z)]
