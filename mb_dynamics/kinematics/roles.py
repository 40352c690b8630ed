"""Which joints drive a mechanism or a limb, and how the others follow."""

from collections.abc import Sequence

import numpy as np

from mb_dynamics.compiler.structure.recut import TRUNK
from mb_dynamics.compiler.structure.relations import (
    Relations,
    find_relations,
    sample_configurations,
)
from mb_dynamics.core.arrays import Floats
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.independent import idle_joints, independent_rows, with_joints_locked
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import Configuration, null_space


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
    return names + [
        robot.joints[joint] for joint in sorted(independent_rows(motions, threshold=0.9))
    ]


def preferably_at_home(at_home: Floats, regular: Floats) -> Floats:
    """Motions to choose joints by. Every way starts at home, but a singular one has too many."""
    return at_home if at_home.shape == regular.shape else regular


def explicit_joints(robot: Robot, driving: list[int], limbs: Sequence[list[int]]) -> Relations:
    """The joints that are constant, or linear in the driving ones and in those of their limb."""
    idle = idle_joints(robot)
    system = with_joints_locked(robot.system, idle, robot.home)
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
