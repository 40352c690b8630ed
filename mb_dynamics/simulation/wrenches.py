"""External forces and moments on links."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.jit import inner
from mb_dynamics.solver.kinematics import Bodies, add_wrench
from mb_dynamics.solver.tree import Site, Tree
from mb_dynamics.solver.vectors import add, apply, compose, matrix_at, vector_at

#: A load as a function of the time, and of the positions and velocities of all joints.
LoadFunction = Callable[[float, Floats, Floats], ArrayLike]


class AppliedWrench(NamedTuple):
    """A wrench about the origin of `site`, in the site's axes if it `turns`, else the root's."""

    site: Site
    wrench: Floats | LoadFunction
    turns: bool


class Wrenches(NamedTuple):
    body: Integers  # (count,)
    point: Floats  # (count, 3) in the body
    axes: Floats  # (count, 3, 3) in the body
    turns: Integers  # (count,)
    parts: Floats  # (2, count, 3) the forces, then the moments


def new_wrenches(by_link: Mapping[str, AppliedWrench]) -> Wrenches:
    """Pack the wrenches into arrays. Those given as functions start at zero."""
    wrenches = by_link.values()
    values = [np.zeros(6) if callable(applied.wrench) else applied.wrench for applied in wrenches]
    return Wrenches(
        body=np.array([applied.site.body for applied in wrenches], dtype=np.int64),
        point=np.array([applied.site.pose.position for applied in wrenches]).reshape(-1, 3),
        axes=np.array([applied.site.pose.rotation for applied in wrenches]).reshape(-1, 3, 3),
        turns=np.array([applied.turns for applied in wrenches], dtype=np.int64),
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
        point = add(vector_at(bodies.position, body), lever)
        add_wrench(tree, bodies, body, point, force, moment, efforts)
