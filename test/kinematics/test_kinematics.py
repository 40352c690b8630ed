"""`Kinematics`, against closed forms, Pinocchio and finite differences."""

import copy
import pickle
from functools import cache
from itertools import pairwise

import numpy as np
import pinocchio as pin
import pytest
from numpy.testing import assert_allclose

import mb_dynamics as mb
from support import DATA, columns, robot_named, sway, table
from support.families import FAMILIES, delta, four_bar, random_design
from support.five_bar import FIVE_BAR
from support.oracle import Oracle
from support.snippets import arm, pendulum, pinned_arm, two_link_arm, urdf
from support.sweeps import seeds

SEEDS = seeds(1)
STEP = 1e-5
#: Four instants, each with its two neighbours for central differences.
TIMES = (np.array([0.03, 0.11, 0.2, 0.31])[:, None] + [-STEP, 0.0, STEP]).ravel()


@cache
def kinematics_of(name):
    return mb.Kinematics(robot_named(name))


def swaying(kinematics, amplitude=0.05, times=TIMES):
    robot = kinematics.robot
    return sway(robot.coordinates_at(robot.home, kinematics.coordinates), amplitude, times)


def assert_is_derivative(rates, values):
    slopes = (values[2::3] - values[::3]) / (2 * STEP)
    assert_allclose(rates[1::3], slopes, atol=2e-5 * np.abs(slopes).max())


def assert_is_consistent(kinematics, amplitude):
    """Rates are derivatives, forward undoes inverse, and each Jacobian maps the rates it should."""
    robot, index = kinematics.robot, kinematics.robot.mechanism.joint_index
    state = kinematics.inverse(*swaying(kinematics, amplitude))
    assert_is_derivative(state.velocities, state.positions)
    assert_is_derivative(state.accelerations, state.velocities)
    driving = [index[name] for name in kinematics.driving]
    again = kinematics.forward(*(part[:, driving] for part in state[:3]))
    for found, expected in zip(again[:6], state, strict=False):
        assert_allclose(found, expected, atol=1e-8)

    row = 4
    jacobians, velocities = kinematics.jacobians(state.positions[row]), state.velocities[row]
    assert_allclose(jacobians.H @ velocities[driving], velocities, atol=1e-9)
    assert_allclose(jacobians.J_IK @ state.v[row], velocities[robot.mechanism.actuated], atol=1e-9)
    rates = {}
    for name, limb in kinematics.limbs.items():
        loop_map, by_coordinates = jacobians.limbs[name]
        own = [limb.joints.index(joint) for joint in limb.driving]
        assert_allclose(loop_map[own], np.eye(len(own)))
        rates.update(zip(limb.joints, loop_map @ by_coordinates @ state.v[row], strict=True))
    assert_allclose([rates[name] for name in robot.joints], velocities, atol=1e-9)
    for scheme in ("nested", "compound"):
        solved = kinematics.inverse(state.x[::6], scheme=scheme)
        assert_allclose(solved.positions, state.positions[::6], atol=1e-8)
    return state


def test_the_five_bar_is_as_its_closed_form():
    kinematics = mb.Kinematics(FIVE_BAR.robot)
    tips = np.array([0.5j, 0.1 + 0.45j, -0.2 + 0.4j, 0.05 + 0.6j])
    x, positions = np.column_stack([tips.real, tips.imag]), FIVE_BAR.positions(tips)
    assert_allclose(kinematics.inverse(x).positions, positions, atol=1e-10)
    assert_allclose(kinematics.forward(positions[:, :2]).x, x, atol=1e-10)
    assert_allclose(kinematics.jacobians(positions).J_IK, FIVE_BAR.jacobian(tips), atol=1e-10)


def test_a_cut_joint_has_the_rate_of_its_successor_against_its_predecessor():
    kinematics = mb.Kinematics(FIVE_BAR.robot)
    state = kinematics.inverse([0.1, 0.45], [0.3, -0.2])
    left, right, left_elbow, right_elbow = state.velocities
    assert kinematics.limbs["right"].driving == ["right", "right_elbow", "tip"]
    rates = kinematics.jacobians(state.positions).limbs["right"].F @ state.v
    assert_allclose(rates, [right, right_elbow, right + right_elbow - left - left_elbow])


@pytest.mark.parametrize("case", ["delta/", "irsbot2/"])
def test_the_actuators_are_where_the_reference_has_them(case):
    kinematics, robot = kinematics_of(case), robot_named(case)
    motion, expected = (table(DATA / case / name) for name in ("motion.csv", "efforts.csv"))
    positions = kinematics.inverse(columns(motion, robot.coordinates)).positions
    assert_allclose(
        positions[:, robot.mechanism.actuated], columns(expected, robot.actuators), atol=1e-9
    )


@pytest.mark.parametrize("name", ["irsbot2/", "delta4", "irsbot2_underconstrained/"])
def test_the_robots_are_consistent(name):
    assert_is_consistent(kinematics_of(name), 0.05)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("family", FAMILIES)
def test_random_mechanisms_are_consistent_and_move_their_tool_as_pinocchios(family, seed):
    design = random_design(family, seed)
    kinematics = mb.Kinematics(mb.load(design.urdf(cuts=[seed, 0], frames=[seed, 0])))
    state, oracle = assert_is_consistent(kinematics, 0.01), Oracle(design)
    motors = state.positions[4, kinematics.robot.mechanism.actuated]
    expected = oracle.tool(motors, 0 * motors, 0 * motors)
    tool = kinematics.link("tool", state.positions[4])
    assert_allclose(tool.position, expected[:3], atol=1e-9)
    assert_allclose(tool.rotation, pin.rpy.rpyToMatrix(expected[3:]), atol=1e-9)


def test_any_point_of_any_link_moves_as_pinocchios():
    robot = robot_named("stewart/")
    kinematics, model = mb.Kinematics(robot), pin.buildModelFromXML(robot.urdf)
    data, random = model.createData(), np.random.default_rng(0)
    joints, point = random.normal(size=(3, len(robot.joints))), random.normal(size=3)
    order = [robot.joints.index(name) for name in list(model.names)[1:]]
    pin.forwardKinematics(model, data, *joints[:, order].copy())
    for link in robot.mechanism.links:
        frame, axes = model.getFrameId(link, pin.BODY), pin.LOCAL_WORLD_ALIGNED
        model.frames[frame].placement = model.frames[frame].placement * pin.SE3(np.eye(3), point)
        pose = pin.updateFramePlacement(model, data, frame)
        first = pin.getFrameVelocity(model, data, frame, axes)
        second = pin.getFrameClassicalAcceleration(model, data, frame, axes)
        expected = pose.translation, pose.rotation, first.linear, first.angular
        found = kinematics.link(link, *joints, point=point)
        for ours, theirs in zip(found, (*expected, second.linear, second.angular), strict=True):
            assert_allclose(ours, theirs, atol=1e-11)


def test_a_pitch_goes_on_through_gimbal_lock():
    robot = mb.load(pendulum(settings='<actuator joint="hinge"/>'), task="hinge_link:pitch")
    kinematics, pitches = mb.Kinematics(robot), np.array([[1.0], [np.pi / 2], [2.0], [7.0]])
    state = kinematics.inverse(pitches, 0 * pitches + 2, 0 * pitches + 3)
    assert_allclose(state[:3], state[3:6], atol=1e-10)
    assert_allclose(kinematics.forward(*state[:3])[3:6], state[3:6], atol=1e-10)
    assert_allclose(kinematics.jacobians(pitches).J_IK, 1.0)
    assert_allclose(kinematics.inverse(pitches, scheme="nested").positions, pitches, atol=1e-9)


def gimbal(*names):
    """Hinges through one point, each about the axis of the angle that it is named after."""
    axes, parents = {"roll": "1 0 0", "pitch": "0 1 0", "yaw": "0 0 1"}, ["base"]
    parts = []
    for name in names:
        parts.append(arm(f"{name}_hinge", parents[-1]).replace('"0 1 0"', f'"{axes[name]}"'))
        parents.append(f"{name}_hinge_link")
    drives = [f"{name}_hinge" for name in names]
    robot = mb.load(urdf(*parts), actuators=drives, task=f"{parents[-1]}:{','.join(names)}")
    return mb.Kinematics(robot)


@pytest.mark.parametrize("names", [("yaw", "pitch"), ("pitch", "roll")])
def test_two_angles_have_their_rates_at_and_near_gimbal_lock(names):
    kinematics = gimbal(*names)
    pitches = np.pi / 2 + np.array([-0.1, -1e-7, 0.0, 1e-3, 0.5])
    x = np.column_stack([pitches if name == "pitch" else 0.8 + pitches for name in names])
    motion = x, 0 * x + [0.5, 1.0], 0 * x + [-2.0, 3.0]
    assert_allclose(kinematics.inverse(*motion)[:3], motion, atol=1e-9)
    assert_allclose(kinematics.forward(*motion)[3:6], motion, atol=1e-9)
    assert_allclose(kinematics.jacobians(x).J_IK - np.eye(2), 0.0, atol=1e-9)
    assert_allclose(kinematics.inverse(x, scheme="nested").positions, x, atol=1e-8)


@cache
def wrist():
    """Its hinges are about x, y and z, so it is regular when the task angles are in gimbal lock."""
    return gimbal("roll", "pitch", "yaw")


def test_in_gimbal_lock_three_angle_rates_give_joint_rates_but_not_conversely():
    kinematics, v, a = wrist(), np.array([0.3, 1.0, -0.6]), np.array([2.0, -1.0, 1.0])
    steps = np.array([[-STEP], [0.0], [STEP]])
    x = [0.2, np.pi / 2, 1.2] + steps * v + steps**2 * a / 2
    state = kinematics.inverse(x, v + steps * a, a + 0 * steps)
    assert_is_derivative(state.velocities, state.positions)
    assert_is_derivative(state.accelerations, state.velocities)
    with pytest.raises(mb.SingularityError, match=r"row 0: .*roll and yaw cannot be told apart"):
        kinematics.forward(*state[:3])
    with pytest.raises(mb.SingularityError, match="roll and yaw cannot be told apart"):
        kinematics.jacobians(state.positions[1])
    assert_allclose(kinematics.forward(state.positions[1]).x[1], np.pi / 2)


def test_angles_go_on_from_row_to_row_and_overturn_only_through_gimbal_lock():
    kinematics, rng = wrist(), np.random.default_rng(0)
    corners = np.vstack([np.zeros(3), rng.uniform(-4, 4, (6, 3))])
    path = np.vstack([np.linspace(*ends, 150) for ends in pairwise(corners)])
    angles = kinematics.forward(path).x
    assert np.abs(angles[:, 1]).max() < np.pi / 2
    assert_allclose(kinematics.forward(corners[1:]).x, angles[149::150], atol=1e-9)
    assert_allclose(kinematics.forward([0.0, 2.0, 0.0]).x, [0.0, 2.0, 0.0], atol=1e-9)


def test_two_hinges_in_line_have_one_that_drives():
    kinematics = mb.Kinematics(mb.load(urdf(arm("a", inertial=""), arm("b", "a_link"))))
    assert sorted(kinematics.driving + kinematics.idle) == ["a", "b"]
    assert_allclose(np.sum(kinematics.forward([1.0], [2.0], [3.0])[:3], axis=1), [1, 2, 3])
    with pytest.raises(mb.DescriptionError, match="a, b cannot be among the driving joints"):
        mb.Kinematics(kinematics.robot, driving=["a", "b"])


def test_one_that_has_been_used_can_be_copied_and_pickled():
    kinematics, x = kinematics_of("delta"), [0.1, 0.0, -0.8]
    positions = kinematics.inverse(x).positions
    for duplicate in (copy.deepcopy(kinematics), pickle.loads(pickle.dumps(kinematics))):
        assert_allclose(duplicate.inverse(x).positions, positions)


def test_a_parallelogram_stays_one_through_its_flat_pose():
    kinematics = mb.Kinematics(mb.load(four_bar(0.2, 0.4, 0.2, 0.4, angle=1.0).urdf()))
    cranks = np.array([[-0.9], [-1.0], [-1.0 - 1e-7], [-1.5]])
    state = kinematics.forward(cranks, 0 * cranks + 2, 0 * cranks + 3)
    for joints, crank in zip(state[:3], (cranks, 0 * cranks + 2, 0 * cranks + 3), strict=True):
        assert_allclose(joints, crank * [1, -1, 1], atol=1e-9)


def test_the_deltas_joints_are_driving_explicit_or_implicit():
    kinematics = kinematics_of("delta")
    assert kinematics.driving == ["motor1", "motor2", "motor3"]
    assert kinematics.implicit == [name for n in "123" for name in (f"elbow{n}", f"rod{n}a_top")]
    assert kinematics.explicit["rod2a_bottom"] == {"rod2a_top": -1.0}
    assert kinematics.explicit["wrist1"] == {"motor1": -1.0, "elbow1": -1.0}
    assert len(kinematics.explicit) == 7
    assert kinematics.limbs["motor2"].loops == ["rod2b_bottom"]
    assert kinematics.limbs["motor2"].driving == ["motor2", "elbow2", "rod2a_top", "wrist2"]


def test_a_ball_jointed_delta_has_its_limbs_and_its_idle_joints_stay_at_home():
    kinematics = kinematics_of("delta4")
    assert list(kinematics.limbs) == ["motor1", "motor2", "motor3", "motor4", "tool_bearing"]
    assert kinematics.idle == [f"rod{n}{side}_spin" for n in "123" for side in "ab"]
    idle = [kinematics.robot.joints.index(name) for name in kinematics.idle]
    assert_allclose(
        np.array(kinematics.inverse(*swaying(kinematics))[:3])[..., idle], 0, atol=1e-12
    )


def test_the_user_chooses_the_driving_joints():
    kinematics = mb.Kinematics(FIVE_BAR.robot, driving="left,left_elbow")
    assert kinematics.implicit == ["right", "right_elbow"]
    assert_is_consistent(kinematics, 0.05)
    chosen = mb.Kinematics(robot_named("delta"), limb_driving=["rod1b_bottom"])
    assert chosen.limbs["motor1"].driving == ["motor1", "elbow1", "wrist1", "rod1b_bottom"]
    loop_map = chosen.jacobians(chosen.robot.home).limbs["motor1"].H
    assert_allclose(loop_map[2:5, 3], [-1, -1, 1], atol=1e-12)


def test_a_coupled_joint_is_explicit():
    follower = arm("b", "a_link", '<mimic joint="a" multiplier="-2.5" offset="0.1"/>', xyz="1 0 0")
    kinematics = mb.Kinematics(mb.load(urdf(arm("a"), follower), actuators=["a"]))
    assert kinematics.explicit == {"b": {"a": pytest.approx(-2.5)}}
    assert_is_consistent(kinematics, 0.5)


def test_undetermined_dofs_get_joints_as_coordinates():
    assert kinematics_of("triple_pendulum/").coordinates == ["hinge1", "hinge2", "hinge3"]
    kinematics = mb.Kinematics(mb.load(two_link_arm(), task="tool:z"))
    assert kinematics.coordinates == ["z", "elbow"]


def test_redundant_actuators_must_agree():
    kinematics = mb.Kinematics(mb.load(delta((0.35,) * 4).urdf()))
    state = assert_is_consistent(kinematics, 0.05)
    motors = state.positions[4, kinematics.robot.mechanism.actuated]
    for wrong in ([motors + 0.01 * np.eye(4)[0]], [motors, np.eye(4)[0]]):
        with pytest.raises(mb.UnreachableError, match="contradict"):
            kinematics.forward(*wrong)


def test_the_schemes_converge_quadratically_and_differ_in_their_corrections():
    kinematics = kinematics_of("irsbot2/")
    home = kinematics.robot.home_coordinates
    x = home + np.cumsum([0.0, 1e-7, 1e-4, 3e-3, 0.03])[:, None] * [1.0, 0.5]
    nested, compound = (kinematics.inverse(x, scheme=name) for name in ("nested", "compound"))
    assert nested.iterations[:4].tolist() == compound.iterations[:4].tolist() == [0, 1, 2, 3]
    assert (compound.corrections <= compound.iterations).all()
    assert nested.corrections[-1] > nested.iterations[-1]


def test_many_rows_are_as_few_and_an_error_names_its_row():
    kinematics = kinematics_of("irsbot2/")
    x, v, a = swaying(kinematics, times=np.arange(1500) * 1e-3)
    state = kinematics.inverse(x, v, a)
    assert_allclose(
        kinematics.inverse(x[-1], v[-1], a[-1])[:3], np.array(state[:3])[:, -1], atol=1e-8
    )
    assert kinematics.inverse(x[:0], v[:0]).velocities.shape == (0, len(kinematics.robot.joints))
    x[1400], state.positions[1400, 2] = 5.0, 0.0
    with pytest.raises(mb.UnreachableError, match=r"row 1400: .*out of reach") as caught:
        kinematics.inverse(x)
    assert caught.value.row == 1400
    with pytest.raises(ValueError, match=r"row 1400: .*the loop 'left_parallelogram' open"):
        kinematics.singularities(state.positions)


def test_a_rigid_structure_has_links_but_no_motion():
    kinematics = mb.Kinematics(mb.load(pinned_arm(1.5, "pin")))
    tip = kinematics.link("b_link", kinematics.robot.home, point=[1, 0, 0])
    assert_allclose(tip.position, [1.5, 0, 0], atol=1e-9)
    assert kinematics.singularities(kinematics.robot.home).distance > 0.1
    with pytest.raises(mb.DescriptionError, match="rigid"):
        kinematics.forward([])


def test_no_jacobian_is_given_where_there_is_none():
    with pytest.raises(mb.SingularityError, match=r"coordinates \(x, z\) do not fix"):
        mb.Kinematics(mb.load(two_link_arm())).jacobians([0.3, 0.0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"driving": ["motor1", "motor"]}, "unknown joint 'motor'"),
        ({"driving": ["motor1", "rod1a_top", "rod1b_top"]}, "leave 1 of delta's degrees"),
        ({"coordinates": ["x", "y", "yaw"]}, "leave 1 of delta's degrees"),
        ({"limb_driving": ["rod1a_top", "rod1b_top"]}, "rod1b_top cannot drive a limb"),
        ({"limb_driving": ["wrist4"]}, "unknown joint 'wrist4'"),
    ],
)
def test_a_wrong_choice_is_refused(options, message):
    with pytest.raises(mb.DescriptionError, match=message):
        mb.Kinematics(robot_named("delta"), **options)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ([[0.0]], {}, r"x must have shape \(2,\)"),
        ([None], {}, "x must have shape"),
        ([[[0.0, 0.5], [0.0]]], {}, "x must be real numbers"),
        ([[[0.0, 0.5]], [0.0, 0.0]], {}, r"v must have shape \(1, 2\)"),
        ([[0.0, np.nan]], {}, "not finite"),
        ([[0.0, 0.5]], {"scheme": "nest"}, "did you mean 'nested'"),
    ],
)
def test_wrong_arguments_are_refused(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        mb.Kinematics(FIVE_BAR.robot).inverse(*arguments, **options)
