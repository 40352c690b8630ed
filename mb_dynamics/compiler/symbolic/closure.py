"""Closing the loops: Newton's method for the unknowns, and then their rates."""

from collections.abc import Sequence

import numpy as np

from mb_dynamics.compiler.signature import Status
from mb_dynamics.compiler.structure.blocks import Block, Structure
from mb_dynamics.compiler.symbolic import derivatives
from mb_dynamics.compiler.symbolic.coordinates import SetPoint
from mb_dynamics.compiler.symbolic.expressions import Expr
from mb_dynamics.compiler.symbolic.loop_rows import rows_of
from mb_dynamics.compiler.symbolic.normal_equations import NormalEquations, Part, Sparse, accumulate
from mb_dynamics.compiler.symbolic.program import AtMost, Check, Program, Unknown
from mb_dynamics.compiler.symbolic.segments import Segments, Variable

#: The margin, a unit-free distance from singularity, below which a pose is refused.
LEAST_MARGIN = 1e-4

# Newton's method stops when its next step would be this short, in radians.
_STEP_TOLERANCE = 1e-11
_RESIDUAL_PER_STEP = 10.0
# A cycle may move this share of its margin. Any other assembly mode lies beyond a singularity.
_TRUSTED_SHARE = 0.5


class Closure:
    """Adds Newton's loop to a program, with the checks that its solution is the right one."""

    def __init__(
        self, program: Program, structure: Structure, segments: Segments, set_point: SetPoint
    ) -> None:
        self._program, self._graph = program, program.graph
        self._set_point, self._blocks = set_point, structure.blocks
        self._size = structure.recut.home.system.size
        self._variables = segments.variables
        symbols = [variable.symbol for variable in self._variables]
        self._rows = [rows_of(self._graph, structure, segments, block) for block in self._blocks]
        self._gradients = [
            derivatives.gradients(rows, symbols + set_point.positions) for rows in self._rows
        ]
        parts = [
            Part(
                block.lanes,
                [variable.symbol for variable in self._variables_of(block)],
                [{u: e for u, e in row.items() if u not in set_point.positions} for row in rows],
            )
            for block, rows in zip(self._blocks, self._gradients, strict=True)
        ]
        self._equations = NormalEquations(self._graph, parts)
        #: The loop map H: for each unknown, its derivative by each coordinate.
        self.sensitivity = self._find_sensitivity()
        self._squared_margins = {
            block: self._graph.least(map(self._pivot_share, self._variables_of(block)))
            for block in self._blocks
            if self._variables_of(block)
        }
        self._add_newton_loop()

    def velocities(self) -> Sparse:
        """The rate of every symbol: of the coordinates, and of the unknowns."""
        rates = dict(zip(self._set_point.positions, self._set_point.velocities, strict=True))
        for symbol, *_, scale in self._variables:
            rate = self._graph.sum(h * rates[x] for x, h in self.sensitivity[symbol].items())
            rates[symbol] = self._graph.cut(rate, scale)
        return rates

    def accelerations(self, velocities: Sparse, of_coordinates: Sequence[Expr]) -> Sparse:
        """The second derivative of every symbol, at which the rows' own vanishes."""
        set_point = self._set_point
        known = velocities | dict(zip(set_point.velocities, of_coordinates, strict=True))
        drift = [
            derivatives.rates(derivatives.rates(rows, velocities), known) for rows in self._rows
        ]
        solved = self._equations.least_squares(drift)
        given = dict(zip(set_point.positions, of_coordinates, strict=True))
        return given | {
            v.symbol: self._graph.cut(-solved[v.symbol], v.scale) for v in self._variables
        }

    def by_coordinates(self, by_symbols: Sparse) -> Sparse:
        """A row over all symbols as one over the coordinates: the row times H."""
        row: Sparse = {}
        for symbol, entry in by_symbols.items():
            accumulate(row, self.sensitivity.get(symbol, {symbol: self._graph.one}), entry)
        return row

    def squared_margin(self) -> Expr:
        """The least of all lanes."""
        lanes = [
            self._graph.lane(margin, lane)
            for block, margin in self._squared_margins.items()
            for lane in range(block.lanes)
        ]
        return self._graph.least(lanes or [self._graph.one])

    def _find_sensitivity(self) -> dict[Expr, Sparse]:
        sensitivity: dict[Expr, Sparse] = {variable.symbol: {} for variable in self._variables}
        for x in self._set_point.positions:
            pulls = [[-row.get(x, self._graph.zero) for row in rows] for rows in self._gradients]
            for symbol, entry in self._equations.least_squares(pulls).items():
                if not entry.is_zero:
                    sensitivity[symbol][x] = entry
        return sensitivity

    def _pivot_share(self, variable: Variable) -> Expr:
        """An unknown's pivot, over the most that its column amounts to in any pose."""
        longest = self._equations.lengths[variable.symbol].probes.max(axis=0)
        return self._equations.pivots[variable.symbol] * self._graph.constant(1 / longest)

    def _add_newton_loop(self) -> None:
        program, graph = self._program, self._graph
        errors = self._equations.least_squares(self._rows)
        moved: dict[Block, Expr] = dict.fromkeys(self._blocks, graph.zero)
        for block, rows in zip(self._blocks, self._rows, strict=True):
            tolerance = self._tolerance(block)
            for variable in self._variables_of(block):
                symbol, error = variable.symbol, errors[variable.symbol]
                last = program.remembered(variable.home, variable.scale)
                program.remember(last, symbol - error)
                guess = self._predict(variable, last, symbol - error)
                program.unknowns.append(Unknown(symbol, guess, symbol - error))
                program.converged.append(AtMost(abs(error), tolerance * variable.scale))
                moved[block] += (symbol - last) * (symbol - last) * variable.scale**-2
            gap = tolerance * (_RESIDUAL_PER_STEP * self._size)
            program.converged += [AtMost(abs(row), gap) for row in rows]
        program.checks.append(Check(Status.NOT_REACHED, self._same_branch(moved), True))

    def _tolerance(self, block: Block) -> Expr:
        """Angles are never wrapped, so after many turns their own rounding is the limit."""
        own = [abs(v.symbol) * (1 / v.scale) for v in self._variables_of(block)]
        return _STEP_TOLERANCE + 2 * np.finfo(float).eps * self._graph.sum(own)

    def _predict(self, variable: Variable, last: Expr, solved: Expr) -> Expr:
        """Follow the last tangent, and add what that missed, extrapolated from two cycles.

        At even steps the error is of fourth order, without any use of time or velocities.
        """
        program, set_point = self._program, self._set_point
        final = self._graph.symbol("final", None, 1.0)
        nothing = np.zeros_like(variable.home)
        along_tangent = last
        for x, last_x, scale in zip(
            set_point.positions, set_point.last, set_point.scales, strict=True
        ):
            if slope := self.sensitivity[variable.symbol].get(x):
                last_slope = program.remembered(nothing, variable.scale / scale)
                program.remember(last_slope, slope)
                along_tangent += last_slope * (x - last_x)
        last_miss, next_miss = (program.remembered(nothing, variable.scale) for _ in range(2))
        miss = solved - along_tangent
        program.remember(last_miss, final * miss)
        program.remember(next_miss, final * (miss + miss - last_miss))
        return along_tangent + final * next_miss

    def _same_branch(self, moved: dict[Block, Expr]) -> list[AtMost]:
        """That the pose is regular, and too near the last for a singularity to lie between."""
        graph, set_point, trunk = self._graph, self._set_point, self._blocks[0]
        involved = {x for rows in self._gradients for row in rows for x in row}
        steps = zip(set_point.positions, set_point.last, strict=True)
        shared = set_point.squared_norm(
            [x - last if x in involved else graph.zero for x, last in steps]
        )
        conditions = []
        for block, squared_margin in self._squared_margins.items():
            if block is trunk:
                distance = graph.sum(graph.total(part, b.lanes) for b, part in moved.items())
            else:
                distance = moved[block] + moved[trunk]
            conditions.append(AtMost(graph.constant(LEAST_MARGIN**2), squared_margin))
            conditions.append(AtMost(distance + shared, _TRUSTED_SHARE**2 * squared_margin))
        return conditions

    def _variables_of(self, block: Block) -> list[Variable]:
        return [variable for variable in self._variables if variable.block is block]
