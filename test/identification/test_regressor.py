"""The regressor, times the description's parameters, gives the feedforward's efforts."""

import numpy as np
import pytest

import mb_dynamics as mb
from mb_dynamics.identification.force_distribution import MotionSolver
from mb_dynamics.identification.regressor import Regressor
from support import assert_same_efforts, robot_named, sway
from support.families import FAMILIES, random_design

TIMES = np.linspace(0.0, 0.5, 12)


def assert_agrees(robot, names, amplitude, friction_velocity=0.0):
    """The motion is given in `names`, and the regressor gets it in the actuators."""
    feedforward = mb.Feedforward(robot, coordinates=names, friction_velocity=friction_velocity)
    x, v, a = sway(robot.coordinates_at(robot.home, names), amplitude, TIMES)
    *motion, efforts = feedforward.actuators_along(x, v, a)
    regressor = Regressor(robot, friction_velocity)
    matrix, weight = regressor(MotionSolver(robot, robot.actuators).along(*motion))
    assert_same_efforts(matrix @ regressor.described, efforts, 1e-7)
    assert_same_efforts(weight + matrix[:, :, -1], feedforward.along(x, 0 * v, 0 * a), 1e-7)


@pytest.mark.parametrize("family", FAMILIES)
def test_random_mechanisms_with_springs_friction_and_rotors(family):
    robot = mb.load(random_design(family, 0).urdf(cuts=[0, 0], frames=[0, 0]))
    assert_agrees(robot, robot.actuators, 0.01)


@pytest.mark.parametrize("name", ["delta_ball_joints/", "delta4", "irsbot2"])
def test_idle_dofs_redundant_actuators_and_redundant_constraints(name):
    robot = robot_named(name)
    assert_agrees(robot, robot.coordinates, 0.1)


def test_smoothed_friction():
    robot = mb.load(random_design("planar", 0).urdf(cuts=[0, 0], frames=[0, 0]))
    assert_agrees(robot, robot.actuators, 0.01, friction_velocity=0.05)
