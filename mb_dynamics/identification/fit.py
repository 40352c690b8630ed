"""The maximum a posteriori (MAP) estimate of the normalized parameters z and the efforts' delay.

It minimizes `‖Y θ(z) - τ - delay dτ/dt‖² + ‖z‖²`, with the residuals in units of their noise, by
Gauss-Newton steps on the normal equations.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mb_dynamics.core.arrays import Floats
from mb_dynamics.identification.equations import EFFORT, EFFORT_RATE, GRAVITY, Equations
from mb_dynamics.identification.parametrization import Parametrization
from mb_dynamics.identification.windows import OVERLAP

_DELAY_STD = 0.005  # seconds; the prior of the delay between efforts and positions
# The residual above the noise is model error, which averages out over at most this many rows.
_MODEL_ERROR_ROWS = 50
_RESOLUTION = 2e-5  # no recording is trusted to a finer fraction of the efforts
_OUTLIER, _LONGEST_STEP = 2.0, 3.0  # in prior standard deviations
_MOST_STEPS, _ROUNDS = 40, 3


class GramMatrices(NamedTuple):
    """All that a fit needs of each actuator's rows A, which have the weights W."""

    gram: Floats  # AᵀWA
    counts: Floats  # the trace of W
    noise: Floats  # the variance of a row that is due to white noise

    @classmethod
    def of(cls, equations: Equations, is_used: NDArray[np.bool_]) -> "GramMatrices":
        rows, windows = np.flatnonzero(is_used), equations.windows
        return cls(equations.gram(rows), windows.weights[rows].sum(axis=0), windows.noise)

    def mean_squares(self, column: Floats) -> Floats:
        """Return each actuator's mean square of `A @ column`."""
        return np.asarray(np.maximum(self.gram @ column @ column, 0.0) / self.counts.clip(1))

    @property
    def efforts(self) -> Floats:
        """The mean square efforts. An actuator without rows gets the mean of all."""
        squares = self.gram[:, EFFORT, EFFORT]
        pooled = squares.sum() / self.counts.sum()
        return np.asarray(np.where(squares > 0, squares / self.counts.clip(1), pooled))

    def variances(self, residual: Floats) -> Floats:
        """Return the variance of a row's error, inflated for its correlation with other rows'."""
        noise, per_row = np.minimum(self.noise, residual), self.counts / _MODEL_ERROR_ROWS
        model_error = (residual - noise) * np.maximum(per_row, OVERLAP)
        return OVERLAP * noise + model_error + self.counts * _RESOLUTION**2 * self.efforts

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

    @property
    def error(self) -> float:
        """The mean square residual, relative to each actuator's efforts."""
        return float(np.mean(self.residual / self.data.efforts))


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


def fit(model: Parametrization, data: GramMatrices, start: Fit | None = None) -> Fit:
    """Return the MAP estimate, by iteratively reweighted least squares.

    Each round weights the actuators by their last residuals, and widens the prior of outliers,
    since a value that is wrong in the description may be very wrong.
    It begins at the description, or at `start`, a fit of the same model.
    """
    point, residual = np.append(0.0, model.start()), 0.03**2 * data.efforts
    prior_stds = np.ones_like(point)
    if start:
        point, residual = np.append(start.delay / _DELAY_STD, start.z), start.residual
        prior_stds = robust_stds(point)
    for _ in range(_ROUNDS):
        weights = 1 / np.where(data.counts > 0, data.variances(residual), np.inf)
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
        bounded, lowest = self._model.bounded, self._model.lowest
        free = len(point) - len(lowest)
        best, costs = point, [self.cost(point)]
        for _ in range(_MOST_STEPS):
            hessian, gradient = self.normal_equations(point)
            step = _bounded_step(hessian, gradient, bounded, lowest - bounded @ point[free:])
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


def _bounded_step(hessian: Floats, gradient: Floats, bounded: Floats, lowest: Floats) -> Floats:
    """Minimize the quadratic model, with `bounded @ s ≥ lowest` for the step's last entries s."""
    from scipy.linalg import solve_triangular  # slow to import
    from scipy.optimize import nnls

    # With very informative data, rounding in the Gram matrix can outweigh the prior's identity.
    upper = np.linalg.cholesky(hessian + np.diag(1e-12 * np.diag(hessian))).T
    target = solve_triangular(upper, -gradient, trans="T")
    if count := len(lowest):
        corner = upper[-count:, -count:] @ np.linalg.inv(bounded)
        above, _ = nnls(corner, target[-count:] - corner @ lowest, maxiter=100 * count)
        target[-count:] = corner @ (lowest + above)
    return np.asarray(solve_triangular(upper, target))
