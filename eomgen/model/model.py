"""A model: named parts, gravity, and optional nominal values."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import numpy as np
import sympy as sp

from eomgen.errors import LimitError, ModelError, UnknownNameError, did_you_mean, listed, warn
from eomgen.model import coercion
from eomgen.model.attachment import Attachment, differing
from eomgen.model.bodies import Body, FrameLike
from eomgen.model.bodies import frame as as_frame
from eomgen.model.coercion import VectorLike
from eomgen.model.entries import Addable, Entries, names_in, symbols_in
from eomgen.model.joints import Joint
from eomgen.model.overview import levels, overview
from eomgen.model.symbols import State, check_name, name_of
from eomgen.notation.displayed import MAX_SHOWN, Displayed, Document
from eomgen.notation.documents import Heading
from eomgen.numerics.labels import by_label

MAX_BODIES = 5000

Kind = TypeVar("Kind")


class Model(Displayed):
    """A multibody system: named parts and gravity. Build it up with `add`.

    `model[name]` is the part with that name or, failing that, the body. Symbols in the parts become
    the model's parameters.

    Parameters
    ----------
    name : str
    gravity : 3-vector, default (0, 0, 0)
        The acceleration of free fall, in ground axes, in m/s².
    values : mapping, optional
        The parameters' nominal values, by symbol or name.
    initial : mapping, optional
        A starting state, by symbol or name. It may hold expressions in the parameters.
    independent : sequence of symbols or names, optional
        The coordinates and speeds that constraints leave free.

    Examples
    --------
    >>> m, l, g = sp.symbols("m l g", positive=True)
    >>> model = eg.Model("pendulum", gravity=(0, -g, 0), values={m: 1, l: 2, g: 9.81})
    >>> model.add(eg.Revolute("theta", eg.ground, eg.Body("bob", m, (0, -l, 0)), axis="z"))
    >>> eom = eg.derive(model)
    >>> eom.mass_matrix[0], eom.forcing[0]
    (l**2*m, -g*l*m*sin(theta(t)))
    """

    def __init__(
        self,
        name: str,
        gravity: VectorLike = (0, 0, 0),
        values: Mapping[Any, Any] | None = None,
        initial: Mapping[Any, Any] | None = None,
        independent: Iterable[Any] | None = None,
    ) -> None:
        self.name = check_name(name, "Model")
        self.gravity = gravity
        self.values, self.initial, self.independent = values, initial, independent
        self.source: object = None  # The file that it was read from, if it can be saved back.
        self._set_aside = Entries({}, {}, {})  # Those of removed parts, which may come back.
        self._parts: dict[str, Addable] = {}
        self._parent_joints: dict[str, Joint] = {}  # By the name of each one's child body.

    @property
    def gravity(self) -> sp.ImmutableMatrix:
        """The acceleration of free fall, in ground axes."""
        return self._gravity

    @gravity.setter
    def gravity(self, value: VectorLike) -> None:
        what = f"The gravity of Model {self.name!r}"
        self._gravity = coercion.constant(coercion.vector(value, what), what)

    @property
    def values(self) -> dict[Any, Any]:
        """The parameters' nominal values, by symbol or name."""
        return self._values

    @values.setter
    def values(self, given: Mapping[Any, Any] | None) -> None:
        self._values = _as_dict(given, f"The `values` of Model {self.name!r}")

    @property
    def initial(self) -> dict[Any, Any]:
        """The starting state, by symbol or name."""
        return self._initial

    @initial.setter
    def initial(self, given: Mapping[Any, Any] | None) -> None:
        self._initial = _as_dict(given, f"The `initial` of Model {self.name!r}")

    @property
    def independent(self) -> tuple[str, ...] | None:
        """The names of the coordinates and speeds that constraints leave free."""
        return self._independent

    @independent.setter
    def independent(self, given: Iterable[Any] | None) -> None:
        if given is not None and (isinstance(given, str) or not np.iterable(given)):
            given = [given]
        self._independent = None if given is None else tuple(map(name_of, given))

    @property
    def parts(self) -> tuple[Addable, ...]:
        """Everything added, in order."""
        return tuple(self._parts.values())

    @property
    def joints(self) -> tuple[Joint, ...]:
        """The joints, in the order added, with those that close loops."""
        return self.parts_of(Joint)

    @property
    def bodies(self) -> tuple[Body, ...]:
        """The bodies, in the order of their joints. The ground is not among them."""
        return tuple(joint.child.body for joint in self._parent_joints.values())

    def parts_of(self, kind: type[Kind]) -> tuple[Kind, ...]:
        """Return the parts of one class, in order."""
        return tuple(part for part in self._parts.values() if isinstance(part, kind))

    def add(self, *parts: Addable) -> None:
        """Add parts, in any order. If one is refused, none is added.

        Parameters
        ----------
        *parts : part, Input or Definition
            Joints, loads, constraints, couplings, speeds, markers, inputs and rates. A body enters
            with its joint, and a State with its Rate.

        Raises
        ------
        ModelError
            If a name is taken, or a body would be the child of two joints that close no loop.
        """
        added: dict[str, Addable] = {}
        parent_joints: dict[str, Joint] = {}
        faults = []
        for part in parts:
            if not isinstance(part, Addable):
                faults.append(_not_a_part(part))
                continue
            if part.name in self._parts or part.name in added:
                faults.append(
                    f"Two parts are named {part.name!r}. Rename one, or add it only once."
                )
            elif isinstance(part, Joint) and not part.closes_loop:
                name = part.child.body.name
                if other := self._parent_joints.get(name) or parent_joints.get(name):
                    faults.append(_second_parent(part, other))
                elif name == "ground":
                    faults.append("Only eomgen.ground may be named 'ground'. Rename that body.")
                parent_joints[name] = part
            added[part.name] = part
        if faults:
            raise ModelError("\n".join(faults))
        if len(self._parent_joints) + len(parent_joints) > MAX_BODIES:
            raise LimitError(f"A model holds at most {MAX_BODIES} bodies. Merge or remove some.")
        self._parts |= added
        self._parent_joints |= parent_joints
        if any(self._set_aside):
            back, self._set_aside = self._set_aside.split(names_in(parts))
            self._entries = self._entries.with_defaults(back)

    def attach(self, other: Model, frame: FrameLike, prefix: str = "") -> None:
        """Add a copy of another model, with its ground at a frame of this one.

        All that it measures from its ground is then measured from that frame. This model's gravity
        acts on it, and not its own. If any part is refused, none is added.

        Parameters
        ----------
        other : Model
            Its `values`, `initial` and `independent` come with it.
        frame : Frame or Body
        prefix : str, default ""
            Goes before the names of its parts, bodies, coordinates, inputs and states, and of its
            parameters unless this model has a value for them already.

        Examples
        --------
        >>> model, cart = eg.Model("twins", gravity=(0, -9.81, 0)), eg.Body("cart", mass=5)
        >>> model.add(eg.Prismatic("x", eg.ground, cart, axis="x"))
        >>> model.attach(eg.models.load("bar_pendulum"), cart.at(-1), "left_")
        >>> model.attach(eg.models.load("bar_pendulum"), cart.at(1), "right_")
        >>> list(eg.derive(model).q)
        [x(t), left_theta(t), right_theta(t)]
        """
        if not isinstance(other, Model):
            raise ModelError(f"attach() needs a Model first, and then a frame, not {other!r:.200}.")
        if not isinstance(prefix, str):
            raise ModelError(f"The `prefix` of attach() must be text, not {prefix!r:.200}.")
        own = {x.name: x for x in symbols_in(self.parts) | self.gravity.free_symbols if x.is_Symbol}
        shared = {
            name_of(k): own.get(name_of(k), k if isinstance(k, sp.Symbol) else None)
            for k in self.values
        }
        copied = Attachment(
            as_frame(frame, "The `frame` of attach()"), prefix, shared, other.bodies
        )
        entries = copied.entries(other._entries)
        parts = [*map(copied, other.parts)]
        if taken := [x.name for x in (*parts, *map(copied, other.bodies)) if x.name in self]:
            raise ModelError(f"Both models have {listed(taken)}. Give attach() another `prefix`.")
        used = names_in(self.parts) & names_in(other.parts)
        self.add(*parts)
        if clashes := [name for name in differing(self.values, other.values) if name in used]:
            warn(
                f"Both models use {listed(clashes)}, with different values, and {other.name!r} now "
                f"has those of {self.name!r}. To keep them apart, give a `prefix`, and set those "
                f"of {self.name!r} only after attach()."
            )
        if entries.independent:
            self.independent = self.independent or ()
        self._entries = self._entries.with_defaults(entries)
        if any(other.gravity) and not any(self.gravity):
            warn(f"{other.name!r} had gravity, and {self.name!r} has none. Set its .gravity.")

    def remove(self, *names: str) -> None:
        """Remove parts by name. A joint takes its child body with it, unless it closes a loop.

        What `values`, `initial` and `independent` say of those parts alone goes too. It comes back
        if a part is added that has the same parameter or state.

        Parameters
        ----------
        *names : str
            The parts' names. Other parts that refer to them are not removed.

        Raises
        ------
        UnknownNameError
            If a name is no part's. Nothing is then removed.
        """
        for name in names:
            if isinstance(name, list | tuple):
                raise UnknownNameError("Parts are removed one by one: write model.remove(*names).")
            if isinstance(name, Addable):
                raise UnknownNameError(f"Parts are removed by name: write remove({name.name!r}).")
            if not isinstance(name, str) or name not in self._parts:
                hint = did_you_mean(name, self._parts)
                if name in self:
                    joint = self._parent_joints[name]
                    hint = f" To remove that body, remove its joint {joint.name!r}."
                raise UnknownNameError(f"Model {self.name!r} has no part named {name!r}.{hint}")
        unused = names_in(self._parts[name] for name in names) & self._entries.names
        self._parts = {name: part for name, part in self._parts.items() if name not in names}
        if unused:
            unused -= names_in(self.parts) | set(map(name_of, self.gravity.free_symbols))
            gone, self._entries = self._entries.split(self._entries.unneeded(unused))
            self._set_aside = gone.with_defaults(self._set_aside)
        self._parent_joints = {
            b: joint for b, joint in self._parent_joints.items() if joint.name not in names
        }

    def copy(self) -> Model:
        """Return a model with the same parts, which can be changed independently of this one."""
        duplicate: Model = copy.copy(self)
        duplicate.values, duplicate.initial = self.values, self.initial
        duplicate._parts, duplicate._parent_joints = dict(self._parts), dict(self._parent_joints)
        return duplicate

    def __getitem__(self, name: str) -> Any:
        """Return the part with this name or, if there is none, the body."""
        if name in self:
            return (
                self._parts[name] if name in self._parts else self._parent_joints[name].child.body
            )
        hint = did_you_mean(name, [*self._parts, *self._parent_joints])
        raise UnknownNameError(f"Model {self.name!r} has no part or body named {name!r}.{hint}")

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and (name in self._parts or name in self._parent_joints)

    __iter__ = None  # Otherwise Python would iterate by calling model[0].

    def __repr__(self) -> str:
        return f"<Model {self.name!r}: {len(self._parent_joints)} bodies, {len(self._parts)} parts>"

    @property
    def _entries(self) -> Entries:
        return Entries(self.values, self.initial, dict.fromkeys(self.independent or ()))

    @_entries.setter
    def _entries(self, entries: Entries) -> None:
        self.values, self.initial = entries.values, entries.initial
        if self.independent is not None:
            self.independent = entries.independent

    def _document(self) -> Document:
        q = [x for joint in self.joints[:MAX_SHOWN] for x in joint.coordinates]
        return Document(
            [Heading(self.name, 2), *overview(self, MAX_SHOWN)], levels(q, ()), rounds=True
        )


def _as_dict(given: Any, what: str) -> dict[Any, Any]:
    try:
        return {} if given is None else dict(by_label(given))
    except (TypeError, ValueError):
        raise ModelError(
            f"{what} must map names or symbols to values, not {given!r:.200}."
        ) from None


def _not_a_part(value: object) -> str:
    if isinstance(value, Body):
        return f"{value.title} enters a model with its joint. Add a joint with it as the child."
    if isinstance(value, State):
        return f"State {value.name!r} enters a model with its equation. Add Rate(state, ...)."
    if isinstance(value, list | tuple):
        return "Parts are added one by one: write model.add(*parts)."
    return f"{value!r} is not a part. Add joints, loads, constraints, inputs and rates."


def _second_parent(joint: Joint, other: Joint) -> str:
    body = joint.child.body
    if other.child.body is not body:
        return f"Two bodies are named {body.name!r}. Rename one."
    return (
        f"{body.title} is the child of both {other.name!r} and {joint.name!r}. "
        "To close a loop, pass closes_loop=True to one of them."
    )
