"""Compile the robot's kernels into the cache, so that later starts are fast."""

import argparse
from importlib.util import find_spec
from time import monotonic

import numpy as np

from mb_dynamics.cli.output import say, warn
from mb_dynamics.core import cache
from mb_dynamics.core.errors import MechanismError
from mb_dynamics.dynamics.feedforward import Feedforward, efforts_kernel
from mb_dynamics.dynamics.passive_joints import PassiveJoints
from mb_dynamics.simulation.simulator import Simulator
from mb_dynamics.solver.robot import Robot


def run(robot: Robot, arguments: argparse.Namespace) -> None:
    began = monotonic()
    directory = cache.writable_directory()
    if robot.actuators:
        _compile_feedforward(robot, arguments.friction_velocity)
    Simulator(robot)
    if robot.actuators and find_spec("rclpy"):
        from mb_dynamics.ros.feedforward.precompiling import compile_node

        try:
            compile_node(robot, arguments.friction_velocity)
        except MechanismError as error:
            warn(f"the feedforward node cannot run {robot.name}: {error}")
    say(f"compiled {robot.name} into {directory} in {monotonic() - began:.1f} s")


def _compile_feedforward(robot: Robot, friction_velocity: float) -> None:
    feedforward = Feedforward(robot, friction_velocity=friction_velocity)
    empty = np.zeros((0, len(robot.coordinates)))
    feedforward.along(empty, empty, empty)
    PassiveJoints(robot, robot.coordinates)
    kernel = efforts_kernel(robot, None, friction_velocity).code
    limbs = " + ".join(map(str, kernel.lanes)) or "no"
    say(
        f"the cycle has {limbs} limbs, {kernel.unknowns} unknowns, and "
        f"{kernel.operations['scalar']} operations in {kernel.operations['vector']} instructions"
    )
