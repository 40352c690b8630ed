"""Estimates how far the efforts of the effective tree are from those with the idle motions free.

An unbalanced rod swings about its axis like a pendulum, and friction or gearing makes a spin follow
the mechanism. A feedforward knows neither the angle nor the rate of the spin. So the true efforts
are evaluated along trial strokes from home, for all angles and the rates that can build up.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import inf

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError, listing
from mb_dynamics.solver.free_spins import ActuatorRates, FreeSpins
from mb_dynamics.solver.independent import idle_joints, with_joints_locked
from mb_dynamics.solver.manifold import close_loops
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import Configuration, singular_values

#: The error that is accepted, as a fraction of a motion's peak effort.
ACCEPTED_ERROR = 1e-2
#: The estimate at the edge of an unlimited range. For wide strokes it is several times too high.
GREATEST_ERROR = 3 * ACCEPTED_ERROR
# An error at one pose that is not worth a closer look.
_NEGLIGIBLE = 5e-6
# The travel of the fastest joint, in radians or `System.size`: in one step of a stroke, in a short
# stroke, and in a long one.
_STEP, _SHORT, _LONG = 0.2 / 3, 0.2, 2.0
# That joint's peak accelerations, as m/s² at the distance `System.size`: slow, moderate and brisk.
_PACES = 1.0, 10.0, 100.0
# Their safety factors. Shaking drives a spin chaotically, and at times beyond `_swing`.
_MARGINS = 1.0, 1.4, 1.4
_STROKES, _POSES = 8, 4


def require_small_idle_error(robot: Robot) -> None:
    """Raise DescriptionError unless the idle motions hardly affect the efforts."""
    if (error := idle_error(robot)) <= ACCEPTED_ERROR:
        return
    alone = {robot.joints[j]: _error_at_one_pose(robot, [j]) for j in idle_joints(robot)}
    # The spins that are not named add up to half of the accepted error at most.
    least = max(alone.values()) * ACCEPTED_ERROR / error / len(alone) / 2
    joints = [name for name, own in alone.items() if own >= least]
    raise DescriptionError(
        f"{robot.name} has no efforts that are right to 1 %: the idle spin at {listing(joints)} is "
        f"unbalanced, resisted or geared, and left free it can change them by up to about "
        f"{float(f'{100 * error:.2g}'):g} % of their peak. Check its <inertial> and <dynamics>. "
        + how_to_lock(joints)
    )


@lru_cache(maxsize=4)
def idle_error(robot: Robot) -> float:
    """Return the greatest error of the efforts in any trial stroke, relative to their peak."""
    if not (idle := idle_joints(robot)):
        return 0.0
    if (error := _error_at_one_pose(robot, idle)) < _NEGLIGIBLE:
        return error
    lengths = [_SHORT, _LONG] if _has_range(robot) else [_SHORT]
    return max(error, *(_trial_strokes(robot, length)[0] for length in lengths))


@lru_cache(maxsize=4)
def idle_travel(robot: Robot) -> float:
    """Return how far an actuator may go from home, in its scale, before the error is too large.

    This bounds the robots whose limits give `idle_error` no range to judge.
    """
    if idle_error(robot) < _NEGLIGIBLE or _has_range(robot):
        return inf
    if _trial_strokes(robot, _LONG)[0] <= GREATEST_ERROR:
        return inf
    travel = _SHORT
    for length in np.geomspace(2 * _SHORT, _LONG, 5, endpoint=False):
        error, farthest = _trial_strokes(robot, length)
        if error > GREATEST_ERROR:
            break
        travel = round(farthest, 2)
    return travel


def how_to_lock(joints: list[str]) -> str:
    return (
        f"If the real spin stays still, lock it with --lock {','.join(joints)}, "
        f"load(lock={joints}), or a <lock joint=.../> for each in <mb_dynamics>"
    )


def _has_range(robot: Robot) -> bool:
    """Limits that are more than a turn apart do not tell where the robot works."""
    limits = robot.joint_limits
    ranges = (limits.upper - limits.lower) / robot.system.joint_scale[limits.joints]
    return bool((ranges[: len(robot.actuators)] < 2 * np.pi).any())


def _trial_strokes(robot: Robot, length: float) -> tuple[float, float]:
    """Return the greatest error in strokes of this length, and the actuators' greatest travel."""
    random, idle, actuated = np.random.default_rng(0), idle_joints(robot), robot.mechanism.actuated
    home, error, farthest = FreeSpins(robot, robot.home, idle, random), 0.0, 0.0
    for direction in random.normal(size=(_STROKES // 2, len(robot.joints))):
        for path, tangents in (_walk(robot, way, length) for way in (direction, -direction)):
            steps = np.unique(np.linspace(0, len(path) - 1, _POSES).round().astype(int))
            poses = [home, *(FreeSpins(robot, path[step], idle, random) for step in steps[1:])]
            travel = _STEP * max(len(path) - 1, 1)
            stroke = list(zip(poses, tangents[steps], _STEP * steps / travel, strict=True))
            errors = [_stroke_error(robot, stroke, travel, pace) for pace in _PACES]
            error = max(error, *np.multiply(errors, _MARGINS))
            moved = np.abs(robot.home_configuration.step_to(path[-1])[actuated])
            farthest = max(farthest, float(moved.max()))
    return error, farthest


def _error_at_one_pose(robot: Robot, free: Sequence[int]) -> float:
    random, regular = np.random.default_rng(0), robot.freedoms.configuration
    pose = FreeSpins(robot, regular.positions, free, random)
    direction = _tangent(regular, random.normal(size=len(robot.joints)))[robot.mechanism.actuated]
    return _stroke_error(robot, [(pose, direction, 0.2)], _SHORT, _PACES[1])


def _stroke_error(
    robot: Robot, stroke: Sequence[tuple[FreeSpins, Floats, float]], travel: float, pace: float
) -> float:
    """Return the relative error in a harmonic motion to and fro.

    `stroke` has poses, each with the actuators' direction and its fraction of the travel.
    """
    tree, acceleration = robot.system.tree, pace / robot.system.size
    frequency = (2 * acceleration / travel) ** 0.5
    states = []
    for pose, direction, share in stroke:
        speed = 2 * (share * (1 - share)) ** 0.5 * acceleration / frequency
        states.append(
            (pose, ActuatorRates(speed * direction, (1 - 2 * share) * acceleration * direction))
        )
    swing = _swing(np.max([pose.imbalance(rates) for pose, rates in states], axis=0), frequency)
    # The inertia that takes as much effort in this motion as friction and springs do.
    drag = tree.damping / frequency + tree.stiffness / frequency**2
    drag += tree.friction / acceleration / robot.system.joint_scale
    drags = [0 * drag, drag] if (drag @ robot.freedoms.idle**2).any() else [drag]
    error = peak = 0.0
    for pose, rates in states:
        expected = pose.expected(rates)
        found = [efforts for each in drags for efforts in pose.efforts(rates, swing, each)]
        error = max(error, (np.abs(found - expected) + pose.undecided_friction()).max())
        peak = max(peak, np.abs(expected).max(), np.abs(found).max())
    return error / (peak or 1.0)


def _swing(imbalance: Floats, frequency: float) -> Floats:
    """Return the rates that spins reach if they are shaken at this frequency.

    A pendulum that falls from upright reaches 2 √(g / l). One that is shaken near its own frequency
    starts to go round with the shaking, and one that is shaken much faster hardly turns. The blend
    of these cases is empirical, and is tested against the simulator.
    """
    response = imbalance**2 / (imbalance**2 + frequency**4 / 4)
    return np.asarray(2 * np.sqrt(imbalance + frequency**2) * response)


def _walk(robot: Robot, direction: Floats, length: float) -> tuple[list[Floats], Floats]:
    """Step from home until a limit or a singularity is near.

    Return the joints' positions, and the actuators' directions of motion.
    """
    actuated = robot.mechanism.actuated
    at = with_joints_locked(robot.system, idle_joints(robot), robot.home).at(robot.home)

    def hold(configuration: Configuration) -> float:
        return float(singular_values(configuration.tangents[actuated])[robot.freedoms.driven - 1])

    at_home, path, tangents = hold(at), [], []
    admitted = robot.joint_limits.admit(robot.home)
    for _ in range(round(length / _STEP) + 1):
        direction = _tangent(at, direction)
        path.append(at.positions)
        tangents.append(direction[actuated])
        at = close_loops(at.stepped(_STEP * direction))
        is_within = robot.joint_limits.admit(at.positions)[admitted].all()
        if not (at.is_closed and is_within and hold(at) > at_home / 2):
            break
    return path, np.array(tangents)


def _tangent(configuration: Configuration, direction: Floats) -> Floats:
    """Project `direction` onto the possible motions, and give the fastest joint a unit rate."""
    tangent = configuration.tangents @ (direction @ configuration.tangents)
    return np.asarray(tangent / np.abs(tangent).max())
