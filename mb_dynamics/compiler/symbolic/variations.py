"""Derivatives through the loops: how the equations of motion change with the set-point.

With multipliers λ, the equations are f − Gᵀλ = 0, where f is the net effort at the joints.
Their variation is projected by Hᵀ, which removes that of λ. The variations of the unknowns and of
their rates follow from δg = δġ = δg̈ = 0. So no factorization is ever differentiated.
"""

from collections.abc import Mapping

from mb_dynamics.compiler.symbolic.derivatives import rates
from mb_dynamics.compiler.symbolic.expressions import Expr
from mb_dynamics.compiler.symbolic.motion import Motion
from mb_dynamics.compiler.symbolic.normal_equations import Sparse
from mb_dynamics.compiler.symbolic.segments import Segment

POSITION, VELOCITY, ACCELERATION = range(3)


class Variations:
    """For the symbols' `accelerations`, and `net_efforts` at the joints that do no virtual work.

    The actuators' part of `net_efforts` must be cut from the graph, so that it stays constant.
    """

    def __init__(
        self, motion: Motion, accelerations: Sparse, net_efforts: Mapping[Segment, Expr]
    ) -> None:
        self._motion, self._closure = motion, motion.closure
        velocities = motion.symbol_velocities
        self._symbols = {symbol: symbol for symbol in velocities}, velocities, accelerations
        flow = velocities | {rate: accelerations[symbol] for symbol, rate in velocities.items()}
        self._constraints = [self._closure.rows]
        for _ in (VELOCITY, ACCELERATION):
            self._constraints.append([rates(rows, flow) for rows in self._constraints[-1]])
        self._residuals = self._closure.with_reactions(motion.symbol_forces(net_efforts))

    def of_symbols(self, order: int, coordinate: Expr) -> Sparse:
        """Return the variation of all symbols and rates, for a unit one of a coordinate's rate."""
        varied = {self._symbols[order][coordinate]: self._motion.graph.one}
        for symbols, constraints in zip(
            self._symbols[order:], self._constraints[order:], strict=True
        ):
            unknowns = self._closure.cancelling([rates(rows, varied) for rows in constraints])
            varied |= {symbols[u]: change for u, change in unknowns.items() if not change.is_zero}
        return varied

    def of_forces(self, varied: Sparse) -> list[Sparse]:
        """Return each block's part of the generalized force that this variation needs."""
        return [
            self._closure.by_coordinates(
                dict(zip(part, rates([*part.values()], varied), strict=True))
            )
            for part in self._residuals
        ]
