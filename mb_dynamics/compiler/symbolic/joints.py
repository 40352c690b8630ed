"""The motion of all the description's joints, passive ones too."""

from collections.abc import Mapping, Sequence

from mb_dynamics.compiler.structure.blocks import Structure
from mb_dynamics.compiler.symbolic.closure import Closure
from mb_dynamics.compiler.symbolic.coordinates import SetPoint
from mb_dynamics.compiler.symbolic.expressions import Expr
from mb_dynamics.compiler.symbolic.program import Program
from mb_dynamics.compiler.symbolic.segments import Segment, Segments


def trace_joints(structure: Structure, joints: Sequence[str]) -> Program:
    program = Program()
    set_point = SetPoint(program, structure.recut)
    segments = Segments(program.graph, structure, set_point)
    closure = Closure(program, structure, segments, set_point)
    set_point.renew_normals(closure.sensitivity)
    rates = segments.rates(closure.velocities())
    program.set_result(joint_state(structure, segments, closure, rates, joints))
    return program


def joint_state(
    structure: Structure,
    segments: Segments,
    closure: Closure,
    rates: Mapping[Segment, Expr],
    joints: Sequence[str],
) -> list[Expr]:
    """The positions of these joints, their velocities, and the margin."""
    recut, squared_margin = structure.recut, closure.squared_margin()
    graph, positions, velocities = squared_margin.graph, [], []
    for joint in (recut.home.system.mechanism.joint_index[name] for name in joints):
        if segment := segments.of(joint):
            position = segment.travel + graph.constant(recut.offsets[list(segment.joints)])
            positions.append(graph.lane(position, segment.joints.index(joint)))
            velocities.append(graph.lane(rates[segment], segment.joints.index(joint)))
    return [*positions, *velocities, graph.apply("sqrt", squared_margin)]
