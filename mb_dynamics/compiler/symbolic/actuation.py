"""Maps the efforts at all joints of the tree to the actuators' efforts, by virtual work."""

from collections.abc import Mapping, Sequence

from mb_dynamics.compiler.signature import Status
from mb_dynamics.compiler.structure.blocks import Block
from mb_dynamics.compiler.symbolic.closure import LEAST_MARGIN
from mb_dynamics.compiler.symbolic.derivatives import gradients
from mb_dynamics.compiler.symbolic.expressions import Expr
from mb_dynamics.compiler.symbolic.motion import Motion
from mb_dynamics.compiler.symbolic.normal_equations import NormalEquations, Part, Sparse, accumulate
from mb_dynamics.compiler.symbolic.program import AtMost, Check
from mb_dynamics.compiler.symbolic.segments import Segment

# Added to the diagonal of JᵀJ, so that the margin also falls when a whole column vanishes.
_REGULARIZATION = 1e-3


class Actuation:
    """Solves Jᵀ u = Q for the efforts u of least norm, as u = J (JᵀJ)⁻¹ Q.

    J maps the coordinates' velocities to the actuators', and Q is the generalized force.
    """

    def __init__(self, motion: Motion) -> None:
        graph, structure = motion.graph, motion.structure
        self._graph, self._closure, self._blocks = graph, motion.closure, structure.blocks
        system, set_point = motion.system, motion.set_point
        coordinates, segments = set_point.positions, motion.segments.outward[::-1]
        symbols = [*self._closure.loop_map, *coordinates]
        derivatives = gradients([segment.travel for segment in segments], symbols)
        self._gradients = dict(zip(segments, derivatives, strict=True))
        self.jacobian = {
            segment: self._closure.by_coordinates(gradient)
            for segment, gradient in self._gradients.items()
            if segment.joints[0] in system.mechanism.actuated
        }

        # Dimensionless rows are better conditioned, but would change which efforts have least norm.
        scales = system.joint_scale[system.mechanism.actuated]
        is_redundant = len(scales) > len(coordinates) - len(set_point.slacks)
        self._weights = {
            s: 1 / float(scales.min() if is_redundant else system.joint_scale[s.joints[0]])
            for s in self.jacobian
        }
        self._rows = {
            segment: {x: entry * weight for x, entry in self.jacobian[segment].items()}
            for segment, weight in self._weights.items()
        }
        trunk_rows, *limb_rows = (
            [row for segment, row in self._rows.items() if segment.block is block]
            for block in structure.blocks
        )
        parts = [Part(1, coordinates, trunk_rows + set_point.normal_rows())]
        parts += [Part(b.lanes, (), own) for b, own in zip(structure.limbs, limb_rows, strict=True)]
        self._equations = equations = NormalEquations(graph, parts)

        pivot = graph.least(
            equations.pivots[x] * graph.reciprocal(equations.diagonal[x] + _REGULARIZATION / s**2)
            for x, s in zip(coordinates, set_point.scales, strict=True)
        )
        self.held = Check(Status.NOT_HELD, [AtMost(graph.constant(LEAST_MARGIN**2), pivot)])
        #: The distance from a type II singularity, or the closure's margin if that is less.
        self.margin = graph.apply("sqrt", graph.least([pivot, self._closure.squared_margin()]))

    def forces_of(self, joint_efforts: Mapping[Segment, Expr]) -> list[Sparse]:
        """Return each block's part of Q, lane by lane."""
        forces: dict[Block, Sparse] = {block: {} for block in self._blocks}
        for segment, effort in joint_efforts.items():
            accumulate(forces[segment.block], self._gradients[segment], effort)
        return [self._closure.by_coordinates(force) for force in forces.values()]

    def efforts_for(self, forces: Sequence[Sparse]) -> dict[Segment, Expr]:
        multipliers = self._equations.solve(forces)
        return {
            segment: self._graph.sum(entry * multipliers[x] for x, entry in row.items())
            * self._weights[segment]
            for segment, row in self._rows.items()
        }
