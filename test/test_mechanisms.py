"""Mechanisms of other kinds than the bundled ones, each against Pinocchio."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import mb_dynamics as mb
from support import assert_same_efforts, sway
from support.designs import Body, Design, X, Y, Z, unit
from support.families import delta
from support.oracle import Oracle
from support.snippets import BOB_INERTIA, BOB_WEIGHT, arm, urdf

LUMP = np.array([[0.02, 0.002, 0.0], [0.002, 0.03, -0.001], [0.0, -0.001, 0.04]])


def around(axis, count):
    return [Rotation.from_rotvec(2 * np.pi * k / count * axis).as_matrix() for k in range(count)]


def chain(design, name, ends, points, axes, driven=0):
    """Hinges in series between two bodies, with a rod from each to the next."""
    rods = [design.rod(f"{name}_{i}", *span) for i, span in enumerate(pairwise(points))]
    for index, bodies in enumerate(pairwise([ends[0], *rods, ends[1]])):
        join = design.drive if index < driven else design.join
        join("revolute", *bodies, points[index], axes[index])


def with_platform(point, coordinates):
    return Design(
        {"platform": Body(1.0, point + 0.02, LUMP)}, task=("platform", point, coordinates)
    )


def planar_3rrr():
    design = with_platform(0 * X, "x z pitch")
    for k, turn in enumerate(around(Y, 3)):
        points = np.array([[0.5, 0, 0], [0.3, 0, 0.3], [0.1, 0, -0.04]]) @ turn.T
        chain(design, f"leg{k}", ("base", "platform"), points, [Y] * 3, 1)
    return design


def agile_eye():
    design = with_platform(0 * X, "roll pitch yaw")
    for k in range(3):
        axes = np.roll(np.eye(3), k, axis=1)
        chain(design, f"leg{k}", ("base", "platform"), 0.2 * axes, axes, 1)
    return design


def three_rps():
    """Its x, y and yaw are parasitic."""
    design = with_platform(0.5 * Z, "z roll pitch")
    for k, turn in enumerate(around(Z, 3)):
        foot, top = turn @ (0.4 * X), turn @ (0.2 * X + 0.5 * Z)
        lower, upper = (design.rod(f"{part}{k}", foot, top) for part in ("lower", "upper"))
        design.join("revolute", "base", lower, foot, turn @ Y)
        design.drive("prismatic", lower, upper, foot, top - foot)
        design.join("spherical", upper, "platform", top)
    return design


def sarrus():
    design = with_platform(0.4 * Z, "z")
    for k, (out, axis) in enumerate([(X, Y), (Y, X)]):
        points = [0.1 * out, 0.3 * out + 0.2 * Z, 0.1 * out + 0.4 * Z]
        chain(design, f"leg{k}", ("base", "platform"), points, [axis] * 3, driven=k)
    return design


def bennett():
    """Four skew hinges, which move only because each is normal to its two equal links."""
    corners = np.array([[0.3, 0.2, 0.1], [-0.3, 0.2, -0.1], [-0.3, -0.2, 0.1], [0.3, -0.2, -0.1]])
    axes = np.cross(corners - np.roll(corners, 1, 0), np.roll(corners, -1, 0) - corners)
    design = Design(task=("ring_1", 0 * X, ""))
    chain(design, "ring", ("base", "base"), corners, axes, 1)
    return design


def scissor_lift(stages=12):
    design = Design(task=(f"left{stages - 1}", 0.5 * X + 0.3 * stages * Z, "z"))
    design.rod("foot", 0.5 * X, 0.6 * X)
    design.drive("prismatic", "base", "foot", 0.5 * X, X)
    below = "base", "foot"
    for stage in range(stages):
        low, high = 0.3 * stage * Z, 0.3 * (stage + 1) * Z
        left = design.rod(f"left{stage}", low, high + 0.5 * X)
        right = design.rod(f"right{stage}", low + 0.5 * X, high)
        design.join("revolute", below[0], left, low, Y)
        design.join("revolute", below[1], right, low + 0.5 * X, Y)
        design.join("revolute", left, right, (low + high + 0.5 * X) / 2, Y)
        below = right, left
    return design


def serial_arm():
    design = with_platform(np.array([0.6, 0.1, 0.4]), "x y z roll pitch yaw")
    points = np.array([[0, 0, 0], [0, 0, 3], [1, 0, 7], [3, 1, 7], [5, 1, 6], [6, 1, 5]]) / 10
    chain(design, "arm", ("base", "platform"), points, [Z, Y, Y, X, Y, unit([1, 0, -1])], 6)
    return design


def resized_delta(factor, shift=0.0):
    design = delta()
    for body in design.bodies.values():
        body.center = body.center * factor + shift
        body.mass, body.inertia = body.mass * factor**3, body.inertia * factor**5
    for pair in design.pairs:
        pair.point = pair.point * factor + shift
    design.task = "platform", design.task[1] * factor + shift, "x y z"
    return design


@pytest.mark.parametrize(
    "build", [planar_3rrr, agile_eye, three_rps, sarrus, bennett, scissor_lift, serial_arm]
)
def test_the_efforts_are_pinocchios_in_task_and_in_joint_coordinates(build):
    design = build()
    robot, oracle = mb.load(design.urdf(cuts=1, frames=1)), Oracle(design)
    loads = {"wrench": np.arange(6.0), "payload": mb.Payload(0.5, (0.1, 0, 0.05), LUMP)}
    motion = sway(robot.home_coordinates, 0.08, np.linspace(0, 0.3, 8))
    *joints, efforts = mb.Feedforward(robot).actuators_along(*motion, **loads)
    assert_same_efforts(
        efforts, [oracle.efforts(*row, **loads) for row in zip(*joints, strict=True)]
    )
    in_joints = mb.Feedforward(robot, coordinates=robot.actuators)
    assert_same_efforts(in_joints.along(*joints, **loads), efforts)


@pytest.mark.parametrize(("factor", "shift"), [(1e-3, 0.0), (100.0, 0.0), (1.0, 30.0)])
def test_size_and_place_do_not_matter(factor, shift):
    """With time scaled as the root of the size, torques go as its fourth power."""
    robot, plain = mb.load(resized_delta(factor, shift).urdf(frames=1)), mb.load(delta().urdf())
    x, v, a = sway(plain.home_coordinates, 0.1, np.linspace(0, 0.3, 8))
    found = mb.Feedforward(robot).along(x * factor + shift, v * factor**0.5, a)
    assert_same_efforts(found / factor**4, mb.Feedforward(plain).along(x, v, a))


def test_a_task_link_that_points_straight_down_has_a_pitch_but_no_yaw():
    text = urdf(
        arm("hinge"),
        settings=f'<actuator joint="hinge"/><home joint="hinge" position="{np.pi / 2}"/>',
    )
    feedforward = mb.Feedforward(mb.load(text, task="hinge_link:pitch"))
    expected = BOB_WEIGHT * np.cos(2.0) + 3 * BOB_INERTIA
    assert feedforward([2.0], [1.0], [3.0]) == pytest.approx([expected], abs=1e-12)
    with pytest.raises(mb.SingularityError, match="roll and yaw cannot be told apart"):
        mb.Feedforward(mb.load(text, task="hinge_link:pitch,yaw"))


def test_a_task_link_that_never_moves_carries_loads_but_has_no_coordinates():
    robot = mb.load(urdf(arm("hinge"), settings='<actuator joint="hinge"/>'), task="base")
    assert mb.Feedforward(robot)([0], [0], [0], payload=3) == pytest.approx([BOB_WEIGHT])
    with pytest.raises(mb.DescriptionError, match="fixed to the root"):
        mb.Feedforward(robot, coordinates=["x", "hinge"])
