"""Forward dynamics by Lagrange's equations, for the simulator's fixed steps."""

from typing import NamedTuple

import numpy as np

from mb_dynamics.compiler.signature import Status
from mb_dynamics.compiler.structure.blocks import Block
from mb_dynamics.compiler.symbolic import derivatives
from mb_dynamics.compiler.symbolic.dynamics import Dynamics
from mb_dynamics.compiler.symbolic.expressions import Expr, Exprs, cross
from mb_dynamics.compiler.symbolic.motion import Motion
from mb_dynamics.compiler.symbolic.newton_euler import Mass
from mb_dynamics.compiler.symbolic.normal_equations import NormalEquations, Part, Sparse, accumulate
from mb_dynamics.compiler.symbolic.program import AtMost, Check, Program
from mb_dynamics.compiler.symbolic.segments import Segment
from mb_dynamics.model.spatial import Z_AXIS
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.robot import Robot

# A mass matrix with a smaller relative pivot is left to the general solver, which explains it.
_LEAST_PIVOT = 1e-8


def trace_forward_dynamics(robot: Robot, coordinates: Coordinates) -> Program:
    """Solves Hᵀ M H a = Hᵀ (τ − bias) for `a`, given the inputs `efforts` and `payload`."""
    motion = Motion(robot, coordinates, keep_joints=True)
    program, graph, closure = motion.program, motion.graph, motion.closure
    symbols, velocities = motion.set_point.positions, motion.symbol_velocities
    bias_accelerations = closure.accelerations(velocities, [graph.zero] * len(symbols))

    dynamics = Dynamics(motion)
    applied = _applied_forces(motion, dynamics)
    parts, sides = [], []
    for block, lagrangian in _lagrangians(motion, dynamics).items():
        masses, bias = _equations_of_motion(lagrangian, velocities, bias_accelerations)
        accumulate(applied[block], bias, -graph.one)
        rows = [closure.by_coordinates({symbol: graph.one}) for symbol in masses]
        weighted = [closure.by_coordinates(row) for row in masses.values()]
        unknowns = symbols if block is motion.structure.trunk else ()
        parts.append(Part(block.lanes, unknowns, rows, weighted))
        sides.append(closure.by_coordinates(applied[block]))
    equations = NormalEquations(graph, parts)
    accelerations = equations.solve(sides)

    pivots, diagonal = equations.pivots, equations.diagonal
    least = {x: graph.one if pivots[x].is_zero else diagonal[x] * _LEAST_PIVOT for x in symbols}
    has_mass = [AtMost(least[x], pivots[x]) for x in symbols]
    program.checks.append(Check(Status.NOT_HELD, has_mass, holds_at_waypoints=True))
    program.output("a", [accelerations[x] for x in symbols])
    program.output("positions", motion.of_joints(robot.joints, motion.positions))
    program.output("velocities", motion.of_joints(robot.joints, motion.velocities))
    program.output("margin", motion.margin)
    return program


def _equations_of_motion(
    lagrangian: Expr, velocities: Sparse, bias_accelerations: Sparse
) -> tuple[dict[Expr, Sparse], Sparse]:
    """Return the mass matrix, and the bias d/dt ∂L/∂q̇ − ∂L/∂q at zero coordinate acceleration."""
    zero, symbol_of = lagrangian.graph.zero, {rate: symbol for symbol, rate in velocities.items()}
    slopes = derivatives.gradient(lagrangian, [*velocities, *symbol_of])
    momenta = [slopes.get(rate, zero) for rate in velocities.values()]
    rows = zip(velocities, derivatives.gradients(momenta, list(symbol_of)), strict=True)
    masses = {symbol: {symbol_of[rate]: m for rate, m in row.items()} for symbol, row in rows}
    flow = velocities | {rate: bias_accelerations[symbol] for rate, symbol in symbol_of.items()}
    changes = zip(velocities, derivatives.rates(momenta, flow), strict=True)
    return masses, {symbol: change - slopes.get(symbol, zero) for symbol, change in changes}


def _applied_forces(motion: Motion, dynamics: Dynamics) -> dict[Block, Sparse]:
    """Return the generalized force of the actuators, friction and springs on each symbol."""
    actuated, segments = motion.system.mechanism.actuated, motion.segments.outward
    efforts = motion.program.input("efforts", np.ones(len(actuated)))
    forces: dict[Block, Sparse] = {block: {} for block in motion.structure.blocks}
    gradients = derivatives.gradients([s.travel for s in segments], list(motion.symbol_velocities))
    for segment, gradient in zip(segments, gradients, strict=True):
        effort = -dynamics.friction_effort(segment) - dynamics.spring_effort(segment)
        if segment.joints[0] in actuated:
            effort += motion.graph.pack([efforts[actuated.index(j)] for j in segment.joints])
        accumulate(forces[segment.block], gradient, effort)
    return forces


class _FrameState(NamedTuple):
    """A frame's velocity and potential energy. Vectors are in its own axes."""

    angular_velocity: Exprs
    velocity: Exprs
    gravity: Exprs
    #: The work that gravity has done on a unit mass at the origin.
    work: Expr

    def lagrangian(self, body: Mass) -> Expr:
        angular, linear = self.angular_velocity, self.velocity
        twice_kinetic = linear @ linear * body.mass + angular @ body.inertia @ angular
        lever_terms = (cross(linear, angular) + self.gravity) @ body.first_moment
        total: Expr = 0.5 * twice_kinetic + lever_terms + self.work * body.mass
        return total


def _lagrangians(motion: Motion, dynamics: Dynamics) -> dict[Block, Expr]:
    """Return each block's kinetic energy minus its gravitational potential energy."""
    graph, system = motion.graph, motion.system
    gravity, zero = system.mechanism.gravity, graph.constants([np.zeros(3)], 1.0)
    root = _FrameState(zero, zero, graph.constants([gravity], np.abs(gravity).max()), graph.zero)
    frames: dict[Segment, _FrameState] = {}
    totals = dict.fromkeys(motion.structure.blocks, graph.zero)
    for segment, rate in motion.velocities.items():
        parent = frames[segment.parent] if segment.parent else root
        carried = parent.velocity + cross(parent.angular_velocity, segment.offset)
        inherited = parent.angular_velocity, carried, parent.gravity
        angular, linear, local_gravity = map(segment.from_parent, inherited)
        if segment.slides:
            linear = linear + Z_AXIS * rate
        else:
            angular = angular + Z_AXIS * rate
        work = parent.work + parent.gravity @ segment.offset
        frames[segment] = frame = _FrameState(angular, linear, local_gravity, work)
        rotor = segment.constant(0.5 * system.tree.rotor_inertia) * rate * rate
        totals[segment.block] += frame.lagrangian(dynamics.body_mass(segment)) + rotor
    if carrier := dynamics.carrier:
        totals[carrier.block] += frames[carrier].lagrangian(dynamics.carried(dynamics.payload))
    return totals
