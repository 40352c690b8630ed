"""What comes of a design: a robot, or a file that loads as that robot."""

import warnings
from math import cos
from pathlib import Path

from lxml import etree

from mb_dynamics.core.errors import DescriptionWarning, listing
from mb_dynamics.core.files import replacing
from mb_dynamics.description.document import Document, children
from mb_dynamics.description.precision import rounding_of
from mb_dynamics.description.reader import read_mechanism
from mb_dynamics.design.appearance import shapes_of
from mb_dynamics.design.notation import Formulas, NumericNotation
from mb_dynamics.design.parts import WORLD, Parts
from mb_dynamics.design.urdf import add_visual, write
from mb_dynamics.model.mechanism import LoopKind
from mb_dynamics.solver.robot import Robot

# The cosine of a ball joint's second angle, below which its first and third axes nearly align.
_NEAR_GIMBAL_LOCK = 0.35


def build(name: str, parts: Parts) -> Robot:
    numbers = NumericNotation(parts.values)
    document = Document(write(name, parts, numbers, None), "URDF", has_lines=False)
    if numbers.unused:  # a misspelling in dimensions() names a new one, and changes nothing
        message = f"design '{name}': nothing depends on the dimensions {listing(numbers.unused)}"
        warnings.warn(message, DescriptionWarning, stacklevel=3)
    mechanism = read_mechanism(document)
    robot = Robot(mechanism, document.text, document.warnings, rounding_of(document))
    _refuse_gimbal_lock(parts, robot)
    return robot


def save(name: str, parts: Parts, path: Path) -> None:
    """Whole or not at all, and only what builds."""
    if path.suffix not in (".urdf", ".xacro"):
        raise ValueError(f"cannot save as '{path.name}'; name a FILE.urdf or a FILE.xacro")
    robot, path = build(name, parts), path.expanduser()
    notation = (Formulas if path.suffix == ".xacro" else NumericNotation)(parts.values)
    root = write(name, parts, notation, path.parent)
    if not isinstance(notation, Formulas):  # where a sketch would not follow the arguments
        sketches = shapes_of(robot)
        for link in children(root, "link"):
            is_bare = not children(link, "visual") and not children(link, "collision")
            if is_bare and link.get("name") != WORLD:
                for shape in sketches[link.get("name", "")]:
                    add_visual(link, shape, notation)
    etree.indent(root)
    text = f'<?xml version="1.0" encoding="utf-8"?>\n{etree.tostring(root, encoding="unicode")}\n'
    with replacing(path) as file:
        file.write(text)


def _refuse_gimbal_lock(parts: Parts, robot: Robot) -> None:
    home = dict(zip(robot.joints, robot.home, strict=True))
    for joint in parts.joints.values():
        if joint.kind is LoopKind.SPHERICAL and joint.steps:
            middle = joint.steps[1].name
            if abs(cos(home.get(middle, 0.0))) < _NEAR_GIMBAL_LOCK:
                raise ValueError(
                    f"the ball joint '{joint.name}' is three hinges, which lock when the second is "
                    f"at ±π/2, and at home it is at {home[middle]:.2f}. Give the axis that it "
                    "swings most about as axis=, and the one that it swings least about as axis2="
                )
