"""Something worth showing of a robot, when no motion is given."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from functools import cache, partial

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import MechanismError
from mb_dynamics.dynamics.feedforward import Feedforward
from mb_dynamics.report.recording import CommandedMotion, JointHistory, of_motion
from mb_dynamics.report.replay import STEP, with_efforts
from mb_dynamics.report.section import TURNING, units_of
from mb_dynamics.simulation.simulator import Simulator
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import singular_values
from mb_dynamics.trajectory.pick_place import STANDARD_HEIGHT, STANDARD_WIDTH, pick_and_place

_ROWS = 401
_SHARE_OF_LIMITS = 0.8
_SHRINKING = 0.7 ** np.arange(14)
_SLOWING = 1.12 ** np.arange(30)
#: In seconds. The standard pick-and-place path in this time peaks at about 6 g.
_FASTEST_PICK, _FASTEST_SWING = 0.5, 2.0
#: Of a swing: in radians, and as a share of the longest link.
_WIDEST_TURN, _WIDEST_SLIDE = 0.5, 0.12
#: In degrees, across the standard width.
_PICK_TURN = 90
_FALL, _FALL_INTERVAL = 3.0, 0.01
#: A default path keeps this share of the grip that the actuators and coordinates have at home.
_CLEARANCE = 0.4

#: What it is, its coordinates, the shortest duration, and (rows, 3, coordinates) for 1 s.
_Path = tuple[str, list[str], float, Floats]


def default_recording(robot: Robot, friction_velocity: float = 0.0) -> JointHistory:
    """A cycle that is within the robot's reach and limits; or, if it cannot be driven, a fall."""

    @cache
    def at_home(*names: str) -> Feedforward:
        return Feedforward(robot, coordinates=names, friction_velocity=friction_velocity)

    obstacle = f"{robot.name} has no path near home that is within its limits"
    for what, names, fastest, path in _paths(robot):
        try:
            feedforward = at_home(*names)
            x, v, a = path.swapaxes(0, 1)
            asked = CommandedMotion(
                names, x, v, a, np.zeros((_ROWS, 6)), np.zeros(_ROWS), friction_velocity
            )
            actuators = copy(feedforward).actuators_along(x, v, a)
            cycle = of_motion(robot, np.linspace(0, 1, _ROWS), asked, actuators)
            if _is_clear(cycle, names):
                return _paced(partial(_lasting, feedforward, cycle, asked), fastest, what)
        except MechanismError as error:
            obstacle = getattr(error, "reason", str(error))
    return _fall(robot, obstacle)


def _paths(robot: Robot) -> Iterator[_Path]:
    """The most telling first."""
    names, home = robot.coordinates, robot.home_coordinates
    size = robot.system.size
    if {"x", "z"} <= set(names) <= {"x", "y", "z", "yaw"} | set(robot.joints):
        for share in _SHRINKING[:6] * min(1.0, size / STANDARD_WIDTH):
            width, height = (round(share * each, 4) for each in (STANDARD_WIDTH, STANDARD_HEIGHT))
            what = f"a pick-and-place cycle, {1e3 * width:g} mm across and {1e3 * height:g} mm up"
            path = pick_and_place(names, home, 1.0, width, height).evenly(_ROWS)
            if "yaw" in names:
                # It turns as it crosses, or else its motor would have nothing to show.
                across, degrees = names.index("x"), round(_PICK_TURN * width / STANDARD_WIDTH)
                travel = path[:, :, across] - [home[across], 0.0, 0.0]
                path[:, :, names.index("yaw")] += travel * np.radians(degrees) / width
                what += f" with a turn of {degrees}°"
            yield what, names, _FASTEST_PICK * min(1.0, np.sqrt(2 * share)), path
    # Surplus coordinates must agree, so only as many swing as there are freedoms.
    for chosen in dict.fromkeys(tuple(_independent(robot, n)) for n in (names, robot.actuators)):
        coordinates = Coordinates(robot.home_configuration, chosen)
        center = coordinates.at(robot.home_configuration)
        if len(chosen) == 1 and _may_turn_fully(robot, chosen[0]):
            angle = 2 * np.pi * np.linspace(0, 1, _ROWS)[:, None]
            path = np.stack([center + angle, 2 * np.pi + 0 * angle, 0 * angle], axis=1)
            yield f"a full turn of {chosen[0]} at constant speed", [*chosen], _FASTEST_SWING, path
        slides = [units_of(robot, name) != TURNING for name in chosen]
        for share in _SHRINKING:
            path = _swing(center, share * np.where(slides, _WIDEST_SLIDE * size, _WIDEST_TURN))
            yield "a swing of each coordinate about home", [*chosen], _FASTEST_SWING, path


def _may_turn_fully(robot: Robot, name: str) -> bool:
    limits = robot.limits.get(name)
    is_wide = limits is not None and limits.upper - limits.lower >= 2 * np.pi
    return is_wide and units_of(robot, name) == TURNING


def _independent(robot: Robot, names: list[str]) -> list[str]:
    configuration, chosen = robot.freedoms.configuration, list[str]()
    for name in names:
        jacobian = Coordinates(robot.home_configuration, [*chosen, name]).jacobian(configuration)
        if (singular_values(jacobian @ configuration.tangents) > 1e-6).sum() > len(chosen):
            chosen.append(name)
    return chosen


def _swing(center: Floats, amplitudes: Floats) -> Floats:
    """Each coordinate lags the one before, so that the path is a loop and not a line."""
    lags = np.pi * np.arange(len(center)) / max(len(center), 1)
    phases = 2 * np.pi * np.linspace(0, 1, _ROWS)[:, None] - lags
    sin, cos = amplitudes * np.sin(phases), amplitudes * np.cos(phases)
    return np.stack([center + sin, 2 * np.pi * cos, -4 * np.pi**2 * sin], axis=1)


def _lasting(
    feedforward: Feedforward, cycle: JointHistory, asked: CommandedMotion, duration: float
) -> JointHistory:
    """The same cycle, which took 1 s, in another time."""
    assert cycle.accelerations is not None
    asked = asked._replace(v=asked.v / duration, a=asked.a / duration**2)
    return replace(
        cycle,
        times=cycle.times * duration,
        velocities=cycle.velocities / duration,
        accelerations=cycle.accelerations / duration**2,
        actuators=copy(feedforward).actuators_along(asked.x, asked.v, asked.a),
        set_points=asked,
    )


def _is_clear(recording: JointHistory, names: list[str]) -> bool:
    """Of the position limits that home is within, and of singularities."""
    robot, home = recording.robot, recording.robot.home_configuration
    admit = robot.joint_limits.admit
    is_beyond = admit(robot.home) & ~admit(recording.positions)
    if is_beyond.any() or not np.isfinite(recording.positions).all():
        return False
    coordinates, grips = Coordinates(home, names), []
    for configuration in (home, *map(home.system.at, recording.positions[::10])):
        held = configuration.tangents[robot.mechanism.actuated]
        both = held, coordinates.jacobian(configuration) @ configuration.tangents
        grips.append([singular_values(each)[robot.freedoms.driven - 1] for each in both])
    return bool((np.array(grips) >= _CLEARANCE * np.array(grips[0])).all())


def _paced(cycle: Callable[[float], JointHistory], fastest: float, what: str) -> JointHistory:
    """As fast as the limits allow; if no pace is slow enough, the report will show why."""
    slower = (cycle(float(f"{fastest * factor:.2g}")) for factor in _SLOWING)
    recording = next(filter(_is_within_limits, slower), None) or cycle(float(f"{fastest:.2g}"))
    origin = f"No motion was given, so this is a default one: {what}, in {recording.duration:g} s."
    return replace(recording, origin=origin)


def _is_within_limits(recording: JointHistory) -> bool:
    return bool(np.max(recording.robot.joint_limits.usage(recording.demand)) <= _SHARE_OF_LIMITS)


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


def _fall(robot: Robot, obstacle: str) -> JointHistory:
    # The robot's own warnings tell of uncontrolled freedoms.
    is_told = not robot.actuators or robot.freedoms.uncontrolled.size
    cautions = [] if is_told else [f"No motion can be driven: {obstacle}"]
    simulator, loads = Simulator(robot), _Unloaded(robot)
    loads.advance(simulator, 0.0, STEP, STEP)
    start, push = "from rest at home", {}
    if robot.mobility and np.abs(simulator.velocities).max() < 1e-9:
        # Home is an equilibrium, from which nothing would move.
        freest = np.linalg.norm(robot.home_configuration.tangents, axis=1).argmax()
        push = {robot.joints[freest]: robot.system.joint_scale[freest]}
        start = f"from home, with a push on {robot.joints[freest]}"
    simulator.reset(velocities=push)
    rows = []
    try:
        for time in np.linspace(0.0, _FALL, round(_FALL / _FALL_INTERVAL) + 1):
            state = simulator.positions, simulator.velocities
            rows.append((time, *state, simulator.energy, simulator.loop_gap))
            loads.advance(simulator, time, time + _FALL_INTERVAL, STEP)
    except MechanismError as error:
        cautions.append(f"The simulation ends early: {error}")
    times, positions, velocities, energy, loop_gap = map(np.array, zip(*rows, strict=True))
    origin = (
        f"No motion was given, and none can be driven, so this is a default simulation {start}, "
        "with no efforts."
    )
    recording = JointHistory(robot, origin, times, positions, velocities, cautions=cautions)
    return with_efforts(replace(recording, energy=energy, loop_gap=loop_gap), loads)
