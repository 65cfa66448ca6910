"""Writing users' files whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from eomgen.errors import FileError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same name, which becomes `path` if the block succeeds."""
    given = Path(path)
    try:
        if given.exists() and not given.is_file():  # A pipe or device must not be renamed over.
            yield given
            return
        target = given.resolve()
        with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as folder:
            yield (scratch := Path(folder, given.name))
            scratch.replace(target)
    except OSError as error:
        raise FileError(
            f"Cannot write {os.fspath(path)!r}: {error.strerror or error}. "
            "Give a file in a folder that exists and that you may write to."
        ) from error


def spreadsheet_text(text: str) -> str:
    """Return `text` as a CSV cell that a spreadsheet will not run as a formula."""
    return "'" + text if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text
