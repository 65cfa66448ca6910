"""The search for coordinates that reach some targets: Gauss-Newton, from several starts.

Its residuals are the targets' errors, and the conditions: the constraints, and the limits that
are exceeded.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import scipy
import sympy as sp

from eomgen.codegen.program import Output, Program
from eomgen.codegen.programs import program
from eomgen.dynamics.derivation import Derivation
from eomgen.errors import listed
from eomgen.graph.dependence import is_affine
from eomgen.graph.derivatives import jacobian
from eomgen.model.bodies import Frame
from eomgen.model.contact import Limit
from eomgen.model.layout import Layout
from eomgen.model.markers import Range
from eomgen.numerics.arguments import common_batch
from eomgen.numerics.arrays import Array, Indices, Mask
from eomgen.numerics.gauss_newton import gauss_newton
from eomgen.runtime.assembly import TOLERANCE, Assembly
from eomgen.runtime.compiled import CompiledModel

STARTS, DAMPING = 100, 0.3
STEPS, HEADWAY = 8, 0.8  # A descent ends once so many steps leave this fraction of the error.
WIDENING = 8  # The starts spread from the guess, and after so many cover the whole range.
STIFFNESS = 1e3  # The weight of the conditions, where the targets must give way.


class Target(NamedTuple):
    name: str
    frame: Frame
    position: Array | None
    rotation: Array | None

    @property
    def batch(self) -> tuple[int, ...]:
        position = () if self.position is None else self.position.shape[:-1]
        rotation = () if self.rotation is None else self.rotation.shape[:-2]
        return common_batch({f"the position of {self.name}": position, "its rotation": rotation})

    def member(self, batch: tuple[int, ...], index: tuple[int, ...]) -> "Target":
        position, rotation = (
            None if x is None else np.broadcast_to(x, batch + shape)[index]
            for x, shape in ((self.position, (3,)), (self.rotation, (3, 3)))
        )
        return self._replace(position=position, rotation=rotation)


class Reaching:
    """One problem. `y` is the guess, and `held` marks the coordinates that keep its values."""

    def __init__(
        self,
        compiled: CompiledModel,
        targets: Sequence[Target],
        t: float,
        y: Array,
        held: Mask,
        tolerance: float,
    ) -> None:
        self._compiled, self._targets, self._t, self._y = compiled, targets, t, y.copy()
        self._space, self._tolerance, self._free = compiled.space, tolerance, np.flatnonzero(~held)
        self._guess, frames = self._y[self._space.coordinates], tuple(x.frame for x in targets)
        self._routine = compiled.routine(partial(_poses, frames), ("poses", frames), compiled.aside)
        self._assembly = Assembly(compiled, t) if compiled.layout.needs_projection else None
        self._scales = compiled.scales[self._space.coordinates]
        self._turning = self._space.turning[self._space.coordinates]
        self._length = float(self._outputs(self._guess)["length"])

    def solve(self) -> Array:
        """Return the first q found that reaches the targets or, failing that, the nearest."""
        random, start, best, least = np.random.default_rng(0), self._guess, self._guess, np.inf
        for k in range(1, STARTS + 1):
            q = self._descend(start, 1)
            if self._reaches(q) and self._reaches(q := self._settle(q)) and not self._unmet(q):
                return self._unwound(q)
            if (error := np.linalg.norm(self._rows(q, 1)[0])) < least:
                best, least = q, float(error)
            if not len(moving := self._involved(best)):
                break
            start = best.copy()
            start[moving] = self._drawn(random, k / WIDENING)[moving]
        return self._unwound(self._settle(self._approach(best)))

    def fault(self, q: Array) -> str | None:
        """Say why q is no solution, if it is not."""
        if unmet := self._unmet(q):
            return f"No pose meets the model's conditions: {unmet}. Hold fewer joints, or check it."
        if self._reaches(q):
            return None
        faults = []
        for target, (distance, angle) in zip(self._targets, self._misses(q), strict=True):
            sizes = [f"{distance * min(self._length, 1):.3g} m"] * bool(distance > self._tolerance)
            sizes += [f"{angle:.3g} rad"] * bool(angle > self._tolerance)
            faults += [f"{target.name} by {' and '.join(sizes)}"] * bool(sizes)
        found = self._outputs(q)
        bears = found["gap_jacobian"][:, self._involved(q)].any(axis=1)
        stops = self._stops(bears & (found["gaps"] < 1e-6 * min(self._length, 1)))
        return (
            f"A target is out of reach: the nearest pose found misses {', and '.join(faults)}"
            f"{f', with {listed(stops)} at a stop' if stops else ''}. Move the target, or give a "
            "nearer guess. The error's `iterate` is that pose."
        )

    # The residuals

    def _state(self, q: Array) -> Array:
        return np.concatenate([q, self._y[len(q) :]])

    def _outputs(self, q: Array) -> dict[str, Array]:
        return self._routine.outputs(
            self._t, self._state(q), np.zeros(len(self._compiled.input_names))
        )

    def _rows(self, q: Array, weight: float) -> tuple[Array, Array]:
        """Return the residuals and their Jacobian by q. The targets' have this `weight`."""
        found = self._outputs(q)
        rows = [self._assembly.positions(self._state(q))] if self._assembly else []
        gaps, J = found["gaps"], found["gap_jacobian"]
        sizes = np.linalg.norm(J * self._scales, axis=1)  # Each gap is then an angle, or like one.
        factors = (gaps < 0) / np.where(sizes > 0, sizes, 1)
        rows.append((gaps * factors, J * factors[:, None]))
        for target, pose, J in zip(self._targets, found["poses"], found["jacobian"], strict=True):
            if target.position is not None:
                factor = weight / self._length
                rows.append(((pose[:3] - target.position) * factor, J[:3] * factor))
            if target.rotation is not None:  # A small turn moves two entries by its angle.
                factor = weight / np.sqrt(2)
                rows.append(((pose[3:] - target.rotation.flat) * factor, J[3:] * factor))
        return np.concatenate([r for r, _ in rows]), np.vstack([J for _, J in rows])

    def _misses(self, q: Array) -> Array:
        """Return each target's error in position, as the tolerance has it, and in angle."""
        misses = np.zeros((len(self._targets), 2))
        for miss, target, pose in zip(
            misses, self._targets, self._outputs(q)["poses"], strict=True
        ):
            if target.position is not None:
                miss[0] = np.linalg.norm(pose[:3] - target.position) / min(self._length, 1)
            if target.rotation is not None:
                chord = np.linalg.norm(pose[3:] - target.rotation.flat)
                miss[1] = 2 * np.arcsin(np.minimum(chord / np.sqrt(8), 1))
        return np.nan_to_num(misses, nan=np.inf)

    def _reaches(self, q: Array) -> bool:
        return bool(self._misses(q).max() <= self._tolerance)

    def _unmet(self, q: Array) -> str | None:
        exceeded = ~(self._outputs(q)["gaps"] >= -TOLERANCE * min(self._length, 1))
        if names := self._stops(exceeded):
            return f"{listed(names)} is exceeded"
        if not self._assembly:
            return None
        return self._assembly.fault(self._state(q), TOLERANCE, speeds=False)

    def _stops(self, marked: Mask) -> list[str]:
        gaps = _gaps(self._compiled.layout) if marked.any() else []
        return list(dict.fromkeys(gaps[i][0] for i in np.flatnonzero(marked)))

    # The search

    def _scaled(self, q: Array, weight: float, x: Array) -> tuple[Array, Array]:
        residuals, J = self._rows(self._moved(q, x), weight)
        return residuals, (J * self._scales)[:, self._free]

    def _variables(self, q: Array) -> Array:
        """Return the x of the search: the free coordinates, in their scales."""
        return np.asarray(q / self._scales)[self._free]

    def _moved(self, q: Array, x: Array) -> Array:
        """Return q with the free coordinates set from x."""
        q = q.copy()
        q[self._free] = x * self._scales[self._free]
        return q

    def _descend(self, q: Array, weight: float) -> Array:
        """Take steps within the bounds, for as long as they make headway."""
        lower, upper = map(self._variables, self._bounds)

        def damped(x: Array) -> tuple[Array, Array]:
            """Damp in proportion to the error, and leave still what presses on a bound."""
            residuals, J = self._scaled(q, weight, x)
            gradient = residuals @ J
            J = J * ~((x <= lower) & (gradient > 0) | (x >= upper) & (gradient < 0))
            damping = DAMPING * np.linalg.norm(residuals) * np.eye(len(x))
            return np.append(residuals, 0 * x), np.vstack([J, damping])

        x, turning = self._variables(q).clip(lower, upper), self._turning[self._free]
        before = np.inf
        while 0 < (error := float(np.linalg.norm(damped(x)[0]))) < HEADWAY * before:
            before = error
            x = gauss_newton(
                damped, x, turning, retract=lambda x: x.clip(lower, upper), steps=STEPS
            )
        return self._moved(q, x)

    def _approach(self, q: Array) -> Array:
        """Come as near as can be. The Jacobian is singular there, and that needs damping."""

        def part(which: int) -> Any:
            return lambda x: self._scaled(q, 1 / STIFFNESS, x)[which] * STIFFNESS

        x = self._variables(q)
        lower, upper = map(self._variables, self._bounds)
        bounds = lower, np.maximum(upper, lower + TOLERANCE)
        with suppress(ValueError):  # Nothing is free, or the residuals are not finite.
            x = scipy.optimize.least_squares(
                part(0), x.clip(*bounds), part(1), bounds, max_nfev=200
            ).x
        return self._moved(q, x)

    def _settle(self, q: Array) -> Array:
        """Meet the conditions to rounding, and the bounds on single coordinates exactly."""
        q = self._descend(q, 0)
        q[self._free] = q.clip(*self._bounds)[self._free]
        return q

    def _drawn(self, random: np.random.Generator, spread: float) -> Array:
        """Return a q about the guess. From a `spread` of 1, it is anywhere within the bounds."""
        lower, upper = self._bounds
        reach = min(spread, 1) * np.where(self._turning, np.pi, self._scales)
        reach[np.isfinite(upper - lower) & (spread >= 1)] = np.inf
        centre = self._guess.clip(lower, upper)
        q = random.uniform(np.maximum(centre - reach, lower), np.minimum(centre + reach, upper))
        return np.array(self._space.normalized(list(q), np.sqrt))

    def _involved(self, q: Array) -> Indices:
        """Return the free coordinates that bear on what q leaves unmet, however indirectly."""
        residuals, J = self._rows(q, 1)
        rows, ties = ~(abs(residuals) <= TOLERANCE), self._ties | self._pattern(J)
        while (linked := rows | ties[:, ties[rows].any(axis=0)].any(axis=1)).sum() > rows.sum():
            rows = linked
        return self._free[ties[rows].any(axis=0)]

    def _unwound(self, q: Array) -> Array:
        """Take off the whole turns from the guess that change nothing."""
        turns = np.round((q - self._guess) / (2 * np.pi)) * self._turning
        for i in np.flatnonzero(turns):
            nearer = q - 2 * np.pi * turns * (np.arange(len(q)) == i)
            if np.allclose(self._rows(nearer, 1)[0], self._rows(q, 1)[0], rtol=0, atol=1e-12):
                q = nearer
        return q

    @cached_property
    def _bounds(self) -> tuple[Array, Array]:
        """The least and greatest of each coordinate, by the limits that are linear in it alone."""
        found = self._outputs(neutral := self._space.neutral()[self._space.coordinates])
        lower, upper = np.outer([-np.inf, np.inf], np.ones(len(self._guess)))
        for gap, row, is_linear in zip(
            found["gaps"], found["gap_jacobian"], found["linear"], strict=True
        ):
            if is_linear and len(used := np.flatnonzero(row)) == 1:
                i, end = used[0], neutral[used[0]] - gap / row[used[0]]
                if row[i] > 0:
                    lower[i] = max(lower[i], end)
                else:
                    upper[i] = min(upper[i], end)
        return lower, np.maximum(lower, upper)

    @cached_property
    def _ties(self) -> Mask:
        """Marks the free coordinates in each residual, at a pose that is not singular."""
        shift = np.random.default_rng(0).uniform(0.1, 0.5, len(self._guess))
        return self._pattern(self._rows(self._guess + shift * self._scales, 1)[1])

    def _pattern(self, J: Array) -> Mask:
        return np.asarray(abs(J * self._scales) > 1e-12)[:, self._free]


def _gaps(layout: Layout) -> list[tuple[str, sp.Expr]]:
    """Return each stop's name, and what must not be negative."""
    gaps = [(x.name, gap) for x in layout.model.parts_of(Limit) for gap in x.gaps.values()]
    for part in layout.model.parts_of(Range):
        ends = (1, part.lower), (-1, part.upper)
        gaps += [(part.name, s * (part.on - end)) for s, end in ends if np.isfinite(end)]
    return gaps


def _poses(frames: Sequence[Frame], d: Derivation) -> Program:
    """Each frame's position and rotation, and each gap, with their Jacobians by q."""
    q, count = d.variables.q, len(frames)
    poses = [d.motion.pose(frame) for frame in frames]
    entries = [x for pose in poses for x in (*pose.position, *pose.rotation.entries)]
    gaps = d.lower([gap for _, gap in _gaps(d.layout)])
    outputs = {
        "poses": Output(entries, (count, 12)),
        "jacobian": Output([x for row in jacobian(entries, q) for x in row], (count, 12, len(q))),
        "gaps": Output.vector(gaps),
        "gap_jacobian": Output([x for row in jacobian(gaps, q) for x in row], (len(gaps), len(q))),
        "linear": Output.vector([int(is_affine([gap], q)) for gap in gaps]),
        "length": Output.scalar(d.motion.length_scale),
    }
    return program(d, "poses", "t y inputs", outputs)
