"""Forward dynamics by Lagrange's equations, for the simulator's fixed steps.

Its program reads the actuators' efforts from `a`. The result is the coordinates' accelerations,
the positions and the velocities of the description's joints, and the margin.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from mb_dynamics.compiler.signature import Status
from mb_dynamics.compiler.structure.blocks import Block, Structure
from mb_dynamics.compiler.symbolic import derivatives
from mb_dynamics.compiler.symbolic.closure import Closure
from mb_dynamics.compiler.symbolic.coordinates import SetPoint
from mb_dynamics.compiler.symbolic.energy import lagrangians
from mb_dynamics.compiler.symbolic.expressions import Expr
from mb_dynamics.compiler.symbolic.normal_equations import NormalEquations, Part, Sparse, accumulate
from mb_dynamics.compiler.symbolic.program import AtMost, Check, Place, Program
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
    travels = [segment.travel for segment in segments.outward]
    rates = dict(zip(segments.outward, derivatives.rates(travels, velocities), strict=True))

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
    results += _joint_state(structure, segments, rates, joints)
    results.append(graph.apply("sqrt", closure.squared_margin()))
    program.stores |= {Place("result", index): value for index, value in enumerate(results)}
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


def _joint_state(
    structure: Structure, segments: Segments, rates: Mapping[Segment, Expr], joints: Sequence[str]
) -> list[Expr]:
    recut, state = structure.recut, []
    for joint in (recut.home.system.mechanism.joint_index[name] for name in joints):
        if segment := segments.of(joint):
            graph, lane = segment.travel.graph, segment.joints.index(joint)
            position = segment.travel + graph.constant(recut.offsets[list(segment.joints)])
            state.append([graph.lane(value, lane) for value in (position, rates[segment])])
    return list(np.array(state, dtype=object).T.flat)
