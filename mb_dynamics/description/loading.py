"""`load`, which reads a description and assembles its `Robot`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from mb_dynamics.core.errors import DescriptionError
from mb_dynamics.description.document import Document
from mb_dynamics.description.reader import read_mechanism
from mb_dynamics.description.source import open_document
from mb_dynamics.solver.robot import Robot


def load(
    source: str | os.PathLike[str],
    *,
    actuators: Sequence[str] | None = None,
    task: str | None = None,
    arguments: Mapping[str, object] | None = None,
) -> Robot:
    """Read and assemble a robot from a bundled name, a URDF or xacro file, or URDF text.

    `actuators` (joint names) and `task` (such as `"platform:x,y,z"`) override the description.
    `arguments` go to xacro.
    """
    if isinstance(actuators, str):
        actuators = actuators.replace(",", " ").split()
    document = open_document(source, arguments or {})
    mechanism = read_mechanism(document, None if actuators is None else list(actuators), task)
    try:
        return Robot(mechanism, document.text, document.warnings, document.path)
    except DescriptionError as error:
        raise DescriptionError(f"{document.label}: {error}") from None


def document_of(robot: Robot) -> Document:
    """Parse a robot's URDF again. Its meshes are looked for beside its original file."""
    return replace(open_document(robot.urdf, {}), path=robot.path)
