"""A controller against the simulator, in lockstep, from a test or a script. It needs ROS 2."""

from mb_dynamics.testing.recording import Recording
from mb_dynamics.testing.simulation import Simulation

__all__ = ["Recording", "Simulation"]
