"""The bodies' sizes and the subject's poses that are most probable, given a trial's markers.

Each measured marker is expressed in its body's axes. Its mean there should be near the model's, if
it is a landmark, and any marker should keep still there. So a wand tells how its body moves, and
its own place tells nothing. What the markers leave open is settled by
priors: neighbours are of a size, so are the two sides, and joints are near their starting angles.
Every error has Student's distribution, so that good evidence overrules a prior and one stray marker
does not overrule the rest. The scatter of the landmarks is estimated from the fit itself.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import sympy as sp

from eomgen.biomech.kinematics.anatomy import Anatomy, mirrored
from eomgen.biomech.kinematics.inverse_kinematics import pose_problem
from eomgen.biomech.kinematics.pose_fit import PoseFit, spread_of
from eomgen.biomech.kinematics.resizing import resized
from eomgen.biomech.kinematics.skeleton import Skeleton, nominal_value
from eomgen.biomech.kinematics.static_pose import facing_anywhere, few_frames, first_poses
from eomgen.errors import ArgumentError, SolverError, listed, warn
from eomgen.formats.opensim.setup import IKSetup
from eomgen.formats.series import TimeSeries
from eomgen.model.markers import Marker
from eomgen.model.model import Model
from eomgen.numerics.arrays import Array

_DEGREES_OF_FREEDOM = 3  # Of Student's distribution.
# The scales of the errors. Lengths are fractions of the markers' spread, about 0.5 m in a human.
_LANDMARK_SD = 0.01  # Where a landmark is: a first guess, which the fit revises.
_SKIN_SD = 0.03  # How a marker slides in a movement. It is systematic, so frames do not average it.
_WAND_SD = 0.1  # Where a wand is, which counts only toward the pose.
_NEIGHBOR_SD = 0.06  # Between the logarithms of two joined bodies' factors.
_SIDE_SD = 0.02  # The same, between right and left.
_ANGLE_SD = 0.1  # Radians, between a joint's mean angle and its starting one.


class SizeFit(NamedTuple):
    factors: dict[str, float]  # Of the bodies that were not given.
    uncertainty: dict[str, float]  # The relative standard deviation, of those the markers show.
    landmarks: list[str]
    spread: float
    scatter: float  # Of the landmarks about the model's, along each axis, in m.
    frames: TimeSeries
    skeleton: Skeleton  # Of the fitted size.
    q: Array


def fit_sizes(
    model: Model,
    chosen: Mapping[Marker, float],
    measured: TimeSeries,
    given: Mapping[str, Array],
    landmarks: Collection[str] | None,
    setup: IKSetup | None,
    backend: str,
) -> SizeFit:
    """Fit a factor to each body that has none `given`. `chosen` holds the markers' weights."""
    measured = few_frames(measured, [m.label for m in chosen if m.placed])
    chosen = {m: w for m, w in chosen.items() if np.isfinite(measured[m.label]).any()}
    symbols = {b.name: sp.Symbol(f"size of {b.name}") for b in model.bodies if b.name not in given}
    bare = facing_anywhere(model)
    # A point on each body makes its size a parameter, even if nothing else lies on it.
    free = [body for body in model.bodies if body.name in symbols]
    bare.add(*(Marker(symbols[body.name].name, body.origin.at(1)) for body in free))
    scalable = resized(bare, {**given, **{b: [s] * 3 for b, s in symbols.items()}})
    scalable.values |= dict.fromkeys(symbols.values(), 1.0)
    chosen = {scalable[marker.name]: weight for marker, weight in chosen.items()}
    skeleton = Skeleton(scalable, backend)
    anatomy = Anatomy(skeleton, list(chosen))
    bony = _landmarks(anatomy, landmarks, bool(symbols))

    # The markers' spread gives a first common factor, in any pose.
    seen = [m for m in chosen if m.placed and np.isfinite(measured[m.label][0]).all()]
    spread = spread_of([measured[m.label][0] for m in seen])
    if not spread * (own := spread_of([anatomy.points[m] for m in seen])) > 0:
        raise ArgumentError("Scaling needs two or more markers, apart and seen together.")
    skeleton = skeleton.with_values(dict.fromkeys(symbols.values(), spread / own))
    used, poses = pose_problem(skeleton, chosen, measured, setup)
    q = first_poses(poses, used)

    sizes = _Sizes(anatomy, given, anatomy.short_bodies(bony))
    problem = _Problem(poses, chosen, bony, measured, symbols, sizes, spread)
    point = problem.at(q, np.full(len(sizes.free), np.log(spread / own)))
    point, covariance = problem.solve(point, with_sizes=True)
    uncertainty = problem.uncertainty(point, covariance)
    problem.free_clear_angles(point)
    point, _ = problem.solve(point, with_sizes=False)
    marked = dict.fromkeys(m.frame.body.name for m in chosen if m.placed)
    if unmeasured := [body for body in marked if body in sizes.free and body not in uncertainty]:
        warn(
            f"No landmark shows the size of {listed(unmeasured)}, which follow their neighbours. "
            "Add markers at their joints, or give `landmarks` or `factors`."
        )
    fitted = ([x for x in group if x in uncertainty] for group in anatomy.stretches_between(bony))
    if together := [listed(group) for group in fitted if len(group) > 1]:
        warn(
            f"No landmark lies between {', nor between '.join(together)}. Their whole length is "
            "fitted, but they keep nearly the model's proportions, which may not be the subject's. "
            "Add markers at their joints, or give `landmarks` or `factors`."
        )
    return SizeFit(
        sizes.factors(point.x),
        uncertainty,
        [marker.label for marker in bony],
        spread,
        problem.scatter,
        measured,
        problem.sized(point.x),
        point.q,
    )


def _landmarks(anatomy: Anatomy, labels: Collection[str] | None, needed: bool) -> list[Marker]:
    placed = [marker for marker in anatomy.points if marker.placed]
    if labels is not None:
        found = [marker for marker in placed if marker.label in labels]
        if len(found) < 2:
            raise ArgumentError("Scaling needs two or more landmarks that are placed and seen.")
        return found
    found = [marker for marker in placed if anatomy.is_landmark(marker)]
    if len(found) >= min(2, len(placed)):
        return found
    if needed:
        warn(
            f"Too few markers are near a joint, so {listed(m.label for m in placed)} are all taken "
            "to be just where the model has them. If they are not, give the bodies' `factors`."
        )
    return placed


class _Sizes:
    """The logarithm of each body's factor, as a linear function of those of the `free` bodies.

    A short body takes the mean of its neighbours'. `contrasts` are the differences with a prior.
    """

    def __init__(self, anatomy: Anatomy, given: Mapping[str, Array], short: set[str]) -> None:
        bodies = anatomy.bodies
        self.free = [body for body in bodies if body not in given and body not in short]
        self._found = {body: i for i, body in enumerate(bodies) if body not in given}
        sides = mirrored(self.free)
        pairs = [*anatomy.links, *sides]
        differences = np.reshape(
            [[(body == a) - (body == b) for body in bodies] for a, b in pairs], (-1, len(bodies))
        )
        # The columns are a constant, and then the free bodies.
        logs = np.array([[0.0, *(body == other for other in self.free)] for body in bodies])
        logs[:, 0] = [np.log(given.get(body, 1)).mean() for body in bodies]
        tied = [i for body, i in self._found.items() if body in short]
        links = differences[: len(anatomy.links)]
        logs[tied] = np.linalg.lstsq(links[:, tied], -links @ logs, rcond=None)[0]
        self.logs, self.contrasts = logs[list(self._found.values())], differences @ logs
        self.scales = np.repeat([_NEIGHBOR_SD, _SIDE_SD], [len(links), len(sides)])

    def factors(self, x: Array) -> dict[str, float]:
        return dict(zip(self._found, np.exp(self.logs @ [1, *x]).tolist(), strict=True))


@dataclass(frozen=True)
class _Point:
    """Poses and sizes, and how far each marker then lies from the model's, in its body's axes."""

    q: Array
    x: Array
    rows: Array  # (frame, marker, 3, 1 + speeds + sizes): the errors, then their Jacobian.
    mean: Array  # The errors over the frames: (marker, 3).
    motion: Array  # Their mean square about that, for each marker.


class _Weights(NamedTuple):
    place: Array
    motion: Array
    contrast: Array
    angle: Array
    task: Array


def _student(scale: Array | float, square: Array) -> Array:
    """Return the weight that makes least squares follow Student's distribution at this error."""
    return np.asarray((_DEGREES_OF_FREEDOM + 1) / (_DEGREES_OF_FREEDOM * scale**2 + square))


class _Problem:
    """Gauss-Newton in all frames' poses and the sizes together, with new weights at each step."""

    def __init__(
        self,
        poses: PoseFit,
        chosen: Mapping[Marker, float],
        landmarks: Collection[Marker],
        measured: TimeSeries,
        symbols: Mapping[str, sp.Symbol],
        sizes: _Sizes,
        spread: float,
    ) -> None:
        self.skeleton = skeleton = poses.skeleton
        self.task_target, self.task_weight = poses.task_target, poses.task_weight
        self.symbols, self.sizes, self.spread = symbols, sizes, spread
        self.is_landmark = np.array([marker in landmarks for marker in chosen])
        self.t, target = measured.t, measured.stack(marker.label for marker in chosen)
        self.seen = np.asarray(np.isfinite(target).all(axis=2))
        self.target = np.where(self.seen[..., None], target, 0)
        self.placed = np.array([marker.placed for marker in chosen])
        weight = np.array([*chosen.values()], dtype=float)
        self.weight = weight / weight[self.placed].mean()
        self.scatter = _LANDMARK_SD * spread
        offsets = (m.frame.position - m.frame.base.position for m in chosen)
        self.places = np.array([[nominal_value(skeleton.model, x) for x in r] for r in offsets])
        self.on = np.array([[m.frame.body.name == b for b in symbols] for m in chosen], dtype=float)
        # An origin and three unit points give the axes of a body or a cross-section, with their
        # derivatives.
        bases = list(dict.fromkeys(marker.frame.base for marker in chosen))
        self.base_of = [bases.index(marker.frame.base) for marker in chosen]
        units = np.eye(4, 3, -1, dtype=int).tolist()
        self.probes = [Marker("probe", base.at(*x)) for base in bases for x in units]
        is_joint_angle = skeleton.is_angular & ~skeleton.at_root
        self.has_prior = is_joint_angle[skeleton.plain_speeds]

    def sized(self, x: Array) -> Skeleton:
        factors = self.sizes.factors(x)
        return self.skeleton.with_values({s: factors[b] for b, s in self.symbols.items()})

    def at(self, q: Array, x: Array) -> _Point:
        n, factors = len(self.skeleton.is_angular), np.array([*self.sizes.factors(x).values()])
        found = self.sized(x).locator(self.probes, tuple(self.symbols.values()))(q, self.t)
        found = found.reshape(len(q), -1, 4, 3, found.shape[-1])[:, self.base_of]
        axes, arm = found[:, :, 1:] - found[:, :, :1], -found[:, :, 0]
        arm[..., 0] += self.target
        rows = axes[..., 0] @ arm
        rows[..., 1:] += np.einsum("fmkic,fmi->fmkc", axes[..., 1:], arm[..., 0])
        rows[..., 0] -= self.places * (1 + self.on @ (factors - 1))[:, None]
        by_factor = rows[..., 1 + n :] - self.places[..., None] * self.on[:, None]
        by_size = by_factor @ (factors[:, None] * self.sizes.logs[:, 1:])
        rows = np.concatenate([rows[..., : 1 + n], by_size], axis=-1) * self.seen[..., None, None]
        mean = rows[..., 0].sum(axis=0) / self.seen.sum(axis=0)[:, None]
        motion = (((rows[..., 0] - mean) ** 2).sum(axis=2) * self.seen).mean(axis=0)
        return _Point(q, x, rows, mean, motion)

    def _weights(self, point: _Point, with_wands: bool) -> _Weights:
        s, scale = self.skeleton, np.where(self.is_landmark, self.scatter, _WAND_SD * self.spread)
        counted = self.placed if with_wands else self.is_landmark
        turned = ((point.q - s.start)[:, s.plain] ** 2).mean(axis=0)
        return _Weights(
            self.weight * counted * _student(scale, (point.mean**2).mean(axis=1)),
            self.weight * _student(_SKIN_SD * self.spread, point.motion / 3),
            _student(self.sizes.scales, (self.sizes.contrasts @ [1, *point.x]) ** 2),
            self.has_prior * _student(_ANGLE_SD, turned),
            self.task_weight / self.scatter**2 / len(self.t),
        )

    def _cost(self, point: _Point, w: _Weights) -> float:
        s = self.skeleton
        return float(
            w.place @ (point.mean**2).sum(axis=1)
            + w.motion @ point.motion
            + w.contrast @ (self.sizes.contrasts @ [1, *point.x]) ** 2
            + w.angle @ (point.q - s.start)[:, s.plain].mean(axis=0) ** 2
            + (w.task * (point.q[:, s.plain] - self.task_target) ** 2).sum()
        )

    def _normal_equations(self, point: _Point, w: _Weights) -> tuple[Array, Array, Array]:
        """Return half the gradient, the Gauss-Newton matrix, and the Jacobian of the mean errors.

        The unknowns are the speeds of each frame in turn, and then the sizes.
        """
        s, (frames, markers, _, width) = self.skeleton, point.rows.shape
        n, count = len(s.is_angular), self.seen.sum(axis=0)
        sizes = frames * n + np.arange(len(point.x))
        # Row and column 0 hold the errors, so that one product gives the gradient too.
        normal = np.zeros((1 + frames * n + len(sizes),) * 2)
        means: Array = np.zeros((markers, 3, len(normal)))
        for f, rows in enumerate(point.rows):
            own = np.r_[0, 1 + f * n + np.arange(n), 1 + sizes]
            weighted = (rows * np.sqrt(w.motion / frames)[:, None, None]).reshape(-1, width)
            normal[np.ix_(own, own)] += weighted.T @ weighted
            means[..., own] += rows / count[:, None, None]
        means = means.reshape(3 * markers, -1)
        normal += means.T * np.repeat(w.place - w.motion * count / frames, 3) @ means
        g, H = normal[1:, 0], normal[1:, 1:]

        contrasts = self.sizes.contrasts
        g[sizes] += contrasts[:, 1:].T @ (w.contrast * (contrasts @ [1, *point.x]))
        H[np.ix_(sizes, sizes)] += contrasts[:, 1:].T * w.contrast @ contrasts[:, 1:]
        plain, q = n * np.arange(frames)[:, None] + s.plain_speeds, point.q[:, s.plain]
        g[plain] += w.angle * (q.mean(axis=0) - s.start[s.plain]) / frames
        H[plain[:, None], plain] += w.angle / frames**2
        g[plain] += w.task * (q - self.task_target)
        H[plain, plain] += w.task
        H[np.diag_indices_from(H)] += 1e-2 / frames  # What nothing determines stays where it is.
        held = plain[np.where(g[plain] > 0, q <= s.lower[s.plain], q >= s.upper[s.plain])]
        H[held, held] += 1e12 * H[held, held]
        return g, H, means[:, 1:]

    def solve(self, point: _Point, with_sizes: bool) -> tuple[_Point, Array]:
        """Return the best point, and the covariance of its sizes if those are solved for."""
        poses, k = point.rows.shape[0] * len(self.skeleton.is_angular), len(point.x) * with_sizes
        for _ in range(300):
            w = self._weights(point, with_wands=not with_sizes)
            g, H, means = self._normal_equations(point, w)
            g, H, means = g[: poses + k], H[: poses + k, : poses + k], means[:, : poses + k]
            sides = [-g, *np.eye(k, len(g), poses), *(means if with_sizes else ())]
            step, *solved = np.linalg.solve(H, np.transpose(sides)).T
            covariance = np.reshape(solved[:k], (k, len(g)))[:, poses:]
            before = self.scatter
            if with_sizes:
                self._estimate_scatter(point, w, (means * solved[k:]).sum(axis=1))
            after = self._advance(point, step / max(1, 4 * np.abs(step).max()), w)
            change = np.abs(after.x - point.x).max(initial=0)
            gain, point = self._cost(point, w) - self._cost(after, w), after
            if change < 1e-5 and gain < 1e-4 and abs(self.scatter / before - 1) < 1e-3:
                break
        if change > 1e-3:
            raise SolverError(
                "No sizes fit these markers. Check their labels, or give some bodies' `factors`."
            )
        return point, covariance

    def uncertainty(self, point: _Point, covariance: Array) -> dict[str, float]:
        """Return the relative standard deviation of each size that is not just its neighbours'."""
        contrasts = self.sizes.contrasts[:, 1:]
        prior = contrasts.T * self._weights(point, with_wands=False).contrast @ contrasts
        resolution = 1 - (covariance @ prior).diagonal()  # How far it would follow its true value.
        # The weights overstate the information in Student's distribution by this much.
        variances = covariance.diagonal() * (_DEGREES_OF_FREEDOM + 3) / (_DEGREES_OF_FREEDOM + 1)
        found = zip(self.sizes.free, np.sqrt(variances).tolist(), resolution, strict=True)
        return {body: sd for body, sd, resolved in found if resolved > 0.02}

    def free_clear_angles(self, point: _Point) -> None:
        """Drop the prior on each angle that the markers show well, which it would only bias."""
        s, frames, w = self.skeleton, len(self.t), self._weights(point, with_wands=True)
        means = np.tile(np.eye(len(s.is_angular))[s.plain_speeds], frames) / frames
        H = self._normal_equations(point, w)[1][: means.shape[1], : means.shape[1]]
        variances = (means * np.linalg.solve(H, means.T).T).sum(axis=1)
        self.has_prior &= 1 / variances - w.angle < (_ANGLE_SD / 2) ** -2

    def _estimate_scatter(self, point: _Point, w: _Weights, variances: Array) -> None:
        """Divide the landmarks' errors among the degrees of freedom that the fit leaves them."""
        left = 3 * self.is_landmark.sum() - np.repeat(w.place, 3) @ variances
        squares = self.scatter**2 * w.place @ (point.mean**2).sum(axis=1)
        self.scatter = float(np.sqrt((squares + (_LANDMARK_SD * self.spread) ** 2) / (left + 1)))

    def _advance(self, point: _Point, step: Array, w: _Weights) -> _Point:
        """Take the step, or the first half, quarter and so on of it that lowers the cost."""
        frames, n, cost = len(self.t), len(self.skeleton.is_angular), self._cost(point, w)
        by_size = np.pad(step[frames * n :], (0, frames * n + len(point.x) - len(step)))
        for fraction in 0.5 ** np.arange(10):
            q = self.skeleton.advance(point.q, fraction * step[: frames * n].reshape(frames, n))
            trial = self.at(q, point.x + fraction * by_size)
            if self._cost(trial, w) <= cost:
                return trial
        return point
