"""Evaluates kinematics for a batch of configurations, one in each row."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.core.arrays import Floats, checked
from mb_dynamics.core.errors import located
from mb_dynamics.core.jit import inlined, jit
from mb_dynamics.model.mechanism import LinkFrame
from mb_dynamics.solver.closure import fill_jacobian, fill_residual
from mb_dynamics.solver.constraints import Constraints
from mb_dynamics.solver.kinematics import Bodies, forward_kinematics, propagate_rates
from mb_dynamics.solver.system import System
from mb_dynamics.solver.tree import Tree

#: An array with rows, None, or a named tuple or dictionary of such results.
Result = TypeVar("Result")

SINGULAR_PIVOT = 1e-9


class RowError(Exception):
    """Carries an error, and the row that caused it, up to `naming_the_row`."""

    def __init__(self, cause: Exception, row: int) -> None:
        self.cause, self.row = cause, row


def as_rows(width: int, **arrays: ArrayLike | None) -> list[Floats]:
    """Return each array as (rows, width). All must have the first one's shape; None means zeros."""
    name, first = next(iter(arrays.items()))
    if first is None:
        raise ValueError(f"{name} must have shape ({width},), or one such row for each pose")
    shape = np.shape(first if isinstance(first, np.ndarray) else np.asarray(first, dtype=object))
    shape = (shape[0], width) if len(shape) > 1 else (width,)
    return [
        np.array(np.zeros(shape) if given is None else checked(name, given, shape), ndmin=2)
        for name, given in arrays.items()
    ]


def in_chunks(
    system: System, compute: Callable[..., Result], *arrays: Floats, entries: int = 1_000_000
) -> Result:
    """Apply `compute` to a few rows at a time, which bounds the memory for the Jacobians."""
    count = system.joint_count
    length = max(1, entries // (count * (count + len(system.row_scale) + 30)))
    if len(arrays[0]) > length:
        # Having freed a block this large, glibc keeps the chunks' temporaries for reuse. Until then
        # it returns them to the system after each chunk, and page faults take half of the time.
        np.empty(2**21)
    results = []
    for first in range(0, max(len(arrays[0]), 1), length):
        try:
            results.append(compute(*(array[first : first + length] for array in arrays)))
        except RowError as error:
            raise RowError(error.cause, first + error.row) from None
    return cast(Result, _merge(np.concatenate, results))


def shaped_like(given: ArrayLike, result: Result) -> Result:
    """Return the result without its row axis if `given` has none."""
    return result if np.ndim(given) > 1 else _merge(lambda parts: parts[0][0], [result])


@contextmanager
def naming_the_row(given: ArrayLike) -> Iterator[None]:
    """Raise the cause of a `RowError`, with the row in its message if `given` has rows."""
    try:
        yield
    except RowError as error:
        raise located(error.cause, row=error.row) if np.ndim(given) > 1 else error.cause from None


def matvec(matrices: Floats, vectors: Floats) -> Floats:
    """Multiply each row's matrix by its vector."""
    return np.asarray((matrices @ vectors[..., None])[..., 0])


def least_pivots(triangles: Floats) -> Floats:
    """Return the smallest diagonal magnitude of each row's triangular QR factor."""
    return np.asarray(np.abs(np.diagonal(triangles, axis1=1, axis2=2)).min(axis=1))


def _merge(combine: Callable[[Any], Any], results: Any) -> Any:
    """Merge results of equal structure, by applying `combine` to their corresponding arrays."""
    first = results[0]
    if isinstance(first, dict):
        return {name: _merge(combine, [result[name] for result in results]) for name in first}
    if isinstance(first, tuple):
        return type(first)(*(_merge(combine, parts) for parts in zip(*results, strict=True)))
    return None if first is None else combine(results)


class LinkMotion(NamedTuple):
    """The motion of a point and of the link that carries it, in the root link's frame."""

    position: Floats
    #: The columns are the link's axes.
    rotation: Floats
    velocity: Floats
    angular_velocity: Floats
    acceleration: Floats
    angular_acceleration: Floats


class Configurations:
    """A vectorized `Configuration`, with the bodies' motion. Omitted rates are zero."""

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
        rates = (
            np.zeros(positions.shape) if given is None else np.array(given, order="C")
            for given in (velocities, accelerations)
        )
        _fill_bodies(system.tree, self.bodies, self.positions, *rates)

    def of(self, frame: LinkFrame) -> LinkMotion:
        body, pose = self.system.sites.of(frame)
        bodies = Bodies(*(part[:, body] for part in self.bodies))
        rotation, origin, omega, velocity, alpha, acceleration = bodies
        lever = rotation @ pose.position
        tangential = np.cross(omega, lever)
        acceleration = acceleration + np.cross(alpha, lever) + np.cross(omega, tangential)
        position, velocity = origin + lever, velocity + tangential
        return LinkMotion(position, rotation @ pose.rotation, velocity, omega, acceleration, alpha)

    def link_jacobians(self, link: str) -> tuple[Floats, Floats]:
        """Return a link's linear and angular geometric Jacobians in SI units, (rows, 3, joints)."""
        body, _ = self.system.sites.of(LinkFrame(link))
        axes = self.bodies.rotation[:, :-1, :, 2] * self.system.supports[body, :, None]
        levers = self.of(LinkFrame(link)).position[:, None] - self.bodies.position[:, :-1]
        slides = self.system.tree.slides[:, None] == 1
        linear = np.where(slides, axes, np.cross(axes, levers))
        return linear.swapaxes(1, 2), np.where(slides, 0.0, axes).swapaxes(1, 2)

    @property
    def residual(self) -> Floats:
        """The dimensionless constraint residual g, (rows, constraints)."""
        return self._constraints[0]

    @property
    def jacobian(self) -> Floats:
        """The dimensionless constraint Jacobian G = ∂g/∂q, (rows, constraints, joints)."""
        return self._constraints[1]

    @cached_property
    def _constraints(self) -> tuple[Floats, Floats]:
        system, shape = self.system, (len(self.positions), len(self.system.row_scale))
        residual, jacobian = np.empty(shape), np.empty((*shape, system.joint_count))
        _fill_constraints(
            system.tree, system.constraints, self.bodies, self.positions, residual, jacobian
        )
        jacobian *= system.joint_scale
        jacobian /= system.row_scale[:, None]
        return residual / system.row_scale, jacobian


@inlined
def _row_of(bodies: Bodies, row: int) -> Bodies:
    rotation, position, omega, velocity, alpha, acceleration = bodies
    return Bodies(
        rotation[row], position[row], omega[row], velocity[row], alpha[row], acceleration[row]
    )


@jit
def _fill_bodies(
    tree: Tree, bodies: Bodies, positions: Floats, velocities: Floats, accelerations: Floats
) -> None:
    for row in range(len(positions)):
        own = _row_of(bodies, row)
        forward_kinematics(tree, own, positions[row])
        propagate_rates(tree, own, velocities[row], accelerations[row])


@jit
def _fill_constraints(
    tree: Tree,
    constraints: Constraints,
    bodies: Bodies,
    positions: Floats,
    residual: Floats,
    jacobian: Floats,
) -> None:
    for row in range(len(positions)):
        own = _row_of(bodies, row)
        fill_residual(constraints, own, positions[row], residual[row])
        fill_jacobian(tree, constraints, own, jacobian[row])
