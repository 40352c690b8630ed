"""Links whose inertia may change, and only to that of a real body.

Ten unknowns, each in units of its doubt beforehand, change a link: one the logarithm of its mass,
three its centre, and six the square root of its second moment. Whatever they are, the mass is
positive and the second moment is a square, which is all that physics demands. At 0 the link is as
it was described.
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
#: The unknowns that stretch a link along its three axes.
STRETCHES = [4, 7, 9]
_SYMMETRIC = [[4, 5, 6], [5, 7, 8], [6, 8, 9]]

# What a description is taken to be worth: standard deviations, as shares of the mass and of the
# radii of gyration. A slender or point-like link is given radii of some share of the rest.
_MASS_DOUBT, _CENTER_DOUBT, _SHAPE_DOUBT = 0.3, 0.15, 0.15
_OF_LONGEST_RADIUS, _OF_ROBOT_SIZE, _OF_LEVER = 0.2, 0.03, 0.5
_PAYLOAD_MASS_DOUBT, _PAYLOAD_RADIUS = 3.0, 0.6


class FittedLink(NamedTuple):
    name: str
    body: int
    #: The link's frame in the body, in whose frame the rest is given.
    pose: Pose
    described: Inertia
    #: The symmetric square root of its second moment about the centre, per kg.
    root: Floats
    #: The directions of its changes, as columns.
    axes: Floats
    #: For each unknown, the change that a unit of it makes; 0 for one that is not fitted.
    doubts: Floats


def described_links(regressor: Regressor) -> list[FittedLink]:
    """Those that move and have a mass."""
    system = regressor.robot.system
    links = []
    for name, inertia in system.mechanism.links.items():
        body, pose = system.sites.of(LinkFrame(name))
        if inertia.mass and body < system.joint_count:
            link = _link(name, body, pose, inertia.moved(pose), regressor)
            if not regressor.spin_axes[body].size or _may_change_while_spinning(link, regressor):
                links.append(link)
    if not links:
        raise DescriptionError(
            f"{system.mechanism.name} has no mass that could be fitted; give its moving links "
            "rough masses in <inertial>, from which the fit sets out"
        )
    return links


def payload_link(regressor: Regressor, name: str, mass: float) -> FittedLink:
    """A point mass at the origin of the link `name`, of which nothing is sure."""
    body, pose = regressor.robot.system.sites.of(LinkFrame(name))
    size = regressor.robot.system.size
    doubts = np.full(BODY_SIZE, _CENTER_DOUBT * _PAYLOAD_RADIUS * size)
    doubts[MASS] = _PAYLOAD_MASS_DOUBT
    point = Inertia(mass, pose.position)
    return FittedLink(name, body, pose, point, np.zeros((3, 3)), pose.rotation, doubts)


def changed(links: Sequence[FittedLink], unknowns: Floats) -> tuple[Floats, Floats, Floats]:
    """Masses, centres and rotational inertias, for unknowns of shape (..., links, 10).

    It is analytic, so complex unknowns give its derivatives.
    """
    roots, axes, doubts = (
        np.array([getattr(link, field) for link in links]) for field in ("root", "axes", "doubts")
    )
    changes = unknowns * doubts
    mass = np.array([link.described.mass for link in links]) * np.exp(changes[..., MASS])
    shift = (axes @ changes[..., CENTER, None])[..., 0]
    root = roots + axes @ changes[..., _SYMMETRIC] @ axes.swapaxes(1, 2)
    rotational = inertia_of(mass[..., None, None] * root @ root.swapaxes(-1, -2))
    return mass, np.array([link.described.center for link in links]) + shift, rotational


def _link(name: str, body: int, pose: Pose, inertia: Inertia, regressor: Regressor) -> FittedLink:
    second_moment = np.trace(inertia.rotational) / 2 * np.eye(3) - inertia.rotational
    squares, axes = np.linalg.eigh(second_moment / inertia.mass)
    root = axes * np.sqrt(np.maximum(squares, 0.0)) @ axes.T
    if (spins := regressor.spin_axes[body]).shape[1] == 1:
        axes = frame_along(spins[:, 0])
    radii = np.diag(axes.T @ root @ axes)
    size = regressor.robot.system.size
    extents = np.maximum(radii, max(_OF_LONGEST_RADIUS * radii.max(), _OF_ROBOT_SIZE * size))
    # A mass that is all but a point, far from its joint, stands for a link that reaches there.
    extents += max(_OF_LEVER * float(np.linalg.norm(inertia.center[:2])) - radii.max(), 0.0)
    shape = np.sqrt(np.outer(extents, extents))[np.triu_indices(3)]
    doubts = np.concatenate([[_MASS_DOUBT], _CENTER_DOUBT * extents, _SHAPE_DOUBT * shape])
    return FittedLink(
        name, body, pose, inertia, root, axes, doubts * _keeping_balance(spins.shape[1])
    )


def _keeping_balance(spins: int) -> NDArray[np.bool_]:
    """The unknowns that leave a link balanced about so many axes; a single one is its last."""
    along_last_axis = (MASS, CENTER.stop - 1, STRETCHES[-1])
    return np.isin(range(BODY_SIZE), (range(BODY_SIZE), along_last_axis, MASS)[min(spins, 2)])


def _may_change_while_spinning(link: FittedLink, regressor: Regressor) -> bool:
    """Not if it takes other links of its body to balance it."""
    system = regressor.robot.system
    if link.described.mass >= system.tree.mass[link.body]:
        return True
    inertia = link.described.about(system.tree.center[link.body])
    return all(
        np.abs(cross @ inertia - inertia @ cross).max() <= 1e-9 * inertia.max()
        and np.abs(cross @ (link.described.center - system.tree.center[link.body])).max()
        <= 1e-9 * system.size
        for cross in map(skew, regressor.spin_axes[link.body].T)
    )
