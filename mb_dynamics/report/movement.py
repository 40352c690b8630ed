"""The positions over time, and the limits that joints pass."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.report.charts import Series, chart, side_by_side
from mb_dynamics.report.markup import color, quantity
from mb_dynamics.report.recording import JointHistory
from mb_dynamics.report.section import SLIDING, TURNING, units_of
from mb_dynamics.solver.freedoms import joints_in

_MOST_CURVES = 8
# In rad or m: a simulated joint may sink this far into its stop.
_SINKING = 1e-8
_ROUNDING = 1e-9


def positions(recording: JointHistory) -> Element:
    robot, asked = recording.robot, recording.set_points
    figures = list(_charts(recording, "Coordinates", asked.coordinates, asked.x)) if asked else []
    if asked is None:
        figures += _charts(recording, "Joints", robot.joints, recording.positions)
    elif recording.actuators and asked.coordinates != robot.actuators:
        figures += _charts(recording, "Actuators", robot.actuators, recording.actuators.positions)
    return side_by_side(figures)


def _charts(
    recording: JointHistory, title: str, names: list[str], table: Floats
) -> Iterator[Element]:
    for units in (SLIDING, TURNING):
        own = [i for i, name in enumerate(names) if units_of(recording.robot, name) == units]
        shown = sorted(sorted(own, key=lambda i: -np.ptp(table[:, i]))[:_MOST_CURVES])
        paints = map(color, shown if len(names) <= _MOST_CURVES else range(len(shown)))
        curves = [
            Series(names[i], paint, recording.times, table[:, i])
            for i, paint in zip(shown, paints, strict=True)
        ]
        remark = f"The {len(shown)} of {len(own)} that move the most." * (shown != own)
        if curves:
            yield chart(title, f"position ({units.position})", curves, remark=remark)


def excesses(recording: JointHistory) -> Iterator[str]:
    """The worst excess over each limit of each joint. The joints of an idle spin have none."""
    robot, motion = recording.robot, recording.actuators
    idle = set(joints_in(robot.freedoms.configuration, robot.freedoms.idle)) - set(robot.actuators)
    joints = np.array([recording.positions, recording.velocities, 0 * recording.positions])
    if motion:
        # They are known even in the rows in which the passive joints are not.
        joints[:, :, robot.mechanism.actuated] = motion.positions, motion.velocities, motion.efforts
    sinking = _SINKING if recording.set_points is None else 0.0
    for (name, limits), (position, speed, effort) in zip(
        robot.limits.items(), joints.transpose(2, 0, 1), strict=True
    ):
        units = units_of(robot, name)
        for what, values, limit, excess, unit in (
            ("position", position, limits.lower, limits.lower - position - sinking, units.position),
            ("position", position, limits.upper, position - limits.upper - sinking, units.position),
            ("speed", speed, limits.velocity, abs(speed) - limits.velocity, units.speed),
            ("effort", effort, limits.effort, abs(effort) - limits.effort, units.effort),
        ):
            if name not in idle and excess[row := np.fmax(excess, 0.0).argmax()] > _ROUNDING:
                yield (
                    f"The {what} of '{name}' reaches {quantity(values[row], unit)} at "
                    f"{recording.times[row]:g} s, beyond its limit of "
                    f"{'±' * (what != 'position')}{quantity(limit, unit)}"
                )
