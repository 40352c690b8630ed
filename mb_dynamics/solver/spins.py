"""What an idle spin means for the efforts.

A balanced body that spins freely keeps the momentum it has about its axis: none, from rest. It
then loads the mechanism exactly as would a body with no inertia about that axis, however that
one is turned. So feedforward removes that inertia and may lock the spin.
"""

import numpy as np
from numpy.typing import NDArray

from mb_dynamics.arrays import Floats
from mb_dynamics.model.spatial import Inertia, skew
from mb_dynamics.solver.freedoms import Freedoms, joints_in
from mb_dynamics.solver.system import rank


def spin_axes(freedoms: Freedoms) -> list[Floats]:
    """For each moving body, the (3, count) axes about which it spins idly, in its own frame."""
    posture = freedoms.posture
    bodies = list(range(posture.system.joint_count))
    if not freedoms.idle.size:
        return [np.zeros((3, 0)) for _ in bodies]
    _, angular = posture.twists(bodies, posture.centers[:-1])
    spins = posture.bodies.rotation[:-1].swapaxes(1, 2) @ angular @ freedoms.idle
    axes, rates, _ = np.linalg.svd(spins, full_matrices=False)
    return [axes[body][:, rates[body] > 1e-6] for body in bodies]


def without_spin(inertia: Inertia, axes: Floats) -> Inertia:
    """The body as it acts when it has no momentum about these axes."""
    if not axes.size:
        return inertia
    momenta = inertia.rotational @ axes
    spin_part = momenta @ np.linalg.pinv(axes.T @ momenta) @ momenta.T
    return Inertia(inertia.mass, inertia.center, inertia.rotational - spin_part)


def inexact_spins(freedoms: Freedoms) -> list[str]:
    """The joints whose idle motion bears on the efforts, through imbalance, friction or gearing."""
    if not freedoms.idle.size:
        return []
    posture = freedoms.posture
    system, tree = posture.system, posture.system.tree
    linear, _ = posture.twists(list(range(system.joint_count)), posture.centers[:-1])
    inexact = tree.mass[:-1] * np.linalg.norm(linear @ freedoms.idle, axis=(1, 2)) > (
        1e-9 * tree.mass[:-1] * system.size
    )
    for body, axes in enumerate(spin_axes(freedoms)):
        inertia = tree.inertia[body]
        inexact[body] |= axes.shape[1] == 2 and inertia.any()  # a gimbal, whose axes precess
        for cross in map(skew, axes.T):
            inexact[body] |= np.abs(cross @ inertia - inertia @ cross).max() > 1e-9 * inertia.max()
    inexact |= _geared_spinners(freedoms)
    resisted = (
        tree.damping + tree.friction + tree.stiffness + tree.rotor_inertia > 0
    ) | system.constraints.weights.any(axis=0)
    inexact |= resisted & (np.linalg.norm(freedoms.idle, axis=1) > 1e-6)
    return joints_in(posture, inexact[:, None].astype(float))


def _geared_spinners(freedoms: Freedoms) -> NDArray[np.bool_]:
    """The bodies that spin, unless idle motion can keep them all still whatever else moves."""
    posture, tree = freedoms.posture, freedoms.posture.system.tree
    _, angular = posture.twists(list(range(posture.system.joint_count)), posture.centers[:-1])
    rows = [
        (posture.bodies.rotation[body] @ axes).T @ angular[body]
        if np.trace(axes.T @ tree.inertia[body] @ axes) > 1e-9 * tree.inertia[body].max()
        else angular[body][:0]
        for body, axes in enumerate(spin_axes(freedoms))
    ]
    spins = np.vstack(rows)
    is_geared = rank(spins @ posture.tangents) > rank(spins @ freedoms.idle)
    return np.array([is_geared and len(own) > 0 for own in rows])
