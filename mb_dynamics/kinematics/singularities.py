"""How far a pose is from each of the three kinds of singularity.

Each distance is a ratio of singular values, of equations that are free of units. It is 0 at the
singularity and at most 1, and grows from there in proportion to the way.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.kinematics.configurations import Configurations
from mb_dynamics.kinematics.coordinate_rates import Gradients, Measure
from mb_dynamics.kinematics.screws import (
    Screws,
    free_motions,
    loop_equations,
    meeting,
    spread,
    unit_twists,
)
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import rank

# Below this a singular value is rounding, which must not be amplified into the other limbs.
_FLOOR = 1e-12


class Singularity(NamedTuple):
    #: "reach", "fold" or "hold".
    kind: str
    #: The limb or the loop; for "hold", the task link or else the robot.
    name: str
    distance: float
    row: int


class Singularities(NamedTuple):
    """Distances, each one number or one for each row."""

    #: By limb: from where its joints can move while the coordinates stand still.
    reach: dict[str, Floats]
    #: By loop: from where it gains a freedom.
    fold: dict[str, Floats]
    #: By what is held, in one entry: from where it can move while the actuators are locked.
    hold: dict[str, Floats]

    @property
    def distance(self) -> Floats:
        """The distance from any singularity."""
        return np.asarray(np.min([row for kind in self for row in kind.values()], axis=0))

    @property
    def nearest(self) -> Singularity:
        """Of all kinds and all rows."""
        every = (
            Singularity(kind, name, float(np.min(distances)), int(np.argmin(distances)))
            for kind, named in self._asdict().items()
            for name, distances in named.items()
        )
        return min(every, key=lambda singularity: singularity.distance)


class _Fold(NamedTuple):
    name: str
    #: Its own signs, after those of the loops that it shares joints with and that come earlier.
    signs: Floats
    columns: Integers
    #: In a regular pose: how many freedoms the earlier loops leave, and how many this one takes.
    free: int = 0
    taken: int = 0


class SingularityMetric:
    """What the distances of one robot, in one set of coordinates, are measured with."""

    def __init__(self, robot: Robot, screws: Screws, measure: Measure) -> None:
        self._screws, self._measure = screws, measure
        task, actuated = robot.mechanism.task, robot.mechanism.actuated
        self._held = task.link if task else robot.name
        self._mobility, self._idle = robot.mobility, robot.freedoms.idle.shape[1]
        self._passive = np.setdiff1d(np.arange(len(screws.names)), actuated)
        self._gimbals = list(screws.gimbals([*actuated, *(slot - 6 for slot in measure.slots)]))
        signs = screws.signs(screws.topology.circuits)
        # Orthonormal combinations of the circuits are the same, whichever circuits were chosen.
        self._signs = np.linalg.qr(signs.T)[0].T if len(signs) else signs
        self._limbs = self._limb_columns()
        regular = self._lines(
            Configurations(screws.system, robot.freedoms.configuration.positions[None])
        )
        self._folds = [fold for fold in self._find_folds(signs, regular) if fold.taken]

    def locked_equations(self, positions: Floats) -> tuple[Floats, int]:
        """The loops' equations with the actuators locked, and their rank where those hold all."""
        configurations = Configurations(self._screws.system, positions)
        equations = self._equations(self._twists(configurations, self._lines(configurations))[0])
        return equations[:, :, self._passive], len(self._passive) - self._idle

    def at(self, configurations: Configurations) -> Singularities:
        lines = self._lines(configurations)
        twists, middle = self._twists(configurations, lines)
        equations = self._equations(twists)
        motions = free_motions(equations, self._mobility)
        hold = _ratio(equations[:, :, self._passive], len(self._passive) - self._idle)
        return Singularities(
            self._reach(self._gradients(configurations, twists, middle), motions),
            {
                fold.name: _ratio(self._own_equations(fold, lines), fold.taken)
                for fold in self._folds
            },
            {self._held: hold},
        )

    def _lines(self, configurations: Configurations) -> tuple[Floats, Floats]:
        """A ball that is described as three hinges has no gimbal lock."""
        points, axes = self._screws.lines(configurations)
        for hinges in self._gimbals:
            points[:, hinges] = meeting(points[:, hinges], axes[:, hinges])[:, None]
            axes[:, hinges] = np.eye(3)
        return points, axes

    def _twists(
        self, configurations: Configurations, lines: tuple[Floats, Floats]
    ) -> tuple[Floats, Floats]:
        screws, (points, axes) = self._screws, lines
        middle, _ = spread(screws.landmarks(configurations))
        return unit_twists((points - middle) / screws.length, axes, screws.slides), middle[:, 0]

    def _equations(self, twists: Floats) -> Floats:
        couplings = np.tile(self._screws.couplings, (len(twists), 1, 1))
        return np.concatenate([loop_equations(self._signs, twists), couplings], axis=1)

    def _gradients(self, configurations: Configurations, twists: Floats, middle: Floats) -> Floats:
        """Of the coordinates, by all freedoms: (rows, coordinates, columns), free of units."""
        screws, gradients = self._screws, Gradients(self._measure, configurations, of_spin=True)
        path = np.zeros(len(screws.names))
        for column, sign in screws.steps(screws.topology.path_to_task):
            path[column] = sign
        linear, angular = np.split(twists * path, 2, axis=1)
        lever = (gradients.origin - middle) / screws.length
        linear = linear + np.cross(angular, lever[:, :, None], axis=1)
        return gradients.stacked(linear, angular)

    def _reach(self, gradients: Floats, motions: Floats) -> dict[str, Floats]:
        """The sine of the angle between the limb's motions and those that move no coordinate."""
        _, values, directions = np.linalg.svd(gradients @ motions, full_matrices=False)
        count = self._mobility - self._idle
        gains = directions[:, :count] / np.maximum(values[:, :count, None], _FLOOR)
        rates = motions @ gains.swapaxes(1, 2)
        return {
            name: 1 / np.hypot(1.0, _values(rates[:, columns]).max(axis=1, initial=0.0))
            for name, columns in self._limbs.items()
        }

    def _limb_columns(self) -> dict[str, list[int]]:
        """A limb at its reach may turn the platform, as a five-bar's does, and with it the last
        joint of a limb that has more freedoms. Such a joint is left out.
        """
        topology, columns_of = self._screws.topology, self._screws.columns_of
        carried = topology.trunk - {topology.root}
        for _ in range(2):  # a ball at the platform may be three hinges
            beside = (pair.ends for pair in topology.pairs if carried.intersection(pair.ends))
            carried |= {end for ends in beside for end in ends} & topology.carriers
        ends = {
            name: {end for pair in pairs for end in topology.pairs[pair].ends} & topology.trunk
            for name, pairs in topology.limbs.items()
        }
        counts = {name: len(columns_of(pairs)) for name, pairs in topology.limbs.items()}
        columns = {}
        for name, pairs in topology.limbs.items():
            follows = any(
                ends[other] == ends[name] and counts[other] < counts[name] for other in ends
            )
            inner = [pair for pair in pairs if carried.isdisjoint(topology.pairs[pair].ends)]
            columns[name] = columns_of(inner if follows and inner else pairs)
        return columns

    def _find_folds(self, signs: Floats, regular: tuple[Floats, Floats]) -> Iterator[_Fold]:
        """The loops inside limbs, and those between limbs that share no joint with another."""
        circuits = self._screws.topology.circuits
        uses = Counter(pair for circuit in circuits for pair, _ in circuit.path)
        shares = np.abs(signs) @ np.abs(signs).T > 0
        for index, (name, path, limb) in enumerate(circuits):
            if limb is None and any(uses[pair] > 1 for pair, _ in path):
                continue
            group = [index]
            for member in group:
                group += [i for i in range(index) if shares[member, i] and i not in group]
            own = signs[group[::-1]]
            columns = np.flatnonzero(own.any(axis=0))
            fold = _Fold(name, own[:, columns], columns)
            free = len(columns) - rank(self._stacked(fold, regular)[0, :-6])
            fold = fold._replace(free=free)
            yield fold._replace(taken=rank(self._own_equations(fold, regular)[0]))

    def _stacked(self, fold: _Fold, lines: tuple[Floats, Floats]) -> Floats:
        """About the loop's own middle and in its own size, so that a small loop is no worse."""
        points, axes = (part[:, fold.columns] for part in lines)
        slides = self._screws.slides[fold.columns]
        middle, radius = spread(points[:, ~slides])
        size = np.maximum(radius, 1e-3 * self._screws.length)[:, None, None]
        return loop_equations(fold.signs, unit_twists((points - middle) / size, axes, slides))

    def _own_equations(self, fold: _Fold, lines: tuple[Floats, Floats]) -> Floats:
        stacked = self._stacked(fold, lines)
        return stacked[:, -6:] @ free_motions(stacked[:, :-6], fold.free)


def _values(matrices: Floats) -> Floats:
    if not matrices.size:
        return np.zeros((len(matrices), min(matrices.shape[1:])))
    return np.asarray(np.linalg.svd(matrices, compute_uv=False), dtype=np.float64)


def _ratio(matrices: Floats, regular_rank: int) -> Floats:
    """The last singular value that must not vanish, over the first or over 1 if that is less."""
    if not 0 < regular_rank <= min(matrices.shape[1:]):
        return np.full(len(matrices), float(regular_rank <= 0))
    values = _values(matrices)
    return np.asarray(values[:, regular_rank - 1] / np.maximum(values[:, 0], 1.0))
