"""The feedforward node's parameters."""

from dataclasses import dataclass, fields
from math import inf

from mb_dynamics.control.motion import SECOND
from mb_dynamics.control.tracking.settings import Settings
from mb_dynamics.ros.parameters import for_each, parameter
from mb_dynamics.ros.robot_source import RobotParameters

_TIMEOUT = (1e-4, 60)


@dataclass(frozen=True)
class FeedforwardParameters(RobotParameters):
    autostart: bool = parameter(True, "Configure and activate without being asked.")
    trigger: str = parameter(
        "timer",
        "Cycle on the node's clock, or once for each measurement, at its stamp.",
        choices=("timer", "joint_states"),
    )
    rate: float = parameter(
        1000.0, "Cycles per second; with `trigger: joint_states`, the rate expected.", (1, 20_000)
    )
    kp: tuple[float, ...] = parameter(
        (0.0,),
        "Position gain: one for each actuator, or one for all.",
        (0, inf),
        items=float,
        live=True,
    )
    kd: tuple[float, ...] = parameter(
        (0.0,),
        "Velocity gain: one for each actuator, or one for all.",
        (0, inf),
        items=float,
        live=True,
    )
    lead: float = parameter(
        -1.0,
        "Seconds by which the command's feedforward term alone is advanced: half a period plus "
        "the transport's delay. Negative for half a period.",
        (-1, 0.1),
        live=True,
    )
    feedforward_scale: float = parameter(
        1.0,
        "The share of the feedforward term that goes into each command, the last too.",
        (0, 1),
        live=True,
    )
    payload_mass: float = parameter(
        0.0,
        "Kilograms at the task frame's origin, until `~/payload` says otherwise.",
        (0, inf),
        live=True,
    )
    friction_velocity: float = parameter(
        0.0,
        "Friction is `tanh(v / friction_velocity)` of its full value; at 0, `sign(v)`.",
        (0, inf),
    )
    state_timeout: float = parameter(
        0.1, "Seconds after which a measurement is stale.", _TIMEOUT, live=True
    )
    reference_timeout: float = parameter(
        0.1, "Seconds for which a streamed point is extrapolated.", _TIMEOUT, live=True
    )
    wrench_timeout: float = parameter(
        0.1, "Seconds after which a wrench counts as zero.", _TIMEOUT, live=True
    )
    reference_smoothing: float = parameter(
        0.05,
        "Seconds in which the reference joins a streamed point's path; a few stream periods.",
        (0.001, 1),
        live=True,
    )
    max_reference_jump: float = parameter(
        0.01,
        "How far a streamed point may be from the reference, in metres or radians.",
        (0, inf),
        live=True,
    )
    start_tolerance: float = parameter(
        0.005,
        "How far a trajectory may start from the reference, in metres or radians; its velocity "
        "may differ by ten times that per second.",
        (0, inf),
        live=True,
    )
    max_tracking_error: float = parameter(
        0.0,
        "An actuator's error that is a fault, in radians or metres; 0 for none.",
        (0, inf),
        live=True,
    )
    min_singularity_margin: float = parameter(
        0.01,
        "How near to a singularity a reference may go. The margin is 0 at one and about 1 at best.",
        (0, 1),
        live=True,
    )
    min_stop_time: float = parameter(
        0.05,
        "Seconds that a stop takes, unless the effort limits need more.",
        (0.001, 10),
        live=True,
    )
    exit_effort: str = parameter(
        "gravity",
        "The last command before the node falls silent.",
        choices=("gravity", "zero"),
        live=True,
    )
    max_points: int = parameter(
        100_000, "Room for a trajectory and what runs before it.", (16, 10_000_000)
    )
    lockstep: bool = parameter(
        False, "For a simulator in lockstep: lose no state, and wait for one however long it takes."
    )
    transport: str = parameter(
        "auto",
        "The loop: `auto` is the compiled one where that passes its test at start-up.",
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

    def require_gains_for(self, actuators: list[str]) -> None:
        for_each(actuators, "kp", self.kp)
        for_each(actuators, "kd", self.kd)

    def write_to(self, settings: Settings) -> None:
        """Each setting is one word that stands alone, so the loop may be running."""
        settings.on_measurement = self.trigger == "joint_states"
        settings.exit_with_gravity = self.exit_effort == "gravity"
        settings.period = round(SECOND / self.rate)
        settings.lead = settings.period // 2 if self.lead < 0 else round(self.lead * SECOND)
        for name in {field.name for field in fields(self)} - {"lead"}:
            if kind := Settings.__annotations__.get(name):
                value = getattr(self, name)
                setattr(settings, name, round(value * SECOND) if kind is int else value)
