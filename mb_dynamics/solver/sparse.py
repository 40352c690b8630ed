"""Linear algebra for the Jacobians of many loops, each of which has few of the joints.

Nothing here forms JᵀJ, which would lose the small singular values that ranks depend on.
"""

from collections.abc import Callable

import numpy as np

from mb_dynamics.core.arrays import Floats

# Smaller or fuller matrices are quicker to decompose as they are.
_FEWEST_ROWS_AND_COLUMNS, _MOST_FILLED = 120, 0.1
_FIRST_WIDTH = 8


def is_sparse(matrix: Floats) -> bool:
    is_large = min(matrix.shape) >= _FEWEST_ROWS_AND_COLUMNS
    return is_large and bool(np.count_nonzero(matrix) < _MOST_FILLED * matrix.size)


class SparseMatrix:
    def __init__(self, matrix: Floats) -> None:
        from scipy.sparse import coo_matrix  # slow to import, and most robots do without it

        places = np.divmod(np.flatnonzero(matrix != 0), matrix.shape[1])
        self._matrix = coo_matrix((matrix[places], places), matrix.shape)

    def damped_solution(self, target: Floats, damping: float) -> Floats:
        """The x that minimizes |matrix @ x - target|² + |damping · x|²."""
        return self._solver(damping)(target, np.zeros(self._matrix.shape[1]))

    def null_space(self, negligible: float) -> Floats | None:
        """By inverse iteration on ever more columns. None if it is too wide to gain by that."""
        (rows, columns), random = self._matrix.shape, np.random.default_rng(0)
        solve = self._solver(negligible)
        width = max(columns - rows, 0) + _FIRST_WIDTH
        while width <= min(rows, columns // 2):
            basis = random.normal(size=(columns, width))
            for _ in range(4):
                basis, _ = np.linalg.qr(solve(np.zeros((rows, width)), basis))
            _, values, directions = np.linalg.svd(self._matrix @ basis, full_matrices=False)
            # What the basis lacks has shrunk, each time, by the square of this ratio or more.
            if values[0] > 30 * negligible:
                return np.asarray(basis @ directions[values <= negligible].T)
            width *= 3
        return None

    def _solver(self, damping: float) -> Callable[[Floats, Floats], Floats]:
        """Takes b and c to the x with (JᵀJ + damping²) x = Jᵀb - damping · c."""
        from scipy.sparse import csc_matrix
        from scipy.sparse.linalg import splu

        matrix, (rows, columns) = self._matrix, self._matrix.shape
        # The blocks [[damping, J], [Jᵀ, -damping]].
        diagonal, beside = np.arange(rows + columns), rows + matrix.col
        entries = np.r_[np.where(diagonal < rows, damping, -damping), matrix.data, matrix.data]
        places = np.r_[diagonal, matrix.row, beside], np.r_[diagonal, beside, matrix.row]
        factors = splu(csc_matrix((entries, places)))
        return lambda upper, lower: factors.solve(np.concatenate([upper, lower]))[rows:]
