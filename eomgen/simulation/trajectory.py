"""The result of a simulation."""

import csv
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from eomgen.errors import ArgumentError, UnknownNameError, did_you_mean
from eomgen.files import PathLike, replacing, spreadsheet_text
from eomgen.measure import reaction
from eomgen.model.contact import Contact, Friction, Limit
from eomgen.model.symbols import name_of
from eomgen.numerics.arrays import Array
from eomgen.runtime.dynamics import Dynamics
from eomgen.runtime.function import StateFunction
from eomgen.runtime.inputs import Inputs
from eomgen.runtime.stepper import Stepper
from eomgen.simulation.runs import Runs, time_first
from eomgen.simulation.validity import check_margins


class Trajectory:
    """The result of `simulate`, or of a control loop by `from_stepper`.

    `trajectory[name]` gives a state, input, output or contact force, and `trajectory[expression]`
    evaluates any expression of measures along the motion.

    Attributes
    ----------
    t : ndarray
        The times.
    y : ndarray
        The states, as (time, state), or (member, time, state) for an ensemble.
    state_names, input_names : list of str
    outputs : dict of ndarray
        The values of the expressions that `simulate` was given.
    events : list of Occurrence
        What happened, in order. An ensemble has a list for each member.
    ok : bool or ndarray of bool
        Marks the members that finished.
    failures : dict
        Why the others did not, by each one's flat index.
    dynamics : Dynamics
        What was simulated.
    """

    def __init__(
        self, dynamics: Dynamics, inputs: Inputs, runs: Runs, outputs: Mapping[str, StateFunction]
    ) -> None:
        self.dynamics, self._compiled = dynamics, inputs.compiled
        self.state_names, self.input_names = dynamics.state_names[:], dynamics.input_names[:]
        self.t = runs.t
        size = len(self.state_names)
        self.y, self._forces = runs.y[..., :size], runs.y[..., size:]
        self._batch = runs.y.shape[:-2]
        self.ok = np.reshape([failure is None for failure in runs.failures], self._batch)[()]
        self.failures = {i: failure for i, failure in enumerate(runs.failures) if failure}
        self.events: list[Any] = runs.events if self._batch else runs.events[0]
        self._laws, self._held = inputs, runs.held
        if inputs.functions:  # They may answer otherwise later, and may not pickle.
            _ = self.inputs
        self.outputs = {name: self._along(function) for name, function in outputs.items()}

    @staticmethod
    def from_stepper(step: Stepper) -> "Trajectory":
        """Return the run that a control loop has made, to plot, animate, measure or save.

        Parameters
        ----------
        step : Stepper
            From `dyn.stepper(dt, record=True)`, once it has taken its steps.

        Returns
        -------
        Trajectory
            A row for the start of each step, with the inputs held from there, and one for the end
            of the last. A batch is an ensemble.

        Examples
        --------
        >>> dyn = eg.compile(eg.models.load("cart_pole"), backend="numpy")
        >>> step, y = dyn.stepper(0.1, record=True), dyn.state()
        >>> for k in range(3):
        ...     y = step(0.1 * k, y, {"F": k})
        >>> eg.Trajectory.from_stepper(step)["F"]
        array([0., 1., 2., 2.])
        """
        if not isinstance(step, Stepper) or not step.history:
            raise ArgumentError(
                f"{step!r:.200} has recorded no steps. Make it with dyn.stepper(dt, record=True), "
                "and run the loop first."
            )
        times, starts, inputs, ends, forces = zip(*step.history, strict=True)
        batch = ends[0].shape[:-1]
        if any(x.ndim for x in times) or any(x.shape != ends[0].shape for x in ends):
            raise ArgumentError(
                "The recorded steps must have one time each, and the same batch. Call "
                "step.history.clear() before each new run."
            )
        t = np.array([*times, times[-1] + step.dt])
        if len(back := np.flatnonzero(np.diff(t) <= 0)):
            raise ArgumentError(
                f"The step from t = {t[back[0] + 1]:g} follows that from t = {t[back[0]]:g}. Pass "
                "each step its own time, and call step.history.clear() before each new run."
            )

        def by_time(*rows: Array) -> Array:
            return np.stack([np.broadcast_to(x, (*batch, x.shape[-1])) for x in rows], axis=-2)

        y = np.concatenate([by_time(*starts, ends[-1]), by_time(forces[0], *forces)], axis=-1)
        members = range(int(np.prod(batch)))
        runs = Runs(
            t, y, by_time(*inputs, inputs[-1]), [[] for _ in members], [None] * len(members)
        )
        run = Trajectory(Dynamics(step.compiled), Inputs(step.compiled, None), runs, {})
        check_margins(step.compiled, t, run.__getitem__)
        return run

    def __repr__(self) -> str:
        members = f"{np.sum(self.ok)} of {np.size(self.ok)} members finished, " * bool(self._batch)
        times = f"{len(self.t)} times from {self.t[0]:g} to {self.t[-1]:g}"
        return f"<Trajectory of {self.dynamics.equations.name!r}: {members}{times}>"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"inputs": self.inputs, "_laws": None}

    @property
    def names(self) -> list[str]:
        """The states, inputs and outputs, and each contact, limit and dry friction."""
        return [
            *dict.fromkeys([*self.state_names, *self.input_names, *self.outputs, *self._contacts])
        ]

    @cached_property
    def _contacts(self) -> dict[str, Any]:
        parts = self._compiled.layout.loads
        found = {x.name: x.effort for x in parts if isinstance(x, Limit | Friction)}
        return {x.name: reaction(x).force for x in parts if isinstance(x, Contact)} | found

    @cached_property
    def inputs(self) -> Array:
        """The inputs at each time, laid out like `y`."""
        shape = (*self.y.shape[:-1], len(self.input_names))
        t, y = time_first(self.t, self.y)
        values = self._laws.scheduled(t)
        if self._held is not None:
            values = values + np.moveaxis(self._held.reshape(shape), -2, 0)
        elif self._laws.follow_state:
            values = values + self._laws.controlled(t, y)
        values = np.broadcast_to(values, (len(self.t), *self._batch, shape[-1]))
        return np.moveaxis(values, 0, -2).copy()

    def __getitem__(self, key: Any) -> Array:
        if not isinstance(key, str):
            return self._along(StateFunction(self._compiled, key))
        if key in self.outputs:
            return self.outputs[key]
        if key in self.state_names:
            return self.y[..., self.state_names.index(key)]
        if key in self.input_names:
            return self.inputs[..., self.input_names.index(key)]
        if key in self._contacts:
            return self[self._contacts[key]]
        if key == "t":
            return self.t
        layout = self._compiled.layout
        others = {name_of(x): x for x in (*layout.joint_of, *layout.forces, *layout.definitions)}
        if key in others:
            return self[others[key]]
        hint = did_you_mean(key, [*self.names, *others])
        raise UnknownNameError(f"This trajectory has no state, input or output {key!r}.{hint}")

    def __contains__(self, name: object) -> bool:
        return name in self.names

    __iter__ = None  # Otherwise Python would iterate by calling trajectory[0].

    def columns(self) -> dict[str, Array]:
        """Return every name's values, for a table.

        Returns
        -------
        dict of ndarray
            A vector or matrix is split into `name[0]` and so on.
        """
        columns = {}
        for name in self.names:
            values = self[name]
            for index in np.ndindex(values.shape[self.y.ndim - 1 :]):
                suffix = f"[{','.join(map(str, index))}]" if index else ""
                columns[name + suffix] = values[..., *index]
        return columns

    def to_csv(self, path: PathLike) -> None:
        """Write a row for each time, with every digit. An ensemble gets a `member` column.

        Parameters
        ----------
        path : path-like
            The file, which is replaced only once it is whole.
        """
        columns = self.columns()
        table = np.stack(np.broadcast_arrays(self.t, *columns.values()), axis=-1)
        header = ["member"] * bool(self._batch) + ["t", *map(spreadsheet_text, columns)]
        with replacing(path) as scratch, open(scratch, "w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(header)
            for member, rows in enumerate(table.reshape(-1, *table.shape[-2:])):
                writer.writerows([member] * bool(self._batch) + row for row in rows.tolist())

    def _along(self, function: StateFunction) -> Array:
        t, y = time_first(self.t, self.y)
        inputs, forces = (np.moveaxis(x, -2, 0) for x in (self.inputs, self._forces))
        values = np.asarray(function.with_forces(t, y, inputs, forces))
        function.warn_if_not_unique(self.t[0], y[0])
        return np.moveaxis(values, 0, len(self._batch))
