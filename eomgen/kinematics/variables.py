"""The free variables of one derivation."""

from collections.abc import Iterable, Sequence
from enum import IntFlag
from functools import reduce
from operator import or_

import sympy as sp

from eomgen.graph.fixed_point import Iterated
from eomgen.graph.nodes import Graph, Node, Scalar
from eomgen.graph.passes import Pass, Substitution
from eomgen.model.symbols import t


class Role(IntFlag):
    TIME = 1
    COORDINATE = 2
    SPEED = 4
    ACCELERATION = 8
    STATE = 16
    INPUT = 32
    PARAMETER = 64
    MULTIPLIER = 128
    CONTACT = 256  # A force of rigid contact, which only time stepping finds.
    UNDEFINED = 512  # A prescribed motion that is only named, or a rate that nothing gives.
    IN_STATE = COORDINATE | SPEED | STATE
    SOLVED = ACCELERATION | MULTIPLIER | CONTACT


class Variables:
    """A new graph, with a variable for each symbol. Each variable's label is its symbol."""

    def __init__(
        self,
        q: Sequence[sp.Expr],
        u: Sequence[sp.Expr],
        z: Sequence[sp.Expr],
        inputs: Sequence[sp.Expr],
        parameters: Sequence[sp.Expr],
        forces: Sequence[sp.Expr] = (),
    ) -> None:
        self.graph = Graph()
        self.of: dict[sp.Expr, Scalar] = {}
        self.declared: list[Node] = []
        self.iterated = Iterated()  # The reactions that loads hold, if only iteration finds them.
        self._roles = _Roles()
        self.parameters = self.declare(parameters, Role.PARAMETER)
        (self.t,) = self.declare([t], Role.TIME)
        self.q = self.declare(q, Role.COORDINATE)
        self.u = self.declare(u, Role.SPEED)
        self.udot = self.declare([sp.Derivative(x, t) for x in u], Role.ACCELERATION)
        self.z = self.declare(z, Role.STATE)
        self.inputs = self.declare(inputs, Role.INPUT)
        self.forces = self.declare(forces, Role.CONTACT)
        self.y = [*self.q, *self.u, *self.z]
        self.zero_udot = Substitution(dict.fromkeys(self.udot, 0))  # Sets u' to zero.

    def declare(self, symbols: Iterable[sp.Expr], role: Role) -> list[Node]:
        nodes = [self.graph.variable(symbol) for symbol in symbols]
        self.of |= {node.data: node for node in nodes}
        self.declared += nodes
        self._roles.known |= dict.fromkeys(nodes, int(role))
        return nodes

    def having(self, role: Role) -> list[Node]:
        return [x for x in self.declared if self._roles.known[x] & role]

    def roles(self, values: Iterable[Scalar]) -> Role:
        """Return the kinds of variable that `values` depend on."""
        return Role(reduce(or_, self._roles.each(values), 0))


class _Roles(Pass):
    def constant(self, value: Scalar) -> int:
        return 0

    def visit(self, node: Node, operands: list[int]) -> int:
        return reduce(or_, operands, 0)
