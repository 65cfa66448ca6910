"""Bodies, joints and sites."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import sympy as sp

from eomgen.formats.mjcf.document import Document
from eomgen.formats.mjcf.expressions import cleaned, exact, indices, numbers, rotation
from eomgen.formats.parameters import PAIRS, Parameters
from eomgen.formats.reading import number
from eomgen.model.bodies import Body, Frame, ground
from eomgen.model.joint_types import Ball, Free, Prismatic, Revolute, Weld
from eomgen.model.joints import Joint
from eomgen.model.loads import Force, Load, Torque
from eomgen.model.markers import Marker
from eomgen.numerics.arrays import Array

# What a joint's coordinates and speeds add to its name.
_TURNS = "qw", "qx", "qy", "qz", *Ball.speed_labels
_ENDINGS = {"ball": _TURNS, "free": ("x", "y", "z", "vx", "vy", "vz", *_TURNS)}


class Tree:
    """`bodies` and `joints` are by MuJoCo's indices. `parts` has the welds too, in order."""

    def __init__(self, document: Document, parameters: Parameters) -> None:
        self._document, self._parameters, m = document, parameters, document.m
        self._kinds = [document.option("mjtJoint", kind) for kind in m.jnt_type]
        self._joint_names = self._name_joints()
        self._body_names = self._name_bodies()
        document.taken.update(self._body_names)
        self.bodies = [ground, *map(self._body, range(1, m.nbody))]
        self.parts = [joint for b in range(1, m.nbody) for joint in self._joints_of(b)]
        self.joints: list[Any] = [joint for joint in self.parts if joint.coordinates]
        document.taken.update(parameters.values)

    def frame(self, body: int, position: Array, quaternion: Array | None = None) -> Frame:
        R = None if quaternion is None else exact(rotation(quaternion))
        x, y, z = cleaned(position)
        return self.bodies[body].at(x, y, z, R)

    def site(self, i: int) -> Frame:
        m = self._document.m
        return self.frame(m.site_bodyid[i], m.site_pos[i], m.site_quat[i])

    def markers(self) -> Iterator[Marker]:
        for i in range(self._document.m.nsite):
            if name := self._document.name("site", i):
                yield Marker(self._document.claim(name, "site"), self.site(i), label=name)

    def initial(self) -> dict[str, float]:
        """Return the pose in which the file is written: qpos0, where that is not neutral."""
        names = [q.name for joint in self.joints for q in joint.coordinates]
        return {k: x for k, x in zip(names, numbers(self._document.m.qpos0), strict=True) if x}

    def carriers(self, body: int) -> Iterator[int]:
        """Yield the joints between a body and the world."""
        m = self._document.m
        while body:
            yield from range(m.body_jntadr[body], m.body_jntadr[body] + m.body_jntnum[body])
            body = m.body_parentid[body]

    def generalized_force(
        self, name: str, joint: Joint, tau: Sequence[sp.Expr], in_parent: bool = False
    ) -> Iterator[Load]:
        """Yield the loads that give a Ball or Free joint's speeds these efforts."""
        claim, (*force, x, y, z) = self._document.claim, tau
        if any(f != 0 for f in force):
            yield Force(claim(f"{name}_force"), joint.child, force, against=joint.parent)
        if any(torque != 0 for torque in (x, y, z)):
            axes = joint.parent if in_parent else joint.child
            yield Torque(claim(f"{name}_torque"), joint.child, (x, y, z), axes, joint.parent)

    def _name_joints(self) -> list[str]:
        """Those with names of their own choose first."""
        d, names = self._document, {}
        for j in sorted(range(d.m.njnt), key=lambda j: not d.name("joint", j)):
            name = d.name("joint", j) or f"{d.label('body', d.m.jnt_bodyid[j])}_joint"
            kind = "joint" if d.name("joint", j) else ""
            names[j] = d.claim(name, kind, _ENDINGS.get(self._kinds[j], ("dot",)))
        return [names[j] for j in range(d.m.njnt)]

    def _name_bodies(self) -> list[str]:
        """A body may share its name with a joint."""
        d = self._document
        names = [ground.name, *(d.name("body", b) for b in range(1, d.m.nbody))]
        d.taken.update(names)
        for b, name in list(enumerate(names))[1:]:
            if name in ("", ground.name):
                names[b] = d.claim(d.label("body", b), "body")
        return names

    def _body(self, b: int) -> Body:
        m, name, p = self._document.m, self._body_names[b], self._parameters
        R = rotation(m.body_iquat[b])
        upper = cleaned((R * m.body_inertia[b] @ R.T)[np.triu_indices(3)])
        I = p.inertia(name, dict(zip(PAIRS, upper, strict=True)))
        mass, com = p.mass(name, number(m.body_mass[b])), p.com(name, cleaned(m.body_ipos[b]))
        return Body(name, mass, com, [list(row) for row in I])

    def _joints_of(self, b: int) -> Iterator[Joint]:
        """Several joints on one body act in turn, with a massless link between each two."""
        d, m, body = self._document, self._document.m, self.bodies[b]
        joints = range(m.body_jntadr[b], m.body_jntadr[b] + m.body_jntnum[b])
        if joints and self._kinds[joints[0]] == "free":  # Its coordinates hold the body's pose.
            yield Free(self._joint_names[joints[0]], ground, body, **self._armature(joints[0]))
            return
        position = self._parameters.vector(f"{body.name}_pos", cleaned(m.body_pos[b]))
        base = self.bodies[m.body_parentid[b]].at(*position, exact(rotation(m.body_quat[b])))
        if not joints:
            yield Weld(d.claim(f"{body.name}_weld"), base, body)
        origin = np.zeros(3)  # Of `base`, in the body.
        for j in joints:
            link = body if j == joints[-1] else Body(d.claim(f"{self._joint_names[j]}_link"))
            child = body.at(*cleaned(m.jnt_pos[j])) if link is body else link.origin
            yield self._joint(j, base.at(*cleaned(m.jnt_pos[j] - origin)), child)
            base, origin = child, m.jnt_pos[j]

    def _joint(self, j: int, anchor: Frame, child: Frame) -> Joint:
        """The parent's frame is moved back by `ref`, so that the coordinate is MuJoCo's."""
        m, name, options = self._document.m, self._joint_names[j], self._armature(j)
        if self._kinds[j] == "ball":
            return Ball(name, anchor, child, **options)
        axis, ref = m.jnt_axis[j], m.qpos0[m.jnt_qposadr[j]]
        if self._kinds[j] == "slide":
            parent = anchor.at(*cleaned(-ref * axis))
            return Prismatic(name, parent, child, cleaned(axis), **options)
        back = exact(rotation(np.array([np.cos(ref / 2), *-np.sin(ref / 2) * axis])))
        parent = anchor.at(rotation=back) if ref else anchor
        return Revolute(name, parent, child, cleaned(axis), **options)

    def _armature(self, j: int) -> dict[str, Any]:
        m = self._document.m
        own = m.dof_armature[m.jnt_dofadr[j]]
        total = number(own + reflected(self._document, "joint", j, m.actuator_armature))
        return {"armature": total} if total else {}


def reflected(document: Document, kind: str, i: int, values: Array) -> Any:
    """Sum some values of the actuators on a "joint" or "tendon", each times its gear squared."""
    m = document.m
    return sum(
        values[a] * m.actuator_gear[m.actuator_outadr[a], 0] ** 2
        for a in indices(m.actuator_trnid[:, 0] == i)
        if document.option("mjtTrn", m.actuator_trntype[a]).startswith(kind)
    )
