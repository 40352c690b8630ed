"""The set-point as the cycle takes it, and what it does if there are more values than freedoms.

Surplus coordinates, such as the joints of a redundantly driven robot, cannot all be met exactly.
Each surplus adds an unknown slack, which shifts the set-point along a normal of the closed
configurations. The normals are kept from the last cycle, so no choice of leading coordinates is
ever made, and none can turn singular.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from mb_dynamics.compiler.structure.recut import Recut
from mb_dynamics.compiler.symbolic.expressions import Expr, Exprs
from mb_dynamics.compiler.symbolic.normal_equations import Sparse
from mb_dynamics.compiler.symbolic.program import AtMost, Program
from mb_dynamics.solver.system import null_space

# Surplus values must agree as well as six digits do.
_DISAGREEMENT = 1e-5


class SetPoint:
    def __init__(self, program: Program, recut: Recut) -> None:
        self._program = program
        self.scales: list[float] = recut.home.system.joint_scale[recut.coordinates].tolist()
        homes = recut.offsets[recut.coordinates]
        spread = list(enumerate(zip(self.scales, homes, strict=True)))
        self.positions = [program.load("x", i, scale, home) for i, (scale, home) in spread]
        self.velocities = [program.load("v", i, scale) for i, (scale, _) in spread]
        self.accelerations = [program.load("a", i, scale) for i, (scale, _) in spread]
        # First in the state, where the continuation looks for them.
        self.last = [program.remembered(home, scale) for _, (scale, home) in spread]
        for slot, position in zip(self.last, self.positions, strict=True):
            program.remember(slot, position)

        normals = null_space(recut.home.tangents[recut.coordinates].T).T
        self._normals = [[program.remembered(entry, 1.0) for entry in normal] for normal in normals]
        self.slacks = [program.graph.symbol("unknown", None, 1.0) for _ in normals]

    def reached(self, index: int) -> Expr:
        """The value that a coordinate takes."""
        shifts = (n[index] * slack for n, slack in zip(self._normals, self.slacks, strict=True))
        return self.positions[index] + self._program.graph.sum(shifts) * self.scales[index]

    def normal_rows(self) -> list[Sparse]:
        """Unit-free rows over the coordinates, along which they move nothing."""
        columns = list(zip(self.positions, self.scales, strict=True))
        return [
            {x: entry * (1 / scale) for entry, (x, scale) in zip(normal, columns, strict=True)}
            for normal in self._normals
        ]

    def renew_normals(self, sensitivity: Mapping[Expr, Sparse]) -> None:
        """A slack grows along the normals alone, so its gradients span them."""
        graph = self._program.graph
        done: list[Exprs] = []
        for slack, slots in zip(self.slacks, self._normals, strict=True):
            gradient = [sensitivity[slack].get(x, graph.zero) for x in self.positions]
            normal = -np.array(gradient, dtype=object) * self.scales
            for earlier in done:
                normal = normal - earlier * (earlier @ normal)
            done.append(normal * graph.reciprocal(graph.apply("sqrt", normal @ normal)))
            for slot, entry in zip(slots, done[-1], strict=True):
                self._program.remember(slot, entry)

    def agreement(
        self, velocity: Mapping[Expr, Expr], acceleration: Mapping[Expr, Expr]
    ) -> list[AtMost]:
        """That the surplus values do not contradict the others."""
        speed, rush = self.squared_norm(self.velocities), self.squared_norm(self.accelerations)
        return [
            AtMost(miss * miss, (1.0 + allowance) * _DISAGREEMENT**2)
            for slack in self.slacks
            for miss, allowance in (
                (slack, self._program.graph.zero),
                (velocity[slack], speed),
                (acceleration[slack], rush + speed * speed),
            )
        ]

    def squared_norm(self, values: Sequence[Expr]) -> Expr:
        """Of one value per coordinate, free of units."""
        pairs = zip(values, self.scales, strict=True)
        return self._program.graph.sum(value * value * scale**-2 for value, scale in pairs)
