"""Rotation matrices, which map child axes to parent axes."""

from eomgen.graph.nodes import Scalar, divide
from eomgen.spatial.vectors import IDENTITY, Matrix, Vector


def about_axis(axis: Vector, cosine: Scalar, sine: Scalar) -> Matrix:
    """Return the right-handed turn about a unit axis (Rodrigues)."""
    along = Matrix.outer(axis, axis)
    return along + (IDENTITY - along).scaled(cosine) + Matrix.skew(axis).scaled(sine)


def from_quaternion(w: Scalar, x: Scalar, y: Scalar, z: Scalar) -> Matrix:
    """Return the rotation of a quaternion of any length."""
    v = Vector(x, y, z)
    scale = divide(2, w * w + v.dot(v))
    return IDENTITY + (Matrix.skew(v * w) + Matrix.skew_squared(v)).scaled(scale)


def rotate_tensor(R: Matrix, A: Matrix, symmetric: bool = False) -> Matrix:
    """Return R A Rᵀ. A turn about a coordinate axis takes half the operations of the product."""
    r, a = [list(row) for row in R], [list(row) for row in A]
    for k in range(3):
        i, j = (k + 1) % 3, (k + 2) % 3
        c, s = r[i][i], r[j][i]
        if r[k][k] == 1 and r[k][i] == r[k][j] == 0 and c != 0 and s != 0:
            # The block in the plane keeps its trace and its skew part.
            difference, total = a[i][i] - a[j][j], a[i][j] + a[j][i]
            if symmetric:
                shift = s * s * difference + 2 * (c * s) * a[i][j]
                a[i][j] = a[j][i] = c * s * difference + (1 - 2 * (s * s)) * a[i][j]
            else:
                shift = s * s * difference + c * s * total
                shear = c * s * difference - s * s * total
                a[i][j], a[j][i] = a[i][j] + shear, a[j][i] + shear
            a[i][i], a[j][j] = a[i][i] - shift, a[j][j] + shift
            a[i][k], a[j][k] = c * a[i][k] - s * a[j][k], s * a[i][k] + c * a[j][k]
            a[k][i], a[k][j] = c * a[k][i] - s * a[k][j], s * a[k][i] + c * a[k][j]
            return Matrix.of(entry for row in a for entry in row)
    product = R * A * R.T
    return product.symmetric() if symmetric else product
