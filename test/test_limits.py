"""Every tool gives the same verdict on whether a motion is within limits."""

from functools import cache

import numpy as np
import pytest
from controller.cell import Cell
from lxml import etree

import mb_dynamics as mb
from mb_dynamics.cli.main import main
from mb_dynamics.cli.recordings import read_history
from mb_dynamics.report.positions import violations
from support import robot_named

DURATION, TRAVEL = 0.3, np.array([0.1, 0.05, -0.08])
TIMES = np.linspace(0, DURATION, 301)


@cache
def stroke():
    """A straight quintic from home: x, v and a."""
    path = np.polynomial.Polynomial([0, 0, 0, 10, -15, 6], (0, DURATION), (0, 1))
    x, v, a = (np.outer(path.deriv(order)(TIMES), TRAVEL) for order in range(3))
    return x + robot_named("delta").home_coordinates, v, a


def limited(**limits_by_joint):
    tree = etree.fromstring(robot_named("delta").urdf.encode())
    for joint, limits in limits_by_joint.items():
        element = tree.find(f"joint[@name='{joint}']/limit")
        element.attrib.update({key: repr(float(value)) for key, value in limits.items()})
    return etree.tostring(tree).decode()


def just_enough(joint, kind, fraction):
    """The limit that allows this fraction of what the stroke needs."""
    robot, index = robot_named("delta"), robot_named("delta").joints.index(joint)
    state = mb.Kinematics(robot).inverse(*stroke())
    if kind == "position":
        travel = state.positions[:, index] - robot.home[index]
        farthest = travel[np.abs(travel).argmax()]
        return {"upper" if farthest > 0 else "lower": robot.home[index] + fraction * farthest}
    if kind == "velocity":
        return {kind: fraction * np.abs(state.velocities[:, index]).max()}
    efforts = mb.Feedforward(robot).along(*stroke())[:, robot.actuators.index(joint)]
    return {kind: fraction * np.abs(efforts).max()}


def complaints(urdf, times, motion, tmp_path, capsys):
    """What each tool says against a motion; "" if nothing."""
    robot, path, table = mb.load(urdf), tmp_path / "robot.urdf", tmp_path / "motion.csv"
    path.write_text(urdf)
    header = ",".join(["t", *(c + end for end in ("", "_vel", "_acc") for c in robot.coordinates)])
    np.savetxt(table, np.column_stack([times, *motion]), delimiter=",", header=header, comments="")
    assert main(["torques", str(path), str(table), "-o", str(tmp_path / "efforts.csv")]) == 0
    found = dict.fromkeys(("node", "shortest_duration"), "")
    found["torques"] = capsys.readouterr().err
    found["report"] = "".join(violations(read_history(robot, str(table))))
    try:
        timing = mb.shortest_duration(robot, *motion, times)
        if timing.duration > times[-1]:
            found["shortest_duration"] = "{0.limit} of '{0.actuator}'".format(*timing.bottlenecks)
    except mb.UnreachableError as error:
        found["shortest_duration"] = str(error)
    try:
        Cell(robot).send(robot.coordinates, *list(zip(times, *motion, strict=True))[1:])
    except ValueError as error:
        found["node"] = str(error)
    return found


@pytest.mark.parametrize("fraction", [0.99, 1.01])
@pytest.mark.parametrize(
    ("joint", "kind"),
    [
        ("motor2", "position"),
        ("motor2", "velocity"),
        ("motor2", "effort"),
        ("elbow1", "position"),
        ("elbow1", "velocity"),
    ],
)
def test_all_tools_agree_within_a_percent_of_a_limit(joint, kind, fraction, tmp_path, capsys):
    urdf = limited(**{joint: just_enough(joint, kind, fraction)})
    motion = stroke()
    for tool, complaint in complaints(urdf, TIMES, motion, tmp_path, capsys).items():
        assert joint in complaint if fraction < 1 else not complaint, (tool, complaint)

    ends = dict(zip("xyz", np.sort(motion[0][[0, -1]], axis=0).T, strict=True))
    workspace = mb.Workspace(mb.load(urdf), ends, points=2)
    corner = tuple((TRAVEL > 0).astype(int))
    assert workspace.reachable[corner] == (fraction > 1 or kind != "position")


def test_the_limits_of_an_idle_joint_do_not_count():
    robot = robot_named("delta_ball_joints/")
    positions = np.tile(robot.home, (2, 1))
    positions[[0, 1], [robot.joints.index(name) for name in ("spin1a", "pitch1a")]] = 1e3
    demand = robot.joint_limits.demand(positions, positions)
    assert {each.joint for each in robot.joint_limits.violations(demand)} == {"pitch1a"}


def test_the_quickest_motion_keeps_a_passive_joints_velocity_limit():
    robot = mb.load(limited(elbow1={"velocity": 3.0}))
    timing = mb.shortest_duration(robot, stroke()[0])
    speeds = mb.Kinematics(robot).inverse(timing.x, timing.v).velocities
    assert np.abs(speeds[:, robot.joints.index("elbow1")]).max() == pytest.approx(3.0, rel=1e-6)
    assert ("elbow1", "velocity") in [(each.actuator, each.limit) for each in timing.bottlenecks]


def test_an_excitation_at_the_full_limits_passes_every_tool(tmp_path, capsys):
    elbow = robot_named("delta").home[1]
    tight = {"lower": elbow - 0.2, "upper": elbow + 0.2, "velocity": 1.0}
    urdf = limited(elbow1=tight, motor2={"velocity": 2.0, "effort": 20.0})
    excitation = mb.excite(mb.load(urdf), duration=2.0, share=1.0)
    motion = excitation.x, excitation.v, excitation.a
    assert not any(complaints(urdf, excitation.times, motion, tmp_path, capsys).values())
    assert mb.shortest_duration(mb.load(urdf), *motion, excitation.times).duration > 0.9 * 2.0
