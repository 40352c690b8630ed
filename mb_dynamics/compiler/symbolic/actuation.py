"""Maps the efforts at all joints of the tree to the actuators' efforts, by virtual work."""

from collections.abc import Sequence

import numpy as np

from mb_dynamics.compiler.signature import WAYPOINT, Status
from mb_dynamics.compiler.structure.recut import Recut
from mb_dynamics.compiler.symbolic.closure import LEAST_MARGIN
from mb_dynamics.compiler.symbolic.expressions import Expr
from mb_dynamics.compiler.symbolic.motion import Motion
from mb_dynamics.compiler.symbolic.normal_equations import NormalEquations, Part, Sparse
from mb_dynamics.compiler.symbolic.program import AtMost, Check
from mb_dynamics.compiler.symbolic.segments import Segment
from mb_dynamics.core.arrays import Floats

# The range of a column's squared norm at home that its pivot is compared with.
_NORMS_AT_HOME = 1e-3, 1.0
# Bounds on one step, for |ΔJ J⁺| and for |Δx|² / σ. A negligible step meets both.
_GREATEST_CHANGE, _GREATEST_BEND, _NEGLIGIBLE_STEP = 0.5, 0.25, 1e-9


class Actuation:
    """Solves Jᵀ u = Q for the efforts u of least norm, as u = J (JᵀJ)⁻¹ Q.

    J maps the coordinates' velocities to the actuators', and Q is the generalized force.
    """

    def __init__(self, motion: Motion, cross_singularities: bool) -> None:
        graph, structure = motion.graph, motion.structure
        self._graph, self._closure = graph, motion.closure
        system, set_point = motion.system, motion.set_point
        coordinates, actuated = set_point.positions, system.mechanism.actuated
        jacobian = {s: row for s, row in motion.loop_map.items() if s.joints[0] in actuated}
        #: The columns of J.
        self.columns = [
            {s: row.get(x, graph.zero) for s, row in jacobian.items()} for x in coordinates
        ]

        # Dimensionless rows are better conditioned, but would change which efforts have least norm.
        scales = system.joint_scale[system.mechanism.actuated]
        is_redundant = len(scales) > len(coordinates) - len(set_point.slacks)
        self._weights = {
            s: 1 / float(scales.min() if is_redundant else system.joint_scale[s.joints[0]])
            for s in jacobian
        }
        self._rows = {
            segment: {x: entry * weight for x, entry in jacobian[segment].items()}
            for segment, weight in self._weights.items()
        }
        trunk_rows, *limb_rows = (
            [row for segment, row in self._rows.items() if segment.block is block]
            for block in structure.blocks
        )
        parts = [Part(1, coordinates, trunk_rows + set_point.normal_rows())]
        parts += [Part(b.lanes, (), own) for b, own in zip(structure.limbs, limb_rows, strict=True)]
        self._equations = equations = NormalEquations(graph, parts)

        # Comparing with home makes the margin fall when a whole column vanishes, too.
        pivot = graph.least(
            equations.pivots[x]
            * -graph.reciprocal(graph.least([-equations.diagonal[x], graph.constant(-norm)]))
            for x, norm in zip(coordinates, _squared_norms_at_home(structure.recut), strict=True)
        )
        self.held = Check(Status.NOT_HELD, [AtMost(graph.constant(LEAST_MARGIN**2), pivot)])
        # If the actuators are coordinates, the closure refuses their singularities already.
        is_implicit = not set(system.mechanism.actuated) <= set(structure.recut.coordinates)
        if is_implicit and not cross_singularities:
            self.held = Check(
                Status.NOT_HELD, self.held.conditions + self._no_crossing(motion), WAYPOINT
            )
        #: The distance from a type II singularity, or the closure's margin if that is less.
        self.margin = graph.apply("sqrt", graph.least([pivot, self._closure.squared_margin()]))

    def efforts_for(self, forces: Sequence[Sparse]) -> dict[Segment, Expr]:
        multipliers = self._equations.solve(forces)
        return {
            segment: self._graph.sum(entry * multipliers[x] for x, entry in row.items())
            * self._weights[segment]
            for segment, row in self._rows.items()
        }

    def _no_crossing(self, motion: Motion) -> list[AtMost]:
        """Require that J has kept its full rank since the last call.

        If |ΔJ J⁺| < 1, every matrix between the last J and this one has full rank. Unlike the sign
        of det J, this also sees two singularities at once, and holds with redundant actuators. J
        leaves that line only by the square of the step, so that must be small beside σ_min.
        """
        program, graph, set_point = motion.program, self._graph, motion.set_point
        step, conditions = self._closure.squared_step(), []
        bound = _GREATEST_CHANGE**2 / len(motion.system.mechanism.actuated)
        for row in self._rows.values():
            change: Sparse = {}
            for x, entry in row.items():
                if not entry.is_constant:
                    last = program.remembered(np.zeros(entry.node.lanes), 1.0)
                    program.remember(last, entry)
                    change[x] = entry - last
            if change:
                squared = self._equations.inverse_form(change)
                least = graph.least([squared, step * (bound / _NEGLIGIBLE_STEP**2)])
                conditions.append(AtMost(least, graph.constant(bound)))
        columns = zip(set_point.positions, set_point.scales, strict=True)
        squared_sigma = graph.least(self._equations.pivots[x] * s**2 for x, s in columns)
        bend = [AtMost(step * step, _GREATEST_BEND**2 * squared_sigma)]
        return conditions and conditions + bend


def _squared_norms_at_home(recut: Recut) -> Floats:
    system, tangents = recut.home.system, recut.home.tangents
    jacobian = tangents[system.mechanism.actuated] @ np.linalg.pinv(
        tangents[recut.coordinates], 1e-9
    )
    scales = system.joint_scale[recut.coordinates]
    return np.asarray(np.clip((jacobian**2).sum(axis=0), *_NORMS_AT_HOME) / scales**2)
