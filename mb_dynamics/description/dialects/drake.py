"""Drake's ball constraints."""

from collections.abc import Iterator

from mb_dynamics.description.document import Document, Element, children
from mb_dynamics.description.writing import remove
from mb_dynamics.model.mechanism import LinkFrame, Loop, LoopKind, Mechanism
from mb_dynamics.model.spatial import Pose

_BALL = "drake:ball_constraint"
_BUSHING = "drake:linear_bushing_rpy"


def loops(document: Document, tree: Mechanism) -> Iterator[tuple[Loop, Element]]:
    if bushings := children(document.root, _BUSHING):
        document.warn(
            bushings[0],
            f"a bushing is a spring, not a loop, so all {len(bushings)} are ignored; "
            "write a <loop> for each one that stands for a joint",
        )
    names: dict[str, int] = {}
    for element in children(document.root, _BALL):
        first = _frame(document, element, tree, "body_A", "p_AP")
        second = _frame(document, element, tree, "body_B", "p_BQ")
        name = element.get("name") or f"{first.link}-{second.link}"
        names[name] = count = names.get(name, 0) + 1
        name += f"-{count}" if count > 1 else ""
        yield Loop(name, LoopKind.SPHERICAL, first, second), element
        remove(element)


def _frame(
    document: Document, element: Element, tree: Mechanism, body: str, point: str
) -> LinkFrame:
    link = document.choice(document.child(element, f"{_BALL}_{body}"), "name", "link", tree.links)
    position = document.numbers(document.child(element, f"{_BALL}_{point}"), "value", 3)
    return LinkFrame(link, Pose(position=position))
