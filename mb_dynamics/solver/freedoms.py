"""Mobility analysis: the degrees of freedom, and which of them the actuators control.

Counting joints and constraints (Grübler's formula) fails on overconstrained mechanisms, so every
count is a numerical rank. Ranks are taken slightly away from home, which may be singular.
"""

from dataclasses import dataclass
from functools import partial
from itertools import compress

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.solver.manifold import random_neighbour
from mb_dynamics.solver.sparse import SparseMatrix, is_sparse
from mb_dynamics.solver.system import Configuration, least_squares, null_space, rank

# A motion is idle if the centres of mass move by less than this fraction of what the rotation moves
# the mass around them. The value allows for a slightly asymmetric wheel from CAD.
_IDLE_ECCENTRICITY = 0.05
# An axis is fixed in a body if it shifts by less than this, which allows for rounded geometry.
_FIXED_AXIS = 1e-3
# Axes that differ by less, in rad, are parallel but for rounding.
_PARALLEL = 1e-2
#: The radius of gyration, in units of `System.size`, that keeps a point mass from counting as a
#: pendulum if only rounding puts it off its axis.
LEAST_RADIUS = 1e-3
#: A configuration is singular if its dimensionless Jacobian has a smaller singular value.
SINGULAR = 1e-5
# A displacement that counts as none. It is far below the shortest step of `random_neighbour`.
_NO_DISPLACEMENT = 2e-5


@dataclass(frozen=True, eq=False)
class Freedoms:
    #: A regular configuration near home, at which the motions below are given.
    configuration: Configuration
    mobility: int
    redundant_constraints: int
    #: (joints, count): the motions with the actuators locked that leave the task still, and only
    #: spin rods between two balls or turn bodies about their centres of mass.
    idle: Floats
    #: (joints, count): all other motions that are possible with the actuators locked.
    uncontrolled: Floats
    home_is_singular: bool

    @property
    def rank(self) -> int:
        """The number of independent constraints at a regular configuration."""
        return self.configuration.system.joint_count - self.mobility

    @property
    def driven(self) -> int:
        """The number of degrees of freedom that the actuators control."""
        return self.mobility - int(self.idle.shape[1] + self.uncontrolled.shape[1])


def find_freedoms(home: Configuration) -> Freedoms:
    random = np.random.default_rng(0)
    neighbours = [
        random_neighbour(home, random, 0.1) for _ in range(3 if home.jacobian.size else 1)
    ]
    if _is_isolated(home, neighbours):
        nothing = np.zeros((home.system.joint_count, 0))
        return Freedoms(home, 0, len(home.residual) - len(nothing), nothing, nothing, True)
    generic = max(neighbours, key=lambda near: (rank(near.jacobian), -_locked_motions(near).size))
    configuration = _perturbed_if_shaky(generic, random)
    independent = rank(configuration.jacobian)
    idle, uncontrolled = _split_idle(configuration, random)
    nullity = null_space(home.jacobian, SINGULAR).shape[1] if independent else 0
    return Freedoms(
        configuration=configuration,
        mobility=home.system.joint_count - independent,
        redundant_constraints=len(home.residual) - independent,
        idle=idle,
        uncontrolled=uncontrolled,
        home_is_singular=home.system.joint_count - nullity < independent,
    )


def _is_isolated(home: Configuration, neighbours: list[Configuration]) -> bool:
    """Return whether home is an isolated solution, as in a four-bar that only just closes."""
    if not home.tangents.size or len(home.residual) < home.system.joint_count:
        return False
    return all(np.abs(home.step_to(near.positions)).max() < _NO_DISPLACEMENT for near in neighbours)


def _perturbed_if_shaky(configuration: Configuration, random: np.random.Generator) -> Configuration:
    """Step slightly along any infinitesimal motions, such as those of a flat triangle.

    No closed configuration shows the true rank of such a mechanism, but this slightly open one
    does. If the step does not raise the rank, return `configuration` itself.
    """
    jacobian = configuration.jacobian
    independent = rank(jacobian)
    if independent == min(jacobian.shape):
        return configuration
    if is_sparse(jacobian):
        solve = partial(SparseMatrix(jacobian).damped_solution, damping=SINGULAR)
    else:
        solve = partial(np.matmul, least_squares(jacobian, np.eye(len(jacobian))))
    tangents = configuration.tangents
    perturbed = configuration.stepped(tangents @ random.uniform(5e-4, 1e-3, tangents.shape[1]))
    for _ in range(8):
        step = solve(perturbed.residual)
        if np.abs(step).max() < 1e-12:
            return perturbed if rank(perturbed.jacobian) > independent else configuration
        perturbed = perturbed.stepped(-step)
    return configuration


def _locked_motions(configuration: Configuration) -> Floats:
    """Return an orthonormal basis of the motions that are possible with the actuators locked."""
    tangents = configuration.tangents
    return _restricted(tangents[configuration.system.mechanism.actuated], tangents)


def _restricted(rates: Floats, motions: Floats) -> Floats:
    """Return the combinations of `motions` that make `rates` (one column per motion) zero."""
    return motions @ null_space(rates) if len(rates) else motions


def joints_in(configuration: Configuration, motions: Floats) -> list[str]:
    """Return the names of the joints that take part in any of these motions."""
    norms = np.linalg.norm(motions, axis=1)
    names = configuration.system.mechanism.joint_index
    return [name for name, norm in zip(names, norms, strict=True) if norm > 1e-6]


def _split_idle(configuration: Configuration, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Split the motions that are possible with the actuators locked into idle ones and the rest."""
    motions = _locked_motions(configuration)
    candidates = _with_task_still(configuration, motions)
    if not candidates.size:
        return candidates, motions
    masses, centers, moments = _mass_distribution(configuration)
    linear, angular = configuration.body_jacobians(list(range(len(masses))), centers)
    travel, turn = (
        np.sqrt(weights)[:, None, None] * jacobian @ candidates
        for weights, jacobian in ((masses, linear), (moments, angular))
    )
    negligible = 1e-13 * masses.sum() * configuration.system.size**2
    idle = _turning_in_place(travel, turn, negligible)
    if idle.shape[1] < candidates.shape[1] and (rods := _rods(configuration, candidates, random)):
        # A rod's eccentric mass counts as turning, like the rest of its mass.
        turn, travel[rods] = np.concatenate([turn, travel[rods]]), 0.0
        idle = _turning_in_place(travel, turn, negligible)
    idle = candidates @ idle
    return idle, _restricted(idle.T @ motions, motions)


def _turning_in_place(travel: Floats, turn: Floats, negligible: float) -> Floats:
    """Return the combinations of motions whose travel is small against their turn."""
    travel, turn = np.vstack(list(travel)), np.vstack(list(turn))
    excess, directions = np.linalg.eigh(travel.T @ travel - _IDLE_ECCENTRICITY**2 * turn.T @ turn)
    return np.asarray(directions[:, excess < negligible])


def _rods(configuration: Configuration, motions: Floats, random: np.random.Generator) -> list[int]:
    """Return the bodies of loops that `motions` only spin, about an axis that is fixed in them."""
    system, mechanism = configuration.system, configuration.system.mechanism
    index, members = mechanism.joint_index, set()
    hinges = configuration.bodies.rotation[:-1, :, 2] * (system.tree.slides[:, None] == 0)
    for first, second in map(mechanism.joints_around, mechanism.loops):
        # One of a rod's balls is hinges about three directions. A planar linkage's lever has fewer.
        joints = [index[j.name] for j in first + second if j.name in index]
        if len(joints) >= 3 and np.linalg.matrix_rank(hinges[joints], _PARALLEL) == 3:
            members.update(joints)
    if not (bodies := sorted(members)):
        return []
    other = random_neighbour(configuration, random, 0.2)
    twists = []
    for at, still in ((configuration, motions), (other, _locked_motions(other))):
        linear, angular = at.body_jacobians(bodies, at.bodies.position[bodies])
        to_body = at.bodies.rotation[bodies].swapaxes(1, 2)
        own = np.concatenate([to_body @ linear / system.size, to_body @ angular], axis=1)
        twists.append(own @ _with_task_still(at, still))
    screws, rates, _ = np.linalg.svd(np.concatenate(twists, axis=2), full_matrices=False)
    linear, angular = screws[:, :3, 0], screws[:, 3:, 0]
    is_single = np.linalg.norm(rates[:, 1:], axis=1) < _FIXED_AXIS * rates[:, 0]
    has_no_pitch = np.abs((linear * angular).sum(axis=1)) < _FIXED_AXIS * (angular**2).sum(axis=1)
    return list(compress(bodies, is_single & has_no_pitch & (rates[:, 0] > _FIXED_AXIS)))


def _with_task_still(configuration: Configuration, motions: Floats) -> Floats:
    return _restricted(_task_jacobian(configuration) @ motions, motions)


def _task_jacobian(configuration: Configuration) -> Floats:
    """Return the Jacobian of the task link and of the joints among the task coordinates."""
    system, task = configuration.system, configuration.system.mechanism.task
    if task is None:
        return np.zeros((0, system.joint_count))
    linear, angular = configuration.link_jacobians(task.link)
    named = [name in task.coordinates for name in system.mechanism.joint_index]
    return np.vstack([linear / system.size, angular, np.eye(system.joint_count)[named]])


def _mass_distribution(configuration: Configuration) -> tuple[Floats, Floats, Floats]:
    """Return each moving body's mass, centre of mass, and second moment about that centre."""
    tree = configuration.system.tree
    moments = np.maximum(np.trace(tree.inertia[:-1], axis1=1, axis2=2) / 2, 0.0)
    if tree.mass[:-1].any():
        moments += tree.mass[:-1] * (LEAST_RADIUS * configuration.system.size) ** 2
        return tree.mass[:-1], configuration.centers[:-1], moments
    # A description without masses gets a unit mass at every joint.
    return np.ones_like(moments), configuration.bodies.position[:-1], moments
