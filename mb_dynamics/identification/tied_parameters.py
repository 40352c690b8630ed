"""Finds the links that identical limbs have in common."""

from collections.abc import Sequence

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.identification.links import FittedLink
from mb_dynamics.model.spatial import Z_AXIS, frame_along
from mb_dynamics.solver.system import System

# CAD rounds the numbers of identical parts differently.
_ALIKE = 2e-3


def twins_among(links: Sequence[FittedLink], system: System) -> list[list[FittedLink]]:
    """Groups of links that are alike as their joints see them, however their frames are turned.

    The links of a group get axes that correspond, so that one change means the same for all.
    """
    groups: list[list[FittedLink]] = []
    for link in links:
        for group in groups:
            if all(_side_by_side(link, other, system) for other in group) and (
                twin := _as_twin_of(group[0], link, system)
            ):
                group.append(twin)
                break
        else:
            groups.append([link])
    return groups


def _side_by_side(link: FittedLink, other: FittedLink, system: System) -> bool:
    """Parts in series belong to one limb."""
    return not (system.supports[link.body, other.body] or system.supports[other.body, link.body])


def _as_twin_of(first: FittedLink, link: FittedLink, system: System) -> FittedLink | None:
    roles = {
        (system.tree.slides[each.body], each.body in system.mechanism.actuated)
        for each in (first, link)
    }
    if len(roles) > 1 or ((first.doubts > 0) != (link.doubts > 0)).any():
        return None
    for frame in _frames(link):
        turn = frame @ _frames(first)[0].T
        if _matches(first, link, turn, system.size):
            return link._replace(axes=turn @ first.axes, doubts=first.doubts)
    return None


def _frames(link: FittedLink) -> list[Floats]:
    """With z along the joint's axis, either way, and x towards the centre of mass or else along a
    principal axis. The link's own axes serve if it is symmetric about the joint."""
    inertia, own = link.described, link.pose.rotation.T
    moments, principal = np.linalg.eigh(inertia.rotational[:2, :2])
    hints = [inertia.center]
    if moments[1] - moments[0] > _ALIKE * moments[1]:
        hints.append(np.append(principal[:, 0], 0.0))
    return [frame_along(way * Z_AXIS, *hints, *own) for way in (1.0, -1.0)]


def _matches(first: FittedLink, link: FittedLink, turn: Floats, size: float) -> bool:
    """A joint's origin may lie anywhere along its axis, so that offset is not compared."""
    a, b = first.described, link.described
    return bool(
        abs(a.mass - b.mass) <= _ALIKE * a.mass
        and np.abs(turn @ a.center - b.center)[:2].max() <= _ALIKE * size
        and np.abs(turn @ a.rotational @ turn.T - b.rotational).max() <= _ALIKE * a.rotational.max()
    )
