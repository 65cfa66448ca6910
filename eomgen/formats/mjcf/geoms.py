"""Geoms as shapes, and the pairs of them that may collide."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from eomgen.formats.mjcf.document import Document
from eomgen.formats.mjcf.expressions import numbers
from eomgen.formats.mjcf.tree import Tree
from eomgen.formats.reading import number
from eomgen.model import shapes
from eomgen.model.bodies import Frame
from eomgen.model.contact import Contact, can_collide
from eomgen.model.visuals import Visual

SHOWN_GROUPS = 3  # As in MuJoCo's viewer. Files put what only collides in later ones.
UNSET_COLOR = 0.5, 0.5, 0.5, 1  # A geom that has it takes its material's.
_MIXES = {"max": max, "min": min, "geometric": lambda a, b: np.sqrt(a * b)}


def primitive(d: Document, tree: Tree, g: int) -> shapes.Shape | None:
    """Return a geom's shape, unless it is a mesh, a height field or a distance field."""
    m, frame = d.m, _frame(d, tree, g)
    x, y, z = numbers(m.geom_size[g])
    match d.option("mjtGeom", m.geom_type[g]):
        case "plane":
            return shapes.Plane(frame, "z")
        case "sphere":
            return shapes.Sphere(frame, x)
        case "capsule":
            return shapes.Capsule(frame, x, 2 * y, "z")
        case "cylinder":
            return shapes.Cylinder(frame, x, 2 * y, "z")
        case "ellipsoid":
            return shapes.Ellipsoid(frame, x, y, z)
        case "box":
            return shapes.Box(frame, 2 * x, 2 * y, 2 * z)
    return None


def visuals(d: Document, tree: Tree) -> Iterator[Visual]:
    m, surface = d.m, cache(partial(_surface, d))
    for g in range(m.ngeom):
        color, kind = m.geom_rgba[g], d.option("mjtGeom", m.geom_type[g])
        if m.geom_matid[g] >= 0 and tuple(color) == UNSET_COLOR:
            color = m.mat_rgba[m.geom_matid[g]]
        if m.geom_group[g] < SHOWN_GROUPS and color[3] > 0:
            triangles = partial(surface, kind == "hfield", int(m.geom_dataid[g]))
            shape = primitive(d, tree, g) or shapes.Mesh(_frame(d, tree, g), triangles())
            name = d.claim(f"{d.label('geom', g)}_visual")
            yield Visual(name, shape, tuple(np.clip(color, 0, 1).tolist()))


def _frame(d: Document, tree: Tree, g: int) -> Frame:
    return tree.frame(d.m.geom_bodyid[g], d.m.geom_pos[g], d.m.geom_quat[g])


def _surface(d: Document, is_height_field: bool, i: int) -> shapes.Triangles:
    """Return a mesh or a height field as the compiler left it, in its geom's frame."""
    m = d.m
    if not is_height_field:
        vertices = m.mesh_vert[m.mesh_vertadr[i] :][: m.mesh_vertnum[i]]
        return shapes.Triangles(vertices, m.mesh_face[m.mesh_faceadr[i] :][: m.mesh_facenum[i]])
    rows, columns = m.hfield_nrow[i], m.hfield_ncol[i]
    x, y = np.meshgrid(np.linspace(-1, 1, columns), np.linspace(-1, 1, rows))
    z = m.hfield_data[m.hfield_adr[i] :][: x.size]
    corners = np.arange(x.size).reshape(x.shape)[:-1, :-1].reshape(-1, 1, 1)
    faces = corners + np.array([[0, 1, columns + 1], [0, columns + 1, columns]])
    vertices = np.column_stack([x.flat, y.flat, z]) * m.hfield_size[i, :3]
    return shapes.Triangles(vertices, faces.reshape(-1, 3))


def contacts(d: Document, tree: Tree) -> Iterator[Contact]:
    m, shape = d.m, cache(partial(primitive, d, tree))
    if not d.applies("contact"):
        return
    declared = {
        (min(pair), max(pair)): p
        for p, pair in enumerate(zip(m.pair_geom1.tolist(), m.pair_geom2.tolist(), strict=True))
    }
    for a, b in sorted({*declared, *_filtered_pairs(d)}):
        if {*tree.carriers(m.geom_bodyid[a])} == {*tree.carriers(m.geom_bodyid[b])}:
            continue
        names, p = [d.label("geom", g) for g in (a, b)], declared.get((a, b))
        kinds = [d.option("mjtGeom", kind) for kind in sorted(m.geom_type[[a, b]])]
        first, second = shape(a), shape(b)
        if first is None or second is None or not can_collide(first, second):
            if kinds != ["plane", "plane"]:  # MuJoCo has none either.
                d.leave_out("{}-{} contact, between".format(*kinds), " and ".join(names))
            continue
        dimensions, friction = _mixed(d, a, b) if p is None else (m.pair_dim[p], m.pair_friction[p])
        if d.has_flag("override"):
            friction = m.opt.o_friction
        for what, is_there in _unread(d, [a, b], p, dimensions, friction).items():
            if is_there:
                d.leave_out(f"the {what} of", *names)
        name = d.claim((p is not None and d.name("pair", p)) or "_".join(names), "contact")
        yield Contact(name, first, second, number(friction[0]) if dimensions > 1 else 0)


def _filtered_pairs(d: Document) -> Iterator[tuple[int, int]]:
    """Yield the pairs that MuJoCo tests without being told to."""
    m = d.m
    body, excluded = m.geom_bodyid.astype(np.int64), m.exclude_signature.astype(np.uint32)
    weld = m.body_weldid[body]
    parent = m.body_weldid[m.body_parentid[weld]]
    for a in range(m.ngeom):
        may = (m.geom_contype[a] & m.geom_conaffinity) | (m.geom_conaffinity[a] & m.geom_contype)
        may = (may != 0) & (weld != weld[a]) & ~np.isin((body[a] << 16) + body, excluded)
        if d.has_flag("filterparent") and weld[a]:
            may &= (parent != weld[a]) & (weld != parent[a]) | (weld == 0)
        yield from ((a, int(b)) for b in np.flatnonzero(may) if a < b)


def _mixed(d: Document, a: int, b: int) -> tuple[int, Any]:
    """Return the `condim` of two geoms' contact, and its friction along two tangents."""
    m = d.m
    if m.geom_priority[a] != m.geom_priority[b]:
        a = b = a if m.geom_priority[a] > m.geom_priority[b] else b
    mix: Any = _MIXES[d.option("mjtFricMix", m.opt.fricmix)]
    return max(m.geom_condim[[a, b]]), [mix(*m.geom_friction[[a, b], 0])] * 2


def _unread(
    d: Document, geoms: list[int], p: int | None, dimensions: int, friction: Any
) -> dict[str, Any]:
    m = d.m
    margin = m.geom_margin[geoms].any() if p is None else m.pair_margin[p]
    return {
        "torsional and rolling friction": dimensions > 3,
        "anisotropy of the friction": dimensions > 1 and friction[0] != friction[1],
        "contact margin": m.opt.o_margin if d.has_flag("override") else margin,
        "adhesion": m.geom_adhesion[geoms].any() if p is None else m.pair_adhesion[p],
        "surfacevel": m.geom_surfacevel[geoms].any(),
    }
