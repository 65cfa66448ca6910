"""The C export: a header that documents each function, and C99 that allocates nothing."""

import math
import re
from collections.abc import Iterable, Iterator
from importlib.resources import files as package_files

from eomgen.codegen.backend import ZERO_IF_OMITTED
from eomgen.codegen.c.printer import CPrinter, define
from eomgen.codegen.c.single import SinglePrinter, in_floats, literal
from eomgen.codegen.export.contents import (
    Contents,
    ExportedFunction,
    counted,
    filled,
    wrapped,
)
from eomgen.errors import warn

SOURCES = package_files("eomgen.codegen") / "c"
LARGE_STACK = 500_000  # Bytes. A thread on macOS has 512 KiB.

USAGE = (
    "Each function fills `out`, which must not overlap an argument. Matrices are stored by rows. "
    "NULL stands for the default `parameters`, for zero `inputs` or `tau`, and for an argument "
    "that is not read. Nothing is allocated or kept between calls, so threads may share them. "
    "Compile without -ffast-math, and link with -lm."
)


def files(contents: Contents) -> dict[str, str]:
    bodies = [_Body(contents, function) for function in contents.functions]
    for body in bodies:
        if body.stack > LARGE_STACK:
            warn(
                f"{body.name} needs {body.stack:,} bytes of stack, more than some threads have. "
                "Give its thread enough, or leave it out of `functions`."
            )
    if flushed := [abs(x) for body in bodies for x in body.flushed]:
        warn(
            f"The model has numbers of {max(flushed):.3g} or less, which are too small for a float "
            "and are taken as zero. If they matter, use other units or double precision."
        )
    stem = f"{contents.name}_eom"
    return {f"{stem}.c": _source(contents, stem, bodies), f"{stem}.h": _header(contents, bodies)}


class _Body:
    """One exported function."""

    def __init__(self, contents: Contents, function: ExportedFunction) -> None:
        prefix, self._real = contents.name, _real(contents)
        self.name, self._prefix, self._function = f"{prefix}_{function.name}", prefix, function
        program, real = function.program, self._real
        self._types = {k: f"const {real} *" if x else f"{real} " for k, x in program.shapes.items()}
        self._types |= {"parameters": f"const {real} *", "out": f"{real} *"}
        vectors = {**program.vectors, "parameters": program.parameters}
        names = {
            node: key if program.shapes.get(key) == () else f"{key}[{i}]"
            for key, vector in vectors.items()
            for i, node in enumerate(vector)
        }
        printer = (SinglePrinter if contents.is_single else CPrinter)(program, names)
        self._definitions, self._lines = printer.body(self._types | {"w": f"{real} *"})
        self.helpers, self._work = printer.helpers, printer.work
        self.stack = printer.work * (4 if contents.is_single else 8)
        self.flushed = printer.flushed if isinstance(printer, SinglePrinter) else ()
        read = {*program.results, *(a for node in program.nodes for a in node.args)}
        self.reads = [key for key, vector in vectors.items() if not read.isdisjoint(vector)]

    @property
    def signature(self) -> str:
        start = f"void {self.name}("
        lines = filled(kind + name for name, kind in self._types.items())
        return start + "\n    " * (len(start + lines[0]) > 98) + "\n    ".join(lines) + ")"

    def declaration(self) -> str:
        function, shape = self._function, self._function.program.shape
        size = counted(math.prod(shape), "value")
        size += f" ({' by '.join(map(str, shape))})" if len(shape) > 1 else ""
        stack = f", with an array of {self.stack} bytes on the stack" if self.stack else ""
        facts = f"Reads {', '.join(self.reads) or 'nothing'}. Writes {size}."
        lines = wrapped(function.summary, facts, f"{function.cost}{stack}.")
        return f"{_comment(lines)}\n{self.signature};\n"

    def definition(self) -> str:
        defaults = dict.fromkeys(ZERO_IF_OMITTED, "zeros")
        defaults["parameters"] = f"{self._prefix}_default_parameters"
        start = [f"if (!{x}) {x} = {defaults[x]};" for x in self.reads if x in defaults]
        unused = [x for x in self._types if x not in (*self.reads, "out")]
        unused += [] if self._function.program.results else ["out"]
        start += [" ".join(f"(void){name};" for name in unused)] if unused else []
        if self._work or any(line.endswith(", w);") for line in self._lines):
            start.append(f"{self._real} w[{max(self._work, 1)}];")
        return "\n".join([*self._definitions, define(self.signature, [*start, *self._lines])])


def _real(contents: Contents) -> str:
    return "float" if contents.is_single else "double"


def _header(contents: Contents, bodies: list[_Body]) -> str:
    prefix, upper, real = contents.name, contents.name.upper(), _real(contents)
    lines = [
        _comment([*contents.description(0), "", *wrapped(USAGE)]),
        f"#ifndef EOMGEN_{upper}_EOM_H\n#define EOMGEN_{upper}_EOM_H\n",
        *(f"#define {upper}_N_{kind.upper()}S {len(x)}" for kind, x in contents.names.items()),
        f"#define {upper}_N_CONSTRAINTS {contents.constraints}\n",
        '#ifdef __cplusplus\nextern "C" {\n#endif\n',
        "/* Names in order, as UTF-8, and then NULL. */",
        *(f"extern const char *const {prefix}_{kind}_names[];" for kind in contents.names),
        "\n/* Copy these to change some. A parameter with no default is NAN. */",
        f"extern const {real} {prefix}_default_parameters[{max(len(contents.nominal), 1)}];\n",
        *(body.declaration() for body in bodies),
        "#ifdef __cplusplus\n}\n#endif\n\n#endif\n",
    ]
    return "\n".join(lines)


def _source(contents: Contents, stem: str, bodies: list[_Body]) -> str:
    prefix, real = contents.name, _real(contents)

    def number(x: float, name: str = "") -> str:
        return literal(x, f"The value of {name!r}") if contents.is_single else repr(x)

    values = ["NAN" if x is None else number(x, name) for name, x in contents.nominal.items()]
    values = values or [number(0.0)]
    lines = [
        _comment([*contents.description(0)[:3], f"{stem}.h describes each function."]),
        f'#include "{stem}.h"\n\n#include <math.h>\n',
        *(
            _array(f"const char *const {prefix}_{kind}_names[]", [*map(_string, names), "0"])
            for kind, names in contents.names.items()
        ),
        _array(f"const {real} {prefix}_default_parameters[{len(values)}]", values),
    ]
    if any(name in body.reads for body in bodies for name in ZERO_IF_OMITTED):
        size = max(len(contents.names["speed"]), len(contents.names["input"]))
        lines.append(f"static const {real} zeros[{size}] = {{{number(0.0)}}};\n")
    helpers = _helpers({name for body in bodies for name in body.helpers})
    lines += map(in_floats, helpers) if contents.is_single else helpers
    return "\n".join([*lines, *(body.definition() for body in bodies)])


def _helpers(names: set[str]) -> Iterator[str]:
    """Yield the paragraphs of c/functions.h that are used, and the header of each kernel."""
    for paragraph in (SOURCES / "functions.h").read_text("utf-8").strip().split("\n\n"):
        if (found := re.search(r"\beg_(\w+)\(", paragraph)) and found[1] in names:
            names.remove(found[1])
            yield paragraph + "\n"
    for name in sorted(names):
        text = (SOURCES / f"{name}.h").read_text("utf-8")
        yield text.replace("#include <math.h>\n", "").lstrip()


def _array(head: str, items: Iterable[str]) -> str:
    return "\n    ".join([f"{head} = {{", *filled(items)]) + "\n};\n"


def _string(text: str) -> str:
    """Return a literal. An octal escape has three digits, so it cannot run on as a hex one can."""
    data = text.encode(errors="backslashreplace")
    plain = (chr(x) if 32 <= x < 127 and chr(x) not in '"\\?' else f"\\{x:03o}" for x in data)
    return f'"{"".join(plain)}"'


def _comment(lines: Iterable[str]) -> str:
    """Part the characters that would end the comment, start another, or make a trigraph."""
    safe = (re.sub(r"(\*(?=/)|/(?=\*)|\?(?=\?))", r"\1\\", line) for line in lines)
    return "/* " + "\n".join(f" * {line}".rstrip() for line in safe)[3:] + "\n */"
