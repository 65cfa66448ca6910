"""The line that a Path takes: through the points that count, and round its surfaces."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from eomgen.codegen.program import Output, Program
from eomgen.codegen.programs import program
from eomgen.dynamics.derivation import Derivation
from eomgen.kinematics.paths import pieces
from eomgen.model.paths import Path
from eomgen.numerics.arrays import Array
from eomgen.runtime.dynamics import Dynamics, as_compiled


class _Span(NamedTuple):
    """A straight segment of a path, or the part of one that wraps a surface."""

    is_active: float
    start: Array
    end: Array


def routes(dynamics: Dynamics, paths: Sequence[Path], t: Array, y: Array) -> list[list[Array]]:
    """Return, for each state, the points along each path."""
    if not paths:
        return [[] for _ in y]
    counts: list[list[int]] = []  # Of the spans in each segment of each path.

    def build(d: Derivation) -> Program:
        found = [list(pieces(d.motion, path)) for path in paths]
        counts[:] = [list(map(len, x)) for x in found]
        spans = [span for path in found for segment in path for span in segment]
        outputs = {
            "is_active": Output.vector(is_active for is_active, _, _ in spans),
            "start": Output.matrix([list(start) for _, start, _ in spans], 3),
            "end": Output.matrix([list(end) for _, _, end in spans], 3),
        }
        return program(d, "routes", "t y", outputs)

    values, result = as_compiled(dynamics).routine(build).outputs(t, y), []
    for i in range(len(y)):
        spans = map(_Span, values["is_active"][i], values["start"][i], values["end"][i])
        result.append([_line([list(islice(spans, n)) for n in path]) for path in counts])
    return result


def longest_segment(line: Array) -> int:
    """Return the index of the point at which it starts."""
    return int(np.linalg.norm(np.diff(line, axis=0), axis=1).argmax())


def _line(segments: list[list[_Span]]) -> Array:
    points = [np.zeros((0, 3))]
    for straight, *wraps in segments:
        if not straight.is_active:
            continue
        points.append(straight.start[None])
        for wrap in sorted(wraps, key=lambda x: float(np.linalg.norm(x.start - straight.start))):
            if wrap.is_active:
                points.append(_arc(points[-1][-1], wrap.start, wrap.end))
        points.append(straight.end[None])
    return np.vstack(points)


def _arc(before: Array, start: Array, end: Array) -> Array:
    """Return the circular arc that goes on smoothly from a straight line."""
    chord, ahead = end - start, (start - before) / (np.linalg.norm(start - before) or 1)
    aside = chord - (chord @ ahead) * ahead
    if (bend := np.linalg.norm(aside)) <= 1e-9 * np.linalg.norm(chord) or not ahead.any():
        return np.array([start, end])
    angles = np.linspace(0, 2 * np.arctan2(bend, chord @ ahead), 13)
    unit = np.outer(np.sin(angles), ahead) + np.outer(1 - np.cos(angles), aside / bend)
    return np.asarray(start + (chord @ chord) / (2 * bend) * unit)
