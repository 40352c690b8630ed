"""The derivatives of inverse and of forward dynamics. The port `p_by_q` is ∂p/∂q.

Both kernels have the state of `trace_efforts` with the same options, and can continue from it.
"""

import numpy as np

from mb_dynamics.compiler.quantities.efforts import Efforts
from mb_dynamics.compiler.signature import Status
from mb_dynamics.compiler.symbolic.derivatives import rates
from mb_dynamics.compiler.symbolic.expressions import Expr
from mb_dynamics.compiler.symbolic.normal_equations import NormalEquations, Sparse
from mb_dynamics.compiler.symbolic.program import AtMost, Check, Program
from mb_dynamics.compiler.symbolic.quadratic_forms import hessian, kinetic_energy
from mb_dynamics.compiler.symbolic.segments import Segment
from mb_dynamics.compiler.symbolic.variations import POSITION, VELOCITY, Variations
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.robot import Robot

# A mass matrix with a smaller relative pivot has a motion that moves no mass.
_LEAST_PIVOT = 1e-12


def trace_effort_derivatives(robot: Robot, coordinates: Coordinates, **options: float) -> Program:
    """With redundant actuators, the efforts vary as little as keeps up the generalized force."""
    traced = Efforts(robot, coordinates, **options)
    motion, program, actuation = traced.motion, traced.program, traced.actuation
    accelerations, symbols = motion.symbol_accelerations, motion.set_point.positions
    tree_efforts = traced.tree_efforts(accelerations)
    efforts = actuation.efforts_for(motion.forces_of(tree_efforts))
    held = {segment: motion.graph.cut(effort, 1.0) for segment, effort in efforts.items()}
    variations = Variations(motion, accelerations, _net(tree_efforts, held))
    whole = motion.of_joints(robot.actuators, traced.load_friction.added_to(held))

    def column_for(varied: Sparse) -> list[Expr]:
        changes = actuation.efforts_for(variations.of_forces(varied))
        if not robot.gearboxes.has_load_friction:
            return motion.of_joints(robot.actuators, changes)
        return rates(whole, varied | {held[segment]: changes[segment] for segment in held})

    results = []
    for order, name in enumerate("xva"):
        columns = [column_for(variations.of_symbols(order, x)) for x in symbols]
        program.output(f"efforts_by_{name}", np.array(columns).T)
        results += [entry for column in columns for entry in column]
    if len(robot.actuators) > len(symbols):
        velocities = motion.of_joints(robot.actuators, motion.velocities)
        columns = [rates(velocities, variations.of_symbols(POSITION, x)) for x in symbols]
        program.output("actuator_velocities_by_x", np.array(columns).T)
    return traced.finish(accelerations, traced.load_friction.added_to(efforts), results)


def trace_acceleration_derivatives(
    robot: Robot, coordinates: Coordinates, **options: float
) -> Program:
    """Solves Hᵀ M H a = Jᵀ u − Hᵀ bias for the output `a`, given the input `efforts` u."""
    traced = Efforts(robot, coordinates, **options)
    motion, program, graph = traced.motion, traced.program, traced.motion.graph
    symbols, scales = motion.set_point.positions, motion.set_point.scales
    given = program.input("efforts", np.ones(len(robot.actuators)))
    whole = motion.by_segment(dict(zip(robot.actuators, given, strict=True)))
    efforts = traced.load_friction.taken_from(whole)
    mass = NormalEquations(graph, hessian(motion, kinetic_energy(motion, traced.dynamics)))

    def accelerations_from(forces: list[Sparse]) -> list[Expr]:
        solution = mass.solve(forces)
        return [solution[x] for x in symbols]

    bias = traced.tree_efforts(motion.accelerations_for([graph.zero] * len(symbols)))
    opposite = accelerations_from(motion.forces_of(_net(bias, efforts)))
    a = [graph.cut(-entry, scale) for entry, scale in zip(opposite, scales, strict=True)]
    accelerations = motion.accelerations_for(a)
    variations = Variations(
        motion, accelerations, _net(traced.tree_efforts(accelerations), efforts)
    )

    program.output("a", a)
    results = [*a]
    for order, name in ((POSITION, "x"), (VELOCITY, "v")):
        forces = (variations.of_forces(variations.of_symbols(order, x)) for x in symbols)
        program.output(f"a_by_{name}", matrix := -np.array([*map(accelerations_from, forces)]).T)
        results += [*matrix.flat]
    transposed = np.array([motion.of_joints(robot.actuators, c) for c in traced.actuation.columns])
    net = motion.of_joints(robot.actuators, efforts)
    transposed = transposed @ np.array([rates(net, {effort: graph.one}) for effort in given]).T
    unloaded: list[Sparse] = [{} for _ in motion.structure.limbs]
    units = ([dict(zip(symbols, column, strict=True)), *unloaded] for column in transposed.T)
    program.output("a_by_efforts", np.array([*map(accelerations_from, units)]).T)

    tiny = graph.constant(1e-300)
    has_mass = [
        AtMost(mass.diagonal.get(x, tiny) * _LEAST_PIVOT + tiny, mass.pivots[x]) for x in symbols
    ]
    program.checks.append(Check(Status.MASSLESS, has_mass))
    return traced.finish(accelerations, whole, results)


def _net(needed: dict[Segment, Expr], exerted: dict[Segment, Expr]) -> dict[Segment, Expr]:
    return needed | {segment: needed[segment] - effort for segment, effort in exerted.items()}
