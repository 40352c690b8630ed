"""The positions over time, the limits that joints pass, and the energy."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from mb_dynamics.arrays import Floats
from mb_dynamics.report.charts import Series, chart, side_by_side
from mb_dynamics.report.markup import caution, color, note, quantity, tile
from mb_dynamics.report.recording import Recording
from mb_dynamics.report.section import SLIDING, TURNING, Section, units_of
from mb_dynamics.robot import Robot
from mb_dynamics.solver import kinematics, newton_euler
from mb_dynamics.solver.freedoms import joints_in

_MOST_CURVES, _MOST_ROWS = 8, 1500
# A simulated joint rests on its stop to within rounding.
_HAIR = 1e-6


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
            if name not in idle and excess[row := excess.argmax()] > _HAIR:
                yield caution(
                    f"The {what} of '{name}' reaches {quantity(values[row], unit)} at "
                    f"{recording.times[row]:g} s, beyond its limit of "
                    f"{quantity(upper if values[row] > upper else lower, unit)}"
                )


def energies(robot: Robot, positions: Floats, velocities: Floats) -> tuple[Floats, Floats]:
    """Kinetic and potential, for each row."""
    system, rest = robot.home_posture.system, np.zeros_like(robot.home)
    found = np.empty((2, len(positions)))
    for row, posture in enumerate(map(system.at, positions)):
        for kind, rates in enumerate((np.array(velocities[row]), rest)):
            kinematics.move(system.tree, posture.bodies, rates, rest)
            found[kind, row] = newton_euler.energy(
                system.tree, posture.bodies, posture.positions, rates
            )
    return found[0] - found[1], found[1]


def energy(recording: Recording) -> Section:
    rows = recording.known_rows(_MOST_ROWS)
    times, joints = recording.times[rows], (recording.positions[rows], recording.velocities[rows])
    kinetic, potential = energies(recording.robot, *joints)
    curves = [
        Series("kinetic", color(0), times, kinetic),
        Series("potential", color(1), times, potential),
        Series("total", "#1c2530", times, kinetic + potential),
    ]
    remark = "Potential energy is that of springs, and of gravity from the root link's origin."
    if recording.set_points and recording.set_points.payload.any():
        remark += " The payload's energy is left out."
    figures = [chart("Energy", "energy (J)", curves, remark=remark)]
    if recording.energy is None or recording.loop_gap is None:
        return Section([side_by_side(figures)])

    change = recording.energy - recording.energy[0]
    curve = Series("total, less its first value", "#1c2530", recording.times, change)
    remark = "Efforts, friction and impacts on stops change it; what is left is integration error."
    figures.append(chart("Change of energy", "change (J)", [curve], remark=remark))
    if recording.robot.mechanism.loops:
        curve = Series("widest opening of a loop", color(2), recording.times, recording.loop_gap)
        figures.append(chart("Loop gap", "gap (m)", [curve], from_zero=True))
    peak = f"peak kinetic energy {quantity(np.nanmax(kinetic), 'J', 3)}"
    summary = note(
        f"The total goes from {quantity(recording.energy[0], 'J', 7)} to "
        f"{quantity(recording.energy[-1], 'J', 7)}."
    )
    tiles = [tile("Change of energy", quantity(change[-1], "J", 3), peak)]
    return Section([summary, side_by_side(figures)], tiles)
