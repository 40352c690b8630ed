"""The mesh and texture files that a description names, and their names from another directory."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from lxml import etree

from mb_dynamics.description.document import Element
from mb_dynamics.description.packages import SCHEME, find_package
from mb_dynamics.description.shapes import find_mesh
from mb_dynamics.solver.robot import Robot

_FILE = "file://"


def mesh_files(robot: Robot) -> list[Path]:
    """Return those of the files that exist."""
    found = (find_mesh(name, _directory_of(robot)) for _, name in _references(_root_of(robot)))
    return [path for path in found if path]


def relocated_urdf(robot: Robot, destination: Path | None) -> str:
    """Return the URDF with names that hold in the directory `destination`, or else anywhere."""
    source, root = _directory_of(robot), _root_of(robot)
    if destination and destination.resolve() == source.resolve():
        return robot.urdf
    for element, name in _references(root):
        if path := _relative_file(name.removeprefix(_FILE), source):
            # The system follows a directory's link before it applies "..".
            path = path.parent.resolve() / path.name
            moved = os.path.relpath(path, destination.resolve()) if destination else str(path)
            element.set("filename", _FILE * name.startswith(_FILE) + moved)
    return etree.tostring(root, encoding="unicode")


def _relative_file(name: str, directory: Path) -> Path | None:
    """Return the file that `name` means, or None if that does not depend on `directory`."""
    if name.startswith(SCHEME):
        # CAD exporters also write this scheme for a plain folder beside the description.
        package = find_package(name.removeprefix(SCHEME).partition("/")[0], directory)
        is_ros_package = package and (package / "package.xml").is_file()
        return None if is_ros_package else find_mesh(name, directory)
    return None if re.match(r"/|\$\(|[\w+.-]+:", name) else directory / name


def _root_of(robot: Robot) -> Element:
    return etree.fromstring(robot.urdf, etree.XMLParser(resolve_entities=False))


def _references(root: Element) -> Iterator[tuple[Element, str]]:
    for element in root.iter("{*}mesh", "{*}texture"):
        if name := element.get("filename"):
            yield element, name


def _directory_of(robot: Robot) -> Path:
    return robot.path.parent if robot.path else Path.cwd()
