"""The files that a command writes: checked before the work, and then written all or none."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import eomgen as eg
from eomgen.errors import FileError
from eomgen.files import check_writable, replacing

if TYPE_CHECKING:
    from eomgen.formats.series import TimeSeries


def check_outputs(paths: Mapping[str, str | None], *sources: str | None) -> None:
    """Raise unless each path, keyed by its option, can be written and is no other's file."""
    taken = {os.path.realpath(x): "the input" for x in sources if x and os.path.isfile(x)}
    for option, given in paths.items():
        if given is None:
            continue
        path, real = Path(given), os.path.realpath(given)
        if real in taken:
            raise FileError(f"{option} would overwrite {given!r}, {taken[real]}. Rename it.")
        taken[real] = f"the file of {option}"
        if os.path.isdir(path) or given.endswith(("/", os.sep)):
            raise FileError(f"{option} needs a file, and {given!r} is a folder. Add a file's name.")
        try:
            if path.is_file() or not path.exists():  # Not a pipe or a device.
                check_writable(Path(real).parent)
        except OSError as error:
            raise FileError(
                f"Cannot write {given!r}: {error.strerror or error}. "
                f"Give {option} a file in a folder that exists and that you may write to."
            ) from error


@contextmanager
def together(paths: Mapping[str, str | None]) -> Iterator[dict[str, Path]]:
    """Yield a scratch file for each path given. They replace those paths if the block succeeds."""
    with ExitStack() as stack:
        yield {k: stack.enter_context(replacing(x)) for k, x in paths.items() if x is not None}


def check_suffixes(
    paths: Mapping[str, str | None], tables: Sequence[str] = (".mot", ".sto", ".csv")
) -> None:
    """Raise unless each option for a plot names a picture, and each other one of the `tables`."""
    for option, path in paths.items():
        if path is not None and option.endswith("plot"):
            from eomgen.display.figures import check_picture

            check_picture(path)
        elif suffix(path) not in (*tables, ""):
            choices = " or ".join(filter(None, (", ".join(tables[:-1]), tables[-1])))
            raise FileError(f"{option} cannot write {path!r}. End its name in {choices}.")


def write_series(path: Path, series: TimeSeries, degrees: bool = False) -> None:
    """Write a CSV file, in SI units, or else one for OpenSim."""
    if suffix(path) == ".csv":
        eg.biomech.write_csv(series, path)
    else:
        eg.biomech.write_mot(series, path, degrees=degrees)


def suffix(path: str | Path | None) -> str:
    return Path(path or "").suffix.lower()
