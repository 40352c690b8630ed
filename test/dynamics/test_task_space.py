"""The task-space terms: that they add up, that each is what its name says, and their errors."""

from copy import copy
from functools import cache

import numpy as np
import pytest

import mb_dynamics as mb
from support import assert_same_efforts, robot_named, sway
from support.families import FAMILIES, delta, four_bar, random_design
from support.snippets import BOB_INERTIA, BOB_WEIGHT, pendulum, two_link_arm
from support.sweeps import seeds

SEEDS = seeds(1)
PAYLOAD = mb.Payload(0.7, (0.1, -0.05, 0.02), [[0.02, 3e-3, 0], [3e-3, 0.03, 0], [0, 0, 0.04]])
LOADS = {"wrench": np.array([3.0, -8.0, 5.0, 0.4, 1.1, -0.7]), "payload": PAYLOAD}
BUNDLED = ["delta", "delta4", "irsbot2", "delta_ball_joints/"]
every_robot = pytest.mark.parametrize(
    "case", BUNDLED + [(family, seed) for family in FAMILIES for seed in SEEDS], ids=str
)


@cache
def _first_model(case):
    if case in BUNDLED:
        return mb.TaskSpace(robot_named(case))
    family, seed = case
    robot = mb.load(random_design(family, seed).urdf(cuts=[seed, 0], frames=[seed, 0]))
    return mb.TaskSpace(robot, coordinates=robot.actuators)


def model_of(case):
    return copy(_first_model(case))


def motion_of(case, times):
    model = _first_model(case)
    home = model.robot.coordinates_at(model.robot.home, model.coordinates)
    return sway(home, 0.1 if case in BUNDLED else 0.01, times)


def flat(shares):
    return [shares.platform, *shares.limbs.values()]


def close(expected):
    return pytest.approx(np.array(expected, dtype=float), abs=1e-10)


@every_robot
def test_the_terms_add_up_to_the_feedforward(case):
    model = model_of(case)
    feedforward = mb.Feedforward(model.robot, coordinates=model.coordinates)
    for x, v, a in zip(*motion_of(case, [0.0, 0.05, 0.13, 0.4]), strict=True):
        terms, efforts = model(x, v, **LOADS), feedforward(x, v, a, **LOADS)
        bias = terms.coriolis @ v + terms.gravity + terms.friction + terms.spring - terms.load
        assert_same_efforts(terms.bias, bias)
        assert_same_efforts(terms.mass @ a + bias, terms.J_IK.T @ efforts)
        assert_same_efforts(terms.distribution @ (terms.mass @ a + bias), efforts)
        assert_same_efforts(terms.J_IK @ v, feedforward.velocities)


@every_robot
def test_the_limbs_add_up_to_the_whole(case):
    model, (x, v, _) = model_of(case), motion_of(case, [0.13])
    whole, shares = model(x[0], v[0], **LOADS), flat(model.by_limb(x[0], v[0], **LOADS))
    for name in ("mass", "coriolis", "gravity", "friction", "spring", "load", "bias"):
        assert_same_efforts(sum(getattr(share, name) for share in shares), getattr(whole, name))


@every_robot
def test_m_dot_less_twice_c_is_skew_for_the_whole_and_for_each_limb(case):
    model, step = model_of(case), 1e-4
    x, v, _ = motion_of(case, 0.13 + step * np.arange(-2, 3))
    rows = [
        [model(*state, **LOADS), *flat(model.by_limb(*state, **LOADS))]
        for state in zip(x, v, strict=True)
    ]
    masses = np.array([[terms.mass for terms in row] for row in rows])
    coriolis = np.array([terms.coriolis for terms in rows[2]])
    rate = np.tensordot([1, -8, 0, 8, -1], masses, 1) / (12 * step)
    assert_same_efforts(coriolis + coriolis.swapaxes(1, 2), rate, 1e-6)
    assert_same_efforts(masses, masses.swapaxes(2, 3), 1e-12)
    assert np.linalg.eigvalsh(masses[2, 0])[0] > 0


@pytest.mark.parametrize("family", FAMILIES)
def test_mass_gravity_and_springs_are_those_of_the_simulators_energy(family):
    model, step = model_of((family, 0)), 1e-5
    simulator = mb.Simulator(model.robot, tolerance=1e-9)
    simulator.payload = PAYLOAD
    x, v, _ = (rows[0] for rows in motion_of((family, 0), [0.13]))

    def energy(*state):
        simulator.reset(*(dict(zip(model.coordinates, part, strict=True)) for part in state))
        return simulator.energy

    terms = model(x, v, payload=PAYLOAD)
    assert v @ terms.mass @ v / 2 == pytest.approx(energy(x, v) - energy(x), rel=1e-8)
    slope = (energy(x + step * v) - energy(x - step * v)) / (2 * step)
    assert (terms.gravity + terms.spring) @ v == pytest.approx(slope, rel=1e-5)


def test_a_two_link_arm_has_the_textbooks_terms():
    model = mb.TaskSpace(mb.load(two_link_arm()), coordinates=["shoulder", "elbow"])
    (shoulder, elbow), v = (0.3, 1.1), (2.0, -3.0)
    terms = model((shoulder, elbow), v, wrench=[0, 0, 0, 0, 4, 0])
    # Each link has 2 kg, halfway along 1 m.
    cos, sin, own = np.cos(elbow), np.sin(elbow), BOB_INERTIA
    assert terms.mass == close([[2 * own + 2 + 2 * cos, own + cos], [own + cos, own]])
    assert terms.coriolis == close(sin * np.array([[-v[1], -sum(v)], [v[0], 0]]))
    outer = BOB_WEIGHT * np.cos(shoulder + elbow)
    assert terms.gravity == close([3 * BOB_WEIGHT * np.cos(shoulder) + outer, outer])
    assert terms.load == close([4, 4])
    assert close(np.eye(2)) == terms.J_IK
    platform, limbs = model.by_limb((shoulder, elbow), v)
    assert platform.gravity == close([2 * BOB_WEIGHT * np.cos(shoulder) + outer, outer])
    assert limbs["shoulder"].mass == close([[own, 0], [0, 0]])


def test_each_cause_in_a_joint_has_its_own_term():
    motor = '<actuator joint="hinge" gear_ratio="10" rotor_inertia="0.01"/>'
    spring = '<spring joint="hinge" stiffness="4" position="-0.5"/>'
    robot = mb.load(pendulum('<dynamics damping="0.2" friction="0.3"/>', motor + spring))
    model = mb.TaskSpace(robot, friction_velocity=2.0)
    terms = model([0], [3])
    assert terms.mass == close([[BOB_INERTIA + 1]])
    assert terms.gravity == close([BOB_WEIGHT])
    assert terms.friction == close([0.2 * 3 + 0.3 * np.tanh(1.5)])
    assert terms.spring == close([4 * 0.5])
    with pytest.raises(ValueError, match="needs a task link"):
        model([0], [3], payload=1.0)


def test_a_rotor_belongs_to_its_limb():
    model, x = model_of("delta4"), robot_named("delta4").home_coordinates
    platform, limbs = model.by_limb(x, np.zeros(4))
    tool = model.robot.mechanism.links["tool"]
    assert platform.mass[3, 3] == pytest.approx(tool.about(np.zeros(3))[2, 2], rel=1e-9)
    assert limbs["motor4"].mass[3, 3] > 10**2 * 3e-5


def test_a_limbs_share_is_that_of_its_links():
    design = delta((0.35, 0.3, 0.4))
    model = mb.TaskSpace(mb.load(design.urdf(cuts=1)))
    x, v = [0.1, -0.05, -0.7], [1.0, 2.0, -0.5]
    shares = model.by_limb(x, v, payload=0.5)
    assert sorted(shares.limbs) == ["motor0", "motor1", "motor2"]
    assert shares.platform.mass == close(1.6 * np.eye(3))
    assert shares.platform.gravity == close([0, 0, 1.6 * 9.81])

    for name, body in design.bodies.items():
        if "1" not in name:
            body.mass, body.inertia = 0.0, np.zeros((3, 3))
    alone = mb.TaskSpace(mb.load(design.urdf()))(x, v)
    for name in ("mass", "coriolis", "gravity"):
        assert_same_efforts(getattr(shares.limbs["motor1"], name), getattr(alone, name))


@pytest.mark.parametrize("speed", [0.0, 1e-200, 1e100])
def test_c_is_linear_in_any_speed(speed):
    model, x, v = model_of("delta"), [0.1, -0.05, -0.7], np.array([1.0, 2.0, -0.5])
    assert_same_efforts(model(x, speed * v).coriolis, speed * model(x, v).coriolis, 1e-10)


@pytest.mark.parametrize(
    ("x", "v", "loads"),
    [
        ([0, 0, -5], [0, 0, 0], {}),
        ([0, 0], [0, 0, 0], {}),
        ([0, 0, -0.7], [0, np.inf, 0], {}),
        ([0, 0, -0.7], [0, 1e200, 0], {}),
        ([0, 0, -0.7], [0, 0, 0], {"payload": -1.0}),
        ([0, 0, -0.7], [0, 0, 0], {"payload": np.inf}),
        ([0, 0, -0.7], [0, 0, 0], {"wrench": [1, 2, 3]}),
    ],
)
def test_errors_are_those_of_the_feedforward_and_change_nothing(x, v, loads):
    model, state = model_of("delta"), ([0.1, -0.05, -0.7], [1.0, 2.0, -0.5])
    first = model(*state)
    duplicate, mass = copy(model), first.mass.copy()
    with pytest.raises((mb.MechanismError, ValueError)) as expected:
        mb.Feedforward(model.robot)(x, v, [0, 0, 0], **loads)
    with pytest.raises(expected.type) as found:
        model(x, v, **loads)
    assert str(found.value) == str(expected.value)
    for ours, theirs in zip(*(m([0, 0, -0.8], state[1]) for m in (model, duplicate)), strict=True):
        np.testing.assert_array_equal(ours, theirs)
    np.testing.assert_array_equal(first.mass, mass)


def test_a_pose_that_the_actuators_cannot_hold_is_refused():
    """The rocker drives, and is at its dead point when the crank is in line with the coupler."""
    robot = mb.load(four_bar().urdf(), actuators=["rocker_pin"])
    model = mb.TaskSpace(robot, coordinates=["crank_pin"], cross_singularities=True)
    dead = np.arccos((0.45**2 + 0.4**2 - 0.3**2) / (2 * 0.45 * 0.4)) - 1.0
    with pytest.raises(mb.SingularityError, match="cannot hold"):
        model([dead], [0])
    assert model([dead - 0.1], [0]).J_IK * model([dead + 0.1], [0]).J_IK < 0


def test_surplus_coordinates_have_no_mass_matrix():
    with pytest.raises(mb.DescriptionError, match="are 4 for delta's 3 degrees of freedom"):
        mb.TaskSpace(robot_named("delta"), coordinates="x y z motor1")
