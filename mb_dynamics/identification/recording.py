"""Reads and cleans a recording of the actuators, from a CSV file, a ROS 2 bag or arrays."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mb_dynamics.core.arrays import Floats, checked
from mb_dynamics.core.errors import listing
from mb_dynamics.identification.bags import is_bag, read_bag
from mb_dynamics.solver.robot import Robot
from mb_dynamics.tables.reading import Table

Log: TypeAlias = str | os.PathLike[str] | tuple[ArrayLike, ArrayLike, ArrayLike]

_FEWEST_SAMPLES = 100
_STEPS = (1e-5, 0.15)  # seconds; the accepted range of the median time between samples
_MOST_DISORDER = 0.25  # seconds; a larger step back in time means another clock or another run
_NEIGHBOURS = 7  # the width of the median filter that finds spikes


@dataclass(frozen=True)
class RenamedLog(os.PathLike[str]):
    """The path of a log, with the text of `--columns`."""

    path: str
    columns: str

    def __fspath__(self) -> str:
        return self.path


class ActuatorLog(NamedTuple):
    label: str
    times: Floats  # increasing from 0
    positions: Floats  # (samples, actuators), as are the efforts
    efforts: Floats


def read_recording(robot: Robot, log: Log, topic: str) -> ActuatorLog:
    if isinstance(log, str | os.PathLike):
        label, path = os.fspath(log), Path(log).expanduser()
        columns = log.columns if isinstance(log, RenamedLog) else ""
        if not is_bag(path):
            tables = _read_csv(robot, path, columns)
        elif columns:
            raise ValueError(f"--columns goes with a CSV file, but {label} is a bag")
        else:
            tables = read_bag(path, topic, robot.actuators)
    else:
        label, tables = "the log", _read_arrays(robot, log)
    tables = [table[np.isfinite(table).all(axis=1)] for table in tables]
    if empty := [name for name, own in zip(robot.actuators, tables, strict=True) if not len(own)]:
        raise ValueError(
            f"{label} never has a finite position and effort of {listing(empty)} at one time"
        )
    times, positions, efforts = _merged(tables)

    latest = np.maximum.accumulate(times)
    for row in np.flatnonzero(latest - times > _MOST_DISORDER)[:1]:
        raise ValueError(
            f"{label}: time goes back by {latest[row] - times[row]:.3g} s at sample {row + 1}; "
            "keep one run, on one clock"
        )
    times, rows = np.unique(times, return_index=True)
    kept = _are_fresh(np.hstack([positions, efforts])[rows]) & ~_are_spikes(efforts[rows])
    times, rows = times[kept], rows[kept]
    if len(rows) < _FEWEST_SAMPLES:
        raise ValueError(
            f"{label} has {len(rows)} samples that differ in time and value; a fit needs "
            "several seconds of motion, at 100 Hz or more"
        )
    if not _STEPS[0] < (step := float(np.median(np.diff(times)))) < _STEPS[1]:
        unit = "ms" if step < 1e3 * _STEPS[1] else "us" if step < 1e6 * _STEPS[1] else "ns"
        raise ValueError(
            f"{label} has a sample every {step:.3g} s. If its time is not in seconds, give the "
            f'unit, as in `t ({unit})` or --columns "t [{unit}]"; if it is, record at 100 Hz to '
            "10 kHz"
        )
    for name, column in zip(robot.actuators, efforts[rows].T, strict=True):
        if not np.ptp(column):
            raise ValueError(
                f"{label}: the effort of '{name}' is always {column[0]:g}; record the measured or "
                "the commanded effort"
            )
    return ActuatorLog(label, times - times[0], positions[rows], efforts[rows])


def _merged(tables: list[Floats]) -> tuple[Floats, Floats, Floats]:
    """Interpolate the actuators' (time, position, effort) rows at the sparsest one's stamps."""
    times = min(tables, key=len)[:, 0]
    known, columns = np.ones(len(times), dtype=bool), []
    for table in tables:
        stamps, rows = np.unique(table[:, 0], return_index=True)
        columns.append([np.interp(times, stamps, values) for values in table[rows, 1:].T])
        if len(stamps) > 1:
            after = np.clip(np.searchsorted(stamps, times), 1, len(stamps) - 1)
            is_dense = stamps[after] - stamps[after - 1] < 2.5 * np.median(np.diff(stamps))
            is_inside = (stamps[0] < times) & (times < stamps[-1])
            known &= np.isin(times, stamps) | (is_dense & is_inside)
    positions, efforts = np.transpose(columns, (1, 2, 0))
    return times[known], positions[known], efforts[known]


def _are_fresh(values: Floats) -> NDArray[np.bool_]:
    """Mark new samples. A driver that publishes faster than it reads repeats old ones."""
    return np.append(True, np.diff(values, axis=0).any(axis=1))


def _are_spikes(efforts: Floats) -> NDArray[np.bool_]:
    """Mark samples that differ from their local median by more than the efforts' whole range."""
    from scipy.ndimage import median_filter  # slow to import

    usual = median_filter(efforts, (_NEIGHBOURS, 1), mode="mirror")
    ranges = np.ptp(usual, axis=0)
    return np.asarray(((np.abs(efforts - usual) > ranges) & (ranges > 0)).any(axis=1))


def _read_arrays(robot: Robot, log: tuple[ArrayLike, ...]) -> list[Floats]:
    if len(log) != 3:
        raise ValueError("the log must be a path, or the three arrays (times, positions, efforts)")
    shape = np.size(log[0]), len(robot.actuators)
    columns = [np.broadcast_to(checked("times", log[0], shape[:1])[:, None], shape)]
    for name, values in (("positions", log[1]), ("efforts", log[2])):
        checked(name, np.nan_to_num(values), shape)
        columns.append(np.asarray(values, np.float64))
    return list(np.transpose(columns))


def _read_csv(robot: Robot, path: Path, columns: str) -> list[Floats]:
    slides = robot.system.tree.slides[robot.mechanism.actuated]
    actuators = list(zip(robot.actuators, slides, strict=True))
    positions = {name: "m" if is_slider else "rad" for name, is_slider in actuators}
    efforts = {f"{name}_effort": "N" if is_slider else "N m" for name, is_slider in actuators}
    gearboxes = robot.gearboxes
    motors = {f"{motor.name}_effort": "N m" for motor in gearboxes.motors.values()}
    with Table(str(path), positions | efforts | motors, columns) as table:
        names, gearing = list(efforts), np.eye(len(efforts))
        if motors and set(motors) <= set(table.header) and not set(efforts) <= set(table.header):
            for drive, motor in gearboxes.motors.items():
                names[drive] = f"{motor.name}_effort"
                gearing[drive] = gearboxes.gearing[drive] * motor.gear_ratio
        chunks = table.chunks(["t", *(names := [*positions, *names])], sparse=names)
        rows = np.vstack([np.column_stack([c.times, c.stack(names)]) for c in chunks])
    times, (angles, recorded) = rows[:, 0], np.hsplit(rows[:, 1:], 2)
    return [
        np.column_stack([times, angle, recorded[:, ratios != 0] @ ratios[ratios != 0]])
        for angle, ratios in zip(angles.T, gearing.T, strict=True)
    ]
