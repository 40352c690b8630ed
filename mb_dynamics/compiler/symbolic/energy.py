"""The Lagrangian of each block: kinetic less potential energy."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mb_dynamics.compiler.structure.blocks import Block, Structure
from mb_dynamics.compiler.symbolic.expressions import Expr, Exprs, cross
from mb_dynamics.compiler.symbolic.masses import Mass, body_mass, payload_mass
from mb_dynamics.compiler.symbolic.program import Program
from mb_dynamics.compiler.symbolic.segments import Segment, Segments
from mb_dynamics.model.spatial import Z_AXIS


class _Frame(NamedTuple):
    """Vectors are in the frame's own axes."""

    spin: Exprs
    velocity: Exprs
    gravity: Exprs
    #: The work that gravity has done on a unit mass at the origin.
    fall: Expr

    def lagrangian(self, body: Mass) -> Expr:
        twice_kinetic = (
            self.velocity @ self.velocity * body.mass + self.spin @ body.inertia @ self.spin
        )
        lever_terms = (cross(self.velocity, self.spin) + self.gravity) @ body.first_moment
        total: Expr = 0.5 * twice_kinetic + lever_terms + self.fall * body.mass
        return total


def lagrangians(
    program: Program, structure: Structure, segments: Segments, rates: Mapping[Segment, Expr]
) -> dict[Block, Expr]:
    graph, system = program.graph, structure.recut.home.system
    gravity, still = system.mechanism.gravity, graph.constants([np.zeros(3)], 1.0)
    root = _Frame(still, still, graph.constants([gravity], np.abs(gravity).max()), graph.zero)
    frames: dict[Segment, _Frame] = {}
    totals = dict.fromkeys(structure.blocks, graph.zero)
    for segment, rate in rates.items():
        parent = frames[segment.parent] if segment.parent else root
        carried = parent.velocity + cross(parent.spin, segment.offset)
        spin, velocity, down = map(segment.from_parent, (parent.spin, carried, parent.gravity))
        if segment.slides:
            velocity = velocity + Z_AXIS * rate
        else:
            spin = spin + Z_AXIS * rate
        frames[segment] = _Frame(
            spin, velocity, down, parent.fall + parent.gravity @ segment.offset
        )
        tree, lanes = system.tree, list(segment.joints)
        rotor = graph.constant(0.5 * tree.rotor_inertia[lanes])
        stretch = segment.travel - graph.constant(tree.rest_position[lanes])
        stored = graph.constant(0.5 * tree.stiffness[lanes]) * stretch * stretch
        own = frames[segment].lagrangian(body_mass(graph, system, segment))
        totals[segment.block] += own + rotor * rate * rate - stored
    if structure.recut.task:
        carrier, rotation, position = segments.site([structure.recut.task])
        if carrier:
            payload = payload_mass(program, system, rotation, position)
            totals[carrier.block] += frames[carrier].lagrangian(payload)
    return totals
