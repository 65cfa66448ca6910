"""Actuators: a control, an optional activation, and the force gain * activation + bias."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from eomgen.formats.mjcf.document import Document
from eomgen.formats.mjcf.expressions import clipped, indices, numbers, where
from eomgen.formats.mjcf.muscles import LEAST, MuscleCurves, activation_rate
from eomgen.formats.mjcf.passive import actuated_lift
from eomgen.formats.mjcf.tendons import Tendons
from eomgen.formats.mjcf.transmissions import Transmission, transmission
from eomgen.formats.mjcf.tree import Tree
from eomgen.formats.reading import number
from eomgen.model.drivers import Rate
from eomgen.model.loads import Actuator
from eomgen.model.symbols import Input, State

_READ = {
    "mjtDyn": {"none", "integrator", "filter", "filterexact", "muscle"},
    "mjtGain": {"fixed", "affine", "muscle"},
    "mjtBias": {"none", "affine", "muscle"},
}


class _Read(NamedTuple):
    name: str
    transmission: Transmission
    force: sp.Expr  # Before it is clamped.


class Actuators:
    """`parts` has the inputs, rates and loads, and `initial` the activations that are not 0."""

    def __init__(self, document: Document, tree: Tree, tendons: Tendons) -> None:
        self._document, self._tree, self._tendons = document, tree, tendons
        self.parts: list[Any] = []
        self.initial: dict[str, float] = {}
        self._read = {a: x for a in range(document.m.nactuator) if (x := self._actuator(a))}
        forces = self._clamped_forces()
        for a, force in forces.items():
            self.parts += self._read[a].transmission.loads(self._read[a].name, force)
        self.parts += self._joint_saturations(forces)

    def _actuator(self, a: int) -> _Read | None:
        d, m = self._document, self._document.m
        types = m.actuator_dyntype[a], m.actuator_gaintype[a], m.actuator_biastype[a]
        dynamics, gain, bias = words = [d.option(k, x) for k, x in zip(_READ, types, strict=True)]
        unread = [
            word for word, known in zip(words, _READ.values(), strict=True) if word not in known
        ]
        if m.actuator_plugin[a] >= 0 or unread:
            kind = "plugin" if m.actuator_plugin[a] >= 0 else unread[0]
            d.leave_out(f"the {kind} actuators", d.label("actuator", a))
            return None
        if (line := transmission(d, self._tree, self._tendons, a)) is None:
            return None
        gain_of, bias_of = self._term(a, gain, line, True), self._term(a, bias, line, False)
        if gain_of is None or bias_of is None:
            d.leave_out("the position servos on ball joints", d.label("actuator", a))
            return None
        name = d.claim(self._name(a), "actuator")
        self.parts.append(control := Input(name))
        if m.actuator_ctrllimited[k := m.actuator_ctrladr[a]] and d.has_flag("clampctrl"):
            control = clipped(control, m.actuator_ctrlrange[k])
        drive = control if dynamics == "none" else self._activation(a, name, dynamics, control)
        return _Read(name, line, gain_of * drive + bias_of)

    def _name(self, a: int) -> str:
        """One without a name takes its target's, which `claim` then extends."""
        d, m = self._document, self._document.m
        if not d.name("actuator", a) and "joint" in d.option("mjtTrn", m.actuator_trntype[a]):
            return str(self._tree.joints[m.actuator_trnid[a, 0]].name)
        return d.label("actuator", a)

    def _term(self, a: int, kind: str, line: Transmission, is_gain: bool) -> sp.Expr | None:
        """Return the gain or the bias, or None if it needs a length that there is not."""
        m = self._document.m
        parameters = (m.actuator_gainprm if is_gain else m.actuator_biasprm)[a]
        constant, by_length, by_velocity = numbers(parameters[:3])
        if kind in ("none", "fixed"):
            return sp.sympify(constant if kind == "fixed" else 0)
        if line.length is None and (by_length or kind == "muscle"):
            return None
        if kind == "affine":
            return constant + by_length * (line.length or 0) + by_velocity * line.velocity
        k = m.actuator_outadr[a]
        curves = MuscleCurves(parameters, m.actuator_lengthrange[k], m.actuator_acc0[k])
        return curves.gain(line.length, line.velocity) if is_gain else curves.bias(line.length)

    def _activation(self, a: int, name: str, dynamics: str, control: sp.Expr) -> sp.Expr:
        """Add the state and its rate, and return what drives the force."""
        d, m = self._document, self._document.m
        activation = state = State(d.claim(f"{name}_activation"))
        if dynamics == "muscle":
            rate = activation_rate(control, state, m.actuator_dynprm[a])
        elif dynamics == "integrator":
            rate = control
        else:
            rate = (control - state) / max(number(m.actuator_dynprm[a, 0]), LEAST)
        if m.actuator_actlimited[a]:  # MuJoCo clamps it after each step. Here it stops at a bound.
            lower, upper = numbers(m.actuator_actrange[a])
            falling, rising = clipped(rate, (-np.inf, 0)), clipped(rate, (0, np.inf))
            rate = where(lower, state, falling, 0) + where(state, upper, rising, 0)
            activation = clipped(state, (lower, upper))
            if not lower <= 0 <= upper:
                self.initial[state.name] = lower if lower > 0 else upper
        self.parts.append(Rate(state, rate if d.has_flag("actuation") else 0))
        return activation

    def _clamped_forces(self) -> dict[int, sp.Expr]:
        """Return the force of each that is enabled, within its tendon's range and its own."""
        d, m = self._document, self._document.m
        forces, on_tendon = {}, defaultdict(list)
        for a, read in self._read.items() if d.has_flag("actuation") else ():
            group, target = int(m.actuator_group[a]), m.actuator_trnid[a, 0]
            if not (0 <= group <= 30 and m.opt.disableactuator >> group & 1):
                forces[a] = read.force
                is_tendon = d.option("mjtTrn", m.actuator_trntype[a]) == "tendon"
                if is_tendon and m.tendon_actfrclimited[target]:
                    on_tendon[target].append(a)
            elif m.actuator_forcelimited[a] and np.clip(0, *m.actuator_forcerange[a]):
                forces[a] = sp.S.Zero  # MuJoCo clamps even that.
        for tendon, members in on_tendon.items():  # They share the range in proportion.
            total = sp.Add(*(forces[a] for a in members))
            lower, upper = numbers(m.tendon_actfrcrange[tendon])
            scale = where(total, lower, lower / total, where(upper, total, upper / total, 1))
            forces |= {a: forces[a] * scale for a in members}
        for a in forces:
            if m.actuator_forcelimited[a]:
                forces[a] = clipped(forces[a], m.actuator_forcerange[a])
        return forces

    def _joint_saturations(self, forces: dict[int, sp.Expr]) -> Iterator[Actuator]:
        """Yield the efforts that take back what exceeds a joint's `actuatorfrcrange`."""
        d, m = self._document, self._document.m
        for j in indices(m.jnt_actfrclimited) if d.has_flag("actuation") else ():
            joint = self._tree.joints[j]
            moments = {a: self._read[a].transmission.moments.get(j, 0) for a in forces}
            if None in moments.values():
                d.leave_out("the actuatorfrcrange of", joint.name)
                continue
            total = sp.Add(*(moment * forces[a] for a, moment in moments.items()))
            total += actuated_lift(d, self._tree, j, joint.q)
            if total != 0 or np.clip(0, *m.jnt_actfrcrange[j]):
                excess = total - clipped(total, m.jnt_actfrcrange[j])
                yield Actuator(d.claim(f"{joint.name}_saturation"), joint, -excess)
