"""Joint centres and axes from calibration movements of two marker clusters.

The methods are SCoRE and SARA: Ehrig et al., J. Biomech. 39:2798 (2006) and 40:2150 (2007).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eomgen.biomech.data.signals import mean_of_seen
from eomgen.errors import ArgumentError, listed, warn
from eomgen.formats.series import TimeSeries, in_si
from eomgen.numerics.arguments import texts
from eomgen.numerics.arrays import Array

_MIN_ROTATION = 0.03  # Of a singular value: about 2.5° RMS of movement.


@dataclass(frozen=True, eq=False)
class _Cluster:
    """Markers that move as one body, and their places in a frame of its own."""

    names: tuple[str, ...]
    shape: Array

    @classmethod
    def of(cls, markers: TimeSeries, names: Sequence[str]) -> "_Cluster":
        names = texts(names, "A segment's markers")
        points = markers.select(names).stack()
        if points.shape[2:] != (3,) or points.shape[1] < 3:
            raise ArgumentError(f"A segment needs three or more 3-D markers, not {listed(names)}.")
        complete = points[np.isfinite(points).all(axis=(1, 2))]
        if not len(complete):
            raise ArgumentError(f"{listed(names)} are never seen together. Leave out the worst.")
        first = cls(tuple(dict.fromkeys(names)), complete[0] - complete[0].mean(axis=0))
        rotation, origin = first.poses(markers)
        if np.isnan(origin).all():
            raise ArgumentError(f"{listed(names)} lie on a line. Add a marker that is off it.")
        # Average the shape over the trial, so that one frame's noise does not bias every pose.
        return cls(first.names, np.nanmean((points - origin[:, None]) @ rotation, axis=0))

    def poses(self, markers: TimeSeries) -> tuple[Array, Array]:
        """Fit a rotation and an origin to each frame's seen markers (Kabsch); NaN if too few."""
        points = markers.stack(self.names)
        seen = np.isfinite(points).all(axis=2, keepdims=True)
        weights = seen / np.maximum(seen.sum(axis=1, keepdims=True), 1)
        points = np.where(seen, points, 0)
        centroid, local = (weights * points).sum(axis=1), (weights * self.shape).sum(axis=1)
        covariance = (weights * (points - centroid[:, None])).mT @ (self.shape - local[:, None])
        u, s, vt = np.linalg.svd(covariance)
        u[:, :, 2] *= np.linalg.det(u @ vt)[:, None]
        rotation = u @ vt
        rotation[s[:, 1] <= 1e-3 * s[:, 0]] = np.nan  # Under three markers, or all in a line.
        return rotation, centroid - (rotation @ local[:, :, None])[:, :, 0]


@dataclass(frozen=True, eq=False)
class FunctionalJoint:
    """A joint's centre, and a hinge's axis, fixed in two marker clusters.

    Attributes
    ----------
    error : float
        The RMS distance between the two clusters' estimates of the centre during calibration, in m.
    """

    error: float
    _clusters: tuple[_Cluster, _Cluster]
    _centers: Array
    _axes: Array | None = None

    def locate(self, markers: TimeSeries) -> TimeSeries:
        """Find the joint in any trial that has the same markers.

        Parameters
        ----------
        markers : TimeSeries
            Positions in m.

        Returns
        -------
        TimeSeries
            "center", in m, and for a hinge the unit vector "axis". Each is the mean of the two
            clusters' estimates, or one's if only it has three visible markers, or else NaN.
        """
        markers = in_si(markers, "The markers")
        poses = [cluster.poses(markers) for cluster in self._clusters]
        centers = [R @ c + p for (R, p), c in zip(poses, self._centers, strict=True)]
        channels = {"center": mean_of_seen(np.array(centers), 0)}
        if self._axes is not None:
            axes = [R @ a for (R, _), a in zip(poses, self._axes, strict=True)]
            axis = mean_of_seen(np.array(axes), 0)
            channels["axis"] = axis / np.linalg.norm(axis, axis=1, keepdims=True)
        return markers.with_channels(channels, {"center": "m"})


def fit_joint_center(
    markers: TimeSeries, proximal: Sequence[str], distal: Sequence[str]
) -> FunctionalJoint:
    """Estimate a ball joint's centre by the SCoRE method (Ehrig et al. 2006).

    Parameters
    ----------
    markers : TimeSeries
        A calibration movement about two or more axes, as positions in m. Gaps are allowed.
    proximal, distal : sequence of str
        The labels of three or more markers on each side of the joint, not all in a line.

    Returns
    -------
    FunctionalJoint
        Its `locate` gives the centre in any trial.

    Raises
    ------
    ArgumentError
        If the joint hardly moves, or rotates about one axis only.

    Examples
    --------
    >>> from scipy.spatial.transform import Rotation
    >>> swing = Rotation.from_rotvec([[0, 0, 0], [0.5, 0, 0], [0, 0.5, 0], [0, 0, 0.5]])
    >>> points = {name: [x] * 4 for name, x in zip("ABC", np.eye(3))}
    >>> points |= {name: swing.apply(-x) + [0.1, 0.2, 0.3] for name, x in zip("DEF", np.eye(3))}
    >>> markers = bm.TimeSeries(range(4), points)
    >>> bm.fit_joint_center(markers, ["A", "B", "C"], ["D", "E", "F"]).locate(markers)["center"][0]
    array([0.1, 0.2, 0.3])
    """
    return _fit(markers, proximal, distal, hinge=False)


def fit_joint_axis(
    markers: TimeSeries, proximal: Sequence[str], distal: Sequence[str]
) -> FunctionalJoint:
    """Estimate a hinge's axis by the SARA method (Ehrig et al. 2007).

    The distal segment's largest rotation from its first pose is positive about the axis. The centre
    is the point of the axis nearest to the two clusters.

    Parameters
    ----------
    markers : TimeSeries
        A calibration movement about one axis, as positions in m. Gaps are allowed.
    proximal, distal : sequence of str
        The labels of three or more markers on each side of the joint, not all in a line.

    Returns
    -------
    FunctionalJoint
        Its `locate` gives the centre and the axis in any trial.

    Raises
    ------
    ArgumentError
        If the joint hardly moves.
    """
    return _fit(markers, proximal, distal, hinge=True)


def _fit(
    markers: TimeSeries, proximal: Sequence[str], distal: Sequence[str], hinge: bool
) -> FunctionalJoint:
    markers = in_si(markers, "The markers")
    clusters = _Cluster.of(markers, proximal), _Cluster.of(markers, distal)
    (R1, p1), (R2, p2) = (cluster.poses(markers) for cluster in clusters)
    seen = np.isfinite(p1 + p2).all(axis=1)
    if seen.sum() < 3:
        raise ArgumentError("Both segments are seen in fewer than 3 frames. Record it again.")
    # The centre is c1 in one cluster and c2 in the other: R1 c1 + p1 = R2 c2 + p2 in every frame.
    A, b = np.concatenate([R1, -R2], axis=2)[seen].reshape(-1, 6), (p2 - p1)[seen].ravel()
    u, s, vt = np.linalg.svd(A, full_matrices=False)
    excursions, rank = s / np.sqrt(seen.sum()), 5 if hinge else 6
    if excursions[4] < _MIN_ROTATION:
        raise ArgumentError("The joint hardly moves. Record a movement of 20° or more.")
    if not hinge and excursions[5] < _MIN_ROTATION:
        raise ArgumentError(
            "The joint turns about one axis only, so its centre could be anywhere on it. "
            "Record a movement about two axes, or use fit_joint_axis."
        )
    if hinge and excursions[5] > excursions[4] / 2:
        warn("The joint turns about more than one axis, so the fitted one means little.")
    centers = vt[:rank].T @ (u[:, :rank].T @ b / s[:rank])
    error = float(np.linalg.norm(A @ centers - b) / np.sqrt(seen.sum()))
    if not hinge:
        return FunctionalJoint(error, clusters, centers.reshape(2, 3))

    axes = vt[5].reshape(2, 3) / np.linalg.norm(vt[5].reshape(2, 3), axis=1, keepdims=True)
    relative = R1[seen].mT @ R2[seen]
    turn = relative @ relative[0].T
    furthest = turn[np.argmin(np.trace(turn, axis1=1, axis2=2))]
    if (furthest - furthest.T)[[2, 0, 1], [1, 2, 0]] @ axes[0] < 0:
        axes = -axes
    return FunctionalJoint(error, clusters, centers.reshape(2, 3), axes)
