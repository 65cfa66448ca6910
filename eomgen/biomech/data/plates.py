"""Force plates: the load on the subject, and where on the surface it acts."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eomgen.biomech.data.signals import mean_of_seen
from eomgen.errors import ArgumentError
from eomgen.formats.opensim.external_loads import UNLOADED, ExternalLoad
from eomgen.formats.series import TimeSeries, checked_rotation
from eomgen.numerics.arguments import finite, number
from eomgen.numerics.arrays import Array, Mask


@dataclass(frozen=True, eq=False, repr=False)
class ForcePlate:
    """The load that a force plate exerts on the subject, in laboratory axes.

    `read_c3d` gives a file's plates, and `ForcePlate.from_sensor` makes one from raw readings.

    Parameters
    ----------
    name : str
    t : ndarray, shape (time,)
        In s.
    force : ndarray, shape (time, 3)
        In N.
    moment : ndarray, shape (time, 3)
        About `center`, in N m.
    center : ndarray, shape (3,)
        The centre of the surface, in m.
    normal : ndarray, shape (3,)
        The unit vector that points up out of the surface.
    corners : ndarray, shape (4, 3), optional
        In order around the edge, in m. Without them, a foot partly off the plate is not noticed.
    threshold : float, default 20
        The plate counts as loaded while the size of the normal force exceeds this, in N.
    """

    name: str
    t: Array
    force: Array
    moment: Array
    center: Array
    normal: Array
    corners: Array | None = None
    threshold: float = field(default=UNLOADED, kw_only=True)

    def __post_init__(self) -> None:
        series = TimeSeries(self.t, {"force": self.force, "moment": self.moment})
        center, up = finite(self.center, "`center`").copy(), finite(self.normal, "`normal`")
        corners = None if self.corners is None else finite(self.corners, "`corners`")
        if any(values.shape[1:] != (3,) for values in series.values()):
            raise ArgumentError("A plate's force and moment must each have shape (time, 3).")
        if center.shape != (3,) or up.shape != (3,) or not np.linalg.norm(up) > 0:
            raise ArgumentError("A plate's center and normal are 3 numbers, the normal not zero.")
        if corners is not None and (corners.shape[1:] != (3,) or len(corners) < 3):
            raise ArgumentError(f"A plate's corners must have shape (4, 3), not {corners.shape}.")
        if (threshold := number(self.threshold, "`threshold`")) < 0:
            raise ArgumentError(f"threshold is {self.threshold}. Give a force of 0 N or more.")
        vars(self).update(series, t=series.t, center=center, corners=corners, threshold=threshold)
        vars(self).update(normal=up / np.linalg.norm(up))

    @classmethod
    def from_sensor(
        cls,
        t: ArrayLike,
        force: ArrayLike,
        moment: ArrayLike,
        *,
        depth: float = 0.0,
        center: ArrayLike = (0, 0, 0),
        normal: ArrayLike = (0, 0, 1),
        name: str = "plate",
        threshold: float = UNLOADED,
    ) -> "ForcePlate":
        """Make a plate from readings about a sensor that lies below its surface.

        Parameters
        ----------
        t : array_like, shape (time,)
            Strictly increasing times, in s.
        force : array_like, shape (time, 3)
            On the subject, in N and laboratory axes.
        moment : array_like, shape (time, 3)
            On the subject and about the sensor, in N m and laboratory axes.
        depth : float, default 0
            The distance from `center` down to the sensor, in m.
        center : array_like, shape (3,), default (0, 0, 0)
            The centre of the surface, in m.
        normal : array_like, shape (3,), default (0, 0, 1)
            The direction up out of the surface, of any length.
        name : str, default "plate"
        threshold : float, default 20
            The normal force above which the plate counts as loaded, in N.

        Returns
        -------
        ForcePlate

        Examples
        --------
        >>> plate = bm.ForcePlate.from_sensor([0], [[0, 0, 700]], [[35, -70, 2]])
        >>> plate.center_of_pressure
        array([[0.1 , 0.05, 0.  ]])
        """
        if (depth := number(depth, "`depth`")) < 0:
            raise ArgumentError(f"depth is {depth}. Give the distance down to the sensor, in m.")
        given: Any = t, force, moment, center, normal  # The constructor makes arrays of them.
        plate = cls(name, *given, threshold=threshold)
        return replace(plate, moment=plate.moment - np.cross(depth * plate.normal, plate.force))

    def __repr__(self) -> str:
        return f"<ForcePlate {self.name!r}: {len(self.t)} samples>"

    @property
    def loaded(self) -> Mask:
        """Whether the size of the normal force exceeds `threshold`, at each time."""
        return np.asarray(np.abs(self.force @ self.normal) > self.threshold)

    @property
    def center_of_pressure(self) -> Array:
        """The surface point about which the moment is normal to it, in m; NaN when unloaded."""
        normal_force = np.where(self.loaded, self.force @ self.normal, np.nan)
        return np.asarray(self.center + np.cross(self.normal, self.moment) / normal_force[:, None])

    @property
    def free_moment(self) -> Array:
        """The moment vector about the centre of pressure, in N m; NaN when unloaded."""
        return np.asarray(self.moment - np.cross(self.center_of_pressure - self.center, self.force))

    def with_threshold(self, threshold: float) -> "ForcePlate":
        """Copy the plate with another threshold.

        Parameters
        ----------
        threshold : float
            The normal force above which the plate counts as loaded, in N.

        Returns
        -------
        ForcePlate
        """
        return replace(self, threshold=threshold)

    def zeroed(self, start: float, end: float) -> "ForcePlate":
        """Subtract the baseline: the mean force and moment while the plate is empty.

        Parameters
        ----------
        start, end : float
            An interval in which nothing is on the plate, in s.

        Returns
        -------
        ForcePlate
        """
        empty = TimeSeries(self.t, {"force": self.force, "moment": self.moment})
        force, moment = (mean_of_seen(x, 0) for x in empty.between(start, end).values())
        if np.isnan([force, moment]).any():
            raise ArgumentError(f"{self.name!r} has a gap at all those times. Choose others.")
        return replace(self, force=self.force - force, moment=self.moment - moment)

    def rotated(self, rotation: ArrayLike) -> "ForcePlate":
        """Express the plate's readings and geometry in other axes.

        Parameters
        ----------
        rotation : array_like, shape (3, 3)
            It maps the old axes to the new: each vector v becomes `rotation @ v`.

        Returns
        -------
        ForcePlate
        """
        Rt = checked_rotation(rotation).T
        return replace(
            self,
            force=self.force @ Rt,
            moment=self.moment @ Rt,
            center=self.center @ Rt,
            normal=self.normal @ Rt,
            corners=None if self.corners is None else self.corners @ Rt,
        )

    def load_on(self, body: str) -> ExternalLoad:
        """Apply all that the plate measures to one body.

        Parameters
        ----------
        body : str or Body

        Returns
        -------
        ExternalLoad
            The force at the centre of pressure, and the free moment, under the plate's name. It is
            zero while the plate is unloaded.
        """
        unloaded = (~self.loaded & np.isfinite(self.force).all(axis=1))[:, None]
        return ExternalLoad(
            self.name,
            body,
            self.t,
            np.where(unloaded, 0, self.force),
            np.where(unloaded, self.center, self.center_of_pressure),
            np.where(unloaded, 0, self.free_moment),
        )

    def overhang(self, points: Array) -> Array:
        """Return how far points lie beyond the plate's edge: negative inside, NaN if unknown."""
        if self.corners is None:
            return np.full(points.shape[:-1], np.nan)
        outward = np.cross(np.roll(self.corners, -1, axis=0) - self.corners, self.normal)
        outward /= np.linalg.norm(outward, axis=1, keepdims=True)
        outward *= np.sign(outward[0] @ (self.corners[0] - self.center))
        return np.asarray((points @ outward.T - (outward * self.corners).sum(axis=1)).max(axis=-1))
