"""The model of idle (passive) degrees of freedom, such as a rod's spin, in the efforts.

A balanced body that spins freely conserves its angular momentum about the spin axis, which is zero
if it starts at rest. It then loads the mechanism exactly like a body with no inertia about that
axis, whatever its spin angle. So the feedforward averages a body's mass over that angle, removes
its inertia about the axis, and may lock the spin. `idle_error.py` judges what that neglects.
"""

from copy import copy
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.spatial import Inertia, skew
from mb_dynamics.solver.freedoms import Freedoms, joints_in
from mb_dynamics.solver.inverse import random_rates, tree_efforts
from mb_dynamics.solver.manifold import random_neighbour
from mb_dynamics.solver.system import Configuration
from mb_dynamics.solver.tree import Tree, inertias_of

#: Joints and bodies that turn by less in a unit idle motion are only disturbed by it.
MIN_PARTICIPATION = 0.02
_ROUNDING = 1e-12


class Spin(NamedTuple):
    """A body's idle rotations, in its own frame."""

    #: (3, count) orthonormal; none for a body that takes no part in an idle motion.
    axes: Floats
    #: The point of the axes that is nearest to the centre of mass.
    point: Floats

    def averaged(self, mass: Floats, center: Floats, rotational: Floats) -> tuple[Floats, Floats]:
        """Return the effective centres and inertias of parts of the body, real or complex."""
        if not (count := self.axes.shape[1]):
            return center, rotational
        across = np.eye(3) - self.axes @ self.axes.T
        offset = (center - self.point) @ (across if count == 1 else np.eye(3))
        squares = (3 - count) * (offset**2).sum(axis=-1) - ((offset @ across) ** 2).sum(axis=-1)
        moments = (across * rotational).sum(axis=(-2, -1)) + mass * squares
        mean = moments / (3 - count) if count < 3 else 0 * moments
        return center - offset, mean[..., None, None] * across


def idle_spins(freedoms: Freedoms) -> list[Spin]:
    """Return the spin of each body, the root last."""
    configuration, centers = freedoms.configuration, freedoms.configuration.system.tree.center
    spins = [Spin(np.zeros((3, 0)), center) for center in centers]
    if not freedoms.idle.size:
        return spins
    to_body = configuration.bodies.rotation[:-1].swapaxes(1, 2)
    linear, angular = (to_body @ rates @ freedoms.idle for rates in configuration.center_jacobians)
    axes, rates, motions = np.linalg.svd(angular, full_matrices=False)
    for body in np.flatnonzero(rates[:, 0] > MIN_PARTICIPATION):
        kept = rates[body] > MIN_PARTICIPATION
        own, travel = axes[body][:, kept], linear[body] @ motions[body][kept].T / rates[body][kept]
        # The point at rest solves v + ω × lever = 0 for each axis ω.
        crossing = np.vstack([skew(axis) for axis in own.T])
        lever = np.linalg.lstsq(crossing, -travel.T.ravel(), rcond=1e-6)[0]
        spins[body] = Spin(own, centers[body] + lever)
    return spins


def idle_axes(freedoms: Freedoms) -> list[Floats]:
    """Return the (3, count) idle rotation axes of each moving body, in its own frame."""
    return [spin.axes for spin in idle_spins(freedoms)[:-1]]


def effective_tree(freedoms: Freedoms) -> Tree:
    """Return the tree with the inertias from which all efforts are computed."""
    tree = freedoms.configuration.system.tree
    bodies = map(Spin.averaged, idle_spins(freedoms), tree.mass, tree.center, tree.inertia)
    centers, inertias = map(np.array, zip(*bodies, strict=True))
    return tree._replace(center=centers, inertia=inertias)


def effective_inertias(freedoms: Freedoms) -> list[Inertia]:
    """Return the bodies of the `effective_tree`, the root last."""
    return inertias_of(effective_tree(freedoms))


def with_tree(configuration: Configuration, tree: Tree) -> Configuration:
    """Return the same configuration for a tree that differs in anything but its geometry."""
    changed = copy(configuration)
    changed.system = copy(configuration.system)
    changed.system.tree = tree
    return changed


def depends_on_locks(freedoms: Freedoms) -> bool:
    """Return whether the effective tree's efforts depend on how its idle motions are locked.

    They do if an idle motion has friction or a spring, or turns a mass about a wandering axis.
    """
    if not freedoms.idle.size:
        return False
    random = np.random.default_rng(0)
    other = random_neighbour(freedoms.configuration, random, 0.2)
    other, system = with_tree(other, effective_tree(freedoms)), other.system
    efforts = tree_efforts(other, *random_rates(other, random)) * system.joint_scale
    _, _, directions = np.linalg.svd(other.tangents[system.mechanism.actuated])
    unheld = other.tangents @ directions[freedoms.driven :].T
    return bool(np.abs(efforts @ unheld).max(initial=0.0) > _ROUNDING * np.abs(efforts).max())


def chief_idle_joints(freedoms: Freedoms) -> list[str]:
    """Return the joints of the idle motions, except those that only an imbalance moves."""
    norms = np.linalg.norm(freedoms.idle, axis=1, keepdims=True)
    return joints_in(freedoms.configuration, norms * (norms > MIN_PARTICIPATION))
