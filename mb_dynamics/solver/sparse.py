"""Linear algebra for the sparse constraint Jacobians of mechanisms with many loops.

Nothing here forms JᵀJ, which would lose the small singular values that ranks depend on.
"""

from collections.abc import Callable

import numpy as np

from mb_dynamics.core.arrays import Floats

# A dense decomposition is faster for matrices that are smaller or denser than this.
_MIN_SIZE, _MAX_DENSITY = 120, 0.1
_FIRST_WIDTH = 8


def is_sparse(matrix: Floats) -> bool:
    is_large = min(matrix.shape) >= _MIN_SIZE
    return is_large and bool(np.count_nonzero(matrix) < _MAX_DENSITY * matrix.size)


class SparseMatrix:
    def __init__(self, matrix: Floats) -> None:
        from scipy.sparse import coo_matrix  # slow to import, and most robots do without it

        indices = np.divmod(np.flatnonzero(matrix != 0), matrix.shape[1])
        self._matrix = coo_matrix((matrix[indices], indices), matrix.shape)

    def damped_solution(self, target: Floats, damping: float) -> Floats:
        """Return the x that minimizes |J x - target|² + |damping · x|²."""
        return self._solver(damping)(target, np.zeros(self._matrix.shape[1]))

    def null_space(self, negligible: float) -> Floats | None:
        """Find the null space by block inverse iteration; None if it is too wide to gain by it."""
        (rows, columns), random = self._matrix.shape, np.random.default_rng(0)
        solve = self._solver(negligible)
        width = max(columns - rows, 0) + _FIRST_WIDTH
        while width <= min(rows, columns // 2):
            basis = random.normal(size=(columns, width))
            for _ in range(4):
                basis, _ = np.linalg.qr(solve(np.zeros((rows, width)), basis))
            _, values, directions = np.linalg.svd(self._matrix @ basis, full_matrices=False)
            # Each iteration has reduced the error of the basis by at least this ratio squared.
            if values[0] > 30 * negligible:
                return np.asarray(basis @ directions[values <= negligible].T)
            width *= 3
        return None

    def _solver(self, damping: float) -> Callable[[Floats, Floats], Floats]:
        """Return a function of b and c that solves (JᵀJ + damping² I) x = Jᵀb - damping · c."""
        from scipy.sparse import csc_matrix
        from scipy.sparse.linalg import splu

        matrix, (rows, columns) = self._matrix, self._matrix.shape
        # The augmented system [[damping I, J], [Jᵀ, -damping I]].
        diagonal, shifted = np.arange(rows + columns), rows + matrix.col
        entries = np.r_[np.where(diagonal < rows, damping, -damping), matrix.data, matrix.data]
        indices = np.r_[diagonal, matrix.row, shifted], np.r_[diagonal, shifted, matrix.row]
        factors = splu(csc_matrix((entries, indices)))
        return lambda upper, lower: factors.solve(np.concatenate([upper, lower]))[rows:]
