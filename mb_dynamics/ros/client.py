"""`Client`: commands a running feedforward node from a plain Python program."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from math import inf
from typing import Any, TypeAlias
from uuid import uuid4

import numpy as np
from geometry_msgs.msg import InertiaStamped, PoseStamped
from numpy.typing import ArrayLike
from rclpy.duration import Duration
from std_msgs.msg import Float64
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from mb_dynamics.core.arrays import Floats, checked
from mb_dynamics.model.payload import Payload, as_payload
from mb_dynamics.ros.connection import Connection, own_node
from mb_dynamics.ros.running_moves import Callbacks, MotionError, RunningMove, Tracker
from mb_dynamics.ros.transport.conversions import payload_message, stamp_of
from mb_dynamics.ros.transport.endpoints import latest_input
from mb_dynamics.trajectory.pick_place import STANDARD_HEIGHT
from mb_dynamics.trajectory.spline import SECOND

#: All task coordinates in their order, or some coordinates or actuators by name.
Point: TypeAlias = ArrayLike | Mapping[str, float]

_UNPAUSED_STATES = ("holding", "moving", "braking")
_SERVICES = ("pause", "resume", "reset_fault")
# Times in seconds are rounded by up to this much.
_ROUNDING = 1e-6
_CLOSING_TIMEOUT = 5.0


class Client:
    """Connects to the feedforward node of this name, and waits until it has measured the robot.

    Use it from one thread, in `with` or with `close`. `timeout` is the seconds that the node has
    for an answer. A request that fails raises MotionError with the node's reason.
    """

    def __init__(self, node: str | Connection = "/feedforward", timeout: float = 30.0) -> None:
        with ExitStack() as cleanup:
            if isinstance(node, str):
                own = cleanup.enter_context(own_node(f"client_{uuid4().hex[:8]}"))
                node = Connection(*own, "/" + node.strip("/"), timeout)
            self._connection, self._tracker = node, Tracker(node)
            self._payloads = node.publisher(InertiaStamped, "payload")
            # With a full queue Fast DDS asks for an acknowledgement at once, not within 3 s.
            self._scalings = node.publisher(Float64, "speed_scaling", depth=1)
            self._services = {
                name: node.node.create_client(Trigger, f"{node.name}/{name}") for name in _SERVICES
            }
            self._pose: Any = None
            node.drain()
            node.wait_for(
                lambda: self._connection.state not in ("unconfigured", "inactive", "waiting"),
                f"{node.name} was not active, or had no joint states",
            )
            node.parameters()  # Discovery is in order, so the node now knows all of the above.
            self._cleanup = cleanup.pop_all()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the robot if this client has left it moving, and disconnect."""
        with self._cleanup, suppress(MotionError, TimeoutError):
            self._connection.timeout = min(self._connection.timeout, _CLOSING_TIMEOUT)
            if self._tracker.may_be_moving:
                self._tracker.running.clear()
                self.stop()

    @property
    def state(self) -> str:
        self._tracker.catch_up()
        return self._connection.state

    @property
    def time(self) -> float:
        """The node's time in seconds."""
        if self._connection.advance:
            return self._connection.advance(None)
        self._tracker.catch_up()
        self._tracker.wait_until(lambda: self._tracker.progress.time > -inf)
        return self._tracker.progress.time

    def move_to(
        self,
        goal: Point,
        via: Sequence[Point] = (),
        blend: float = 0.0,
        *,
        frame: str = "",
        before_goal: Callbacks | None = None,
        wait: bool = True,
    ) -> RunningMove:
        """Move to `goal`, within `blend` of each via point. In a moving `frame`, stay with it.

        `before_goal` has functions to call, by the distance that is left along the path.
        """
        return self._move([*via, goal], frame, f"blend={float(blend):.9f}", before_goal, wait)

    def pick_place(
        self,
        goal: Point,
        lift: float = STANDARD_HEIGHT,
        *,
        frame: str = "",
        before_goal: Callbacks | None = None,
        wait: bool = True,
    ) -> RunningMove:
        """Go up, across at `lift` above the higher end, and down to `goal`."""
        return self._move([goal], frame, f"lift={float(lift):.9f}", before_goal, wait)

    def stop(self) -> None:
        """Stop along the path, and wait until the robot stands."""
        self._tracker.stop()

    def carry(self, payload: Payload | float) -> None:
        """Tell the node what the robot carries from now on."""
        self._tracker.request(
            "the payload", self._payloads, payload_message(as_payload(payload), 0)
        )

    def set_speed(self, scaling: float) -> None:
        """Scale the speed of the present motion and of later ones, from 0 to 1."""
        if not 0 <= scaling <= 1:
            raise ValueError(f"the scaling is {scaling}; it must be from 0 to 1")
        self._scalings.publish(Float64(data=float(scaling)))
        if self._connection.advance:  # Otherwise runs might differ.
            self._scalings.wait_for_all_acked(Duration(seconds=self._connection.timeout))
        self._connection.parameters()

    def pause(self) -> None:
        """Stop along the path, and wait for that. Until `resume`, new moves wait too."""
        self._call("pause")
        tracker, asked_at = self._tracker, self.time
        tracker.wait_until(lambda: tracker.progress.time > asked_at and tracker.progress.is_at_rest)
        tracker.await_standstill()
        self._connection.wait_for(lambda: self._connection.state not in _UNPAUSED_STATES, "")

    def resume(self) -> None:
        self._call("resume")

    def reset_fault(self) -> None:
        self._call("reset_fault")

    def sleep(self, seconds: float) -> None:
        """Let the node's time pass. Raise MotionError on a fault, or if a frame is given up."""
        tracker, connection = self._tracker, self._connection
        end = self.time + float(checked("seconds", seconds, ()))

        def has_failed() -> bool:
            is_left = tracker.is_in_frame and not tracker.running and connection.state != "moving"
            return is_left or connection.state == "fault"

        tracker.wait_until(lambda: tracker.progress.time >= end - _ROUNDING or has_failed(), end)
        if has_failed():
            what = "following the frame" if tracker.is_in_frame else "the wait"
            tracker.is_in_frame = False
            raise MotionError(what, "aborted", tracker.await_standstill() or connection.cause)

    def pose(self) -> tuple[Floats, Floats]:
        """Return the task frame's measured position, and its quaternion as x, y, z, w."""
        connection, since = self._connection, (self.time - _ROUNDING) * SECOND
        if self._pose is None:  # The node finds the pose only while it has a subscriber.
            self._pose, qos = PoseStamped(), latest_input(connection.advance is not None)
            connection.node.create_subscription(
                PoseStamped, f"{connection.name}/pose", self._on_pose, qos
            )
        connection.wait_for(
            lambda: self._pose.header.frame_id and stamp_of(self._pose) >= since,
            "no new pose came; it needs a task link and joint states",
        )
        at, turn = self._pose.pose.position, self._pose.pose.orientation
        return np.array([at.x, at.y, at.z]), np.array([turn.x, turn.y, turn.z, turn.w])

    def _on_pose(self, message: Any) -> None:
        self._pose = message

    def _move(
        self, points: list[Point], frame: str, option: str, calls: Callbacks | None, wait: bool
    ) -> RunningMove:
        if not all(distance >= 0 and callable(call) for distance, call in (calls or {}).items()):
            raise ValueError("before_goal must map distances, 0 or more, to functions")
        message = _move_message(points)
        message.header.frame_id = f"{frame}?{option}"
        move = self._tracker.start(message, calls or {}, bool(frame))
        return move.wait() if wait else move

    def _call(self, service: str) -> None:
        connection, client = self._connection, self._services[service]
        connection.wait_for(client.service_is_ready, f"{connection.name} had no service {service}")
        response = client.call_async(Trigger.Request())
        connection.wait_for(response.done, f"{connection.name} did not answer")
        self._tracker.catch_up()
        if not response.result().success:
            raise MotionError(service, "refused", response.result().message)


def _move_message(points: list[Point]) -> JointTrajectory:
    names = list(points[-1]) if isinstance(points[-1], Mapping) else []
    message = JointTrajectory(joint_names=names)
    for point in points:
        if isinstance(point, Mapping) != isinstance(points[-1], Mapping) or (
            isinstance(point, Mapping) and set(point) != set(names)
        ):
            raise ValueError("the goal and each via point must give the same coordinates")
        values = [point[name] for name in names] if isinstance(point, Mapping) else point
        positions = checked("a point", values, (np.size(values),)).tolist()
        message.points.append(JointTrajectoryPoint(positions=positions))
    return message
