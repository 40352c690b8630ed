"""One control cycle: close the loops, find the rates, run Newton-Euler, project."""

from collections.abc import Mapping

from mb_dynamics.compiler.signature import ITERATIONS, MARGIN, RESULT_ROWS, Options, Status
from mb_dynamics.compiler.structure.blocks import Structure
from mb_dynamics.compiler.symbolic.actuation import Actuation
from mb_dynamics.compiler.symbolic.expressions import Expr
from mb_dynamics.compiler.symbolic.movement import Movement, finite
from mb_dynamics.compiler.symbolic.newton_euler import Rates, joint_efforts
from mb_dynamics.compiler.symbolic.program import Check, Place, Program
from mb_dynamics.compiler.symbolic.segments import Segment


def trace_cycle(structure: Structure, options: Options) -> Program:
    program = Program()
    graph, movement = program.graph, Movement(program, structure)

    wrenches = movement.body_wrenches(movement.rates, structure.recut.home.system.mechanism.gravity)
    for segment, resisting in movement.resisting_wrenches().items():
        wrenches[segment] = wrenches[segment].plus(resisting)
    efforts = joint_efforts(graph, wrenches)
    for segment in movement.rates:
        efforts[segment] += (
            movement.rotor_effort(segment)
            + movement.friction_effort(segment, options.friction_velocity)
            + movement.spring_effort(segment)
        )

    actuation = Actuation(graph, structure, movement)
    driving = actuation.efforts_for(actuation.forces_of(efforts))
    program.checks.append(actuation.held)
    if options.strict:
        agreement = movement.set_point.agreement(movement.velocities, movement.accelerations)
        program.checks.append(Check(Status.INCONSISTENT, agreement))
    _store_result(program, structure, movement.rates, driving, actuation.margin)
    return program


def _store_result(
    program: Program,
    structure: Structure,
    rates: Mapping[Segment, Rates],
    efforts: Mapping[Segment, Expr],
    margin: Expr,
) -> None:
    graph, recut = program.graph, structure.recut
    actuated, bounds = recut.home.system.mechanism.actuated, []
    for segment, effort in efforts.items():
        position = segment.travel + graph.constant(recut.offsets[list(segment.joints)])
        bounds += [finite(effort), finite(rates[segment].acceleration)]
        for row, value in enumerate((position, *rates[segment], effort)):
            for lane, joint in enumerate(segment.joints):
                place = Place("result", row * len(actuated) + actuated.index(joint))
                program.stores[place] = graph.lane(value, lane)
    program.checks.append(Check(Status.OVERFLOW, bounds))
    extras = RESULT_ROWS * len(actuated)
    program.stores[Place("result", extras + MARGIN)] = margin
    program.stores[Place("result", extras + ITERATIONS)] = graph.symbol("iterations", None, 1.0)
