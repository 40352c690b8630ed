"""The feasible region of an excitation: within the joint limits and clear of singularities."""

from collections.abc import Mapping
from math import inf

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import UnreachableError, unknown_name
from mb_dynamics.core.jit import jit
from mb_dynamics.identification.force_distribution import JointMotion, MotionSolver
from mb_dynamics.kinematics.kinematics import Kinematics
from mb_dynamics.solver.closure import fill_jacobian
from mb_dynamics.solver.constraints import Constraints
from mb_dynamics.solver.freedoms import joints_in
from mb_dynamics.solver.kinematics import Bodies, forward_kinematics, new_bodies
from mb_dynamics.solver.tree import Tree

# The clearance at each end of a joint's range: a fraction of the range, up to so many radians.
_CLEARANCE, _MOST_CLEARANCE = 0.05, 0.1
_LEAST_MARGIN = 0.5  # relative to the singularity margins at home
_CUT = 0.95  # a cutting plane's distance from the centre, relative to the nearly singular point
_FARTHEST = 1.5  # the range of an unbounded coordinate about home, in radians or robot sizes
_RAYS_PER_COORDINATE, _STEPS = 10, 30
_MARGINS = 2  # the kernel's, and the one from type II singularities


class FeasibleRegion:
    """`bounds` narrows the ranges of coordinates and joints."""

    def __init__(self, solver: MotionSolver, bounds: Mapping[str, tuple[float, float]]) -> None:
        self.solver = solver
        robot, names = solver.robot, solver.coordinates.names
        idle = joints_in(robot.freedoms.configuration, robot.freedoms.idle)
        moving = joints_in(robot.freedoms.configuration, robot.freedoms.configuration.tangents)
        joints = [name for name in moving if name not in idle]
        #: The joints that move and have no part in an idle degree of freedom.
        self.joints = [robot.joints.index(name) for name in joints]
        for name, (lower, upper) in bounds.items():
            if name not in (*names, *joints):
                raise ValueError(unknown_name("coordinate", name, dict.fromkeys([*names, *joints])))
            if not lower < upper:
                raise ValueError(f"the lower bound of {name}, {lower:g}, is not below {upper:g}")

        # The constrained values are the coordinates, the joint positions and the margins.
        home, unbounded = solver.home[None], (-inf, inf)
        margins = self._constrained(home, self._at_rest(home))[0, -_MARGINS:]
        ranges = [self._range_of(name, *bounds.get(name, unbounded)) for name in (*names, *joints)]
        self._limits = np.transpose(ranges + [(_LEAST_MARGIN * margin, inf) for margin in margins])
        box, reach = self._limits[:, : len(names)], _FARTHEST * solver.coordinates.scale
        nearest = np.clip(solver.home, *box)
        box[:] = np.clip([nearest - reach, nearest + reach], *box)

        if len(points := self._sample(box)) < _STEPS:
            raise UnreachableError(
                f"{robot.name} cannot move near home within its joints' limits"
                + (" and these bounds" if bounds else "")
            )
        self.half_range: Floats = np.ptp(points, axis=0) / 2
        self.center = self._center(points)
        self._at_center = self._constrained(self.center[None], self._at_rest(self.center[None]))[0]
        self._planes = np.zeros((0, len(names)))  # A in the constraints A (x - center) ≤ 1

    def usage(self, x: Floats, joints: JointMotion) -> float:
        """Return the largest fraction that a motion uses of the distance from centre to limit."""
        if len(joints.positions) < len(x):
            return inf
        offset = self._constrained(x, joints) - self._at_center
        fractions = offset / (np.where(offset > 0, *self._limits[::-1]) - self._at_center)
        return float(max(fractions.max(), ((x - self.center) @ self._planes.T).max(initial=0.0)))

    def cut_off_singularities(self, x: Floats, joints: JointMotion) -> bool:
        """Cut off the nearly singular points of a motion, and return whether there were any.

        The full test of `Kinematics` is too slow for a search, so cutting planes stand in for it.
        """
        robot = self.solver.robot
        kinematics = Kinematics(robot, coordinates=self.solver.coordinates.names)
        distances = kinematics.singularities(np.vstack([robot.home, joints.positions])).distance
        is_near = distances[1:] < _LEAST_MARGIN * distances[:2].min()
        offsets = (x[is_near] - self.center) / self.half_range
        while len(offsets):
            nearest = _CUT * offsets[np.linalg.norm(offsets, axis=1).argmin()]
            normal = nearest / (nearest @ nearest)
            self._planes = np.vstack([self._planes, normal / self.half_range])
            offsets = offsets[offsets @ normal <= 1]
        return bool(is_near.any())

    def _range_of(self, name: str, lower: float, upper: float) -> tuple[float, float]:
        robot, limits = self.solver.robot, self.solver.robot.joint_limits
        if name not in limits.names:
            return lower, upper
        index = limits.names.index(name)
        least, most = limits.lower[index], limits.upper[index]
        scale = robot.system.joint_scale[limits.joints[index]]
        clearance = min(_CLEARANCE * (most - least), _MOST_CLEARANCE * scale)
        return max(lower, least + clearance), min(upper, most - clearance)

    def _constrained(self, x: Floats, joints: JointMotion) -> Floats:
        positions = joints.positions
        margins = joints.margins, self._type_ii_margin(positions)
        return np.column_stack([x[: len(positions)], positions[:, self.joints], *margins])

    def _type_ii_margin(self, positions: Floats) -> Floats:
        """Return the least singular value, idle DOFs apart, of the passive joints' loop Jacobian.

        The kernel's margin misses the singularities at which a translating platform can rotate.
        """
        robot = self.solver.robot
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

    def _at_rest(self, x: Floats) -> JointMotion:
        return self.solver.from_home(x, np.zeros_like(x), np.zeros_like(x))

    def _along_ray(self, end: Floats, fractions: Floats) -> Floats:
        """Return the feasible points at these fractions from home to `end`, up to a singularity."""
        x = self.solver.home + fractions[:, None] * (end - self.solver.home)
        values = self._constrained(x, self._at_rest(x))
        inside = (self._limits[0] < values) & (values < self._limits[1])
        is_clear = np.logical_and.accumulate(inside[:, -_MARGINS:].all(axis=1))
        return np.asarray(x[: len(inside)][is_clear & inside.all(axis=1)])

    def _sample(self, box: Floats) -> Floats:
        """Sample the region along random rays from home.

        The region may be a small part of the box, so a second pass aims at what the first found.
        """
        random, count = np.random.default_rng(0), box.shape[1]
        fractions, points = np.arange(1, _STEPS + 1) / _STEPS, np.zeros((0, count))
        for spacing in (fractions**2, fractions):
            # Few rays are feasible if home is at the ends of many ranges, so keep trying.
            for _ in range(20):
                ends = random.uniform(box[0], box[1], (_RAYS_PER_COORDINATE * count, count))
                points = np.vstack([points, *(self._along_ray(end, spacing) for end in ends)])
                if len(points) >= 2 * _STEPS:
                    break
            else:
                break
            low, high = points.min(axis=0), points.max(axis=0)
            box = np.clip([low - (high - low) / 4, high + (high - low) / 4], *box)
        return points

    def _center(self, points: Floats) -> Floats:
        """Return home if it is well inside the region, or else the sample nearest the middle."""
        home, whole = self.solver.home, np.ones(1)
        steps = np.vstack([np.diag(self.half_range), -np.diag(self.half_range)])
        if all(len(self._along_ray(pose, whole)) for pose in (home, *(home + 0.3 * steps))):
            return home
        offsets = (points - (points.min(axis=0) + self.half_range)) / self.half_range
        return np.asarray(points[np.linalg.norm(offsets, axis=1).argmin()])


@jit
def _fill_jacobians(
    tree: Tree, constraints: Constraints, bodies: Bodies, positions: Floats, out: Floats
) -> None:
    for row in range(len(positions)):
        forward_kinematics(tree, bodies, positions[row])
        fill_jacobian(tree, constraints, bodies, out[row])
