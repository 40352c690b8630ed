"""Generates a motion to show when the user gives none."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from functools import cache, partial

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import MechanismError
from mb_dynamics.dynamics.feedforward import Feedforward
from mb_dynamics.model.mechanism import Limits
from mb_dynamics.report.recording import (
    CommandedMotion,
    JointHistory,
    history_of_motion,
    stored_joints,
)
from mb_dynamics.report.replay import STEP, with_efforts
from mb_dynamics.report.units import ANGULAR, units_of
from mb_dynamics.simulation.simulator import Simulator
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.independent import independent_coordinates
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import singular_values
from mb_dynamics.trajectory.pick_place import STANDARD_HEIGHT, STANDARD_WIDTH, pick_and_place

_ROWS = 401
_MAX_USAGE = 0.8
_SIZE_FACTORS = 0.7 ** np.arange(14)
_TIME_FACTORS = 1.12 ** np.arange(30)
#: The shortest durations, in s. The standard pick-and-place cycle then peaks at about 6 g.
_PICK_TIME, _PERIOD = 0.5, 2.0
#: The largest amplitudes of an oscillation: in rad, and as a fraction of the longest link.
_MAX_ANGLE, _MAX_TRAVEL = 0.5, 0.12
#: The distance from a stop to the middle of an oscillation beside it, in amplitudes.
_CLEARANCE = 1.1
#: The yaw rotation over the standard width, in degrees.
_PICK_YAW = 90
_SIMULATED_TIME, _INTERVAL = 3.0, 0.01
#: The least singular values of the Jacobians must keep this fraction of their values at home.
_MIN_MARGIN = 0.4

#: A description, the coordinates, the shortest duration, and x, v, a as (rows, 3, n) for 1 s.
_Path = tuple[str, list[str], float, Floats]


def default_recording(robot: Robot, friction_velocity: float = 0.0) -> JointHistory:
    """Return a cycle within the robot's limits or, if none can be driven, a simulation."""

    @cache
    def at_home(*names: str) -> Feedforward:
        return Feedforward(robot, coordinates=names, friction_velocity=friction_velocity)

    obstacle = f"{robot.name} has no path near home that is within its limits"
    for what, names, shortest, path in _paths(robot):
        try:
            feedforward = at_home(*names)
            x, v, a = path.swapaxes(0, 1)
            no_load = np.zeros((_ROWS, 6)), np.zeros(_ROWS)
            command = CommandedMotion(names, x, v, a, *no_load, friction_velocity)
            actuators = copy(feedforward).actuators_along(x, v, a)
            cycle = history_of_motion(robot, np.linspace(0, 1, _ROWS), command, actuators)
            if _is_clear(cycle, names):
                return _fastest(partial(_time_scaled, feedforward, cycle, command), shortest, what)
        except MechanismError as error:
            obstacle = getattr(error, "reason", str(error))
    return _unforced_simulation(robot, obstacle)


def _paths(robot: Robot) -> Iterator[_Path]:
    """Yield candidate paths, the most informative first."""
    names, home = robot.coordinates, robot.home_coordinates
    size = robot.system.size
    if {"x", "z"} <= set(names) <= {"x", "y", "z", "yaw"} | set(robot.joints):
        for fraction in _SIZE_FACTORS[:6] * min(1.0, size / STANDARD_WIDTH):
            width, height = (round(fraction * x, 4) for x in (STANDARD_WIDTH, STANDARD_HEIGHT))
            what = f"a pick-and-place cycle, {1e3 * width:g} mm wide and {1e3 * height:g} mm high"
            path = pick_and_place(names, home, 1.0, width, height).evenly(_ROWS)
            if "yaw" in names:
                # Rotate during the traverse, or else the yaw motor's plots would be empty.
                across, degrees = names.index("x"), round(_PICK_YAW * width / STANDARD_WIDTH)
                travel = path[:, :, across] - [home[across], 0.0, 0.0]
                path[:, :, names.index("yaw")] += travel * np.radians(degrees) / width
                what += f" with a rotation of {degrees}°"
            yield what, names, _PICK_TIME * min(1.0, np.sqrt(2 * fraction)), path
    # Redundant coordinates must be consistent, so only an independent subset oscillates.
    subsets = (tuple(independent_coordinates(robot, each)) for each in (names, robot.actuators))
    for chosen in dict.fromkeys(subsets):
        coordinates = Coordinates(robot.home_configuration, chosen)
        center = coordinates.at(robot.home_configuration)
        if len(chosen) == 1 and _may_turn_fully(robot, chosen[0]):
            angle = 2 * np.pi * np.linspace(0, 1, _ROWS)[:, None]
            path = np.stack([center + angle, 2 * np.pi + 0 * angle, 0 * angle], axis=1)
            yield f"a full turn of {chosen[0]} at constant speed", [*chosen], _PERIOD, path
        slides = [units_of(robot, name) != ANGULAR for name in chosen]
        amplitudes = np.outer(_SIZE_FACTORS, np.where(slides, _MAX_TRAVEL * size, _MAX_ANGLE))
        limits = [robot.limits.get(name, Limits()) for name in chosen]
        lower, upper = np.reshape([(each.lower, each.upper) for each in limits], (-1, 2)).T
        # A joint that is at a stop, such as a retracted piston, swings beside it.
        is_stopped = np.minimum(center - lower, upper - center) < amplitudes[-1]
        what = f"an oscillation of each coordinate {'near' if is_stopped.any() else 'about'} home"
        for each in amplitudes:
            beside = np.clip(center, lower + _CLEARANCE * each, upper - _CLEARANCE * each)
            yield what, [*chosen], _PERIOD, _oscillation(np.where(is_stopped, beside, center), each)


def _may_turn_fully(robot: Robot, name: str) -> bool:
    limits = robot.limits.get(name)
    is_wide = limits is not None and limits.upper - limits.lower >= 2 * np.pi
    return is_wide and units_of(robot, name) == ANGULAR


def _oscillation(center: Floats, amplitudes: Floats) -> Floats:
    """Return sinusoids with staggered phases, so that the path is a closed curve and not a line."""
    lags = np.pi * np.arange(len(center)) / max(len(center), 1)
    phases = 2 * np.pi * np.linspace(0, 1, _ROWS)[:, None] - lags
    sin, cos = amplitudes * np.sin(phases), amplitudes * np.cos(phases)
    return np.stack([center + sin, 2 * np.pi * cos, -4 * np.pi**2 * sin], axis=1)


def _time_scaled(
    feedforward: Feedforward, cycle: JointHistory, command: CommandedMotion, duration: float
) -> JointHistory:
    """Return the cycle, which takes 1 s, scaled in time to `duration`."""
    powers = duration ** np.arange(3.0)[:, None, None]
    command = command._replace(v=command.v / duration, a=command.a / duration**2)
    return replace(
        cycle,
        times=cycle.times * duration,
        joints=lambda rows: cycle.joints(rows) / powers,
        actuators=copy(feedforward).actuators_along(command.x, command.v, command.a),
        set_points=command,
    )


def _is_clear(recording: JointHistory, names: list[str]) -> bool:
    """Whether the motion avoids singularities, and keeps the position limits that home keeps."""
    robot, home = recording.robot, recording.robot.home_configuration
    admit = robot.joint_limits.admit
    is_beyond = admit(robot.home) & ~admit(recording.positions)
    if is_beyond.any() or not np.isfinite(recording.positions).all():
        return False
    coordinates, margins = Coordinates(home, names), []
    for configuration in (home, *map(home.system.at, recording.positions[::10])):
        actuated = configuration.tangents[robot.mechanism.actuated]
        both = actuated, coordinates.jacobian(configuration) @ configuration.tangents
        margins.append([singular_values(each)[robot.freedoms.driven - 1] for each in both])
    return bool((np.array(margins) >= _MIN_MARGIN * np.array(margins[0])).all())


def _fastest(cycle: Callable[[float], JointHistory], shortest: float, what: str) -> JointHistory:
    """Return the fastest cycle within limits. If there is none, the report shows the violations."""
    best: JointHistory | None = None
    for factor in _TIME_FACTORS:
        recording = cycle(float(f"{shortest * factor:.2g}"))
        limits = recording.robot.joint_limits
        if np.max(limits.usage(recording.demand())) <= _MAX_USAGE:
            break
        # A redundant actuator may stay at its limit, however slow the cycle is.
        best = best or (None if recording.violations() else recording)
    else:
        recording = best or cycle(float(f"{shortest:.2g}"))
    origin = f"No motion was given, so a default is shown: {what}, in {recording.duration:g} s."
    return replace(recording, origin=origin)


class _Unloaded:
    def __init__(self, robot: Robot) -> None:
        self._zeros = np.zeros(len(robot.actuators))

    def at(self, time: float) -> Floats:
        return self._zeros

    def attach(self, simulator: Simulator, time: float = 0.0) -> None:
        pass

    def advance(self, simulator: Simulator, start: float, end: float, longest: float) -> None:
        count = max(round((end - start) / longest), 1)
        for _ in range(count):
            simulator.step(self._zeros, (end - start) / count)


def _unforced_simulation(robot: Robot, obstacle: str) -> JointHistory:
    # The robot's own warnings already report uncontrolled DOFs.
    is_reported = not robot.actuators or robot.freedoms.uncontrolled.size
    cautions = [] if is_reported else [f"No motion can be driven: {obstacle}"]
    simulator, loads = Simulator(robot), _Unloaded(robot)
    loads.advance(simulator, 0.0, STEP, STEP)
    start, velocity = "from rest at home", {}
    if robot.mobility and np.abs(simulator.velocities).max() < 1e-9:
        # Home is an equilibrium, so nothing would move without an initial velocity.
        joint = np.linalg.norm(robot.home_configuration.tangents, axis=1).argmax()
        velocity = {robot.joints[joint]: robot.system.joint_scale[joint]}
        start = f"from home, with an initial velocity at {robot.joints[joint]}"
    simulator.reset(velocities=velocity)
    rows = []
    try:
        for time in np.linspace(0.0, _SIMULATED_TIME, round(_SIMULATED_TIME / _INTERVAL) + 1):
            state = simulator.positions, simulator.velocities
            rows.append((time, *state, simulator.energy, simulator.loop_gap))
            loads.advance(simulator, time, time + _INTERVAL, STEP)
    except MechanismError as error:
        cautions.append(f"The simulation ends early: {error}")
    times, positions, velocities, energy, loop_gap = map(np.array, zip(*rows, strict=True))
    origin = f"No motion was given and none can be driven. This is an unforced simulation {start}."
    recording = JointHistory(
        robot, origin, times, *stored_joints(positions, velocities), cautions=cautions
    )
    return with_efforts(replace(recording, energy=energy, loop_gap=loop_gap), loads)
