"""The Energy section: the energy over time, and a simulation's energy drift and loop gap."""

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.model.mechanism import LinkFrame
from mb_dynamics.report.charts import Series, chart, color, side_by_side
from mb_dynamics.report.markup import Section, not_shown, note, tile
from mb_dynamics.report.recording import JointHistory
from mb_dynamics.report.units import quantity
from mb_dynamics.solver import kinematics, newton_euler

_MAX_ROWS = 1500
_TOTAL_COLOR = "#1c2530"


def energy(recording: JointHistory) -> Section:
    rows, stated = recording.known_rows(_MAX_ROWS), recording.energy
    times, (kinetic, potential) = recording.times[rows], _energies(recording, rows)
    total = kinetic + potential if stated is None else stated[rows]
    curves, contents = [Series("total", _TOTAL_COLOR, times, total)], []
    if mismatch := energy_mismatch(recording):
        contents.append(not_shown(f"separate kinetic and potential energies, since {mismatch}"))
    else:
        curves += [Series("kinetic", color(0), times, kinetic)]
        curves += [Series("potential", color(1), times, potential)]
    remark = "Potential energy includes springs and gravity, with zero height at the root origin."
    figures = [chart("Energy", "energy (J)", curves, remark=remark)]
    if stated is None or recording.loop_gap is None:
        return Section([side_by_side(figures)])

    change = stated - stated[0]
    curve = Series("total minus initial energy", _TOTAL_COLOR, recording.times, change)
    remark = "Without loads, friction or impacts on joint stops, this is the integration error."
    figures.append(chart("Energy change", "change (J)", [curve], remark=remark))
    if recording.robot.mechanism.loops:
        curve = Series("largest loop closure error", color(2), recording.times, recording.loop_gap)
        figures.append(chart("Loop gap", "gap (m)", [curve], from_zero=True))
    first, last = (quantity(value, "J", 7) for value in stated[[0, -1]])
    contents += [note(f"The total energy goes from {first} to {last}."), side_by_side(figures)]
    peak = "" if mismatch else f"peak kinetic energy {quantity(kinetic.max(), 'J', 3)}"
    return Section(contents, [tile("Energy change", quantity(change[-1], "J", 3), peak)])


def energy_mismatch(recording: JointHistory) -> str:
    """Return a message if a simulation's energy implies another robot or payload, or else ""."""
    if recording.energy is None:
        return ""
    rows = recording.known_rows(100)
    kinetic, potential = _energies(recording, rows)
    own, stated = kinetic + potential, recording.energy[rows]
    # The tolerance admits a file that a spreadsheet has rounded.
    for at in np.flatnonzero(abs(own - stated) > 1e-4 * (kinetic + abs(potential)).max() + 1e-9):
        return (
            f"at {recording.times[rows[at]]:g} s the file's energy is {stated[at]:.6g} J, but "
            f"{recording.robot.name} has {own[at]:.6g} J. Run report with the same robot, --arg "
            "values and --efforts as simulate"
        )
    return ""


def _energies(recording: JointHistory, rows: Integers) -> tuple[Floats, Floats]:
    """Return the kinetic and the potential energy in these rows."""
    mechanism, system = recording.robot.mechanism, recording.robot.system
    moving, resting = np.empty((2, len(rows)))
    rest = np.zeros(system.joint_count)
    for index, (row, *joints, _) in enumerate(zip(rows, *recording.joints(rows), strict=True)):
        configuration = system.at(joints[0])
        bodies, positions = configuration.bodies, configuration.positions
        for found, rates in ((moving, joints[1].copy()), (resting, rest)):
            kinematics.propagate_rates(system.tree, bodies, rates, rest)
            total = newton_euler.energy(system.tree, bodies, positions, rates)
            if recording.payload is not None and mechanism.task:
                link = mechanism.task.link
                speed = configuration.link_jacobians(link)[0] @ (rates / system.joint_scale)
                work = mechanism.gravity @ configuration.pose(LinkFrame(link)).position
                total += recording.payload[row] * (speed @ speed / 2 - work)
            found[index] = total
    return moving - resting, resting
