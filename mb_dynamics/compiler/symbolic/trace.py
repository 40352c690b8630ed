"""One control cycle: close the loops, find the rates, run Newton-Euler, project."""

from collections.abc import Mapping
from functools import reduce

import numpy as np

from mb_dynamics.compiler.signature import (
    IN_TASK_FRAME,
    ITERATIONS,
    LOAD_SIZE,
    MARGIN,
    RESULT_ROWS,
    Options,
    Status,
)
from mb_dynamics.compiler.structure.blocks import Structure
from mb_dynamics.compiler.symbolic.actuation import actuate
from mb_dynamics.compiler.symbolic.closure import LEAST_MARGIN, Closure
from mb_dynamics.compiler.symbolic.coordinates import SetPoint
from mb_dynamics.compiler.symbolic.expressions import Expr, Exprs, cross
from mb_dynamics.compiler.symbolic.masses import body_mass, payload_mass, typical_mass
from mb_dynamics.compiler.symbolic.newton_euler import Rates, Wrench, joint_efforts, motions_of
from mb_dynamics.compiler.symbolic.program import AtMost, Check, Place, Program
from mb_dynamics.compiler.symbolic.segments import Segment, Segments
from mb_dynamics.solver.inverse import AT_REST
from mb_dynamics.solver.system import System

_LARGEST = 1e300


def trace_cycle(structure: Structure, options: Options) -> Program:
    program = Program()
    graph, system = program.graph, structure.recut.home.system
    set_point = SetPoint(program, structure.recut)
    segments = Segments(graph, structure, set_point)

    inputs = [*set_point.positions, *set_point.velocities, *set_point.accelerations]
    # A sum is finite only if all its terms are.
    total = graph.sum_in_pairs([*inputs, *program.loads("load", 0, LOAD_SIZE, 1.0)])
    program.checks.append(Check(Status.NOT_FINITE, [AtMost(abs(total), graph.constant(_LARGEST))]))

    closure = Closure(program, structure, segments, set_point)
    set_point.renew_normals(closure.sensitivity)
    velocities = closure.velocities()
    accelerations = closure.accelerations(velocities, set_point.accelerations)
    first, second = segments.rates(velocities), segments.rates(accelerations)
    rates = {segment: Rates(first[segment], second[segment]) for segment in segments.outward}

    efforts = _rigid_body_efforts(program, structure, segments, rates)
    speed = graph.apply("sqrt", set_point.squared_norm(set_point.velocities))
    for segment, own_rates in rates.items():
        efforts[segment] += _joint_effort(system, segment, own_rates, speed, options)
    actuation = actuate(graph, structure, set_point, closure, efforts)

    held = AtMost(graph.constant(LEAST_MARGIN**2), actuation.squared_margin)
    program.checks.append(Check(Status.NOT_HELD, [held]))
    if options.strict:
        agreement = set_point.agreement(velocities, accelerations)
        program.checks.append(Check(Status.INCONSISTENT, agreement))
    margins = actuation.squared_margin, closure.squared_margin()
    _store_result(program, structure, rates, actuation.efforts, graph.least(margins))
    return program


def _rigid_body_efforts(
    program: Program, structure: Structure, segments: Segments, rates: Mapping[Segment, Rates]
) -> dict[Segment, Expr]:
    graph, system = program.graph, structure.recut.home.system
    motions = motions_of(graph, system, rates)
    wrenches = {s: motion.wrench_for(body_mass(graph, system, s)) for s, motion in motions.items()}
    if structure.recut.task:
        carrier, rotation, position = segments.site([structure.recut.task])
        if carrier:
            payload = motions[carrier].wrench_for(payload_mass(program, system, rotation, position))
            resisting = _resisting_wrench(program, system, carrier, rotation, position)
            wrenches[carrier] = wrenches[carrier].plus(payload).plus(resisting)
    else:
        sizes = abs(program.loads("load", 0, LOAD_SIZE, 1.0))
        program.checks.append(Check(Status.NO_TASK, [AtMost(graph.sum(sizes), graph.zero)]))
    return joint_efforts(graph, wrenches)


def _resisting_wrench(
    program: Program, system: System, carrier: Segment, rotation: Exprs, position: Exprs
) -> Wrench:
    """What it takes to withstand the load's wrench. The task frame has this pose in its carrier."""
    in_task_frame = program.load("load", IN_TASK_FRAME, 1.0)

    def in_carrier(given: Exprs) -> Exprs:
        from_root = reduce(lambda vector, segment: segment.from_parent(vector), carrier.path, given)
        return np.asarray(from_root + (rotation @ given - from_root) * in_task_frame)

    weight = typical_mass(system) * system.size
    force = in_carrier(program.loads("load", 0, 3, weight))
    moment = in_carrier(program.loads("load", 3, 3, weight * system.size))
    return Wrench(-force, -moment - cross(position, force))


def _joint_effort(
    system: System, segment: Segment, rates: Rates, speed: Expr, options: Options
) -> Expr:
    """For its rotor, damping, friction and spring. `speed` is all coordinates', free of units."""
    graph, tree, lanes = speed.graph, system.tree, list(segment.joints)
    if options.friction_velocity:
        sliding = graph.apply("tanh", rates.velocity * (1 / options.friction_velocity))
    else:
        rounding = speed * (AT_REST * float(system.joint_scale[lanes[0]]))
        sliding = graph.apply("sign", rates.velocity, rounding)
    return (
        graph.constant(tree.rotor_inertia[lanes]) * rates.acceleration
        + graph.constant(tree.damping[lanes]) * rates.velocity
        + graph.constant(tree.friction[lanes]) * sliding
        + graph.constant(tree.stiffness[lanes])
        * (segment.travel - graph.constant(tree.rest_position[lanes]))
    )


def _store_result(
    program: Program,
    structure: Structure,
    rates: Mapping[Segment, Rates],
    efforts: Mapping[Segment, Expr],
    squared_margin: Expr,
) -> None:
    graph, recut = program.graph, structure.recut
    actuated = recut.home.system.mechanism.actuated
    largest, finite = graph.constant(_LARGEST), []
    for segment, effort in efforts.items():
        position = segment.travel + graph.constant(recut.offsets[list(segment.joints)])
        finite += [AtMost(abs(value), largest) for value in (effort, rates[segment].acceleration)]
        for row, value in enumerate((position, *rates[segment], effort)):
            for lane, joint in enumerate(segment.joints):
                place = Place("result", row * len(actuated) + actuated.index(joint))
                program.stores[place] = graph.lane(value, lane)
    program.checks.append(Check(Status.OVERFLOW, finite))
    extras = RESULT_ROWS * len(actuated)
    program.stores[Place("result", extras + MARGIN)] = graph.apply("sqrt", squared_margin)
    program.stores[Place("result", extras + ITERATIONS)] = graph.symbol("iterations", None, 1.0)
