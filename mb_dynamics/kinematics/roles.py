"""Which joints drive a mechanism or a limb, and how the others follow."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mb_dynamics.compiler.structure.recut import TRUNK
from mb_dynamics.compiler.structure.relations import (
    Relations,
    find_relations,
    sample_configurations,
)
from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.mechanism import Coupling
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import Configuration, System, null_space

_INDEPENDENT = 1e-6


def independent_rows(
    motions: Floats, preferred: Sequence[int] = (), share: float = 0.3
) -> list[int]:
    """As many rows as fix these motions: of the `preferred` all that add something, then others.

    Of the others, the first one goes that takes at least `share` of the largest part in what is
    still free. So limbs that are alike get the same choice, and no choice is nearly singular.
    """
    chosen: list[int] = []
    waiting = list(preferred)
    while motions.shape[1]:
        parts = np.linalg.norm(motions, axis=1)
        row = waiting.pop(0) if waiting else int(np.argmax(parts >= share * parts.max()))
        if parts[row] > _INDEPENDENT:
            chosen.append(row)
            motions = motions @ null_space(motions[[row]])
    return chosen


def idle_joints(robot: Robot) -> list[int]:
    """One joint for each idle spin: that which takes the largest part in it."""
    return sorted(independent_rows(robot.freedoms.idle, share=0.999))


def completed(robot: Robot, names: list[str]) -> list[str]:
    """These coordinates, and joints for any freedoms but the idle ones that they leave."""
    coordinates, idle = Coordinates(robot.home_configuration, names), idle_joints(robot)

    def loose(configuration: Configuration) -> Floats:
        fixed = np.vstack(
            [
                coordinates.jacobian(configuration) @ configuration.tangents,
                configuration.tangents[idle],
            ]
        )
        return configuration.tangents @ null_space(fixed)

    motions = preferably_at_home(
        loose(robot.home_configuration), loose(robot.freedoms.configuration)
    )
    return names + [robot.joints[joint] for joint in sorted(independent_rows(motions, share=0.9))]


def preferably_at_home(at_home: Floats, regular: Floats) -> Floats:
    """Motions to choose joints by. Every way starts at home, but a singular one has too many."""
    return at_home if at_home.shape == regular.shape else regular


def explicit_joints(robot: Robot, driving: list[int], limbs: Sequence[list[int]]) -> Relations:
    """The joints that are constant, or linear in the driving ones and in those of their limb."""
    idle, mechanism = idle_joints(robot), robot.mechanism
    locks = (Coupling(robot.joints[j], {robot.joints[j]: 1.0}, robot.home[j]) for j in idle)
    system = System(replace(mechanism, couplings=(*mechanism.couplings, *locks)))
    start = system.at(robot.home)
    pieces = [
        TRUNK if joint in driving else next(n for n, limb in enumerate(limbs, 1) if joint in limb)
        for joint in range(len(robot.joints))
    ]
    travels = [system.at(sample.positions - robot.home) for sample in sample_configurations(start)]
    relations = find_relations(travels, pieces, driving)
    return {joint: weights for joint, weights in relations.items() if joint not in idle}


def linear_relations(robot: Robot) -> Floats:
    """A unit-free row R with R q̇ = 0 for each explicit joint."""
    relations = explicit_joints(robot, [], [list(range(len(robot.joints)))])
    rows = -np.eye(len(robot.joints))[list(relations)]
    for row, weights in zip(rows, relations.values(), strict=True):
        row[list(weights)] = list(weights.values())
    scale = robot.system.joint_scale
    return np.asarray(rows * scale / scale[list(relations), None])
