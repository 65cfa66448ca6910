"""Changing some properties of an .osim file, and leaving every other byte as it was."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from xml.etree.ElementTree import Element
from xml.sax.saxutils import quoteattr

import numpy as np
from numpy.typing import ArrayLike

from eomgen.formats.opensim.document import OsimDocument
from eomgen.formats.opensim.properties import element_name, kind, numbers_of
from eomgen.formats.opensim.source import OsimSource
from eomgen.formats.xml import xml_text
from eomgen.model.bodies import Body

# A tag, after the things that only look like one.
_MARKUP = re.compile(
    r"""<!--.*?-->|<!\[CDATA\[.*?\]\]>|<[?!].*?>|<(/?)([^\s/>]+)(?:[^>"']|"[^"]*"|'[^']*')*>""",
    re.DOTALL,
)
_ENCODING = re.compile(r"""\A(<\?xml[^>]*encoding=["'])(?!utf-8)[\w-]+""", re.IGNORECASE)
_NAME = re.compile(r"""\sname\s*=\s*(?:"[^"]*"|'[^']*')""")


@dataclass(eq=False)
class _Text:
    """An element as it is written: its two tags, and the text and elements between them."""

    tag: str
    start: str
    inside: list[str | _Text] = field(default_factory=list)
    end: str = ""
    parent: _Text | None = None

    @property
    def children(self) -> list[_Text]:
        return [part for part in self.inside if isinstance(part, _Text)]

    def child(self, tag: str) -> _Text:
        """Return the element with this tag, which is added if there is none."""
        found = next((x for x in self.children if x.tag.casefold() == tag.casefold()), None)
        return found or self.append(_Text(tag, f"<{tag}>", [], f"</{tag}>"))

    def append(self, new: _Text) -> _Text:
        indent, above = "", self.parent
        while above and above.parent:
            indent, above = indent + "\t", above.parent
        if self.inside and isinstance(self.inside[-1], str):
            self.inside[-1] = self.inside[-1].rstrip(" \t\r\n")
        self.inside += [f"\n{indent}\t", new, f"\n{indent}"]
        new.parent = self
        return new

    def written(self) -> Iterator[str]:
        stack: list[str | _Text] = [self]
        while stack:
            if isinstance(part := stack.pop(), str):
                yield part
            elif part.inside and part.start.endswith("/>"):
                stack += [f"</{part.tag}>", *part.inside[::-1], part.start[:-2].rstrip() + ">"]
            else:
                stack += [part.end, *part.inside[::-1], part.start]


def _parsed(text: str) -> _Text:
    """Split text that is known to be well formed."""
    top = current = _Text("", "")
    done = 0
    for tag in (found for found in _MARKUP.finditer(text) if found[2]):
        current.inside.append(text[done : tag.start()])
        done = tag.end()
        if tag[1]:
            current.end, current = tag[0], current.parent or top
        else:
            current.inside.append(new := _Text(tag[2], tag[0], parent=current))
            current = current if tag[0].endswith("/>") else new
    top.inside.append(text[done:])
    return top


class OsimEditor:
    """Edits are addressed by the elements of `document`, which stays as the file was."""

    def __init__(self, source: OsimSource) -> None:
        self._source = source
        self.document = document = OsimDocument(replace(source, symbolic=False))
        self.bodies = {element_name(x): x for x in document.of_kind("body")}
        if document.is_version_3:
            self.bodies.pop("ground", None)
        document.bodies = {name: Body(name) for name in self.bodies}
        text = xml_text(source.content)
        if text == source.content.decode(errors="replace"):  # So that a stray byte is kept too.
            text = source.content.decode(errors="surrogateescape")
        text = _ENCODING.sub(r"\1UTF-8", text)
        self._is_crlf = "\r\n" in text
        self._top = _parsed(text)
        self._texts: dict[Element, _Text] = {}
        pairs = [(document.root, self._top.children[0].child("Model"))]
        while pairs:
            element, written = pairs.pop()
            self._texts[element] = written
            pairs += zip(element, written.children, strict=False)  # Defaults come after these.

    def result(self) -> OsimSource:
        text = "".join(self._top.written())
        text = re.sub(r"\r?\n", "\r\n", text) if self._is_crlf else text
        return replace(self._source, content=text.encode(errors="surrogateescape"))

    def put(self, element: Element, tag: str, value: bool | str | ArrayLike) -> None:
        """Give a property a flag, some numbers, or text that is escaped already."""
        self._texts[element].child(tag).inside = [written(value)]

    def multiply(
        self, element: Element, tag: str, factors: ArrayLike, default: float | tuple[float, ...]
    ) -> None:
        """Multiply a property's numbers. `default` is what OpenSim takes if they are absent."""
        old = np.array(numbers_of(element, tag, np.size(default), tuple(np.ravel(default))))
        if (old * factors != old).any():
            self.put(element, tag, old * factors)

    def multiply_function(self, function: Element, factor: float) -> None:
        if kind(function) == "multiplierfunction":
            self.multiply(function, "scale", factor, 1)
        elif factor != 1:
            text, name = self._texts[function], element_name(function)
            label = f" name={quoteattr(name)}" if name else ""  # It says which property this is.
            inner = replace(text, start=_NAME.sub("", text.start))
            text.start, text.end = f"<MultiplierFunction{label}>", "</MultiplierFunction>"
            text.inside = ["<function>", inner, f"</function><scale>{written(factor)}</scale>"]

    def rename(self, element: Element, name: str) -> None:
        text = self._texts[element]
        rest = _NAME.sub("", text.start).removeprefix(f"<{text.tag}")
        text.start = f"<{text.tag} name={quoteattr(name)}{rest}"

    def add(
        self, owner: Element, within: str, tag: str, name: str, **values: bool | str | ArrayLike
    ) -> None:
        """Add an object. `within` leads to the list that holds it, as "MarkerSet/objects" does."""
        holder = self._texts[owner]
        for step in within.split("/"):
            holder = holder.child(step)
        new = holder.append(_Text(tag, f"<{tag} name={quoteattr(name)}>", [], f"</{tag}>"))
        for key, value in values.items():
            new.child(key).inside = [written(value)]

    def remove(self, element: Element) -> None:
        text = self._texts[element]
        assert text.parent is not None
        siblings = text.parent.inside
        i = siblings.index(text)
        before = siblings[i - 1]
        del siblings[i - (isinstance(before, str) and before.isspace()) : i + 1]


def written(value: bool | str | ArrayLike) -> str:
    if isinstance(value, bool | str):
        return str(value).lower() if isinstance(value, bool) else value
    return " ".join(repr(float(x) + 0.0).removesuffix(".0") for x in np.ravel(value))
