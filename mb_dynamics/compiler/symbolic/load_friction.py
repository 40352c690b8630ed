"""The friction that grows with a drive's load, in symbols. Efforts are the actuators'."""

from typing import TypeAlias

import numpy as np

from mb_dynamics.compiler.symbolic.dynamics import Dynamics
from mb_dynamics.compiler.symbolic.expressions import Expr, Exprs
from mb_dynamics.compiler.symbolic.motion import Motion
from mb_dynamics.compiler.symbolic.segments import Segment
from mb_dynamics.solver.robot import Robot

BySegment: TypeAlias = dict[Segment, Expr]


class LoadFriction:
    """For a robot that has none, each method returns its first argument."""

    def __init__(self, robot: Robot, motion: Motion, dynamics: Dynamics) -> None:
        self._gearboxes, self._actuators, self._motion = robot.gearboxes, robot.actuators, motion
        self._sliding: list[Exprs] = []
        if robot.gearboxes.has_load_friction:
            drives = [robot.joints[index] for index in robot.gearboxes.joints]
            directions = {s: dynamics.sliding_direction(s) for s in motion.segments.outward}
            for values in (motion.velocities, directions):
                self._sliding.append(np.array(motion.of_joints(drives, values)))

    def added_to(self, efforts: BySegment) -> BySegment:
        if not self._sliding:
            return efforts
        net = self._array(efforts)
        return self._by_segment(net + self._gearboxes.added_friction(net, *self._sliding))

    def taken_from(self, efforts: BySegment) -> BySegment:
        if not self._sliding:
            return efforts
        whole, (velocities, directions) = self._array(efforts), self._sliding
        included = self._gearboxes.included_friction(whole, velocities, directions, self._sign)
        return self._by_segment(whole - included)

    def added_to_change(self, change: BySegment, efforts: BySegment) -> BySegment:
        """Return the change of `added_to(efforts)` for a small `change` of `efforts`."""
        if not self._sliding:
            return change
        small, net, (velocities, directions) = (
            self._array(change),
            self._array(efforts),
            self._sliding,
        )
        more = self._gearboxes.friction_change(small, net, velocities, directions, self._sign)
        return self._by_segment(small + more)

    def _sign(self, values: Exprs) -> Exprs:
        graph = self._motion.graph
        return np.array([graph.apply("sign", graph.lift(value), graph.zero) for value in values])

    def _array(self, efforts: BySegment) -> Exprs:
        return np.array(self._motion.of_joints(self._actuators, efforts))

    def _by_segment(self, efforts: Exprs) -> BySegment:
        return self._motion.by_segment(dict(zip(self._actuators, efforts, strict=True)))
