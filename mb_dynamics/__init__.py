"""Exact, compiled dynamics of closed-loop mechanisms, from their URDF."""

from mb_dynamics.analysis.duration import shortest_duration
from mb_dynamics.analysis.kinematics import Kinematics
from mb_dynamics.analysis.reactions import Reactions
from mb_dynamics.analysis.task_space import TaskSpace
from mb_dynamics.analysis.workspace import Workspace
from mb_dynamics.control.feedforward import Feedforward
from mb_dynamics.design.design import Design
from mb_dynamics.errors import (
    DescriptionError,
    DescriptionWarning,
    MechanismError,
    SingularityError,
    UnreachableError,
)
from mb_dynamics.identification.excitation import excite
from mb_dynamics.identification.procedure import identify
from mb_dynamics.model.payload import Payload
from mb_dynamics.model.shapes import Box, Cylinder, Mesh, Sphere
from mb_dynamics.robot import Robot, load
from mb_dynamics.simulation.simulator import Simulator

__all__ = [
    "Box",
    "Cylinder",
    "DescriptionError",
    "DescriptionWarning",
    "Design",
    "Feedforward",
    "Kinematics",
    "MechanismError",
    "Mesh",
    "Payload",
    "Reactions",
    "Robot",
    "Simulator",
    "SingularityError",
    "Sphere",
    "TaskSpace",
    "UnreachableError",
    "Workspace",
    "excite",
    "identify",
    "load",
    "shortest_duration",
]
