"""The plots of positions over time, and the messages about violated joint limits."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.report.charts import Series, chart, color, side_by_side
from mb_dynamics.report.recording import JointHistory
from mb_dynamics.report.units import ANGULAR, LINEAR, quantity, units_of

_MAX_CURVES = 8


def positions(recording: JointHistory) -> Element:
    robot, command = recording.robot, recording.set_points
    figures = (
        list(_charts(recording, "Coordinates", command.coordinates, command.x)) if command else []
    )
    if command is None:
        figures += _charts(recording, "Joint positions", robot.joints, recording.positions)
    elif recording.actuators and command.coordinates != robot.actuators:
        figures += _charts(
            recording, "Actuator positions", robot.actuators, recording.actuators.positions
        )
    return side_by_side(figures)


def _charts(
    recording: JointHistory, title: str, names: list[str], table: Floats
) -> Iterator[Element]:
    for units in (LINEAR, ANGULAR):
        own = [i for i, name in enumerate(names) if units_of(recording.robot, name) == units]
        shown = sorted(sorted(own, key=lambda i: -np.ptp(table[:, i]))[:_MAX_CURVES])
        colors = map(color, shown if len(names) <= _MAX_CURVES else range(len(shown)))
        curves = [
            Series(names[i], stroke, recording.times, table[:, i])
            for i, stroke in zip(shown, colors, strict=True)
        ]
        remark = f"The {len(shown)} of {len(own)} with the largest travel." * (shown != own)
        if curves:
            yield chart(title, f"position ({units.position})", curves, remark=remark)


def violations(recording: JointHistory) -> Iterator[str]:
    for joint, kind, row, value, limit in recording.violations():
        units, what = units_of(recording.robot, joint), kind.replace("velocity", "speed")
        unit = getattr(units, what)
        is_signed = kind == "position" or (
            kind == "effort" and recording.robot.limits[joint].min_effort is not None
        )
        bound = quantity(limit, unit) if is_signed else f"±{quantity(abs(limit), unit)}"
        yield (
            f"The {what} of '{joint}' reaches {quantity(value, unit)} at "
            f"{recording.times[row]:g} s, beyond its limit of {bound}"
        )
