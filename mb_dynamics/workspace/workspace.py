"""`Workspace`: the reachable workspace, with maps of conditioning and acceleration."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.compiler.requirements import drivable_coordinates
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError, listing
from mb_dynamics.dynamics.effort_facets import effort_facets, facet_count
from mb_dynamics.dynamics.task_space import terms_at_rest
from mb_dynamics.kinematics.batch import Configurations, Result, in_chunks, matvec
from mb_dynamics.kinematics.joint_motion import JointSolver
from mb_dynamics.kinematics.limbs import Topology
from mb_dynamics.kinematics.screws import Screws
from mb_dynamics.kinematics.singularities import SingularityMetric
from mb_dynamics.model.payload import Payload, carried_by
from mb_dynamics.solver.independent import independent_coordinates
from mb_dynamics.solver.robot import Robot
from mb_dynamics.workspace.flood_fill import HOME, FloodFill
from mb_dynamics.workspace.grid_search import Grid, GridSearch, Measurement

_CHUNK_SIZE = 2_000_000


class Workspace:
    """The grid points that a robot can reach from home within its joint limits.

    The first three coordinates cover their reachable range, and any others keep their home values.
    `ranges` overrides this by name: a number fixes a coordinate, a pair gives its interval, and
    None asks for its reachable range. Each varying coordinate has `points` values.

    Every map has one axis for each varying coordinate, and is NaN at unreachable points.
    """

    def __init__(
        self,
        robot: Robot,
        ranges: Mapping[str, ArrayLike | None] | None = None,
        *,
        points: int | None = None,
        payload: Payload | float | None = None,
        coordinates: Sequence[str] | None = None,
    ) -> None:
        if points is not None and not (isinstance(points, Integral) and points >= 2):
            raise ValueError(f"points is {points}; it must be a whole number, and at least 2")
        if not isinstance(ranges, Mapping | None):
            raise ValueError("ranges must be a dictionary by coordinate, such as {'z': (-1, 0)}")
        self._payload = carried_by(robot.mechanism, 0.0 if payload is None else payload)
        self.robot = robot
        #: The names of the entries of `x`.
        self.coordinates = _grid_coordinates(robot, coordinates)
        self._solver = JointSolver(robot, self.coordinates)
        self._screws = Screws(robot, Topology(robot.mechanism))
        self._metric = SingularityMetric(robot, self._screws, self._solver.coordinates)
        is_length = np.concatenate([[True] * 3, [False] * 3, self._screws.slides])
        self._is_length = is_length[self._solver.coordinates.slots]

        flood = FloodFill(robot, self._solver, self._metric)
        units = np.where(self._is_length, self._screws.length, 1.0)
        self._search = GridSearch(flood, self.coordinates, ranges or {}, units, self._is_length)
        #: The values of each coordinate that varies, and all coordinates at each point.
        self.axes, self.x, self._reached = self._search.mapped(points)
        #: The positions of all joints, along the last axis.
        self.positions = self._map(self._reached.positions)
        self.reachable = ~np.isnan(self.positions[..., 0])

    def __repr__(self) -> str:
        return (
            f"<Workspace of {self.robot.name} over {listing(self.axes)}: "
            f"{self.reachable.sum()} of {self.reachable.size} points>"
        )

    @property
    def volume(self) -> float:
        """The reachable volume, in the product of the units of the varying coordinates.

        It is within 5 % whatever the grid, or else DescriptionError is raised.
        """
        return self._measured.volume

    @cached_property
    def _measured(self) -> Measurement:
        return self._search.measured(Grid(self.axes, self.x, self._reached))

    @cached_property
    def distance(self) -> Floats:
        """The distance from the nearest singularity of any kind."""
        return self._map(self._at_each(self._metric.at).distance)

    @cached_property
    def conditioning(self) -> Floats:
        """The inverse condition number σ_min / σ_max of the dimensionless J_IK: 1 if isotropic."""
        actuated, length = self.robot.mechanism.actuated, self._screws.length
        jacobians = self._loop_map[:, actuated] / self._screws.scale[actuated, None]
        dimensionless = jacobians * np.where(self._is_length, length, 1.0)
        values = np.linalg.svd(dimensionless, compute_uv=False)
        return self._map(values[:, -1] / np.maximum(values[:, 0], 1e-300))

    @cached_property
    def acceleration(self) -> Floats:
        """The acceleration from rest that the effort limits allow in every direction, in m/s².

        The angles do not accelerate. If all coordinates are angles, it is theirs, in rad/s².
        """
        return self._map(self._accelerations[:, 0])

    @cached_property
    def axis_accelerations(self) -> Floats:
        """The same for each coordinate alone, in both directions, along the last axis."""
        return self._map(self._accelerations[:, 1:])

    def _map(self, values: Floats) -> Floats:
        """Scatter one value per reached point onto the grid."""
        flat = np.full((self.x[..., 0].size, *values.shape[1:]), np.nan)
        flat[self._reached.cells] = values
        return flat.reshape(self.x.shape[:-1] + values.shape[1:])

    @cached_property
    def _loop_map(self) -> Floats:
        """The loop map H = ∂q/∂x at each reached point; zero where it is singular."""
        return np.nan_to_num(self._at_each(self._solver.twist_map))

    def _at_each(self, compute: Callable[[Configurations], Result]) -> Result:
        system = self._screws.system
        return in_chunks(
            system, lambda q: compute(Configurations(system, q)), self._reached.positions
        )

    @cached_property
    def _accelerations(self) -> Floats:
        """For each reached point, the acceleration in every direction and then along each axis."""
        robot, (cells, parents, _) = self.robot, self._reached
        rows = np.full(self.reachable.size + 1, HOME)
        rows[cells] = np.arange(len(cells))
        x = self.x.reshape(-1, len(self.coordinates))[cells]
        terms = terms_at_rest(robot, self.coordinates, x, rows[parents], self._payload)
        arrays = (
            np.nan_to_num(each) for each in (terms.J_IK, terms.distribution, terms.mass, terms.bias)
        )
        chunks = 1 + len(x) * facet_count(robot) * len(robot.joints) // _CHUNK_SIZE
        parts = zip(
            *(np.array_split(each, chunks) for each in (*arrays, self._loop_map)), strict=True
        )
        found = np.concatenate([self._accelerations_at(*part) for part in parts])
        return np.where(np.isnan(terms.bias[:, :1]), 0.0, found)

    def _accelerations_at(
        self, jacobian: Floats, distribution: Floats, mass: Floats, bias: Floats, loop_map: Floats
    ) -> Floats:
        facets = effort_facets(self.robot, jacobian)
        normals = facets.by_actuator @ distribution
        holding = matvec(distribution, bias)
        static, inertias = facets.of(holding, 0 * holding), normals @ mass
        margin = np.minimum(facets.upper - static, static - facets.lower)
        if (friction := self._screws.system.tree.friction).any():
            # The worst case: the dry friction of all joints opposes the actuators at once.
            margin -= friction @ np.abs(loop_map @ normals.swapaxes(1, 2))
            margin[~loop_map.any(axis=(1, 2))] = 0.0
        moved = inertias[:, :, self._is_length] if self._is_length.any() else inertias
        costs = np.dstack([np.linalg.norm(moved, axis=2), np.abs(inertias)])
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(
                np.where(margin[:, :, None] > 0, margin[:, :, None] / costs, 0.0).min(axis=1)
            )


def _grid_coordinates(robot: Robot, given: Sequence[str] | None) -> list[str]:
    names = drivable_coordinates(robot, given).names
    if given is not None and len(names) > robot.freedoms.driven:
        raise DescriptionError(
            f"the coordinates ({listing(names)}) are not independent: {robot.name} has "
            f"only {robot.freedoms.driven} degrees of freedom"
        )
    return independent_coordinates(robot, names)
