"""The properties of an object in any of OpenSim's XML files. Tags are matched in any case."""

import math
import os
import re
from pathlib import Path
from xml.etree.ElementTree import Element

from eomgen.files import PathLike
from eomgen.formats.reading import parse_numbers
from eomgen.formats.xml import fault, read_xml

_OLD_INFINITY = re.compile(r"1\.#INF0*", re.IGNORECASE)  # As old programs for Windows print it.


def kind(element: Element) -> str:
    return element.tag.casefold()


def element_name(element: Element) -> str:
    return element.get("name", "").strip()


def title(element: Element) -> str:
    return f"{element.tag} {element_name(element)!r}" if element_name(element) else element.tag


def child(element: Element, tag: str) -> Element | None:
    return next((item for item in element if kind(item) == tag.casefold()), None)


def items(element: Element, *tags: str) -> list[Element]:
    """Return what lies inside nested properties, or nothing if one is absent."""
    for tag in tags:
        if (inner := child(element, tag)) is None:
            return []
        element = inner
    return list(element)


def text_of(element: Element, tag: str) -> str:
    """Return a property's text, or "" where it is absent or unassigned."""
    found = child(element, tag)
    text = "" if found is None else (found.text or "").strip()
    return "" if text.casefold() == "unassigned" else text


def required(element: Element, tag: str) -> str:
    if not (text := text_of(element, tag)):
        raise fault(element, f"{title(element)} has no <{tag}>. Add it.")
    return text


def connectee(element: Element, *sockets: str) -> str:
    """Return what the first of some sockets names, or the plain property of an old file."""
    tags = [prefix + socket for prefix in ("socket_", "") for socket in sockets]
    return required(element, next((tag for tag in tags if text_of(element, tag)), tags[0]))


def flag(element: Element, tag: str, default: bool) -> bool:
    text = text_of(element, tag).casefold()
    if text not in ("", "true", "false", "1", "0"):
        raise fault(element, f"<{tag}> is {text!r}. Make it true or false.")
    return text in ("true", "1") if text else default


def is_enabled(element: Element) -> bool:
    switches = ("appliesForce", "isEnforced", "enabled")
    return not flag(element, "isDisabled", False) and all(flag(element, s, True) for s in switches)


def numbers_of(
    element: Element,
    tag: str,
    count: int | None,
    default: tuple[float, ...] | None = None,
    infinite: bool = False,
) -> tuple[float, ...]:
    """Return `count` numbers, or any number of them. Only with `infinite` may they be so."""
    if default is not None and not text_of(element, tag):
        return default
    text = required(element, tag)
    values = parse_numbers(_OLD_INFINITY.sub("inf", text.strip("()")))
    is_valid = all(math.isfinite(x) or (infinite and math.isinf(x)) for x in values)
    if not (values and is_valid and count in (None, len(values))):
        noun = "number" if infinite else "finite number"
        wanted = f"a {noun}" if count == 1 else f"{count or 'only'} {noun}s"
        raise fault(
            next(x for x in element if kind(x) == tag.casefold()),
            f"<{tag}> is {text[:60]!r}. Write {wanted}, with a point for decimals.",
        )
    return values


def number_of(element: Element, tag: str, default: float | None = None) -> float:
    return numbers_of(element, tag, 1, None if default is None else (default,))[0]


def positive(element: Element, tag: str, default: float | None = None) -> float:
    if (value := number_of(element, tag, default)) <= 0:
        raise fault(element, f"the <{tag}> of {title(element)} is {value}. Give one above 0.")
    return value


def section(path: PathLike, tag: str) -> Element:
    """Read a file, and return its element `tag`: the root, or one just inside it."""
    root = read_xml(path)
    found = root if kind(root) == tag.casefold() else child(root, tag)
    if found is None:
        held = next(iter(root), root).tag
        raise fault(root, f"this holds <{held}>. Give a file that holds <{tag}>.")
    return found


def applied(owner: Element, tag: str, path: PathLike) -> list[Element]:
    """Return the objects of a set, but those switched off. It may be in a file of its own."""
    if (found := child(owner, tag)) is None:
        return []
    if elsewhere := found.get("file", "").strip():
        found = section(_locate(elsewhere, path), tag)
    return [x for x in items(found, "objects") if flag(x, "apply", True)]


def file_of(element: Element, tag: str, path: PathLike, *others: Path) -> Path | None:
    """Return the file that a property names, from the folder of `path` or else from `others`."""
    text = text_of(element, tag)
    return _locate(text, path, *others) if text else None


def _locate(text: str, path: PathLike, *others: Path) -> Path:
    folder, written = Path(path).parent, Path(text.replace("\\", "/"))
    # OpenSim's GUI saves absolute paths, which go stale when the folder is copied.
    places = [*(x / written for x in (folder, *others)), folder / written.name]
    return next(filter(os.path.exists, places), places[0])
