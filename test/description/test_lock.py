"""A locked joint gives the efforts of the same robot with that joint written as fixed."""

import numpy as np
import pytest

import mb_dynamics as mb
from mb_dynamics.description.writing import standalone_urdf
from support.snippets import BOB_WEIGHT, arm, urdf

DRIVEN = '<actuator joint="a"/>'
FINGER = arm("a") + arm("finger", "a_link", '<dynamics damping="1" friction="2"/>', xyz="1 0 0")


def five_bar(knee="continuous", settings=""):
    """With the knee `d` fixed, it is a four-bar."""
    ends = '<predecessor link="b_link"><origin xyz="1.5 0 0"/></predecessor>'
    ends += '<successor link="d_link"><origin xyz="0.5 0 0.6"/></successor><axis xyz="0 1 0"/>'
    return urdf(
        arm("a"),
        arm("b", "a_link", xyz="0.2 0 1"),
        arm("c", xyz="1 0 0"),
        arm("d", "c_link", kind=knee, xyz="0.2 0 0.4"),
        f'<loop name="pin" type="revolute">{ends}</loop>',
        settings=DRIVEN + settings,
    )


def effort(robot):
    return mb.Feedforward(robot)([0.2], [1.5], [-4.0])


def test_an_undriven_finger_stays_at_its_home():
    text = urdf(FINGER, settings=f'{DRIVEN}<home joint="finger" position="{np.pi}"/>')
    with pytest.raises(mb.DescriptionError, match=r"too few actuators.*--lock"):
        mb.Feedforward(mb.load(text))
    robot = mb.load(text, lock=["finger"])
    assert (robot.mobility, robot.warnings) == (1, [])
    # Folded back, the finger's mass lies on the arm's.
    assert mb.Feedforward(robot)([0], [3], [0]) == pytest.approx([2 * BOB_WEIGHT])
    simulator = mb.Simulator(robot)
    simulator.step([0], 0.1)
    assert simulator.positions[1] == pytest.approx(np.pi, abs=1e-12)
    assert simulator.positions[0] > 0.01


def test_a_joint_in_a_loop_is_locked_however_that_is_said():
    expected, locked = effort(mb.load(five_bar("fixed"))), mb.load(five_bar(), lock="d")
    attached, built = mb.Design(), mb.Design()
    attached.attach(locked)
    built.attach(five_bar(), prefix="left_")
    built.lock("left_d")
    tagged = mb.load(five_bar(settings='<lock joint="d"/>'))
    exported = mb.load(standalone_urdf(locked.urdf, locked.mechanism))
    for robot in (locked, tagged, exported, attached.build(), built.build()):
        assert effort(robot) == pytest.approx(expected, rel=1e-10)


def test_a_locked_joint_is_neither_an_actuator_nor_a_coordinate():
    settings = f'{DRIVEN}<actuator joint="finger"/><task link="a_link" coordinates="a finger"/>'
    text = urdf(FINGER, settings=settings)
    robot = mb.load(text, lock=["finger"])
    design = mb.Design()
    design.attach(robot)
    for each in (robot, mb.load(standalone_urdf(robot.urdf, robot.mechanism)), design.build()):
        assert (each.actuators, each.coordinates, each.mobility) == (["a"], ["a"], 1)
    with pytest.raises(mb.DescriptionError, match="actuators: 'finger' is locked"):
        mb.load(text, lock=["finger"], actuators=["a", "finger"])
    with pytest.raises(mb.DescriptionError, match="lock: unknown moving joint 'fingre'"):
        mb.load(text, lock=["fingre"])


def test_a_lock_that_overconstrains_a_rounded_loop_leaves_it_mobile():
    def tilting(kind):
        ends = '<predecessor link="b_link"><origin xyz="1 0 0"/></predecessor>'
        ends += '<successor link="c_link"><origin xyz="0.2 0 0.8"/></successor>'
        tilt = arm("tilt", kind=kind, xyz="1 0 0", inertial="").replace("0 1 0", "1 0 0")
        parts = arm("a"), arm("b", "a_link", xyz="0.2 0 0.8"), tilt, arm("c", "tilt_link")
        text = urdf(*parts, f'<loop name="pin" type="spherical">{ends}</loop>', settings=DRIVEN)
        return text.replace('<origin xyz="0 0 0"/>', '<origin rpy="0 0 0.00001"/>', 1)

    locked, fixed = mb.load(tilting("continuous"), lock=["tilt"]), mb.load(tilting("fixed"))
    assert locked.mobility == fixed.mobility == 1
    moved = (robot.positions_at(["a"], [0.3])[-1] for robot in (locked, fixed))
    assert list(moved) == pytest.approx([0.3, 0.3], abs=1e-4)
