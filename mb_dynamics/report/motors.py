"""The motors' sizing figures, and their efforts, speeds and power against their limits."""

from collections.abc import Iterator, Sequence
from math import inf, pi
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import MechanismError, listing
from mb_dynamics.model.mechanism import Actuator, Limits
from mb_dynamics.report.charts import Limit, Series, chart, side_by_side
from mb_dynamics.report.markup import (
    LIMIT_COLOR,
    Content,
    absent,
    color,
    counted,
    note,
    quantity,
    table,
    tag,
    tile,
)
from mb_dynamics.report.recording import CommandedMotion, JointHistory, rms, without_noise
from mb_dynamics.report.section import NO_EFFORTS, SLIDING, TURNING, Section, Units, units_of
from mb_dynamics.trajectory.duration import shortest_duration

#: A limit this many times the peak would flatten the curves, so it is named and not drawn.
_OFF_SCALE = 8
#: As a share of the largest of all motors.
_NOISE = 1e-12


class _Motor(NamedTuple):
    actuator: Actuator
    limits: Limits
    units: Units
    color: str
    #: At the joint, as are the rest.
    speed: Floats
    effort: Floats
    acceleration: Floats

    @property
    def name(self) -> str:
        return self.actuator.joint

    @property
    def power(self) -> Floats:
        return self.effort * self.speed


def motors(recording: JointHistory) -> Section:
    robot = recording.robot
    if not robot.actuators:
        return Section([absent(f"{robot.name} has no actuators")])
    every = list(_motors(recording))
    groups = [
        group for units in (TURNING, SLIDING) if (group := [m for m in every if m.units == units])
    ]
    speeds = [_speed_chart(recording, group) for group in groups]
    fastest = _fullest("speed", [(m, m.speed, m.limits.velocity, m.units.speed) for m in every])
    if recording.actuators is None:
        reason = f"efforts, power and sizing figures, since {NO_EFFORTS}"
        return Section([absent(reason), side_by_side(speeds)], [fastest])
    figures = [
        *(_effort_chart(recording, group) for group in groups),
        *speeds,
        _power_chart(recording, every),
        *(_operating_chart(recording, group) for group in groups),
    ]
    tiles = [
        _fullest("effort", [(m, m.effort, m.limits.effort, m.units.effort) for m in every]),
        fastest,
        _peak_power(every),
    ]
    contents = list(_tables(recording, every))
    if recording.set_points and recording.duration:
        contents.append(_shortest(recording, recording.set_points))
    return Section([*contents, side_by_side(figures)], tiles)


def _shortest(recording: JointHistory, asked: CommandedMotion) -> Element:
    motion = recording.robot, asked.x, asked.v, asked.a, recording.times
    try:
        timing = shortest_duration(
            *motion, wrench=asked.wrench, payload=recording.payload, coordinates=asked.coordinates
        )
    except (MechanismError, ValueError) as error:
        return absent(f"the shortest duration, since {getattr(error, 'reason', error)}")
    binding = dict.fromkeys(f"the {b.limit} limit of {b.actuator}" for b in timing.bottlenecks)
    change = "Sped up" if timing.duration < recording.duration else "Slowed down"
    text = f"{change} as a whole to {quantity(timing.duration, 's', 3)}, the motion just meets "
    text += listing(binding)
    if asked.friction_velocity and recording.robot.system.tree.friction.any():
        text += ", if dry friction is not smoothed as it is in the other figures"
    return tag("p", "", f"{text}.")


def _motors(recording: JointHistory) -> Iterator[_Motor]:
    robot, motion = recording.robot, recording.actuators
    speeds = recording.velocities[:, robot.mechanism.actuated]
    tables = [speeds, np.nan * speeds, np.nan * speeds]
    if motion is not None:
        tables = [without_noise(x, _NOISE * _peak(x)) for x in (motion.velocities, motion.efforts)]
        tables.append(motion.accelerations)
    for index, actuator in enumerate(robot.mechanism.actuators):
        name, columns = actuator.joint, (each[:, index] for each in tables)
        yield _Motor(actuator, robot.limits[name], units_of(robot, name), color(index), *columns)


def _peak(values: Floats) -> float:
    return float(np.abs(values).max())


def _tables(recording: JointHistory, every: list[_Motor]) -> Iterator[Element]:
    def peak_and_rms(values: Floats, unit: str) -> list[Content]:
        return [quantity(_peak(values), unit), quantity(rms(recording.times, values), unit)]

    def share(values: Floats, limit: float, unit: str) -> Content:
        if limit == inf:
            return "none"
        text = f"{quantity(limit, unit)} ({100 * _peak(values) / limit:.0f} %)"
        return tag("td", "over" * (_peak(values) > limit), text)

    def joint_side(motor: _Motor) -> list[Content]:
        effort, speed = (motor.effort, motor.units.effort), (motor.speed, motor.units.speed)
        return [
            motor.name,
            *peak_and_rms(*effort),
            share(motor.effort, motor.limits.effort, motor.units.effort),
            *peak_and_rms(*speed),
            share(motor.speed, motor.limits.velocity, motor.units.speed),
        ]

    def motor_side(motor: _Motor) -> list[Content]:
        ratio = motor.actuator.gear_ratio
        # A slider's ratio is in radians per metre. Without one, its motor is linear.
        is_linear = motor.units == SLIDING and abs(ratio) == 1
        speed = (motor.speed, "m/s") if is_linear else (motor.speed * ratio * 30 / pi, "rpm")
        return [
            motor.name,
            quantity(ratio, "rad/m" if motor.units == SLIDING and not is_linear else ""),
            *peak_and_rms(motor.effort / ratio, "N" if is_linear else "N m"),
            *peak_and_rms(*speed),
            *peak_and_rms(motor.power, "W"),
        ]

    def gearbox(motor: _Motor) -> list[Content]:
        passed_on = motor.effort - motor.actuator.reflected_inertia * motor.acceleration
        return peak_and_rms(passed_on, motor.units.effort)

    effort, speed = ("peak effort", "RMS effort"), ("peak speed", "RMS speed")
    headings = ["actuator", *effort, "limit (used)", *speed, "limit (used)"]
    rows = [joint_side(motor) for motor in every]
    has_rotors = any(motor.actuator.rotor_inertia for motor in every)
    if has_rotors:
        headings += ["peak without rotor", "RMS without rotor"]
        rows = [row + gearbox(motor) for row, motor in zip(rows, every, strict=True)]
    yield table("At the joint, after the gearbox", headings, rows)
    headings = ["actuator", "gear ratio", *effort, *speed, "peak power", "RMS power"]
    yield table("At the motor, before the gearbox", headings, map(motor_side, every))
    remarks = [
        f"From {counted(len(recording.times), 'row')}; RMS is over {recording.duration:g} s, with "
        "no pause added. The gearbox has no losses but the joint's friction."
    ]
    if has_rotors:
        remarks.append(
            "An effort includes what accelerates the rotor; without that, it is what the gearbox's "
            "output has to bear."
        )
    if all(motor.actuator.gear_ratio == 1 for motor in every):
        remarks.append("The description gives no gear_ratio, so both sides are the same.")
    yield note(" ".join(remarks))


def _fullest(what: str, needs: Sequence[tuple[_Motor, Floats, float, str]]) -> Element:
    """The motor that comes nearest its limit or, with no limits, has the highest peak."""
    motor, values, limit, unit = max(needs, key=lambda n: (_peak(n[1]) / n[2], _peak(n[1])))
    peak = _peak(values)
    used = f"{100 * peak / limit:.0f} % of its limit" if limit < inf else "no limit given"
    return tile(f"Peak {what}", quantity(peak, unit, 3), f"{motor.name}: {used}", peak > limit)


def _peak_power(every: list[_Motor]) -> Element:
    power = np.sum([motor.power for motor in every], axis=0)
    driving, braking = (quantity(each.max(initial=0.0), "W", 3) for each in (power, -power))
    return tile("Peak power", driving, f"all motors; braking {braking}")


def _limit_color(limit: object, limits: Sequence[object], curves: list[Series]) -> str:
    """That of its curve, if no other curve has this limit."""
    is_own = len(curves) > 1 and limits.count(limit) == 1
    return curves[limits.index(limit)].color if is_own else LIMIT_COLOR


def _key(lines: list[Limit]) -> str:
    if {line.color for line in lines} <= {LIMIT_COLOR}:
        return "Dashed: the limits." * bool(lines)
    return "Dashed: the limits. A motor with one in its own colour is not bound by the red ones."


def _against_limits(
    title: str, label: str, unit: str, curves: list[Series], limits: list[float], remark: str = ""
) -> Element:
    peak = max(_peak(curve.y) for curve in curves)
    lines, far = [], []
    for limit in sorted(set(limits) - {inf}):
        paint = _limit_color(limit, limits, curves)
        if limit <= _OFF_SCALE * peak or not peak:
            lines += [Limit(paint, limit), Limit(paint, -limit)]
        else:
            far.append(f"±{quantity(limit, unit)}")
    remarks = [_key(lines), remark * bool(lines or far)]
    remarks += [f"Limits off the scale: {', '.join(far)}." * bool(far)]
    text = " ".join(filter(None, remarks)) or "The description gives no limit."
    return chart(title, f"{label} ({unit})", curves, limits=lines, remark=text)


def _effort_chart(recording: JointHistory, group: list[_Motor]) -> Element:
    curves = [Series(m.name, m.color, recording.times, m.effort) for m in group]
    limits = [motor.limits.effort for motor in group]
    return _against_limits("Efforts", "effort", group[0].units.effort, curves, limits)


def _speed_chart(recording: JointHistory, group: list[_Motor]) -> Element:
    curves = [Series(m.name, m.color, recording.times, m.speed) for m in group]
    limits = [motor.limits.velocity for motor in group]
    return _against_limits("Speeds", "speed", group[0].units.speed, curves, limits)


def _power_chart(recording: JointHistory, every: list[_Motor]) -> Element:
    curves = [Series(m.name, m.color, recording.times, m.power) for m in every]
    limits = [motor.limits.effort * motor.limits.velocity for motor in every]
    remark = "A power limit is the effort limit times the speed limit."
    return _against_limits("Mechanical power", "power", "W", curves, limits, remark)


def _operating_chart(recording: JointHistory, group: list[_Motor]) -> Element:
    speed, effort = (max(_peak(getattr(m, name)) for m in group) for name in ("speed", "effort"))
    curves = [Series(m.name, m.color, recording.times, m.effort, m.speed) for m in group]
    limits, lines = [(m.limits.effort, m.limits.velocity) for m in group], []
    for y, x in sorted(set(limits)):
        paint = _limit_color((y, x), limits, curves)
        if y <= _OFF_SCALE * effort and x <= _OFF_SCALE * speed:
            lines += [Limit(paint, y, x)]
        elif y <= _OFF_SCALE * effort:
            lines += [Limit(paint, y), Limit(paint, -y)]
        elif x <= _OFF_SCALE * speed:
            lines += [Limit(paint, None, x), Limit(paint, None, -x)]
    return chart(
        "Effort against speed",
        f"effort ({group[0].units.effort})",
        curves,
        x_label=f"speed ({group[0].units.speed})",
        limits=lines,
        remark=f"{_key(lines)} At the joint, after the gearbox.".strip(),
    )
