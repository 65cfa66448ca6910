"""The NumPy, JAX and CasADi exports: one module, which holds what it needs of our support."""

import sys
from collections.abc import Callable, Iterable, Sequence

from eomgen.codegen.backend import ZERO_IF_OMITTED
from eomgen.codegen.embedding import support
from eomgen.codegen.export.contents import Contents, ExportedFunction, filled, wrapped
from eomgen.codegen.jax import printer as jax_printer
from eomgen.codegen.program import Program
from eomgen.codegen.python_printer import PythonPrinter

USAGE = (
    "Leading axes of any argument are a batch. `parameters` is a vector, or a mapping by name that "
    "comes on top of the defaults. `inputs` and `tau` are zero if left out."
)
JAX_USAGE = (
    "The functions work under jit, vmap and grad. They need float64: start the program with "
    'jax.config.update("jax_enable_x64", True).'
)
CASADI_USAGE = (
    "Arguments are vectors of SX, MX or numbers, and a vector comes back as a column. `parameters` "
    "is a vector, or a mapping by name that comes on top of the defaults. `inputs` and `tau` are "
    "zero if left out."
)


def numpy_files(contents: Contents) -> dict[str, str]:
    modules = "numpy/support", "export/calls"
    text = _module(contents, lambda program: PythonPrinter(program).source(), modules, [USAGE])
    return {f"{contents.name}_numpy.py": text}


def jax_files(contents: Contents) -> dict[str, str]:
    shared, own = jax_printer.SUPPORT
    text = _module(contents, jax_printer.source, (shared, "export/calls", own), [USAGE, JAX_USAGE])
    return {f"{contents.name}_jax.py": text}


def casadi_files(contents: Contents) -> dict[str, str]:
    """CasADi cannot pivot, so which constraints imply the others is settled here."""
    rows = contents.independent_rows

    def source(program: Program) -> str:
        text = PythonPrinter(program).source()
        return text.replace("constrained_solve(", f"solve_with_rows({rows}, ")

    text = _module(contents, source, ["export/casadi_support"], [CASADI_USAGE])
    return {f"{contents.name}_casadi.py": text}


def _module(
    contents: Contents, source: Callable[[Program], str], modules: Sequence[str], usage: list[str]
) -> str:
    bodies = [source(function.program).strip() for function in contents.functions]
    imports, definitions = support(["export/arguments", *modules], "\n".join(["Caller", *bodies]))
    standard = [x for x in imports if x.split()[1].split(".")[0] in sys.stdlib_module_names]
    sizes = {k: len(x) for f in contents.functions for k, x in f.program.vectors.items()}
    sizes["parameters"] = len(contents.nominal)
    lists = {f"{kind}_names": names for kind, names in contents.names.items()}
    public = [*lists, "default_parameters", *(function.name for function in contents.functions)]
    defaults = (f"{name!r}: {value!r}" for name, value in contents.nominal.items())
    head = [
        _docstring([*contents.description(0), "", *wrapped(*usage)]),
        "\n".join(standard),
        "\n".join(x for x in imports if x not in standard),
        _literal("__all__ = [", map(repr, public), "]"),
        "\n".join(
            [
                *(_literal(f"{key} = [", map(repr, names), "]") for key, names in lists.items()),
                _literal("default_parameters = {", defaults, "}"),
            ]
        ),
    ]
    parts = [
        "\n\n".join(head),
        *map(_public, contents.functions),
        f"# What follows is private: the support, and then the equations.\n\n{definitions}",
        f"_call = Caller({sizes}, default_parameters)",
        *bodies,
    ]
    return "\n\n\n".join(parts) + "\n"


def _public(function: ExportedFunction) -> str:
    """Return a function whose signature is that of the method of Dynamics, and `parameters`."""
    program = function.program
    names = [*program.arguments, "parameters"]
    cut = names.index("t") or len(names)  # Unless time comes first, it starts the keywords.
    plain = [f"{x}=None" if x in (*ZERO_IF_OMITTED, "parameters") else x for x in names[:cut]]
    keywords = ["*", *(f"{x}=None" for x in names[cut:])] if names[cut:] else []
    facts = f"It needs {', '.join(function.required) or 'no argument'}, and returns the shape"
    text = wrapped(function.summary, "", f"{facts} {program.shape}. {function.cost}.")
    given = [f"_{program.name}", str(program.shape), repr(" ".join(function.required))]
    call = _literal("return _call(", [*given, *(f"{x}={x}" for x in names)], ")")
    body = "\n".join([_docstring(text), call]).split("\n")
    head = f"def {function.name}({', '.join([*plain, *keywords])}):"
    return "\n".join([head, *(f"    {line}".rstrip() for line in body)])


def _literal(start: str, items: Iterable[str], end: str) -> str:
    lines = filled(items)
    if len(lines) < 2 and len(line := start + "".join(lines) + end) < 96:
        return line
    return "\n    ".join([start, *lines]) + f"\n{end}"


def _docstring(lines: Iterable[str]) -> str:
    text = "\n".join(lines).replace("\\", "\\\\").replace('"""', r"\"\"\"")
    return f'"""{text}\n"""'
