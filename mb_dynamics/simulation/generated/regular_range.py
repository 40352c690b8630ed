"""The joint ranges in which the generated kernel's steps meet no change point.

A kernel has no equation for a joint that it solves explicitly, so it takes a parallelogram through
its flat pose without noticing. Such poses are located in advance, along each coordinate from home,
and left to the general solver, which reports them.
"""

import numpy as np

from mb_dynamics.compiler.kernel import Kernel
from mb_dynamics.core.arrays import Floats
from mb_dynamics.simulation.branch import is_singular, steps_to_singularities
from mb_dynamics.simulation.generated.runge_kutta import LEAST_MARGIN
from mb_dynamics.simulation.stops import stops_of

# The clearance from a singularity and the longest search step, in dimensionless joint travel.
_CLEARANCE, _MAX_STEP = 0.12, 0.3
_MAX_STEPS = 100


def singularity_free_ranges(kernel: Kernel) -> Floats:
    """Return the lower and upper ends of the ranges, (2, joints)."""
    robot = kernel.robot
    ranges = np.outer([-np.inf, np.inf], np.ones(len(robot.joints)))
    directions = np.diag(kernel.coordinates.scale)[: robot.mobility - robot.freedoms.idle.shape[1]]
    for direction in (*directions, *-directions) if robot.mechanism.loops else ():
        if found := _first_hidden_singularity(kernel, direction):
            positions, step = found
            moves = (np.abs(step) > 0.1 * np.abs(step).max()) & (
                step * (positions - robot.home) > -1e-9
            )
            ranges[0] = np.where(moves & (step < 0), np.maximum(ranges[0], positions), ranges[0])
            ranges[1] = np.where(moves & (step > 0), np.minimum(ranges[1], positions), ranges[1])
    return ranges


def outputs_at(kernel: Kernel, state: Floats, x: Floats, v: Floats) -> dict[str, Floats]:
    """Return the kernel's outputs by name, which are NaN if it fails."""
    outputs = kernel.along(state, x[None], v[None], v[None], skip_failures=True).outputs
    return {name: rows[0] for name, rows in outputs.items()}


def _first_hidden_singularity(kernel: Kernel, direction: Floats) -> tuple[Floats, Floats] | None:
    """Return the joint positions just before it, and the direction to it."""
    robot, state, travel = kernel.robot, kernel.new_state(), 0.0
    system, rank, stops = robot.system, robot.freedoms.rank, stops_of(robot)
    for _ in range(_MAX_STEPS):
        x = kernel.code.home[: len(direction)] + travel * direction
        outputs = outputs_at(kernel, state, x, direction)
        if not outputs["margin"] >= LEAST_MARGIN:
            return None
        positions, rates = outputs["positions"], outputs["velocities"] / system.joint_scale
        if is_singular(configuration := system.at(positions), rank):
            return positions, rates
        steps = steps_to_singularities(configuration, rank)
        ahead = [step for step in steps if np.isfinite(step).all() and step @ rates > 0]
        distance = float(np.linalg.norm(ahead[0])) if ahead else np.inf
        if distance < _CLEARANCE:
            loop_map = outputs["loop_map"] / system.joint_scale[:, None]
            there = outputs_at(kernel, state, x + np.linalg.pinv(loop_map) @ ahead[0], direction)
            return (positions, ahead[0]) if there["margin"] >= LEAST_MARGIN else None
        if travel > 2 * np.pi or (np.clip(positions, *stops) != positions).any():
            return None
        travel += min(distance / 2, _MAX_STEP) / float(np.linalg.norm(rates))
    return None
