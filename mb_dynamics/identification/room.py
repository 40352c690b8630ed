"""The room that a robot has to move in: within its limits, and clear of singularities."""

from collections.abc import Mapping
from math import inf

import numpy as np

from mb_dynamics.arrays import Floats
from mb_dynamics.errors import UnreachableError, unknown_name
from mb_dynamics.identification.linkage import JointMotion, Linkage
from mb_dynamics.solver.freedoms import joints_in

# What is kept clear at each end of a joint's range, as a share of it, and at most, in radians.
_CLEARANCE, _MOST_CLEARANCE = 0.05, 0.1
# Of the margins from a singularity at home.
_LEAST_MARGIN = 0.5
# How far a coordinate goes from home if nothing stops it, in radians or the robot's size.
_FARTHEST = 1.5
_RAYS, _STEPS = 200, 24


class Room:
    """`bounds` narrows the ranges of coordinates and joints."""

    def __init__(self, linkage: Linkage, bounds: Mapping[str, tuple[float, float]]) -> None:
        self.linkage = linkage
        robot, names = linkage.robot, linkage.coordinates.names
        for name, (lower, upper) in bounds.items():
            if name not in (*names, *robot.joints):
                raise ValueError(unknown_name("coordinate", name, [*names, *robot.joints]))
            if not lower < upper:
                raise ValueError(f"the bounds of {name} are {lower:g} to {upper:g}; they must rise")
        posture = robot.freedoms.posture
        idle = joints_in(posture, robot.freedoms.idle)
        #: The joints whose motion is certain, unlike an idle spin's.
        self.joints = [
            robot.joints.index(name)
            for name in joints_in(posture, posture.tangents)
            if name not in idle
        ]

        reach = _FARTHEST * linkage.coordinates.scale
        wanted = np.array([bounds.get(name, (-inf, inf)) for name in names])
        nearest = np.clip(linkage.home, *wanted.T)
        box = np.clip([nearest - reach, nearest + reach], *wanted.T).T
        at_home = self._still(linkage.home[None]).margins[0]
        ranges = [
            *box,
            *map(self._range_of, self.joints),
            *((_LEAST_MARGIN * m, inf) for m in at_home),
        ]
        self._lower, self._upper = np.transpose(ranges)
        given = np.array([bounds.get(robot.joints[joint], (-inf, inf)) for joint in self.joints])
        own = slice(len(names), -len(at_home))
        self._lower[own] = np.maximum(self._lower[own], given[:, 0])
        self._upper[own] = np.minimum(self._upper[own], given[:, 1])

        points = self._explored(box)
        if len(points) < _STEPS:
            raise UnreachableError(
                f"{robot.name} has no room to move near home within its joints' limits"
                + (" and these bounds" if bounds else "")
            )
        #: How far each coordinate ranges, as a standard deviation.
        self.spread: Floats = points.std(axis=0)
        #: A pose in the midst of the room: home, if that is one.
        self.center = self._center(points)
        self._at_center = self._measures(self.center[None], self._still(self.center[None]))[0]

    def share_used(self, x: Floats, joints: JointMotion) -> float:
        """The most that a motion uses of the way from the centre to any edge."""
        if len(joints.positions) < len(x):
            return inf
        way = self._measures(x, joints) - self._at_center
        shares = way / (np.where(way > 0, self._upper, self._lower) - self._at_center)
        return float(shares.max())

    def _range_of(self, joint: int) -> tuple[float, float]:
        system = self.linkage.robot.home_posture.system
        limits = system.mechanism.moving_joints[joint].limits
        most = _MOST_CLEARANCE * system.joint_scale[joint]
        clearance = min(_CLEARANCE * (limits.upper - limits.lower), most)
        return limits.lower + clearance, limits.upper - clearance

    def _measures(self, x: Floats, joints: JointMotion) -> Floats:
        reached = x[: len(joints.positions)]
        return np.hstack([reached, joints.positions[:, self.joints], joints.margins])

    def _still(self, x: Floats) -> JointMotion:
        self.linkage.go_home()
        return self.linkage.along(x, np.zeros_like(x), np.zeros_like(x))

    def _allowed(self, x: Floats) -> Floats:
        """The poses that are in the room, of a way from home, until it nears a singularity."""
        measures = self._measures(x, joints := self._still(x))
        inside = (self._lower < measures) & (measures < self._upper)
        is_clear = np.logical_and.accumulate(inside[:, -joints.margins.shape[1] :].all(axis=1))
        return np.asarray(x[: len(inside)][is_clear & inside.all(axis=1)])

    def _explored(self, box: Floats) -> Floats:
        """Poses in the room, on straight ways from home. The second search aims where the first
        one found some, since the room may be a small part of the box."""
        random, home = np.random.default_rng(0), self.linkage.home
        shares = np.linspace(0.0, 1.0, _STEPS + 1)[1:, None]
        for spacing in (shares**2, shares):
            ends = random.uniform(*box.T, (_RAYS // 2, len(home)))
            points = np.vstack([self._allowed(home + spacing * (end - home)) for end in ends])
            if len(points):
                low, high = points.min(axis=0), points.max(axis=0)
                box = np.clip([low - (high - low) / 4, high + (high - low) / 4], *box.T).T
        return points

    def _center(self, points: Floats) -> Floats:
        home, mean = self.linkage.home, points.mean(axis=0)
        around = home + 0.5 * self.spread * np.vstack([np.eye(len(home)), -np.eye(len(home))])
        if all(len(self._allowed(pose[None])) for pose in (home, *around)):
            return home
        return np.asarray(points[np.linalg.norm((points - mean) / self.spread, axis=1).argmin()])
