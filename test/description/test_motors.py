"""Which joints are motors, where transmissions and command interfaces suggest too many."""

import pytest

import mb_dynamics as mb
from mb_dynamics.description.writing import standalone_urdf
from support.snippets import BOB_WEIGHT, arm, pinned_arm, urdf

PIN = (
    '<loop name="pin" type="revolute"><axis xyz="0 1 0"/><predecessor link="coupler_link">'
    '<origin xyz="2 0 0"/></predecessor><successor link="rocker_link"><origin xyz="0.6 0 0.8"/>'
    "</successor></loop>"
)
PARALLELOGRAM = arm("crank") + arm("coupler", "crank_link", xyz="0.6 0 0.8")
PARALLELOGRAM += arm("rocker", xyz="2 0 0") + PIN
JOINTS = ["crank", "coupler", "rocker"]
# The coupler only translates, so its weight acts at the crank's tip.
HOLDING = 2 * BOB_WEIGHT + BOB_WEIGHT * 0.6 / 0.5


def transmissions(*joints):
    return "".join(f'<transmission name="t_{j}"><joint name="{j}"/></transmission>' for j in joints)


def tags(*joints):
    return "".join(f'<actuator joint="{joint}"/>' for joint in joints)


def tongs(mimic='<mimic joint="lead"/>', control="", lead='<command_interface name="effort"/>'):
    joints = f'<joint name="follow">{control}<command_interface name="effort"/></joint>'
    joints += f'<joint name="lead">{lead}</joint>'
    return urdf(arm("lead"), arm("follow", extras=mimic), f"<ros2_control>{joints}</ros2_control>")


def copies(robot):
    design = mb.Design()
    design.attach(robot)
    return robot, mb.load(standalone_urdf(robot.urdf, robot.mechanism)), design.build()


def holding(robot):
    rest = [0] * len(robot.coordinates)
    return mb.Feedforward(robot)(rest, rest, rest)


@pytest.mark.parametrize("text", [tongs(), tongs("", '<param name="mimic">lead</param>')])
def test_a_mimic_follower_is_no_motor(text):
    assert holding(mb.load(text)) == pytest.approx([2 * BOB_WEIGHT])
    assert [each.actuators for each in copies(mb.load(text))] == [["lead"]] * 3


def test_a_follower_is_a_motor_if_it_is_named_or_the_only_one():
    assert mb.load(tongs(lead="")).actuators == ["follow"]
    assert mb.load(tongs(), actuators=["lead", "follow"]).actuators == ["lead", "follow"]
    commanded = tongs().replace('<joint name="follow">', '<joint name="follow" mimic="false">')
    assert mb.load(commanded).mechanism.presumed == ("follow", "lead")


def test_an_unsaid_surplus_refuses_efforts_in_every_copy_but_is_simulated():
    robot = mb.load(urdf(PARALLELOGRAM, transmissions(*JOINTS)))
    for each in copies(robot):
        with pytest.raises(mb.DescriptionError, match=r"3 actuators drive 1 degree .*--actuators"):
            mb.Feedforward(each)
    simulator = mb.Simulator(robot)
    simulator.step([0, 0, 0], 0.01)
    assert simulator.positions[0] > 0


def test_tags_or_names_settle_a_surplus():
    text = urdf(PARALLELOGRAM, transmissions(*JOINTS))
    tagged = mb.load(urdf(PARALLELOGRAM, transmissions(*JOINTS), settings=tags("crank")))
    assert holding(tagged) == pytest.approx([HOLDING])
    for robot in (*copies(tagged), *copies(mb.load(text, actuators=["crank"]))):
        assert (robot.actuators, robot.warnings) == (["crank"], [])
    both = urdf(PARALLELOGRAM, transmissions(*JOINTS), settings=tags("crank", "rocker"))
    assert holding(mb.load(both)) == pytest.approx([HOLDING / 2] * 2)
    assert mb.load(text, actuators=JOINTS).warnings == []


def test_an_untagged_motor_stays_one_if_the_tagged_ones_leave_it_free():
    parts = PARALLELOGRAM, arm("finger", "coupler_link"), transmissions(*JOINTS, "finger")
    robot = mb.load(urdf(*parts, settings=tags("crank")))
    assert (robot.actuators, robot.warnings) == (["crank", "finger"], [])
    assert mb.load(urdf(*parts, settings=tags("finger"))).mechanism.presumed == tuple(JOINTS)


def test_a_gripper_that_is_locked_by_either_finger_has_no_motor():
    text = tongs().replace("<mb_dynamics>", f"{arm('wrist')}<mb_dynamics>{tags('wrist')}")
    for finger in ("lead", "follow"):
        robot = mb.load(text, lock=[finger])
        assert (robot.actuators, robot.warnings) == (["wrist"], [])


def test_the_transmission_of_a_fixed_joint_is_no_motor():
    robot = mb.load(urdf(arm("a"), arm("b", kind="fixed"), transmissions("a", "b")))
    assert [each.actuators for each in copies(robot)] == [["a"]] * 3


def test_min_effort_survives_an_export_and_a_design():
    design = mb.Design()
    design.attach(urdf(arm("a", extras='<limit effort="9" velocity="1"/>')))
    design.actuator("a", min_effort=0.5)
    assert [each.limits["a"].effort_range for each in copies(design.build())] == [(0.5, 9)] * 3


def test_an_open_assembly_mode_refuses_efforts():
    text = pinned_arm(1.2, "pin", tags("c")).replace("<loop", arm("c") + "<loop")
    with pytest.raises(mb.DescriptionError, match=r"assembly mode open.*<home>"):
        mb.Feedforward(mb.load(text))
    assert holding(mb.load(text, trust=["home"])) == pytest.approx([BOB_WEIGHT])
