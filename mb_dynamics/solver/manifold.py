"""Projection onto the constraint manifold g(q) = 0, and motion along it."""

from collections.abc import Callable

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.solver.sparse import SparseMatrix, is_sparse
from mb_dynamics.solver.system import CLOSED, Configuration, least_squares

_CONVERGED = 1e-14
_MAX_STEP = 0.5
_ESCAPE_ATTEMPTS = 20


def close_loops(configuration: Configuration) -> Configuration:
    """Close the loops as far as possible, by the Levenberg-Marquardt method.

    The damping is proportional to the residual norm. That keeps the convergence quadratic even
    though redundant constraints make the Jacobian rank-deficient. In a rough system the damping
    stays high, so that a gap due to rounding is left open and does not drag the joints far away.
    """
    damping = 0.1
    least_damping, enough_progress = (0.1, 0.05) if configuration.system.is_rough else (0.0, 1e-3)
    for _ in range(200):
        if configuration.residual_norm < _CONVERGED:
            break
        if configuration.is_closed:
            damping = max(damping, least_damping)
        step_with = _damped_steps(configuration)
        for _ in range(12 if configuration.residual_norm > CLOSED else 1):
            step = step_with(damping * configuration.residual_norm)
            trial = configuration.stepped(step / max(1.0, np.abs(step).max() / _MAX_STEP))
            if trial.residual_norm < configuration.residual_norm:
                break
            damping *= 4
        least_progress = enough_progress if configuration.is_closed else 1e-6
        if trial.residual_norm > configuration.residual_norm * (1 - least_progress):
            break
        configuration, damping = trial, max(damping / 4, 1e-6)
    return configuration


def _damped_steps(configuration: Configuration) -> Callable[[float], Floats]:
    """Return the step -(GᵀG + μ I)⁻¹ Gᵀ g as a function of μ, ignoring tiny singular values."""
    jacobian, residual = configuration.jacobian, configuration.residual
    cutoff = 0.3 * configuration.system.negligible
    if not is_sparse(jacobian):
        left, values, right = np.linalg.svd(jacobian, full_matrices=False)
        descent = -values * (values > cutoff) * (residual @ left)
        return lambda damping: descent / (values**2 + damping) @ right
    sparse = SparseMatrix(jacobian)
    return lambda damping: sparse.damped_solution(-residual, max(damping**0.5, cutoff))


def project_to_tangent(configuration: Configuration, displacement: Floats) -> Floats:
    """Project a displacement of the joints onto the tangent space of the manifold."""
    jacobian, system = configuration.jacobian, configuration.system
    if len(jacobian) > system.joint_count / 2:
        tangents, _ = np.linalg.qr(configuration.tangents * system.joint_scale[:, None])
        return np.asarray(tangents @ (displacement @ tangents))
    # For a long chain, the normal space is much smaller than the tangent space.
    _, values, right = np.linalg.svd(jacobian, full_matrices=False)
    normals, _ = np.linalg.qr((right[values > configuration.negligible] / system.joint_scale).T)
    return np.asarray(displacement - normals @ (displacement @ normals))


def random_neighbour(
    configuration: Configuration, random: np.random.Generator, length: float
) -> Configuration:
    """Return a closed configuration about `length` away in a random direction, or else nearer."""
    direction = configuration.tangents @ random.normal(size=configuration.tangents.shape[1])
    if not direction.any():
        return configuration
    for halvings in range(8):
        step = direction * (length / 2**halvings / np.abs(direction).max())
        predicted = configuration.stepped(step)
        corrected = close_loops(predicted)
        # A large correction may have ended on another branch.
        correction = np.abs(predicted.step_to(corrected.positions)).max()
        if corrected.is_closed and correction < 0.25 * np.abs(step).max():
            return corrected
    if not corrected.is_closed:
        return configuration
    # At a singularity most tangents belong to no branch, and the projection undoes the step.
    is_back = np.abs(configuration.step_to(corrected.positions)).max() < 0.1 * np.abs(step).max()
    for _ in range(_ESCAPE_ATTEMPTS if is_back and not is_sparse(configuration.jacobian) else 0):
        direction = configuration.tangents @ random.normal(size=configuration.tangents.shape[1])
        if escaped := _predict_and_correct(configuration, direction, length):
            return escaped
    return corrected


def _predict_and_correct(
    start: Configuration, direction: Floats, length: float
) -> Configuration | None:
    """Step by `length` along `direction`, and close the loops by Newton steps normal to it."""
    configuration = start.stepped(direction * (length / np.abs(direction).max()))
    projector = np.eye(len(direction)) - np.outer(direction, direction) / (direction @ direction)
    for _ in range(20):
        step = least_squares(configuration.jacobian @ projector, -configuration.residual)
        configuration = configuration.stepped(step / max(1.0, np.abs(step).max() / length))
        if configuration.residual_norm < _CONVERGED:
            break
    is_near = np.abs(start.step_to(configuration.positions)).max() < 10 * length
    return configuration if is_near and configuration.is_closed else None
