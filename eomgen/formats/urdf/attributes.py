"""The children, text and numbers of a URDF element, each checked."""

from xml.etree.ElementTree import Element

from eomgen.formats.reading import parse_numbers
from eomgen.formats.xml import fault

LARGEST_NUMBER = 1e100  # Beyond this, products overflow.
_COUNTS = {
    1: "a finite number",
    3: "three finite numbers between spaces",
    4: "four finite numbers between spaces",
}


def required_child(element: Element, tag: str) -> Element:
    child = element.find(tag)
    if child is None:
        raise fault(element, f"this <{element.tag}> has no <{tag}>. Add it.")
    return child


def required_text(element: Element, key: str) -> str:
    if not element.get(key, "").strip():
        raise fault(element, f"this <{element.tag}> has no {key}. Add it.")
    return element.attrib[key]


def attribute_number(element: Element | None, key: str, default: float | None = None) -> float:
    if element is not None and default is None:
        required_text(element, key)
    return attribute_numbers(element, key, (default or 0,))[0]


def attribute_numbers(
    element: Element | None, key: str, default: tuple[float, ...]
) -> tuple[float, ...]:
    """Return as many finite numbers as `default` has."""
    if element is None or (text := element.get(key)) is None:
        return default
    values = parse_numbers(text)
    if len(values) != len(default) or not all(abs(x) < LARGEST_NUMBER for x in values):
        count = _COUNTS[len(default)]
        raise fault(
            element, f"the {key} of <{element.tag}> is {text!r}. Write {count}, such as 0.5."
        )
    return values
