import os
import random
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
import sympy as sp
from eomgen.models import chain
from hypothesis import given
from scipy.spatial.transform import Rotation

import eomgen as eg
from eomgen.display.report.balances import balances
from eomgen.display.report.document import FORMATS, render
from eomgen.display.report.formulas import Formula, Worksheet
from eomgen.display.report.kane import kanes_equations
from eomgen.display.report.sections import declarations
from eomgen.errors import ArgumentError, FileError
from eomgen.graph.passes import Evaluation
from eomgen.graph.spline import PiecewisePolynomial
from eomgen.notation.documents import Equation
from eomgen.notation.naming import Label
from eomgen.testing import closed_loops, trees

t = eg.t
ODD = r"<b>a_b</b> & 100% $x$ \input{y} #^~|`*[é](θ)中" + "\n\x1b[2J"


def oddly_named():
    """A model with markup in every kind of name, and every kind of function in its loads."""
    k, l = sp.Symbol("k" + ODD), sp.Symbol("l" * 150, positive=True)
    slide = eg.Prismatic("slide" + ODD, eg.ground, eg.Body("block" + ODD, mass=1.5), axis="x")
    top = eg.Body("top", mass=2, com=(0, 0, l), inertia=sp.symbols("I_{xx} I_xx Ixx"))
    x, v, z = slide.q, slide.u, eg.State("z" + ODD)
    cam = PiecewisePolynomial("cam" + ODD, (0.0, 1.0), ((0.0, 1.0), (0.0, 1.0, 2.0), (3.0, 5.0)))
    stop = sp.Piecewise((x**1.5, (x > 0) & (v < 1)), (sp.exp(-x), x < -1), (0, True))
    model = eg.Model("model" + ODD, gravity=(0, 0, -9.81), values={k: 2.5e-7})
    model.add(slide, eg.Ball("ball", eg.ground, top), eg.Rate(z, v - z))
    model.add(eg.Spring("spring" + ODD, eg.Path(eg.ground.at(0, 1, 0), slide.child), k, rest=l))
    model.add(eg.Actuator("law", slide, stop - v * abs(v) + z * cam.of(x)))
    model.add(eg.Actuator("push" + ODD, slide))
    return model


def bead():
    """A pendulum in Cartesian coordinates."""
    m, g, l = sp.symbols("m g l", positive=True)
    x, y = sp.Function("x")(t), sp.Function("y")(t)
    model = eg.Model("bead", gravity=(0, -g, 0), independent=["x", "x_dot"])
    model.add(eg.Custom("plane", eg.ground, eg.Body("bead", mass=m), (x, y), position=(x, y, 0)))
    model.add(eg.Constraint("wire", x**2 + y**2 - l**2))
    model.values, model.initial = {m: 1, g: 9.81, l: 1}, {x: 0.6, y: -0.8}
    return model


def spatial_chain(n):
    model, hook = eg.Model("spatial", gravity=(0, 0, -9.81)), eg.ground
    for i in range(n):
        link = eg.Body(f"link{i}", mass=1.1, com=(0.1, 0.2, 0.3), inertia=(0.2, 0.3, 0.4))
        model.add(eg.Revolute(f"a_rather_long_joint_name_{i}", hook, link, axis="xyz"[i % 3]))
        hook = link.at(0.3, 0.1, 0.7)
    return model


def one_line(text):
    return " ".join(text.split())


def test_a_path_is_listed_by_its_frames():
    model = eg.models.load("bar_pendulum")
    model.add(eg.Spring("tie", eg.Path(eg.ground.at(1, 0, 0), model["bar"]), 5, rest=1))
    assert "Path with points: ground at (1, 0, 0), bar; stiffness: 5" in str(model)


def test_the_double_pendulum_reads_as_in_the_book():
    text = one_line(render(eg.models.load("double_pendulum")))
    for expected in (
        "m2 m2 mass of 'fore' 1",
        "m2*l2^2*elbow''/12 = M_elbow_z - l2*F_elbow_x/2",
        "The force F and moment M that upper exerts on fore, about the origin of the joint's frame",
        "E_pot = -g*(l1*(m1 + 2*m2)*cos(shoulder) + m2*l2*cos(elbow))/2",
        "l1^2*(m1/3 + m2)*shoulder'' + m2*l1*l2*cos(shoulder - elbow)*elbow''/2 = "
        "-g*l1*(m1/2 + m2)*sin(shoulder) - m2*l1*l2*sin(shoulder - elbow)*elbow'^2/2 + M1 - M12",
    ):
        assert expected in text


def test_the_kinematics_table_in_body_and_in_ground_axes():
    model = eg.models.load("elastic_pendulum")
    text = render(model)
    assert "v = r'*b_1 + r*theta'*b_2" in text
    assert "a = (r'' - r*theta'^2)*b_1 + (r*theta'' + 2*theta'*r')*b_2" in text
    assert "r_vec = r*sin(theta)*e_1 - r*cos(theta)*e_2" in render(model, axes="ground")


def test_statics():
    text = render(eg.models.load("cantilever"))
    assert "0 = F_wall_y - m*g" in text
    assert "M_wall_z = m*g*l/2" in text
    assert "no coordinates" in text


def test_the_forces_of_rigid_contact_are_defined():
    text = one_line(render(eg.models.load("bouncing_ball")))
    assert "floor_fy force on ball, in ground axes," in text
    assert "m*ball_y'' = floor_fy - m*g" in text


def test_constraints_and_reduced_equations():
    text = one_line(render(bead()))
    assert "C_1 = x^2 + y^2 - l^2" in text
    assert "A = [[2*x, 2*y]]" in text
    assert "m*y'' + 2*y*lambda_1 = -m*g" in text
    assert "2*x*x'' + 2*y*y'' = -2*x'^2 - 2*y'^2" in text
    assert "Reduced" not in text
    assert "y' = -x*x'/y" in render(bead(), reduced=True).split("Reduced equations")[1]


@pytest.mark.slow
@given(trees(max_bodies=3) | closed_loops())
def test_the_balances_of_random_models(model):
    assert_balanced(model)


@pytest.mark.parametrize("name", ["basketball", "slider_crank", "rolling_disc", "bouncing_ball"])
def test_the_balances_of_bundled_models(name):
    assert_balanced(eg.models.load(name))


def assert_balanced(model):
    """The stated reactions satisfy every body's stated balance, and Kane's terms add up."""

    class Anywhere(Evaluation):
        def visit(self, node, operands):
            return draw(0.2, 0.9) if node.op == "var" else super().visit(node, operands)

    sheet, draw, value = Worksheet(eg.derive(model)), random.Random(0).uniform, Anywhere()
    if sheet.layout.loops:  # Off a loop's closure, its two ends are not at one point.
        v, dyn = sheet.derivation.variables, eg.compile(model, backend="numpy")
        value.known |= {p: float(dyn.parameters[p.data.name]) for p in v.parameters}
        y = dyn.state({"theta": 1} if "theta" in model else model.initial)
        value.known |= dict(zip([v.t, *v.q], [0, *y], strict=False))
    formulas = [item for item in balances(sheet) if isinstance(item, Formula)]
    unknowns = {node.data: node for node in sheet.display.outer if isinstance(node.data, Label)}
    for formula in (f for f in formulas if len(f.values) == 1):
        value.known[unknowns[formula.equation([0]).left]] = value(formula.values[0])
    rows = [value.each(f.values) for f in formulas if len(f.values) == 2]
    assert len(rows) == 6 * len(model.bodies)
    for left, right in rows:
        assert left == pytest.approx(right, abs=1e-9)
    terms = [value(f.values[0]) for f in kanes_equations(sheet, None) if isinstance(f, Formula)]
    totals = [-a - b for a, b in zip(terms[::2], terms[1::2], strict=True)]
    assert totals == pytest.approx(value.each(sheet.derivation.unbalanced), abs=1e-9)


def test_partial_velocities_and_kanes_equations_of_the_sleigh():
    text = one_line(render(eg.models.load("sleigh")))
    assert "ω_2 = b_3 v_1 = b_1 v_2 = a*b_2" in text
    assert "F_inertia_1 = m*(a*omega^2 - v')" in text
    assert "F_inertia_2 = -(I + m*a^2)*omega' - m*a*v*omega" in text
    assert "m*v' = m*a*omega^2" in text.split("Reduced equations")[1]
    assert "slip" not in text.split("Kinematics")[1].split("Constraints")[0]


def test_a_reaction_is_in_the_axes_that_make_it_shorter():
    pin = one_line(render(eg.models.load("bar_pendulum"))).split("Reactions")[1]
    assert "in the axes of that frame" in pin
    assert "F_pin_y = m*(g*cos(theta) + l*theta'^2/2)" in pin
    assert "in ground axes" in one_line(render(eg.models.load("cart_pole"))).split("Reactions")[1]


@pytest.mark.slow
def test_a_section_that_is_too_long_is_written_in_steps_that_give_its_values():
    sheet = Worksheet(eg.derive(spatial_chain(5)))
    items = list(balances(sheet))
    blocks = [block for block in sheet.resolve(items) if isinstance(block, Equation)]
    v, draw = sheet.derivation.variables, random.Random(0).uniform
    numbers = {node: draw(0.2, 0.9) for node in (*v.q, *sheet.display.outer)}
    values = {node.data: sp.Float(x) for node, x in numbers.items()}
    formulas = [item for item in items if isinstance(item, Formula)]
    assert len(blocks) > len(formulas) + 100
    for step in blocks[len(formulas) :]:
        values[step.left] = step.right.xreplace(values)
    expected = Evaluation(numbers).each(f.values[-1] for f in formulas)
    found = [float(block.right.xreplace(values)) for block in blocks[: len(formulas)]]
    assert found == pytest.approx(expected)


@pytest.mark.slow
def test_no_name_is_given_to_two_steps():
    text = render(spatial_chain(6))
    assert "these are steps" in text
    names = re.findall(r"^  (x_\d+) =", text.split("Equations of motion")[1], re.MULTILINE)
    assert len(names) == len(set(names)) > 100


@pytest.fixture(scope="module")
def pdflatex():
    if not shutil.which("pdflatex"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("pdflatex is not installed.")

    def compiled(model, folder, **options):
        eg.report(model, folder / "report.tex", **options)
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "report.tex"]
        done = subprocess.run(command, cwd=folder, capture_output=True, timeout=120)
        log = (folder / "report.log").read_text(errors="replace")
        assert done.returncode == 0, log[-2000:]
        assert not re.findall("Overfull.*|Missing character.*", log)

    return compiled


@pytest.mark.slow
def test_latex_compiles_and_fits_the_page_whatever_the_names(pdflatex, tmp_path):
    pdflatex(oddly_named(), tmp_path)
    assert r"\input" not in (tmp_path / "report.tex").read_text()


@pytest.mark.slow
def test_long_equations_fit_the_page(pdflatex, tmp_path):
    pdflatex(spatial_chain(3), tmp_path, axes="ground")


@pytest.mark.slow
@pytest.mark.parametrize("name", eg.models.names())
def test_every_bundled_model_has_a_report(name, pdflatex, tmp_path):
    pdflatex(eg.models.load(name), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["four_bar", "rolling_disc"])
def test_reduced_equations_fit_the_page(name, pdflatex, tmp_path):
    pdflatex(eg.models.load(name), tmp_path, reduced=True)


@pytest.mark.slow
def test_a_humanoid_has_a_report(shared, pdflatex, tmp_path):
    pdflatex(eg.load_urdf(shared / "robots" / "g1.urdf", floating=True), tmp_path)


@pytest.mark.slow
def test_html_is_mathml_with_nothing_to_fetch_and_names_stay_text(tmp_path):
    eg.report(eg.derive(oddly_named()), tmp_path / "report.HTML")
    page = (tmp_path / "report.HTML").read_text(encoding="utf-8")
    body = ElementTree.fromstring(page[page.index("<body>") : -8].replace("<wbr>", ""))
    tags = {element.tag for element in body.iter()}
    assert {"math", "mover", "mfrac", "mtable"} <= tags
    assert not {"b", "script", "link", "img"} & tags
    assert "http" not in page
    assert body.find("h1").text == "model" + ODD.replace("\n\x1b", r"\n\x1b")


@pytest.mark.slow
def test_names_stay_text_in_markdown():
    text = render(oddly_named(), "markdown")
    for markup in ("<b>", r"\input", "](", "`", "$x$"):
        assert markup not in text
    for table in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE):
        assert len({row.count("|") for row in table.splitlines()}) == 1


@pytest.mark.parametrize("format", FORMATS)
def test_no_control_character_comes_through(format):
    assert render(oddly_named(), format).replace("\n", "").isprintable()


def test_bad_requests_are_named_and_spoil_no_file(tmp_path):
    model, path = eg.models.load("eye"), tmp_path / "report.md"
    path.write_text("mine")
    with pytest.raises(ArgumentError, match=r"Use \.tex, \.md"):
        eg.report(model, tmp_path / "report.pdf")
    with pytest.raises(ArgumentError, match="`axes` option 'world'.*'body', 'ground'"):
        eg.report(model, path, axes="world")
    with pytest.raises(ArgumentError, match="Did you mean 'latex'"):
        render(model, "latx")
    with pytest.raises(ArgumentError, match="needs a Model"):
        eg.report("eye", path)
    with pytest.raises(FileError, match="Cannot write"):
        eg.report(model, tmp_path / "missing" / "report.md")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_displays():
    model = eg.models.load("bar_pendulum")
    eom = eg.derive(model)
    assert "pin Revolute theta parent: ground; child: bar" in one_line(str(model))
    assert r"| bar | $m$ |" in model._repr_markdown_()
    assert model._repr_latex_() is None
    assert "m*l^2*theta''/3 = -m*g*l*sin(theta)/2" in str(eom)
    latex = r"\tfrac{1}{3}\,m\,l^{2}\,\ddot{\theta} = -\tfrac{1}{2}\,m\,g\,l\,\sin(\theta)"
    assert latex in eom._repr_latex_()
    assert latex in eom._repr_markdown_()
    assert "f[0] = " in render(model, "steps")
    assert r"\boldsymbol{f}_{1} = " in eom.steps._repr_latex_()


def test_an_unfinished_model_displays():
    model = eg.Model("draft")
    assert str(model) == "draft:"
    model.add(eg.Force("push", eg.Body("absent"), (1, 0, 0)))
    assert "push Force on: absent; vector: (1, 0, 0)" in one_line(str(model))


def test_displays_of_a_large_model_are_short():
    model = chain.build(65)
    eom = eg.derive(model)
    assert "and 5 more" in str(model)
    assert ".steps" in str(eom)
    assert ".steps" in eom._repr_markdown_()
    eom = eg.derive(chain.build(12))
    assert (
        len(repr(eom.steps).splitlines()) < 140 < len(eom.steps) < len(str(eom.steps).split("\n"))
    )


def test_a_model_with_no_values_has_no_column_for_them(tmp_path):
    model = eg.models.load("bar_pendulum")
    eg.report(model, tmp_path / "with.md")
    model.values.clear()
    model.initial.clear()
    eg.report(model, tmp_path / "without.md")
    assert "Nominal" in (tmp_path / "with.md").read_text(encoding="utf-8")
    assert "Nominal" not in (tmp_path / "without.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_rotation_matrix_is_defined_once(tmp_path):
    model = eg.Model("top", gravity=(0, 0, -1))
    model.add(eg.Ball("pivot", eg.ground, eg.Body("top", 1, (0, 0, 1), (2, 3, 4))))
    model.add(eg.Torque("wind", model["top"], (1, 1, 1)))
    eg.report(model, tmp_path / "top.txt")
    assert (tmp_path / "top.txt").read_text().count("R_33 = ") == 1


def test_a_start_that_is_a_rotation_is_listed_by_its_quaternion():
    model = eg.Model("top", initial={"j": Rotation.from_euler("z", 120, degrees=True)})
    model.add(eg.Ball("j", eg.ground, eg.Body("top", inertia=1)))
    *_, symbols = declarations(Worksheet(eg.derive(model)))
    found = [float(row[-1]) for row in symbols.rows[:4]]
    assert found == pytest.approx([0.5, 0, 0, 3**0.5 / 2])


def test_a_printed_model_rounds_long_numbers():
    model = eg.Model("arm")
    model.add(eg.Revolute("pin", eg.ground, eg.Body("bar", mass=1 / 3), axis="z"))
    assert "0.333" in str(model)
    assert "0.33333333" not in str(model)
