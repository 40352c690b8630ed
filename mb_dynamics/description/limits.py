"""Limits on the size of a description. Each is far above what a real robot needs."""

from pathlib import Path

from mb_dynamics.core.errors import DescriptionError
from mb_dynamics.description.document import Document, Element, children

MAX_BYTES = 16 * 2**20
MAX_ELEMENTS = 200_000
MAX_DEPTH = 64
MAX_LINKS = 5000
#: Jacobians and their null spaces are dense, so memory grows with the square of these two.
MAX_MOVING_JOINTS = 1000
MAX_LOOPS = 250
#: Of an MJCF model. MuJoCo copies geoms in a time that grows with the square of their number.
MAX_FILES, MAX_GEOMS = 250, 20_000
#: The CPU time and the bytes of memory that xacro may use.
MAX_XACRO_SECONDS, MAX_XACRO_MEMORY = 20, 2**30


def read_file(path: Path) -> bytes:
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    check_bytes(content, str(path))
    return content


def check_bytes(content: bytes, label: str) -> None:
    if len(content) > MAX_BYTES:
        raise DescriptionError(f"{label} is larger than the limit of {MAX_BYTES // 2**20} MiB")
    # Count them before parsing, since an element takes far more memory than its text.
    if content.count(b"<") - content.count(b"</") > MAX_ELEMENTS:
        raise DescriptionError(f"{label} has more than the limit of {MAX_ELEMENTS} elements")


def check_nesting(root: Element, label: str) -> None:
    level = [root]
    for _ in range(MAX_DEPTH):
        level = [child for element in level for child in element.iterchildren("*")]
    if level:
        where = f"{label}:{level[0].sourceline}"
        raise DescriptionError(f"{where}: elements nest deeper than the limit of {MAX_DEPTH}")


def check_counts(document: Document) -> None:
    root = document.root
    moving = [joint for joint in children(root, "joint") if joint.get("type") != "fixed"]
    check_count(document, children(root, "link"), MAX_LINKS, "links")
    check_count(document, moving, MAX_MOVING_JOINTS, "moving joints")
    check_count(document, children(root, "coupling"), MAX_MOVING_JOINTS, "couplings")


def check_count(document: Document, elements: list[Element], limit: int, kind: str) -> None:
    if len(elements) > limit:
        raise document.error(elements[limit], f"there are more {kind} than the limit of {limit}")
