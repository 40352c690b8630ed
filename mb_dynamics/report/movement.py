"""The positions over time, and the limits that joints pass."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from mb_dynamics.arrays import Floats
from mb_dynamics.report.charts import Series, chart, side_by_side
from mb_dynamics.report.markup import caution, color, quantity
from mb_dynamics.report.recording import Recording
from mb_dynamics.report.section import SLIDING, TURNING, units_of
from mb_dynamics.solver.freedoms import joints_in

_MOST_CURVES = 8
# In rad or m: a simulated joint may sink this far into its stop.
_SINKING = 1e-3


def positions(recording: Recording) -> Element:
    robot, asked = recording.robot, recording.set_points
    figures = list(_charts(recording, "Coordinates", asked.coordinates, asked.x)) if asked else []
    if asked is None:
        figures += _charts(recording, "Joints", robot.joints, recording.positions)
    elif recording.actuators and asked.coordinates != robot.actuators:
        figures += _charts(recording, "Actuators", robot.actuators, recording.actuators.positions)
    return side_by_side(figures)


def _charts(recording: Recording, title: str, names: list[str], table: Floats) -> Iterator[Element]:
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


def excesses(recording: Recording) -> Iterator[Element]:
    """The worst excess over each limit of each joint. The joints of an idle spin have none."""
    robot = recording.robot
    idle = set(joints_in(robot.freedoms.posture, robot.freedoms.idle)) - set(robot.actuators)
    for index, (name, limits) in enumerate(robot.limits.items()):
        units = units_of(robot, name)
        speeds, efforts = recording.velocities[:, index], np.zeros(1)
        if recording.actuators and name in robot.actuators:
            efforts = recording.actuators.efforts[:, robot.actuators.index(name)]
        for what, values, lower, upper, unit in (
            ("position", recording.positions[:, index], limits.lower, limits.upper, units.position),
            ("speed", speeds, -limits.velocity, limits.velocity, units.speed),
            ("effort", efforts, -limits.effort, limits.effort, units.effort),
        ):
            excess = np.fmax(np.fmax(values - upper, lower - values), 0.0)
            hair = _SINKING if what == "position" and recording.set_points is None else 1e-9
            if name not in idle and excess[row := excess.argmax()] > hair:
                yield caution(
                    f"The {what} of '{name}' reaches {quantity(values[row], unit)} at "
                    f"{recording.times[row]:g} s, beyond its limit of "
                    f"{quantity(upper if values[row] > upper else lower, unit)}"
                )
