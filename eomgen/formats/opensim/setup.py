"""The setup files of OpenSim's Inverse Kinematics tool."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree.ElementTree import Element

from eomgen.errors import ArgumentError
from eomgen.files import PathLike
from eomgen.formats.opensim.properties import (
    applied,
    child,
    element_name,
    file_of,
    flag,
    kind,
    number_of,
    numbers_of,
    section,
    text_of,
)
from eomgen.formats.xml import fault
from eomgen.numerics.arguments import interval, mapping, number


class CoordinateTask(NamedTuple):
    """A term of inverse kinematics that pulls a coordinate toward a target.

    Attributes
    ----------
    weight : float
        It multiplies the squared error, beside the markers' weighted mean squared distance.
    target : float, "default" or "file"
        A value in rad or m, the model's default value, or the motion in the coordinate file.
    """

    weight: float
    target: float | Literal["default", "file"]


@dataclass(frozen=True)
class IKSetup:
    """The settings of inverse kinematics, as in OpenSim's setup file.

    Parameters
    ----------
    marker_weights : dict of str to float
        By the marker's label. A weight multiplies the squared error, and a marker with none is not
        tracked. Only their ratios matter.
    coordinate_tasks : dict of str to (weight, target), optional
        By the coordinate's name. The target is a value in rad or m, "default" for the model's
        default value, or "file" for the motion in `coordinate_file`.
    t_span : (float, float), optional
        The first and last times to solve, in s. By default, the whole trial.
    marker_file, coordinate_file : pathlib.Path, optional
        The files of markers and of coordinates that the setup names.
    """

    marker_weights: dict[str, float]
    coordinate_tasks: dict[str, CoordinateTask] = field(default_factory=dict)
    t_span: tuple[float, float] = (-math.inf, math.inf)
    marker_file: Path | None = None
    coordinate_file: Path | None = None

    def __post_init__(self) -> None:
        weights = mapping(self.marker_weights, "`marker_weights`", "{'toe': 10}")
        object.__setattr__(self, "marker_weights", dict(weights))
        object.__setattr__(self, "t_span", interval(self.t_span, "`t_span`"))
        tasks = mapping(self.coordinate_tasks, "`coordinate_tasks`", "{'knee': (1, 'default')}")
        for name, task in tasks.items():
            if not isinstance(task, tuple | list) or len(task) != 2:
                raise ArgumentError(
                    f"The task for {name!r} must be (weight, target), not {task!r}."
                )
            if number(task[0], f"The weight of {name!r}") < 0:
                raise ArgumentError(f"The task for {name!r} has a negative weight.")
            if task[1] not in ("default", "file"):
                number(task[1], f"Unless it is 'default' or 'file', the target of {name!r}")


def read_ik_setup(path: PathLike) -> IKSetup:
    """Read an OpenSim InverseKinematicsTool setup file.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    IKSetup
        Without the tasks that are not applied. The files that it names are located from the setup's
        folder, and are not read.
    """
    tool = section(path, "InverseKinematicsTool")
    if child(tool, "IKTaskSet") is None:
        raise fault(tool, "there is no <IKTaskSet>. Add one, with the weights.")
    return ik_settings(tool, path, time_range(tool, (-math.inf, math.inf)))


def ik_settings(tool: Element, path: PathLike, t_span: tuple[float, float]) -> IKSetup:
    """Read the tasks and files of an inverse kinematics tool, or of a marker placer."""
    markers: dict[str, float] = {}
    coordinates: dict[str, CoordinateTask] = {}
    for task in applied(tool, "IKTaskSet", path):
        name, weight = element_name(task), float(number_of(task, "weight", 0))
        if weight < 0:
            raise fault(task, f"{name!r} has weight {weight}. Make it 0 or more.")
        if not name or name in (markers if kind(task) == "ikmarkertask" else coordinates):
            raise fault(task, f"the name {name!r} is empty or used twice. Correct it.")
        if kind(task) == "ikmarkertask":
            markers[name] = weight
        elif kind(task) == "ikcoordinatetask":
            coordinates[name] = CoordinateTask(weight, _target(task))
        else:
            raise fault(task, f"<{task.tag}> is not read. Use IKMarkerTask or IKCoordinateTask.")
    files = (file_of(tool, tag, path) for tag in ("marker_file", "coordinate_file"))
    return IKSetup(markers, coordinates, t_span, *files)


def time_range(tool: Element, default: tuple[float, float]) -> tuple[float, float]:
    start, end = map(float, numbers_of(tool, "time_range", 2, default, infinite=True))
    if start > end:
        raise fault(tool, "<time_range> ends before it starts. Swap its numbers.")
    return start, end


def _target(task: Element) -> float | Literal["default", "file"]:
    given = text_of(task, "value_type").casefold()
    if given == "from_file" or flag(task, "from_file", False):
        return "file"
    if given == "manual_value":
        return float(number_of(task, "value", 0))
    if given in ("", "default_value"):
        return "default"
    raise fault(task, f"<value_type> is {given!r}. Use default_value, manual_value or from_file.")
