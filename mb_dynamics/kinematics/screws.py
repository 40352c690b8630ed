"""The loops' velocity equations in screw form: Σ ±ξ_i q̇_i = 0 around each loop.

ξ_i is the unit twist of one joint DOF. Cut joints have DOFs here just as tree joints do, so the
equations do not depend on where the description cuts its loops.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.kinematics.batch import Configurations
from mb_dynamics.kinematics.limbs import Path, Topology
from mb_dynamics.model.mechanism import LinkFrame, Loop, LoopKind
from mb_dynamics.model.spatial import Z_AXIS, frame_along
from mb_dynamics.solver.robot import Robot

Lines = tuple[Floats, Floats]
_ROUNDING = 1e-9


class _Screw(NamedTuple):
    """One joint DOF: a rotation about, or a translation along, a line fixed in a body."""

    body: int
    point: Floats
    axis: Floats
    slides: bool


class Screws:
    """The joint screws, with one column per DOF: first the tree joints, then the cut joints.

    Lengths and the velocities of sliders are in units of the characteristic `length`.
    """

    def __init__(self, robot: Robot, topology: Topology) -> None:
        self.topology = topology
        self.system = system = robot.system
        screws = [
            _Screw(joint, np.zeros(3), Z_AXIS, bool(slides))
            for joint, slides in enumerate(system.tree.slides)
        ]
        self.names = robot.joints
        #: The columns of each pair.
        self.columns = [[joint] for joint in range(system.joint_count)]
        for name, _, loop in topology.pairs:
            if loop:
                own = list(self._screws_of(loop))
                self.columns.append(list(range(len(screws), len(screws) + len(own))))
                self.names += [f"{name}[{i}]" for i in range(len(own))] if own[1:] else [name]
                screws += own
        fields = zip(*screws, strict=True)
        self._bodies, self._points, self._axes, self.slides = map(np.array, fields)

        task = robot.mechanism.task
        self._task = LinkFrame(task.link) if task else None
        self.home = Configurations(system, robot.home[None])
        radius = float(centroid(self.landmarks(self.home))[1][0])
        #: The characteristic length: the RMS distance of the landmarks from their centroid at home.
        self.length = radius if radius > 1e-6 * system.size else system.size
        self.scale: Floats = np.where(self.slides, self.length, 1.0)
        weights = np.zeros((len(robot.mechanism.couplings), len(screws)))
        weights[:, : system.joint_count] = system.constraints.weights
        weights *= self.scale
        #: (couplings, columns), with rows of unit norm.
        self.couplings: Floats = weights / np.linalg.norm(weights, axis=1, keepdims=True)

    def columns_of(self, pairs: Collection[int]) -> list[int]:
        return [column for pair in pairs for column in self.columns[pair]]

    def steps(self, path: Path) -> list[tuple[int, int]]:
        """Expand a path of pairs into (column, sign) for each of their DOFs."""
        return [(column, sign) for pair, sign in path for column in self.columns[pair][::sign]]

    def signs(self, paths: Sequence[Path]) -> Floats:
        """Return the incidence matrix (paths, columns), whose entries are 1, -1 or 0."""
        signs = np.zeros((len(paths), len(self.names)))
        for row, path in zip(signs, paths, strict=True):
            for column, sign in self.steps(path):
                row[column] = sign
        return signs

    def lines(self, configurations: Configurations, balls: Sequence[list[int]] = ()) -> Lines:
        """Return a point on each screw axis and its direction, (rows, columns, 3) each.

        The three hinges of each of `balls` get orthogonal axes, which removes their gimbal lock.
        """
        rotations = configurations.bodies.rotation[:, self._bodies]
        levers, axes = (np.einsum("rcij,cj->rci", rotations, v) for v in (self._points, self._axes))
        points = configurations.bodies.position[:, self._bodies] + levers
        for hinges in balls:
            points[:, hinges] = _intersection(points[:, hinges], axes[:, hinges])[:, None]
            axes[:, hinges] = np.eye(3)
        return points, axes

    def landmarks(self, configurations: Configurations) -> Floats:
        """Return the points of the hinges and the task origin, (rows, count, 3)."""
        hinges = self.lines(configurations)[0][:, ~self.slides]
        if self._task is None:
            return hinges
        return np.concatenate([hinges, configurations.of(self._task).position[:, None]], axis=1)

    def twists(self, configurations: Configurations, lines: Lines | None = None) -> Floats:
        """Return the unit twists about the landmarks' centroid, (rows, 6, columns)."""
        points, axes = lines or self.lines(configurations)
        center, _ = centroid(self.landmarks(configurations))
        return unit_twists((points - center) / self.length, axes, self.slides)

    def _screws_of(self, loop: Loop) -> Iterator[_Screw]:
        def screw(frame: LinkFrame, axis: Floats, slides: bool = False) -> _Screw:
            body, pose = self.system.sites.of(frame)
            return _Screw(body, pose.position, pose.rotation @ axis, slides)

        first, second = loop.predecessor, loop.successor
        match loop.kind:
            case LoopKind.SPHERICAL:
                yield from (screw(first, axis) for axis in np.eye(3))
            case LoopKind.UNIVERSAL:
                yield from (screw(first, loop.axis), screw(second, loop.axis2))
            case LoopKind.PLANAR:
                yield from (screw(first, axis, True) for axis in frame_along(loop.axis).T[:2])
                yield screw(second, loop.axis)
            case _:
                yield screw(first, loop.axis, loop.kind is LoopKind.PRISMATIC)

    def gimbals(self, kept: Collection[int]) -> Iterator[list[int]]:
        """Yield the balls made of three massless, concurrent hinges that are not in `kept`."""
        tree, pairs = self.system.tree, self.topology.pairs
        points, axes = (part[0] for part in self.lines(self.home))
        taken = {*kept, *np.flatnonzero(self.slides | self.couplings.any(axis=0))}
        for last in tree.order:
            chain = [last]
            while len(chain) < 3 and chain[0] < self.system.joint_count:
                chain.insert(0, tree.parent[chain[0]])
            if chain[0] == self.system.joint_count or not taken.isdisjoint(chain):
                continue
            if not self.topology.connectors.issuperset(pairs[joint].ends[1] for joint in chain[:2]):
                continue
            offsets = np.cross(
                points[chain] - _intersection(points[chain], axes[chain]), axes[chain]
            )
            if np.abs(offsets).max() < _ROUNDING * self.length:
                taken.update(chain)
                yield [int(joint) for joint in chain]


def _intersection(points: Floats, axes: Floats) -> Floats:
    """Return the least-squares intersection of lines, which are given as (..., lines, 3)."""
    projectors = np.eye(3) - axes[..., :, None] * axes[..., None, :]
    right_side = (projectors @ (points - points[..., :1, :])[..., None]).sum(axis=-3)
    return np.asarray(
        points[..., 0, :] + (np.linalg.pinv(projectors.sum(axis=-3)) @ right_side)[..., 0]
    )


def centroid(points: Floats) -> tuple[Floats, Floats]:
    """Return the centroid of each row's points, (rows, 1, 3), and their RMS distance from it."""
    count = max(points.shape[1], 1)
    center = points.sum(axis=1, keepdims=True) / count
    return center, np.sqrt(((points - center) ** 2).sum(axis=(1, 2)) / count)


def unit_twists(points: Floats, axes: Floats, slides: Floats) -> Floats:
    """Return (..., 6, columns): the linear velocity at the origin, then the angular velocity."""
    linear = np.where(slides[:, None], axes, np.cross(points, axes))
    return np.concatenate([linear, axes * (1 - slides[:, None])], axis=-1).swapaxes(-1, -2)


def loop_equations(signs: Floats, twists: Floats, couplings: Floats | None = None) -> Floats:
    """Return A in A q̇ = 0 for each row: six equations per loop, followed by the couplings."""
    shape = len(twists), 6 * len(signs), signs.shape[1]
    loops = np.reshape(signs[:, None] * twists[:, None], shape)
    return loops if couplings is None else np.hstack([loops, np.tile(couplings, (shape[0], 1, 1))])
