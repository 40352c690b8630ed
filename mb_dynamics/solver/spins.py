"""What an idle spin means for the efforts.

A balanced body that spins freely keeps the momentum it has about its axis: none, from rest. It
then loads the mechanism exactly as would a body with no inertia about that axis, however that
one is turned. So feedforward removes that inertia and may lock the spin.
"""

import numpy as np
from numpy.typing import NDArray

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.spatial import Inertia, skew
from mb_dynamics.solver.freedoms import Freedoms, joints_in
from mb_dynamics.solver.system import null_space

# An imbalance that is nothing, and one that is only named for want of a greater.
_BALANCED, _ROUNDED = 1e-9, 1e-4
_CHIEF_SHARE = 0.05


def spin_axes(freedoms: Freedoms) -> list[Floats]:
    """For each moving body, the (3, count) axes about which it spins idly, in its own frame."""
    configuration = freedoms.configuration
    bodies = list(range(configuration.system.joint_count))
    if not freedoms.idle.size:
        return [np.zeros((3, 0)) for _ in bodies]
    _, angular = configuration.twists(bodies, configuration.centers[:-1])
    spins = configuration.bodies.rotation[:-1].swapaxes(1, 2) @ angular @ freedoms.idle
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
    """The joints whose idle motion bears on the efforts, through imbalance, friction or gearing.

    Only the chief ones: not those that a spin merely carries or stirs.
    """
    if not freedoms.idle.size:
        return []
    system, shares = freedoms.configuration.system, np.linalg.norm(freedoms.idle, axis=1)
    tree, is_coupled = system.tree, system.constraints.weights.any(axis=0)
    resisted = (tree.damping + tree.friction + tree.stiffness + tree.rotor_inertia > 0) | is_coupled
    imbalance = _imbalance(freedoms)
    inexact = (imbalance > _ROUNDED) | (resisted & (shares > 1e-6)) | _geared_spinners(freedoms)
    if not inexact.any():
        inexact = imbalance > _BALANCED
    inexact &= shares >= _CHIEF_SHARE * shares[inexact].max(initial=0.0)
    return joints_in(freedoms.configuration, inexact[:, None].astype(float))


def spinning_joints(freedoms: Freedoms) -> list[str]:
    """Those that take part in idle spins, but for the slight sway that an imbalance adds."""
    shares = np.linalg.norm(freedoms.idle, axis=1, keepdims=True)
    return joints_in(freedoms.configuration, shares * (shares > _CHIEF_SHARE * shares.max()))


def _imbalance(freedoms: Freedoms) -> Floats:
    """How far each body is from being symmetric about its spin, without units."""
    configuration = freedoms.configuration
    system, tree = configuration.system, configuration.system.tree
    linear, _ = configuration.twists(list(range(system.joint_count)), configuration.centers[:-1])
    travel = np.linalg.norm(linear @ freedoms.idle, axis=(1, 2)) / system.size
    imbalance: Floats = travel * (tree.mass[:-1] > 0)
    for body, axes in enumerate(spin_axes(freedoms)):
        if (inertia := tree.inertia[body]).any():
            unevenness = (np.abs(c @ inertia - inertia @ c).max() for c in map(skew, axes.T))
            is_gimbal = axes.shape[1] == 2  # whose axes precess
            worst = max(unevenness, default=0.0) / np.abs(inertia).max()
            imbalance[body] = max(imbalance[body], worst, float(is_gimbal))
    return imbalance


def _geared_spinners(freedoms: Freedoms) -> NDArray[np.bool_]:
    """The bodies that spin, unless idle motion can keep them all still whatever else moves."""
    configuration, tree = freedoms.configuration, freedoms.configuration.system.tree
    _, angular = configuration.twists(
        list(range(configuration.system.joint_count)), configuration.centers[:-1]
    )
    rows = [
        (configuration.bodies.rotation[body] @ axes).T @ angular[body]
        if np.trace(axes.T @ tree.inertia[body] @ axes) > 1e-9 * tree.inertia[body].max()
        else angular[body][:0]
        for body, axes in enumerate(spin_axes(freedoms))
    ]
    spins = np.vstack(rows)
    # Combinations of spins that no idle motion changes, and that other motions do.
    tied = null_space((spins @ freedoms.idle).T)
    is_geared = np.linalg.norm(tied @ (tied.T @ spins @ configuration.tangents), axis=1) > 1e-7
    owners = np.repeat(np.arange(len(rows)), [len(own) for own in rows])
    return np.isin(np.arange(len(rows)), owners[is_geared])
