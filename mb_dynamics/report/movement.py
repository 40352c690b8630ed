"""The positions over time, and the limits that joints pass."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.report.charts import Series, chart, side_by_side
from mb_dynamics.report.markup import color, quantity
from mb_dynamics.report.recording import JointHistory
from mb_dynamics.report.section import SLIDING, TURNING, units_of

_MOST_CURVES = 8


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


def violations(recording: JointHistory) -> Iterator[str]:
    for joint, kind, row, value, limit in recording.robot.joint_limits.violations(recording.demand):
        units, what = units_of(recording.robot, joint), kind.replace("velocity", "speed")
        unit = getattr(units, what)
        bound = quantity(limit, unit) if kind == "position" else f"±{quantity(abs(limit), unit)}"
        yield (
            f"The {what} of '{joint}' reaches {quantity(value, unit)} at "
            f"{recording.times[row]:g} s, beyond its limit of {bound}"
        )
