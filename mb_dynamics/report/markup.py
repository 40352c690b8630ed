"""The pieces that a page is made of. They are trees, so a name can never turn into markup."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias
from xml.etree.ElementTree import Element, tostring

import numpy as np

Content: TypeAlias = Element | str

LIMIT_COLOR = "#c22f3d"
_PALETTE = (
    *("#0b6fb8", "#e07b1a", "#2a9158", "#8a56b5", "#17a2b0"),
    *("#8c5a3c", "#d160a5", "#66717d", "#9a9a1f", "#243b6b"),
)


def color(index: int) -> str:
    """None is red, which is kept for limits."""
    return _PALETTE[index % len(_PALETTE)]


def tag(name: str, kind: str = "", /, *contents: Content, **attributes: object) -> Element:
    """An element of the CSS class `kind`. Underscores in attributes become hyphens."""
    named = {key.replace("_", "-"): str(value) for key, value in attributes.items()}
    element = Element(name, named | ({"class": kind} if kind else {}))
    for content in contents:
        if isinstance(content, Element):
            element.append(content)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + content
        else:
            element.text = (element.text or "") + content
    return element


def html(element: Element) -> str:
    return tostring(element, encoding="unicode", method="html")


def note(text: str) -> Element:
    return tag("p", "note", text)


def caution(text: str) -> Element:
    return tag("p", "caution", sentence(text))


def absent(reason: object) -> Element:
    """What stands in the place of something that cannot be computed."""
    return tag("p", "absent", f"Not shown: {str(reason).rstrip('.')}.")


def sentence(text: str) -> str:
    """The first letter stays as it is, since it may be a name's."""
    return text.rstrip(".") + "."


def tile(label: str, value: str, detail: str = "", is_over: bool = False) -> Element:
    return tag("div", "tile" + " over" * is_over, label, tag("b", "", value), detail)


def table(
    caption: str, headings: Sequence[str], rows: Iterable[Sequence[Content]], kind: str = ""
) -> Element:
    """A cell is text, or a `td`. Each row's first names it."""
    head = tag("thead", "", tag("tr", "", *(tag("th", "", text) for text in headings)))
    body = tag("tbody")
    for name, *cells in rows:
        tagged = (tag("td", "", cell) if isinstance(cell, str) else cell for cell in cells)
        body.append(tag("tr", "", tag("th", "", name), *tagged))
    return tag("div", "scroll", tag("table", kind, tag("caption", "", caption), head, body))


def quantity(value: float, unit: str = "", digits: int = 4) -> str:
    if not np.isfinite(value):
        return "–"
    digits = max(digits, len(f"{abs(value):.0f}")) if abs(value) < 1e7 else digits
    return f"{value + 0.0:.{digits}g} {unit}".strip().replace("-", "−")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" + "s" * (count != 1)
