"""Exact, compiled dynamics of closed-loop mechanisms, from their URDF."""

from mb_dynamics.errors import (
    DescriptionError,
    MechanismError,
    SingularityError,
    UnreachableError,
)
from mb_dynamics.robot import Robot, load

__all__ = [
    "DescriptionError",
    "MechanismError",
    "Robot",
    "SingularityError",
    "UnreachableError",
    "load",
]
