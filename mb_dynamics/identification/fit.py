"""The maximum a posteriori (MAP) estimate of the normalized parameters z and the efforts' delay.

It minimizes `‖Y θ(z) - τ - delay dτ/dt‖² + ‖z‖²`, with the residuals in units of their noise, by
Gauss-Newton steps on the normal equations.
"""

from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.identification.equations import EFFORT, EFFORT_RATE, GRAVITY, OVERLAP
from mb_dynamics.identification.parametrization import Parametrization

_DELAY_STD = 0.005  # seconds; the prior of the delay between efforts and positions
# The residual above the noise is model error, which averages out over at most this many rows.
_MODEL_ERROR_ROWS = 50
_RESOLUTION = 2e-5  # no recording is trusted to a finer fraction of the efforts
_OUTLIER, _LONGEST_STEP = 2.0, 3.0  # in prior standard deviations
_MOST_STEPS, _ROUNDS = 40, 3


class GramMatrices(NamedTuple):
    """All that a fit needs of each actuator's training rows A, which have the weights W."""

    gram: Floats  # AᵀWA
    counts: Floats  # the trace of W
    noise: Floats  # the variance of a row that is due to white noise

    def mean_squares(self, column: Floats) -> Floats:
        """Return each actuator's mean square of `A @ column`."""
        return np.asarray(np.maximum(self.gram @ column @ column, 0.0) / self.counts.clip(1))

    @property
    def efforts(self) -> Floats:
        """The mean square efforts. An actuator without rows gets the mean of all."""
        squares = self.gram[:, EFFORT, EFFORT]
        pooled = squares.sum() / self.counts.sum()
        return np.asarray(np.where(squares > 0, squares / self.counts.clip(1), pooled))

    def sizes(self) -> Floats:
        """Return the value of each parameter that would alone explain an actuator's efforts."""
        squares = np.diagonal(self.gram, axis1=1, axis2=2)[:, :GRAVITY]
        return scales_of(squares / (self.efforts * self.counts.clip(1))[:, None])


class Fit(NamedTuple):
    model: Parametrization
    data: GramMatrices
    z: Floats
    delay: float  # how late the efforts were recorded, beyond what the rows already allow for
    covariance: Floats  # the posterior's, of z
    residual: Floats  # the mean square for each actuator

    @property
    def parameters(self) -> Floats:
        return self.model.parameters(self.z)


def scales_of(relative_squares: Floats) -> Floats:
    """Return 1 / (each parameter's largest RMS effect on any actuator, relative to its efforts)."""
    largest = np.sqrt(relative_squares.max(axis=0))
    return np.asarray(np.divide(1.0, largest, np.full_like(largest, np.inf), where=largest > 1e-9))


def padded(parameters: Floats) -> Floats:
    """Return the vector c for which `row @ c` is Y θ."""
    return np.append(parameters, np.zeros(-GRAVITY))


def residual_column(parameters: Floats, delay: float) -> Floats:
    """Return the vector c for which `row @ c` is the model's effort minus the recorded one."""
    column = padded(parameters)
    column[EFFORT], column[EFFORT_RATE] = -1.0, -delay
    return column


def robust_stds(z: Floats) -> Floats:
    """Return prior standard deviations that grow for outliers, which makes the prior robust."""
    return np.maximum(1.0, np.abs(z) / _OUTLIER)


def fit(model: Parametrization, data: GramMatrices) -> Fit:
    """Return the MAP estimate, by iteratively reweighted least squares.

    Each round weights the actuators by their last residuals, and widens the prior of outliers,
    since a value that is wrong in the description may be very wrong.
    """
    point, residual = np.append(0.0, model.start()), 0.03**2 * data.efforts
    prior_stds = np.ones_like(point)
    for _ in range(_ROUNDS):
        noise = np.minimum(data.noise, residual)
        variance = OVERLAP * noise + data.counts * (
            (residual - noise) / _MODEL_ERROR_ROWS + _RESOLUTION**2 * data.efforts
        )
        weights = 1 / np.where(data.counts > 0, variance, np.inf)
        problem = _LeastSquares(model, np.tensordot(weights, data.gram, 1), prior_stds)
        point = problem.minimum(point)
        residual = data.mean_squares(problem.column(point))
        prior_stds = robust_stds(point)
    covariance = np.asarray(np.linalg.inv(problem.normal_equations(point)[0])[1:, 1:])
    return Fit(model, data, point[1:], point[0] * _DELAY_STD, covariance, residual)


class _LeastSquares:
    """The problem of one round. A point holds the normalized delay, followed by z."""

    def __init__(self, model: Parametrization, gram: Floats, prior_stds: Floats) -> None:
        self._model, self._gram, self._precisions = model, gram, prior_stds**-2

    def column(self, point: Floats) -> Floats:
        return residual_column(self._model.parameters(point[1:]), point[0] * _DELAY_STD)

    def cost(self, point: Floats) -> float:
        column = self.column(point)
        return float(column @ self._gram @ column + self._precisions @ point**2)

    def normal_equations(self, point: Floats) -> tuple[Floats, Floats]:
        """Return half of the cost's Gauss-Newton Hessian, and half of its gradient."""
        jacobian = np.pad(self._model.jacobian(point[1:]), ((0, -GRAVITY), (1, 0)))
        jacobian[EFFORT_RATE, 0] = -_DELAY_STD
        weighted = jacobian.T @ self._gram
        gradient = weighted @ self.column(point) + self._precisions * point
        return weighted @ jacobian + np.diag(self._precisions), gradient

    def minimum(self, point: Floats) -> Floats:
        """Descend with a nonmonotone line search, which suits the narrow, curved valley."""
        free = len(point) - len(self._model.lowest)
        best, costs = point, [self.cost(point)]
        for _ in range(_MOST_STEPS):
            hessian, gradient = self.normal_equations(point)
            step = _bounded_step(hessian, gradient, self._model.lowest - point[free:])
            if -gradient @ step < 1e-3:
                break
            step /= max(1.0, np.abs(step[:free]).max() / _LONGEST_STEP)
            for _ in range(20):
                if (cost := self.cost(point + step)) < max(costs[-4:]):
                    break
                step /= 2
            else:
                break
            point = point + step
            best = point if cost < min(costs) else best
            costs.append(cost)
        return best


def _bounded_step(hessian: Floats, gradient: Floats, lowest: Floats) -> Floats:
    """Minimize the quadratic model, with the last entries of the step bounded by `lowest`."""
    from scipy.linalg import solve_triangular  # slow to import
    from scipy.optimize import nnls

    # With very informative data, rounding in the Gram matrix can outweigh the prior's identity.
    upper = np.linalg.cholesky(hessian + np.diag(1e-12 * np.diag(hessian))).T
    target = solve_triangular(upper, -gradient, trans="T")
    if count := len(lowest):
        corner = upper[-count:, -count:]
        above, _ = nnls(corner, target[-count:] - corner @ lowest, maxiter=100 * count)
        target[-count:] = corner @ (lowest + above)
    return np.asarray(solve_triangular(upper, target))
