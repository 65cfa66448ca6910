"""Left and right, as the names of coordinates, bodies and muscles tell them."""

import re

SIDES = ("left", "right")
_WORD = re.compile(r"(?<![^\W_])(l|r|left|right)(?![^\W_])", re.IGNORECASE)


def side_of(name: str) -> str | None:
    """Return the side that a name holds, or is."""
    return split_side(f"_{name}")[1]


def split_side(name: str) -> tuple[str, str | None]:
    """Return a name such as "hip_r_moment" without its side, and that side if it has one."""
    words = list(_WORD.finditer(name))
    if not words or words[-1][0] == name:
        return name, None
    start, end = words[-1].span()
    rest = name[: start - 1] + name[end:] if start else name[end + 1 :]
    return rest, "left" if name[start] in "lL" else "right"
