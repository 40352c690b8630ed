"""Forward dynamics by Lagrange's equations, for the simulator's fixed steps."""

from collections.abc import Mapping, Sequence

from mb_dynamics.compiler.signature import Status
from mb_dynamics.compiler.structure.blocks import Block, Structure
from mb_dynamics.compiler.symbolic import derivatives
from mb_dynamics.compiler.symbolic.closure import Closure
from mb_dynamics.compiler.symbolic.coordinates import SetPoint
from mb_dynamics.compiler.symbolic.energy import lagrangians
from mb_dynamics.compiler.symbolic.expressions import Expr
from mb_dynamics.compiler.symbolic.joints import joint_state
from mb_dynamics.compiler.symbolic.normal_equations import NormalEquations, Part, Sparse, accumulate
from mb_dynamics.compiler.symbolic.program import AtMost, Check, Program
from mb_dynamics.compiler.symbolic.segments import Segment, Segments

# A freedom with a smaller share of the inertia is left to the general solver, which explains it.
_NEXT_TO_NO_MASS = 1e-8


def trace_forward_dynamics(structure: Structure, joints: Sequence[str]) -> Program:
    program = Program()
    graph = program.graph
    set_point = SetPoint(program, structure.recut)
    segments = Segments(graph, structure, set_point)
    closure = Closure(program, structure, segments, set_point)
    velocities = closure.velocities()
    drift = closure.accelerations(velocities, [graph.zero] * len(set_point.positions))
    rates = segments.rates(velocities)

    applied = _applied_forces(program, structure, rates, list(velocities))
    parts, sides = [], []
    for block, lagrangian in lagrangians(program, structure, segments, rates).items():
        masses, bias = _equations_of_motion(lagrangian, velocities, drift)
        accumulate(applied[block], bias, -graph.one)
        rows = [closure.by_coordinates({symbol: graph.one}) for symbol in masses]
        weighted = [closure.by_coordinates(row) for row in masses.values()]
        unknowns = set_point.positions if block is structure.trunk else ()
        parts.append(Part(block.lanes, unknowns, rows, weighted))
        sides.append(closure.by_coordinates(applied[block]))
    # Hᵀ M H ẍ = Hᵀ (applied - bias)
    equations = NormalEquations(graph, parts)
    accelerations = equations.solve(sides)

    has_mass = [
        AtMost(equations.lengths[x] * _NEXT_TO_NO_MASS, equations.pivots[x])
        for x in set_point.positions
    ]
    program.checks.append(Check(Status.NOT_HELD, has_mass, holds_at_waypoints=True))
    results = [accelerations[x] for x in set_point.positions]
    results += joint_state(structure, segments, closure, rates, joints)
    program.set_result(results)
    return program


def _equations_of_motion(
    lagrangian: Expr, velocities: Sparse, drift: Sparse
) -> tuple[dict[Expr, Sparse], Sparse]:
    """The mass matrix, and d/dt ∂L/∂q̇ - ∂L/∂q while the coordinates do not accelerate."""
    zero, symbol_of = lagrangian.graph.zero, {rate: symbol for symbol, rate in velocities.items()}
    slopes = derivatives.gradient(lagrangian, [*velocities, *symbol_of])
    momenta = [slopes.get(rate, zero) for rate in velocities.values()]
    masses = {
        symbol: {symbol_of[rate]: mass for rate, mass in row.items()}
        for symbol, row in zip(
            velocities, derivatives.gradients(momenta, list(symbol_of)), strict=True
        )
    }
    flow = velocities | {rate: drift[symbol] for rate, symbol in symbol_of.items()}
    changes = zip(velocities, derivatives.rates(momenta, flow), strict=True)
    return masses, {symbol: change - slopes.get(symbol, zero) for symbol, change in changes}


def _applied_forces(
    program: Program, structure: Structure, rates: Mapping[Segment, Expr], symbols: list[Expr]
) -> dict[Block, Sparse]:
    """Of the actuators and of damping, on each symbol."""
    graph, system = program.graph, structure.recut.home.system
    actuated = system.mechanism.actuated
    efforts = [program.load("a", index, 1.0) for index in range(len(actuated))]
    forces: dict[Block, Sparse] = {block: {} for block in structure.blocks}
    follows = derivatives.gradients([segment.travel for segment in rates], symbols)
    for (segment, rate), slopes in zip(rates.items(), follows, strict=True):
        damping = graph.constant(system.tree.damping[list(segment.joints)])
        accumulate(forces[segment.block], slopes, -damping * rate)
        if segment.joints[0] in actuated:
            drive = graph.pack([efforts[actuated.index(joint)] for joint in segment.joints])
            accumulate(forces[segment.block], slopes, drive)
    return forces
