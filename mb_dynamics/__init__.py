"""Exact, compiled dynamics of closed-loop mechanisms, from their URDF."""

from mb_dynamics.control.feedforward import Feedforward
from mb_dynamics.errors import (
    DescriptionError,
    DescriptionWarning,
    MechanismError,
    SingularityError,
    UnreachableError,
)
from mb_dynamics.model.payload import Payload
from mb_dynamics.robot import Robot, load
from mb_dynamics.simulation.simulator import Simulator

__all__ = [
    "DescriptionError",
    "DescriptionWarning",
    "Feedforward",
    "MechanismError",
    "Payload",
    "Robot",
    "Simulator",
    "SingularityError",
    "UnreachableError",
    "load",
]
