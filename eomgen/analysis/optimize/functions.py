"""A problem's functions on the graph: those of one point, of an end, and of the whole motion.

The equations are implicit: the accelerations and the constraints' multipliers are variables, and
nothing is solved for. So each function is about as long as inverse dynamics.
"""

from collections.abc import Iterator, Sequence

import sympy as sp

from eomgen.analysis.optimize.given_inputs import GivenInputs
from eomgen.analysis.optimize.problem import Problem, Relation, shortened
from eomgen.analysis.optimize.stencil import Stencil, spans_of
from eomgen.dynamics.derivation import Derivation
from eomgen.errors import ArgumentError, ModelError
from eomgen.graph.derivatives import gradient, pull_back
from eomgen.graph.nodes import Node, Scalar
from eomgen.graph.passes import Evaluation, Substitution, Transfer, variables
from eomgen.kinematics.variables import Role
from eomgen.model.symbols import name_of, t
from eomgen.model.values import lower_value
from eomgen.model.whole_motion import Final, Initial, Integral, WholeMotion
from eomgen.runtime.routine import without_collection

_TIMES = Initial(t), Final(t)


def functions_of(problem: Problem, given: GivenInputs, rows: Sequence[int]) -> "Functions":
    """Build them, unless an earlier problem on this model differed only in its numbers."""
    stated = problem.cost, *problem.relations
    chosen = *problem.unknown, *problem.followers.items(), *problem.controls, *rows
    values = problem.compiled.values  # Those that are no parameters are built in as numbers.
    fixed = [(x, float(values[x])) for x in values if x not in problem.compiled.parameter_names]
    key = "optimize", stated, chosen, given.key, problem.span.is_free, *fixed

    def build() -> Functions:
        with without_collection():
            return Functions(problem, given, rows)

    found: Functions = problem.compiled.cache.fact(key, build)
    return found


class Functions:
    """`rows` are the model's constraints that imply the others.

    `local` has the spans of a point's own variables. The shared ones follow them: a free duration,
    the unknown parameters, and each of the `tracked` measures, which are those that do not enter
    linearly. The constants are the point's fraction of the duration, the start, a fixed duration,
    and the inputs' given numbers. The `path_relations` hold at every time, and the
    `whole_relations` once.
    """

    def __init__(self, problem: Problem, given: GivenInputs, rows: Sequence[int]) -> None:
        compiled = problem.compiled
        self._d = d = compiled.derived.derivation().for_speed()
        graph, v = d.graph, d.variables
        fraction, start, duration = graph.variables(3)
        numbers = graph.variables(len(v.inputs))
        _ = d.constraints  # Which declares the multipliers.
        v.declare([x for x in problem.unknown if x not in v.of], Role.PARAMETER)
        self._declare(problem.cost, problem.relations)
        stated = [*self._end_rates(problem.relations), *problem.relations]
        self.measures = self._declare(problem.cost, stated)
        self._nodes = [v.of[x] for x in self.measures]

        cost = self._lowered(problem.cost, "The cost")
        self._check_cost(problem, cost)
        lowered = {x: self._lowered(x.expression, x.title) for x in stated}
        self.path_relations = [x for x in stated if v.roles([lowered[x]]) & ~Role.PARAMETER]
        self.whole_relations = [x for x in stated if x not in self.path_relations]
        path = [lowered[x] for x in self.path_relations]
        whole = [cost, *(lowered[x] for x in self.whole_relations)]
        inner = [self._lowered(x.expression, shortened(f"In {x}")) for x in self.measures]

        # Put the problem's own variables in the places of the model's.
        laws = given.lowered(d, numbers)
        controls = [x for x in v.inputs if name_of(x.data) in problem.controls]
        multipliers = [d.constraints.multipliers[i] for i in rows]
        known: dict[Node, Scalar] = {v.t: start + fraction * duration}
        known |= {v.of[_TIMES[0]]: start, v.of[_TIMES[1]]: start + duration}
        known |= dict.fromkeys({*v.forces, *d.constraints.multipliers} - {*multipliers}, 0)
        unknown = [v.of[x] for x in problem.unknown]
        known |= self._followers(problem, unknown)
        first = Substitution(known)
        known |= {x: first(law) for x, law in zip(v.inputs, laws, strict=True) if x not in controls}
        put = Substitution(known).each
        whole, path, inner = put(whole), put(path), put(inner)

        # A measure that enters linearly needs no variable of its own, nor a constraint to fix it.
        self._parameters = [x for x in v.parameters if x not in unknown]
        self.parameter_names = [name_of(x.data) for x in self._parameters]
        gradients = [gradient(x, self._nodes) for x in whole]
        nested, allowed = variables([*path, *inner]), {*self._parameters}
        self.tracked = [
            i
            for i, node in enumerate(self._nodes)
            if node in nested or not variables(row[i] for row in gradients) <= allowed
        ]
        self._factors = [
            [x * (i not in self.tracked) for i, x in enumerate(row)] for row in gradients
        ]
        direct = {x: 0 for i, x in enumerate(self._nodes) if i not in self.tracked}

        rates, outputs, slack = self._dynamics(rows)
        groups = {"y": v.y, "controls": controls, "udot": v.udot, "multipliers": multipliers}
        groups["slack"] = slack
        self.local = spans_of(groups)
        is_free = problem.span.is_free
        shared = [*[duration] * is_free, *unknown, *(self._nodes[i] for i in self.tracked)]
        constants = [fraction, start, graph.variable() if is_free else duration, *numbers]
        own = [x for group in groups.values() for x in group]
        backend = compiled.aside if compiled.backend.traces else compiled.backend

        def stencil(name: str, outputs: dict[str, list[Scalar]], x: list[Node]) -> Stencil:
            return Stencil(graph, name, outputs, x, constants, self._parameters, backend)

        def of_kind(*kinds: type) -> list[Scalar]:
            return [x for m, x in zip(self.measures, inner, strict=True) if isinstance(m, kinds)]

        outputs = {name: put(values) for name, values in outputs.items()}
        outputs["rates"] = [duration * x for x in put(rates)]
        outputs |= {"path": path, "integrands": [duration * x for x in of_kind(Integral)]}
        self.point = stencil("point", outputs, [*own, *shared])
        self.ends = stencil("end", {"values": of_kind(Initial, Final)}, [*own, *shared])
        self.whole = stencil("whole", {"values": Substitution(direct).each(whole)}, shared)
        self.titles = [d.constraints.rows[i].part.title for i in rows]
        self.gap_titles = [self.titles[k] for k, i in enumerate(rows) if _is_holonomic(d, i)]
        self.gap_titles += [
            f"The quaternion of {p.joint.title}" for p in d.layout.space.quaternions
        ]

    def factors(self, values: dict[str, float]) -> list[list[float]]:
        """Return the factor on each measure that is not tracked, in the cost and each relation."""
        at = Evaluation({x: values[name_of(x.data)] for x in self._parameters})
        return [at.each(row) for row in self._factors]

    def _declare(self, cost: sp.Expr, relations: list[Relation]) -> list[WholeMotion]:
        """Give each measure of the whole motion a variable. Return all but the two times."""
        v, stated = self._d.variables, sp.Tuple(cost, *(x.expression for x in relations))
        measures = sorted(stated.atoms(WholeMotion) - {*_TIMES}, key=_nesting)
        v.declare([x for x in (*measures, *_TIMES) if x not in v.of], Role.PARAMETER)
        return measures

    def _end_rates(self, relations: list[Relation]) -> Iterator[Relation]:
        """An equation in positions holds only at the nodes, so its rate is held at each end too.

        Otherwise the motion would cut a corner there, and the error would be of the first order.
        """
        roles, direct = self._d.variables.roles, Role.INPUT | Role.SOLVED | Role.UNDEFINED
        for title, expression, is_equation in relations:
            own = roles([self._lowered(expression, title)])
            if is_equation and own & Role.IN_STATE and not own & (direct | Role.SPEED):
                rate, title = expression.diff(t), f"The rate of t{title[1:]}"
                if not roles([self._lowered(rate, title)]) & direct:
                    yield from (Relation(title, at(rate), True) for at in (Initial, Final))

    def _lowered(self, expression: sp.Expr, title: str) -> Scalar:
        try:
            return self._d.lower([expression], "it")[0]
        except ModelError as error:
            raise ModelError(f"{title}: {error}") from None

    def _check_cost(self, problem: Problem, cost: Scalar) -> None:
        v = self._d.variables
        moving = [*self.measures, *problem.unknown, *_TIMES[1:] * problem.span.is_free]
        names = {*map(name_of, moving), *problem.followers}
        if v.roles([cost]) & ~Role.PARAMETER:
            cause = "changes along the motion"
        elif not names.intersection(name_of(x.data) for x in variables([cost])):
            cause = "does not depend on the motion"
        else:
            return
        raise ArgumentError(
            f"The cost {cause}. Write it in measure.integral(), measure.final() or "
            "measure.initial(): the least time is measure.final(eg.t), with a free end."
        )

    def _followers(self, problem: Problem, unknown: list[Node]) -> dict[Node, Scalar]:
        own = {name_of(x.data): x for x in (*self._d.variables.parameters, *unknown)}
        known: dict[str, Scalar] = {k: float(x) for k, x in problem.compiled.values.items()} | own
        for name, expression in problem.followers.items():
            value, used = lower_value(expression, known, f"The value of {name!r}")
            leaves = {node: known[key] for key, node in used.items()}
            known[name] = Transfer(self._d.graph, leaves.__getitem__)(value)
        return {own[name]: known[name] for name in problem.followers if name in own}

    def _dynamics(
        self, rows: Sequence[int]
    ) -> tuple[list[Scalar], dict[str, list[Scalar]], list[Node]]:
        """Return y', what must vanish, and the slack variables.

        The constraints hold on the accelerations at every point, and on the positions and speeds at
        each node. For that the midpoint's y' may stray along their normals, by the slack, which is
        as small as the mesh's error (after Posa, Kuindersma and Tedrake 2016).
        """
        d, v, c = self._d, self._d.variables, self._d.constraints
        speeds = [c.speeds[i] for i in rows]
        gaps = [c.gaps[i] for i in rows if _is_holonomic(d, i)]
        gaps += [square - 1 for square in d.layout.space.squared_norms(v.q)]
        slack = d.graph.variables(len(gaps) + len(speeds))
        corrections = [
            *pull_back(zip(slack, gaps, strict=False), v.q),
            *pull_back(zip(slack[len(gaps) :], speeds, strict=True), v.u),
            *[0] * len(v.z),
        ]
        rates = [a + b for a, b in zip(d.state_rates, corrections, strict=True)]
        balance = [*d.unbalanced, *d.motion.rate.each(speeds)]
        return rates, {"balance": balance, "gaps": gaps, "speeds": speeds}, slack


def _is_holonomic(d: Derivation, row: int) -> bool:
    return d.constraints.rows[row].position is not None


def _nesting(measure: WholeMotion) -> tuple[int, str]:
    """Each comes after those inside it."""
    return len(measure.atoms(WholeMotion)), str(measure)
