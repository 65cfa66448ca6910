"""What `linearize` returns."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from eomgen.analysis.linear.linear_equations import LinearEquations, as_matrix
from eomgen.analysis.linear.modes import Modes, modes
from eomgen.analysis.linear.presentation import document
from eomgen.analysis.linear.second_order import SecondOrder, second_order
from eomgen.errors import ArgumentError, LimitError, UnknownNameError, did_you_mean, listed
from eomgen.model.symbols import name_of
from eomgen.notation.displayed import Displayed, Document
from eomgen.numerics.arrays import Array
from eomgen.runtime.dynamics import state_difference, whole_state

MAX_OPERATIONS = 300  # In a symbolic A whose eigenvalues are asked for.


class LinearModel(Displayed):
    """The result of `linearize`: x' = A x + B v and w = C x + D v.

    It unpacks into the four matrices, as in `scipy.signal.StateSpace(*linear)`, and prints as its
    equations. They are SymPy's if `Equations` were linearised, and are then worked out on first
    use. The leading axes of an array are a batch.
    """

    def __init__(self, equations: LinearEquations, states: list[int] | None = None) -> None:
        self._equations, self._selected = equations, states

    @cached_property
    def _states(self) -> list[int]:
        every = range(len(self._equations.states))
        return list(every if self._selected is None else self._selected)

    @cached_property
    def state_names(self) -> list[str]:
        """The entries of x."""
        return self._equations.names(self._states)

    @cached_property
    def input_names(self) -> list[str]:
        """The entries of v."""
        return [name_of(x) for x in self._equations.layout.inputs]

    @cached_property
    def output_names(self) -> list[str]:
        """The entries of w."""
        outputs = self._equations.outputs
        return list(self.state_names if outputs is None else outputs)

    @cached_property
    def A(self) -> Any:
        """The state matrix."""
        found = self._equations.whole("A") if self._selected is None else None
        return self._block(self._states, self._states) if found is None else found

    @cached_property
    def B(self) -> Any:
        """The input matrix."""
        found = self._equations.whole("B") if self._selected is None else None
        return self._block(self._states, self._equations.input_columns) if found is None else found

    @cached_property
    def C(self) -> Any:
        """The output matrix."""
        return self._output_block(self._states)

    @cached_property
    def D(self) -> Any:
        """The feedthrough matrix."""
        return self._output_block(self._equations.input_columns)

    def _block(self, rows: list[int], columns: list[int]) -> Any:
        return as_matrix(self._equations.closed(self._equations.rows(rows)[..., columns]))

    def _output_block(self, columns: list[int]) -> Any:
        equations = self._equations
        if equations.outputs is not None:
            return self._block(equations.output_rows, columns)
        own = np.equal.outer(self._states, columns).astype(int)
        if equations.is_symbolic:
            return as_matrix(own.astype(object))
        return np.zeros((*equations.reference.shape[:-1], 1, 1)) + own

    def __iter__(self) -> Any:
        return iter((self.A, self.B, self.C, self.D))

    def __repr__(self) -> str:
        groups = ("states", self.state_names), ("inputs", self.input_names)
        shown = "; ".join(f"{kind} {listed(names)}" for kind, names in groups if names)
        return f"<LinearModel: {shown or 'no states'}; {len(self.output_names)} outputs>"

    def _document(self) -> Document:
        return document(self._equations, self._states)

    @cached_property
    def eigenvalues(self) -> Any:
        """The eigenvalues of A, with multiplicity, in 1/s.

        Numbers are complex, and sorted by real part. A symbolic A gives a list of expressions, or
        raises LimitError if it is too long or they have no formula.
        """
        self._equations.warn_if_turning()
        if isinstance(self.A, np.ndarray):
            return np.sort(np.linalg.eigvals(self.A).astype(complex))
        cure = "Put numbers in with A.subs(), or linearise the compiled model."
        if sp.count_ops(list(self.A)) > MAX_OPERATIONS:
            raise LimitError(f"A is too long for symbolic eigenvalues. {cure}")
        found = []
        for block in self.A.strongly_connected_components():
            polynomial = self.A.extract(block, block).charpoly(sp.Dummy())
            roots = sp.roots(sp.factor(polynomial.as_expr()), polynomial.gen, multiple=True)
            if len(roots) < len(block):
                raise LimitError(f"The eigenvalues have no formula. {cure}")
            found += roots
        return sorted(found, key=sp.default_sort_key)

    @cached_property
    def second_order(self) -> SecondOrder:
        """The same model as M x'' + C x' + K x = B v, where x holds only the coordinates.

        It needs a speed for each coordinate, and no first-order states. Otherwise it raises an
        ArgumentError that says what to `select`.

        Examples
        --------
        >>> eom = eg.derive(eg.models.load("cart_pole"))
        >>> form = eg.linearize(eom, {"theta": 0}).second_order
        >>> form.names, form.stiffness.tolist()
        (['x', 'theta'], [[0, 0], [0, -g*l*m/2]])
        """
        return second_order(self._equations, self._states)

    @cached_property
    def modes(self) -> Modes:
        """The natural frequencies, damping ratios and mode shapes, in numbers.

        Examples
        --------
        >>> slide = eg.Prismatic("x", eg.ground, eg.Body("block", 2), axis="x")
        >>> model = eg.Model("oscillator")
        >>> model.add(slide, eg.Spring("spring", slide, 50), eg.Damper("damper", slide, 4))
        >>> modes = eg.linearize(eg.compile(model, backend="numpy")).modes
        >>> modes.frequencies, modes.damping_ratios
        (array([5.]), array([0.2]))
        """
        self._equations.warn_if_turning()
        return modes(self._equations, self._states)

    def deviation(self, y: ArrayLike) -> Array:
        """Return x for a whole state: its departure from the state that was linearised about.

        Parameters
        ----------
        y : array_like
            The state. Leading axes are a batch, which broadcasts with the model's own.

        Returns
        -------
        ndarray
            The entries of `Dynamics.difference` that are in `state_names`. A quaternion becomes a
            rotation vector, the short way round. Angles are not wrapped.

        Examples
        --------
        >>> dyn = eg.compile(eg.models.load("cart_pole"), backend="numpy")
        >>> linear = eg.linearize(dyn, {"theta": 3}).select("theta", "theta_dot")
        >>> linear.deviation(dyn.state(x=7, theta=3.5, theta_dot=2))
        array([0.5, 2. ])
        """
        equations = self._equations
        space, reference = equations.layout.space, equations.reference
        places = [equations.states[i] for i in self._states]
        if equations.is_symbolic:
            unknown = np.isnan(state_difference(space, reference, reference)[places])
            if unknown.any():
                raise ArgumentError(
                    f"The reference of {listed(np.compress(unknown, self.state_names))} holds "
                    "symbols. Linearise at numbers, or use dyn.difference(y, reference)."
                )
        return state_difference(space, whole_state(space, y, "`y`"), reference)[..., places]

    def select(self, *names: Any) -> LinearModel:
        """Return the subsystem of some states.

        Parameters
        ----------
        *names : str or symbol
            The states to keep, in the order wanted.

        Returns
        -------
        LinearModel

        Raises
        ------
        ArgumentError
            If those states, or the `outputs` given to `linearize`, depend on one that is left out.

        Examples
        --------
        A pole's motion does not depend on where its cart is.

        >>> linear = eg.linearize(eg.models.load("cart_pole"), {"theta": 0})
        >>> linear.select("theta", "theta_dot").A.shape
        (2, 2)
        """
        wanted, known = [name_of(x) for x in names], self.state_names
        if unknown := [name for name in wanted if name not in known]:
            raise UnknownNameError(f"{unknown[0]!r} is no state.{did_you_mean(unknown[0], known)}")
        if len(set(wanted)) < len(wanted):
            raise ArgumentError("A state is named twice. Name each once.")
        kept = [self._states[known.index(name)] for name in wanted]
        # Those that an earlier selection left out were negligible then.
        if coupled := [j for j in self._equations.missing(kept) if j in self._states]:
            raise ArgumentError(
                f"These states or the outputs depend on {listed(self._equations.names(coupled))}. "
                "Select that as well."
            )
        return LinearModel(self._equations, kept)
