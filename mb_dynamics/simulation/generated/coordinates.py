"""Chooses the coordinates that the generated code integrates: one for each degree of freedom."""

from copy import copy
from dataclasses import replace

from mb_dynamics.compiler.structure.body_graph import graph_of
from mb_dynamics.compiler.structure.limbs import platform_of
from mb_dynamics.model.mechanism import POSE_COORDINATES, Task
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.independent import idle_joints, independent_rows
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import System, null_space

# A preferred coordinate must add this much to the earlier ones, or it would soon be singular.
_LEAST_RATE = 0.02


def with_platform_as_task(robot: Robot) -> Robot:
    """Name the pose of a parallel robot's platform, in which its limbs are solved one by one."""
    task, graph = robot.mechanism.task, graph_of(robot, (), True)
    body = platform_of(graph)
    links = [link for link, own in graph.link_bodies.items() if own == body]
    if not links or (task and (task.coordinates or task.link not in links)):
        return robot
    if not set(POSE_COORDINATES).isdisjoint(robot.joints):
        return robot
    named = copy(robot)
    task = Task(task.link if task else links[-1], POSE_COORDINATES)
    named.mechanism = replace(robot.mechanism, task=task)
    named.system = System(named.mechanism)
    named.home_configuration = named.system.at(robot.home)
    return named


def state_coordinates(robot: Robot) -> Coordinates:
    """Prefer the robot's own coordinates, then its actuators, and end with the idle joints."""
    home, idle = robot.home_configuration, idle_joints(robot)
    own = Coordinates(home, robot.coordinates)
    usable = [] if own.includes_fixed_pose or own.is_gimbal_locked_at_home else robot.coordinates
    preferred = list(dict.fromkeys([*usable, *robot.actuators]))
    names = list(dict.fromkeys([*preferred, *robot.joints]))
    motions = home.tangents @ null_space(home.tangents[idle]) if idle else home.tangents
    rates = Coordinates(home, names).jacobian(home) @ motions
    rows = independent_rows(rates, range(len(preferred)), least=_LEAST_RATE)
    return Coordinates(home, [*(names[row] for row in rows), *(robot.joints[j] for j in idle)])
