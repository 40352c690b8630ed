"""The feedforward node's commands outside the control cycle, which its executor serves."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qsl

import numpy as np
from geometry_msgs.msg import InertiaStamped, PoseStamped, TwistStamped
from rclpy.node import Node
from std_msgs.msg import Float64
from trajectory_msgs.msg import JointTrajectory

from mb_dynamics.controller.modes import Event
from mb_dynamics.controller.problems import Problem
from mb_dynamics.controller.realtime.goals import MAX_GOALS
from mb_dynamics.controller.supervision.links import MeasuredFrame, measured_frame
from mb_dynamics.controller.supervision.moves import MoveRequest
from mb_dynamics.controller.supervision.payloads import admit_payload
from mb_dynamics.core.arrays import checked
from mb_dynamics.core.errors import unknown_name
from mb_dynamics.model.payload import Payload
from mb_dynamics.model.spatial import Pose
from mb_dynamics.ros.feedforward.control_loop import ControlLoop
from mb_dynamics.ros.feedforward.status import Listener, NamedRequest, StatusPublisher
from mb_dynamics.ros.transport import conversions
from mb_dynamics.ros.transport.cdr import strings_of
from mb_dynamics.ros.transport.endpoints import latest_input
from mb_dynamics.ros.transport.messages import read_stamp, reader
from mb_dynamics.trajectory.spline import SECOND

_MOVE_OPTIONS = ("blend", "lift")


class Requests:
    """Receives trajectories, moves, twists, the speed scaling and payloads."""

    def __init__(self, node: Node, loop: ControlLoop, status: StatusPublisher) -> None:
        self._node, self._loop, self._status = node, loop, status
        self._commander, self._root = loop.commander, loop.robot.mechanism.root
        subscribe = node.create_subscription
        self._subscriptions = [
            subscribe(JointTrajectory, "~/trajectory", self._on_trajectory, MAX_GOALS, raw=True),
            subscribe(JointTrajectory, "~/move", self._on_move, 100),
            subscribe(PoseStamped, "~/goal_pose", self._on_goal_pose, 100),
            subscribe(
                TwistStamped, "~/twist", self._on_twist, latest_input(loop.exchange.loop.lockstep)
            ),
            subscribe(Float64, "~/speed_scaling", self._on_speed_scaling, 1),
            subscribe(InertiaStamped, "~/payload", self._on_payload, 100),
        ]

    def carry(self, payload: Payload, stamp: int) -> None:
        """Set a payload that the robot can hold, and brake if the trajectory cannot go on."""
        admit_payload(self._loop.supervisor, payload, stamp)
        try:
            self._commander.trajectories.recheck()
        except ValueError as error:
            self._loop.supervisor.fire(Event.STOP, Problem.PAYLOAD_CHANGED)
            self._node.get_logger().warning(f"braking: with the new payload, {error}")

    def follow(self, trajectory: bytes, listener: Listener | None = None) -> None:
        """Take a serialized trajectory. The listener hears every reply to it."""
        stream = reader(trajectory)
        stamp = read_stamp(stream)
        with self._request("trajectory", stamp, conversions.read_text(stream), listener) as (
            request,
            frame,
        ):
            if not (waypoints := conversions.read_waypoints(stream)):
                self._status.accept(request, self._loop.supervisor.stop())
            elif frame in ("", self._root):
                self._status.accept(request, *self._commander.trajectories.submit(waypoints, stamp))
            else:
                raise ValueError(
                    f"its frame_id is '{frame}', and the node knows only the root link, "
                    f"'{self._root}'. Give the points in that frame, and name it or none"
                )

    def close(self) -> None:
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)

    @contextmanager
    def _request(
        self, what: str, stamp: int, frame_id: str, listener: Listener | None = None
    ) -> Iterator[tuple[NamedRequest, str]]:
        """Yield the request and its frame. A ValueError refuses it."""
        self._status.update()
        frame, name = conversions.frame_and_name(frame_id)
        request = self._status.new_request(stamp, name, listener)
        try:
            yield request, frame
        except ValueError as error:
            self._status.refuse(what, request, str(error))

    def _on_trajectory(self, message: bytes) -> None:
        self.follow(message)

    def _on_move(self, message: Any) -> None:
        def target(_: MeasuredFrame | None) -> tuple[list[str], Any]:
            return conversions.read_move(message, self._loop.robot.coordinates)

        self._move(message, target if message.points else None)

    def _on_goal_pose(self, message: Any) -> None:
        def target(frame: MeasuredFrame | None) -> tuple[list[str], Any]:
            pose, here = frame.pose if frame else Pose(), self._commander.here()
            return self._commander.task_frame.goal_at(
                pose, here, *conversions.read_pose(message.pose)
            )

        self._move(message, target)

    def _move(
        self, message: Any, target: Callable[[MeasuredFrame | None], tuple[list[str], Any]] | None
    ) -> None:
        """Move to the names and points that `target` reads, or without one, stop."""
        stamp = conversions.stamp_of(message)
        with self._request("move", stamp, message.header.frame_id) as (request, frame_id):
            if not target:
                self._status.accept(request, self._loop.supervisor.stop())
                return
            name, _, query = frame_id.partition("?")
            frame = self._frame_named(name)
            move = MoveRequest(*target(frame), frame=frame, **_options_in(query))
            self._status.accept(request, self._commander.moves.submit(move, stamp))

    def _frame_named(self, name: str) -> MeasuredFrame | None:
        if name in ("", self._root):
            return None
        supervisor = self._loop.supervisor
        names = supervisor.read(lambda: strings_of(self._loop.exchange.moving_frames))
        if name not in names:
            known = unknown_name("frame", name, [self._root, *filter(None, names)])
            raise ValueError(f"{known}. A moving frame must first be published on ~/frames")
        return measured_frame(supervisor, names.index(name))

    def _on_twist(self, message: Any) -> None:
        controller, task = self._loop.supervisor.controller, self._loop.robot.mechanism.task
        frame, stamp = message.header.frame_id, conversions.stamp_of(message)
        try:
            if frame not in ("", self._root, task and task.link):
                raise ValueError("its frame_id is not empty, the root link or the task link")
            age = controller.state.now - stamp if stamp else 0
            if abs(age) > controller.checker.settings.reference_timeout:
                raise ValueError(
                    f"its age is {age / SECOND:.3g} s; check the clocks and use_sim_time"
                )
            parts = message.twist.linear, message.twist.angular
            twist = checked("twist", np.ravel([[each.x, each.y, each.z] for each in parts]), (6,))
            here, is_local = self._commander.here(), frame not in ("", self._root)
            self._commander.jog.command(self._commander.task_frame.rates_of(here, twist, is_local))
        except ValueError as error:
            self._status.warn("refused_twists", f"refused a twist: {error}")

    def _on_speed_scaling(self, message: Any) -> None:
        try:
            self._commander.pacing.set_scaling(message.data)
        except ValueError as error:
            self._status.warn("refused_scalings", f"speed scaling: {error}")
        self._status.update()

    def _on_payload(self, message: Any) -> None:
        stamp = conversions.stamp_of(message)
        with self._request("payload", stamp, message.header.frame_id) as (request, _):
            self.carry(conversions.read_payload(message, self._loop.robot), stamp)
            self._status.accept_payload(request)


def _options_in(query: str) -> dict[str, Any]:
    """Read what follows the frame in `belt?lift=0.025&blend=0.01`."""
    options = {}
    for name, text in parse_qsl(query, keep_blank_values=True):
        if name not in _MOVE_OPTIONS:
            raise ValueError(unknown_name("option", name, _MOVE_OPTIONS))
        try:
            options[name] = float(text)
        except ValueError:
            raise ValueError(f"its option {name} is '{text}', which is no number") from None
    return options
