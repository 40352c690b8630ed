"""From the efforts at all joints of the cut tree to those of the actuators, by virtual work."""

from collections.abc import Mapping
from typing import NamedTuple

from mb_dynamics.compiler.structure.blocks import Block, Structure
from mb_dynamics.compiler.symbolic.closure import Closure
from mb_dynamics.compiler.symbolic.coordinates import SetPoint
from mb_dynamics.compiler.symbolic.derivatives import gradients
from mb_dynamics.compiler.symbolic.expressions import Expr, Graph
from mb_dynamics.compiler.symbolic.normal_equations import NormalEquations, Part, Sparse, accumulate
from mb_dynamics.compiler.symbolic.segments import Segment

# An actuator that moves this much slower than its coordinate, squared, has half its grip.
_SLOW_ACTUATOR = 1e-3


class Actuation(NamedTuple):
    efforts: dict[Segment, Expr]
    squared_margin: Expr


def actuate(
    graph: Graph,
    structure: Structure,
    set_point: SetPoint,
    closure: Closure,
    joint_efforts: Mapping[Segment, Expr],
) -> Actuation:
    """Solve Jᵀ u = Q for the u of least norm, as u = J (JᵀJ)⁻¹ Q.

    J takes the coordinates' rates to the actuators', and Q is the force on the coordinates.
    """
    system, coordinates = structure.recut.home.system, set_point.positions
    travels = [segment.travel for segment in joint_efforts]
    follows = dict(
        zip(joint_efforts, gradients(travels, [*closure.sensitivity, *coordinates]), strict=True)
    )

    forces: dict[Block, Sparse] = {block: {} for block in structure.blocks}
    for segment, effort in joint_efforts.items():
        accumulate(forces[segment.block], follows[segment], effort)

    # Rows free of units are better conditioned, but would change which efforts have least norm.
    scales = system.joint_scale[system.mechanism.actuated]
    is_redundant = len(scales) > len(coordinates) - len(set_point.slacks)
    weights = {
        segment: 1 / float(scales.min() if is_redundant else system.joint_scale[segment.joints[0]])
        for segment in joint_efforts
        if segment.joints[0] in system.mechanism.actuated
    }
    rows = {
        segment: {
            x: entry * weight for x, entry in closure.by_coordinates(follows[segment]).items()
        }
        for segment, weight in weights.items()
    }
    trunk_rows, *limb_rows = (
        [row for segment, row in rows.items() if segment.block is block] for block in forces
    )
    parts = [Part(1, coordinates, trunk_rows + set_point.normal_rows())]
    parts += [Part(b.lanes, (), own) for b, own in zip(structure.limbs, limb_rows, strict=True)]
    equations = NormalEquations(graph, parts)
    multipliers = equations.solve([closure.by_coordinates(force) for force in forces.values()])

    efforts = {
        segment: graph.sum(entry * multipliers[x] for x, entry in row.items()) * weights[segment]
        for segment, row in rows.items()
    }
    shares = (
        equations.pivots[x] * graph.reciprocal(equations.lengths[x] + _SLOW_ACTUATOR / s**2)
        for x, s in zip(coordinates, set_point.scales, strict=True)
    )
    return Actuation(efforts, graph.least(shares))
