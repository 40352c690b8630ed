"""The motors' RMS efforts against their rated ones, and the pace that they can sustain."""

from collections.abc import Iterator
from math import inf
from xml.etree.ElementTree import Element

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.dynamics.feedforward import Feedforward
from mb_dynamics.report.markup import table, tag
from mb_dynamics.report.recording import CommandedMotion, JointHistory, rms
from mb_dynamics.report.units import quantity, units_of

# A motion that ends within this fraction of its extent from its start is a cycle.
_CLOSED = 0.01


def duty(recording: JointHistory) -> Iterator[Element]:
    """Yield nothing unless an actuator has a rated effort."""
    robot, motion = recording.robot, recording.actuators
    rated = np.array([robot.limits[name].rated_effort for name in robot.actuators])
    if motion is None or np.isinf(rated).all():
        return
    efforts = np.array([rms(recording.times, each) for each in motion.efforts.T])
    rows: list[list[Element | str]] = []
    for name, effort, rating in zip(robot.actuators, efforts, rated, strict=True):
        unit = units_of(robot, name).effort
        used = (
            f"{quantity(rating, unit)} ({100 * effort / rating:.0f} %)" if rating < inf else "none"
        )
        rows.append([name, quantity(effort, unit), tag("td", "over" * bool(effort > rating), used)])
    yield table("Continuous duty, at the joint", ["actuator", "RMS effort", "rated (% used)"], rows)
    if (command := recording.set_points) and recording.duration:
        yield tag("p", "", _pace(recording, command, efforts, rated))


def _pace(recording: JointHistory, command: CommandedMotion, efforts: Floats, rated: Floats) -> str:
    """A rest at the end lowers the mean square: (T τ² + rest · τ_hold²) / (T + rest) ≤ rated²."""
    feedforward = Feedforward(
        recording.robot, coordinates=command.coordinates, cross_singularities=True
    )
    still, loads = 0 * command.x, {"wrench": command.wrench, "payload": command.payload}
    holding = feedforward.along(command.x, still, still, **loads)[-1]
    excess, relief = efforts**2 - rated**2, rated**2 - holding**2
    with np.errstate(divide="ignore", invalid="ignore"):
        rests = np.where(excess > 0, recording.duration * excess / np.maximum(relief, 0.0), 0.0)
    rest, name = float(rests.max()), recording.robot.actuators[rests.argmax()]
    if rest == inf:
        return f"No pace can be sustained: {name} exceeds its rated effort even at rest at the end."
    is_cycle = (
        np.abs(command.x[-1] - command.x[0]) <= _CLOSED * np.ptp(command.x, axis=0) + 1e-12
    ).all()
    pace = 60 / (recording.duration + rest) / (1 if is_cycle else 2)
    counting = "one for each cycle" if is_cycle else "if the way back costs as much as this motion"
    resting = f"To cool {name}, the robot must rest for {quantity(rest, 's', 3)} after each motion."
    return f"The motors can sustain {quantity(pace, '', 3)} picks a minute, {counting}. " + (
        resting if rest else "They need no rest between motions."
    )
