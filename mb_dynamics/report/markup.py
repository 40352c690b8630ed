"""The elements of the page. They are built as trees, so names never become markup."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias
from xml.etree.ElementTree import Element, tostring

Content: TypeAlias = Element | str

NO_EFFORTS = "the efforts are not known; see the warning at the top of the page"


def tag(name: str, kind: str = "", /, *contents: Content, **attributes: object) -> Element:
    """Return an element of the CSS class `kind`. Underscores in attribute names become hyphens."""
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
    """Return a warning. It is not capitalized, since it may begin with a name."""
    return tag("p", "caution", text.rstrip(".") + ".")


def not_shown(reason: object) -> Element:
    """Return a placeholder that says why something could not be computed."""
    return tag("p", "absent", f"Not shown: {str(reason).rstrip('.')}.")


def tile(label: str, value: str, detail: str = "", is_over: bool = False) -> Element:
    return tag("div", "tile" + " over" * is_over, label, tag("b", "", value), detail)


def table(
    caption: str, headings: Sequence[str], rows: Iterable[Sequence[Content]], kind: str = ""
) -> Element:
    """Return a table. Each cell is text or a `td`, and the first of each row is its heading."""
    head = tag("thead", "", tag("tr", "", *(tag("th", "", text) for text in headings)))
    body = tag("tbody")
    for name, *cells in rows:
        tagged = (tag("td", "", cell) if isinstance(cell, str) else cell for cell in cells)
        body.append(tag("tr", "", tag("th", "", name), *tagged))
    return tag("div", "scroll", tag("table", kind, tag("caption", "", caption), head, body))


class Section(NamedTuple):
    contents: Sequence[Element]
    #: The section's key figures, which are shown at the top of the page.
    tiles: Sequence[Element] = ()
