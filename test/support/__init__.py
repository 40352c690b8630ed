"""What several test files share."""

from functools import cache
from pathlib import Path

import numpy as np

import mb_dynamics as mb

DATA = Path(__file__).parent.parent / "data"


@cache
def robot_named(name):
    """A bundled robot, or with a trailing slash, a reference case."""
    return mb.load(DATA / name / "robot.urdf" if name.endswith("/") else name)


def table(path_or_lines):
    return np.genfromtxt(path_or_lines, delimiter=",", names=True, ndmin=1)


def columns(rows, names, suffix=""):
    return np.column_stack([rows[name + suffix] for name in names])


def sway(center, amplitude, times, seed=0):
    """A smooth motion that starts at rest at `center`: positions, velocities, accelerations."""
    random = np.random.default_rng(seed)
    rates = random.uniform(8.0, 16.0, len(center))
    sizes = (
        amplitude / 2 * random.uniform(0.5, 1.0, len(center)) * random.choice([-1, 1], len(center))
    )
    phases = np.outer(times, rates)
    return (
        center + sizes * (1 - np.cos(phases)),
        sizes * rates * np.sin(phases),
        sizes * rates**2 * np.cos(phases),
    )


def assert_same_efforts(found, expected, share=1e-9):
    np.testing.assert_allclose(found, expected, rtol=0, atol=share * np.abs(expected).max())
