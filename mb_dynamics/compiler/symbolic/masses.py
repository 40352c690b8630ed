"""The inertial parameters of the segments and of the payload, in symbols."""

from typing import NamedTuple

import numpy as np

from mb_dynamics.compiler.signature import WRENCH_SIZE
from mb_dynamics.compiler.symbolic.expressions import Expr, Exprs, Graph
from mb_dynamics.compiler.symbolic.program import Program
from mb_dynamics.compiler.symbolic.segments import Segment
from mb_dynamics.model.spatial import Inertia
from mb_dynamics.solver.system import System

# Where each entry of the symmetric inertia matrix stands among its six numbers.
_SYMMETRIC = [[0, 1, 2], [1, 3, 4], [2, 4, 5]]


class Mass(NamedTuple):
    """About a segment's origin, in its axes."""

    mass: Expr
    first_moment: Exprs
    inertia: Exprs


def body_mass(graph: Graph, system: System, segment: Segment) -> Mass:
    tree = system.tree
    bodies = [Inertia(tree.mass[j], tree.center[j], tree.inertia[j]) for j in segment.joints]
    masses = [body.mass for body in bodies]
    inertias = np.array([body.about(np.zeros(3)) for body in bodies])
    return Mass(
        graph.constant(masses),
        graph.constants([body.mass * body.center for body in bodies], max(masses) * system.size),
        graph.constants(inertias, np.abs(inertias).max()),
    )


def payload_mass(program: Program, system: System, rotation: Exprs, position: Exprs) -> Mass:
    """Of the load's payload, whose frame has this pose in its segment."""
    size, typical = system.size, typical_mass(system)
    mass = program.load("load", WRENCH_SIZE, typical)
    lever = position + rotation @ program.loads("load", WRENCH_SIZE + 1, 3, size)
    about_center = program.loads("load", WRENCH_SIZE + 4, 6, typical * size**2)[_SYMMETRIC]
    spread = np.outer(lever * mass, lever)
    shift = np.eye(3) * spread.trace() - spread
    return Mass(mass, lever * mass, rotation @ about_center @ rotation.T + shift)


def typical_mass(system: System) -> float:
    return float(system.tree.mass[:-1].max()) or 1.0
