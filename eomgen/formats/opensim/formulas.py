"""The formulas of OpenSim's expression-based forces. They are parsed, and never run."""

import ast
import math
import operator
from collections.abc import Callable, Mapping
from typing import Any
from xml.etree.ElementTree import Element

import sympy as sp

from eomgen.errors import listed
from eomgen.formats.opensim.properties import text_of
from eomgen.formats.xml import fault

_NAMES = "sqrt exp log sin cos sec csc tan cot asin acos atan sinh cosh tanh erf erfc"
_FUNCTIONS: dict[str, Callable[..., Any]] = {name: getattr(sp, name) for name in _NAMES.split()} | {
    "abs": sp.Abs,
    "min": lambda a, b: sp.Min(a, b, evaluate=False),
    "max": lambda a, b: sp.Max(a, b, evaluate=False),
    "step": lambda x: sp.Heaviside(x, 1),
    "square": lambda x: x**2,
    "cube": lambda x: x**3,
    "recip": lambda x: 1 / x,
}


def _power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    """Numbers are raised as doubles, since SymPy would write out 9^9^9 in full."""
    if base.is_number and exponent.is_number:
        return sp.Float(math.pow(base, exponent))
    return base ** (int(exponent) if exponent.is_number and exponent % 1 == 0 else exponent)


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


def formula(element: Element, tag: str, variables: Mapping[str, sp.Expr]) -> sp.Expr:
    """Return a property such as `-k*q^3; k=50`, which defines its own names after it."""
    text = "".join(text_of(element, tag).split()) or "0"
    first, *definitions = text.replace("^", "**").removesuffix(";").split(";")
    known = dict(variables)
    try:
        for definition in reversed(definitions):
            name, _, value = definition.partition("=")
            known[name] = _value(ast.parse(value, mode="eval").body, known)
        return _value(ast.parse(first, mode="eval").body, known)
    except (SyntaxError, KeyError, TypeError, ValueError, ArithmeticError, RecursionError):
        raise fault(
            element,
            f"<{tag}> is {text[:80]!r}, which cannot be read. Write it with numbers, + - * / ^, "
            f"elementary functions and {listed(variables)}.",
        ) from None


def _value(node: ast.expr, known: Mapping[str, sp.Expr]) -> sp.Expr:
    match node:
        case ast.Constant(value=int() | float() as number):
            return sp.Float(number) if number else sp.S.Zero
        case ast.Name(id=name):
            return known[name]
        case ast.UnaryOp(op=op, operand=x):
            return _OPERATORS[type(op)](_value(x, known))
        case ast.BinOp(left=a, op=op, right=b):
            return _OPERATORS[type(op)](_value(a, known), _value(b, known))
        case ast.Call(func=ast.Name(id=name), args=args, keywords=[]):
            return _FUNCTIONS[name](*(_value(x, known) for x in args))
    raise ValueError
