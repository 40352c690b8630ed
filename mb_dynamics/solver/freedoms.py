"""How a mechanism can move, and which of its motions the actuators hold.

Counting joints and constraints fails on overconstrained mechanisms, so every count is a numerical
rank. Ranks are taken a little away from home, which may be a singular pose.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.solver.manifold import wander
from mb_dynamics.solver.sparse import SparseMatrix, is_sparse
from mb_dynamics.solver.system import Configuration, least_squares, null_space, rank

# A motion is a mere spin if the centres of mass move less than this share of what the turning
# moves the mass around them. It is generous enough for a rod that CAD drew slightly lopsided.
_SPIN_ECCENTRICITY = 0.05
#: A unit-free Jacobian with a smaller singular value makes home a singular pose.
SINGULAR = 1e-5
# Far less than the shortest step of `wander`.
_UNMOVED = 2e-5


@dataclass(frozen=True, eq=False)
class Freedoms:
    #: A regular configuration near home, at which the motions below are given.
    configuration: Configuration
    mobility: int
    redundant_constraints: int
    #: (joints, count): with the actuators locked, the spins that move no mass and not the task.
    idle: Floats
    #: (joints, count): all else that moves with the actuators locked.
    uncontrolled: Floats
    home_is_singular: bool

    @property
    def driven(self) -> int:
        """The number of freedoms that the actuators hold."""
        return self.mobility - int(self.idle.shape[1] + self.uncontrolled.shape[1])


def find_freedoms(home: Configuration) -> Freedoms:
    random = np.random.default_rng(0)
    neighbours = [wander(home, random, 0.1) for _ in range(3 if home.jacobian.size else 1)]
    if _is_taut(home, neighbours):
        nothing = np.zeros((home.system.joint_count, 0))
        return Freedoms(home, 0, len(home.residual) - len(nothing), nothing, nothing, True)
    configuration = max(
        neighbours, key=lambda near: (rank(near.jacobian), -locked_motions(near).size)
    )
    configuration = _off_shaky(configuration, random)
    independent = rank(configuration.jacobian)
    idle, uncontrolled = _split_off_spins(configuration, locked_motions(configuration))
    return Freedoms(
        configuration=configuration,
        mobility=home.system.joint_count - independent,
        redundant_constraints=len(home.residual) - independent,
        idle=idle,
        uncontrolled=uncontrolled,
        home_is_singular=_is_singular(home, independent),
    )


def _is_taut(home: Configuration, neighbours: list[Configuration]) -> bool:
    """Whether every motion leads back to home, as in a four-bar that only just reaches."""
    if not home.tangents.size or len(home.residual) < home.system.joint_count:
        return False
    return all(np.abs(home.step_to(near.positions)).max() < _UNMOVED for near in neighbours)


def _is_singular(configuration: Configuration, independent: int) -> bool:
    loose = null_space(configuration.jacobian, SINGULAR).shape[1] if independent else 0
    return bool(configuration.system.joint_count - loose < independent)


def _off_shaky(configuration: Configuration, random: np.random.Generator) -> Configuration:
    """`configuration`, unless it has infinitesimal motions, as a flat triangle does.

    No closed configuration shows their rank, so then one that is a hair's breadth along them.
    """
    independent = rank(configuration.jacobian)
    if independent == min(configuration.jacobian.shape):
        return configuration
    solve = _solver(configuration.jacobian)
    nudged = configuration.stepped(
        configuration.tangents @ random.uniform(5e-4, 1e-3, len(configuration.tangents.T))
    )
    for _ in range(8):
        step = solve(nudged.residual)
        if np.abs(step).max() < 1e-12:
            return nudged if rank(nudged.jacobian) > independent else configuration
        nudged = nudged.stepped(-step)
    return configuration


def _solver(jacobian: Floats) -> Callable[[Floats], Floats]:
    """Least squares, for one residual after another."""
    if is_sparse(jacobian):
        return partial(SparseMatrix(jacobian).damped_solution, damping=SINGULAR)
    return partial(np.matmul, least_squares(jacobian, np.eye(len(jacobian))))


def locked_motions(configuration: Configuration) -> Floats:
    """Orthonormal columns that span what can move with the actuators locked."""
    return _keeping_still(
        configuration.tangents[configuration.system.mechanism.actuated], configuration.tangents
    )


def _keeping_still(rates: Floats, motions: Floats) -> Floats:
    """The combinations of `motions` in which these rates, one column for each motion, are zero."""
    return motions @ null_space(rates) if len(rates) else motions


def joints_in(configuration: Configuration, motions: Floats) -> list[str]:
    """The joints that take part in any of these motions."""
    shares = np.linalg.norm(motions, axis=1)
    names = configuration.system.mechanism.joint_index
    return [name for name, share in zip(names, shares, strict=True) if share > 1e-6]


def _split_off_spins(configuration: Configuration, motions: Floats) -> tuple[Floats, Floats]:
    candidates = _keeping_still(_task_rows(configuration) @ motions, motions)
    if not candidates.size:
        return candidates, motions
    masses, centers, spreads = _mass_distribution(configuration)
    linear, angular = configuration.twists(list(range(len(masses))), centers)
    travel, turn = (
        (np.sqrt(weights)[:, None, None] * jacobian).reshape(-1, len(candidates)) @ candidates
        for weights, jacobian in ((masses, linear), (spreads, angular))
    )
    excess, directions = np.linalg.eigh(travel.T @ travel - _SPIN_ECCENTRICITY**2 * turn.T @ turn)
    spins = candidates @ directions[:, excess < 1e-13 * masses.sum() * configuration.system.size**2]
    return spins, _keeping_still(spins.T @ motions, motions)


def _task_rows(configuration: Configuration) -> Floats:
    """The Jacobian of all that the task names."""
    system, task = configuration.system, configuration.system.mechanism.task
    if task is None:
        return np.zeros((0, system.joint_count))
    linear, angular = configuration.link_twists(task.link)
    named = [name in task.coordinates for name in system.mechanism.joint_index]
    return np.vstack([linear / system.size, angular, np.eye(system.joint_count)[named]])


def _mass_distribution(configuration: Configuration) -> tuple[Floats, Floats, Floats]:
    """Each moving body's mass, centre of mass, and second moment about that centre."""
    tree = configuration.system.tree
    spreads = np.maximum(np.trace(tree.inertia[:-1], axis1=1, axis2=2) / 2, 0.0)
    if tree.mass[:-1].any():
        # A point mass that lies off its spin axis by rounding alone is still on it.
        spreads += tree.mass[:-1] * (1e-3 * configuration.system.size) ** 2
        return tree.mass[:-1], configuration.centers[:-1], spreads
    # A description without masses gets a unit mass at every joint.
    return np.ones_like(spreads), configuration.bodies.position[:-1], spreads
