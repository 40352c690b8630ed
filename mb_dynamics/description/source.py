"""Finds a description and parses it: a bundled name, a URDF or xacro file, or XML text."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from lxml import etree

from mb_dynamics.description.document import Document, Element
from mb_dynamics.errors import DescriptionError, listing, unknown_name

_BUNDLED = Path(__file__).parent.parent / "robots"
_BUNDLED_SUFFIX = ".urdf.xacro"


def bundled_robots() -> dict[str, Path]:
    paths = sorted(_BUNDLED.glob(f"*{_BUNDLED_SUFFIX}"))
    return {path.name.removesuffix(_BUNDLED_SUFFIX): path for path in paths}


def open_document(source: str | os.PathLike[str], arguments: Mapping[str, object]) -> Document:
    """Parse `source`, and expand it with these xacro arguments if it is a xacro file."""
    if isinstance(source, str) and source.lstrip("\ufeff \t\r\n").startswith("<"):
        return _from_text(source, arguments)
    path = bundled_robots().get(source) if isinstance(source, str) else None
    return _from_file(path or Path(os.path.expanduser(source)), os.fspath(source), arguments)


def _from_text(text: str, arguments: Mapping[str, object]) -> Document:
    label = "the XML text"
    root = _parse(text.lstrip("\ufeff \t\r\n").encode(errors="replace"), label, encoding="utf-8")
    # Xacro evaluates Python expressions, and text may have come from the network.
    if _uses_xacro(root) or arguments:
        raise DescriptionError(f"{label} is not expanded by xacro; pass the file's path instead")
    return Document(root, label)


def _from_file(path: Path, label: str, arguments: Mapping[str, object]) -> Document:
    try:
        root = _parse(path.read_bytes(), label)
    except OSError as error:
        raise DescriptionError(
            f"cannot read '{label}': {error.strerror}. Give the path of a URDF or xacro file, "
            f"or a bundled robot: {listing(bundled_robots())}"
        ) from None
    if not (_uses_xacro(root) or arguments):
        return Document(root, label)
    return Document(_parse(_expand(path, label, arguments), label), label, has_lines=False)


def _parse(content: bytes, label: str, encoding: str | None = None) -> Element:
    parser = etree.XMLParser(resolve_entities=False, no_network=True, encoding=encoding)
    try:
        root = etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        raise DescriptionError(f"{label} is not well-formed XML: {error.msg}") from None
    if (tag := etree.QName(root).localname) != "robot":
        raise DescriptionError(f"{label} is no URDF: its top element is <{tag}>, not <robot>")
    return root


def _uses_xacro(root: Element) -> bool:
    return any(
        element.prefix == "xacro" or any("${" in str(value) for value in element.values())
        for element in root.iter("*")
    )


def _expand(path: Path, label: str, arguments: Mapping[str, object]) -> bytes:
    import xacro  # slow to import, and plain URDF does without it

    mappings = {name: str(value) for name, value in arguments.items()}
    xacro.all_includes.clear()
    try:
        expanded = xacro.process_file(str(path), mappings=mappings)
    except Exception as error:  # an expression in the file can raise anything
        cause = " ".join(str(error).split()) or type(error).__name__
        raise DescriptionError(f"{label}: xacro failed: {cause}") from None
    # Xacro passes over an argument that nothing uses, so a misspelt one would change nothing.
    texts = (Path(file).read_text(errors="replace") for file in (path, *xacro.all_includes))
    used = dict.fromkeys(re.findall(r"(?:\(arg +|\barg\(.)([\w.-]+)", "".join(texts)))
    for name in arguments:
        if name not in used:
            raise DescriptionError(f"{label}: {unknown_name('xacro argument', name, used)}")
    return bytes(expanded.toxml(encoding="utf-8"))
