"""Laws of physics, on seeded random mechanisms."""

from functools import cache

import numpy as np
import pytest

import mb_dynamics as mb
from support import assert_same_efforts, sway
from support.families import FAMILIES, random_design
from support.oracle import Oracle
from support.sweeps import seeds

SEEDS = seeds(1)
TIMES = np.linspace(0.01, 0.5, 12)
PAYLOAD = mb.Payload(
    0.7, (0.1, -0.05, 0.02), [[0.02, 3e-3, 0], [3e-3, 0.03, -1e-3], [0, -1e-3, 0.04]]
)
WRENCH = np.array([3.0, -8.0, 5.0, 0.4, 1.1, -0.7])

pytestmark = [pytest.mark.parametrize("seed", SEEDS), pytest.mark.parametrize("family", FAMILIES)]


@cache
def loaded(family, seed, cuts=0, frames=0):
    return mb.load(random_design(family, seed).urdf(cuts=[seed, cuts], frames=[seed, frames]))


def in_joints(robot):
    return mb.Feedforward(robot, coordinates=robot.actuators)


def motion(robot, times=TIMES):
    return sway(np.zeros(len(robot.actuators)), 0.01, times)


def by_name(robot, values):
    return dict(zip(robot.actuators, values, strict=True))


def test_the_efforts_are_pinocchios(family, seed):
    robot, oracle = loaded(family, seed), Oracle(random_design(family, seed))
    loads = {"wrench": WRENCH, "payload": PAYLOAD}
    expected = [oracle.efforts(*row, **loads) for row in zip(*motion(robot), strict=True)]
    assert_same_efforts(in_joints(robot).along(*motion(robot), **loads), expected)


def test_the_cuts_do_not_matter(family, seed):
    robot = loaded(family, seed)
    expected = in_joints(robot).along(*motion(robot))
    for cuts in (1, 2):
        assert_same_efforts(in_joints(loaded(family, seed, cuts)).along(*motion(robot)), expected)


def test_the_frames_do_not_matter(family, seed):
    robot, turned = loaded(family, seed), loaded(family, seed, frames=1)
    assert robot.urdf != turned.urdf
    expected = in_joints(robot).along(*motion(robot))
    assert_same_efforts(in_joints(turned).along(*motion(robot)), expected)


def test_the_coordinates_do_not_matter(family, seed):
    robot = loaded(family, seed)
    # As many of the tool's coordinates as there are, and the joints too: a surplus of six.
    mixed = mb.Feedforward(
        robot, coordinates=["x", "y", "z", "roll", "pitch", "yaw", *robot.actuators]
    )
    step, oracle = 2e-4, Oracle(random_design(family, seed))
    x, v, a = motion(robot, 0.1 + step * np.arange(-2, 3))
    tool = np.array([oracle.tool(*row) for row in zip(x, v, a, strict=True)])
    rate = np.array([1, -8, 0, 8, -1]) @ tool / (12 * step)
    second_rate = np.array([-1, 16, -30, 16, -1]) @ tool / (12 * step**2)
    found = mixed(np.r_[tool[2], x[2]], np.r_[rate, v[2]], np.r_[second_rate, a[2]], wrench=WRENCH)
    assert_same_efforts(found, in_joints(robot)(x[2], v[2], a[2], wrench=WRENCH), 1e-6)


def test_power_goes_into_energy_and_losses(family, seed):
    robot = loaded(family, seed)
    simulator, step = mb.Simulator(robot), 1e-3
    simulator.payload = PAYLOAD
    x, v, a = motion(robot, 0.1 + step * np.arange(-2, 3))
    energies = []
    for row in (0, 1, 3, 4, 2):
        simulator.reset(by_name(robot, x[row]), by_name(robot, v[row]))
        energies.append(simulator.energy)
    stored = np.array([1, -8, 8, -1, 0]) @ energies / (12 * step)
    joints = zip(robot.mechanism.moving_joints, simulator.velocities, strict=True)
    lost = sum(joint.damping * rate**2 + joint.friction * abs(rate) for joint, rate in joints)
    powers = in_joints(robot)(x[2], v[2], a[2], payload=PAYLOAD) * v[2]
    assert powers.sum() == pytest.approx(stored + lost, abs=1e-6 * np.abs(powers).sum())


def test_forward_dynamics_undoes_inverse_dynamics(family, seed):
    robot = loaded(family, seed, cuts=1)
    simulator, step = mb.Simulator(robot), 1e-6
    simulator.payload = PAYLOAD
    x, v, a = (rows[3] for rows in motion(robot))
    effort = in_joints(robot)(x, v, a, payload=PAYLOAD)
    simulator.reset(by_name(robot, x), by_name(robot, v))
    velocities = [v]
    for _ in range(2):
        simulator.step(effort, step)
        velocities.append(simulator.velocities[robot.mechanism.actuated])
    np.testing.assert_allclose(np.array([-3, 4, -1]) @ velocities / (2 * step), a, atol=1e-6)


def test_generated_and_general_steps_agree(family, seed):
    robot = mb.load(loaded(family, seed).urdf.replace('friction="0.3"', ""))
    effort = in_joints(robot)(*(rows[0] for rows in motion(robot)), payload=PAYLOAD)
    generated, general = mb.Simulator(robot), mb.Simulator(robot, tolerance=1e-12)
    for simulator in (generated, general):
        simulator.payload = PAYLOAD
        for _ in range(20):
            simulator.step(effort, 1e-3, final_effort=effort + 0.1)
    np.testing.assert_allclose(generated.velocities, general.velocities, rtol=0, atol=1e-8)
