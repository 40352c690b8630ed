"""The payload and the external wrench at the task frame."""

import numpy as np

from mb_dynamics.compiler.signature import WRENCH_SIZE
from mb_dynamics.compiler.symbolic.expressions import Exprs, cross
from mb_dynamics.compiler.symbolic.newton_euler import Motion, Wrench
from mb_dynamics.compiler.symbolic.program import Program
from mb_dynamics.compiler.symbolic.segments import Segment
from mb_dynamics.solver.system import System

# Where each entry of the symmetric inertia matrix stands among its six numbers.
_SYMMETRIC = [[0, 1, 2], [1, 3, 4], [2, 4, 5]]


def load_wrench(
    program: Program, system: System, site: tuple[Segment, Exprs, Exprs], motion: Motion
) -> Wrench:
    """What the load adds to the wrench that the task's segment needs."""
    segment, rotation, position = site
    size, typical = system.size, float(system.tree.mass[:-1].max()) or 1.0

    def read(first: int, count: int, scale: float) -> Exprs:
        return np.array(
            [program.load("load", first + i, scale) for i in range(count)], dtype=object
        )

    force, moment = read(0, 3, typical * size), read(3, 3, typical * size**2)
    (mass,), center = read(WRENCH_SIZE, 1, typical), read(WRENCH_SIZE + 1, 3, size)
    inertia = read(WRENCH_SIZE + 4, 6, typical * size**2)[_SYMMETRIC]
    for step in segment.path:
        force, moment = step.from_parent(force), step.from_parent(moment)

    lever = position + rotation @ center
    carried = motion.at(lever) * mass
    in_task_frame = Motion(*(rotation.T @ part for part in motion))
    turned = rotation @ in_task_frame.moment_for(inertia)
    return Wrench(carried - force, turned + cross(lever, carried) - moment - cross(position, force))
