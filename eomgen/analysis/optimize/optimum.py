"""The result of `optimize`."""

from typing import Any

import numpy as np

from eomgen.analysis.optimize.collocation import Collocation
from eomgen.analysis.optimize.given_inputs import GivenInputs
from eomgen.errors import ModelError, SolverError
from eomgen.model.symbols import name_of
from eomgen.numerics.arrays import Array
from eomgen.runtime.dynamics import Dynamics
from eomgen.runtime.inputs import Inputs
from eomgen.simulation.runs import Runs
from eomgen.simulation.trajectory import Trajectory


class Optimum(Trajectory):
    """The best motion: a `Trajectory` at the nodes and midpoints of the mesh.

    Attributes
    ----------
    cost : float
    parameters : dict of str to float
        The values found for `unknown`. Its `dynamics` has them.
    controls : dict
        Every input, in the form that `simulate` takes. Each that was optimised is a table of
        `(times, values)`, and straight between its rows.
    iterations : int
        Those of the solver.
    error : float
        An estimate of the mesh's error: the most that a state, an integral or a constraint is off
        between the mesh's points, as a fraction of its range.
    """

    def __init__(
        self, mesh: Collocation, given: GivenInputs, z: Array, iterations: int, error: float
    ) -> None:
        problem, t = mesh.problem, mesh.times(z)
        if (np.diff(t) <= 0).any():
            raise SolverError(
                "The solver came to a motion that takes no time. Give `t_span` an earliest end "
                "after its start, or a nearer `guess`."
            )
        shared = dict(zip(mesh.shared_names, z[mesh.shared].tolist(), strict=False))
        self.parameters = {name: shared[name] for name in map(name_of, problem.unknown)}
        mesh.track(z := z.copy())
        self.cost = float(mesh.values(z)[0])
        self.iterations, self.error = iterations, error
        tables = zip(problem.controls, z[mesh.columns("controls")[::2]].T, strict=True)
        controls = {name: (t[::2], x) for name, x in tables}
        gains = {
            x: shared[x.name]
            for x in problem.unknown
            if x not in problem.compiled.layout.parameters
        }
        tuned = {name: x.subs(gains) for name, x in given.laws.items() if x.has(*gains)}
        self.controls: Any = given.with_controls(controls | tuned)

        try:
            compiled = problem.at(self.parameters)
        except ModelError as error:
            found = ", ".join(f"{name} = {x:.6g}" for name, x in self.parameters.items())
            raise SolverError(
                f"The solver came to {found}, which the model cannot have. Give `bounds` that "
                f"keep each unknown in its range.\n{error}"
            ) from None
        y = z[mesh.columns("y")]
        compiled.space.complete(y, np.zeros(y.shape[1], bool))
        states = np.hstack([y, np.zeros((len(t), len(compiled.layout.forces)))])
        runs = Runs(t, states, None, [[]], [None])
        super().__init__(Dynamics(compiled), Inputs(compiled, self.controls), runs, {})

    def __repr__(self) -> str:
        summary = super().__repr__().removeprefix("<Trajectory").removesuffix(">")
        return f"<Optimum{summary}, cost {self.cost:.6g}>"
