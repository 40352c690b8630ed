"""Robots with more actuators than degrees of freedom."""

from functools import cache

import mb_dynamics as mb
from support import DATA
from support.families import delta


@cache
def weak_delta(efforts=(0.5, 40.0, 40.0, 40.0, 8.0)):
    """A Delta with one limb for each effort limit."""
    design = delta((0.35,) * len(efforts))
    motors = (pair for pair in design.pairs if pair.name in design.actuators)
    for pair, effort in zip(motors, efforts, strict=True):
        pair.extras = f'<limit effort="{effort}" velocity="50"/>'
    return mb.load(design.urdf())


@cache
def cables():
    """A 2 kg mass on four cables from the corners of a square. Each pulls with up to 200 N."""
    return mb.load(DATA / "cases/cables.urdf")
