import numpy as np
import pytest
import sympy as sp
import sympy.physics.mechanics as me

import eomgen as eg
from eomgen.errors import ArgumentError, LimitError


def motion(dyn, count=5):
    random = np.random.default_rng(1)
    sizes = len(dyn.coordinate_names), len(dyn.speed_names), len(dyn.speed_names)
    return [random.uniform(-1, 1, (count, size)) for size in sizes]


def assert_gives_inverse_dynamics(dyn, t=None):
    Y, state = eg.regressor(dyn), motion(dyn)
    tau = dyn.inverse_dynamics(*state, t=t)
    for each in (Y, Y.base):
        np.testing.assert_allclose(each(*state, t=t) @ each.values, tau, atol=1e-7)
    return Y


def named(definitions):
    return {str(name): sp.sympify(str(value)) for name, value in definitions.items()}


def test_a_bar_pendulum_in_closed_form():
    model = eg.models.load("bar_pendulum")
    base, eom = eg.regressor(model).base, eg.derive(model)
    (theta,), (g,) = eom.q, model.gravity.free_symbols
    assert [name.split("_")[0] for name in base.parameter_names] == ["ZZ", "MX", "MY"]
    assert list(base.matrix) == [theta.diff(eg.t, 2), g * sp.cos(theta), -g * sp.sin(theta)]


@pytest.mark.parametrize("method", ["newton-euler", "lagrange"])
def test_a_double_pendulum_regroups_as_by_hand(method):
    eom = eg.derive(eg.models.load("double_pendulum"), method)
    Y = eg.regressor(eom)
    merged = {k: v for k, v in named(Y.base.definitions).items() if "R_" in k}
    assert merged == named(
        {"ZZR_upper": "ZZ_upper + M_fore*l1**2", "MYR_upper": "MY_upper - M_fore*l1"}
    )
    assert named(Y.definitions)["ZZ_fore"] == sp.sympify("m2*l2**2/3")
    tau = Y.base.matrix * Y.base.parameters.subs(Y.base.definitions).subs(Y.definitions)
    expected = eom.mass_matrix * eom.u.diff(eg.t) - eom.forcing.subs(dict.fromkeys(eom.inputs, 0))
    assert sp.expand(tau - expected).is_zero_matrix


def test_symbolic_lengths_and_twists_follow_gautier_and_khalil():
    """Their (1990) rules for a revolute joint with twist a, length d and offset r. No values."""
    a, d, r = sp.symbols("a d r", real=True)
    first, second = eg.Body("1"), eg.Body("2")
    mount = first.at(d, -r * sp.sin(a), r * sp.cos(a), rotation=eg.rotation("x", a))
    model = eg.Model("pair")
    model.add(eg.Free("base", eg.ground, first), eg.Revolute("hinge", mount, second, axis="z"))
    found = named(eg.regressor(model).base.definitions)
    expected = {
        "XXR_1": "XX_1 + YY_2 + 2*r*MZ_2 + r**2*M_2",
        "XYR_1": "XY_1 + d*sin(a)*MZ_2 + d*r*sin(a)*M_2",
        "ZZR_1": "ZZ_1 + sin(a)**2*(YY_2 + 2*r*MZ_2) + (d**2 + r**2*sin(a)**2)*M_2",
        "MYR_1": "MY_1 - sin(a)*MZ_2 - r*sin(a)*M_2",
        "MR_1": "M_1 + M_2",
        "XXR_2": "XX_2 - YY_2",
    }
    assert len(found) == 17
    for name, value in named(expected).items():
        assert sp.simplify(found[name] - value) == 0, name


@pytest.mark.slow
def test_couplings_armatures_welds_and_a_shaken_base(backend):
    def body(name):
        return eg.Body(name, mass=1.5, com=(0.1, -0.2, 0.3), inertia=(0.2, 0.3, 0.4))

    a, b, c, d, e = map(body, "abcde")
    slide = eg.Prismatic("slide", eg.ground, a, axis="x")
    hinge = eg.Revolute("hinge", a.at(0, 0.3, 0), b.at(0.1, 0, 0), axis=(1, 2, 3), armature=0.7)
    geared = eg.Revolute("geared", c.at(0.2, 0, 0.1), d, axis="y")
    model = eg.Model("mixed", gravity=(0, 0, -9.81))
    model.add(slide, hinge, geared, eg.Ball("ball", d.at(0, 0, 0.4), e))
    model.add(eg.Weld("weld", b.at(0, 0, 0.5, rotation=eg.rotation("x", 0.4)), c))
    model.add(eg.Prescribed("shake", slide, sp.sin(3 * eg.t)))
    model.add(eg.Coupling("gear", geared, 2 * hinge.q))
    Y = assert_gives_inverse_dynamics(eg.compile(model, backend=backend), t=np.linspace(0, 1, 5))
    assert Y.parameter_names[50:] == ["IA_hinge"]
    with pytest.raises(ArgumentError, match="depends on `t`"):
        Y(*motion(eg.compile(model)))


@pytest.mark.parametrize(
    ("robot", "options", "count"),
    [
        ("ur5", {}, 36),
        ("solo12", {"floating": True}, 10 + 7 * 12),  # Ayusawa, Venture and Nakamura (2014).
        pytest.param("ur5", {"symbolic": True}, 36, marks=pytest.mark.slow),
    ],
)
def test_robots_have_their_known_number_of_base_parameters(shared, robot, options, count):
    model = eg.load_urdf(shared / f"robots/{robot}.urdf", damping=False, **options)
    dyn = eg.compile(model, backend="numpy")
    Y = assert_gives_inverse_dynamics(dyn)
    assert len(Y.parameter_names) == 10 * len(model.bodies)
    assert len(Y.base.parameter_names) == count
    assert np.linalg.matrix_rank(Y.base(*motion(dyn, 50)).reshape(-1, count), 1e-6) == count

    # The combinations hold for any inertias at all, and not just for those in the file.
    values = np.random.default_rng(2).normal(size=len(Y.parameters))
    numbers = dict(zip(Y.parameters, map(sp.Float, values), strict=True))
    numbers |= {x: sp.Float(dyn.parameters[x.name]) for x in dyn.equations.parameters}
    combined = [float(x.xreplace(numbers)) for x in Y.base.definitions.values()]
    np.testing.assert_allclose(Y.base(*motion(dyn)) @ combined, Y(*motion(dyn)) @ values, atol=1e-7)


@pytest.mark.slow
def test_ur5_agrees_with_pinocchio(shared):
    pin = pytest.importorskip("pinocchio")
    path = shared / "robots/ur5.urdf"
    model, peer = eg.load_urdf(path), pin.buildModelFromUrdf(str(path))
    dyn = eg.compile(model, backend="numpy")
    Y, state = eg.regressor(dyn), [x[0] for x in motion(dyn)]
    kinds = ["M", "MX", "MY", "MZ", "XX", "XY", "YY", "XZ", "YZ", "ZZ"]
    links = [model[joint].child.body.name for joint in dyn.coordinate_names]
    columns = [Y.parameter_names.index(f"{kind}_{link}") for link in links for kind in kinds]
    expected = pin.computeJointTorqueRegressor(peer, peer.createData(), *state)
    np.testing.assert_allclose(Y(*state)[:, columns], expected, atol=1e-10)


def test_what_cannot_move_has_no_base_parameters():
    assert eg.regressor(eg.models.load("cantilever")).base.parameter_names == []


def test_a_huge_model_is_refused():
    model = eg.Model("many")
    model.add(*(eg.Weld(f"w{i}", eg.ground, eg.Body(f"b{i}")) for i in range(101)))
    with pytest.raises(LimitError, match="at most 100 bodies"):
        eg.regressor(model)


def test_sympys_equations_have_no_bodies_to_regress_on():
    q = me.dynamicsymbols("q")
    method = me.LagrangesMethod(q.diff() ** 2 - q**2, [q])
    method.form_lagranges_equations()
    with pytest.raises(eg.ArgumentError, match="needs bodies"):
        eg.regressor(method)
