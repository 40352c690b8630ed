"""Applies the efforts and loads of an `--efforts` file to a simulation."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from math import ceil

import numpy as np

from mb_dynamics.cli.columns import PAYLOAD, WRENCH, known_columns
from mb_dynamics.cli.output import warn
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import listing
from mb_dynamics.simulation.simulator import Simulator
from mb_dynamics.solver.robot import Robot
from mb_dynamics.tables.reading import Chunk, Table, joined
from mb_dynamics.tables.time_unit import check_schedule_time


class Schedule:
    """Efforts and wrenches are interpolated linearly. A payload holds until the next row."""

    def __init__(self, robot: Robot, path: str | None, duration: float, names: str = "") -> None:
        """`names` is the text of `--columns`."""
        self._times, self._efforts = np.zeros(1), np.zeros((1, len(robot.actuators)))
        self._payloads: Floats | None = None
        self._wrenches: dict[str, Floats] = {}
        if path is None:
            return
        lines, columns = _read(robot, path, duration, names)
        self._times, zeros = columns["t"], np.zeros(len(lines))
        efforts = [columns[f"{actuator}_effort"] for actuator in robot.actuators]
        self._efforts = np.array(efforts).reshape(-1, len(lines)).T
        self._payloads = columns.get(PAYLOAD)
        for prefix, link in _wrench_prefixes(robot).items():
            wrench = np.column_stack([columns.get(prefix + part, zeros) for part in WRENCH])
            if wrench.any():
                self._wrenches[link] = self._wrenches.get(link, 0.0) + wrench
        if len(backward := np.flatnonzero(np.diff(self._times) <= 0)):
            raise ValueError(f"{path}:{lines[backward[0] + 1]}: t does not increase")
        if len(negative := np.flatnonzero(columns.get(PAYLOAD, zeros) < 0)):
            raise ValueError(f"{path}:{lines[negative[0]]}: {PAYLOAD} is negative")
        first, last = self._times[[0, -1]]
        if len(lines) > 1 and first > 0 and first >= duration:
            raise ValueError(
                f"{path} starts at t={first:g}, after the simulation has ended; count t from 0"
            )
        if len(lines) > 1 and (first > 0 or last < duration):
            warn(f"{path} covers t={first:g} to {last:g}; beyond that its efforts are held")

    def at(self, time: float) -> Floats:
        """Return the actuators' efforts."""
        return self._between_rows(self._efforts, time)

    def payload_at(self, time: float) -> float:
        row = max(int(np.searchsorted(self._times, time + 1e-12)) - 1, 0)
        return 0.0 if self._payloads is None else float(self._payloads[row])

    def wrenches_at(self, time: float) -> dict[str, Floats]:
        return {link: self._between_rows(rows, time) for link, rows in self._wrenches.items()}

    def attach(self, simulator: Simulator, time: float = 0.0) -> None:
        for link, rows in self._wrenches.items():
            simulator.set_wrench(link, partial(self._between_rows, rows))
        self._set_payload(simulator, time)

    def advance(self, simulator: Simulator, start: float, end: float, longest: float) -> None:
        for begin, until in self._steps(start, end, longest):
            simulator.step(self.at(begin), until - begin, final_effort=self.at(until))
            self._set_payload(simulator, until)

    def _set_payload(self, simulator: Simulator, time: float) -> None:
        if self._payloads is not None and (mass := self.payload_at(time)) != simulator.payload.mass:
            simulator.payload = mass

    def _between_rows(self, rows: Floats, time: float, *state: Floats) -> Floats:
        after = int(np.searchsorted(self._times, time))
        if after in (0, len(self._times)):
            return np.asarray(rows[max(after - 1, 0)])
        start, end = self._times[after - 1 : after + 1]
        first, last = rows[after - 1 : after + 1]
        return np.asarray(first + (last - first) * ((time - start) / (end - start)))

    def _steps(self, start: float, end: float, longest: float) -> Iterator[tuple[float, float]]:
        """Split the time from `start` to `end` into steps, with a boundary at each row."""
        first, last = np.searchsorted(self._times, (start + 1e-12, end - 1e-12))
        for low, high in pairwise([start, *self._times[first:last], end] if end > start else []):
            count = max(1, ceil((high - low) / longest - 1e-6))
            yield from pairwise(np.linspace(low, high, count + 1).tolist())


def _wrench_prefixes(robot: Robot) -> dict[str, str]:
    """Map each prefix of the wrench columns to its link."""
    task = robot.mechanism.task
    return {f"{link}_": link for link in robot.mechanism.links} | ({"": task.link} if task else {})


def _read(robot: Robot, path: str, duration: float, columns: str) -> Chunk:
    wrenches = {p + part: unit for p in _wrench_prefixes(robot) for part, unit in WRENCH.items()}
    known = known_columns(robot) | wrenches
    with Table(path, known, columns) as table:
        loads = [name for name in table.header if name in (*wrenches, *WRENCH, PAYLOAD)]
        on_task = [name for name in loads if name not in wrenches]
        if on_task and not robot.mechanism.task:
            raise ValueError(
                f"{path}: {listing(on_task)} would act on the task link, but {robot.name} has "
                "none; give --task LINK, or name a wrench's columns LINK_force_x and so on"
            )
        if not robot.actuators and not loads:
            raise ValueError(f"{robot.name} has no actuators to take the efforts of {path}")
        names = ["t", *(f"{actuator}_effort" for actuator in robot.actuators), *loads]
        rows = joined(table.chunks(names))
        check_schedule_time(table, rows, duration)
        for warning in table.warnings():
            warn(warning)
        if ignored := [name for name in table.header if name and name not in ("t", *known)]:
            warn(f"{path}: ignored the columns {listing(ignored)}")
    return rows
