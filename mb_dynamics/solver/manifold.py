"""Getting onto the closed postures of a mechanism, and about on them."""

import numpy as np

from mb_dynamics.solver.system import CLOSED, Posture

_ROUNDING_MISFIT = 1e-14
_LONGEST_STEP = 0.5


def close(posture: Posture) -> Posture:
    """The least misfit near `posture`, by Levenberg-Marquardt steps.

    The damping follows the misfit, which keeps the convergence quadratic although redundant
    constraints make the Jacobian rank-deficient.
    """
    caution, blind = 0.1, 0.3 * posture.system.negligible
    for _ in range(200):
        if posture.misfit < _ROUNDING_MISFIT:
            break
        left, values, right = np.linalg.svd(posture.jacobian, full_matrices=False)
        descent = -values * (values > blind) * (posture.residual @ left)
        for _ in range(12 if posture.misfit > CLOSED else 1):
            step = descent / (values**2 + caution * posture.misfit) @ right
            trial = posture.stepped(step / max(1.0, np.abs(step).max() / _LONGEST_STEP))
            if trial.misfit < posture.misfit:
                break
            caution *= 4
        if trial.misfit > posture.misfit * (1 - 1e-6):
            break
        posture, caution = trial, max(caution / 4, 1e-6)
    return posture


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
    return reached if reached.is_closed else posture
