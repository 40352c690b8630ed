"""The feedforward node's parameters, besides those of its controller."""

from dataclasses import dataclass

from mb_dynamics.controller.supervision.parameters import ControllerParameters
from mb_dynamics.core.parameters import parameter
from mb_dynamics.ros.startup.parameters import RobotParameters


@dataclass(frozen=True)
class FeedforwardParameters(ControllerParameters, RobotParameters):
    autostart: bool = parameter(True, "Configure and activate without being asked.")
    lockstep: bool = parameter(
        False, "For a simulator in lockstep: receive every state, and wait for it with no timeout."
    )
    transport: str = parameter(
        "auto",
        "Which loop to use. `auto` takes the compiled one if it passes a test at start-up.",
        choices=("auto", "compiled", "rclpy"),
    )
    realtime_priority: int = parameter(0, "The loop's SCHED_FIFO priority; 0 for none.", (0, 99))
    cpu_affinity: tuple[int, ...] = parameter(
        (), "The processors that the loop may run on.", (0, 4095), items=int
    )
    lock_memory: bool = parameter(False, "Keep the whole process in RAM.")

    def __post_init__(self) -> None:
        if self.lockstep and self.trigger != "joint_states":
            raise ValueError("parameter lockstep needs trigger: joint_states")
