"""Exact, compiled dynamics of closed-loop mechanisms, from their URDF."""

from mb_dynamics.core.errors import (
    DescriptionError,
    DescriptionWarning,
    MechanismError,
    SingularityError,
    UnreachableError,
)
from mb_dynamics.description.loading import load
from mb_dynamics.design.design import Design
from mb_dynamics.dynamics.feedforward import Feedforward
from mb_dynamics.dynamics.reactions import Reactions
from mb_dynamics.dynamics.task_space import TaskSpace
from mb_dynamics.identification.excitation import excite
from mb_dynamics.identification.procedure import identify
from mb_dynamics.kinematics.kinematics import Kinematics
from mb_dynamics.model.base_motion import BaseMotion
from mb_dynamics.model.payload import Payload
from mb_dynamics.model.shapes import Box, Cylinder, Mesh, Sphere
from mb_dynamics.planning.planner import Planner
from mb_dynamics.simulation.simulator import Simulator
from mb_dynamics.solver.robot import Robot
from mb_dynamics.trajectory.duration import shortest_duration
from mb_dynamics.workspace.workspace import Workspace

__all__ = [
    "BaseMotion",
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
    "Planner",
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
