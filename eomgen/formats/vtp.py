"""VTK's PolyData files in ASCII, which OpenSim's bones are."""

from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from eomgen.files import PathLike
from eomgen.formats.xml import fault, read_xml
from eomgen.numerics.arrays import Array


def read_vtp(path: PathLike) -> tuple[Array, NDArray[np.int64]]:
    """Return the vertices, and the triangles of the polygons and strips."""
    root = read_xml(path)
    vertices, faces = np.zeros((0, 3)), list[tuple[int, int, int]]()
    try:
        for piece in root.iter("Piece"):
            first = len(vertices)
            for cell in _cells(piece, "Polys", first):
                faces += [(cell[0], cell[i], cell[i + 1]) for i in range(1, len(cell) - 1)]
            for cell in _cells(piece, "Strips", first):  # Every other triangle is turned over.
                steps = range(len(cell) - 2)
                faces += [(cell[i + i % 2], cell[i + 1 - i % 2], cell[i + 2]) for i in steps]
            points = _array(piece.find("Points/DataArray"), float).reshape(-1, 3)
            vertices = np.vstack([vertices, points])
    except (ValueError, OverflowError) as error:
        raise fault(root, f"an array cannot be read: {error}. Save it as STL.") from None
    if not faces or not 0 <= np.min(faces) <= np.max(faces) < len(vertices):
        raise fault(root, "this holds no polygons, or lacks their points. Save it as STL.")
    if not np.isfinite(vertices).all():
        raise fault(root, "some points are not finite. Save it as STL.")
    return vertices, np.array(faces)


def _cells(piece: Element, tag: str, first: int) -> list[list[int]]:
    indices, ends = (
        _array(piece.find(f"{tag}/DataArray[@Name='{name}']"), int)
        for name in ("connectivity", "offsets")
    )
    return [cell.tolist() for cell in np.split(indices + first, ends)[:-1]]


def _array(element: Element | None, kind: type) -> NDArray[Any]:
    if element is None:
        return np.zeros(0, kind)
    if element.get("format", "ascii") != "ascii":
        raise fault(element, "this array is binary. Save the file in ASCII, as OpenSim needs it.")
    return np.array((element.text or "").split(), kind)
