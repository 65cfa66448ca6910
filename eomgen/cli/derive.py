"""Print a model's equations of motion, or write its whole derivation as a report."""

import argparse

import eomgen as eg
from eomgen.cli.outputs import check_outputs, suffix, together
from eomgen.cli.source import add_geometry, add_method, add_model, load_model
from eomgen.errors import ArgumentError, LimitError

FORMATS = ("equations", "steps", "text", "latex", "markdown", "html")


def arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_method(parser)
    add = parser.add_argument
    text = (
        "the final equations, the same as named steps, or a full report "
        "(default: by the suffix of -o, or else the equations, as steps if they are long)"
    )
    add("--format", choices=FORMATS, help=text)
    add("-o", "--output", metavar="FILE", help="write to a file: .tex, .md, .html or .txt")
    add("--axes", choices=("body", "ground"), help="of a report's kinematics (default: body)")
    add("--reduced", action="store_true", help="add the equations in the independent speeds")
    add("--diagram", metavar="FILE", help="also draw a free-body diagram: .png, .pdf or .svg")
    add_geometry(parser)


def run(options: argparse.Namespace) -> None:
    from eomgen.display.report.document import SUFFIXES

    paths = {"-o": options.output, "--diagram": options.diagram}
    check_outputs(paths, options.model)
    if options.diagram is not None:
        from eomgen.display.figures import check_picture

        check_picture(options.diagram)
    format, of_report = options.format, options.axes or options.reduced
    if format is None and options.output is not None:
        format = SUFFIXES.get(suffix(options.output))
        if format is None:
            raise ArgumentError(
                f"The suffix of {options.output!r} names no format. "
                "Use .tex, .md, .html or .txt, or give --format."
            )
    if of_report and format in ("equations", "steps"):
        raise ArgumentError(f"--axes and --reduced are for reports, not for --format {format}.")

    model = load_model(options, geometry=options.diagram is not None)
    equations = eg.derive(model, options.method)
    text = _text(equations, format or ("text" if of_report else None), options)
    with together(paths) as files:
        if "--diagram" in files:
            eg.free_body_diagram(equations, files["--diagram"])
        if "-o" in files:
            files["-o"].write_text(text, encoding="utf-8")
    if options.output is None:
        print(text, end="")


def _text(equations: "eg.Equations", format: str | None, options: argparse.Namespace) -> str:
    from eomgen.display.report.document import render
    from eomgen.equations.equations import derived_model
    from eomgen.equations.presentation import closed_equations

    if format in (None, "equations"):
        try:
            closed_equations(derived_model(equations).shared)
        except LimitError:
            if format:
                raise LimitError(
                    f"The equations of {equations.name!r} are too long to read whole. "
                    "Use --format steps."
                ) from None
        else:
            return f"{equations}\n"
    return render(
        equations, format or "steps", axes=options.axes or "body", reduced=options.reduced
    )
