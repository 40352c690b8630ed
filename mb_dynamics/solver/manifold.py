"""Getting onto the closed configurations of a mechanism, and about on them."""

from collections.abc import Callable

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.solver.sparse import SparseMatrix, is_sparse
from mb_dynamics.solver.system import CLOSED, Configuration, least_squares

_ROUNDING_MISFIT = 1e-14
_LONGEST_STEP = 0.5
_ESCAPES = 20


def close(configuration: Configuration) -> Configuration:
    """The least misfit near `configuration`, by Levenberg-Marquardt steps.

    The damping follows the misfit, which keeps the convergence quadratic although redundant
    constraints make the Jacobian rank-deficient.
    """
    caution = 0.1
    for _ in range(200):
        if configuration.residual_norm < _ROUNDING_MISFIT:
            break
        step_with = _damped_steps(configuration)
        for _ in range(12 if configuration.residual_norm > CLOSED else 1):
            step = step_with(caution * configuration.residual_norm)
            trial = configuration.stepped(step / max(1.0, np.abs(step).max() / _LONGEST_STEP))
            if trial.residual_norm < configuration.residual_norm:
                break
            caution *= 4
        if trial.residual_norm > configuration.residual_norm * (
            1 - (1e-3 if configuration.is_closed else 1e-6)
        ):
            break
        configuration, caution = trial, max(caution / 4, 1e-6)
    return configuration


def _damped_steps(configuration: Configuration) -> Callable[[float], Floats]:
    """The step towards closure for any damping. It hardly heeds negligible singular values."""
    jacobian, residual, blind = (
        configuration.jacobian,
        configuration.residual,
        0.3 * configuration.system.negligible,
    )
    if not is_sparse(jacobian):
        left, values, right = np.linalg.svd(jacobian, full_matrices=False)
        descent = -values * (values > blind) * (residual @ left)
        return lambda damping: descent / (values**2 + damping) @ right
    sparse = SparseMatrix(jacobian)
    return lambda damping: sparse.damped_solution(-residual, max(damping**0.5, blind))


def along_closure(configuration: Configuration, way: Floats) -> Floats:
    """The part of a change of joint positions that keeps the loops closed, to first order."""
    jacobian, system = configuration.jacobian, configuration.system
    if len(jacobian) > system.joint_count / 2:
        tangents, _ = np.linalg.qr(configuration.tangents * system.joint_scale[:, None])
        return np.asarray(tangents @ (way @ tangents))
    # A long chain has far fewer normals than tangents.
    _, values, right = np.linalg.svd(jacobian, full_matrices=False)
    normals, _ = np.linalg.qr((right[values > system.negligible] / system.joint_scale).T)
    return np.asarray(way - normals @ (way @ normals))


def wander(
    configuration: Configuration, random: np.random.Generator, length: float
) -> Configuration:
    """A closed configuration about `length` away in a random direction; nearer, if that fails."""
    direction = configuration.tangents @ random.normal(size=configuration.tangents.shape[1])
    if not direction.any():
        return configuration
    for halvings in range(8):
        step = direction * (length / 2**halvings / np.abs(direction).max())
        aimed = configuration.stepped(step)
        reached = close(aimed)
        # A long way back to closure may end on another branch.
        correction = np.abs(aimed.step_to(reached.positions)).max()
        if reached.is_closed and correction < 0.25 * np.abs(step).max():
            return reached
    if not reached.is_closed:
        return configuration
    # From a singular configuration most directions are on no branch, and closing leads back to it.
    is_back = np.abs(configuration.step_to(reached.positions)).max() < 0.1 * np.abs(step).max()
    for _ in range(_ESCAPES if is_back and not is_sparse(configuration.jacobian) else 0):
        direction = configuration.tangents @ random.normal(size=configuration.tangents.shape[1])
        if escaped := _closed_across(configuration, direction, length):
            return escaped
    return reached


def _closed_across(start: Configuration, direction: Floats, length: float) -> Configuration | None:
    """Step `length` along `direction`, and close the loops by moving across it only."""
    configuration = start.stepped(direction * (length / np.abs(direction).max()))
    across = np.eye(len(direction)) - np.outer(direction, direction) / (direction @ direction)
    for _ in range(20):
        step = least_squares(configuration.jacobian @ across, -configuration.residual)
        configuration = configuration.stepped(step / max(1.0, np.abs(step).max() / length))
        if configuration.residual_norm < _ROUNDING_MISFIT:
            break
    is_near = np.abs(start.step_to(configuration.positions)).max() < 10 * length
    return configuration if is_near and configuration.is_closed else None
