"""Measured loads on bodies, and OpenSim's ExternalLoads files."""

import os
from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np
from numpy.typing import ArrayLike

from eomgen.errors import ArgumentError, did_you_mean, warn
from eomgen.files import PathLike, file_name, replacing
from eomgen.formats.lab.mot import read_mot, write_mot
from eomgen.formats.opensim.properties import (
    element_name,
    file_of,
    is_enabled,
    items,
    kind,
    section,
    text_of,
)
from eomgen.formats.series import TimeSeries, in_si
from eomgen.formats.xml import fault
from eomgen.numerics.arguments import numbers
from eomgen.numerics.arrays import Array

UNLOADED = 20.0  # Newtons: below this, a plate's centre of pressure is mostly noise.


class ExternalLoad:
    """A measured load on a body, such as a ground reaction: a force at a point, and a torque.

    Where the point is NaN and the force is under 20 N, nothing touches the body, and the whole load
    is set to zero.

    Parameters
    ----------
    name : str
    body : str or Body
        The body that the load acts on.
    t : array_like, shape (time,)
        Strictly increasing times, in s.
    force : array_like, shape (time, 3) or (3,), default (0, 0, 0)
        In N. A single vector holds at all times.
    point : array_like, shape (time, 3) or (3,), optional
        The point of application, such as the centre of pressure, in m. By default it is the origin
        of `point_frame`, which must then be a body if there is a force.
    torque : array_like, shape (time, 3) or (3,), default (0, 0, 0)
        The moment about `point`, such as the free moment, in N m.
    axes : str or Body, default "ground"
        The body in whose axes `force` and `torque` are written.
    point_frame : str or Body, default "ground"
        The body in whose frame `point` is written.
    stamps : array_like, shape (time,), optional
        The times as a file rounded them. By default they are `t`.

    Examples
    --------
    >>> load = bm.ExternalLoad("right", "foot", [0], force=(0, 700, 0), point=(0.5, 0, 0))
    >>> load.moment  # About the ground's origin.
    array([[  0.,   0., 350.]])
    """

    def __init__(
        self,
        name: str,
        body: str,
        t: ArrayLike,
        force: ArrayLike = (0, 0, 0),
        point: ArrayLike | None = None,
        torque: ArrayLike = (0, 0, 0),
        *,
        axes: str = "ground",
        point_frame: str = "ground",
        stamps: ArrayLike | None = None,
    ) -> None:
        self.name = str(name)
        self.body, self.axes, self.point_frame = (
            str(getattr(x, "name", x)) for x in (body, axes, point_frame)
        )
        force, torque = (numbers(x, f"Load {name!r}", gaps=True) for x in (force, torque))
        if point is None:
            if self.point_frame == "ground" != self.body and np.any(force):
                raise ArgumentError(
                    f"Load {name!r} has a force, and no point for it to act at. Give `point`, "
                    f"or point_frame={self.body!r} for that body's origin."
                )
            point = (0, 0, 0)
        point = numbers(point, f"The point of load {name!r}", gaps=True)
        vectors, shape = {}, (len(TimeSeries(t, {}).t), 3)
        for key, values in {"force": force, "point": point, "torque": torque}.items():
            if np.shape(values) not in (shape, (3,)):
                raise ArgumentError(
                    f"The {key} of load {name!r} has shape {np.shape(values)}. "
                    f"It must be {shape}, or one vector for all times."
                )
            vectors[key] = np.broadcast_to(values, shape)
        units = {"force": "N", "point": "m", "torque": "N*m"}
        self.series = TimeSeries(t, vectors, units, stamps=stamps)
        self.t = self.series.t
        self.force, self.point, self.torque = self.series.values()
        unloaded = np.isnan(self.point).any(axis=1) & (
            np.linalg.norm(self.force, axis=1) < UNLOADED
        )
        self.force[unloaded] = self.point[unloaded] = self.torque[unloaded] = 0

    def __repr__(self) -> str:
        return f"<ExternalLoad {self.name!r} on {self.body!r}: {len(self.t)} samples>"

    @property
    def moment(self) -> Array:
        """The total moment about the origin of `point_frame`, which `axes` must equal, in N m."""
        if self.axes != self.point_frame:
            raise ArgumentError(
                f"Load {self.name!r} has its force in {self.axes!r} and its point in "
                f"{self.point_frame!r}, so its moment depends on the motion. Use inverse dynamics."
            )
        return np.asarray(self.torque + np.cross(self.point, self.force))

    def with_series(self, series: TimeSeries) -> "ExternalLoad":
        """Return the same load with other channels "force", "point" and "torque"."""
        return ExternalLoad(
            self.name,
            self.body,
            series.t,
            *in_si(series, "`series`").select(["force", "point", "torque"]).values(),
            axes=self.axes,
            point_frame=self.point_frame,
            stamps=series.stamps,
        )


def as_loads(loads: ExternalLoad | Iterable[ExternalLoad] | None) -> tuple[ExternalLoad, ...]:
    """Return one load, several or none as a tuple, and refuse anything else."""
    given = () if loads is None else tuple(loads) if isinstance(loads, Iterable) else (loads,)
    if not all(isinstance(load, ExternalLoad) for load in given):
        raise ArgumentError(
            f"`loads` must be ExternalLoads, not {loads!r:.80}. Get them from "
            "read_external_loads(path), ground_reactions(plates, ...) or plate.load_on(body)."
        )
    return given


def read_external_loads(path: PathLike) -> list[ExternalLoad]:
    """Read an OpenSim ExternalLoads file, and the MOT file that it names.

    Parameters
    ----------
    path : str or path
        The XML file. The data must be in N, m and N m. Their file is looked for from this one's
        folder, and then from the working directory.

    Returns
    -------
    list of ExternalLoad
        One for each ExternalForce that is enabled.
    """
    root = section(path, "ExternalLoads")
    forces = items(root, "objects")
    if not forces:
        raise fault(root, "there is no ExternalForce. Add one for each load.")
    tables: dict[Path, TimeSeries] = {}
    loads = []
    for element in forces:
        if kind(element) != "externalforce":
            raise fault(element, f"<{element.tag}> is not read. Use ExternalForce.")
        if not is_enabled(element):
            continue
        source = _data_file(root, "datafile", path) or _data_file(element, "data_source_name", path)
        if source is None:
            raise fault(root, "<datafile> is missing. Name the MOT file in it.")
        if source not in tables:
            if not os.path.isfile(source):
                raise fault(
                    root,
                    f"there is no data file {str(source)!r}. Correct <datafile>, "
                    "or put the file beside this one.",
                )
            tables[source] = read_mot(source, rotations=())
        loads.append(_load(element, tables[source], source))
    return loads


def data_files(path: PathLike) -> list[Path]:
    """Return the files that an ExternalLoads file names."""
    root = section(path, "ExternalLoads")
    tags = ("datafile", "data_source_name")
    return [file for x in root.iter() for tag in tags if (file := _data_file(x, tag, path))]


def _data_file(element: Element, tag: str, path: PathLike) -> Path | None:
    """Find the file that a property names, in the two places where OpenSim looks."""
    return file_of(element, tag, path, Path())


def _load(element: Element, table: TimeSeries, source: Path) -> ExternalLoad:
    name, body = element_name(element), text_of(element, "applied_to_body")
    vectors = {
        key: _vector(element, table, source, prefix)
        for key in ("force", "point", "torque")
        if (prefix := text_of(element, f"{key}_identifier"))
    }
    if not body or not vectors.keys() & {"force", "torque"}:
        raise fault(
            element,
            f"load {name!r} needs <applied_to_body>, "
            "and a <force_identifier> or <torque_identifier>.",
        )
    if {"force", "point"} <= vectors.keys():
        # Between contacts, a smoothed centre of pressure may go anywhere.
        acting = vectors["point"][(np.abs(vectors["force"]) > UNLOADED).any(axis=1)]
        if (np.abs(acting) > 100).sum() > 0.1 * acting.size:
            warn(
                f"Load {name!r} in {str(source)!r} acts over 100 m away. "
                "Its points must be in metres."
            )
    axes, point_frame = (
        _body_name(text_of(element, f"{key}_expressed_in_body")) for key in ("force", "point")
    )
    return ExternalLoad(
        name,
        _body_name(body),
        table.t,
        **vectors,
        axes=axes,
        # With no point, OpenSim applies the force at the body's origin.
        point_frame=point_frame if "point" in vectors else _body_name(body),
        stamps=table.stamps,
    )


def _body_name(text: str) -> str:
    name = text.rpartition("/")[2]  # Version 4 also allows "/bodyset/calcn_r".
    return "ground" if name.casefold() in ("", "ground") else name


def _vector(element: Element, table: TimeSeries, source: Path, prefix: str) -> Array:
    """Find the three columns whose names begin with `prefix`."""
    rest = {
        name: name[len(prefix) :].casefold().lstrip("_.")
        for name in table
        if name.casefold().startswith(prefix.casefold())
    }
    axes = sorted((name for name in rest if rest[name] in ("x", "y", "z")), key=rest.__getitem__)
    names = axes if len(axes) == 3 else list(rest)
    if len(names) != 3:
        raise fault(
            element,
            f"{len(names)} columns of {str(source)!r} begin with {prefix!r}, "
            f"where x, y and z are needed.{did_you_mean(prefix, (name[:-1] for name in table))}",
        )
    return table.stack(names)


def write_external_loads(loads: Iterable[ExternalLoad], path: PathLike) -> None:
    """Write an OpenSim ExternalLoads file, and its data.

    Parameters
    ----------
    loads : ExternalLoad or iterable of ExternalLoad
        With different names, and all sampled at the same times.
    path : str or path
        The XML file. The data go beside it, under the same name with the suffix .mot.
    """
    loads, data = as_loads(loads), Path(file_name(path)).with_suffix(".mot")
    if data == Path(path):
        raise ArgumentError(f"{data.name!r} is where the data go. Give a path that ends in .xml.")
    if not loads or any(not np.array_equal(load.t, loads[0].t) for load in loads):
        raise ArgumentError("Give one or more loads, all sampled at the same times.")
    stems = ["_".join(load.name.split()) for load in loads]  # Of their columns.
    if len({stem.casefold() for stem in stems}) < len(loads):
        raise ArgumentError(
            "Two loads have the same name, but for any spaces or capitals. Give each its own."
        )
    document = Element("OpenSimDocument", Version="40000")
    root = SubElement(document, "ExternalLoads", name=data.stem)
    objects = SubElement(root, "objects")
    columns: dict[str, Array] = {}
    for load, stem in zip(loads, stems, strict=True):
        prefixes = {
            "force": f"{stem}_force_v",
            "point": f"{stem}_force_p",
            "torque": f"{stem}_torque_",
        }
        settings = {
            "applied_to_body": load.body,
            "force_expressed_in_body": load.axes,
            "point_expressed_in_body": load.point_frame,
            **{f"{key}_identifier": prefix for key, prefix in prefixes.items()},
        }
        element = SubElement(objects, "ExternalForce", name=load.name)
        for tag, text in settings.items():
            SubElement(element, tag).text = text
        for key, prefix in prefixes.items():
            columns |= {prefix + axis: load.series[key][:, i] for i, axis in enumerate("xyz")}
    SubElement(root, "datafile").text = data.name
    indent(document, "\t")
    with replacing(path) as scratch:
        ElementTree(document).write(scratch, encoding="UTF-8", xml_declaration=True)
        write_mot(TimeSeries(loads[0].t, columns), data)
