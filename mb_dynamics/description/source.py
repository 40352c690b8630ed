"""Finds a description and parses it: a bundled name, a file in any format, or XML text."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from lxml import etree

from mb_dynamics.core.errors import DescriptionError, listing
from mb_dynamics.description import limits
from mb_dynamics.description.document import Document, Element
from mb_dynamics.description.expansion import expand
from mb_dynamics.description.lenient_xml import in_known_encoding
from mb_dynamics.description.mjcf.reader import from_mjcf
from mb_dynamics.description.packages import SCHEME, find_file
from mb_dynamics.description.parsing import parse_xml
from mb_dynamics.description.sdf.translation import translate_sdf

_BUNDLED = Path(__file__).parent.parent / "robots"
_BUNDLED_SUFFIX = ".urdf.xacro"
#: For each top element, what translates its document into URDF with this package's tags.
#: A translator gives a free body a `floating` joint, which `free_bodies.py` then judges.
_TRANSLATORS: dict[str, Callable[[Document], Document]] = {
    "robot": lambda document: document,
    "sdf": translate_sdf,
    "mujoco": from_mjcf,
}


def bundled_robots() -> dict[str, Path]:
    paths = sorted(_BUNDLED.glob(f"*{_BUNDLED_SUFFIX}"))
    return {path.name.removesuffix(_BUNDLED_SUFFIX): path for path in paths}


def open_document(source: str | os.PathLike[str], arguments: Mapping[str, object]) -> Document:
    """Return `source` as URDF. If it is a xacro file, expand it with `arguments` first."""
    document = _untranslated(source, arguments)
    top = etree.QName(document.root).localname
    document = _TRANSLATORS[top](document)
    document.is_translated = top != "robot"
    return document


def _untranslated(source: str | os.PathLike[str], arguments: Mapping[str, object]) -> Document:
    """Return `source` in its own format, with xacro expanded."""
    if isinstance(source, str) and source.lstrip("\ufeff \t\r\n").startswith("<"):
        return _from_text(source, arguments)
    path = bundled_robots().get(source) if isinstance(source, str) else None
    if isinstance(source, str) and source.startswith(SCHEME):
        path = find_file(source, Path.cwd())
    return _from_file(path or Path(os.path.expanduser(source)), os.fspath(source), arguments)


def _from_text(text: str, arguments: Mapping[str, object]) -> Document:
    label = "the XML text"
    root = _parse(text.lstrip("\ufeff \t\r\n").encode(errors="replace"), "utf-8", label)
    # Xacro evaluates Python expressions, and text may have come from the network.
    if _uses_xacro(root) or arguments:
        raise DescriptionError(f"{label} is not expanded by xacro; pass the file's path instead")
    return Document(root, label)


def _from_file(path: Path, label: str, arguments: Mapping[str, object]) -> Document:
    try:
        content = limits.read_file(path)
    except (OSError, ValueError) as error:
        raise DescriptionError(
            f"cannot read '{label}': {getattr(error, 'strerror', error)}. Give the path of a URDF, "
            f"xacro, MJCF or SDF file, or a bundled robot: {listing(bundled_robots())}"
        ) from None
    root = _parse(*in_known_encoding(content), label)
    if not (_uses_xacro(root) or arguments):
        return Document(root, label, path)
    urdf, places, warnings = expand(path, label, arguments)
    document = Document(_parse(urdf, "utf-8", label), label, path, False, warnings)
    document.set_locations(places)
    return document


def _parse(content: bytes, encoding: str | None, label: str) -> Element:
    root = parse_xml(content, encoding, label)
    if (tag := etree.QName(root).localname) not in _TRANSLATORS:
        known = " or ".join(f"<{top}>" for top in _TRANSLATORS)
        raise DescriptionError(
            f"{label} describes no robot: its top element is <{tag}>, not {known}"
        )
    return root


def _uses_xacro(root: Element) -> bool:
    return any(
        element.prefix == "xacro" or any("${" in str(value) for value in element.values())
        for element in root.iter("*")
    )
