"""The general solver's kinematics for many rows of joint positions at once."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.mechanism import LinkFrame
from mb_dynamics.solver.closure import fill_jacobian, fill_residual
from mb_dynamics.solver.kinematics import Bodies, forward_kinematics, propagate_rates
from mb_dynamics.solver.system import System


class LinkMotion(NamedTuple):
    """Of a point and of the link that it is fixed in, in the root's frame."""

    position: Floats
    #: Its columns are the link's axes.
    rotation: Floats
    velocity: Floats
    angular_velocity: Floats
    acceleration: Floats
    angular_acceleration: Floats


class Configurations:
    """The bodies in each row. Rates that are not given are zero."""

    def __init__(
        self,
        system: System,
        positions: Floats,
        velocities: Floats | None = None,
        accelerations: Floats | None = None,
    ) -> None:
        self.system = system
        self.positions = np.array(positions, order="C")
        shape = len(positions), system.joint_count + 1
        self.bodies = Bodies(np.tile(np.eye(3), (*shape, 1, 1)), *np.zeros((5, *shape, 3)))
        is_moving = velocities is not None or accelerations is not None
        first, second = (
            np.zeros(positions.shape) if rates is None else np.array(rates, order="C")
            for rates in (velocities, accelerations)
        )
        for row, bodies in self._rows():
            forward_kinematics(system.tree, bodies, self.positions[row])
            if is_moving:
                propagate_rates(system.tree, bodies, first[row], second[row])

    def of(self, frame: LinkFrame) -> LinkMotion:
        body, pose = self.system.sites.of(frame)
        rotation, position, spin, velocity, spin_rate, acceleration = (
            part[:, body] for part in self.bodies
        )
        lever = rotation @ pose.position
        swept = np.cross(spin, lever)
        return LinkMotion(
            position + lever,
            rotation @ pose.rotation,
            velocity + swept,
            spin,
            acceleration + np.cross(spin_rate, lever) + np.cross(spin, swept),
            spin_rate,
        )

    def link_jacobians(self, link: str) -> tuple[Floats, Floats]:
        """The linear and the angular Jacobian of a link's frame, in SI units: (rows, 3, joints)."""
        body, _ = self.system.sites.of(LinkFrame(link))
        axes = self.bodies.rotation[:, :-1, :, 2] * self.system.supports[body, :, None]
        levers = self.of(LinkFrame(link)).position[:, None] - self.bodies.position[:, :-1]
        slides = self.system.tree.slides[:, None] == 1
        return np.where(slides, axes, np.cross(axes, levers)).swapaxes(1, 2), (
            np.where(slides, 0.0, axes).swapaxes(1, 2)
        )

    @cached_property
    def residual(self) -> Floats:
        """g, free of units: (rows, constraints)."""
        residual = np.empty((len(self.positions), len(self.system.row_scale)))
        for row, bodies in self._rows():
            fill_residual(self.system.constraints, bodies, self.positions[row], residual[row])
        return residual / self.system.row_scale

    @cached_property
    def jacobian(self) -> Floats:
        """G, free of units as a `Configuration`'s is: (rows, constraints, joints)."""
        system = self.system
        jacobian = np.empty((len(self.positions), len(system.row_scale), system.joint_count))
        for row, bodies in self._rows():
            fill_jacobian(system.tree, system.constraints, bodies, jacobian[row])
        return jacobian * system.joint_scale / system.row_scale[:, None]

    def _rows(self) -> Iterator[tuple[int, Bodies]]:
        return enumerate(map(Bodies, *self.bodies))
