"""Exports, in every language, against formulas and against the compiled equations."""

import ast
import json
import math
import os
import re
import sys
from importlib.resources import files

import exported
import linkages
import numpy as np
import pytest
import sympy as sp
from exported import STRICT, TEXTS, TRAPS, ZIG, imported, named, results, run, slider
from numpy.testing import assert_allclose

import eomgen as eg
from eomgen import measure
from eomgen.codegen.export.contents import Contents
from eomgen.codegen.numpy.support import constrained_solve
from eomgen.errors import ArgumentError, FileError, ModelError
from eomgen.graph.functions import FUNCTIONS

slow = pytest.mark.slow


@pytest.fixture(params=["c", "numpy", pytest.param("jax", marks=slow), "matlab"])
def language(request):
    if request.param != "jax":
        yield request.param
        return
    with pytest.importorskip("jax").enable_x64(True):
        yield "jax"


def test_the_cart_pole_has_the_textbook_equations(language, tmp_path):
    model = eg.models.load("cart_pole")
    (M, g, l, m), F, (x, a, _, w) = (2, 9, 0.8, 0.3), 1.5, (y := [0.2, 0.7, -0.4, 1.1])
    s, c, tau, udot = math.sin(a), math.cos(a), [0.3, -0.2], [0.5, 2.0]
    mass = np.array([[M + m, -m * l / 2 * c], [-m * l / 2 * c, m * l**2 / 3]])
    f = np.array([F - m * l / 2 * s * w**2, m * g * l / 2 * s])
    whole, parts = {"t": 0, "y": y, "inputs": [F]}, {"q": y[:2], "u": y[2:], "inputs": [F]}
    tip = model.bodies[1].at(0, model.bodies[1].com[1] * 2, 0)
    cases = [
        ("rhs", whole, [*y[2:], *np.linalg.solve(mass, f)]),
        ("mass_matrix", {"q": y[:2]}, mass),
        ("mass_matrix", {"q": [0, 0], "parameters": [1, 0, 3, 2]}, [3, -3, -3, 6]),
        ("forcing", parts, f),
        ("forcing", {"q": y[:2], "u": y[2:]}, f - [F, 0]),
        ("forward_dynamics", parts | {"tau": tau}, np.linalg.solve(mass, f + tau)),
        ("forward_dynamics", parts, np.linalg.solve(mass, f)),
        ("inverse_dynamics", parts | {"udot": udot}, mass @ udot - f),
        ("output_tip", whole, [x - l * s, l * c, 0]),
        ("output_J", whole, [0, 0, 0, 0, 0, 1, 1, -l * c, 0, -l * s, 0, 0]),
        ("output_out", whole, np.linalg.solve(mass, f)[:1]),
    ]
    outputs = {"tip": measure.position(tip), "J": measure.jacobian(tip)}
    outputs["out"] = measure.acceleration(model.bodies[0])[0]
    dyn = eg.compile(model, {"M": M, "g": g, "l": l, "m": m}, "numpy")
    found = results(language, dyn, tmp_path, [case[:2] for case in cases], outputs=outputs)
    for value, (name, _, expected) in zip(found, cases, strict=True):
        assert_allclose(value, np.ravel(expected), atol=1e-13, err_msg=name)


@pytest.mark.parametrize("title", ["math", "numpy", "".join(TEXTS)], ids=["math", "numpy", "odd"])
def test_names_stay_text(language, title, tmp_path):
    names = [*TRAPS, *TEXTS]
    (found,) = results(language, named(names, title), tmp_path, [("rhs", {"t": 0, "y": [0, 0]})])
    assert found[1] == len(names) * (len(names) + 1) / 2
    path = min(tmp_path.glob("*_*"))
    assert not {"math", "numpy"} & {file.stem for file in tmp_path.iterdir()}
    if language == "c":
        show = f"for (const char *const *p = {path.stem[:-4]}_parameter_names; *p; ++p) puts(*p);"
        (tmp_path / "main.c").write_text(exported.MAIN % (path.stem, "double", show))
        run("cc", "-std=c99", "main.c", path.name, "-o", "main", "-lm", folder=tmp_path)
        text = run("./main", folder=tmp_path)
    elif language == "matlab":
        script = f"m = {path.stem}(); fprintf('%s\\n', m.parameter_names{{:}});"
        text = exported.octave(script, tmp_path)
    else:
        (path,) = tmp_path.glob("*.py")
        text = "".join(f"{name}\n" for name in imported(path).parameter_names)
        assert all(repr(name) in imported(path).__doc__ for name in [title, *names])
    assert text == "".join(f"{name}\n" for name in sorted(names))


def test_every_function_of_the_graph(language, tmp_path):
    model = slider(lambda x, u: 0)
    x, u = model["x"].q, model["x"].u
    laws = exported.every_function(x, u)
    outputs = {"all": laws}
    states = [(0.3, 0.7), (0.5, 0.5), (-0.6, 0.2), (1.5, -2.0)]
    calls = [("output_all", {"t": 0, "y": y}) for y in states]
    found = results(language, model, tmp_path, calls, functions=[], outputs=outputs)
    for values, (a, b) in zip(found, states, strict=True):
        exact = [law.subs(u, b).subs(x, a).n() for law in laws]
        assert_allclose(values, [float(v) if v.is_real else np.nan for v in exact], atol=1e-14)
    (function,) = Contents(eg.derive(model), {}, None, [], outputs).functions
    untried = FUNCTIONS.keys() - {node.op for node in function.program.nodes}
    # Three fold away, and only derivatives hold the last.
    assert untried == {"pi", "named", "grid", "inverse"}


def test_non_smooth_laws_have_finite_derivatives(language, tmp_path):
    functions = ["rhs", "jacobian"]
    calls = [(name, {"t": 0, "y": y}) for y in ([0.5, -2], [0, 0]) for name in functions]
    found = results(language, slider(exported.rough), tmp_path, calls, functions=functions)
    assert_allclose(np.concatenate(found[:2]), [-2, 9, 0, 1, -10, -12])
    assert np.isfinite(np.concatenate(found)).all()
    calls = [(name, {"t": 0, "y": [-1, 0]}) for name in functions]
    found = results(language, slider(exported.one_sided), tmp_path, calls, functions=functions)
    assert_allclose(np.concatenate(found), [0, 0, 0, 1, 0, 0])


def test_a_root_has_no_derivative_at_zero(language, tmp_path):
    calls = [("jacobian", {"t": 0, "y": [x, 0]}) for x in (0, 4)]
    found = results(
        language, slider(lambda x, u: sp.sqrt(x)), tmp_path, calls, functions="jacobian"
    )
    assert_allclose(found, [[0, 1, 0, 0], [0, 1, 0.25, 0]])


def test_no_pivot_vanishes(language, tmp_path):
    states = [0, 0, 0, 2, 0, 0.5], [0, 0, math.pi / 2, 0, 2, 0.5]
    calls = [("rhs", {"t": 0, "y": y}) for y in states]
    found = results(language, exported.knife_edge(), tmp_path, calls)
    assert_allclose(np.array(found)[:, 3:], [[0, 1, 0], [-1, 0, 0]], atol=1e-14)


def test_a_redundant_loop_swings_and_is_projected(language, tmp_path):
    y = np.array([1, -1, 1, 0, 0, 0]) * math.pi / 6
    off = y + np.array([1, 0, 0, 1, 0, 0]) * 1e-5
    calls = [(name, {"t": 0, "y": y}) for name in ("rhs", "constraints")]
    calls += [(name, {"t": 0, "y": off}) for name in ("constraints", "projection")]
    rate, met, unmet, step = results(language, exported.parallelogram(), tmp_path, calls)
    assert_allclose(rate[3:], np.array([1, -1, 1]) * -5.518125)
    assert_allclose(met, np.zeros(10), atol=1e-15)
    assert min(np.abs(unmet[:5]).max(), np.abs(unmet[5:]).max()) > 1e-6
    assert_allclose(step[:6].reshape(2, 3) @ [[1, 1], [1, 0], [0, -1]], 0, atol=1e-9)
    assert_allclose(step[6], ((step[:3] - off[:3]) ** 2).sum())


def test_a_quaternion_is_normalised(language, tmp_path):
    model = eg.Model("top")
    model.add(eg.Ball("spin", eg.ground, eg.Body("top", mass=1, inertia=(2, 3, 4))))
    calls = [(name, {"t": 0, "y": [2, 0, 0, 0, 1, 2, 3]}) for name in ("rhs", "projection")]
    rate, step = results(language, model, tmp_path, calls)
    assert_allclose(rate[4:], [-6 / 2, 6 / 3, -2 / 4])  # Euler's equations.
    assert_allclose(step, [1, 0, 0, 0, 1, 2, 3, 0])


def test_models_with_no_coordinates(language, tmp_path):
    calls = [("rhs", {"t": 0, "y": []}), ("mass_matrix", {"q": []})]
    calls += [("forward_dynamics", {"q": [], "u": []})]
    assert [x.size for x in results(language, eg.Model("empty"), tmp_path, calls)] == [0, 0, 0]
    model, z, drive = eg.Model("lag"), eg.State("level"), eg.Input("drive")
    model.add(drive, eg.Rate(z, drive * eg.t - z))
    assert results(language, model, tmp_path, [("rhs", {"t": 2, "y": [1], "inputs": [3]})]) == [5]


@slow
@pytest.mark.parametrize("mechanism", linkages.ALL)
@pytest.mark.parametrize("language", ["c", "numpy", "matlab"])
def test_each_solve_agrees_with_ours_on_redundant_linkages(language, mechanism, tmp_path):
    closed, _ = mechanism()
    dyn = eg.compile(closed, {"size": 0.01}, "numpy")
    y, multipliers = dyn.state(), dyn.equations.constraints.multipliers
    near = y + np.random.default_rng(0).normal(0, 1e-8, y.shape)
    ours = {"rhs": dyn.rhs, "jacobian": dyn.jacobian, "output_forces": dyn.function(multipliers)}
    calls = [(name, {"t": 0, "y": x}) for name in ours for x in (y, near)]
    options = {"functions": ["rhs", "jacobian"], "outputs": {"forces": multipliers}}
    found = results(language, dyn, tmp_path, calls, **options)
    with pytest.warns(eg.EomgenWarning, match="redundant"):
        expected = [ours[name](**given).ravel() for name, given in calls]
    for value, right in zip(found, expected, strict=True):
        assert_allclose(value, right, atol=1e-7 * np.abs(right).max())


def test_matlab_judges_the_rank_as_numpy_does(tmp_path):
    """Two rows part by degrees, at every distance from the constraints."""
    given = np.array(
        [
            [*np.diag([1, 2, 3]).flat, 1, 2, 0, 1, 2, apart, gap, gap, *[1] * 8, 1, 2, 3, 1, 1]
            for apart in np.logspace(-11, 0, 34)
            for gap in np.logspace(-9, 0, 19)
        ]
    )
    np.savetxt(tmp_path / "given.txt", given)
    text = (files("eomgen.codegen.export") / "support.m").read_text()
    loop = "for x = load('given.txt')', fprintf('%.17g ', eg_constrained_solve(3, 2, 1, x)); end"
    found = np.array(exported.octave(f"{text}\n{loop}", tmp_path).split(), float).reshape(-1, 5)
    expected = constrained_solve(3, 2, 1, given)
    assert_allclose(found[:, :3], expected[:, :3], atol=1e-9)
    assert {*expected[:, 2].round()} == {0, 1}  # Held by the second row, or free.


@slow
@pytest.mark.filterwarnings("ignore::eomgen.errors.EomgenWarning")
def test_a_humanoid_matches_pinocchio(language, shared, tmp_path):
    answers = json.loads((shared / "robots/g1.json").read_text())
    model = eg.load_urdf(shared / "robots/g1.urdf", floating=True, symbolic=True, damping=False)
    state = answers["floating"][0]
    cases = {
        "mass_matrix": ("q", "mass_matrix"),
        "inverse_dynamics": ("q u udot", "tau"),
        "forward_dynamics": ("q u tau", "udot"),
    }
    calls = [(name, {k: state[k] for k in keys.split()}) for name, (keys, _) in cases.items()]
    found = results(language, model, tmp_path, calls, functions=cases)
    for value, (_, key) in zip(found, cases.values(), strict=True):
        assert_allclose(value, np.ravel(state[key]), atol=1e-9 * np.abs(state[key]).max(), rtol=0)


@pytest.mark.parametrize("compiler", [["cc"], pytest.param([*ZIG, "cc"], marks=slow)])
def test_two_models_link_into_one_program_in_c_and_cpp(compiler, tmp_path):
    sources = []
    for model in (exported.parallelogram(), exported.knife_edge(), eg.Model("empty")):
        sources.append(eg.generate(model, tmp_path)[0].name)
    laws = slider(lambda x, u: sum(exported.every_function(x, u)), "".join(TEXTS))
    sources.append(eg.generate(laws, tmp_path, name="eg", functions="jacobian")[0].name)
    objects = [source[:-1] + "o" for source in sources]
    for source, target in zip(sources, objects, strict=True):
        run(*compiler, "-std=c99", "-O2", *STRICT, "-c", source, "-o", target, folder=tmp_path)
    symbols = run("nm", "--format=sysv", *objects, folder=tmp_path)
    assert "|.text" in symbols
    assert not re.search(r"\|\.t?(bss|data(?!\.rel\.ro))|\*COM\*|alloc", symbols)
    (tmp_path / "main.cpp").write_text("""#include <cstdio>
        #include "knife_edge_eom.h"
        #include "parallelogram_eom.h"
        #include "parallelogram_eom.h"
        int main() {
            double y[KNIFE_EDGE_N_STATES] = {0, 0, 0, 2, 0, 0.5}, rate[6], q[3] = {}, M[9];
            knife_edge_rhs(0, y, nullptr, nullptr, rate);
            parallelogram_mass_matrix(q, 0, nullptr, nullptr, nullptr, M);
            std::printf("%g %g %d", rate[4], 3 * M[8], PARALLELOGRAM_N_CONSTRAINTS);
        }""")
    exported.need("c++")
    run("c++", *STRICT, "main.cpp", *objects, "-o", "main", folder=tmp_path)
    assert run("./main", folder=tmp_path) == "1 1 5"


def test_the_numpy_module_stands_alone(tmp_path):
    (path,) = eg.generate(eg.models.load("cart_pole"), tmp_path, "numpy")
    nodes = list(ast.walk(ast.parse(path.read_text())))
    modules = {x.module.split(".")[0] for x in nodes if isinstance(x, ast.ImportFrom)}
    modules |= {alias.name for x in nodes if isinstance(x, ast.Import) for alias in x.names}
    assert modules - sys.stdlib_module_names == {"numpy"}
    assert not re.search(r"\b(constrained_solve|spline|tanh|select)\b", path.read_text())


@pytest.mark.parametrize("language", ["numpy", pytest.param("jax", marks=slow)], indirect=True)
def test_a_python_module_takes_batches_and_checks_sizes(language, tmp_path):
    model = eg.models.load("cart_pole")
    module, dyn = (
        imported(*eg.generate(model, tmp_path, language)),
        eg.compile(model, None, "numpy"),
    )
    y, masses = np.random.default_rng(0).normal(size=(3, 1, 8))[..., ::2], [0.1, 0.2]
    found = module.rhs(0, y, 2, {"m": masses})
    assert found.shape == (3, 2, 4)
    assert_allclose(found, dyn.with_parameters({"m": masses}).rhs(0, y, [2]), atol=1e-13)
    assert module.mass_matrix(np.zeros((0, 2), int)).shape == (0, 2, 2)
    for arguments, message in [
        ((0, [1, 2, 3]), "`y` needs 4 values"),
        ((0, None), "depends on `y`"),
        ((0, y * 1j), "`y` must be a real"),
        ((0, y, [1, 2]), "`inputs` needs 1"),
        ((0, y, None, [1]), "`parameters` needs 4"),
        ((0, y, None, {"mass": 1}), "'mass'.* not among"),
        (([0, 1], y[:, 0]), "do not broadcast"),
    ]:
        with pytest.raises(ValueError, match=message):
            module.rhs(*arguments)


def test_matlab_integrates_and_checks_its_arguments(tmp_path):
    k = sp.Symbol("k")
    eg.generate(slider(lambda x, u: -k * x), tmp_path, "matlab")
    wrong = "0, [1 2]", "0, [1 2 3], [], 1", "0", "0, [1 2], [], {'j', 1}", "0, 'ab'"
    script = """m = slider_eom();
        f = @(t, y) m.rhs(t, y, [], {'k', 4});
        [t, y] = ode45(f, [0 1], [1 0], odeset('RelTol', 1e-8, 'AbsTol', 1e-8));
        fprintf('%.6f\\n', y(end, 1));"""
    script += "".join(f"\ntry, m.rhs({x}); catch e, disp(e.message); end" for x in wrong)
    end, *messages = exported.octave(script, tmp_path).splitlines()
    assert end == f"{math.cos(2):.6f}"
    parts = "No value is given for k", "y needs 2", "depends on y", "The names are k", "char"
    assert all(part in message for part, message in zip(parts, messages, strict=True))


def test_defaults_follow_expressions_and_are_never_made_up(tmp_path):
    a, b, c = sp.symbols("a b c")
    model = slider(lambda x, u: a + b + c, values={"a": sp.sqrt(b), b: sp.Rational(9, 4)})
    module = imported(*eg.generate(model, tmp_path, "numpy"))
    assert module.default_parameters == {"a": 1.5, "b": 2.25, "c": None}
    assert "1.5, which no longer follows 'b'" in module.__doc__
    assert module.rhs(0, [0, 0], parameters={"c": 1})[1] == 4.75
    with pytest.raises(ValueError, match="No value is given for .'c'"):
        module.rhs(0, [0, 0])
    assert np.isnan(results("c", model, tmp_path, [("rhs", {"t": 0, "y": [0, 0]})])[0][1])


@slow
def test_the_text_is_stamped_and_is_the_same_in_every_process(tmp_path):
    script = """import eomgen as eg, sys
for language in "c", "numpy", "jax", "matlab":
    eg.generate(eg.models.load("four_bar"), sys.argv[1], language)"""
    for seed in "12":
        run("env", f"PYTHONHASHSEED={seed}", sys.executable, "-c", script, seed, folder=tmp_path)
    first, second = ({x.name: x.read_text() for x in (tmp_path / k).iterdir()} for k in "12")
    assert first == second
    for name in first.keys() - {"four_bar_eom.c"}:
        assert re.search(r"rhs +\d+ operations and 1 linear solve", first[name])
        assert re.search(r"'rho' +2.0", first[name])
    assert len(first) == 5


def test_functions_are_chosen(tmp_path):
    model = eg.models.load("cart_pole")
    module = imported(*eg.generate(model, tmp_path, "numpy", functions=["input_jacobian"]))
    assert not hasattr(module, "rhs")
    assert_allclose(module.input_jacobian(0, [0] * 4)[:, 0], np.array([0, 0, 1, 1.5]) / 1.025)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"language": "fortran"}, "no language 'fortran'"),
        ({"functions": ["jacobain"]}, "Did you mean 'jacobian'"),
        ({"functions": 3}, "no function 3"),
        ({"functions": []}, "nothing to export"),
        ({"name": "../up"}, "`name` becomes a name in code"),
        ({"name": "a\n"}, "`name` becomes a name in code"),
        ({"outputs": {"tip height": 1}}, "'tip_height'"),
        ({"outputs": [1]}, "must map names"),
        ({"directory": None}, "folder's path"),
        ({"eom": "arm"}, "Model, Equations or Dynamics"),
        *(
            ({"eom": slider(lambda x, u: sp.Symbol("k"), values={"k": value})}, message)
            for value, message in [
                ([1, 2], "is a batch"),
                ("1", "a real number"),
                (math.inf, "must be finite"),
                (2 * sp.Symbol("k"), "refers to itself"),
            ]
        ),
    ],
)
def test_bad_arguments_write_nothing(options, message, tmp_path):
    with pytest.raises(ArgumentError, match=message):
        eg.generate(**{"eom": named("k"), "directory": tmp_path / "new"} | options)
    assert not os.listdir(tmp_path)


def test_what_cannot_be_exported_is_named(tmp_path):
    with pytest.raises(ModelError, match="The output 'E' refers to"):
        eg.generate(named("k"), tmp_path, outputs={"E": eg.Input("other")})
    with pytest.raises(ModelError, match="rigid"):
        eg.generate(eg.models.load("bouncing_ball"), tmp_path)
    assert not os.listdir(tmp_path)


def test_all_files_are_written_or_none(tmp_path):
    (tmp_path / "named_eom.c").write_text("old")
    (tmp_path / "named_eom.h").mkdir()
    with pytest.raises(FileError, match="named_eom.h"):
        eg.generate(named("k"), tmp_path)
    assert (tmp_path / "named_eom.c").read_text() == "old"
    assert len(os.listdir(tmp_path)) == 2
    with pytest.raises(FileError, match="Cannot make the folder"):
        eg.generate(named("k"), tmp_path / "named_eom.c")


def test_a_large_stack_is_announced(tmp_path, monkeypatch):
    monkeypatch.setattr("eomgen.codegen.export.c.LARGE_STACK", 100)
    with pytest.warns(eg.EomgenWarning, match="knife_edge_rhs needs .* bytes of stack"):
        eg.generate(exported.knife_edge(), tmp_path, functions="rhs")
