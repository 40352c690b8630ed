"""The room that a robot has to move in: within its limits, and clear of singularities."""

from collections.abc import Mapping
from math import inf

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import UnreachableError, unknown_name
from mb_dynamics.core.jit import jit
from mb_dynamics.identification.linkage import JointMotion, Linkage
from mb_dynamics.kinematics.kinematics import Kinematics
from mb_dynamics.solver.closure import fill_jacobian
from mb_dynamics.solver.constraints import Constraints
from mb_dynamics.solver.freedoms import joints_in
from mb_dynamics.solver.kinematics import Bodies, forward_kinematics, new_bodies
from mb_dynamics.solver.tree import Tree

# What is kept clear at each end of a joint's range, as a share of it, and at most, in radians.
_CLEARANCE, _MOST_CLEARANCE = 0.05, 0.1
# Of the margins from a singularity at home.
_LEAST_MARGIN = 0.5
# Of the way from the centre to a pose that was too near one.
_WALL = 0.95
# How far a coordinate goes from home if nothing stops it, in radians or the robot's size.
_FARTHEST = 1.5
_RAYS_PER_COORDINATE, _STEPS = 10, 30
_MARGINS = 2


class Room:
    """`bounds` narrows the ranges of coordinates and joints."""

    def __init__(self, linkage: Linkage, bounds: Mapping[str, tuple[float, float]]) -> None:
        self.linkage = linkage
        robot, names = linkage.robot, linkage.coordinates.names
        idle = joints_in(robot.freedoms.configuration, robot.freedoms.idle)
        moving = joints_in(robot.freedoms.configuration, robot.freedoms.configuration.tangents)
        joints = [name for name in moving if name not in idle]
        #: The joints whose motion is certain, unlike an idle spin's.
        self.joints = [robot.joints.index(name) for name in joints]
        for name, (lower, upper) in bounds.items():
            if name not in (*names, *joints):
                raise ValueError(unknown_name("coordinate", name, dict.fromkeys([*names, *joints])))
            if not lower < upper:
                raise ValueError(f"the bounds of {name} are {lower:g} to {upper:g}; they must rise")

        # What is watched: the coordinates, the joints and the margins, each between two edges.
        edges = [self._range_of(name, bounds) for name in (*names, *joints)]
        margins = self._watched(linkage.home[None], self._still(linkage.home[None]))[0, -_MARGINS:]
        self._edges = np.transpose([*edges, *((_LEAST_MARGIN * margin, inf) for margin in margins)])
        box, reach = self._edges[:, : len(names)], _FARTHEST * linkage.coordinates.scale
        nearest = np.clip(linkage.home, *box)
        box[:] = np.clip([nearest - reach, nearest + reach], *box)

        if len(points := self._explored(box)) < _STEPS:
            raise UnreachableError(
                f"{robot.name} has no room to move near home within its joints' limits"
                + (" and these bounds" if bounds else "")
            )
        #: Half of the range of each coordinate.
        self.spread: Floats = np.ptp(points, axis=0) / 2
        #: A pose in the midst of the room: home, if that is one.
        self.center = self._center(points)
        self._at_center = self._watched(self.center[None], self._still(self.center[None]))[0]
        # Each row times the way from the centre is at most 1.
        self._walls = np.zeros((0, len(names)))

    def share_used(self, x: Floats, joints: JointMotion) -> float:
        """The most that a motion uses of the way from the centre to any edge."""
        if len(joints.positions) < len(x):
            return inf
        way = self._watched(x, joints) - self._at_center
        shares = way / (np.where(way > 0, *self._edges[::-1]) - self._at_center)
        return float(max(shares.max(), ((x - self.center) @ self._walls.T).max(initial=0.0)))

    def wall_off_singularities(self, x: Floats, joints: JointMotion) -> bool:
        """Whether a motion from the centre nears any singularity that `Kinematics` knows.

        That is too slow to ask throughout a search, so the room gets a wall wherever it does.
        """
        robot = self.linkage.robot
        kinematics = Kinematics(robot, coordinates=self.linkage.coordinates.names)
        distances = kinematics.singularities(np.vstack([robot.home, joints.positions])).distance
        is_near = distances[1:] < _LEAST_MARGIN * distances[:2].min()
        ways = (x[is_near] - self.center) / self.spread
        while len(ways):
            nearest = _WALL * ways[np.linalg.norm(ways, axis=1).argmin()]
            normal = nearest / (nearest @ nearest)
            self._walls = np.vstack([self._walls, normal / self.spread])
            ways = ways[ways @ normal <= 1]
        return bool(is_near.any())

    def _range_of(
        self, name: str, bounds: Mapping[str, tuple[float, float]]
    ) -> tuple[float, float]:
        robot, (lower, upper) = self.linkage.robot, bounds.get(name, (-inf, inf))
        limits = robot.joint_limits
        if name not in limits.names:
            return lower, upper
        index = limits.names.index(name)
        least, most = limits.lower[index], limits.upper[index]
        scale = robot.system.joint_scale[limits.joints[index]]
        clearance = min(_CLEARANCE * (most - least), _MOST_CLEARANCE * scale)
        return max(lower, least + clearance), min(upper, most - clearance)

    def _watched(self, x: Floats, joints: JointMotion) -> Floats:
        positions = joints.positions
        margins = joints.margins, self._hold(positions)
        return np.column_stack([x[: len(positions)], positions[:, self.joints], *margins])

    def _hold(self, positions: Floats) -> Floats:
        """How firmly the locked actuators hold all other joints.

        The kernel's margin cannot tell where a platform that only translates would come loose.
        """
        robot = self.linkage.robot
        passive = np.delete(range(len(robot.joints)), robot.mechanism.actuated)
        if len(passive) == (idle := robot.freedoms.idle.shape[1]):
            return np.ones(len(positions))
        system = robot.system
        jacobians = np.empty((len(positions), len(system.row_scale), system.joint_count))
        bodies = new_bodies(system.tree)
        _fill_jacobians(system.tree, system.constraints, bodies, positions, jacobians)
        locked = (jacobians * system.joint_scale / system.row_scale[:, None])[:, :, passive]
        squares = np.linalg.eigvalsh(locked.swapaxes(1, 2) @ locked)
        return np.asarray(np.sqrt(np.abs(squares[:, idle])))

    def _still(self, x: Floats) -> JointMotion:
        self.linkage.go_home()
        return self.linkage.along(x, np.zeros_like(x), np.zeros_like(x))

    def _allowed(self, end: Floats, shares: Floats) -> Floats:
        """The poses in the room at these shares of the way from home, until a singularity."""
        x = self.linkage.home + shares[:, None] * (end - self.linkage.home)
        watched = self._watched(x, self._still(x))
        inside = (self._edges[0] < watched) & (watched < self._edges[1])
        is_clear = np.logical_and.accumulate(inside[:, -_MARGINS:].all(axis=1))
        return np.asarray(x[: len(inside)][is_clear & inside.all(axis=1)])

    def _explored(self, box: Floats) -> Floats:
        """Poses in the room, on straight ways from home.

        It may be a small part of the box, so a second search aims where the first one found some.
        """
        random, count = np.random.default_rng(0), box.shape[1]
        shares, points = np.arange(1, _STEPS + 1) / _STEPS, np.zeros((0, count))
        for spacing in (shares**2, shares):
            # Where few ways lead into the room, as from the ends of many ranges, more are tried.
            for _ in range(20):
                ends = random.uniform(box[0], box[1], (_RAYS_PER_COORDINATE * count, count))
                points = np.vstack([points, *(self._allowed(end, spacing) for end in ends)])
                if len(points) >= 2 * _STEPS:
                    break
            else:
                break
            low, high = points.min(axis=0), points.max(axis=0)
            box = np.clip([low - (high - low) / 4, high + (high - low) / 4], *box)
        return points

    def _center(self, points: Floats) -> Floats:
        home, whole = self.linkage.home, np.ones(1)
        steps = np.vstack([np.diag(self.spread), -np.diag(self.spread)])
        if all(len(self._allowed(pose, whole)) for pose in (home, *(home + 0.3 * steps))):
            return home
        middle = points.min(axis=0) + self.spread
        return np.asarray(points[np.linalg.norm((points - middle) / self.spread, axis=1).argmin()])


@jit
def _fill_jacobians(
    tree: Tree, constraints: Constraints, bodies: Bodies, positions: Floats, out: Floats
) -> None:
    for row in range(len(positions)):
        forward_kinematics(tree, bodies, positions[row])
        fill_jacobian(tree, constraints, bodies, out[row])
