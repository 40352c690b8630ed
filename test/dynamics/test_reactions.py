"""Reactions, against statics by hand and against maximal coordinates."""

from copy import deepcopy
from functools import cache

import numpy as np
import pytest
from scipy.linalg import null_space

import mb_dynamics as mb
from support import assert_same_efforts, robot_named, sway
from support.designs import Body, Design, X, Y, Z
from support.families import FAMILIES, delta, four_bar, random_design
from support.free_bodies import FreeBodies
from support.snippets import BOB_INERTIA, BOB_WEIGHT, arm, pendulum, two_link_arm, urdf
from support.sweeps import seeds

G = 9.81
SEEDS = seeds(1)
PAYLOAD = mb.Payload(0.7, (0.1, -0.05, 0.02), [[0.02, 3e-3, 0], [3e-3, 0.03, 0], [0, 0, 0.04]])
LOADS = {"wrench": np.array([3.0, -8.0, 5.0, 0.4, 1.1, -0.7]), "payload": PAYLOAD}


def close(expected):
    return pytest.approx(np.array(expected, dtype=float), abs=1e-9)


def about(point, wrench):
    """Of a wrench about the origin."""
    return np.concatenate([wrench[..., :3], wrench[..., 3:] - np.cross(point, wrench[..., :3])], -1)


def by_pair(design, reactions, loads):
    """Each pair's wrench on its second body, about the origin; and a joint that stands for it."""
    children = {joint.name: joint.child for joint in reactions.robot.mechanism.joints}
    wrenches, rows = [], []
    for pair in design.pairs:
        name = (
            pair.name if pair.name in reactions.joints else f"{pair.name}_{len(pair.steps()) - 1}"
        )
        rows.append(reactions.joints.index(name))
        sign = -1 if children.get(name) == pair.first else 1
        wrenches.append(sign * about(-loads.points[rows[-1]], loads.wrenches[rows[-1]]))
    return np.array(wrenches), rows


def in_joints(design, **form):
    robot = mb.load(design.urdf(**form))
    return mb.Reactions(robot, coordinates=robot.actuators)


def set_point(design, amplitude):
    return [rows[0] for rows in sway(np.zeros(len(design.actuators)), amplitude, [0.13])]


def check_against_free_bodies(design, reactions, point, motors=None, spinning=()):
    loads, bodies = reactions(*point, **LOADS), FreeBodies(design, spinning)
    driven = [rates[: reactions.robot.freedoms.driven] for rates in motors or point]
    matrix, needed = bodies.equations(*driven, loads.efforts, **LOADS)
    wrenches, rows = by_pair(design, reactions, loads)
    assert_same_efforts(matrix @ wrenches.ravel(), needed)

    on_base = [(pair.second == "base") - (pair.first == "base") for pair in design.pairs]
    assert_same_efforts(loads.base, on_base @ wrenches)

    stresses = null_space(matrix, 1e-9).T.reshape(-1, len(rows), 6)
    assert len(stresses) == reactions.robot.freedoms.redundant_constraints
    is_open = np.linalg.norm(about(loads.points[rows], stresses), axis=0) > 1e-7
    np.testing.assert_array_equal(loads.undetermined[rows], is_open)

    # The documented sum of squares is least if no self-stress changes it to first order.
    freedoms = np.array([len(pair.steps()) * (pair.kind != "fixed") for pair in design.pairs])
    points = np.array([pair.point for pair in design.pairs])
    span = np.linalg.norm(points[:, None] - points, axis=2).max()
    middles = [
        (bodies.moved(pair.first, pair.point) + bodies.moved(pair.second, pair.point)) / 2
        for pair in design.pairs
    ]
    slope = about(middles, wrenches) * freedoms[:, None] / np.repeat([1, span**2], 3)
    changes = (about(middles, stresses) * slope).sum(axis=(1, 2))
    assert np.abs(changes).max(initial=0.0) < 1e-9 * np.abs(slope).max()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("family", FAMILIES)
def test_random_mechanisms_obey_maximal_coordinates(family, seed):
    design = random_design(family, seed)
    reactions = in_joints(design, cuts=[seed, 0], frames=[seed, 0])
    check_against_free_bodies(design, reactions, set_point(design, 0.01))


def test_a_delta_with_a_surplus_motor_obeys_maximal_coordinates():
    design = delta((0.35,) * 4)
    robot = mb.load(design.urdf(cuts=1))
    point = sway(robot.home_coordinates, 0.1, [0.13])
    motors = [rows[0] for rows in mb.Feedforward(robot).actuators_along(*point)[:3]]
    check_against_free_bodies(design, mb.Reactions(robot), [rows[0] for rows in point], motors)


def test_rods_on_ball_joints_have_no_momentum_about_their_length():
    design = delta(ball_joints=True)
    rods = [name for name in design.bodies if name.startswith("rod")]
    check_against_free_bodies(design, in_joints(design), set_point(design, 0.4), spinning=rods)


def slider_crank(scale=1.0):
    """With a ball between the crank and the rod, it has one redundant constraint."""
    design, pin, end = Design(), scale * np.array([0.1, 0.03, 0.1]), scale * 0.5 * X
    design.rod("crank", 0 * X, pin, radius=0.01 * scale)
    design.rod("rod", pin, end, radius=0.01 * scale)
    design.rod("piston", end, 1.2 * end, radius=0.01 * scale)
    design.drive("revolute", "base", "crank", 0 * X, Y)
    design.join("spherical", "crank", "rod", pin)
    design.join("revolute", "rod", "piston", end, Y)
    design.join("prismatic", "base", "piston", end, X)
    design.task, design.gravity = ("piston", end, ""), scale * np.array([1.0, 4.0, -9.0])
    return design


@cache
def slider_crank_wrenches(scale=1.0, **form):
    design = slider_crank(scale)
    reactions = in_joints(design, **form)
    loops = {loop.name for loop in reactions.robot.mechanism.loops}
    loads = reactions([0.4], [3.0], [-20.0])
    assert loads.undetermined.any()
    return by_pair(design, reactions, loads)[0], loops


def test_the_choice_does_not_depend_on_the_cuts():
    """The ball is three hinges or a loop, and the slider has either link for its parent."""
    expected, cuts = slider_crank_wrenches()
    for form in ({"cuts": 0, "frames": 1}, {"cuts": 3}, {"welded": True}):
        found, loops = slider_crank_wrenches(**form)
        assert_same_efforts(found, expected)
        cuts = cuts | loops
    assert cuts == {"pair1", "pair3"}


def test_the_choice_does_not_depend_on_units():
    in_decimetres = slider_crank_wrenches(10.0)[0] / np.repeat([10, 100], 3)
    assert_same_efforts(in_decimetres, slider_crank_wrenches()[0])


def test_an_arm_by_hand():
    """Its first link is level and its second hangs down. Each has 2 kg, halfway along 1 m."""
    reactions = mb.Reactions(mb.load(two_link_arm()))
    loads = reactions([1, -1], [0, 0], [0, 0], payload=3.0, wrench=[0, 5, 0, 0, 0, 0])
    assert reactions.joints == ["shoulder", "elbow", "mount"]
    assert loads.points == close([[0, 0, 0], [1, 0, 0], [1, 0, -1]])
    shoulder = np.array([0, -5, 7 * G, -5, -(2 * 0.5 + 5) * G, -5])
    assert loads.wrenches == close([shoulder, [0, -5, 5 * G, -5, 0, 0], [0, -5, 3 * G, 0, 0, 0]])
    assert loads.base == close(-shoulder)
    assert loads.efforts == close([-6 * G, 0])
    assert not loads.undetermined.any()

    local = mb.Reactions(reactions.robot, local=True)([1, -1], [0, 0], [0, 0], payload=3.0)
    assert local.wrenches[1] == close([-5 * G, 0, 0, 0, 0, 0])


def test_the_rotor_and_friction_take_their_share_before_the_link():
    motor = '<actuator joint="hinge" gear_ratio="10" rotor_inertia="0.01"/>'
    spring = '<spring joint="hinge" stiffness="4" position="-0.5"/>'
    robot = mb.load(pendulum('<dynamics damping="0.2" friction="0.3"/>', motor + spring))
    loads = mb.Reactions(robot, friction_velocity=2.0)([0], [3], [5])
    on_link = BOB_WEIGHT + 5 * BOB_INERTIA
    assert loads.wrenches[0] == close([-2 * 0.5 * 3**2, 0, 2 * (G - 0.5 * 5), 0, on_link, 0])
    assert loads.efforts == close([on_link + 5 + 0.2 * 3 + 0.3 * np.tanh(1.5) + 4 * 0.5])


def test_a_coupling_acts_about_its_joints_axes():
    follower = arm("follower", xyz="0 1 0", extras='<mimic joint="hinge" multiplier="2"/>')
    robot = mb.load(urdf(arm("hinge"), follower, settings='<actuator joint="hinge"/>'))
    loads = mb.Reactions(robot)([0], [0], [0])
    assert loads.wrenches == close([[0, 0, 2 * G, 0, BOB_WEIGHT, 0]] * 2)
    assert loads.efforts == close([3 * BOB_WEIGHT])


def test_a_door_on_two_hinges_shares_its_weight_evenly():
    design = Design({"door": Body(10.0, 0.4 * X, np.eye(3))})
    design.drive("revolute", "base", "door", -Z, Z)
    design.join("revolute", "base", "door", Z, Z)
    loads = in_joints(design)([0], [0], [0])
    # The pull f and the moment m in each hinge: 2 f + 2 m = 4 G, with the least f² + (m / 2)².
    pull, moment = 0.4 * G, 1.6 * G
    assert loads.wrenches == close([[s * pull, 0, 5 * G, 0, -moment, 0] for s in (1, -1)])
    assert loads.undetermined.tolist() == [[True] * 5 + [False]] * 2


def test_two_welds_share_a_load_evenly():
    design = Design({"hub": Body(0.0, 0 * X, np.zeros((3, 3))), "rim": Body(4, 0 * X, np.eye(3))})
    design.drive("revolute", "base", "hub", 0 * X, Z)
    for side in (X, -X):
        design.join("fixed", "hub", "rim", side)
    loads = in_joints(design)([0], [0], [0])
    assert loads.wrenches == close(np.outer([4 * G, 2 * G, 2 * G], np.eye(6)[2]))
    assert loads.undetermined.any(axis=1).tolist() == [False, True, True]


def test_a_flat_parallelogram_has_efforts_but_no_reactions():
    reactions = in_joints(four_bar(0.2, 0.4, 0.2, 0.4, angle=1.0))
    before = reactions([-0.5], [1.0], [0.0])
    assert before.undetermined.tolist() == [[False, True, False, True, False, True]] * 4
    mb.Feedforward(reactions.robot)([-1.0], [1.0], [0.0])
    with pytest.raises(mb.SingularityError, match=r"row 1: at crank_pin=-1, .*loop 'corner' folds"):
        reactions.along([[-0.9], [-1.0]], [[1.0]] * 2, [[0.0]] * 2)
    np.testing.assert_array_equal(
        reactions([-0.5], [1.0], [0.0]).base.round(9), before.base.round(9)
    )


def test_hinges_in_gimbal_lock_are_named_as_the_cause():
    """A wrist of three motors turns a body that also sits on a ball, whose middle axis is y."""
    design = Design({name: Body(1.0, 0.1 * X, np.eye(3)) for name in "abc"})
    for parent, child, axis in (("base", "a", Y), ("a", "b", X), ("b", "c", Z)):
        design.drive("revolute", parent, child, 0 * X, axis)
    design.join("spherical", "base", "c", 0 * X, X)
    locked = [np.pi / 2, 0, 0], [0, 0, 0], [0, 0, 0]
    with pytest.raises(mb.SingularityError, match="make the ball a spherical loop"):
        in_joints(design, welded=True)(*locked)
    assert in_joints(design)(*locked).base[:3] == close([0, 0, -3 * G])


@pytest.mark.parametrize("name", ["delta", "irsbot2"])
def test_along_a_motion_the_motors_pass_on_the_feedforward(name):
    robot = robot_named(name)
    reactions, motion = mb.Reactions(robot, local=True), sway(robot.home_coordinates, 0.1, [0, 0.1])
    loads = {"payload": [0.5, PAYLOAD], "wrench": np.outer([1, 2], LOADS["wrench"])}
    found = reactions.along(*motion, **loads)
    assert_same_efforts(found.efforts, mb.Feedforward(robot).along(*motion, **loads))
    for joint in robot.mechanism.moving_joints:
        about_axis = found.wrenches[:, reactions.joints.index(joint.name), 3:] @ joint.axis
        driving = dict(zip(robot.actuators, found.efforts.T, strict=True)).get(joint.name, [0, 0])
        assert about_axis == close(driving)
    single = reactions(*(rows[1] for rows in motion), payload=PAYLOAD, wrench=loads["wrench"][1])
    assert single.wrenches == close(found.wrenches[1])


def test_errors_are_those_of_the_feedforward_and_change_nothing():
    robot = robot_named("delta")
    reactions, x, still = mb.Reactions(robot), robot.home_coordinates, np.zeros(3)
    duplicate = deepcopy(reactions)
    with pytest.raises(mb.UnreachableError, match=r"^x=0, y=0, z=-5 is out of reach"):
        reactions([0, 0, -5], still, still)
    with pytest.raises(mb.UnreachableError, match=r"^row 1") as failure:
        reactions.along([x + 0.1, [0, 0, -5]], [still] * 2, [still] * 2)
    assert failure.value.row == 1
    with pytest.raises(ValueError, match="v must have shape"):
        reactions(x, [0, 0], still)
    with pytest.raises(ValueError, match="not finite"):
        reactions(x, still, [0, np.nan, 0])
    with pytest.raises(ValueError, match="must not be negative"):
        reactions(x, still, still, payload=-1.0)
    np.testing.assert_array_equal(reactions(x, x, x).wrenches, duplicate(x, x, x).wrenches)
    assert reactions.along(*np.zeros((3, 0, 3))).wrenches.shape == (0, len(reactions.joints), 6)
