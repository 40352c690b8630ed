"""The Motors section: sizing figures, and effort, speed and power against their limits."""

from collections.abc import Iterator, Sequence
from math import inf, pi
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import MechanismError
from mb_dynamics.dynamics.feedforward import efforts_kernel
from mb_dynamics.model.mechanism import Actuator, Limits
from mb_dynamics.report.charts import LIMIT_COLOR, Limit, Series, chart, color, side_by_side
from mb_dynamics.report.duty import duty
from mb_dynamics.report.markup import NO_EFFORTS, Section, not_shown, note, table, tag, tile
from mb_dynamics.report.recording import CommandedMotion, JointHistory, rms, without_noise
from mb_dynamics.report.units import ANGULAR, LINEAR, Units, counted, quantity, units_of
from mb_dynamics.trajectory.duration import bottleneck_at
from mb_dynamics.trajectory.uniform_scaling import greatest_scaling

#: A limit above this multiple of the peak would flatten the curves, so it is listed, not drawn.
_OFF_SCALE = 8
#: Profiles below this fraction of the largest of all motors are rounding errors.
_NOISE = 1e-12


class _Profile(NamedTuple):
    """One quantity of a motor over time, with its limit."""

    values: Floats
    limit: float
    unit: str
    #: The lower limit, if it is not −`limit`.
    least: float | None = None

    @property
    def peak(self) -> float:
        return _peak(self.values)

    @property
    def nearest_limit(self) -> tuple[float, float]:
        """The share that is used of the limit to which the values come nearest, and that limit."""
        if self.least is None or self.least >= 0:
            return self.peak / self.limit, self.limit
        most, least = self.values.max(initial=0.0), self.values.min(initial=0.0)
        most *= most > _NOISE * self.peak  # The upper limit of a cable is next to 0.
        return max((float(most / self.limit), self.limit), (float(least / self.least), self.least))

    @property
    def full_scale(self) -> float:
        return max(self.limit, -(self.least or 0.0))


class _Motor(NamedTuple):
    name: str
    actuator: Actuator
    units: Units
    color: str
    #: These are at the joint, after the gearbox.
    speed: _Profile
    effort: _Profile
    power: _Profile
    acceleration: Floats
    #: False for a joint that coupled motors drive, which are listed too.
    is_drive: bool


def motors(recording: JointHistory) -> Section:
    robot = recording.robot
    if not robot.actuators:
        return Section([not_shown(f"{robot.name} has no actuators")])
    every = list(_motors(recording))
    groups = [[motor for motor in every if motor.units == units] for units in (ANGULAR, LINEAR)]
    groups, times = list(filter(None, groups)), recording.times
    speeds = [_time_chart("Speeds", "speed", times, group) for group in groups]
    if recording.actuators is None:
        reason = f"efforts, power and sizing figures, since {NO_EFFORTS}"
        return Section([not_shown(reason), side_by_side(speeds)], [_peak_tile("speed", every)])
    drives = [motor for motor in every if motor.is_drive]
    figures = [
        *(_time_chart("Efforts", "effort", times, group) for group in groups),
        *speeds,
        _time_chart("Mechanical power", "power", times, drives),
        *(_operating_chart(times, group) for group in groups),
    ]
    tiles = [_peak_tile("effort", every), _peak_tile("speed", every), _peak_power(drives)]
    contents = [*_tables(recording, every, drives), *duty(recording)]
    if recording.set_points and recording.duration:
        contents.append(_shortest_duration(recording, recording.set_points))
    return Section([*contents, side_by_side(figures)], tiles)


def _shortest_duration(recording: JointHistory, command: CommandedMotion) -> Element:
    robot, times = recording.robot, recording.times
    try:
        kernel = efforts_kernel(robot, command.coordinates)
        factor, row, column = greatest_scaling(kernel, command.loads_in, times, *command[1:4])
    except (MechanismError, ValueError) as error:
        return not_shown(f"the shortest duration, since {getattr(error, 'reason', error)}")
    limit = bottleneck_at(robot, column, times[[row]], np.array([row]))
    duration = quantity(recording.duration / factor, "s", 3)
    binding = f"the {limit.limit} limit of {limit.actuator}"
    text = f"The shortest duration under uniform time scaling is {duration}, set by {binding}"
    if command.friction_velocity and recording.robot.system.tree.friction.any():
        text += ". Unlike the other figures, it assumes unsmoothed dry friction"
    return tag("p", "", f"{text}.")


def _motors(recording: JointHistory) -> Iterator[_Motor]:
    robot, motion = recording.robot, recording.actuators
    if motion is None:
        speeds = recording.velocities[:, robot.mechanism.actuated]
        tables = [speeds, np.nan * speeds, np.nan * speeds]
    else:
        tables = [without_noise(x, _NOISE * _peak(x)) for x in (motion.velocities, motion.efforts)]
        tables.append(motion.accelerations)
    gearboxes, actuators = robot.gearboxes, robot.mechanism.actuators
    listed = [(a.joint, a, [each[:, i] for each in tables]) for i, a in enumerate(actuators)]
    for drive, motor in gearboxes.motors.items():
        rows = gearboxes.gearing[drive], gearboxes.effort_map[drive], gearboxes.gearing[drive]
        own = Actuator(motor.name, motor.gear_ratio, motor.rotor_inertia)
        listed.append((motor.shaft, own, [t @ row for t, row in zip(tables, rows, strict=True)]))
    for index, (name, actuator, (speed, effort, acceleration)) in enumerate(listed):
        limits = robot.limits.get(name, Limits())
        units = units_of(robot, name) if index < len(actuators) else ANGULAR
        efforts = _Profile(effort, limits.effort, units.effort, limits.min_effort)
        profiles = (
            _Profile(speed, limits.velocity, units.speed),
            efforts,
            _Profile(effort * speed, efforts.full_scale * limits.velocity, "W"),
        )
        yield _Motor(
            name,
            actuator,
            units,
            color(index),
            *profiles,
            acceleration,
            index not in gearboxes.motors,
        )


def _peak(values: Floats) -> float:
    return float(abs(max(values.max(), -values.min())))


def _tables(
    recording: JointHistory, every: list[_Motor], drives: list[_Motor]
) -> Iterator[Element]:
    def peak_and_rms(values: Floats, unit: str) -> list[Element | str]:
        return [quantity(_peak(values), unit), quantity(rms(recording.times, values), unit)]

    def with_limit(profile: _Profile) -> list[Element | str]:
        share, limit = profile.nearest_limit
        text = f"{quantity(limit, profile.unit)} ({100 * share:.0f} %)"
        cell = tag("td", "over" * (share > 1), text)
        return [*peak_and_rms(profile.values, profile.unit), cell if limit < inf else "none"]

    def motor_side(motor: _Motor) -> list[Element | str]:
        ratio, speed = motor.actuator.gear_ratio, motor.speed.values
        # A slider's gear ratio is in rad/m. With a ratio of 1, its motor is linear.
        is_linear = motor.units == LINEAR and abs(ratio) == 1
        return [
            motor.actuator.joint,
            quantity(ratio, "rad/m" if motor.units == LINEAR and not is_linear else ""),
            *peak_and_rms(motor.effort.values / ratio, "N" if is_linear else "N m"),
            *peak_and_rms(*((speed, "m/s") if is_linear else (speed * ratio * 30 / pi, "rpm"))),
            *peak_and_rms(motor.power.values, "W"),
        ]

    def gearbox(motor: _Motor) -> list[Element | str]:
        output = motor.effort.values - motor.actuator.reflected_inertia * motor.acceleration
        return peak_and_rms(output, motor.units.effort)

    effort, speed = ("peak effort", "RMS effort"), ("peak speed", "RMS speed")
    headings = ["actuator", *effort, "limit (% used)", *speed, "limit (% used)"]
    rows = [[m.name, *with_limit(m.effort), *with_limit(m.speed)] for m in every]
    has_rotors = any(motor.actuator.rotor_inertia for motor in every)
    if has_rotors:
        headings += ["peak without rotor", "RMS without rotor"]
        rows = [row + gearbox(motor) for row, motor in zip(rows, every, strict=True)]
    yield table("At the joint, after the gearbox", headings, rows)
    headings = ["actuator", "gear ratio", *effort, *speed, "peak power", "RMS power"]
    yield table("At the motor, before the gearbox", headings, map(motor_side, drives))
    text = (
        f"Computed from {counted(len(recording.times), 'sample')}. RMS values are over "
        f"{recording.duration:g} s, with no dwell time added. The only loss is joint friction."
    )
    if has_rotors:
        text += " Efforts include rotor inertia; the effort without rotor loads the gearbox output."
    if len(drives) < len(every):
        text += " A coupled motor's output is after its largest reduction."
    elif all(motor.actuator.gear_ratio == 1 for motor in every):
        text += " The description gives no gear_ratio, so both tables have the same efforts."
    yield note(text)


def _peak_tile(what: str, every: list[_Motor]) -> Element:
    """Show the motor that comes nearest its limit or, with no limits, has the highest peak."""
    profiles: dict[str, _Profile] = {motor.name: getattr(motor, what) for motor in every}
    name, profile = max(profiles.items(), key=lambda s: (s[1].nearest_limit[0], s[1].peak))
    peak, (share, limit) = profile.peak, profile.nearest_limit
    used = f"{100 * share:.0f} % of its limit" if limit < inf else "no limit given"
    return tile(f"Peak {what}", quantity(peak, profile.unit, 3), f"{name}: {used}", share > 1)


def _peak_power(every: list[_Motor]) -> Element:
    power = sum((motor.power.values for motor in every[1:]), every[0].power.values)
    driving, braking = (quantity(each.max(initial=0.0), "W", 3) for each in (power, -power))
    return tile("Peak power", driving, f"all motors; braking {braking}")


def _limit_color(limit: object, limits: Sequence[object], curves: list[Series]) -> str:
    """Return the colour of the only curve that has this limit, or else red."""
    is_own = len(curves) > 1 and limits.count(limit) == 1
    return curves[limits.index(limit)].color if is_own else LIMIT_COLOR


def _key(lines: list[Limit]) -> str:
    if {line.color for line in lines} <= {LIMIT_COLOR}:
        return "Dashed: the limits." * bool(lines)
    return "Dashed: the limits. Red ones apply to motors without a limit in their own colour."


def _time_chart(title: str, what: str, times: Floats, group: list[_Motor]) -> Element:
    """Plot the profile `what` of each motor against time, with its limits."""
    profiles: list[_Profile] = [getattr(motor, what) for motor in group]
    curves = [Series(m.name, m.color, times, getattr(m, what).values) for m in group]
    limits, unit = [profile.limit for profile in profiles], profiles[0].unit
    peak = max(profile.peak for profile in profiles)
    lines, far = [], []
    for limit in sorted(set(limits) - {inf}):
        stroke = _limit_color(limit, limits, curves)
        is_symmetric = any(p.limit == limit and p.least is None for p in profiles)
        if limit <= _OFF_SCALE * peak or not peak:
            lines += [Limit(stroke, limit)] + [Limit(stroke, -limit)] * is_symmetric
        else:
            far.append("±" * is_symmetric + quantity(limit, unit))
    lines += [
        Limit(LIMIT_COLOR, least) for least in {p.least for p in profiles if p.least is not None}
    ]
    remark = "The power limit is the effort limit times the speed limit." * (what == "power")
    remarks = [_key(lines), remark * bool(lines or far)]
    remarks += [f"Limits off the scale: {', '.join(far)}." * bool(far)]
    text = " ".join(filter(None, remarks)) or "The description gives no limit."
    return chart(title, f"{what} ({unit})", curves, limits=lines, remark=text)


def _operating_chart(times: Floats, group: list[_Motor]) -> Element:
    speed, effort = max(m.speed.peak for m in group), max(m.effort.peak for m in group)
    curves = [Series(m.name, m.color, times, m.effort.values, m.speed.values) for m in group]
    limits, lines = [(m.effort.full_scale, m.speed.limit) for m in group], []
    for y, x in sorted(set(limits)):
        stroke = _limit_color((y, x), limits, curves)
        if y <= _OFF_SCALE * effort and x <= _OFF_SCALE * speed:
            lines += [Limit(stroke, y, x)]
        elif y <= _OFF_SCALE * effort:
            lines += [Limit(stroke, y), Limit(stroke, -y)]
        elif x <= _OFF_SCALE * speed:
            lines += [Limit(stroke, None, x), Limit(stroke, None, -x)]
    y_label, x_label = f"effort ({group[0].effort.unit})", f"speed ({group[0].speed.unit})"
    key = f"{_key(lines)} At the joint, after the gearbox.".strip()
    return chart("Effort against speed", y_label, curves, x_label=x_label, limits=lines, remark=key)
