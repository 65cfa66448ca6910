"""Many trials in one command: their names and files, and going on past one that fails."""

import argparse
import copy
import glob
import os
import re
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from eomgen.cli.outputs import check_outputs, check_suffixes, suffix
from eomgen.errors import ArgumentError, EomgenError, FileError, listed

NAME = "{trial}"
HELP = f"Give several, and {NAME} in other files' names stands for each one's name"


def trials(
    options: argparse.Namespace,
    key: str,
    read: Sequence[str] = (),
    written: Sequence[str] = (),
    shared: Sequence[str] = (),
) -> list[argparse.Namespace]:
    """Return the options of each trial that the argument `key` gives, with `.name` and `.paths`.

    Trials each have their own files for the options in `read` and `written`. `.paths` holds the
    latter by flag, and they are known to be writable. Those in `shared` may have one file for all.
    """
    named = [pair for given in getattr(options, key) for pair in _named_files(given)]
    if twice := [name for name, count in Counter(name for name, _ in named).items() if count > 1]:
        raise ArgumentError(
            f"Two trials are named {listed(twice)}. Give each once, or mark the part of their "
            f"paths that differs, as in {NAME}/walk.trc."
        )
    for option in (*read, *written) if len(named) > 1 else ():
        if (path := getattr(options, option)) is not None and NAME not in path:
            raise ArgumentError(
                f"There are {len(named)} trials, and {flag(option)} names one file for all. "
                f"Put {NAME} in it, as in {NAME}_{Path(path).name}."
            )
    found = []
    for name, path in named:
        trial = copy.copy(options)
        for option in (x for x in (*read, *written, *shared) if getattr(options, x) is not None):
            setattr(trial, option, getattr(options, option).replace(NAME, name))
        paths = {flag(option): getattr(trial, option) for option in written}
        vars(trial).update({key: path}, name=name, paths=paths)
        found.append(trial)
    every = {
        f"{option} for {trial.name}" if len(found) > 1 else option: path
        for trial in found
        for option, path in trial.paths.items()
    }
    check_outputs(every, *sources(found, [key, *read, *shared]))
    check_suffixes(found[0].paths)
    return found


def flag(option: str) -> str:
    return "-o" if option == "output" else "--" + option.replace("_", "-")


def _named_files(given: str) -> list[tuple[str, str]]:
    """Return each name and path. Windows' shells leave * for the program to expand."""
    if os.path.exists(given) or not (NAME in given or "*" in given):
        return [(Path(given).stem, given)]
    pattern = glob.escape(given).replace("[*]", "*").replace(NAME, "*")
    paths = sorted(glob.glob(pattern))
    named = [(Path(path).stem, path) for path in paths]
    if NAME in given:
        first, *rest = (
            re.escape(x).replace(r"\*", "[^/]*") for x in Path(given).as_posix().split(NAME)
        )
        shape = first + "([^/]+)" + r"(?:\1)".join(rest)
        matches = ((re.fullmatch(shape, Path(path).as_posix()), path) for path in paths)
        named = [(match[1], path) for match, path in matches if match]
    if not named:
        raise FileError(f"No file matches {given!r}. Check the name and the folder.")
    return named


def sources(found: Sequence[argparse.Namespace], read: Sequence[str]) -> list[str | None]:
    """Return the files that the trials read: those of some options, and the subject's."""
    from eomgen.formats.opensim.external_loads import data_files

    paths = []
    for trial in found:
        paths += [getattr(trial, name, None) for name in (*read, "model", "static")]
        paths += trial.rename or ()
        if "loads" in read and suffix(trial.loads) == ".xml":
            with suppress(FileError):  # That trial will fail when its turn comes.
                paths += map(str, data_files(trial.loads))
    return paths


def run_each(
    found: Sequence[argparse.Namespace], work: Callable[[argparse.Namespace], object]
) -> int:
    """Do the work of each trial, and return the exit status."""
    if len(found) == 1:
        work(found[0])
        return 0
    failed = []
    for trial in found:
        print(f"{trial.name}:", flush=True)
        # This also makes Python forget which warnings the last trial gave.
        with warnings.catch_warnings():
            warnings.showwarning = _reporter("warning", trial.name)
            try:
                work(trial)
            except EomgenError as error:
                _reporter("error", trial.name)(error)
                failed.append(trial.name)
    if failed:
        count = f"{len(failed)} of {len(found)} trials"
        print(f"eomgen: error: {count} failed: {listed(failed, len(failed))}.", file=sys.stderr)
    return int(bool(failed))


def _reporter(kind: str, name: str) -> Callable[..., None]:
    def report(message: object, *_: object, **__: object) -> None:
        print(f"eomgen: {kind}: {name}: {' '.join(str(message).splitlines())}", file=sys.stderr)

    return report
