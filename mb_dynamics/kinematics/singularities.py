"""Measures the distance of a configuration from type I, type II and loop singularities.

Each distance comes from the singular values of dimensionless equations. It lies between 0 and 1,
and near the singularity it is proportional to the displacement from it.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.kinematics.analytic_jacobian import AnalyticJacobian, BatchCoordinates
from mb_dynamics.kinematics.batch import Configurations
from mb_dynamics.kinematics.screws import Lines, Screws, centroid, loop_equations, unit_twists
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import rank

# Smaller singular values are rounding errors, whose inverses would spread to the other limbs.
_FLOOR = 1e-12


class Singularity(NamedTuple):
    #: "reach" (type I), "hold" (type II) or "fold" (loop singularity).
    kind: str
    #: The limb or the loop; for "hold", the task link or else the robot.
    name: str
    distance: float
    row: int


class Singularities(NamedTuple):
    """Distances from singularities: each is one number, or one for each row."""

    #: Type I (serial), by limb: its joints can move while the coordinates are fixed.
    reach: dict[str, Floats]
    #: Loop singularity, by loop: the loop gains a degree of freedom.
    fold: dict[str, Floats]
    #: Type II (parallel), in one entry: the mechanism can move with its actuators locked.
    hold: dict[str, Floats]

    @property
    def distance(self) -> Floats:
        """The distance from the nearest singularity of any kind."""
        return np.asarray(np.min([row for kind in self for row in kind.values()], axis=0))

    @property
    def nearest(self) -> Singularity:
        """The nearest singularity, over all kinds and rows."""
        every = (
            Singularity(kind, name, float(np.min(distances)), int(np.argmin(distances)))
            for kind, named in self._asdict().items()
            for name, distances in named.items()
        )
        return min(every, key=lambda singularity: singularity.distance)


class _LoopBlock(NamedTuple):
    name: str
    #: The incidence rows of the earlier loops that share joints with this one, then its own.
    signs: Floats
    columns: Integers
    #: In a regular configuration: the DOFs that the earlier loops leave, and this loop's rank.
    free: int = 0
    regular_rank: int = 0


class SingularityMetric:
    """Computes the distances for one robot and one set of coordinates."""

    def __init__(self, robot: Robot, screws: Screws, coordinates: BatchCoordinates) -> None:
        self._screws, self._coordinates = screws, coordinates
        task, actuated = robot.mechanism.task, robot.mechanism.actuated
        self._type_2_name = task.link if task else robot.name
        self._mobility, self._idle = robot.mobility, robot.freedoms.idle.shape[1]
        held = actuated + robot.gearboxes.joints  # a motor's shaft stands still with its joints
        self._passive = np.setdiff1d(np.arange(len(screws.names)), held)
        self._gimbals = list(screws.gimbals([*actuated, *(slot - 6 for slot in coordinates.slots)]))
        signs = screws.signs([circuit.path for circuit in screws.topology.circuits])
        # Orthonormalizing makes the singular values independent of the choice of circuits.
        self._signs = np.linalg.qr(signs.T)[0].T if len(signs) else signs
        self._limbs = self._limb_columns()
        regular = Configurations(screws.system, robot.freedoms.configuration.positions[None])
        blocks = self._find_loops(signs, screws.lines(regular, self._gimbals))
        self._loops = [block for block in blocks if block.regular_rank]

    def locked_equations(self, positions: Floats) -> tuple[Floats, int]:
        """Return the loop equations with the actuators locked, and their rank when regular."""
        configurations = Configurations(self._screws.system, positions)
        lines = self._screws.lines(configurations, self._gimbals)
        twists = self._screws.twists(configurations, lines)
        equations = loop_equations(self._signs, twists, self._screws.couplings)
        return equations[:, :, self._passive], len(self._passive) - self._idle

    def at(self, configurations: Configurations) -> Singularities:
        lines = self._screws.lines(configurations, self._gimbals)
        twists = self._screws.twists(configurations, lines)
        equations = loop_equations(self._signs, twists, self._screws.couplings)
        motions = _null_space(equations, self._mobility)
        type_1 = self._type_1(self._jacobian(configurations, twists), motions)
        type_2 = _ratio(equations[:, :, self._passive], len(self._passive) - self._idle)
        loops = {b.name: _ratio(self._own_equations(b, lines), b.regular_rank) for b in self._loops}
        return Singularities(reach=type_1, fold=loops, hold={self._type_2_name: type_2})

    def _jacobian(self, configurations: Configurations, twists: Floats) -> Floats:
        """Return the coordinates' dimensionless Jacobian, (rows, coordinates, columns)."""
        screws = self._screws
        jacobian = AnalyticJacobian(self._coordinates, configurations, geometric=True)
        linear, angular = np.split(twists * screws.signs([screws.topology.path_to_task]), 2, axis=1)
        center = centroid(screws.landmarks(configurations))[0][:, 0]
        lever = (jacobian.task.position - center) / screws.length
        linear = linear + np.cross(angular, lever[:, :, None], axis=1)
        return jacobian.from_geometric(linear, angular)

    def _type_1(self, jacobian: Floats, motions: Floats) -> dict[str, Floats]:
        """Return 1 / √(1 + ‖S‖²) by limb, where S maps task velocities to its joint velocities."""
        _, values, directions = np.linalg.svd(jacobian @ motions, full_matrices=False)
        count = self._mobility - self._idle
        gains = directions[:, :count] / np.maximum(values[:, :count, None], _FLOOR)
        rates = motions @ gains.swapaxes(1, 2)
        limbs = {n: np.linalg.svd(rates[:, c], compute_uv=False) for n, c in self._limbs.items()}
        return {name: 1 / np.hypot(1, s.max(axis=1, initial=0)) for name, s in limbs.items()}

    def _limb_columns(self) -> dict[str, list[int]]:
        """Return the columns that count towards each limb's type I distance.

        A singular limb may rotate the platform, as in a five-bar, and with it the last joint of a
        limb that has more DOFs. That joint is left out, since its own limb is not singular.
        """
        topology, columns_of = self._screws.topology, self._screws.columns_of
        carried = topology.trunk - {topology.root}
        for _ in range(2):  # a ball at the platform may be three hinges
            beside = (pair.ends for pair in topology.pairs if carried.intersection(pair.ends))
            carried |= {end for ends in beside for end in ends} & topology.connectors
        ends = {
            name: {end for pair in pairs for end in topology.pairs[pair].ends} & topology.trunk
            for name, pairs in topology.limbs.items()
        }
        counts = {name: len(columns_of(pairs)) for name, pairs in topology.limbs.items()}
        columns = {}
        for name, pairs in topology.limbs.items():
            follows = any(ends[n] == ends[name] and counts[n] < counts[name] for n in ends)
            inner = [pair for pair in pairs if carried.isdisjoint(topology.pairs[pair].ends)]
            columns[name] = columns_of(inner if follows and inner else pairs)
        return columns

    def _find_loops(self, signs: Floats, regular: Lines) -> Iterator[_LoopBlock]:
        """Yield the loops inside limbs, and the others if they share no joint with another loop."""
        circuits = self._screws.topology.circuits
        uses = Counter(pair for circuit in circuits for pair, _ in circuit.path)
        overlaps = np.abs(signs) @ np.abs(signs).T > 0
        for index, (name, path, limb) in enumerate(circuits):
            if limb is None and any(uses[pair] > 1 for pair, _ in path):
                continue
            group = [index]
            for member in group:
                group += [i for i in range(index) if overlaps[member, i] and i not in group]
            own = signs[group[::-1]]
            columns = np.flatnonzero(own.any(axis=0))
            block = _LoopBlock(name, own[:, columns], columns)
            earlier = self._block_equations(block, regular)[0, :-6]
            block = block._replace(free=len(columns) - rank(earlier))
            yield block._replace(regular_rank=rank(self._own_equations(block, regular)[0]))

    def _block_equations(self, block: _LoopBlock, lines: Lines) -> Floats:
        """Return the equations, scaled to the loop's own size so that small loops rate no worse."""
        points, axes = (part[:, block.columns] for part in lines)
        slides = self._screws.slides[block.columns]
        center, radius = centroid(points[:, ~slides])
        size = np.maximum(radius, 1e-3 * self._screws.length)[:, None, None]
        return loop_equations(block.signs, unit_twists((points - center) / size, axes, slides))

    def _own_equations(self, block: _LoopBlock, lines: Lines) -> Floats:
        stacked = self._block_equations(block, lines)
        return stacked[:, -6:] @ _null_space(stacked[:, :-6], block.free)


def _null_space(equations: Floats, count: int) -> Floats:
    """Return the last `count` right singular vectors of each row, (rows, columns, count)."""
    _, height, width = equations.shape
    directions = np.linalg.svd(equations, full_matrices=height < width)[2]
    return np.asarray(directions[:, width - count :].swapaxes(1, 2))


def _ratio(matrices: Floats, regular_rank: int) -> Floats:
    """Return σ_r / max(σ_1, 1) for each matrix, where r is `regular_rank`."""
    if not 0 < regular_rank <= min(matrices.shape[1:]):
        return np.full(len(matrices), float(regular_rank <= 0))
    values = np.linalg.svd(matrices, compute_uv=False)
    return np.asarray(values[:, regular_rank - 1] / np.maximum(values[:, 0], 1.0))
