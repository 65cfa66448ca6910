"""A compiled file as it is being read: its names, its flags, and what is left out."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from eomgen.formats.mjcf.parser import Compiled
from eomgen.formats.reading import Omissions
from eomgen.model.symbols import t


class Document:
    """`m` is the mjModel. Elements are told by a kind, such as "joint", and an index."""

    def __init__(self, compiled: Compiled) -> None:
        self.m, self._mujoco = compiled.m, compiled.mujoco
        self.taken = {t.name}  # MJCF has names for each kind, and a model has one set.
        self.omissions = Omissions()

    def name(self, kind: str, i: int) -> str:
        """Return an element's name in the file, which may be empty."""
        given = self._mujoco.mj_id2name(self.m, self._mujoco.mju_str2Type(kind), int(i))
        return given if given and given.strip() else ""

    def label(self, kind: str, i: int) -> str:
        """Return its name or, if it has none, its kind and index."""
        return self.name(kind, i) or f"{kind}{i}"

    def claim(self, name: str, kind: str = "", endings: Sequence[str] = ()) -> str:
        """Take a name, with `kind` after it if that is needed to make it and its `endings` new."""
        name_with_kind = f"{name}_{kind}" if kind else name
        for count in range(len(self.taken) + 2):
            new = (name, name_with_kind)[count] if count < 2 else f"{name_with_kind}_{count}"
            if self.taken.isdisjoint(wanted := [new, *(f"{new}_{x}" for x in endings)]):
                break
        self.taken.update(wanted)
        return new

    def option(self, enumeration: str, value: int) -> str:
        """Return the word for a value of one of MuJoCo's enumerations: "hinge" for mjJNT_HINGE."""
        return str(getattr(self._mujoco, enumeration)(int(value)).name.split("_", 1)[1].lower())

    def has_flag(self, flag: str) -> bool:
        """Say whether an attribute of <flag> is enabled."""
        if bit := getattr(self._mujoco.mjtEnableBit, f"mjENBL_{flag.upper()}", None):
            return bool(self.m.opt.enableflags & int(bit))
        bit = getattr(self._mujoco.mjtDisableBit, f"mjDSBL_{flag.upper()}")
        return not self.m.opt.disableflags & int(bit)

    def applies(self, constraint_flag: str) -> bool:
        """Say whether the flags leave a kind of constraint on."""
        return self.has_flag("constraint") and self.has_flag(constraint_flag)

    def leave_out(self, what: str, *owners: str) -> None:
        self.omissions.add(what, *owners)

    def leave_out_of(self, what: str, kind: str, where: Iterable[Any]) -> None:
        """Note that `what` is left out of each element of a kind for which `where` is not zero."""
        if owners := [self.label(kind, i) for i, x in enumerate(where) if np.any(x)]:
            self.leave_out(what, *owners)
