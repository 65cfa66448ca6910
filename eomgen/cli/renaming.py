"""--rename: from a laboratory's labels to the model's."""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from typing import TYPE_CHECKING

from eomgen.errors import ArgumentError, listed, warn

if TYPE_CHECKING:
    from eomgen.formats.series import TimeSeries


def add_rename(parser: argparse._ActionsContainer, things: str = "markers") -> None:
    text = f"give {things} the model's names: pairs between commas, or a file of them"
    parser.add_argument("--rename", action="append", metavar="OLD=NEW", help=text)


def new_names(options: argparse.Namespace, labels: Iterable[str]) -> dict[str, str]:
    """Return the new name of each of the labels that --rename lists, in any letter case."""
    from eomgen.biomech.kinematics.skeleton import match_names

    pairs: dict[str, str] = {}
    for old, new in (x for given in options.rename or () for x in _pairs(given)):
        if pairs.setdefault(old, new) != new:
            raise ArgumentError(f"--rename makes {old!r} both {pairs[old]!r} and {new!r}. Choose.")
    return {label: pairs[old] for old, label in match_names(pairs, labels).items()}


def renamed(markers: TimeSeries, path: str, options: argparse.Namespace) -> TimeSeries:
    names = new_names(options, markers)
    if options.rename and not names:
        warn(f"--rename lists none of the markers of {path!r}, which are {listed(markers)}.")
    return markers.rename(names)


def _pairs(given: str) -> list[list[str]]:
    from eomgen.formats.lab.text import TextFile

    if "=" in given:
        if not (pairs := _listed_pairs(given)):
            raise ArgumentError(f"--rename is {given!r}. Write pairs, as in R.Heel=RCAL,S2=SACR.")
        return pairs
    file, pairs = TextFile(given), []
    for line in (line for line in file.lines if not line.text.lstrip().startswith("#")):
        names = line.words()
        if found := _listed_pairs(line.text) if "=" in line.text else [names] * (len(names) == 2):
            pairs += found
        elif "=" in line.text or names[1:] or not line.cells()[1:]:  # An empty cell keeps a name.
            raise file.error(line, "this is not two names. Write OLD=NEW, or two columns.")
    return pairs


def _listed_pairs(text: str) -> list[list[str]]:
    """Split "a=b, c=d". The result is empty if any pair is malformed."""
    pairs = [[name.strip() for name in pair.split("=")] for pair in text.split(",") if pair.strip()]
    return pairs if all(len(pair) == 2 and all(pair) for pair in pairs) else []
