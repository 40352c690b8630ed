"""A physically consistent parametrization of a link's inertia.

Of a link's ten normalized parameters, one changes the logarithm of its mass m, three its centre,
and six the symmetric root S of its central second moment `m S Sᵀ`. For any values, m > 0 and the
pseudo-inertia is positive semidefinite. At 0 the link is as described.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError
from mb_dynamics.identification.regressor import BODY_SIZE, Regressor, inertia_of
from mb_dynamics.model.mechanism import LinkFrame
from mb_dynamics.model.spatial import Inertia, Pose, frame_along, skew

MASS, CENTER, SHAPE = 0, slice(1, 4), slice(4, 10)
STRETCHES = [4, 7, 9]  # the diagonal of S
_SYMMETRIC = [[4, 5, 6], [5, 7, 8], [6, 8, 9]]

# Prior standard deviations, relative to the mass and to the radii of gyration. The radii of a
# slender or point-like link are raised to fractions of its longest one, the robot and its lever.
_MASS_STD, _CENTER_STD, _SHAPE_STD = 0.3, 0.15, 0.15
_OF_LONGEST_RADIUS, _OF_ROBOT_SIZE, _OF_LEVER = 0.2, 0.03, 0.5
_PAYLOAD_MASS_STD, _PAYLOAD_RADIUS = 3.0, 0.6


class FittedLink(NamedTuple):
    name: str
    body: int
    pose: Pose  # of the link in its body, in whose frame the other fields are given
    described: Inertia
    root: Floats  # S
    axes: Floats  # the directions of its changes, as columns
    prior_stds: Floats  # σ of each parameter; 0 for one that is not fitted
    is_payload: bool = False  # then `name` is the link that carries it


def described_links(regressor: Regressor) -> list[FittedLink]:
    """Return the links that move and have a mass."""
    system = regressor.robot.system
    links = []
    for name, inertia in system.mechanism.links.items():
        body, pose = system.sites.of(LinkFrame(name))
        if inertia.mass and body < system.joint_count:
            link = _link(name, body, pose, inertia.moved(pose), regressor)
            if not regressor.idle_axes[body].size or _is_balanced_alone(link, regressor):
                links.append(link)
    if not links:
        raise DescriptionError(
            f"{system.mechanism.name} has no mass that could be fitted; give its moving links "
            "rough masses in <inertial>, from which the fit starts"
        )
    return links


def payload_link(regressor: Regressor, body: int, mass: float) -> FittedLink:
    """Return a point mass with a wide prior, at the task link or else at the body's centre."""
    system, task = regressor.robot.system, regressor.robot.mechanism.task
    is_task = task and body == regressor.task_body
    name = task.link if task and is_task else system.mechanism.moving_joints[body].child
    pose, size = system.sites.of(LinkFrame(name)).pose, system.size
    prior_stds = np.full(BODY_SIZE, _CENTER_STD * _PAYLOAD_RADIUS * size)
    prior_stds[MASS] = _PAYLOAD_MASS_STD
    point = Inertia(mass, pose.position if is_task else system.tree.center[body])
    return FittedLink(name, body, pose, point, np.zeros((3, 3)), pose.rotation, prior_stds, True)


def link_inertias(links: Sequence[FittedLink], z: Floats) -> tuple[Floats, Floats, Floats]:
    """Return masses, centres and rotational inertias for z (..., links, 10), real or complex."""
    roots, axes = np.array([link.root for link in links]), np.array([link.axes for link in links])
    changes = z * np.array([link.prior_stds for link in links])
    mass = np.array([link.described.mass for link in links]) * np.exp(changes[..., MASS])
    shift = (axes @ changes[..., CENTER, None])[..., 0]
    root = roots + axes @ changes[..., _SYMMETRIC] @ axes.swapaxes(1, 2)
    rotational = inertia_of(mass[..., None, None] * root @ root.swapaxes(-1, -2))
    return mass, np.array([link.described.center for link in links]) + shift, rotational


def _link(name: str, body: int, pose: Pose, inertia: Inertia, regressor: Regressor) -> FittedLink:
    second_moment = np.trace(inertia.rotational) / 2 * np.eye(3) - inertia.rotational
    squares, axes = np.linalg.eigh(second_moment / inertia.mass)
    root = axes * np.sqrt(np.maximum(squares, 0.0)) @ axes.T
    if (idle := regressor.idle_axes[body]).shape[1] == 1:
        axes = frame_along(idle[:, 0])
    radii = np.diag(axes.T @ root @ axes)
    size = regressor.robot.system.size
    extents = np.maximum(radii, max(_OF_LONGEST_RADIUS * radii.max(), _OF_ROBOT_SIZE * size))
    # A point mass far from its joint stands for a link that extends that far.
    extents += max(_OF_LEVER * float(np.linalg.norm(inertia.center[:2])) - radii.max(), 0.0)
    shape = np.sqrt(np.outer(extents, extents))[np.triu_indices(3)]
    prior_stds = np.concatenate([[_MASS_STD], _CENTER_STD * extents, _SHAPE_STD * shape])
    prior_stds *= _keeping_balance(idle.shape[1])
    return FittedLink(name, body, pose, inertia, root, axes, prior_stds)


def _keeping_balance(idle: int) -> NDArray[np.bool_]:
    """Mark the parameters that keep a link balanced. A single idle axis is the link's last axis."""
    along_last_axis = (MASS, CENTER.stop - 1, STRETCHES[-1])
    return np.isin(range(BODY_SIZE), (range(BODY_SIZE), along_last_axis, MASS)[min(idle, 2)])


def _is_balanced_alone(link: FittedLink, regressor: Regressor) -> bool:
    """Return whether the link is balanced about its idle axes without the rest of its body."""
    system = regressor.robot.system
    if link.described.mass >= system.tree.mass[link.body]:
        return True
    inertia = link.described.about(system.tree.center[link.body])
    return all(
        np.abs(cross @ inertia - inertia @ cross).max() <= 1e-9 * inertia.max()
        and np.abs(cross @ (link.described.center - system.tree.center[link.body])).max()
        <= 1e-9 * system.size
        for cross in map(skew, regressor.idle_axes[link.body].T)
    )
