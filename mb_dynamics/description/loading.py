"""`load`, which reads a description and assembles its `Robot`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from mb_dynamics.core.errors import DescriptionError
from mb_dynamics.description.document import Document
from mb_dynamics.description.reader import read_mechanism
from mb_dynamics.description.source import open_document
from mb_dynamics.solver.coordinates import as_names
from mb_dynamics.solver.robot import Robot


def load(
    source: str | os.PathLike[str],
    *,
    actuators: Sequence[str] | None = None,
    task: str | None = None,
    lock: Sequence[str] | None = None,
    trust: Sequence[str] | None = None,
    arguments: Mapping[str, object] | None = None,
) -> Robot:
    """Read and assemble a robot from a bundled name, a URDF, xacro, MJCF or SDF file, or XML text.

    `actuators` (joint names) and `task` (such as `"platform:x,y,z"`) override the description.
    The joints in `lock` stay at home, as if fixed. `trust` (such as `["inertia"]`) accepts values
    that look mistaken. `arguments` go to xacro.
    """
    document = open_document(source, arguments or {})
    driven = None if actuators is None else as_names(actuators)
    locked, trusted = (as_names([] if names is None else names) for names in (lock, trust))
    mechanism = read_mechanism(document, driven, task, locked, trusted)
    try:
        return Robot(mechanism, document.text, document.warnings, document.path)
    except DescriptionError as error:
        raise DescriptionError(f"{document.label}: {error}") from None


def document_of(robot: Robot) -> Document:
    """Parse a robot's URDF again. Its meshes are looked for beside its original file."""
    return replace(open_document(robot.urdf, {}), path=robot.path)
