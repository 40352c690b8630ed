"""Chooses independent joints and coordinates: as many as fix a set of motions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.mechanism import Coupling
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import System, null_space, rank

_INDEPENDENT = 1e-6


def independent_rows(
    motions: Floats,
    preferred: Sequence[int] = (),
    threshold: float = 0.3,
    least: float = _INDEPENDENT,
) -> list[int]:
    """Independent rows of a matrix, by threshold pivoting, with the `preferred` rows tried first.

    The pivot is the first row that is at least `threshold` times as long as the longest. Identical
    limbs therefore get the same choice, and no choice is nearly singular. A preferred row needs
    only the length `least`.
    """
    chosen: list[int] = []
    waiting = list(preferred)
    while motions.shape[1]:
        norms = np.linalg.norm(motions, axis=1)
        needed = least if waiting else _INDEPENDENT
        row = waiting.pop(0) if waiting else int(np.argmax(norms >= threshold * norms.max()))
        if norms[row] > needed:
            chosen.append(row)
            motions = motions @ null_space(motions[[row]])
    return chosen


def independent_coordinates(robot: Robot, names: Sequence[str]) -> list[str]:
    """Choose one of these coordinates for each driven degree of freedom."""
    regular, count = robot.freedoms.configuration, robot.freedoms.driven
    jacobian = Coordinates(robot.home_configuration, names).jacobian(regular) @ regular.tangents
    return [names[row] for row in sorted(independent_rows(np.linalg.svd(jacobian)[0][:, :count]))]


def idle_joints(robot: Robot) -> list[int]:
    """Return, for each idle degree of freedom, the joint that moves most in it.

    A joint with friction or damping counts double, since that tends to keep it still.
    """
    tree = robot.system.tree
    weights = np.where(tree.friction + tree.damping > 0, 2.0, 1.0)
    return sorted(independent_rows(weights[:, None] * robot.freedoms.idle, threshold=0.999))


def includes_spins(robot: Robot, coordinates: Coordinates) -> bool:
    """Return whether the coordinates fix the idle motions too, as a simulation's do."""
    regular = robot.freedoms.configuration
    fixed = rank(coordinates.jacobian(regular) @ regular.tangents)
    return bool(fixed > robot.mobility - robot.freedoms.idle.shape[1])


def with_joints_locked(system: System, joints: Sequence[int], positions: Floats) -> System:
    """Return the system with constraints that hold each of `joints` at its entry of `positions`."""
    mechanism, names = system.mechanism, list(system.mechanism.joint_index)
    locks = [Coupling(names[joint], {names[joint]: 1.0}, positions[joint]) for joint in joints]
    return System(replace(mechanism, couplings=(*mechanism.couplings, *locks))) if locks else system
