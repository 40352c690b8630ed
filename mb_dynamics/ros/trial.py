"""One pick-and-place cycle through the three nodes, in lockstep, recorded from their topics."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from sensor_msgs.msg import JointState
from std_srvs.srv import Empty

from mb_dynamics.arrays import Floats, Integers
from mb_dynamics.robot import Robot
from mb_dynamics.ros.endpoints import STATUS_QOS, cycle_output
from mb_dynamics.ros.payloads import stamp_of
from mb_dynamics.ros.session import PATIENCE, private_session


@dataclass(frozen=True, eq=False)
class Recording:
    """A row for each step, from time 0, when the trajectory starts."""

    times: Integers
    #: Of all joints.
    positions: Floats
    #: Of the actuators: the reference, and what was applied in the step before.
    reference: Floats
    efforts: Floats
    #: The feedforward node's last diagnostics.
    diagnostics: Mapping[str, str]


def run_trial(
    robot: Robot, feedforward: Mapping[str, object], pick_place: Mapping[str, object], end: int
) -> Recording:
    """Run until the time `end`, with these parameters. The motion is the same on every run."""
    description: dict[str, object] = {"robot_description": robot.urdf, "actuators": robot.actuators}
    if task := robot.mechanism.task:
        description["task"] = f"{task.link}:{','.join(robot.coordinates)}"
    states: dict[int, Any] = {}
    references: dict[int, Any] = {}
    status: dict[str, str] = {}
    diagnostics: dict[str, str] = {}

    def keep(message: Any, by_stamp: dict[int, Any]) -> None:
        by_stamp[stamp_of(message)] = message

    def on_diagnostics(message: Any) -> None:
        if stamp_of(message) >= end and not diagnostics:
            diagnostics.update(values_of(message.status[0]))

    with private_session() as session:
        subscribe, qos = session.node.create_subscription, cycle_output(lockstep=True)
        subscribe(JointState, "joint_states", lambda message: keep(message, states), qos)
        subscribe(JointState, "feedforward/effort", lambda message: keep(message, references), qos)
        subscribe(DiagnosticArray, "/diagnostics", on_diagnostics, 10)
        subscribe(
            DiagnosticStatus,
            "feedforward/status",
            lambda message: status.update(values_of(message)),
            STATUS_QOS,
        )
        in_step = {**description, "lockstep": True, "use_sim_time": True}
        session.start("simulator", {**in_step, "paused": True, "lockstep_timeout": PATIENCE})
        session.start("feedforward", {**feedforward, **in_step, "trigger": "joint_states"})
        session.start("pick_place", {**pick_place, **description, "cycles": 1})
        session.wait_for(lambda: "accepted" in status, "the trajectory to be accepted")
        session.call(Empty, "unpause_physics")
        session.wait_for(
            lambda: diagnostics and min(max(states, default=0), max(references, default=0)) >= end,
            "the cycle to end",
        )

    times = sorted(time for time in states.keys() & references.keys() if 0 < time <= end)
    return Recording(
        np.array(times),
        np.array([states[time].position for time in times]),
        np.array([references[time].position for time in times]),
        np.array([states[time].effort for time in times])[:, robot.mechanism.actuated],
        diagnostics,
    )


def values_of(status: Any) -> dict[str, str]:
    return {pair.key: pair.value for pair in status.values}
