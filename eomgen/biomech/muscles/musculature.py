"""A model's muscles along a measured motion: their force capacities and moment arms."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from eomgen.biomech.kinematics.pose_fit import chunks
from eomgen.biomech.kinematics.skeleton import Skeleton, joint_wrenches, nominal_value
from eomgen.biomech.kinematics.tree import unlocked_joints
from eomgen.dynamics.derivation import Derivation
from eomgen.errors import ArgumentError
from eomgen.graph.nodes import Scalar
from eomgen.kinematics.muscles import Contraction
from eomgen.model.loads import Actuator
from eomgen.model.model import Model
from eomgen.model.muscles import Muscle
from eomgen.numerics.arrays import Array

AEROBIC = 1.5  # The factor on heat in steady exercise.


class Fibers(NamedTuple):
    """Each is (frame, muscle), with the tendons rigid."""

    path_length: Array
    length: Array
    max_force: Array
    capacity: Array  # The active force at full activation.
    passive: Array


class Musculature:
    """The q and u here are those of inverse dynamics, which releases the model's locks."""

    def __init__(self, model: Model, backend: str) -> None:
        self.muscles = muscles_of(model)
        parts = *unlocked_joints(model), *_force_inputs(self.muscles)
        self.skeleton = Skeleton(model, backend, parts)
        self.min_activation = np.array(
            [nominal_value(model, m.min_activation) for m in self.muscles]
        )

    def fibers(self, q: Array, u: Array, time: Array) -> Fibers:
        found = self._contractions(q, u, time)
        return Fibers(*(found[name] for name in Fibers._fields))

    def moment_arms(self, q: Array, time: Array) -> Array:
        """Return (frame, speed, muscle): how fast each path shortens at each unit speed."""
        count = len(self.skeleton.speed_names)
        u = np.eye(count + 1, count)  # The last is rest, where only prescribed motion is left.
        arms = np.empty((len(q), count, len(self.muscles)))
        for frames in chunks(len(q)):
            rates = self._contractions(q[frames, None], u, time[frames, None])["lengthening"]
            arms[frames] = rates[:, -1:] - rates[:, :-1]
        return arms

    def _contractions(self, q: Array, u: Array, time: Array) -> dict[str, Array]:
        """One program serves fibres and moment arms, as deriving the paths is most of the work."""

        def build(d: Derivation) -> dict[str, Sequence[Scalar]]:
            each = [Contraction(d.motion, muscle, rigid=True) for muscle in self.muscles]
            rows = [
                (c.length, c.fiber_length, c.max_force, c.active_force(1), c.passive_force)
                for c in each
            ]
            fibers = dict(zip(Fibers._fields, zip(*rows, strict=True), strict=True))
            return {**fibers, "lengthening": d.motion.rate.each(c.length for c in each)}

        return self.skeleton.routine("contractions", "q u t", build).outputs(q, u, time)

    def metabolic_rates(
        self, q: Array, u: Array, time: Array, activations: Array, ideal: bool
    ) -> Array:
        """Return (frame, muscle), with the fibres' force in proportion to a steady activation."""

        def build(d: Derivation) -> list[Scalar]:
            each = (Contraction(d.motion, muscle, rigid=True) for muscle in self.muscles)
            return [
                c.metabolic_rate(AEROBIC, a, a * (1 if ideal else c.active_fraction(1)))
                for c, a in zip(each, d.variables.inputs, strict=True)
            ]

        run = self.skeleton.routine(("metabolic rates", ideal), "q u t inputs", build)
        return np.asarray(run(q, u, time, activations))

    def joint_reactions(self, q: Array, time: Array, forces: Array, axes: str) -> Array:
        """Return (frame, 2 × joint, 3): what the muscles add to each joint's force and moment."""
        build = partial(joint_wrenches, axes)
        run = self.skeleton.routine(f"reactions in {axes}", "q u udot t inputs", build)
        rest = np.zeros(len(self.skeleton.speed_names))
        pulling, slack = (run(q, rest, rest, time, inputs) for inputs in (-forces, None))
        return np.asarray(pulling - slack).reshape(len(q), -1, 3)


def muscles_of(model: Model) -> tuple[Muscle, ...]:
    if not (muscles := model.parts_of(Muscle)):
        raise ArgumentError(
            f"Model {model.name!r} has no muscles. Add some, or use load_osim(path, muscles=True)."
        )
    return muscles


@dataclass(frozen=True, eq=False, repr=False)
class _ForceInput(Actuator):
    """A muscle whose force is an input. Its `constants` keep the muscle's parameters in."""

    constants: tuple[Any, ...] = ()


@lru_cache(maxsize=8)  # The same parts again find the same compiled code.
def _force_inputs(muscles: Sequence[Muscle]) -> tuple[_ForceInput, ...]:
    names = [x.name for x in fields(Muscle) if x.name not in ("on", "activation", "excitation")]
    return tuple(
        _ForceInput(m.name, m.on, constants=tuple(getattr(m, name) for name in names))
        for m in muscles
    )
