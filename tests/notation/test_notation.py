import re
from xml.etree import ElementTree

import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import eomgen as eg
from eomgen.model.overview import levels
from eomgen.notation import scripts
from eomgen.notation.documents import COLUMNS, Equation, Format
from eomgen.notation.expressions import Notation

t = eg.t
a, b, c = sp.symbols("a b c", positive=True)
shoulder, elbow, theta = (sp.Function(name)(t) for name in ("shoulder", "elbow", "theta1"))

numbers = st.sampled_from([2, -1, -3, sp.Rational(1, 3), sp.Rational(-5, 2), 0.25, sp.pi, 1e-7])
exponents = st.sampled_from([2, 3, -1, -2, sp.S.Half, -sp.S.Half, sp.Rational(3, 2), 1.3, a, a - b])
expressions = st.recursive(
    st.sampled_from([a, b, c, sp.sqrt(2), sp.sin(c - a), sp.cos(b - 2 * a), sp.sin(1 - b)]),
    lambda e: st.one_of(
        st.builds(lambda k, x, y: k * x + y, numbers, e, e),
        st.builds(lambda k, x, y: k * x * y, numbers, e, e),
        st.builds(lambda x, n: (x**2 + 1) ** n, e, exponents),
        st.builds(lambda x, y: x / (y**2 + 2), e, e),
        st.builds(lambda x, n: x * (-a - b) ** n, e, st.sampled_from([1, 2, 3, -1])),
        st.builds(lambda f, x: f(x), st.sampled_from([sp.sin, sp.cos, sp.tanh]), e),
    ),
    max_leaves=6,
)


def written(e, script=scripts.Script):
    return Notation(script(), levels([shoulder, elbow, theta], [])).unbroken(e)


def value(e):
    return float(e.xreplace({a: 0.3, b: 0.8, c: 0.55}))


def read(text):
    return sp.parse_expr(text.replace("^", "**"), {"a": a, "b": b, "c": c})


def from_mathml(element):
    """Read MathML back as Python."""
    parts = [from_mathml(child) for child in element]
    match element.tag:
        case "mfrac":
            return f"(({parts[0]})/({parts[1]}))"
        case "msqrt":
            return f"sqrt({''.join(parts)})"
        case "msup" if parts[0] in ("sin", "cos"):
            return f"Lambda(x, {parts[0]}(x)**{parts[1]})"
        case "msup":
            return f"{parts[0]}**({parts[1]})"
        case "mspace":
            return "*"
    marks = str.maketrans({"−": "-", "×": "*", "⋅": "*", "π": "pi"})
    return (element.text or "".join(parts)).translate(marks)


@settings(max_examples=50)
@given(expressions)
def test_what_is_written_reads_back_as_the_same_value(e):
    assert value(read(written(e))) == pytest.approx(value(e), rel=1e-10)
    tree = ElementTree.fromstring(f"<math>{written(e, scripts.MathMLScript)}</math>")
    assert value(read(from_mathml(tree))) == pytest.approx(value(e), rel=1e-10)


@pytest.mark.parametrize(
    ("e", "text", "latex"),
    [
        (theta.diff(t, 2) / 3, "theta1''/3", r"\tfrac{1}{3}\,\ddot{\theta}_{1}"),
        (elbow.diff(t) ** 2, "elbow'^2", r"\dot{q}_{\mathrm{elbow}}^{2}"),
        (
            sp.sin(elbow - shoulder),
            "-sin(shoulder - elbow)",
            r"-\sin(q_{\mathrm{shoulder}} - q_{\mathrm{elbow}})",
        ),
        (
            sp.sympify("g*l*m") * sp.sin(theta) ** 2,
            "m*g*l*sin(theta1)^2",
            r"m\,g\,l\,\sin^{2}(\theta_{1})",
        ),
        (
            sp.sqrt(sp.cos(theta) ** 2) / sp.cos(theta),
            "sign(cos(theta1))",
            r"\mathrm{sign}\bigl(\cos(\theta_{1})\bigr)",
        ),
        (a / (b + c), "a/(b + c)", r"\frac{a}{b + c}"),
        (sp.sqrt(a + b) * 2.5e-7, "2.5e-07*sqrt(a + b)", r"2.5{\times}10^{-7}\,\sqrt{a + b}"),
        (
            sp.Symbol("I_{xx}") + sp.Symbol(r"\alpha"),
            r"I_{xx} + \alpha",
            r"I_{\mathrm{xx}} + \alpha",
        ),
        (
            sp.Piecewise((a, a < b), (0, True)),
            "(a if a < b else 0)",
            r"\begin{cases} a & a < b \\ 0 & \mathrm{otherwise} \end{cases}",
        ),
        (
            sp.Piecewise((-sp.oo, a < b), (sp.nan, True)),
            "(-inf if a < b else nan)",
            r"\begin{cases} -\mathrm{inf} & a < b \\ "
            r"\mathrm{nan} & \mathrm{otherwise} \end{cases}",
        ),
    ],
)
def test_dot_notation(e, text, latex):
    assert (written(e), written(e, scripts.LatexScript)) == (text, latex)


@pytest.mark.parametrize("script", [scripts.LatexScript, scripts.MathMLScript])
def test_different_symbols_never_look_alike(script):
    write = Notation(script(), levels([shoulder], []))
    names = ["m1", "m_1", "m_{1}", "theta", "θ", r"\theta", "q_shoulder"]
    shown = [write(x) for x in (shoulder, *map(sp.Symbol, names))]
    assert len(set(shown)) == len(shown)


def test_a_long_equation_is_folded_and_loses_nothing():
    e = sum((a + i) * sp.sin(b * i + c) for i in range(1, 30)) * (a + b)
    lines = Format()([Equation(sp.Symbol("y"), e)]).splitlines()
    assert len(lines) > 3
    assert max(map(len, lines)) <= COLUMNS
    assert value(read(re.sub(r"\s|y =", "", "".join(lines).strip()[3:]))) == pytest.approx(value(e))
