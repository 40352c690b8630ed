"""Forces and moments that act on links from outside."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.jit import inner
from mb_dynamics.solver.kinematics import Bodies, joint_effort
from mb_dynamics.solver.tree import Site, Tree
from mb_dynamics.solver.vectors import add, apply, compose, cross, matrix_at, subtract, vector_at

#: Numbers that follow from the time, and from the positions and velocities of all joints.
Law = Callable[[float, Floats, Floats], ArrayLike]


class Push(NamedTuple):
    """A wrench about the origin of `site`: in its axes if it `turns`, and else in the root's."""

    site: Site
    wrench: Floats | Law
    turns: bool


class Wrenches(NamedTuple):
    body: Integers  # (count,)
    point: Floats  # (count, 3) in the body
    axes: Floats  # (count, 3, 3) in the body
    turns: Integers  # (count,)
    parts: Floats  # (2, count, 3) the forces, then the moments


def new_wrenches(pushes: Sequence[Push]) -> Wrenches:
    """Those that follow a law are left at zero."""
    values = [np.zeros(6) if callable(push.wrench) else push.wrench for push in pushes]
    return Wrenches(
        body=np.array([push.site.body for push in pushes], dtype=np.int64),
        point=np.array([push.site.pose.position for push in pushes]).reshape(-1, 3),
        axes=np.array([push.site.pose.rotation for push in pushes]).reshape(-1, 3, 3),
        turns=np.array([push.turns for push in pushes], dtype=np.int64),
        parts=np.array(values).reshape(-1, 2, 3).swapaxes(0, 1).copy(),
    )


@inner
def add_wrench_efforts(tree: Tree, bodies: Bodies, wrenches: Wrenches, efforts: Floats) -> None:
    for index, body in enumerate(wrenches.body):
        rotation = matrix_at(bodies.rotation, body)
        force, moment = vector_at(wrenches.parts[0], index), vector_at(wrenches.parts[1], index)
        if wrenches.turns[index]:
            axes = compose(rotation, matrix_at(wrenches.axes, index))
            force, moment = apply(axes, force), apply(axes, moment)
        lever = apply(rotation, vector_at(wrenches.point, index))
        point, joint = add(vector_at(bodies.position, body), lever), body
        while joint < len(efforts):
            lever = subtract(point, vector_at(bodies.position, joint))
            efforts[joint] += joint_effort(
                tree, bodies, joint, force, add(moment, cross(lever, force))
            )
            joint = tree.parent[joint]
