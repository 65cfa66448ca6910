"""`linearize`."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import sympy as sp

from eomgen.analysis.linear.direct import direct_equations
from eomgen.analysis.linear.linear_model import LinearModel
from eomgen.analysis.linear.minimal_coordinates import independent_names
from eomgen.analysis.linear.numeric import numeric_equations
from eomgen.analysis.linear.symbolic import SymbolicEquations
from eomgen.equations.equations import Equations, derived_model
from eomgen.errors import ModelError
from eomgen.model.layout import Layout
from eomgen.model.model import Model
from eomgen.model.quantities import flatten
from eomgen.numerics.arguments import named_outputs
from eomgen.runtime.dynamics import Dynamics, as_compiled
from eomgen.runtime.inputs import InputsLike


def linearize(
    dyn: Dynamics | Equations | Model,
    y: Any = None,
    inputs: InputsLike = None,
    *,
    t: Any = 0,
    outputs: Mapping[str, Any] | None = None,
    independent: Iterable[Any] | None = None,
) -> LinearModel:
    """Find x' = A x + B v and w = C x + D v, for small departures from the motion through a state.

    x leaves out what constraints fix, and has three small rotations for each quaternion.

    Parameters
    ----------
    dyn : Dynamics, Model or Equations
        Given `Equations`, the result is symbolic, and `y`, `inputs` and `t` may hold symbols.
        Otherwise their leading axes are a batch.
    y : array_like or mapping, optional
        Any state, as a vector or by name. It need not be an equilibrium. By default it is the
        model's initial one.
    inputs : optional
        In any form that `Dynamics.rhs` takes. v is added to them, and their feedback counts in A.
    t : float, optional
        The time.
    outputs : mapping, optional
        The expressions that make up w, by name. By default w is x.
    independent : sequence of str, optional
        Entries that must stay in x. By default they are the model's `independent`.

    Returns
    -------
    LinearModel

    Examples
    --------
    A point pendulum has ω² = g / l.

    >>> model = eg.Model("pendulum", gravity=(0, -10, 0))
    >>> model.add(eg.Revolute("a", eg.ground, eg.Body("bob", 1, (0, -2, 0)), axis="z"))
    >>> eg.linearize(eg.compile(model, backend="numpy"), {"a": 0}).A
    array([[ 0.,  1.],
           [-5.,  0.]])
    """
    if isinstance(dyn, Equations):
        layout = checked_smooth(derived_model(dyn).layout)
        wanted = *_outputs(layout, outputs), independent_names(layout, independent)
        return LinearModel(SymbolicEquations(dyn, y, inputs, t, *wanted))
    compiled = as_compiled(dyn)
    layout = checked_smooth(compiled.layout)
    is_whole = outputs is None and independent is None and not layout.constraint_parts
    if is_whole and (found := direct_equations(compiled, y, inputs, t)):
        return LinearModel(found)
    wanted = *_outputs(layout, outputs), independent_names(layout, independent)
    return LinearModel(numeric_equations(compiled, y, inputs, t, *wanted))


def checked_smooth(layout: Layout) -> Layout:
    if layout.forces:
        raise ModelError(
            "Rigid contact, limits and dry friction have no derivative. Give each a stiffness, or "
            "replace those that stay closed with a joint or constraint."
        )
    return layout


def _outputs(layout: Layout, outputs: Any) -> tuple[tuple[sp.Expr, ...], list[str] | None]:
    if outputs is None:
        return (), None
    labels, entries = [], []
    for name, expression in named_outputs(outputs).items():
        found, shape = flatten(expression, len(layout.u))
        labels += [name + "".join(f"[{i}]" for i in index) for index in np.ndindex(shape)]
        entries += found
    return tuple(entries), labels
