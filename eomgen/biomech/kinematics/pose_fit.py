"""Weighted least squares for the poses of many frames at once, by Levenberg-Marquardt."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from eomgen.biomech.kinematics.skeleton import Skeleton
from eomgen.numerics.arrays import Array, Indices, Mask

# A frame is done when the next step would remove less than this fraction of its cost.
TIGHT_TOLERANCE = 1e-8
LOOSE_TOLERANCE = 1e-2  # Where only a starting guess is wanted.
_CHUNK = 250  # Frames, which bounds the memory.
_STARTS = 8


class Poses(NamedTuple):
    q: Array
    cost: Array
    hessian: Array
    converged: Mask


class Track(NamedTuple):
    """A row for every frame."""

    q: Array
    undetermined: Mask  # By speed.
    converged: Mask


def spread_of(points: ArrayLike) -> float:
    """Return the RMS distance of some points from their centre."""
    return float(np.sqrt(np.var(np.asarray(points), axis=0).sum())) if np.size(points) else 0.0


def chunks(count: int) -> list[Indices]:
    """Cut a trial's frames into runs that are short enough to work on together."""
    return np.split(np.arange(count), np.arange(_CHUNK, count, _CHUNK))


@dataclass(frozen=True)
class PoseFit:
    """Minimises Σ weight (position - target)² + Σ task_weight (q - task_target)² in each frame.

    `locate(q, t)` gives (frame, marker component, 1 + speed): the positions, then their Jacobian.
    A missing marker has no weight, and the others' weights are near 1.
    """

    skeleton: Skeleton
    locate: Callable[[Array, Array], Array]
    t: Array
    target: Array
    weight: Array
    task_target: Array  # By frame, for each of the skeleton's `plain` coordinates.
    task_weight: Array

    def solve(self, q: Array, frames: Indices, tolerance: float, steps: int = 200) -> Poses:
        """Minimise from each row of `q`, which is a guess for the frame in that row."""
        s = self.skeleton
        q = np.clip(q, s.lower, s.upper)
        cost, g, H = self._linearised(q, frames)
        damping, active = np.full(len(q), 1e-4), np.arange(len(q))
        for _ in range(steps):
            step = self._step(q[active], g[active], H[active], damping[active])
            predicted = -(g[active] * step).sum(axis=1)
            size = np.abs(step).max(axis=1)
            improving = (predicted > tolerance * cost[active]) & (size > 1e-8)
            if (last := ~improving & (size < 1e-3)).any():  # Too short to need checking.
                q[active[last]] = s.advance(q[active[last]], step[last])
            if not (active := active[improving]).size:
                break
            trial = s.advance(q[active], step[improving])
            new_cost, new_g, new_H = self._linearised(trial, frames[active])
            # With large residuals, H underestimates the curvature and steps overshoot.
            gain_ratio = (cost[active] - new_cost) / predicted[improving]
            damping[active] *= np.where(gain_ratio > 0.75, 0.1, np.where(gain_ratio > 0.4, 1, 4))
            better, scaled = gain_ratio > 0, damping[active]
            damping[active] = np.where(better, scaled + 1e-10, 3 * scaled + 1e-4)
            accepted = active[better]
            q[accepted], cost[accepted] = trial[better], new_cost[better]
            g[accepted], H[accepted] = new_g[better], new_H[better]
        converged = np.ones(len(q), dtype=bool)
        converged[active] = False
        return Poses(q, cost, H, converged)

    def _step(self, q: Array, g: Array, H: Array, damping: Array) -> Array:
        s, diagonal = self.skeleton, np.arange(g.shape[1])
        H[:, diagonal, diagonal] += damping[:, None]
        if s.is_bounded:  # Hold the coordinates whose bounds are active.
            at, free = q[:, s.plain], np.ones_like(g)
            inward = np.where(
                g[:, s.plain_speeds] > 0, at > s.lower[s.plain], at < s.upper[s.plain]
            )
            free[:, s.plain_speeds] = inward
            H, g = H * np.maximum(free[:, :, None] * free[:, None], np.eye(len(diagonal))), g * free
        step = np.linalg.solve(H, -g[..., None])[..., 0]
        # A turn of over a radian could land a whole turn away.
        return np.asarray(step / np.abs(step * s.is_angular).max(axis=1, keepdims=True, initial=1))

    def _linearised(self, q: Array, frames: Indices) -> tuple[Array, Array, Array]:
        """Return the cost, half its gradient, and the Gauss-Newton matrix."""
        rows = self.locate(q, self.t[frames])[..., : 1 + len(self.skeleton.is_angular)]
        rows[..., 0] -= self.target[frames]
        rows *= np.sqrt(self.weight[frames, :, None])
        products = rows.transpose(0, 2, 1) @ rows
        cost, g, H = products[:, 0, 0], products[:, 1:, 0], products[:, 1:, 1:]
        task_weight, speeds = self.task_weight[frames], self.skeleton.plain_speeds
        error = q[:, self.skeleton.plain] - self.task_target[frames]
        g[:, speeds] += task_weight * error
        H[:, speeds, speeds] += task_weight
        return cost + (task_weight * error * error).sum(axis=1), g, H

    def search(self, frame: int, near: Array, size: float) -> Array:
        """Find a pose whichever way the subject faces. Of equals, take that nearest `near`."""
        s, rng, one = self.skeleton, np.random.default_rng(0), [frame]
        tasks = self.task_weight[one] > 0
        fit = replace(
            self,
            t=self.t[one],
            target=self.target[one],
            weight=self.weight[one],
            task_target=np.where(tasks, self.task_target[one], near[s.plain]),
            task_weight=np.where(
                tasks, self.task_weight[one], 1e-6 * size**2 * s.is_angular[s.plain_speeds]
            ),
        )
        (best,), (cost,), _, _ = fit.solve(near[None], np.zeros(1, np.intp), LOOSE_TOLERANCE, 15)
        turned = np.abs(best - near)[s.coordinates_moved_by(s.is_angular)].max(initial=0)
        if turned < 1.2 and cost < self.weight[frame].sum() * (0.04 * size) ** 2:
            return np.asarray(best)  # The usual case: it fits well, and hardly had to turn.

        # First turn the whole model, and then its joints.
        for reach in (np.pi * (s.is_angular & s.at_root), 1.5 * (s.is_angular & ~s.at_root)):
            turns = rng.uniform(-1, 1, (_STARTS, len(reach))) * reach
            turns[1] = 0
            base = np.where(s.coordinates_moved_by(s.at_root), best, near)
            starts = s.advance(np.tile(base, (_STARTS, 1)), turns)
            starts[0] = best
            found = fit.solve(starts, np.zeros(_STARTS, dtype=np.intp), LOOSE_TOLERANCE, 15)
            best = found.q[np.argmin(found.cost)]
        # Other angles usually give the same pose, but not where a spline follows one of them.
        found = fit.solve(
            np.array([s.nearest_equivalent(best, near), best]),
            np.zeros(2, np.intp),
            LOOSE_TOLERANCE,
        )
        nearest, other = self._linearised(found.q, np.array([frame, frame]))[0]
        return np.asarray(found.q[int(nearest > 1.01 * other + (1e-3 * size) ** 2)])

    def track(self, report: Callable[[float], object] = lambda _: None) -> Track:
        """Solve every frame, from the skeleton's starting pose.

        A few key frames are solved one after another, so that the angles are continuous. The rest
        start between them, and are solved together. `report` is told how many frames are done.
        """
        count, start = len(self.t), self.skeleton.start
        size = spread_of(self.locate(start[None], self.t[:1])[0, :, 0].reshape(-1, 3)) or 1.0
        first = int(np.argmax((self.weight > 0).sum(axis=1)))
        keys = np.unique([0, first, count - 1, *self._key_frames(0.5 * size)])
        poses = {first: self.search(first, start, size)}
        usual = self._linearised(poses[first][None], np.array([first]))[0][0]
        usual = max(usual, self.weight[first].sum() * (0.01 * size) ** 2)
        for outward in (keys[keys > first], keys[keys < first][::-1]):
            last = poses[first]
            for before, key in pairwise([first, *outward]):
                found = self.solve(last[None], np.array([key]), 30 * LOOSE_TOLERANCE)
                lost = found.cost[0] > 10 * usual  # As when a limb comes back into view.
                poses[key] = last = self.search(key, last, size) if lost else found.q[0]
                report(abs(key - before) / 2)

        known = np.array([poses[key] for key in keys])
        q = np.column_stack([np.interp(np.arange(count), keys, column) for column in known.T])
        return self.refine(q, lambda done: report(done / 2))

    def refine(self, q: Array, report: Callable[[float], object] = lambda _: None) -> Track:
        """Solve every frame, from a q that is near its solution."""
        q, converged = q.copy(), np.empty(len(q), dtype=bool)
        undetermined = np.empty((len(q), len(self.skeleton.is_angular)), dtype=bool)
        for frames in chunks(len(q)):
            q[frames], _, H, converged[frames] = self.solve(q[frames], frames, TIGHT_TOLERANCE)
            # ε (H + ε)⁻¹ projects onto the directions in which no marker moves.
            null_projector = 1e-11 * np.linalg.inv(H + 1e-11 * np.eye(H.shape[1]))
            undetermined[frames] = np.abs(np.diagonal(null_projector, axis1=1, axis2=2)) > 1e-3
            report(len(frames))
        return Track(q, undetermined, converged)

    def positions(self, q: Array) -> Array:
        """Return (frame, marker, 3), for every frame's q."""
        points = [self.locate(q[x], self.t[x])[..., 0].copy() for x in chunks(len(q))]
        return np.concatenate(points).reshape(len(q), -1, 3)

    def _key_frames(self, distance: float) -> Indices:
        """Return the frames by which the fastest marker has gone another `distance`."""
        seen = self.weight > 0
        latest = np.maximum.accumulate(seen * np.arange(len(seen))[:, None])
        held = np.take_along_axis(self.target, latest, axis=0)
        steps = np.linalg.norm(np.diff(held, axis=0).reshape(-1, seen.shape[1] // 3, 3), axis=2)
        fastest = steps.max(axis=1)
        passed = np.flatnonzero(np.diff(np.cumsum(fastest) // distance, prepend=0)) + 1
        return np.concatenate([passed, np.flatnonzero(fastest > distance)])  # Both sides of a jump.
