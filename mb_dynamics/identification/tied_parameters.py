"""Finds the links that are identical in several limbs, so that their parameters can be tied."""

from collections.abc import Sequence

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.identification.links import FittedLink
from mb_dynamics.model.spatial import Z_AXIS, frame_along
from mb_dynamics.solver.system import System

_ALIKE = 2e-3  # a relative tolerance, since CAD rounds identical parts differently


def tied_link_groups(links: Sequence[FittedLink], system: System) -> list[list[FittedLink]]:
    """Group the links that are identical relative to their joints, whatever their frames.

    The links of a group get corresponding axes, so that the same z changes them all alike.
    """
    groups: list[list[FittedLink]] = []
    for link in links:
        for group in groups:
            if all(_in_parallel(link, other, system) for other in group) and (
                aligned := _aligned_with(group[0], link, system)
            ):
                group.append(aligned)
                break
        else:
            groups.append([link])
    return groups


def _in_parallel(link: FittedLink, other: FittedLink, system: System) -> bool:
    """Links in series belong to the same limb, and are never tied."""
    return not (system.supports[link.body, other.body] or system.supports[other.body, link.body])


def _aligned_with(first: FittedLink, link: FittedLink, system: System) -> FittedLink | None:
    """Return `link` with axes that correspond to those of `first`, if the two are identical."""
    slides, actuated = system.tree.slides, system.mechanism.actuated
    roles = {(slides[each.body], each.body in actuated) for each in (first, link)}
    if len(roles) > 1 or ((first.prior_stds > 0) != (link.prior_stds > 0)).any():
        return None
    for frame in _frames(link):
        rotation = frame @ _frames(first)[0].T
        if _matches(first, link, rotation, system.size):
            return link._replace(axes=rotation @ first.axes, prior_stds=first.prior_stds)
    return None


def _frames(link: FittedLink) -> list[Floats]:
    """Return two frames, with ±z along the joint's axis and x towards the centre of mass. Failing
    that, x follows a principal axis, or the link's own axes if it is symmetric about the joint."""
    inertia, own = link.described, link.pose.rotation.T
    moments, principal = np.linalg.eigh(inertia.rotational[:2, :2])
    hints = [inertia.center]
    if moments[1] - moments[0] > _ALIKE * moments[1]:
        hints.append(np.append(principal[:, 0], 0.0))
    return [frame_along(sign * Z_AXIS, *hints, *own) for sign in (1.0, -1.0)]


def _matches(first: FittedLink, link: FittedLink, rotation: Floats, size: float) -> bool:
    """A joint's origin may lie anywhere along its axis, so that offset is not compared."""
    a, b = first.described, link.described
    return bool(
        abs(a.mass - b.mass) <= _ALIKE * a.mass
        and np.abs(rotation @ a.center - b.center)[:2].max() <= _ALIKE * size
        and np.abs(rotation @ a.rotational @ rotation.T - b.rotational).max()
        <= _ALIKE * a.rotational.max()
    )
