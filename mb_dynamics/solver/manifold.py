"""Getting onto the closed postures of a mechanism, and about on them."""

from collections.abc import Callable

import numpy as np

from mb_dynamics.arrays import Floats
from mb_dynamics.solver.sparse import SparseMatrix, is_sparse
from mb_dynamics.solver.system import CLOSED, Posture, least_squares

_ROUNDING_MISFIT = 1e-14
_LONGEST_STEP = 0.5
_ESCAPES = 20


def close(posture: Posture) -> Posture:
    """The least misfit near `posture`, by Levenberg-Marquardt steps.

    The damping follows the misfit, which keeps the convergence quadratic although redundant
    constraints make the Jacobian rank-deficient.
    """
    caution = 0.1
    for _ in range(200):
        if posture.misfit < _ROUNDING_MISFIT:
            break
        step_with = _damped_steps(posture)
        for _ in range(12 if posture.misfit > CLOSED else 1):
            step = step_with(caution * posture.misfit)
            trial = posture.stepped(step / max(1.0, np.abs(step).max() / _LONGEST_STEP))
            if trial.misfit < posture.misfit:
                break
            caution *= 4
        if trial.misfit > posture.misfit * (1 - (1e-3 if posture.is_closed else 1e-6)):
            break
        posture, caution = trial, max(caution / 4, 1e-6)
    return posture


def _damped_steps(posture: Posture) -> Callable[[float], Floats]:
    """The step towards closure for any damping. It hardly heeds negligible singular values."""
    jacobian, residual, blind = posture.jacobian, posture.residual, 0.3 * posture.system.negligible
    if not is_sparse(jacobian):
        left, values, right = np.linalg.svd(jacobian, full_matrices=False)
        descent = -values * (values > blind) * (residual @ left)
        return lambda damping: descent / (values**2 + damping) @ right
    sparse = SparseMatrix(jacobian)
    return lambda damping: sparse.damped_solution(-residual, max(damping**0.5, blind))


def along_closure(posture: Posture, way: Floats) -> Floats:
    """The part of a change of joint positions that keeps the loops closed, to first order."""
    jacobian, system = posture.jacobian, posture.system
    if len(jacobian) > system.joint_count / 2:
        tangents, _ = np.linalg.qr(posture.tangents * system.joint_scale[:, None])
        return np.asarray(tangents @ (way @ tangents))
    # A long chain has far fewer normals than tangents.
    _, values, right = np.linalg.svd(jacobian, full_matrices=False)
    normals, _ = np.linalg.qr((right[values > system.negligible] / system.joint_scale).T)
    return np.asarray(way - normals @ (way @ normals))


def wander(posture: Posture, random: np.random.Generator, length: float) -> Posture:
    """A closed posture about `length` away in a random direction; nearer, if that fails."""
    direction = posture.tangents @ random.normal(size=posture.tangents.shape[1])
    if not direction.any():
        return posture
    for halvings in range(8):
        step = direction * (length / 2**halvings / np.abs(direction).max())
        aimed = posture.stepped(step)
        reached = close(aimed)
        # A long way back to closure may end on another branch.
        correction = np.abs(aimed.step_to(reached.positions)).max()
        if reached.is_closed and correction < 0.25 * np.abs(step).max():
            return reached
    if not reached.is_closed:
        return posture
    # From a singular posture most directions are on no branch, and closing leads back to it.
    is_back = np.abs(posture.step_to(reached.positions)).max() < 0.1 * np.abs(step).max()
    for _ in range(_ESCAPES if is_back and not is_sparse(posture.jacobian) else 0):
        direction = posture.tangents @ random.normal(size=posture.tangents.shape[1])
        if escaped := _closed_across(posture, direction, length):
            return escaped
    return reached


def _closed_across(start: Posture, direction: Floats, length: float) -> Posture | None:
    """Step `length` along `direction`, and close the loops by moving across it only."""
    posture = start.stepped(direction * (length / np.abs(direction).max()))
    across = np.eye(len(direction)) - np.outer(direction, direction) / (direction @ direction)
    for _ in range(20):
        step = least_squares(posture.jacobian @ across, -posture.residual)
        posture = posture.stepped(step / max(1.0, np.abs(step).max() / length))
        if posture.misfit < _ROUNDING_MISFIT:
            break
    is_near = np.abs(start.step_to(posture.positions)).max() < 10 * length
    return posture if is_near and posture.is_closed else None
