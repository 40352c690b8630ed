"""A simulation's result holds no efforts. Simulating from its rows again shows which acted."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from mb_dynamics.arrays import Floats
from mb_dynamics.control.along import ActuatorMotion
from mb_dynamics.errors import MechanismError
from mb_dynamics.report.charts import evenly
from mb_dynamics.robot import Robot
from mb_dynamics.simulation.simulator import Simulator

_MOST_CHECKS = 2000
_STEP, _INSTANT = 1e-3, 1e-7
#: As a share of the largest change of velocity between two rows.
_TOLERATED_MISS = 1e-3


class Efforts(Protocol):
    def at(self, time: float) -> Floats: ...

    def steps(self, start: float, end: float, longest: float) -> Iterator[tuple[float, float]]: ...


class Replay:
    def __init__(self, robot: Robot, times: Floats, positions: Floats, velocities: Floats) -> None:
        self._robot, self._times = robot, times
        self._states = np.stack([positions, velocities], axis=1)
        self._simulator = Simulator(robot)

    def first_departure(self, efforts: Efforts) -> float | None:
        """The time of the first row from which these efforts do not lead to the next."""
        scale = self._robot.home_posture.system.joint_scale
        changes = np.abs(np.diff(self._states[:, 1], axis=0) / scale)
        tolerance = scale * (_TOLERATED_MISS * changes.max(initial=0.0) + 1e-9)
        adaptive = Simulator(self._robot, tolerance=1e-10)

        def arrives(simulator: Simulator, row: int, longest: float) -> bool:
            try:
                self._restart(simulator, row)
                for start, end in efforts.steps(self._times[row], self._times[row + 1], longest):
                    simulator.step(efforts.at(start), end - start, final_effort=efforts.at(end))
            except MechanismError:
                return False
            return bool((abs(simulator.velocities - self._states[row + 1, 1]) <= tolerance).all())

        for row in evenly(len(changes), _MOST_CHECKS):
            # The file does not say in which of the two ways it was integrated.
            if not (arrives(self._simulator, row, _STEP) or arrives(adaptive, row, np.inf)):
                return float(self._times[row])
        return None

    def under(self, efforts: Efforts) -> tuple[ActuatorMotion, Floats]:
        """The actuators' motion, and the accelerations of all joints: NaN at a singularity."""
        applied = np.array([efforts.at(time) for time in self._times])
        accelerations = np.full_like(self._states[:, 1], np.nan)
        for row, effort in enumerate(applied):
            try:
                before = self._restart(self._simulator, row)
                self._simulator.step(effort, _INSTANT)
            except MechanismError:
                continue
            accelerations[row] = (self._simulator.velocities - before) / _INSTANT
        joints = self._states[:, 0], self._states[:, 1], accelerations
        positions, *rates = (each[:, self._robot.mechanism.actuated] for each in joints)
        return ActuatorMotion(positions, rates[0], rates[1], applied), accelerations

    def _restart(self, simulator: Simulator, row: int) -> Floats:
        # `reset` would go there from home, and might arrive in another assembly mode.
        simulator._settle(self._states[row].copy())
        return simulator.velocities
