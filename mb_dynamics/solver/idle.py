"""The effect of idle (passive) degrees of freedom, such as a rod's spin, on the efforts.

A balanced body that spins freely conserves its angular momentum about the spin axis, which is zero
if it starts at rest. It then loads the mechanism exactly like a body with no inertia about that
axis, whatever its spin angle. So the feedforward removes that inertia and may lock the spin.
"""

import numpy as np
from numpy.typing import NDArray

from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.spatial import Inertia, skew
from mb_dynamics.solver.freedoms import Freedoms, joints_in
from mb_dynamics.solver.system import null_space

# An imbalance below the first value is none. One below the second may be due to rounding, and is
# reported only if nothing else is.
_BALANCED, _ROUNDED = 1e-9, 1e-4
# Joints that take a smaller part in an idle motion, relative to the largest, are not named.
_MIN_PARTICIPATION = 0.05


def idle_axes(freedoms: Freedoms) -> list[Floats]:
    """Return the (3, count) idle rotation axes of each moving body, in its own frame."""
    configuration = freedoms.configuration
    if not freedoms.idle.size:
        return [np.zeros((3, 0)) for _ in configuration.positions]
    _, angular = configuration.center_jacobians
    spins = configuration.bodies.rotation[:-1].swapaxes(1, 2) @ angular @ freedoms.idle
    axes, rates, _ = np.linalg.svd(spins, full_matrices=False)
    return [own[:, rate > 1e-6] for own, rate in zip(axes, rates, strict=True)]


def without_idle_inertia(inertia: Inertia, axes: Floats) -> Inertia:
    """Return the effective inertia I - I A (Aᵀ I A)⁺ Aᵀ I of a body that is free about axes A."""
    if not axes.size:
        return inertia
    momenta = inertia.rotational @ axes
    spin_part = momenta @ np.linalg.pinv(axes.T @ momenta) @ momenta.T
    return Inertia(inertia.mass, inertia.center, inertia.rotational - spin_part)


def inexact_spins(freedoms: Freedoms) -> list[str]:
    """Return the main joints whose idle motion affects efforts by imbalance, losses or gearing."""
    if not freedoms.idle.size:
        return []
    system, norms = freedoms.configuration.system, np.linalg.norm(freedoms.idle, axis=1)
    tree, is_coupled = system.tree, system.constraints.weights.any(axis=0)
    resisted = (tree.damping + tree.friction + tree.stiffness + tree.rotor_inertia > 0) | is_coupled
    imbalance = _imbalance(freedoms)
    inexact = (imbalance > _ROUNDED) | (resisted & (norms > 1e-6)) | _geared_bodies(freedoms)
    if not inexact.any():
        inexact = imbalance > _BALANCED
    inexact &= norms >= _MIN_PARTICIPATION * norms[inexact].max(initial=0.0)
    return joints_in(freedoms.configuration, inexact[:, None].astype(float))


def chief_idle_joints(freedoms: Freedoms) -> list[str]:
    """Return the joints of the idle motions, except those that only an imbalance moves."""
    norms = np.linalg.norm(freedoms.idle, axis=1, keepdims=True)
    return joints_in(freedoms.configuration, norms * (norms > _MIN_PARTICIPATION * norms.max()))


def _imbalance(freedoms: Freedoms) -> Floats:
    """Return a dimensionless measure of each body's asymmetry about its idle axes."""
    configuration = freedoms.configuration
    system, tree = configuration.system, configuration.system.tree
    linear, _ = configuration.center_jacobians
    travel = np.linalg.norm(linear @ freedoms.idle, axis=(1, 2)) / system.size
    imbalance: Floats = travel * (tree.mass[:-1] > 0)
    for body, axes in enumerate(idle_axes(freedoms)):
        if (inertia := tree.inertia[body]).any():
            asymmetry = (np.abs(c @ inertia - inertia @ c).max() for c in map(skew, axes.T))
            is_gimbal = axes.shape[1] == 2  # two idle axes precess
            worst = max(asymmetry, default=0.0) / np.abs(inertia).max()
            imbalance[body] = max(imbalance[body], worst, float(is_gimbal))
    return imbalance


def _geared_bodies(freedoms: Freedoms) -> NDArray[np.bool_]:
    """Return a mask of the bodies whose spin the idle motions cannot always keep at zero."""
    configuration, tree = freedoms.configuration, freedoms.configuration.system.tree
    _, angular = configuration.center_jacobians
    rows = [
        (configuration.bodies.rotation[body] @ axes).T @ angular[body]
        if np.trace(axes.T @ tree.inertia[body] @ axes) > 1e-9 * tree.inertia[body].max()
        else angular[body][:0]
        for body, axes in enumerate(idle_axes(freedoms))
    ]
    spins = np.vstack(rows)
    # Find the combinations of spin rates that no idle motion changes, but other motions do.
    tied = null_space((spins @ freedoms.idle).T)
    is_geared = np.linalg.norm(tied @ (tied.T @ spins @ configuration.tangents), axis=1) > 1e-7
    owners = np.repeat(np.arange(len(rows)), [len(own) for own in rows])
    return np.isin(np.arange(len(rows)), owners[is_geared])
