"""The motors' RMS efforts against their rated ones, and the pace that they can sustain."""

from collections.abc import Iterator
from copy import copy
from math import inf
from xml.etree.ElementTree import Element

import numpy as np

from mb_dynamics.core.arrays import Floats, row_blocks
from mb_dynamics.dynamics.feedforward import Feedforward
from mb_dynamics.report.markup import table, tag
from mb_dynamics.report.recording import CommandedMotion, JointHistory, rms
from mb_dynamics.report.units import quantity, units_of
from mb_dynamics.solver.robot import Robot

# A motion that ends within this fraction of its extent from its start is a cycle.
_CLOSED = 0.01
_BISECTIONS = 12


def duty(recording: JointHistory) -> Iterator[Element]:
    """Yield nothing unless an actuator has a rated effort."""
    robot, motion = recording.robot, recording.actuators
    names, effort_map = _rated_efforts(robot)
    rated = np.array([robot.limits[name].rated_effort for name in names])
    if motion is None or np.isinf(rated).all():
        return
    efforts = np.array([rms(recording.times, each) for each in effort_map @ motion.efforts.T])
    rows: list[list[Element | str]] = []
    for name, effort, rating in zip(names, efforts, rated, strict=True):
        unit = units_of(robot, name).effort
        used = (
            f"{quantity(rating, unit)} ({100 * effort / rating:.0f} %)" if rating < inf else "none"
        )
        rows.append([name, quantity(effort, unit), tag("td", "over" * bool(effort > rating), used)])
    yield table("Continuous duty, at the joint", ["actuator", "RMS effort", "rated (% used)"], rows)
    if (command := recording.set_points) and recording.duration:
        yield tag("p", "", _pace(recording, command, efforts, rated))


def _rated_efforts(robot: Robot) -> tuple[list[str], Floats]:
    """Return the actuators and the coupled motors' shafts, and the map to their efforts."""
    gearboxes, count = robot.gearboxes, len(robot.actuators)
    shafts = {d: m.shaft for d, m in gearboxes.motors.items() if m.shaft in robot.joints}
    effort_map = np.vstack([np.eye(count), gearboxes.effort_map[list(shafts)]])
    return [*robot.actuators, *shafts.values()], effort_map


def _pace(recording: JointHistory, command: CommandedMotion, efforts: Floats, rated: Floats) -> str:
    """Name the best of two ways to keep cool: a slower motion, or a rest after this one."""
    robot, duration = recording.robot, recording.duration
    names, effort_map = _rated_efforts(robot)
    is_cycle = (np.abs(command.x[-1] - command.x[0]) <= _CLOSED * np.ptp(command.x, axis=0)).all()
    counting = "one for each cycle" if is_cycle else "if the way back costs as much as this motion"

    def picks(period: float) -> str:
        return f"{quantity(60 / period / (1 if is_cycle else 2), '', 3)} picks a minute"

    if (efforts <= rated).all():
        return f"The motors can sustain this motion without a rest: {picks(duration)}, {counting}."
    feedforward = Feedforward(robot, coordinates=command.coordinates, cross_singularities=True)

    def efforts_at(speed: float) -> Floats:
        own, slowed = copy(feedforward), np.empty((len(command.x), len(robot.actuators)))
        for block in row_blocks(len(slowed)):
            x, v, a, wrench, payload = (part[block] for part in command[1:6])
            slowed[block] = own.along(x, speed * v, speed**2 * a, wrench=wrench, payload=payload)
        return np.asarray(slowed @ effort_map.T)

    speed = 0.0
    for step in 0.5 ** np.arange(1, _BISECTIONS):
        slower = [rms(recording.times, each) for each in efforts_at(speed + step).T]
        speed += step * (slower <= rated).all()
    # A rest lowers the mean square: (T τ² + rest · τ_hold²) / (T + rest) ≤ rated².
    excess, relief = efforts**2 - rated**2, np.maximum(rated**2 - efforts_at(0.0)[-1] ** 2, 0.0)
    with np.errstate(divide="ignore", invalid="ignore"):
        rest = float(np.where(excess > 0, duration * excess / relief, 0.0).max())
    slowed = duration / speed if speed else inf
    ways = sorted(
        [
            (slowed, f"with this motion slowed down to {quantity(slowed, 's', 3)}"),
            (duration + rest, f"with a rest of {quantity(rest, 's', 3)} after it"),
        ]
    )
    if not (ways := [way for way in ways if way[0] < inf]):
        name = names[(efforts / rated).argmax()]
        return f"No pace can be sustained: {name} exceeds its rated effort even slowly or at rest."
    (period, how), *others = ways
    otherwise = "".join(f" They can sustain {picks(each)} {way}." for each, way in others)
    return f"The motors can sustain {picks(period)}, {counting}, {how}.{otherwise}"
