"""Newton's and Euler's equations for each link, fixed ones too."""

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.mechanism import LinkFrame
from mb_dynamics.model.spatial import Inertia
from mb_dynamics.solver.idle import idle_axes
from mb_dynamics.solver.kinematics import Bodies
from mb_dynamics.solver.robot import Robot

# Where each entry of a payload's inertia matrix stands among its parameters.
_INERTIA = [[4, 5, 6], [5, 7, 8], [6, 8, 9]]


def cross(a: Floats, b: Floats) -> Floats:
    """As `np.cross`, which takes several times as long on small arrays."""
    one, two = (1, 2, 0), (2, 0, 1)
    return np.asarray(a.take(one, -1) * b.take(two, -1) - a.take(two, -1) * b.take(one, -1))


def turned(rotations: Floats, vectors: Floats) -> Floats:
    return np.asarray((rotations @ vectors[..., None])[..., 0])


def about(points: Floats, wrenches: Floats) -> Floats:
    """Wrenches about the origin, as they are about these points."""
    forces, moments = wrenches[..., :3], wrenches[..., 3:]
    return np.concatenate([forces, moments - cross(points, forces)], axis=-1)


class LinkWrenches:
    """What each of the description's links needs from its joints, in order to move as it does."""

    def __init__(self, robot: Robot) -> None:
        mechanism, system = robot.mechanism, robot.system
        sites = [system.sites.of(LinkFrame(link)) for link in mechanism.links]
        spins = [*idle_axes(robot.freedoms), np.zeros((3, 0))]
        parts = []
        for inertia, (body, pose) in zip(mechanism.links.values(), sites, strict=True):
            whole = Inertia(0.0, system.tree.center[body], system.tree.inertia[body])
            parts.append(_without_spin(inertia.moved(pose), whole, spins[body]))
        self._task = list(mechanism.links).index(mechanism.task.link) if mechanism.task else 0
        self._task_pose = sites[self._task].pose
        self._gravity = mechanism.gravity
        # The payload is one more part, and the last.
        parts.append(Inertia())
        self._bodies = [site.body for site in (*sites, sites[self._task])]
        self._masses = np.array([part.mass for part in parts], dtype=float)
        self._centers = np.array([part.center for part in parts])
        self._inertias = np.array([part.rotational for part in parts])

    def __call__(self, bodies: Bodies, wrench: Floats, payload: Floats) -> Floats:
        """(links, 6), about the root's origin. `payload` is as `Payload.parameters`."""
        masses, centers, inertias = self._masses.copy(), self._centers.copy(), self._inertias.copy()
        carried = Inertia(payload[0], payload[1:4], payload.take(_INERTIA)).moved(self._task_pose)
        masses[-1], centers[-1], inertias[-1] = carried.mass, carried.center, carried.rotational

        rotation, origin, spin, _, spin_rate, acceleration = (part[self._bodies] for part in bodies)
        lever = turned(rotation, centers)
        inertias = rotation @ inertias @ rotation.swapaxes(1, 2)
        swing = cross(spin_rate, lever) + cross(spin, cross(spin, lever))
        forces = masses[:, None] * (acceleration + swing - self._gravity)
        moments = turned(inertias, spin_rate) + cross(spin, turned(inertias, spin))
        needed = about(-origin - lever, np.hstack([forces, moments]))

        task_origin = origin[-1] + rotation[-1] @ self._task_pose.position
        needed[self._task] += needed[-1] - about(-task_origin, wrench)
        return needed[:-1]


def _without_spin(part: Inertia, whole: Inertia, axes: Floats) -> Inertia:
    """A link's share of `spins.without_spin` of the body that it is a part of."""
    if not axes.size:
        return part
    momenta = whole.rotational @ axes
    idle_part = axes @ np.linalg.pinv(axes.T @ momenta) @ momenta.T
    return Inertia(part.mass, part.center, part.rotational - part.about(whole.center) @ idle_part)
