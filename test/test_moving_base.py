"""A moving base must count exactly as six driven joints under the robot would."""

import copy
import pickle

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import mb_dynamics as mb
from support import assert_same_efforts, robot_named, sway
from support.carriers import CARRIER, base_of, carried, heaving
from support.families import FAMILIES, random_design
from support.simulating import run
from support.snippets import pendulum
from support.sweeps import sampled

TIMES = np.linspace(0.01, 0.5, 40)
PAYLOAD = mb.Payload(0.7, (0.1, -0.05, 0.02), [0.02, 0.03, 0.04])
TILTED = mb.BaseMotion(orientation=(0.3, -0.2, 1.0), acceleration=(2.0, 0.0, 1.0))


def robot_of(name):
    if name in FAMILIES:
        return mb.load(random_design(name, 0).urdf(cuts=[0, 0], frames=[0, 0]))
    return robot_named(name)


def motion(robot, times):
    return sway(robot.home[robot.mechanism.actuated], 0.02, times)


def efforts_on_carrier(feedforward, robot, times, **loads):
    both = map(np.hstack, zip(heaving(times), motion(robot, times), strict=True))
    return feedforward.along(*both, **loads)[:, len(CARRIER) :]


@pytest.mark.parametrize("name", sampled(["delta", "planar", "irsbot2", "spatial", "platform"], 2))
def test_the_efforts_are_those_on_six_driven_joints(name):
    robot, base = robot_of(name), base_of(*heaving(TIMES))
    expected = efforts_on_carrier(mb.Feedforward(carried(robot)), robot, TIMES, payload=PAYLOAD)
    feedforward, rows = mb.Feedforward(robot, coordinates=robot.actuators), motion(robot, TIMES)
    fixed = feedforward.along(*rows, payload=PAYLOAD)
    assert np.abs(fixed - expected).max() > 0.05 * np.abs(expected).max()
    assert_same_efforts(feedforward.along(*rows, payload=PAYLOAD, base=base), expected)

    many = [np.array([part, part]) for part in (*rows, *heaving(TIMES))]
    found = feedforward.batch(*many[:3], payload=PAYLOAD, base=base_of(*many[3:]))
    assert_same_efforts(found[1], expected)
    last = [part[-1] for part in rows]
    single = feedforward(*last, payload=PAYLOAD, base=base_of(*heaving(TIMES[-1])))
    assert_same_efforts(single, expected[-1])
    assert_same_efforts(feedforward(*last, payload=PAYLOAD), fixed[-1])


def test_a_base_given_at_the_start_holds_for_every_call_without_one():
    robot, rest = robot_named("delta"), np.zeros(3)
    point, lasting = (robot.home_coordinates, rest, rest), mb.Feedforward(robot, base=TILTED)
    expected, level = (mb.Feedforward(robot)(*point, base=base) for base in (TILTED, None))
    assert_same_efforts(lasting(*point, base=mb.BaseMotion()), level)
    rows = [part[None] for part in point]
    for own in (lasting, copy.copy(lasting), pickle.loads(pickle.dumps(lasting))):
        assert_same_efforts(own(*point), expected)
        assert_same_efforts(own(*point, payload=0.0), expected)
        assert_same_efforts(own.along(*rows)[0], expected)
        assert_same_efforts(own.along(*rows, payload=0.0)[0], expected)
        assert_same_efforts(own.batch(*(part[None] for part in rows))[0, 0], expected)


def test_a_simulation_follows_the_efforts_of_the_carried_robot():
    robot = robot_named("delta")
    feedforward = mb.Feedforward(carried(robot))
    simulator = mb.Simulator(robot, tolerance=1e-11, base=lambda time: base_of(*heaving(time)))
    simulator.step(lambda t, *_: efforts_on_carrier(feedforward, robot, np.array([t]))[0], 0.15)
    expected = motion(robot, [0.15])[0][0]
    np.testing.assert_allclose(simulator.positions[robot.mechanism.actuated], expected, atol=1e-9)


@pytest.mark.parametrize("name", sampled(["delta", "delta4"]))
def test_generated_steps_converge_to_the_same_motion(name):
    robot, effort = robot_named(name), np.zeros(len(robot_named(name).actuators))
    exact = run(mb.Simulator(robot, tolerance=1e-11, base=lambda t: base_of(*heaving(t))), 0.1)
    errors = []
    for dt in (1e-3, 5e-4):
        simulator = mb.Simulator(robot)
        for step in range(round(0.1 / dt)):
            start, middle = (base_of(*heaving((step + part) * dt)) for part in (0, 0.5))
            simulator.base = mb.BaseMotion(
                orientation=start.orientation,
                angular_velocity=start.angular_velocity,
                angular_acceleration=middle.angular_acceleration,
                acceleration=middle.acceleration,
            )
            simulator.step(effort, dt)
        assert simulator._running
        errors.append(np.abs(simulator.positions - exact.positions).max())
    assert errors[0] < 1e-5
    assert errors[0] / errors[1] == pytest.approx(4, rel=0.1)


def test_a_base_moves_on_at_constant_accelerations():
    robot, rates = (
        robot_named("delta"),
        {"angular_velocity": (1, -2, 0.5), "acceleration": (3, 0, 1)},
    )
    base = mb.BaseMotion(orientation=(0.2, 0.1, 0), angular_acceleration=(-4, 1, 9), **rates)
    generated = run(mb.Simulator(robot, base=base), 0.1, 1e-3)
    general = run(mb.Simulator(robot, tolerance=1e-12, base=base), 0.1)
    assert generated._running
    np.testing.assert_allclose(generated.positions, general.positions, atol=1e-9)

    def turning(time, rotation):
        omega = base.angular_velocity + time * base.angular_acceleration
        return np.cross(omega, rotation.reshape(3, 3), axisb=0, axisc=0).ravel()

    rotation = solve_ivp(turning, (0, 0.1), base.orientation.ravel(), rtol=1e-12, atol=1e-13).y[
        :, -1
    ]
    for simulator in (generated, general):
        np.testing.assert_allclose(simulator.base.orientation.ravel(), rotation, atol=1e-10)
        np.testing.assert_allclose(simulator.base.angular_velocity, [0.6, -1.9, 1.4], atol=1e-12)

    runs = mb.Simulator(robot, base=base).rollouts(np.zeros((2, 100, 3)), 1e-3)
    np.testing.assert_array_equal(runs.positions[1, -1], generated.positions)
    generated.base = None
    generated.reset()
    level = run(mb.Simulator(robot), 0.01, 1e-3).positions
    np.testing.assert_array_equal(run(generated, 0.01, 1e-3).positions, level)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"orientation": (0, 0, 0, 1)}, "orientation must have shape"),
        ({"orientation": 2 * np.eye(3)}, "not a rotation matrix"),
        ({"orientation": -np.eye(3)}, "not a rotation matrix"),
        ({"acceleration": (0, np.nan, 0)}, "not finite"),
        (
            {"acceleration": np.zeros((4, 3)), "angular_velocity": np.zeros((5, 3))},
            "number of rows",
        ),
    ],
)
def test_a_bad_base_is_refused(values, message):
    with pytest.raises(ValueError, match=message):
        mb.BaseMotion(**values)


def test_a_base_must_fit_its_call():
    robot, rows = robot_named("delta"), mb.BaseMotion(acceleration=np.zeros((4, 3)))
    point = robot.home_coordinates, np.zeros(3), np.zeros(3)
    with pytest.raises(ValueError, match="must have one value"):
        mb.Feedforward(robot)(*point, base=rows)
    with pytest.raises(ValueError, match=r"or \(1,\) rows"):
        mb.Feedforward(robot).along(*(part[None] for part in point), base=rows)
    with pytest.raises(TypeError, match="must be a BaseMotion"):
        mb.Simulator(robot, base=(0, 0, 1))
    with pytest.raises(ValueError, match="formulation"):
        mb.Simulator(robot, formulation="lagrange", base=TILTED)


@pytest.mark.parametrize("tolerance", [None, 1e-11])
def test_a_stuck_joint_breaks_away_within_a_step_in_which_the_base_turns_right_round(tolerance):
    robot = mb.load(pendulum('<dynamics friction="5"/>'))
    base = mb.BaseMotion(orientation=[0, np.pi / 2, 0], angular_velocity=[0, 2 * np.pi, 0])
    at_once = run(mb.Simulator(robot, tolerance=tolerance, base=base), 1.0, 1.0)
    in_steps = run(mb.Simulator(robot, tolerance=1e-11, base=base), 1.0, 1e-3)
    assert abs(in_steps.positions[0]) > 0.5
    np.testing.assert_allclose(
        at_once.positions, in_steps.positions, atol=1e-7 if tolerance else 1e-4
    )
