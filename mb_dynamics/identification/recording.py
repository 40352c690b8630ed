"""A recording of the actuators, from a CSV file, a ROS 2 bag or arrays."""

import os
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.arrays import Floats, checked
from mb_dynamics.identification.bags import is_bag, read_bag
from mb_dynamics.robot import Robot
from mb_dynamics.tables.reading import ELAPSED, Table

Log: TypeAlias = str | os.PathLike[str] | tuple[ArrayLike, ArrayLike, ArrayLike]

_FEWEST_SAMPLES = 100
# In seconds: the range of the usual time between samples.
_STEPS = (1e-5, 0.15)
# In seconds. Messages overtake each other by less; more is another clock, or another run.
_MOST_DISORDER = 0.25


class Recording(NamedTuple):
    label: str
    #: From 0, and increasing.
    times: Floats
    positions: Floats  # (samples, actuators), as are the efforts
    efforts: Floats


def read_recording(robot: Robot, log: Log, topic: str) -> Recording:
    if isinstance(log, str | os.PathLike):
        path = Path(log).expanduser()
        label = os.fspath(log)
        arrays = read_bag(path, topic, robot.actuators) if is_bag(path) else _read_csv(robot, path)
    else:
        label, arrays = "the log", _checked_arrays(robot, log)
    times, positions, efforts = arrays

    latest = np.maximum.accumulate(times)
    for row in np.flatnonzero(latest - times > _MOST_DISORDER)[:1]:
        raise ValueError(
            f"{label}: time goes back by {latest[row] - times[row]:.3g} s at sample {row + 1}; "
            "keep one run, on one clock"
        )
    times, rows = np.unique(times, return_index=True)
    if len(rows) < _FEWEST_SAMPLES:
        raise ValueError(
            f"{label} has {len(rows)} samples at different times; a fit needs several seconds of "
            "motion, at 100 Hz or more"
        )
    if not _STEPS[0] < (step := float(np.median(np.diff(times)))) < _STEPS[1]:
        raise ValueError(
            f"{label} has a sample every {step:.3g} s. If its time is not in seconds, give the "
            "unit, as in `t (ms)`; if it is, record at 100 Hz to 10 kHz"
        )
    for name, column in zip(robot.actuators, efforts.T, strict=True):
        if not np.ptp(column):
            raise ValueError(
                f"{label}: the effort of '{name}' is always {column[0]:g}; record the measured or "
                "the commanded effort"
            )
    return Recording(label, times - times[0], positions[rows], efforts[rows])


def _checked_arrays(robot: Robot, log: tuple[ArrayLike, ...]) -> tuple[Floats, Floats, Floats]:
    if len(log) != 3:
        raise ValueError("the log must be a path, or the three arrays (times, positions, efforts)")
    shape = np.size(log[0]), len(robot.actuators)
    return (
        checked("times", log[0], shape[:1]),
        checked("positions", log[1], shape),
        checked("efforts", log[2], shape),
    )


def _read_csv(robot: Robot, path: Path) -> tuple[Floats, Floats, Floats]:
    slides = robot.home_posture.system.tree.slides[robot.mechanism.actuated]
    actuators = list(zip(robot.actuators, slides, strict=True))
    positions = {name: "m" if is_slider else "rad" for name, is_slider in actuators}
    efforts = {f"{name}_effort": "N" if is_slider else "N m" for name, is_slider in actuators}
    with Table(str(path), positions | efforts) as table:
        rows = np.vstack(
            [
                chunk.stack([ELAPSED if ELAPSED in chunk.columns else "t", *positions, *efforts])
                for chunk in table.chunks(["t", *positions, *efforts])
            ]
        )
    return rows[:, 0], rows[:, 1 : 1 + len(actuators)], rows[:, 1 + len(actuators) :]
