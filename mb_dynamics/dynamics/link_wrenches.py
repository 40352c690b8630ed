"""The Newton-Euler equations of each link, fixed ones too."""

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.mechanism import LinkFrame
from mb_dynamics.model.payload import PAYLOAD_INERTIA
from mb_dynamics.model.spatial import Inertia
from mb_dynamics.solver.idle import effective_inertias, idle_axes
from mb_dynamics.solver.kinematics import Bodies
from mb_dynamics.solver.robot import Robot


def rotated(rotations: Floats, vectors: Floats) -> Floats:
    return np.asarray(np.einsum("...ij,...j->...i", rotations, vectors))


def about(points: Floats, wrenches: Floats) -> Floats:
    """Shift wrenches from the origin to these points: m' = m − p × f."""
    forces, moments = wrenches[..., :3], wrenches[..., 3:]
    return np.concatenate([forces, moments - np.cross(points, forces)], axis=-1)


class LinkWrenches:
    """Computes the net wrench that each link of the description needs from its joints.

    Bodies that spin idly have the feedforward's inertias, unless the motion `includes_spins`.
    """

    def __init__(self, robot: Robot, includes_spins: bool = False) -> None:
        mechanism, system = robot.mechanism, robot.system
        sites = [system.sites.of(LinkFrame(link)) for link in mechanism.links]
        axes = [*idle_axes(robot.freedoms), np.zeros((3, 0))]
        tree, effective = system.tree, effective_inertias(robot.freedoms)
        parts = []
        for inertia, (body, pose) in zip(mechanism.links.values(), sites, strict=True):
            whole = Inertia(tree.mass[body], tree.center[body], tree.inertia[body])
            part = inertia.moved(pose)
            if axes[body].size and not includes_spins:
                part = _effective_part(part, whole, effective[body], axes[body])
            parts.append(part)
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
        """Return (rows, links, 6), about the root's origin. `payload` has `Payload.parameters`."""
        masses, centers, inertias = (
            np.repeat(part[None], len(bodies.position), axis=0)
            for part in (self._masses, self._centers, self._inertias)
        )
        axes, position = self._task_pose.rotation, self._task_pose.position
        masses[:, -1], centers[:, -1] = payload[:, 0], position + payload[:, 1:4] @ axes.T
        inertias[:, -1] = axes @ payload[:, PAYLOAD_INERTIA] @ axes.T

        rotation, origin, omega, _, alpha, acceleration = (part[:, self._bodies] for part in bodies)
        lever = rotated(rotation, centers)
        inertias = rotation @ inertias @ rotation.swapaxes(2, 3)
        relative = np.cross(alpha, lever) + np.cross(omega, np.cross(omega, lever))
        forces = masses[..., None] * (acceleration + relative - self._gravity)
        moments = rotated(inertias, alpha) + np.cross(omega, rotated(inertias, omega))
        needed = about(-origin - lever, np.concatenate([forces, moments], axis=2))

        task_origin = origin[:, -1] + rotation[:, -1] @ position
        wrench = np.broadcast_to(wrench, (len(origin), 6))
        needed[:, self._task] += needed[:, -1] - about(-task_origin, wrench)
        return needed[:, :-1]


def _effective_part(part: Inertia, whole: Inertia, effective: Inertia, axes: Floats) -> Inertia:
    """Return a link's part of the effective inertia of its body, which is idle about `axes`."""
    idle = axes @ axes.T
    # What the averaging of an unbalanced body changes is shared among its links by their mass.
    change = effective.rotational - whole.rotational + whole.rotational @ idle
    share = part.mass / whole.mass if whole.mass else 0.0
    rotational = part.rotational - part.about(whole.center) @ idle + share * change
    return Inertia(part.mass, part.center + effective.center - whole.center, rotational)
