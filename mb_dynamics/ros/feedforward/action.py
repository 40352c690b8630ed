"""The standard trajectory action. Importing this needs `control_msgs`."""

import time
from functools import partial
from typing import Any

import numpy as np
from control_msgs.action import FollowJointTrajectory
from rclpy.action import ActionServer, CancelResponse
from rclpy.node import Node
from rclpy.serialization import serialize_message

from mb_dynamics.controller.problems import Problem
from mb_dynamics.core.errors import unknown_name
from mb_dynamics.ros.feedforward.commands import Requests
from mb_dynamics.ros.feedforward.control_loop import ControlLoop
from mb_dynamics.ros.feedforward.display import DISPLAY_PERIOD
from mb_dynamics.ros.transport.conversions import stamped
from mb_dynamics.trajectory.spline import POSITION, SECOND, VELOCITY

_Result = FollowJointTrajectory.Result
_NOT_ARRIVED = Problem.NOT_ARRIVED.message.partition(":")[0]


class TrajectoryAction:
    """Every goal is accepted, so that its result can say why its trajectory is refused."""

    def __init__(self, node: Node, loop: ControlLoop, requests: Requests) -> None:
        self._loop, self._requests, self._reported = loop, requests, 0.0
        #: The goals that are under way, and the results that are yet to be sent, by identifier.
        self._running: dict[bytes, Any] = {}
        self._results: dict[bytes, Any] = {}
        self._server = ActionServer(
            node,
            FollowJointTrajectory,
            "~/follow_joint_trajectory",
            self._conclude,
            handle_accepted_callback=self._start,
            cancel_callback=self._cancel,
        )

    @property
    def is_due(self) -> bool:
        return bool(self._running) and time.monotonic() - self._reported > DISPLAY_PERIOD

    def publish_feedback(self) -> None:
        if not self.is_due:
            return
        self._reported = time.monotonic()
        controller, feedback = self._loop.supervisor.controller, FollowJointTrajectory.Feedback()
        now, desired, actual = self._loop.supervisor.read(
            lambda: (
                int(controller.state.now),
                controller.output.reference[: VELOCITY + 1].copy(),
                np.transpose([(x.position, x.velocity) for x in controller.observer.estimates]),
            )
        )
        stamped(feedback, now).joint_names = self._loop.robot.actuators
        points = feedback.desired, feedback.actual, feedback.error
        for point, rows in zip(points, (desired, actual, desired - actual), strict=True):
            point.positions, point.velocities = rows[POSITION].tolist(), rows[VELOCITY].tolist()
        for handle in self._running.values():
            handle.publish_feedback(feedback)

    def close(self) -> None:
        self._server.destroy()

    def _start(self, handle: Any) -> None:
        self._running[_identifier(handle)] = handle
        try:
            self._require_tolerances(handle.request)
        except ValueError as error:
            self._on_reply(handle, "refused", str(error))
        else:
            trajectory = serialize_message(handle.request.trajectory)
            self._requests.follow(trajectory, partial(self._on_reply, handle))

    def _cancel(self, handle: Any) -> Any:
        if _identifier(handle) not in self._running:
            return CancelResponse.REJECT
        self._loop.supervisor.stop()
        return CancelResponse.ACCEPT

    def _on_reply(self, handle: Any, outcome: str, reason: str) -> None:
        if outcome == "accepted":
            return
        code = _Result.PATH_TOLERANCE_VIOLATED
        if outcome in ("finished", "stopped"):
            code = _Result.SUCCESSFUL
        elif outcome == "refused":
            code = _Result.INVALID_GOAL
        elif outcome == "unverified" or reason.startswith(_NOT_ARRIVED):
            code = _Result.GOAL_TOLERANCE_VIOLATED
        del self._running[_identifier(handle)]
        self._results[_identifier(handle)] = _Result(error_code=code, error_string=reason)
        # Only now, since a callback that waited for the outcome would keep the executor busy.
        handle.execute()

    def _conclude(self, handle: Any) -> Any:
        result = self._results.pop(_identifier(handle))
        if result.error_code == _Result.SUCCESSFUL:
            handle.succeed()
        elif handle.is_cancel_requested:
            handle.canceled()
        else:
            handle.abort()
        return result

    def _require_tolerances(self, goal: Any) -> None:
        """The node enforces its own tolerances, so it must refuse to promise tighter ones."""
        controller, actuators = self._loop.supervisor.controller, self._loop.robot.actuators
        for tolerances, own in (
            (goal.path_tolerance, "max_tracking_error"),
            (goal.goal_tolerance, "goal_tolerance"),
        ):
            for tolerance in tolerances:
                if max(tolerance.velocity, tolerance.acceleration) > 0:
                    raise ValueError("the node has tolerances only for positions")
                if tolerance.position > 0 and tolerance.name not in actuators:
                    raise ValueError(
                        f"in its tolerances, {unknown_name('actuator', tolerance.name, actuators)}"
                    )
                if tolerance.position > 0 and tolerance.position < (
                    limit := getattr(controller.tunings[actuators.index(tolerance.name)], own)
                ):
                    raise ValueError(
                        f"its tolerance for {tolerance.name} is tighter than the parameter {own}, "
                        f"{limit:g}; lower that"
                    )
        allowed = goal.goal_time_tolerance.sec * SECOND + goal.goal_time_tolerance.nanosec
        if 0 < allowed < controller.checker.settings.goal_timeout:
            raise ValueError(
                "its goal_time_tolerance is under the parameter goal_timeout; lower that"
            )


def _identifier(handle: Any) -> bytes:
    return bytes(handle.goal_id.uuid)
