"""Commands a running feedforward node. It needs ROS 2."""

from mb_dynamics.ros.client import Client
from mb_dynamics.ros.running_moves import MotionError, RunningMove

__all__ = ["Client", "MotionError", "RunningMove"]
