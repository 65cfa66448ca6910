"""Parts that exert nothing, and tell inverse kinematics how to fit a model to measurements."""

import math
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any

from eomgen.errors import ModelError
from eomgen.model.bodies import frame
from eomgen.model.joints import Joint
from eomgen.model.parts import Part
from eomgen.model.symbols import check_name, is_time_function
from eomgen.numerics.arguments import check_flags


@dataclass(frozen=True, eq=False, repr=False)
class Marker(Part):
    """A motion-capture marker, for inverse kinematics and scaling. It exerts no force.

    Parameters
    ----------
    name : str
        Unique among the model's parts.
    frame : Frame or Body
        The marker is at its origin.
    label : str, optional
        Its name in laboratory files. By default that is `name`.
    placed : bool, default True
        False if only its body is known, as in a strapped-on cluster. `scale_model` then places it
        from a static trial.
    """

    frame: Any
    _: KW_ONLY
    label: str = ""
    placed: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._coerce("frame", frame)
        check_flags(placed=self.placed)
        is_blank = self.label is None or str(self.label) == ""
        self._set("label", check_name(self.name if is_blank else self.label, "Marker"))


@dataclass(frozen=True, eq=False, repr=False)
class Range(Part):
    """The values that inverse kinematics may give a coordinate.

    It exerts no force, and a simulation ignores it. For a joint stop, use `Limit`.

    Parameters
    ----------
    name : str
        Unique among the model's parts.
    on : joint or coordinate
        A one-axis joint, or one of a joint's `.coordinates`.
    lower, upper : float, optional
        The bounds, in rad or m. By default there are none.
    """

    on: Any
    lower: float = -math.inf
    upper: float = math.inf

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.on, Joint) and len(self.on.coordinates) == 1:
            self._set("on", self.on.coordinates[0])
        if not is_time_function(self.on):
            raise ModelError(f"{self.title} needs a one-axis joint or a coordinate: {self.on!r}.")
        if not all(isinstance(x, Real) for x in (self.lower, self.upper)) or not (
            self.lower <= self.upper
        ):
            raise ModelError(
                f"{self.title} runs from {self.lower} to {self.upper}. "
                "Give two numbers, the lower first."
            )
