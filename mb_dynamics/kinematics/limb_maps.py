"""Each limb as a serial chain: its own loop map H, and F from the coordinates to its joints."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError, SingularityError, listing, unknown_name
from mb_dynamics.kinematics.configurations import Configurations
from mb_dynamics.kinematics.roles import preferably_at_home
from mb_dynamics.kinematics.rows import RowError
from mb_dynamics.kinematics.screws import Screws, loop_equations
from mb_dynamics.solver.independent import idle_joints, independent_rows
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import null_space

_LEAST_PIVOT = 1e-9


class Limb(NamedTuple):
    #: Those of the tree, then the cut ones. A cut joint's several freedoms are `name[0]` and so on.
    joints: list[str]
    #: The loops that lie inside it.
    loops: list[str]
    #: The joints that its others follow, if it is taken off the other limbs.
    driving: list[str]


class LimbJacobians(NamedTuple):
    #: (its joints, its driving joints): H = [-G_y⁻¹ G_q; I], with the rows in the joints' order.
    H: Floats
    #: (its driving joints, coordinates)
    F: Floats


class Split(NamedTuple):
    """A limb's columns, and which of them drive it."""

    columns: list[int]
    driving: list[int]
    dependent: list[int]
    #: Of the loops inside it, and of the couplings.
    signs: Floats
    couplings: Floats


class LimbMaps:
    """The joints `chosen` must drive their limbs; those `preferred` do if they can."""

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
        self.splits = {name: self._split(name, twists, order) for name in screws.topology.limbs}
        driving = {column for split in self.splits.values() for column in split.driving}
        if dependent := [screws.names[column] for column in first if column not in driving]:
            raise DescriptionError(
                f"{listing(dependent)} cannot drive a limb: the loops and the joints named before "
                "leave no freedom for that"
            )

    @property
    def limbs(self) -> dict[str, Limb]:
        names, circuits = self.screws.names, self.screws.topology.circuits
        return {
            limb: Limb(
                [names[column] for column in split.columns],
                [circuit.name for circuit in circuits if circuit.limb == limb],
                [names[column] for column in split.driving],
            )
            for limb, split in self.splits.items()
        }

    def jacobians(
        self, configurations: Configurations, sensitivity: Floats
    ) -> dict[str, LimbJacobians]:
        """`sensitivity` is ∂q/∂x of the tree's joints."""
        screws, count = self.screws, self.screws.system.joint_count
        twists, scale = screws.twists(configurations), screws.scale[:, None]
        tree_rates = sensitivity / scale[:count]
        equations = loop_equations(screws.signs(screws.topology.circuits), twists)
        cut_rates = -np.linalg.pinv(equations[:, :, count:]) @ equations[:, :, :count] @ tree_rates
        rates = np.concatenate([tree_rates, cut_rates], axis=1) * scale
        return {
            name: LimbJacobians(self._loop_map(name, twists), rates[:, split.driving])
            for name, split in self.splits.items()
        }

    def _loop_map(self, limb: str, twists: Floats) -> Floats:
        split, scale = self.splits[limb], self.screws.scale
        loop_map = np.tile(np.eye(len(scale))[:, split.driving], (len(twists), 1, 1))
        if split.dependent:
            equations = _equations(split.signs, split.couplings, twists)
            orthogonal, triangle = np.linalg.qr(equations[:, :, split.dependent])
            pivots = np.abs(np.diagonal(triangle, axis1=1, axis2=2)).min(axis=1)
            for row in np.flatnonzero(pivots < _LEAST_PIVOT)[:1]:
                names = listing(self.screws.names[column] for column in split.driving)
                cause = f"the pose is singular: {names} do not fix the rates of the limb '{limb}'"
                raise RowError(SingularityError(cause), int(row))
            driven = orthogonal.swapaxes(1, 2) @ equations[:, :, split.driving]
            loop_map[:, split.dependent] = -np.linalg.solve(triangle, driven)
        return np.asarray((loop_map * scale[:, None] / scale[split.driving])[:, split.columns])

    def _split(self, limb: str, twists: Floats, preferred: list[int]) -> Split:
        screws, topology = self.screws, self.screws.topology
        columns = screws.columns_of(topology.limbs[limb])
        signs = screws.signs([circuit for circuit in topology.circuits if circuit.limb == limb])
        couplings = screws.couplings[~np.delete(screws.couplings, columns, axis=1).any(axis=1)]
        equations = _equations(signs, couplings, twists)[:, :, columns]
        motions = preferably_at_home(*map(null_space, equations))
        rows = independent_rows(motions, [columns.index(c) for c in preferred if c in columns])
        driving = [columns[row] for row in sorted(rows)]
        return Split(columns, driving, [c for c in columns if c not in driving], signs, couplings)


def _equations(signs: Floats, couplings: Floats, twists: Floats) -> Floats:
    linear = np.tile(couplings, (len(twists), 1, 1))
    return np.concatenate([loop_equations(signs, twists), linear], axis=1)
