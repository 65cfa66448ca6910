"""Files of triangles: their coloured surfaces, and the mass properties of the solid inside."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eomgen.errors import FileError, import_extra
from eomgen.files import PathLike, file_name
from eomgen.formats.vtp import read_vtp
from eomgen.model.visuals import Color
from eomgen.numerics.arguments import positive
from eomgen.numerics.arrays import Array

PALETTE = 8  # A texture is drawn in so many flat colours.


class Surface(NamedTuple):
    """Triangles of one colour. Each row of `faces` holds the indices of three `vertices`."""

    vertices: Array
    faces: NDArray[np.int64]
    color: Color | None = None


class MassProperties(NamedTuple):
    """A solid's mass properties, in the order of `Body("link", *mass_properties(...))`.

    Attributes
    ----------
    mass : float
        In kg.
    com : ndarray, shape (3,)
        The mass centre, from the mesh's origin and in its axes, in m.
    inertia : ndarray, shape (3, 3)
        The tensor about the mass centre, in the mesh's axes, in kg m².
    """

    mass: float
    com: Array
    inertia: Array


def mass_properties(path: PathLike, density: float, scale: float = 1) -> MassProperties:
    """Compute the mass, mass centre and inertia of the uniform solid inside a closed mesh.

    It needs `pip install "eomgen[mesh]"`. Shells that overlap are counted twice.

    Parameters
    ----------
    path : str or path
        An STL, OBJ, PLY, OFF or glTF file.
    density : float
        In kg/m³.
    scale : float, default 1
        The file's unit of length, in m: 0.001 for millimetres.

    Returns
    -------
    MassProperties
        The `mass`, `com` and `inertia`, in the order that `Body` takes them.

    Raises
    ------
    FileError
        If the mesh cannot be read, has holes, or has inconsistent normals.
    """
    density, scale = positive(density, "`density`"), positive(scale, "`scale`")
    mesh = _closed(path)
    center = mesh.bounds.mean(axis=0)  # Far from the origin, the integrals would lose digits.
    mesh.apply_translation(-center)
    return MassProperties(
        float(mesh.volume * density * scale**3),
        (mesh.center_mass + center) * scale,
        mesh.moment_inertia * density * scale**5,
    )


def _in_utf8(path: PathLike, kind: str) -> BytesIO:
    """Replace any stray bytes in the part of a file that is text, such as in a solid's name."""
    content = Path(path).read_bytes()
    end = content.find(b"end_header") if kind == "ply" else len(content)
    if kind == "stl" and end == 84 + 50 * int.from_bytes(content[80:84], "little"):  # Binary.
        end = 0
    return BytesIO(content[:end].decode("utf-8-sig", errors="replace").encode() + content[end:])


@contextmanager
def _reading(path: PathLike) -> Iterator[dict[str, Any]]:
    """Yield the arguments of trimesh's loaders, and explain what goes wrong in one."""
    where, kind = repr(file_name(path)), Path(path).suffix[1:].casefold()
    if not Path(path).is_file():
        raise FileError(f"There is no file {where}. Check its name and folder.")
    try:
        if kind in ("obj", "off", "ply", "stl"):
            yield {"file_obj": _in_utf8(path, kind), "file_type": kind}
        else:
            yield {"file_obj": path}
    except Exception as error:  # Each of trimesh's readers fails in its own way.
        raise FileError(f"{where} cannot be read as a mesh: {error}. Save it as STL.") from error


def read_surfaces(path: PathLike) -> list[Surface]:
    """Return what a file shows. COLLADA's unit is applied and its up axis is not, as in ROS."""
    suffix = Path(path).suffix.casefold()
    if suffix == ".vtp":
        return [Surface(*read_vtp(path))]
    trimesh = import_extra("trimesh", "view")
    if suffix == ".dae":
        import_extra("collada", "view")
    with _reading(path) as source:
        resolver = trimesh.resolvers.FilePathResolver(path)  # For materials and textures.
        scene, found = trimesh.load_scene(**source, resolver=resolver, process=False), []
        for pose, name in (scene.graph[node] for node in scene.graph.nodes_geometry):
            if isinstance(mesh := scene.geometry[name], trimesh.Trimesh) and len(mesh.faces):
                unit = trimesh.units.unit_conversion(mesh.units, "m") if suffix == ".dae" else 1
                vertices = unit * trimesh.transform_points(mesh.vertices, pose)
                faces = np.asarray(mesh.faces)[:, :: -1 if np.linalg.det(pose) < 0 else 1]
                found += [Surface(vertices, faces[which], x) for x, which in _colors(mesh)]
    if not found or not all(np.isfinite(x.vertices).all() for x in found):
        raise FileError(f"{file_name(path)!r} holds no triangles, or is damaged. Save it as STL.")
    return found


def _colors(mesh: Any) -> Iterator[tuple[Any, Any]]:
    """Yield each colour of a mesh, with the faces that have it."""
    from PIL import Image

    material: Any = getattr(mesh.visual, "material", None)
    uv = getattr(mesh.visual, "uv", None)
    image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
    if mesh.visual.kind in ("face", "vertex"):
        colors = mesh.visual.face_colors
    elif image and uv is not None and len(uv) == len(mesh.vertices) and image.width > 2:
        colors = material.to_color(uv[mesh.faces].mean(axis=1))
    else:
        is_given = material is not None and material.name is not None and not image
        is_given |= getattr(material, "baseColorFactor", None) is not None
        # Exporters disagree on which end of COLLADA's transparency is opaque.
        yield (*(material.main_color[:3] / 255), 1.0) if is_given else None, slice(None)
        return
    few = Image.fromarray(np.array(colors[None, :, :3], np.uint8)).quantize(PALETTE)
    palette, chosen = np.reshape(few.getpalette() or [], (-1, 3)) / 255, np.asarray(few)[0]
    yield from (((*palette[k], 1.0), chosen == k) for k in np.unique(chosen))


def _closed(path: PathLike) -> Any:
    trimesh, where = import_extra("trimesh", "mesh"), repr(file_name(path))
    with _reading(path) as source:
        loaded = trimesh.load_mesh(**source, skip_materials=True)
        # Files repeat a vertex wherever its normal or texture jumps. This joins them again.
        mesh = trimesh.Trimesh(loaded.vertices, loaded.faces)
    if mesh.is_empty or not len(mesh.faces):
        raise FileError(f"{where} holds no triangles. Save the solid's surface as STL.")
    _, uses = np.unique(mesh.edges_sorted, axis=0, return_counts=True)
    if open_edges := int((uses % 2).sum()):
        raise FileError(
            f"{where} is not closed, so it has no inside: {open_edges} edges border a hole. "
            "Fill the holes in a mesh editor."
        )
    forward, backward = (
        np.unique(e, axis=0, return_counts=True) for e in (mesh.edges, mesh.edges[:, ::-1])
    )
    if not all(map(np.array_equal, forward, backward)):
        raise FileError(f"{where} has faces that point inward. Recalculate its normals.")
    with np.errstate(invalid="ignore", divide="ignore"):
        if mesh.volume < 0:  # Wholly inside out, as a mirrored part is.
            mesh.invert()
        if not mesh.volume > 1e-12 * mesh.scale**3:
            raise FileError(f"{where} encloses no volume. Give the surface a thickness.")
    return mesh
