"""OpenSim's Thelen, Millard, DeGroote-Fregly and Schutte muscles."""

import math
from typing import Any
from xml.etree.ElementTree import Element

from eomgen.formats.opensim.document import OsimDocument
from eomgen.formats.opensim.functions import curve_of, function_in
from eomgen.formats.opensim.paths import PathReader
from eomgen.formats.opensim.properties import (
    child,
    element_name,
    flag,
    kind,
    number_of,
    numbers_of,
    positive,
    text_of,
    title,
)
from eomgen.formats.xml import fault
from eomgen.model.curves.base import Curves
from eomgen.model.curves.de_groote import DeGrooteCurves
from eomgen.model.curves.millard import MillardCurves
from eomgen.model.curves.schutte import SchutteCurves
from eomgen.model.curves.thelen import ThelenCurves
from eomgen.model.muscles import DENSITY, SPECIFIC_TENSION, Muscle
from eomgen.model.symbols import Input

_THELEN, _MILLARD = "thelen2003muscle", "millard2012equilibriummuscle"
_DE_GROOTE = "degrootefregly2016muscle"
_SCHUTTE = "schutte1993muscle", "schutte1993muscle_deprecated"
# The time constants of activation and deactivation, and the least and the starting activation.
_USUAL = {
    _THELEN: (0.015, 0.05, 0.01, 0.05),
    _MILLARD: (0.01, 0.04, 0.01, 0.05),
    _DE_GROOTE: (0.015, 0.06, 0, 0.5),
    **dict.fromkeys(_SCHUTTE, (0.011, 0.068, 0, 0)),
}
# Each size of a Muscle: its property, and OpenSim's default.
SIZES = {
    "max_force": ("max_isometric_force", 1000),
    "optimal_length": ("optimal_fiber_length", 0.1),
    "slack_length": ("tendon_slack_length", 0.2),
    "pennation": ("pennation_angle_at_optimal", 0),
}
_THELEN_CURVES = {
    "tendon_strain": "FmaxTendonStrain",
    "fiber_strain": "FmaxMuscleStrain",
    "active_shape": "KshapeActive",
    "passive_shape": "KshapePassive",
    "velocity_shape": "Af",
    "eccentric_force": "Flen",
    "linear_from": "fv_linear_extrap_threshold",
}
_MILLARD_CURVES = {
    "ActiveForceLengthCurve": {
        "shortest": "min_norm_active_fiber_length",
        "transition": "transition_norm_fiber_length",
        "longest": "max_norm_active_fiber_length",
        "shallow_slope": "shallow_ascending_slope",
    },
    "ForceVelocityCurve": {
        "concentric_slope": "concentric_slope_near_vmax",
        "isometric_slope": "isometric_slope",
        "eccentric_slope": "eccentric_slope_near_vmax",
        "eccentric_force": "max_eccentric_velocity_force_multiplier",
        "concentric_curviness": "concentric_curviness",
        "eccentric_curviness": "eccentric_curviness",
    },
    "FiberForceLengthCurve": {
        "slack_strain": "strain_at_zero_force",
        "fiber_strain": "strain_at_one_norm_force",
        "low_stiffness": "stiffness_at_low_force",
        "fiber_stiffness": "stiffness_at_one_norm_force",
        "fiber_curviness": "curviness",
    },
    "TendonForceLengthCurve": {
        "tendon_strain": "strain_at_one_norm_force",
        "tendon_stiffness": "stiffness_at_one_norm_force",
        "toe_force": "norm_force_at_toe_end",
        "tendon_curviness": "curviness",
    },
}
_DE_GROOTE_CURVES = {
    "tendon_strain": "tendon_strain_at_one_norm_force",
    "fiber_strain": "passive_fiber_strain_at_one_norm_force",
    "width": "active_force_width_scale",
    "damping": "fiber_damping",
    "smoothing": "activation_dynamics_smoothing",
}
# fmt: off
_SCHUTTE_ACTIVE = (
    (-5.307692, -4.307692, -1.923077, -0.884615, -0.269231, 0.230769, 0.461538, 0.52725, 0.62875,
     0.71875, 0.86125, 1.045, 1.2175, 1.43875, 1.5, 1.615385, 2, 2.961538, 3.692308, 5.461538,
     9.901902),
    (0.012188, 0.021899, 0.036466, 0.052493, 0.075312, 0.114158, 0.157859, 0.226667, 0.636667,
     0.856667, 0.95, 0.993333, 0.77, 0.246667, 0.193821, 0.133252, 0.072683, 0.044417, 0.036341,
     0.021899, 0.007332),
)
_SCHUTTE_TENDON = (
    (-10, -0.002, -0.001, 0, 0.00131, 0.00281, 0.00431, 0.00581, 0.00731, 0.00881, 0.0103, 0.0118,
     0.0123, 9.2, 9.201, 9.202, 20),
    (0, 0, 0, 0, 0.0108, 0.0257, 0.0435, 0.0652, 0.0915, 0.123, 0.161, 0.208, 0.227, 345, 345, 345,
     345),
)
# fmt: on
_ASSUMED = {"max_control": 1, "maximum_pennation_angle": math.acos(0.1)}


class MuscleReader:
    def __init__(self, document: OsimDocument, paths: PathReader, elastic: bool) -> None:
        self._document, self._paths, self._elastic = document, paths, elastic
        self._metabolics = {
            element_name(x): x
            for x in document.root.iter()
            if kind(x).endswith("metabolicmuscleparameter")
        }

    def __call__(self, element: Element) -> Muscle:
        if kind(element) not in _USUAL:
            raise fault(
                element,
                f"{title(element)} is not supported. Make it a Thelen2003Muscle, a "
                "Millard2012EquilibriumMuscle or a DeGrooteFregly2016Muscle.",
            )
        document = self._document
        name = document.input_name(document.unused(element_name(element), "_muscle"), "_muscle")
        for tag, value in _ASSUMED.items():
            if abs(numbers_of(element, tag, 1, (value,), infinite=True)[0] - value) > 1e-2:
                document.notes[f"<{tag}> is taken as {value:.3g} in"].append(name)
        sizes = {k: number_of(element, *x) for k, x in SIZES.items()}
        if not text_of(element, "pennation_angle_at_optimal"):
            sizes["pennation"] = number_of(element, "pennation_angle", 0)  # Its older name.
        *_, least, start = _USUAL[kind(element)]
        least = number_of(element, "minimum_activation", least)
        least = max(least, number_of(element, "min_control", 0))
        curves = _curves(element)
        elastic = self._elastic and not flag(element, "ignore_tendon_compliance", False)
        if elastic and not least and curves.damping == 0:  # Idle fibres would have no velocity.
            least = 0.01
            document.notes["For an elastic tendon, <min_control> is 0.01 in"].append(name)
        direct = flag(element, "ignore_activation_dynamics", False)
        muscle = Muscle(
            name,
            self._paths(element),
            **{k: document.parameters.scalar(f"{name}_{k}", x) for k, x in sizes.items()},
            curves=curves,
            elastic=elastic,
            activation=Input(name) if direct else None,
            min_activation=least,
            **_rates(element),
            **self._tissue(element_name(element), sizes["max_force"] * sizes["optimal_length"]),
        )
        if not direct:
            start = number_of(element, "default_activation", start)
            document.model.initial[muscle.activation_state.name] = start
        return muscle

    def _tissue(self, name: str, work: float) -> dict[str, Any]:
        """Return what a metabolics probe says of a muscle. `work` is its force times its length."""
        if (given := self._metabolics.get(name)) is None:
            return {}
        tension = positive(given, "specific_tension", SPECIFIC_TENSION)
        tension *= DENSITY / positive(given, "density", DENSITY)
        if flag(given, "use_provided_muscle_mass", False):
            tension = work * DENSITY / positive(given, "provided_muscle_mass")
        slow = number_of(given, "ratio_slow_twitch_fibers", 0.5)
        return {"slow_twitch": slow, "specific_tension": tension}


def _rates(muscle: Element) -> dict[str, Any]:
    if kind(muscle) in _SCHUTTE:
        scale = positive(muscle, "time_scale", 0.1)
        first = positive(muscle, "activation1", 7.667)
        second = positive(muscle, "activation2", 1.459854)
        velocity, rise, fall = 1 / scale, scale / (first + second), scale / second
    else:
        rise, fall, *_ = _USUAL[kind(muscle)]
        velocity = number_of(muscle, "max_contraction_velocity", 10)
        rise = number_of(muscle, "activation_time_constant", rise)
        fall = number_of(muscle, "deactivation_time_constant", fall)
    return {"max_velocity": velocity, "activation_time": rise, "deactivation_time": fall}


def _curves(muscle: Element) -> Curves:
    if kind(muscle) == _THELEN:
        return ThelenCurves(**_given(muscle, _THELEN_CURVES))
    if kind(muscle) == _DE_GROOTE:
        passive = not flag(muscle, "ignore_passive_fiber_force", False)
        return DeGrooteCurves(**_given(muscle, _DE_GROOTE_CURVES), passive_force=passive)
    if kind(muscle) in _SCHUTTE:
        has_passive = function_in(muscle, tag := "passive_force_length_curve") is not None
        return SchutteCurves(
            curve_of(muscle, "active_force_length_curve", _SCHUTTE_ACTIVE),
            curve_of(muscle, tag, ()) if has_passive else None,
            curve_of(muscle, "tendon_force_length_curve", _SCHUTTE_TENDON),
            number_of(muscle, "damping", 0.1),
        )
    given = _given(muscle, {"damping": "fiber_damping"})
    for tag, names in _MILLARD_CURVES.items():
        if (curve := child(muscle, tag)) is not None:
            given |= _given(curve, names)
    return MillardCurves(**given)


def _given(element: Element, tags: dict[str, str]) -> dict[str, Any]:
    return {name: number_of(element, tag) for name, tag in tags.items() if text_of(element, tag)}
