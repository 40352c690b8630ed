"""The forces on the coordinates, apart by cause, for the task-space model."""

from collections.abc import Mapping, Sequence

import numpy as np

from mb_dynamics.compiler.signature import LOAD_SIZE, Options, Status
from mb_dynamics.compiler.structure.blocks import Structure
from mb_dynamics.compiler.symbolic.actuation import Actuation
from mb_dynamics.compiler.symbolic.expressions import Expr
from mb_dynamics.compiler.symbolic.movement import Movement, finite
from mb_dynamics.compiler.symbolic.newton_euler import Rates, Wrench, joint_efforts
from mb_dynamics.compiler.symbolic.normal_equations import Sparse
from mb_dynamics.compiler.symbolic.program import Check, Program
from mb_dynamics.compiler.symbolic.segments import Segment


def trace_forces(structure: Structure, joints: Sequence[str], options: Options) -> Program:
    """See `Purpose.FORCES`. `joints` are the description's."""
    program = Program()
    graph, movement = program.graph, Movement(program, structure)
    actuation, coordinates = Actuation(graph, structure, movement), movement.set_point.positions

    result = []
    for efforts in _efforts_by_cause(program, structure, movement, joints, options):
        forces = list(zip(actuation.forces_of(efforts), structure.blocks, strict=True))
        for x in coordinates:
            totals = (graph.total(force[x], block.lanes) for force, block in forces if x in force)
            result.append(graph.sum(totals))
    program.checks += [actuation.held, Check(Status.OVERFLOW, [*map(finite, result)])]

    unloaded: list[Sparse] = [{} for _ in structure.limbs]
    columns = {x: actuation.efforts_for([{x: graph.one}, *unloaded]) for x in coordinates}
    distribution = {s: {x: column[s] for x, column in columns.items()} for s in actuation.jacobian}
    for matrix in (actuation.jacobian, distribution):
        for joint in structure.recut.home.system.mechanism.actuated:
            segment = next(segment for segment in matrix if joint in segment.joints)
            lane = segment.joints.index(joint)
            result += [graph.lane(matrix[segment].get(x, graph.zero), lane) for x in coordinates]
    program.set_result([*result, actuation.margin])
    return program


def _efforts_by_cause(
    program: Program,
    structure: Structure,
    movement: Movement,
    joints: Sequence[str],
    options: Options,
) -> list[dict[Segment, Expr]]:
    """In the order of `signature.CAUSES`."""
    graph, recut, rates = program.graph, structure.recut, movement.rates
    mechanism = recut.home.system.mechanism
    weights = program.loads("load", LOAD_SIZE, 2 * len(joints), 1.0).reshape(2, -1)
    of_bodies, of_joints = (dict(zip(joints, row, strict=True)) for row in weights)

    def in_lanes(weights: Mapping[str, Expr], names: Sequence[str]) -> dict[Segment, Expr]:
        """What the description does not name has no mass and no friction, so any weight will do."""
        return {s: graph.pack([weights.get(names[j], graph.one) for j in s.joints]) for s in rates}

    body, joint = in_lanes(of_bodies, recut.carriers), in_lanes(of_joints, [*mechanism.joint_index])

    def efforts_for(wrenches: Mapping[Segment, Wrench]) -> dict[Segment, Expr]:
        nothing = np.full((2, 3), graph.zero)
        weighted = {s: Wrench(*np.array(wrenches.get(s, nothing)) * body[s]) for s in rates}
        return joint_efforts(graph, weighted)

    inertial = efforts_for(movement.body_wrenches(rates, np.zeros(3)))
    at_rest = dict.fromkeys(rates, Rates(graph.zero, graph.zero))
    return [
        {s: inertial[s] + joint[s] * movement.rotor_effort(s) for s in rates},
        efforts_for(movement.body_wrenches(at_rest, mechanism.gravity)),
        {s: joint[s] * movement.friction_effort(s, options.friction_velocity) for s in rates},
        {s: joint[s] * movement.spring_effort(s) for s in rates},
        {s: -effort for s, effort in efforts_for(movement.resisting_wrenches()).items()},
    ]
