"""Reads a motion, or the result of `simulate`, for a report."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from mb_dynamics.cli.columns import PAYLOAD, RATES, WRENCH, known_columns
from mb_dynamics.cli.motions import MotionReader, follow
from mb_dynamics.cli.simulate import _Schedule as Schedule
from mb_dynamics.control.feedforward import Feedforward
from mb_dynamics.errors import listing
from mb_dynamics.report.charts import evenly
from mb_dynamics.report.movement import energies
from mb_dynamics.report.recording import Recording, SetPoints, of_motion
from mb_dynamics.report.replay import Replay
from mb_dynamics.robot import Robot
from mb_dynamics.tables.reading import ELAPSED, Chunk, Table

#: Tables know the joule as a newton metre.
_OF_SIMULATION = {"energy": "N m", "loop_gap": "m"}


def read_recording(
    robot: Robot, path: str, efforts: str | None, friction_velocity: float
) -> Recording:
    """`efforts` is the file that a simulation was run with."""
    with Table(path, _OF_SIMULATION | known_columns(robot)) as table:
        if set(_OF_SIMULATION) <= set(table.header):
            return _simulation(robot, table, efforts)
        if efforts:
            raise ValueError(
                f"--efforts goes with a result of simulate, but {path} lacks the columns "
                f"{listing(_OF_SIMULATION)}; a motion's efforts are computed"
            )
        return _motion(robot, table, friction_velocity)


def _motion(robot: Robot, table: Table, friction_velocity: float) -> Recording:
    reader = MotionReader(robot, table)
    names = reader.coordinates
    feedforward = Feedforward(robot, coordinates=names, friction_velocity=friction_velocity)
    rows = _joined(table, reader.chunks())
    actuators = follow(feedforward, rows, table.path)

    x, v, a = (rows.stack([name + rate for name in names]) for rate in RATES)
    nothing = np.zeros(len(rows.lines))
    wrench = np.column_stack([rows.columns.get(name, nothing) for name in WRENCH])
    payload = rows.columns.get(PAYLOAD, nothing)
    set_points = SetPoints(names, x, v, a, wrench, payload, friction_velocity)
    origin = f"The motion of {Path(table.path).name}"
    origin += f", with a payload of up to {payload.max():g} kg" * bool(payload.any())
    origin += ", under an outside force or moment" * bool(wrench.any())
    if ELAPSED in rows.columns:
        origin += f", timed from t={rows.columns['t'][0]:.13g}"
    # The page may be sent to others, who need not see where its files lay.
    cautions = [text.replace(table.path, Path(table.path).name) for text in reader.warnings()]
    times = rows.columns.get(ELAPSED, rows.columns["t"])
    recording = of_motion(robot, times, set_points, actuators)
    return replace(recording, origin=f"{origin}.", cautions=cautions + recording.cautions)


def _simulation(robot: Robot, table: Table, efforts: str | None) -> Recording:
    rates = [f"{joint}_vel" for joint in robot.joints]
    rows = _joined(table, table.chunks(["t", *robot.joints, *rates, *_OF_SIMULATION]))
    times, positions, velocities = rows.columns["t"], rows.stack(robot.joints), rows.stack(rates)
    recording = Recording(
        robot,
        f"The simulation in {Path(table.path).name}"
        + (f", under the efforts of {Path(efforts).name}." if efforts else "."),
        times,
        positions,
        velocities,
        actuators=None,
        energy=rows.columns["energy"],
        loop_gap=rows.columns["loop_gap"],
    )
    _require_same_robot(recording, rows, table.path)
    replay, schedule = (
        Replay(robot, times, positions, velocities),
        Schedule(robot, efforts, times[-1]),
    )
    if robot.actuators and (time := replay.first_departure(schedule)) is not None:
        if efforts:
            raise ValueError(
                f"the efforts of {efforts} do not give the motion of {table.path}, from t={time:g} "
                "on; name the file that it was simulated with, or none"
            )
        reason = (
            f"the simulation's efforts are not known: from {time:g} s on, it is not a free motion. "
            "Give report the --efforts that simulate had"
        )
        return replace(recording, why_no_efforts=reason)
    actuators, accelerations = replay.under(schedule)
    return replace(recording, actuators=actuators, accelerations=accelerations)


def _require_same_robot(recording: Recording, rows: Chunk, path: str) -> None:
    """Other dimensions or masses under the same joint names show in the energy."""
    some = evenly(len(rows.lines), 50)
    kinetic, potential = energies(
        recording.robot, recording.positions[some], recording.velocities[some]
    )
    own, stated = kinetic + potential, rows.columns["energy"][some]
    # Generous enough for a file that a spreadsheet has rounded.
    for row in np.flatnonzero(abs(own - stated) > 1e-3 * (kinetic + abs(potential)).max() + 1e-9):
        raise ValueError(
            f"{path}:{rows.lines[some[row]]}: the energy is {stated[row]:.6g} J, but "
            f"{recording.robot.name} has {own[row]:.6g} J in that state; give report the robot "
            "and the --arg values that simulate had"
        )


def _joined(table: Table, chunks: Iterator[Chunk]) -> Chunk:
    every = list(chunks)
    columns = {name: np.concatenate([c.columns[name] for c in every]) for name in every[0].columns}
    lines = [line for chunk in every for line in chunk.lines]
    if (stalls := np.diff(columns.get(ELAPSED, columns["t"])) <= 0).any():
        raise ValueError(f"{table.path}:{lines[stalls.argmax() + 1]}: t does not increase")
    return Chunk(lines, columns)
