"""The symbols of the set-point, and the least-squares treatment of redundant coordinates.

Redundant coordinates, such as the actuators of a redundantly driven robot, cannot all be met
exactly. Each surplus one adds a slack variable, which shifts the set-point along a normal of the
constraint manifold. The normals are carried over from the last cycle, so no subset of independent
coordinates is ever chosen, and none can become singular.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from mb_dynamics.compiler.structure.recut import Recut
from mb_dynamics.compiler.symbolic.expressions import Expr, Exprs
from mb_dynamics.compiler.symbolic.normal_equations import Sparse
from mb_dynamics.compiler.symbolic.program import AtMost, Program
from mb_dynamics.solver.system import null_space

# Redundant values must agree as well as they do when rounded to six digits.
_DISAGREEMENT = 1e-5


class SetPoint:
    def __init__(self, program: Program, recut: Recut) -> None:
        self._program = program
        self.scales: list[float] = recut.home.system.joint_scale[recut.coordinates].tolist()
        homes = recut.offsets[recut.coordinates]
        typical = list(enumerate(zip(self.scales, homes, strict=True)))
        self.positions = [program.load("x", i, scale, home) for i, (scale, home) in typical]
        self.velocities = [program.load("v", i, scale) for i, (scale, _) in typical]
        self.accelerations = [program.load("a", i, scale) for i, (scale, _) in typical]
        # These come first in the state, where the continuation reads them.
        self.last = [program.remembered(home, scale) for _, (scale, home) in typical]
        for slot, position in zip(self.last, self.positions, strict=True):
            program.remember(slot, position)

        normals = null_space(recut.home.tangents[recut.coordinates].T).T
        self._normals = [[program.remembered(entry, 1.0) for entry in normal] for normal in normals]
        self.slacks = [program.graph.symbol("unknown", None, 1.0) for _ in normals]

    def reached(self, index: int) -> Expr:
        """Return the value that a coordinate takes, after the shift by the slacks."""
        shifts = (n[index] * slack for n, slack in zip(self._normals, self.slacks, strict=True))
        return self.positions[index] + self._program.graph.sum(shifts) * self.scales[index]

    def normal_rows(self) -> list[Sparse]:
        """Return the normals as dimensionless rows over the coordinates."""
        columns = list(zip(self.positions, self.scales, strict=True))
        return [
            {x: entry * (1 / scale) for entry, (x, scale) in zip(normal, columns, strict=True)}
            for normal in self._normals
        ]

    def renew_normals(self, loop_map: Mapping[Expr, Sparse]) -> None:
        """Store the next normals: the gradients of the slacks, orthonormalized by Gram-Schmidt."""
        graph = self._program.graph
        done: list[Exprs] = []
        for slack, slots in zip(self.slacks, self._normals, strict=True):
            gradient = [loop_map[slack].get(x, graph.zero) for x in self.positions]
            normal = -np.array(gradient, dtype=object) * self.scales
            for earlier in done:
                normal = normal - earlier * (earlier @ normal)
            done.append(normal * graph.reciprocal(graph.apply("sqrt", normal @ normal)))
            for slot, entry in zip(slots, done[-1], strict=True):
                self._program.remember(slot, entry)

    def agreement(
        self, velocity: Mapping[Expr, Expr], acceleration: Mapping[Expr, Expr]
    ) -> list[AtMost]:
        """Return the conditions under which redundant values agree with each other."""
        v2, a2 = self.squared_norm(self.velocities), self.squared_norm(self.accelerations)
        return [
            AtMost(error * error, (1.0 + allowance) * _DISAGREEMENT**2)
            for slack in self.slacks
            for error, allowance in (
                (slack, self._program.graph.zero),
                (velocity[slack], v2),
                (acceleration[slack], a2 + v2 * v2),
            )
        ]

    def squared_norm(self, values: Sequence[Expr]) -> Expr:
        """Return the dimensionless squared norm of one value per coordinate."""
        pairs = zip(values, self.scales, strict=True)
        return self._program.graph.sum(value * value * scale**-2 for value, scale in pairs)
