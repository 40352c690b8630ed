"""The mass matrix and the damping matrix, as the Hessians of two forms in the velocities."""

from collections.abc import Mapping

import numpy as np

from mb_dynamics.compiler.structure.blocks import Block
from mb_dynamics.compiler.symbolic import derivatives
from mb_dynamics.compiler.symbolic.dynamics import Dynamics
from mb_dynamics.compiler.symbolic.expressions import Expr, Exprs, cross
from mb_dynamics.compiler.symbolic.motion import Motion
from mb_dynamics.compiler.symbolic.newton_euler import Mass
from mb_dynamics.compiler.symbolic.normal_equations import Part, Sparse, accumulate
from mb_dynamics.compiler.symbolic.segments import Segment
from mb_dynamics.model.spatial import Z_AXIS


def kinetic_energy(motion: Motion, dynamics: Dynamics) -> dict[Segment, Expr]:
    """Return each segment's kinetic energy, as seen from the root."""
    graph, rotors = motion.graph, motion.system.tree.rotor_inertia
    at_rest = tuple(np.full((2, 3), graph.zero))
    twists: dict[Segment, tuple[Exprs, ...]] = {}
    energies = {}
    for segment, rate in motion.velocities.items():
        angular, linear = twists[segment.parent] if segment.parent else at_rest
        angular, linear = map(
            segment.from_parent, (angular, linear + cross(angular, segment.offset))
        )
        own = Z_AXIS * rate
        twists[segment] = (angular, linear + own) if segment.slides else (angular + own, linear)
        rotor = segment.constant(0.5 * rotors) * rate * rate
        energies[segment] = _energy(dynamics.body_mass(segment), *twists[segment]) + rotor
    if carrier := dynamics.carrier:
        energies[carrier] += _energy(dynamics.carried(dynamics.payload), *twists[carrier])
    return energies


def dissipation(motion: Motion) -> dict[Segment, Expr]:
    """Return each segment's part of Rayleigh's dissipation function, ½ d q̇²."""
    halves = 0.5 * motion.system.tree.damping
    return {s: s.constant(halves) * rate * rate for s, rate in motion.velocities.items()}


def hessian(motion: Motion, terms: Mapping[Segment, Expr]) -> list[Part]:
    """Return Hᵀ W H, where W is the Hessian of the terms' sum by the velocities of all symbols."""
    closure, one = motion.closure, motion.graph.one
    symbol_of = {rate: symbol for symbol, rate in motion.symbol_velocities.items()}
    by_block: dict[Block, Sparse] = {block: {} for block in motion.structure.blocks}
    # In a sum of the terms themselves, a tiny wheel's would count as rounding.
    for segment, term in terms.items():
        accumulate(by_block[segment.block], derivatives.gradient(term, list(symbol_of)), one)
    parts = []
    for block, slopes in by_block.items():
        rows = [closure.by_coordinates({symbol_of[rate]: one}) for rate in slopes]
        weighted = [
            closure.by_coordinates({symbol_of[rate]: entry for rate, entry in row.items()})
            for row in derivatives.gradients(list(slopes.values()), list(symbol_of))
        ]
        unknowns = motion.set_point.positions if block is motion.structure.trunk else ()
        parts.append(Part(block.lanes, unknowns, rows, weighted))
    return parts


def _energy(body: Mass, angular: Exprs, linear: Exprs) -> Expr:
    twice = linear @ linear * body.mass + angular @ body.inertia @ angular
    energy: Expr = 0.5 * twice + cross(linear, angular) @ body.first_moment
    return energy
