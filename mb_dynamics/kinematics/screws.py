"""The loops' equations for rates, with one unit twist for each freedom of each joint.

Around a loop, twists times rates add up to nothing. Cut joints have freedoms here as the tree's
do, so these equations are the same wherever a description cuts its loops.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.kinematics.configurations import Configurations
from mb_dynamics.kinematics.limbs import Circuit, Path, Topology
from mb_dynamics.model.mechanism import LinkFrame, Loop, LoopKind
from mb_dynamics.model.spatial import Z_AXIS, frame_along
from mb_dynamics.solver.robot import Robot

_ROUNDING = 1e-9


class _Freedom(NamedTuple):
    """A turn about, or a slide along, a line that is fixed in a body."""

    body: int
    point: Floats
    axis: Floats
    slides: bool


class Screws:
    """Columns are freedoms: the tree's joints, then those of the cut joints.

    Lengths, and the rates of sliders, are in units of `length`.
    """

    def __init__(self, robot: Robot, topology: Topology) -> None:
        self.topology = topology
        self.system = system = robot.system
        freedoms = [
            _Freedom(joint, np.zeros(3), Z_AXIS, bool(slides))
            for joint, slides in enumerate(system.tree.slides)
        ]
        self.names = robot.joints
        #: The columns of each pair.
        self.columns = [[joint] for joint in range(system.joint_count)]
        for name, _, loop in topology.pairs:
            if loop:
                own = list(self._freedoms_of(loop))
                self.columns.append(list(range(len(freedoms), len(freedoms) + len(own))))
                self.names += [f"{name}[{i}]" for i in range(len(own))] if own[1:] else [name]
                freedoms += own
        self._bodies, self._points, self._axes, self.slides = map(
            np.array, zip(*freedoms, strict=True)
        )

        task = robot.mechanism.task
        self._task = LinkFrame(task.link) if task else None
        self.home = Configurations(system, robot.home[None])
        radius = float(spread(self.landmarks(self.home))[1][0])
        #: The length that weighs as much as a radian: how far the hinges are from their middle.
        self.length = radius if radius > 1e-6 * system.size else system.size
        self.scale: Floats = np.where(self.slides, self.length, 1.0)
        weights = np.zeros((len(robot.mechanism.couplings), len(freedoms)))
        weights[:, : system.joint_count] = system.constraints.weights
        weights *= self.scale
        #: (couplings, columns), of unit length.
        self.couplings: Floats = weights / np.linalg.norm(weights, axis=1, keepdims=True)

    def columns_of(self, pairs: Collection[int]) -> list[int]:
        return [column for pair in pairs for column in self.columns[pair]]

    def steps(self, path: Path) -> list[tuple[int, int]]:
        """The same path, freedom by freedom."""
        return [(column, sign) for pair, sign in path for column in self.columns[pair][::sign]]

    def signs(self, circuits: Sequence[Circuit]) -> Floats:
        """(circuits, columns): with which sign each freedom counts in each circuit."""
        signs = np.zeros((len(circuits), len(self.names)))
        for row, circuit in zip(signs, circuits, strict=True):
            for column, sign in self.steps(circuit.path):
                row[column] = sign
        return signs

    def lines(self, configurations: Configurations) -> tuple[Floats, Floats]:
        """A point on each freedom's axis, and its direction: (rows, columns, 3) each."""
        rotations = configurations.bodies.rotation[:, self._bodies]
        levers, axes = (np.einsum("rcij,cj->rci", rotations, v) for v in (self._points, self._axes))
        return configurations.bodies.position[:, self._bodies] + levers, axes

    def landmarks(self, configurations: Configurations) -> Floats:
        """(rows, count, 3): the hinges and the task's origin."""
        hinges = self.lines(configurations)[0][:, ~self.slides]
        if self._task is None:
            return hinges
        return np.concatenate([hinges, configurations.of(self._task).position[:, None]], axis=1)

    def twists(self, configurations: Configurations) -> Floats:
        """(rows, 6, columns), about the middle of the mechanism."""
        points, axes = self.lines(configurations)
        middle, _ = spread(self.landmarks(configurations))
        return unit_twists((points - middle) / self.length, axes, self.slides)

    def _freedoms_of(self, loop: Loop) -> Iterator[_Freedom]:
        def freedom(frame: LinkFrame, axis: Floats, slides: bool = False) -> _Freedom:
            body, pose = self.system.sites.of(frame)
            return _Freedom(body, pose.position, pose.rotation @ axis, slides)

        first, second = loop.predecessor, loop.successor
        match loop.kind:
            case LoopKind.SPHERICAL:
                yield from (freedom(first, axis) for axis in np.eye(3))
            case LoopKind.UNIVERSAL:
                yield from (freedom(first, loop.axis), freedom(second, loop.axis2))
            case LoopKind.PLANAR:
                yield from (freedom(first, axis, True) for axis in frame_along(loop.axis).T[:2])
                yield freedom(second, loop.axis)
            case _:
                yield freedom(first, loop.axis, loop.kind is LoopKind.PRISMATIC)

    def gimbals(self, kept: Collection[int]) -> Iterator[list[int]]:
        """Three massless hinges through one point, which stand for a ball; none are of `kept`."""
        tree, pairs = self.system.tree, self.topology.pairs
        points, axes = (part[0] for part in self.lines(self.home))
        taken = {*kept, *np.flatnonzero(self.slides | self.couplings.any(axis=0))}
        for last in tree.order:
            chain = [last]
            while len(chain) < 3 and chain[0] < self.system.joint_count:
                chain.insert(0, tree.parent[chain[0]])
            if chain[0] == self.system.joint_count or not taken.isdisjoint(chain):
                continue
            if not self.topology.carriers.issuperset(pairs[joint].ends[1] for joint in chain[:2]):
                continue
            misses = np.cross(points[chain] - meeting(points[chain], axes[chain]), axes[chain])
            if np.abs(misses).max() < _ROUNDING * self.length:
                taken.update(chain)
                yield [int(joint) for joint in chain]


def meeting(points: Floats, axes: Floats) -> Floats:
    """The point that is nearest to some lines, which are given as (..., lines, 3)."""
    across = np.eye(3) - axes[..., :, None] * axes[..., None, :]
    pull = (across @ (points - points[..., :1, :])[..., None]).sum(axis=-3)
    return np.asarray(points[..., 0, :] + (np.linalg.pinv(across.sum(axis=-3)) @ pull)[..., 0])


def spread(points: Floats) -> tuple[Floats, Floats]:
    """The middle of each row's points, as (rows, 1, 3), and their RMS distance from it."""
    count = max(points.shape[1], 1)
    middle = points.sum(axis=1, keepdims=True) / count
    return middle, np.sqrt(((points - middle) ** 2).sum(axis=(1, 2)) / count)


def unit_twists(points: Floats, axes: Floats, slides: Floats) -> Floats:
    """(..., 6, columns): the linear part at the origin, then the angular part."""
    linear = np.where(slides[:, None], axes, np.cross(points, axes))
    return np.concatenate([linear, axes * (1 - slides[:, None])], axis=-1).swapaxes(-1, -2)


def loop_equations(signs: Floats, twists: Floats) -> Floats:
    """(rows, 6 circuits, columns)."""
    shape = len(twists), 6 * len(signs), signs.shape[1]
    return np.reshape(signs[:, None] * twists[:, None], shape)


def free_motions(equations: Floats, count: int) -> Floats:
    """(rows, columns, count): the orthonormal rates that break each row's equations least."""
    rows, height, width = equations.shape
    if not height:
        return np.tile(np.eye(width)[:, width - count :], (rows, 1, 1))
    directions = np.linalg.svd(equations, full_matrices=height < width)[2]
    return np.asarray(directions[:, width - count :].swapaxes(1, 2))
