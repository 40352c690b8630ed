"""The energy over time, and how well a simulation kept it and its loops."""

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.model.mechanism import LinkFrame
from mb_dynamics.report.charts import Series, chart, side_by_side
from mb_dynamics.report.markup import absent, color, note, quantity, tile
from mb_dynamics.report.recording import JointHistory
from mb_dynamics.report.section import Section
from mb_dynamics.solver import kinematics, newton_euler

_MOST_ROWS = 1500
_TOTAL_COLOR = "#1c2530"


def energy(recording: JointHistory) -> Section:
    rows, stated = recording.known_rows(_MOST_ROWS), recording.energy
    times, (kinetic, potential) = recording.times[rows], _energies(recording, rows)
    total = kinetic + potential if stated is None else stated[rows]
    curves, contents = [Series("total", _TOTAL_COLOR, times, total)], []
    if mismatch := energy_mismatch(recording):
        contents.append(absent(f"kinetic and potential energy apart, since {mismatch}"))
    else:
        curves += [Series("kinetic", color(0), times, kinetic)]
        curves += [Series("potential", color(1), times, potential)]
    remark = "Potential energy is that of springs, and of gravity from the root link's origin."
    figures = [chart("Energy", "energy (J)", curves, remark=remark)]
    if stated is None or recording.loop_gap is None:
        return Section([side_by_side(figures)])

    change = stated - stated[0]
    curve = Series("total, less its first value", _TOTAL_COLOR, recording.times, change)
    remark = "Loads, friction and impacts on stops change it; what is left is integration error."
    figures.append(chart("Change of energy", "change (J)", [curve], remark=remark))
    if recording.robot.mechanism.loops:
        curve = Series("widest opening of a loop", color(2), recording.times, recording.loop_gap)
        figures.append(chart("Loop gap", "gap (m)", [curve], from_zero=True))
    first, last = (quantity(value, "J", 7) for value in stated[[0, -1]])
    contents += [note(f"The total goes from {first} to {last}."), side_by_side(figures)]
    peak = "" if mismatch else f"peak kinetic energy {quantity(kinetic.max(), 'J', 3)}"
    return Section(contents, [tile("Change of energy", quantity(change[-1], "J", 3), peak)])


def energy_mismatch(recording: JointHistory) -> str:
    """Empty unless a simulation's energy shows other dimensions, masses or payload."""
    if recording.energy is None:
        return ""
    rows = recording.known_rows(100)
    kinetic, potential = _energies(recording, rows)
    own, stated = kinetic + potential, recording.energy[rows]
    # Generous enough for a file that a spreadsheet has rounded.
    for at in np.flatnonzero(abs(own - stated) > 1e-4 * (kinetic + abs(potential)).max() + 1e-9):
        return (
            f"at {recording.times[rows[at]]:g} s the file's energy is {stated[at]:.6g} J, where "
            f"{recording.robot.name} has {own[at]:.6g} J. Give report the robot, the --arg values "
            "and the --efforts that simulate had"
        )
    return ""


def _energies(recording: JointHistory, rows: Integers) -> tuple[Floats, Floats]:
    """Kinetic and potential."""
    mechanism, system = recording.robot.mechanism, recording.robot.system
    moving, resting = np.empty((2, len(rows)))
    rest = np.zeros(system.joint_count)
    for index, row in enumerate(rows):
        configuration, velocities = (
            system.at(recording.positions[row]),
            recording.velocities[row].copy(),
        )
        for found, rates in ((moving, velocities), (resting, rest)):
            kinematics.propagate_rates(system.tree, configuration.bodies, rates, rest)
            total = newton_euler.energy(
                system.tree, configuration.bodies, configuration.positions, rates
            )
            if recording.payload is not None and mechanism.task:
                link = mechanism.task.link
                speed = configuration.link_jacobians(link)[0] @ (rates / system.joint_scale)
                fall = mechanism.gravity @ configuration.pose(LinkFrame(link)).position
                total += recording.payload[row] * (speed @ speed / 2 - fall)
            found[index] = total
    return moving - resting, resting
