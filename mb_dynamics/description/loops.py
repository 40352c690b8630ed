"""The <loop> tag."""

from collections.abc import Collection

from mb_dynamics.description.document import Document, Element
from mb_dynamics.model.mechanism import LinkFrame, Loop, LoopKind
from mb_dynamics.model.spatial import X_AXIS

_KINDS = {kind.value: kind for kind in LoopKind} | {"continuous": LoopKind.REVOLUTE}
_WITHOUT_AXIS = (LoopKind.SPHERICAL, LoopKind.FIXED)


def loop_kind(document: Document, element: Element) -> LoopKind:
    return _KINDS[document.choice(element, "type", "loop type", _KINDS)]


def read_loop(document: Document, element: Element, links: Collection[str]) -> Loop:
    kind = loop_kind(document, element)
    document.allow_only(element, ("name", "type"), ("predecessor", "successor", "axis", "axis2"))
    predecessor, successor = (
        _frame(document, document.child(element, tag), links)
        for tag in ("predecessor", "successor")
    )
    if predecessor.link == successor.link:
        raise document.error(element, f"both ends are on the link '{successor.link}'")
    axis = None if kind in _WITHOUT_AXIS else document.optional_child(element, "axis")
    axes = [X_AXIS if axis is None else document.direction(axis)]
    if kind is LoopKind.UNIVERSAL:
        axes.append(document.direction(document.child(element, "axis2")))
    return Loop(document.attribute(element, "name"), kind, predecessor, successor, *axes)


def _frame(document: Document, element: Element, links: Collection[str]) -> LinkFrame:
    document.allow_only(element, ("link",), ("origin",))
    return LinkFrame(document.choice(element, "link", "link", links), document.origin(element))
