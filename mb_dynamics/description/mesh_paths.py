"""The mesh and texture files that a description names, and their names from another directory."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from mb_dynamics.description.document import Document, Element
from mb_dynamics.description.packages import SCHEME, find_package
from mb_dynamics.description.shapes import find_mesh

_FILE = "file://"


def mesh_files(document: Document) -> list[Path]:
    """Return those of the files that exist."""
    found = (find_mesh(name, _directory_of(document)) for _, name in _references(document))
    return [path for path in found if path]


def rebase_meshes(document: Document, destination: Path | None) -> None:
    """Rewrite the relative names for a copy in the directory `destination`, or else as absolute."""
    source = _directory_of(document)
    if destination and destination.resolve() == source.resolve():
        return
    for element, name in _references(document):
        if path := _relative_file(name.removeprefix(_FILE), source):
            # The system follows a directory's link before it applies "..".
            path = path.parent.resolve() / path.name
            moved = os.path.relpath(path, destination.resolve()) if destination else str(path)
            element.set("filename", _FILE * name.startswith(_FILE) + moved)


def _relative_file(name: str, directory: Path) -> Path | None:
    """Return the file that `name` means, or None if that does not depend on `directory`."""
    if name.startswith(SCHEME):
        # CAD exporters also write this scheme for a plain folder beside the description.
        package = find_package(name.removeprefix(SCHEME).partition("/")[0], directory)
        is_ros_package = package and (package / "package.xml").is_file()
        return None if is_ros_package else find_mesh(name, directory)
    return None if re.match(r"/|\$\(|[\w+.-]+:", name) else directory / name


def _references(document: Document) -> Iterator[tuple[Element, str]]:
    for element in document.root.iter("{*}mesh", "{*}texture"):
        if name := element.get("filename"):
            yield element, name


def _directory_of(document: Document) -> Path:
    return document.path.parent if document.path else Path.cwd()
