from fractions import Fraction

import pytest

from eomgen.errors import LimitError
from eomgen.graph import nodes
from eomgen.graph.nodes import Graph, divide, power
from eomgen.graph.passes import Evaluation, Substitution, count_operations, reachable, variables


@pytest.fixture
def xy():
    return Graph().variables(2)


def test_zero_and_one_fold_away(xy):
    x, _ = xy
    assert all(
        y is x for y in (x + 0, 0 + x, x - 0.0, x * 1, 1.0 * x, x / 1, -(0 - x), power(x, 1))
    )
    assert [x * 0, 0 / x, x - x, x + -x, x / x, -x / x, power(x, 0)] == [0, 0, 0, 0, 1, -1, 1]


def test_equal_expressions_are_one_node(xy):
    x, y = xy
    assert x + y is y + x
    assert x * y is y * x is -x * -y
    assert x - y is -(y - x)
    assert -x - y is -(x + y)
    assert -x / y is x / -y is -(x / y)
    assert x + x is 2 * x
    assert 2 * (3 * x) is 6 * x
    assert count_operations([x - y, y - x, -(x - y)]) == 1


def test_sums_are_neither_distributed_nor_flattened(xy):
    x, y = xy
    shared = x + y
    assert shared in reachable([shared * 3])
    assert shared in reachable([shared + x])


def test_rationals_stay_exact_and_apart_from_floats(xy):
    x, _ = xy
    assert divide(1, 3) == Fraction(1, 3)
    assert (x / 3).args[0] == Fraction(1, 3)
    assert x / 3 * 3 is x
    assert [type((x * k).args[0]) for k in (0.5, Fraction(1, 2))] == [float, Fraction]


def test_functions_fold_only_where_that_is_exact(xy):
    x, y = xy
    apply = x.graph.apply
    assert [apply("cos", 0), apply("sqrt", Fraction(4, 9))] == [1, Fraction(2, 3)]
    assert apply("sqrt", 2).op == "sqrt"
    assert apply("sqrt", 2.25) == 1.5
    assert apply("sin", -x) is -apply("sin", x)
    assert apply("cos", -x) is apply("cos", x)
    assert [apply("select", 1, x, y), apply("select", 0, x, y), apply("select", x, y, y)] == [
        x,
        y,
        y,
    ]


def test_substitution_folds_what_follows(xy):
    x, y = xy
    value = x.graph.apply("cos", x) * y + x * y
    assert Substitution({x: 0})(value) is y
    assert variables([value]) == {x, y}


def test_graphs_share_nothing():
    a, b = Graph(), Graph()
    assert a.apply("pi") is a.apply("pi") is not b.apply("pi")


def test_depth_is_no_limit(xy):
    x, y = xy
    total = x
    for _ in range(20_000):
        total = total + y
    assert Evaluation({x: 1.0, y: 2.0})(total) == 40_001


def test_a_graph_past_its_limit_is_refused(xy, monkeypatch):
    monkeypatch.setattr(nodes, "MAX_NODES", 10)
    with pytest.raises(LimitError, match="more than 10 operations"):
        xy[0].graph.variables(10)
