"""Reads a motion, or the result of `simulate`, for a report."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from mb_dynamics.cli.columns import known_columns
from mb_dynamics.cli.motions import ACCURACY, MotionReader, set_points
from mb_dynamics.cli.schedule import Schedule
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import listing
from mb_dynamics.dynamics.feedforward import Feedforward
from mb_dynamics.dynamics.set_points import ActuatorMotion
from mb_dynamics.report.charts import evenly_spaced_rows
from mb_dynamics.report.energy import energy_mismatch
from mb_dynamics.report.recording import (
    CommandedMotion,
    JointHistory,
    history_of_motion,
    stored_joints,
)
from mb_dynamics.report.replay import first_mismatch, with_efforts
from mb_dynamics.solver.robot import Robot
from mb_dynamics.tables.agreement import checked_rates
from mb_dynamics.tables.angles import unwrapped
from mb_dynamics.tables.rates import with_rates
from mb_dynamics.tables.reading import ELAPSED, Chunk, Table, joined
from mb_dynamics.tables.time_unit import checked_motion_time

_OF_SIMULATION = {"energy": "N m", "loop_gap": "m"}  # the table reader spells the joule as N m
_WIDEST_GAP = 5e-4  # relative to the robot's size


def read_history(
    robot: Robot,
    path: str,
    efforts: str | None = None,
    *,
    friction_velocity: float = 0.0,
    cross_singularities: bool = False,
    columns: str = "",
    accuracy: float = ACCURACY,
) -> JointHistory:
    """`efforts` is the file that a simulation was run with. If given, `columns` are its names."""
    with Table(path, _OF_SIMULATION | known_columns(robot), "" if efforts else columns) as table:
        if set(_OF_SIMULATION) <= set(table.header):
            return _simulation(robot, table, efforts, columns)
        if efforts:
            raise ValueError(
                f"--efforts goes with a result of simulate, but {path} lacks the columns "
                f"{listing(_OF_SIMULATION)}; a motion's efforts are computed"
            )
        is_driven = robot.actuators and not robot.freedoms.uncontrolled.size
        if not is_driven and set(robot.joints) <= set(table.header):
            return _playback(robot, table)
        return _motion(robot, table, accuracy, friction_velocity, cross_singularities)


def _motion(
    robot: Robot, table: Table, accuracy: float, friction_velocity: float, cross_singularities: bool
) -> JointHistory:
    reader = MotionReader(robot, table, accuracy)
    names = reader.coordinates
    feedforward = Feedforward(
        robot,
        coordinates=names,
        friction_velocity=friction_velocity,
        cross_singularities=cross_singularities,
    )
    chunks = _in_time_order(table, reader.chunks())
    first = next(chunks)
    times, x, v, a, wrench, payload, *actuators = _stacked(
        (chunk.times, *set_points(chunk, names), *reader.follow(feedforward, chunk))
        for chunk in chain([first], chunks)
    )
    commanded = CommandedMotion(names, x, v, a, wrench, payload, friction_velocity)
    origin = f"The motion of {Path(table.path).name}"
    origin += f", with a payload of up to {payload.max():g} kg" * bool(payload.any())
    origin += ", under an outside force or moment" * bool(wrench.any())
    if ELAPSED in first.columns:
        origin += f", timed from t={first.columns['t'][0]:.13g}"
    cautions = _without_directory(table, reader.finish())
    recording = history_of_motion(robot, times, commanded, ActuatorMotion(*actuators))
    return replace(recording, origin=f"{origin}.", cautions=cautions + recording.cautions)


def _simulation(robot: Robot, table: Table, efforts: str | None, columns: str) -> JointHistory:
    rates = [f"{joint}_vel" for joint in robot.joints]
    rows = joined(
        _in_time_order(table, table.chunks(["t", *robot.joints, *rates, *_OF_SIMULATION]))
    )
    _require_closed_loops(robot, rows, table.path)
    times = rows.columns["t"]
    schedule = Schedule(robot, efforts, times[-1], columns)
    payload = np.array([schedule.payload_at(time) for time in times])
    wrenches = [schedule.wrenches_at(time) for time in times]
    under = f", under the efforts of {Path(efforts).name}" if efforts else ""
    recording = JointHistory(
        robot,
        f"The simulation in {Path(table.path).name}{under}.",
        times,
        *stored_joints(rows.stack(robot.joints), rows.stack(rates)),
        payload=payload if payload.any() else None,
        energy=rows.columns["energy"],
        loop_gap=rows.columns["loop_gap"],
        wrenches={link: np.array([row[link] for row in wrenches]) for link in wrenches[0]},
    )
    reason = energy_mismatch(recording)
    if not reason and (time := first_mismatch(recording, schedule)) is not None:
        tried = (
            f"{Path(efforts).name} does not reproduce it" if efforts else "it is not a free motion"
        )
        reason = f"from {time:g} s on, {tried}. Pass report the same --efforts as simulate"
    if not reason:
        return with_efforts(recording, schedule)
    caution = f"The simulation's efforts are not known: {reason}"
    return replace(recording, cautions=[caution])


def _playback(robot: Robot, table: Table) -> JointHistory:
    """Read all joint positions of a mechanism that cannot be driven, as from another simulator."""
    joints, rates = robot.joints, [f"{joint}_vel" for joint in robot.joints]
    given = {rate: joint for rate, joint in zip(rates, joints, strict=True) if rate in table.header}
    derived = {rate: (j, 1) for rate, j in zip(rates, joints, strict=True) if rate not in given}
    chunks = unwrapped(table, table.chunks(["t", *joints, *given]), joints)
    chunks = checked_rates(table, chunks, joints, given)
    if derived:
        chunks = with_rates(table, chunks, derived)
    rows = joined(_in_time_order(table, checked_motion_time(table, chunks, joints)))
    _require_closed_loops(robot, rows, table.path)
    caution = "The efforts are not known, since the robot cannot be driven and the file is not "
    caution += "from simulate" + ". The speeds were found by differentiation" * bool(derived)
    origin = f"The joint positions in {Path(table.path).name}."
    cautions = [caution, *_without_directory(table, table.warnings())]
    return JointHistory(
        robot,
        origin,
        rows.times,
        *stored_joints(rows.stack(joints), rows.stack(rates)),
        cautions=cautions,
    )


def _without_directory(table: Table, texts: Iterable[str]) -> list[str]:
    """The page may be sent to others, so leave local directories out of it."""
    return [text.replace(table.path, Path(table.path).name) for text in texts]


def _require_closed_loops(robot: Robot, rows: Chunk, path: str) -> None:
    system, positions = robot.system, rows.stack(robot.joints)
    for row in evenly_spaced_rows(len(positions), 100):
        if (gap := system.at(positions[row]).loop_gap) > _WIDEST_GAP * system.size:
            raise ValueError(
                f"{path}:{rows.lines[row]}: these positions leave a loop of {robot.name} open by "
                f"{gap:.3g} m; use the robot and the --arg values that produced the file"
            )


def _in_time_order(table: Table, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    last = -np.inf
    for chunk in chunks:
        for row in np.flatnonzero(np.diff(chunk.times, prepend=last) < 0)[:1]:
            raise ValueError(f"{table.path}:{chunk.lines[row]}: t goes back")
        last = chunk.times[-1]
        yield chunk


def _stacked(chunks: Iterable[Sequence[Floats]]) -> list[Floats]:
    """Join each field's rows. They grow in place, and one that is zero throughout takes no room."""
    buffers, rows = defaultdict[int, bytearray](bytearray), 0
    for fields in chunks:
        for index, part in enumerate(fields):
            if part.any() or buffers[index]:
                buffers[index] += (
                    bytes(rows * part[0].nbytes - len(buffers[index])) + part.tobytes()
                )
        rows += len(fields[0])
    shapes = [(rows, *part.shape[1:]) for part in fields]
    return [
        np.frombuffer(buffer).reshape(shape) if buffer else np.zeros(shape)
        for buffer, shape in zip(buffers.values(), shapes, strict=True)
    ]
