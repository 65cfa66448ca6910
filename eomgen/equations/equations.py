"""`derive`, and the equations that it returns."""

import os
from functools import cached_property
from typing import Any

import sympy as sp

from eomgen.dynamics.derivation import Derivation
from eomgen.dynamics.settling import settled
from eomgen.equations import coriolis_gravity
from eomgen.equations.constrained import ConstraintEquations, ReducedEquations
from eomgen.equations.derived import METHODS, DerivedModel, column
from eomgen.equations.presentation import as_document, closed_equations
from eomgen.equations.steps import Steps, steps
from eomgen.errors import ArgumentError, LimitError
from eomgen.kinematics import measures
from eomgen.kinematics.variables import Role
from eomgen.model.layout import Layout
from eomgen.model.model import Model
from eomgen.model.parts import mentions
from eomgen.model.quantities import Measure, flatten
from eomgen.notation.displayed import Displayed, Document
from eomgen.notation.documents import Block, Heading, Paragraph
from eomgen.numerics.arguments import one_of

MAX_CLOSED_ENTRIES = 2000  # Of M on and above its diagonal: a chain of 62.


class Equations(Displayed):
    """The result of `derive`: q' = `kinematics`, `mass_matrix` u' = `forcing` and z' = `rates`.

    Each is a SymPy matrix, computed when first asked for. One that is too long for a closed form
    raises LimitError: read `steps` instead. For the terms that constraints add, see `constraints`.

    Attributes
    ----------
    q, u, z : sympy.Matrix
        Columns of the coordinates, the speeds and the first-order states, as functions of time.
    inputs, parameters : sympy.Matrix
        Columns of their symbols.
    name : str
        The model's name.
    method : str
        How the equations were derived.
    """

    def __init__(self, derived: DerivedModel) -> None:
        self._derived, layout = derived, derived.layout
        self.method, self.name = derived.method, derived.name
        self.q, self.u, self.z = column(layout.q), column(layout.u), column(layout.z)
        self.inputs, self.parameters = column(layout.inputs), column(layout.parameters)

    def __repr__(self) -> str:
        return f"<Equations of {self.name!r} by {self.method}: {len(self.u)} speeds>"

    def _document(self) -> Document:
        blocks: list[Block] = [Heading(f"Equations of {self.name}", 2)]
        try:
            blocks += closed_equations(self._shared) or [Paragraph("It has no coordinates.")]
        except LimitError:
            size = f"With {len(self.u)} speeds they are too long to show."
            blocks.append(Paragraph(f"{size} Read them as .steps, or write a report."))
        return as_document(self._shared, blocks)

    def __reduce__(self) -> tuple[Any, ...]:
        return derive, (self._derived.layout.model, self.method)

    @property
    def model(self) -> Model:
        """A copy of the model, as it was when derived."""
        return self._derived.layout.model.copy()

    @property
    def _shared(self) -> Derivation:
        return self._derived.shared

    @cached_property
    def steps(self) -> Steps:
        """The same equations as a sequence of named intermediates, at any size."""
        return steps(self._derived.derivation())

    @cached_property
    def kinematics(self) -> sp.ImmutableMatrix:
        """q', in q and u."""
        return self._derived.closed_column("kinematics", self._shared.qdot)

    @cached_property
    def rates(self) -> sp.ImmutableMatrix:
        """z', the rates of the first-order states."""
        return self._derived.closed_column("rates", self._shared.zdot)

    @cached_property
    def mass_matrix(self) -> sp.ImmutableMatrix:
        """The M of M u' = f, with that of any loads that are linear in u'. A row for each speed."""
        if self._shared.mass_entries > MAX_CLOSED_ENTRIES:  # Too many to build, only to refuse.
            raise self._derived.too_long(
                "mass_matrix", f"It has over {MAX_CLOSED_ENTRIES:,} entries."
            )
        return self._derived.closed_matrix("mass_matrix", self._shared.mass_matrix, len(self.u))

    @cached_property
    def forcing(self) -> sp.ImmutableMatrix:
        """The f of M u' = f: `gravity_forces` - `coriolis_matrix` u + the other loads."""
        return self._derived.closed_column("forcing", self._shared.forcing)

    @cached_property
    def gravity_forces(self) -> sp.ImmutableMatrix:
        """The generalised forces of the bodies' weights, with the sign that they have in f."""
        return self._derived.closed_column(
            "gravity_forces", coriolis_gravity.gravity_forces(self._shared.motion)
        )

    @cached_property
    def coriolis_matrix(self) -> sp.ImmutableMatrix:
        """The C for which C u is the Coriolis and centrifugal terms, and M' - 2 C is skew."""
        try:
            _ = self.mass_matrix  # It is shorter, and far quicker to refuse.
        except LimitError:
            raise self._derived.too_long("coriolis_matrix", "Even the mass matrix is.") from None
        return self._derived.closed_matrix(
            "coriolis_matrix", coriolis_gravity.coriolis_matrix(self._shared.motion), len(self.u)
        )

    @cached_property
    def lagrangian(self) -> sp.Expr:
        """Kinetic less potential energy."""
        motion = self._shared.motion
        (T,), (V,) = measures.kinetic_energy(motion, None), measures.potential_energy(motion, None)
        return sp.Add(*self._derived.closed_column("lagrangian", [T, -V]))

    @cached_property
    def constraints(self) -> ConstraintEquations:
        """The constraints' equations, with their `.jacobian`."""
        return ConstraintEquations(self._derived)

    @cached_property
    def reduced(self) -> ReducedEquations:
        """The equations in the model's independent speeds, with no multipliers."""
        return ReducedEquations(self._derived)

    def closed_form(self, expression: Any) -> Any:
        """Write out an expression of measures in the model's symbols.

        Parameters
        ----------
        expression : Expr, Matrix or list
            It may hold constants that the model lacks, such as a point to take moments about.

        Returns
        -------
        Expr or sympy.Matrix
            In the same shape, with a list as a column. Accelerations stay as u', unsolved.

        Examples
        --------
        >>> eg.derive(eg.models.load("bar_pendulum")).closed_form(measure.potential_energy())
        -g*l*m*cos(theta(t))/2
        """
        entries, shape = flatten(expression, len(self.u))
        readings = (x.reading for e in entries for x in e.atoms(Measure))
        put_in = [new for reading in readings for _, new in reading.replacements]
        held = (getattr(x, "free_symbols", ()) for e in (*entries, *put_in) for x in mentions(e))
        source, names = self._derived, self._derived.layout.names
        if extra := sorted((x for x in set().union(*held) if x.name not in names), key=str):
            source = type(source)(source.layout, source.method)
            source.shared.variables.declare(extra, Role.PARAMETER)
        found = source.closed_column("expression", source.shared.lower(entries))
        if len(shape) > 2:
            return sp.ImmutableDenseNDimArray(list(found), shape)
        return found.reshape(*shape) if shape[1:] else found if shape else found[0]


def derive(model: Model, method: str = "newton-euler") -> Equations:
    """Derive a model's equations of motion.

    Parameters
    ----------
    model : Model
        Later changes to it leave the result alone.
    method : {"newton-euler", "lagrange"}, default "newton-euler"
        They give the same equations. The first is quicker for large models.

    Returns
    -------
    Equations

    Raises
    ------
    ModelError
        If the parts do not make a model. It lists the faults together.

    Examples
    --------
    >>> eom = eg.derive(eg.models.load("bar_pendulum"))
    >>> eom.mass_matrix
    Matrix([[l**2*m/3]])
    >>> eom.gravity_forces
    Matrix([[-g*l*m*sin(theta(t))/2]])
    """
    if not isinstance(model, Model):
        cure = "Pass the model itself, and check the order of the arguments"
        if isinstance(model, str | os.PathLike):
            cure = "Load it with models.load(), load_urdf(), load_mjcf() or load_osim()"
        raise ArgumentError(f"This needs a Model, not {model!r:.200}. {cure}.")
    derived = DerivedModel(settled(Layout(model)), one_of(method, METHODS, "method"))
    derived.shared.check()
    return Equations(derived)


def derived_model(equations: Equations) -> DerivedModel:
    """Return the internal object that `Equations` wraps."""
    return equations._derived  # noqa: SLF001  The one way in.
