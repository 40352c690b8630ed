"""Chooses the joints that drive a mechanism and each limb, and finds how the others follow."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mb_dynamics.compiler.structure.recut import TRUNK
from mb_dynamics.compiler.structure.relations import (
    Relations,
    find_relations,
    sample_configurations,
)
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError, SingularityError, listing, unknown_name
from mb_dynamics.kinematics.batch import SINGULAR_PIVOT, Configurations, RowError, least_pivots
from mb_dynamics.kinematics.screws import Screws, loop_equations
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.independent import idle_joints, independent_rows, with_joints_locked
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import Configuration, null_space


def completed(robot: Robot, names: list[str]) -> list[str]:
    """Return `names`, plus one joint for each non-idle DOF that they leave undetermined."""
    coordinates, idle = Coordinates(robot.home_configuration, names), idle_joints(robot)

    def free_motions(at: Configuration) -> Floats:
        fixed = np.vstack([coordinates.jacobian(at) @ at.tangents, at.tangents[idle]])
        return at.tangents @ null_space(fixed)

    candidates = map(free_motions, (robot.home_configuration, robot.freedoms.configuration))
    joints = sorted(independent_rows(_preferably_at_home(*candidates), threshold=0.9))
    return names + [robot.joints[joint] for joint in joints]


def _preferably_at_home(at_home: Floats, regular: Floats) -> Floats:
    """Return the motions at home, where every path starts, unless a singularity adds to them."""
    return at_home if at_home.shape == regular.shape else regular


def explicit_joints(robot: Robot, driving: list[int], limbs: Sequence[list[int]]) -> Relations:
    """Return the joints that are constant, or linear in the driving joints and their limb's."""
    idle = idle_joints(robot)
    system = with_joints_locked(robot.system, idle, robot.home)
    start = system.at(robot.home)
    pieces = [
        TRUNK if joint in driving else next(n for n, limb in enumerate(limbs, 1) if joint in limb)
        for joint in range(len(robot.joints))
    ]
    displacements = [
        system.at(sample.positions - robot.home) for sample in sample_configurations(start)
    ]
    relations = find_relations(displacements, pieces, driving)
    return {joint: weights for joint, weights in relations.items() if joint not in idle}


def linear_relations(robot: Robot) -> Floats:
    """Return a dimensionless matrix R with R q̇ = 0, with one row for each explicit joint."""
    relations = explicit_joints(robot, [], [list(range(len(robot.joints)))])
    rows = -np.eye(len(robot.joints))[list(relations)]
    for row, weights in zip(rows, relations.values(), strict=True):
        row[list(weights)] = list(weights.values())
    scale = robot.system.joint_scale
    return np.asarray(rows * scale / scale[list(relations), None])


class Limb(NamedTuple):
    #: The tree joints, then the cut joints. One with several DOFs is listed as `name[0]`, ...
    joints: list[str]
    #: The loops inside the limb.
    loops: list[str]
    #: The joints that determine the others when the limb is detached from the other limbs.
    driving: list[str]


class LimbJacobians(NamedTuple):
    #: (joints, driving): the limb's loop map H = [-G_y⁻¹ G_q; I], with rows in joint order.
    H: Floats
    #: (driving, coordinates): maps the coordinates' velocities to those of the driving joints.
    F: Floats


class LimbPartition(NamedTuple):
    """The partition of a limb's columns of `Screws` into driving and dependent ones."""

    columns: list[int]
    driving: list[int]
    dependent: list[int]
    #: The arguments of `loop_equations` for the loops and couplings inside the limb.
    signs: Floats
    couplings: Floats


class LimbMaps:
    """Each limb as a serial chain, driven by its `chosen` joints and if possible `preferred`."""

    def __init__(
        self, robot: Robot, screws: Screws, chosen: Sequence[str], preferred: Sequence[int]
    ) -> None:
        self.screws = screws
        self.idle = idle_joints(robot)
        for name in chosen:
            if name not in screws.names:
                raise DescriptionError(unknown_name("joint", name, screws.names))
        first = [screws.names.index(name) for name in chosen]
        positions = np.array([robot.home, robot.freedoms.configuration.positions])
        twists = screws.twists(Configurations(screws.system, positions))
        order = [*first, *self.idle, *preferred]
        self.partitions = {
            name: self._partition(name, twists, order) for name in screws.topology.limbs
        }
        driving = {column for partition in self.partitions.values() for column in partition.driving}
        if dependent := [screws.names[column] for column in first if column not in driving]:
            raise DescriptionError(
                f"{listing(dependent)} cannot drive a limb: its motion is already determined by "
                "the loops and by the joints listed earlier"
            )

    @property
    def limbs(self) -> dict[str, Limb]:
        names, circuits = self.screws.names, self.screws.topology.circuits
        return {
            limb: Limb(
                [names[column] for column in partition.columns],
                [circuit.name for circuit in circuits if circuit.limb == limb],
                [names[column] for column in partition.driving],
            )
            for limb, partition in self.partitions.items()
        }

    def jacobians(
        self, configurations: Configurations, tree_map: Floats
    ) -> dict[str, LimbJacobians]:
        """Return each limb's H and F, given ∂q/∂x of the tree joints as `tree_map`."""
        screws, count = self.screws, self.screws.system.joint_count
        twists, scale = screws.twists(configurations), screws.scale[:, None]
        tree_rates = tree_map / scale[:count]
        equations = loop_equations(screws.signs([c.path for c in screws.topology.circuits]), twists)
        cut_rates = -np.linalg.pinv(equations[:, :, count:]) @ equations[:, :, :count] @ tree_rates
        rates = np.concatenate([tree_rates, cut_rates], axis=1) * scale
        return {
            name: LimbJacobians(self._loop_map(name, twists), rates[:, partition.driving])
            for name, partition in self.partitions.items()
        }

    def _loop_map(self, limb: str, twists: Floats) -> Floats:
        partition, scale = self.partitions[limb], self.screws.scale
        loop_map = np.tile(np.eye(len(scale))[:, partition.driving], (len(twists), 1, 1))
        if partition.dependent:
            equations = loop_equations(partition.signs, twists, partition.couplings)
            orthogonal, triangle = np.linalg.qr(equations[:, :, partition.dependent])
            for row in np.flatnonzero(least_pivots(triangle) < SINGULAR_PIVOT)[:1]:
                names = listing(self.screws.names[column] for column in partition.driving)
                cause = f"the pose is singular: {names} do not fix the rates of the limb '{limb}'"
                raise RowError(SingularityError(cause), int(row))
            driven = orthogonal.swapaxes(1, 2) @ equations[:, :, partition.driving]
            loop_map[:, partition.dependent] = -np.linalg.solve(triangle, driven)
        return np.asarray(
            (loop_map * scale[:, None] / scale[partition.driving])[:, partition.columns]
        )

    def _partition(self, limb: str, twists: Floats, preferred: list[int]) -> LimbPartition:
        screws, topology = self.screws, self.screws.topology
        columns = screws.columns_of(topology.limbs[limb])
        signs = screws.signs(
            [circuit.path for circuit in topology.circuits if circuit.limb == limb]
        )
        couplings = screws.couplings[~np.delete(screws.couplings, columns, axis=1).any(axis=1)]
        equations = loop_equations(signs, twists, couplings)[:, :, columns]
        motions = _preferably_at_home(*map(null_space, equations))
        rows = independent_rows(motions, [columns.index(c) for c in preferred if c in columns])
        driving = [columns[row] for row in sorted(rows)]
        return LimbPartition(
            columns, driving, [c for c in columns if c not in driving], signs, couplings
        )
