"""Finds the explicit joints: those that are constant, or linear in others, in every motion.

The loop equations are analytic, so a relation that holds around home holds on its whole branch. If
one is wrong nevertheless, the loops fail to close at run time, and no effort is returned.
"""

from typing import TypeAlias

import numpy as np

from mb_dynamics.compiler.structure.recut import TRUNK
from mb_dynamics.core.arrays import Floats
from mb_dynamics.solver.manifold import random_neighbour
from mb_dynamics.solver.system import Configuration, least_squares

#: For each explicit joint, the weight of each joint that it follows.
Relations: TypeAlias = dict[int, dict[int, float]]

_STEP = 0.15
_STEPS_FROM_HOME = 3
_EXACT = 1e-11


def sample_configurations(home: Configuration) -> list[Configuration]:
    """Return closed configurations that are spread around home, in its assembly mode."""
    random = np.random.default_rng(0)
    configurations: list[Configuration] = []
    for count in range(24 + 2 * home.tangents.shape[1] if home.jacobian.size else 6):
        start = configurations[-1] if count % _STEPS_FROM_HOME else home
        configurations.append(random_neighbour(start, random, _STEP * random.uniform(0.6, 1.0)))
    return configurations


def find_relations(
    configurations: list[Configuration], pieces: list[int], coordinates: list[int]
) -> Relations:
    """Fit each joint to those of the trunk and of its own limb, which `pieces` gives.

    The `configurations` must have their positions measured from home.
    """
    scale = configurations[0].system.joint_scale
    samples = np.array([configuration.positions for configuration in configurations]) / scale
    relations: Relations = {}
    implicit: list[int] = []
    for joint, piece in enumerate(pieces):
        if joint in coordinates:
            continue
        given = [source for source in coordinates if pieces[source] in (TRUNK, piece)]
        others = [source for source in implicit if pieces[source] in (TRUNK, piece)]
        if (weights := _relation(samples[:, joint], samples, given, others)) is None:
            implicit.append(joint)
        else:
            relations[joint] = {s: w * scale[joint] / scale[s] for s, w in weights.items()}
    return relations


def _relation(
    target: Floats, samples: Floats, given: list[int], implicit: list[int]
) -> dict[int, float] | None:
    """Fit `target` by least squares. Weights are integers unless sources are few or independent.

    With free weights, many smooth functions of a few variables fit any other to eleven digits.
    """
    few = [[], *([source] for source in given + implicit), given]
    for sources, integer in [(sources, False) for sources in few] + [(given + implicit, True)]:
        weights = least_squares(samples[:, sources], target)
        rounded = np.round(weights)
        weights = np.where(integer | (np.abs(weights - rounded) < 1e-9), rounded, weights)
        if np.abs(samples[:, sources] @ weights - target).max() < _EXACT:
            return {s: float(w) for s, w in zip(sources, weights, strict=True) if w}
    return None
