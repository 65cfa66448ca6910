"""The inverse-dynamics regressor: tau = Y(q, u, u') π, linear in the inertial parameters π."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import sympy as sp
from numpy.typing import ArrayLike

from eomgen.analysis.identify.regrouping import regrouped
from eomgen.codegen.program import Output, Program
from eomgen.codegen.programs import program
from eomgen.dynamics.derivation import Derivation
from eomgen.dynamics.newton_euler import recursions
from eomgen.dynamics.newton_euler.tree import Tree
from eomgen.equations.equations import Equations, derived_model
from eomgen.equations.stages import equations_with_bodies
from eomgen.errors import LimitError
from eomgen.graph.nodes import Scalar
from eomgen.model.beams import check_rigid
from eomgen.model.bodies import Body
from eomgen.model.layout import Layout
from eomgen.model.model import Model
from eomgen.model.symbols import name_of
from eomgen.notation.displayed import Displayed, Document
from eomgen.notation.documents import Equation, Heading
from eomgen.numerics.arrays import Array
from eomgen.runtime.compiled import CompiledModel
from eomgen.runtime.dynamics import Dynamics, as_compiled
from eomgen.runtime.parameters import evaluated, table
from eomgen.spatial.algebra import Inertia
from eomgen.spatial.vectors import Matrix, Vector

MAX_BODIES = 100

# Gautier and Khalil's names (1990): the tensor about the body's origin, m c, and m.
KINDS = ("XX", "XY", "XZ", "YY", "YZ", "ZZ", "MX", "MY", "MZ", "M")
# What comes late is merged into what comes early, as in their rules.
KEPT_FIRST = ("ZZ", "XX", "XY", "XZ", "YZ", "YY", "MX", "MY", "MZ", "M", "IA")


class Regressor(Displayed):
    """The result of `regressor`: the Y of tau = Y(q, u, u') π. Call it, or read its `matrix`.

    Y π is the generalised force of inertia and gravity, without the model's other loads.

    Attributes
    ----------
    parameters : sympy.Matrix
        π, as a column of symbols. Y has a column for each.
    parameter_names : list of str
        Their names, such as `ZZ_arm`, `MX_arm` and `M_arm`.
    definitions : dict
        Each symbol's expression in the model's own parameters or, for a `base` regressor, in the
        standard parameters.
    """

    def __init__(
        self,
        stage: Dynamics | Equations,
        columns: Sequence[int],
        definitions: Mapping[sp.Symbol, sp.Expr],
        standard: Regressor | None = None,
    ) -> None:
        self._stage, self._columns, self._standard = stage, tuple(columns), standard
        self._derived = derived_model(stage.equations if isinstance(stage, Dynamics) else stage)
        self.definitions = dict(definitions)
        self.parameters = sp.ImmutableMatrix(len(definitions), 1, list(definitions))
        self.parameter_names = [name_of(symbol) for symbol in definitions]

    def __repr__(self) -> str:
        return f"<Regressor of {self._derived.name!r}: {len(self._columns)} {self._kind}>"

    def __call__(self, q: ArrayLike, u: ArrayLike, udot: ArrayLike, *, t: Any = None) -> Array:
        """Evaluate Y. Leading axes of the arguments are a batch.

        Parameters
        ----------
        q, u, udot : array_like
            The coordinates, speeds and accelerations.
        t : float or array_like, optional
            The time in s, if Y depends on it.

        Returns
        -------
        ndarray, shape (..., speed, parameter)
        """
        return self._compiled.routine(self._program, ("regressor", self._columns))(q, u, udot, t)

    @cached_property
    def matrix(self) -> sp.ImmutableMatrix:
        """Y in closed form."""
        entries = self._program(self._derived.shared).results
        column = self._derived.closed_column("regressor", entries)
        return column.reshape(len(self._derived.layout.u), len(self._columns))

    @cached_property
    def values(self) -> Array:
        """π in numbers, from the values of the model's parameters."""
        inner = self._standard.definitions if self._standard else {}
        known, pairs = self._compiled.values, self.definitions.items()
        return table({k.name: evaluated(x.xreplace(inner), known, k.name) for k, x in pairs})

    @cached_property
    def base(self) -> Regressor:
        """The regressor of the fewest combinations of parameters that fix the dynamics."""
        if self._standard:
            return self
        layout = self._derived.layout
        kinds = [
            (layout.tree.index(layout.parent_joint[b]), kind)
            for b, kind in _bodies_and_kinds(layout)
        ]
        order = sorted(self._columns, key=lambda i: (kinds[i][0], KEPT_FIRST.index(kinds[i][1])))
        groups = regrouped(layout, self._program(self._derived.derivation()), order)
        definitions, names = {}, self.parameter_names
        for i, coefficients in groups.items():
            name = names[i].replace("_", "R_", 1) if coefficients else names[i]
            merged = sum(c * self.parameters[j] for j, c in coefficients.items())
            definitions[sp.Symbol(name, real=True)] = self.parameters[i] + merged
        return Regressor(self._stage, list(groups), definitions, self)

    @property
    def _kind(self) -> str:
        return "base parameters" if self._standard else "standard parameters"

    @cached_property
    def _compiled(self) -> CompiledModel:
        return as_compiled(self._stage)

    def _program(self, d: Derivation) -> Program:
        every = list(_columns(d))
        rows = [[every[j][i] for j in self._columns] for i in range(len(d.variables.u))]
        return program(d, "regressor", "q u udot t", Output.matrix(rows, len(self._columns)))

    def _document(self) -> Document:
        title = f"The {len(self._columns)} {self._kind} of {self._derived.name}"
        lines = [Equation(*pair) for pair in self.definitions.items()]
        return Document([Heading(title, 2), *lines], ())


def regressor(dyn: Dynamics | Equations | Model) -> Regressor:
    """Write inverse dynamics as tau = Y(q, u, u') π, which is linear in the inertial parameters.

    π has ten for each body, whatever the model declares: the inertia tensor about the body's
    origin, the first moment of mass, and the mass. A joint with an armature adds one more.

    Parameters
    ----------
    dyn : Dynamics, Equations or Model
        With at most 100 bodies.

    Returns
    -------
    Regressor
        Its `base` is the regressor of the fewest combinations that determine the dynamics.

    Examples
    --------
    >>> arm = eg.compile(eg.models.load("double_pendulum"))
    >>> Y = eg.regressor(arm)
    >>> len(Y.parameters), len(Y.base.parameters)
    (20, 6)
    >>> motion = [0.1, 0.2], [1, 2], [3, 4]
    >>> np.allclose(Y.base(*motion) @ Y.base.values, arm.inverse_dynamics(*motion))
    True
    """
    equations = equations_with_bodies(dyn.equations if isinstance(dyn, Dynamics) else dyn)
    stage, layout = dyn if isinstance(dyn, Dynamics) else equations, derived_model(equations).layout
    if len(layout.parent_joint) > MAX_BODIES:
        raise LimitError(f"A regressor takes at most {MAX_BODIES} bodies. Use identify() instead.")
    check_rigid(layout.parent_joint, "A regressor", "Use identify() instead.")
    definitions = {}
    for body, kind in _bodies_and_kinds(layout):
        m, c = body.mass, body.center.position
        I = body.inertia + m * (c.dot(c) * sp.eye(3) - c * c.T)
        values = [*I[0, :], *I[1, 1:], I[2, 2], *(m * c), m]
        joint = layout.parent_joint[body]
        value = getattr(joint, "armature", 0) if kind == "IA" else values[KINDS.index(kind)]
        name = f"{kind}_{joint.name if kind == 'IA' else body.name}"
        definitions[sp.Symbol(name, real=True)] = sp.sympify(value, strict=True)
    return Regressor(stage, range(len(definitions)), definitions)


def _bodies_and_kinds(layout: Layout) -> list[tuple[Body, str]]:
    """Return each parameter's body and kind, with the armatures last."""
    rotors = [
        body for body, joint in layout.parent_joint.items() if getattr(joint, "armature", 0) != 0
    ]
    return [(b, kind) for b in layout.parent_joint for kind in KINDS] + [(b, "IA") for b in rotors]


def _columns(d: Derivation) -> Iterator[list[Scalar]]:
    """Yield inverse dynamics with one parameter at 1 and the others at 0."""
    rate = d.motion.rate
    tree = Tree(d.joint_map, rate, merge=True)
    motions = recursions.inverse_dynamics(tree, rate, {}).motion
    for body, kind in _bodies_and_kinds(d.layout):
        link, place = tree.place(body.at(0, 0, 0))
        efforts = []
        if kind == "IA":
            efforts = [(f, rate(f.speed)) for f in link.freedoms if link.name == body.name]
        else:
            wrench = recursions.net_wrench(_unit(kind).to_parent(place), motions[link])
            while link is not tree.ground:
                efforts += [(f, f.axis.dot(wrench)) for f in link.freedoms]
                wrench, link = link.wrench_to_parent(wrench), link.parent
        tau: list[Scalar] = [0] * len(d.variables.u)
        for freedom, effort in efforts:
            for i, g in freedom.row.items():
                tau[i] += g * effort
        yield tau


def _unit(kind: str) -> Inertia:
    xx, xy, xz, yy, yz, zz, *moment, mass = (int(kind == each) for each in KINDS)
    return Inertia(mass, Vector(*moment), Matrix.of([xx, xy, xz, xy, yy, yz, xz, yz, zz]))
