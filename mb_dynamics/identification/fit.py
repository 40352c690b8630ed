"""The most probable unknowns, given the description and the recording."""

from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.identification.equations import EFFORT, EFFORT_RATE, ROWS_PER_FACT, WEIGHT
from mb_dynamics.identification.unknowns import Unknowns

# In seconds: how far the efforts' stamps may be expected to be from the positions'.
_DELAY_DOUBT = 0.005
# What noise does not explain is a fault of the model, and does not average out beyond this.
_FACTS_IN_MISFIT = 50
# Of the efforts: what no recording is trusted to tell, however long and clean.
_FINEST = 2e-5
# In the unknowns' doubts.
_FAR, _LONGEST_STEP = 2.0, 3.0
_MOST_STEPS, _ROUNDS = 40, 3


class Evidence(NamedTuple):
    """Of the rows that are fitted, for each actuator."""

    products: Floats
    counts: Floats
    #: The variance of a row that is due to white noise.
    noise: Floats

    def mean_squares(self, column: Floats) -> Floats:
        """Of the rows times `column`."""
        return np.asarray(np.maximum(self.products @ column @ column, 0.0) / self.counts.clip(1))

    @property
    def efforts(self) -> Floats:
        """Mean squares; of all actuators together for one that has no rows."""
        squares = self.products[:, EFFORT, EFFORT]
        pooled = squares.sum() / self.counts.sum()
        return np.asarray(np.where(squares > 0, squares / self.counts.clip(1), pooled))

    def sizes(self) -> Floats:
        """The value of each parameter that would alone explain an actuator's efforts."""
        squares = np.diagonal(self.products, axis1=1, axis2=2)[:, :WEIGHT]
        return sizes_of(squares / (self.efforts * self.counts.clip(1))[:, None])


class Fit(NamedTuple):
    unknowns: Unknowns
    values: Floats
    #: By which the efforts were recorded later than they acted, beyond what the rows allow for.
    delay: float
    #: Of the values. Before the fit it was the identity.
    covariance: Floats
    #: The mean square that is left of each actuator's rows.
    misfit: Floats

    @property
    def parameters(self) -> Floats:
        return self.unknowns.parameters(self.values)


def sizes_of(relative_squares: Floats) -> Floats:
    """From each parameter's mean square effect, as a share of each actuator's efforts."""
    largest = np.sqrt(relative_squares.max(axis=0))
    return np.asarray(np.divide(1.0, largest, np.full_like(largest, np.inf), where=largest > 1e-9))


def misfit_column(parameters: Floats, delay: float) -> Floats:
    """What takes a row to the model's effort less the recorded one."""
    column = np.append(parameters, np.zeros(-WEIGHT))
    column[EFFORT], column[EFFORT_RATE] = -1.0, -delay
    return column


def widened(values: Floats) -> Floats:
    """The doubts of unknowns that have gone so far."""
    return np.maximum(1.0, np.abs(values) / _FAR)


def fit(unknowns: Unknowns, evidence: Evidence) -> Fit:
    """Each round weighs the actuators by what the last one left of their efforts.

    It also widens the doubt of an unknown that has gone far, since a description that is wrong
    at all may be very wrong.
    """
    point, misfit = np.append(0.0, unknowns.start()), 0.03**2 * evidence.efforts
    doubts = np.ones_like(point)
    for _ in range(_ROUNDS):
        noise = np.minimum(evidence.noise, misfit)
        variance = ROWS_PER_FACT * noise + evidence.counts * (
            (misfit - noise) / _FACTS_IN_MISFIT + _FINEST**2 * evidence.efforts
        )
        weights = 1 / np.where(evidence.counts > 0, variance, np.inf)
        problem = _LeastSquares(unknowns, np.tensordot(weights, evidence.products, 1), doubts)
        point = problem.minimum(point)
        misfit = evidence.mean_squares(problem.column(point))
        doubts = widened(point)
    covariance = np.asarray(np.linalg.inv(problem.linearised(point)[0])[1:, 1:])
    return Fit(unknowns, point[1:], point[0] * _DELAY_DOUBT, covariance, misfit)


class _LeastSquares:
    """Least squares over points, which are the delay and then the unknowns."""

    def __init__(self, unknowns: Unknowns, products: Floats, doubts: Floats) -> None:
        self._unknowns, self._products, self._pulls = unknowns, products, doubts**-2

    def column(self, point: Floats) -> Floats:
        return misfit_column(self._unknowns.parameters(point[1:]), point[0] * _DELAY_DOUBT)

    def cost(self, point: Floats) -> float:
        column = self.column(point)
        return float(column @ self._products @ column + self._pulls @ point**2)

    def linearised(self, point: Floats) -> tuple[Floats, Floats]:
        """Half of the cost's Hessian, after Gauss and Newton, and half of its gradient."""
        jacobian = np.pad(self._unknowns.jacobian(point[1:]), ((0, -WEIGHT), (1, 0)))
        jacobian[EFFORT_RATE, 0] = -_DELAY_DOUBT
        weighted = jacobian.T @ self._products
        gradient = weighted @ self.column(point) + self._pulls * point
        return weighted @ jacobian + np.diag(self._pulls), gradient

    def minimum(self, point: Floats) -> Floats:
        """The valley is narrow and curved, so a step need only beat the worst of the last few."""
        free = len(point) - len(self._unknowns.lowest)
        best, costs = point, [self.cost(point)]
        for _ in range(_MOST_STEPS):
            hessian, gradient = self.linearised(point)
            step = _bounded_step(hessian, gradient, self._unknowns.lowest - point[free:])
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
    """The minimum of the quadratic, with its last entries no lower than `lowest`."""
    from scipy.linalg import solve_triangular  # slow to import
    from scipy.optimize import nnls

    # Rounding in the products may outweigh the prior's unit, where the data says much.
    upper = np.linalg.cholesky(hessian + np.diag(1e-12 * np.diag(hessian))).T
    target = solve_triangular(upper, -gradient, trans="T")
    if count := len(lowest):
        corner = upper[-count:, -count:]
        above, _ = nnls(corner, target[-count:] - corner @ lowest, maxiter=100 * count)
        target[-count:] = corner @ (lowest + above)
    return np.asarray(solve_triangular(upper, target))
