"""Least squares without branches, by the sparse factorization JᵀJ = L D Lᵀ, limbs before trunk.

The normal equations need no pivoting and no choice among redundant rows, so they fail only where
the mechanism itself is singular. They square the condition number, but near a singularity so does
the problem, since the rates depend on a pose that is itself ill-conditioned.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from mb_dynamics.compiler.symbolic.expressions import Expr, Exprs, Graph

#: The entries that are not zero, by the symbol of their column.
Sparse: TypeAlias = dict[Expr, Expr]


class Part(NamedTuple):
    """A block's rows of J and its unknowns. Only the trunk's unknowns appear in other blocks."""

    lanes: int
    unknowns: Sequence[Expr]
    rows: Sequence[Sparse]
    #: The rows of W J, for JᵀW J with a symmetric weight W.
    weighted_rows: Sequence[Sparse] | None = None


class _Pivot(NamedTuple):
    unknown: Expr
    inverse: Expr
    multipliers: Sparse


def accumulate(total: Sparse, row: Mapping[Expr, Expr], factor: Expr) -> None:
    for column, entry in row.items():
        term = entry * factor
        total[column] = total[column] + term if column in total else term


class NormalEquations:
    """The factors of JᵀJ. The first part is the trunk."""

    def __init__(self, graph: Graph, parts: Sequence[Part]) -> None:
        self._graph, self._parts = graph, parts
        #: For each unknown, its diagonal entry of JᵀJ, and its entry of D: the squared norm of the
        #: part of its column that is normal to the earlier ones. That vanishes at a singularity.
        self.diagonal: Sparse = {}
        self.pivots: Sparse = {}
        matrices = [_gram(part) for part in parts]
        for part, matrix in zip(parts, matrices, strict=True):
            self._gather(self.diagonal, part, {u: row[u] for u, row in matrix.items() if u in row})
        self._steps: list[list[_Pivot]] = [[] for _ in parts]
        for index in reversed(range(len(parts))):
            self._steps[index] = self._eliminate(matrices[index], parts[index].unknowns)
            if index:
                for unknown, row in matrices[index].items():
                    self._gather(matrices[0][unknown], parts[index], row)

    def least_squares(self, targets: Sequence[Sequence[Expr]]) -> Sparse:
        """Return the unknowns that minimize |J q − targets|, with the targets given by part."""
        sides: list[Sparse] = [{} for _ in self._parts]
        for side, part, values in zip(sides, self._parts, targets, strict=True):
            for row, value in zip(part.rows, values, strict=True):
                accumulate(side, row, value)
        return self.solve(sides)

    def solve(self, sides: Sequence[Sparse]) -> Sparse:
        """Return (JᵀJ)⁻¹ b, where b is the sum of the `sides` over all parts and lanes."""
        zero, sides = self._graph.zero, [dict(side) for side in sides]
        solution: Sparse = {}
        for index in reversed(range(len(sides))):
            for unknown, inverse, multipliers in self._steps[index]:
                value = sides[index].pop(unknown, zero)
                accumulate(sides[index], multipliers, -value)
                solution[unknown] = value * inverse
            if index:
                self._gather(sides[0], self._parts[index], sides[index])
        for steps in self._steps:
            for unknown, _, multipliers in reversed(steps):
                for other, multiplier in multipliers.items():
                    solution[unknown] -= multiplier * solution[other]
        return solution

    def inverse_form(self, row: Sparse) -> Expr:
        """Return rᵀ (JᵀJ)⁻¹ r in each lane, for a row over the trunk's unknowns."""
        total, row = self._graph.zero, dict(row)
        for unknown, inverse, multipliers in self._steps[0]:
            value = row.pop(unknown, self._graph.zero)
            accumulate(row, multipliers, -value)
            total += value * value * inverse
        return total

    def _gather(self, total: Sparse, part: Part, entries: Sparse) -> None:
        """Add a part's entries to `total`, summed over its lanes where the unknown is shared."""
        for unknown, entry in entries.items():
            own = entry if unknown in part.unknowns else self._graph.total(entry, part.lanes)
            total[unknown] = total.get(unknown, self._graph.zero) + own

    def _eliminate(self, matrix: dict[Expr, Sparse], unknowns: Sequence[Expr]) -> list[_Pivot]:
        """Eliminate `unknowns` from `matrix`, in minimum-degree order."""
        steps, remaining = [], list(unknowns)
        while remaining:
            unknown = min(remaining, key=lambda candidate: len(matrix[candidate]))
            remaining.remove(unknown)
            row = matrix.pop(unknown)
            self.pivots[unknown] = row.pop(unknown, self._graph.zero)
            inverse = self._graph.reciprocal(self.pivots[unknown])
            multipliers = {other: e * inverse for other, e in row.items() if not e.is_zero}
            for other, entry in row.items():
                matrix[other].pop(unknown, None)
                accumulate(matrix[other], multipliers, -entry)
            steps.append(_Pivot(unknown, inverse, multipliers))
        return steps


def lower_triangle(graph: Graph, parts: Sequence[Part]) -> Exprs:
    """Return that of JᵀW J, in the unknowns of the first part, which must be the only ones."""
    unknowns = parts[0].unknowns
    triangle = np.full((len(unknowns), len(unknowns)), graph.zero)
    for part in parts:
        matrix = _gram(part)
        for i, row in enumerate(matrix.get(unknown, {}) for unknown in unknowns):
            for j, unknown in enumerate(unknowns[: i + 1]):
                triangle[i, j] += graph.total(row.get(unknown, graph.zero), part.lanes)
    return triangle


def _gram(part: Part) -> dict[Expr, Sparse]:
    matrix: dict[Expr, Sparse] = {unknown: {} for unknown in part.unknowns}
    for row, weighted in zip(part.rows, part.weighted_rows or part.rows, strict=True):
        for column, entry in row.items():
            accumulate(matrix.setdefault(column, {}), weighted, entry)
    return matrix
