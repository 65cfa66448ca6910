"""The setup files of OpenSim's Scale tool."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

from eomgen.files import PathLike
from eomgen.formats.opensim.properties import (
    applied,
    child,
    element_name,
    file_of,
    flag,
    items,
    number_of,
    numbers_of,
    required,
    section,
    text_of,
    title,
)
from eomgen.formats.opensim.setup import IKSetup, ik_settings, time_range
from eomgen.formats.xml import fault

_FIRST_FRAME = -1.0, -1.0  # OpenSim's default time range.


class Measurement(NamedTuple):
    """A factor: the mean, over pairs of markers, of their measured distance over the model's.

    Attributes
    ----------
    name : str
    pairs : tuple of (str, str)
        The markers' labels.
    axes : dict of str to str
        By body: the axes that take the factor, such as "xyz".
    """

    name: str
    pairs: tuple[tuple[str, str], ...]
    axes: dict[str, str]


@dataclass(frozen=True)
class ScaleSetup:
    """The settings of OpenSim's Scale tool, without the steps that are not applied.

    Attributes
    ----------
    name : str
        The subject's, which the scaled model takes.
    mass : float or None
        In kg.
    steps : tuple of Measurement or dict
        In the order in which they set the factors. A dict has three manual factors for each body.
    preserve_mass_distribution : bool
        If False, each body's share of the mass follows its volume.
    t_span : (float, float)
        The times over which distances are measured, in s.
    placer : IKSetup or None
        The weights, coordinate tasks, times and files by which the markers are then moved.
    max_marker_movement : float
        A marker that moves further in those times is warned of. It is in the marker file's unit.
    model_file, marker_set_file, marker_file : pathlib.Path or None
        The generic model, its markers, and the trial that is measured.
    """

    name: str = ""
    mass: float | None = None
    steps: tuple[Measurement | dict[str, tuple[float, ...]], ...] = field(default=(), repr=False)
    preserve_mass_distribution: bool = False
    t_span: tuple[float, float] = (-math.inf, math.inf)
    placer: IKSetup | None = field(default=None, repr=False)
    max_marker_movement: float = math.inf
    model_file: Path | None = None
    marker_set_file: Path | None = None
    marker_file: Path | None = None


def read_scale_setup(path: PathLike) -> ScaleSetup:
    """Read an OpenSim ScaleTool setup file.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    ScaleSetup
        The files that it names are located from the setup's folder, and are not read.
    """
    tool, off = section(path, "ScaleTool"), Element("absent")
    maker, scaler, placer = (
        off if (x := child(tool, tag)) is None or not flag(x, "apply", True) else x
        for tag in ("GenericModelMaker", "ModelScaler", "MarkerPlacer")
    )
    mass, movement = number_of(tool, "mass", -1), number_of(placer, "max_marker_movement", -1)
    return ScaleSetup(
        element_name(tool),
        float(mass) if mass > 0 and scaler is not off else None,
        tuple(_steps(scaler, path)),
        flag(scaler, "preserve_mass_distribution", scaler is off),
        time_range(scaler, _FIRST_FRAME),
        None if placer is off else ik_settings(placer, path, time_range(placer, _FIRST_FRAME)),
        movement if movement > 0 else math.inf,
        file_of(maker, "model_file", path),
        file_of(maker, "marker_set_file", path),
        file_of(scaler, "marker_file", path),
    )


def _steps(scaler: Element, path: PathLike) -> Iterator[Measurement | dict[str, tuple[float, ...]]]:
    for step in text_of(scaler, "scaling_order").split():
        if step.casefold() == "measurements":
            yield from map(_measurement, applied(scaler, "MeasurementSet", path))
        elif step.casefold() == "manualscale":
            yield {required(x, "segment"): _scales(x) for x in applied(scaler, "ScaleSet", path)}
        else:
            raise fault(scaler, f"<scaling_order> has {step!r}. Use measurements or manualScale.")


def _measurement(element: Element) -> Measurement:
    pairs, axes = [], dict[str, str]()
    for pair in items(element, "MarkerPairSet", "objects"):
        if len(labels := text_of(pair, "markers").split()) != 2:
            raise fault(pair, f"a pair of {title(element)} has {len(labels)} <markers>. Name two.")
        pairs.append((labels[0], labels[1]))
    for body in items(element, "BodyScaleSet", "objects"):
        if not set(own := text_of(body, "axes").casefold().split()) <= set("xyz"):
            raise fault(body, f"the <axes> of {title(body)} are {own}. Write some of X Y Z.")
        axes[element_name(body)] = axes.get(element_name(body), "") + "".join(own)
    return Measurement(element_name(element), tuple(pairs), axes)


def _scales(element: Element) -> tuple[float, ...]:
    if min(scales := numbers_of(element, "scales", 3, (1, 1, 1))) <= 0:
        raise fault(element, f"the <scales> are {scales}. Make each above 0.")
    return scales
