"""Loop closure: Gauss-Newton on the constraints g(q, x) = 0, and the rates of the unknowns q."""

from collections.abc import Iterator, Sequence

import numpy as np

from mb_dynamics.compiler.signature import PROBE, Status
from mb_dynamics.compiler.structure.blocks import Block, Structure
from mb_dynamics.compiler.symbolic.derivatives import gradients, rates
from mb_dynamics.compiler.symbolic.expressions import Expr, Exprs, Graph
from mb_dynamics.compiler.symbolic.normal_equations import NormalEquations, Part, Sparse, accumulate
from mb_dynamics.compiler.symbolic.program import AtMost, Check, Program, Unknown
from mb_dynamics.compiler.symbolic.segments import Segment, Segments, Variable
from mb_dynamics.compiler.symbolic.set_point import SetPoint
from mb_dynamics.model.mechanism import Coupling, Loop, LoopKind
from mb_dynamics.solver.system import System

#: The margin, a dimensionless distance from singularity, below which a pose is refused.
LEAST_MARGIN = 1e-4

# Newton's method stops when its next step would be this short, in radians.
_STEP_TOLERANCE = 1e-11
_RESIDUAL_PER_STEP = 10.0
# One cycle may move by this fraction of its margin. Other assembly modes lie beyond a singularity.
_TRUST_REGION = 0.5


class Closure:
    """Adds the Gauss-Newton loop to a program, and checks that it keeps the assembly mode."""

    def __init__(
        self, program: Program, structure: Structure, segments: Segments, set_point: SetPoint
    ) -> None:
        self._program, self._graph = program, program.graph
        self._set_point, self._blocks = set_point, structure.blocks
        self._size = structure.recut.home.system.size
        self._variables = segments.variables
        symbols = [variable.symbol for variable in self._variables]
        #: The constraints g of each block.
        self.rows = [_rows_of(self._graph, structure, segments, b) for b in self._blocks]
        self._gradients = [gradients(rows, symbols + set_point.positions) for rows in self.rows]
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
        self.loop_map = self._find_loop_map()
        self._squared_margins = {
            block: self._graph.least(map(self._relative_pivot, self._variables_of(block)))
            for block in self._blocks
            if self._variables_of(block)
        }
        self._add_newton_loop()

    def velocities(self) -> Sparse:
        """Return the velocity of every symbol: v for the coordinates, and H v for the unknowns."""
        known = dict(zip(self._set_point.positions, self._set_point.velocities, strict=True))
        for symbol, *_, scale in self._variables:
            rate = self._graph.sum(h * known[x] for x, h in self.loop_map[symbol].items())
            known[symbol] = self._graph.cut(rate, scale)
        return known

    def accelerations(self, velocities: Sparse, of_coordinates: Sequence[Expr]) -> Sparse:
        """Return the acceleration of every symbol, such that g̈ = 0."""
        set_point = self._set_point
        known = velocities | dict(zip(set_point.velocities, of_coordinates, strict=True))
        bias = [rates(rates(rows, velocities), known) for rows in self.rows]
        return dict(zip(set_point.positions, of_coordinates, strict=True)) | self.cancelling(bias)

    def cancelling(self, changes: Sequence[Sequence[Expr]]) -> Sparse:
        """Return the change of the unknowns that cancels these changes of the constraints."""
        solved, cut = self._equations.least_squares(changes), self._graph.cut
        return {v.symbol: cut(-solved[v.symbol], v.scale) for v in self._variables}

    def with_reactions(self, forces: Sequence[Sparse]) -> list[Sparse]:
        """Return f − Gᵀλ for each block, with the constant λ that cancels f on the unknowns."""
        graph, residuals = self._graph, [dict(force) for force in forces]
        sides = [{u: f for u, f in force.items() if u in self.loop_map} for force in forces]
        solved = self._equations.solve(sides)
        for residual, rows in zip(residuals, self._gradients, strict=True):
            for row in rows:
                multiplier = graph.sum(entry * solved[u] for u, entry in row.items() if u in solved)
                accumulate(residual, row, graph.cut(-multiplier, 1.0))
        return residuals

    def by_coordinates(self, by_symbols: Sparse) -> Sparse:
        """Multiply a row over all symbols by H, which gives a row over the coordinates."""
        row: Sparse = {}
        for symbol, entry in by_symbols.items():
            accumulate(row, self.loop_map.get(symbol, {symbol: self._graph.one}), entry)
        return row

    def squared_margin(self) -> Expr:
        """Return the smallest relative pivot of all lanes, which vanishes at a singularity."""
        lanes = [
            self._graph.lane(margin, lane)
            for block, margin in self._squared_margins.items()
            for lane in range(block.lanes)
        ]
        return self._graph.least(lanes or [self._graph.one])

    def squared_step(self) -> Expr:
        """Return how far the coordinates that take part in loops have moved since the last call."""
        set_point, zero = self._set_point, self._graph.zero
        involved = {x for rows in self._gradients for row in rows for x in row}
        steps = zip(set_point.positions, set_point.last, strict=True)
        return set_point.squared_norm([x - x0 if x in involved else zero for x, x0 in steps])

    def _find_loop_map(self) -> dict[Expr, Sparse]:
        loop_map: dict[Expr, Sparse] = {variable.symbol: {} for variable in self._variables}
        for x in self._set_point.positions:
            targets = [[-row.get(x, self._graph.zero) for row in rows] for rows in self._gradients]
            for symbol, entry in self._equations.least_squares(targets).items():
                if not entry.is_zero:
                    loop_map[symbol][x] = entry
        return loop_map

    def _relative_pivot(self, variable: Variable) -> Expr:
        """Return an unknown's pivot, divided by the largest squared norm of its column."""
        longest = self._equations.diagonal[variable.symbol].probes.max(axis=0)
        return self._equations.pivots[variable.symbol] * self._graph.constant(1 / longest)

    def _add_newton_loop(self) -> None:
        program, graph = self._program, self._graph
        errors = self._equations.least_squares(self.rows)
        moved: dict[Block, Expr] = dict.fromkeys(self._blocks, graph.zero)
        for block, rows in zip(self._blocks, self.rows, strict=True):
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
        program.checks.append(Check(Status.NOT_REACHED, self._same_branch(moved), PROBE))

    def _tolerance(self, block: Block) -> Expr:
        """Return the step tolerance. Angles are never wrapped, so it grows with their rounding."""
        own = [abs(v.symbol) * (1 / v.scale) for v in self._variables_of(block)]
        return _STEP_TOLERANCE + 2 * np.finfo(float).eps * self._graph.sum(own)

    def _predict(self, variable: Variable, last: Expr, solved: Expr) -> Expr:
        """Predict along the last tangent, and add that predictor's error, extrapolated linearly.

        With even steps the remaining error is of fourth order, without using time or velocities.
        """
        program, point = self._program, self._set_point
        final = self._graph.symbol("final", None, 1.0)
        zeros = np.zeros_like(variable.home)
        along_tangent = last
        for x, last_x, scale in zip(point.positions, point.last, point.scales, strict=True):
            if slope := self.loop_map[variable.symbol].get(x):
                last_slope = program.remembered(zeros, variable.scale / scale)
                program.remember(last_slope, slope)
                along_tangent += last_slope * (x - last_x)
        last_error, next_error = (program.remembered(zeros, variable.scale) for _ in range(2))
        error = solved - along_tangent
        program.remember(last_error, final * error)
        program.remember(next_error, final * (error + error - last_error))
        return along_tangent + final * next_error

    def _same_branch(self, moved: dict[Block, Expr]) -> list[AtMost]:
        """Require a regular pose, so near the last that no singularity can lie between them."""
        graph, trunk, step = self._graph, self._blocks[0], self.squared_step()
        conditions = []
        for block, squared_margin in self._squared_margins.items():
            if block is trunk:
                distance = graph.sum(graph.total(part, b.lanes) for b, part in moved.items())
            else:
                distance = moved[block] + moved[trunk]
            conditions.append(AtMost(graph.constant(LEAST_MARGIN**2), squared_margin))
            conditions.append(AtMost(distance + step, _TRUST_REGION**2 * squared_margin))
        return conditions

    def _variables_of(self, block: Block) -> list[Variable]:
        return [variable for variable in self._variables if variable.block is block]


def _rows_of(graph: Graph, structure: Structure, segments: Segments, block: Block) -> list[Expr]:
    """Return a block's constraints, in metres. Most simplify to zero, or to one another."""
    system = structure.recut.home.system
    rows: list[Expr] = []
    for lanes in block.loops:
        loops = [system.mechanism.loops[lane] for lane in lanes]
        rows += _loop_rows(graph, segments, block, loops, system.size)
    for lanes in block.couplings:
        couplings = [system.mechanism.couplings[lane] for lane in lanes]
        rows.append(_coupling_row(graph, system, segments, couplings))
    return list({row.node: row for row in rows if not row.is_constant}.values())


def _loop_rows(
    graph: Graph, segments: Segments, block: Block, loops: Sequence[Loop], size: float
) -> Iterator[Expr]:
    ends = [loop.predecessor for loop in loops], [loop.successor for loop in loops]
    sites = [segments.site(frames) for frames in ends]
    paths = [segment.path if segment else [] for segment, _, _ in sites]
    shared = sum(a is b for a, b in zip(*paths, strict=False))
    # In the frame of the limb's mount, its equations do not depend on how it is mounted.
    mounts = [path[shared].mount for path in paths if path[shared:] and path[shared].block is block]
    view = mounts[0].T if mounts else graph.constants([np.eye(3)], 1.0)
    (first, start), (second, end) = (
        _pose(view, path[shared:], rotation, position)
        for path, (_, rotation, position) in zip(paths, sites, strict=True)
    )
    yield from end - start
    if loops[0].kind is not LoopKind.SPHERICAL:
        yield from size * (second[:, 2] @ first[:, :2])
    if loops[0].kind is LoopKind.FIXED:
        yield size * (second[:, 1] @ first[:, 0])


def _pose(
    view: Exprs, path: list[Segment], rotation: Exprs, position: Exprs
) -> tuple[Exprs, Exprs]:
    """Return the pose of a frame at the end of `path`, in the axes of `view`."""
    axes, origin = view, position * 0.0
    for segment in path:
        origin = origin + axes @ segment.offset
        axes = np.array([segment.from_parent(row) for row in axes], dtype=object)
    return axes @ rotation, origin + axes @ position


def _coupling_row(
    graph: Graph, system: System, segments: Segments, couplings: Sequence[Coupling]
) -> Expr:
    weights: dict[Expr, list[float]] = {}
    for lane, coupling in enumerate(couplings):
        joints = {system.mechanism.joint_index[name]: w for name, w in coupling.weights.items()}
        norm = max(abs(weight) * system.joint_scale[joint] for joint, weight in joints.items())
        for joint, weight in joints.items():
            if segment := segments.of(joint):
                lanes = weights.setdefault(segment.travel, [0.0] * len(couplings))
                lanes[lane] += weight * system.size / norm
    return graph.sum(graph.constant(lanes) * travel for travel, lanes in weights.items())
