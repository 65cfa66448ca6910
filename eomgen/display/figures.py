"""What every picture shares: making a figure, saving it, and keeping users' names as text."""

import shutil
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from eomgen.errors import ArgumentError, BackendError, import_extra, listed
from eomgen.files import PathLike, file_name, replacing
from eomgen.notation.scripts import printable

DPI = 150


def literal(text: str) -> str:
    """Return text that Matplotlib shows as it stands, and never reads as mathematics."""
    return printable(text).replace("$", r"\$")


def add_legend(axes: Axes, handles: Sequence[Artist], names: Collection[str], **style: Any) -> None:
    """The names are set afterwards, as Matplotlib would drop one that starts with an underscore."""
    legend = axes.legend(handles, [" "] * len(names), **style)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(literal(name))


def check_picture(path: PathLike) -> None:
    formats = FigureCanvasBase.get_supported_filetypes().keys() - {"pgf"}  # That one runs LaTeX.
    if Path(file_name(path)).suffix.lower()[1:] not in formats:
        choices = listed((".png", ".pdf", ".svg", ".eps", ".jpg"))
        raise ArgumentError(f"The suffix of {str(path)!r} names no picture format. Use {choices}.")


def check_animation(path: PathLike) -> str:
    """Return the suffix, having checked that what writes such a file is installed."""
    suffix = Path(file_name(path)).suffix.lower()
    if suffix not in (".html", ".gif", ".mp4"):
        raise ArgumentError(f"An animation such as {str(path)!r} must end in .gif, .html or .mp4.")
    if suffix == ".html":
        import_extra("viser", "view")
    if suffix == ".mp4" and not shutil.which(rcParams["animation.ffmpeg_path"]):
        raise BackendError(
            "An .mp4 file needs the program ffmpeg, which is not on the path. Install it, or "
            "write a .gif or .html."
        )
    return suffix


def new_figure(path: PathLike | None, width: float, height: float) -> Figure:
    """Return a figure. One that is not bound for a file is pyplot's, so that `show` finds it."""
    if path is not None:
        check_picture(path)
        return Figure(figsize=(width, height))
    from matplotlib import pyplot

    return pyplot.figure(figsize=(width, height))


def saved(figure: Figure, path: PathLike | None) -> Figure:
    if path is not None:
        with replacing(path) as scratch:
            figure.savefig(scratch, dpi=DPI)
    return figure
