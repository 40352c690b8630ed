"""Recovers a simulation's efforts, which its file lacks, by repeating it from each row."""

from dataclasses import replace
from typing import Protocol

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import MechanismError
from mb_dynamics.dynamics.set_points import ActuatorMotion
from mb_dynamics.report.charts import evenly_spaced_rows
from mb_dynamics.report.recording import JointHistory, stored_joints
from mb_dynamics.simulation.simulator import Simulator

STEP = 1e-3
_DIFFERENCE_STEP = 1e-7
_MAX_CHECKS = 2000
#: The velocity tolerance, as a fraction of the largest change of velocity between two rows.
_TOLERANCE = 1e-3


class Loads(Protocol):
    """The efforts, wrenches and payload that act on a simulation over time."""

    def at(self, time: float) -> Floats: ...

    def attach(self, simulator: Simulator, time: float = 0.0) -> None: ...

    def advance(self, simulator: Simulator, start: float, end: float, longest: float) -> None: ...


def first_mismatch(recording: JointHistory, loads: Loads) -> float | None:
    """Return the time of the first row from which these loads do not reproduce the next row."""
    robot, times, velocities = recording.robot, recording.times, recording.velocities
    scale = robot.system.joint_scale
    changes = np.abs(np.diff(velocities, axis=0) / scale)
    tolerance = scale * (_TOLERANCE * changes.max(initial=0.0) + 1e-9)

    def reproduces(row: int, simulator: Simulator, longest: float) -> bool:
        try:
            _restart(simulator, recording, row, loads)
            loads.advance(simulator, times[row], times[row + 1], longest)
        except MechanismError:
            return False
        return bool((abs(simulator.velocities - velocities[row + 1]) <= tolerance).all())

    # The file does not say whether it was integrated with fixed or with adaptive steps.
    integrators = (Simulator(robot), STEP), (Simulator(robot, tolerance=1e-10), np.inf)
    for row in evenly_spaced_rows(len(changes), _MAX_CHECKS):
        if not any(reproduces(row, *integrator) for integrator in integrators):
            return float(times[row])
    return None


def with_efforts(recording: JointHistory, loads: Loads) -> JointHistory:
    """Add the efforts, and the accelerations that they cause, which are NaN at a singularity."""
    simulator = Simulator(recording.robot)
    efforts = np.array([loads.at(time) for time in recording.times])
    accelerations = np.full_like(recording.velocities, np.nan)
    for row, effort in enumerate(efforts):
        try:
            _restart(simulator, recording, row, loads)
            velocities = [simulator.velocities]
            for _ in range(2):
                simulator.step(effort, _DIFFERENCE_STEP)
                velocities.append(simulator.velocities)
        except MechanismError:
            continue
        # A second-order difference: a first-order error would appear as moments in free hinges.
        first, second = np.diff(velocities, axis=0) / _DIFFERENCE_STEP
        accelerations[row] = 1.5 * first - 0.5 * second
    actuated = recording.robot.mechanism.actuated
    joints = recording.positions, recording.velocities, accelerations
    actuators = ActuatorMotion._make([*(each[:, actuated] for each in joints), efforts])
    return replace(recording, actuators=actuators, joints=stored_joints(*joints)[0])


def _restart(simulator: Simulator, recording: JointHistory, row: int, loads: Loads) -> None:
    time = float(recording.times[row])
    # `reset` would move there from home, and might arrive in another assembly mode.
    simulator._start(np.array([recording.positions[row], recording.velocities[row]]), time)
    loads.attach(simulator, time)
