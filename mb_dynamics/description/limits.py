"""How large a description may be. Each limit is far above any real robot."""

from pathlib import Path

from mb_dynamics.core.errors import DescriptionError
from mb_dynamics.description.document import Document, Element, children

MOST_BYTES = 16 * 2**20
MOST_ELEMENTS = 200_000
DEEPEST_NESTING = 64
MOST_LINKS = 5000
#: Jacobians and freedoms are dense matrices, whose memory grows with the square of these two.
MOST_MOVING_JOINTS = 1000
MOST_LOOPS = 250
#: Of CPU time, and of bytes of memory.
MOST_XACRO_SECONDS, MOST_XACRO_MEMORY = 20, 2**30


def read_file(path: Path) -> bytes:
    with path.open("rb") as file:
        content = file.read(MOST_BYTES + 1)
    check_bytes(content, str(path))
    return content


def check_bytes(content: bytes, label: str) -> None:
    if len(content) > MOST_BYTES:
        raise DescriptionError(f"{label} is larger than the limit of {MOST_BYTES // 2**20} MiB")
    # Counted before parsing, since an element takes far more memory than its text.
    if content.count(b"<") - content.count(b"</") > MOST_ELEMENTS:
        raise DescriptionError(f"{label} has more than the limit of {MOST_ELEMENTS} elements")


def check_nesting(root: Element, label: str) -> None:
    level = [root]
    for _ in range(DEEPEST_NESTING):
        level = [child for element in level for child in element.iterchildren("*")]
    if level:
        raise DescriptionError(
            f"{label}:{level[0].sourceline}: elements nest deeper than the limit of "
            f"{DEEPEST_NESTING}"
        )


def check_counts(document: Document) -> None:
    root = document.root
    moving = [joint for joint in children(root, "joint") if joint.get("type") != "fixed"]
    for elements, most, kind in (
        (children(root, "link"), MOST_LINKS, "links"),
        (moving, MOST_MOVING_JOINTS, "moving joints"),
        (children(root, "coupling"), MOST_MOVING_JOINTS, "couplings"),
    ):
        if len(elements) > most:
            raise document.error(elements[most], f"there are more {kind} than the limit of {most}")


def check_loop_count(document: Document, count: int, element: Element) -> None:
    if count > MOST_LOOPS:
        raise document.error(element, f"there are more loops than the limit of {MOST_LOOPS}")
